import tracemalloc

import numpy as np
import pytest

from credcov.ebdnn.data import CosineSeries, RegressionData
from credcov.ebdnn.network import Network
from credcov.ebdnn.published import Recipe
from credcov.ebdnn.sampling import Sampling
from credcov.ebdnn.training import train


def draw_data(n, d=1):
    return Sampling(d).draw(np.random.default_rng(0), n, lambda x: CosineSeries()(x[:, 0]))


@pytest.mark.parametrize(
    ("n", "d", "k"),
    [(1000, 1, 10), (1001, 1, 11), (5000, 1, 18), (10**4, 1, 22), (50_000, 1, 37), (3125, 3, 125)],
)
def test_widths(n, d, k):
    assert Recipe().compute_widths(n, d) == (d, 6 * k, 6 * k, k, 1)


@pytest.mark.parametrize("recipe", [Recipe(basis_size=2000), Recipe(1, 1000, wide_layers=9)])
def test_a_huge_network_is_rejected(recipe):
    with pytest.raises(ValueError, match="smaller basis_size"):
        recipe.compute_widths(1000, 1)


@pytest.mark.parametrize(("d", "n"), [(1, 1001), (2, 20_001)])  # the second takes two chunks
def test_a_fit_conditions_on_the_second_half_in_the_trained_basis(d, n):
    data, recipe = draw_data(n, d), Recipe(basis_size=20, epochs=1, noise_sd=0.5, prior_sd=2)
    fit = recipe.fit(data, np.random.default_rng(1))
    network = train(*recipe.begin(data, np.random.default_rng(1)), recipe.optimiser)
    basis, y = network.compute_features(data.x[n // 2 :]).astype(float), data.y[n // 2 :]
    gram = basis.T @ basis
    ridge = np.linalg.inv(gram + np.eye(20) * 0.5**2 / 2**2)
    at_points = network.compute_features(fit.points)
    np.testing.assert_allclose(fit.mean, at_points @ ridge @ basis.T @ y, atol=1e-5)
    np.testing.assert_allclose(fit.posterior.covariance, 0.5**2 * ridge, atol=1e-4)
    np.testing.assert_allclose(fit.gram_eigenvalues, np.linalg.eigvalsh(gram) / len(y), atol=1e-6)
    assert fit.effective_rank == pytest.approx(np.trace(ridge @ gram), rel=1e-4)


@pytest.mark.parametrize("d", [1, 2])
def test_the_orthonormal_posterior_is_that_of_gram_schmidt(d):
    rng, data = np.random.default_rng(0), draw_data(300, d)
    slopes, biases = rng.uniform(0.5, 1, (d, 4)), -np.linspace(0, 0.4, 4)
    # The fifth unit repeats the first, and the sixth is zero.
    slopes, biases = np.column_stack([slopes, slopes[:, 0], -slopes[:, 0]]), np.r_[biases, 0, 0]
    network = Network((slopes, np.ones((6, 1))), (biases, np.zeros(1)))
    fit = Recipe(orthonormal=True, prior_sd=0.1).condition(network, data)

    point_count, orthonormal = len(fit.points), []
    for column in network.compute_features(np.vstack([fit.points, data.x])).T[:4]:
        for previous in orthonormal:
            column = column - previous * np.mean((column * previous)[:point_count])
        orthonormal.append(column / np.sqrt(np.mean(column[:point_count] ** 2)))
    at_points, design = np.split(np.transpose(orthonormal), [point_count])
    covariance = np.linalg.inv(design.T @ design + np.eye(4) / 0.1**2)
    np.testing.assert_allclose(fit.mean, at_points @ covariance @ design.T @ data.y, atol=1e-8)
    variances = np.vecdot(at_points @ covariance, at_points)
    np.testing.assert_allclose(fit.posterior.compute_sd(fit.basis) ** 2, variances, atol=1e-8)


def test_a_basis_of_zeros_gives_the_zero_function_when_orthonormalised():
    network = Network((-np.ones((1, 3)), np.ones((3, 1))), (np.zeros(3), np.zeros(1)))
    assert not Recipe(orthonormal=True).condition(network, draw_data(50)).mean.any()


def test_the_second_half_has_no_part_in_training():
    data = draw_data(200)
    changed = RegressionData(data.x, data.y + (np.arange(200) >= 100))
    fit, other = (Recipe().fit(each, np.random.default_rng(1)) for each in (data, changed))
    np.testing.assert_array_equal(fit.basis, other.basis)
    assert np.mean(other.mean - fit.mean) > 0.5


@pytest.mark.parametrize("d", [1, 2])
def test_memory_grows_by_a_few_numbers_per_observation(d):
    def measure_peak_memory(n):
        data = draw_data(n, d)
        tracemalloc.start()
        Recipe(basis_size=20, epochs=1).fit(data, np.random.default_rng(1))
        _, largest = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return largest

    Recipe().fit(draw_data(10, d), np.random.default_rng(1))  # compiles
    assert (
        measure_peak_memory(200_000) - measure_peak_memory(40_000)
    ) / 160_000 < 40  # bytes; the basis alone would take 80
