"""Posterior draws, against transforms, inversion and plain implementations."""

import numpy as np
import pytest
from scipy import stats

from credcov.pitman_yor.distributions import Normal, Zipf
from credcov.pitman_yor.functionals import Probability
from credcov.pitman_yor.posterior import Prior
from credcov.pitman_yor.samplers import draw_cell_masses, draw_truncated

DATA = [1, 1, 1, 2, 2, 3, 7, 12]
AT_LEAST_TWO = Probability.where(at_least=2)


def assert_cdf_matches(draws, points, expected):
    actual = np.mean(draws <= np.reshape(points, (-1, 1)), axis=1)
    error = np.sqrt(np.multiply(expected, np.subtract(1, expected)) / draws.size)
    assert np.all(np.abs(actual - expected) <= 4 * error)


@pytest.mark.parametrize("sigma", [0, 1e-4, 0.1, 0.5, 0.7, 0.98])
@pytest.mark.parametrize("precision", [0.2, 4, 1e5])  # each branch of the tilted stable sampler
def test_exact_masses_follow_the_inverted_law(sigma, precision):
    marginal = Prior(sigma, precision, Normal(1, 1)).posterior([1, 3]).of(AT_LEAST_TWO)
    mass = AT_LEAST_TWO.compute_value(Normal(1, 1))
    cells = np.array([[1, 1, mass], [1, 1, 1 - mass]])
    masses = draw_cell_masses(
        np.random.default_rng(1), cells, float(precision), np.full(40_000, sigma, float)
    )
    wide, narrow = marginal.interval(0.95), marginal.interval(0.4)
    points = [wide.lower, wide.upper, narrow.lower, narrow.upper]
    assert_cdf_matches(masses[:, 0], points, [0.025, 0.975, 0.3, 0.7])


def test_draws_average_over_a_prior_on_sigma():
    posterior = Prior("bayes", 1, Normal(2, 1)).posterior(DATA)
    values, weights = posterior.draw(np.random.default_rng(2), 40_000, cells=2)  # cut at 2
    interval = posterior.of(AT_LEAST_TWO).interval(0.9)
    assert_cdf_matches(weights @ (values >= 2), [interval.lower, interval.upper], [0.05, 0.95])


def test_the_truncated_sampler_equals_plain_stick_breaking():
    rng, sigma, mass, n = np.random.default_rng(3), 0.5, 0.3, 30
    theta = 1 + sigma * 14

    def draw_plain():
        inside, _, left = rng.dirichlet([20 - sigma * 12, 10 - sigma * 2, theta])
        index = 0
        while left >= n**-0.5:
            index += 1
            stick = left * rng.beta(1 - sigma, theta + index * sigma)
            inside, left = inside + stick * (rng.random() < mass), left - stick
        return inside + left * (rng.random() < mass)

    compiled = draw_truncated(rng, (20, 12, 10, 2), sigma, 1.0, mass, 50_000)
    assert stats.ks_2samp(compiled, [draw_plain() for _ in range(10_000)]).pvalue > 1e-3


def test_truncation_keeps_the_mean_and_inflates_the_variance():
    sample = Zipf(1.5).draw(np.random.default_rng(4), 1000)
    exact = Prior(0.3, 1, Normal(2, 1)).posterior(sample).of(AT_LEAST_TWO)
    counts = AT_LEAST_TWO.count_sample(sample)[:]
    draws = draw_truncated(np.random.default_rng(5), counts, 0.3, 1.0, 0.5, 20_000)
    assert draws.mean() == pytest.approx(exact.mean, abs=4 * stats.sem(draws))
    # One atom holds just under n^−½ of the mass, and adds up to G(A)(1 − G(A))/n.
    assert 0.8 < (draws.var() - exact.sd**2) / (0.25 / 1000) < 1.05


def test_too_many_draws_are_refused():
    with pytest.raises(ValueError, match="draws must be from 1 to"):
        Prior().posterior(DATA).draw(np.random.default_rng(9), 10**9)
