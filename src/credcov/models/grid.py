"""Posteriors on finitely many states or cells, and the total variation between two."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from credcov.core.sets import Interval
from credcov.models.checks import Floats, require_probability, validate_column

MIN_LOG_WEIGHT = -600.0  # exp() of anything much lower is subnormal, which is slow


def normalise_log_weights(log_weight: Floats) -> Floats:
    """Return masses proportional to exp(log_weight), adding up to 1."""
    if not math.isfinite(maximum := log_weight.max()):
        raise ValueError(f"cannot normalise log weights whose largest is {maximum}")
    weight = np.exp(np.maximum(log_weight - maximum, MIN_LOG_WEIGHT))
    return weight / weight.sum()


def compute_log_sum_exp(log_weight: Floats) -> float:
    """Return log Σ exp(log_weight), with less overhead than `scipy.special.logsumexp`."""
    maximum = log_weight.max()
    return float(maximum + np.log(np.exp(np.maximum(log_weight - maximum, MIN_LOG_WEIGHT)).sum()))


def compute_midpoints(edges: Floats) -> Floats:
    """Return the centre of each cell."""
    return (edges[1:] + edges[:-1]) / 2


def total_variation(first: ArrayLike, second: ArrayLike) -> float:
    """Return the total variation distance 1 − Σ min(p, q) between two sets of cell masses.

    One of the two distributions may have mass outside the cells.

    Parameters
    ----------
    first, second
        The masses of the same cells under two distributions.

    Returns
    -------
    float
        The distance, from 0 to 1.

    Examples
    --------
    >>> total_variation([0.5, 0.5], [0.25, 0.5])
    0.25
    """
    first, second = validate_column(first, "first"), validate_column(second, "second")
    if first.size != second.size:
        raise ValueError(f"first has {first.size} cells but second has {second.size}")
    return max(0.0, 1 - float(np.minimum(first, second).sum()))


@dataclass(frozen=True)
class GridPosterior:
    """A posterior of one real parameter, uniform within each cell between `edges`.

    Parameters
    ----------
    edges
        The increasing limits of the cells.
    mass
        The posterior mass of each cell.

    Examples
    --------
    >>> edges = np.linspace(-8, 8, 4001)
    >>> posterior = GridPosterior.from_log_density(edges, -compute_midpoints(edges) ** 2 / 2)
    >>> round(posterior.interval(0.95).upper, 2)
    1.96
    """

    edges: Floats
    mass: Floats

    @classmethod
    def from_log_density(cls, edges: Floats, log_density: Floats) -> Self:
        """Apply the midpoint rule to an unnormalised log density at the cells' centres."""
        widths = np.diff(edges)
        if widths.shape != np.shape(log_density) or not (widths > 0).all():
            raise ValueError("edges must increase, and have one more entry than log_density")
        return cls(edges, normalise_log_weights(log_density + np.log(widths)))

    @property
    def density(self) -> Floats:
        """The density in each cell."""
        return self.mass / np.diff(self.edges)

    @property
    def mean(self) -> float:
        """The posterior mean."""
        return float(compute_midpoints(self.edges) @ self.mass)

    def quantile(self, probability: float) -> float:
        """Return the value below which the posterior has mass `probability`."""
        require_probability(probability=probability)
        total = self.mass.cumsum()
        target = probability * total[-1]
        cell = total.searchsorted(target)
        left, right = self.edges[cell : cell + 2]
        return float(right - (right - left) * (total[cell] - target) / self.mass[cell])

    def interval(self, level: float = 0.95) -> Interval:
        """Return the equal-tailed credible interval."""
        require_probability(level=level)
        return Interval(self.quantile((1 - level) / 2), self.quantile((1 + level) / 2))
