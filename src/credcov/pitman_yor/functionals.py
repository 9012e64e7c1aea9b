"""The quantities Pf = ∫ f dP that can be estimated, each reduced to what the posterior needs."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from credcov.pitman_yor.distributions import (
    Continuous,
    Distribution,
    Function,
    Normal,
    evaluate_function,
)
from credcov.pitman_yor.quadrature import Floats, compress_points
from credcov.pitman_yor.sample import Sample

type Functional = Probability | Expectation

# The trapezoidal rule for N(0, 1), along a line that avoids the integrand's singularity.
_NORMAL_NODES = np.arange(-16, 17) / 2 + 2j
_NORMAL_WEIGHTS = np.exp(-(_NORMAL_NODES**2) / 2) / math.sqrt(8 * math.pi)


class QuadratureRule(NamedTuple):
    """Rows of (node, weight) for the law of f under G, and the ends of that law's support."""

    rows: NDArray[np.complex128]
    minimum: float
    maximum: float

    @property
    def mean(self) -> float:
        return float((self.rows[:, 0] @ self.rows[:, 1]).real)


class SetCounts(NamedTuple):
    """The observations and the distinct values inside a set and outside it."""

    n_in: int
    k_in: int
    n_out: int
    k_out: int

    @property
    def atoms(self) -> Floats:
        return np.array(((1, self.n_in, self.k_in), (0, self.n_out, self.k_out)), np.float64)


@dataclass(frozen=True)
class Probability:
    """The probability of the closed interval from `first` to `last`.

    Parameters
    ----------
    first, last
        The limits of the interval. `Probability.where` also takes open limits.

    Examples
    --------
    >>> Probability.where(above=1).count_sample(Sample.from_data([1, 1, 2, 5, 5]))
    SetCounts(n_in=3, k_in=2, n_out=2, k_out=1)
    """

    first: float = -math.inf
    last: float = math.inf
    bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)

    @classmethod
    def where(
        cls,
        at_least: float | None = None,
        above: float | None = None,
        at_most: float | None = None,
        below: float | None = None,
    ) -> Self:
        """Create the probability of a half-line, or of the interval between two limits.

        Parameters
        ----------
        at_least, above
            The lower limit, closed or open.
        at_most, below
            The upper limit, closed or open.

        Returns
        -------
        Probability

        Examples
        --------
        >>> Probability.where(above=2, at_most=5).describe()
        'P(2 < X ≤ 5)'
        """
        limits = [limit for limit in (at_least, above, at_most, below) if limit is not None]
        if not limits or None not in (at_least, above) or None not in (at_most, below):
            raise ValueError("give at_least or above, at_most or below, or one of each pair")
        if not all(map(math.isfinite, limits)):
            raise ValueError(f"the limits of the set must be finite; got {limits}")
        first = at_least if above is None else math.nextafter(above, math.inf)
        last = at_most if below is None else math.nextafter(below, -math.inf)
        probability = cls(-math.inf if first is None else first, math.inf if last is None else last)
        if probability.first > probability.last:
            raise ValueError(f"the set is empty: no number lies between the limits {limits}")
        return probability

    def __call__(self, values: Floats) -> NDArray[np.bool_]:
        return (self.first <= values) & (values <= self.last)

    def describe(self, name: str = "X") -> str:
        """Format the probability, as in P(2 < X ≤ 5)."""
        low, low_is_open = _format_limit(self.first, -math.inf)
        high, high_is_open = _format_limit(self.last, math.inf)
        if self.first == self.last:
            return f"P({name} = {low})"
        if self.last == math.inf:
            return f"P({name} {'>' if low_is_open else '≥'} {low})"
        left = f"{low} {'<' if low_is_open else '≤'} " if self.first > -math.inf else ""
        return f"P({left}{name} {'<' if high_is_open else '≤'} {high})"

    def compute_value(self, distribution: Distribution) -> float:
        return distribution.compute_mass(self.first, self.last)

    def count_sample(self, sample: Sample) -> SetCounts:
        values = sample.values
        inside = sample.counts[
            values.searchsorted(self.first) : values.searchsorted(self.last, "right")
        ]
        n_in = int(inside.sum())
        return SetCounts(n_in, inside.size, sample.n - n_in, values.size - inside.size)

    def compute_atoms(self, sample: Sample) -> Floats:
        return self.count_sample(sample).atoms

    def build_rule(self, base: Continuous) -> QuadratureRule:
        return _build_base_rule(self, base)


