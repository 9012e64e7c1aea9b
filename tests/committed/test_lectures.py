"""The committed lecture studies, against independent simulations and exact values."""

import math

import numpy as np
import pytest
from scipy import stats

from credcov.models.bisection_contiguity import SwapBall
from credcov.models.bisection_theory import bound_wrong_split_mass
from credcov.models.sequence import compute_ball_probability
from credcov.models.symmetric_location import compute_fisher_information, compute_limiting_precision

pytestmark = pytest.mark.acceptance

SLOW_DECAY, FAST_DECAY = "freedman (weights=slow)", "freedman (weights=fast)"
LOW_CONCENTRATION, HIGH_CONCENTRATION = "line (concentration=1)", "line (concentration=10)"

# By study: the row, as n and some of its labels; the measure; a reference and its standard error.
REFERENCES = {
    "bvm": [
        ((10, "normal", "credible"), "coverage", 0.853924, 0),
        ((100, "normal", "credible"), "coverage", 0.936840, 0),
        ((1000, "normal", "credible"), "coverage", 0.948632, 0),
        ((1000, "misspecified", "wald"), "coverage", 0.672905, 0),
        ((10, "bernoulli", "credible"), "coverage", 0.924403, 0),
        ((100, "bernoulli", "credible"), "coverage", 0.949558, 0),
        ((1000, "bernoulli", "credible"), "coverage", 0.950857, 0),
        ((10, "bernoulli", "credible"), "total_variation_mean", 0.1178, 0.00003),
        ((100, "bernoulli", "credible"), "total_variation_mean", 0.0312, 0.00003),
        ((1000, "bernoulli", "credible"), "total_variation_mean", 0.0097, 0.00003),
    ],
    "enlarge": [
        ((10**4, "balls (gamma=1)", "credible"), "coverage", 0.9899, 0),
        ((10**4, "balls (gamma=2)", "credible"), "coverage", 0, 0),
        ((10**4, "balls (gamma=2)", "enlarged_0.25"), "coverage", 0.620, 0.002),
        ((10**4, "balls (gamma=2)", "doubled"), "coverage", 0.123, 0.001),
        ((10**4, "balls (gamma=2)", "enlarged_0.5"), "coverage", 1, 0),
        ((10**4, "balls (gamma=2)", "high_level"), "coverage", 1, 0),
    ],
    "bisection": [
        ((8, "medium", "k0"), "coverage", 0.952, 0.003),
        ((8, "medium", "k1"), "coverage", 0.9988, 0.0006),
        ((8, "medium", "k0", 0.5), "coverage", 0.599, 0.008),
        ((8, "medium", "k1", 0.5), "coverage", 0.904, 0.005),
        ((4, "strong", "k0"), "true_mass_mean", 1 - 0.0052, 0.0008),
        ((32, "sparse (p=0.3)"), "size_mean", 1.51, 0.06),
    ],
    "eiv": [
        ((200, "naive"), "coverage", 0.02, 0.01),
        ((200, "naive"), "bias", 16 / 19 - 1, 0),
        ((200, LOW_CONCENTRATION), "coverage", 0.955, 0.015),
        ((200, LOW_CONCENTRATION), "bias", 0, 0.003),
        ((200, LOW_CONCENTRATION), "size_mean", 0.183, 0.001),
        ((50, HIGH_CONCENTRATION), "coverage", 0.89, 0.02),
        ((50, HIGH_CONCENTRATION), "bias", 0.950 - 1, 0.006),
        ((200, HIGH_CONCENTRATION), "coverage", 0.925, 0.019),
        ((200, HIGH_CONCENTRATION), "bias", 0.982 - 1, 0.003),
        ((200, "curve"), "coverage", 1, 0),
    ],
    "symloc": [
        ((800, "mixture (shift=0.75)", "credible"), "coverage", 0.95, 0),
        ((800, "mixture (shift=2.25)", "credible"), "coverage", 0.95, 0),
    ],
    "boundary": [
        ((50, "uniform", "flat"), "coverage", 1 - 0.05 ** (49 / 48), 0),
        ((200, "sloped", "flat"), "coverage", 0.798, 0.013),
        ((1000, "sloped", "flat"), "coverage", 1 - math.sqrt(0.05), 0),
        ((1000, "uniform", "histogram"), "coverage", 0.945, 0.007),
        ((1000, "sloped", "histogram"), "coverage", 0.917, 0.009),
        ((1000, "beta22", "histogram"), "coverage", 0.435, 0.016),
    ],
    "consistency": [
        ((10, SLOW_DECAY), "decoy_mass_mean", 0.328, 0.005),
        ((100, SLOW_DECAY), "decoy_mass_mean", 0.0004, 0.0002),
        ((10, FAST_DECAY), "decoy_mass_mean", 0.9991, 0.0004),
        ((100, FAST_DECAY), "decoy_mass_mean", 1, 0.00001),
        ((10, "dirichlet (precision=1)"), "coverage", 0.9471, 0),
        ((100, "dirichlet (precision=1)"), "coverage", 0.9429, 0),
        ((1000, "dirichlet (precision=1)"), "coverage", 0.9506, 0),
        ((10**4, "dirichlet (precision=1)"), "coverage", 0.9494, 0),
        ((10, "dirichlet (precision=100)"), "coverage", 0, 0),
        ((100, "dirichlet (precision=100)"), "coverage", 0.0570, 0),
        ((1000, "dirichlet (precision=100)"), "coverage", 0.7480, 0),
        ((10**4, "dirichlet (precision=100)"), "coverage", 0.9284, 0),
        ((100, "edge", "upper_bound"), "size_mean", 0.344, 0.005),
        ((1000, "edge", "upper_bound"), "size_mean", 0.0711, 0.0008),
        ((10**4, "edge", "upper_bound"), "size_mean", 0.0173, 0.0002),
        ((1000, "interior", "equal_tailed"), "coverage", 0.951, 0.005),
    ],
    "markov": [
        ((100, "chain (stay=0.5)"), "prior_mass_mean", 0.00830, math.sqrt(2) * 0.00006),
        ((100, "chain (stay=0.5)"), "mass_mean", 0.383, 0.008),
        ((100, "chain (stay=0.8)"), "mass_mean", 0.0043, 0.0005),
        ((1000, "chain (stay=0.65)"), "accept_by_factor_mean", 1, 0),
        ((1000, "chain (stay=0.65)"), "accept_by_mass_mean", 0.295, 0.023),
    ],
    "dag": [
        ((200, "chain"), "map_correct_mean", 0.990, 0.001),
        ((200, "chain"), "coverage", 0.9992, 0.0002),
        ((200, "weak"), "map_correct_mean", 0.126, 0.002),
        ((200, "weak"), "coverage", 0.880, 0.002),
        ((200, "collider"), "map_correct_mean", 0.658, 0.003),
        ((200, "collider"), "coverage", 0.940, 0.002),
    ],
    "clusters": [
        ((1000, "one"), "true_mass_mean", 0.987, 0.003),
        ((1000, "two"), "true_mass_mean", 0.896, 0.009),
        ((1000, "three"), "true_mass_mean", 0.697, 0.012),
        ((200, "off_grid"), "true_mass_mean", 0.494, 0.014),
        ((200, "wrong_kernel"), "true_mass_mean", 0.004, 0.001),
    ],
    "rational": [
        ((100, "third"), "called_rational_mean", 0, 0),
        ((10**4, "third"), "called_rational_mean", 0.8508, 0),
        ((10**6, "third"), "called_rational_mean", 0.9903, 0),
        ((10**6, "irrational"), "called_rational_mean", 0, 0),
        ((10**4, "near_third"), "called_rational_mean", 0.8328, 0),
        ((10**6, "near_third"), "called_rational_mean", 0.3405, 0),
    ],
}


