import itertools

import numpy as np
import pytest
from scipy import optimize, special, stats

from credcov.pitman_yor.species import prediction
from credcov.pitman_yor.species.frequencies import Frequencies
from credcov.pitman_yor.species.limits import ZipfLimits
from credcov.pitman_yor.species.posterior import Posterior, compute_joint_posterior
from credcov.pitman_yor.species.prior import (
    compute_expected_distinct,
    compute_expected_frequencies,
    draw_counts,
)

SAMPLE = Frequencies.from_counts([9, 4, 2, 1, 1, 1, 1])


def compute_pmf_by_recursion(sample, sigma, precision, draws):
    """By the prediction rule, one draw at a time; the last axis counts new species."""
    sigma, precision = np.atleast_1d(sigma)[..., None], np.atleast_1d(precision)[..., None]
    pmf = np.zeros((*precision.shape[:-1], draws + 1))
    pmf[..., 0] = 1
    new_species_weight = precision + sigma * (sample.distinct + np.arange(draws + 1))
    for draw_index in range(draws):
        moved = pmf * new_species_weight / (precision + sample.n + draw_index)
        pmf += np.roll(moved, 1, axis=-1) - moved
    return pmf


@pytest.mark.parametrize("draws", [1, 7, 2000])
@pytest.mark.parametrize(("sigma", "precision"), [(0, 3), (0.5, -0.4), (0.95, 1), (0.3, 1e5)])
def test_plug_in_forecast_equals_the_recursion(sigma, precision, draws):
    (pmf,) = compute_pmf_by_recursion(SAMPLE, sigma, precision, draws)
    point, k = Posterior.from_point(SAMPLE, sigma, precision), np.arange(draws + 1)
    distribution = prediction.compute_new_species_distribution(point, draws)
    assert distribution.cdf == pytest.approx(
        np.cumsum(pmf)[distribution.counts.astype(int)], abs=1e-5
    )
    assert distribution.compute_interval(0.9) == tuple(
        np.searchsorted(np.cumsum(pmf), [0.05, 0.95])
    )
    assert prediction.compute_expected_new_species(point, draws) == pytest.approx(pmf @ k)
    probability = (precision + sigma * (SAMPLE.distinct + pmf @ k)) / (precision + SAMPLE.n + draws)
    assert prediction.compute_new_species_probability(point, draws) == pytest.approx(probability)


def test_averaged_forecast_equals_the_recursion():
    posterior = compute_joint_posterior(SAMPLE, (24, 48))
    pmfs = compute_pmf_by_recursion(SAMPLE, posterior.sigma, posterior.precision, 150)
    pmf = np.sum(posterior.weights[..., None] * pmfs, axis=(0, 1))
    distribution = prediction.compute_new_species_distribution(compute_joint_posterior(SAMPLE), 150)
    assert distribution.cdf == pytest.approx(
        np.cumsum(pmf)[distribution.counts.astype(int)], abs=1e-4
    )


def test_unseen_share_is_beta_at_a_point():
    actual = prediction.compute_unseen_mass_interval(Posterior.from_point(SAMPLE, 0.5, 2), 0.9)
    assert actual == pytest.approx(stats.beta(5.5, 15.5).interval(0.9))


def test_likelihood_ratio_conditions_on_the_new_profile():
    extended = compute_joint_posterior(Frequencies.from_counts([9, 4, 2, 1, 1, 1, 1, 1]))
    match = extended.mean((1 - extended.sigma) / (SAMPLE.n + 1 + extended.precision))
    assert prediction.compute_likelihood_ratio(compute_joint_posterior(SAMPLE)) == pytest.approx(
        1 / match
    )


def test_rarefaction_averages_all_subsamples():
    labels = [0, 0, 0, 0, 1, 1, 2, 3]
    expected = [
        np.mean([len(set(part)) for part in itertools.combinations(labels, j)]) for j in range(9)
    ]
    assert Frequencies.from_counts([4, 2, 1, 1]).compute_rarefaction(range(9)) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(("sigma", "precision"), [(0, 5), (0.5, -0.25), (0.75, 10)])
def test_draws_from_the_prior_have_the_exact_means(sigma, precision):
    rng, n = np.random.default_rng(2), 400
    draws = [draw_counts(rng, n, sigma, precision) for _ in range(1500)]
    actual = np.array([[c.size, np.sum(c == 1), np.sum(c == 3)] for c in draws])
    distinct = compute_expected_distinct(n, sigma, precision)
    exact = [distinct, *compute_expected_frequencies([1, 3], n, sigma, precision)]
    assert np.all(np.abs(actual.mean(axis=0) - exact) < 4 * stats.sem(actual))
    expected_frequencies = compute_expected_frequencies(np.arange(1, n + 1), n, sigma, precision)
    assert expected_frequencies.sum() == pytest.approx(distinct)


def test_constants_of_the_limits():
    for exponent, constants in {2: (11.1367, 3.2619), 1.5: (14.5772, 5.3941)}.items():
        limits = ZipfLimits(exponent, 1000)
        assert (limits.curvature, limits.score_variance) == pytest.approx(constants, abs=5e-5)
    assert ZipfLimits(2, 10**3).centre == pytest.approx(0.51880, abs=5e-6)
    assert ZipfLimits(2, 10**5).centre == pytest.approx(0.50268, abs=5e-6)
    assert ZipfLimits(2, 10**5).ratio_centre == pytest.approx(2.011, abs=5e-4)
    assert ZipfLimits(2, 1).compute_precision(5) == pytest.approx(0.40820, abs=5e-6)


def test_centre_equals_direct_summation():
    scale, atoms, lags = 2000 / special.zeta(3), 3000, np.arange(1, 2200)
    means = scale * np.arange(1.0, atoms + 1) ** -3
    distinct = -np.expm1(-means).sum() + scale * special.zeta(3, atoms + 1)
    tail_sums = special.gammainc(lags + 1, means[:300, None]).sum(axis=0)
    root = optimize.brentq(lambda s: distinct / s - tail_sums @ (1 / (lags - s)), 0.01, 0.99)
    assert ZipfLimits(3, 2000).centre == pytest.approx(root, abs=1e-6)


@pytest.mark.parametrize(("exponent", "maximum"), [(1.5, 5), (2, 0.1), (4, 5), (1.05, 5)])
def test_limit_of_the_precision_maximises_its_profile(exponent, maximum):
    limits, grid = ZipfLimits(exponent, 1), np.linspace(0, maximum, 5001)
    assert limits.compute_precision(maximum) == pytest.approx(
        grid[limits.compute_profile(grid).argmax()], abs=1e-3
    )
