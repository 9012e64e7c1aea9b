"""Transformations that remove the units and the long tails of the data."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]

_MAX_UNIFORM_DISTANCE = 0.3  # Kolmogorov distance from the uniform law that needs no warp
_LEVELS = np.linspace(0, 1, 33)
_RATES = np.ldexp(np.ones(60), np.arange(1, 61))


@dataclass(frozen=True, eq=False)
class InputScale:
    """Maps the range of each column to [0, 1] by asinh(rate·(x − origin)), or linearly at rate 0.

    Without the warp, a skewed input or one outlier would leave few basis functions near the data.
    `origin` and `rate` apply after the linear map of `minimum` to 0 and `minimum + extent` to 1.
    """

    minimum: Array
    extent: Array
    origin: Array
    rate: Array

    @classmethod
    def from_values(cls, x: Array) -> Self:
        minimum, extent = x.min(axis=0), np.ptp(x, axis=0)
        extent = np.where(extent > 0, extent, 1.0)
        origin, rate = np.transpose([_select_warp(column) for column in ((x - minimum) / extent).T])
        return cls(minimum, extent, origin, rate)

    def __call__(self, x: Array) -> Array:
        scaled, warped = (x - self.minimum) / self.extent, self.rate > 0
        scaled[:, warped] = _warp(scaled[:, warped], self.origin[warped], self.rate[warped])
        return scaled

    def invert(self, scaled: Array) -> Array:
        linear, warped = scaled.copy(), self.rate > 0
        linear[:, warped] = self.unwarp(scaled) + self.origin[warped]
        return self.minimum + self.extent * linear

    def unwarp(self, scaled: Array) -> Array:
        """Return the warped columns of `scaled` on the linear scale, with `origin` at 0."""
        warped = self.rate > 0
        origin, rate = self.origin[warped], self.rate[warped]
        lower, upper = np.arcsinh(-rate * origin), np.arcsinh(rate * (1 - origin))
        return np.sinh(lower + (upper - lower) * scaled[:, warped]) / rate


def measure_extrapolation(scaled: Array) -> Array:
    """Return the distance of each row of `scaled` from the unit cube, in the maximum norm."""
    return np.maximum(np.abs(scaled - 0.5).max(axis=1) - 0.5, 0)


def standardise_unit_interval(scaled: Array) -> Array:
    """Return `scaled` with mean 0 and variance 1 if it is uniform on [0, 1]."""
    return (scaled - 0.5) * math.sqrt(12)


def compute_binary_unit(values: Array) -> float:
    """Return a power of two near max |values|, in which squares neither overflow nor underflow."""
    return math.ldexp(0.5, math.frexp(np.abs(values).max())[1])


def _warp(linear: Array, origin: Array, rate: Array) -> Array:
    lower, upper = np.arcsinh(-rate * origin), np.arcsinh(rate * (1 - origin))
    return (np.arcsinh(rate * (linear - origin)) - lower) / (upper - lower)


def _select_warp(column: Array) -> tuple[float, float]:
    """Return the origin and the lowest rate that make the distinct values nearly uniform."""
    quantiles = np.quantile(np.unique(column), _LEVELS)
    if np.ptp(quantiles) == 0 or np.abs(quantiles - _LEVELS).max() <= _MAX_UNIFORM_DISTANCE:
        return 0.0, 0.0
    origins = np.quantile(quantiles, [0, 0.5, 1])
    warped = _warp(quantiles, origins[:, None], _RATES[:, None, None])
    distances = np.abs(warped - _LEVELS).max(axis=2)
    rate_index = np.maximum(distances.min(axis=1), _MAX_UNIFORM_DISTANCE / 2).round(6).argmin()
    return float(origins[distances[rate_index].argmin()]), float(_RATES[rate_index])
