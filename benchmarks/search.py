"""Stopping rules and searches against exact answers: `python benchmarks/search.py PART...`

stopping     error rates of `until: verdict` and `mcse` at true coverages near the level
worst_case   how often the search ends within 0.01 of the minimum, and what a grid needs (5 minutes)
solve        how often the limits of `solve_coverage` hold the exact solution
py_coverage  the replicates that `until: verdict` needs on that study, and its verdicts
simsolve     time and precision beside SimSolve, whose Rscript must be on PATH (5 minutes)

The first three drive the algorithms with vectorised simulators, over 200 seeds.
"""

import itertools
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, stdtr, stdtrit
from threadpoolctl import threadpool_limits

import credcov
from credcov.config.yaml_file import read_yaml
from credcov.measures.estimators import compute_wilson_limits
from credcov.measures.sequential import compute_sequential_limits
from credcov.simulation.search.ranges import SearchRange
from credcov.simulation.search.solve import plan_solution
from credcov.simulation.search.worst_case import plan_worst_case
from credcov.simulation.stopping import StoppingRule

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests/search"))
import exact_problems as exact  # noqa: E402

SEEDS = range(200)
MAX_REGRET = 0.01
# Each seed scales the effects' ranges by one of these, so that no grid hits the minimum by luck.
RANGE_FACTORS = np.linspace(0.8, 1.25, 10)


def measure_stopping():
    rules = {"until: verdict": StoppingRule(until_verdict=True), "mcse: 0.002": StoppingRule(0.002)}
    for (name, rule), coverage in itertools.product(rules.items(), (0.90, 0.94, 0.95)):
        runs = [exact.run_stopping_rule(rule, np.random.default_rng(s), coverage) for s in SEEDS]
        covered_counts, counts, verdicts = map(np.array, zip(*runs, strict=True))
        if rule.until_verdict:
            lower, upper = compute_sequential_limits(covered_counts, counts)
        else:
            lower, upper = np.transpose(
                list(map(compute_wilson_limits, covered_counts / counts, counts, strict=True))
            )
        hold_rate = np.mean((lower <= coverage) & (coverage <= upper))
        print(
            f"{name} at {coverage}: limits hold {hold_rate},"
            f" mean replicates {counts.mean():.0f}, sd of coverage"
            f" {np.std(covered_counts / counts):.4f}, {dict(Counter(verdicts.tolist()))}"
        )


def scale_bounds(problem, factor):
    """Scale every range but that of a correlation or a proportion."""
    return [(low, high * factor if high > 1 else high) for low, high in problem.bounds]


def measure_worst_case():
    for problem, budget in (
        (exact.NormalPrior(), 5_000),
        (exact.Pretest(), 4_000),
        (exact.FivePretests(), 50_000),
        (exact.WilsonInterval(), 100_000),
    ):
        boxes = [scale_bounds(problem, factor) for factor in RANGE_FACTORS]
        minima = [exact.find_exact_minimum(problem, box) for box in boxes]
        regrets, errors, limits_hold = [], [], []
        for seed, box, minimum in zip(SEEDS, itertools.cycle(boxes), itertools.cycle(minima)):
            plan = plan_worst_case([SearchRange(*bounds) for bounds in box], budget, seed)
            point, count, covered_count, _ = exact.run_plan(
                plan, problem.simulate, seed
            ).confirmation
            coverage = problem.compute_coverage(np.array([point]))[0]
            lower, upper = compute_wilson_limits(covered_count / count, count)
            regrets.append(coverage - minimum)
            errors.append(covered_count / count - coverage)
            limits_hold.append(lower <= coverage <= upper)
        success_rate = np.mean(np.less(regrets, MAX_REGRET))
        print(
            f"{type(problem).__name__}, budget {budget}: within {MAX_REGRET} in {success_rate},"
            f" mean excess {np.mean(regrets):.4f}; confirmation bias {np.mean(errors):.4f}"
            f" ± {np.std(errors) / len(SEEDS) ** 0.5:.4f}, limits hold {np.mean(limits_hold)}",
            flush=True,
        )
        if len(problem.bounds) > 1:
            cost, size, count = find_cheapest_grid(problem, boxes, minima, success_rate)
            if size:
                print(f"  grid of {size} a side, {count} each: {cost}, ratio {cost / budget:.0f}")
            else:
                print("  no grid of the sizes tried does as well")


