"""Parsers that give the cells of each file format. `layout` finds the table among them."""

import copy
import csv
import io
import itertools
import re
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
lazy import pandas as pd
lazy import python_calamine
lazy from pyarrow import parquet
lazy from tqdm import tqdm

from credcov.core.errors import InputError
from credcov.io.cells import QUOTED_MARKER, normalize_name, quote_cell
from credcov.io.layout import HEAD_ROW_COUNT, Hints, Layout, Row, is_comment
from credcov.io.open_document import CellRange, read_merged_ranges
from credcov.io.table import InputTable

SUPPORTED_FORMATS = "CSV or other delimited text, .xlsx, .xls, .ods, .parquet or Stata's .dta"
MAX_PARQUET_CELLS = 200_000_000
_BATCH_CELL_COUNT = 200_000


def read_parquet(path: Path, hints: Hints) -> InputTable:
    try:
        with parquet.ParquetFile(path) as source:
            if source.metadata.num_rows * source.metadata.num_columns > MAX_PARQUET_CELLS:
                raise InputError(f"{path} is past the limit of {MAX_PARQUET_CELLS:,} cells")
            data = source.read()
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error
    return _build_typed_table(path, data, hints)


def read_stata(path: Path, hints: Hints) -> InputTable:
    """Read a Stata file, with each labelled value replaced by its label."""
    try:
        frame = pd.read_stata(path)
    except (ValueError, LookupError, TypeError, StopIteration, struct.error) as error:
        raise InputError(f"{path} is not a readable Stata file: {error}") from error
    for name in frame.select_dtypes("category"):  # unlabelled values are numbers among the text
        frame[name] = frame[name].astype("str")
    return _build_typed_table(path, pa.Table.from_pandas(frame, preserve_index=False), hints)


def _build_typed_table(path: Path, data: pa.Table, hints: Hints) -> InputTable:
    layout = Layout(str(path), hints, [], data.num_columns, 0, data.column_names)
    return layout.build_table(data.columns)


def read_workbook(path: Path, sheet_name: str | None, hints: Hints) -> InputTable:
    is_excel = path.suffix.lower() != ".ods"
    try:
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            visible = python_calamine.SheetVisibleEnum.Visible
            sheets = {
                sheet.name: book.get_sheet_by_name(sheet.name, load_merged_cells=is_excel)
                for sheet in book.sheets_metadata
                if (sheet.visible == visible and sheet_name is None)
                or normalize_name(sheet.name) == normalize_name(sheet_name or "")
            }
            if not sheets:
                names = ", ".join(map(quote_cell, book.sheet_names))
                raise InputError(f"{path} has no sheet {sheet_name!r}; it has {names}")
        decimal = hints.decimal or "."
        merges = (
            {name: sheet.merged_cell_ranges for name, sheet in sheets.items()}
            if is_excel
            else read_merged_ranges(path)
        )

        def iterate_rows(name: str) -> Iterator[Row]:
            return _iterate_sheet_rows(sheets[name], merges.get(name, []), decimal)

        heads = {
            name: list(itertools.islice(iterate_rows(name), HEAD_ROW_COUNT)) for name in sheets
        }
        name, layout = Layout.from_sheets(str(path), heads, copy.replace(hints, decimal=decimal))
        return layout.build_table(_transpose_rows(iterate_rows(name), layout))
    except python_calamine.CalamineError as error:
        raise InputError(f"{path} is not a readable workbook: {error}") from error


