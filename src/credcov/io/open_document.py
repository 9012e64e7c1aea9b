"""The merged cells of an OpenDocument workbook, which calamine does not report."""

import zipfile
from pathlib import Path
from xml.parsers import expat

from credcov.core.errors import InputError

type CellRange = tuple[tuple[int, int], tuple[int, int]]  # first and last (row, column), from 0

_NAMESPACE = "urn:oasis:names:tc:opendocument:xmlns:table:1.0 "


def read_merged_ranges(path: Path) -> dict[str, list[CellRange]]:
    """Return the ranges that are merged over several rows, by the name of the sheet."""
    ranges_by_sheet: dict[str, list[CellRange]] = {}
    ranges: list[CellRange] = []
    row = next_row = column = 0

    def visit_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal ranges, row, next_row, column

        def get_count(name: str) -> int:
            return int(attributes.get(f"{_NAMESPACE}number-{name}", 1))

        match tag.removeprefix(_NAMESPACE):
            case "table":
                ranges = ranges_by_sheet.setdefault(attributes.get(f"{_NAMESPACE}name", ""), [])
                next_row = 0
            case "table-row":
                row, next_row, column = next_row, next_row + get_count("rows-repeated"), 0
            case "table-cell" | "covered-table-cell":
                columns = range(column, column + get_count("columns-repeated"))
                if (row_count := get_count("rows-spanned")) > 1:
                    ranges += [((row, index), (row + row_count - 1, index)) for index in columns]
                column = columns.stop

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler = visit_element
    try:
        with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
            parser.ParseFile(content)
    except (zipfile.BadZipFile, KeyError, ValueError, expat.ExpatError) as error:
        raise InputError(f"{path} is not a readable OpenDocument workbook: {error}") from error
    return ranges_by_sheet
