"""Four ways to draw one measure over a design: lines, dots, a nested loop and a heat map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from credcov.measures.verdicts import LIBERAL, UNDERCOVERS
from credcov.report import style
from credcov.report.design import Factor, format_name, group_rows
from credcov.report.panels import (
    CHARACTER_WIDTH,
    LINE_HEIGHT,
    Panels,
    describe_infinite_values,
    mark_infinite_values,
    measure_band_widths,
    wrap_label,
)
from credcov.report.selection import Selection

ARROWHEAD = "drawn as an open arrowhead at the edge"
_MAX_ERROR_BAR_COUNT = 12  # points on a line; with more, a band replaces the bars
_MAX_FIGURE_HEIGHT = 9.0  # inches
_MAX_HEATMAP_ROW_COUNT = 40  # before factors move to the columns
_MAX_HEATMAP_BLOCK_COUNT = 7
_MAX_ANNOTATED_CELL_COUNT = 400


def draw_line_plot(panels: Panels, x_factor: Factor) -> Figure:
    """Draw the measure against the numeric `x_factor`, with a line per series."""
    selection, ticks = panels.selection, x_factor.numbers
    assert ticks is not None
    is_shared = selection.measure.is_proportion
    panels.create_axes(2 if len(panels) == 4 else 3, sharey=is_shared, panel_height=2.0)
    x = ticks[x_factor.codes]
    value, lower, upper, target = _get_arrays(selection)
    is_dense = len(ticks) > _MAX_ERROR_BAR_COUNT
    is_logarithmic = ticks[0] > 0 and (
        np.median(ticks) < ticks[-1] / 3 or (x_factor.name == "n" and ticks[-1] >= 4 * ticks[0])
    )
    span = np.ptp(np.log10(ticks) if is_logarithmic else ticks)
    for axes, rows in panels:
        rows = rows[np.argsort(x[rows], kind="stable")]
        for index, members, line_style in panels.iterate_series(rows):
            if is_dense:
                axes.plot(x[members], value[members], markersize=2, **line_style)
                band_style = {"color": line_style["color"], "alpha": 0.2, "linewidth": 0}
                axes.fill_between(x[members], lower[members], upper[members], **band_style)
                positions = x[members]
            else:  # dodged, so that equal values do not hide each other
                shift = 0.05 * span * _get_dodge(index, selection)
                positions = x[members] * 10**shift if is_logarithmic else x[members] + shift
                axes.plot(positions, value[members], **line_style)
                colour = line_style["color"]
                axes.vlines(positions, lower[members], upper[members], colour, linewidth=0.7)
            mark_infinite_values(
                axes, "y", positions, selection.value_array[members], line_style["color"]
            )
        if not _draw_constant_target(axes, "y", selection, target[rows]):
            axes.plot(x[rows], target[rows], label=_get_target_label(selection), **style.NOMINAL)
        axes.set_xscale("log" if is_logarithmic else "linear")
        axes.set_xlabel(style.escape_label(format_name(x_factor.name)))
        _set_factor_ticks(axes, x_factor, np.unique(x_factor.codes[rows]), panels.measure_axes()[0])
        set_value_scale(axes, "y", selection, rows)
    label_outer_axes(panels.axes, selection.measure.label)
    panels.notes += _describe_infinite_values(selection, ARROWHEAD)
    return panels.finish(
        f"{selection.measure.label} against {format_name(x_factor.name)}"
        f"{panels.describe_layout()}. {'Bands' if is_dense else 'Bars'} are 95% Monte Carlo limits."
    )


def draw_dot_plot(panels: Panels) -> Figure:
    """Draw a row per scenario, with a dot and an error bar per series."""
    selection = panels.selection
    factors = selection.exclude_factors(panels.factors)
    if is_labelled_by_series := not factors:
        factors = [selection.series_factor]
    first_rows, positions = group_rows(factors, len(selection))
    row_height = 0.22 if is_labelled_by_series else max(0.17, 0.06 * len(selection.series) + 0.07)
    column_count = len(panels) if len(panels) <= 6 else 4
    band_width = sum(measure_band_widths(factors))
    height = min(len(first_rows) * row_height, _MAX_FIGURE_HEIGHT - 1)
    panels.create_axes(
        column_count,
        sharex=selection.measure.is_proportion,
        panel_height=height + 0.45,
        width=min(
            max(style.PAGE_WIDTH, band_width + 0.8 * column_count + 0.5),
            band_width + 1.2 + 2.4 * column_count,
        ),
    )
    value, lower, upper, target = _get_arrays(selection)
    for panel_index, (axes, rows) in enumerate(panels):
        for index, members, line_style in panels.iterate_series(rows):
            y = positions[members].astype(float)
            if is_labelled_by_series:
                del line_style["label"]
            else:
                y += 0.8 * _get_dodge(index, selection)
            colour = line_style["color"]
            axes.hlines(y, lower[members], upper[members], colour, linewidth=0.7)
            line_style["linestyle"] = ""
            axes.plot(value[members], y, markersize=3, **line_style)
            mark_infinite_values(axes, "x", y, selection.value_array[members], colour)
        if not _draw_constant_target(axes, "x", selection, target[rows]):
            ends = positions[rows] - 0.5, positions[rows] + 0.5
            axes.vlines(target[rows], *ends, label=_get_target_label(selection), **style.NOMINAL)
        axes.hlines(
            np.arange(len(first_rows) - 1) + 0.5,
            0,
            1,
            "0.9",
            linewidth=0.5,
            zorder=0,
            transform=axes.get_yaxis_transform(),
        )
        axes.set(ylim=(len(first_rows) - 0.5, -0.5), yticks=[])
        axes.set_xlabel(wrap_label(selection.measure.label, 70 // column_count + 4))
        axes.xaxis.set_major_locator(MaxNLocator(3 if column_count > 2 else 5, steps=[1, 2, 5, 10]))
        set_value_scale(axes, "x", selection, rows)
        if panel_index % column_count == 0 or panels.user_axes:
            length = panels.measure_axes()[1] if panels.user_axes else height
            panels.add_bands(axes, "y", factors, first_rows, length)
    panels.notes += _describe_infinite_values(selection, ARROWHEAD)
    scope = "" if is_labelled_by_series else " in each scenario"
    return panels.finish(
        f"{selection.measure.label} of each method{scope}{panels.describe_layout()}. "
        "Bars are 95% Monte Carlo limits."
    )


def draw_nested_loop_plot(panels: Panels) -> Figure:
    """Draw the scenarios in nested-loop order, with a step line per series.

    See Rücker and Schwarzer (2014), BMC Medical Research Methodology 14, 129.
    """
    selection = panels.selection
    factors = selection.exclude_factors(panels.factors)
    first_rows, positions = group_rows(factors, len(selection))
    panel_height = min(2.6, (_MAX_FIGURE_HEIGHT - 2) / min(len(panels), 7))
    panels.create_axes(
        1,
        width=style.PAGE_WIDTH,
        panel_height=panel_height,
        sharey=selection.measure.is_proportion,
    )
    value, _, _, target = _get_arrays(selection)
    edges = np.arange(len(first_rows) + 1) - 0.5

    def draw_steps(axes: Axes, rows: np.ndarray, values: np.ndarray, **options: Any) -> None:
        steps = np.full(len(first_rows), np.nan)
        steps[positions[rows]] = values[rows]
        axes.plot(np.repeat(edges, 2)[1:-1], np.repeat(steps, 2), **options)

    for axes, rows in panels:
        for _, members, line_style in panels.iterate_series(rows):
            draw_steps(axes, members, value, **line_style | {"marker": ""})
            raw_values = selection.value_array[members]
            mark_infinite_values(axes, "y", positions[members], raw_values, line_style["color"])
        if not _draw_constant_target(axes, "y", selection, target[rows]):
            draw_steps(axes, rows, target, label=_get_target_label(selection), **style.NOMINAL)
        if len(factors) > 1:  # separate the values of the outermost factor
            for index in np.flatnonzero(np.diff(factors[0].codes[first_rows])):
                axes.axvline(index + 0.5, color="0.88", linewidth=0.5, zorder=0)
        axes.set(xlim=edges[[0, -1]], xticks=[], ylabel=wrap_label(selection.measure.label, 24))
        set_value_scale(axes, "y", selection, rows)
    length = panels.measure_axes()[0] * 1.1
    panels.add_bands(panels.axes[-1], "x", factors, first_rows, length)
    panels.notes += _describe_infinite_values(selection, ARROWHEAD)
    return panels.finish(
        f"{selection.measure.label} of each method in every scenario{panels.describe_layout()}. "
        f"The bands under the plot give each scenario's factors."
        f"{_describe_largest_error(selection)}"
    )


def draw_heatmap(panels: Panels) -> Figure:
    """Draw a coloured box for every cell, with a block of columns or rows for each series."""
    selection = panels.selection
    row_factors, column_factors = _split_factors(selection, panels.factors)
    row_firsts, row_codes = group_rows(row_factors, len(selection))
    column_firsts, column_codes = group_rows(column_factors, len(selection))
    shape = len(row_firsts), len(column_firsts)
    height = min(0.19 * shape[0] + 0.3, _MAX_FIGURE_HEIGHT - 2)
    band_width = sum(measure_band_widths(row_factors)) + 0.3
    width = min(0.8 * shape[1], max(style.PAGE_WIDTH - band_width - 0.9, 2))
    panels.create_axes(1, width=width + band_width + 0.9, panel_height=height)
    if panels.user_axes:
        width, height = 0.8 * panels.measure_axes()[0], panels.measure_axes()[1]
    value, _, _, target = _get_arrays(selection)
    label = selection.measure.label
    if np.ptp(target) > 0:
        value, target, label = value - target, 0 * target, f"{label} minus its nominal value"
    norm, colour_map = _choose_colour_scale(value, target[0])
    is_adverse = selection.values["verdict"].isin([UNDERCOVERS, LIBERAL]).to_numpy()
    is_annotated = (
        len(selection) <= _MAX_ANNOTATED_CELL_COUNT
        and width / shape[1] > 6 * CHARACTER_WIDTH
        and height / shape[0] > LINE_HEIGHT
    )
    for axes, rows in panels:
        matrix = np.full(shape, np.nan)
        matrix[row_codes[rows], column_codes[rows]] = value[rows]
        image = axes.imshow(matrix, colour_map, norm, aspect="auto")
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim(), facecolor="0.8")
        axes.spines[:].set_visible(False)
        if len(selection.series) <= _MAX_HEATMAP_BLOCK_COUNT:
            for start in np.flatnonzero(np.diff(selection.series_codes[column_firsts])):
                axes.axvline(start + 0.5, color="white", linewidth=1.5)
        x, y = column_codes[rows], row_codes[rows]
        if is_annotated:
            _annotate_cells(axes, x, y, value[rows], is_adverse[rows], image.to_rgba(value[rows]))
        else:
            marker_size = min(2.5, 30 * width / shape[1], 30 * height / shape[0])
            _mark_cells(axes, x, y, is_adverse[rows], marker="o", markersize=marker_size)
        is_infinite = np.isinf(selection.value_array[rows])
        _mark_cells(axes, x, y, is_infinite, marker=r"$\infty$", markersize=8)
        panels.add_bands(axes, "y", row_factors, row_firsts, height)
        panels.add_bands(axes, "x", column_factors, column_firsts, width)
    if is_adverse.any():
        verdict = "undercovers" if selection.measure.name == "coverage" else "is liberal"
        panels.notes.append(f"{'A star' if is_annotated else 'A dot'} marks a cell that {verdict}.")
    colour_bar = axes.figure.colorbar(
        image, ax=panels.axes, fraction=0.05, aspect=max(8, 7 * height), pad=0.02
    )
    colour_bar.set_label(wrap_label(label, max(14, int(height / CHARACTER_WIDTH))))
    colour_bar.outline.set_linewidth(0.4)
    if (
        np.isfinite(target[0])
        and len(np.unique(limits := [target[0], *value[~np.isnan(value)]])) > 1
    ):
        colour_bar.ax.set_ylim(min(limits), max(limits))
    panels.notes += _describe_infinite_values(selection, "marked ∞")
    return panels.finish(
        f"{label} of each method in every scenario{panels.describe_layout()}."
        f"{_describe_largest_error(selection)}"
    )


def _split_factors(
    selection: Selection, panel_factors: Sequence[Factor]
) -> tuple[list[Factor], list[Factor]]:
    """Return the factors of a heat map's rows and columns, balanced if either is too long."""
    factors = selection.exclude_factors(panel_factors)
    series, indices = selection.series_factor, range(len(factors) + 1)
    if len(selection.series) > _MAX_HEATMAP_BLOCK_COUNT:  # their labels fit beside rows only
        splits = [([series, *factors[:index]], factors[index:]) for index in indices]
    else:
        splits = [(factors[:index], [series, *factors[index:]]) for index in reversed(indices)]
    return min(splits, key=lambda s: max(_MAX_HEATMAP_ROW_COUNT, *map(selection.count_groups, s)))


