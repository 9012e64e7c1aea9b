"""The layouts in which a table can hold species data, and their inference from a table."""

import copy
import itertools
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray
lazy import pandas as pd

from credcov.core.errors import InputError
from credcov.io.cells import normalize_name, quote_cell
from credcov.io.table import InputTable

LABEL_HEADERS = {"species", "label", "labels", "taxon", "word"}
COUNT_HEADERS = {"count", "counts", "abundance"}
COMMON_HEADERS = LABEL_HEADERS | COUNT_HEADERS
# In a site-by-species matrix, these columns describe the site, even if they hold numbers.
SITE_HEADERS = {"site", "plot", "sample", "station", "transect", "quadrat", "trap", "replicate"}
SITE_HEADERS |= {f"{name}id" for name in SITE_HEADERS} | {"id", "year", "month", "day", "date"}
TOTAL_HEADERS = {"total", "totals", "grandtotal", "sum", "all"}
NO_LABELS = "none"
_MAX_LISTED_COLUMNS = 6


@dataclass(frozen=True)
class Reading:
    """The values of the options of `credcov species` that have these names."""

    wide: bool = False
    labels: tuple[str, ...] = ()
    counts: tuple[str, ...] = ()
    frequencies: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    by_column: bool = False

    def __str__(self) -> str:
        arguments = []
        for name, value in vars(self).items():
            if value:
                values = [",".join(value)] if name == "frequencies" else value
                arguments += [f"--{name.replace('_', '-')}", *(() if value is True else values)]
        return shlex.join(arguments)

    @property
    def label_columns(self) -> tuple[str, ...]:
        return () if self.labels == (NO_LABELS,) else self.labels

    @property
    def columns(self) -> list[str]:
        """The names in the options, which help to find the header."""
        ends = (end for name in self.counts if ":" in name for end in name.split(":"))
        return [*self.label_columns, *self.counts, *filter(None, ends), *self.frequencies, *self.by]

    @property
    def description(self) -> str:
        if self.frequencies:
            return "each row: a number of times, and how many species were seen so often"
        if self.wide:
            rows = "one sample per site" if self.by else "the rows are added"
            return f"each column is one species; {rows}"
        if self.by_column:
            return "each row is one species; one sample per column"
        if len(self.counts) > 1 or any(":" in name for name in self.counts):
            return "each row is one species; the columns are added"
        if self.label_columns and self.counts:
            return "the counts of each label are added"
        return "each row is one observation" if self.label_columns else "each row is one species"

    def complete(self, table: InputTable) -> Reading:
        """Add the options that `table` determines. Raise `InputError` if it is ambiguous."""
        if self.wide:
            return self if self.counts else copy.replace(self, counts=_find_species(table, self.by))
        if not (self.labels or self.counts or self.frequencies):
            return _infer_reading(table, self.by)
        if self.counts and not self.labels:
            return copy.replace(self, labels=_find_repeated_labels(table, self))
        return self

    def read_arguments(self, table: InputTable) -> tuple[dict[str, Any], int]:
        """Return the data arguments of `credcov.species`, and the number of unlabelled rows."""
        count_columns = _expand_ranges(table, self.counts)
        label_columns = self.label_columns
        _check_distinct(table, [*label_columns, *count_columns, *self.frequencies, *self.by])
        arguments: dict[str, Any] = {}
        if self.by:
            for name in self.by:
                is_empty = table.read_labels(name).is_null().to_numpy()
                table.reject_cells(name, is_empty, "is not a group; fill in each row")
            arguments["by"] = _read_keys(table, self.by, na_is_missing=False)
        if self.frequencies:
            times, species = map(table.read_counts, self.frequencies)
            is_repeated = pd.DataFrame(arguments.get("by")).assign(_times=times).duplicated()
            reason = "is listed twice; the first column of --frequencies is the number of times"
            table.reject_cells(self.frequencies[0], is_repeated.to_numpy(), reason)
            return arguments | {"frequencies": np.column_stack([times, species])}, 0
        if count_columns:
            names, matrix = _read_matrix(table, count_columns)
            if self.wide:
                return arguments | {"matrix": matrix}, 0
            arguments["counts"] = matrix.sum(axis=1)
        unlabelled_count = 0
        if label_columns:
            arguments["labels"] = labels = _read_keys(table, label_columns, na_is_missing=True)
            unlabelled_count = int(pd.DataFrame(labels).isna().any(axis=1).sum())
        if self.by_column:
            if label_columns:
                keys = [column for _, column in pd.DataFrame(labels).items()]
                matrix = pd.DataFrame(matrix).groupby(keys).sum().to_numpy()
            arguments = {"matrix": matrix.T, "by": names}
        return arguments, unlabelled_count


def _read_keys(table: InputTable, names: Sequence[str], na_is_missing: bool) -> Any:
    """Return one column of labels as a Series, and several as a DataFrame."""
    columns = [
        pd.Series(pd.arrays.ArrowExtensionArray(table.read_labels(name, na_is_missing)))
        for name in names
    ]
    return columns[0] if len(columns) == 1 else pd.concat(columns, axis=1, ignore_index=True)


