"""The committed Pitman-Yor results against theory and against an independent implementation."""

import math

import numpy as np
import pytest
from scipy import signal, special, stats

from credcov.pitman_yor import limits
from credcov.pitman_yor.distributions import Normal, Zipf
from credcov.pitman_yor.functionals import Probability, SetCounts
from credcov.pitman_yor.posterior import Prior
from credcov.studies.pitman_yor.methods import compute_cached_intervals

SETS = ("uncorrected", "corrected")

# From 100,000 replicates: truth, n, both coverages and the mean number of distinct values.
HEADLINE = [
    ("P1", 10, 0.62417, 0.98751, 4.7137),
    ("P1", 100, 0.87247, 0.97144, 5.9999),
    ("P1", 1_000, 0.94338, 0.94962, 6),
    ("P1", 10_000, 0.9496, 0.94965, 6),
    ("P1", 100_000, 0.9486, 0.94883, 6),
    ("P2", 10, 0.84751, 0.91021, 3.9266),
    ("P2", 100, 0.79464, 0.93602, 13.333),
    ("P2", 1_000, 0.78694, 0.94849, 43.197),
    ("P2", 10_000, 0.77886, 0.94898, 137.7),
    ("P2", 100_000, 0.77981, 0.94994, 436.56),
    ("P3", 10, 0.61132, 0.94858, 6.1356),
    ("P3", 100, 0.24507, 0.94824, 29.961),
    ("P3", 1_000, 0.02421, 0.94941, 140.73),
    ("P3", 10_000, 0.00015, 0.95187, 655.09),
    ("P3", 100_000, 0, 0.95032, 3042.2),
]

# Study, truth, method, n and both coverages, with standard errors of at most 0.008.
FURTHER = [
    ("py_mean", "Zipf 3.5", "pitman_yor", 10**6, 0.680, 0.929),
    ("py_mean", "Zipf 4", "pitman_yor", 10**6, 0.874, 0.940),
    ("py_mean", "Zipf 5", "pitman_yor", 10**6, 0.932, 0.943),
    ("py_truncation", "P2", "truncated", 10**5, 0.861, 0.969),
    ("py_truncation", "P3", "truncated on P3 at 10000", 10**4, 0, 0.990),
    ("py_truncation", "P1", "symmetric", 10, 0.631, 0.987),
    ("py_truncation", "P2", "symmetric", 10, 0.700, 0.796),
    ("py_truncation", "P3", "symmetric", 10, 0.590, 0.888),
    ("py_truncation", "P2", "symmetric and truncated", 10**5, 0.839, 0.970),
]

# Where the uncorrected limit of the theory has been reached; the corrected one is the level.
LIMITS = [
    ("py_coverage", "P2", "pitman_yor", 10**5, 0.778),
    ("py_counterexample", "P2", "pitman_yor", 10**6, 0.891),
    ("py_mean", "Zipf 4", "pitman_yor", 10**9, 0.875),
    ("py_mean", "Zipf 5", "pitman_yor", 10**9, 0.95),
    ("py_adaptive", "P2", "mle", 10**5, 0.778),
    ("py_adaptive", "P2", "bayes", 10**5, 0.778),
    ("py_adaptive", "P3", "mle", 10**5, 0),
    ("py_adaptive", "P3", "bayes", 10**5, 0),
    ("py_mixed", "half P1, half normal", "σ = 0", 10**5, 0.95),
    ("py_band", "Zipf 3", "constant", 10**4, 0.95),
    ("py_band", "P3", "constant", 10**4, 0),
]
PRIOR, AT_LEAST_TWO = Prior(0.5, 1, Normal(1, 1)), Probability.where(at_least=2)
ATOM_PROBABILITIES = {  # of 1, 2, ...; beyond them, no value occurs twice in 10 observations
    "P1": np.array([0.1, 0.1, 0.2, 0.2, 0.3, 0.1]),
    "P2": stats.zipf(2).pmf(np.arange(1, 500)),
    "P3": stats.zipf(1.5).pmf(np.arange(1, 500)),
}
SKEWED = ["lognormal", "geometric", "0 or lognormal"]