def _choose_colour_scale(values: np.ndarray, target: float) -> tuple[Normalize, Any]:
    """Return a diverging scale that is symmetric about `target`, or a sequential one if NaN."""
    finite = values[np.isfinite(values)]
    if np.isfinite(target):
        half_range = np.abs(finite - target).max(initial=0) or 1
        return Normalize(target - half_range, target + half_range), colormaps["RdBu"]
    if not len(finite):
        return Normalize(0, 1), colormaps["viridis"]
    norm = LogNorm if _spans_decades(finite) else Normalize
    return norm(finite.min(), finite.max()), colormaps["viridis"]


def _annotate_cells(
    axes: Axes,
    x: np.ndarray,
    y: np.ndarray,
    values: np.ndarray,
    is_adverse: np.ndarray,
    colours: np.ndarray,
) -> None:
    is_dark = colours[:, :3] @ [0.3, 0.59, 0.11] < 0.5
    for index in np.flatnonzero(np.isfinite(values)):
        value = values[index]
        text = f"{value:z.3f}" if 0.01 < np.nanmax(np.abs(values)) < 10 else f"{value:.3g}"
        axes.text(
            x[index],
            y[index],
            text + "*" if is_adverse[index] else text,
            ha="center",
            va="center_baseline",
            fontsize=6,
            color="white" if is_dark[index] else style.BLACK,
            in_layout=False,
        )


