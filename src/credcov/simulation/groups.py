"""Gathering a cell's blocks into groups: one per parameter, set and level."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from credcov.measures.intervals import Columns, measure_intervals
from credcov.simulation.blocks import P_VALUE, SCALARS, Block, GroupKey, assign_rows
from credcov.simulation.failures import Failure
from credcov.simulation.study import Cell

NO_SET = GroupKey("", "none")  # the group of a method that never succeeded
_CHUNK_SIZE = 32_768  # rows whose temporaries stay in the processor's cache


@dataclass(frozen=True)
class Group:
    """Every replicate of a cell, in order, for one parameter, set and level."""

    cell: Cell
    key: GroupKey
    columns: Columns  # `failure`, `warning` and text outputs hold objects

    @property
    def labels(self) -> dict[str, Any]:
        parameter, set_name, level = self.key
        return self.cell.labels | {"parameter": parameter or None, "set": set_name, "level": level}

    @cached_property
    def truth_failed(self) -> np.ndarray:
        mask = np.zeros(self.cell.replicates, dtype=bool)
        for index in np.flatnonzero(self.columns.get("failure", ())).tolist():
            mask[index] = self.columns["failure"][index].status == "truth_error"
        return mask

    @cached_property
    def failed(self) -> np.ndarray:
        """The mask of the failures that count against the method."""
        if "failure" not in self.columns:
            return np.zeros(self.cell.replicates, dtype=bool)
        return self.columns["failure"].astype(bool) & ~self.truth_failed


def gather_groups(
    cell: Cell, blocks: list[Block], fallback_keys: Sequence[GroupKey] = ()
) -> Iterator[Group]:
    """Yield the groups of `cell`. If it has no result at all, they are those of `fallback_keys`."""
    common: Columns = {}
    first_rows: dict[GroupKey, int] = {}
    for block in blocks:
        _assign_block(common, block.common, block, cell)
        for key, columns in block.groups.items():
            if key not in first_rows:
                first_rows[key] = block.replicates[columns["returned"].argmax()]
    keys = sorted(first_rows, key=first_rows.__getitem__) or list(fallback_keys) or [NO_SET]
    # Scalars alone are a group only if the method never returns anything else.
    keys = [key for key in keys if key != GroupKey("", SCALARS)] or keys
    for level in cell.levels:
        for key in keys:
            if key.level in (None, level):
                yield _gather_group(cell, key, level, blocks, common)


def _gather_group(
    cell: Cell, key: GroupKey, level: float, blocks: list[Block], common: Columns
) -> Group:
    columns: Columns = {"returned": np.zeros(cell.replicates, dtype=bool)}
    for block in blocks:
        _assign_block(columns, block.groups.get(key, {}), block, cell)
    if "warning" in common:
        columns["warning"] = common["warning"]
    if len(absent := np.flatnonzero(~columns.pop("returned"))):  # no attempt leaves the count
        name = f"{key.set_name!r} for {key.parameter!r}" if key.parameter else repr(key.set_name)
        default = Failure(
            "error", f"the method returned no set {name}, though it does at other times"
        )
        failures = common["failure"][absent] if "failure" in common else [None] * len(absent)
        filled = np.fromiter((failure or default for failure in failures), dtype=object)
        assign_rows(columns, "failure", absent, filled, cell.replicates)
    group = Group(cell, key._replace(level=level), columns)
    _add_derived_columns(columns, cell.replicates)
    may_be_set = "covered" not in columns and key.set_name not in (SCALARS, P_VALUE)
    if may_be_set and np.all(group.failed | group.truth_failed):
        columns["covered"] = np.full(cell.replicates, np.nan)
    if "covered" in columns and "failure" in columns:
        columns["covered"][group.failed] = 0
    return group


def _assign_block(columns: Columns, block_columns: Columns, block: Block, cell: Cell) -> None:
    rows = slice(block.replicates.start, block.replicates.stop)
    for name, values in block_columns.items():
        assign_rows(columns, name, rows, values, cell.replicates)


def _add_derived_columns(columns: Columns, row_count: int) -> None:
    """Add the error of estimates, and the coverage, size and inflation of intervals."""
    if "true_value" not in columns:
        return
    for first in range(0, row_count, _CHUNK_SIZE):
        rows = slice(first, first + _CHUNK_SIZE)
        chunk = {name: values[rows] for name, values in columns.items()}
        derived = {}
        if "lower" in chunk:
            no_estimate = {"estimate": np.full(len(chunk["lower"]), np.nan)}
            derived = measure_intervals(no_estimate | chunk)
            derived["covered"][np.isnan(chunk["lower"])] = np.nan
        elif "estimate" in chunk:
            with np.errstate(invalid="ignore"):
                derived["error"] = np.abs(chunk["estimate"] - chunk["true_value"])
        for name, values in derived.items():
            if name in chunk:  # a set's own value has precedence
                values = np.where(np.isnan(chunk[name]), values, chunk[name])
            assign_rows(columns, name, rows, values, row_count)
