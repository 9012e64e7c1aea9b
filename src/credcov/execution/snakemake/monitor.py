"""Relaying the status files of running jobs to the console."""

import contextlib
import threading
import time
from collections.abc import Callable
from pathlib import Path

from credcov.execution.progress import ProgressPrinter
from credcov.execution.snakemake import layout

_MIN_POLL_SECONDS = 1.0
_MAX_BUSY_PROPORTION = 0.02  # with thousands of jobs on a network file system, polling is slow


class StatusMonitor:
    """A thread that prints each job's notices, and each study's progress."""

    def __init__(
        self, directory: Path, study_names: list[str], emit: Callable[[str], None]
    ) -> None:
        self._directory, self._study_names, self._emit = directory, study_names, emit
        self._offsets: dict[Path, int] = {}
        self._progress: dict[Path, tuple[int, float]] = {}  # replicates, and the part of the time
        self._printers: dict[Path, ProgressPrinter] = {}
        self._is_stopped = threading.Event()
        self._thread = threading.Thread(target=self._poll_until_stopped, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._is_stopped.set()
        self._thread.join()
        self._relay_status_files()

    def _poll_until_stopped(self) -> None:
        interval = _MIN_POLL_SECONDS
        while not self._is_stopped.wait(interval):
            start_time = time.monotonic()
            with contextlib.suppress(OSError):  # Snakemake removes the outputs of a failed job
                for directory in self._relay_status_files():
                    self._report_round(directory)
            interval = max(
                _MIN_POLL_SECONDS, (time.monotonic() - start_time) / _MAX_BUSY_PROPORTION
            )

    def _relay_status_files(self) -> set[Path]:
        """Print the new notices. Return the directories of the rounds that made progress."""
        directories = set()
        for path in self._directory.glob("*/round-*/*.status"):
            with path.open("rb") as file:
                file.seek(offset := self._offsets.get(path, 0))
                complete, separator, _ = file.read().rpartition(b"\n")
            self._offsets[path] = offset + len(complete + separator)
            for line in complete.decode().splitlines():
                if line.startswith(layout.PROGRESS_PREFIX):
                    count, proportion = line.removeprefix(layout.PROGRESS_PREFIX).split()
                    self._progress[path] = int(count), float(proportion)
                    directories.add(path.parent)
                else:
                    self._emit(line)
        return directories

    def _report_round(self, directory: Path) -> None:
        plan = layout.Plan.read(directory)
        done_seconds, done_count = 0.0, 0
        for path, job in zip(layout.get_receipt_paths(directory, plan), plan.jobs, strict=True):
            reported = self._progress.get(path.with_suffix(".status"), (0, 0.0))
            count, proportion = (job["replicates"], 1.0) if path.exists() else reported
            done_seconds += job["seconds"] * proportion
            done_count += count
        if plan.jobs:
            name = self._study_names[int(directory.parent.name)]
            logs = directory.glob("*job-*.log")  # each is made when its job starts, and stays empty
            start_time = min((path.stat().st_mtime for path in logs), default=time.time())
            printer = self._printers.setdefault(
                directory, ProgressPrinter(name, self._emit, start_time)
            )
            proportion = done_seconds / sum(job["seconds"] for job in plan.jobs)
            printer.update(proportion, done_count, sum(job["replicates"] for job in plan.jobs))
