"""The report of the study of enlarged credible balls."""

import math
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from credcov.models.sequence import SequencePosterior
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import format_number
from credcov.studies.common.rows import (
    Row,
    select_highest_level,
    select_truths,
)
from credcov.studies.common.tables import Outputs, name_outputs
from credcov.studies.lectures.enlarge import compute_true_sequence
from credcov.studies.lectures.reports import common
from credcov.studies.lectures.reports.common import build_exact_column, build_proportion_column

_DOUBLED_STYLE: dict[str, Any] = {"marker": "*", "markersize": 9, "ls": "", "fillstyle": "none"}


def build_report(study: StudyResult) -> Outputs:
    """Each ball's coverage beside its exact value, against the enlargement and against n."""
    rows = select_balls(study)
    if rows.empty:
        return {}
    columns = {
        "radius": lambda row: format_number(row["size_mean"], 4),
        "mean distance": lambda row: format_number(row["error_mean"], 4),
        "M needed": build_exact_column("needed_mean", 2),
        "posterior mass": build_exact_column("mass_mean"),
        "coverage": build_proportion_column("coverage"),
        "exact coverage": build_exact_column("exact"),
    }
    note = (
        "The set enlarged_M adds M times the contraction rate to the credible radius, and "
        "high_level has posterior mass at least 1 − exp(−n·rate²). M needed is the mean of "
        "(distance − radius)/rate."
    )
    table = common.build_table("Credible balls and their enlargements", rows, columns, note)
    return name_outputs(study, table, _draw_figure(study, select_highest_level(rows)))


def select_balls(study: StudyResult) -> pd.DataFrame:
    """Return the rows of `enlarged_balls`, with each ball's exact coverage and enlargement."""
    rows = select_truths(study, common.select_rows(study, "enlarged_balls"), "gaussian_sequence")
    if rows.empty:
        return rows
    rows = common.add_columns(
        rows,
        exact=lambda row: _compute_exact_coverage(study, row, row["size_mean"]),
        rate=lambda row: build_posterior(study, row).compute_rate(
            study.truths[row["truth"]].settings["smoothness"]
        ),
        credible_radius=lambda row: _compute_credible_radius(
            *_get_posterior_settings(study, row), row["level"]
        ),
    )
    multiples = (rows["size_mean"] - rows["credible_radius"]) / rows["rate"]
    return rows.assign(multiple=multiples.clip(lower=0))


def build_posterior(study: StudyResult, row: Row) -> SequencePosterior:
    return SequencePosterior.from_prior(*_get_posterior_settings(study, row))


def describe_ball(name: str) -> str:
    """Return the legend entry of the set `name` of `enlarged_balls`."""
    titles = {
        "credible": "credible ball",
        "enlarged": "enlarged ball",
        "doubled": "radius doubled",
        "high_level": "level 1 − exp(−n·rate²)",
    }
    return titles.get(name, f"radius + {name.removeprefix('enlarged_')} × rate")


@cache
def _compute_credible_radius(n: int, dimension: int, gamma: float, level: float) -> float:
    return SequencePosterior.from_prior(n, dimension, gamma).compute_credible_radius(level)


def _get_posterior_settings(study: StudyResult, row: Row) -> tuple[int, int, float]:
    truth, method = study.truths[row["truth"]], study.methods[row["method"]]
    return row["n"], truth.settings["dimension"], method.settings["gamma"]


def _compute_exact_coverage(study: StudyResult, row: Row, radius: float) -> float:
    true_value = compute_true_sequence(**study.truths[row["truth"]].settings)
    return build_posterior(study, row).compute_coverage(radius, true_value)


def _draw_figure(study: StudyResult, rows: pd.DataFrame) -> Figure:
    panels = common.group_rows(rows, "method", "truth")[: common.MAX_PANEL_COLUMNS]
    figure, grid = style.create_subplots(2, len(panels), panel_height=2.1, sharey="row")
    for (title, panel), (top_axes, bottom_axes) in zip(panels, grid.T, strict=True):
        top_axes.set_title(title)
        for line_style, balls in common.iterate_series(panel, "n"):
            _plot_coverage_against_multiple(top_axes, study, balls, line_style)
        common.plot_nominal_level(top_axes, rows)
        _plot_radii(bottom_axes, panel.sort_values("n"))
    grid[0, 0].set_ylabel("coverage")
    grid[1, 0].set_ylabel("Euclidean distance")
    style.legend_below(figure, columns=4)
    return figure


def _plot_coverage_against_multiple(
    axes: Axes, study: StudyResult, balls: pd.DataFrame, line_style: dict[str, Any]
) -> None:
    enlarged = balls[~balls["set"].isin(["doubled", "high_level"])]
    common.plot_simulated(
        axes, enlarged, "coverage", enlarged["multiple"], linestyle="", **line_style
    )
    doubled = balls[balls["set"] == "doubled"]
    axes.plot(doubled["multiple"], doubled["coverage"], color=line_style["color"], **_DOUBLED_STYLE)
    axes.plot([], [], color=style.BLACK, label="ball of doubled radius", **_DOUBLED_STYLE)
    # The axis has a square-root scale, since coverage jumps at small multiples.
    row = common.get_records(balls)[0]
    multiples = np.linspace(0, math.sqrt(enlarged["multiple"].max()), 81) ** 2
    coverage = [
        _compute_exact_coverage(study, row, radius)
        for radius in row["credible_radius"] + multiples * row["rate"]
    ]
    common.plot_theory(axes, multiples, coverage, line_style["color"], "exact coverage")
    axes.set_xscale("function", functions=(_compute_signed_root, lambda x: x * np.abs(x)))
    axes.set_xticks(
        enlarged["multiple"], [f"{round(multiple, 6):g}" for multiple in enlarged["multiple"]]
    )
    axes.set_xlabel("enlargement ÷ contraction rate")


def _compute_signed_root(x: np.ndarray) -> np.ndarray:
    return np.sign(x) * np.sqrt(np.abs(x))


def _plot_radii(axes: Axes, rows: pd.DataFrame) -> None:
    for index, (name, measure, label) in enumerate(
        [
            ("credible", "size_mean", "credible radius"),
            ("credible", "error_mean", "mean distance to truth"),
            ("doubled", "size_mean", "doubled radius"),
            ("high_level", "size_mean", "level 1 − exp(−n·rate²)"),
        ],
        start=3,
    ):
        line = rows[rows["set"] == name]
        axes.plot(line["n"], line[measure], label=label, **style.series(index))
    axes.plot(rows["n"], rows["rate"], "-.", color=style.GREY, lw=1, label="contraction rate")
    common.format_sample_size_axes(axes, rows, "", log=True)