def find_cheapest_grid(problem, boxes, minima, success_rate):
    """Return the least replicates with which a uniform grid's lowest cell has `success_rate`."""
    rng, dimension = np.random.default_rng(0), len(problem.bounds)
    cheapest = (np.inf, None, None)
    for size in range(3, 31 if dimension == 2 else 9):
        grids = []
        for box in boxes:
            points = np.array(list(itertools.product(*(np.linspace(*b, size) for b in box))))
            chunks = np.array_split(points, 1 + len(points) // 2000)
            grids.append(np.concatenate(list(map(problem.compute_coverage, chunks))))
        successes = np.array(grids) < np.array(minima)[:, None] + MAX_REGRET
        if successes.any(axis=1).mean() < success_rate:
            continue
        for count in np.geomspace(50, 50_000, 31).astype(int).tolist():
            if count * size**dimension >= cheapest[0]:
                break
            outcomes = [
                successes[index, (rng.binomial(count, grid) + rng.random(len(grid))).argmin()]
                for _, (index, grid) in zip(SEEDS, itertools.cycle(enumerate(grids)))
            ]
            if np.mean(outcomes) >= success_rate:
                cheapest = (count * size**dimension, size, count)
    return cheapest


def measure_solve():
    exact_n = np.ceil(brentq(lambda n: exact.compute_z_coverage(n) - 0.94, 5, 200))
    problems = {
        "n in [5, 200]": (exact.compute_z_coverage, SearchRange(5, 200, 1, True), 0.94, exact_n),
        "n in [2, 10000]": (
            exact.compute_z_coverage,
            SearchRange(2, 10_000, 1, True),
            0.94,
            exact_n,
        ),
        "level at n = 5": (
            lambda level: 2 * stdtr(4, ndtri((1 + level) / 2)) - 1,
            *(SearchRange(0.8, 0.9999), 0.95, 2 * ndtr(stdtrit(4, 0.975)) - 1),
        ),
        "inflation": (
            lambda factor: 2 * ndtr(factor * exact.Z / 1.5) - 1,
            SearchRange(0.5, 10),
            0.95,
            1.5,
        ),
        "learning rate": (
            lambda rate: 2 * ndtr(exact.Z / (3 * rate) ** 0.5) - 1,
            SearchRange(0.01, 10),
            0.95,
            1 / 3,
        ),
        "jump": (lambda x: 0.92 + 0.05 * (x > 2**0.5), SearchRange(0, 4), 0.95, 2**0.5),
    }
    for name, (compute_coverage, search_range, target, expected) in problems.items():
        simulate = exact.simulate_bernoulli(compute_coverage)
        solutions = [
            exact.run_plan(plan_solution(search_range, target, 100_000), simulate, s) for s in SEEDS
        ]
        lower, value, upper = np.transpose([(s.lower, s.value, s.upper) for s in solutions])
        hold_rate = np.mean((lower <= expected) & (expected <= upper))
        statuses = Counter(str(solution.status) for solution in solutions)
        print(
            f"{name}: exact {expected:.5g}, limits hold {hold_rate},"
            f" median limits {np.nanmedian(lower):.5g} to {np.nanmedian(upper):.5g},"
            f" RMSE {np.nanmean((value - expected) ** 2) ** 0.5:.2g}, {dict(statuses)}",
            flush=True,
        )


def measure_py_coverage():
    keys = read_yaml(ROOT / "config/config.yaml")["studies"]["py_coverage"]
    fixed = credcov.load(ROOT, "py_coverage")
    stopped = credcov.simulate(**keys | {"replicates": {"until": "verdict"}, "report": []}).summary
    counts = [t.groupby(["truth", "n"])["replicates"].max().sum() for t in (stopped, fixed)]
    rows = fixed.merge(stopped, on=["truth", "n", "method", "set"], suffixes=("", "_stopped"))
    is_outside = (rows["coverage"] - 0.95).abs() > 0.025
    is_changed = rows["verdict"] != rows["verdict_stopped"]
    changed_count = (is_changed & is_outside).sum()
    print(f"{counts[0]} of {counts[1]} replicates, ratio {counts[0] / counts[1]:.3f}")
    print(f"{changed_count} of {is_outside.sum()} verdicts outside the tolerance changed")
    print(rows.loc[is_changed, ["truth", "n", "set", "coverage", "verdict", "verdict_stopped"]])


def draw_normal(rng, n):
    return rng.standard_normal(n), 0.0


def fit_z_interval(data):
    centre, n = data.sum() / len(data), len(data)
    half_width = exact.Z * ((data - centre) @ (data - centre) / (n * (n - 1))) ** 0.5
    return credcov.Interval(centre - half_width, centre + half_width)


def time_solutions():
    """Return the CPU seconds of `solve_coverage`, and its algorithm's error over 200 seeds."""
    start = time.process_time()
    for seed in range(3):
        credcov.solve_coverage(
            draw_normal, fit_z_interval, target=0.94, over={"n": (5, 200)}, seed=seed
        )
    seconds = (time.process_time() - start) / 3
    simulate = exact.simulate_bernoulli(exact.compute_z_coverage)
    plans = (plan_solution(SearchRange(5, 200, 1, True), 0.94, 100_000) for _ in SEEDS)
    values = [exact.run_plan(plan, simulate, seed).value for seed, plan in enumerate(plans)]
    return seconds, np.nanmean(np.subtract(values, 30) ** 2) ** 0.5


def measure_simsolve():
    seconds, error = time_solutions()
    print(f"solve_coverage: {seconds:.1f} s, RMSE {error:.1f}", flush=True)
    root = brentq(lambda n: exact.compute_z_coverage(n) - 0.94, 5, 200)
    for setting, run_count in (("default", 7), ("tuned", 2)):
        command = ["Rscript", ROOT / "benchmarks/search.R", str(run_count), setting]
        lines = subprocess.check_output(command, text=True).splitlines()
        values, lower, upper, counts, peer_seconds = np.loadtxt(lines, ndmin=2).T
        print(
            f"SimSolve, {setting}: {peer_seconds.mean():.1f} s for {counts.mean():.0f} replicates,"
            f" RMSE {np.mean((values - root) ** 2) ** 0.5:.1f}, limits hold in"
            f" {np.sum((lower <= root) & (root <= upper))} of {run_count};"
            f" time ratio {peer_seconds.mean() / seconds:.1f}"
        )


PARTS = {
    "stopping": measure_stopping,
    "worst_case": measure_worst_case,
    "solve": measure_solve,
    "py_coverage": measure_py_coverage,
    "simsolve": measure_simsolve,
}

if __name__ == "__main__":
    with threadpool_limits(1):
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
