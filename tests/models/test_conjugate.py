import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from credcov.models.binomial import compute_beta_coverage, compute_binomial_expectation
from credcov.models.conjugate import (
    compute_mean_beta_distance,
    compute_normal_coverage,
    normal_mean,
    proportion,
)

PRIOR = {"sd": 1, "prior_mean": 0, "prior_sd": 0.5}


@pytest.mark.parametrize(
    ("n", "normal", "bernoulli", "distance"),
    [
        (10, 0.853924, 0.924403, 0.1178),
        (100, 0.936840, 0.949558, 0.0312),
        (1000, 0.948632, 0.950857, 0.0097),
    ],
)
def test_coverage_and_distance_match_reference(n, normal, bernoulli, distance):
    assert compute_normal_coverage(n, 1, 1, **PRIOR) == pytest.approx(normal, abs=1e-6)
    assert compute_beta_coverage(n, 0.3, 1, 1) == pytest.approx(bernoulli, abs=1e-6)
    assert compute_mean_beta_distance(n, 0.3, 1, 1) == pytest.approx(distance, abs=1e-4)


def test_misspecified_variance_undercovers_asymptotically():
    assert compute_normal_coverage(10**9, 1, 2, **PRIOR) == pytest.approx(0.672905, abs=1e-6)


def test_proportion_matches_reference():
    fit = proportion([True] * 6 + [False] * 14)
    assert (fit.credible.lower, fit.credible.upper) == pytest.approx((0.145877, 0.521751), abs=1e-6)
    assert fit.total_variation == pytest.approx(0.05757, abs=1e-5)
    assert (fit.wald.lower, fit.wald.upper) == pytest.approx(
        stats.norm(0.3, math.sqrt(0.21 / 20)).interval(0.95)
    )


def test_all_zero_sample_has_degenerate_normal_limit():
    fit = proportion([0] * 9, level=0.9)
    assert (fit.wald.lower, fit.wald.upper, fit.total_variation) == (0, 0, 1)
    assert fit.credible.upper == pytest.approx(1 - 0.05**0.1)


@pytest.mark.parametrize("origin", [0, 1e9])
def test_normal_posterior_matches_quadrature(origin):
    x, (theta, step) = np.array([1.0, 4.5, 2.0]), np.linspace(-12, 12, 48_001, retstep=True)
    mass = stats.norm(-1, 0.7).pdf(theta) * stats.norm(theta[:, None], 2).pdf(x).prod(axis=1)
    mass /= mass.sum()
    limit = step * stats.norm(x.mean(), 2 / math.sqrt(3)).pdf(theta)
    fit = normal_mean(origin + x, sd=2, prior_mean=origin - 1, prior_sd=0.7, level=0.8)
    expected_limits = theta[mass.cumsum().searchsorted([0.1, 0.9])]
    assert np.subtract([fit.credible.lower, fit.credible.upper], origin) == pytest.approx(
        expected_limits, abs=step
    )
    assert fit.total_variation == pytest.approx(np.abs(mass - limit).sum() / 2, abs=1e-6)


@given(st.integers(1, 10**6), st.floats(0, 1))
def test_binomial_expectation_matches_variance_formula(n, p):
    variance = compute_binomial_expectation(lambda s: (s - n * p) ** 2, n, p)
    assert variance == pytest.approx(n * p * (1 - p), rel=1e-6, abs=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: proportion([0, 1, 2]), "only 0 and 1"),
        (lambda: proportion([]), "at least 1"),
        (lambda: proportion([1], a=0), "a must be positive"),
        (lambda: normal_mean([[1, 2]], **PRIOR), "one column"),
        (lambda: normal_mean([1], **PRIOR | {"prior_mean": math.inf}), "prior_mean is missing"),
    ],
)
def test_invalid_input_raises_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()
