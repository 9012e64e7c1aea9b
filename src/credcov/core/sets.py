"""The sets that a method can return. All are closed, and may carry extra scalar outputs."""

import math
from collections.abc import Callable, Collection
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from credcov.core.numbers import Scalar, convert_to_floats, get_labels

type Metric = Literal["euclidean", "l2", "sup"] | Callable[[Any, Any], float]

_NORMS: dict[str, Callable[[np.ndarray], float]] = {
    "euclidean": lambda difference: math.sqrt(np.sum(difference * difference)),
    "l2": lambda difference: math.sqrt(np.mean(difference * difference)),
    "sup": lambda difference: np.max(np.abs(difference)),
}


class Interval:
    """The closed interval from `lower` to `upper`, or one interval per element of an array.

    Parameters
    ----------
    lower, upper : float or array_like
        The limits, which may be infinite. Arrays have the shape of the true value. If `lower` and
        the true value are pandas Series, their elements are matched by label.
    estimate : float or array_like, optional
        The point estimate, which gives the bias and the mean squared error.
    se : float or array_like, optional
        The standard error that the method reports, which gives the model standard error.
    **extras : scalar
        Further outputs, each of which becomes a column.

    Examples
    --------
    >>> Interval(0.2, 0.7, estimate=0.4).contains(0.7)
    True
    >>> Interval([0, 1], [1, 3]).size
    array([1., 2.])
    """

    __slots__ = ("estimate", "extras", "labels", "lower", "se", "upper")

    def __init__(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        estimate: ArrayLike | None = None,
        se: ArrayLike | None = None,
        **extras: Any,
    ) -> None:
        self.lower = convert_to_floats(lower)
        self.upper = convert_to_floats(upper)
        self.labels = None if type(self.lower) is float else get_labels(lower)
        self.estimate = None if estimate is None else convert_to_floats(estimate)
        self.se = None if se is None else convert_to_floats(se)
        self.extras = extras

    def __repr__(self) -> str:
        return f"Interval({self.lower}, {self.upper}, estimate={self.estimate})"

    @property
    def size(self) -> Any:
        """The width."""
        return self.upper - self.lower

    def contains(self, truth: Any) -> bool:
        """Return whether every element of the true value lies within its limits."""
        return bool(np.all((self.lower <= truth) & (truth <= self.upper)))


class Ball:
    """Everything within `radius` of `centre`.

    Parameters
    ----------
    centre : array_like
        For a true function, the values at `points`.
    radius : float
        The radius, which is the set's `size`.
    metric : {"euclidean", "l2", "sup"} or callable, default "euclidean"
        "l2" is the root mean square. A callable takes the centre and the true value.
    points : array_like, optional
        Where a true function is evaluated.
    **extras : scalar
        Further outputs, each of which becomes a column.

    Examples
    --------
    >>> Ball([0.0, 0.0], 5.0).error([3.0, 4.0])
    5.0
    """

    def __init__(
        self,
        centre: Any,
        radius: float,
        metric: Metric = "euclidean",
        points: ArrayLike | None = None,
        **extras: Scalar,
    ) -> None:
        if not callable(metric) and metric not in _NORMS:
            raise ValueError(f"metric is {metric!r}; use {', '.join(_NORMS)} or a function")
        self.centre = centre
        self.radius = convert_to_floats(radius)
        self.metric = metric
        self.points = points
        self.extras = extras

    def __repr__(self) -> str:
        return f"Ball(radius={self.radius}, metric={self.metric!r})"

    @property
    def size(self) -> float:
        return self.radius

    def error(self, truth: Any) -> float:
        truth = _evaluate(truth, self.points)
        if callable(self.metric):
            return float(self.metric(self.centre, truth))
        return float(_NORMS[self.metric](_subtract(truth, self.centre)))

    def contains(self, truth: Any) -> bool:
        return self.error(truth) <= self.radius

    def inflation_needed(self, truth: Any) -> float:
        return float(compute_inflation(self.error(truth), self.radius, self.radius))