@pytest.fixture
def get_row(committed_summary):
    def get_row(study, truth, method, n, name="uncorrected"):
        summary = committed_summary(study).set_index(["truth", "method", "n", "set"])
        assert not summary["failed"].any()
        return summary.loc[truth, method, n, name]

    return get_row


def assert_covers(row, expected, reference_replicate_count=math.inf):
    variance = expected * (1 - expected) * (1 / row["replicates"] + 1 / reference_replicate_count)
    # One replicate's worth is the least that can be told from a coverage of 0.
    error = max(math.sqrt(variance), 1 / row["replicates"])
    assert row["coverage"] == pytest.approx(expected, abs=4 * error)


@pytest.mark.parametrize(("truth", "n", "uncorrected", "corrected", "distinct"), HEADLINE)
def test_tables_3_2_and_3_3(get_row, truth, n, uncorrected, corrected, distinct):
    for name, expected in zip(SETS, (uncorrected, corrected), strict=True):
        actual = get_row("py_coverage", truth, "pitman_yor", n, name)
        assert actual["replicates"] == 10_000
        assert_covers(actual, expected, 100_000)
    error = max(actual["distinct_mean_mcse"], 1e-4) * math.sqrt(1.1)
    assert actual["distinct_mean"] == pytest.approx(distinct, abs=4 * error)


@pytest.mark.parametrize(("study", "truth", "method", "n", "uncorrected", "corrected"), FURTHER)
def test_further_coverages(get_row, study, truth, method, n, uncorrected, corrected):
    for name, expected in zip(SETS, (uncorrected, corrected), strict=True):
        assert_covers(get_row(study, truth, method, n, name), expected, 0.25 / 0.008**2)


@pytest.mark.parametrize(("study", "truth", "method", "n", "limit"), LIMITS)
def test_limits_of_coverage(get_row, study, truth, method, n, limit):
    for name, expected in zip(SETS, (limit, 0.95), strict=True):
        assert_covers(get_row(study, truth, method, n, name), expected)


def compute_count_probabilities(atom_probabilities, n):
    """Return P(m of n observations are at least 2, with k distinct values), indexed by m and k."""
    orders = np.arange(n + 1)
    factorials = special.factorial(orders)
    # The coefficients of x^m·y^k in exp(xy·remainder)·Π (1 + y(exp(p·x) − 1)).
    series = np.diag((1 - atom_probabilities.sum()) ** orders / factorials)
    for p in atom_probabilities[1:]:
        factor = np.column_stack([orders == 0, (orders > 0) * p**orders / factorials])
        series = signal.convolve2d(series, factor)[: n + 1, : n + 1]
    ones = atom_probabilities[0] ** orders / factorials
    return factorials[n] * ones[::-1, None] * series


@pytest.mark.parametrize("truth", ATOM_PROBABILITIES)
@pytest.mark.parametrize(("method", "shape"), [("exact", "equal_tailed"), ("symmetric",) * 2])
def test_coverage_at_n_10_by_enumeration(get_row, truth, method, shape):
    probabilities = compute_count_probabilities(ATOM_PROBABILITIES[truth], 10)
    assert probabilities.sum() == pytest.approx(1)
    true_value, expected = 1 - ATOM_PROBABILITIES[truth][0], dict.fromkeys(SETS, 0)
    for m, k in np.argwhere(probabilities > 1e-12).tolist():
        counts = SetCounts(m, k, 10 - m, min(10 - m, 1))
        intervals = compute_cached_intervals(counts, PRIOR, AT_LEAST_TWO, 0.95, shape)
        for name in SETS:
            expected[name] += probabilities[m, k] * intervals[name].contains(true_value)
    for name in SETS:
        assert_covers(get_row("py_truncation", truth, method, 10, name), expected[name])


