"""Telling the user how much of a study is done, and which replicate is holding it up."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta

from credcov.execution.costs import extrapolate_costs
from credcov.report.closing import format_replay
from credcov.simulation.blocks import Block
from credcov.simulation.rounds import has_several_rounds
from credcov.simulation.study import Cell, Study, format_labels

_FIRST_REPORT_SECONDS = 5.0
_MIN_REPORT_SECONDS = 15.0


def print_message(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def format_duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class ProgressPrinter:
    """Prints the proportion done and the time left, at intervals that grow with the run."""

    def __init__(self, study_name: str, emit: Callable[[str], None], start_time: float) -> None:
        self._study_name, self._emit = study_name, emit
        self._start_time = start_time
        self._next_report_seconds = _FIRST_REPORT_SECONDS

    @property
    def is_due(self) -> bool:
        return time.time() - self._start_time >= self._next_report_seconds

    def update(self, proportion: float, done_count: int, replicate_count: int) -> None:
        """Report if due. `proportion` is that of the expected time, and gives the time left."""
        if self.is_due and 0 < proportion < 1:
            seconds = time.time() - self._start_time
            self._next_report_seconds = seconds + max(_MIN_REPORT_SECONDS, seconds / 5)
            time_left = format_duration(seconds / proportion - seconds)
            self._emit(
                f"{self._study_name}: {100 * done_count // replicate_count}% done "
                f"({done_count:,} of {replicate_count:,} replicates), about {time_left} left"
            )


class Progress:
    """Counts the replicates of a study that this process has computed."""

    def __init__(self, study: Study, emit: Callable[[str], None] = print_message) -> None:
        self.study, self.emit = study, emit
        # Later rounds are not planned yet, so the proportion done leaves them out.
        self._title = f"{study.name}, up to this round" if has_several_rounds(study) else study.name
        self._printer = ProgressPrinter(self._title, emit, time.time())
        self._lock = threading.Lock()
        self._has_reported_start = False
        self._cells: dict[str, Cell] = {}
        self._planned: dict[str, int] = {}
        self._done: dict[str, int] = {}
        self._timings: dict[str, tuple[float, int]] = {}

    def plan(self, tasks: Iterable[tuple[Cell, list[range]]]) -> None:
        for cell, ranges in tasks:
            self._cells[cell.key] = cell
            self._planned[cell.key] = self._planned.get(cell.key, 0) + sum(map(len, ranges))

    def add(self, cell: Cell, blocks: list[Block]) -> None:
        with self._lock:
            if not self._done:  # starting the workers and compiling say nothing of the time left
                self._printer = ProgressPrinter(self._title, self.emit, time.time())
            for block in blocks:
                self._done[cell.key] = self._done.get(cell.key, 0) + len(block.replicates)
                if block.is_warm:
                    seconds, count = self._timings.get(cell.key, (0.0, 0))
                    self._timings[cell.key] = seconds + block.seconds, count + len(block.replicates)
            if self._printer.is_due:
                self._report()

    def get_seconds_per_replicate(self, cell: Cell) -> float | None:
        seconds, count = self._timings.get(cell.key, (0.0, 0))
        return seconds / count if count else None

    def report_slow_start(self) -> None:
        """Say once that the study is running, if no replicate has ended yet."""
        if not (self._done or self._has_reported_start):
            self._has_reported_start = True
            self.emit(f"{self.study.name}: the first replicate is running, and may be compiling.")

    def report_slow_call(
        self, cell: Cell, replicate: int, seconds: float, mean: float | None
    ) -> None:
        others = f"; the others took {mean:.2g} s each" if mean else ""
        self.emit(
            f"{self._describe(cell, replicate)} has run for {seconds:.0f} s{others}. "
            f"Ctrl-C shows its stack, and `timeout` would stop it.\n"
            f"  {format_replay(self.study, cell.labels, replicate)}"
        )

    def report_stack(self, cell: Cell, replicate: int, frames: list[str]) -> None:
        heading = f"{self._describe(cell, replicate)} was interrupted at (innermost first):"
        self.emit("\n".join([heading, *frames]))

    def _describe(self, cell: Cell, replicate: int) -> str:
        return f"{self.study.name}: replicate {replicate} ({format_labels(cell.labels)})"

    def _report(self) -> None:
        timings = [(cell, self.get_seconds_per_replicate(cell)) for cell in self._cells.values()]
        proportion = self._compute_proportion(extrapolate_costs(timings, min_exponent=0))
        self._printer.update(proportion, sum(self._done.values()), sum(self._planned.values()))

    def _compute_proportion(self, costs: Mapping[str, float]) -> float:
        """Return the part of the expected time that is done, given seconds per replicate by key."""
        done, planned = (
            sum(count * costs[key] for key, count in counts.items())
            for counts in (self._done, self._planned)
        )
        return done / planned if planned else 0
