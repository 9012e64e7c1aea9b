"""Replacing a distribution on many points by one on few, for integrating smooth functions."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

type Floats = NDArray[np.float64]

_BIN_COUNT = 96  # for each of three binnings: by value, by rank, and geometric from the ends


def compress_points(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return a few hundred weighted points that keep the first three moments of each bin.

    `values` increase and `weights` are positive. The bins are short in value and in rank, and
    shrink to single points at both ends. Each is replaced by its two-point Gauss rule.

    >>> points, weights = compress_points(np.arange(10_000.0), np.ones(10_000))
    >>> points.size < 600, round(weights @ points**3)
    (True, 2499500025000000)
    """
    size = values.size
    if size <= 6 * _BIN_COUNT:
        return values, weights
    from_ends = np.geomspace(1, size / 2, _BIN_COUNT // 2).astype(np.intp)
    by_rank = np.arange(_BIN_COUNT) * size // _BIN_COUNT
    by_value = values.searchsorted(np.linspace(values[0], values[-1], _BIN_COUNT, endpoint=False))
    starts = np.unique(np.concatenate([from_ends, size - from_ends, by_rank, by_value]))

    mass = np.add.reduceat(weights, starts)
    mean = np.add.reduceat(weights * values, starts) / mass
    deviation = values - np.repeat(mean, np.diff(starts, append=size))
    power = weights * deviation * deviation
    sd = np.sqrt(np.add.reduceat(power, starts) / mass)
    power *= deviation
    skewness = np.add.reduceat(power, starts) / np.maximum(mass * sd**3, np.finfo(float).tiny)
    # The standardised points are -1/r and r, where r - 1/r is the skewness.
    upper_point = np.exp(np.arcsinh(skewness / 2))
    points = np.concatenate([mean - sd / upper_point, mean + sd * upper_point])
    point_weights = np.concatenate([mass * upper_point**2, mass]) / np.tile(1 + upper_point**2, 2)
    return points.clip(values[0], values[-1]), point_weights


@cache
def compute_tail_grid() -> tuple[Floats, Floats]:
    """Return probabilities up to ½, densest near 0, and the widths of the cells around them."""
    edges = np.linspace(-np.arcsinh(70.0), 0.0, 2**17 + 1)
    middles = (edges[1:] + edges[:-1]) / 2
    return np.asarray(expit(np.sinh(middles)), np.float64), np.diff(expit(np.sinh(edges)))
