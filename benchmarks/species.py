"""The species fit against SciPy's optimisers, the posterior, and a file of 10⁷ raw labels.

    python benchmarks/species.py [--labels N | --hold-out] [FILE ...]

Each FILE is one that `credcov species` reads without options. Without any, the samples are drawn
from Pitman-Yor processes with the sizes and fits of four public data sets. --hold-out checks
the forecasts instead of timing anything.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma, gammaln

import credcov
from credcov.analysis.species.readings import Reading
from credcov.io.file import TableFile
from credcov.pitman_yor.species.frequencies import Frequencies
from credcov.pitman_yor.species.likelihood import compute_log_likelihood, fit_parameters
from credcov.pitman_yor.species.posterior import compute_joint_posterior
from credcov.pitman_yor.species.prior import draw_counts
from credcov.pitman_yor.species.sums import build_summation_rule
from credcov.report.tables import Table

SYNTHETIC_SAMPLES = {  # n, σ, M
    "like tomato": (2586, 0.612, 741),
    "like naegleria": (959, 0.67, 46.3),
    "like lepidoptera": (12_548, 0, 42),
    "like dickens": (2_817_208, 0.36, 838),
}


def fit_with_scipy(counts, method, tolerance):
    """Per-species counts, with an exact gradient, in σ and log(M + σ), from a data-driven start."""
    n, distinct = counts.sum(), counts.size
    repeated, i = counts[counts > 1].astype(float), np.arange(distinct - 1.0)

    def compute_loss(point):
        sigma, shifted = point[0], np.exp(point[1])
        m, factors = shifted - sigma, shifted + sigma * i
        log_value = np.log(factors).sum() - gammaln(m + n) + gammaln(m + 1)
        log_value += gammaln(repeated - sigma).sum() - repeated.size * gammaln(1 - sigma)
        inverses, harmonic = 1 / factors, digamma(m + n) - digamma(m + 1)
        by_sigma = inverses @ i + harmonic - digamma(repeated - sigma).sum()
        by_sigma += repeated.size * digamma(1 - sigma)
        gradient = np.array([by_sigma, shifted * (inverses.sum() - harmonic)])
        return -log_value / distinct, -gradient / distinct

    start = [0.8 * (1 - repeated.size / distinct), np.log(distinct / np.log(n))]
    bounds = [(0, 1 - 1e-9), (-20, 25)]
    sigma, log_shifted = minimize(
        compute_loss, start, jac=True, method=method, bounds=bounds, tol=tolerance
    ).x
    return sigma, np.exp(log_shifted) - sigma


def fit_with_credcov(counts):
    build_summation_rule.cache_clear()  # as for a sample not seen before
    return fit_parameters(Frequencies.from_counts(counts))


def measure_cpu_seconds(function, number=3, repeat=10):
    return (
        min(timeit.repeat(function, timer=time.process_time, number=number, repeat=repeat)) / number
    )


def find_fastest_scipy_fit(counts, best):
    """Return the fastest setting that gets σ to 10⁻⁵ and M to a relative 10⁻⁴."""
    sample, timings = Frequencies.from_counts(counts), []
    for method in ("L-BFGS-B", "SLSQP", "TNC"):
        for tolerance in np.logspace(-4, -16, 13):
            sigma, m = fit_with_scipy(counts, method, tolerance)
            gain = compute_log_likelihood(sample, sigma, m) - compute_log_likelihood(
                sample, *vars(best).values()
            )
            assert gain < 1e-6, "SciPy found a higher likelihood"
            if abs(sigma - best.sigma) < 1e-5 and abs(m / best.precision - 1) < 1e-4:
                timings.append(
                    (
                        measure_cpu_seconds(partial(fit_with_scipy, counts, method, tolerance)),
                        method,
                    )
                )
                break
    return min(timings)


def time_fits(samples):
    rows = []
    for name, counts in samples.items():
        credcov_seconds = measure_cpu_seconds(partial(fit_with_credcov, counts))
        peer, method = find_fastest_scipy_fit(counts, fit_with_credcov(counts))
        posterior = measure_cpu_seconds(
            partial(compute_joint_posterior, Frequencies.from_counts(counts))
        )
        analysis_seconds = measure_cpu_seconds(
            partial(credcov.species, counts=counts), number=1, repeat=2
        )
        fitting = [
            f"{1e3 * credcov_seconds:.2f}",
            f"{1e3 * peer:.2f}",
            method,
            f"{peer / credcov_seconds:.1f}",
        ]
        rows.append(
            [name, f"{counts.size:,}", *fitting, f"{posterior:.3f}", f"{analysis_seconds:.2f}"]
        )
    header = ["sample", "species", "fit (ms)", "SciPy (ms)", "SciPy's best", "ratio"]
    header += ["posterior (s)", "with predictions (s)"]
    return Table("The species fit, in CPU time", header, rows)


def time_raw_labels(count):
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "labels.csv")
        with path.open("w") as stream:
            stream.write("species\n")
            for batch in itertools.batched(range(count), 10**5, strict=False):
                stream.writelines(f"Taxon number {k}\n" for k in rng.zipf(1.3, len(batch)).tolist())
        command = [Path(sys.executable).with_name("credcov"), "species", path]
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        row = [
            f"{count:,}",
            f"{path.stat().st_size / 1e6:.0f}",
            f"{time.perf_counter() - started:.1f}",
        ]
    row += [f"{usage.ru_utime + usage.ru_stime:.1f}", f"{usage.ru_maxrss / 1e6:.2f}"]
    header = ["labels", "file (MB)", "wall (s)", "CPU (s)", "memory (GB)"]
    return Table("credcov species on raw labels", header, [row])


def check_held_out_forecasts(samples, split_count=10):
    rows = []
    for name, counts in samples.items():
        rng, outcomes = np.random.default_rng(0), {"default": [], "Pitman-Yor": []}
        for _ in range(split_count):
            half = rng.multivariate_hypergeometric(counts, counts.sum() // 2)
            result = credcov.species(counts=half, more=counts.sum() - half.sum())
            forecasts = (*result.forecasts, *result.model.forecasts)
            for values, forecast in zip(outcomes.values(), forecasts, strict=True):
                values.append(
                    [np.sum(half == 0), forecast.new_species, forecast.lower, forecast.upper]
                )
        for method, values in outcomes.items():
            new, _, lower, upper = columns = np.transpose(values)
            means = [f"{mean:,.0f}" for mean in columns.mean(axis=1)]
            rows.append([name, method, *means, np.sum((lower <= new) & (new <= upper))])
    header = ["sample", "method", "new species", "forecast", "lower", "upper", "splits covered"]
    return Table(f"Forecasts from a random half, over {split_count} splits", header, rows)


def read_counts(path):
    table = TableFile(path).read()
    sample = credcov.species(**Reading().complete(table).read_arguments(table)[0], more=[]).sample
    return np.random.default_rng(0).permutation(np.repeat(sample.frequency, sample.species))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--labels", type=int, default=10**7)
    parser.add_argument("--hold-out", action="store_true")
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    samples = {path.name: read_counts(path) for path in options.files} or {
        name: draw_counts(rng, *settings) for name, settings in SYNTHETIC_SAMPLES.items()
    }
    if options.hold_out:
        print(check_held_out_forecasts(samples).to_markdown())
    else:
        print(time_fits(samples).to_markdown())
        print(time_raw_labels(options.labels).to_markdown())
