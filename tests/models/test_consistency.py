"""Freedman's example, the Dirichlet process, heavy tails, and the rational coin."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from credcov.models import heavy_tail
from credcov.models.binomial import compute_beta_coverage
from credcov.models.dirichlet_process import cdf_intervals
from credcov.models.freedman import compute_decoy_log_odds
from credcov.models.rational import compute_acceptance_probability, compute_rational_mass


def test_decoy_mass_matches_reference():
    assert special.expit(compute_decoy_log_odds([5, 2, 1], "slow")) == pytest.approx(
        0.099464, abs=1e-6
    )


@given(st.lists(st.integers(1, 5), min_size=1, max_size=12), st.sampled_from(["slow", "fast"]))
def test_decoy_odds_match_bayes_rule(x, weights):
    x, k = np.array(x), np.arange(1.0, 61)
    log_prior = special.log_softmax(-k * math.log(2) if weights == "slow" else -(4**k))
    log_holes = np.where(x[:, None] == k, -np.inf, np.log(0.5 ** x[:, None] / (1 - 0.5**k)))
    expected = stats.geom(0.25).logpmf(x).sum() - special.logsumexp(log_prior + log_holes.sum(0))
    assert compute_decoy_log_odds(np.bincount(x)[1:], weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("precision", "coverage"),
    [(1, [0.9471, 0.9429, 0.9506, 0.9494]), (100, [0.0000, 0.0570, 0.7480, 0.9284])],
)
def test_dirichlet_process_coverage_matches_reference(precision, coverage):
    p = stats.beta(2, 5).cdf(0.25)
    actual = [
        compute_beta_coverage(10**k, p, 0.25 * precision, 0.75 * precision) for k in range(1, 5)
    ]
    assert p == pytest.approx(0.466064, abs=1e-6)
    assert actual == pytest.approx(coverage, abs=1e-4)


def test_cdf_intervals_handle_ties_and_points_outside_base_support():
    fit = cdf_intervals([0.25, 0.25, 0.9], [-1, 0.25, 2], stats.uniform.cdf, precision=4, level=0.9)
    lower, upper = stats.beta(1 + 2, 3 + 1).interval(0.9)
    assert np.array([fit.estimate, fit.lower, fit.upper]) == pytest.approx(
        np.array([[0, 3 / 7, 1], [0, lower, 1], [0, upper, 1]])
    )


@pytest.mark.parametrize(("a", "total"), [(1, 2.065887), (1.5, 1.320962), (2, 0.882388)])
def test_normaliser_matches_reference(a, total):
    assert heavy_tail.compute_normaliser(a) == pytest.approx(total, abs=1e-6)


def test_information_matches_curvature_of_log_normaliser():
    below, at, above = np.log([heavy_tail.compute_normaliser(a) for a in (1.099, 1.1, 1.101)])
    assert heavy_tail.compute_fisher_information(1.1) == pytest.approx(
        (below - 2 * at + above) * 1e6, 1e-4
    )
    assert heavy_tail.compute_fisher_information(1) == math.inf


@pytest.mark.parametrize("a", [1, 1.05])
def test_heavy_tail_sampler_matches_quadrature(a):
    n, k = 10**6, np.arange(2, 10_001)
    head = np.add.reduceat(k ** -float(a) * np.log(k) ** -3, [0, 1, 2, 8, 98])
    cuts = [math.log(10_000.5), 12, 20, 40, np.inf]
    tail = [
        integrate.quad(lambda t: math.exp((1 - a) * t) * t**-3, low, high)[0]
        for low, high in itertools.pairwise(cuts)
    ]
    edges = [*np.log([1.5, 2.5, 3.5, 9.5, 99.5]), *cuts]
    expected = n * np.array([*head, *tail]) / heavy_tail.compute_normaliser(a)
    counts = np.histogram(heavy_tail.draw_log_sample(a, n, rng=1), edges)[0]
    np.testing.assert_array_less(np.abs(counts - expected), 4 * np.sqrt(expected))


def test_exponent_posterior_matches_adaptive_quadrature():
    logs = np.log([2, 2, 2, 3, 7, 40])
    bound = heavy_tail.compute_exponent_posterior(logs, largest=2.5).quantile(0.95)
    below, total = (
        integrate.quad(
            lambda a: np.prod(np.exp(-a * logs) / heavy_tail.compute_normaliser(a)), 1, end
        )[0]
        for end in (bound, 2.5)
    )
    assert below / total == pytest.approx(0.95, abs=1e-5)


def test_rational_mass_matches_exact_arithmetic():
    prior = [
        (Fraction(j, d), Fraction(1, 2**d * (d + 1))) for d in range(1, 31) for j in range(d + 1)
    ]
    for heads in (0, 3, 5):
        joint = sum(w * math.comb(10, heads) * p**heads * (1 - p) ** (10 - heads) for p, w in prior)
        evidence = joint / sum(w for _, w in prior)
        assert compute_rational_mass(heads, 10) == pytest.approx(evidence / (evidence + 1 / 11))
    assert compute_rational_mass(10, 10) == pytest.approx(0.810645, abs=1e-6)


@pytest.mark.parametrize(
    ("p", "probabilities"),
    [
        (1 / 3, [0, 0.8508, 0.9903]),
        (1 / math.sqrt(2), [0, 0, 0]),
        (1 / 3 + math.sqrt(2) / 1000, [0, 0.8328, 0.3405]),
    ],
)
def test_acceptance_probability_matches_reference(p, probabilities):
    actual = [compute_acceptance_probability(p, n) for n in (10**2, 10**4, 10**6)]
    assert actual == pytest.approx(probabilities, abs=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: compute_decoy_log_odds([1], "medium"), "'slow' or 'fast'"),
        (lambda: compute_decoy_log_odds([-1], "slow"), "non-negative"),
        (lambda: cdf_intervals([1], [5], lambda t: t), "one probability for each point"),
        (lambda: heavy_tail.draw_log_sample(0.9, 5), "at least 1"),
        (lambda: heavy_tail.compute_exponent_posterior([0.0]), "from 2"),
        (lambda: compute_rational_mass(11, 10), "more heads"),
    ],
)
def test_invalid_input_raises_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()
