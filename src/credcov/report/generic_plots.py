"""The figures that every study gets, and the choice of a figure from the study's design."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from credcov.core.errors import InputError
from credcov.measures.performance import TYPE_I_ERROR
from credcov.measures.study_summary import StudySummary
from credcov.report import style
from credcov.report.design import Factor
from credcov.report.measure_plots import (
    draw_dot_plot,
    draw_heatmap,
    draw_line_plot,
    draw_nested_loop_plot,
)
from credcov.report.panels import Panels
from credcov.report.search import plan_search_figures
from credcov.report.selection import Selection, format_count, select_measure
from credcov.report.set_plots import (
    ReadReplicates,
    draw_size_against_coverage,
    draw_zip_plots,
    select_zip_rows,
)

_DRAWERS = {"dot": draw_dot_plot, "nested_loop": draw_nested_loop_plot, "heatmap": draw_heatmap}
KINDS = ("line", *_DRAWERS)
# The limits within which each kind is the default.
_MAX_LINE_PANEL_COUNT = 12
_MAX_LINE_COUNT = 14
_MIN_SWEEP_LENGTH = 5  # values of a grid setting that make it an axis
_MAX_STRATUM_COUNT = 6  # parameters and levels that get a panel each
_MAX_DOT_COUNT = 96  # in a panel
_MAX_LOOP_LENGTH = 150  # scenarios


def plan_figures(
    study_summary: StudySummary, read_replicates: ReadReplicates
) -> dict[str, Callable[[], Figure]]:
    """Return a function that draws each of the study's figures, by file stem.

    `read_replicates(columns, **where)` returns rows of replicates.parquet.
    """
    if study_summary.search:
        return plan_search_figures(study_summary.search)
    summary = study_summary.summary
    plot = partial(plot_measure, study_summary)
    figures: dict[str, Callable[[], Figure]] = {}
    if summary["coverage"].notna().any():
        if sweep := _find_sweep(study_summary):
            setting, values = sweep
            figures[f"coverage_by_{setting}"] = partial(_plot_sweep, study_summary, setting, values)
        figures["coverage"] = partial(_plot_overview, study_summary) if sweep else plot
    if summary["rejection_rate"].notna().any():
        figures["rejection_rate"] = partial(plot, "rejection_rate")
        types = set(summary["rejection_type"].dropna())
        if TYPE_I_ERROR in types and len(types) > 1:
            figures["type_i_error"] = partial(plot, "type_i_error")
    if (summary["size_mean"].notna() & summary["coverage"].notna()).sum() > 1:
        figures["size_coverage"] = partial(draw_size_against_coverage, study_summary)
    if summary["bias"].count() > 1:
        figures["bias"] = partial(plot, "bias")
    if len(select_zip_rows(summary)):
        figures["zip"] = partial(draw_zip_plots, study_summary, read_replicates)
    return figures


@style.use_style()
def plot_measure(
    study_summary: StudySummary,
    measure: str = "coverage",
    *,
    kind: str | None = None,
    ax: Axes | Sequence[Axes] | None = None,
    x: str | None = None,
    panels: str | Sequence[str] | None = None,
    **where: Any,
) -> Figure:
    """Draw one measure for every selected cell of a study.

    Parameters
    ----------
    study_summary : StudySummary
        The study.
    measure : str, default "coverage"
        A column of the summary that has a Monte Carlo error; "size" or another output, for its
        mean; or "type_i_error" or "power", for those rows of "rejection_rate".
    kind : {"line", "dot", "nested_loop", "heatmap"}, optional
        By default the first of these that suits the design.
    ax : Axes or sequence of Axes, optional
        Existing axes to draw in, one per panel.
    x : str, optional
        The numeric factor on the x axis of a line plot. Every other factor gets panels.
    panels : str or sequence of str, optional
        The factors that get panels in the other kinds; by default "parameter" and "level".
    **where
        Select rows by a key or a grid setting, as in ``n=100`` or ``method=["t", "bootstrap"]``.

    Returns
    -------
    matplotlib.figure.Figure
        Unless `ax` was given, its attribute `caption` describes it.
    """
    if kind not in (None, *KINDS):
        raise InputError(f"kind must be one of {', '.join(KINDS)}; got {kind!r}")
    if x is not None and kind not in (None, "line"):
        raise InputError(f"x applies to kind='line' only; got kind={kind!r}")
    if panels is not None and (kind == "line" or x is not None):
        raise InputError("a line plot has a panel for every factor except x; omit panels")
    selection = select_measure(study_summary, measure, where)
    user_axes = None if ax is None else list(np.ravel(np.array(ax, dtype=object)))
    x_factor = None
    if x is not None or kind == "line":
        x_factor = _get_x_factor(selection, x)
    elif kind is None and panels is None:
        x_factor = _choose_x_factor(selection, len(user_axes or range(_MAX_LINE_PANEL_COUNT)))
    if x_factor:
        return _draw_lines(selection, x_factor, user_axes)
    return _draw_scenarios(selection, kind, panels, user_axes)


def _draw_lines(
    selection: Selection, x_factor: Factor, user_axes: list[Axes] | None = None
) -> Figure:
    panels = Panels(selection, selection.exclude_factors([x_factor]), user_axes)
    return draw_line_plot(panels, x_factor)


def _draw_scenarios(
    selection: Selection,
    kind: str | None = None,
    panel_names: str | Sequence[str] | None = None,
    user_axes: list[Axes] | None = None,
) -> Figure:
    """Draw a kind that has no numeric axis, choosing `kind` and the panels if they are None."""
    if panel_names is None:
        strata = selection.get_factors("parameter", "level")
        limit = len(user_axes or range(_MAX_STRATUM_COUNT))
        if selection.count_groups(strata) > limit or not selection.exclude_factors(strata):
            strata = []
    else:
        names = [panel_names] if isinstance(panel_names, str) else panel_names
        if unknown := [name for name in names if name not in selection.keys]:
            raise InputError(
                f"panels must be among {', '.join(selection.keys.columns)}; got {unknown[0]!r}"
            )
        strata = selection.get_factors(*names)
    kind = kind or _choose_kind(selection, selection.exclude_factors(strata))
    if kind == "heatmap" and panel_names is None:
        strata = []
    return _DRAWERS[kind](Panels(selection, strata, user_axes))


def _choose_kind(selection: Selection, factors: Sequence[Factor]) -> str:
    scenario_count, series_count = selection.count_groups(factors), len(selection.series)
    if scenario_count * max(series_count, 2) <= _MAX_DOT_COUNT and (
        series_count <= len(style.MARKERS) or not factors
    ):
        return "dot"
    is_factorial = len(factors) > 1 and scenario_count <= _MAX_LOOP_LENGTH
    return "nested_loop" if is_factorial and series_count <= len(style.COLOURS) else "heatmap"


def _choose_x_factor(selection: Selection, max_panel_count: int) -> Factor | None:
    """Return the factor that makes a line plot the best default, if there is one.

    That is a long sweep, or else n, unless it has just two values in a design with other factors.
    """
    if len(selection.series) > _MAX_LINE_COUNT:
        return None
    for factor in _rank_numeric_factors(selection):
        others = selection.exclude_factors([factor])
        min_length = _MIN_SWEEP_LENGTH if factor.name != "n" else 3 if others else 2
        if len(factor.labels) >= min_length and selection.count_groups(others) <= max_panel_count:
            return factor
    return None


def _get_x_factor(selection: Selection, name: str | None) -> Factor:
    factors = _rank_numeric_factors(selection)
    if factor := next((factor for factor in factors if name in (None, factor.name)), None):
        return factor
    choices = ", ".join(factor.name for factor in factors) or "none"
    raise InputError(
        "the x axis of a line plot needs a numeric factor that varies and is set in every selected "
        f"row; this selection has {choices}" + (f"; got x={name!r}" if name else "")
    )


def _rank_numeric_factors(selection: Selection) -> list[Factor]:
    """Return the numeric factors, those with the most values first, and n first among equals."""
    factors = [factor for factor in selection.factors if factor.numbers is not None]
    return sorted(factors, key=lambda factor: (-len(factor.labels), factor.name != "n"))


def _find_sweep(study_summary: StudySummary) -> tuple[str, list[Any]] | None:
    """Return the truths' longest numeric grid setting and its values, if it suits a line plot."""
    rows = study_summary.summary[study_summary.summary["coverage"].notna()]
    settings = rows[list(study_summary.truth_factors)].select_dtypes("number")
    if settings.empty or settings.nunique().max() < _MIN_SWEEP_LENGTH:
        return None
    setting = str(settings.nunique().idxmax())
    values = settings[setting].dropna().unique().tolist()
    selection = select_measure(study_summary, "coverage", {setting: values})
    (factor,) = selection.get_factors(setting)
    panel_count = selection.count_groups(selection.exclude_factors([factor]))
    is_suitable = factor.numbers is not None and panel_count <= _MAX_LINE_PANEL_COUNT
    return (setting, values) if is_suitable else None


@style.use_style()
def _plot_sweep(study_summary: StudySummary, setting: str, values: list[Any]) -> Figure:
    selection = select_measure(study_summary, "coverage", {setting: values})
    if omitted_count := study_summary.summary["coverage"].count() - len(selection):
        selection.notes.append(
            f"Not shown: {format_count(omitted_count, 'cell')} without the setting {setting}."
        )
    return _draw_lines(selection, _get_x_factor(selection, setting))


@style.use_style()
def _plot_overview(study_summary: StudySummary) -> Figure:
    """Draw every cell's coverage in another way than the sweep does."""
    return _draw_scenarios(select_measure(study_summary, "coverage"))
