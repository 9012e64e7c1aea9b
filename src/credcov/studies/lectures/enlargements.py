"""Several enlargements of one credible set, which share one evaluation of its metric."""

from typing import Any, NamedTuple

from credcov.core.sets import Ball, Scalar


class CachedDistance:
    """The distance from the centre of `ball` to a true value, cached for the last true value."""

    def __init__(self, ball: Ball) -> None:
        self._ball = ball
        self._true_value: Any = None
        self._distance = 0.0

    def __call__(self, true_value: Any) -> float:
        if true_value is not self._true_value:
            self._true_value, self._distance = true_value, self._ball.error(true_value)
        return self._distance


class Enlargement(NamedTuple):
    """The set of values whose `error` is at most `radius`; `size` may count its members."""

    error: CachedDistance
    radius: float
    size: float
    extras: dict[str, Scalar]

    def contains(self, true_value: Any) -> bool:
        return self.error(true_value) <= self.radius
