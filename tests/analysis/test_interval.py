"""`credcov.interval`, and the alternatives that its study compares it with."""

import math

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats

from credcov import InputError, interval
from credcov.pitman_yor.distributions import Normal
from credcov.pitman_yor.functionals import MEAN, Probability
from credcov.pitman_yor.posterior import Prior
from credcov.studies.pitman_yor.default_methods import fit_bootstrap_t, fit_t_interval
from credcov.studies.pitman_yor.reports.default import compute_jeffreys_coverage

DATA = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3]


def get_limits(actual):
    return np.array([actual.lower, actual.upper])


@pytest.mark.parametrize(("inside", "n"), [(0, 1), (1, 1), (0, 20), (7, 20), (20, 20), (1, 10**5)])
@pytest.mark.parametrize("level", [0.8, 0.99])
def test_a_probability_gets_the_jeffreys_interval(inside, n, level):
    lower, upper = stats.beta.interval(level, inside + 0.5, n - inside + 0.5)
    actual = interval(np.arange(n), below=inside, level=level)
    assert actual.estimate == inside / n
    expected = [lower if inside else 0, upper if inside < n else 1]
    assert get_limits(actual) == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("n", [10, 30, 200])
def test_the_exact_coverage_of_a_probability(n):
    probabilities, counts = (np.arange(2000) + 0.5) / 2000, np.arange(n + 1)
    lower, upper = np.transpose([get_limits(interval(np.arange(n), below=k)) for k in counts])
    covers = (lower <= probabilities[:, None]) & (probabilities[:, None] <= upper)
    coverage = np.sum(stats.binom.pmf(counts, n, probabilities[:, None]) * covers, axis=1)
    assert 0.9495 < coverage.mean() < 0.9535
    assert coverage == pytest.approx(compute_jeffreys_coverage(n, probabilities, 0.95))


@pytest.mark.parametrize(
    ("keywords", "text", "estimate"),
    [
        ({"at_least": 5}, "P(X ≥ 5)", 0.4),
        ({"above": 5}, "P(X > 5)", 0.2),
        ({"at_most": 3}, "P(X ≤ 3)", 0.5),
        ({"below": 0}, "P(X < 0)", 0),
        ({"above": 1, "at_most": 4.5}, "P(1 < X ≤ 4.5)", 0.4),
        ({"at_least": 5, "at_most": 5}, "P(X = 5)", 0.2),
        ({"mean": True, "name": "age"}, "Mean of age", 3.9),
        ({"function": np.square}, "Mean of square(X)", 20.7),
    ],
)
def test_estimands(keywords, text, estimate):
    actual = interval(DATA, **keywords)
    assert (actual.estimand, actual.estimate) == (text, pytest.approx(estimate))


@pytest.mark.parametrize("sigma", [0, 0.5, "mle", "bayes"])
def test_the_interval_is_the_corrected_one_of_the_documented_prior(sigma):
    data = np.random.default_rng(1).geometric(0.2, 80)
    sd, skewness = data.std(ddof=1), stats.skew(data)
    base = Normal(data.mean() + skewness * sd, 3 * sd * math.hypot(1, skewness))
    _, expected = Prior(sigma, 1, base).posterior(data).of(MEAN).intervals()
    assert get_limits(interval(data, mean=True, sigma=sigma)) == pytest.approx(get_limits(expected))
    marginal = Prior(sigma, 1, Normal(4)).posterior(data).of(Probability.where(at_least=4))
    actual = interval(data, at_least=4, sigma=sigma)
    assert get_limits(actual) == pytest.approx(get_limits(marginal.intervals()[1]))
    assert actual.bias == pytest.approx(marginal.bias)


@given(
    st.lists(st.integers(-50, 50), min_size=2, max_size=40),
    st.sampled_from([-3.7, 1e-250, 1e250]),
    st.sampled_from([0, 1e6]),
)
def test_the_mean_does_not_depend_on_units(data, scale, origin):
    assume(len(set(data)) > 1)
    expected = get_limits(interval(data, mean=True, independent=True))
    scaled = np.add(data, origin) * scale
    actual = get_limits(interval(scaled, mean=True, independent=True)) / scale - origin
    assert np.sort(actual) == pytest.approx(expected, abs=1e-5 * np.ptp(expected))


