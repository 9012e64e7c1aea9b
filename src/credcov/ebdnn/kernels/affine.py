"""The first two layers of a wide network with a few inputs, with most ReLUs treated as affine.

A first-layer unit that is positive at most points of a batch is *reflected*: relu(z) is written as
z + relu(−z). The terms z of all such units add up to one affine map of the inputs. What remains of
each unit is nonzero at a minority of the points, and for most units at none. Both blocks are
input-major.
"""

# mypy: allow-untyped-defs

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import uintp

from .compiling import compile_inner
from .dense import add_bias_descent
from .matrices import (
    Floats,
    Indices,
    allocate_aligned,
    clear,
    compute_row_stride,
    multiply_add,
    multiply_add_sparse,
    pad_size,
    transpose,
)
from .sparse import activate_outputs, fill_biases
from .vectors import (
    LANES,
    broadcast,
    define_constructors,
    fma,
    get_positive_mask,
    load,
    select_positive,
    store,
    sum_lanes,
)

MAX_INPUT_COUNT = 7  # with more, the affine map costs what it saves
_TERM_COUNT = MAX_INPUT_COUNT + 1  # the inputs and a constant
_TINY = 1e-20  # so that a reflected unit lists a point with z = 0, where its derivative must be 0


class AffineBuffers(NamedTuple):
    """Arrays with *rows* have one for each term of the affine map, and then one for each point."""

    signs: Floats  # [0, unit] is −1 for a reflected unit, and otherwise 1
    reflected: Indices  # the list of those units
    coefficients: Floats  # the first layer's weights and biases [term, unit]
    affine_map: Floats  # [term, second-layer unit]
    errors: Floats  # of the second layer [row, unit]; a term's row is their sum, weighted by it
    is_unit: Floats  # [0, column] is 0 in the padding of the second layer, and otherwise 1
    terms: Floats  # [row, term]: minus the identity, and then each point's inputs and 1
    gradient: Floats  # [0, term], of one first-layer unit
    rows: Indices  # those that one first-layer unit needs
    factors: Floats  # [0, i] is its value in ``rows[i]``

    @classmethod
    def allocate(cls, widths: tuple[int, ...], batch_size: int) -> "AffineBuffers":
        stride, row_count = compute_row_stride(max(widths)), _TERM_COUNT + pad_size(batch_size)
        is_unit, terms = allocate_aligned(1, stride), allocate_aligned(row_count, LANES)
        is_unit[0, : widths[min(2, len(widths) - 1)]] = 1
        terms[:_TERM_COUNT] = -np.eye(_TERM_COUNT, LANES)
        return cls(
            signs=allocate_aligned(1, stride),
            reflected=np.empty(stride, np.intp),
            coefficients=allocate_aligned(_TERM_COUNT, stride),
            affine_map=allocate_aligned(_TERM_COUNT, stride),
            errors=allocate_aligned(row_count, stride),
            is_unit=is_unit,
            terms=terms,
            gradient=allocate_aligned(1, LANES),
            rows=np.empty(row_count + 1, np.intp),
            factors=allocate_aligned(1, row_count),
        )


@compile_inner
def run_affine_forward(parameters, point_count, units, buffers):
    """Compute the second layer's activations.

    The first layer's are replaced by z or −z, whose positive part is the unit's remainder.
    """
    input_count, first_width, width = units.widths[0], units.widths[1], units.widths[2]
    points, terms = units.indices[:point_count], units.indices[: input_count + 1]
    inputs, remainders, outputs = units.by_point[0], units.by_point[1], units.by_point[2]
    for point in range(point_count):
        inputs[point, input_count] = units.by_unit[0, input_count, point] = 1
    for term in range(input_count + 1):
        row = term if term < input_count else parameters.shape[1] - 1
        for c in range(0, first_width, LANES):
            store(buffers.coefficients, term, c, load(parameters[0], row, c))
    clear(remainders, point_count, first_width)
    multiply_add(remainders, inputs, buffers.coefficients, points, terms, first_width)
    reflected = buffers.reflected[: _reflect_units(remainders, point_count, first_width, buffers)]
    transpose(remainders, units.by_unit[1], point_count, first_width)

    clear(buffers.affine_map, input_count + 1, width)
    multiply_add(buffers.affine_map, buffers.coefficients, parameters[1], terms, reflected, width)
    fill_biases(outputs, parameters[1], point_count, width)
    multiply_add(outputs, inputs, buffers.affine_map, points, terms, width)
    multiply_add_sparse(outputs, remainders, parameters[1], points, first_width, width, units.masks)
    activate_outputs(1, point_count, units)