def _read_matrix(table: InputTable, columns: list[str]) -> tuple[list[str], NDArray[np.float64]]:
    """Return the names and counts of `columns`, less a column of totals."""
    names = list(map(table.get_column_name, columns))
    matrix = np.column_stack(list(map(table.read_counts, columns))).astype(float)
    if len(names) == 1:
        return names, matrix
    is_sum = np.all(2 * matrix == matrix.sum(axis=1, keepdims=True), axis=0)
    is_total = np.array([normalize_name(name) in TOTAL_HEADERS for name in names])
    may_be_total = is_sum & (len(names) > 2 and len(table) > 2 and matrix.any())
    for index in np.flatnonzero(np.where(is_total, ~is_sum, may_be_total))[:1]:
        raise InputError(
            f"{table.source}: column {quote_cell(names[index])} seems to be a total of the "
            "others; list the columns of counts without it, as in --counts FIRST:LAST"
        )
    return list(itertools.compress(names, ~is_total)), matrix[:, ~is_total]


def _expand_ranges(table: InputTable, names: Sequence[str]) -> list[str]:
    """Replace each FIRST:LAST, unless it names a column, by the columns from FIRST to LAST."""
    columns = []
    for name in names:
        if name in table or name.count(":") != 1:
            columns.append(name)
            continue
        first, last = sorted(map(table.get_column_index, name.split(":")))
        columns += [_get_address(table, index) for index in range(first, last + 1)]
    return columns


def _compress_ranges(table: InputTable, columns: Sequence[str]) -> tuple[str, ...]:
    """Replace each run of three or more adjacent columns by FIRST:LAST."""
    names = []
    runs = itertools.groupby(enumerate(columns), lambda x: table.get_column_index(x[1]) - x[0])
    for _, items in runs:
        run = [name for _, name in items]
        is_range = len(run) > 2 and ":" not in run[0] + run[-1]
        names += [f"{run[0]}:{run[-1]}"] if is_range else run
    return tuple(names)


def _check_distinct(table: InputTable, columns: Sequence[str]) -> None:
    indices, counts = np.unique(list(map(table.get_column_index, columns)), return_counts=True)
    for index in indices[counts > 1][:1]:
        raise InputError(f"{table.source}: column {quote_cell(table.names[index])} is given twice")


def _get_address(table: InputTable, index: int) -> str:
    """Return a column's name, or its position if the name is not usable or may be data."""
    name = table.names[index]
    is_unusable = table.is_header_ambiguous or len(table.match_columns(name)) > 1 or "," in name
    return str(index + 1) if is_unusable else name


def _iterate_other_columns(table: InputTable, used_columns: Sequence[str]) -> Iterator[str]:
    used_indices = set(map(table.get_column_index, used_columns))
    return (_get_address(table, i) for i in range(len(table.names)) if i not in used_indices)


def _has_repeats(table: InputTable, column: str) -> bool:
    return bool(pc.count_distinct(table.read_labels(column), "all").as_py() < len(table))


def _is_site_column(table: InputTable, column: str) -> bool:
    """Return whether `column` has a site's header, or is the unnamed column of row names."""
    return normalize_name(column) in SITE_HEADERS or (
        table.has_header and column == "1" and table.names[1:2] != ["2"]
    )


def _find_species(table: InputTable, by: Sequence[str]) -> tuple[str, ...]:
    """Return the columns of a site-by-species matrix that hold counts."""
    columns = [
        column
        for column in _iterate_other_columns(table, by)
        # One number is enough, so that marks such as "-" raise an error and hide no species.
        if not _is_site_column(table, column) and table.is_numeric(column, min_proportion=1e-3)
    ]
    if not columns:
        raise InputError(f"{table.source} has no columns of numbers, which --wide needs")
    steps = np.diff(table.read_counts(columns[0]))
    if table.get_column_index(columns[0]) == 0 and steps.size > 2 and np.all(steps == 1):
        raise InputError(
            f"{table.source}: column {quote_cell(columns[0])} seems to number the sites; give it "
            "to --by, or list the species, as in --counts FIRST:LAST"
        )
    return _compress_ranges(table, columns)


def _find_repeated_labels(table: InputTable, reading: Reading) -> tuple[str, ...]:
    """Return the column that names the species, if a species has several rows of counts."""
    others = list(
        _iterate_other_columns(table, [*_expand_ranges(table, reading.counts), *reading.by])
    )
    if table.is_header_ambiguous:
        return ()
    named = [column for column in others if normalize_name(column) in LABEL_HEADERS]
    text_columns = [
        column
        for column in others
        if not table.is_numeric(column) and table.read_labels(column).null_count < len(table) / 2
    ]
    has_genus = any(normalize_name(column) == "genus" for column in others)
    if len(named) == 1 and not has_genus:
        has_missing = table.read_labels(named[0], na_is_missing=True).null_count > 0
        return tuple(named) if reading.by or has_missing or _has_repeats(table, named[0]) else ()
    candidates = named or text_columns
    if not candidates or not all(_has_repeats(table, column) for column in candidates):
        return ()
    lines = [
        f"  --labels {shlex.quote(column)}  adds the counts of each label, such as "
        f"{quote_cell(table.read_labels(column).to_pandas().mode()[0])}"
        for column in dict.fromkeys([*text_columns, *named])
    ]
    if has_genus and named:
        lines.append(f"  --labels genus {shlex.quote(named[0])}  adds the counts of each pair")
    lines.append(f"  --labels {NO_LABELS}  each row is a species of its own")
    raise InputError("\n".join([f"{table.source} repeats labels, so add one of:", *lines]))


