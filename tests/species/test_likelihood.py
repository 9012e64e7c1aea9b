import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import optimize

from credcov.pitman_yor.species.frequencies import Frequencies
from credcov.pitman_yor.species.likelihood import compute_log_likelihood, fit_parameters, fit_sigma
from credcov.pitman_yor.species.prior import draw_counts
from credcov.pitman_yor.species.sums import build_summation_rule, compute_log_rising

counts = st.lists(st.integers(1, 4) | st.integers(1, 300), min_size=2, max_size=200)


def compute_sequential_log_probability(counts, sigma, precision):
    """The sample, one observation at a time, by the prediction rule."""
    observation_count, terms = 0, []
    for species_count, count in enumerate(counts):
        for repeat_count in range(count):
            weight = repeat_count - sigma if repeat_count else precision + sigma * species_count
            terms.append(
                math.log(weight / (precision + observation_count)) if observation_count else 0
            )
            observation_count += 1
    return math.fsum(terms)


@given(counts, st.sampled_from([0, 1e-12, 0.3, 0.999]), st.floats(1e-3, 1e9))
def test_likelihood_is_the_product_of_predictions(counts, sigma, shifted):
    expected = compute_sequential_log_probability(counts, sigma, shifted - sigma)
    actual = compute_log_likelihood(Frequencies.from_counts(counts), sigma, shifted - sigma)
    assert actual == pytest.approx(expected, rel=1e-10, abs=1e-9)


@pytest.mark.parametrize("count", [0, 128, 129, 10**6])
@pytest.mark.parametrize("offset", [1e-3, 50, 1e8])
def test_long_sums(count, offset):
    exact = math.fsum(np.log(offset + np.arange(count)))
    points, weights = build_summation_rule(count)
    assert np.log(offset + points) @ weights == pytest.approx(exact, rel=1e-11)
    assert compute_log_rising(offset, count) == pytest.approx(exact, rel=1e-12)


@given(counts)
def test_no_point_is_likelier_than_the_fit(counts):
    assume(max(counts) > 1)
    sample = Frequencies.from_counts(counts)
    fit = fit_parameters(sample)
    sigma = np.linspace(0, 0.999, 60)[:, None]
    grid = compute_log_likelihood(sample, sigma, np.geomspace(1e-3, 1e6, 150) - sigma)
    assert compute_log_likelihood(sample, fit.sigma, fit.precision) >= grid.max() - 1e-8
    assert fit_sigma(sample, fit.precision) == pytest.approx(fit.sigma, abs=1e-7)


@pytest.mark.parametrize(
    "settings", [(2586, 0.6, 740), (959, 0.67, 46), (12_548, 0, 42), (300_000, 0.36, 800)]
)
def test_fit_equals_a_search_without_derivatives(settings):
    sample = Frequencies.from_counts(draw_counts(np.random.default_rng(5), *settings))

    def compute_profile(sigma):
        return optimize.minimize_scalar(
            lambda u: -compute_log_likelihood(sample, sigma, math.exp(u) - sigma), bounds=(-5, 12)
        )

    options = {"xatol": 1e-8}
    sigma = optimize.minimize_scalar(
        lambda s: compute_profile(s).fun, bounds=(0, 1), options=options
    ).x
    fit = fit_parameters(sample)
    assert fit.sigma == pytest.approx(sigma, abs=1e-5)
    assert fit.precision == pytest.approx(math.exp(compute_profile(sigma).x) - sigma, rel=1e-4)


@given(counts, st.floats(0.1, 10))
def test_fit_within_a_range_of_precisions(counts, maximum):
    assume(max(counts) > 1)
    sample = Frequencies.from_counts(counts)
    fit = fit_parameters(sample, (0, maximum))
    grid = compute_log_likelihood(
        sample, np.linspace(1e-3, 0.999, 200)[:, None], np.linspace(0, maximum, 20)
    )
    assert 0 <= fit.precision <= maximum
    assert compute_log_likelihood(sample, fit.sigma, fit.precision) >= grid.max() - 1e-8


def test_fixed_precision_with_degenerate_samples():
    assert fit_sigma(Frequencies.from_counts([7]), 1.0) == 0
    assert fit_sigma(Frequencies.from_counts([1, 1, 1]), 1.0) == 1
