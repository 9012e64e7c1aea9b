"""The report of a study that compares variants of `ebdnn_published` with its rivals."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.stats import binom

from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import ERRORS_NOTE, Table, format_number
from credcov.studies.common.axes import get_coverage_error_bars, set_log_scale
from credcov.studies.common.rows import Row, join_sets, select_highest_level, select_successful
from credcov.studies.common.tables import Outputs, format_measure, name_outputs
from credcov.studies.ebdnn.figures import describe_truth
from credcov.studies.ebdnn.scores import predict_coverage
from credcov.studies.ebdnn.tables import format_slope

_MAX_TRUTH_COUNT = 3
_DISTANCES = {
    "error_mean": "error",
    "size_mean": "radius",
    "span_distance_mean": "distance to span",
}


def report_repairs(study: StudyResult) -> Outputs:
    """Each method's coverage, the least inflation that it needs, and its rate."""
    rows = select_successful(join_sets(select_highest_level(study.summary), "l2", sup="sup"))
    if rows.empty:
        return {}
    rows = pd.DataFrame(row | _analyse_replicates(study, row) for row in rows.to_dict("records"))
    slopes = {"slopes": _build_slope_table(rows)}
    return name_outputs(study, _build_table(rows), _plot_repairs(study, rows)) | slopes


def estimate_least_inflation(ratios: ArrayLike, level: float) -> tuple[float, float, float]:
    """Return the least factor with which `level` of the balls cover, and its 95% interval.

    `ratios` holds each replicate's error over its radius, so the factor is their quantile. The
    limits are order statistics, and are 0 or infinite if there are too few replicates.
    """
    ordered = np.concatenate([[0], np.sort(ratios), [np.inf]])
    count = len(ordered) - 2
    lower_rank, upper_rank = (int(binom.ppf(p, count, level)) for p in (0.025, 0.975))
    return ordered[math.ceil(round(level * count, 9))], ordered[lower_rank], ordered[upper_rank + 1]


def _analyse_replicates(study: StudyResult, row: Row) -> dict[str, float]:
    replicates = study.replicates(**{key: row[key] for key in ("truth", "n", "method", "level")})
    balls = replicates[replicates["set"] == "l2"]
    # A failed replicate has no ball, so no factor makes it cover.
    ratios = np.full(row["replicates"], np.inf)
    ratios[balls["replicate"]] = (balls["error"] / balls["size"]).fillna(np.inf)
    names = "inflation", "inflation_lower", "inflation_upper"
    measures = dict(zip(names, estimate_least_inflation(ratios, row["level"]), strict=True))
    measures["predicted_coverage"] = math.nan
    if "span_distance" in balls and _has_chi_squared_limit(study, row):
        precision = math.ceil(row["n"] / 2) / study.methods[row["method"]].settings["noise_sd"] ** 2
        span_distance, rank = balls[["span_distance", "rank"]].to_numpy(float).T
        coverage = predict_coverage(span_distance, rank, precision, row["level"])
        measures["predicted_coverage"] = np.nansum(coverage) / row["replicates"]
    return measures


def _has_chi_squared_limit(study: StudyResult, row: Row) -> bool:
    """Return whether the basis is orthonormal under the design, and the noise is as assumed."""
    method, truth = study.methods[row["method"]], study.truths[row["truth"]].settings
    return (
        method.kind == "ebdnn_published"
        and method.settings["orthonormal"]
        and (truth.get("noise_sd"), truth.get("noise_ratio")) == (method.settings["noise_sd"], 1)
        and tuple(truth.get("design", ())) == (1, 1)
    )


