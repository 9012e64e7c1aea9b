"""Computing tasks in supervised workers on this machine."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path
from typing import IO, Self

from credcov.execution.progress import Progress
from credcov.execution.supervisor import Cancelled, Supervisor
from credcov.execution.tasks import Task, TaskQueue
from credcov.simulation.blocks import Block
from credcov.simulation.store import BlockStore

_MIN_FLUSH_SECONDS, _MAX_FLUSH_SECONDS = 0.5, 60.0  # the work that a killed run loses
_MAX_FLUSH_REPLICATES = 200_000  # bounds the memory of a job


class WorkerPool:
    """Supervisors that keep their processes from one round of a study to the next.

    Parameters
    ----------
    slots
        A semaphore with one slot per core, if other work shares the cores.
    start_delay
        Seconds before any worker but the first starts, which a very short study then saves.
    """

    def __init__(
        self,
        worker_count: int,
        store: BlockStore,
        progress: Progress,
        log: IO[bytes] | None = None,
        slots: threading.Semaphore | None = None,
        start_delay: float = 0.0,
    ) -> None:
        self.store, self.progress = store, progress
        self._cancelled = threading.Event()
        self._supervisors = [
            Supervisor(progress, self._cancelled, log) for _ in range(worker_count)
        ]
        self._slots = slots or threading.Semaphore(worker_count)
        self._start_time = time.monotonic()
        self._start_delay = start_delay

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        for supervisor in self._supervisors:
            supervisor.__exit__(*details)

    def compute(self, tasks: list[Task]) -> None:
        """Add the replicates of `tasks` to the store. After an error it has those that ended."""
        self.progress.plan(tasks)
        queue = TaskQueue(tasks, len(self._supervisors), self.progress.get_seconds_per_replicate)
        is_drained = threading.Event()

        def drain_queue(index: int) -> None:
            if index:
                is_drained.wait(self._start_time + self._start_delay - time.monotonic())
            with self._acquire_slot(
                is_drained.is_set if index else self._cancelled.is_set
            ) as has_slot:
                while has_slot and not self._cancelled.is_set() and (task := queue.take(index)):
                    self._compute_task(self._supervisors[index], task)
            if index == 0:  # the first worker may take any task
                is_drained.set()

        with ThreadPoolExecutor(len(self._supervisors)) as threads:
            futures = [
                threads.submit(drain_queue, index) for index in range(len(self._supervisors))
            ]
            try:
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            except BaseException:
                self._cancelled.set()
                is_drained.set()
                raise

    @contextlib.contextmanager
    def _acquire_slot(self, is_needless: Callable[[], bool]) -> Iterator[bool]:
        while not self._slots.acquire(timeout=0.05):
            if is_needless():
                yield False
                return
        try:
            yield True
        finally:
            self._slots.release()

    def _compute_task(self, supervisor: Supervisor, task: Task) -> None:
        cell, ranges = task
        pending: list[Block] = []
        inputs: dict[Path, str] = {}
        flush_time = time.monotonic()
        try:
            with contextlib.suppress(Cancelled):
                for blocks, block_inputs in supervisor.compute(cell, ranges, self.store):
                    pending += blocks
                    inputs = block_inputs | inputs  # the first hash, if a file changes meanwhile
                    self.progress.add(cell, blocks)
                    interval = (time.monotonic() - self._start_time) / 20
                    interval = min(max(interval, _MIN_FLUSH_SECONDS), _MAX_FLUSH_SECONDS)
                    is_full = sum(len(b.replicates) for b in pending) > _MAX_FLUSH_REPLICATES
                    if is_full or time.monotonic() - flush_time > interval:
                        flushed, pending, flush_time = pending, [], time.monotonic()
                        self.store.add(cell, flushed, inputs)
        finally:
            if pending:
                self.store.add(cell, pending, inputs)
