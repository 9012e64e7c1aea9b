"""The report of the study of support endpoints."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from credcov.models.endpoints import compute_uniform_coverage
from credcov.models.grid import compute_midpoints
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.studies.common.rows import Row, select_highest_level
from credcov.studies.common.tables import Outputs, name_outputs
from credcov.studies.lectures.boundary import EDGE_DENSITY
from credcov.studies.lectures.reports import common
from credcov.studies.lectures.reports.common import (
    build_exact_column,
    build_mean_column,
    build_proportion_column,
)

_GAPS = np.linspace(0, 8, 161)


def build_report(study: StudyResult) -> Outputs:
    """The posterior of the gap over its exponential limit, and the coverage of its bound."""
    rows = common.select_rows(study, "endpoint_bound")
    if rows.empty:
        return {}
    rows = common.add_columns(rows, rate=lambda row: _get_edge_density(study, row))
    rows = common.add_columns(rows, theory=lambda row: _compute_coverage(study, row))
    columns = {
        "coverage": build_proportion_column("coverage"),
        "theory": build_exact_column("theory"),
        "n × width": build_mean_column("scaled_bound_mean"),
        "mean TV": build_mean_column("total_variation_mean"),
    }
    note = (
        "The theory is exact for uniform data and one bin, and a limit otherwise. TV is the total "
        "variation from the posterior of n(min X − θ₁) to Exp(ρ), for the density ρ at θ₁."
    )
    table = common.build_table("Credible bounds for the lower endpoint", rows, columns, note)
    return name_outputs(study, table, _draw_figure(study, select_highest_level(rows)))


def _get_edge_density(study: StudyResult, row: Row) -> float:
    truth = common.get_truth_settings(study, row["truth"], "unit_support")
    return EDGE_DENSITY[truth["shape"]] if truth else math.nan


def _compute_coverage(study: StudyResult, row: Row) -> float:
    rate, bins = row["rate"], study.methods[row["method"]].settings["bins"]
    if bins == 1:  # the posterior's rate is 1 whatever the truth's
        return (
            compute_uniform_coverage(row["n"], row["level"])
            if rate == 1
            else 1 - (1 - row["level"]) ** rate
        )
    return row["level"] if bins is None and rate > 0 else math.nan


def _draw_figure(study: StudyResult, rows: pd.DataFrame) -> Figure:
    panels = common.group_rows(rows, "truth")[: common.MAX_PANEL_COLUMNS]
    figure, grid = style.create_subplots(2, len(panels), panel_height=1.9, sharey="row")
    style_by_method = {
        line["method"].iloc[0]: line_style
        for line_style, line in common.iterate_series(rows, "method")
    }
    for (title, panel), (top_axes, bottom_axes) in zip(panels, grid.T, strict=True):
        for method, line in panel.sort_values("n").groupby("method", sort=False):
            line_style = style_by_method[method]
            _plot_gap_density(top_axes, study, common.get_records(line)[-1], line_style)
            common.plot_simulated(bottom_axes, line, "coverage", linestyle="", **line_style)
            common.plot_theory(bottom_axes, line["n"], line["theory"], line_style["color"])
        if (rate := panel["rate"].iloc[0]) > 0:
            common.plot_theory(top_axes, _GAPS, rate * np.exp(-rate * _GAPS))
        top_axes.set(title=title, xlabel=f"n × (min X − endpoint), n = {panel['n'].max():,}")
        common.plot_nominal_level(bottom_axes, rows)
        common.format_sample_size_axes(bottom_axes, rows, "")
    grid[0, 0].set_ylabel("one posterior density")
    grid[1, 0].set_ylabel("coverage of the endpoint")
    style.legend_below(figure)
    return figure


def _plot_gap_density(axes: Axes, study: StudyResult, row: Row, line_style: dict[str, Any]) -> None:
    gap, n = study.rerun(row["truth"], row["n"], row["method"])["_gap"], row["n"]
    density = np.interp(_GAPS, n * compute_midpoints(gap.edges), gap.density / n, right=0)
    axes.plot(_GAPS, density, color=line_style["color"])
