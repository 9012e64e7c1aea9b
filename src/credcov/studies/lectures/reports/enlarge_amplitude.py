"""The report of the study of enlarged credible balls at truths of several amplitudes."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from credcov.report import style
from credcov.report.result import StudyResult
from credcov.studies.common.rows import Row, select_highest_level
from credcov.studies.common.tables import Outputs, name_outputs
from credcov.studies.lectures.enlarge import compute_true_sequence
from credcov.studies.lectures.reports import common
from credcov.studies.lectures.reports.common import build_exact_column, build_proportion_column
from credcov.studies.lectures.reports.enlarge import build_posterior, describe_ball, select_balls

_MAX_SAMPLE_SIZE_COUNT = 3  # the figure shows the largest; the table has all


def build_report(study: StudyResult) -> Outputs:
    """Each ball's coverage against the truth's amplitude, and the least sufficient enlargement."""
    rows = select_balls(study)
    if rows.empty:
        return {}
    rows = common.add_columns(
        rows,
        amplitude=lambda row: study.truths[row["truth"]].settings["amplitude"],
        shape=lambda row: "smoothness {smoothness:g}, {dimension} coordinates".format_map(
            study.truths[row["truth"]].settings
        ),
    )
    rows = common.add_columns(
        rows, least_multiple=lambda row: _compute_least_multiple(study, row, row["amplitude"])
    )
    columns = {
        "M": build_exact_column("multiple", 2),
        "least M": build_exact_column("least_multiple", 3),
        "coverage": build_proportion_column("coverage"),
        "exact coverage": build_exact_column("exact"),
    }
    note = (
        "Each ball's radius is the credible radius plus M times the contraction rate. At the least "
        "M, the exact coverage equals the level."
    )
    table = common.build_table(
        "Enlarged balls at truths of several amplitudes", rows, columns, note
    )
    return name_outputs(study, table, _draw_figure(study, select_highest_level(rows)))


def _compute_truth(study: StudyResult, row: Row, amplitude: float) -> np.ndarray:
    return compute_true_sequence(**{**study.truths[row["truth"]].settings, "amplitude": amplitude})


def _compute_least_multiple(study: StudyResult, row: Row, amplitude: float) -> float:
    true_value = _compute_truth(study, row, amplitude)
    radius = build_posterior(study, row).compute_confidence_radius(row["level"], true_value)
    return (radius - row["credible_radius"]) / row["rate"]


def _draw_figure(study: StudyResult, rows: pd.DataFrame) -> Figure:
    sizes = np.unique(rows["n"])[-_MAX_SAMPLE_SIZE_COUNT:]
    rows = rows[rows["n"].isin(sizes)].sort_values("amplitude", kind="stable")
    priors = common.group_rows(rows, "method", "shape")[: common.MAX_PANEL_COLUMNS]
    figure, grid = style.create_subplots(len(priors), len(sizes) + 1, panel_height=2.1, sharex=True)
    amplitudes = np.linspace(rows["amplitude"].min(), rows["amplitude"].max(), 80)
    set_names = rows["set"].unique().tolist()
    for (title, prior), (*coverage_axes, least_axes) in zip(priors, grid, strict=True):
        for index, (axes, n) in enumerate(zip(coverage_axes, sizes, strict=True)):
            balls = prior[prior["n"] == n]
            for name, line in balls.groupby("set", sort=False):
                line_style = style.series(set_names.index(name)) | {
                    "label": describe_ball(str(name))
                }
                common.plot_simulated(
                    axes, line, "coverage", line["amplitude"], linestyle="", **line_style
                )
                row = common.get_records(line)[0]
                posterior = build_posterior(study, row)
                exact = [
                    posterior.compute_coverage(row["size_mean"], _compute_truth(study, row, a))
                    for a in amplitudes
                ]
                common.plot_theory(axes, amplitudes, exact, line_style["color"], "exact")
            common.plot_nominal_level(axes, rows)
            axes.set(title=f"{title}\nn = {n:,}", ylabel="coverage", ylim=(-0.04, 1.04))
            _plot_least_multiple(least_axes, study, balls[balls["set"] == "credible"], index)
        least_axes.set(title=f"{title}\nleast enlargement needed", ylabel="multiple of the rate")
    for axes in grid[-1]:
        axes.set_xlabel("amplitude of the truth")
    style.legend_below(figure)
    return figure


def _plot_least_multiple(axes: Axes, study: StudyResult, rows: pd.DataFrame, index: int) -> None:
    """Plot the `level` quantile of the replicates' needed multiples, over its exact value."""
    quantiles = []
    for row in common.get_records(rows):
        keys = {key: row[key] for key in ("truth", "n", "method", "level", "set")}
        distance = (
            study.replicates(["error"], **keys)["error"].fillna(math.inf).quantile(row["level"])
        )
        quantiles.append((distance - row["credible_radius"]) / row["rate"])
    if quantiles:
        label = f"n = {rows['n'].iloc[0]:,}"
        axes.plot(
            rows["amplitude"], quantiles, "+x1"[index], color=style.BLACK, markersize=6, label=label
        )
        common.plot_theory(axes, rows["amplitude"], rows["least_multiple"], label="exact")
