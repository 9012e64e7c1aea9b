"""Our results beside those printed in Tables 6.1 to 6.6 of Franssen (2023)."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from credcov.ebdnn.published import Recipe
from credcov.report.result import StudyResult
from credcov.report.tables import Table
from credcov.simulation.functions import FunctionSpec
from credcov.studies.common.rows import Row, get_label_columns
from credcov.studies.common.tables import MAX_Z_SCORE, compare_with_published, format_z_score_cells
from credcov.studies.ebdnn.methods import DRAW_COUNT, create_recipe
from credcov.studies.ebdnn.tables import (
    INFLATION_NAMES,
    NORM_NAMES,
    SCALE,
    TABLE_NUMBERS,
    format_distance,
)

_LEVEL = 0.95
_THESIS_TRUTH_SETTINGS = {
    "decay": 1.5,
    "terms": 1000,
    "noise_sd": 1,
    "noise_ratio": 1,
    "noise_df": None,
}


class _Comparison(NamedTuple):
    table: str
    quantity: str
    published: str
    reproduced: str
    z: float


def build_comparison_table(study: StudyResult, summary: pd.DataFrame) -> dict[str, Table]:
    """Compare the cells that have the thesis's truth, method, n and level, if there are any."""
    labels = [*get_label_columns(summary), "n"]
    comparisons = [
        (comparison, [row[label] for label in labels])
        for row, published_row in _match_published_rows(study, summary)
        for comparison in _compare_row(row, published_row)
    ]
    if not comparisons:
        return {}
    comparisons.sort(key=lambda item: item[0].table)
    rows = [
        [table, *cell, *texts, *format_z_score_cells(z)] for (table, *texts, z), cell in comparisons
    ]
    note = (
        f"Distances are × {SCALE}. Brackets hold Monte Carlo standard errors, and ± a standard "
        "deviation over replicates. z is the difference in combined standard errors; it exceeds "
        f"{MAX_Z_SCORE} in {sum(bool(row[-1]) for row in rows)} of {len(rows)} rows. The thesis "
        "omits most training settings and ours were chosen to match its tables, so agreement is "
        "a fit and not an independent replication."
    )
    caption = "Tables 6.1 to 6.6 of Franssen (2023), as published and as reproduced"
    header = ["table", *labels, "quantity", "published", "reproduced", "z", "verdict"]
    return {"published_and_reproduced": Table(caption, header, rows, note)}


def _match_published_rows(study: StudyResult, summary: pd.DataFrame) -> Iterator[tuple[Row, Row]]:
    """Yield each row of `summary` that the thesis has too, with the thesis's row."""
    printed = pd.read_csv(Path(__file__).with_name("published.csv"))
    published = {(row["truth"], row["n"], row["norm"]): row for row in printed.to_dict("records")}
    comparable = (summary["level"] == _LEVEL) & summary["error_mean_mcse"].notna()
    for row in summary[comparable].to_dict("records"):
        norm, settings = row["set"].partition("_")[0], study.methods[row["method"]].settings
        thesis_name = _get_thesis_name(study.truths[row["truth"]])
        has_defaults = settings["draws"] == DRAW_COUNT and create_recipe(settings) == Recipe()
        if has_defaults and (published_row := published.get((thesis_name, row["n"], norm))):
            yield row, published_row


def _get_thesis_name(truth: FunctionSpec) -> str | None:
    settings = truth.settings
    if not (truth.is_built_in and truth.kind == "cosine_series"):
        return None
    has_defaults = all(settings[name] == value for name, value in _THESIS_TRUTH_SETTINGS.items())
    if not has_defaults or tuple(settings["design"]) != (1, 1):
        return None
    return {1: "f1", 2: "f2"}.get(settings["phase_power"])


def _compare_row(row: Row, published_row: Row) -> Iterator[_Comparison]:
    suffix = row["set"].removeprefix(published_row["norm"])
    yield _compare_coverage(row, published_row, suffix)
    if not suffix:
        yield _compare_distance(row, published_row, "error", "error")
        yield _compare_distance(row, published_row, "size", "radius")


def _compare_distance(row: Row, published_row: Row, measure: str, name: str) -> _Comparison:
    mean, error = row[f"{measure}_mean"], row[f"{measure}_mean_mcse"]
    published_mean, published_sd = published_row[f"{name}_mean"], published_row[f"{name}_sd"]
    published_error = published_sd / math.sqrt(published_row["replicates"])
    return _Comparison(
        TABLE_NUMBERS[published_row["norm"], measure],
        f"{NORM_NAMES[published_row['norm']]} {name}",
        format_distance(published_mean, published_error, published_sd),
        format_distance(mean, error, row[f"{measure}_sd"]),
        (mean - published_mean) / math.hypot(error, published_error),
    )


def _compare_coverage(row: Row, published_row: Row, suffix: str) -> _Comparison:
    inflation = f", {INFLATION_NAMES[suffix]}" if suffix else ""
    return _Comparison(
        TABLE_NUMBERS[published_row["norm"], "coverage"],
        f"{NORM_NAMES[published_row['norm']]} coverage{inflation}",
        *compare_with_published(
            row, published_row["coverage" + (suffix or "_none")], published_row["replicates"]
        ),
    )
