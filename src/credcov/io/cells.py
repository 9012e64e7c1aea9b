"""The syntax of numbers, missing values and column names in a cell."""

import re
import unicodedata

MISSING_MARKERS = ("", ".", "na", "n/a", "#n/a", "nan", "<na>", "null", "none")
GROUPING_SPACES = " \u00a0\u202f'’"
# A noncharacter, appended to each quoted "NA" of a text file so that it outlasts the CSV parser.
QUOTED_MARKER = "\ufdd0"
_MAX_QUOTED_LENGTH = 40


def build_number_pattern(decimal: str) -> str:
    """Return a regular expression for a number with this `decimal` mark and thousands marks."""
    grouping = "," if decimal == "." else "."
    integer = f"([0-9]+|[1-9][0-9]{{0,2}}([{grouping}{GROUPING_SPACES}][0-9]{{3}})+)"
    mantissa = f"({integer}([{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return f"(?i)^[-+−]?({mantissa}(e[-+]?[0-9]+)?|inf|infinity)$"


_NUMBER_PATTERNS = {decimal: re.compile(build_number_pattern(decimal)) for decimal in ".,"}


def find_decimal_marks(cell: str) -> set[str]:
    """Return the decimal marks under which `cell` is a number: none, one or both."""
    return {decimal for decimal, pattern in _NUMBER_PATTERNS.items() if pattern.match(cell)}


def is_text(cell: str) -> bool:
    """Return whether `cell` is neither a number nor one of `MISSING_MARKERS`."""
    return cell.lower() not in MISSING_MARKERS and not find_decimal_marks(cell)


def normalize_name(name: str) -> str:
    """Return a column name in lower case, without spaces or underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def quote_cell(cell: object) -> str:
    """Return `cell` for a message: quoted, truncated, and with control characters escaped."""
    text = str(cell)
    return repr(text if len(text) <= _MAX_QUOTED_LENGTH else text[:_MAX_QUOTED_LENGTH] + "…")