@compile_inner
def _reflect_units(values, point_count, width, buffers):
    """Negate the reflected units in `values`, list them, and return their count."""
    one = broadcast(1)
    for c in range(0, width, LANES):
        majority = broadcast(-point_count / 2)
        for point in range(point_count):
            majority = majority + select_positive(load(values, point, c), one)
        sign = one - select_positive(majority, broadcast(2))
        store(buffers.signs, 0, c, sign)
        for point in range(point_count):
            store(values, point, c, sign * load(values, point, c))
    count = 0
    for unit in range(width):
        buffers.reflected[uintp(count)] = unit
        count += buffers.signs[0, unit] < 0
    return count


@compile_inner
def run_affine_backward(parameters, descents, point_count, units, buffers):
    """Add the negative gradient of the first two layers to `descents`."""
    input_count, first_width, width = units.widths[0], units.widths[1], units.widths[2]
    points, terms = units.indices[:point_count], units.indices[: input_count + 1]
    errors = buffers.errors[_TERM_COUNT:]
    for point in range(point_count):
        for c in range(0, width, LANES):
            store(errors, point, c, load(units.errors[2], point, c) * load(buffers.is_unit, 0, c))
        store(buffers.terms, _TERM_COUNT + point, 0, load(units.by_point[0], point, 0))
    clear(buffers.errors, input_count + 1, width)
    multiply_add(buffers.errors, units.by_unit[0], errors, terms, points, width)
    add_bias_descent(descents[1], errors, point_count, width)

    for unit in range(first_width):
        row_count = _list_rows(unit, input_count, point_count, units.by_unit[1], buffers)
        if row_count == 0:
            continue
        _compute_first_gradient(parameters[1], unit, row_count, width, buffers)
        for term in range(input_count + 1):
            row = term if term < input_count else descents.shape[1] - 1
            descents[0, row, unit] += buffers.signs[0, unit] * buffers.gradient[0, term]
        column = 0
        while width - column > 2 * LANES:
            _add_rows_4_vectors(descents[1], unit, column, row_count, buffers)
            column += 4 * LANES
        if column < width:
            _add_rows_2_vectors(descents[1], unit, column, row_count, buffers)


def _define_row_sum(panel_width):
    load_panel, broadcast_panel = define_constructors(panel_width)

    @compile_inner
    def add_rows(descent, unit, column, row_count, buffers):
        """Add the listed rows' errors, times their factors, to a panel of ``descent[unit]``."""
        total = load_panel(descent, unit, column)
        for i in range(row_count):
            errors = load_panel(buffers.errors, buffers.rows[i], column)
            total = fma(broadcast_panel(buffers.factors[0, i]), errors, total)
        store(descent, unit, column, total)

    return add_rows


_add_rows_4_vectors, _add_rows_2_vectors = _define_row_sum(4 * LANES), _define_row_sum(2 * LANES)


@compile_inner
def _list_rows(unit, input_count, point_count, remainders, buffers):
    """Fill `rows` and `factors` for a first-layer unit, and return their length."""
    count, offset = 0, broadcast(0)
    if buffers.signs[0, unit] < 0:
        count, offset = input_count + 1, broadcast(_TINY)
        for term in range(count):
            buffers.rows[term], buffers.factors[0, term] = term, buffers.coefficients[term, unit]
    for c in range(0, point_count, LANES):
        mask = get_positive_mask(load(remainders, unit, c) + offset)
        mask &= ~(-1 << min(point_count - c, LANES))
        while mask:
            point, mask = c + trailing_zeros(mask), mask & (mask - 1)
            buffers.rows[uintp(count)] = _TERM_COUNT + point
            buffers.factors[0, uintp(count)] = remainders[unit, uintp(point)]
            count += 1
    return count


@compile_inner
def _compute_first_gradient(block, unit, row_count, width, buffers):
    """Propagate the listed rows' errors back to `unit`, and sum them by term into `gradient`."""
    gradient = broadcast(0)
    for i in range(0, row_count, 2):
        is_pair = i + 1 < row_count
        first, second = buffers.rows[i], buffers.rows[uintp(i + is_pair)]
        first_total = second_total = broadcast(0)
        for c in range(0, width, LANES):
            weights = load(block, unit, c)
            first_total = fma(weights, load(buffers.errors, first, c), first_total)
            second_total = fma(weights, load(buffers.errors, second, c), second_total)
        first_error, second_error = sum_lanes(first_total, second_total)
        gradient = fma(broadcast(first_error), load(buffers.terms, first, 0), gradient)
        gradient = fma(broadcast(second_error * is_pair), load(buffers.terms, second, 0), gradient)
    store(buffers.gradient, 0, 0, gradient)
