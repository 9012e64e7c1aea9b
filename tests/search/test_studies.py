"""Stopping rules and searches through the engine, in memory and from a file."""

import functools
import itertools
import json
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import pytest
from annotated_types import Gt
from scipy.special import ndtr

import credcov
from credcov import Draws, InputError, Interval, PValue

CREDCOV = Path(sys.executable).with_name("credcov")
NORMAL_QUANTILES = np.random.default_rng(0).standard_normal(400)


def draw_normal(rng, n, mean=0.0, sd: Annotated[float, Gt(0)] = 1.0):
    """Return the sample mean and its standard error."""
    return (mean + sd * rng.standard_normal() / n**0.5, sd / n**0.5), mean


def fit_interval(data, multiplier=1.959964, shrinkage=0.0):
    centre = data[0] * (1 - shrinkage)
    return Interval(centre - multiplier * data[1], centre + multiplier * data[1])


def simulate(methods=None, truths=None, **keys):
    return credcov.simulate(
        truths or {"normal": draw_normal}, methods or {"z": fit_interval}, **keys
    )


def test_until_verdict_stops_each_cell_on_the_rows_of_a_fixed_study():
    methods = {"z": {"function": fit_interval, "grid": {"multiplier": [1, 1.959964]}}}
    stopped = simulate(methods, n=4, replicates={"until": "verdict"})
    assert stopped.summary["verdict"].tolist() == ["undercovers", "consistent with nominal"]
    first_count, second_count = stopped.summary["replicates"]
    assert first_count == 250 < second_count < 10_000
    fixed = simulate(methods, n=4, replicates=second_count).summary.iloc[1]
    assert stopped.summary["coverage"][1] == fixed["coverage"]
    assert stopped.summary["coverage_lower"][1] < fixed["coverage_lower"] - 0.003


def test_until_verdict_applies_to_tests_and_respects_a_methods_limit(capsys):
    def compute_p_value(data):
        return PValue(2 * ndtr(-abs(data[0] / data[1])), null=0)

    methods = {"test": compute_p_value, "z": {"function": fit_interval, "replicates": 300}}
    summary = simulate(methods, n=4, replicates={"until": "verdict"}).summary
    assert summary["rejection_verdict"][0] == "consistent with nominal"
    assert summary.loc[1, ["replicates", "verdict"]].tolist() == [300, "inconclusive"]
    assert "In 1 of 2 rows, the most replicates allowed were too few" in capsys.readouterr().err


def test_mcse_is_reached_by_every_set_although_the_truth_fails_at_times():
    def draw_or_fail(rng, n):
        if rng.random() < 0.3:
            raise ValueError("no data")
        return draw_normal(rng, n)

    def fit_two_sets(data):
        return {"wide": fit_interval(data), "narrow": fit_interval(data, 0.7)}

    result = simulate(
        {"z": fit_two_sets}, {"normal": draw_or_fail}, n=4, replicates={"mcse": 0.015}
    )
    assert 0.013 < result.summary["coverage_mcse"].max() <= 0.015


@pytest.mark.slow
def test_worst_case_matches_the_closed_form_and_is_confirmed_on_fresh_data():
    method = functools.partial(fit_interval, shrinkage=0.2)
    worst = credcov.find_worst_case(
        draw_normal, method, n=4, over={"mean": (-1, 4), "sd": (1, 2)}, budget=4000
    )
    mean, sd = worst.settings.values()
    assert (mean, sd) == pytest.approx((4, 1), abs=0.1)
    bias = 0.2 * mean / (sd / 2)
    expected = ndtr((1.96 + bias) / 0.8) - ndtr((bias - 1.96) / 0.8)
    assert abs(worst.coverage - expected) < 4 * (0.25 / 800) ** 0.5
    assert worst.coverage_lower < worst.coverage < worst.coverage_upper
    assert worst.points["replicates"].sum() <= 4000
    assert "one side only" in repr(worst)
    rows = worst.study.replicates()
    assert (len(rows), rows["covered"].mean()) == (800, worst.coverage)
    assert worst.study.rerun(rows["truth"][0], 4, rows["method"][0], 7).lower == rows["lower"][7]
    assert worst.plot().axes[0].get_xlabel() == "mean"


