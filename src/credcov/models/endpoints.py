"""The endpoints of a density's support (Kleijn 2018, statements 52, 71 and 72).

The prior is flat on endpoints θ₁ < θ₂ less than a given width apart. Between them the density is a
histogram of K equal bins with Dirichlet weights. With r the range of the data, t₁ = min X − θ₁ and
t₂ = θ₂ − max X, the posterior is proportional to (r + t₁ + t₂)^(−n) Π_k Γ(a + n_k), where n_k
are the bin counts and a is the Dirichlet parameter.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from scipy.special import gammaln

from credcov.core.sets import Interval
from credcov.models.checks import (
    Floats,
    Integers,
    require_at_most,
    require_positive,
    require_probability,
    validate_column,
)
from credcov.models.grid import GridPosterior, compute_midpoints, normalise_log_weights

MAX_CELL_COUNT = 1000
MAX_BIN_COUNT = 1000


@dataclass(frozen=True)
class EndpointPosterior:
    """The marginal posteriors of the gaps below the `smallest` and above the `largest` value."""

    smallest: float
    largest: float
    gap_below: GridPosterior
    gap_above: GridPosterior

    def lower_endpoint(self, level: float = 0.95) -> Interval:
        """Return the credible interval for θ₁ that ends at the smallest observation."""
        return Interval(self.smallest - self.gap_below.quantile(level), self.smallest)

    def upper_endpoint(self, level: float = 0.95) -> Interval:
        """Return the credible interval for θ₂ that starts at the largest observation."""
        return Interval(self.largest, self.largest + self.gap_above.quantile(level))


@njit(cache=True)
def _compute_histogram_log_evidence(
    x: Floats, bucket_offsets: Integers, gaps: Floats, bins: int, table: Floats
) -> Floats:
    """Return Σ_k table[n_k] for each pair of gaps, for sorted x from 0 to 1 and a final infinity.

    bucket_offsets[b] counts the x below the b-th of equal buckets, which avoids a binary search.
    """
    n, buckets = x.size - 1, bucket_offsets.size - 1
    result = np.empty((gaps.size, gaps.size))
    for i in range(gaps.size):
        for j in range(gaps.size):
            width = (1 + gaps[i] + gaps[j]) / bins
            total, previous = 0.0, 0
            for k in range(1, bins):
                edge = k * width - gaps[i]
                below = bucket_offsets[int(min(max(edge, 0.0), 1.0) * buckets)]
                while x[below] < edge:
                    below += 1
                total += table[below - previous]
                previous = below
            result[i, j] = total + table[n - previous]
    return result


def endpoint_posterior(
    x: ArrayLike,
    max_width: float,
    *,
    bins: int | None = None,
    dirichlet: float = 4.0,
    cells: int = 100,
) -> EndpointPosterior:
    """Return the posterior of both endpoints of the support, by the midpoint rule.

    The bounds need a density that stays away from 0 at its endpoints. Where it falls to 0, as
    Beta(2, 2) does, they miss more often than not.

    Parameters
    ----------
    x
        At least 3 observations, not all equal and not rounded.
    max_width
        The widest support that the prior allows.
    bins
        The number of bins K, by default ⌈n^(1/3)⌉. With 1 the density is taken to be uniform.
    dirichlet
        The prior weight of each bin. At 1 an empty edge bin stays plausible, and bounds are wide.
    cells
        The number of grid cells for each gap. They widen geometrically away from the data.

    Returns
    -------
    EndpointPosterior
        Its `lower_endpoint(level)` and `upper_endpoint(level)` are one-sided credible intervals.

    Examples
    --------
    >>> posterior = endpoint_posterior(np.linspace(0, 1, 20), max_width=3, bins=1)
    >>> round(posterior.lower_endpoint().lower, 3)
    -0.181
    """
    x = np.sort(validate_column(x, "x", min_size=3))
    n, span = x.size, float(x[-1] - x[0])
    bins = math.ceil(math.cbrt(n - 0.5)) if bins is None else bins
    require_positive(max_width=max_width, bins=bins, dirichlet=dirichlet, cells=cells)
    require_at_most(MAX_CELL_COUNT, cells, "cells")
    require_at_most(MAX_BIN_COUNT, bins, "bins")
    if not 0 < span < max_width:
        raise ValueError(f"the range of x, {span:g}, must be above 0 and below {max_width = :g}")

    max_total_gap = max_width / span - 1  # lengths are in units of the range from here on
    edges = np.expm1(np.linspace(0, math.log1p(n * max_total_gap), cells + 1)) / n
    gaps, log_widths = compute_midpoints(edges), np.log(np.diff(edges))
    total_gap = gaps[:, np.newaxis] + gaps
    log_mass = log_widths[:, np.newaxis] + log_widths - n * np.log(1 + total_gap)
    if bins > 1:
        scaled, buckets = (x - x[0]) / span, 8 * n
        bucket_counts = np.bincount((scaled * buckets).astype(np.int64))
        table = gammaln(dirichlet + np.arange(n + 1))
        bucket_offsets = bucket_counts.cumsum() - bucket_counts
        log_mass += _compute_histogram_log_evidence(
            np.append(scaled, np.inf), bucket_offsets, gaps, bins, table
        )
    log_mass[total_gap >= max_total_gap * (1 + 1e-9)] = -np.inf
    mass = normalise_log_weights(log_mass)
    below, above = (
        GridPosterior(span * edges, mass.sum(axis=summed_axis)) for summed_axis in (1, 0)
    )
    return EndpointPosterior(float(x[0]), float(x[-1]), below, above)


def compute_uniform_coverage(n: int, level: float = 0.95) -> float:
    """Return the coverage 1 − α^((n − 1)/(n − 2)) for uniform data, one bin and no `max_width`.

    Examples
    --------
    >>> round(compute_uniform_coverage(10), 6)
    0.965617
    """
    require_probability(level=level)
    if n < 3:
        raise ValueError(f"n must be at least 3, not {n}")
    return 1 - (1 - level) ** ((n - 1) / (n - 2))
