"""The rows of consecutive replicates of one cell, as columns."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, NamedTuple

import numpy as np

from credcov.measures.intervals import Columns
from credcov.simulation.failures import Failure

SCALARS = "scalars"  # the set name of rows that have no set
INTERVAL = "interval"
P_VALUE = "p_value"
JOINT = "joint"

type OutputType = Literal["bool", "int", "float", "text"]
_WIDENING_ORDER = ("bool", "int", "float", "text")


class GroupKey(NamedTuple):
    """What distinguishes the rows of one replicate."""

    parameter: str  # empty for a scalar true value
    set_name: str
    level: float | None = None  # None for each of the cell's levels


class Trait(StrEnum):
    """Something that the engine observed about a cell's functions."""

    POSTERIOR = "posterior"
    UNREPEATABLE_TRUTH = "unrepeatable truth"
    UNREPEATABLE_METHOD = "unrepeatable method"


@dataclass
class Block:
    """Every column has one element per replicate: float64 with NaN, or objects with None, for null.

    Blocks are not Arrow tables because `pyarrow.array` imports pandas, which would add half a
    second to the start of every worker.
    """

    replicates: range
    # Each has the mask `returned`, and `failure` if the set was invalid in some replicate.
    groups: dict[GroupKey, Columns] = field(default_factory=dict)
    # `failure` and `warning`, which apply to all groups, and the retained posterior in `fit`.
    common: Columns = field(default_factory=dict)
    output_types: dict[str, OutputType] = field(default_factory=dict)
    traits: set[Trait] = field(default_factory=set)
    seconds: float = 0.0
    is_warm: bool = True  # false if `seconds` may include compiling

    def find_failures(self) -> dict[int, Failure]:
        """Return a failure of each replicate that has one, in any group or as a whole."""
        return {
            self.replicates[index]: columns["failure"][index]
            for columns in (*self.groups.values(), self.common)
            for index in np.flatnonzero(columns.get("failure", ())).tolist()
        }

    def select(self, replicates: range) -> Block:
        """Return the part of the block that overlaps `replicates`."""
        overlap = intersect_ranges(self.replicates, replicates)
        if overlap == self.replicates:
            return self
        rows = slice(overlap.start - self.replicates.start, overlap.stop - self.replicates.start)
        groups = {
            key: {name: values[rows] for name, values in columns.items()}
            for key, columns in self.groups.items()
            if columns["returned"][rows].any()
        }
        common = {name: values[rows] for name, values in self.common.items()}
        return copy.replace(self, replicates=overlap, groups=groups, common=common)


def intersect_ranges(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def merge_ranges(ranges: Iterable[range]) -> list[range]:
    """Join those of `ranges` that follow each other directly."""
    merged: list[range] = []
    for span in ranges:
        if merged and merged[-1].stop == span.start:
            span = range(merged.pop().start, span.stop)
        merged.append(span)
    return merged


def merge_output_types(mappings: Iterable[dict[str, OutputType]]) -> dict[str, OutputType]:
    """Return the widest type of each output, in order of first appearance."""
    merged: dict[str, OutputType] = {}
    for output_types in mappings:
        for name, output_type in output_types.items():
            merged[name] = max(output_type, merged.get(name, "bool"), key=_WIDENING_ORDER.index)
    return merged


def assign_rows(columns: Columns, name: str, rows: Any, values: np.ndarray, length: int) -> None:
    """Set `rows` of a column of `length` rows. Numbers become text in a column that has text."""
    if name not in columns:
        null = {"O": None, "b": False}.get(values.dtype.kind, np.nan)
        columns[name] = np.empty(length, dtype=values.dtype)
        if np.size(values) < length:
            columns[name].fill(null)
    elif columns[name].dtype != values.dtype:
        columns[name], values = convert_to_text(columns[name]), convert_to_text(values)
    columns[name][rows] = values


def convert_to_text(values: np.ndarray) -> np.ndarray:
    if values.dtype == object:
        return values
    return np.array([None if v != v else f"{v:.17g}" for v in values.tolist()], dtype=object)


def is_present(values: np.ndarray) -> np.ndarray:
    """Return the mask of the elements that are not null."""
    return np.not_equal(values, np.array(None)) if values.dtype == object else ~np.isnan(values)