class Band:
    """The functions that lie between `lower` and `upper` at every one of `points`.

    The true value is a callable, or its values at `points`.

    Parameters
    ----------
    points : array_like
        Where the limits apply.
    lower, upper : array_like
        The limits at `points`. Their mean distance is the set's `size`.
    centre : array_like, optional
        By default the midline, which does not exist where a limit is infinite. The error is the
        largest distance from it.
    **extras : scalar
        Further outputs, each of which becomes a column.

    Examples
    --------
    >>> Band([0.0, 1.0], [-1.0, 0.0], [1.0, 2.0]).contains(np.square)
    True
    """

    def __init__(
        self,
        points: ArrayLike,
        lower: ArrayLike,
        upper: ArrayLike,
        centre: ArrayLike | None = None,
        **extras: Scalar,
    ) -> None:
        self.points = np.asarray(points)
        self.lower = np.ravel(convert_to_floats(lower))
        self.upper = np.ravel(convert_to_floats(upper))
        with np.errstate(invalid="ignore"):
            self.centre = (self.lower + self.upper) / 2 if centre is None else np.ravel(centre)
        self._has_centre = np.isfinite(self.centre) | (centre is not None)
        self.extras = extras

    def __repr__(self) -> str:
        return f"Band({len(self.points)} points)"

    @property
    def size(self) -> float:
        widths = _subtract(self.upper, self.lower)
        if not np.all(widths >= 0):
            raise ValueError("the band has NaN or reversed limits")
        return float(np.mean(widths))

    def error(self, truth: Any) -> float:
        differences = np.ravel(_subtract(_evaluate(truth, self.points), self.centre))[
            self._has_centre
        ]
        return float(_NORMS["sup"](differences)) if differences.size else math.inf

    def contains(self, truth: Any) -> bool:
        values = _evaluate(truth, self.points)
        return bool(
            np.all((_subtract(values, self.lower) >= 0) & (_subtract(values, self.upper) <= 0))
        )

    def inflation_needed(self, truth: Any) -> float:
        difference = _subtract(_evaluate(truth, self.points), self.centre)
        with np.errstate(invalid="ignore"):
            below, above = self.centre - self.lower, self.upper - self.centre
        is_unbounded = np.isneginf(self.lower) & np.isposinf(self.upper)
        return float(
            np.max(np.where(is_unbounded, 0.0, compute_inflation(difference, below, above)))
        )


class FiniteSet:
    """A finite collection of states, such as models or partitions.

    Parameters
    ----------
    members : collection
        The states, which must be hashable. Their number is the set's `size`.
    estimate : float, optional
        The point estimate, for a numeric true value.
    **extras : scalar
        Further outputs, each of which becomes a column.

    Examples
    --------
    >>> FiniteSet([2, 3], mass=0.97).size
    2
    """

    def __init__(
        self, members: Collection[Any], estimate: float | None = None, **extras: Scalar
    ) -> None:
        self.members = frozenset(members.tolist() if isinstance(members, np.ndarray) else members)
        self.estimate = estimate
        self.extras = extras

    def __repr__(self) -> str:
        return f"FiniteSet({self.size} members)"

    @property
    def size(self) -> int:
        return len(self.members)

    def contains(self, truth: Any) -> bool:
        return truth in self.members


def compute_inflation(difference: Any, below: Any, above: Any) -> np.ndarray:
    """Return the least factor on the half-widths `below` and `above` that spans `difference`."""
    half_width = np.maximum(np.where(difference < 0, below, above), 0.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(difference == 0, 0.0, np.abs(difference) / half_width)


def _evaluate(truth: Any, points: ArrayLike | None) -> Any:
    return truth(points) if callable(truth) and points is not None else truth


def _subtract(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    # Broadcasting a column against a row would give a plausible but wrong distance.
    first, second = np.squeeze(first), np.squeeze(second)
    if first.shape != second.shape:
        raise ValueError(f"cannot compare arrays of shapes {first.shape} and {second.shape}")
    difference = np.asarray(np.subtract(first, second, dtype=float))  # pandas pairs values by label
    if difference.shape != first.shape:
        raise ValueError("cannot compare pandas objects with different labels; use .to_numpy()")
    return difference
