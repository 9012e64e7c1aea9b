"""Each measure against its closed form, and each error against the spread of repeated studies."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from credcov.measures.estimators import compute_moments
from credcov.measures.intervals import measure_intervals
from credcov.measures.paired import compute_paired_measures, select_pairs
from credcov.measures.performance import SUMMARY_COLUMNS, build_summary_table, compute_measures
from credcov.measures.registry import MEASURES

STUDY_COUNT, REPLICATE_COUNT = 300, 2000


def compute_interval_measures(estimate, half_width, level=0.95, true_value=0.0, **columns):
    columns |= {
        "estimate": estimate,
        "lower": estimate - half_width,
        "upper": estimate + half_width,
    }
    columns["true_value"] = np.full(len(estimate), true_value)
    failed = np.zeros(len(estimate), bool)
    return compute_measures(columns | measure_intervals(columns), failed, level)


def assert_calibrated(studies, name, expected):
    """The mean is `expected`, and the stated error is the spread, within four standard errors."""
    values = np.array([study[name] for study in studies])
    stated_error = np.sqrt(np.mean([study[f"{name}_mcse"] ** 2 for study in studies]))
    assert abs(values.mean() - expected) < 4 * stated_error / np.sqrt(len(studies))
    assert abs(stated_error / values.std(ddof=1) - 1) < 4 / np.sqrt(2 * len(studies))


@pytest.fixture(scope="module")
def normal_studies():
    """The true value is 2, errors are N(0.5, 1), and intervals extend 1 to each side."""
    rng, studies = np.random.default_rng(1), []
    for _ in range(STUDY_COUNT):
        estimate = rng.normal(2.5, 1, REPLICATE_COUNT)
        columns = {
            "se": np.sqrt(rng.exponential(4, REPLICATE_COUNT)),
            "p_value": 2 * stats.norm.sf(np.abs(estimate)),
            "flagged": (estimate > 2.5).astype(float),
        }
        sizes = {"size": rng.exponential(1, REPLICATE_COUNT)}
        studies.append(
            compute_interval_measures(estimate, 1.0, true_value=2.0, **columns)
            | compute_measures(sizes, np.zeros(REPLICATE_COUNT, bool), 0.95)
        )
    return studies


ERROR, DISTANCE, Z = stats.norm(0.5), stats.foldnorm(0.5), stats.norm.ppf(0.975)
CLOSED_FORMS = {
    "coverage": DISTANCE.cdf(1),
    "coverage_successful": DISTANCE.cdf(1),
    "miss_below": ERROR.cdf(-1),
    "miss_above": ERROR.sf(1),
    "inflation": DISTANCE.ppf(0.95),
    "bias": 0.5,
    "relative_bias": 0.25,
    "empirical_se": 1,
    "mse": 1.25,
    "rmse": np.sqrt(1.25),
    "model_se": 2,
    "model_se_relative_error": 100,
    "bias_eliminated_coverage": stats.halfnorm.cdf(1),
    "size_mean": 1,
    "size_median": np.log(2),
    "error_mean": DISTANCE.mean(),
    "interval_score": 2 + 40 * sum(stats.norm.pdf(a) - a * stats.norm.sf(a) for a in (0.5, 1.5)),
    "rejection_rate": stats.foldnorm(2.5).sf(Z),
    "flagged": 0.5,
    "coverage_unflagged": (0.5 - ERROR.cdf(-1)) / 0.5,
}


@pytest.mark.parametrize("name", sorted({*MEASURES, *CLOSED_FORMS}))
def test_measure_and_its_error_match_the_closed_form(normal_studies, name):
    assert_calibrated(normal_studies, name, CLOSED_FORMS[name])


@pytest.mark.parametrize(
    "distribution", [stats.t(8), stats.uniform(-1, 2), stats.expon(-1)], ids=lambda d: d.dist.name
)
def test_error_of_the_empirical_se_allows_for_kurtosis(distribution):
    samples = distribution.rvs((600, REPLICATE_COUNT), random_state=2)
    studies = [compute_interval_measures(estimate, 1.0) for estimate in samples]
    assert_calibrated(studies, "empirical_se", distribution.std())
    normal_theory = distribution.std() / np.sqrt(2 * (REPLICATE_COUNT - 1))
    spread = np.std([study["empirical_se"] for study in studies])
    assert abs(normal_theory / spread - 1) > 4 / np.sqrt(2 * len(studies))


def test_error_of_the_relative_error_allows_for_an_se_that_tracks_the_estimate():
    rng = np.random.default_rng(3)
    all_se = np.sqrt(rng.exponential(1, (STUDY_COUNT, REPLICATE_COUNT)))
    studies = [compute_interval_measures(rng.normal(0, se), 1.0, se=se) for se in all_se]
    assert_calibrated(studies, "model_se_relative_error", 0)


def test_normal_estimates_get_the_normal_theory_errors():
    rng, count = np.random.default_rng(4), 500
    estimate = stats.norm.ppf(rng.permutation(count) / count + 0.5 / count)
    se, versus = rng.uniform(1, 1.2, count), 1.2 * estimate + rng.normal(size=count)
    row = compute_interval_measures(estimate, 1.0, se=se)
    sd, model_se = estimate.std(ddof=1), np.sqrt(np.mean(se**2))
    assert row["empirical_se_mcse"] == pytest.approx(sd / np.sqrt(2 * (count - 1)))
    variance = np.var(se**2, ddof=1) / (4 * count * model_se**4) + 1 / (2 * (count - 1))
    expected = 100 * model_se / sd * np.sqrt(variance)
    assert row["model_se_relative_error_mcse"] == pytest.approx(expected)
    pair = compute_paired_measures(
        *({"estimate": values, "true_value": np.zeros(count)} for values in (estimate, versus))
    )
    ratio, correlation = versus.var() / estimate.var(), np.corrcoef(estimate, versus)[0, 1]
    assert pair["relative_precision"] == pytest.approx(100 * (ratio - 1))
    expected = 200 * ratio * np.sqrt((1 - correlation**2) / (count - 1))
    assert pair["relative_precision_mcse"] == pytest.approx(expected)


@pytest.mark.parametrize("distribution", [stats.norm(), stats.laplace()], ids=lambda d: d.dist.name)
def test_paired_measures_and_their_errors(distribution):
    """The rival's error is the method's plus an independent copy, so it has twice the variance."""
    errors, noises = distribution.rvs((2, STUDY_COUNT, REPLICATE_COUNT), random_state=5)
    studies = [
        compute_paired_measures(
            *(
                {"estimate": e, "true_value": 0 * e, "covered": 1.0 * (e < limit), "size": e**2}
                for e, limit in ((error, 1), (error + noise, 0))
            )
        )
        for error, noise in zip(errors, noises, strict=True)
    ]
    assert_calibrated(studies, "relative_precision", 100)
    assert_calibrated(studies, "coverage_difference", distribution.cdf(1) - 0.5)
    assert_calibrated(studies, "size_difference", -distribution.var())


def test_pairs_share_a_parameter_and_a_level_and_prefer_the_same_set():
    def select(*rows):
        keys = ("method", "parameter", "set", "level")
        return select_pairs([dict(zip(keys, row.split(), strict=True)) for row in rows])

    assert select("a x s 1", "a y s 1", "b x s 1", "b y s 1", "b y s 2") == [(2, 0), (3, 1)]
    assert select("a x s 1", "a x t 1", "b x t 1") == [(2, 1)]
    assert select("a x s 1", "a x t 1", "b x u 1") == [(2, 0), (2, 1)]
    assert len(select(*(f"{index} x s 1" for index in range(12)))) == 66
    assert select(*(f"{index} x s 1" for index in range(13))) == [(i, 0) for i in range(1, 13)]


@given(st.integers(0, 50), st.integers(1, 50))
def test_wilson_limits_match_scipy(hit_count, miss_count):
    row = compute_interval_measures(np.repeat([0.0, 9.0], [hit_count, miss_count]), 1.0)
    limits = stats.binomtest(hit_count, hit_count + miss_count).proportion_ci(method="wilson")
    assert (row["coverage_lower"], row["coverage_upper"]) == pytest.approx(limits)


@given(st.integers(1, 300), st.sampled_from([0.5, 0.8, 0.95]))
def test_inflation_and_median_match_numpy(count, level):
    rng = np.random.default_rng(count)
    estimate, half_width = rng.normal(size=count), rng.uniform(1, 2, count)
    row = compute_interval_measures(estimate, half_width, level)
    expected = np.quantile(np.abs(estimate) / half_width, level, method="inverted_cdf")
    assert row["inflation"] == pytest.approx(expected)
    assert row["size_median"] == pytest.approx(np.median(2 * half_width))


@pytest.mark.parametrize("count", [2, 1000, 300_001])
def test_chunked_moments_equal_numpy_exactly(count):
    values = np.random.default_rng(count).lognormal(size=count)
    expected = (values.mean(), values.std(ddof=1), count)
    assert compute_moments(values) == compute_moments(np.append(np.nan, values)) == expected


@pytest.mark.parametrize(
    ("true_value", "null", "expected"),
    [
        ([0.1 + 0.2, 0.3], [0.3, 0.3], "type I error"),
        ([1e-30, 1], [0, 0], "power"),
        ([0, 1], [0, 0], "rejection rate"),
        ([0, 0], [np.nan, np.nan], "rejection rate"),
    ],
)
def test_rejection_rate_is_named_by_the_null(true_value, null, expected):
    columns = {"p_value": [0.1, 0.11], "true_value": true_value, "null": null}
    columns = {name: np.array(values, dtype=float) for name, values in columns.items()}
    row = compute_measures(columns, np.zeros(2, bool), 0.9)
    assert (row["rejection_type"], row["rejection_rate"]) == (expected, 0.5)
    (verdict,) = build_summary_table([row], [], 0.9)["rejection_verdict"]
    assert (verdict == "inconclusive") == (expected == "type I error")


@pytest.mark.parametrize("true_values", [[0.0, 0.0], [-1.0, 1.0]])
def test_relative_bias_is_undefined_around_zero(true_values):
    columns = {"estimate": np.ones(2), "true_value": np.array(true_values)}
    assert "relative_bias" not in compute_measures(columns, np.zeros(2, bool), 0.95)


def test_infinite_intervals_have_a_finite_median_size():
    row = compute_interval_measures(np.zeros(5), np.array([1, 1, 2, np.inf, np.inf]))
    assert (row["size_mean"], row["interval_score"], row["size_median"]) == (np.inf, np.inf, 4)


@pytest.mark.filterwarnings("error")
@given(st.integers(0, 4), st.integers(0, 1000))
def test_degenerate_groups_raise_nothing(count, seed):
    rng = np.random.default_rng(seed)
    names = {name for measure in MEASURES.values() for name in measure.inputs} | {"error", "null"}
    columns = {name: rng.choice([0, 1, 1e200, np.inf, np.nan], count) for name in sorted(names)}
    row = compute_measures(columns, rng.random(count) < 0.3, 0.95)
    assert tuple(build_summary_table([row], [], 0.95)) == SUMMARY_COLUMNS
    compute_paired_measures(columns, {name: values[::-1] for name, values in columns.items()})


def test_importing_the_measures_imports_neither_pandas_nor_scipy():
    code = "import sys, credcov.measures.performance; print({'pandas', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
