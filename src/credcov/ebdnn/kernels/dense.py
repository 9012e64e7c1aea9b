"""The forward and backward pass of one batch through a fully connected layer.

Layer i reads units i and writes units i + 1, where units 0 are the input. Its parameters fill
one `block`, with the biases in the last row. Here the block is output-major: it has a row of
weights per unit written. The negative gradient is added to a `descent` of the same layout. Padding
stays zero, as its gradient is zero.
"""

# mypy: allow-untyped-defs

from typing import NamedTuple

import numpy as np
from numpy import uintp

from .compiling import compile_inner
from .matrices import (
    ROW_CHUNK_SIZE,
    Floats,
    Indices,
    allocate_aligned,
    clear,
    compute_row_stride,
    multiply_add,
    pad_size,
    transpose,
)
from .vectors import (
    LANES,
    broadcast,
    get_positive_mask,
    insert_fence,
    load,
    maximum,
    relu,
    select_positive,
    store,
)


class UnitBuffers(NamedTuple):
    """The state of every unit at every point of one batch."""

    widths: Indices
    by_unit: Floats  # activations [layer, unit, point]
    by_point: Floats  # the same [layer, point, unit]
    errors: Floats  # −∂loss/∂(a unit's input) [layer, point, unit]
    errors_by_unit: Floats  # scratch space for two layers' errors [0 or 1, unit, point]
    active: Indices  # each layer's row lists the units that are positive at some point
    active_count: Indices  # the length of each list; the other units are skipped
    indices: Indices  # 0, 1, 2, …
    masks: Indices  # scratch space for `multiply_add_sparse`

    @classmethod
    def allocate(cls, widths: tuple[int, ...], batch_size: int) -> "UnitBuffers":
        layer_count, unit_count = len(widths), pad_size(max(widths))
        point_count = pad_size(batch_size)
        by_point, errors = allocate_aligned(
            2, layer_count, point_count, compute_row_stride(unit_count)
        )
        return cls(
            widths=np.array(widths),
            by_unit=allocate_aligned(layer_count, unit_count, point_count),
            by_point=by_point,
            errors=errors,
            errors_by_unit=allocate_aligned(2, unit_count, point_count),
            active=np.tile(np.arange(unit_count), (layer_count, 1)),
            active_count=np.array(widths),
            indices=np.arange(max(unit_count, point_count)),
            masks=np.empty(ROW_CHUNK_SIZE, np.intp),
        )


@compile_inner
def gather_batch(x, batch, units):
    for point in range(len(batch)):
        for i in range(x.shape[1]):
            units.by_point[0, point, i] = units.by_unit[0, i, point] = x[uintp(batch[point]), i]


@compile_inner
def run_dense_forward(block, layer, units):
    inputs, outputs, width = units.by_unit[layer], units.by_unit[layer + 1], units.widths[layer + 1]
    point_count = outputs.shape[1]
    for unit in range(width):
        for c in range(0, point_count, LANES):
            store(outputs, unit, c, broadcast(block[-1, unit]))
    active = units.active[layer, : units.active_count[layer]]
    multiply_add(outputs, block, inputs, units.indices[:width], active, point_count)
    if layer + 2 < len(units.widths):
        apply_relu(outputs, width, point_count)
        units.active_count[layer + 1] = find_active_units(outputs, width, units.active[layer + 1])
        transpose(outputs, units.by_point[layer + 1], width, point_count)


@compile_inner
def apply_relu(values, row_count, column_count):
    for row in range(row_count):
        for c in range(0, column_count, LANES):
            value = relu(load(values, row, c))
            insert_fence()  # or LLVM emits a masked store, which is ten times slower on AMD
            store(values, row, c, value)


@compile_inner
def apply_relu_derivative(errors, activations, row_count, column_count):
    """Set `errors` to zero where `activations` are zero."""
    for row in range(row_count):
        for c in range(0, column_count, LANES):
            error = select_positive(load(activations, row, c), load(errors, row, c))
            insert_fence()  # as in `apply_relu`
            store(errors, row, c, error)


@compile_inner
def find_active_units(by_unit, width, active):
    """Fill `active` with the rows of `by_unit` that have a positive entry; return their count."""
    count = 0
    for unit in range(width):
        largest = load(by_unit, unit, 0)
        for c in range(LANES, by_unit.shape[1], LANES):
            largest = maximum(largest, load(by_unit, unit, c))
        active[uintp(count)] = unit
        count += get_positive_mask(largest) > 0
    return count


@compile_inner
def run_dense_backward(block, descent, layer, point_count, units):
    """Propagate the errors of `point_count` points back through `layer`, and add to `descent`."""
    inputs, errors = units.by_point[layer], units.errors[layer + 1]
    points, width = units.indices[:point_count], units.widths[layer]
    active = units.active[layer + 1, : units.active_count[layer + 1]]
    if layer > 0:
        input_errors = units.errors[layer]
        clear(input_errors, point_count, width)
        multiply_add(input_errors, errors, block, points, active, width)
        apply_relu_derivative(input_errors, inputs, point_count, width)
    multiply_add(descent, errors.T, inputs, active, points, width)
    add_bias_descent(descent, errors, point_count, units.widths[layer + 1])


@compile_inner
def add_bias_descent(descent, errors, point_count, width):
    bias_row = len(descent) - 1
    for c in range(0, width, LANES):
        total = broadcast(0)
        for point in range(point_count):
            total = total + load(errors, point, c)
        store(descent, bias_row, c, load(descent, bias_row, c) + total)
