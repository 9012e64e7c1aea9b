"""`ebdnn_coverage` on one GPU beside two cores, and its training beside plain `vmap` JAX.

    python benchmarks/ebdnn_gpu.py [--replicates 1000] [--n 1000 5000 ...]

This needs a checkout and Python 3.12 or later with NumPy, SciPy, Numba and JAX, but credcov need
not be installed. Times are wall-clock seconds. The study's include start-up, compilation, data,
training and sets; as in the workflow, its cells are separate processes that share the device.
Training is timed from arrays on the host to weights on the host, without compilation.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", PJRT_NPROC="1")

import argparse
import importlib
import multiprocessing
import sys
import tempfile
import time
from functools import partial
from itertools import batched, product
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src/credcov"))

from ebdnn.data import CosineSeries
from ebdnn.published import Recipe
from ebdnn.sampling import Sampling

RECIPE = Recipe()
CPU_BLOCK_SIZE, GPU_BATCH_SIZE, JOBS_PER_GPU = 25, 500, 8


def draw_datasets(power, n, replicates):
    rngs = [np.random.default_rng([power, n, replicate]) for replicate in replicates]
    return [Sampling().draw(rng, n, CosineSeries(power)) for rng in rngs], rngs


def compute_errors_and_radii(power, fit, data, rng):
    """Return the errors and the radii, in both norms."""
    deviations = np.abs(fit.mean - CosineSeries(power)(fit.points))
    radii = fit.posterior.distances(fit.basis, rng).radii(0.95)
    return np.sqrt(np.mean(deviations**2)), deviations.max(), *radii


def run_on_cpu(power, n, replicates):
    pairs = zip(*draw_datasets(power, n, replicates), strict=True)
    return [
        compute_errors_and_radii(power, RECIPE.fit(data, rng), data, rng) for data, rng in pairs
    ]


def run_on_gpu(power, n, replicates):
    trainer = importlib.import_module("ebdnn.gpu.fitting")  # here, so CPU jobs do not import JAX
    results, finish, device = [], partial(compute_errors_and_radii, power), trainer.find_gpu()
    for batch in batched(replicates, GPU_BATCH_SIZE):
        results += trainer.fit_many(
            RECIPE, *draw_datasets(power, n, batch), finish, device, JOBS_PER_GPU
        )
    return results


def run_in_new_processes(function, jobs, processes):
    """Return the seconds taken, and each job's result."""
    # An empty cache counts compilation in. It also keeps code that was compiled under the name
    # `ebdnn` out of the cache of `credcov.ebdnn`.
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        start_time = time.perf_counter()
        with multiprocessing.get_context("spawn").Pool(processes) as pool:
            results = pool.starmap(function, jobs, chunksize=1)
        return time.perf_counter() - start_time, results


def get_device_name():
    trainer = importlib.import_module("ebdnn.gpu.fitting")
    try:
        return trainer.find_gpu().device_kind, None
    except trainer.DeviceError as error:
        return None, str(error)


def time_trainers(n, replicates):
    """Return the seconds of plain `vmap` JAX and of credcov, both in full single precision."""
    jax, peer, trainer = map(importlib.import_module, ["jax", "ebdnn_jax", "ebdnn.gpu.fitting"])
    device = trainer.find_gpu()
    tasks = list(map(RECIPE.begin, *draw_datasets(1, n, range(replicates))))
    train_one = partial(peer.train_with_jax, step=RECIPE.step, batch_size=RECIPE.batch_size)
    train_all = jax.jit(jax.vmap(train_one))

    def run_peer():
        arrays = jax.device_put(
            peer.stack_tasks([peer.convert_task(*task) for task in tasks]), device
        )
        with jax.default_matmul_precision("highest"):
            return jax.device_get(train_all(*arrays))[0][-1]

    def run_credcov():
        return [net.weights[-1] for net in trainer.train_many(tasks, RECIPE.optimiser, device)]

    def time_call(run):
        start_time = time.perf_counter()
        run()
        return time.perf_counter() - start_time

    peer.assert_same_weights(tasks, run_credcov(), run_peer())  # also compiles
    return time_call(run_peer), time_call(run_credcov)


def print_row(work, peer, peer_seconds, credcov_seconds, target):
    times = f"{peer_seconds:.2f} | {credcov_seconds:.2f} | {peer_seconds / credcov_seconds:.1f}x"
    print(f"| {work} | {peer} | {times} | {target} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicates", type=int, default=1000, help="per truth and n")
    parser.add_argument("--n", type=int, nargs="+", default=[1000, 5000, 10_000, 50_000])
    options = parser.parse_args()
    _, [(device, error_message)] = run_in_new_processes(get_device_name, [()], 1)
    if error_message:
        sys.exit(f"Error: {error_message}")
    print(
        f"| on {device} | peer | peer, s | credcov, s | ratio | target |\n|:--|:--|--:|--:|--:|--:|"
    )

    cells = list(product(sorted(options.n, reverse=True), (1, 2)))
    replicates = range(options.replicates)
    blocks = [
        (power, n, block) for n, power in cells for block in batched(replicates, CPU_BLOCK_SIZE)
    ]
    cpu_seconds, expected = run_in_new_processes(run_on_cpu, blocks, 2)
    jobs = [(power, n, replicates) for n, power in cells]
    gpu_seconds, actual = run_in_new_processes(run_on_gpu, jobs, min(JOBS_PER_GPU, os.cpu_count()))
    if not np.median(np.abs(np.vstack(actual) / np.vstack(expected) - 1)) < 0.01:
        sys.exit("The two back ends gave different errors or radii.")
    print_row("the whole study", "two cores", cpu_seconds, gpu_seconds, "10x")

    jobs = [(n, min(options.replicates, GPU_BATCH_SIZE)) for n in options.n]
    for (n, count), times in zip(
        jobs, run_in_new_processes(time_trainers, jobs, 1)[1], strict=True
    ):
        print_row(f"training {count} networks, n = {n:,}", "plain `vmap`", *times, "2x")


if __name__ == "__main__":
    main()
