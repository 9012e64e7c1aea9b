"""The first two layers of a network with one input, by sweeps along a sorted batch.

A first-layer unit relu(wx + b) is active on a suffix of the batch if w > 0, and on a prefix if
w < 0. So one sweep in each direction gives the second layer's inputs, and the reverse sweeps give
the gradients. That reads a weight once per batch instead of once per point, and skips a unit that
is active nowhere.

The sweeps have 2·point_count positions: down from the last point to the first, then up again. A
unit's start is the position at which it becomes active. Both blocks are input-major.
"""

# mypy: allow-untyped-defs

from typing import NamedTuple

import numpy as np
from numpy import uintp
from numpy.typing import NDArray

from .compiling import compile_inner
from .dense import add_bias_descent, find_active_units
from .matrices import (
    Floats,
    Indices,
    allocate_aligned,
    clear,
    compute_row_stride,
    pad_size,
    transpose,
)
from .vectors import (
    LANES,
    broadcast,
    count_positive,
    define_constructors,
    fma,
    load,
    prefetch,
    relu,
    store,
    sum_lanes,
)

_load_pair, _broadcast_pair = define_constructors(2 * LANES)


class SweepBuffers(NamedTuple):
    """Scratch arrays for one batch."""

    unsorted: Floats  # the inputs, as one row
    x: Floats  # the same in increasing order, then NaN, at which no unit is active
    batch: NDArray[np.int32]  # their row indices in the data
    starts: Indices  # a row (unit, start) per active first-layer unit
    queue: Indices  # those units, sorted by start
    offsets: Indices  # queue[offsets[p] : offsets[p + 1]] are the units that start at position p
    sums: Floats  # two rows: Σ error·x and Σ error, over the points swept so far

    @classmethod
    def allocate(cls, widths: tuple[int, ...], batch_size: int) -> "SweepBuffers":
        unit_count, point_count = max(widths), pad_size(batch_size)
        return cls(
            unsorted=allocate_aligned(1, point_count),
            x=allocate_aligned(1, point_count),
            batch=np.empty(point_count, np.int32),
            starts=np.empty((unit_count, 2), np.intp),
            queue=np.empty(unit_count, np.intp),
            offsets=np.empty(2 * point_count + 1, np.intp),
            sums=allocate_aligned(2, compute_row_stride(unit_count)),
        )


@compile_inner
def sort_batch(x, batch, sweeps):
    """Fill `sweeps.x` and `sweeps.batch` by rank sort, which needs no branches."""
    point_count, unsorted, ordered = len(batch), sweeps.unsorted, sweeps.batch
    for point in range(unsorted.shape[1]):
        unsorted[0, point] = x[uintp(batch[point]), 0] if point < point_count else np.inf
        sweeps.x[0, point], ordered[point] = np.nan, -1
    for point in range(point_count):
        rank = 0
        for c in range(0, point_count, LANES):
            rank += count_positive(broadcast(unsorted[0, point]) - load(unsorted, 0, c))
        while ordered[uintp(rank)] >= 0:  # ties
            rank += 1
        ordered[uintp(rank)], sweeps.x[0, uintp(rank)] = batch[point], unsorted[0, point]


@compile_inner
def _get_point(position, point_count):
    return uintp(point_count - 1 - position if position < point_count else position - point_count)


@compile_inner
def _queue_units(first_block, width, point_count, sweeps):
    """Queue the active first-layer units by a counting sort, and return the earliest start."""
    starts, offsets, position_count = sweeps.starts, sweeps.offsets, 2 * point_count
    unit_count, earliest = uintp(0), position_count
    for unit in range(width):
        slope, intercept = broadcast(first_block[0, unit]), broadcast(first_block[-1, unit])
        active_count = count_positive(fma(slope, load(sweeps.x, 0, 0), intercept))
        for c in range(LANES, point_count, LANES):
            active_count += count_positive(fma(slope, load(sweeps.x, 0, c), intercept))
        sweep_end = point_count if first_block[0, unit] < 0 else position_count
        starts[unit_count, 0], starts[unit_count, 1] = unit, sweep_end - active_count
        unit_count += uintp(active_count > 0)
    for position in range(position_count + 1):
        offsets[position] = 0
    for i in range(unit_count):
        offsets[uintp(starts[i, 1])] += 1
        earliest = min(earliest, starts[i, 1])
    for position in range(position_count):
        offsets[uintp(position + 1)] += offsets[position]
    for i in range(unit_count):
        unit, start = starts[i, 0], uintp(starts[i, 1])
        offsets[start] -= 1
        sweeps.queue[uintp(offsets[start])] = unit
    return earliest


