"""The child process that calls users' functions: ``python -m credcov.execution.worker``."""

import faulthandler
import importlib
import mmap
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

lazy import cloudpickle

from credcov.core.errors import InputError, Unavailable
from credcov.simulation.blocks import Block
from credcov.simulation.failures import Failure, format_message, is_machine_fault
from credcov.simulation.repeatability import hash_first_draws
from credcov.simulation.runner import ReplicateRunner
from credcov.simulation.study import Cell, merge_fingerprints
from credcov.storage.input_tracker import input_tracker
from credcov.storage.modules import enter_directory

DELIVERY_SECONDS = 0.1  # the work that a crash can cost, beyond the block in progress

type ModuleConstants = dict[str, dict[str, Any]]
type Delivery = tuple[list[Block], dict[Path, str]]  # blocks, and the files read for them


@dataclass
class WorkerState:
    """The first argument of every function that a worker calls."""

    cursor: Any
    runner: ReplicateRunner | None = None
    module_constants: ModuleConstants = field(default_factory=dict)  # those not yet applied
    contexts: ExitStack = field(default_factory=ExitStack)

    def enter(self, reader: str, directory: Path | None) -> None:
        """Work in `directory`, and attribute the files that are read to `reader`."""
        self.contexts.close()
        self.contexts.enter_context(enter_directory(directory))
        if directory:  # a study in memory has no cache to protect
            input_tracker.start(reader, directory)


def set_module_constants(state: WorkerState, constants: ModuleConstants) -> None:
    """Give modules the values that they have in the caller, once a cell has imported them."""
    state.module_constants = constants


def load_cell(state: WorkerState, cell: Cell) -> None:
    state.runner = None
    for name in state.module_constants.keys() & sys.modules.keys():
        vars(sys.modules[name]).update(state.module_constants.pop(name))
    state.enter(cell.key, cell.directory)
    state.runner = ReplicateRunner(cell, state.cursor)


def compute_replicates(
    state: WorkerState,
    replicates: range,
    lost_calls: Mapping[range, Failure],
    fits: Mapping[int, tuple[bytes, str | None]],
) -> Iterator[Delivery]:
    """Yield the blocks of the loaded cell. Fits travel pickled, so only workers import them."""
    runner = state.runner
    assert runner
    runner.calls.lost_calls = lost_calls
    runner.calls.fits = {
        index: (pickle.loads(fit), warning) for index, (fit, warning) in fits.items()
    }
    source_files = merge_fingerprints(runner.cell.functions).files
    blocks, delivery_time = [], time.monotonic()
    for block in runner.run(replicates):
        if not runner.cell.directory:
            block.common.pop("fit", None)
        elif "fit" in block.common:
            block.common["fit"][:] = [fit and cloudpickle.dumps(fit) for fit in block.common["fit"]]
        blocks.append(block)
        is_last = block.replicates.stop == replicates.stop
        if is_last or time.monotonic() - delivery_time > DELIVERY_SECONDS:
            yield blocks, input_tracker.collect(source_files)
            blocks, delivery_time = [], time.monotonic()


def hash_truth(state: WorkerState) -> Iterator[list[str]]:
    assert state.runner
    yield hash_first_draws(state.runner.calls.sampler)


def import_modules(state: WorkerState, names: list[str]) -> None:
    for name in names:
        importlib.import_module(name)


def serve(state: WorkerState, connection: Connection) -> None:
    """Call each function that arrives, and send what it yields, until the supervisor leaves."""
    while True:
        request = connection.recv_bytes()
        try:
            function, arguments = pickle.loads(request)
            if isinstance(items := function(state, *arguments), Generator):
                for item in items:
                    connection.send(("item", item))
            reply: tuple[str, Any] = ("done", None)
        except InputError as error:
            reply = ("input_error", str(error))
        except Unavailable as error:
            reply = ("fault", str(error))
        except (Exception, SystemExit) as error:
            is_fault = is_machine_fault(error) or isinstance(error, OSError)
            reply = (
                ("fault", format_message(error)) if is_fault else ("error", traceback.format_exc())
            )
        connection.send(reply)


def _exit_when_orphaned(supervisor_id: int) -> None:
    while os.getppid() == supervisor_id:
        time.sleep(1)
    os._exit(1)


def main() -> None:
    threading.Thread(target=_exit_when_orphaned, args=[os.getppid()], daemon=True).start()
    connection_descriptor, cursor_descriptor, stack_descriptor = map(int, sys.argv[1:])
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the supervisor decides what Ctrl-C does
    faulthandler.enable(stack_descriptor, all_threads=False, c_stack=False)
    faulthandler.register(signal.SIGUSR1, stack_descriptor, all_threads=False)
    cursor = memoryview(mmap.mmap(cursor_descriptor, 0)).cast("q")
    with suppress(EOFError, ConnectionError):
        serve(WorkerState(cursor), Connection(connection_descriptor))


if __name__ == "__main__":
    main()
