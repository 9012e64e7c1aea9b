"""Tables 6.1 to 6.6 of Franssen (2023), in its layout."""

import math

import numpy as np
import pandas as pd

from credcov.report.tables import Table, format_number, format_with_error
from credcov.studies.common.rows import Row, get_label_columns
from credcov.studies.common.tables import build_table_by_n

NORM_NAMES = {"l2": "L₂", "sup": "supremum"}
INFLATION_NAMES = {"": "none", "_sqrt_log": "√log n", "_log": "log n"}
SCALE = 1000  # of distances, as in the thesis
TABLE_NUMBERS = {
    ("l2", "error"): "6.1",
    ("l2", "coverage"): "6.2",
    ("l2", "size"): "6.3",
    ("sup", "size"): "6.4",
    ("sup", "error"): "6.5",
    ("sup", "coverage"): "6.6",
}
_format_thousands = "{:,}".format


def build_thesis_tables(summary: pd.DataFrame) -> dict[str, Table]:
    return {
        "table_" + number.replace(".", "_"): _build_coverage_table(summary, norm, number)
        if measure == "coverage"
        else _build_distance_table(summary, norm, measure, number)
        for (norm, measure), number in TABLE_NUMBERS.items()
    }


def format_distance(mean: float, error: float, sd: float) -> str:
    text = format_with_error(SCALE * mean, SCALE * error, 2)
    return f"{text} ± {SCALE * sd:.2f}" if math.isfinite(sd) else text


def format_slope(rows: pd.DataFrame, column: str) -> str:
    """Format the least-squares slope of log `column` against log n, with its Monte Carlo error."""
    if len(rows) < 2:
        return format_number(math.nan)
    weights = np.polyfit(np.log(rows["n"]), np.eye(len(rows)), 1)[0]
    # Each n has independent data, so the variances add.
    error = np.linalg.norm(weights * rows[f"{column}_mcse"] / rows[column])
    return format_with_error(weights @ np.log(rows[column]), float(error), 3)


def _build_distance_table(summary: pd.DataFrame, norm: str, measure: str, number: str) -> Table:
    def format_cell(row: Row) -> str:
        return format_distance(*(row[measure + end] for end in ("_mean", "_mean_mcse", "_sd")))

    subject = {
        "error": "distance between the posterior mean and the truth",
        "size": "radius of the credible ball, not inflated",
    }[measure]
    return build_table_by_n(
        f"Table {number}. The {NORM_NAMES[norm]} {subject}, × {SCALE}",
        summary[summary["set"] == norm],
        get_label_columns(summary),
        format_cell,
        "Mean (its Monte Carlo standard error) ± standard deviation over replicates.",
        heading=_format_thousands,
    )


def _build_coverage_table(summary: pd.DataFrame, norm: str, number: str) -> Table:
    inflation = summary["set"].map({norm + end: name for end, name in INFLATION_NAMES.items()})
    return build_table_by_n(
        f"Table {number}. Coverage of the {NORM_NAMES[norm]} credible balls, by their inflation",
        summary.assign(inflation=inflation)[inflation.notna()],
        [*get_label_columns(summary), "inflation"],
        heading=_format_thousands,
    )
