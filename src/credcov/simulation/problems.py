"""Counting each cell's failures and warnings by message."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from credcov.simulation.groups import Group
from credcov.simulation.study import Cell

MAX_MESSAGES = 3  # per cell and status; the commonest are kept


class ProblemCounter:
    """Takes groups cell by cell, and gives the rows of `StudySummary.problems`."""

    def __init__(self) -> None:
        self._rows: list[dict[str, Any]] = []
        self._cell: Cell | None = None
        # By replicate, the status and message of its warning and of its first failed group.
        self._warnings: dict[int, tuple[str, str]] = {}
        self._failures: dict[int, tuple[str, str]] = {}

    def add(self, group: Group) -> None:
        if group.cell is not self._cell:
            self.finish()
            self._cell = group.cell
            warnings = group.columns.get("warning", np.empty(0))
            self._warnings = {
                r: ("warning", warnings[r]) for r in np.flatnonzero(warnings).tolist()
            }
        failures = group.columns.get("failure", np.empty(0))
        for replicate in np.flatnonzero(failures).tolist():
            self._failures.setdefault(replicate, failures[replicate][:2])

    def finish(self) -> list[dict[str, Any]]:
        if self._cell:
            totals = {"replicates": self._cell.replicates, "failed": len(self._failures)}
            for problems in (self._failures, self._warnings):
                self._rows += [self._cell.labels | row | totals for row in _count(problems)]
        self._cell, self._failures = None, {}
        return self._rows


def _count(problems: dict[int, tuple[str, str]]) -> Iterator[dict[str, Any]]:
    first_replicates = {problems[replicate]: replicate for replicate in sorted(problems)[::-1]}
    counts = Counter(problems.values())
    status_counts = Counter(status for status, _ in problems.values())
    shown: Counter[str] = Counter()
    for status, message in sorted(counts, key=lambda p: (-counts[p], first_replicates[p])):
        shown[status] += 1
        if shown[status] <= MAX_MESSAGES:
            yield {
                "status": status,
                "message": message,
                "count": counts[status, message],
                "first_replicate": first_replicates[status, message],
                "status_count": status_counts[status],
            }
