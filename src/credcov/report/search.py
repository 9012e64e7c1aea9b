"""The tables and figures of a search for the lowest coverage, or for a target coverage."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from credcov.measures.keys import ROW_KEY
from credcov.measures.study_summary import SearchSummary
from credcov.report import style
from credcov.report.selection import format_count
from credcov.report.tables import MISSING, Table, format_with_error

_MAX_PANEL_COUNT = 12
_ONE_SIDED_NOTE = (
    "A search bounds the worst case from one side only: the true minimum is at most the coverage "
    "found, and may be lower at settings that the search did not try."
)
_CONFIRMATION_NOTE = (
    "Each coverage was measured on fresh replicates after the search; its Monte Carlo standard "
    "error is in brackets."
)
_POINTS_NOTE = "Dots are the evaluated points, with areas that grow with their replicates."


def build_search_table(search: SearchSummary) -> Table:
    """Return one row for each search: its answer, and the coverage confirmed there."""
    outcomes = search.outcomes
    keys = [k for k in ROW_KEY if k not in search.settings and outcomes[k].notna().any()]
    columns = {key: outcomes[key].map(_format_value) for key in keys}
    if search.target is None:
        caption = f"Lowest coverage found over {', '.join(search.settings)}"
        columns |= {name: outcomes[name].map(_format_value) for name in search.settings}
        note = f"{_CONFIRMATION_NOTE} {_ONE_SIDED_NOTE}"
    else:
        [name] = search.settings
        caption = f"The {name} at which coverage is {search.target:g}"
        headings = {"status": "status", name: "value", "95% lower": "lower", "95% upper": "upper"}
        columns |= {heading: outcomes[k].map(_format_value) for heading, k in headings.items()}
        note = f"The limits assume that coverage is monotone in {name}. {_CONFIRMATION_NOTE}"
        if outcomes["value"].isna().any():
            columns["confirmed at"] = outcomes[name].map(_format_value)
    columns["coverage"] = outcomes["coverage"].combine(
        outcomes["coverage_mcse"], partial(format_with_error, decimals=3)
    )
    columns["replicates"] = outcomes["replicates_used"].map(_format_value)
    rows = list(zip(*columns.values(), strict=True))
    return Table(caption, list(columns), rows, note, key_column_count=len(keys))


def describe_search(search: SearchSummary) -> list[str]:
    """Return the sentences that head the study on the report page."""
    outcomes = search.outcomes
    if search.target is None:
        shown, notes = outcomes.nsmallest(1, "coverage"), [_ONE_SIDED_NOTE]
    else:
        solved = outcomes[outcomes["status"] == "solved"]
        unresolved = outcomes[~outcomes["status"].isin(["solved", "exceeded"])]
        shown, notes = outcomes if unresolved.empty else unresolved, []
        if unresolved.empty and solved["increasing"].nunique() == 1:
            shown = solved.loc[[_find_strictest(solved)]]
            if len(outcomes) > 1:
                notes = [f"That value reaches the target in all {len(outcomes):,} searches."]
    labels = _label_searches(search)
    sentences = [
        f"{labels[index]}: {message}" if labels[index] else message
        for index, message in zip(shown.index[:_MAX_PANEL_COUNT], shown["message"], strict=False)
    ]
    return sentences + notes


def plan_search_figures(search: SearchSummary) -> dict[str, Callable[[], Figure]]:
    """Return a function that draws each figure of `search`, by file stem."""
    figures: dict[str, Callable[[], Figure]] = {"search": partial(plot_search, search)}
    if search.target is not None and search.outcomes["value"].count() > 1:
        figures["solutions"] = partial(_plot_solutions, search)
    return figures


@style.use_style()
def plot_search(search: SearchSummary) -> Figure:
    """Draw the coverage that each search saw, and its answer."""
    names = list(search.settings)
    drawers: list[Callable[[Axes, SearchSummary, pd.Series], None]]
    if search.target is not None:
        drawers = [_draw_solution]
        widths = search.outcomes["upper"] - search.outcomes["lower"]
        if len(widths) == 1 and widths.item() < np.ptp(search.points[names[0]]) / 20:
            drawers.append(partial(_draw_solution, is_zoomed=True))
        caption = f"Coverage against {names[0]}. {_POINTS_NOTE}"
    elif len(names) == 2:
        drawers = [_draw_surface]
        caption = f"The coverage surface fitted to the search's replicates. {_POINTS_NOTE}"
    else:
        drawers = [partial(_draw_slice, name=name) for name in names]
        caption = "The coverage fitted to the search's replicates"
        caption += f". {_POINTS_NOTE}" if len(names) == 1 else ", through the worst point found."
    outcomes = search.outcomes.head(max(_MAX_PANEL_COUNT // len(drawers), 1))
    panel_count = len(outcomes) * len(drawers)
    figure, panels = style.panels(panel_count, 2 if panel_count == 4 else 3, panel_height=2.3)
    labels, remaining_panels = _label_searches(search), iter(panels)
    for _, outcome in outcomes.iterrows():
        for draw in drawers:
            axes = next(remaining_panels)
            axes.set_title(style.escape_label(labels[outcome["search"]]), wrap=True)
            draw(axes, search, outcome)
    style.legend_below(figure, columns=2 if panel_count == 1 else 4)
    if omitted_count := len(search.outcomes) - len(outcomes):
        caption += f" Not shown: {format_count(omitted_count, 'other cell')}; see the table."
    figure.caption = f"{caption} {_ONE_SIDED_NOTE}" if search.target is None else caption
    return figure


def _draw_solution(
    axes: Axes, search: SearchSummary, outcome: pd.Series, is_zoomed: bool = False
) -> None:
    [name] = search.settings
    points = _pool_points(search, outcome)
    lower, upper = np.clip([outcome["lower"], outcome["upper"]], *points[name].agg(["min", "max"]))
    if is_zoomed:
        margin = max(upper - lower, points[name].sub(outcome["value"]).abs().nsmallest(3).max())
        points = points[points[name].between(lower - margin / 2, upper + margin / 2)]
        axes.set_title("Near the solution")
    _draw_points(axes, points[name], points["coverage"], points["replicates"])
    axes.axhline(outcome["target"], **style.NOMINAL, label="target")
    if not math.isnan(lower):
        axes.axvspan(
            lower, upper, color=style.ORANGE, alpha=0.25, linewidth=0, zorder=0, label="95% limits"
        )
    _draw_confirmation(axes, outcome, name)
    _label_axes(axes, search, name)


def _draw_slice(axes: Axes, search: SearchSummary, outcome: pd.Series, name: str) -> None:
    surface = _select_rows(search.surface, outcome)
    curve = surface[surface["varied"] == name]
    axes.plot(curve[name], curve["coverage"], color=style.BLACK, label="fitted coverage")
    if len(search.settings) == 1:
        points = _pool_points(search, outcome)
        _draw_points(axes, points[name], points["coverage"], points["replicates"])
    else:  # the slices share a scale
        axes.update_datalim([(outcome[name], y) for y in surface["coverage"].agg(["min", "max"])])
    axes.axhline(outcome["level"], **style.NOMINAL, label="nominal level")
    _draw_confirmation(axes, outcome, name)
    _label_axes(axes, search, name)


def _draw_surface(axes: Axes, search: SearchSummary, outcome: pd.Series) -> None:
    x_name, y_name = search.settings
    surface = _select_rows(search.surface, outcome)
    grid = surface.pivot_table("coverage", y_name, x_name)
    contours = axes.contourf(grid.columns, grid.index, grid, levels=12, cmap="viridis")
    axes.figure.colorbar(contours, label="coverage")
    points = _pool_points(search, outcome)
    dot_style = {"color": "white", "edgecolor": style.GREY, "linewidth": 0.3}
    _draw_points(axes, points[x_name], points[y_name], points["replicates"], **dot_style)
    marker_style: dict[str, Any] = {
        "marker": "*",
        "markersize": 11,
        "markeredgecolor": "white",
        "linestyle": "",
    }
    worst_point = outcome[x_name], outcome[y_name]
    axes.plot(
        *worst_point,
        color=style.VERMILION,
        clip_on=False,
        label="worst point found",
        **marker_style,
    )
    _label_axes(axes, search, x_name, y_name)


@style.use_style()
def _plot_solutions(search: SearchSummary) -> Figure:
    """Draw each search's solution with its limits; a search without one shows its status."""
    [name] = search.settings
    outcomes = search.outcomes.head(5 * _MAX_PANEL_COUNT)
    figure, [[axes]] = style.create_subplots(width=5.5, panel_height=0.4 + 0.2 * len(outcomes))
    limits = outcomes[["lower", "upper"]].clip(*search.points[name].agg(["min", "max"]))
    axes.hlines(outcomes.index, limits["lower"], limits["upper"], color=style.BLUE)
    axes.plot(outcomes["value"], outcomes.index, "o", color=style.BLUE)
    labels = [
        style.escape_label(label if status == "solved" else f"{label} [{status}]")
        for label, status in zip(_label_searches(search), outcomes["status"], strict=False)
    ]
    _label_axes(axes, search, name)
    axes.set(yticks=outcomes.index, yticklabels=labels, ylim=(len(outcomes) - 0.5, -0.5), ylabel="")
    figure.caption = f"The {name} at which coverage is {search.target:g}, with 95% limits."
    if omitted_count := len(search.outcomes) - len(outcomes):
        figure.caption += f" Not shown: {format_count(omitted_count, 'other cell')}; see the table."
    return figure


