import math

import numpy as np
import pytest
from scipy import integrate, special, stats

from credcov.pitman_yor.species.frequencies import Frequencies
from credcov.pitman_yor.species.likelihood import compute_log_likelihood
from credcov.pitman_yor.species.posterior import compute_joint_posterior, compute_sigma_posterior
from credcov.pitman_yor.species.prior import draw_counts
from credcov.studies.species.methods import fit_type_posterior


def test_posterior_of_the_type_is_beta_for_singletons_and_pairs():
    posterior = compute_sigma_posterior(Frequencies.from_counts([1] * 30 + [2] * 12), 0.0)
    expected = stats.beta(42, 13).interval(0.9)
    assert posterior.compute_sigma_interval(0.9) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("settings", "log_range"),
    [
        ((20, 0.3, 2), (-10, 10)),
        ((2000, 0.6, 700), (4, 8)),
        ((10_000, 0, 40), (2, 5)),
        ((10**6, 0.5, 0.4), (-12, 4)),
    ],
)
def test_joint_posterior_equals_a_plain_grid(settings, log_range):
    sample = Frequencies.from_counts(draw_counts(np.random.default_rng(1), *settings))
    sigma = np.linspace(0, 1, 1501)[:-1, None] ** 2
    u = np.linspace(*log_range, 1501)
    log_likelihoods = compute_log_likelihood(sample, sigma, np.exp(u) - sigma)
    density = np.exp(log_likelihoods - log_likelihoods.max()) * stats.norm(math.log(100), 4).pdf(u)
    cdf = integrate.cumulative_trapezoid(density.sum(axis=1), sigma[:, 0], initial=0)
    weights = density * np.gradient(sigma, axis=0)
    weights /= weights.sum()

    posterior = compute_joint_posterior(sample)
    limits = posterior.compute_sigma_interval(0.95)
    assert np.interp(limits, sigma[:, 0], cdf / cdf[-1]) == pytest.approx([0.025, 0.975], abs=3e-4)
    limits = posterior.compute_precision_interval(0.95)
    below = [weights[np.exp(u) - sigma <= limit].sum() for limit in limits]
    assert below == pytest.approx([0.025, 0.975], abs=1e-3)
    assert posterior.mean(posterior.sigma) == pytest.approx(np.sum(weights * sigma), rel=1e-4)


def test_one_observation_leaves_the_prior():
    posterior = compute_joint_posterior(Frequencies.from_counts([1]))
    log_shifted = np.log(posterior.precision + posterior.sigma)
    assert posterior.compute_sigma_interval(0.9) == pytest.approx((0.05, 0.95), abs=1e-6)
    assert posterior.mean(log_shifted) == pytest.approx(math.log(100), abs=1e-4)
    assert posterior.mean((log_shifted - math.log(100)) ** 2) == pytest.approx(16, rel=1e-4)


def test_intervals_cover_parameters_drawn_from_the_prior():
    rng, replicates, level = np.random.default_rng(3), 250, 0.5
    covered = []
    for _ in range(replicates):
        sigma = rng.uniform()
        precision = rng.lognormal(math.log(100), 4) - sigma
        sample = Frequencies.from_counts(draw_counts(rng, 300, sigma, precision))
        posterior = compute_joint_posterior(sample, (24, 24))
        intervals = (
            posterior.compute_sigma_interval(level),
            posterior.compute_precision_interval(level),
        )
        covered.append(
            [a <= x <= b for x, (a, b) in zip((sigma, precision), intervals, strict=True)]
        )
    error = math.sqrt(level * (1 - level) / replicates)
    assert np.mean(covered, axis=0) == pytest.approx([level, level], abs=4 * error)


def test_study_intervals_equal_those_from_a_grid_over_species():
    observations = np.random.default_rng(4).zipf(2, 1000)
    counts = np.unique(observations, return_counts=True)[1]
    sigma = np.linspace(0, 1, 4001)[1:-1]
    log_likelihoods = np.log(1 + np.arange(1, counts.size)[:, None] * sigma).sum(axis=0)
    log_likelihoods += (special.gammaln(counts[:, None] - sigma) - special.gammaln(1 - sigma)).sum(
        axis=0
    )
    mass = special.softmax(log_likelihoods)
    plain, estimate = (
        np.interp([0.025, 0.975], mass.cumsum() - mass / 2, sigma),
        sigma[mass.argmax()],
    )
    shrunk = estimate + math.sqrt(1 - 2**-estimate) * (plain - estimate)

    actual = fit_type_posterior(observations, 0.95, precision=1)
    assert (actual["plain"].lower, actual["plain"].upper) == pytest.approx(plain, abs=1e-5)
    assert (actual["shrunk"].lower, actual["shrunk"].upper) == pytest.approx(shrunk, abs=1e-4)
