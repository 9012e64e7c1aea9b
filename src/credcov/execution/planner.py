"""Timing the first replicates of cells, and packing the others into jobs of equal length."""

import heapq
import math
import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from typing import NamedTuple

from credcov.execution.costs import extrapolate_costs
from credcov.execution.pool import WorkerPool
from credcov.execution.tasks import (
    Task,
    count_replicates,
    get_fixed_size,
    round_to_calls,
    split_ranges,
    take_replicates,
)
from credcov.simulation.store import BlockStore
from credcov.simulation.study import Cell, Resources

_CELL_TIMING_SECONDS = 0.02
_STUDY_TIMING_SECONDS = 0.2
_MAX_CELL_SECONDS = 0.5  # after its first replicate; crashes and timeouts add to no timing
_MAX_JOB_COUNT = 5_000  # beyond it, jobs grow longer
_MAX_INTERLEAVED_TASK_COUNT = 5_000  # each task of a job is one file in the cache


class JobSizePolicy(NamedTuple):
    """The jobs to aim for. A job shorter than `min_seconds` is mostly start-up."""

    worker_count: int
    min_seconds: float
    max_seconds: float


class PlannedJob(NamedTuple):
    tasks: list[Task]
    resources: Resources
    seconds: float | None  # expected


def time_first_replicates(
    pool: WorkerPool,
    cells: Collection[Cell],
    max_seconds: float,
    study_seconds: float = _STUDY_TIMING_SECONDS,
) -> None:
    """Compute just enough replicates of each cell to time it, until `max_seconds` have passed.

    Fast cells share about `study_seconds`. If a cell gets under a few milliseconds, the overhead
    of its blocks inflates its timing.
    """
    deadline = time.monotonic() + max_seconds
    timing_seconds = min(_CELL_TIMING_SECONDS, study_seconds / max(len(cells), 1))
    for cell in cells:
        done_count, cell_deadline = 0, deadline
        while (state := pool.store.get_state(cell)).missing and time.monotonic() < cell_deadline:
            cost = state.seconds_per_replicate
            if cost is not None and cost * done_count >= timing_seconds:
                break
            size = round_to_calls(cell, 3 * done_count or 1)
            pool.compute([(cell, take_replicates(deque(state.missing), size))])
            done_count += size
            cell_deadline = min(cell_deadline, time.monotonic() + _MAX_CELL_SECONDS)


def estimate_costs(cells: Iterable[Cell], store: BlockStore) -> dict[str, float]:
    """Return seconds per replicate by key. They grow at least as n, so that no job overruns."""
    timings = [(cell, store.get_state(cell).seconds_per_replicate) for cell in cells]
    return extrapolate_costs(timings, min_exponent=1)


def plan_jobs(tasks: list[Task], store: BlockStore, policy: JobSizePolicy) -> list[PlannedJob]:
    """Return jobs that hold each replicate of `tasks` once."""
    costs = estimate_costs((cell for cell, _ in tasks), store)
    jobs = []
    tasks_by_resources: dict[Resources, list[Task]] = defaultdict(list)
    for cell, ranges in tasks:
        if size := get_fixed_size(cell):
            cost = store.get_state(cell).seconds_per_replicate
            jobs += [
                PlannedJob([(cell, part)], cell.resources, cost and cost * count_replicates(part))
                for part in split_ranges(ranges, size)
            ]
        else:
            tasks_by_resources[cell.resources].append((cell, ranges))
    for resources, group in tasks_by_resources.items():
        balanced = _balance_tasks(group, costs, policy)
        jobs += [PlannedJob(assigned, resources, seconds) for seconds, _, assigned in balanced]
    return jobs


def _balance_tasks(
    tasks: list[Task], costs: dict[str, float], policy: JobSizePolicy
) -> list[tuple[float, int, list[Task]]]:
    """Return each job's seconds, index and tasks.

    Each job gets a part of as many cells as it may, so that a poor timing delays all alike.
    """
    durations = [costs[cell.key] * count_replicates(ranges) for cell, ranges in tasks]
    total = sum(durations)
    job_count = policy.worker_count * math.ceil(total / (policy.worker_count * policy.max_seconds))
    job_count = max(1, min(job_count, int(total / policy.min_seconds), _MAX_JOB_COUNT))
    parts = []
    for (cell, ranges), seconds in zip(tasks, durations, strict=True):
        interleaved_count = min(
            job_count,
            math.ceil(10 * seconds / policy.min_seconds),
            _MAX_INTERLEAVED_TASK_COUNT // len(tasks),
        )
        part_count = max(interleaved_count, math.ceil(seconds / total * job_count))
        size = round_to_calls(cell, math.ceil(count_replicates(ranges) / part_count))
        parts += [
            (costs[cell.key] * count_replicates(p), cell, p) for p in split_ranges(ranges, size)
        ]
    jobs: list[tuple[float, int, list[Task]]] = [(0.0, index, []) for index in range(job_count)]
    for seconds, cell, ranges in sorted(parts, key=lambda part: -part[0]):
        load, index, assigned = jobs[0]
        assigned.append((cell, ranges))
        heapq.heapreplace(jobs, (load + seconds, index, assigned))
    return [job for job in jobs if job[2]]
