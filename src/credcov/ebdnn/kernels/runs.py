"""The backward pass through the last two layers, along a sorted batch.

A last-hidden-layer unit's error is the point's residual times the unit's output weight where the
unit is active, and zero elsewhere. Along a sorted batch a unit switches on and off only rarely.
So it needs a few row operations per run of active points, instead of some at every point.
"""

# mypy: allow-untyped-defs

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import uintp

from .compiling import compile_inner
from .dense import add_bias_descent
from .matrices import Floats, Indices, allocate_aligned, clear, compute_row_stride, pad_size
from .vectors import (
    LANES,
    broadcast,
    fma,
    get_positive_mask,
    load,
    select_positive,
    store,
    sum_lanes,
)


class RunBuffers(NamedTuple):
    """Scratch arrays for one batch. An edge is a point at which some run starts or ends."""

    residuals: Floats  # the output's errors, as one row
    spans: Indices  # a row (unit, first point, one past the last) per run
    edge_indices: Indices  # each point's index as an edge; other points share 0
    jumps: Floats  # by edge, the jump in the output's gradient with respect to the layer's inputs
    prefix_sums: Floats  # by edge, Σ residual·inputs over the points before it

    @classmethod
    def allocate(cls, widths: tuple[int, ...], batch_size: int) -> "RunBuffers":
        point_count = pad_size(batch_size)
        jumps, prefix_sums = allocate_aligned(2, point_count + 2, compute_row_stride(max(widths)))
        return cls(
            residuals=allocate_aligned(1, point_count),
            spans=np.empty((widths[-2] * point_count // 2 + 1, 3), np.intp),
            edge_indices=np.empty(point_count + 1, np.intp),
            jumps=jumps,
            prefix_sums=prefix_sums,
        )


@compile_inner
def run_backward_by_runs(parameters, descents, point_count, units, runs):
    """Do the work of `run_dense_backward` for the output layer and the last hidden layer."""
    last = len(units.widths) - 2
    block, descent, output_weights = parameters[last - 1], descents[last - 1], parameters[last, 0]
    inputs, input_errors = units.by_point[last - 1], units.errors[last - 1]
    values, active = units.by_unit[last], units.active[last, : units.active_count[last]]
    residuals, edge_indices, width = runs.residuals, runs.edge_indices, units.widths[last - 1]
    jumps, prefix_sums = runs.jumps, runs.prefix_sums
    for point in range(residuals.shape[1]):
        residuals[0, point] = units.errors[last + 1, point, 0] if point < point_count else 0
    spans = runs.spans[: _find_runs(values, active, point_count, runs.spans)]

    clear(jumps, _index_edges(spans, point_count, edge_indices), width)
    for run in range(len(spans)):
        unit, start, end = _get_unit_and_edges(spans, run, edge_indices)
        output_weight = broadcast(output_weights[unit])
        for c in range(0, width, LANES):
            jump = output_weight * load(block, unit, c)
            store(jumps, start, c, load(jumps, start, c) + jump)
            store(jumps, end, c, load(jumps, end, c) - jump)

    for c in range(0, width, LANES):
        gradient, prefix_sum = broadcast(0), broadcast(0)
        for point in range(point_count):
            edge, value = edge_indices[point], load(inputs, point, c)
            residual = broadcast(residuals[0, point])
            gradient = gradient + load(jumps, edge, c)
            store(input_errors, point, c, select_positive(value, residual * gradient))
            store(prefix_sums, edge, c, prefix_sum)
            prefix_sum = fma(residual, value, prefix_sum)
        store(prefix_sums, edge_indices[point_count], c, prefix_sum)

    for run in range(len(spans)):
        unit, start, end = _get_unit_and_edges(spans, run, edge_indices)
        output_weight = broadcast(output_weights[unit])
        for c in range(0, width, LANES):
            run_sum = load(prefix_sums, end, c) - load(prefix_sums, start, c)
            store(descent, unit, c, fma(output_weight, run_sum, load(descent, unit, c)))

    for unit in active:
        bias_terms, output_terms = broadcast(0), broadcast(0)
        for c in range(0, point_count, LANES):
            value, residual = load(values, unit, c), load(residuals, 0, c)
            bias_terms = bias_terms + select_positive(value, residual)
            output_terms = fma(value, residual, output_terms)
        residual_sum, output_descent = sum_lanes(bias_terms, output_terms)
        descent[-1, uintp(unit)] += output_weights[uintp(unit)] * residual_sum
        descents[last, 0, uintp(unit)] += output_descent
    add_bias_descent(descents[last], units.errors[last + 1], point_count, 1)


@compile_inner
def _find_runs(values, active, point_count, spans):
    """Fill `spans` with the runs of positive `values`, and return their count."""
    count = 0
    for unit in active:
        start, was_positive = -1, 0  # −1: not in a run
        for c in range(0, point_count + 1, LANES):
            mask = get_positive_mask(load(values, unit, c)) if c < point_count else 0
            mask &= (1 << min(point_count - c, LANES)) - 1
            switches = (mask ^ (mask << 1 | was_positive)) & ((1 << LANES) - 1)
            was_positive = mask >> (LANES - 1)
            while switches:
                point, switches = c + trailing_zeros(switches), switches & (switches - 1)
                # The start of a run is written too, which avoids a branch, and then overwritten.
                spans[count, 0], spans[count, 1], spans[count, 2] = unit, start, point
                count, start = count + (start >= 0), -1 if start >= 0 else point
    return count


@compile_inner
def _index_edges(spans, point_count, edge_indices):
    """Index the edges from 1, and return one more than the last index."""
    for point in range(point_count + 1):
        edge_indices[point] = 0
    for run in range(len(spans)):
        edge_indices[uintp(spans[run, 1])] = edge_indices[uintp(spans[run, 2])] = 1
    index = 1
    for point in range(point_count + 1):
        edge_indices[point], index = index * edge_indices[point], index + edge_indices[point]
    return index


@compile_inner
def _get_unit_and_edges(spans, run, edge_indices):
    start, end = uintp(spans[run, 1]), uintp(spans[run, 2])
    return uintp(spans[run, 0]), edge_indices[start], edge_indices[end]
