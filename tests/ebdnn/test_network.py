import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest

from credcov.ebdnn.data import RegressionData
from credcov.ebdnn.line import Polyline
from credcov.ebdnn.network import Network, draw_glorot_network

TENT = Network(
    (np.array([[1.0, 1.0]]), np.array([[2.0], [-4.0]]), np.array([[3.0]])),
    (np.array([0, -0.5]), np.zeros(1), np.ones(1)),
)


def test_a_network_with_known_outputs():
    x = [[-1], [0.25], [0.5], [2]]
    assert TENT(x).ravel().tolist() == [1, 2.5, 4, 1]
    assert TENT.compute_features(x).ravel().tolist() == [0, 0.5, 1, 0]
    assert TENT.compute_features(x, layer_count=2)[-1].tolist() == [2, 1.5, 0]
    assert (TENT.widths, TENT.depth, TENT.nonzero) == ((1, 2, 1, 1), 2, 7)


def test_shapes_that_do_not_fit_are_rejected():
    with pytest.raises(ValueError, match="multiplied in turn"):
        Network(TENT.weights[::-1], TENT.biases[::-1])
    with pytest.raises(ValueError, match="one bias per column"):
        Network(TENT.weights, TENT.biases[::-1])
    with pytest.raises(ValueError, match=r"shape \(points, 1\)"):
        TENT([0.5])


def test_the_start_is_glorot_uniform_with_zero_biases():
    start, limit = draw_glorot_network(np.random.default_rng(0), [100, 50, 1]), (6 / 150) ** 0.5
    assert kstest(start.weights[0].ravel(), "uniform", (-limit, 2 * limit)).pvalue > 0.001
    assert not any(bias.any() for bias in start.biases)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=4), st.sampled_from([0, 1]), st.randoms())
def test_a_polyline_is_the_last_hidden_layer(hidden, bias_sd, random):
    rng = np.random.default_rng(random.getrandbits(32))
    start = draw_glorot_network(rng, [1, *hidden, 1])
    network = Network(
        tuple(matrix.astype(float) for matrix in start.weights),
        tuple(rng.normal(0, bias_sd, len(bias)) for bias in start.biases),
    )
    x = np.append(rng.uniform(-2, 3, 97), [-2, 0, 3])[:, None]
    data, line = RegressionData(x, rng.standard_normal(100)), Polyline.from_network(network, -2, 3)
    basis, (gram, cross) = network.compute_features(x), line.compute_sums(data)
    np.testing.assert_allclose(line(x), basis, atol=1e-10)
    np.testing.assert_allclose(gram, basis.T @ basis, atol=1e-9)
    np.testing.assert_allclose(cross, data.y @ basis, atol=1e-9)


def test_a_polyline_does_not_extrapolate():
    with pytest.raises(ValueError, match="must lie between"):
        Polyline.from_network(TENT, 0, 1)(np.array([1.5]))