def _build_table(rows: pd.DataFrame) -> Table:
    lines = [
        [
            row["truth"],
            format_number(row["n"]),
            row["method"],
            *(format_measure(row, name, 3) for name in _DISTANCES),
            format_measure(row, "coverage", 3),
            format_measure(row, "predicted_coverage", 3),
            f"{format_number(row['inflation'])} [{format_number(row['inflation_lower'])}, "
            f"{format_number(row['inflation_upper'])}]",
            format_measure(row, "sup_coverage", 3),
        ]
        for row in rows.to_dict("records")
    ]
    header = ["truth", "n", "method", *_DISTANCES.values(), "coverage"]
    header += ["predicted", "least inflation", "supremum coverage"]
    note = (
        f"{ERRORS_NOTE} All columns but the last are for the L₂ ball, not inflated. The distance "
        "to the span is the least error that the trained basis allows, and predicts the coverage "
        "of an orthonormal basis. The least inflation is the factor on the radius that gives the "
        "nominal coverage, with a 95% Monte Carlo interval."
    )
    return Table("The published EBDNN, its variants and its rivals", header, lines, note)


def _build_slope_table(rows: pd.DataFrame) -> Table:
    columns = [column for column in _DISTANCES if column in rows]
    lines = [
        [*labels, *(format_slope(group, column) for column in columns)]
        for labels, group in rows.groupby(["truth", "method"], sort=False)
    ]
    header = ["truth", "method", *(_DISTANCES[column] for column in columns)]
    return Table("Slopes against n on logarithmic scales", header, lines, ERRORS_NOTE)


def _plot_repairs(study: StudyResult, rows: pd.DataFrame) -> Figure:
    truths, methods = rows["truth"].unique()[:_MAX_TRUTH_COUNT], list(rows["method"].unique())
    sizes = np.sort(rows["n"].unique())
    figure, grid = style.create_subplots(
        3, len(truths), panel_height=1.8, sharex=True, sharey="row"
    )
    for truth, (coverage_axes, inflation_axes, error_axes) in zip(truths, grid.T, strict=True):
        truth_rows = rows[rows["truth"] == truth].sort_values("n")
        for index, method in enumerate(methods):
            group, line_style = truth_rows[truth_rows["method"] == method], style.series(index)
            # The offset keeps equal coverages from hiding each other.
            x = group["n"] * 1.04 ** (index - (len(methods) - 1) / 2)
            label, error_bars = style.escape_label(method), get_coverage_error_bars(group)
            coverage_axes.errorbar(x, group["coverage"], error_bars, label=label, **line_style)
            if group["predicted_coverage"].notna().any():
                label = "predicted from the distance to the span"
                coverage_axes.plot(x, group["predicted_coverage"], label=label, **style.THEORY)
            inflation_axes.plot(x, group["inflation"], **line_style)
            error_axes.plot(x, group["error_mean"], **line_style)
        coverage_axes.axhline(rows["level"].max(), label="nominal level", **style.NOMINAL)
        coverage_axes.set(title=describe_truth(study, truth), ylim=(-0.05, 1.05))
        _plot_reference(inflation_axes, sizes, np.log(sizes), "log n")
        _plot_reference(inflation_axes, sizes, np.sqrt(np.log(sizes)), "√log n")
        inflation_axes.axhline(1, **style.NOMINAL)
        entry = study.truths[truth]
        if entry.kind == "cosine_series" and (smoothness := entry.settings["decay"] - 0.5) > 0:
            rate = sizes ** (-smoothness / (2 * smoothness + 1))
            _plot_reference(error_axes, sizes, rate, "minimax rate")
        error_axes.margins(y=0.12)
        set_log_scale(inflation_axes, "y")
        set_log_scale(error_axes, "y")
        error_axes.set(xscale="log", xlabel="n")
        error_axes.set_xticks(sizes, [f"{n:,}" for n in sizes])
        error_axes.set_xticks([], minor=True)
    labels = "coverage of the $L_2$ ball", "least inflation needed", "mean $L_2$ error"
    for axes, label in zip(grid[:, 0], labels, strict=True):
        axes.set_ylabel(label)
    style.legend_below(figure, 3)
    return figure


def _plot_reference(axes: Axes, sizes: np.ndarray, values: np.ndarray, text: str) -> None:
    line_style: dict[str, Any] = style.THEORY | {"color": style.GREY}
    axes.plot(sizes, values, **line_style)
    placement: dict[str, Any] = {"xytext": (-10, -4), "textcoords": "offset points", "va": "top"}
    axes.annotate(text, (sizes[-1], values[-1]), ha="right", color=style.GREY, **placement)
