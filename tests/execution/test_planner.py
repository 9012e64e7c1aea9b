import copy
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from credcov.api.simulation import build_study
from credcov.execution.costs import extrapolate_costs
from credcov.execution.planner import JobSizePolicy, plan_jobs
from credcov.execution.tasks import TaskQueue, find_missing
from credcov.simulation.blocks import Block
from credcov.simulation.store import BlockStore

KEYS = {"truths": {"t": lambda rng, n: (0, 0)}, "methods": {"m": lambda data: 0}}
CELLS = build_study("s", KEYS | {"n": [1, 2, 3], "replicates": 1}, {}).cells


def create_store(cells, first, seconds_each):
    store = BlockStore()
    for cell in cells:
        store.add(cell, [Block(range(first, first + 5), seconds=5 * seconds_each)], {})
    return store


def list_replicates(tasks):
    return sorted((cell.n, r) for cell, ranges in tasks for span in ranges for r in span)


@given(st.integers(30, 5000), st.integers(1, 50), st.floats(1e-6, 100), st.integers(0, 20))
def test_jobs_and_tasks_hold_each_missing_replicate_once(count, worker_count, seconds_each, first):
    cells = [copy.replace(cell, replicates=count) for cell in CELLS]
    cells[0] = copy.replace(cells[0], block_size=7)
    store = create_store(cells, first, seconds_each)
    expected = [(n, r) for n in (1, 2, 3) for r in range(count) if not first <= r < first + 5]
    missing = find_missing(cells * 2, store)
    jobs = plan_jobs(missing, store, JobSizePolicy(worker_count, 60, 600))
    assert list_replicates(task for job in jobs for task in job.tasks) == expected

    queue, tasks = TaskQueue(missing, worker_count, lambda cell: seconds_each), []
    while task := queue.take(len(tasks) % worker_count):
        tasks.append(task)
    assert list_replicates(tasks) == expected


def test_a_thousand_core_hours_need_few_files_and_equal_jobs():
    cells = [copy.replace(cell, replicates=1_200_000) for cell in CELLS]
    store = create_store(cells, 0, seconds_each=1.0)
    jobs = plan_jobs(find_missing(cells, store), store, JobSizePolicy(100, 60, 600))
    assert sum(len(job.tasks) for job in jobs) <= 20_000
    assert max(job.seconds for job in jobs) < 2.1 * 3_600_000 / len(jobs)


@pytest.mark.parametrize(
    ("seconds", "min_exponent", "expected"),
    [([1, 4], 0, 9), ([2, 2], 0, 2), ([2, 2], 1, 3), ([2, None], 0, 2), ([None, None], 1, 1)],
)
def test_an_untimed_cell_follows_the_growth_in_n(seconds, min_exponent, expected):
    costs = extrapolate_costs(list(zip(CELLS, [*seconds, None], strict=True)), min_exponent)
    assert costs[CELLS[2].key] == pytest.approx(expected)


def test_workers_and_jobs_start_without_the_heavy_libraries():
    modules = "credcov.execution.worker, credcov.execution.snakemake.job, credcov.api.simulation"
    script = f"import sys, {modules}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pandas", "pyarrow", "scipy", "matplotlib", "numba"} & set(imported)
