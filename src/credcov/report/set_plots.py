"""Two figures of the sets themselves: coverage against size, and zip plots."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from credcov.measures.keys import ROW_KEY
from credcov.measures.study_summary import StudySummary
from credcov.report import style
from credcov.report.design import describe_row
from credcov.report.measure_plots import ARROWHEAD, label_outer_axes, set_value_scale
from credcov.report.panels import (
    Panels,
    describe_infinite_values,
    finish_figure,
    mark_infinite_values,
    wrap_label,
)
from credcov.report.selection import select_measure

type ReadReplicates = Callable[..., pd.DataFrame]

_MAX_PANEL_COUNT = 12
_MAX_ZIP_LINE_COUNT = 300
_MAX_ZIP_SAMPLE_SIZE = 100_000  # the replicates among which those lines are selected
_ZIP_COLUMNS = ["true_value", "lower", "upper", "covered", "size", "error", "inflation_needed"]


@style.use_style()
def draw_size_against_coverage(study_summary: StudySummary) -> Figure:
    """Draw each cell's coverage against its mean size, joining the cells that differ in n only."""
    selection = select_measure(study_summary, "size_mean", collapse=False)
    summary = study_summary.summary.loc[selection.values.index]
    line_factors = selection.get_factors("n") or selection.get_factors("level")
    layouts = [selection.exclude_factors(line_factors), selection.get_factors("parameter"), []]
    panel_factors = next(f for f in layouts if selection.count_groups(f) <= _MAX_PANEL_COUNT)
    is_joined = bool(line_factors) and panel_factors is layouts[0]
    panels = Panels(selection, panel_factors)
    panels.create_axes(2 if len(panels) == 4 else 3, sharey=True, panel_height=2.0)
    sizes = np.where(np.isfinite(selection.value_array), selection.value_array, np.nan)
    columns = ["coverage", "coverage_lower", "coverage_upper", "level"]
    coverage, lower, upper, levels = summary[columns].to_numpy(dtype=float).T
    for axes, rows in panels:
        if is_joined:
            rows = rows[np.argsort(line_factors[0].codes[rows], kind="stable")]
        for _, members, line_style in panels.iterate_series(rows):
            colour = line_style["color"]
            if not is_joined:
                line_style |= {"linestyle": "", "markersize": 3.5 if len(rows) < 100 else 2}
            axes.plot(sizes[members], coverage[members], **line_style)
            if len(rows) < 100:
                axes.vlines(sizes[members], lower[members], upper[members], colour, linewidth=0.7)
            mark_infinite_values(
                axes, "x", coverage[members], selection.value_array[members], colour
            )
            if is_joined and len(members) > 1:
                axes.plot(
                    sizes[members[-1]],
                    coverage[members[-1]],
                    "o",
                    color=style.BLACK,
                    markersize=8,
                    markeredgewidth=0.5,
                    fillstyle="none",
                    label=wrap_label(f"largest {line_factors[0].name}", 36),
                )
        for level in np.unique(levels[rows]):
            axes.axhline(level, label="nominal level", **style.NOMINAL)
        axes.set_xlabel("mean size")
        axes.xaxis.set_major_locator(MaxNLocator(4))
        set_value_scale(axes, "x", selection, rows)
    label_outer_axes(panels.axes, "coverage")
    panels.notes += describe_infinite_values(selection.value_array, "mean size", ARROWHEAD)
    return panels.finish(
        f"Coverage against the mean size of the sets{panels.describe_layout()}. A better method is "
        "further to the left without falling below the nominal level."
    )


