"""Exact Pitman-Yor intervals against truncated stick-breaking, over the grid of `py_coverage`.

    python benchmarks/pitman_yor.py [--replicates 10000] [--seconds 1]

Both sides are the study's own method on the same samples, so both count the data and correct the
interval. The sampler is compiled, takes 1,000 draws and is timed on the first samples of a cell.
Times are CPU times, without compilation and without drawing the data.
"""

import argparse
import time

import numpy as np

from credcov import Table
from credcov.pitman_yor.distributions import Finite, Zipf
from credcov.pitman_yor.functionals import Probability
from credcov.studies.pitman_yor import methods

TRUTHS = {
    "P1": Finite((1, 2, 3, 4, 5, 6), (0.1, 0.1, 0.2, 0.2, 0.3, 0.1)),
    "P2": Zipf(2),
    "P3": Zipf(1.5),
}
SIZES = [10, 100, 1000, 10_000, 100_000]
SETTINGS = {
    "level": 0.95,
    "estimand": Probability.where(at_least=2),
    "base": {"kind": "norm", "loc": 1, "scale": 1},
}
BATCH_SIZE = 50  # samples held at once


def time_method(samples, rng, algorithm):
    """Return the seconds for all the samples, and their corrected intervals."""
    start = time.process_time()
    results = [
        methods.fit_pitman_yor(each, rng, algorithm=algorithm, **SETTINGS) for each in samples
    ]
    return time.process_time() - start, [sets["corrected"] for sets in results]


def time_cell(truth, n, replicates, seconds):
    """Return the seconds per interval: truncated, exact, and exact without the cache.

    The last value is the truncated limits' RMS error, in posterior standard deviations.
    """
    rng = np.random.default_rng(n)
    methods.compute_cached_intervals.cache_clear()
    exact = 0.0
    for first in range(0, replicates, BATCH_SIZE):
        samples = [truth.draw(rng, n) for _ in range(min(BATCH_SIZE, replicates - first))]
        exact += time_method(samples, rng, "exact")[0]

    truncated, unshared, errors = [], [], []
    while sum(truncated) < seconds or len(truncated) < 5:
        sample = truth.draw(rng, n)
        elapsed, [sampled] = time_method([sample], rng, "truncated")
        truncated.append(elapsed)
        methods.compute_cached_intervals.cache_clear()
        elapsed, [inverted] = time_method([sample], rng, "exact")
        unshared.append(elapsed)
        errors += [
            (sampled.lower - inverted.lower) / inverted.se,
            (sampled.upper - inverted.upper) / inverted.se,
        ]
    error = np.sqrt(np.mean(np.square(errors)))
    return np.mean(truncated), exact / replicates, np.mean(unshared), error


def format_row(truncated, exact, unshared):
    times = [f"{1e6 * seconds:,.0f}" for seconds in (truncated, exact)]
    return [*times, f"{truncated / exact:,.0f}x", f"{truncated / unshared:,.0f}x"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicates", type=int, default=10_000, help="exact intervals per cell")
    parser.add_argument("--seconds", type=float, default=1.0, help="of the sampler per cell")
    options = parser.parse_args()

    rng = np.random.default_rng(0)
    for algorithm in ("exact", "truncated"):  # compile
        time_method([Zipf(2).draw(rng, 10)], rng, algorithm)
    rows, times = [], []
    for name, truth in TRUTHS.items():
        for n in SIZES:
            *seconds, error = time_cell(truth, n, options.replicates, options.seconds)
            rows.append([name, f"{n:,}", *format_row(*seconds), f"{error:.2f}"])
            times.append(seconds)
    table = Table(
        "Time per Pitman-Yor interval",
        ["truth", "n", "truncated, µs", "exact, µs", "ratio", "ratio, unshared", "error"],
        [*rows, ["all", "", *format_row(*np.mean(times, axis=0)), ""]],
        "Replicates with the same four counts share one exact computation; the unshared ratio is "
        "for a lone interval. The error is that of the truncated limits, in posterior standard "
        "deviations (root mean square).",
    )
    print(table.to_markdown())


if __name__ == "__main__":
    main()
