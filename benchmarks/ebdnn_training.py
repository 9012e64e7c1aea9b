"""EBDNN training on one core: credcov beside JAX and Keras.

    python benchmarks/ebdnn_training.py [jax | keras]

Every trainer gets the same data, starting weights and batch order, and must end at nearly the same
network. Times are processor time per fit, without compilation.

JAX is tried with and without `vmap`, and with and without the first-layer units that can never be
active. The trainers alternate for several rounds, and each one's best time counts. Keras runs in a
Python 3.14 environment that uv makes in its own cache; the first run downloads it.
"""

import os

os.environ.update(
    OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", PJRT_NPROC="1", JAX_PLATFORMS="cpu"
)

import argparse
import json
import pickle
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from timeit import repeat

import jax
import numpy as np
from ebdnn_jax import assert_same_weights, convert_task, stack_tasks, train_with_jax

from credcov.ebdnn.data import CosineSeries
from credcov.ebdnn.published import Recipe
from credcov.ebdnn.sampling import Sampling
from credcov.ebdnn.training import train

RECIPE = Recipe()
GRID = {1000: 32, 5000: 8, 10_000: 4, 50_000: 2}  # n: replicates
MULTIVARIATE_GRID = {(2, 1000): 8, (2, 5000): 2, (5, 1000): 2}  # (d, n): replicates
ROUND_COUNT = 3
KERAS_VARIANTS = {  # back end, and the arguments of `compile`
    "TensorFlow, defaults": ("tensorflow", {}),
    "TensorFlow, tuned": ("tensorflow", {"steps_per_execution": 1000, "jit_compile": False}),
    "JAX, tuned": ("jax", {"steps_per_execution": 64, "jit_compile": True}),
}
TENSORFLOW_ENVIRONMENT = {
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_CPP_MIN_LOG_LEVEL": "3",
}


def create_tasks(d, n, replicates):
    tasks = []
    for replicate in range(replicates):
        rng, series = np.random.default_rng([d, n, replicate]), CosineSeries(1 + replicate % 2)
        data = Sampling(d).draw(rng, n, lambda x, series=series: series(x.mean(axis=1)))
        tasks.append(RECIPE.begin(data, rng))
    return tasks


def remove_dead_units(arrays):
    live = [(weights[0] > 0).any(axis=0) for weights, *_ in arrays]
    width = -(-max(map(np.sum, live)) // 16) * 16
    pruned = []
    for mask, ((w0, w1, *weights), (b0, *biases), *rest) in zip(live, arrays, strict=True):
        kept = np.argsort(~mask, kind="stable")[:width]
        pruned.append(([w0[:, kept], w1[kept], *weights], [b0[kept], *biases], *rest))
    return pruned


def create_jax_variants(tasks):
    """Return functions that train every task and return the output layers' weights."""
    train_one = jax.jit(partial(train_with_jax, step=RECIPE.step, batch_size=RECIPE.batch_size))
    train_all = jax.jit(jax.vmap(train_one))
    arrays = [convert_task(*task) for task in tasks]
    variants = {}
    for suffix, inputs in {"": arrays, ", live units": remove_dead_units(arrays)}.items():
        each, together = jax.device_put((inputs, stack_tasks(inputs)))
        variants["scan" + suffix] = lambda each=each: np.array([train_one(*a)[0][-1] for a in each])
        variants["vmap" + suffix] = lambda together=together: np.array(train_all(*together)[0][-1])
    return variants


def time_trainers(tasks):
    """Return the seconds per fit of credcov and of the best JAX variant, and its name."""
    runs = {"credcov": lambda: [train(*task, RECIPE.optimiser).weights[-1] for task in tasks]}
    runs |= create_jax_variants(tasks)
    expected = runs["credcov"]()
    for run in runs.values():  # also compiles
        assert_same_weights(tasks, expected, run())
    best = dict.fromkeys(runs, np.inf)
    for _ in range(ROUND_COUNT):
        for name, run in runs.items():
            start_time = time.process_time()
            run()
            best[name] = min(best[name], (time.process_time() - start_time) / len(tasks))
        fastest = min(seconds for name, seconds in best.items() if name != "credcov")
        for name in [name for name in runs if name != "credcov" and best[name] > 1.5 * fastest]:
            del runs[name]
    credcov_seconds, name = best.pop("credcov"), min(best, key=best.get)
    return credcov_seconds, best[name], name


def time_keras(tasks, back_end, settings):
    """Return Keras's version, and its seconds for each task."""
    command = ["uv", "run", "--quiet", "--script", Path(__file__).with_name("ebdnn_keras.py")]
    environment = os.environ | TENSORFLOW_ENVIRONMENT | {"KERAS_BACKEND": back_end}
    with tempfile.TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "tasks.pickle"), Path(directory, "results.json")
        arrays = [convert_task(*task) for task in tasks]
        input_path.write_bytes(pickle.dumps((settings, RECIPE.step, RECIPE.batch_size, arrays)))
        subprocess.run([*command, input_path, output_path], check=True, env=environment)
        results = json.loads(output_path.read_text())
    for task, (_, weights) in zip(tasks, results["fits"], strict=True):
        start, data, order = task
        network = train(start, data, np.tile(order[0], (len(order), 1)), RECIPE.optimiser)
        assert_same_weights([task], [network.weights[-1]], [weights])
    return results["version"], [seconds for seconds, _ in results["fits"]]


def print_row(work, peer, peer_seconds, credcov_seconds, target):
    times = f"{1000 * peer_seconds:,.2f} | {1000 * credcov_seconds:,.2f}"
    ratio = peer_seconds / credcov_seconds
    print(f"| {work} | {peer} | {times} | {ratio:.1f}x | {target} |", flush=True)


def compare_with_jax():
    totals = np.zeros(2)
    for n, replicates in GRID.items():
        credcov_seconds, peer_seconds, variant = time_trainers(create_tasks(1, n, replicates))
        print_row(f"d = 1, n = {n:,}", f"JAX ({variant})", peer_seconds, credcov_seconds, "1x")
        totals += peer_seconds, credcov_seconds
    print_row("d = 1, one fit at each n", f"JAX {jax.__version__}", *totals, "2x")
    for (d, n), replicates in MULTIVARIATE_GRID.items():
        credcov_seconds, peer_seconds, variant = time_trainers(create_tasks(d, n, replicates))
        print_row(f"d = {d}, n = {n:,}", f"JAX ({variant})", peer_seconds, credcov_seconds, "2x")


def compare_with_keras():
    tasks = [create_tasks(1, n, 1)[0] for n in GRID]
    fits = [partial(train, *task, RECIPE.optimiser) for task in tasks]
    credcov_seconds = [
        min(repeat(fit, timer=time.process_time, number=1, repeat=ROUND_COUNT)) for fit in fits
    ]
    for name, (back_end, settings) in KERAS_VARIANTS.items():
        version, peer_seconds = time_keras(tasks, back_end, settings)
        for n, *seconds in zip(GRID, peer_seconds, credcov_seconds, strict=True):
            print_row(f"d = 1, n = {n:,}", f"Keras {version} `fit` on {name}", *seconds, "20x")


def main():
    peers = {"jax": compare_with_jax, "keras": compare_with_keras}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peer", nargs="?", choices=peers, default="jax")
    compare = peers[parser.parse_args().peer]
    print(
        "| training | peer | peer, ms | credcov, ms | ratio | target |\n|:--|:--|--:|--:|--:|--:|"
    )
    compare()


if __name__ == "__main__":
    main()
