"""A table from a user's file, whose columns are read as numbers, counts, labels or categories."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
lazy import pandas as pd

from credcov.core.errors import InputError
from credcov.io.cells import (
    GROUPING_SPACES,
    MISSING_MARKERS,
    build_number_pattern,
    normalize_name,
    quote_cell,
)

MAX_COUNT = 2**53  # doubles hold every integer up to here
_COMBINING_PATTERN = r"[\pM\x{1100}-\x{11ff}]"  # accents, and the parts of Korean syllables
_MAX_LISTED_NAMES = 20


@dataclass(frozen=True, eq=False, repr=False)
class InputTable:
    """Columns addressed by name, in any case or spacing, or by position from "1".

    `row_numbers` has the row of the file, from 1, of each row. An ambiguity in the file raises
    `InputError` only when it affects a column that is read.
    """

    source: str
    names: list[str]
    columns: list[pa.ChunkedArray]
    row_numbers: range | NDArray[np.intp]
    has_header: bool = True
    is_text_file: bool = False  # then a null in `columns` stands for an unquoted NA
    decimal: str | None = None
    is_header_ambiguous: bool = False
    points_may_group: bool = False
    commas_may_be_decimal: bool = False

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __contains__(self, name: str) -> bool:
        """Return whether a column has this name; positions do not count."""
        return self.has_header and bool(self.match_columns(name))

    def match_columns(self, name: str) -> list[int]:
        """Return the indices of the columns with exactly this name, or else a similar one."""
        indices = self._indices_by_key.get(normalize_name(name), [])
        return [index for index in indices if self.names[index] == name] or indices

    def get_column_name(self, name: str) -> str:
        """Return the file's own spelling of a column's name."""
        return self.names[self.get_column_index(name)]

    def get_column_index(self, name: str) -> int:
        """Return the index, from 0, of the column with this name or position."""
        indices = self.match_columns(name)
        if len(indices) == 1:
            return indices[0]
        if indices:
            positions = " or ".join(str(index + 1) for index in indices)
            raise InputError(
                f"{self.source} has {len(indices)} columns named {quote_cell(name)}; "
                f"give the position of one: {positions}"
            )
        if name not in map(str, range(1, len(self.names) + 1)):
            names = ", ".join(map(quote_cell, self.names[:_MAX_LISTED_NAMES]))
            if len(self.names) > _MAX_LISTED_NAMES:
                names += ", …"
            prefix = "its" if self.has_header else "it has no header, so its"
            raise InputError(
                f"{self.source} has no column {quote_cell(name)}; {prefix} columns are {names}"
            )
        if self.is_header_ambiguous:
            raise InputError(
                f"{self.source} can be read in two ways:\n"
                f"  --header     {quote_cell(self.names[int(name) - 1])} is the name of a column\n"
                "  --no-header  it is data"
            )
        return int(name) - 1

    def format_location(self, name: str, row_index: int) -> str:
        """Return the file, row and column of a cell, for messages. `row_index` counts from 0."""
        column = self.get_column_name(name)
        column = quote_cell(column) if self.has_header else column
        return f"{self.source}, row {self.row_numbers[row_index]}, column {column}"

    def read_labels(self, name: str, na_is_missing: bool = False) -> pa.ChunkedArray:
        """Return a column as text, with null for an empty cell.

        With `na_is_missing`, an unquoted NA in a text file, as R writes it, is null too.
        """
        text = self._read_text(name)
        if self.is_text_file and not na_is_missing:
            text = text.fill_null("NA")
        if pc.any(pc.equal(text, "")).as_py():
            text = pc.if_else(pc.equal(text, ""), None, text)
        if pc.any(pc.match_substring_regex(text, _COMBINING_PATTERN)).as_py():
            text = pc.utf8_normalize(text, "NFC")  # é may be one character or two
        return text

    def describe_similar_labels(self, name: str) -> str | None:
        """Return a warning if some labels differ only in case or spacing. None is merged."""
        labels = pc.unique(self.read_labels(name)).drop_null()
        keys = pc.utf8_lower(pc.utf8_normalize(labels, "NFKC"))
        keys = pc.replace_substring_regex(keys, r"[\s_\x00\x{200b}\x{feff}]|\.$", "")
        key_counts = pc.value_counts(keys)
        repeated = key_counts.field("values").filter(pc.greater(key_counts.field("counts"), 1))
        if not len(repeated):
            return None
        pair = " and ".join(map(quote_cell, labels.filter(pc.equal(keys, repeated[0]))[:2]))
        others = f" (and {len(repeated) - 1:,} more such)" if len(repeated) > 1 else ""
        return f"{self.source}: {pair} count as two labels{others}"

    def is_numeric(self, name: str, min_proportion: float = 0.5) -> bool:
        """Return whether numbers are `min_proportion` of the filled cells among the first 1,000."""
        if pa.types.is_nested(self._get_column(name).type):
            return False
        text = _convert_missing_to_null(self._read_text(name, slice(1000)))
        return (
            pc.mean(pc.or_(*(_is_number(text, mark) for mark in ".,"))).as_py() or 0
        ) >= min_proportion

    def read_numbers(self, name: str, infinite: bool = False) -> NDArray[np.float64]:
        """Return a column as floats, with NaN for a missing value. `infinite` allows infinity."""
        if self.commas_may_be_decimal:
            raise InputError(
                f"{self.source} has no header, and its commas can be read in two ways:\n"
                "  --separator none  one column with decimal commas\n"
                "  --separator ','  two columns of whole numbers"
            )
        values = self._read_floats(name)
        if not infinite:
            self.reject_cells(name, np.isinf(values), "is not a finite number")
        return values

    def read_counts(self, name: str) -> NDArray[np.int64]:
        """Return a column of non-negative integers, none of them missing."""
        values = self._read_floats(name)
        for mask, reason in [
            (np.isnan(values), "is not a count; write 0 for none"),
            (values < 0, "is negative, so it is not a count"),
            (values != np.floor(values), "is not a whole number"),
            (values > MAX_COUNT, f"is past the limit of {MAX_COUNT:.0e} for a count"),
        ]:
            self.reject_cells(name, mask, reason)
        return values.astype(np.int64)

    def read_values(self, name: str) -> NDArray[np.float64] | pd.Categorical:
        """Return a numeric column as floats, and any other column as categories.

        A column is numeric if `is_numeric`, so a typing error among numbers raises `InputError`
        and does not make each number a category.
        """
        return self.read_numbers(name) if self.is_numeric(name) else self.read_categories(name)

    def read_categories(self, name: str) -> pd.Categorical:
        """Return the labels of a column as sorted categories; empty or NA has the code -1.

        True and false, in any case, give the categories `[False, True]`, with the codes 0 and 1.
        """
        labels = self.read_labels(name, na_is_missing=True)
        lower_case = pc.ascii_lower(labels)
        if set(pc.unique(lower_case).drop_null().to_pylist()) <= {"true", "false"}:
            return pd.Categorical(pc.equal(lower_case, "true").to_pandas(), [False, True])
        return pd.Categorical(labels.to_pandas())

    def reject_cells(self, name: str, mask: NDArray[np.bool_], reason: str) -> None:
        """Raise `InputError`, naming the first cell of the column where `mask` is true, if any."""
        if mask.any():
            row_index, other_count = int(mask.argmax()), int(mask.sum()) - 1
            cell = self._get_column(name)[row_index].as_py()
            subject = {"": "an empty cell", None: "a missing value"}.get(cell) or quote_cell(cell)
            others = f" (and {other_count:,} more in this column)" if other_count else ""
            raise InputError(f"{self.format_location(name, row_index)}: {subject} {reason}{others}")

    @cached_property
    def _indices_by_key(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            indices.setdefault(normalize_name(name), []).append(index)
        return indices

    def _get_column(self, name: str) -> pa.ChunkedArray:
        return self.columns[self.get_column_index(name)]

    def _read_text(self, name: str, rows: slice = slice(None)) -> pa.ChunkedArray:
        column = self._get_column(name)[rows]
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
        try:
            return column.cast(pa.string())
        except pa.ArrowException as error:
            raise InputError(
                f"{self.source}: column {quote_cell(self.get_column_name(name))} "
                f"holds {column.type}, where text or numbers are needed"
            ) from error

    def _read_floats(self, name: str) -> NDArray[np.float64]:
        column = self._get_column(name)
        if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            column = self._parse_numbers(name)
        return np.require(column.cast(pa.float64(), safe=False).to_numpy(), requirements="W")

    def _parse_numbers(self, name: str) -> pa.ChunkedArray:
        text = self._read_text(name)
        if self.decimal == "." or not (self.decimal or self.points_may_group):
            try:
                return text.cast(pa.float64())  # the fast path, for plain numbers
            except pa.ArrowInvalid:
                pass
        text = _convert_missing_to_null(text)
        invalid_masks = {
            mark: ~_is_number(text, mark).fill_null(True).to_numpy()
            for mark in self.decimal or ".,"
        }
        decimal = min(invalid_masks, key=lambda mark: invalid_masks[mark].sum())
        grouping = "," if decimal == "." else "."
        for row_index in np.flatnonzero(invalid_masks[decimal])[:1]:
            reason = "is not a number"
            if _is_number(text[row_index], grouping).as_py():
                reason += f" with a decimal {'point' if decimal == '.' else 'comma'}; see --decimal"
            self.reject_cells(name, invalid_masks[decimal], reason)
        if len(invalid_masks) == 2 and not any(mask.any() for mask in invalid_masks.values()):
            is_ambiguous = pc.match_substring_regex(text, "[.,]" if self.points_may_group else ",")
            self.reject_cells(
                name,
                is_ambiguous.fill_null(False).to_numpy(),
                "may have a decimal mark or a thousands mark; give --decimal . or --decimal ,",
            )
        text = pc.replace_substring_regex(text, f"[{grouping}{GROUPING_SPACES}]", "")
        text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
        return text.cast(pa.float64())


def is_string_column(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def _is_number(text: pa.ChunkedArray | pa.Scalar, decimal: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(text, build_number_pattern(decimal))


def _convert_missing_to_null(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(MISSING_MARKERS)), None, text)
