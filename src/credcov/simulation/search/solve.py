"""Find the value of one setting at which coverage reaches a target.

The confidence limits invert a likelihood ratio test that assumes only that coverage is monotone,
so they also hold for steep, flat and discontinuous curves. Each round evaluates new points between
the current limits.

Every point has its own stream. Common random numbers would repeat one sample's error at each
point, whereas independent errors average out.
"""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np
lazy from scipy.optimize import isotonic_regression
lazy from scipy.special import ndtri

from credcov.simulation.search.evaluations import (
    Evaluation,
    PointRequest,
    SearchPlan,
    confirm_point,
    record_evaluations,
    to_angle,
)
from credcov.simulation.search.ranges import Floats, SearchRange

_SCAN_SIZE = 13
_BATCH_SIZE = 4
# Percentages of the budget: the scan, then each refinement round. The rest confirms the solution.
_ROUND_PERCENTAGES = (12, 4, 5, 7, 10, 14, 17, 19)
_CONFIRMATION_PERCENTAGE = 100 - sum(_ROUND_PERCENTAGES)
# The critical value for 95% limits. The usual 3.84 holds at an isolated point; among many points
# near the target, which is where the rounds put them, the statistic's 95% point is about 5.
_LIMIT_DEVIANCE = 5.0
_EARLY_EXIT_DEVIANCE = 11.0  # stricter, because a search cannot recover from a wrong exit
_MONOTONICITY_ERROR_RATE = 0.001  # in each round


class SolutionStatus(StrEnum):
    """How a search for a target coverage ended."""

    SOLVED = "solved"
    INCONCLUSIVE = "inconclusive"  # the solution may lie outside the range
    OUT_OF_REACH = "out of reach"  # coverage is below the target on the whole range
    EXCEEDED = "exceeded"  # coverage is above the target on the whole range
    NOT_MONOTONE = "not monotone"


@dataclass(frozen=True)
class Solution:
    """The value at which coverage crosses the target, with 95% confidence limits.

    A limit beyond the range is infinite. Without a crossing, `value` and the limits are NaN, and
    `confirmation` is at the end of the range nearest to the target, or at the lowest coverage if
    that is not monotone. `rise` and `fall` are pairs of values between which coverage rises and
    falls significantly, if there are any.
    """

    status: SolutionStatus
    value: float
    lower: float
    upper: float
    increasing: bool
    rise: tuple[float, float] | None
    fall: tuple[float, float] | None
    confirmation: Evaluation
    evaluations: list[Evaluation]


class _Curve(NamedTuple):
    """Pooled evaluations, in the order in which coverage increases.

    `excesses` are angles minus the target's angle, and `weights` are their inverse variances.
    """

    values: Floats
    excesses: Floats
    weights: Floats
    increasing: bool

    @classmethod
    def from_evaluations(cls, evaluations: list[Evaluation], target: float) -> Self:
        points, replicate_counts, covered_counts, _ = zip(*evaluations, strict=True)
        values, indices = np.unique(np.ravel(points), return_inverse=True)
        totals = np.bincount(indices, replicate_counts)
        angles = to_angle(np.bincount(indices, covered_counts), totals)
        excesses, weights = angles - math.asin(math.sqrt(target)), 4 * totals
        if _compute_loss(excesses, weights) <= _compute_loss(excesses[::-1], weights[::-1]):
            return cls(values, excesses, weights, True)
        return cls(values[::-1], excesses[::-1], weights[::-1], False)


def compute_min_solution_budget(target: float) -> int:
    """Return the least budget at which the scan can resolve a miss rate of 1 − `target`."""
    return max(2000, round(100 / min(target, 1 - target)))