@pytest.mark.slow
def test_integer_settings_and_sample_sizes_get_integers():
    def draw_with_count(rng, n, count: int, value):
        assert (type(n), type(count)) == (int, int)
        return draw_normal(rng, n, count + value)

    over = {"n": (2, 50), "count": (0, 5), "value": (0, 1)}
    method = {"function": fit_interval, "shrinkage": 0.05}
    worst = credcov.find_worst_case(draw_with_count, method, over=over, budget=2000)
    assert [type(worst.settings[name]) for name in over] == [int, int, float]
    assert not worst.points["failed"].any()
    assert [axes.get_xlabel() for axes in worst.plot().axes] == ["n", "count", "truth.value"]


@pytest.mark.slow
def test_solves_for_the_level_of_one_parameter_of_draws():
    def draw_pair(rng, n):
        return rng.standard_normal(2), {"a": 0.0, "b": 0.0}

    def sample_posterior(data):
        return Draws({"a": data[0] + NORMAL_QUANTILES, "b": data[1] + NORMAL_QUANTILES / 2})

    keys = {"n": 1, "target": 0.5, "over": {"level": (0.3, 0.99)}, "budget": 2000}
    solution = credcov.solve_coverage(
        draw_pair, sample_posterior, parameter="b", set="equal_tailed", **keys
    )
    assert solution.lower < 2 * ndtr(2 * 0.67449) - 1 < solution.upper < solution.lower + 0.25
    assert solution.study.search[["parameter", "level"]].values.tolist() == [["b", solution.value]]
    with pytest.raises(InputError, match="parameter: 'a', set: 'equal_tailed'"):
        credcov.solve_coverage(draw_pair, sample_posterior, **keys)


@pytest.mark.parametrize(
    ("over", "method", "expected"),
    [
        ({"multiplier": (0.1, 1)}, fit_interval, "out of reach"),
        ({"mean": (-9, 9)}, {"function": fit_interval, "shrinkage": 0.3}, "not monotone"),
    ],
)
def test_says_why_there_is_no_solution(over, method, expected):
    solution = credcov.solve_coverage(draw_normal, method, n=4, target=0.9, over=over, budget=4000)
    assert solution.status == expected
    assert expected in solution.message
    assert np.isnan(solution.value)
    assert expected in str(solution.study)


def test_failed_replicates_do_not_cover():
    def fit_or_fail(data, limit):
        if abs(data[0]) > limit:
            raise ValueError("did not converge")
        return Interval(-1, 1)

    solution = credcov.solve_coverage(
        draw_normal, fit_or_fail, n=1, target=0.5, over={"limit": (0, 3)}, budget=2000
    )
    assert solution.lower < 0.67449 < solution.upper
    assert "failed and count as not covering" in solution.message


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"replicates": {"max": 10}}, "replicates: give `mcse`"),
        ({"replicates": {"mse": 0.1}}, "did you mean 'mcse'"),
        ({}, "replicates: this key is required"),
        ({"replicates": 5, "search": {"over": {"mean": [0, 1]}}}, "search.budget in place"),
        ({"search": {"over": {"maen": [0, 1]}}}, "did you mean 'mean'"),
        ({"search": {"over": {"mean": [1, 0]}}}, "search.over.mean: should rise"),
        ({"search": {"over": {"mean": [0, 1, 2]}}}, r"should be \[low, high\]"),
        ({"search": {"over": {"mean": [0, np.inf]}}}, "finite numbers"),
        ({"search": {"over": {"mean": {"from": 0, "to": 1, "scale": "log"}}}}, "positive on a log"),
        ({"search": {"over": {"sd": [0, 1]}}}, "truths.normal.sd: input should be greater than 0"),
        ({"search": {"over": {"n": [2, 9]}}}, "n: this is also set in search.over"),
        ({"search": {"over": {"level": [0.5, 1]}}}, r"level must be in \(0, 1\)"),
        ({"search": {"over": {"level": [0.5, 0.9]}}}, "has no parameter `level`"),
        ({"search": {"over": {"mean": [0, 1], "sd": [1, 2]}, "target": 0.9}}, "one range; got 2"),
        ({"search": {"over": {"mean": [0, 1]}, "budget": 100}}, "at least 2,000"),
        ({"search": {"over": {"mean": [0, 1]}, "budget": 2000, "set": "x"}}, "set: 'interval'"),
        ({"search": {"over": {"sd": [1, 2]}}, "methods": {"m": lambda data, sd: 0}}, "truth.sd or"),
        (
            {
                "search": {"over": {"mean": [0, 1]}, "budget": 2000},
                "methods": {"m": lambda data: 0},
            },
            "no set",
        ),
    ],
)
def test_bad_input_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        simulate(n=4, **keys)


