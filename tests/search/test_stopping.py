import numpy as np
import pytest
from scipy.stats import binom

from credcov.measures.estimators import compute_wilson_limits
from credcov.measures.performance import build_summary_table
from credcov.measures.sequential import compute_sequential_limits, compute_sequential_p_values
from credcov.simulation.stopping import StoppingRule

from .exact_problems import run_stopping_rule

UNTIL_VERDICT = StoppingRule(until_verdict=True)


@pytest.mark.parametrize(("hit_count", "trial_count"), [(950, 1000), (1, 7), (99_999, 100_000)])
def test_limits_solve_their_defining_equation(hit_count, trial_count):
    limits = compute_sequential_limits(np.array(hit_count), np.array(trial_count))
    assert (trial_count + 1) * binom.pmf(hit_count, trial_count, limits) == pytest.approx(
        0.05, rel=1e-4
    )
    assert limits[0] < hit_count / trial_count < limits[1]


def test_limits_without_hits_or_misses():
    lower, upper = compute_sequential_limits(np.array([0, 250]), np.array([250, 250]))
    bound = (0.05 / 251) ** (1 / 250)
    assert [*lower, *upper] == pytest.approx([0, bound, 1 - bound, 1])


@pytest.mark.parametrize("coverage", [0.90, 0.94, 0.95])
def test_exact_error_rate_when_testing_after_every_replicate(coverage):
    surviving = np.ones(1)  # by hit count, the probability of no rejection so far
    for count in range(1, 2001):
        surviving = np.convolve(surviving, [1 - coverage, coverage])
        surviving[compute_sequential_p_values(np.arange(count + 1), count, coverage) <= 0.05] = 0
    assert 0.001 < 1 - surviving.sum() <= 0.05


@pytest.mark.parametrize(
    ("coverage", "expected"),
    [
        (0.5, "undercovers"),
        (0.9, "undercovers"),
        (0.95, "consistent with nominal"),
        (1, "overcovers"),
    ],
)
def test_until_verdict_ends_with_the_right_verdict(coverage, expected):
    rng = np.random.default_rng(1)
    runs = [run_stopping_rule(UNTIL_VERDICT, rng, coverage) for _ in range(10)]
    assert {verdict for *_, verdict in runs} == {expected}
    assert max(count for _, count, _ in runs) < 10_000


def test_max_count_ends_an_undecided_cell():
    _, count, verdict = run_stopping_rule(UNTIL_VERDICT, np.random.default_rng(1), 0.95, 333)
    assert (count, verdict) == (333, "inconclusive")


@pytest.mark.slow
@pytest.mark.parametrize("coverage", [0.5, 0.95, 0.99])
def test_mcse_is_reached_without_waste_and_limits_keep_their_rate(coverage):
    rng, run_count = np.random.default_rng(2), 1000
    runs = [
        run_stopping_rule(StoppingRule(mcse=0.002), rng, coverage)[:2] for _ in range(run_count)
    ]
    covered_counts, counts = np.transpose(runs)
    estimates = covered_counts / counts
    assert np.all(estimates * (1 - estimates) / counts <= 0.002**2)
    assert counts.mean() < 1.2 * coverage * (1 - coverage) / 0.002**2
    lower, upper = np.transpose(list(map(compute_wilson_limits, estimates, counts, strict=True)))
    hold_rate = np.mean((lower <= coverage) & (coverage <= upper))
    assert hold_rate > 0.95 - 3 * (0.95 * 0.05 / run_count) ** 0.5


def test_mcse_does_not_trust_a_short_run_without_misses():
    assert StoppingRule(mcse=0.002).choose_next_count(250, 10**5, np.ones(1), False, 250) > 1000


def test_sequential_summary_has_sequential_limits_and_verdicts():
    rows = [{"replicates": 1000, "coverage": 0.95}, {"replicates": 1000}]
    fixed, sequential = (build_summary_table(rows, [], 0.95, sequential=s) for s in (False, True))
    limits = sequential.loc[0, ["coverage_lower", "coverage_upper"]].tolist()
    assert limits == pytest.approx([0.91983, 0.97176], abs=1e-5)
    assert (fixed.verdict[0], sequential.verdict[0]) == ("consistent with nominal", "inconclusive")
    assert np.isnan(sequential.coverage_lower[1])
