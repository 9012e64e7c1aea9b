"""Computing replicates in the caller's process, for `simulate` on one core without a timeout."""

import array
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from credcov.execution.progress import Progress
from credcov.execution.watch import CallWatch
from credcov.simulation.blocks import Trait
from credcov.simulation.calls import CURSOR_LENGTH
from credcov.simulation.runner import ReplicateRunner
from credcov.simulation.seeding import preserve_global_state
from credcov.simulation.store import BlockStore
from credcov.simulation.study import Cell, format_labels
from credcov.storage.modules import enter_directory
lazy from credcov.execution.supervisor import check_truth_state

_POLL_SECONDS = 0.5


def compute_inline(
    tasks: list[tuple[Cell, list[range]]], store: BlockStore, progress: Progress
) -> None:
    """Add the replicates of `tasks` to `store`, with one thread, as a worker would."""
    progress.plan(tasks)
    cursor = array.array("q", [0] * CURSOR_LENGTH)
    watches: list[CallWatch] = []
    with threadpool_limits(1), preserve_global_state(), _poll_in_background(watches):
        for cell, ranges in tasks:
            watches[:] = [watch := CallWatch(cursor, cell, progress)]
            blocks = []
            try:
                with enter_directory(cell.directory):
                    runner = ReplicateRunner(cell, cursor)
                    for replicates in ranges:
                        for block in runner.run(replicates):
                            if Trait.UNREPEATABLE_TRUTH in block.traits:
                                check_truth_state(cell, ([block], {}))
                            block.common.pop("fit", None)
                            blocks.append(block)
                            progress.add(cell, [block])
            except KeyboardInterrupt as interrupt:
                if call := watch.replicates:
                    interrupt.add_note(f"In replicate {call.start} ({format_labels(cell.labels)}).")
                raise
            store.add(cell, blocks, {})


@contextmanager
def _poll_in_background(watches: list[CallWatch]) -> Iterator[None]:
    is_finished = threading.Event()

    def poll_until_finished() -> None:
        while not is_finished.wait(_POLL_SECONDS):
            for watch in watches.copy():
                watch.poll()

    threading.Thread(target=poll_until_finished, daemon=True).start()
    try:
        yield
    finally:
        is_finished.set()
