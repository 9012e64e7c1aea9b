"""Cutting the missing replicates into tasks. How they are cut changes no seed and no result."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from credcov.simulation.rounds import plan_rounds
from credcov.simulation.sampling import get_chunk
from credcov.simulation.store import BlockStore
from credcov.simulation.study import Cell, Study, select_distinct_cells

type Task = tuple[Cell, list[range]]

_GPU_TASK_SIZE = 2_000  # a GPU needs many replicates at once
_MIN_TASK_SECONDS = 0.25


def find_missing(cells: Iterable[Cell], store: BlockStore) -> list[Task]:
    """Return one task for each distinct cell whose replicates are not all in `store`."""
    tasks = [(cell, store.get_state(cell).missing) for cell in select_distinct_cells(cells)]
    return [(cell, ranges) for cell, ranges in tasks if ranges]


def compute_rounds(study: Study, store: BlockStore, compute: Callable[[list[Task]], None]) -> Study:
    """Have `compute` add what each round lacks to `store`. Return the study as it finally ran."""
    rounds = plan_rounds(study, store)
    while True:
        try:
            cells = next(rounds)
        except StopIteration as stop:
            return stop.value
        if tasks := find_missing(cells, store):
            compute(tasks)


def get_fixed_size(cell: Cell) -> int | None:
    """Return the replicates per task, if the user or the device fixes them."""
    return cell.block_size or (_GPU_TASK_SIZE if cell.resources.gpu else None)


def count_replicates(ranges: Iterable[range]) -> int:
    return sum(map(len, ranges))


def round_to_calls(cell: Cell, size: int) -> int:
    """Return `size` rounded up to whole vectorised calls."""
    is_vectorized = cell.truth.options.vectorized or cell.method.options.vectorized
    step = len(get_chunk(cell.n, 0)) if is_vectorized else 1
    return step * math.ceil(size / step)


def take_replicates(ranges: deque[range], count: int) -> list[range]:
    """Remove and return the first `count` replicates of `ranges`."""
    taken = []
    while ranges and count:
        span = ranges.popleft()
        taken.append(span[:count])
        if span[count:]:
            ranges.appendleft(span[count:])
        count -= len(taken[-1])
    return taken


def split_ranges(ranges: Iterable[range], size: int) -> Iterator[list[range]]:
    remaining = deque(ranges)
    while remaining:
        yield take_replicates(remaining, size)


class TaskQueue:
    """Hands out ever smaller parts of the cells, so that all workers finish together."""

    def __init__(
        self, tasks: list[Task], worker_count: int, get_cost: Callable[[Cell], float | None]
    ) -> None:
        self._unstarted = deque((cell, deque(ranges)) for cell, ranges in tasks)
        self._started: dict[int, tuple[Cell, deque[range]]] = {}  # by worker index
        self._worker_count, self._get_cost = worker_count, get_cost
        self._lock = threading.Lock()

    def take(self, worker_index: int) -> Task | None:
        """Return the next task of a worker: of its last cell, a new cell, or else another's."""

        def is_available(entry: tuple[Cell, deque[range]]) -> bool:
            resources = entry[0].resources
            return bool(entry[1]) and (not resources.gpu or worker_index < resources.jobs_per_gpu)

        with self._lock:
            entry = self._started.get(worker_index)
            if not (entry and is_available(entry)):
                if entry := next(filter(is_available, self._unstarted), None):
                    self._unstarted.remove(entry)
                else:
                    entry = next(filter(is_available, self._started.values()), None)
            if entry is None:
                return None
            self._started[worker_index] = cell, ranges = entry
            return cell, take_replicates(ranges, self._choose_size(cell, count_replicates(ranges)))

    def _choose_size(self, cell: Cell, remaining_count: int) -> int:
        if size := get_fixed_size(cell):
            return size
        if self._worker_count == 1:
            return remaining_count
        cost = self._get_cost(cell)
        min_size = max(int(_MIN_TASK_SECONDS / cost) if cost else 1, cell.method.options.batch or 1)
        return round_to_calls(cell, max(min_size, remaining_count // (2 * self._worker_count)))
