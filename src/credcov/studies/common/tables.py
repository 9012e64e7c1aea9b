"""The cells and layouts of the reports' tables."""

import math
from collections.abc import Callable

import pandas as pd
from matplotlib.figure import Figure

from credcov.report.result import StudyResult
from credcov.report.tables import ERRORS_NOTE, MISSING, Table, format_with_error
from credcov.studies.common.rows import Row

type Outputs = dict[str, Table | Figure]

MAX_Z_SCORE = 3  # standard errors from a published value; by chance, one row in 370 exceeds it


def name_outputs(study: StudyResult, main_table: Table, figure: Figure) -> Outputs:
    """Return the outputs `figure` and `main_table`, named after `study`."""
    return {study.name: figure, f"{study.name}_table": main_table}


def format_measure(row: Row | pd.Series, name: str, decimals: int | None = None) -> str:
    """Format the measure `name` with its Monte Carlo error, or as missing if `row` lacks it."""
    return format_with_error(row.get(name, math.nan), row.get(f"{name}_mcse", math.nan), decimals)


def format_coverage(row: Row) -> str:
    return format_measure(row, "coverage", 3)


def format_sample_size(n: int) -> str:
    """Format `n` as 1,000, or as 10⁵ if it is a power of ten from 10⁴."""
    power = len(str(n)) - 1
    if n != 10**power or power < 4:
        return f"{n:,}"
    return "10" + str(power).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))


def build_table_by_n(
    caption: str,
    rows: pd.DataFrame,
    labels: list[str],
    format_cell: Callable[[Row], str] = format_coverage,
    note: str = ERRORS_NOTE,
    decimals: int = 3,
    heading: Callable[[int], str] = format_sample_size,
) -> Table:
    """Return a table with a column for each n, and a row for each combination of `labels`.

    A column `limit`, if `rows` has one, is last and has `decimals` decimal places.
    """
    limit = ["limit"] if "limit" in rows else []
    sizes = sorted(rows["n"].unique())
    table_rows = []
    for values, group in rows.groupby(labels, sort=False):
        cells = {row["n"]: format_cell(row) for row in group.to_dict("records")}
        limit_cells = [format_with_error(group[name].iloc[0], math.nan, decimals) for name in limit]
        table_rows.append([*values, *(cells.get(n, MISSING) for n in sizes), *limit_cells])
    return Table(
        caption, [*labels, *(f"n = {heading(n)}" for n in sizes), *limit], table_rows, note
    )


def compare_with_published(row: Row, coverage: float, replicates: int) -> tuple[str, str, float]:
    """Return the published `coverage` and that of `row` as text, and their difference's z-score."""
    row_count = row["replicates"]
    # Pooled, since a coverage of 0 or 1 has no standard error of its own.
    pooled = (row["coverage"] * row_count + coverage * replicates) / (row_count + replicates)
    se = math.sqrt(pooled * (1 - pooled) * (1 / row_count + 1 / replicates))
    published = format_with_error(coverage, math.sqrt(coverage * (1 - coverage) / replicates), 3)
    return published, format_coverage(row), (row["coverage"] - coverage) / se if se else 0.0


def format_z_score_cells(z: float) -> list[str]:
    """Format `z`, and a flag if its absolute value exceeds `MAX_Z_SCORE`."""
    return [f"{z:z.1f}", "differs" if abs(z) > MAX_Z_SCORE else ""]