def select_zip_rows(summary: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `summary` whose sets can be drawn in a zip plot."""
    has_sets = (summary["inflation_rows"] > 0) | (summary["miss_below_rows"] > 0)
    return summary[has_sets & (summary["failed"] < summary["replicates"])]


@style.use_style()
def draw_zip_plots(study_summary: StudySummary, read_replicates: ReadReplicates) -> Figure:
    """Draw the sets of each cell, stacked by the inflation that they need to cover."""
    summary = study_summary.summary
    candidates = select_zip_rows(summary)
    rows, notes = candidates, []
    if len(rows) > _MAX_PANEL_COUNT:
        level = min(rows["level"].unique(), key=lambda level: abs(level - 0.95))
        rows = rows[rows["level"] == level].nsmallest(_MAX_PANEL_COUNT, "coverage").sort_index()
        notes.append(
            f"Of {len(candidates):,} cells, these are the {len(rows)} with the lowest coverage at "
            f"level {level:g}."
        )
    selection = select_measure(study_summary, "coverage")
    factors = [*selection.factors, selection.series_factor]
    column_count = 4 if len(rows) > 6 or len(rows) == 4 else 3
    _, all_axes = style.panels(len(rows), column_count, sharey=True, panel_height=1.9)
    title_length = 100 // min(column_count, max(2, len(rows)))
    for axes, (index, row) in zip(all_axes, rows.iterrows(), strict=True):
        where = {key: row[key] for key in ROW_KEY if key in row and pd.notna(row[key])}
        sample = read_replicates(_ZIP_COLUMNS, replicate=range(_MAX_ZIP_SAMPLE_SIZE), **where)
        _draw_zip(axes, sample[:_MAX_ZIP_SAMPLE_SIZE], row["level"])
        title = describe_row(factors, selection.values.index.tolist().index(index))
        axes.set_title(wrap_label(title, title_length), fontsize=7.5)
    label_outer_axes(all_axes, "centile of inflation")
    if (failed_count := rows["failed"].sum()) > 0:
        notes.append(f"Failed replicates ({failed_count:,}) leave a gap at the top.")
    if np.isinf(rows["size_mean"]).any():
        notes.append("Infinite sets run to the edge.")
    return finish_figure(
        all_axes,
        f"Up to {_MAX_ZIP_LINE_COUNT} sets of each cell, stacked by the inflation that they need "
        f"to cover the true value{selection.describe_constants()}. If the coverage is nominal, the "
        "misses begin at the dotted line.",
        notes,
    )


def _draw_zip(axes: Axes, replicates: pd.DataFrame, level: float) -> None:
    line_count = min(len(replicates), _MAX_ZIP_LINE_COUNT)
    centiles = (np.arange(line_count) + 0.5) / line_count
    is_covered = replicates["covered"].to_numpy(dtype=float, na_value=0) == 1
    inflation = replicates["inflation_needed"].to_numpy(dtype=float, na_value=np.nan)
    ranks = np.where(np.isnan(inflation), 2.0 * ~is_covered, inflation)
    ranks[replicates["size"].isna().to_numpy()] = np.nan  # failures sort last
    indices = np.argsort(ranks)[(centiles * len(ranks)).astype(int)]
    shown = replicates.iloc[indices].drop(columns="covered").astype(float)
    if is_interval := shown["lower"].notna().any():
        ends = shown[["lower", "upper"]].to_numpy() - shown[["true_value"]].to_numpy()
    else:
        radii = (shown["error"] / shown["inflation_needed"]).fillna(shown["size"]).to_numpy()
        ends = shown[["error"]].to_numpy() + np.outer(radii, [-1, 1])
    extent = np.append(ends[np.isfinite(ends)], 0)
    span = np.ptp(extent) or 1
    ends = ends.clip(extent.min() - 0.05 * span, extent.max() + 0.05 * span)
    ends += np.array([-1, 1]) * span / 400  # so that a set of one point is visible
    for mask, colour, label in (
        (is_covered[indices], style.SKY, "covers"),
        (~is_covered[indices], style.VERMILION, "misses"),
    ):
        # One line with gaps is drawn several times faster than a collection of segments.
        x = np.column_stack([ends[mask], np.full(mask.sum(), np.nan)]).ravel()
        line_style: Mapping[str, Any] = {"color": colour, "solid_capstyle": "butt"}
        y = np.repeat(100 * centiles[mask], 3)
        axes.plot(x, y, linewidth=min(1.5, 120 / line_count), **line_style)
        axes.plot([], [], label=label, **line_style)
    axes.axvline(0, color=style.BLACK, linewidth=0.6)
    axes.axhline(100 * level, label="nominal level", **style.NOMINAL | {"zorder": 3})
    axes.set(
        xlim=(extent.min() - 0.05 * span, extent.max() + 0.05 * span),
        ylim=(0, 100),
        xlabel="interval − true value" if is_interval else "error ± radius",
    )
    axes.xaxis.set_major_locator(MaxNLocator(3))
