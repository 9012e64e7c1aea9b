"""The process of every job: ``python -m credcov.execution.snakemake.job RULE OUTPUT_FILE``."""

import contextlib
import json
import math
import pickle
import signal
import sys
import time
from pathlib import Path
from typing import NamedTuple

from credcov.core.errors import InputError, Unavailable
from credcov.execution.planner import (
    JobSizePolicy,
    PlannedJob,
    estimate_costs,
    plan_jobs,
    time_first_replicates,
)
from credcov.execution.pool import WorkerPool
from credcov.execution.process import WorkerProcess
from credcov.execution.progress import Progress, format_duration
from credcov.execution.snakemake import layout
from credcov.execution.steps import StudyJob, draw_study, summarise_study
from credcov.execution.tasks import Task, count_replicates, find_missing, get_fixed_size
from credcov.execution.worker import WorkerState
from credcov.simulation.blocks import intersect_ranges
from credcov.simulation.rounds import has_several_rounds, plan_rounds
from credcov.storage.cache import BlockCache
from credcov.storage.files import write_text

DEFAULT_MEMORY_MB = 2000
DEFAULT_RUNTIME_MINUTES = 60
_GPU_HOST_MEMORY_MB = 8000  # a GPU job holds the data of hundreds of replicates
_TIMING_SECONDS = 20.0  # then the remaining cells go untimed, so as not to hold up every core
_MAX_PILOT_SECONDS = 120.0  # then a pilot starts no further short round


class JobSpec(NamedTuple):
    """The content of study.pickle."""

    job: StudyJob
    size_policy: JobSizePolicy
    needs_summary: bool


class _StatusProgress(Progress):
    """Appends to a status file, which the main process relays to the console."""

    def __init__(self, job: StudyJob, output_file: Path, cache: BlockCache) -> None:
        self._path, self._cache = output_file.with_suffix(".status"), cache
        self._costs: dict[str, float] = {}
        self._status_time = time.monotonic()
        super().__init__(job.study, self._append)

    def _append(self, text: str) -> None:
        with self._path.open("a") as file:
            file.write(f"{text}\n")

    def _report(self) -> None:
        if time.monotonic() - self._status_time > 2:
            self._status_time = time.monotonic()
            if self._costs.keys() != self._cells.keys():
                self._costs = estimate_costs(self._cells.values(), self._cache)
            proportion = self._compute_proportion(self._costs)
            self._append(f"{layout.PROGRESS_PREFIX}{sum(self._done.values())} {proportion}")


def run_pilot(plan_file: Path) -> None:
    """Time the cells of the next round, complete it if it is short, and plan the other jobs."""
    study_directory, round_index = plan_file.parents[1], int(plan_file.parent.name.split("-")[1])
    job, size_policy, _ = _read_spec(study_directory)
    receipt = layout.read_receipts(study_directory, round_index)
    cache = BlockCache(job.policy, _get_writer_name(plan_file), receipt, verifies_blocks=True)
    # A further round of jobs also costs a further pilot, so short rounds are best kept here.
    short_seconds = size_policy.min_seconds * (8 if has_several_rounds(job.study) else 1)
    deadline, jobs = time.monotonic() + _MAX_PILOT_SECONDS, []
    with WorkerPool(1, cache, _StatusProgress(job, plan_file, cache)) as pool:
        for cells in plan_rounds(job.study, cache):
            flexible = [cell for cell, _ in find_missing(cells, cache) if not get_fixed_size(cell)]
            untimed = [c for c in flexible if cache.get_state(c).seconds_per_replicate is None]
            time_first_replicates(pool, sorted(untimed, key=lambda cell: cell.n), _TIMING_SECONDS)
            tasks = find_missing(cells, cache)
            costs = estimate_costs((cell for cell, _ in tasks), cache)
            seconds = sum(costs[cell.key] * count_replicates(ranges) for cell, ranges in tasks)
            is_short = seconds < short_seconds and time.monotonic() < deadline
            if tasks and not (is_short and not any(get_fixed_size(cell) for cell, _ in tasks)):
                jobs = plan_jobs(tasks, cache, size_policy)
                break
            pool.compute(tasks)
    entries = [_describe_job(planned, index, len(jobs)) for index, planned in enumerate(jobs)]
    plan = layout.Plan(entries, not (jobs and has_several_rounds(job.study)), cache.get_receipt())
    for path, planned in zip(layout.get_receipt_paths(plan_file.parent, plan), jobs, strict=True):
        path.with_suffix(".pickle").write_bytes(pickle.dumps(planned.tasks))
    write_text(plan_file, json.dumps(plan._asdict()))