@compile_inner
def run_forward_by_sweeps(parameters, point_count, units, sweeps):
    """Accumulate the slope and intercept in x of each second-layer input, as units start."""
    first_block, second_block = parameters[0], parameters[1]
    outputs, width = units.by_point[2], units.widths[2]
    earliest = _queue_units(first_block, units.widths[1], point_count, sweeps)
    slopes, intercepts = first_block[0], first_block[-1]
    x, queue, offsets = sweeps.x[0], sweeps.queue, sweeps.offsets
    for c in range(0, width, 2 * LANES):
        for is_downward in (True, False):
            slope = _broadcast_pair(0)
            if is_downward:
                intercept, positions = slope, range(earliest, point_count)
            else:
                intercept = _load_pair(second_block, len(second_block) - 1, c)
                positions = range(point_count, 2 * point_count)
            for position in positions:
                for i in range(offsets[uintp(position)], offsets[uintp(position + 1)]):
                    unit = uintp(queue[uintp(i)])
                    weights = _load_pair(second_block, unit, c)
                    slope = fma(_broadcast_pair(slopes[unit]), weights, slope)
                    intercept = fma(_broadcast_pair(intercepts[unit]), weights, intercept)
                point = _get_point(position, point_count)
                value = fma(slope, _broadcast_pair(x[point]), intercept)
                if not is_downward:
                    if position < 2 * point_count - earliest:  # the downward sweep wrote here
                        value = value + _load_pair(outputs, point, c)
                    value = relu(value)
                store(outputs, point, c, value)
    transpose(outputs, units.by_unit[2], point_count, width)
    units.active_count[2] = find_active_units(units.by_unit[2], width, units.active[2])


@compile_inner
def run_backward_by_sweeps(parameters, descents, point_count, units, sweeps):
    """Compute a unit's gradients from Σ error·x and Σ error over the points where it is active."""
    first_block, second_block = parameters[0], parameters[1]
    first_descent, second_descent = descents[0], descents[1]
    errors, width = units.errors[2], units.widths[2]
    x, queue, offsets, sums = sweeps.x[0], sweeps.queue, sweeps.offsets, sweeps.sums
    for position in range(2 * point_count - 1, -1, -1):
        if offsets[uintp(position + 1)] == 0:  # no unit is left
            break
        if position == 2 * point_count - 1 or position == point_count - 1:  # the end of a sweep
            clear(sums, 2, width)
        point = _get_point(position, point_count)
        point_x = broadcast(x[point])
        for c in range(0, width, LANES):
            error = load(errors, point, c)
            store(sums, 0, c, fma(error, point_x, load(sums, 0, c)))
            store(sums, 1, c, error + load(sums, 1, c))
        for i in range(offsets[uintp(position + 1)] - 1, offsets[uintp(position)] - 1, -1):
            unit, next_unit = uintp(queue[uintp(i)]), queue[uintp(max(i - 1, 0))]
            slope, intercept = broadcast(first_block[0, unit]), broadcast(first_block[-1, unit])
            slope_terms, intercept_terms = broadcast(0), broadcast(0)
            for c in range(0, width, LANES):
                prefetch(second_block, next_unit, c)
                weights, moment = load(second_block, unit, c), load(sums, 0, c)
                total, descent = load(sums, 1, c), load(second_descent, unit, c)
                slope_terms = fma(weights, moment, slope_terms)
                intercept_terms = fma(weights, total, intercept_terms)
                store(second_descent, unit, c, fma(slope, moment, fma(intercept, total, descent)))
            slope_descent, intercept_descent = sum_lanes(slope_terms, intercept_terms)
            first_descent[0, unit] += slope_descent
            first_descent[-1, unit] += intercept_descent
    add_bias_descent(second_descent, errors, point_count, width)
