"""The compiled trainer against a plain double-precision implementation."""

import os
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from credcov.ebdnn import training
from credcov.ebdnn.data import RegressionData
from credcov.ebdnn.network import Network, draw_glorot_network
from credcov.ebdnn.training import SGD, Adam, draw_epoch_order, draw_step_order, train


def compute_reference_gradients(weights, biases, x, y):
    layers = [x]
    for w, b in zip(weights[:-1], biases[:-1], strict=True):
        layers.append(np.maximum(layers[-1] @ w + b, 0))
    error = 2 * (layers[-1] @ weights[-1] + biases[-1] - y[:, None]) / len(y)
    weight_gradients, bias_gradients = [], []
    for w, units in zip(weights[::-1], layers[::-1], strict=True):
        weight_gradients.insert(0, units.T @ error)
        bias_gradients.insert(0, error.sum(axis=0))
        error = (error @ w.T) * (units > 0)
    return weight_gradients + bias_gradients


def train_reference(start, data, order, optimiser):
    weights = [w.astype(float) for w in start.weights]
    biases = [b.astype(float) for b in start.biases]
    means, squares = ([np.zeros_like(p) for p in weights + biases] for _ in range(2))
    size = optimiser.batch_size
    batches = [epoch[i : i + size] for epoch in order for i in range(0, len(epoch), size)]
    for t, rows in enumerate(batches):
        gradients = compute_reference_gradients(weights, biases, data.x[rows], data.y[rows])
        if isinstance(optimiser, Adam):
            for i, w in enumerate(weights):
                l1, l2 = (np.broadcast_to(p, len(weights))[i] for p in (optimiser.l1, optimiser.l2))
                gradients[i] += l1 * np.sign(w) + 2 * l2 * w
        for p, g, m, v in zip(weights + biases, gradients, means, squares, strict=True):
            if isinstance(optimiser, SGD):
                p -= optimiser.step * g
                continue
            m += (1 - optimiser.beta1) * (g - m)
            v += (1 - optimiser.beta2) * (g**2 - v)
            mean, square = (
                m / (1 - optimiser.beta1 ** (t + 1)),
                v / (1 - optimiser.beta2 ** (t + 1)),
            )
            step = optimiser.step * (1 - t / len(batches))
            p -= step * mean / (np.sqrt(square) + optimiser.epsilon)
    return Network(tuple(weights), tuple(biases))


def flatten_parameters(network):
    return np.concatenate([array.ravel() for array in network.weights + network.biases])


def create_task(widths, row_count, epoch_count, *, has_kinks=False, seed=0):
    """With `has_kinks`, first-layer units face both ways and switch inside the data."""
    rng = np.random.default_rng(seed)
    x = rng.random((row_count, widths[0])) - 0.5 * has_kinks
    data = RegressionData(x, np.sin(5 * x.sum(axis=1)) + rng.standard_normal(row_count))
    start = draw_glorot_network(rng, widths)
    if has_kinks:
        start = Network(start.weights, tuple(rng.normal(0, 0.05, len(b)) for b in start.biases))
    return start, data, draw_epoch_order(rng, row_count, epoch_count)


def assert_same_steps(trained, expected, start):
    max_change = np.abs(flatten_parameters(expected) - flatten_parameters(start)).max()
    assert max_change > 1e-4
    np.testing.assert_allclose(
        flatten_parameters(trained),
        flatten_parameters(expected),
        rtol=0,
        atol=1e-6 + 1e-4 * max_change,
    )


@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize("k", [10, 37])
def test_published_steps_equal_reference_steps(d, k):
    start, data, order = create_task([d, 6 * k, 6 * k, k, 1], row_count=500, epoch_count=3)
    expected = train_reference(start, data, order, SGD())
    assert_same_steps(train(start, data, order, SGD()), expected, start)


@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize(
    "hidden", [[], [40], [33, 7], [64, 48, 24], [9, 20, 35, 5], [130, 97, 70, 40]]
)
@pytest.mark.parametrize(
    "optimiser", [SGD(0.05, 50), Adam(epsilon=1e-5), Adam(0.01, 7, 0.8, 0.9, 1e-4)]
)
def test_any_architecture_and_optimiser(d, hidden, optimiser):
    start, data, order = create_task([d, *hidden, 1], row_count=150, epoch_count=2, has_kinks=True)
    expected = train_reference(start, data, order, optimiser)
    assert_same_steps(train(start, data, order, optimiser), expected, start)


@pytest.mark.parametrize("d", [1, 3])
def test_penalties_by_layer(d):
    start, data, order = create_task([d, 20, 20, 1], row_count=150, epoch_count=2, has_kinks=True)
    optimiser = Adam(epsilon=1e-5, l1=(0.01, 0, 0.02), l2=0.03)
    expected = train_reference(start, data, order, optimiser)
    assert_same_steps(train(start, data, order, optimiser), expected, start)


@given(
    d=st.sampled_from([1, 1, 2, 35]),
    hidden=st.lists(st.integers(1, 70), max_size=4),
    row_count=st.integers(1, 140),
    batch_size=st.integers(1, 100),
    decimals=st.sampled_from([0, 1, 9]),
)
def test_any_shapes_with_ties(d, hidden, row_count, batch_size, decimals):
    start, data, order = create_task([d, *hidden, 1], row_count, epoch_count=1, has_kinks=True)
    data, optimiser = RegressionData(data.x.round(decimals), data.y), SGD(0.05, batch_size)
    expected = train_reference(start, data, order, optimiser)
    assert_same_steps(train(start, data, order, optimiser), expected, start)


