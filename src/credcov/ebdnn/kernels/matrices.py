"""Small single-precision matrices whose rows are padded to whole vectors.

Kernels read and write a row up to the end of its last vector, so they never handle a remainder.
Every product adds its terms in increasing order, so skipping a zero term changes no bit.
"""

# mypy: allow-untyped-defs

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import uintp  # an unsigned index skips the test for a negative one
from numpy.typing import NDArray

from .compiling import compile_entry_point, compile_inner
from .vectors import (
    LANES,
    REGISTER_LANES,
    broadcast,
    define_constructors,
    fma,
    get_positive_mask,
    insert_fence,
    load,
    maximum,
    prefetch,
    store,
    transpose_tile,
)

type Floats = NDArray[np.float32]
type Indices = NDArray[np.intp]

CACHE_LINE_LENGTH = 16  # in numbers
_TILE_ROW_COUNT = 6
_TERM_CHUNK_SIZE = 128  # this many vectors of `right` fit in the L1 cache
_MASK_BIT_COUNT = 64
ROW_CHUNK_SIZE = _MASK_BIT_COUNT // 2


def pad_size(size: int) -> int:
    """Round `size` up to whole vectors, on any processor."""
    return -(-size // 32) * 32


def compute_row_stride(size: int) -> int:
    """Round `size` up to pairs of vectors. An odd number of cache lines avoids conflict misses."""
    return -(-size // (2 * LANES)) * 2 * LANES + CACHE_LINE_LENGTH


def allocate_aligned(*shape: int) -> Floats:
    """Return zeros that start on a cache line, so that no load straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + CACHE_LINE_LENGTH, np.float32)
    offset = -memory.ctypes.data // memory.itemsize % CACHE_LINE_LENGTH
    return memory[offset : offset + size].reshape(shape)


@compile_inner
def clear(matrix, row_count, column_count):
    for row in range(row_count):
        for c in range(0, column_count, LANES):
            store(matrix, row, c, broadcast(0))


@compile_inner
def transpose(source, target, row_count, column_count):
    for row in range(0, row_count, REGISTER_LANES):
        for column in range(0, column_count, 4):
            transpose_tile(source, target, row, column)


@compile_inner
def multiply_add(out, left, right, rows, terms, column_count):
    """Add ``left[rows][:, terms] @ right[terms, :column_count]`` to ``out[rows]``.

    Unlike BLAS, this skips the rows and terms that are not listed, and copies nothing.
    """
    last = len(rows) - 1
    remainder = len(rows) % _TILE_ROW_COUNT
    tiled_count = len(rows) - (remainder if remainder <= 2 else 0)
    for start in range(0, len(terms), _TERM_CHUNK_SIZE):
        chunk = terms[start : start + _TERM_CHUNK_SIZE]
        for i in range(0, tiled_count, _TILE_ROW_COUNT):
            # Past the end, the last row is repeated; its copies all store the same result.
            r0, r1 = uintp(rows[i]), uintp(rows[min(i + 1, last)])
            r2, r3 = uintp(rows[min(i + 2, last)]), uintp(rows[min(i + 3, last)])
            r4, r5 = uintp(rows[min(i + 4, last)]), uintp(rows[min(i + 5, last)])
            for c in range(0, column_count, LANES):
                s0, s1, s2 = load(out, r0, c), load(out, r1, c), load(out, r2, c)
                s3, s4, s5 = load(out, r3, c), load(out, r4, c), load(out, r5, c)
                for term in range(len(chunk)):
                    k = uintp(chunk[term])
                    vector = load(right, k, c)
                    s0 = fma(broadcast(left[r0, k]), vector, s0)
                    s1 = fma(broadcast(left[r1, k]), vector, s1)
                    insert_fence()  # loading all six factors first would spill AVX2's registers
                    s2 = fma(broadcast(left[r2, k]), vector, s2)
                    s3 = fma(broadcast(left[r3, k]), vector, s3)
                    insert_fence()
                    s4 = fma(broadcast(left[r4, k]), vector, s4)
                    s5 = fma(broadcast(left[r5, k]), vector, s5)
                store(out, r0, c, s0)
                store(out, r1, c, s1)
                store(out, r2, c, s2)
                store(out, r3, c, s3)
                store(out, r4, c, s4)
                store(out, r5, c, s5)
        for i in range(tiled_count, len(rows)):
            row = uintp(rows[i])
            for c in range(0, column_count, LANES):
                total = load(out, row, c)
                for term in range(len(chunk)):
                    k = uintp(chunk[term])
                    total = fma(broadcast(left[row, k]), load(right, k, c), total)
                store(out, row, c, total)


def _define_panel_product(panel_width):
    """Return the kernel of `multiply_add_sparse` for a panel of `panel_width` columns."""
    load_panel, broadcast_panel = define_constructors(panel_width)

    @compile_inner
    def multiply_add_panel(out, left, right, rows, masks, first_term, column):
        for i in range(len(rows)):
            row, mask = uintp(rows[i]), masks[i]
            # The hardware does not prefetch the next panel, whose rows are far apart. A chunk has
            # two terms for each row.
            for offset in range(panel_width, 2 * panel_width, CACHE_LINE_LENGTH):
                prefetch(out, row, column + offset)
                prefetch(right, uintp(first_term + 2 * i), column + offset)
                prefetch(right, uintp(first_term + 2 * i + 1), column + offset)
            total = load_panel(out, row, column)
            while mask:
                k, mask = first_term + uintp(trailing_zeros(mask)), mask & (mask - 1)
                total = fma(broadcast_panel(left[row, k]), load_panel(right, k, column), total)
            store(out, row, column, total)

    return multiply_add_panel


_multiply_add_4_vectors = _define_panel_product(4 * LANES)
_multiply_add_2_vectors = _define_panel_product(2 * LANES)
_multiply_add_1_vector = _define_panel_product(LANES)


@compile_inner
def multiply_add_sparse(out, left, right, rows, term_count, column_count, masks):
    """Add ``left[rows, :term_count] @ right[:term_count, :column_count]`` to ``out[rows]``.

    `left` holds ReLU activations, and each of its zeros is skipped. `masks` is scratch space
    for `ROW_CHUNK_SIZE` integers.
    """
    for start in range(0, term_count, _MASK_BIT_COUNT):
        chunk_size = min(term_count - start, _MASK_BIT_COUNT)
        for first_row in range(0, len(rows), ROW_CHUNK_SIZE):
            row_chunk = rows[first_row : first_row + ROW_CHUNK_SIZE]
            for i in range(len(row_chunk)):
                mask = 0
                for c in range(0, chunk_size, LANES):
                    mask |= get_positive_mask(load(left, row_chunk[i], start + c)) << c
                masks[i] = mask & ~(-2 << (chunk_size - 1))
            arguments, column = (out, left, right, row_chunk, masks, uintp(start)), 0
            while column_count - column > 3 * LANES:
                _multiply_add_4_vectors(*arguments, column)
                column += 4 * LANES
            if column_count - column > LANES:
                _multiply_add_2_vectors(*arguments, column)
                column += 2 * LANES
            if column_count > column:
                _multiply_add_1_vector(*arguments, column)


def compute_column_squares(left: NDArray[np.floating], right: NDArray[np.floating]) -> Floats:
    """Return two rows: each column's sum of squares and largest square in ``left @ right``.

    The product is formed a few rows at a time, and never leaves the cache.
    """
    term_count, column_count = right.shape
    aligned = allocate_aligned(term_count, pad_size(column_count))
    aligned[:, :column_count] = right
    squares = allocate_aligned(2, pad_size(column_count))
    _add_column_squares(
        squares,
        np.ascontiguousarray(left, np.float32),
        aligned,
        np.arange(_TILE_ROW_COUNT),
        np.flatnonzero(left.any(axis=0)),
        allocate_aligned(_TILE_ROW_COUNT, compute_row_stride(column_count)),
    )
    return squares[:, :column_count]


@compile_entry_point
def _add_column_squares(squares, left, right, rows, terms, product):
    column_count = right.shape[1]
    for start in range(0, len(left), len(rows)):
        row_count = min(len(rows), len(left) - start)
        clear(product, row_count, column_count)
        multiply_add(product, left[start:], right, rows[:row_count], terms, column_count)
        for c in range(0, column_count, LANES):
            total, largest = load(squares, 0, c), load(squares, 1, c)
            for row in range(row_count):
                value = load(product, row, c)
                total, largest = fma(value, value, total), maximum(largest, value * value)
            store(squares, 0, c, total)
            store(squares, 1, c, largest)
