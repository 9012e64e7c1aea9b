import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from credcov.models.sequence import SequencePosterior, compute_ball_probability

INDEX = np.arange(1.0, 201)
TRUTH = INDEX**-1.5 * np.sin(INDEX)


def test_matched_prior_covers():
    posterior = SequencePosterior.from_prior(10**4, 200, smoothness=1)
    radius = posterior.compute_credible_radius(0.95)
    assert radius == pytest.approx(0.05985, abs=1e-5)
    assert posterior.compute_coverage(radius, TRUTH) == pytest.approx(0.9899, abs=1e-4)


def test_oversmoothing_prior_covers_only_after_enlargement():
    posterior = SequencePosterior.from_prior(10**4, 200, smoothness=2)
    radius, rate = posterior.compute_credible_radius(0.95), posterior.compute_rate(1)
    assert radius == pytest.approx(0.03489, abs=1e-5)
    assert posterior.compute_coverage(radius, TRUTH) < 1e-9
    assert posterior.compute_coverage(radius + rate / 4, TRUTH) == pytest.approx(
        0.620, abs=4 * 0.002
    )
    assert posterior.compute_coverage(2 * radius, TRUTH) == pytest.approx(0.123, abs=4 * 0.001)
    assert posterior.compute_coverage(radius + rate / 2, TRUTH) > 1 - 1e-5
    assert posterior.compute_concentration_radius(10**4 * rate**2) == pytest.approx(
        0.249116, abs=1e-6
    )


@given(st.integers(1, 300), st.floats(0, 3), st.floats(1e-4, 1 - 1e-4), st.integers(-6, 6))
def test_equal_variances_give_the_noncentral_chi_square(dimension, mean, level, power):
    sd = 10.0**power
    radius = sd * math.sqrt(stats.ncx2(dimension, dimension * mean**2 + 1e-12).ppf(level))
    actual = compute_ball_probability(radius, np.full(dimension, sd**2), sd * mean)
    assert actual == pytest.approx(level, abs=1e-8)


@pytest.mark.parametrize("radius", [0.1, 1, 3, 9])
def test_unequal_variances_in_pairs_give_a_sum_of_exponentials(radius):
    tail = (3 * math.exp(-(radius**2) / 6) - math.exp(-(radius**2) / 2)) / 2
    assert compute_ball_probability(radius, [1, 1, 3, 3]) == pytest.approx(1 - tail, abs=1e-9)


@given(st.floats(0.1, 3), st.integers(0, 9), st.floats(0.1, 15))
def test_concentration_radius_attains_mass(smoothness, power, exponent):
    posterior = SequencePosterior.from_prior(10**power, 50, smoothness)
    radius = posterior.compute_concentration_radius(exponent)
    assert compute_ball_probability(radius, posterior.variances) >= -math.expm1(-exponent)


@pytest.mark.slow
@given(st.floats(0.5, 2), st.integers(0, 7), st.floats(0, 5), st.floats(0.05, 0.999))
def test_confidence_radius_attains_level(smoothness, power, amplitude, level):
    posterior = SequencePosterior.from_prior(10**power, 200, smoothness)
    radius = posterior.compute_confidence_radius(level, amplitude * TRUTH)
    variances, bias = (
        posterior.shrinkage**2 / posterior.n,
        (1 - posterior.shrinkage) * amplitude * TRUTH,
    )
    assert compute_ball_probability(radius, variances, bias) == pytest.approx(level, abs=1e-6)
