"""Inference of a table's sheet, separator, header and data rows, for every format."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from credcov.core.errors import InputError
from credcov.io.cells import QUOTED_MARKER, find_decimal_marks, is_text, normalize_name, quote_cell
from credcov.io.footer import remove_summary_rows
from credcov.io.table import InputTable, is_string_column

HEAD_ROW_COUNT = 200  # the layout is inferred from this many rows and columns
HEAD_COLUMN_COUNT = 100
MAX_TITLE_ROW_COUNT = 30
MAX_COLUMN_COUNT = 20_000
NO_SEPARATOR = "\x1f"  # a character that text does not contain
SEPARATORS = {"tab": "\t", ";": ";", "|": "|", ",": ",", "space": " ", "none": NO_SEPARATOR}
_COMMENT_PATTERN = re.compile(r"#[ \t]|#$|```\w*$")  # the last is a code fence
_UNIT_PATTERN = re.compile(r"-*|\(\D*\)|\[\D*\]")

type Row = list[str]


@dataclass(frozen=True)
class Hints:
    """The column names and options that constrain the inference; see `TableFile`."""

    expected_names: Sequence[str]
    common_names: Sequence[str]
    separator: str | None
    decimal: str | None
    header: bool | None


@dataclass(frozen=True)
class Layout:
    """A file's first rows, its header's `names`, and the index `start` of its first data row."""

    source: str
    hints: Hints
    head: list[Row]
    width: int
    start: int
    names: Row | None = None
    has_hinted_name: bool = False
    is_header_ambiguous: bool = False  # a row of text above more text, which may be data
    separator: str = ""  # empty unless the file is text

    @classmethod
    def from_rows(cls, source: str, head: list[Row], hints: Hints, separator: str = "") -> Self:
        filled = [i for i, row in enumerate(head) if any(row) and not is_comment(row[0])]
        width = _find_modal_width([head[i] for i in filled])
        if width > MAX_COLUMN_COUNT:
            raise InputError(f"{source} is past the limit of {MAX_COLUMN_COUNT:,} columns")
        filled_width = _find_modal_width([list(filter(None, head[i])) for i in filled])
        candidates = [
            i for i in filled[:MAX_TITLE_ROW_COUNT] if not _is_title(head[i], width, filled_width)
        ] or filled[:1]
        index, has_hinted_name, is_ambiguous = _find_header(head, candidates, filled, hints)
        if index is None:
            start = candidates[0] if candidates else len(head)
            return cls(source, hints, head, width, start, separator=separator)
        names = head[index]
        if len(names) == width - 1 and separator in ("\t", " "):
            names = ["", *names]  # R writes no name above the row names
        body = head[index + 1 :]
        has_units = (
            width > 1 and _find_numeric_columns(body) and all(map(_UNIT_PATTERN.fullmatch, body[0]))
        )
        start = index + 2 if has_units else index + 1
        return cls(
            source, hints, head, width, start, names, has_hinted_name, is_ambiguous, separator
        )

    @classmethod
    def from_sheets(
        cls, source: str, heads: dict[str, list[Row]], hints: Hints
    ) -> tuple[str, Self]:
        """Select the only sheet with a hinted name, or else the only one that is not empty."""
        layouts = {
            name: cls.from_rows(
                f"{source}, sheet {quote_cell(name)}" if len(heads) > 1 else source, head, hints
            )
            for name, head in heads.items()
            if head
        }
        choices = [name for name in layouts if layouts[name].has_hinted_name] or list(layouts)
        if not choices:
            raise InputError(f"{source} has no data")
        if len(choices) > 1:
            names = ", ".join(map(quote_cell, choices))
            raise InputError(f"{source} has the sheets {names}; choose one with --sheet")
        return choices[0], layouts[choices[0]]

    @classmethod
    def from_lines(
        cls,
        source: str,
        lines: list[str],
        split_lines: Callable[[Iterable[str], str], Iterable[Row]],
        hints: Hints,
    ) -> Layout:
        """Select the separator that gives a hinted name, or else the most even rows."""
        choice = hints.separator
        if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):  # as Excel writes it
            lines, choice = ["\n", *lines[1:]], choice or declared[1]
        comment_count = len(list(itertools.takewhile(is_comment, map(str.strip, lines))))
        lines = ["\n"] * comment_count + lines[comment_count:]

        def infer_layout(separator: str) -> Layout:
            rows = [list(map(str.strip, row)) for row in split_lines(lines, separator)]
            return cls.from_rows(source, rows, hints, separator)

        separators = [SEPARATORS.get(choice, choice)] if choice else SEPARATORS.values()
        layout = max(map(infer_layout, separators), key=cls._rank_separator)

        names, width = layout.names, layout.width
        first_index = layout.start - (names is not None)
        title = layout.head[first_index - 1] if first_index else []
        may_be_name = width > 1 and len(title) == 1 and title[0] and not is_comment(title[0])
        if may_be_name and not choice and (not names or layout.is_header_ambiguous):
            option = next(name for name, mark in SEPARATORS.items() if mark == layout.separator)
            raise InputError(
                f"{source} can be read in two ways:\n"
                f"  --separator none  one column named {quote_cell(title[0])}\n"
                f"  --separator {option!r}  {width} columns under the title {quote_cell(title[0])}"
            )
        if names and (len(names) < width or any(names[width:])):
            raise InputError(
                f"{source}, row {layout.start}: the header has {len(names)} cells, but the rows "
                f"below it have {width}; check the --separator and any decimal commas"
            )
        return layout

    def select_data_rows(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Yield the rows from `start`. Only empty cells and comments may change a row's width."""
        width = self.width
        for number, row in enumerate(itertools.islice(rows, self.start, None), self.start + 1):
            if len(row) == width:
                yield row
            elif not "".join(row[width:] or row).strip().strip("`"):
                yield row[:width] if len(row) > width else [""] * width
            elif is_comment(row[0]):
                yield [""] * width
            else:
                cells = "1 cell" if len(row) == 1 else f"{len(row)} cells"
                raise InputError(
                    f"{self.source}, row {number}: {cells} where other rows have {width} (the "
                    f"row starts with {quote_cell(row[0])}); check it, or the --separator"
                )

    def build_table(self, columns: list[pa.ChunkedArray]) -> InputTable:
        """Return the data without empty rows and columns, repeated headers or a row of totals."""
        for index, column in enumerate(columns):  # in place, to free each untrimmed column
            columns[index] = pc.utf8_trim_whitespace(column) if is_string_column(column) else column
        names, first_number, is_ambiguous = self.names, self.start + 1, self.is_header_ambiguous
        pairs = list(zip(names or [""] * len(columns), columns, strict=False))
        if is_ambiguous and any(name and pc.index(c, name).as_py() >= 0 for name, c in pairs):
            pairs = [("", pa.chunked_array([[name], *cells.chunks])) for name, cells in pairs]
            names, first_number, is_ambiguous = None, self.start, False
        pairs = [
            (name, cells) for name, cells in pairs if name or pc.any(_is_filled(cells)).as_py()
        ]

        mask = reduce(pc.or_, (_is_filled(cells) for _, cells in pairs), pa.scalar(False))
        if names and len(pairs) > 1 and all(is_string_column(cells) for _, cells in pairs):
            differs_from_header = (pc.not_equal(cells, name) for name, cells in pairs)
            mask = pc.and_(mask, reduce(pc.or_, differs_from_header).fill_null(True))
        if not pairs or not pc.any(mask).as_py():
            detail = f" below the header {quote_cell(', '.join(names))}" if names else ""
            raise InputError(f"{self.source} has no data{detail}")
        columns = [_convert_na_to_null(cells) if self.separator else cells for _, cells in pairs]
        row_numbers: range | np.ndarray = range(first_number, first_number + len(mask))
        if not pc.all(mask).as_py():
            columns = [cells.filter(mask) for cells in columns]
            row_numbers = first_number + np.flatnonzero(mask)
        first_row = self.head[self.start] if self.start < len(self.head) else []
        if names is None and self.hints.header is None and _is_column_numbering(first_row):
            raise InputError(
                f"{self.source} can be read in two ways:\n"
                f"  --header     {quote_cell(', '.join(first_row))} are the names of the columns\n"
                "  --no-header  they are data"
            )
        table = InputTable(
            self.source,
            [name.strip() or str(position) for position, (name, _) in enumerate(pairs, 1)],
            columns,
            row_numbers,
            has_header=names is not None,
            is_text_file=bool(self.separator),
            decimal=self.hints.decimal or self._infer_decimal_mark(),
            is_header_ambiguous=is_ambiguous,
            points_may_group=self.separator == ";",  # which suggests decimal commas
            commas_may_be_decimal=names is None and self._may_have_one_number_per_row(),
        )
        return remove_summary_rows(table)

    def _rank_separator(self) -> tuple[bool, int, float, float]:
        rows = [row for row in self.head if any(row)]
        if self.separator == NO_SEPARATOR:
            return self.has_hinted_name, 1, 0, 0
        if self.width < 2:
            return False, 0, 0, 0
        numeric_count = len(_find_numeric_columns(rows))
        if self.separator == " ":  # labels have spaces too
            return self.has_hinted_name, 2 if numeric_count else 0, 0, 0
        even_proportion = sum(len(row) == self.width for row in rows) / len(rows)
        numeric_proportion = numeric_count / min(self.width, HEAD_COLUMN_COUNT)
        return self.has_hinted_name, 3, even_proportion, numeric_proportion

    def _infer_decimal_mark(self) -> str | None:
        """Return the decimal mark, if the first rows show exactly one."""
        body = self.head[self.start :]
        cells = (cell for j in _find_numeric_columns(body) for cell in _get_column(body, j))
        marks = {marks.pop() for marks in map(find_decimal_marks, cells) if len(marks) == 1}
        return marks.pop() if len(marks) == 1 else None

    def _may_have_one_number_per_row(self) -> bool:
        if self.separator != "," or self.hints.separator or self.hints.decimal == ".":
            return False
        rows = filter(any, self.head[self.start :])
        return all("," in find_decimal_marks(",".join(row)) for row in rows)


