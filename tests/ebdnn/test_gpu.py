"""The GPU's trainer against the CPU's. It runs on a GPU if there is one."""

import jax
import numpy as np
import pytest

from credcov.ebdnn.data import CosineSeries
from credcov.ebdnn.gpu import fitting
from credcov.ebdnn.published import Recipe
from credcov.ebdnn.sampling import Sampling
from credcov.ebdnn.training import train


def draw_data(seed, n, d=1):
    return Sampling(d).draw(np.random.default_rng(seed), n, lambda x: CosineSeries()(x[:, 0]))


@pytest.mark.slow
@pytest.mark.parametrize("d", [1, 3])
def test_the_two_trainers_take_the_same_steps(d):
    recipe = Recipe(basis_size=10, epochs=3)
    tasks = [recipe.begin(draw_data(i, 300, d), np.random.default_rng(i)) for i in range(4)]
    networks = fitting.train_many(tasks, recipe.optimiser, jax.devices()[0])
    for task, network in zip(tasks, networks, strict=True):
        expected = train(*task, recipe.optimiser)
        assert np.abs(expected.weights[1] - task[0].weights[1]).max() > 1e-4
        for actual_array, expected_array in zip(
            network.weights + network.biases, expected.weights + expected.biases, strict=True
        ):
            np.testing.assert_allclose(actual_array, expected_array, rtol=0, atol=1e-6)


@pytest.mark.slow
def test_fits_in_several_chunks_equal_single_fits(monkeypatch):
    def finish(fit, data, rng):
        return np.append(fit.mean, fit.posterior.distances(fit.basis, rng).radii(0.95))

    def create_rngs():
        return [np.random.default_rng(i) for i in range(5)]

    recipe, datasets = Recipe(basis_size=2), [draw_data(i, 20 if i == 1 else 100) for i in range(5)]
    monkeypatch.setattr(fitting, "_MAX_CHUNK_BYTES", 150_000)
    assert fitting.plan_chunks(recipe, datasets, None) == [(0, 2), (3, 4), (1,)]
    actual = fitting.fit_many(recipe, datasets, create_rngs(), finish, jax.devices()[0])
    expected = [
        finish(recipe.fit(d, r), d, r) for d, r in zip(datasets, create_rngs(), strict=True)
    ]
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("gigabytes", "job_count", "sizes"),
    [(80, 8, [500]), (3, 1, [250, 250]), (24, 8, [250, 250]), (1e-6, 1, [1] * 500)],
)
def test_chunks_follow_a_share_of_the_memory_of_the_device(gigabytes, job_count, sizes):
    chunks = fitting.plan_chunks(
        Recipe(), [draw_data(0, 50_000)] * 500, int(gigabytes * 2**30), job_count
    )
    assert list(map(len, chunks)) == sizes


@pytest.mark.parametrize("error_type", [jax.errors.JaxRuntimeError, ValueError])
@pytest.mark.parametrize("failing_call", ["device_put", "train_stacked", "device_get"])
def test_exhausted_memory_is_a_device_error(monkeypatch, error_type, failing_call):
    def raise_exhausted(*arguments, **options):
        raise error_type("RESOURCE_EXHAUSTED")

    monkeypatch.setattr(fitting, "train_stacked", lambda *arrays, optimiser: arrays[:2])
    module = fitting if failing_call == "train_stacked" else jax
    monkeypatch.setattr(module, failing_call, raise_exhausted)
    rng = np.random.default_rng(0)
    with pytest.raises(fitting.DeviceError, match="RESOURCE_EXHAUSTED"):
        fitting.fit_many(Recipe(), [draw_data(0, 20)], [rng], print, jax.devices()[0])


@pytest.mark.slow
def test_divergence_and_invalid_data_are_not_device_errors():
    rng, device = np.random.default_rng(0), jax.devices()[0]
    with pytest.raises(FloatingPointError, match="diverged"):
        fitting.fit_many(Recipe(step=1e6), [draw_data(0, 200)], [rng], print, device)
    with pytest.raises(ValueError, match="at least 2 rows"):
        fitting.fit_many(Recipe(), [draw_data(0, 1)], [rng], print, device)
