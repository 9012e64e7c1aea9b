"""The report of the errors-in-variables study."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from credcov.report import style
from credcov.report.result import StudyResult
from credcov.studies.common.rows import Row, select_highest_level
from credcov.studies.common.tables import Outputs, name_outputs
from credcov.studies.lectures.eiv import LATENT_HALF_WIDTH
from credcov.studies.lectures.reports import common
from credcov.studies.lectures.reports.common import (
    build_exact_column,
    build_mean_column,
    build_proportion_column,
)

_Z = np.linspace(-LATENT_HALF_WIDTH, LATENT_HALF_WIDTH, 101)


def build_report(study: StudyResult) -> Outputs:
    """One data set with its fits, and the coverage and bias of the slope."""
    rows = common.select_rows(study, "eiv_naive", "eiv_line", "eiv_curve")
    if rows.empty:
        return {}
    rows = common.add_columns(rows, limit=lambda row: _compute_limiting_bias(study, row))
    columns = {
        "coverage": build_proportion_column("coverage"),
        "size": build_mean_column("size_mean"),
        "bias": build_mean_column("bias"),
        "limit of bias": build_exact_column("limit", 3),
        "unconverged": build_proportion_column("unconverged_mean"),
    }
    note = "Size is the width of a slope's interval, or the radius of a curve's sup-norm ball. "
    caption = "Regression with noise in the covariate"
    table = common.build_table(caption, rows, columns, note + common.UNCONVERGED_NOTE)
    return name_outputs(study, table, _draw_figure(study, select_highest_level(rows)))


def _compute_limiting_bias(study: StudyResult, row: Row) -> float:
    """Return the limiting bias; least squares multiplies the slope by Var Z/(Var Z + σ²)."""
    if not (truth := common.get_truth_settings(study, row["truth"], "noisy_line")):
        return math.nan
    noise = truth["noise_sd"] ** 2
    is_naive = study.methods[row["method"]].kind == "eiv_naive"
    return -truth["slope"] * noise / (LATENT_HALF_WIDTH**2 / 3 + noise) if is_naive else 0.0


def _draw_figure(study: StudyResult, rows: pd.DataFrame) -> Figure:
    figure, ((line_fits, curve_fits), (coverage, bias)) = style.create_subplots(2, 2)
    slopes, curves = (rows[rows["set"] == name] for name in ("slope", "curve"))
    colours = {}
    for line_style, line in common.iterate_series(slopes, "method", "truth"):
        colours[line["method"].iloc[0]] = line_style["color"]
        common.plot_simulated(coverage, line, "coverage", **line_style)
        common.plot_simulated(bias, line, "bias", **line_style)
        common.plot_theory(bias, line["n"], line["limit"], label="truth, or limit")
    common.plot_nominal_level(coverage, rows)
    common.format_sample_size_axes(coverage, rows, "coverage of the slope")
    common.format_sample_size_axes(bias, rows, "bias of the slope")
    for row in _plot_example(line_fits, study, slopes):
        fit = study.rerun(row["truth"], row["n"], row["method"])["_fit"]
        fitted = np.mean(fit.intercept) + np.mean(fit.slope) * _Z
        line_fits.plot(_Z, fitted, color=colours[row["method"]])
    for row in _plot_example(curve_fits, study, curves)[:1]:
        ball = study.rerun(row["truth"], row["n"], row["method"])["curve"]
        curve_fits.plot(ball.points, ball.centre, color=style.PURPLE)
        limits = ball.centre - ball.radius, ball.centre + ball.radius
        line_style = {"color": style.PURPLE, "alpha": 0.25, "linewidth": 0}
        curve_fits.fill_between(
            ball.points, *limits, label="credible ball of the curve", **line_style
        )
    style.legend_below(figure, columns=3)
    return figure


def _plot_example(axes: Axes, study: StudyResult, rows: pd.DataFrame) -> list[Row]:
    """Draw the first replicate of the first truth at its largest n, and return its rows."""
    if rows.empty:
        axes.set_axis_off()
        return []
    truth = rows["truth"].iloc[0]
    rows = rows[rows["truth"] == truth]
    n = rows["n"].max()
    data, f, _ = study.draw(truth, n)
    axes.plot(*data, ".", color=style.GREY, markersize=2, rasterized=n > 5000)
    common.plot_theory(axes, _Z, f(_Z) if callable(f) else f * _Z, label="truth, or limit")
    axes.set(title=f"{rows['truth_title'].iloc[0]}, n = {n:,}", xlabel="x", ylabel="y")
    return common.get_records(rows[rows["n"] == n])
