"""Fitting many data sets at once on a GPU, in chunks that fit its memory."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import batched, chain, pairwise

import jax
import numpy as np
from numpy.typing import NDArray

from ..data import RegressionData
from ..network import Network
from ..published import Fit, Recipe
from ..training import SGD, require_finite, validate_training
from .stacked import train_stacked

type Task = tuple[Network, RegressionData, NDArray[np.integer]]
"""The first three arguments of `training.train`."""

CPU_OVERRIDE_VARIABLE = "CREDCOV_GPU_ON_CPU"
_MAX_CHUNK_BYTES = 2**32  # bytes on any card, since about half as many pass through the host
_CUDA_CONTEXT_BYTES = 2**28  # bytes of the card that CUDA keeps for each process
_THREAD_COUNT = 4  # more would only wait for the GIL


class DeviceError(RuntimeError):
    """The device is absent or has failed, through no fault of the data."""


def find_gpu() -> jax.Device:
    """Return the first GPU, or the CPU if ``CREDCOV_GPU_ON_CPU=1``, which is for tests."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # so jobs can share a card
    try:
        return jax.devices("cpu" if os.environ.get(CPU_OVERRIDE_VARIABLE) == "1" else "gpu")[0]
    except RuntimeError as error:
        raise DeviceError(f"JAX finds no GPU ({error})") from error


def fit_many[Result](
    recipe: Recipe,
    datasets: Sequence[RegressionData],
    rngs: Sequence[np.random.Generator],
    finish: Callable[[Fit, RegressionData, np.random.Generator], Result],
    device: jax.Device,
    job_count: int = 1,
) -> list[Result]:
    """Return ``finish(recipe.fit(data, rng), data, rng)`` for each data set, up to rounding.

    Data sets of one shape are trained together, in chunks that let `job_count` such processes share
    the device. The work before and after runs in threads, while the device trains another chunk.
    """

    def launch_chunk(chunk: Sequence[int]) -> Iterator[Network]:
        tasks = list(pool.map(lambda i: recipe.begin(datasets[i], rngs[i]), chunk))
        return train_many(tasks, recipe.optimiser, device)

    def complete_fit(i: int, network: Network) -> Result:
        return finish(recipe.condition(network, datasets[i].halves()[1]), datasets[i], rngs[i])

    with _translate_device_errors(device):
        device_bytes = (device.memory_stats() or {}).get("bytes_limit")
    chunks = plan_chunks(recipe, datasets, device_bytes, job_count)
    results: dict[int, Result] = {}
    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        # Taking pairs launches each chunk before the one before it is waited for.
        launched = pairwise(chain(map(launch_chunk, chunks), [iter(())]))
        for chunk, (networks, _) in zip(chunks, launched, strict=True):
            results.update(zip(chunk, pool.map(complete_fit, chunk, networks), strict=True))
    return [results[i] for i in range(len(datasets))]


def plan_chunks(
    recipe: Recipe, datasets: Sequence[RegressionData], device_bytes: int | None, job_count: int = 1
) -> list[tuple[int, ...]]:
    """Split the data sets' indices into even chunks of one shape; two fit a job's memory."""
    by_shape = defaultdict(list)
    for i, data in enumerate(datasets):
        by_shape[len(data), data.dimension].append(i)
    budget = _MAX_CHUNK_BYTES
    if device_bytes:
        budget = min(budget, (device_bytes // job_count - _CUDA_CONTEXT_BYTES) // 2)
    chunks: list[tuple[int, ...]] = []
    for (n, dimension), indices in by_shape.items():
        max_chunk_size = max(1, budget // _estimate_training_bytes(recipe, n, dimension))
        chunk_count = math.ceil(len(indices) / max_chunk_size)
        chunks += batched(indices, math.ceil(len(indices) / chunk_count))
    return chunks


def _estimate_training_bytes(recipe: Recipe, n: int, dimension: int) -> int:
    """Return the device memory for one network, including XLA's temporary copies."""
    row_count, layers = n // 2, pairwise(recipe.compute_widths(n, dimension))
    batch_size = min(recipe.batch_size, row_count)
    network_size = sum((inputs + 2 * batch_size) * outputs for inputs, outputs in layers)
    return 4 * (6 * network_size + 2 * recipe.epochs * row_count + 4 * row_count * (dimension + 2))


def train_many(tasks: Sequence[Task], optimiser: SGD, device: jax.Device) -> Iterator[Network]:
    """Compute ``train(*task, optimiser)`` for tasks of one shape, up to rounding.

    The networks need a hidden layer. This returns as soon as the device has started, and the
    iterator waits for it.
    """
    for task in tasks:
        validate_training(*task, optimiser)
    starts, datasets, orders = zip(*tasks, strict=True)
    weights, biases, x, y = jax.tree.map(
        lambda *parts: np.array(parts, np.float32),
        *((s.weights, s.biases, d.x, d.y) for s, d in zip(starts, datasets, strict=True)),
    )
    order = np.array(orders, np.min_scalar_type(y.shape[1]))
    arrays = weights, biases, _select_live_units(weights[0], biases[0], x), x, y, order
    optimiser = replace(optimiser, batch_size=min(optimiser.batch_size, order.shape[2]))
    # At the default precision, a GPU rounds the factors of a product to 10 bits.
    with _translate_device_errors(device), jax.default_matmul_precision("highest"):
        pending = train_stacked(*jax.device_put(arrays, device), optimiser=optimiser)

    def wait_for_networks() -> Iterator[Network]:
        with _translate_device_errors(device):
            trained = jax.device_get(pending)
        weights, biases = (zip(*stacks, strict=True) for stacks in trained)
        yield from map(require_finite, map(Network, weights, biases))

    return wait_for_networks()


@contextmanager
def _translate_device_errors(device: jax.Device) -> Iterator[None]:
    """Turn every exception into `DeviceError`, in a block that only passes valid input to JAX.

    The type of the exception does not identify a fault: JAX reports exhausted memory as
    `JaxRuntimeError` in the first call of a function, and as `ValueError` in later calls.
    """
    try:
        yield
    except Exception as error:
        raise DeviceError(f"{device} failed ({error})") from error


def _select_live_units(weights: NDArray, biases: NDArray, x: NDArray) -> NDArray[np.intp]:
    """Select equally many first-layer units of each network, including all that can be active.

    A unit that is zero on the box around the data never gets a gradient. For d = 1 that is half
    of them, and training on a GPU is limited by the bytes of weights that each step moves.
    """
    lower, upper = x.min(axis=1)[..., None], x.max(axis=1)[..., None]
    is_dead = np.maximum(weights * lower, weights * upper).sum(axis=1) + biases <= 0
    width = max(1, np.sum(~is_dead, axis=1).max())
    # Rounding up lets chunks share a compilation.
    return np.argsort(is_dead, axis=1, kind="stable")[:, : -(-width // 16) * 16]
