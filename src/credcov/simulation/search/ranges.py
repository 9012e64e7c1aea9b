"""The range of a searched setting, and its map to the unit interval."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]

_RESOLUTION_DIGITS = 4  # a continuous range has at least 10**4 values


@dataclass(frozen=True)
class SearchRange:
    """The values from `low` to `high`, both included; with a `step`, only `low + k * step`.

    Values are rounded to a few decimals. They are then short to print, and rounding errors in
    a search's arithmetic do not change the cells that it requests.
    """

    low: float
    high: float
    step: float | None = None
    log_scale: bool = False

    def to_unit(self, values: ArrayLike) -> Floats:
        """Map `values` to coordinates in [0, 1]."""
        scale = np.log if self.log_scale else np.asarray
        return (scale(values) - scale(self.low)) / (scale(self.high) - scale(self.low))

    def from_unit(self, coordinates: ArrayLike) -> Floats:
        """Map `coordinates`, clipped to [0, 1], to the nearest values of the range."""
        unit = np.clip(coordinates, 0.0, 1.0)
        if self.log_scale:
            values = self.low * (self.high / self.low) ** unit
            widths = np.minimum(values, self.high - self.low)
        else:
            widths = np.asarray(self.high - self.low)
            values = self.low + widths * unit
        if self.step is not None:
            last_index = math.floor((self.high - self.low) / self.step + 1e-9)
            indices = np.minimum(np.rint((values - self.low) / self.step), last_index)
            values, widths = self.low + indices * self.step, np.asarray(self.step * 1e-6)
        factors = 10.0 ** np.maximum(_RESOLUTION_DIGITS - np.floor(np.log10(widths)), 0)
        rounded = np.clip(np.rint(values * factors) / factors, self.low, self.high)
        if self.step is None:
            rounded = np.select([unit == 0, unit == 1], [self.low, self.high], rounded)
        return rounded + 0.0  # without negative zeros

    def shift(self, value: float, step_count: int) -> float:
        """Return the value `step_count` steps from `value`; an infinite `value` is unchanged."""
        if math.isinf(value) or self.step is None:
            return value
        return float(self.from_unit(self.to_unit(value + step_count * self.step)))

    def to_setting(self, value: float) -> float:
        """Return `value` as an `int` if the range holds only integers, or else as a `float`."""
        if self.step is not None and self.step % 1 == 0 and self.low % 1 == 0:
            return round(value)
        return float(value)
