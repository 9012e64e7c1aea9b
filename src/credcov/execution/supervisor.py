"""Computing replicates so that a crash, a hang or a leak costs at most one of them."""

import threading
from collections import deque
from collections.abc import Iterator
from typing import IO, Self

from credcov.core.errors import InputError, Unavailable
from credcov.execution import worker
from credcov.execution.pickling import collect_module_constants
from credcov.execution.process import WorkerCrash, WorkerFault, WorkerProcess
from credcov.execution.progress import Progress
from credcov.execution.watch import CallWatch
from credcov.simulation.blocks import Trait, intersect_ranges
from credcov.simulation.failures import Failure, create_failure
from credcov.simulation.repeatability import create_stateful_truth_error
from credcov.simulation.store import BlockStore
from credcov.simulation.study import Cell, format_labels

_MIN_LEAK_BYTES = 500 * 10**6  # a worker is replaced if its memory doubles and grows by this
_MIN_STACK_SECONDS = 1.0  # an interrupted call that had run this long shows its stack


class Cancelled(Exception):
    """The run is ending, because of Ctrl-C or an error elsewhere."""


class _Timeout(Exception):
    pass


class Supervisor:
    """Runs replicates in a worker process, which it replaces when needed."""

    def __init__(
        self, progress: Progress, cancelled: threading.Event, log: IO[bytes] | None = None
    ) -> None:
        self._progress, self._cancelled, self._log = progress, cancelled, log
        self._process: WorkerProcess | None = None
        self._loaded_cell: Cell | None = None
        self._baseline_bytes: int | None = None  # None until the process has delivered a block

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._discard_process()

    def compute(
        self, cell: Cell, ranges: list[range], store: BlockStore
    ) -> Iterator[worker.Delivery]:
        """Yield the blocks of `ranges`, each replicate once. `store` supplies retained fits."""
        pending = deque(ranges)
        lost_calls: dict[range, Failure] = {}
        while pending:
            remaining = pending.popleft()
            process = self._load_cell(cell)
            watch = CallWatch(process.cursor, cell, self._progress)
            arguments = remaining, lost_calls, store.read_fits(cell, remaining)
            try:
                for blocks, inputs in process.call(
                    worker.compute_replicates,
                    *arguments,
                    on_poll=lambda w=watch: self._poll(cell, w),  # type: ignore[misc]
                ):
                    check_truth_state(cell, (blocks, inputs), self._log)
                    remaining = range(blocks[-1].replicates.stop, remaining.stop)
                    yield blocks, inputs
                    if self._has_leaked(process):
                        self._discard_process()
                        break
            except (_Timeout, WorkerCrash, WorkerFault) as error:
                call, stage, is_new = watch.replicates, watch.stage, self._baseline_bytes is None
                self._discard_process()
                if self._cancelled.is_set():
                    raise Cancelled from None
                if call and isinstance(error, _Timeout):
                    message = f"no result within the timeout of {cell.timeout:g} s"
                    lost_calls[call] = create_failure("timeout", message, stage, cell.timeout)
                elif call and not (is_new and call.start <= remaining.start):
                    # Earlier replicates may be the cause, so a new process tries this call first.
                    after, before = (
                        range(call.stop, remaining.stop),
                        range(remaining.start, call.start),
                    )
                    pending.extendleft(filter(None, (after, before)))
                    remaining = intersect_ranges(call, remaining)
                elif call and isinstance(error, WorkerCrash):
                    lost_calls[call] = create_failure("crash", str(error), stage)
                elif is_new:
                    where = f"replicate {call.start}" if call else "a cell"
                    raise Unavailable(
                        f"{str(error).removesuffix('.')}, in {where} ({format_labels(cell.labels)})"
                    ) from None
            if remaining:
                pending.appendleft(remaining)

    def _load_cell(self, cell: Cell) -> WorkerProcess:
        if self._process is None:
            self._process = WorkerProcess(self._log)
            if cell.directory is None:  # a study in memory
                self._process.post(worker.set_module_constants, collect_module_constants())
        if self._loaded_cell is not cell:
            self._process.run(worker.load_cell, cell, on_poll=self._check_cancelled)
            self._loaded_cell = cell
        return self._process

    def _poll(self, cell: Cell, watch: CallWatch) -> None:
        seconds = watch.poll()
        if self._cancelled.is_set() and seconds > _MIN_STACK_SECONDS:
            assert self._process
            if replicates := watch.replicates:
                self._progress.report_stack(cell, replicates.start, self._process.capture_stack())
        self._check_cancelled()
        if cell.timeout and seconds > cell.timeout:
            assert self._process
            # The cursor must name the call that was timed, so the process stops before it is read.
            self._process.suspend()
            if watch.poll() > cell.timeout:
                raise _Timeout
            self._process.resume()

    def _check_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled

    def _has_leaked(self, process: WorkerProcess) -> bool:
        resident_bytes = process.measure_memory()
        if self._baseline_bytes is None:
            self._baseline_bytes = resident_bytes
        return resident_bytes - self._baseline_bytes > max(_MIN_LEAK_BYTES, self._baseline_bytes)

    def _discard_process(self) -> None:
        if self._process:
            self._process.stop()
        self._process = self._loaded_cell = self._baseline_bytes = None


_unseeded_truths: set[str] = set()


def check_truth_state(cell: Cell, delivery: worker.Delivery, log: IO[bytes] | None = None) -> None:
    """Refuse an unrepeatable truth if every new process would draw the same data from it."""
    if cell.truth.key in _unseeded_truths or Trait.UNREPEATABLE_TRUTH not in delivery[0][0].traits:
        return
    hashes = []
    for _ in range(2):
        with WorkerProcess(log) as process:
            try:
                process.run(worker.load_cell, cell)
            except InputError:  # it cannot be pickled, so no second process can ever run it
                return
            hashes += process.run(worker.hash_truth)
    if all(first == second for first, second in zip(*hashes, strict=False)):
        raise create_stateful_truth_error(cell)
    _unseeded_truths.add(cell.truth.key)