@pytest.mark.parametrize(
    ("method", "shape"), [("truncated", "equal_tailed"), ("symmetric and truncated", "symmetric")]
)
def test_truncation_acts_as_one_further_atom(get_row, method, shape):
    truth, n = Zipf(2), 10**5
    [shift] = limits.compute_shifts(truth, AT_LEAST_TWO, 0.5, PRIOR.base, [n])
    sd = math.sqrt(limits.compute_moments(truth, AT_LEAST_TWO)[1])
    jump = limits.compute_last_atom_mass(truth, 0.5, 1, n) / sd
    for name, set_shift in zip(SETS, (shift, 0), strict=True):
        expected = limits.compute_coverage(set_shift, 0.95, jump, stats.norm.sf(1), shape)
        assert_covers(get_row("py_truncation", "P2", method, n, name), expected)


def test_the_default_band_covers_the_whole_function_and_the_sd_band_never_does(committed_summary):
    summary = committed_summary("py_band")
    assert (summary.query("method == 'sd'")["coverage"] == 0).all()
    rows = summary.query("method == 'constant' and set == 'corrected' and n >= 100")
    assert len(rows) == 9
    for row in rows.to_dict("records"):
        assert_covers(row, 0.95)


def test_the_uncorrected_band_against_a_shifted_brownian_bridge(get_row):
    n = 10**4
    [expected] = limits.compute_zipf_band_coverage(
        Zipf(2), 0.5, PRIOR.base, [n], 0.95, None, "constant"
    )
    assert_covers(get_row("py_band", "P2", "constant", n), expected)


@pytest.mark.parametrize("study", ["py_serial_mean", "py_serial_probability"])
def test_the_default_allows_for_serial_correlation(committed_summary, study):
    summary = committed_summary(study)
    assert not summary["failed"].any()
    rows = summary.query("method == 'default'")
    is_detectable = (rows["n"] == 1000) | rows["truth"].str.contains("0.8|5 times")
    error = math.sqrt(0.95 * 0.05 / rows["replicates"].min())
    assert rows[is_detectable]["coverage"].min() > 0.95 - 4 * error


def test_ignoring_serial_correlation_covers_as_theory_predicts(get_row):
    row = get_row("py_serial_mean", "AR(1), ρ = 0.8", "with --independent", 1000, "interval")
    assert_covers(row, 2 * stats.norm.cdf(1.96 / 3) - 1)  # the variance is 9 times as large


def test_a_continuous_part_moves_the_posterior(get_row):
    actual = get_row("py_mixed", "half P1, half normal", "σ = ½", 10**4)
    error = math.sqrt(2) * actual["bias_mcse"]
    assert 0.46138 + actual["bias"] == pytest.approx(0.4951, abs=4 * error + 5e-5)
    actual = get_row("py_mixed", "half P1, half normal", "σ = ½", 10**5)
    assert 10**5 * actual["model_se"] ** 2 == pytest.approx(0.23329, rel=2e-4)
    fitted = get_row("py_mixed", "half P1, half normal", "σ fitted", 10**5)
    assert fitted["sigma_estimate_mean"] > 0.999


def test_the_default_keeps_its_level_for_a_probability(committed_summary):
    summary = committed_summary("py_default_probability")
    assert len(summary) == 9
    for actual in summary.to_dict("records"):
        assert_covers(actual, 0.95)


def test_the_default_for_the_mean(committed_summary):
    summary = committed_summary("py_default_mean")
    table = summary.pivot(index=["truth", "n"], columns="method", values="coverage")
    error = math.sqrt(0.95 * 0.05 / summary["replicates"].min())
    assert (table.drop(SKEWED)["default"] - 0.95).abs().max() < 4 * error
    skewed = table.loc[SKEWED]
    assert (skewed["default"] > skewed["t"]).all()
    assert (skewed["default"] > skewed["bootstrap-t"] - 4 * error).all()
    assert skewed.drop(10, level="n")["default"].min() > 0.95 - 4 * error
