"""A sample stored as its distinct values and their counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """The distinct values of a sample, in increasing order, with their positive counts.

    Each entry is a separate atom, even if two entries are equal as doubles: heavy tails give values
    that overflow to infinity. ``np.asarray(sample)`` returns the observations, sorted.

    Examples
    --------
    >>> sample = Sample.from_data([3, 1, 3, 3])
    >>> sample.n, sample.distinct, sample.counts
    (4, 2, array([1, 3]))
    """

    values: NDArray[np.float64]
    counts: NDArray[np.int64]

    @classmethod
    def from_data(cls, data: Self | ArrayLike) -> Self:
        """Count the observations in `data`. A `Sample` is returned unchanged."""
        if isinstance(data, cls):
            return data
        observations = np.asarray(data, dtype=np.float64)
        if observations.ndim != 1 or observations.size == 0:
            raise ValueError(
                f"data must be one-dimensional and not empty; got shape {observations.shape}"
            )
        if not np.isfinite(observations).all():
            raise ValueError("data must be finite; got NaN or an infinity")
        return cls(*np.unique(observations, return_counts=True))

    @classmethod
    def concatenate(cls, samples: Sequence[Self]) -> Self:
        """Combine the atoms of `samples`, keeping atoms with equal values separate."""
        values = np.concatenate([sample.values for sample in samples])
        order = values.argsort(kind="stable")
        return cls(values[order], np.concatenate([sample.counts for sample in samples])[order])

    @classmethod
    def merge(cls, samples: Sequence[Self]) -> Self:
        """Combine the observations of `samples`, with equal values as one atom."""
        combined = cls.concatenate(samples)
        values, starts = np.unique(combined.values, return_index=True)
        return cls(values, np.add.reduceat(combined.counts, starts))

    @property
    def n(self) -> int:
        """The number of observations."""
        return int(self.counts.sum())

    @property
    def distinct(self) -> int:
        """The number of distinct values, K."""
        return self.counts.size

    def __len__(self) -> int:
        return self.n

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(np.repeat(self.values, self.counts), dtype=dtype)