def _mark_cells(axes: Axes, x: np.ndarray, y: np.ndarray, mask: np.ndarray, **options: Any) -> None:
    axes.plot(x[mask], y[mask], linestyle="", color=style.BLACK, markeredgewidth=0, **options)


def _get_arrays(selection: Selection) -> np.ndarray:
    """Return the values, their limits and their targets, with NaN in place of infinity."""
    arrays = selection.values[["value", "lower", "upper", "target"]].to_numpy(dtype=float).T
    return np.where(np.isfinite(arrays), arrays, np.nan)


def _get_dodge(index: int, selection: Selection) -> float:
    """Return the offset of a series from its siblings' centre, between −1/2 and 1/2."""
    return (index + 0.5) / len(selection.series) - 0.5


def _get_target_label(selection: Selection) -> str:
    if selection.measure.name == "rejection_rate":
        return "significance level"
    return "nominal level" if selection.measure.is_proportion else "_nolegend_"


def _draw_constant_target(axes: Axes, axis: str, selection: Selection, targets: np.ndarray) -> bool:
    """Draw a reference line at the ideal value, if any. Return False if `targets` vary."""
    if np.ptp(targets) > 0:
        return False
    if np.isfinite(targets[0]):
        draw_line = axes.axvline if axis == "x" else axes.axhline
        draw_line(targets[0], label=_get_target_label(selection), **style.NOMINAL)
    return True


