"""Timing the call that a runner is making, from outside it."""

import time
from collections.abc import Sequence

from credcov.execution.progress import Progress
from credcov.simulation.calls import SERIAL, STAGE, START, STOP
from credcov.simulation.failures import Stage
from credcov.simulation.study import Cell

# A call is slow after this multiple of its cell's mean time, but never before the minimum.
_SLOW_FACTOR = 50
_MIN_SLOW_SECONDS = 10.0
_UNTIMED_SLOW_SECONDS = 120.0  # if no replicate of the cell has ended


class CallWatch:
    """Polls a runner's cursor, so that the runner itself needs no clock."""

    def __init__(self, cursor: Sequence[int], cell: Cell, progress: Progress) -> None:
        self._cursor, self._cell, self._progress = cursor, cell, progress
        self._call: tuple[range, int] | None = None
        self._start_time = time.monotonic()
        self._is_reported = False

    @property
    def replicates(self) -> range | None:
        """Those of the call in progress, if there is one."""
        is_idle = self._cursor[STAGE] == Stage.IDLE
        return None if is_idle else range(self._cursor[START], self._cursor[STOP])

    @property
    def stage(self) -> int:
        return self._cursor[STAGE]

    def poll(self) -> float:
        """Return the seconds that the call has been seen to run, and report it once if slow."""
        call = (replicates, self._cursor[SERIAL]) if (replicates := self.replicates) else None
        if call != self._call or call is None:
            self._call, self._start_time, self._is_reported = call, time.monotonic(), False
        seconds = time.monotonic() - self._start_time
        if replicates and seconds > _MIN_SLOW_SECONDS and not self._is_reported:
            self._progress.report_slow_start()
            mean = self._progress.get_seconds_per_replicate(self._cell)
            limit = _SLOW_FACTOR * mean * len(replicates) if mean else _UNTIMED_SLOW_SECONDS
            if seconds > limit and not self._cell.timeout:
                self._progress.report_slow_call(self._cell, replicates.start, seconds, mean)
                self._is_reported = True
        return seconds
