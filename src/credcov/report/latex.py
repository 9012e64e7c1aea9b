"""Tables as LaTeX source that a person can edit: one line per row, with the columns aligned."""

import functools
import re
import textwrap
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

lazy from pylatexenc.latexencode import unicode_to_latex

if TYPE_CHECKING:
    from credcov.report.tables import Table

PREAMBLE = r"\usepackage[T1]{fontenc}\usepackage{amssymb,booktabs,longtable}"
_MAX_FLOAT_LINE_COUNT = 50  # a longer table is a `longtable`, which breaks across pages
# Font sizes, with the number of characters that fit in 17 cm.
_LINE_LENGTHS = {"footnotesize": 112, "scriptsize": 118, "tiny": 138}
_WRAP_MARGIN = 0.15  # a character is half an em wide on average, but a word may be wider
_MAX_LABEL_LENGTHS = (40, 24, 14)
_PLAIN_TEXT = re.compile(r"[A-Za-z0-9 .,;:()=+*/\[\]]*")
_MARKED_NUMBER = re.compile(r"(-?[\d.]+(?: \([\d.]+\))?)([*†])")
_TOKEN = re.compile(
    r"(?P<superscript>[⁰¹²³⁴-⁻ⁿ]+)|(?P<subscript>[₀-₋ₙ]+)|.(?P<accent>[\u0302-\u0304])"
    r"|(?P<minus>(?<![^\s(\[=])-(?=[\d∞]))|(?P<ligature>-(?=-)|,(?=,))|."
)
_ACCENTS = {"\u0302": "hat", "\u0303": "tilde", "\u0304": "bar"}
# The library's \sqrt{} would draw a bar over nothing.
_SYMBOLS = {"√": r"$\surd$", "–": "--", "−": "$-$", "∞": r"$\infty$", "†": r"\dag{}"}


