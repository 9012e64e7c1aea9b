"""What a search algorithm requests and receives. The algorithms know nothing of studies."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from credcov.simulation.search.ranges import Floats

CONFIRMATION_STREAM = "confirmation"


class PointRequest(NamedTuple):
    """The first `replicate_count` replicates at `point`, which has one value for each range.

    Requests with the same `stream` use common random numbers; other requests are independent.
    """

    point: tuple[float, ...]
    replicate_count: int
    stream: str


class Evaluation(NamedTuple):
    """The outcome of a `PointRequest`: `covered_count` of `replicate_count` replicates covered."""

    point: tuple[float, ...]
    replicate_count: int
    covered_count: int
    round_index: int


# Yields the requests of a round, and is sent each one's coverage indicators.
type SearchPlan[Result] = Generator[list[PointRequest], list[NDArray[np.bool_]], Result]


def record_evaluations(
    requests: list[PointRequest], indicators: list[NDArray[np.bool_]], round_index: int
) -> list[Evaluation]:
    """Count the covering replicates of each request of a round."""
    return [
        Evaluation(request.point, len(covered), int(np.count_nonzero(covered)), round_index)
        for request, covered in zip(requests, indicators, strict=True)
    ]


def confirm_point(
    point: tuple[float, ...], replicate_count: int, evaluations: list[Evaluation]
) -> SearchPlan[Evaluation]:
    """Evaluate `point` on a stream that none of `evaluations` used, so without selection bias."""
    requests = [PointRequest(point, replicate_count, CONFIRMATION_STREAM)]
    return record_evaluations(requests, (yield requests), evaluations[-1].round_index + 1)[0]


def to_angle(covered_counts: ArrayLike, replicate_counts: ArrayLike) -> Floats:
    """Estimate arcsin(√coverage), which has variance 1/(4R) for R replicates at any coverage.

    The offset of 1/4 removes the bias of order 1/R.
    """
    return np.arcsin(np.sqrt(np.add(covered_counts, 0.25) / np.add(replicate_counts, 0.5)))


def from_angle(angles: ArrayLike) -> Floats:
    """Return the coverage whose arcsine square root is `angles`."""
    return np.sin(np.clip(angles, 0, np.pi / 2)) ** 2
