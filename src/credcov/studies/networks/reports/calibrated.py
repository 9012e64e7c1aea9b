"""Regression methods side by side: error, size and coverage."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from credcov.core.sets import Band
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import ERRORS_NOTE, Table, format_number
from credcov.studies.common.axes import get_coverage_error_bars, set_log_scale
from credcov.studies.common.rows import join_sets, select_highest_level, select_successful
from credcov.studies.common.tables import Outputs, format_measure, name_outputs

_MAX_EXAMPLE_COUNT = 6
_COVERAGE_SUFFIXES = ("", "_mcse", "_lower", "_upper")
_COLUMNS = {  # heading: the summary's column, and its decimals
    "L2 error": ("error_mean", 4),
    "radius": ("size_mean", 3),
    "ball covers": ("coverage", 2),
    "band covers": ("band_coverage", 2),
    "band width": ("band_size_mean", 2),
    "pointwise": ("pointwise_coverage_mean", 3),
    "prediction": ("prediction_coverage_mean", 3),
}


def report_regression_methods(study: StudyResult) -> Outputs:
    """The error, radius and coverage of each regression method, and a fit to each truth."""
    rows = _select_rows(study)
    if rows.empty:
        return {}
    outputs = name_outputs(study, _build_table(rows), _draw_dot_chart(rows))
    if examples := _draw_examples(study, rows):
        outputs["examples"] = examples
    return outputs


def _select_rows(study: StudyResult) -> pd.DataFrame:
    """Return a row per cell, and a second one where the method also inflates its sets by log n."""
    summary = select_highest_level(study.summary)
    plain = select_successful(join_sets(summary, "l2", band="band", sup="sup"))
    inflated = select_successful(join_sets(summary, "l2_log", sup_log="sup_log"))
    inflated = inflated.assign(method=inflated["method"] + " × log n")
    rows = pd.concat([plain, inflated], ignore_index=True)
    for name in (
        "size_mean",
        "size_mean_mcse",
        *(f"coverage{suffix}" for suffix in _COVERAGE_SUFFIXES),
    ):
        # A supremum ball is a band whose width is twice its radius.
        ball = rows[f"sup_{name}"].fillna(rows[f"sup_log_{name}"]) * (2 if "size" in name else 1)
        rows[f"band_{name}"] = rows[f"band_{name}"].fillna(ball)
    order = rows.groupby(["truth", "n"], sort=False).ngroup()
    return rows.iloc[np.argsort(order, kind="stable")].copy()


def _build_table(rows: pd.DataFrame) -> Table:
    lines = [
        [row["truth"], format_number(row["n"]), row["method"], row["replicates"]]
        + [format_measure(row, *column) for column in _COLUMNS.values()]
        for row in rows.to_dict("records")
    ]
    return Table(
        f"Error, size and coverage of {100 * rows['level'].max():g}% sets",
        ["truth", "n", "method", "replicates", *_COLUMNS],
        lines,
        f"{ERRORS_NOTE} The band is simultaneous. Pointwise and prediction: the coverage of those "
        "intervals, averaged over x.",
    )


def _draw_dot_chart(rows: pd.DataFrame) -> Figure:
    """Draw a line for each truth and n, on which the methods stand one under another."""
    cells = rows.groupby(["truth", "n"], sort=False)
    methods = rows.assign(line=cells.ngroup()).groupby("method", sort=False)
    height = 0.6 + cells.ngroups * (0.06 + 0.055 * methods.ngroups)
    figure, ((sizes, ball, band),) = style.create_subplots(
        1, 3, panel_height=height, sharey=True, width_ratios=[2, 1, 1]
    )
    for index, (method, method_rows) in enumerate(methods):
        y = method_rows["line"] + 0.8 * ((index + 0.5) / methods.ngroups - 0.5)
        line_style = style.series(index) | {"linestyle": "none", "markersize": 3}
        sizes.hlines(
            y,
            method_rows["error_mean"],
            method_rows["size_mean"],
            line_style["color"],
            linewidth=0.7,
        )
        sizes.plot(method_rows["error_mean"], y, label=style.escape_label(method), **line_style)
        sizes.plot(method_rows["size_mean"], y, **line_style | {"marker": "|", "markersize": 4})
        for axes, column in ((ball, "coverage"), (band, "band_coverage")):
            error_bars = get_coverage_error_bars(method_rows, column)
            axes.errorbar(method_rows[column], y, xerr=error_bars, elinewidth=0.7, **line_style)
    set_log_scale(sizes, "x")
    sizes.set(xlabel="L2 error (marker) and radius (bar)", ylim=(cells.ngroups - 0.5, -0.5))
    labels = [style.escape_label(f"{truth}, n = {n:,}") for (truth, n), _ in cells]
    sizes.set_yticks(range(cells.ngroups), labels)
    for axes, name in ((ball, "ball"), (band, "band")):
        axes.axvline(rows["level"].max(), label="nominal level", **style.NOMINAL)
        axes.set(xlabel=f"coverage of the {name}", xlim=(-0.05, 1.05))
    for axes in (sizes, ball, band):
        axes.tick_params(axis="y", length=0)
        for line in range(0, cells.ngroups, 2):
            axes.axhspan(line - 0.5, line + 0.5, color=style.GREY, alpha=0.08, linewidth=0)
    style.legend_below(figure, 5 if methods.ngroups < 5 else 3)
    return figure


def _draw_examples(study: StudyResult, rows: pd.DataFrame) -> Figure | None:
    """Draw the first replicate of the first method's band, for each truth with one input."""
    first = rows[(rows["method"] == rows["method"].iloc[0]) & (rows["failed"] == 0)]
    fits: list[tuple[str, Callable[..., Any], Band]] = []
    for cell in first.drop_duplicates("truth").to_dict("records"):
        truth = study.draw(cell["truth"], cell["n"]).true_value
        band = study.rerun(cell["truth"], cell["n"], cell["method"]).get("band")
        if band and band.points.shape[1] == 1 and len(fits) < _MAX_EXAMPLE_COUNT:
            fits.append((f"{cell['truth']}, n = {cell['n']:,}", truth, band))
    if not fits:
        return None
    figure, panels = style.panels(len(fits), 2 if len(fits) == 4 else 3, panel_height=1.7)
    for axes, (title, truth, band) in zip(panels, fits, strict=True):
        order = np.argsort(band.points[:, 0])
        x, limits = band.points[order], (band.lower[order], band.upper[order])
        axes.fill_between(x[:, 0], *limits, color=style.SKY, alpha=0.4, lw=0, label="band")
        axes.plot(x, band.centre[order], color=style.BLUE, label="mean")
        axes.plot(x, truth(x), label="truth", **style.THEORY)
        axes.set(title=style.escape_label(title), xlabel="x")
    style.legend_below(figure)
    return figure
