"""The report of the parametric Bernstein-von Mises study."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from credcov.models.binomial import compute_beta_coverage
from credcov.models.conjugate import (
    compute_mean_beta_distance,
    compute_normal_coverage,
    compute_normal_posterior,
)
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.studies.common.rows import (
    Row,
    join_sets,
    select_highest_level,
)
from credcov.studies.common.tables import Outputs, name_outputs
from credcov.studies.lectures.reports import common
from credcov.studies.lectures.reports.common import (
    build_exact_column,
    build_mean_column,
    build_proportion_column,
)

_STANDARDISED_GRID = np.linspace(-4.5, 3.5, 401)
_THEORY_LABEL = "normal limit, 1/√n, exact coverage"


def build_report(study: StudyResult) -> Outputs:
    """Coverage and total variation beside their exact values, and posteriors over their limit."""
    rows = common.select_rows(study, "conjugate_normal", "conjugate_beta")
    if rows.empty:
        return {}
    rows = common.add_columns(
        join_sets(rows, "credible", wald="wald"),
        exact_coverage=lambda row: _compute_exact_coverage(study, row),
        exact_distance=lambda row: _compute_exact_distance(study, row),
    )
    columns = {
        "coverage": build_proportion_column("coverage"),
        "exact coverage": build_exact_column("exact_coverage"),
        "Wald coverage": build_proportion_column("wald_coverage"),
        "mean TV": build_mean_column("total_variation_mean"),
        "exact mean TV": build_exact_column("exact_distance"),
    }
    note = "TV is the total variation from the posterior to N(MLE, 1/(nI))."
    table = common.build_table("Credible intervals and the normal limit", rows, columns, note)
    return name_outputs(study, table, _draw_figure(study, select_highest_level(rows)))


def _get_bernoulli_probability(study: StudyResult, row: Row) -> float | None:
    truth = common.get_truth_settings(study, row["truth"], "bernoulli_sample")
    is_beta = study.methods[row["method"]].kind == "conjugate_beta"
    return truth["probability"] if truth and is_beta else None


def _compute_exact_coverage(study: StudyResult, row: Row) -> float:
    settings = {"level": row["level"], **study.methods[row["method"]].settings}
    if p := _get_bernoulli_probability(study, row):
        return compute_beta_coverage(row["n"], p, **settings)
    if truth := common.get_truth_settings(study, row["truth"], "normal_sample"):
        return compute_normal_coverage(row["n"], truth["mean"], truth["sd"], **settings)
    return math.nan


def _compute_exact_distance(study: StudyResult, row: Row) -> float:
    p = _get_bernoulli_probability(study, row)
    return (
        compute_mean_beta_distance(row["n"], p, **study.methods[row["method"]].settings)
        if p
        else math.nan
    )


def _draw_figure(study: StudyResult, rows: pd.DataFrame) -> Figure:
    figure, grid = style.create_subplots(2, 3, panel_height=2.0)
    sample_sizes = np.unique(rows["n"])
    shown = sample_sizes[[0, len(sample_sizes) // 2, -1]]
    distance, coverage, wald = grid[1]
    for line_style, line in common.iterate_series(rows, "truth", "method"):
        line_style["label"] = "{truth_title}; {method_title}".format_map(line.iloc[0])
        for axes, n in zip(grid[0], shown, strict=True):
            _plot_posterior(axes, study, common.get_records(line)[0], n, line_style["color"])
        common.plot_simulated(
            distance, line, "total_variation_mean", fillstyle="none", **line_style
        )
        common.plot_simulated(coverage, line, "coverage", linestyle="", **line_style)
        common.plot_theory(
            coverage, line["n"], line["exact_coverage"], line_style["color"], _THEORY_LABEL
        )
        common.plot_simulated(wald, line, "wald_coverage", **line_style)
    for axes, n in zip(grid[0], shown, strict=True):
        common.plot_theory(
            axes, _STANDARDISED_GRID, stats.norm.pdf(_STANDARDISED_GRID), label=_THEORY_LABEL
        )
        axes.set(title=f"one posterior, n = {n:,}", xlabel="(θ − MLE) ÷ asymptotic sd")
    grid[0, 0].set_ylabel("density")
    common.plot_theory(distance, sample_sizes, 1 / np.sqrt(sample_sizes), label=_THEORY_LABEL)
    distance.set_title("distance to the normal limit")
    common.format_sample_size_axes(distance, rows, "mean total variation", log=True)
    for axes, title in ((coverage, "credible interval"), (wald, "Wald interval")):
        common.plot_nominal_level(axes, rows)
        common.format_sample_size_axes(axes, rows, "coverage")
        axes.set_title(title)
    wald.sharey(coverage)
    style.legend_below(figure, columns=3)
    return figure


def _plot_posterior(axes: Axes, study: StudyResult, row: Row, n: int, colour: str) -> None:
    """Plot the first replicate's posterior, on the scale on which its limit is N(0, 1)."""
    method, draw = study.methods[row["method"]], study.draw(row["truth"], n)
    mle, settings = float(np.mean(draw.data)), method.settings
    if method.kind == "conjugate_normal":
        unit = settings["sd"] / math.sqrt(n)
        posterior = compute_normal_posterior(mle, n, **settings)
        density = stats.norm.pdf(mle + unit * _STANDARDISED_GRID, posterior.mean, posterior.stdev)
    else:
        unit = math.sqrt(draw.true_value * (1 - draw.true_value) / n)
        a, b = settings["a"] + n * mle, settings["b"] + n * (1 - mle)
        density = stats.beta.pdf(mle + unit * _STANDARDISED_GRID, a, b)
    axes.plot(_STANDARDISED_GRID, unit * density, color=colour)