SOURCE = """
from credcov import Interval

def draw_normal(rng, n, mean=0):
    return mean + rng.standard_normal(), mean

def fit_interval(data, multiplier=1.96):
    with open("calls.log", "a") as log:
        log.write(".")
    return Interval(0.8 * data - multiplier, 0.8 * data + multiplier)
"""
STUDY = {
    "truths": {"normal": {"function": "mine.py:draw_normal", "grid": {"mean": [0, 3]}}},
    "methods": {"z": {"function": "mine.py:fit_interval"}},
    "n": 1,
    "search": {"over": {"multiplier": [0, 5]}, "target": 0.9, "budget": 2000},
}


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--executor", "local"]], ids=["direct", "snakemake"])
def test_file_gives_the_answer_of_simulate_and_resumes(options, tmp_path, monkeypatch):
    def run_command(*arguments):
        return subprocess.run(
            [CREDCOV, *arguments], stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(SOURCE)
    Path("study.yaml").write_text(json.dumps({"studies": {"s": STUDY}}))
    run_command("run", "study.yaml", "--cores", "1", *options)
    call_count = Path("calls.log").stat().st_size
    stored = credcov.load(".", table="search")
    assert "reaches the target in all 2 searches" in Path("results/report.html").read_text()
    assert Path("figures/s/solutions.png").exists()

    Path("results/s/search.csv").unlink()
    run_command("run", "study.yaml", "--cores", "1", *options)
    assert Path("calls.log").stat().st_size == call_count
    pd.testing.assert_frame_equal(credcov.load(".", table="search"), stored)
    pd.testing.assert_frame_equal(credcov.simulate(**STUDY).search, stored.drop(columns="study"))

    row = credcov.load(".", table="replicates").iloc[-1]
    labels = [f"--{key}={row[key]}" for key in ("truth", "method", "replicate")]
    assert (
        json.loads(run_command("replay", "study.yaml", *labels, "--json"))[0]["lower"]
        == row["lower"]
    )


@pytest.mark.slow
def test_a_solution_that_fresh_replicates_contradict_says_so():
    def solve_step(max_call_count):
        call_indices = itertools.count()

        def fit_step(data, x):
            is_covering = next(call_indices) < max_call_count and x > 0.55
            return Interval(-np.inf, np.inf) if is_covering else Interval(1, 2)

        keys = {"n": 1, "over": {"x": {"from": 0, "to": 1, "by": 0.1}}, "budget": 2000}
        return credcov.solve_coverage(draw_normal, fit_step, target=0.9, **keys), next(call_indices)

    confirmed, call_count = solve_step(np.inf)
    contradicted, _ = solve_step(call_count - 100)  # the last calls are those of the confirmation
    assert confirmed.value == contradicted.value == pytest.approx(0.6)
    assert "below the target" in contradicted.message
    assert "below the target" not in confirmed.message
