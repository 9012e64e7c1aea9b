"""Writing files safely."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

lazy import pandas as pd

_PARTIAL = ".credcov-partial"
_FORMULA = re.compile(r"'*\s*[=+\-@]")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, renamed to `path` on success, so that no reader sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(8).hex()}{_PARTIAL}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(directory: Path) -> None:
    """Remove what a killed writer left behind."""
    for partial in directory.glob(f".*{_PARTIAL}"):
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as partial:
        partial.write_text(text)


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write `table`, with an apostrophe before text that a spreadsheet would run as a formula."""

    def escape_formula(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    table = table.apply(
        lambda column: (
            column if pd.api.types.is_numeric_dtype(column) else column.map(escape_formula)
        )
    )
    with write_atomically(path) as partial:
        table.rename(columns=escape_formula).to_csv(partial, index=False, lineterminator="\n")


def unescape_formula(text: str) -> str:
    """Undo what `write_csv` did to a cell of text."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def escape_file_name(label: str) -> str:
    """Return `label` as one visible path component, with separators percent-encoded."""
    unsafe = r'^\.|[\x00-\x1f/\\%:*?"<>|]'
    return re.sub(unsafe, lambda match: quote(match[0], safe="").replace(".", "%2E"), label)