@pytest.mark.slow
def test_the_mean_keeps_its_level_and_beats_t_on_skewed_data():
    rng, count = np.random.default_rng(2), 600

    def compute_covered(method, samples, truth):
        return np.array(
            [(actual := method(x)).lower <= truth <= actual.upper for x in samples], int
        )

    def fit_default(data):
        return interval(data, mean=True)

    assert compute_covered(fit_default, rng.normal(size=(count, 10)), 0).mean() == pytest.approx(
        0.95, abs=4 * math.sqrt(0.95 * 0.05 / count)
    )
    skewed, truth = rng.lognormal(size=(count, 30)), math.exp(0.5)
    gain = compute_covered(fit_default, skewed, truth) - compute_covered(
        lambda x: fit_t_interval(x, 0.95), skewed, truth
    )
    assert gain.mean() > 4 * stats.sem(gain)


def test_the_t_and_bootstrap_intervals():
    rng = np.random.default_rng(3)
    data = rng.lognormal(size=25)
    expected = stats.ttest_1samp(data, 0).confidence_interval(0.9)
    assert get_limits(fit_t_interval(data, 0.9)) == pytest.approx(expected)
    resamples = rng.choice(data, (100_000, 25))
    pivots = (resamples.mean(axis=1) - data.mean()) / stats.sem(resamples, axis=1)
    pivot_limits = (data.mean() - get_limits(fit_bootstrap_t(data, rng, 0.9, 99_999))) / stats.sem(
        data
    )
    probabilities = np.mean(pivots <= pivot_limits[:, None], axis=1)
    assert probabilities == pytest.approx(
        [0.95, 0.05], abs=4 * math.sqrt(2 * 0.95 * 0.05 / 100_000)
    )


@pytest.mark.parametrize(
    "data",
    [
        np.array(DATA, np.int32),
        np.array(DATA, np.float32)[:, None],
        [*DATA, None, math.nan],
        np.ma.masked_equal([*DATA, -99], -99),
        pd.Series([*DATA, None], dtype="Int64"),
        pd.Series(DATA, dtype="category"),
        pd.DataFrame({"age": DATA}),
    ],
)
def test_containers_give_the_same_interval(data):
    actual = interval(data, mean=True)
    assert get_limits(actual) == pytest.approx(get_limits(interval(DATA, mean=True)))
    assert (actual.n, actual.missing) == (10, len(data) - 10)


def test_limits_are_compared_in_the_datas_precision():
    assert interval(np.float32([0.1, 0.2]), at_most=0.1).estimate == 0.5
    assert interval(np.float16([0.1, 0.2]), at_most=1e6).estimate == 1


def test_the_density_is_that_of_the_interval():
    actual = interval(np.multiply(DATA, 100), mean=True, sigma=0.3)
    x = np.linspace(actual.lower, actual.upper, 201)
    assert np.trapezoid(actual.density(x), x) == pytest.approx(0.95, abs=1e-4)


@given(st.lists(st.integers(0, 10), min_size=2, max_size=15), st.sampled_from([0.8, 0.95, 0.999]))
def test_the_limits_stay_within_the_bounds(data, level):
    assume(len(set(data)) > 1)
    unbounded = interval(data, mean=True, level=level)
    actual = interval(data, mean=True, level=level, minimum=0, maximum=10)
    assert get_limits(actual).tolist() == get_limits(unbounded).clip(0, 10).tolist()
    assert actual.density([-1, 11]).tolist() == [0, 0]


def test_bounds_are_compared_in_the_datas_precision_and_leave_a_probability_alone():
    assert interval(np.float32([0.1, 0, 0.1]), mean=True, maximum=0.1).upper == 0.1
    assert interval(DATA, above=4, minimum=1, maximum=9) == interval(DATA, above=4)


