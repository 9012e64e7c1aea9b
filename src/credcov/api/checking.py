"""Trying a study's cells, and replaying one replicate. Neither writes a result."""

import copy
import math
import os
import sys
from typing import Any

from tqdm import tqdm

from credcov.config.location import ConfigPath
from credcov.config.study_file import StudyFiles
from credcov.core.errors import InputError
from credcov.execution.planner import estimate_costs, time_first_replicates
from credcov.execution.pool import WorkerPool
from credcov.execution.process import COMPUTE_VARIABLES
from credcov.execution.progress import Progress
from credcov.execution.tasks import count_replicates
from credcov.simulation.blocks import Block
from credcov.simulation.calls import FunctionCaller
from credcov.simulation.groups import gather_groups
from credcov.simulation.store import BlockStore
from credcov.simulation.study import Cell, Study, select_distinct_cells
from credcov.storage.modules import isolate_call
from credcov.studies.registry import load_built_in_kinds
lazy from credcov.simulation.search.evaluations import CONFIRMATION_STREAM

_MAX_CHECK_SECONDS = 300.0  # per study; the other cells are then estimated from those tried
_TIMING_SECONDS = 3.0  # per study, shared by its fast cells


def build_study(files: StudyFiles, name: str) -> Study:
    os.environ.update(COMPUTE_VARIABLES)
    return files.build_study(name, load_built_in_kinds())


def check_study(study: Study) -> dict[str, Any]:
    """Return the study's size, its estimated CPU time, and the failures in its first replicates."""
    store, cells = BlockStore(), select_distinct_cells(study.cells)
    with WorkerPool(1, store, Progress(study), sys.stderr.buffer) as pool:
        shown_cells = tqdm(cells, study.name, unit=" cells", delay=2, leave=False, disable=None)
        time_first_replicates(pool, shown_cells, _MAX_CHECK_SECONDS, _TIMING_SECONDS)
    costs, failures, tried_count = estimate_costs(cells, store), [], 0
    for cell in cells:
        tried = cell.replicates - count_replicates(store.get_state(cell).missing)
        tried_count += bool(tried)
        messages = {
            replicate: failure.message
            for block in store.read_blocks(cell)
            for replicate, failure in block.find_failures().items()
        }
        if messages:
            counts = {"tried": tried, "failed": len(messages), "replicate": min(messages)}
            failures.append(cell.labels | counts | {"failure": messages[min(messages)]})
    return {
        "study": study.name,
        "cells": len(study.cells),
        "untried_cells": len(cells) - tried_count,
        "replicates": sum(cell.replicates for cell in study.cells),
        "cpu_seconds": sum(costs[cell.key] * cell.replicates for cell in cells),
        "may_stop_early": study.stopping_rule is not None,
        "failures": failures,
    }


def find_cell(study: Study, labels: dict[str, Any]) -> Cell:
    """Return the cell with `labels`, any of which may be None if there is only one choice."""
    cells = list(study.cells)
    if study.search:
        point = study.search.parse_point(labels)
        cells = [study.search.create_cell(cell, point, CONFIRMATION_STREAM) for cell in cells]
    for key in ("truth", "n", "method"):
        chosen = choose_label(
            key, labels[key], list(dict.fromkeys(cell.labels[key] for cell in cells))
        )
        cells = [cell for cell in cells if cell.labels[key] == chosen]
    levels = [level for cell in cells for level in cell.levels]
    level = choose_label("level", labels["level"] or levels[0], levels)
    return next(copy.replace(cell, levels=(level,)) for cell in cells if level in cell.levels)


def choose_label[T](option: str, given: T | None, choices: list[T]) -> T:
    if given is None and len(choices) > 1:
        raise InputError(f"give --{option}: one of {', '.join(map(repr, choices))}")
    if given is not None and given not in choices:
        raise ConfigPath(f"--{option}").create_unknown_error(option, given, map(str, choices))
    return choices[0] if given is None else given


def replay_replicate(cell: Cell, replicate: int) -> list[dict[str, Any]]:
    """Run one replicate in this process, print the method's result, and return its rows.

    An exception of the truth, the method or the score propagates.
    """
    with isolate_call(cell.directory):
        block = FunctionCaller(cell).replay(
            replicate, lambda result: print(f"The method returned {result!r:.2000}")
        )
    return _convert_rows(cell, block)


def _convert_rows(cell: Cell, block: Block) -> list[dict[str, Any]]:
    converters: dict[str, Any] = {"bool": bool, "int": int, "float": float, "text": str}
    types = {"covered": "bool", "warning": "text", "failure": "text"} | block.output_types
    replicate = block.replicates.start
    shifted = copy.replace(block, replicates=range(1))
    rows = []
    for group in gather_groups(copy.replace(cell, replicates=1), [shifted]):
        values = {name: column[0] for name, column in group.columns.items()}
        values["failure"] = values.get("failure") and values["failure"].message
        row = {"parameter": group.key.parameter} if group.key.parameter else {}
        rows.append(
            row
            | {"set": group.key.set_name, "replicate": replicate}
            | {
                name: converters[types.get(name, "float")](value)
                for name, value in values.items()
                if value is not None and not (isinstance(value, float) and math.isnan(value))
            }
        )
    return rows
