"""A table of text, its output formats, and the formatting of numbers."""

import html
import itertools
import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

lazy from credcov.report.latex import format_latex_table

MISSING = "–"
ERRORS_NOTE = "Monte Carlo standard errors are in brackets."
_NUMBER = re.compile(r"[-−+<>≤≥(\[]?\s?[\d.∞]|" + MISSING + "$|$")
# An underscore between letters is not emphasis, and names are easier to read unescaped.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|$&~]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class Table:
    """A table for a report, written as Markdown and LaTeX and shown on the report page.

    Every string is plain Unicode text (σ, √n, 10⁴), and is escaped for each format. Cells are
    converted with `str`, so format numbers first. Columns of numbers are aligned right. A table
    prints as aligned text, and displays as HTML in a notebook.

    Parameters
    ----------
    caption : str
        What the table shows.
    header : sequence of str
        The name of each column.
    rows : sequence of sequences
        The cells, one sequence per row.
    note : str, optional
        Text under the table.
    column_groups : sequence of str, optional
        For each column, a heading above its name. Adjacent equal headings are merged.
    key_column_count : int, optional
        The number of leading columns that identify a row. In LaTeX, their repeated values are
        left blank.

    Examples
    --------
    >>> print(Table("Coverage", ["method", "n = 10"], [["Wald", "0.871"], ["Wilson", "0.953"]]))
    Coverage
    method  n = 10
    Wald     0.871
    Wilson   0.953
    """

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""
    _: KW_ONLY
    column_groups: Sequence[str] = ()
    key_column_count: int = 0

    def __post_init__(self) -> None:
        for row in (*self.rows, self.column_groups or self.header):
            if len(row) != len(self.header):
                raise ValueError(
                    f"each row of {self.caption!r} needs {len(self.header)} cells; got {len(row)}"
                )

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds only numbers."""
        return [
            all(_NUMBER.match(str(row[column])) for row in self.rows)
            for column in range(len(self.header))
        ]

    @property
    def group_spans(self) -> list[tuple[str, int]]:
        """Each heading of `column_groups`, with the number of columns that it spans."""
        return [(name, len(list(run))) for name, run in itertools.groupby(self.column_groups)]

    def to_text(self) -> str:
        """Return the table as aligned columns, for a terminal."""
        rows = [list(map(normalise_spaces, row)) for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        headings, start = [], 0
        for name, span in self.group_spans:
            width = sum(widths[start : start + span]) + 2 * (span - 1)
            widths[start] += max(len(name) - width, 0)
            headings.append(normalise_spaces(name).center(width))
            start += span
        aligners = [str.rjust if is_numeric else str.ljust for is_numeric in self.numeric]
        lines = [
            [align(cell, width) for align, cell, width in zip(aligners, row, widths, strict=True)]
            for row in rows
        ]
        body = ["  ".join(line).rstrip() for line in (headings, *lines)]
        return "\n".join(filter(None, [self.caption, *body, textwrap.fill(self.note, 100)])) + "\n"

    def to_markdown(self) -> str:
        """Return the table as Markdown, with each column's group before its name."""

        def format_row(cells: Sequence[object]) -> str:
            return "| " + " | ".join(map(escape_markdown, cells)) + " |"

        header = [
            f"{group}: {name}" if group else name
            for group, name in itertools.zip_longest(self.column_groups, self.header)
        ]
        rule = "|" + "|".join("--:" if is_numeric else ":--" for is_numeric in self.numeric) + "|"
        body = "\n".join([format_row(header), rule, *map(format_row, self.rows)])
        caption = self.caption and f"**{escape_markdown(self.caption)}**"
        return "\n\n".join(filter(None, [caption, body, escape_markdown(self.note)])) + "\n"

    def to_latex(self, label: str = "") -> str:
        """Return the table as LaTeX, with the label ``tab:<label>`` if `label` is given."""
        return format_latex_table(self, label)

    def __str__(self) -> str:
        return self.to_text().rstrip("\n")

    def _repr_html_(self) -> str:
        alignments = ["right" if is_numeric else "left" for is_numeric in self.numeric]

        def format_row(cells: Sequence[object], tag: str) -> str:
            return "".join(
                f'<{tag} style="text-align: {alignment}">{html.escape(str(cell))}</{tag}>'
                for cell, alignment in zip(cells, alignments, strict=True)
            )

        groups = "".join(
            f'<th colspan="{span}" style="text-align: center">{html.escape(name)}</th>'
            for name, span in self.group_spans
        )
        head = f"<tr>{groups}</tr>" if groups else ""
        body = "".join(f"<tr>{format_row(row, 'td')}</tr>" for row in self.rows)
        # The classes stop MathJax from typesetting text between dollar signs.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<table><caption>{html.escape(self.caption)}</caption>"
            f"<thead>{head}<tr>{format_row(self.header, 'th')}</tr></thead><tbody>{body}</tbody>"
            f"</table><p>{html.escape(self.note)}</p></div>"
        )


def format_number(value: float | None, digits: int = 3) -> str:
    """Return `value` to `digits` significant digits; an integer is never rounded."""
    if value is None or math.isnan(value):
        return MISSING
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if value == round(value) or abs(value) >= 10**digits:
        return f"{value:,.0f}" if abs(value) < 1e15 else f"{value:.{digits}g}"
    return f"{value:#.{digits}g}".rstrip(".")


def format_with_error(value: float, error: float, decimals: int | None = None) -> str:
    """Return ``0.951 (0.002)``: `value` and `error`, by default to the error's second digit."""
    if not (math.isfinite(value) and math.isfinite(error)):
        if decimals is None or not math.isfinite(value):
            return format_number(value, 4)
        return f"{value:.{decimals}f}"
    if decimals is None:
        if error <= 1e-9 * abs(value):  # a constant, up to rounding
            return format_number(value, 4)
        decimals = max(0, 1 - math.floor(math.log10(error)))
        if decimals > 7 or error >= 1e9:
            return f"{value:.3g} ({error:.1g})"
    return f"{value:z.{decimals}f} ({error:.{decimals}f})"


def escape_markdown(text: object) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", normalise_spaces(text))


def normalise_spaces(text: object) -> str:
    """Return `text` on one line, with single spaces."""
    return " ".join(str(text).split())
