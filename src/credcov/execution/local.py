"""Executing a run on this machine, without Snakemake."""

import contextlib
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO

from credcov.core.errors import InputError, Unavailable
from credcov.execution import worker
from credcov.execution.pool import WorkerPool
from credcov.execution.process import WorkerProcess
from credcov.execution.progress import Progress, format_duration, print_message
from credcov.execution.run import BAD_INPUT_STATUS, Run
from credcov.execution.steps import PUBLISHING_MODULES, StudyJob, draw_study, summarise_study
from credcov.execution.supervisor import Cancelled
from credcov.execution.tasks import Task, compute_rounds, count_replicates
from credcov.storage.cache import CACHE_DIRECTORY, BlockCache

INTERRUPTED_STATUS = 130
_START_DELAY_SECONDS = 1.0  # while a second core imports what the first study's report needs


class LocalExecutor:
    """Computes one study at a time, while those before it are published."""

    def __init__(self, core_count: int) -> None:
        self._core_count = core_count
        self._slots = threading.Semaphore(core_count)
        self._cancelled = threading.Event()
        self._start_time = time.monotonic()
        self._status = 0
        self._log: IO[bytes] | None = None

    def execute(self, run: Run) -> int:
        """Bring the run's studies up to date, print the closing message, and return the status."""
        run.start()
        jobs = [job for job in run.jobs if run.needs_report(job)]
        if jobs:
            with (run.output / CACHE_DIRECTORY / "worker.log").open("wb") as self._log:
                self._execute_jobs(run, jobs)
        message, status = run.finish(is_complete=not self._status)
        print_message(message)
        return self._status or status

    def _execute_jobs(self, run: Run, jobs: list[StudyJob]) -> None:
        cache = BlockCache(run.request.policy, "local", verifies_blocks=True)
        futures: list[Future[None]] = []
        with contextlib.ExitStack() as stack, ThreadPoolExecutor(self._core_count) as threads:
            try:
                for job in jobs:
                    publisher = None
                    if job is jobs[0] and self._core_count > 1:
                        publisher = stack.enter_context(WorkerProcess(self._log))
                        publisher.post(worker.import_modules, PUBLISHING_MODULES)
                    with self._report_errors(job):
                        if needs_summary := run.needs_summary(job):
                            self._compute(job, cache, _START_DELAY_SECONDS if publisher else 0.0)
                        self._slots.acquire()
                        futures.append(threads.submit(self._publish, job, needs_summary, publisher))
                for future in futures:
                    future.result()
            except KeyboardInterrupt:
                self._cancelled.set()
                self._status = INTERRUPTED_STATUS
                print_message("Interrupted by Ctrl-C.")

    def _compute(self, job: StudyJob, cache: BlockCache, start_delay: float) -> None:
        def compute_tasks(tasks: list[Task]) -> None:
            count = sum(count_replicates(ranges) for _, ranges in tasks)
            self._print(f"{job.study.name}: computing {count:,} replicates")
            pool.compute(tasks)

        progress = Progress(job.study, self._print)
        with WorkerPool(
            self._core_count, cache, progress, self._log, self._slots, start_delay
        ) as pool:
            compute_rounds(job.study, cache, compute_tasks)

    def _publish(self, job: StudyJob, needs_summary: bool, process: WorkerProcess | None) -> None:
        """Run the publishing steps, and release the slot that the caller acquired for them."""
        try:
            with self._report_errors(job), process or WorkerProcess(self._log) as process:
                self._print(f"{job.study.name}: writing tables and figures")
                for step in (summarise_study, draw_study) if needs_summary else (draw_study,):
                    process.run(step, job, {}, on_poll=self._check_cancelled)
        finally:
            self._slots.release()

    def _check_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled

    @contextlib.contextmanager
    def _report_errors(self, job: StudyJob) -> Iterator[None]:
        """Print an error of one study, so that the others go on."""
        try:
            yield
        except Cancelled:
            pass
        except (InputError, Unavailable, OSError) as error:
            if not self._cancelled.is_set():
                print_message(f"Error: {job.study.name}: {error}")
                self._status = (
                    BAD_INPUT_STATUS if isinstance(error, InputError) else self._status or 1
                )

    def _print(self, text: str) -> None:
        print_message(f"[{format_duration(time.monotonic() - self._start_time)}] {text}")