@given(
    d=st.integers(2, 8),
    hidden=st.lists(st.integers(96, 170), min_size=2, max_size=3),
    batch_size=st.integers(1, 70),
    decimals=st.sampled_from([0, 9]),
    has_kinks=st.booleans(),
)
def test_wide_networks_on_the_unit_cube(d, hidden, batch_size, decimals, has_kinks):
    start, data, order = create_task([d, *hidden, 1], 75, epoch_count=1, has_kinks=has_kinks)
    x = data.x.clip(0, 1).round(decimals)
    x[order[0, 0]] = 0  # with zero biases, every first-layer unit is at its kink here
    task = start, RegressionData(x, data.y), order, SGD(0.02, batch_size)
    assert_same_steps(train(*task), train_reference(*task), start)


@pytest.mark.parametrize("batch_size", [1024, 1025])
def test_batches_on_both_sides_of_the_limit_for_sorting(batch_size):
    start, data, order = create_task(
        [1, 20, 20, 5, 1], row_count=2100, epoch_count=2, has_kinks=True
    )
    optimiser = SGD(0.1, batch_size)
    expected = train_reference(start, data, order, optimiser)
    assert_same_steps(train(start, data, order, optimiser), expected, start)


@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize("optimiser", [SGD(0.05, 70), Adam(l1=1e-3)])
def test_skipping_zero_activations_changes_no_bit(monkeypatch, d, optimiser):
    task = create_task([d, 150, 129, 64, 33, 1], row_count=200, epoch_count=2, has_kinks=True)
    monkeypatch.setattr(training, "_MIN_AFFINE_WIDTH", 1000)
    actual = train(*task, optimiser)
    monkeypatch.setattr(training, "_MIN_SPARSE_WIDTH", 1000)
    expected = train(*task, optimiser)
    np.testing.assert_array_equal(flatten_parameters(actual), flatten_parameters(expected))


def test_a_dead_first_layer_leaves_the_later_biases_to_learn():
    start, data, order = create_task([1, 8, 8, 4, 1], row_count=64, epoch_count=2, has_kinks=True)
    start.biases[0][:] = -10
    trained = train(start, data, order, SGD())
    assert_same_steps(trained, train_reference(start, data, order, SGD()), start)


def test_the_start_is_left_unchanged():
    start, data, order = create_task([1, 8, 8, 1], row_count=64, epoch_count=1)
    before = flatten_parameters(start)
    train(start, data, order, SGD())
    np.testing.assert_array_equal(flatten_parameters(start), before)


@pytest.mark.parametrize("d", [1, 3])
def test_divergence_is_an_error(d):
    with pytest.raises(FloatingPointError, match="smaller step"):
        train(*create_task([d, 30, 30, 5, 1], row_count=500, epoch_count=9), SGD(step=1e3))


def test_what_compiled_code_cannot_check_is_rejected():
    start, data, order = create_task([2, 4, 1], row_count=10, epoch_count=1)
    for message, arguments in {
        "1 input": (start, RegressionData(data.x[:, :1], data.y), order, SGD()),
        "from 0 to 9": (start, data, order + 1, SGD()),
        "row indices": (start, data, order - 1, SGD()),
        "finite": (start, RegressionData(data.x, data.y * np.nan), order, SGD()),
        "positive": (start, data, order, SGD(batch_size=0)),
    }.items():
        with pytest.raises(ValueError, match=message):
            train(*arguments)


def test_every_order_of_an_epoch_is_equally_likely():
    counts = Counter(map(tuple, draw_epoch_order(np.random.default_rng(0), 4, 12_000).tolist()))
    assert [sorted(order) for order in counts] == [[0, 1, 2, 3]] * 24
    assert chisquare(list(counts.values())).pvalue > 0.001


def test_steps_use_every_row_before_repeating_one():
    order = draw_step_order(np.random.default_rng(0), row_count=10, step_count=6, batch_size=4)
    assert order.shape == (1, 24)
    assert sorted(order[0, :10]) == sorted(order[0, 10:20]) == list(range(10))


# Numba's generic processor lacks AVX-512, AVX2 and fused multiply-add. Naming AVX-512 and then
# withdrawing it selects the wide vectors, in instructions that any processor can run.
@pytest.mark.slow
@pytest.mark.parametrize(("features", "lanes"), [("", 16), ("+avx512f,-avx", 32)])
def test_other_processors_take_the_same_steps(tmp_path, features, lanes):
    processor = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    environment = os.environ | processor | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, __file__, str(lanes)], env=environment, check=True)


if __name__ == "__main__":
    from credcov.ebdnn.kernels.matrices import compute_column_squares
    from credcov.ebdnn.kernels.vectors import LANES

    assert int(sys.argv[1]) == LANES
    for d in (1, 3):
        test_published_steps_equal_reference_steps(d, k=37)
        test_any_architecture_and_optimiser(d, [9, 20, 35, 5], SGD(0.05, 50))
        test_any_architecture_and_optimiser(d, [130, 97, 70, 40], SGD(0.05, 50))
        test_penalties_by_layer(d)
    left, right = np.random.default_rng(0).standard_normal((2, 45, 45))
    squares = (left @ right) ** 2
    np.testing.assert_allclose(
        compute_column_squares(left, right), [squares.sum(0), squares.max(0)], 1e-5
    )
