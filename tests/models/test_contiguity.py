"""Small-ball probabilities, local likelihood ratios, and the bound on coverage."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

from credcov.models.bisection import count_swaps, exact_posterior
from credcov.models.bisection_contiguity import SwapBall, compute_regime_ratios
from credcov.models.contiguity import (
    bound_coverage,
    compute_log_sufficient_mass,
    compute_normal_ratio,
    compute_sequence_ratio,
)
from credcov.models.sequence import SequencePosterior, compute_ball_probability
from credcov.models.small_ball import compute_log_ball_probability

seeds = st.integers(0, 999)


@given(st.integers(1, 2000), st.floats(0, 5), st.floats(0.01, 3), st.integers(-6, 6))
def test_log_ball_probability_matches_poisson_mixture(dimension, mean, radius_factor, power):
    """A noncentral chi-square is a Poisson mixture of central ones, summed here in logarithms."""
    sd, radius = 10.0**power, radius_factor * math.sqrt(dimension * (1 + mean**2))
    terms = np.arange(10 * math.ceil(radius**2 / 10 + radius) + 200)
    # Each chi-square distribution function is the tail of a series of gamma densities.
    log_densities = stats.gamma.logpdf(radius**2 / 2, dimension / 2 + terms + 1)
    log_cdfs = np.logaddexp.accumulate(log_densities[::-1])[::-1]
    expected = special.logsumexp(stats.poisson.logpmf(terms, dimension * mean**2 / 2) + log_cdfs)
    actual = compute_log_ball_probability(sd * radius, np.full(dimension, sd**2), sd * mean)
    assert actual == pytest.approx(expected, abs=1e-6)


@given(seeds, st.floats(0.5, 5), st.floats(0.5, 2))
def test_log_ball_probability_matches_imhof_inversion(seed, decay, radius_factor):
    variances = np.arange(1.0, 41) ** -decay
    means = np.random.default_rng(seed).normal(size=40) / np.arange(1, 41)
    radius = radius_factor * math.sqrt(np.sum(variances + means**2))
    actual = math.exp(compute_log_ball_probability(radius, variances, means))
    assert actual == pytest.approx(compute_ball_probability(radius, variances, means), abs=1e-7)


@pytest.mark.parametrize(("n", "sample_mean"), [(1, -2), (30, 1.4), (1000, 0.98), (1000, 1.5)])
def test_normal_ratio_matches_quadrature(n, sample_mean):
    prior = stats.norm(0, 2)

    def evaluate_integrand(theta):
        log_ratio = n * ((sample_mean - 1) ** 2 - (sample_mean - theta) ** 2) / 2
        return math.exp(log_ratio) * prior.pdf(theta)

    prior_mass = prior.cdf(1.25) - prior.cdf(0.75)
    expected = integrate.quad(evaluate_integrand, 0.75, 1.25)[0] / prior_mass
    actual = compute_normal_ratio(sample_mean, 1, n, prior_sd=2, radius=0.25)
    assert actual == pytest.approx(np.log([expected, prior_mass]))


def test_sequence_ratio_matches_rejection_sampling_from_prior():
    rng, index, n, radius = np.random.default_rng(1), np.arange(1.0, 11), 30, 0.5
    true_value = index**-1.5 * np.sin(index)
    draws = rng.normal(0, index**-1.5, (400_000, index.size))
    inside = draws[np.linalg.norm(draws - true_value, axis=1) <= radius]
    for x in rng.normal(true_value, n**-0.5, (3, index.size)):
        ratios = np.exp(n * ((x - true_value) ** 2 - (x - inside) ** 2).sum(axis=1) / 2)
        posterior = SequencePosterior.from_prior(n, index.size, smoothness=1)
        ratio, prior_mass = np.exp(compute_sequence_ratio(x, true_value, posterior, radius))
        assert ratio == pytest.approx(ratios.mean(), abs=4 * stats.sem(ratios))
        assert prior_mass == pytest.approx(len(inside) / len(draws), rel=4 / len(inside) ** 0.5)


@given(seeds, st.floats(-6, 1))
def test_bound_matches_linear_programme(seed, log_relative_mass):
    """The bound is 1 minus the largest probability of an event with E₀[L; event] ≤ a/b."""
    log_ratios = np.random.default_rng(seed).normal(-0.5, 1, 30)
    constraint = np.exp([log_ratios]) / 30, [math.exp(log_relative_mass)]
    solution = optimize.linprog(np.full(30, -1 / 30), *constraint, bounds=(0, 1))
    assert bound_coverage(log_ratios, log_relative_mass).value == pytest.approx(
        1 + solution.fun, abs=1e-7
    )


def test_bound_and_its_error_match_gaussian_shift():
    """For log L ~ N(−1/2, 1), the Neyman-Pearson bound is 1 − Φ(Φ⁻¹(a/b) + 1)."""
    samples = np.random.default_rng(1).normal(-0.5, 1, (200, 2000))
    values, errors = np.transpose([bound_coverage(sample, math.log(0.05)) for sample in samples])
    assert values.mean() == pytest.approx(
        stats.norm.sf(stats.norm.ppf(0.05) + 1), abs=4 * stats.sem(values)
    )
    assert errors.mean() == pytest.approx(values.std(), rel=4 / math.sqrt(2 * 200))


@given(seeds, st.floats(0.05, 0.99))
def test_sufficient_mass_inverts_bound_without_underflow(seed, coverage):
    log_ratios = np.random.default_rng(seed).normal(-2000, 30, 50)
    log_mass = compute_log_sufficient_mass(log_ratios, coverage)
    assert bound_coverage(log_ratios, log_mass).value == pytest.approx(coverage)


@given(st.integers(3, 6), seeds)
def test_swap_ball_matches_direct_summation(n, seed):
    p, q, radius, true_split = 0.6, 0.2, (n - 1) // 2, np.arange(2 * n) < n
    upper = np.triu(np.random.default_rng(seed).random((2 * n, 2 * n)) < 0.4, 1)
    posterior, ball = exact_posterior(upper | upper.T, p, q), SwapBall.from_radius(n, p, q, radius)
    members = posterior.splits[count_swaps(posterior.splits, true_split) <= radius]

    def compute_log_likelihood(split):
        probabilities = np.where(split[:, None] == split, p, q)
        return np.triu(stats.bernoulli.logpmf(upper, probabilities), 1).sum()

    log_ratios = np.array([*map(compute_log_likelihood, members)]) - compute_log_likelihood(
        true_split
    )
    expected = np.log([np.exp(log_ratios).mean(), len(members) / len(posterior.splits)])
    assert ball.compute_local_ratio(posterior, true_split) == pytest.approx(expected)
    between_count = upper[:n, n:].sum()
    actual = ball.bound_log_ratio(upper.sum() - between_count, between_count)
    assert actual == pytest.approx(log_ratios.mean())


@pytest.mark.parametrize("constant", [1.1, 2.03])
def test_exceedance_probability_matches_sum_over_edge_counts(constant):
    ball = SwapBall.from_radius(7, 0.3, 0.1, 2)
    within, between = np.arange(43)[:, None], np.arange(50)
    mass = stats.binom.pmf(within, 42, 0.3) * stats.binom.pmf(between, 49, 0.1)
    bounds = ball.bound_log_ratio(within, between)
    assert (mass * bounds).sum() == pytest.approx(ball.compute_log_rate(1))
    expected = mass[bounds >= ball.compute_log_rate(constant)].sum()
    assert ball.compute_exceedance_probability(constant) == pytest.approx(expected)


@pytest.mark.parametrize(("n", "limit"), [(10, 0.457), (1000, 0.0999)])
def test_no_edge_probabilities_give_smaller_regime_ratios(n, limit):
    grid = special.expit(np.linspace(-25, 25, 301))
    least = min(max(compute_regime_ratios(n, p, q)) for p, q in itertools.combinations(grid, 2))
    assert limit < least < 1.05 * limit


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: compute_log_ball_probability(0, [1], 0), "radius must be positive"),
        (lambda: compute_log_ball_probability(1, [1, 0], 0), "variances must be positive"),
        (lambda: bound_coverage([0, math.nan], -1), r"log_ratios\[1\] is missing"),
        (lambda: SwapBall.from_radius(8, 0.1, 0.2, 1), "p must exceed q"),
        (lambda: SwapBall.from_radius(8, 0.2, 0.1, 4), "radius=4"),
    ],
)
def test_invalid_input_raises_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()
