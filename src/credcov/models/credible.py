"""Credible sets, and their enlargement into confidence sets under any metric."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from credcov.core.sets import Ball, Interval
from credcov.models.checks import (
    Floats,
    Integers,
    Seed,
    require_probability,
    validate_column,
    validate_numbers,
)

type RowMetric = Callable[[Any, Any], NDArray]
"""Distances from each of several points, stacked along the first axis, to one point."""

TIE_TOLERANCE = 1e-9  # masses with a smaller relative difference are tied


class MinimalSet(NamedTuple):
    """The indices of a set's states, their total mass, and the most probable state."""

    members: Integers
    mass: float
    mode: int


class CredibleBall(Ball):
    """A `Ball` that can be enlarged, with the posterior mass that it had before any enlargement."""

    @property
    def mass(self) -> float:
        """The posterior mass of the credible set before any enlargement."""
        return cast("float", self.extras["mass"])

    def enlarged(self, by: float) -> Self:
        """Return the ball with its radius increased.

        If the posterior concentrates within r_n of the truth, a credible set enlarged by r_n has
        coverage tending to 1 (Kleijn 2018, Theorem 131). The rate r_n is an assumption: nothing
        in the posterior can check it.

        Parameters
        ----------
        by
            The non-negative distance to add to the radius.

        Returns
        -------
        CredibleBall
            A new ball with the same centre and metric.

        Examples
        --------
        >>> credible_ball([[-1.0], [1.0]]).enlarged(by=0.5).radius
        1.5
        """
        if not by >= 0:
            raise ValueError(f"by must not be negative; got {by!r}")
        return type(self)(self.centre, self.radius + by, self.metric, self.points, **self.extras)


def _subtract_point(points: Floats, point: ArrayLike) -> Floats:
    point = np.asarray(point, dtype=np.float64)
    if point.shape != points.shape[1:]:  # broadcasting would give a plausible but wrong distance
        raise ValueError(f"point must have shape {points.shape[1:]}; got {point.shape}")
    return (points - point).reshape(len(points), -1)


def euclidean(points: Floats, point: ArrayLike) -> Floats:
    """Return the Euclidean distance from each row of `points` to `point`."""
    return np.linalg.norm(_subtract_point(points, point), axis=1)


def supremum(points: Floats, point: ArrayLike) -> Floats:
    """Return the largest coordinate difference between each row of `points` and `point`.

    Parameters
    ----------
    points
        An array with one point per row.
    point
        An array with the shape of one row.

    Returns
    -------
    numpy.ndarray
        One distance per row.

    Examples
    --------
    >>> supremum(np.array([[1.0, -3.0], [2.0, 0.0]]), [0, 0])
    array([3., 2.])
    """
    return np.abs(_subtract_point(points, point)).max(axis=1)


def compute_equal_tailed_interval(draws: ArrayLike, level: float = 0.95) -> Interval:
    """Return the interval that leaves (1 − level)/2 of the draws on either side."""
    require_probability(level=level)
    tails = [(1 - level) / 2, (1 + level) / 2]
    return Interval(*np.quantile(validate_column(draws, "draws"), tails).tolist())


def minimal_order_set(mass: ArrayLike, level: float = 0.95, *, rng: Seed = None) -> MinimalSet:
    """Return the fewest states whose posterior masses add up to `level`.

    States enter by decreasing mass. Ties are broken at random: breaking them by index would
    favour a truth with a low index.

    Parameters
    ----------
    mass
        The posterior mass of each state; they add up to 1.
    level
        The credible level.
    rng
        A generator or seed for the ties.

    Returns
    -------
    MinimalSet
        The indices `members`, their total `mass`, and the index `mode` of a most probable state.

    Examples
    --------
    >>> minimal_order_set([0.125, 0.625, 0.25], level=0.8)
    MinimalSet(members=array([1, 2]), mass=0.875, mode=1)
    """
    require_probability(level=level)
    mass = validate_column(mass, "mass")
    descending = np.sort(mass)[::-1]
    total = descending.cumsum()
    if not (descending[-1] >= 0 and abs(total[-1] - 1) < 1e-6):
        raise ValueError("the masses must be non-negative and add up to 1")

    rng = np.random.default_rng(rng)

    def select_largest(masses: Floats, count: int) -> Integers:
        threshold = descending[count - 1]
        chosen = (masses >= threshold * (1 - TIE_TOLERANCE)).nonzero()[0]
        if chosen.size == count:
            return chosen
        tied = (masses[chosen] <= threshold * (1 + TIE_TOLERANCE)).nonzero()[0]
        return np.delete(chosen, rng.choice(tied, chosen.size - count, replace=False))

    count = int(total.searchsorted(level * total[-1] - 1e-12)) + 1
    members = select_largest(mass, count)
    mode = members[select_largest(mass[members], 1)[0]]
    return MinimalSet(members, float(total[count - 1]), int(mode))


def credible_ball(
    draws: ArrayLike,
    metric: RowMetric = euclidean,
    level: float = 0.95,
    centre: ArrayLike | None = None,
) -> CredibleBall:
    """Return the smallest ball around `centre` that contains a proportion `level` of `draws`.

    Its `enlarged(by=r_n)` is a confidence ball if the posterior concentrates within r_n of the
    truth. That rate is an assumption, which the draws cannot check.

    Parameters
    ----------
    draws
        Posterior draws, one per row.
    metric
        ``metric(rows, point)`` gives the distance from each row to the point.
    level
        The credible level.
    centre
        By default, the mean of the draws.

    Returns
    -------
    CredibleBall
        A `credcov.Ball` with the attained posterior `mass` and the method `enlarged`.

    Examples
    --------
    >>> ball = credible_ball([[0, 3], [0, -3], [1, 0], [-1, 0]], level=0.5)
    >>> ball.radius, ball.contains([0, 2]), ball.enlarged(by=1.5).contains([0, 2])
    (1.0, False, True)
    """
    require_probability(level=level)
    draws = np.asarray(draws)
    if draws.dtype != np.bool_:  # keep the splits of a graph at one byte per vertex
        draws = validate_numbers(draws, "draws")
    if draws.ndim == 0 or draws.size == 0:
        raise ValueError("draws must have a row for each draw, and at least one")
    centre_point = np.asarray(draws.mean(axis=0) if centre is None else centre)
    distances = np.asarray(metric(draws, centre_point))
    if distances.shape != (len(draws),):
        raise ValueError("metric(draws, centre) must give one distance per draw")
    radius = float(np.quantile(distances, level, method="inverted_cdf"))

    def compute_distance(first: NDArray, second: ArrayLike) -> float:
        return float(metric(first[np.newaxis], second)[0])

    mass = float(np.mean(distances <= radius))
    return CredibleBall(centre_point, radius, compute_distance, mass=mass)
