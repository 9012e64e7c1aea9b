"""The message that ends every run: what failed or warned, why, and how to see it again."""

import itertools
import shlex
from collections.abc import Sequence
from typing import Any

from credcov.measures.keys import CELL_KEY
from credcov.simulation.study import Study, format_labels

type Problem = dict[str, Any]  # a row of `StudySummary.problems`

_MAX_CELLS_SHOWN = 5  # per study, for failures and again for warnings


def describe_problems(study: Study, problems: Sequence[Problem]) -> list[str]:
    """Return the lines on a study's failures and warnings, worst cell first."""
    lines = []
    for verb in ("failed", "warned"):
        selected = [row for row in problems if (row["status"] == "warning") == (verb == "warned")]
        cells = [list(rows) for _, rows in itertools.groupby(selected, _get_labels)]
        count_key = "failed" if verb == "failed" else "status_count"
        cells.sort(key=lambda rows: -rows[0][count_key] / rows[0]["replicates"])
        for first, *others in cells[:_MAX_CELLS_SHOWN]:
            counts = f"{first[count_key]:,} of {first['replicates']:,} replicates"
            lines.append(f"{study.name}: {counts} {verb} ({format_labels(_get_labels(first))})")
            lines += [f"  {row['count']:,} × {row['message']}" for row in (first, *others)]
            lines.append(f"  {format_replay(study, _get_labels(first), first['first_replicate'])}")
        if len(cells) > _MAX_CELLS_SHOWN:
            lines.append(
                f"{study.name}: replicates {verb} in {len(cells) - _MAX_CELLS_SHOWN:,} more cells."
            )
    return lines


def count_failed_cells(problems: Sequence[Problem]) -> int:
    """Return the number of cells in which every replicate failed."""
    failed = [row for row in problems if row["failed"] == row["replicates"]]
    return len({tuple(_get_labels(row).values()) for row in failed})


def format_replay(study: Study, labels: dict[str, Any], replicate: int) -> str:
    """Return the command, or for a study in memory the call, that reruns one replicate."""
    if study.file is None:
        return (
            f"result.rerun({labels['truth']!r}, {labels['n']}, {labels['method']!r}, {replicate})"
        )
    options = {"study": study.name, **labels, "seed": study.cells[0].seed, "replicate": replicate}
    words = [word for key, value in options.items() for word in (f"--{key}", str(value))]
    return shlex.join(["credcov", "replay", str(study.file), *words])


def _get_labels(problem: Problem) -> dict[str, Any]:
    return {key: problem[key] for key in CELL_KEY}
