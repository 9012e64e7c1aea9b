"""The rows of a regression with their noise model, and their sufficient statistics."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array

from .basis import Basis, Grid
from .blocks import Block, DenseBlock, GridBlock
from .dependence import Dependence
from .evidence import MIN_NOISE_VARIANCE, Sums
from .scaling import Array

_CHUNK_SIZE = 2**21  # entries of a design matrix that are held at a time


class _DenseSums(NamedTuple):
    """DᵀQD and HᵀQD, where D holds the dense blocks and y, and H the hats."""

    gram: Array
    hat_cross: Array


@dataclass(frozen=True, eq=False)
class Rows:
    """Data whose noise has covariance σ²Q⁻¹, for a known precision matrix Q.

    `relative_sd` is each row's noise sd over σ, and `dependence` gives the correlations.
    """

    scaled: Array
    y: Array
    grid: Grid
    relative_sd: Array
    dependence: Dependence | None = None
    min_noise_variance: float = MIN_NOISE_VARIANCE
    _dense_sums: dict[tuple[DenseBlock, ...], _DenseSums] = field(default_factory=dict, init=False)
    _block_grams: dict[tuple[Block, Block], Array] = field(default_factory=dict, init=False)
    _hat_crosses: dict[Block, Array] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def log_determinant(self) -> float:
        """Of the covariance matrix Q⁻¹."""
        correlation = self.dependence.log_determinant if self.dependence else 0.0
        return 2 * float(np.log(self.relative_sd).sum()) + correlation

    @cached_property
    def hat_gram(self) -> csr_array:
        """HᵀQH, where H holds the grid's hat functions at the rows."""
        gram = csr_array((self.grid.knot_count,) * 2)
        for sign, operator, rows in self._iterate_factors(2 * len(self.grid.axes) + 1):
            hats = self.grid.evaluate_hats(self.scaled[rows])
            gram += sign * (hats.T @ (operator.T @ (operator @ hats)))
        return gram

    @cached_property
    def axis_grams(self) -> dict[int, csr_array]:
        """The diagonal block of `hat_gram` for each axis."""
        return {axis: gram[self.grid.get_knots(axis)] for axis, gram in self._hat_columns.items()}

    def compute_hat_cross(self, basis: Basis) -> tuple[Array, Array]:
        """Return HᵀQΦ and HᵀQy, where Φ is the design matrix of `basis`."""
        dense = self._get_dense_sums(basis).hat_cross
        crosses = map(self._get_hat_cross, basis.grid_blocks)
        return np.hstack([dense[:, :-1], *crosses]), dense[:, -1]

    def compute_sums(self, basis: Basis) -> Sums:
        dense, count = self._get_dense_sums(basis), basis.dense_count
        size = sum(map(len, basis.blocks))
        gram, cross = np.empty((size, size)), np.empty(size)
        gram[:count, :count], cross[:count] = dense.gram[:-1, :-1], dense.gram[-1, :-1]
        for index, block in enumerate(basis.grid_blocks):
            columns = basis.columns[block]
            with_dense = block.values.T @ dense.hat_cross[self.grid.get_knots(block.axis)]
            with_grid = (self._get_block_gram(block, b) for b in basis.grid_blocks[: index + 1])
            lower, cross[columns] = np.hstack([with_dense[:, :-1], *with_grid]), with_dense[:, -1]
            gram[columns, : columns.stop], gram[: columns.stop, columns] = lower, lower.T
        return Sums(gram, cross, float(dense.gram[-1, -1]), len(self), self.min_noise_variance)

    def apply_precision(self, values: Array) -> Array:
        """Return ``Q @ values``."""
        return np.sum([sign * ((factor @ values) @ factor) for sign, factor in self._factors], 0)

    @cached_property
    def _factors(self) -> list[tuple[int, csr_array]]:
        """Signs and sparse matrices F, such that Q = Σ sign·FᵀF."""
        scale = csr_array(diags_array(1 / self.relative_sd))
        if self.dependence is None:
            return [(1, scale)]
        return [(sign, factor @ scale) for sign, factor in self.dependence.compute_factors()]

    def _iterate_factors(self, width: int) -> Iterator[tuple[int, csr_array, NDArray | slice]]:
        """Yield chunks of `_factors`, each with the data rows that its columns stand for."""
        for sign, factor in self._factors:
            if factor.nnz * width <= _CHUNK_SIZE:
                yield sign, factor, slice(None)
                continue
            starts = np.searchsorted(factor.indptr, range(0, factor.nnz, _CHUNK_SIZE // width))
            for start, stop in pairwise(np.union1d(starts, factor.shape[0])):
                chunk = factor[start:stop]
                rows, columns = np.unique(chunk.indices, return_inverse=True)
                yield sign, csr_array((chunk.data, columns, chunk.indptr)), rows

    def _get_hat_cross(self, block: GridBlock) -> Array:
        if block not in self._hat_crosses:
            self._hat_crosses[block] = self._hat_columns[block.axis] @ block.values
        return self._hat_crosses[block]

    def _get_block_gram(self, first: GridBlock, second: GridBlock) -> Array:
        if (first, second) not in self._block_grams:
            hat_cross = self._get_hat_cross(second)[self.grid.get_knots(first.axis)]
            self._block_grams[first, second] = first.values.T @ hat_cross
        return self._block_grams[first, second]

    @cached_property
    def _hat_columns(self) -> dict[int, csr_array]:
        return {axis: self.hat_gram[:, self.grid.get_knots(axis)] for axis in self.grid.axes}

    def _get_dense_sums(self, basis: Basis) -> _DenseSums:
        if basis.dense_blocks not in self._dense_sums:
            width = basis.dense_count + 1
            gram, hat_cross = np.zeros((width, width)), np.zeros((self.grid.knot_count, width))
            for sign, operator, rows in self._iterate_factors(width + 2 * len(self.grid.axes)):
                scaled = self.scaled[rows]
                values = operator @ np.column_stack([basis.evaluate_dense(scaled), self.y[rows]])
                gram += sign * (values.T @ values)
                hat_cross += sign * (self.grid.evaluate_hats(scaled).T @ (operator.T @ values))
            self._dense_sums[basis.dense_blocks] = _DenseSums(gram, hat_cross)
        return self._dense_sums[basis.dense_blocks]
