"""Collecting scored rows into a block: one validated group per element of a parameter."""

from collections import defaultdict
from math import nan
from typing import Any

import numpy as np

from credcov.measures.intervals import Columns
from credcov.simulation.blocks import (
    INTERVAL,
    JOINT,
    Block,
    GroupKey,
    OutputType,
    assign_rows,
    merge_output_types,
)
from credcov.simulation.failures import Failure
from credcov.simulation.schema import VALUE_COLUMNS

type Shape = tuple[int, ...]
type Row = dict[str, Any]  # `replicate`, and values that are scalars or of the parameter's shape

_DEFAULT_SET_NAMES = (INTERVAL, "equal_tailed")  # their joint set needs no prefix
_TYPE_BY_DTYPE_KIND: dict[str, OutputType] = {"b": "bool", "i": "int", "u": "int", "f": "float"}


class BlockBuilder:
    def __init__(self, replicates: range) -> None:
        self.block = Block(replicates)
        self.rows: dict[tuple[GroupKey, Shape], list[Row]] = defaultdict(list)

    def set_common(self, name: str, replicate: int, value: object) -> None:
        """Set the `failure`, `warning` or `fit` of a whole replicate."""
        if name not in self.block.common:
            self.block.common[name] = np.full(len(self.block.replicates), None)
        self.block.common[name][replicate - self.block.replicates.start] = value

    def get_common(self, name: str, replicate: int) -> object:
        column = self.block.common.get(name)
        return None if column is None else column[replicate - self.block.replicates.start]

    def add_columns(self, key: GroupKey, shape: Shape, replicates: range, values: Row) -> None:
        """Add the rows of a vectorised call. Each value has a leading axis over `replicates`."""
        columns = {}
        for name, array in values.items():
            output_type = _TYPE_BY_DTYPE_KIND.get(array.dtype.kind, "text")
            columns[name] = array.astype(object if output_type == "text" else float, copy=False)
            self._record_type(name, output_type)
        first = replicates.start - self.block.replicates.start
        self._store(key, shape, slice(first, first + len(replicates)), columns, True)

    def finish(self) -> Block:
        for (key, shape), rows in self.rows.items():
            values = {name: [row.get(name) for row in rows] for name in _collect_names(rows)}
            indices = np.array(values.pop("replicate")) - self.block.replicates.start
            failures = values.pop("failure", None)
            columns = {}
            for name, column in values.items():
                if (converted := _convert_column(column, shape)) is not None:
                    columns[name] = converted[0]
                    self._record_type(name, converted[1])
            if failures:
                columns["failure"] = np.fromiter(failures, dtype=object)
            has_estimate = np.array([value is not None for value in values.get("estimate", [])])
            self._store(key, shape, indices, columns, has_estimate)
        return self.block

    def _record_type(self, name: str, output_type: OutputType) -> None:
        if name not in VALUE_COLUMNS:
            types = self.block.output_types
            self.block.output_types = merge_output_types([types, {name: output_type}])

    def _store(
        self, key: GroupKey, shape: Shape, rows: Any, columns: Columns, has_estimate: Any
    ) -> None:
        """Store one group per element of `shape`, and for intervals their joint coverage."""
        failures = None
        for index in np.ndindex(shape):
            element = {k: v[:, *index] if v.ndim > 1 else v for k, v in columns.items()}
            element = _validate(element, has_estimate)
            suffix = f"[{','.join(map(str, index))}]" if shape else ""
            self._assign(key._replace(parameter=key.parameter + suffix), rows, element)
            failures = _combine_failures(failures, element.get("failure"))
        if shape and "lower" in columns:
            true_value = columns["true_value"]
            is_inside = (columns["lower"] <= true_value) & (true_value <= columns["upper"])
            joint = {k: v for k, v in columns.items() if v.ndim == 1 and k not in VALUE_COLUMNS}
            joint["covered"] = is_inside.reshape(len(is_inside), -1).all(axis=1).astype(float)
            if failures is not None:
                joint = _mask_failed_rows(joint, failures)
            name = JOINT if key.set_name in _DEFAULT_SET_NAMES else f"{key.set_name}_{JOINT}"
            self._assign(key._replace(set_name=name), rows, joint)

    def _assign(self, key: GroupKey, rows: Any, columns: Columns) -> None:
        group, length = self.block.groups.setdefault(key, {}), len(self.block.replicates)
        for name, values in {"returned": np.array(True), **columns}.items():
            assign_rows(group, name, rows, values, length)


def _collect_names(rows: list[Row]) -> dict[str, Any]:
    names: dict[str, Any] = {}
    for row in rows:
        names |= row
    return names


def _convert_column(values: list[Any], shape: Shape) -> tuple[np.ndarray, OutputType] | None:
    """Return `values` as an array, with their type. Return None if all of them are None."""
    types = set(map(type, values)) - {type(None)}
    if not types:
        return None
    if str in types:
        texts = [v if v is None or type(v) is str else f"{v:.17g}" for v in values]
        return np.array(texts, dtype=object), "text"
    if np.ndarray in types:
        kind = np.result_type(*{np.asarray(v).dtype for v in values if v is not None}).kind
        column = np.empty((len(values), *shape))
        for index, value in enumerate(values):
            column[index] = nan if value is None else value
        return column, _TYPE_BY_DTYPE_KIND[kind]
    column = np.array(values, dtype=float)
    if float in types or np.any(np.abs(column) > 2**53):
        return column, "float"
    return column, "int" if int in types else "bool"


def _validate(columns: Columns, has_estimate: Any) -> Columns:
    """Return `columns` with a failure in place of each invalid row."""
    checks = {}
    if "estimate" in columns:
        checks["the estimate is NaN"] = np.isnan(columns["estimate"]) & has_estimate
    if "lower" in columns:
        lower, upper = columns["lower"], columns["upper"]
        if not np.all(lower <= upper):
            checks["the interval has reversed limits"] = lower > upper
            # Another kind of set under the same name has `covered` and no limits.
            is_interval = np.isnan(columns.get("covered", nan))
            checks["the interval has NaN limits"] = np.isnan(np.maximum(lower, upper)) & is_interval
    if "null" in columns:  # only a PValue has this column
        checks["the p-value is not in [0, 1]"] = ~(np.abs(columns["p_value"] - 0.5) <= 0.5)
    failures = columns.get("failure")
    for message, is_invalid in checks.items():
        if is_invalid.any():
            failure = np.fromiter([Failure("error", f"ValueError: {message}")], dtype=object)
            failures = _combine_failures(failures, np.where(is_invalid, failure, np.array(None)))
    return columns if failures is None else _mask_failed_rows(columns, failures)


def _combine_failures(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    if first is None or second is None:
        return second if first is None else first
    return np.where(first.astype(bool), first, second)


def _mask_failed_rows(columns: Columns, failures: np.ndarray) -> Columns:
    is_failed = failures.astype(bool)
    masked = {
        name: np.where(is_failed, np.array(None if values.dtype == object else nan), values)
        for name, values in columns.items()
    }
    return masked | {"failure": failures}
