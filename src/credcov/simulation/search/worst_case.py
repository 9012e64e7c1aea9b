"""Minimise coverage over a box of settings, by batched Bayesian optimisation.

A Sobol' scan is followed by rounds whose points best separate the plausible minimisers. The points
of such a round share random numbers, which sharpens their differences. Those of the scan do not:
an error that they shared would not average out in the fitted surface.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
lazy from scipy.linalg import block_diag
lazy from scipy.stats import qmc

from credcov.simulation.search.evaluations import (
    Evaluation,
    PointRequest,
    SearchPlan,
    confirm_point,
    from_angle,
    record_evaluations,
    to_angle,
)
from credcov.simulation.search.ranges import Floats, SearchRange
lazy from credcov.simulation.search.surrogate import Surrogate

MIN_WORST_CASE_BUDGET = 2000
MAX_RANGE_COUNT = 10
_SCAN_FRACTION = 0.2  # of the budget
_CONFIRMATION_FRACTION = 0.2
_MAX_SCAN_SIZE = 128
_MIN_SCAN_REPLICATE_COUNT = 12
_REFINEMENT_ROUND_COUNT = 6
_MARGIN = 0.1  # points are sampled this far outside the unit cube, and clipped onto its faces
# Candidates are random points, then neighbours of the best of them at each radius.
_RANDOM_POINT_COUNT = 256
_CENTRE_COUNT = 8
_NEIGHBOUR_COUNT = 24
_LOCAL_RADII = (0.15, 0.05, 0.015)
_PLAUSIBLE_Z = 4.0
_PLAUSIBLE_CANDIDATE_COUNT = 200
_OTHER_CANDIDATE_COUNT = 50
_MINIMISER_SAMPLE_SIZE = 64
_EXPLORATION_FACTOR = 1.5  # on the posterior's spread, as its hyperparameters are estimates


@dataclass(frozen=True)
class WorstCase:
    """The confirmed point of lowest coverage, and the evaluations that led to it."""

    ranges: Sequence[SearchRange]
    confirmation: Evaluation
    evaluations: list[Evaluation]
    surrogate: Surrogate

    def predict_coverage(self, points: Floats) -> Floats:
        """Return the fitted coverage at `points`, which has one column for each range."""
        return from_angle(self.surrogate.predict(_to_unit(self.ranges, points)))


def plan_worst_case(ranges: Sequence[SearchRange], budget: int, seed: int) -> SearchPlan[WorstCase]:
    """Search the box of `ranges` for the lowest coverage, with at most `budget` replicates."""
    rng = np.random.default_rng(seed)
    confirmation_count = int(budget * _CONFIRMATION_FRACTION)
    scan_budget = int(budget * _SCAN_FRACTION)
    round_budget = (budget - confirmation_count - scan_budget) // _REFINEMENT_ROUND_COUNT
    batch_size = 12 + 2 * len(ranges)
    scan_size = min(_MAX_SCAN_SIZE, scan_budget // _MIN_SCAN_REPLICATE_COUNT)
    scan = qmc.Sobol(len(ranges), rng=rng).random_base2(scan_size.bit_length() - 1)
    # The margin repeats points on the faces, which need no more replicates than the others.
    points = np.unique(_from_unit(ranges, _widen(scan)), axis=0)
    requests = [
        PointRequest(tuple(point), scan_budget // len(points), f"scan {index}")
        for index, point in enumerate(points.tolist())
    ]
    evaluations = record_evaluations(requests, (yield requests), 0)
    noise_covariance = np.diag([1 / (4 * each.replicate_count) for each in evaluations])
    surrogate = _fit_surrogate(ranges, evaluations, noise_covariance)

    for round_index in range(1, _REFINEMENT_ROUND_COUNT + 1):
        candidates = _propose_candidates(ranges, surrogate, rng)
        replicate_count = round_budget // batch_size
        batch = _select_batch(
            surrogate, _to_unit(ranges, candidates), batch_size, replicate_count, rng
        )
        requests = [
            PointRequest(
                tuple(candidates[index].tolist()), count * replicate_count, f"round {round_index}"
            )
            for index, count in Counter(batch).items()
        ]
        indicators = yield requests
        evaluations += record_evaluations(requests, indicators, round_index)
        noise_covariance = block_diag(noise_covariance, _estimate_noise_covariance(indicators))
        surrogate = _fit_surrogate(ranges, evaluations, noise_covariance, surrogate.log_parameters)

    worst_point = tuple(_propose_candidates(ranges, surrogate, rng)[0].tolist())
    confirmation = yield from confirm_point(worst_point, confirmation_count, evaluations)
    return WorstCase(ranges, confirmation, evaluations, surrogate)


def _fit_surrogate(
    ranges: Sequence[SearchRange],
    evaluations: list[Evaluation],
    noise_covariance: Floats,
    start: Floats | None = None,
) -> Surrogate:
    points, replicate_counts, covered_counts, _ = map(np.array, zip(*evaluations, strict=True))
    angles = to_angle(covered_counts, replicate_counts)
    return Surrogate.fit(_to_unit(ranges, points), angles, noise_covariance, start)


def _estimate_noise_covariance(indicators: list[NDArray[np.bool_]]) -> Floats:
    """Estimate the covariance of the angles of evaluations that share a stream.

    The correlations are measured, since not every truth turns common random numbers into similar
    data. They are shrunk towards zero, most where replicates or misses are few.
    """
    counts = np.array([len(covered) for covered in indicators])
    shared_count, identity = counts.min(), np.eye(len(counts))
    shared = np.array([covered[:shared_count] for covered in indicators], dtype=float)
    centred = shared - shared.mean(axis=1, keepdims=True)
    products = centred @ centred.T + 2 * identity
    norms = np.sqrt(products.diagonal())
    shrinkage = len(counts) / (len(counts) + shared_count)
    correlation = (1 - shrinkage) * products / np.outer(norms, norms) + shrinkage * identity
    return correlation / (4 * np.maximum.outer(counts, counts))


def _propose_candidates(
    ranges: Sequence[SearchRange], surrogate: Surrogate, rng: np.random.Generator
) -> Floats:
    """Return the point of least posterior mean, then plausible minimisers, then other points."""
    pool = np.r_[surrogate.points, _widen(rng.random((_RANDOM_POINT_COUNT, len(ranges))))]
    means = surrogate.predict(pool)
    for radius in _LOCAL_RADII:
        centres = pool[np.argsort(means, kind="stable")[:_CENTRE_COUNT]]
        shape = (_NEIGHBOUR_COUNT, *centres.shape)
        neighbours = rng.normal(centres, radius, shape).reshape(-1, len(ranges)).clip(0, 1)
        pool, means = np.r_[pool, neighbours], np.r_[means, surrogate.predict(neighbours)]
    points = rng.permutation(np.unique(_from_unit(ranges, pool), axis=0))
    coordinates = _to_unit(ranges, points)
    means = surrogate.predict(coordinates)
    best, gaps = means.argmin(), means - means.min()
    is_plausible = gaps < _PLAUSIBLE_Z * surrogate.predict_sd(coordinates)
    indices = np.arange(len(points))
    plausible = indices[is_plausible & (indices != best)][:_PLAUSIBLE_CANDIDATE_COUNT]
    return points[np.r_[best, plausible, indices[~is_plausible][:_OTHER_CANDIDATE_COUNT]]]


def _select_batch(
    surrogate: Surrogate,
    candidates: Floats,
    batch_size: int,
    replicate_count: int,
    rng: np.random.Generator,
) -> list[int]:
    """Return the indices of the `candidates` to evaluate next; an index may repeat.

    Minimisers are sampled from the posterior. Each choice is the candidate that most reduces the
    variance of the differences between them, given the earlier choices.
    """
    covariance = surrogate.predict_covariance(candidates)
    surfaces = rng.multivariate_normal(
        surrogate.predict(candidates),
        _EXPLORATION_FACTOR**2 * covariance + 1e-10 * np.eye(len(candidates)),
        _MINIMISER_SAMPLE_SIZE,
        method="cholesky",
    )
    minimisers = surfaces.argmin(axis=1)
    if np.ptp(minimisers) == 0:  # the minimiser is settled, so check the rest of the surface
        minimisers = np.arange(len(candidates))
    batch = []
    for _ in range(batch_size):
        variances = covariance.diagonal() + 1 / (4 * replicate_count)
        index = int((covariance[minimisers].var(axis=0) / variances).argmax())
        covariance = covariance - np.outer(covariance[index], covariance[index] / variances[index])
        batch.append(index)
    return batch


def _widen(coordinates: Floats) -> Floats:
    return (coordinates * (1 + 2 * _MARGIN) - _MARGIN).clip(0, 1)


def _to_unit(ranges: Sequence[SearchRange], points: Floats) -> Floats:
    return np.column_stack([each.to_unit(points[:, index]) for index, each in enumerate(ranges)])


def _from_unit(ranges: Sequence[SearchRange], coordinates: Floats) -> Floats:
    return np.column_stack(
        [each.from_unit(coordinates[:, index]) for index, each in enumerate(ranges)]
    )