def format_latex_table(table: Table, label: str = "") -> str:
    """Return `table` as a floating `tabular`, or as a `longtable` if it is longer than a page."""
    header, *rows = [
        [" ".join(str(cell).split()) for cell in row] for row in (table.header, *table.rows)
    ]
    # A verdict's mark hangs in the gap between columns, and takes no width.
    columns = [[_MARKED_NUMBER.sub(r"\1", row[i]) for row in rows] for i in range(len(header))]
    font_size, widths = _fit_columns(header, columns, table.numeric)
    alignments = ["r" if is_numeric else "l" for is_numeric in table.numeric]
    column_spec = "".join(
        f"p{{{0.5 * (1 + _WRAP_MARGIN) * width:.1f}em}}"
        if any(len(cell) > width for cell in column)
        else alignment
        for column, width, alignment in zip(columns, widths, alignments, strict=True)
    )
    head = [
        r"\toprule",
        *_format_group_headings(table.group_spans),
        _join_cells(list(map(_format_heading, header, widths, alignments, strict=True))),
        r"\midrule",
    ]
    body = [*_format_body(rows, table.key_column_count), r"\bottomrule"]
    caption = rf"\caption{{{escape_latex(table.caption)}}}"
    if label:
        caption += rf"\label{{tab:{re.sub(r'[^A-Za-z0-9_:.-]', '-', label)}}}"
    style = rf"\{font_size}\setlength{{\tabcolsep}}{{3pt}}"
    note_alignment = "raggedright" if len(table.note) > _LINE_LENGTHS[font_size] else "centering"
    note = [rf"\par\smallskip\{note_alignment}", escape_latex(table.note) + r"\par"]
    note = note if table.note else []
    line_count = sum(
        max((-(-len(cell) // width) for cell, width in zip(row, widths, strict=True)), default=1)
        for row in zip(*columns, strict=True)
    )
    if line_count <= _MAX_FLOAT_LINE_COUNT:
        lines = [r"\begin{table}[htbp]", r"\centering" + style, caption, r"\smallskip"]
        lines += [rf"\begin{{tabular}}{{{column_spec}}}", *head, *body, r"\end{tabular}"]
        lines += [*note, r"\end{table}"]
    else:
        lines = [r"\begingroup" + style, rf"\begin{{longtable}}{{{column_spec}}}", caption + r" \\"]
        lines += [*head, r"\endfirsthead", *head, r"\endhead", *body, r"\end{longtable}"]
        lines += [*note, r"\endgroup"]
    return "\n".join([f"% Needs {PREAMBLE}", *lines]) + "\n"


def _fit_columns(
    header: list[str], columns: list[list[str]], numeric: list[bool]
) -> tuple[str, list[int]]:
    """Return a font size and each column's width in characters, so that the table fits a page.

    Headings wrap first, then long labels, then the font shrinks, and last of all numbers wrap.
    """
    words = [
        max(map(len, " ".join([name, *column]).split()), default=1)
        for name, column in zip(header, columns, strict=True)
    ]
    cells = [max([word, *map(len, column)]) for word, column in zip(words, columns, strict=True)]

    def wrap_columns(label_length: int, number_length: int) -> list[int]:
        return [
            max(word, min(cell, number_length if is_numeric else label_length))
            for word, cell, is_numeric in zip(words, cells, numeric, strict=True)
        ]

    candidates = [
        ("footnotesize", list(map(max, cells, map(len, header), strict=True))),
        ("footnotesize", cells),
        *(("footnotesize", wrap_columns(length, 100)) for length in _MAX_LABEL_LENGTHS),
        ("scriptsize", wrap_columns(_MAX_LABEL_LENGTHS[-1], 100)),
        *((font_size, wrap_columns(_MAX_LABEL_LENGTHS[-1], 0)) for font_size in _LINE_LENGTHS),
    ]
    for font_size, widths in candidates:
        wrapped_width = sum(w for w, cell in zip(widths, cells, strict=True) if w < cell)
        if (
            sum(widths) + _WRAP_MARGIN * wrapped_width + 1.5 * len(widths)
            <= _LINE_LENGTHS[font_size]
        ):
            return font_size, widths
    return candidates[-1]


def _format_group_headings(spans: Sequence[tuple[str, int]]) -> list[str]:
    cells, rules, start = [], "", 1
    for name, span in spans:
        cells.append(rf"\multicolumn{{{span}}}{{c}}{{{escape_latex(name)}}}")
        if name:
            rules += rf"\cmidrule(lr){{{start}-{start + span - 1}}}"
        start += span
    return [_join_cells(cells), rules] if cells else []


def _format_heading(name: str, width: int, alignment: str) -> str:
    lines = textwrap.wrap(name, width, break_long_words=False, break_on_hyphens=False)
    if len(lines) <= 1:
        return escape_latex(name)
    stack = r"\\".join(_protect_line_start(escape_latex(line)) for line in lines)
    return rf"\shortstack[{alignment}]{{{stack}}}"


def _format_body(rows: list[list[str]], key_column_count: int) -> list[str]:
    """Return a line per row, with repeated keys blank and a gap where the first key changes."""
    cells = [list(map(_format_cell, row)) for row in rows]
    for index in range(1, len(rows)):
        for column in range(key_column_count - 1):
            if rows[index][column] != rows[index - 1][column]:
                break
            cells[index][column] = ""
    widths = [min(max(map(len, column)), 30) for column in zip(*cells, strict=True)]
    lines = []
    for index, row in enumerate(cells):
        if key_column_count > 1 and index and row[0] and not cells[index - 1][0]:
            lines.append(r"\addlinespace")
        lines.append(_join_cells(list(map(str.ljust, row, widths, strict=True))))
    return lines


def _format_cell(text: str) -> str:
    if match := _MARKED_NUMBER.fullmatch(text):  # the mark hangs, so that the digits stay aligned
        return rf"{escape_latex(match[1])}\rlap{{{'*' if match[2] == '*' else r'$^\dag$'}}}"
    return escape_latex(text)


def _join_cells(cells: list[str]) -> str:
    return _protect_line_start(" & ".join(cells)) + r" \\"


def _protect_line_start(line: str) -> str:
    r"""Stop a leading bracket or star from being read as an argument of the `\\` before it."""
    return "{}" + line if line.startswith(("[", "(", "*")) else line


@functools.lru_cache(maxsize=4096)
def escape_latex(text: str) -> str:
    """Return LaTeX source that typesets `text` literally."""
    if _PLAIN_TEXT.fullmatch(text) and ",," not in text:
        return text
    return _TOKEN.sub(_encode_token, unicodedata.normalize("NFC", " ".join(text.split())))


def _encode_token(match: re.Match[str]) -> str:
    token = match[0]
    match match.lastgroup:
        case "superscript" | "subscript" as position:
            return rf"\text{position}{{{escape_latex(unicodedata.normalize('NFKC', token))}}}"
        case "accent":
            return rf"\ensuremath{{\{_ACCENTS[token[1]]}{{{_encode_character(token[0])}}}}}"
        case "minus":
            return "$-$"
        case "ligature":
            return token + "{}"
    return _SYMBOLS.get(token) or _encode_character(token)


@functools.cache
def _encode_character(character: str) -> str:
    if unicodedata.category(character) == "Cc":
        return ""
    return unicode_to_latex(character, unknown_char_policy="keep", unknown_char_warning=False)
