"""The estimands of a Pitman-Yor study."""

import itertools
from collections.abc import Sequence
from typing import Annotated

from annotated_types import Len

from credcov.core.plugin import plugin
from credcov.pitman_yor.functionals import MEAN, DistributionFunction, Expectation, Probability


@plugin(check=Probability.where)
def create_probability(
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
) -> Probability:
    """The probability of a half-line, or of an interval if both ends are given."""
    return Probability.where(at_least, above, at_most, below)


def get_mean() -> Expectation:
    """The mean of the distribution."""
    return MEAN


def _validate_points(points: Sequence[float] | None) -> None:
    if not all(left < right for left, right in itertools.pairwise(points or ())):
        raise ValueError(f"points must increase; got {points}")


@plugin(check=_validate_points)
def create_distribution_function(
    points: Annotated[Sequence[float], Len(1, 1000)] | None = None,
) -> DistributionFunction:
    """The distribution function, for a band: at `points`, or by default on the whole line."""
    return DistributionFunction(None if points is None else tuple(points))