def run_simulation(receipt_file: Path) -> None:
    """Compute the job's tasks, without the replicates that an earlier attempt stored."""
    if receipt_file.parent.name == "round-all":  # the job that `--until` adds
        write_text(receipt_file, "{}")
        return
    job = _read_spec(receipt_file.parents[1]).job
    cache = BlockCache(job.policy, _get_writer_name(receipt_file))
    tasks: list[Task] = pickle.loads(receipt_file.with_suffix(".pickle").read_bytes())
    remaining = [
        (cell, [part for r in ranges for gap in missing if (part := intersect_ranges(r, gap))])
        for cell, ranges in tasks
        if (missing := cache.get_state(cell).missing)
    ]
    with WorkerPool(1, cache, _StatusProgress(job, receipt_file, cache)) as pool:
        pool.compute([(cell, ranges) for cell, ranges in remaining if ranges])
    write_text(receipt_file, json.dumps(cache.get_receipt()))


def run_publishing_step(marker_file: Path) -> None:
    spec = _read_spec(marker_file.parent)
    receipt = layout.read_receipts(marker_file.parent) if spec.needs_summary else {}
    if marker_file.stem == "summarise":  # it runs no code of the user's, so it needs no worker
        summarise_study(WorkerState(cursor=None), spec.job, receipt)
    else:
        with WorkerProcess() as process:
            process.run(draw_study, spec.job, receipt)
    marker_file.touch()


def _read_spec(study_directory: Path) -> JobSpec:
    return JobSpec(*pickle.loads((study_directory / "study.pickle").read_bytes()))


def _get_writer_name(output_file: Path) -> str:
    return "-".join([*output_file.parent.parts[-2:], output_file.stem])


def _describe_job(job: PlannedJob, index: int, job_count: int) -> layout.JobEntry:
    count = sum(count_replicates(ranges) for _, ranges in job.tasks)
    estimate = f", about {format_duration(job.seconds)}" if job.seconds else ""
    resources = job.resources
    # Generous, as nodes differ and timings are brief.
    runtime = 10 + math.ceil(4 * job.seconds / 60) if job.seconds else DEFAULT_RUNTIME_MINUTES
    return {
        "message": f"job {index + 1} of {job_count} ({count:,} replicates{estimate})",
        "replicates": count,
        "seconds": job.seconds or 60.0 * DEFAULT_RUNTIME_MINUTES,
        "mem_mb": resources.mem_mb or (_GPU_HOST_MEMORY_MB if resources.gpu else DEFAULT_MEMORY_MB),
        "runtime": resources.runtime or runtime,
        "jobs_per_gpu": max(resources.jobs_per_gpu, 1) if resources.gpu else 0,
    }


def _raise_terminated(*_: object) -> None:
    raise Unavailable(
        "the job got SIGTERM, as when it reaches its time limit, or is cancelled or pre-empted"
    )


def main() -> None:
    signal.signal(signal.SIGTERM, _raise_terminated)
    actions = {"pilot": run_pilot, "simulate": run_simulation, "publish": run_publishing_step}
    output_file = Path(sys.argv[2]).resolve()
    try:
        actions[sys.argv[1]](output_file)
        return
    except (InputError, Unavailable, OSError) as error:
        message = f"Error: {error}"
    except MemoryError:
        message = "Error: out of memory"
    except KeyboardInterrupt:
        message = "Interrupted by Ctrl-C."
    with contextlib.suppress(OSError):  # the disk may be full
        # Snakemake deletes the log of a job that it retries, before the console can read it.
        output_file.with_suffix(".error").write_text(message)
    sys.exit(message)


if __name__ == "__main__":
    main()
