"""Plain SGD on a stack of networks of one shape, in JAX: the code that runs on the GPU."""

from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..training import SGD

type Layers = tuple[list[jax.Array], list[jax.Array]]

# Autotuning takes ten times as long to compile, finds no faster kernel, and would let the
# rounding differ from run to run.
_COMPILER_OPTIONS = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}
_ALIGNMENT = 8  # units; matrix products are slower on other widths


@partial(
    jax.jit, static_argnames="optimiser", donate_argnums=(0, 1), compiler_options=_COMPILER_OPTIONS
)
def train_stacked(*arrays: Any, optimiser: SGD) -> Layers:
    """Map `_train_live_units` along the first axis of every array."""
    return jax.vmap(partial(_train_live_units, optimiser))(*arrays)


def _train_live_units(
    optimiser: SGD, weights: tuple, biases: tuple, live_units: jax.Array, *data: jax.Array
) -> Layers:
    """Train only the first-layer units in `live_units`, and leave the others unchanged."""
    full_layers, all_units = (list(weights), list(biases)), slice(None)
    units = [all_units, live_units, *[all_units] * (len(weights) - 1)]  # of each layer
    indices = list(pairwise(units)), units[1:]
    live_layers = jax.tree.map(lambda array, index: array[index], full_layers, indices)
    trained = _train_padded(optimiser, live_layers, *data)
    return jax.tree.map(
        lambda array, index, new: array.at[index].set(new), full_layers, indices, trained
    )


def _train_padded(optimiser: SGD, layers: Layers, *data: jax.Array) -> Layers:
    """Widen the hidden layers with units of zeros, which stay zero, while training."""
    weights, biases = layers
    padding = [(0, 0), *((0, -len(bias) % _ALIGNMENT) for bias in biases[:-1]), (0, 0)]
    padded = (
        [jnp.pad(matrix, padding[i : i + 2]) for i, matrix in enumerate(weights)],
        [jnp.pad(bias, padding[i + 1]) for i, bias in enumerate(biases)],
    )
    trained = _run_epochs(optimiser, padded, *data)
    return jax.tree.map(lambda new, old: new[tuple(map(slice, old.shape))], trained, layers)


def _run_epochs(
    optimiser: SGD, layers: Layers, x: jax.Array, y: jax.Array, order: jax.Array
) -> Layers:
    batch_size, row_count = optimiser.batch_size, order.shape[1]
    # A short last batch is padded with rows of weight zero.
    padding = -row_count % batch_size
    is_present = (np.arange(row_count + padding) < row_count).reshape(-1, batch_size)
    scales = np.float32(2 * optimiser.step * is_present / is_present.sum(axis=1, keepdims=True))

    def run_epoch(layers: Layers, permutation: jax.Array) -> tuple[Layers, None]:
        batches = jnp.pad(permutation, (0, padding)).reshape(-1, batch_size).astype(jnp.int32)
        return jax.lax.scan(_take_step, layers, (x[batches], y[batches], scales))[0], None

    return jax.lax.scan(run_epoch, layers, order)[0]


def _take_step(layers: Layers, batch: tuple) -> tuple[Layers, None]:
    # The step is folded into the errors, which makes each update one matrix multiply-add.
    (weights, biases), (x, y, scale) = map(list, layers), batch
    units = [x]
    for matrix, bias in zip(weights[:-1], biases[:-1], strict=True):
        units.append(jnp.maximum(units[-1] @ matrix + bias, 0))
    errors = scale[:, None] * (y[:, None] - units[-1] @ weights[-1] - biases[-1])
    for i in reversed(range(len(weights))):
        input_errors = jnp.where(units[i] > 0, errors @ weights[i].T, 0)
        weights[i], biases[i] = weights[i] + units[i].T @ errors, biases[i] + errors.sum(axis=0)
        errors = input_errors
    return (weights, biases), None