def find_row(summary, n, truth_or_method, *others):
    """Return the one row with these labels, at level 0.95 unless another is among them."""
    level = next((label for label in others if isinstance(label, float)), 0.95)
    (row,) = (
        row
        for row in summary.to_dict("records")
        if (row["n"], row["level"]) == (n, level)
        and {truth_or_method, *others} <= {row["truth"], row["method"], row["set"], level}
    )
    return row


def compute_sequence_coverage(n, gamma, radius, amplitude=1):
    index = np.arange(1.0, 201)
    shrinkage = n / (n + index ** (1 + 2 * gamma))
    bias = (1 - shrinkage) * amplitude * index**-1.5 * np.sin(index)
    return compute_ball_probability(radius, shrinkage**2 / n, bias)


def assert_binomial(rows, probabilities, measure="coverage"):
    """Test each proportion exactly, as strictly as by 4 standard errors but also near 0 and 1."""
    distribution = stats.binom(rows["replicates"], np.clip(probabilities, 0, 1))
    covered_counts = np.rint(rows[measure] * rows["replicates"])
    assert np.minimum(
        distribution.cdf(covered_counts), distribution.sf(covered_counts - 1)
    ).min() > stats.norm.sf(4)


@pytest.mark.parametrize("study", REFERENCES)
def test_measures_match_reference_values(study, committed_summary):
    summary, mismatches = committed_summary(study), []
    assert summary["failed"].sum() == 0
    for labels, measure, reference, error in REFERENCES[study]:
        row = find_row(summary, *labels)
        if not abs(row[measure] - reference) <= 4 * math.hypot(error, row[f"{measure}_mcse"]):
            mismatches.append((labels, measure, row[measure], reference))
    assert mismatches == []


