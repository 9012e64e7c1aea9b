"""Score statistics for further functions of one input, given a fitted model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from .scaling import Array


@dataclass(frozen=True, eq=False)
class AxisScores:
    """What the data say about further functions of input `axis`.

    With Σ the covariance of y and H the hats along `axis`, `scores` is HᵀΣ⁻¹y, and HᵀΣ⁻¹H is
    ``gram - explained @ explained.T``.
    """

    axis: int
    gram: csr_array
    explained: Array
    scores: Array

    @property
    def cell_count(self) -> int:
        return len(self.scores) - 1

    def project(self, values: Array) -> tuple[Array, Array]:
        """Return ZᵀΣ⁻¹Z and ZᵀΣ⁻¹y for the functions Z that have `values` at the knots."""
        explained = values.T @ self.explained
        return values.T @ (self.gram @ values) - explained @ explained.T, self.scores @ values

    @cached_property
    def steps(self) -> tuple[Array, Array, Array]:
        """zᵀΣ⁻¹y, zᵀΣ⁻¹z and zᵀ`explained` for each step z that falls from 1 to 0 in one cell."""
        # The step in cell k is the sum of the hats up to knot k.
        rows = np.repeat(np.arange(len(self.scores)), np.diff(self.gram.indptr))
        totals = np.bincount(np.maximum(rows, self.gram.indices), self.gram.data, len(self.scores))
        explained, totals = np.cumsum(self.explained[:-1], axis=0), np.cumsum(totals[:-1])
        information = np.maximum(totals - np.vecdot(explained, explained), 1e-9 * totals.max())
        return np.cumsum(self.scores[:-1]), information, explained
