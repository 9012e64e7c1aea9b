"""Conversion of labels, counts, matrices and frequency tables to `Frequencies`."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from credcov.core.errors import InputError
from credcov.pitman_yor.species.frequencies import Frequencies
from credcov.pitman_yor.species.sums import Floats

MAX_OBSERVATIONS = 10**11
MAX_GROUP_COUNT = 10_000

type Columns = dict[str, NDArray[Any]]


def tabulate_sample(labels: Any, counts: Any, frequencies: Any, matrix: Any) -> Frequencies:
    """Return all rows of the data as one sample."""
    return _tabulate_columns(_validate_data(labels, counts, frequencies, matrix))


def tabulate_groups(
    labels: Any, counts: Any, frequencies: Any, matrix: Any, by: Any
) -> tuple[dict[Hashable, Frequencies], Frequencies | None]:
    """Return the sample of each group, and the pooled sample if the species are identified."""
    columns = _validate_data(labels, counts, frequencies, matrix)
    codes, groups = _factorize(by, "by")
    row_count = len(next(iter(columns.values())))
    if codes.size != row_count:
        raise InputError(f"by has {codes.size:,} values, but the data have {row_count:,} rows")
    for index in np.flatnonzero(codes < 0)[:1]:
        raise InputError(f"by[{index}] is missing; every row needs a group")
    if len(groups) > MAX_GROUP_COUNT:
        raise InputError(f"{len(groups):,} groups are past the limit of {MAX_GROUP_COUNT:,}")
    row_indices = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    samples = {
        group: _tabulate_columns({name: values[indices] for name, values in columns.items()})
        for group, indices in zip(groups.tolist(), row_indices, strict=False)
    }
    return samples, _tabulate_columns(columns) if {"labels", "matrix"} & set(columns) else None


def _validate_data(labels: Any, counts: Any, frequencies: Any, matrix: Any) -> Columns:
    """Return the arguments that were given as arrays, with one element or row per row of data."""
    has_rows = labels is not None or counts is not None
    if has_rows + (frequencies is not None) + (matrix is not None) != 1:
        raise InputError(
            "give labels=, counts=, frequencies= or matrix=; only the first two go together"
        )
    if frequencies is not None:
        return _validate_frequencies(frequencies)
    if matrix is not None:
        return {"matrix": _validate_counts(matrix, "matrix", dimension_count=2)}
    columns: Columns = {}
    if counts is not None:
        values = list(counts.values()) if isinstance(counts, Mapping) else counts
        columns["counts"] = _validate_counts(values, "counts")
    if labels is not None:
        codes = columns["labels"] = _factorize(labels, "labels")[0]
        if (row_count := columns.get("counts", codes).size) != codes.size:
            raise InputError(f"there are {codes.size:,} labels but {row_count:,} counts")
    return columns


def _tabulate_columns(columns: Columns) -> Frequencies:
    match columns:
        case {"frequency": frequency, "species": species}:
            if np.unique(frequency).size < frequency.size:
                raise InputError("a frequency is listed twice; each row is (frequency, species)")
        case {"matrix": matrix}:
            frequency, species = np.unique(matrix.sum(axis=0), return_counts=True)
        case {"labels": codes}:  # a missing label has the code −1
            totals = np.bincount(codes + 1, columns.get("counts"))[1:]
            frequency, species = np.unique(totals[totals > 0], return_counts=True)
        case _:
            frequency, species = np.unique(columns["counts"], return_counts=True)
    if frequency.astype(float) @ species > MAX_OBSERVATIONS:
        raise InputError(f"the counts add up to more than the limit of {MAX_OBSERVATIONS:,}")
    order = np.argsort(frequency)
    order = order[(frequency[order] > 0) & (species[order] > 0)]
    return Frequencies(frequency[order].astype(np.int64), species[order].astype(np.int64))


def _factorize(values: Any, name: str) -> tuple[NDArray[np.intp], Any]:
    """Return a code for each value, −1 if it is missing, and the distinct values."""
    if isinstance(values, pd.DataFrame):
        group_numbers = values.groupby(list(values), sort=False, observed=True).ngroup()
        codes = group_numbers.fillna(-1).to_numpy(dtype=np.intp)
        distinct_codes, first_indices = np.unique(codes, return_index=True)
        labels = pd.MultiIndex.from_frame(values.iloc[first_indices[distinct_codes >= 0]])
        return codes.astype(np.intp, copy=False), labels
    if isinstance(values, str | Mapping) or getattr(values, "ndim", int(np.iterable(values))) != 1:
        raise InputError(f"{name} must be a sequence, with one label for each row of the data")
    return pd.factorize(values if hasattr(values, "dtype") else pd.Series(list(values)))


def _validate_frequencies(table: Any) -> Columns:
    if isinstance(table, pd.DataFrame):
        has_names = {"frequency", "species"} <= set(table)
        table = (table[["frequency", "species"]] if has_names else table).to_numpy()
    pairs = np.asarray(list(table.items()) if hasattr(table, "items") else table, dtype=object)
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise InputError(
            "frequencies must be a mapping such as {1: 14, 2: 5}, for 14 species seen once and 5 "
            "seen twice, or rows of such pairs"
        )
    names = ("frequency", "species")
    return {name: _validate_counts(pairs[:, index], name) for index, name in enumerate(names)}


def _validate_counts(values: Any, name: str, dimension_count: int = 1) -> Floats:
    """Return counts as doubles, whose sums cannot overflow and are exact up to the limit."""
    try:
        counts = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from None
    if counts.ndim != dimension_count:
        expected = "one-dimensional" if dimension_count == 1 else "two-dimensional"
        raise InputError(f"{name} must be {expected}, but the shape is {counts.shape}")
    is_valid = np.isfinite(counts) & (counts >= 0) & (counts == np.floor(counts))
    for index in np.argwhere(~is_valid)[:1].tolist():
        raise InputError(f"{name}{index} is {counts[*index]:g}; a count is a whole number from 0")
    return counts