def test_the_plot_leaves_matplotlib_settings_alone_and_displays_itself():
    settings = dict(matplotlib.rcParams)
    figure = interval(DATA, mean=True, name="$ per_$").plot()
    assert figure._repr_png_()[0].startswith(b"\x89PNG")
    assert dict(matplotlib.rcParams) == settings


def test_the_plot_takes_existing_axes():
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert interval([1, 30, 2, 4, 1], mean=True, minimum=0).plot(right) is figure
    assert not left.lines and right.get_legend() and not figure.legends
    assert right.lines[0].get_xdata().min() > 0


def test_the_result_displays_as_a_table():
    html = interval(DATA, at_least=5, name="<b>")._repr_html_()
    assert ">0.153 to 0.696</td>" in html and "<b>" not in html


def test_only_continuous_parts_are_refused_under_sigma():
    rng = np.random.default_rng(4)
    for _ in range(20):
        for discrete in (rng.zipf(1.5, 1000), rng.zipf(2, 30), rng.poisson(50, 200) / 7):
            assert interval(discrete, at_least=2, sigma=0.5).sigma == 0.5
        for continuous_count in (100, 500, 1000):
            mixed = np.append(
                rng.poisson(3, 1000 - continuous_count), rng.normal(size=continuous_count)
            )
            with pytest.raises(InputError, match=r"do not look discrete.*Leave sigma at 0"):
                interval(mixed, at_least=2, sigma=0.5)


@pytest.mark.parametrize(
    ("data", "keywords", "note"),
    [
        ([1, 2, 3, 4, 100], {"mean": True}, "small for data so skewed"),
        ([0, 1, 1, 0, 1], {"mean": True}, "only two values"),
        ([1, 1, 1, 0.3, 2.7], {"above": 1, "sigma": 0.5}, "seen only once"),
        (range(20), {"mean": True}, "values are sorted"),
    ],
)
def test_notes(data, keywords, note):
    assert note in str(interval(data, **keywords))
    assert not interval(DATA, mean=True).notes


@pytest.mark.parametrize(
    ("data", "keywords", "message"),
    [
        ([2], {"mean": True}, "only one observation"),
        ([2], {"above": 1, "sigma": "mle"}, "only one observation"),
        ([2, 2, 2], {"mean": True}, "all 3 values are 2"),
        ([1, 2, 3], {"mean": True, "sigma": 0.5}, "no value occurs more than once"),
        ([], {"mean": True}, "no observations"),
        ([None, math.nan], {"mean": True}, "only missing values"),
        ([1, math.inf], {"mean": True}, "finite"),
        ([1e308, -1e308], {"mean": True}, "largest number"),
        (["1", "2"], {"mean": True}, "real numbers"),
        (np.eye(2), {"mean": True}, "one column"),
        ([0, 1], {"function": np.log}, "not finite at 0"),
        (DATA, {}, "give one of"),
        (DATA, {"mean": True, "above": 1}, "give one of"),
        (DATA, {"above": 3, "below": 2}, "empty"),
        (DATA, {"above": math.nan}, "finite"),
        (DATA, {"mean": True, "level": 95}, "level"),
        (DATA, {"mean": True, "sigma": 1}, "sigma"),
        (DATA, {"mean": True, "minimum": 2}, "below the minimum 2.0 in 2 of 10 values"),
        (DATA, {"mean": True, "maximum": 8}, "above the maximum 8.0 .* the first is 9"),
        (DATA, {"mean": True, "minimum": 9, "maximum": 1}, "minimum must be below maximum"),
        (DATA, {"mean": True, "minimum": math.nan}, "minimum must be below maximum"),
        (DATA, {"function": np.log, "minimum": 1}, "bound the data, not function"),
        (DATA, {"below": 0, "minimum": 0}, "is 0 for any data"),
        (DATA, {"at_most": 10, "maximum": 10}, "is 1 for any data"),
    ],
)
def test_bad_input_is_named(data, keywords, message):
    with pytest.raises(InputError, match=message):
        interval(data, **keywords)
