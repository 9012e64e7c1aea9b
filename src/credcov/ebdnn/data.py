"""Regression data, and the regression functions of Franssen (2023)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

type RegressionFunction = Callable[[NDArray[np.float64]], NDArray[np.float64]]
"""Maps points of shape (points, d) to values of shape (points,)."""

_TABLE_STEPS = 2**16
MAX_TERMS = 4096  # the last term then still has 32 table steps in a period


@dataclass(frozen=True, eq=False)
class RegressionData:
    """Covariates and responses, with a row per observation.

    Parameters
    ----------
    x : ndarray of shape (n, d)
    y : ndarray of shape (n,)

    Examples
    --------
    >>> data = RegressionData(np.zeros((5, 2)), np.arange(5.0))
    >>> data.dimension, [len(half) for half in data.halves()]
    (2, [2, 3])
    """

    x: NDArray[np.float64]
    y: NDArray[np.float64]

    def __post_init__(self) -> None:
        if self.x.ndim != 2 or self.y.shape != self.x.shape[:1]:
            raise ValueError(
                f"x and y must have shapes (n, d) and (n,); got {self.x.shape} and {self.y.shape}"
            )

    @classmethod
    def from_pair(cls, data: object) -> "RegressionData":
        """Convert a pair (x, y), whose x may have shape (n,). An instance is returned as it is.

        >>> RegressionData.from_pair(([0.1, 0.5, 0.9], [1, 0, 1])).x.shape
        (3, 1)
        """
        if isinstance(data, cls):
            return data
        if not (isinstance(data, tuple | list) and len(data) == 2):
            raise TypeError(f"regression data must be a pair (x, y), not {type(data).__name__}")
        x, y = (np.asarray(part, dtype=np.float64) for part in data)
        return cls(x[:, None] if x.ndim == 1 else x, y)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | NDArray[np.integer | np.bool]) -> "RegressionData":
        return RegressionData(self.x[rows], self.y[rows])

    @property
    def dimension(self) -> int:
        return self.x.shape[1]

    def halves(self) -> tuple["RegressionData", "RegressionData"]:
        """Return the first ⌊n/2⌋ rows, and the others."""
        return self[: len(self) // 2], self[len(self) // 2 :]


@dataclass(frozen=True)
class CosineSeries:
    """f(x) = Σᵢ sin(i^phase_power) cos(π(i − ½)x) / i^decay, for x in [0, 1].

    Powers 1 and 2 give f₁ and f₂ of Franssen (2023), section 6.3.2. The series is summed once,
    by a fast Fourier transform, at the multiples of 2⁻¹⁶ and interpolated linearly between
    them. For f₁ and f₂ that is within 10⁻⁵ of the sum.

    Parameters
    ----------
    phase_power : float
        The power of i in the sine.
    decay : float
        The power of i in the denominator.
    terms : int
        The number of terms, from 1 to 4,096.

    Examples
    --------
    >>> CosineSeries(phase_power=1)([[0.0], [0.5]]).round(4)
    array([1.0506, 0.2602])
    """

    phase_power: float = 1
    decay: float = 1.5
    terms: int = 1000

    def __post_init__(self) -> None:
        if not 1 <= self.terms <= MAX_TERMS:
            raise ValueError(f"terms must be between 1 and {MAX_TERMS}; got {self.terms}")

    @property
    def coefficients(self) -> NDArray[np.float64]:
        index = np.arange(1.0, self.terms + 1)
        return np.sin(index**self.phase_power) / index**self.decay

    def __call__(self, x: ArrayLike) -> NDArray[np.float64]:
        """Return the values at points of shape (points, 1) or (points,)."""
        x = np.asarray(x, dtype=np.float64)
        position = x.reshape(len(x)) * _TABLE_STEPS
        if len(x) and not 0 <= position.min() <= position.max() <= _TABLE_STEPS:
            raise ValueError("the cosine series is tabulated on [0, 1] only")
        values, increments = _tabulate_series(self)
        index = position.astype(np.intp)
        position -= index
        position *= increments.take(index)
        position += values.take(index)
        return position


@cache
def _tabulate_series(series: CosineSeries) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    # On [0, 4], term i makes 2i − 1 whole periods.
    spectrum = np.zeros(2 * series.terms)
    spectrum[1::2] = series.coefficients
    values = np.fft.rfft(spectrum, 4 * _TABLE_STEPS).real[: _TABLE_STEPS + 2]
    return values[:-1].copy(), np.diff(values)


def generate_unit_points(dimension: int, count: int = 513) -> NDArray[np.float64]:
    """Return `count` points of [0, 1]^dimension on which to take norms, one in each row.

    They are equally spaced in one dimension, and a low-discrepancy Kronecker sequence in more.
    """
    if dimension == 1:
        return np.linspace(0, 1, count)[:, None]
    ratio = 2.0  # converges to the root of r^(d+1) = r + 1, which generalises the golden ratio
    for _ in range(64):
        ratio = (1 + ratio) ** (1 / (dimension + 1))
    steps = ratio ** -np.arange(1.0, dimension + 1)
    return (0.5 + np.arange(count, dtype=np.float64)[:, None] * steps) % 1