def _draw_points(
    axes: Axes, x: pd.Series, y: pd.Series, replicate_counts: pd.Series, **options: Any
) -> None:
    areas = 2 + 24 * replicate_counts / replicate_counts.max()
    defaults: dict[str, Any] = {"color": style.BLUE, "linewidth": 0, "alpha": 0.7, "clip_on": False}
    axes.scatter(x, y, areas, label="evaluated", **defaults | options)


def _draw_confirmation(axes: Axes, outcome: pd.Series, name: str) -> None:
    coverage = outcome["coverage"]
    errors = [[coverage - outcome["coverage_lower"]], [outcome["coverage_upper"] - coverage]]
    label = "confirmed, with 95% limits"
    axes.errorbar(outcome[name], coverage, errors, fmt="D", color=style.VERMILION, label=label)


def _label_axes(axes: Axes, search: SearchSummary, x_name: str, y_name: str | None = None) -> None:
    axes.set(xlabel=style.escape_label(x_name), ylabel=style.escape_label(y_name or "coverage"))
    for name, axis, set_scale in (
        (x_name, axes.xaxis, axes.set_xscale),
        (y_name, axes.yaxis, axes.set_yscale),
    ):
        low, high = axis.get_data_interval()
        if name in search.log_scale_settings and high > 10 * low:
            set_scale("log")
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
            axis.set_major_formatter("{x:,g}")
            axis.set_minor_formatter(NullFormatter())