def is_comment(line: str) -> bool:
    return bool(_COMMENT_PATTERN.match(line))


def _find_header(
    head: list[Row], candidates: list[int], filled: list[int], hints: Hints
) -> tuple[int | None, bool, bool]:
    """Return the header's index, whether it has a hinted name, and whether it is ambiguous.

    The header is the first of `candidates` with a hinted name, or else the fullest row of text
    above the numbers. `filled` has the indices of the rows that are not empty or comments.
    """
    if hints.header is False or not candidates:
        return None, False, False
    first = candidates[0]
    numeric = _find_numeric_columns([head[i] for i in filled if i > first])
    if not head[first][0]:
        numeric -= {0}  # pandas and R write no name above their row numbers

    def is_above_numbers(i: int) -> bool:
        cells = [cell for j, cell in enumerate(head[i]) if j in numeric]
        return any(map(is_text, cells)) and not any(map(find_decimal_marks, cells))

    def follows_empty_row(i: int) -> bool:
        return i > 0 and not any(head[i - 1])

    text_rows = list(itertools.takewhile(is_above_numbers, candidates))
    positions = {str(j + 1) for j in range(len(head[candidates[-1]]))}
    for i in candidates:
        may_start = i in text_rows or (not numeric and (i == first or follows_empty_row(i)))
        hinted_names = (*hints.expected_names, *(hints.common_names if may_start else ()))
        if (set(map(normalize_name, hinted_names)) - positions) & set(map(normalize_name, head[i])):
            return i, True, False
    if text_rows:
        fullest = max(text_rows, key=lambda i: (sum(map(bool, head[i])), follows_empty_row(i)))
        return fullest, False, False
    if hints.header or not (numeric or any(map(find_decimal_marks, head[first]))):
        return first, False, not hints.header
    return None, False, False