@dataclass(frozen=True)
class Expectation:
    """∫ f dP for a function f of arrays, whose values lie within `bounds`.

    >>> round(Expectation(np.square).compute_value(Normal(1, 2)), 6)
    5.0
    """

    function: Function
    bounds: tuple[float, float] = (-math.inf, math.inf)

    def __call__(self, values: Floats) -> Floats:
        result = evaluate_function(self.function, values)
        if not self.bounds[0] <= result.min() <= result.max() <= self.bounds[1]:
            raise ValueError(f"the function takes values outside its bounds {self.bounds}")
        return result

    def describe(self, name: str = "X") -> str:
        if self == MEAN:
            return f"Mean of {name}"
        label = getattr(self.function, "__name__", "")
        return f"Mean of {label if label.isidentifier() else 'f'}({name})"

    def compute_value(self, distribution: Distribution) -> float:
        return distribution.mean() if self == MEAN else distribution.compute_expectation(self)

    def compute_atoms(self, sample: Sample) -> Floats:
        """Return rows of (value of f, observations, distinct values), compressed if many."""
        values, counts = self(sample.values), sample.counts.astype(np.float64)
        if values.size <= 2000:
            return np.column_stack([values, counts, np.ones(values.size)])
        if not (values[1:] >= values[:-1]).all():
            order = values.argsort()
            values, counts = values[order], counts[order]
        # A first occurrence counts in both columns and a repeat in one, so all shapes are positive.
        points, first_weights = compress_points(values, np.ones(values.size))
        repeat_points, repeat_weights = compress_points(values[counts > 1], counts[counts > 1] - 1)
        return np.vstack(
            [
                np.column_stack([points, first_weights, first_weights]),
                np.column_stack([repeat_points, repeat_weights, np.zeros(repeat_points.size)]),
            ]
        )

    def build_rule(self, base: Continuous) -> QuadratureRule:
        return _build_base_rule(self, base)


MEAN = Expectation(np.positive)


@dataclass(frozen=True)
class DistributionFunction:
    """The distribution function at increasing `points`, or on the whole line if that is None."""

    points: tuple[float, ...] | None = None

    def compute_value(self, distribution: Distribution) -> Floats | Function:
        if self.points is None:
            return distribution.cdf
        return np.array([distribution.compute_mass(-math.inf, point) for point in self.points])


def to_functional(estimand: object) -> Functional:
    """Return `estimand` as a functional. A function f of arrays denotes ∫ f dP."""
    if isinstance(estimand, Probability | Expectation):
        return estimand
    if not callable(estimand):
        raise ValueError("the estimand must be a probability, a mean or a function of arrays")
    return Expectation(estimand)


def build_indicator_rule(mass: float) -> QuadratureRule:
    """Return the rule for a set that has `mass` under G."""
    return QuadratureRule(np.array([[1, mass], [0, 1 - mass]], np.complex128), 0.0, 1.0)


def build_normal_rule(mean: float, sd: float) -> QuadratureRule:
    """Return the rule for an f that is normal under G."""
    return QuadratureRule(
        np.column_stack([mean + sd * _NORMAL_NODES, _NORMAL_WEIGHTS]), -math.inf, math.inf
    )


def _format_limit(limit: float, direction: float) -> tuple[str, bool]:
    """Return the shorter text of `limit` and of the adjacent open limit, and whether it is open."""
    closed, opened = (repr(float(x) + 0.0) for x in (limit, math.nextafter(limit, direction)))
    return min(closed, opened, key=len).removesuffix(".0"), len(opened) < len(closed)


@lru_cache(maxsize=64)
def _build_base_rule(functional: Functional, base: Continuous) -> QuadratureRule:
    if isinstance(functional, Probability):
        return build_indicator_rule(functional.compute_value(base))
    if functional == MEAN and isinstance(base, Normal):
        return build_normal_rule(base.mean(), base.scale)
    points, weights = base.grid
    values = functional(points)
    squares = weights * values**2
    if squares[weights < 1e-20].sum() > 1e-3 * squares.sum():
        raise ValueError("the function must have a finite variance under the base measure")
    distinct, indices = np.unique(values, return_inverse=True)
    nodes, node_weights = compress_points(distinct, np.bincount(indices, weights))
    return QuadratureRule(
        np.column_stack([nodes, node_weights]).astype(np.complex128), distinct[0], distinct[-1]
    )