def plan_solution(search_range: SearchRange, target: float, budget: int) -> SearchPlan[Solution]:
    """Search `search_range` for the coverage `target`, with at most `budget` replicates."""
    evaluations: list[Evaluation] = []
    coordinates = np.linspace(0, 1, _SCAN_SIZE)
    for round_index, percentage in enumerate(_ROUND_PERCENTAGES):
        values = np.unique(search_range.from_unit(coordinates)).tolist()
        replicate_count = budget * percentage // (100 * len(values))
        requests = [
            PointRequest((value,), replicate_count, f"round {round_index} at {value}")
            for value in values
        ]
        evaluations += record_evaluations(requests, (yield requests), round_index)
        curve = _Curve.from_evaluations(evaluations, target)
        deviances = _compute_gap_deviances(curve)
        rise, fall = _find_significant_changes(curve)
        if (rise and fall) or deviances[1:-1].min() > _EARLY_EXIT_DEVIANCE:
            break
        # The gaps before the first point and after the last are represented by those points.
        edges = search_range.to_unit(np.pad(curve.values, 1, mode="edge"))
        first_gap, last_gap = np.flatnonzero(deviances <= _LIMIT_DEVIANCE)[[0, -1]]
        coordinates = np.linspace(edges[first_gap], edges[last_gap + 1], _BATCH_SIZE + 2)[1:-1]
        if first_gap == 0:
            coordinates[0] = edges[0]
        if last_gap == len(curve.values):
            coordinates[-1] = edges[-1]

    value = lower = upper = math.nan
    if rise and fall:
        status, point = SolutionStatus.NOT_MONOTONE, curve.values[curve.excesses.argmin()]
    elif deviances[1:-1].min() <= _LIMIT_DEVIANCE:
        value, lower, upper = _estimate_crossing(curve, deviances, search_range)
        is_bounded = math.isfinite(upper - lower)
        status, point = SolutionStatus.SOLVED if is_bounded else SolutionStatus.INCONCLUSIVE, value
    elif deviances[0] < deviances[-1]:
        status, point = SolutionStatus.EXCEEDED, curve.values[0]
    else:
        status, point = SolutionStatus.OUT_OF_REACH, curve.values[-1]
    confirmation_count = budget * _CONFIRMATION_PERCENTAGE // 100
    confirmation = yield from confirm_point((float(point),), confirmation_count, evaluations)
    return Solution(
        status, value, lower, upper, curve.increasing, rise, fall, confirmation, evaluations
    )


def _compute_loss(
    excesses: Floats, weights: Floats, low: float = -np.inf, high: float = np.inf
) -> float:
    """Return the weighted squared error of the best increasing fit between `low` and `high`."""
    if not len(excesses):
        return 0.0
    fitted = isotonic_regression(excesses, weights=weights).x.clip(low, high)
    return float(weights @ (excesses - fitted) ** 2)


def _compute_gap_deviances(curve: _Curve) -> Floats:
    """Test each gap between points, and the two beyond them, for holding the crossing.

    Element `gap` is twice the log likelihood ratio of the hypothesis that exactly the first `gap`
    points are below the target.
    """
    excesses, weights = curve.excesses, curve.weights
    losses = np.array(
        [
            _compute_loss(excesses[:gap], weights[:gap], high=0)
            + _compute_loss(excesses[gap:], weights[gap:], low=0)
            for gap in range(len(excesses) + 1)
        ]
    )
    return losses - losses.min()


def _estimate_crossing(
    curve: _Curve, deviances: Floats, search_range: SearchRange
) -> tuple[float, float, float]:
    """Return the median of the crossing's normalised likelihood, and its confidence limits.

    On a range with a step, all three refer to the first value that reaches the target.
    """
    direction = 1 if curve.increasing else -1
    coordinates = search_range.to_unit(curve.values)
    masses = np.r_[0, np.cumsum(np.abs(np.diff(coordinates)) * np.exp(-deviances[1:-1] / 2))]
    median = np.interp(masses[-1] / 2, masses, coordinates)
    value = float(search_range.from_unit(median))
    first_gap, last_gap = np.flatnonzero(deviances <= _LIMIT_DEVIANCE)[[0, -1]]
    edges = np.r_[-direction * np.inf, curve.values, direction * np.inf]
    below, above = float(edges[first_gap]), float(edges[last_gap + 1])
    below = search_range.shift(below, direction)
    if direction * (median - search_range.to_unit(value)) > 0:
        value = search_range.shift(value, direction)
    lower, upper = sorted((below, above))
    return min(max(value, lower), upper), lower, upper


def _find_significant_changes(curve: _Curve) -> list[tuple[float, float] | None]:
    """Return the pairs of values with the clearest rise and fall, by Bonferroni's correction."""
    order = np.argsort(curve.values)
    starts, stops = (order[indices] for indices in np.triu_indices(len(order), 1))
    variances = 1 / curve.weights[starts] + 1 / curve.weights[stops]
    scores = (curve.excesses[stops] - curve.excesses[starts]) / np.sqrt(variances)
    threshold = -ndtri(_MONOTONICITY_ERROR_RATE / len(scores))
    pairs = np.c_[curve.values[starts], curve.values[stops]].tolist()
    return [
        tuple(pairs[signed.argmax()]) if signed.max() > threshold else None
        for signed in (scores, -scores)
    ]