@pytest.mark.slow
@pytest.mark.parametrize("study", ["enlarge", "enlarge_amplitude"])
def test_ball_coverage_matches_imhof_inversion(study, committed_summary):
    rows = committed_summary(study)
    exact = [
        compute_sequence_coverage(row["n"], row["gamma"], row["size_mean"], row.get("amplitude", 1))
        for row in rows.to_dict("records")
    ]
    assert_binomial(rows, exact)


@pytest.mark.slow
@pytest.mark.parametrize(("method", "gamma"), [("matched", 1), ("too_smooth", 2)])
def test_sequence_ratio_has_rate_of_jensen_bound(method, gamma, committed_summary):
    rows = committed_summary("contiguity").query("method == @method")
    assert_binomial(
        rows, [compute_sequence_coverage(row.n, gamma, row.size_mean) for row in rows.itertuples()]
    )
    limit = rows["n"] * rows["enlargement_mean"] ** 2 / 2
    proportion, error = -rows["log_ratio_mean"] / limit, rows["log_ratio_mean_mcse"] / limit
    assert np.all(proportion - 4 * error < 1)
    assert np.all(proportion[rows["n"] >= 1000] > 0.15)


def test_normal_ratio_matches_laplace_approximation(committed_summary):
    """For a fixed ball, L is about √(2π/n) exp(Z²/2) × prior density/prior mass."""
    row = find_row(committed_summary("contiguity"), 10**4, "fixed_radius", "fixed_level")
    density = stats.norm.pdf(1) / (stats.norm.cdf(1.25) - stats.norm.cdf(0.75))
    expected = math.log(math.sqrt(2 * math.pi / 10**4) * density) + 0.5
    assert row["log_ratio_mean"] == pytest.approx(expected, abs=4 * row["log_ratio_mean_mcse"])


def test_bisection_ratio_bound_matches_exact_distribution(committed_summary):
    rows = committed_summary("bisection_contiguity").query("method == 'jensen'")
    balls = [
        SwapBall.from_radius(n, 3.6 * n ** (-4 / 3), 1.8 * n ** (-4 / 3), n // 4) for n in rows["n"]
    ]
    differences = rows["log_ratio_bound_mean"] - [ball.compute_log_rate(1) for ball in balls]
    assert np.all(np.abs(differences) < 4 * rows["log_ratio_bound_mean_mcse"])
    assert_binomial(
        rows, [ball.compute_exceedance_probability(2) for ball in balls], "attains_rate_mean"
    )


@pytest.mark.parametrize("shift", [0.75, 2.25])
def test_symloc_posterior_sd_decreases_to_its_limit(shift, committed_summary):
    rows = (
        committed_summary("symloc").query("shift == @shift and set == 'credible'").sort_values("n")
    )
    precision = compute_limiting_precision(shift, np.arange(9) / 2)
    excess = (
        rows["sd_ratio_mean"].to_numpy() / math.sqrt(compute_fisher_information(shift) / precision)
        - 1
    )
    assert 0 < excess[2] < excess[1] < excess[0] and excess[2] < excess[0] / 4


def test_eiv_chains_converge(committed_summary):
    assert committed_summary("eiv")["unconverged_mean"].max() <= 0.05


def test_bisection_coverage_matches_mean_mass(committed_summary):
    rows = committed_summary("bisection").query("method == 'exact'")
    assert_binomial(rows, rows["mass_mean"])
    bounds = [bound_wrong_split_mass(n, 0.9, 0.1) for n in (4, 6, 8)]
    strong = rows.query("truth == 'strong' and set == 'k0' and level == 0.95").sort_values("n")
    assert np.all(1 - strong["true_mass_mean"] - 4 * strong["true_mass_mean_mcse"] < bounds)