def _infer_reading(table: InputTable, by: tuple[str, ...]) -> Reading:
    """Return the only reading that the header and the cells allow."""
    if len(table) == 1 and len(table.names) > 2:
        raise InputError(
            f"{table.source} has one row; give --wide if each column is one species, or put the "
            "species down a column"
        )
    columns = list(_iterate_other_columns(table, by))
    if not columns:
        raise InputError(f"{table.source} has no columns besides those of --by")
    candidates = _list_column_readings(table, columns[:_MAX_LISTED_COLUMNS])
    if len(candidates) > 1 or len(columns) > _MAX_LISTED_COLUMNS:
        candidates = [*_list_matrix_readings(table, columns, by), *candidates]
    readings = [copy.replace(r, by=r.by or by) for r in candidates]
    if len(readings) == 1 and len(columns) <= _MAX_LISTED_COLUMNS:
        return readings[0].complete(table)
    width = max(len(str(reading)) for reading in readings)
    lines = [f"  {reading!s:{width}}  {reading.description}" for reading in readings]
    if len(columns) > _MAX_LISTED_COLUMNS:
        lines.append("  … and likewise for its other columns")
    raise InputError("\n".join([f"{table.source} can be read in more than one way:", *lines]))


def _list_matrix_readings(
    table: InputTable, columns: list[str], by: Sequence[str]
) -> list[Reading]:
    """List the readings of several numeric columns as sites by species, or species by sites."""
    numeric = [c for c in columns if not _is_site_column(table, c) and table.is_numeric(c)]
    if (
        len(numeric) < (2 if table.has_header else 3)
        or {normalize_name(c) for c in numeric} & COMMON_HEADERS
    ):
        return []
    first = columns[0]
    readings = []
    if not {normalize_name(column) for column in columns} & LABEL_HEADERS:
        readings.append(Reading(wide=True))
        if not by and first not in numeric:
            readings.append(Reading(wide=True, by=(first,)))
    if not by and normalize_name(first) not in SITE_HEADERS:
        counts = _compress_ranges(table, numeric)
        readings += [Reading(counts=counts), Reading(counts=counts, by_column=True)]
    return readings


def _list_column_readings(table: InputTable, columns: list[str]) -> list[Reading]:
    keys = {column: normalize_name(column) for column in columns}
    numeric = [c for c in columns if keys[c] in COUNT_HEADERS or table.is_numeric(c)]
    if len(columns) == 1 and (
        not numeric or (len(table.names) > 1 and keys[columns[0]] in LABEL_HEADERS)
    ):
        return [Reading(labels=(columns[0],))]
    repeating = [column for column in columns if _has_repeats(table, column)]
    unique_keys = {keys[column] for column in columns if column not in repeating}

    frequency_readings = [
        Reading(frequencies=(times, species))
        for times, species in itertools.permutations(numeric, 2)
        if times not in repeating
    ]
    has_frequency_headers = sorted(keys.values()) == ["frequency", "species"]
    if has_frequency_headers and unique_keys == {"frequency"} and frequency_readings:
        return frequency_readings  # `species` repeats, so it is not a numbering of the species

    counts = [column for column in numeric if keys[column] not in LABEL_HEADERS]
    named_counts = [column for column in counts if keys[column] in COUNT_HEADERS]
    has_unique_text = bool(set(columns) - {*numeric, *repeating})
    if counts and has_unique_text and (unique_keys & LABEL_HEADERS or not table.has_header):
        return [Reading(counts=(column,)) for column in named_counts or counts]
    named_labels = [column for column in columns if keys[column] in LABEL_HEADERS]
    if len(named_labels) == len(named_counts) == 1:  # a long table
        return [Reading(counts=tuple(named_counts))]
    labels = [c for c in (repeating if len(columns) > 1 else columns) if c not in named_counts]
    text_labels = [column for column in labels if column not in numeric]
    no_labels = (NO_LABELS,) if text_labels and not has_unique_text else ()
    return [
        *(frequency_readings if len(numeric) <= 3 else ()),
        *(Reading(labels=no_labels, counts=(column,)) for column in counts),
        *(Reading(labels=(column,)) for column in labels),
        *(Reading(labels=(label,), counts=(count,)) for label in text_labels for count in counts),
    ] or [Reading(labels=(column,)) for column in columns]
