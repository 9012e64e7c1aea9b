"""A basis: dense blocks, and piecewise linear blocks on a fine grid along each input."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .blocks import Block, DenseBlock, GridBlock, compute_block_slices
from .scaling import Array

_MIN_CELL_COUNT, _MAX_CELL_COUNT = 16, 2048  # along one input
_MAX_TOTAL_CELL_COUNT = 2560
_ROW_CHUNK_SIZE = 2048


@dataclass(frozen=True)
class Grid:
    """`cell_count` equal cells on [0, 1] along each of the scaled inputs `axes`.

    Every `GridBlock` is a combination of the grid's hat functions. So sums over the data of the
    hats' products suffice to fit any such block, without another pass over the rows.
    """

    axes: tuple[int, ...]
    cell_count: int

    @classmethod
    def from_inputs(cls, scaled: Array) -> Self:
        """Return a grid along each input with over two values, finer than the rows if possible."""
        axes = np.flatnonzero(((scaled > 1e-12) & (scaled < 1 - 1e-12)).any(axis=0)).tolist()
        count = min(
            2 * max(len(scaled), 128), _MAX_CELL_COUNT, _MAX_TOTAL_CELL_COUNT / (len(axes) or 1)
        )
        return cls(tuple(axes), max(2 ** int(math.log2(count)), _MIN_CELL_COUNT))

    @property
    def knot_count(self) -> int:
        return len(self.axes) * (self.cell_count + 1)

    def get_knots(self, axis: int) -> slice:
        """Return the indices of the knots along input `axis`."""
        start = self.axes.index(axis) * (self.cell_count + 1)
        return slice(start, start + self.cell_count + 1)

    def locate(self, scaled: Array) -> tuple[NDArray[np.int32], Array]:
        """Return the cell of each value of `scaled`, and the fraction of it that lies below."""
        positions = np.clip(scaled, 0, 1) * self.cell_count
        cells = np.minimum(positions.astype(np.int32), self.cell_count - 1)
        return cells, positions - cells

    def evaluate_hats(self, scaled: Array) -> csr_array:
        """Return the hat functions at each row of `scaled`, constant beyond [0, 1]."""
        cells, fractions = self.locate(scaled[:, self.axes])
        cells += (self.cell_count + 1) * np.arange(len(self.axes), dtype=np.int32)
        values = np.stack([1 - fractions, fractions], axis=2).ravel()
        knots = np.stack([cells, cells + 1], axis=2).ravel()
        row_starts = 2 * len(self.axes) * np.arange(len(scaled) + 1)
        return csr_array((values, knots, row_starts), shape=(len(scaled), self.knot_count))

    def interpolate(self, table: Array, scaled: Array) -> Array:
        """Return ``evaluate_hats(scaled) @ table``."""
        if table.ndim > 1:
            return self.evaluate_hats(scaled) @ table
        cells, fractions = self.locate(scaled.T[list(self.axes)])
        cells += (self.cell_count + 1) * np.arange(len(self.axes), dtype=np.int32)[:, None]
        lower = table.take(cells)
        return np.sum(lower + (table.take(cells + 1) - lower) * fractions, axis=0)


@dataclass(frozen=True, eq=False)
class Basis:
    """Functions of the scaled inputs: those of `dense_blocks`, then those of `grid_blocks`."""

    grid: Grid
    dense_blocks: tuple[DenseBlock, ...]
    grid_blocks: tuple[GridBlock, ...] = ()

    @classmethod
    def from_blocks(cls, grid: Grid, blocks: Iterable[Block]) -> Self:
        blocks = list(blocks)
        return cls(
            grid,
            tuple(block for block in blocks if isinstance(block, DenseBlock)),
            tuple(block for block in blocks if isinstance(block, GridBlock)),
        )

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (*self.dense_blocks, *self.grid_blocks)

    @cached_property
    def columns(self) -> dict[Block, slice]:
        """The columns of each block in the design matrix."""
        return dict(zip(self.blocks, compute_block_slices(self.blocks), strict=True))

    @property
    def dense_count(self) -> int:
        return sum(map(len, self.dense_blocks))

    def evaluate_dense(self, scaled: Array) -> Array:
        return np.hstack([block.functions(scaled) for block in self.dense_blocks], dtype=np.float64)

    def evaluate(self, scaled: Array) -> Array:
        """Return the design matrix, with a row for each row of `scaled`."""
        columns = [self.evaluate_dense(scaled)]
        for block in self.grid_blocks:
            cells, fractions = self.grid.locate(scaled[:, block.axis])
            lower = block.values[cells]
            columns.append(lower + (block.values[cells + 1] - lower) * fractions[:, None])
        return np.hstack(columns)

    def tabulate(self, weights: Array) -> Array:
        """Return the grid blocks' part of ``design @ weights`` at each knot."""
        values = np.zeros((self.grid.knot_count, *weights.shape[1:]))
        for block in self.grid_blocks:
            values[self.grid.get_knots(block.axis)] += block.values @ weights[self.columns[block]]
        return values

    def iterate_products(self, scaled: Array, weights: Array) -> Iterator[Array]:
        """Yield ``design @ weights`` for consecutive chunks of the rows of `scaled`."""
        if weights.ndim == 2 and len(scaled) <= min(weights.shape[1] * 16, _ROW_CHUNK_SIZE):
            yield self.evaluate(scaled) @ weights
            return
        table, dense_weights = self.tabulate(weights), weights[: self.dense_count]
        for rows in iterate_chunks(len(scaled)):
            values = self.evaluate_dense(scaled[rows]) @ dense_weights
            values += self.grid.interpolate(table, scaled[rows])
            yield values

    def multiply(self, scaled: Array, weights: Array) -> Array:
        """Return ``design @ weights``, where `design` holds the functions at `scaled`."""
        return np.concatenate(list(self.iterate_products(scaled, weights)))

    def compute_sd(self, scaled: Array, root: Array) -> Array:
        """Return the function's sd at `scaled` if its weights have covariance ``root @ root.T``."""
        chunks = self.iterate_products(scaled, root)
        return np.sqrt(np.concatenate([np.vecdot(values, values) for values in chunks]))


def iterate_chunks(row_count: int, size: int = _ROW_CHUNK_SIZE) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, row_count, size))