def _spans_decades(values: np.ndarray) -> bool:
    return bool(len(values) and 0 < 20 * values.min() < values.max())


def set_value_scale(axes: Axes, axis: str, selection: Selection, rows: np.ndarray) -> None:
    """Make `axis` logarithmic if the measure has no ideal value and spans decades in `rows`."""
    values = selection.value_array[rows]
    values = values[np.isfinite(values)]
    measure = selection.measure
    if measure.is_proportion or measure.target or not _spans_decades(values):
        return
    getattr(axes, f"set_{axis}scale")("log")
    scaled_axis = getattr(axes, f"{axis}axis")
    if values.max() < 300 * values.min():  # too few powers of ten to read the scale from
        scaled_axis.set_major_locator(LogLocator(subs=(1, 3)))
        scaled_axis.set_major_formatter("{x:,g}")
    scaled_axis.set_minor_locator(NullLocator())


def _set_factor_ticks(axes: Axes, factor: Factor, codes: np.ndarray, axes_width: float) -> None:
    """Put the ticks of the x axis at the factor's own values, if their labels fit."""
    assert factor.numbers is not None
    axes.xaxis.set_minor_locator(NullLocator())
    ticks, labels = factor.numbers[codes], [factor.labels[code] for code in codes]
    gaps = np.diff(np.log10(ticks) if axes.get_xscale() == "log" else ticks)
    lengths = np.array(list(map(len, labels)))
    required_gaps = CHARACTER_WIDTH * ((lengths[1:] + lengths[:-1]) / 2 + 1)
    if np.all(0.85 * axes_width * gaps >= required_gaps * gaps.sum()):
        axes.set_xticks(ticks, labels)


def label_outer_axes(all_axes: Sequence[Axes], label: str) -> None:
    """Set the y label of the axes in the first column."""
    for axes in all_axes:
        position = axes.get_subplotspec()
        if position is None or position.is_first_col() or len(all_axes) == 1:
            axes.set_ylabel(wrap_label(label, 30))


def _describe_infinite_values(selection: Selection, mark: str) -> list[str]:
    return describe_infinite_values(selection.value_array, selection.measure.label, mark)


def _describe_largest_error(selection: Selection) -> str:
    error = selection.values["mcse"].max()
    return f" The largest Monte Carlo standard error is {error:.2g}." if np.isfinite(error) else ""