def _pool_points(search: SearchSummary, outcome: pd.Series) -> pd.DataFrame:
    """Return the coverage at each distinct point of a search, without its confirmation."""
    points = _select_rows(search.points, outcome).iloc[:-1]
    points = points.assign(coverage=points["coverage"] * points["replicates"])
    totals = points.groupby(list(search.settings), as_index=False)[["coverage", "replicates"]].sum()
    return totals.assign(coverage=totals["coverage"] / totals["replicates"])


def _select_rows(table: pd.DataFrame, outcome: pd.Series) -> pd.DataFrame:
    return table[table["search"] == outcome["search"]]


def _find_strictest(outcomes: pd.DataFrame) -> Any:
    """Return the index of the solution that lies furthest towards higher coverage."""
    return outcomes["value"].where(outcomes["increasing"], -outcomes["value"]).idxmax()


def _label_searches(search: SearchSummary) -> pd.Series:
    """Name each search by the parts of its key that differ between searches."""
    outcomes = search.outcomes
    keys = [key for key in ROW_KEY if key not in search.settings and outcomes[key].nunique() > 1]
    labels = [
        ", ".join(
            str(row[key]) if isinstance(row[key], str) else f"{key} = {_format_value(row[key])}"
            for key in keys
        )
        for _, row in outcomes.iterrows()
    ]
    return pd.Series(labels, index=outcomes.index)


def _format_value(value: Any) -> str:
    if pd.isna(value):
        return MISSING
    return value if isinstance(value, str) else f"{value:,.12g}".replace("inf", "∞")
