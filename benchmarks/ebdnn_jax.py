"""The peer of the EBDNN benchmarks: minibatch SGD as one would write it in JAX."""

import jax
import jax.numpy as jnp
import numpy as np


def _compute_loss(layers, x, y):
    weights, biases = layers
    for matrix, bias in zip(weights[:-1], biases[:-1], strict=True):
        x = jax.nn.relu(x @ matrix + bias)
    return jnp.mean(((x @ weights[-1] + biases[-1])[:, 0] - y) ** 2)


def train_with_jax(weights, biases, x, y, order, *, step, batch_size):
    full_length = order.shape[1] // batch_size * batch_size

    def take_step(layers, batch):
        gradient = jax.grad(_compute_loss)(layers, *batch)
        return jax.tree.map(
            lambda value, derivative: value - step * derivative, layers, gradient
        ), None

    def run_epoch(layers, rows):
        batches, rest = rows[:full_length].reshape(-1, batch_size), rows[full_length:]
        layers, _ = jax.lax.scan(take_step, layers, (x[batches], y[batches]))
        return take_step(layers, (x[rest], y[rest])) if len(rest) else (layers, None)

    return jax.lax.scan(run_epoch, (weights, biases), order)[0]


def convert_task(start, data, order):
    """Return the arguments of `train_with_jax`, from those of credcov's `train`."""
    x, y = data.x.astype(np.float32), data.y.astype(np.float32)
    return list(start.weights), list(start.biases), x, y, order


def stack_tasks(arrays):
    return jax.tree.map(lambda *parts: np.stack(parts), *arrays)


def assert_same_weights(tasks, actual, expected):
    """Compare output weights. Thousands of steps amplify rounding, hence the wide margin."""
    starts = np.array([start.weights[-1] for start, _, _ in tasks])
    difference, change = (
        np.linalg.norm(np.subtract(actual, other)) for other in (expected, starts)
    )
    if not difference < 0.1 * change:
        raise SystemExit(f"The weights changed by {change:.3g}, but differ by {difference:.3g}.")
