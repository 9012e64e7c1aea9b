import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr

from credcov.simulation.search.evaluations import CONFIRMATION_STREAM
from credcov.simulation.search.ranges import SearchRange
from credcov.simulation.search.solve import plan_solution
from credcov.simulation.search.surrogate import Surrogate
from credcov.simulation.search.worst_case import plan_worst_case

from . import exact_problems as exact

SMOOTH_PROBLEMS = [
    (exact.NormalPrior(), 5000),
    (exact.Pretest(), 10_000),
    (exact.FivePretests(), 100_000),
]


def solve(compute_coverage, search_range, target, seed=0, budget=100_000):
    plan = plan_solution(search_range, target, budget)
    return exact.run_plan(plan, exact.simulate_bernoulli(compute_coverage), seed)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.floats(1e-6, 1e6), st.floats(1e-3, 1e6), st.booleans(), st.floats(0, 1))
def test_range_round_trips_and_keeps_its_ends(low, relative_width, log_scale, coordinate):
    search_range = SearchRange(low, low * (1 + relative_width), log_scale=log_scale)
    values = search_range.from_unit([0, coordinate, 1])
    assert values[[0, 2]].tolist() == [search_range.low, search_range.high]
    assert search_range.to_unit(values[1]) == pytest.approx(coordinate, abs=2e-4)


def test_range_with_a_step_gives_only_its_own_values():
    values = SearchRange(0.1, 0.75, 0.2).from_unit(np.linspace(0, 1, 50))
    assert set(values.tolist()) == {0.1, 0.3, 0.5, 0.7}


@pytest.mark.parametrize("problem", [*(p for p, _ in SMOOTH_PROBLEMS), exact.WilsonInterval()])
def test_exact_coverage_matches_its_simulator(problem):
    rng, count = np.random.default_rng(0), 100_000
    point = np.array(problem.bounds) @ [0.7, 0.3]
    simulated = problem.simulate(rng, point, count).mean()
    assert abs(simulated - problem.compute_coverage(point[None])[0]) < 4 * (0.25 / count) ** 0.5


def test_surrogate_recovers_a_function_and_its_irrelevant_coordinate():
    rng = np.random.default_rng(0)
    points, new_points = rng.random((80, 2)), rng.random((200, 2))
    values = 0.2 * np.sin(8 * points[:, 0]) + 0.01 * rng.standard_normal(80)
    surrogate = Surrogate.fit(points, values, 0.01**2 * np.eye(80))
    errors = surrogate.predict(new_points) - 0.2 * np.sin(8 * new_points[:, 0])
    assert errors.std() < 0.01
    assert np.mean(np.abs(errors) < 2 * surrogate.predict_sd(new_points)) > 0.9
    assert surrogate.log_parameters[3] > surrogate.log_parameters[2] + 1


@pytest.mark.slow
@pytest.mark.parametrize(("problem", "budget"), SMOOTH_PROBLEMS)
def test_worst_case_is_near_the_exact_minimum(problem, budget):
    ranges = [SearchRange(*bounds) for bounds in problem.bounds]
    results = [
        exact.run_plan(plan_worst_case(ranges, budget, s), problem.simulate, s) for s in range(5)
    ]
    points, counts, covered_counts, _ = map(
        np.array, zip(*(r.confirmation for r in results), strict=True)
    )
    coverages = problem.compute_coverage(points)
    assert np.sum(coverages < exact.find_exact_minimum(problem, problem.bounds) + 0.01) >= 4
    assert np.all(np.abs(covered_counts / counts - coverages) < 4 * np.sqrt(0.25 / counts))


@pytest.mark.parametrize("coverage", [0, 0.95, 1])
@pytest.mark.parametrize("search_range", [SearchRange(0, 1), SearchRange(1, 2, 1)])
def test_worst_case_keeps_its_budget_and_confirms_on_a_fresh_stream(coverage, search_range):
    plan, rounds, rng = plan_worst_case([search_range], 2000, 0), [], np.random.default_rng(0)
    with pytest.raises(StopIteration):
        rounds.append(next(plan))
        while True:
            rounds.append(plan.send([rng.random(count) < coverage for _, count, _ in rounds[-1]]))
    requests = [request for requests in rounds for request in requests]
    assert 1900 < sum(request.replicate_count for request in requests) <= 2000
    assert [r for r in requests if r.stream == CONFIRMATION_STREAM] == rounds[-1]
    assert len({(request.point, request.stream) for request in requests}) == len(requests)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compute_coverage", "search_range", "target", "expected", "max_median_width"),
    [
        (exact.compute_z_coverage, SearchRange(5, 200, 1, True), 0.94, 30, 30),
        (
            lambda rate: 2 * ndtr(exact.Z / (3 * rate) ** 0.5) - 1,
            SearchRange(0.01, 10),
            0.95,
            1 / 3,
            0.04,
        ),
        (lambda x: 0.92 + 0.05 * (x > 2**0.5), SearchRange(0, 4), 0.95, 2**0.5, 0.01),
    ],
)
def test_limits_hold_the_exact_solution(
    compute_coverage, search_range, target, expected, max_median_width
):
    solutions = [solve(compute_coverage, search_range, target, seed) for seed in range(40)]
    hold_rate = np.mean([s.lower <= expected <= s.upper for s in solutions])
    assert hold_rate > 0.95 - 3 * (0.95 * 0.05 / 40) ** 0.5
    assert np.median([s.upper - s.lower for s in solutions]) < max_median_width
    assert all(s.lower <= s.value <= s.upper for s in solutions)
    assert all(
        sum(e.replicate_count for e in [*s.evaluations, s.confirmation]) <= 100_000
        for s in solutions
    )


@pytest.mark.parametrize(("sign", "expected"), [(1, 18), (-1, 17)])
def test_integer_solution_is_the_value_that_reaches_the_target(sign, expected):
    solution = solve(lambda k: 0.5 + 0.4 * sign * np.sign(k - 17.5), SearchRange(1, 100, 1), 0.8)
    assert (solution.lower, solution.value, solution.upper) == (expected,) * 3
    assert (solution.status, solution.increasing) == ("solved", sign > 0)


@pytest.mark.parametrize(
    ("compute_coverage", "expected_status", "expected_point"),
    [
        (lambda x: 0.5 + 0.4 * x, "out of reach", 1),
        (lambda x: 0.9 - 0.4 * x, "out of reach", 0),
        (lambda x: 0.97 + 0.03 * x, "exceeded", 0),
        (lambda x: 0.7 + (x - 0.5) ** 2, "not monotone", 0.5),
    ],
)
def test_no_value_is_given_without_a_single_crossing(
    compute_coverage, expected_status, expected_point
):
    solution = solve(compute_coverage, SearchRange(0, 1), 0.95)
    assert solution.status == expected_status
    assert math.isnan(solution.value)
    assert solution.confirmation.point[0] == pytest.approx(expected_point, abs=0.2)


def test_target_that_is_only_approached_has_no_upper_limit():
    solution = solve(exact.compute_z_coverage, SearchRange(5, 1000, 1, True), 0.95)
    assert (solution.status, solution.upper) == ("inconclusive", math.inf)
