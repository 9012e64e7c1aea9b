import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from credcov.models.endpoints import compute_uniform_coverage, endpoint_posterior
from credcov.models.grid import compute_midpoints


def test_single_bin_posterior_matches_closed_form():
    posterior = endpoint_posterior(np.linspace(5, 6, 20), max_width=3, bins=1)
    assert pytest.approx(0.181080, abs=1e-6) == 0.05 ** (-1 / 18) - 1
    first, last = posterior.lower_endpoint(), posterior.upper_endpoint()
    assert (first.lower, first.upper) == pytest.approx((5 - 0.181080, 5), abs=1e-4)
    assert (last.lower, last.upper) == pytest.approx((6, 6 + 0.181080), abs=1e-4)


@pytest.mark.parametrize(("n", "coverage"), [(10, 0.965617), (100, 0.951505)])
def test_uniform_coverage_matches_reference(n, coverage):
    assert compute_uniform_coverage(n) == pytest.approx(coverage, abs=1e-6)
    # The bound covers if min X / max X, which is Beta(1, n − 1), is below u/(1 + u).
    u = endpoint_posterior(np.linspace(0, 1, n), 100, bins=1, cells=400).gap_below.quantile(0.95)
    assert stats.beta(1, n - 1).cdf(u / (1 + u)) == pytest.approx(coverage, abs=1e-4)


@given(st.integers(3, 40), st.integers(2, 9), st.floats(0.5, 5), st.integers(0, 999))
def test_histogram_posterior_matches_direct_counting(n, bins, dirichlet, seed):
    x = 10 + 2 * np.random.default_rng(seed).beta(1, 3, n)
    posterior = endpoint_posterior(x, 5, bins=bins, dirichlet=dirichlet, cells=7)
    gaps, widths = compute_midpoints(posterior.gap_below.edges), np.diff(posterior.gap_below.edges)
    mass = np.zeros((7, 7))
    for i, j in np.ndindex(7, 7):
        lower, upper = x.min() - gaps[i], x.max() + gaps[j]
        counts = np.histogram(x, bins, (lower, upper))[0]
        density = special.gamma(dirichlet + counts).prod() / (upper - lower) ** n
        mass[i, j] = density * widths[i] * widths[j] * (upper - lower < 5)
    assert posterior.gap_below.mass == pytest.approx(mass.sum(axis=1) / mass.sum())
    assert posterior.gap_above.mass == pytest.approx(mass.sum(axis=0) / mass.sum())


def test_gap_posterior_converges_to_exponential():
    n = 10**5
    x = np.sqrt(0.25 + 2 * np.linspace(0, 1, n)) - 0.5  # the quantiles of the density 0.5 + x
    posterior = endpoint_posterior(x, max_width=3)
    actual = [n * gap.quantile(0.95) for gap in (posterior.gap_below, posterior.gap_above)]
    assert actual == pytest.approx(-np.log(0.05) / [0.5, 1.5], rel=0.1)


@pytest.mark.parametrize(
    ("x", "settings", "message"),
    [
        ([0, 1], {}, "at least 3"),
        ([1, 1, 1], {}, "above 0"),
        ([0, 1, 4], {}, "below max_width = 3"),
        ([0, 1, 2], {"bins": 0}, "bins must be positive"),
        ([0, 1, 2], {"cells": 10**5}, "supported"),
    ],
)
def test_invalid_input_raises_value_error(x, settings, message):
    with pytest.raises(ValueError, match=message):
        endpoint_posterior(x, max_width=3, **settings)
