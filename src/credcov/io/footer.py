"""Detection of the summary rows that spreadsheets add to data: totals and means."""

import copy
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from credcov.core.errors import InputError
from credcov.io.cells import quote_cell
from credcov.io.table import InputTable, is_string_column

_TOTAL_PATTERN = r"(?i)^((grand |sub-?)?totals?\b.*|sum\s*:?)$"
# These also occur as data, so they mark a total only in the first or last row, if it adds up.
_OUTER_TOTAL_PATTERN = _TOTAL_PATTERN + r"|^(\(?all\)?( \w+)?|overall|combined|Σ)\s*:?$"
_MEAN_PATTERN = r"(?i)^(mean|average)\s*:?$"
_LABEL_COLUMN_COUNT = 3  # the leading columns that are searched for a summary row's label
_MEAN_ROW_COUNT = 10  # the trailing rows that are searched for a mean
# Below either limit, a row of data equals the sum of the others too often by chance.
_MIN_TERM_COUNT = 4
_MIN_UNLABELLED_TOTAL = 20
_PROBE_ROW_COUNT = 200

type Floats = NDArray[np.float64]
type Predicate = Callable[[Floats, float], bool]


@np.errstate(over="ignore", invalid="ignore")  # a sum that overflows is no total
def remove_summary_rows(table: InputTable) -> InputTable:
    """Drop a first or last row of totals. Raise `InputError` for any other summary row."""
    if {str(cells[-1].as_py()) for cells in table.columns} == {"```"}:  # closes a code fence
        return _slice_rows(table, slice(-1))
    last_index = len(table) - 1
    for cells in table.columns[:_LABEL_COLUMN_COUNT] if len(table.columns) > 1 else ():
        if not is_string_column(cells):
            continue
        totals, outer_totals, means = (  # two matches distinguish one from many
            pc.indices_nonzero(pc.match_substring_regex(cells, pattern))[:2].to_pylist()
            for pattern in (_TOTAL_PATTERN, _OUTER_TOTAL_PATTERN, _MEAN_PATTERN)
        )
        if outer_totals == [last_index] and _test_any_column(table, last_index, _is_sum):
            return _slice_rows(table, slice(-1))
        if totals == [0] and any(_is_sum(x[1:], x[0]) for x in _read_numeric_columns(table)):
            return _slice_rows(table, slice(1, None))
        indices = [i for i in totals[:1] if _test_any_column(table, i, _is_approximate_sum)]
        if len(means) == 1 and means[0] >= len(table) - _MEAN_ROW_COUNT:  # many name a method
            indices += [i for i in means if _test_any_column(table, i, _is_mean)]
        if indices:
            raise InputError(
                f"{table.source}, row {table.row_numbers[min(indices)]}: "
                f"{quote_cell(cells[min(indices)])} seems to sum up the rows above it. "
                "Remove such rows, or relabel a row of data"
            )
    if _has_unlabelled_total(table):
        raise InputError(
            f"{table.source}, row {table.row_numbers[-1]}: the last row is the sum of the rows "
            "above it. Remove it if it is a total, or move it up if it is data"
        )
    return table


def _has_unlabelled_total(table: InputTable) -> bool:
    """Return whether each number in the last row is the sum of a non-negative column."""

    def read_filled_columns(rows: InputTable) -> Iterator[Floats]:
        return (values for values in _read_numeric_columns(rows) if not np.isnan(values[-1]))

    probe = _slice_rows(table, slice(-_PROBE_ROW_COUNT, None))  # avoids parsing a large table
    may_be_total = (np.nansum(x[:-1]) <= x[-1] * (1 + 1e-9) for x in read_filled_columns(probe))
    if len(table) < 3 or not (next(may_be_total, False) and all(may_be_total)):
        return False
    term_count, total = 0, 0.0
    for values in read_filled_columns(table):
        terms = values[:-1]
        if (terms < 0).any() or not np.isclose(np.nansum(terms), values[-1], rtol=1e-9, atol=0):
            return False
        term_count, total = term_count + int(np.sum(terms > 0)), total + values[-1]
    has_empty_label = term_count > 1 and table.columns[0][-1].as_py() in ("", None)
    return has_empty_label or (term_count >= _MIN_TERM_COUNT and total >= _MIN_UNLABELLED_TOTAL)


def _is_sum(terms: Floats, value: float) -> bool:
    return len(terms) > 1 and bool(np.isclose(np.nansum(terms), value, rtol=1e-4, atol=0))


def _is_approximate_sum(terms: Floats, value: float) -> bool:
    """Also accept a total that is out of date."""
    return _is_sum(terms, value) or bool(terms.max() < value and 0 < terms.sum() <= 2 * value)


def _is_mean(terms: Floats, value: float) -> bool:
    return bool(np.ptp(terms) > 0 and abs(value - terms.mean()) <= 0.05 * terms.std())


def _test_any_column(table: InputTable, row_index: int, predicate: Predicate) -> bool:
    """Return whether `predicate(values above, value)` holds at `row_index` in some column."""
    for values in _read_numeric_columns(_slice_rows(table, slice(row_index + 1))):
        terms = values[:-1][~np.isnan(values[:-1])]
        if len(terms) > 1 and values[-1] and predicate(terms, values[-1]):
            return True
    return False


def _read_numeric_columns(table: InputTable) -> Iterator[Floats]:
    for name in table.names:
        try:
            yield table.read_numbers(name)
        except InputError:
            continue


def _slice_rows(table: InputTable, rows: slice) -> InputTable:
    columns = [cells[rows] for cells in table.columns]
    return copy.replace(table, columns=columns, row_numbers=table.row_numbers[rows])
