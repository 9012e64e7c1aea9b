"""The report of the symmetric location study."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from credcov.models.symmetric_location import compute_fisher_information, compute_limiting_precision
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

_POOLED_REPLICATE_COUNT = 10  # replicates whose draws make the histogram
_EDGES = np.linspace(-4, 4, 33)
_THEORY_LABEL = "limit, or N(0, 1)"


def build_report(study: StudyResult) -> Outputs:
    """The posterior's spread against that of an efficient estimator, and its coverage."""
    rows = common.select_rows(study, "symmetric_centre")
    if rows.empty:
        return {}
    limits = {
        pair: _compute_limits(study, *pair)
        for pair in set(zip(rows["truth"], rows["method"], strict=True))
    }
    rows = common.add_columns(
        join_sets(rows, "credible", t="t"),
        sd_limit=lambda row: limits[row["truth"], row["method"]][0],
        limit=lambda row: limits[row["truth"], row["method"]][1],
    )
    columns = {
        "coverage": build_proportion_column("coverage"),
        "t coverage": build_proportion_column("t_coverage"),
        "sd × √(nI)": build_mean_column("sd_ratio_mean"),
        "limit of sd": build_exact_column("sd_limit", 3),
        "width over t": build_mean_column("width_ratio_mean"),
        "limit of width": build_exact_column("limit", 3),
        "unconverged": build_proportion_column("unconverged_mean"),
    }
    table = common.build_table(
        "The centre of a symmetric density", rows, columns, common.UNCONVERGED_NOTE
    )
    return name_outputs(study, table, _draw_figure(study, select_highest_level(rows)))


def _compute_limits(study: StudyResult, truth: str, method: str) -> tuple[float, float]:
    """Return the limits of sd × √(nI), and of the interval's width over the t interval's."""
    if not (settings := common.get_truth_settings(study, truth, "symmetric_mixture")):
        return math.nan, math.nan
    shift, prior = settings["shift"], study.methods[method].settings
    precision = compute_limiting_precision(
        shift, np.linspace(0, prior["largest_shift"], prior["shifts"])
    )
    return math.sqrt(compute_fisher_information(shift) / precision), (
        precision * (1 + shift**2)
    ) ** -0.5


def _draw_figure(study: StudyResult, rows: pd.DataFrame) -> Figure:
    figure, ((spread, width), (coverage, shape)) = style.create_subplots(2, 2, panel_height=2.0)
    for line_style, line in common.iterate_series(rows, "truth", "method"):
        common.plot_simulated(spread, line, "sd_ratio_mean", **line_style)
        common.plot_theory(spread, line["n"], line["sd_limit"], line_style["color"], _THEORY_LABEL)
        common.plot_simulated(width, line, "width_ratio_mean", **line_style)
        common.plot_theory(width, line["n"], line["limit"], line_style["color"], _THEORY_LABEL)
        common.plot_simulated(coverage, line, "coverage", **line_style)
        _plot_standardised_draws(shape, study, common.get_records(line)[-1], line_style["color"])
    common.plot_nominal_level(coverage, rows)
    common.format_sample_size_axes(spread, rows, "posterior sd ÷ efficient sd")
    common.format_sample_size_axes(width, rows, "width ÷ t interval's width")
    common.format_sample_size_axes(coverage, rows, "coverage")
    standard = np.linspace(-4, 4, 201)
    common.plot_theory(shape, standard, stats.norm.pdf(standard), label=_THEORY_LABEL)
    shape.set(xlabel="(θ − posterior mean) ÷ efficient sd, at the largest n", ylabel="density")
    style.legend_below(figure)
    return figure


def _plot_standardised_draws(axes: Axes, study: StudyResult, row: Row, colour: str) -> None:
    if information := study.draw(row["truth"], row["n"]).known.get("information"):
        runs = [
            study.rerun(row["truth"], row["n"], row["method"], replicate)["_draws"]
            for replicate in range(min(_POOLED_REPLICATE_COUNT, row["replicates"]))
        ]
        draws = np.concatenate([run - run.mean() for run in runs])
        counts, _ = np.histogram(draws * math.sqrt(row["n"] * information), _EDGES)
        axes.stairs(counts / draws.size / np.diff(_EDGES), _EDGES, color=colour)
