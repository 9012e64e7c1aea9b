"""The committed species studies against theory and against separately simulated values."""

import math

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import gammaln, zeta


def get_row(summary, **labels):
    rows = summary.loc[(summary[list(labels)] == list(labels.values())).all(axis=1)]
    assert len(rows) == 1
    return rows.iloc[0]


def assert_close(row, name, expected, error):
    assert abs(row[name] - expected) <= 4 * math.hypot(row[f"{name}_mcse"], error)


@pytest.mark.parametrize("study", ["py_prior", "py_type", "py_precision", "py_forensic", "py_tail"])
def test_no_replicate_failed(committed_summary, study):
    assert committed_summary(study)["failed"].sum() == 0


def test_number_of_species_has_its_exact_mean(committed_summary):
    summary = committed_summary("py_prior")
    assert len(summary) == 20
    for _, row in summary.iterrows():
        sigma, n = float(row["truth"].removeprefix("σ = ")), row["n"]
        if sigma:
            exact = math.expm1(gammaln(1 + sigma + n) - gammaln(1 + sigma) - gammaln(1 + n)) / sigma
        else:
            exact = np.sum(1 / np.arange(1, n + 1))
        assert_close(row, "estimate_mean", exact, 0)


@pytest.mark.parametrize(
    ("truth", "exponent", "score_variance", "curvature"),
    [("P2", 2, 3.2619, 11.1367), ("P3", 1.5, 5.3941, 14.5772)],
)
def test_type_has_its_limiting_spreads(
    committed_summary, truth, exponent, score_variance, curvature
):
    row = get_row(committed_summary("py_type"), truth=truth, n=10**6, method="M = 0", set="plain")
    atoms = math.floor((10**6 / zeta(exponent)) ** (1 / exponent))
    assert_close(row, "empirical_se", math.sqrt(score_variance / atoms) / curvature, 0)
    assert row["model_se"] == pytest.approx(1 / math.sqrt(atoms * curvature), rel=0.01)
    assert row["normal_distance_mean"] < 0.01


def test_coverage_of_the_type(committed_summary):
    summary = committed_summary("py_type")
    plain, shrunk = (summary[summary["set"] == name] for name in ("plain", "shrunk"))
    assert set(plain["verdict"]) == {"overcovers"}
    for _, row in shrunk[shrunk["method"] == "M = 0"].iterrows():
        assert_close(row, "coverage", 0.95, 0)


@pytest.mark.parametrize(
    ("n", "name", "coverage", "replicates"),
    [  # by NumPy's Zipf sampler and a grid of 999 values of σ
        (1000, "plain", 0.975, 3000),
        (1000, "shrunk", 0.605, 3000),
        (10_000, "plain", 0.991, 1000),
        (10_000, "shrunk", 0.786, 1000),
    ],
)
def test_coverage_of_the_type_at_precision_one(committed_summary, n, name, coverage, replicates):
    row = get_row(committed_summary("py_type"), truth="P2", n=n, method="M = 1", set=name)
    assert_close(row, "coverage", coverage, math.sqrt(coverage * (1 - coverage) / replicates))


def test_precision_approaches_its_limit(committed_summary):
    summary = committed_summary("py_precision")
    assert_close(get_row(summary, truth="P2", n=10**5), "estimate_mean", 0.432, 0.003)
    errors = summary[summary["truth"] == "P2"].sort_values("n")["estimate_mean"] - 0.40820
    assert errors.is_monotonic_decreasing
    assert 0 < errors.iloc[-1] < 0.01


def test_forensic_ratio(committed_summary):
    summary = committed_summary("py_forensic")
    row = get_row(summary, truth="P2", n=10**5, method="M = 1")
    assert_close(row, "estimate_mean", 1.981, 0.0005)  # the reference's rounding
    assert_close(row, "empirical_se", 0.041, 0.0005)
    assert_close(
        get_row(summary, truth="P2", n=10**5, method="M = 0"), "estimate_mean", 2.011, 0.0005
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("truth", "log_power"),
    [("no tail factor", 0), ("tail factor log u", 1), ("tail factor 1/log u", -1)],
)
def test_mean_type_maximises_the_expected_likelihood(committed_summary, truth, log_power):
    n, ranks, lags = 10**5, np.arange(1, 10**6), np.arange(1, 10**5)
    weights = (ranks / np.log(ranks + np.e) ** log_power) ** -2.0
    means = n * weights / weights.sum()
    distinct = -np.expm1(-means).sum()
    repeats = np.zeros(lags.size)  # the expected number of species seen more than `lags` times
    repeats[:20] = stats.poisson.sf(lags[:20, None], means[:20_000]).sum(axis=1)
    for mean in means[means > 3]:
        end = min(round(mean + 8 * math.sqrt(mean) + 20), lags.size)
        repeats[20:end] += stats.poisson.sf(lags[20:end], mean)

    def compute_loss(point):
        sigma, precision = point
        new = (distinct - 1) * math.log(sigma) + gammaln(precision / sigma + distinct)
        new -= gammaln(precision / sigma + 1)
        return (
            gammaln(precision + n) - gammaln(precision + 1) - new - repeats @ np.log(lags - sigma)
        )

    expected = optimize.minimize(compute_loss, [0.5, 1], method="Nelder-Mead").x[0]
    row = get_row(committed_summary("py_tail"), truth=truth, n=n, parameter="sigma_0")
    assert_close(row, "estimate_mean", expected, 0.0005)  # the fit has a bias of order 1/K


def test_only_a_pure_power_law_has_its_tail_index_covered(committed_summary):
    summary = committed_summary("py_tail").query("parameter == 'sigma_0'")
    is_pure = summary["truth"] == "no tail factor"
    assert summary.loc[is_pure, "coverage"].min() > 0.95
    assert summary.loc[~is_pure & (summary["n"] == 10**6), "coverage"].max() < 0.5


@pytest.mark.parametrize("study", ["species_forecast", "species_held_out"])
def test_default_forecasts_keep_their_level(committed_summary, study):
    summary = committed_summary(study)
    assert summary["failed"].sum() == 0
    rows = summary[summary["method"] == "default"]
    assert np.all(rows["coverage"] > 0.95 - 3.5 * np.sqrt(0.95 * 0.05 / rows["replicates"]))


def test_new_species_among_equal_abundances_have_their_exact_mean(committed_summary):
    labels = {"truth": "200 equal species", "n": 500, "parameter": "new_in_1n"}
    row = get_row(committed_summary("species_forecast"), method="default", **labels)
    missed = (1 - 1 / 200) ** 500
    error = row["estimate_sd"] / math.sqrt(row["replicates"])
    assert row["estimate_mean"] - row["bias"] == pytest.approx(
        200 * missed * (1 - missed), abs=4 * error
    )
