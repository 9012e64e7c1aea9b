"""Distributions on the line: the truths that data come from, and the base measure G."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri, zeta
lazy from scipy import stats

from credcov.pitman_yor.quadrature import Floats, compute_tail_grid
from credcov.pitman_yor.sample import Sample
from credcov.pitman_yor.zipf import draw_zipf

type Function = Callable[[Floats], ArrayLike]

MAX_SAMPLE_SIZE = 10**7  # for samples that store every observation
_MAX_DISTINCT_COUNT = 5 * 10**7
_CHUNK_SIZE = 10**6


class Distribution(Protocol):
    def __hash__(self) -> int: ...

    def draw(self, rng: np.random.Generator, n: int) -> Sample: ...

    def compute_mass(self, first: float, last: float) -> float:
        """Return the probability of the closed interval from `first` to `last`."""

    def cdf(self, x: ArrayLike) -> Floats: ...

    def mean(self) -> float: ...

    def compute_expectation(self, function: Function) -> float: ...


@dataclass(frozen=True)
class Finite:
    """Positive `probabilities` on increasing `values`."""

    values: tuple[float, ...]
    probabilities: tuple[float, ...]

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats]:
        return np.array(self.values, float), np.divide(self.probabilities, sum(self.probabilities))

    def draw(self, rng: np.random.Generator, n: int) -> Sample:
        values, probabilities = self._arrays
        counts = rng.multinomial(n, probabilities)
        observed_indices = counts.nonzero()[0]
        return Sample(values[observed_indices], counts[observed_indices])

    def compute_mass(self, first: float, last: float) -> float:
        values, probabilities = self._arrays
        inside = (first <= values) & (values <= last)
        return math.fsum(probabilities[inside]) / math.fsum(probabilities)  # exactly 1 for all

    def cdf(self, x: ArrayLike) -> Floats:
        values, probabilities = self._arrays
        cumulative = np.append(0.0, probabilities.cumsum())
        return (cumulative / cumulative[-1])[values.searchsorted(np.asarray(x), "right")]

    def mean(self) -> float:
        return self.compute_expectation(np.positive)

    def compute_expectation(self, function: Function) -> float:
        values, probabilities = self._arrays
        return float(probabilities @ evaluate_function(function, values))


@dataclass(frozen=True)
class Zipf:
    """P{k} = k^-exponent / ζ(exponent) for k = 1, 2, ...

    >>> round(Zipf(2.0).compute_mass(2, math.inf), 6)
    0.392073
    """

    exponent: float

    def draw(self, rng: np.random.Generator, n: int) -> Sample:
        if n ** (1 / self.exponent) > _MAX_DISTINCT_COUNT:
            raise ValueError(f"n = {n:,} would give over {_MAX_DISTINCT_COUNT:,} distinct values")
        return draw_zipf(rng, n, self.exponent)

    def compute_mass(self, first: float, last: float) -> float:
        def compute_tail_mass(k: float) -> float:
            return 0.0 if k == math.inf else zeta(self.exponent, max(k, 1)) / zeta(self.exponent)

        return float(compute_tail_mass(np.ceil(first)) - compute_tail_mass(np.floor(last) + 1))

    def cdf(self, x: ArrayLike) -> Floats:
        next_atom = np.clip(np.floor(x) + 1, 1, np.finfo(float).max)
        return 1 - zeta(self.exponent, next_atom) / zeta(self.exponent, 1)

    def mean(self) -> float:
        power = self.exponent
        return float(zeta(power - 1) / zeta(power)) if power > 2 else math.inf

    def compute_expectation(self, function: Function) -> float:
        def pmf(k: Floats) -> Floats:
            return (k >= 1) * np.maximum(k, 1) ** -self.exponent / zeta(self.exponent)

        return _sum_over_integers(function, pmf, 1.0)


@dataclass(frozen=True)
class _ScipyDistribution:
    """A distribution of `scipy.stats`, which is imported only when it is needed."""

    name: str
    parameters: frozendict[str, float] = frozendict()

    @cached_property
    def frozen(self) -> Any:
        return getattr(stats, self.name)(**self.parameters)

    def mean(self) -> float:
        return float(self.frozen.mean())

    def cdf(self, x: ArrayLike) -> Floats:
        return self.frozen.cdf(x)

    def _validate_family(self, family: type, family_name: str) -> None:
        if not isinstance(getattr(stats, self.name, None), family):
            raise ValueError(f"scipy.stats has no {family_name} distribution {self.name!r}")
        shapes = (getattr(stats, self.name).shapes or "").replace(",", " ").split()
        optional = ["loc", "scale"] if family_name == "continuous" else ["loc"]
        if not {*shapes} <= self.parameters.keys() <= {*shapes, *optional}:
            required_text = f"needs {', '.join(shapes)} and " if shapes else ""
            raise ValueError(
                f"{self.name} {required_text}may have {', '.join(optional)}, "
                f"but is given {', '.join(self.parameters) or 'nothing'}"
            )
        for key, value in self.parameters.items():
            if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
                raise ValueError(f"{key} of {self.name} must be a finite number; got {value!r}")
        if np.isnan(self.frozen.support()).any():
            raise ValueError(f"{dict(self.parameters)} is outside the range of {self.name}")


class Discrete(_ScipyDistribution):
    """A discrete distribution of `scipy.stats`.

    >>> round(Discrete("poisson", frozendict(mu=3)).compute_expectation(np.square), 9)
    12.0
    """

    def validate(self) -> None:
        self._validate_family(stats.rv_discrete, "discrete")
        if self.parameters.get("loc", 0) % 1:
            raise ValueError(f"loc of {self.name} must be a whole number")

    @cached_property
    def _finite_equivalent(self) -> Finite | None:
        """The same law as a `Finite`, if at most 2¹⁴ + 1 atoms hold all but 1e-17 of its mass."""
        centre = self.frozen.median()
        for half_width in (2**5, 2**9, 2**13):
            if (
                self.frozen.cdf(centre - half_width - 1) + self.frozen.sf(centre + half_width)
                < 1e-17
            ):
                values = centre + np.arange(-half_width, half_width + 1.0)
                masses = self.frozen.pmf(values)
                return Finite(tuple(values[masses > 0]), tuple(masses[masses > 0]))
        return None

    def draw(self, rng: np.random.Generator, n: int) -> Sample:
        if self._finite_equivalent:
            return self._finite_equivalent.draw(rng, n)
        sizes = np.diff(
            np.arange(0, validate_sample_size(n, 100 * _CHUNK_SIZE), _CHUNK_SIZE), append=n
        )
        return Sample.merge([Sample.from_data(self.frozen.rvs(k, random_state=rng)) for k in sizes])

    def compute_mass(self, first: float, last: float) -> float:
        return float(self.frozen.cdf(np.floor(last)) - self.frozen.cdf(np.ceil(first) - 1))

    def compute_expectation(self, function: Function) -> float:
        if self._finite_equivalent:
            return self._finite_equivalent.compute_expectation(function)
        return _sum_over_integers(function, self.frozen.pmf, self.frozen.median())


class Continuous(_ScipyDistribution):
    """A continuous distribution of `scipy.stats`.

    >>> round(Continuous("expon", frozendict(scale=2)).compute_expectation(np.square), 6)
    8.0
    """

    def validate(self) -> None:
        self._validate_family(stats.rv_continuous, "continuous")

    def draw(self, rng: np.random.Generator, n: int) -> Sample:
        # Every value is a separate atom, even if two round to the same double.
        return Sample(
            np.sort(self._draw_values(rng, validate_sample_size(n))), np.ones(n, np.int64)
        )

    def compute_mass(self, first: float, last: float) -> float:
        if self.cdf(first) > 0.5:
            return float(self.sf(first) - self.sf(last))
        return float(self.cdf(last) - self.cdf(first))

    def compute_expectation(self, function: Function) -> float:
        values, weights = self.grid
        return float(weights @ evaluate_function(function, values))

    @cached_property
    def grid(self) -> tuple[Floats, Floats]:
        """Increasing quantiles that extend far into both tails, and the mass around each."""
        tails, widths = compute_tail_grid()
        values = np.concatenate([self.ppf(tails), self.isf(tails[::-1])])
        weights = np.concatenate([widths, widths[::-1]])
        is_finite = np.isfinite(values)  # some quantile functions overflow below 1e-16
        return values[is_finite], weights[is_finite] / weights[is_finite].sum()

    def sf(self, x: ArrayLike) -> Floats:
        return self.frozen.sf(x)

    def ppf(self, probability: Floats) -> Floats:
        return self.frozen.ppf(probability)

    def isf(self, probability: Floats) -> Floats:
        return self.frozen.isf(probability)

    def _draw_values(self, rng: np.random.Generator, n: int) -> Floats:
        return self.frozen.rvs(n, random_state=rng)


class Normal(Continuous):
    """A normal distribution, the usual base measure. It does not import `scipy.stats`.

    Parameters
    ----------
    loc
        The mean.
    scale
        The standard deviation.

    Examples
    --------
    >>> float(Normal(1, 2).cdf(1))
    0.5
    """

    def __init__(self, loc: float = 0.0, scale: float = 1.0) -> None:
        super().__init__("norm", frozendict(loc=loc, scale=scale))

    @property
    def scale(self) -> float:
        return self.parameters["scale"]

    def mean(self) -> float:
        return self.parameters["loc"]

    def cdf(self, x: ArrayLike) -> Floats:
        return ndtr(np.subtract(x, self.mean()) / self.scale)

    def sf(self, x: ArrayLike) -> Floats:
        return ndtr(np.subtract(self.mean(), x) / self.scale)

    def ppf(self, probability: Floats) -> Floats:
        return self.mean() + self.scale * ndtri(probability)

    def isf(self, probability: Floats) -> Floats:
        return self.mean() - self.scale * ndtri(probability)

    def _draw_values(self, rng: np.random.Generator, n: int) -> Floats:
        return rng.normal(self.mean(), self.scale, n)


@dataclass(frozen=True)
class Mixed:
    """(1 − weight)·discrete + weight·continuous."""

    discrete: Distribution
    continuous: Continuous
    weight: float

    def draw(self, rng: np.random.Generator, n: int) -> Sample:
        continuous_count = int(rng.binomial(n, self.weight))
        components = [(self.discrete, n - continuous_count), (self.continuous, continuous_count)]
        return Sample.concatenate(
            [component.draw(rng, size) for component, size in components if size]
        )

    def compute_mass(self, first: float, last: float) -> float:
        return self._average_components(lambda component: component.compute_mass(first, last))

    def cdf(self, x: ArrayLike) -> Floats:
        return self._average_components(lambda component: component.cdf(x))

    def mean(self) -> float:
        return self._average_components(lambda component: component.mean())

    def compute_expectation(self, function: Function) -> float:
        return self._average_components(lambda component: component.compute_expectation(function))

    def _average_components(self, compute_value: Callable[[Distribution], Any]) -> Any:
        components = [(self.discrete, 1 - self.weight), (self.continuous, self.weight)]
        return sum(weight * compute_value(component) for component, weight in components if weight)


def create_continuous(name: str, parameters: Mapping[str, float]) -> Continuous:
    """Return the continuous distribution `name` of `scipy.stats`, without validating it."""
    if name == "norm" and parameters.keys() <= {"loc", "scale"}:
        return Normal(**parameters)
    return Continuous(name, frozendict(parameters))


def evaluate_function(function: Function, values: Floats) -> Floats:
    """Return `function(values)`. Raise `ValueError` unless it is finite and of the same shape."""
    with np.errstate(all="ignore"):  # the error below replaces NumPy's warning
        result = np.asarray(function(values.copy()), dtype=np.float64)
    if result.shape != values.shape:
        raise ValueError(f"function must return the same shape, {values.shape}; got {result.shape}")
    if not np.isfinite(result).all():
        raise ValueError(f"the function is not finite at {values[~np.isfinite(result)][0]:g}")
    return result


def validate_sample_size(n: int, max_size: int = MAX_SAMPLE_SIZE) -> int:
    """Return `n`. Raise `ValueError` if it exceeds `max_size`."""
    if n > max_size:
        raise ValueError(f"n is at most {max_size:,} where every observation is stored; got {n:,}")
    return n


def _sum_over_integers(function: Function, pmf: Callable[[Floats], Floats], centre: float) -> float:
    """Return Σ f(k)·pmf(k): term by term near `centre`, then as an integral in log|k − centre|."""
    direct_term_count = 2**18
    edges = np.floor(np.geomspace(direct_term_count, 1e60, 2**17)) + 0.5
    far_offsets, widths = np.rint((edges[1:] + edges[:-1]) / 2), np.diff(edges)
    points = centre + np.concatenate(
        [-far_offsets[::-1], np.arange(-direct_term_count, direct_term_count + 1), far_offsets]
    )
    with np.errstate(all="ignore"):
        weights = pmf(points) * np.concatenate(
            [widths[::-1], np.ones(2 * direct_term_count + 1), widths]
        )
    has_mass = weights > 0
    terms = weights[has_mass] * evaluate_function(function, points[has_mass])
    is_remote = np.abs(points[has_mass] - centre) > 1e50
    if np.abs(terms[is_remote]).sum() > 1e-6 * np.abs(terms).sum() or not (
        abs(weights[has_mass].sum() - 1) < 1e-5
    ):
        raise ValueError("the true value is infinite, or its series converges too slowly")
    return float(terms.sum())
