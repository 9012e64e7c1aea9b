"""`simulate` beside a user's own loops: `python benchmarks/simulate.py [PART...]`.

scalar       a t interval, beside the same functions in a plain loop
vectorized   10⁷ replicates with their summary, beside hand-written NumPy
supervision  the same scalar study in a supervised worker and in this process
planning     building and planning 1,000 to 10,000 cells, and the files of 1,000 core-hours
"""

import copy
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import t_interval
from scipy.special import stdtrit

import credcov
from credcov.config.study_file import StudyFiles
from credcov.execution.planner import JobSizePolicy, plan_jobs
from credcov.execution.tasks import find_missing
from credcov.storage.cache import BlockCache, CachePolicy

N, LEVEL = 30, 0.95
MANY_CELLS = """
studies:
  s:
    truths: {{normal: {{function: "{source}:draw_normal"}}}}
    methods: {{t: {{function: "{source}:fit_t"}}}}
    n: {{from: 1, to: {cell_count}}}
    replicates: 360
"""


def time_best(*functions, repeat_count=3):
    """Return the least wall time of each function, with the runs interleaved."""
    seconds = np.empty((repeat_count, len(functions)))
    for index in np.ndindex(seconds.shape):
        start_time = time.perf_counter()
        functions[index[1]]()
        seconds[index] = time.perf_counter() - start_time
    return seconds.min(axis=0)


def simulate(count, suffix="", **keys):
    truths = {"normal": getattr(t_interval, f"draw_normal{suffix}")}
    methods = {"t": getattr(t_interval, f"fit_t{suffix}")}
    return credcov.simulate(truths, methods, n=N, replicates=count, **keys).summary


def run_plain_loop(count):
    rng, hit_count = np.random.default_rng(0), 0
    for _ in range(count):
        data, true_value = t_interval.draw_normal(rng, N)
        interval = t_interval.fit_t(data, LEVEL)
        hit_count += interval.lower <= true_value <= interval.upper
    return hit_count / count


def run_numpy(count, chunk_size):
    """Return the coverage, mean width, bias and empirical SE."""
    rng, means, half_widths = np.random.default_rng(0), np.empty(count), np.empty(count)
    for first in range(0, count, chunk_size):
        data = rng.normal(0, 1, (min(chunk_size, count - first), N))
        means[first : first + chunk_size] = data.mean(axis=1)
        half_widths[first : first + chunk_size] = data.std(axis=1, ddof=1)
    half_widths *= stdtrit(N - 1, (1 + LEVEL) / 2) / np.sqrt(N)
    return np.mean(np.abs(means) <= half_widths), 2 * half_widths.mean(), means.mean(), means.std()


def compare_scalar():
    for count in (1000, 100_000):
        own, peer = time_best(lambda c=count: simulate(c), lambda c=count: run_plain_loop(c))
        print(
            f"scalar, {count:,}: {own / count * 1e6:.1f} µs each; plain loop "
            f"{peer / count * 1e6:.1f} µs; {own / peer:.2f}x its time (target at most 2x)"
        )


def compare_vectorized():
    count = 10**7
    [own] = time_best(lambda: simulate(count, "_vectorized"), repeat_count=2)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    peers = (lambda size=size: run_numpy(count, size) for size in (2000, 100_000))
    peer = min(time_best(*peers, repeat_count=2))
    print(
        f"vectorised, {count:,}: {own:.1f} s and {megabytes:.0f} MB (target 2,000 MB); "
        f"NumPy {peer:.1f} s; {own / peer:.2f}x its time (target at most 1.5x)"
    )


def compare_supervision():
    count = 100_000
    inline, supervised, start = time_best(
        lambda: simulate(count),
        lambda: simulate(count, timeout=60),
        lambda: simulate(1, timeout=60),
    )
    print(
        f"supervision, {count:,}: {supervised:.2f} s against {inline:.2f} s, "
        f"of which {start:.2f} s start the worker; "
        f"per replicate {(supervised - start) / inline - 1:+.1%} (target at most 5%)"
    )


def time_planning():
    for cell_count in (1000, 3000, 10_000):
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "study.yaml")
            path.write_text(MANY_CELLS.format(source=t_interval.__file__, cell_count=cell_count))
            start_time = time.perf_counter()
            cells = StudyFiles([path], {}, path.parent).build_study("s", {}).cells
            cells = [copy.replace(cell, replicates=3_600_000 // cell_count) for cell in cells]
            cache = BlockCache(CachePolicy(path.parent, 0))
            # An untimed replicate is taken to last one second, which makes 1,000 core-hours.
            jobs = plan_jobs(find_missing(cells, cache), cache, JobSizePolicy(100, 60, 600))
            seconds = time.perf_counter() - start_time
            print(
                f"planning {cell_count:,} cells: {seconds:.2f} s (target 5 s); "
                f"{len(jobs):,} jobs, {sum(len(job.tasks) for job in jobs):,} files (target 20,000)"
            )


if __name__ == "__main__":
    parts = {
        "scalar": compare_scalar,
        "vectorized": compare_vectorized,
        "supervision": compare_supervision,
        "planning": time_planning,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
