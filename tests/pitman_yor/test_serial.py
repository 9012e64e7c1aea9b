"""The allowance for serial correlation, against closed forms and simulation."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from credcov import interval
from credcov.pitman_yor.functionals import MEAN, Probability
from credcov.pitman_yor.serial import estimate_variance_inflation
from credcov.studies.pitman_yor.default_methods import fit_default_interval
from credcov.studies.pitman_yor.reports.serial import compute_variance_inflations
from credcov.studies.pitman_yor.truths import draw_autoregressive

POSITIVE = Probability.where(above=0)
LAGS = np.arange(1, 500)


def draw_series(rng, n, correlation, **settings):
    return draw_autoregressive(rng, n, correlation, **settings)[0]


@pytest.mark.parametrize(
    ("settings", "estimand", "expected"),
    [
        ({"correlation": 0.8}, MEAN, 9),
        ({"correlation": 0.9, "noise_proportion": 0.75}, MEAN, 0.75 + 0.25 * 19),
        # Sheppard's formula for the correlation of two signs.
        ({"correlation": 0.8}, POSITIVE, 1 + 4 / np.pi * np.arcsin(0.8**LAGS).sum()),
        (
            {"correlation": 0.5, "distribution": {"kind": "lognorm", "s": 1}},
            MEAN,
            1 + 2 * np.expm1(0.5**LAGS).sum() / np.expm1(1),
        ),
    ],
)
def test_the_inflation_of_a_long_series(settings, estimand, expected):
    series = draw_series(np.random.default_rng(1), 200_003, **settings)
    # 256 frequencies give a relative standard error of 0.09, and the prior errs on the wide side.
    assert 0.75 < estimate_variance_inflation(series, estimand, 0.95) / expected < 1.5
    defaults = {"distribution": {"kind": "norm"}, "noise_proportion": 0, "repeats": 1}
    [theory] = compute_variance_inflations(defaults | settings, estimand, np.array([10_000]))
    assert theory == pytest.approx(expected, rel=2e-3)


def test_the_theory_for_repeated_readings():
    settings = {"correlation": 0.5, "noise_proportion": 0.2, "repeats": 3}
    rng, n, count = np.random.default_rng(2), 30, 2000
    squares = [n * draw_series(rng, n, **settings).mean() ** 2 for _ in range(count)]
    settings["distribution"] = {"kind": "norm"}
    [expected] = compute_variance_inflations(settings, MEAN, np.array([n]))
    assert np.mean(squares) == pytest.approx(expected, abs=4 * stats.sem(squares))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keywords", "true_value"), [({"mean": True}, 0), ({"above": 1}, stats.norm.sf(1))]
)
def test_the_interval_covers_on_an_autoregressive_series(keywords, true_value):
    rng, count = np.random.default_rng(3), 200
    results = [interval(draw_series(rng, 200, 0.8), **keywords) for _ in range(count)]
    coverage = np.mean([result.lower <= true_value <= result.upper for result in results])
    assert coverage > 0.95 - 4 * math.sqrt(0.95 * 0.05 / count)


@pytest.mark.parametrize("n", [10, 100])
def test_independent_rows_are_seldom_widened(n):
    rng, count = np.random.default_rng(4), 300
    inflations = [estimate_variance_inflation(x, MEAN, 0.95) for x in rng.normal(size=(count, n))]
    assert np.mean(np.not_equal(inflations, 1)) < 0.07 + 3 * math.sqrt(0.07 * 0.93 / count)


def test_an_event_that_never_occurs_takes_the_correlation_of_the_values():
    series = draw_series(np.random.default_rng(5), 2000, 0.8)
    result = interval(series, above=10)
    assert result.n / result.effective_n == pytest.approx(9, rel=0.5)
    assert result.upper == pytest.approx(stats.beta.ppf(0.975, 0.5, result.effective_n + 0.5))


def test_sorted_values_count_as_independent():
    series = draw_series(np.random.default_rng(6), 300, 0.9)
    expected = interval(series, mean=True, independent=True)
    for ordered in (np.sort(series), np.sort(series)[::-1]):
        actual = interval(ordered, mean=True)
        assert (actual.lower, actual.upper) == (expected.lower, expected.upper)


def test_a_trend_gets_a_note():
    series = np.arange(200) + np.random.default_rng(7).normal(size=200)
    assert "has a trend" in interval(series, mean=True).notes[1]


@pytest.mark.parametrize("keywords", [{"mean": True}, {"at_least": 1}])
def test_correlation_widens_a_corrected_interval_and_keeps_its_bias(keywords):
    series = np.round(2 * draw_series(np.random.default_rng(8), 2000, 0.8))
    default, independent = (
        interval(series, sigma=0.5, independent=flag, **keywords) for flag in (False, True)
    )
    assert default.bias == pytest.approx(independent.bias)
    ratio = default.posterior_sd / independent.posterior_sd
    assert ratio == pytest.approx(math.sqrt(default.n / default.effective_n), rel=0.01)


def test_the_study_method_is_the_public_function():
    series = draw_series(np.random.default_rng(9), 100, 0.8)
    expected, actual = interval(series, mean=True), fit_default_interval(series, 0.95, MEAN)
    assert (actual.lower, actual.upper) == (expected.lower, expected.upper)


@given(st.integers(0, 1000), st.integers(3, 200), st.sampled_from([3.7, 1e-250, 1e250]))
def test_the_inflation_is_invariant_to_units_and_to_reversal(seed, n, scale):
    series = draw_series(np.random.default_rng(seed), n, 0.7)
    expected = estimate_variance_inflation(series, MEAN, 0.95)
    actual = estimate_variance_inflation(scale * (series[::-1] + 5), MEAN, 0.95)
    assert actual == pytest.approx(expected, rel=1e-4) and expected >= 1
