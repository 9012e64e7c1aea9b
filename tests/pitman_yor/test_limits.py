"""The large-sample theory that the figures draw, against constants and large samples."""

import math

import numpy as np
import pytest
from scipy import stats

from credcov.pitman_yor import limits
from credcov.pitman_yor.distributions import Finite, Mixed, Normal, Zipf
from credcov.pitman_yor.functionals import MEAN, Probability
from credcov.pitman_yor.posterior import Prior

BASE = Normal(1, 1)
AT_LEAST_TWO = Probability.where(at_least=2)


@pytest.mark.parametrize(
    ("exponent", "estimand", "expected"),
    [
        (2, AT_LEAST_TWO, 0.778),
        (2, Probability.where(above=1), 0.891),
        (1.5, AT_LEAST_TWO, 0),
        (3, AT_LEAST_TWO, 0.95),
        (3.5, MEAN, 0),
        (4, MEAN, 0.875),
        (5, MEAN, 0.95),
    ],
)
def test_limiting_coverage(exponent, estimand, expected):
    [shift] = limits.compute_shifts(Zipf(exponent), estimand, 0.5, BASE, [math.inf])
    assert limits.compute_coverage(shift, 0.95) == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(("exponent", "estimand"), [(2, AT_LEAST_TWO), (4, MEAN)])
def test_the_expected_shift_is_that_of_samples_and_tends_to_its_limit(exponent, estimand):
    rng, truth, n = np.random.default_rng(1), Zipf(exponent), 1000
    biases = [
        Prior(0.5, 1, BASE).posterior(truth.draw(rng, n)).of(estimand).bias for _ in range(2000)
    ]
    shifts = np.multiply(biases, math.sqrt(n / limits.compute_moments(truth, estimand)[1]))
    at_n, far, limit = limits.compute_shifts(truth, estimand, 0.5, BASE, [n, 1e30, math.inf])
    assert shifts.mean() == pytest.approx(at_n, abs=4 * stats.sem(shifts))
    assert far == pytest.approx(limit, rel=1e-3)


def test_the_posterior_under_a_truth_with_a_continuous_part():
    p1 = Finite((1, 2, 3, 4, 5, 6), (0.1, 0.1, 0.2, 0.2, 0.3, 0.1))
    truth, n = Mixed(p1, Normal(), 0.5), 10**6
    mean, variance = limits.compute_posterior_limits(truth, AT_LEAST_TWO, 0.5, BASE)
    assert (AT_LEAST_TWO.compute_value(truth), mean, variance) == pytest.approx(
        (0.46138, 0.49535, 0.23329), abs=5e-6
    )
    actual = Prior(0.5, 1, BASE).posterior(truth.draw(np.random.default_rng(2), n)).of(AT_LEAST_TWO)
    assert actual.mean == pytest.approx(mean, abs=4 * math.sqrt(0.25 / n))
    assert n * actual.sd**2 == pytest.approx(variance, rel=1e-3)


def test_a_band_at_one_point_covers_as_an_interval_does():
    sizes = [100, math.inf]
    shifts = limits.compute_shifts(Zipf(2), Probability(last=2), 0.5, BASE, sizes)
    expected = [limits.compute_coverage(shift, 0.95) for shift in shifts]
    actual = limits.compute_zipf_band_coverage(Zipf(2), 0.5, BASE, sizes, 0.95, [2], "sd")
    assert actual == pytest.approx(expected, abs=0.012)  # 4 standard errors, with the quantile's


def test_the_last_atom_against_simulated_intervals():
    rng, shift, jump, base_mass = np.random.default_rng(3), -1.2, 2.0, 0.16
    draws = rng.normal(size=10**6) + jump * ((rng.random(10**6) < base_mass) - base_mass)
    radius = np.quantile(np.abs(draws), 0.95)
    shapes = {"equal_tailed": np.quantile(draws, [0.025, 0.975]), "symmetric": (-radius, radius)}
    for shape, (lower, upper) in shapes.items():
        expected = stats.norm(shift).cdf(-lower) - stats.norm(shift).cdf(-upper)
        actual = limits.compute_coverage(shift, 0.95, jump, base_mass, shape)
        assert actual == pytest.approx(expected, abs=0.002)


def test_the_mass_of_the_last_atom():
    # E[K] tends to √(6n/π) under Zipf's law with exponent 2.
    assert limits.compute_last_atom_mass(Zipf(2), 0.5, 1, 1e12) == pytest.approx(
        0.5 * math.sqrt(6 / math.pi), rel=1e-4
    )
    assert limits.compute_last_atom_mass(Zipf(1.5), 0.5, 1, 1e4) == 1
    two_atoms = Finite((1, 2), (0.5, 0.5))
    assert limits.compute_last_atom_mass(two_atoms, 0.5, 1, 100) == pytest.approx(20 / 101)