def _iterate_sheet_rows(
    sheet: python_calamine.CalamineSheet, merged_ranges: list[CellRange], decimal: str
) -> Iterator[Row]:
    """Yield the cells as text, from the sheet's first row and its first column in use.

    A cell that is merged over several rows gives its value to each of them.
    """

    def format_cell(cell: object) -> str:
        match cell:
            case str():
                return cell.strip()
            case float() if cell.is_integer() and abs(cell) < 1e16:
                return str(int(cell))
            case float():
                return str(cell).replace(".", decimal)
            case python_calamine.CellError():
                return cell.value
        return str(cell)

    first_column = sheet.start[1] if sheet.start else 0
    merges_by_top: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, _) in merged_ranges:
        if 0 <= left - first_column < sheet.width:
            merges_by_top.setdefault(top, []).append((left - first_column, bottom))
    open_merges: dict[int, tuple[int, str]] = {}  # by column: the last row, and the value
    rows: Iterable[Iterable[object]] = sheet.iter_rows(preserve_errors=True)
    for row_index, cells in enumerate(rows):
        row = list(map(format_cell, cells))
        for column_index, bottom in merges_by_top.get(row_index, ()):
            open_merges[column_index] = bottom, row[column_index]
        for column_index, (bottom, value) in open_merges.items():
            if row_index <= bottom and any(row):
                row[column_index] = value
        yield row


def read_text(path: Path, encoding: str, hints: Hints) -> InputTable:
    try:
        content = path.read_text(encoding).encode()  # UTF-8 with \n line ends, as Arrow needs it
    except LookupError as error:
        raise InputError(f"--encoding: {error}") from error
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding.removesuffix('-sig').upper()} text. If it is text, name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16. Otherwise credcov does not "
            f"read its format under this suffix; it reads {SUPPORTED_FORMATS}"
        ) from error

    def iterate_lines() -> Iterator[str]:
        return map(bytes.decode, io.BytesIO(content))

    def split_lines(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[Row]:
        if separator == " ":
            lines = (line.strip() + "\n" for line in lines)
        row_count = 0
        try:
            for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict):
                yield row
                row_count += 1
        except csv.Error as error:
            reason = 'a quotation mark (") is not closed, or the cell is too long'
            raise InputError(f"{path}, row {row_count + 1}: {reason}") from error

    comment_count = sum(1 for _ in itertools.takewhile(is_comment, iterate_lines()))
    if comment_count and content.startswith(b"#"):  # then comments may follow anywhere, as Stan's
        content = re.sub(rb"(?m)^#([ \t].*)?$", b"", content)
    head = list(itertools.islice(iterate_lines(), comment_count + HEAD_ROW_COUNT))
    layout = Layout.from_lines(str(path), head, split_lines, hints)
    content = content.replace(b'"NA"', f'"NA{QUOTED_MARKER}"'.encode())
    columns = _parse_with_arrow(content, layout) or _transpose_rows(
        split_lines(iterate_lines(), layout.separator), layout
    )
    if b'"' in content and any(pc.any(pc.match_substring(c, "\n")).as_py() for c in columns):
        # A line break in a cell may come from a stray quotation mark that joins several rows.
        for number, row in enumerate(split_lines(iterate_lines(), layout.separator, True), 1):
            if layout.width == 1 and "\n" in "".join(row):
                raise InputError(
                    f'{path}, row {number}: a quotation mark (") joins several lines into one '
                    'cell; write a label such as "a as """a"'
                )
    return layout.build_table(columns)


def _parse_with_arrow(content: bytes, layout: Layout) -> list[pa.ChunkedArray] | None:
    """Return the columns, or None for uneven or padded rows. Arrow is ten times as fast as csv."""
    padding_pattern = rb"  |^ | $" if layout.separator == " " else rb' "'
    if not layout.width or re.search(padding_pattern, content, re.MULTILINE):
        return None
    if any("\n" in cell for row in layout.head[: layout.start] for cell in row):
        return None  # Arrow skips lines, where the layout counts rows
    names = [str(index) for index in range(layout.width)]
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=layout.start),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        return None


def _transpose_rows(rows: Iterable[Row], layout: Layout) -> list[pa.ChunkedArray]:
    """Return the data rows as columns of text, converted in batches to limit memory."""
    width = layout.width
    rows = tqdm(rows, "Reading", unit=" rows", unit_scale=True, delay=2, leave=False)
    cells = itertools.chain.from_iterable(layout.select_data_rows(rows))
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(itertools.islice(cells, width * (1 + _BATCH_CELL_COUNT // max(width, 1)))):
        for index, column in enumerate(chunks):
            column.append(pa.array(batch[index::width], pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks]
