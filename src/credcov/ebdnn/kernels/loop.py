"""The loop over batches, and Adam's update."""

# mypy: allow-untyped-defs

import numpy as np
from numpy import uintp

from .affine import run_affine_backward, run_affine_forward
from .compiling import compile_entry_point, compile_inner
from .dense import gather_batch, run_dense_backward, run_dense_forward
from .runs import run_backward_by_runs
from .sparse import run_sparse_backward, run_sparse_forward
from .sweeps import run_backward_by_sweeps, run_forward_by_sweeps, sort_batch
from .vectors import LANES, broadcast, fma, load, select_positive, sqrt, store


@compile_entry_point
def run_epochs(
    state, x, y, order, batch_size, step, adam, is_sorted, is_affine, is_input_major, buffers
):
    """Train the parameters ``state[0]``, which have a block per layer.

    With no further state this is plain SGD, which stores no gradient: the errors are scaled by
    `step` and added straight to the weights. Otherwise ``state[1:]`` hold the descent and the two
    moments of Adam, whose settings are `adam`. `is_sorted` selects `sweeps` and `runs`, and
    `is_affine` selects `affine`. Of the other layers, those flagged in `is_input_major` use
    `sparse`, and the rest `dense`.
    """
    units, sweeps, runs, affine = buffers
    is_sgd = len(state) == 1
    parameters, descents = state[0], state[0 if is_sgd else 1]
    layer_count, (epoch_count, row_count) = len(parameters), order.shape
    first_layer, uses_runs = 2 if is_sorted or is_affine else 0, is_sorted and layer_count > 3
    update_count, update = epoch_count * -(-row_count // batch_size), 0
    for epoch in range(epoch_count):
        for start in range(0, row_count, batch_size):
            batch = order[epoch, start : start + batch_size]
            point_count = len(batch)

            if is_sorted:
                sort_batch(x, batch, sweeps)
                batch = sweeps.batch
                run_forward_by_sweeps(parameters, point_count, units, sweeps)
            else:
                gather_batch(x, batch, units)
            if is_affine:
                run_affine_forward(parameters, point_count, units, affine)
            for layer in range(first_layer, layer_count):
                if is_input_major[layer]:
                    run_sparse_forward(parameters[layer], layer, point_count, units)
                else:
                    run_dense_forward(parameters[layer], layer, units)

            scale = np.float32(2 / point_count * (step if is_sgd else 1))
            for point in range(point_count):
                residual = y[uintp(batch[point])] - units.by_unit[layer_count, 0, point]
                units.errors[layer_count, point, 0] = scale * residual

            if uses_runs:
                run_backward_by_runs(parameters, descents, point_count, units, runs)
            for layer in range(layer_count - (3 if uses_runs else 1), first_layer - 1, -1):
                block, descent = parameters[layer], descents[layer]
                if is_input_major[layer]:
                    run_sparse_backward(block, descent, layer, point_count, units)
                else:
                    run_dense_backward(block, descent, layer, point_count, units)
            if is_sorted:
                run_backward_by_sweeps(parameters, descents, point_count, units, sweeps)
            if is_affine:
                run_affine_backward(parameters, descents, point_count, units, affine)

            if not is_sgd:
                decayed_step = step * (1 - update / update_count)
                _apply_adam(state, units.widths, is_input_major, decayed_step, update + 1.0, adam)
            update += 1


@compile_inner
def _apply_adam(state, widths, is_input_major, step, update, settings):
    """Apply Adam's update number `update`, counted from 1, and reset the descent to zero."""
    beta1, beta2, epsilon, penalties = settings
    correction = np.sqrt(1 - beta2**update)
    step = broadcast(step * correction / (1 - beta1**update))
    epsilon = broadcast(epsilon * correction)
    decay1, decay2 = broadcast(beta1), broadcast(beta2)
    gain1, gain2 = broadcast(1 - beta1), broadcast(1 - beta2)
    zero, tiny = broadcast(0), broadcast(1e-18)
    for layer in range(len(widths) - 1):
        values, descents = state[0, layer], state[1, layer]
        means, squares = state[2, layer], state[3, layer]
        row_count, column_count = widths[layer + 1], widths[layer]
        if is_input_major[layer]:
            row_count, column_count = column_count, row_count
        l1, l2 = broadcast(penalties[layer, 0]), broadcast(-2 * penalties[layer, 1])
        for row in range(row_count + 1):
            if row == row_count:  # the biases
                row, column_count, l1, l2 = len(values) - 1, widths[layer + 1], zero, zero
            for c in range(0, column_count, LANES):
                value = load(values, row, c)
                l1_descent = select_positive(zero - value, l1) - select_positive(value, l1)
                descent = fma(l2, value, load(descents, row, c) + l1_descent)
                mean = fma(decay1, load(means, row, c), gain1 * descent)
                square = fma(decay2, load(squares, row, c), gain2 * descent * descent)
                value = fma(step, mean / (sqrt(square) + epsilon), value)
                # `tiny` flushes decaying values before they become subnormal, which is slow.
                store(values, row, c, (value + tiny) - tiny)
                store(means, row, c, (mean + tiny) - tiny)
                store(squares, row, c, fma(tiny, tiny, square))
                store(descents, row, c, zero)
