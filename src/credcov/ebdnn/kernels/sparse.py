"""The passes through a wide hidden layer, which skip the zeros among its ReLU inputs.

The results equal those of `dense` bit for bit. Here a block is input-major: it has a row of
weights per unit read.
"""

# mypy: allow-untyped-defs

from .compiling import compile_inner
from .dense import add_bias_descent, apply_relu, apply_relu_derivative, find_active_units
from .matrices import clear, multiply_add, multiply_add_sparse, transpose
from .vectors import LANES, load, store


@compile_inner
def run_sparse_forward(block, layer, point_count, units):
    inputs, outputs = units.by_point[layer], units.by_point[layer + 1]
    input_width, width = units.widths[layer], units.widths[layer + 1]
    fill_biases(outputs, block, point_count, width)
    points = units.indices[:point_count]
    if layer == 0:  # the network's inputs may be negative
        multiply_add(outputs, inputs, block, points, units.indices[:input_width], width)
    else:
        multiply_add_sparse(outputs, inputs, block, points, input_width, width, units.masks)
    activate_outputs(layer, point_count, units)


@compile_inner
def fill_biases(outputs, block, point_count, width):
    for point in range(point_count):
        for c in range(0, width, LANES):
            store(outputs, point, c, load(block, len(block) - 1, c))


@compile_inner
def activate_outputs(layer, point_count, units):
    """Apply the ReLU to the sums that `layer` wrote by point, and store them by unit too."""
    outputs, width = units.by_point[layer + 1], units.widths[layer + 1]
    apply_relu(outputs, point_count, width)
    by_unit = units.by_unit[layer + 1]
    transpose(outputs, by_unit, point_count, width)
    units.active_count[layer + 1] = find_active_units(by_unit, width, units.active[layer + 1])


@compile_inner
def run_sparse_backward(block, descent, layer, point_count, units):
    """Propagate the errors of `point_count` points back through `layer`, and add to `descent`."""
    inputs, errors = units.by_unit[layer], units.errors[layer + 1]
    input_width, width = units.widths[layer], units.widths[layer + 1]
    active_inputs = units.active[layer, : units.active_count[layer]]
    active_outputs = units.active[layer + 1, : units.active_count[layer + 1]]
    add_bias_descent(descent, errors, point_count, width)
    if layer == 0:
        multiply_add(descent, inputs, errors, active_inputs, units.indices[:point_count], width)
        return

    input_errors, output_errors = units.errors_by_unit[0], units.errors_by_unit[1]
    transpose(errors, output_errors, point_count, width)
    clear(input_errors, input_width, point_count)
    multiply_add(input_errors, block, output_errors, active_inputs, active_outputs, point_count)
    apply_relu_derivative(input_errors, inputs, input_width, point_count)
    transpose(input_errors, units.errors[layer], input_width, point_count)

    multiply_add_sparse(descent, inputs, errors, active_inputs, point_count, width, units.masks)
