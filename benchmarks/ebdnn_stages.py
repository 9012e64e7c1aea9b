"""Where the time of `ebdnn_coverage` goes: processor milliseconds per replicate, by stage.

python benchmarks/ebdnn_stages.py
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import time

import numpy as np

from credcov.ebdnn.published import Recipe
from credcov.ebdnn.training import train
from credcov.simulation.outputs import split_result
from credcov.simulation.scoring import score_outputs
from credcov.studies.ebdnn.methods import DRAW_COUNT, compute_credible_balls
from credcov.studies.ebdnn.truths import draw_cosine_series

GRID = {1000: 200, 5000: 100, 10_000: 50, 50_000: 20}  # n: replicates timed
STUDY_REPLICATE_COUNT = 2000  # replicates at each n
STAGES = ["data", "start and order", "training", "posterior", "radii", "scoring"]


def iterate_stages(n, replicate):
    """Run one replicate, pausing at the start and after each stage."""
    recipe, rng = Recipe(), np.random.default_rng([n, replicate])
    yield
    data, truth, _ = draw_cosine_series(rng, n, phase_power=1 + replicate % 2)
    yield
    task = recipe.begin(data, rng)
    yield
    network = train(*task, recipe.optimiser)
    yield
    fit = recipe.condition(network, data.halves()[1])
    yield
    balls = compute_credible_balls(fit, data, rng, level=0.95, draws=DRAW_COUNT)
    yield
    list(score_outputs(*split_result(balls, truth), {}))
    yield


def time_stages(n, replicates):
    clocks = [[time.process_time() for _ in iterate_stages(n, r)] for r in range(replicates)]
    return np.diff(clocks).mean(axis=0)


def print_row(label, times):
    print(f"| {label} | " + " | ".join(f"{t:.2f}" for t in (*times, sum(times))) + " |", flush=True)


def main():
    time_stages(100, 2)  # compiles, and tabulates both truths
    print("| | " + " | ".join(STAGES) + " | all |\n|:--|" + "--:|" * (len(STAGES) + 1))
    times = {n: time_stages(n, replicates) for n, replicates in GRID.items()}
    for n in GRID:
        print_row(f"n = {n:,}, ms", 1000 * times[n])
    print_row("whole study, s", STUDY_REPLICATE_COUNT * sum(times.values()))


if __name__ == "__main__":
    main()