def _is_column_numbering(row: Row) -> bool:
    """Return whether `row` is like `site,1,2,3` or `,2019,2020,2021`."""
    numbers = [int(cell) for cell in row[1:] if cell.isdecimal() and len(cell) < 10]
    steps = {after - before for before, after in itertools.pairwise(numbers)}
    return len(numbers) == len(row) - 1 >= 3 and steps == {1} and not find_decimal_marks(row[0])


def _find_modal_width(rows: Sequence[Row]) -> int:
    """Return the most common number of cells in a row; in a tie, that of the later rows."""
    return Counter(len(row) for row in reversed(rows)).most_common(1)[0][0] if rows else 0


def _find_numeric_columns(rows: Sequence[Row]) -> set[int]:
    """Return the indices of the leading columns with numbers, and no more text than numbers."""
    width = min(_find_modal_width([row for row in rows if any(row)]), HEAD_COLUMN_COUNT)
    columns = (_get_column(rows, j) for j in range(width))
    return {
        j
        for j, cells in enumerate(columns)
        if sum(bool(find_decimal_marks(cell)) for cell in cells) >= max(1, sum(map(is_text, cells)))
    }


def _is_title(row: Row, width: int, filled_width: int) -> bool:
    """Return whether `row` has too many cells, or one of text where most rows fill several."""
    cell_count = sum(map(bool, row))
    is_single_text = cell_count == 1 and is_text(row[0])
    return cell_count > width or (is_single_text and (filled_width > 1 or len(row) < width))


def _get_column(rows: Sequence[Row], index: int) -> list[str]:
    return [row[index] for row in rows if index < len(row)]


def _is_filled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if is_string_column(column):
        return pc.not_equal(column, "").fill_null(False)
    return pc.is_valid(column)


def _convert_na_to_null(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Make an unquoted NA null, as R writes it, and restore each quoted "NA" as text."""
    if not pc.any(pc.match_substring(column, "NA")).as_py():
        return column
    return pc.replace_substring(pc.if_else(pc.equal(column, "NA"), None, column), QUOTED_MARKER, "")
