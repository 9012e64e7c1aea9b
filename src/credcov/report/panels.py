"""The parts that the generic figures share: panels, series styles, factor bands and legends."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import ScaledTranslation, blended_transform_factory

from credcov.core.errors import InputError
from credcov.report import style
from credcov.report.design import Factor, describe_row, format_name, group_rows
from credcov.report.selection import Selection, Series, format_count
from credcov.report.tables import MISSING

MAX_PANEL_COUNT = 48
CHARACTER_WIDTH = 0.058  # inches, in the font of tick labels
LINE_HEIGHT = 0.115  # inches
_BAND_HEIGHT = 0.16  # inches
_SLANTED_HEADING_HEIGHT = 0.5  # inches
_MAX_BAND_LABEL_LENGTH = 40
_MAX_HEADING_EXCESS = 14  # characters
_MAX_SHADE_COUNT = 6
_LINE_STYLES = ("-", "--", "-.", ":")


@dataclass
class Panels:
    """A figure's axes, one for each combination of `factors` in `selection`.

    Attributes
    ----------
    user_axes
        The axes to draw in, or None to create a figure.
    notes
        Sentences about what the figure cannot show, printed in it and added to its caption.
    """

    selection: Selection
    factors: Sequence[Factor]
    user_axes: Sequence[Axes] | None = None
    axes: list[Axes] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._first_rows, self._panel_codes = group_rows(self.factors, len(self.selection))
        self.notes += self.selection.notes
        limit = MAX_PANEL_COUNT if self.user_axes is None else len(self.user_axes)
        if len(self) > limit:
            raise InputError(
                f"this figure needs {len(self):,} panels, one for each "
                f"{' and '.join(factor.name for factor in self.factors)}, but "
                f"{'the limit is' if self.user_axes is None else 'ax has'} {limit}; select fewer "
                f"rows, as with {self.factors[0].name}=..., or choose another kind"
            )

    def __len__(self) -> int:
        return len(self._first_rows)

    def __iter__(self) -> Iterator[tuple[Axes, np.ndarray]]:
        """Yield each panel's axes and its row indices in the selection."""
        for index, axes in enumerate(self.axes):
            yield axes, np.flatnonzero(self._panel_codes == index)

    def create_axes(self, column_count: int, **options: Any) -> None:
        """Create and title the axes; `options` are those of `style.panels`."""
        if self.user_axes is None:
            self.axes = style.panels(len(self), column_count, **options)[1]
        else:
            self.axes = list(self.user_axes[: len(self)])
        title_length = int(0.8 * self.measure_axes()[0] / CHARACTER_WIDTH)
        for axes, row in zip(self.axes, self._first_rows, strict=True):
            if title := describe_row(self.factors, row):
                axes.set_title(wrap_label(title, max(title_length, 14)), fontsize=7.5)

    def measure_axes(self) -> tuple[float, float]:
        """Return the width and height of a panel in inches, before the layout is adjusted."""
        box, dpi = self.axes[0].bbox, self.axes[0].figure.dpi
        return box.width / dpi, box.height / dpi

    def iterate_series(self, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray, dict[str, Any]]]:
        """Yield the index, row indices and line style of each series among `rows`."""
        for index, series in enumerate(self.selection.series):
            if len(members := rows[self.selection.series_codes[rows] == index]):
                yield index, members, get_series_style(series)

    def add_bands(
        self, axes: Axes, axis: str, factors: Sequence[Factor], rows: np.ndarray, axis_length: float
    ) -> None:
        """Label `axis` with `_draw_factor_bands`, and enlarge the figure to hold the bands."""
        notes, thickness = _draw_factor_bands(axes, axis, factors, rows, axis_length)
        self.notes += [note for note in notes if note not in self.notes]
        heading_height = _SLANTED_HEADING_HEIGHT if _has_long_headings(factors) else 0
        if isinstance(figure := axes.figure, Figure) and self.user_axes is None:
            extra_height = thickness if axis == "x" else heading_height
            figure.set_figheight(figure.get_figheight() + extra_height)

    def describe_layout(self) -> str:
        """Return the end of a caption's first sentence: the panels and the constant keys."""
        names = " and ".join(format_name(factor.name) for factor in self.factors)
        return (names and f", with a panel for each {names}") + self.selection.describe_constants()

    def finish(self, caption: str) -> Figure:
        """Add the legend, the notes and the `caption`, and return the figure."""
        labels = [wrap_label(series.label, 36) for series in self.selection.series]
        return finish_figure(
            self.axes, caption, self.notes, labels, is_own_figure=self.user_axes is None
        )


def finish_figure(
    all_axes: Sequence[Axes],
    caption: str,
    notes: Sequence[str],
    leading_labels: Sequence[str] = (),
    *,
    is_own_figure: bool = True,
) -> Figure:
    """Add one legend for `all_axes`, which starts with `leading_labels`, and print the `notes`."""
    figure = all_axes[0].get_figure(root=True)
    assert figure is not None
    handles = {
        label: handle
        for axes in all_axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    handles = {label: handles[label] for label in leading_labels if label in handles} | handles
    note = " ".join(notes)
    if not is_own_figure:
        if handles:
            all_axes[0].legend(handles.values(), handles)
        if note:
            length = int(all_axes[0].bbox.width / figure.dpi / CHARACTER_WIDTH)
            text = style.escape_label(textwrap.fill(note, max(length, 20)))
            all_axes[0].annotate(
                text, (0, 1), (0, 16), "axes fraction", "offset points", fontsize=6.5
            )
        return figure
    line_length = int(figure.get_figwidth() / CHARACTER_WIDTH)
    extra_line_count = 0
    if handles:
        label_length = max(len(line) for label in handles for line in label.splitlines() or [""])
        row_count = math.ceil(len(handles) / max(1, line_length // (label_length + 9)))
        column_count = math.ceil(len(handles) / row_count)
        figure.legend(handles.values(), handles, loc="outside lower center", ncols=column_count)
        extra_line_count += row_count - 1
    if note:
        text = style.escape_label(textwrap.fill(note, line_length))
        figure.suptitle(text, x=0.01, ha="left", fontsize=6.5, color="#444444")
        extra_line_count += text.count("\n") + 1
    figure.set_figheight(figure.get_figheight() + 0.15 * extra_line_count)
    assert isinstance(figure, style.StyledFigure)
    figure.caption = f"{caption[0].upper()}{caption[1:]} {note}".strip()
    return figure


def get_series_style(series: Series) -> dict[str, Any]:
    """Return a series' colour, which is its method's, with its marker, dashes and label."""
    cycle_count = series.colour_index // len(style.COLOURS)
    return {
        "color": style.series(series.colour_index)["color"],
        "marker": style.series(series.colour_index + series.variant_index)["marker"],
        "linestyle": _LINE_STYLES[(series.variant_index + cycle_count) % len(_LINE_STYLES)],
        "linewidth": 0.9,
        "label": wrap_label(series.label, 36),
    }


def mark_infinite_values(
    axes: Axes, axis: str, positions: np.ndarray, values: np.ndarray, colour: str
) -> None:
    """Draw each infinite one of `values` as an open arrowhead at that end of `axis`."""
    for infinity, edge, markers in ((np.inf, 1, "^>"), (-np.inf, 0, "v<")):
        if len(selected := positions[values == infinity]):
            edges = np.full(len(selected), edge)
            axes.plot(
                *((edges, selected) if axis == "x" else (selected, edges)),
                transform=axes.get_yaxis_transform() if axis == "x" else axes.get_xaxis_transform(),
                marker=markers[axis == "x"],
                markersize=6,
                markerfacecolor="white",
                color=colour,
                linestyle="",
                clip_on=False,
                zorder=4,
            )


def describe_infinite_values(values: np.ndarray, label: str, mark: str) -> list[str]:
    """Return a note on the infinite `values`, which are drawn as `mark`, if there are any."""
    count = int(np.isinf(values).sum())
    return [f"The {label} is infinite in {format_count(count, 'cell')}, {mark}."] if count else []


def measure_band_widths(factors: Sequence[Factor]) -> list[float]:
    """Return the width in inches of each factor's band, when it is drawn beside a y axis."""
    lengths = [max(map(len, factor.labels)) for factor in factors]
    if not _has_long_headings(factors):
        lengths = list(map(max, lengths, map(_measure_heading, factors), strict=True))
    return [CHARACTER_WIDTH * min(length, _MAX_BAND_LABEL_LENGTH) + 0.12 for length in lengths]


def _measure_heading(factor: Factor) -> int:
    return max(map(len, format_name(factor.name).split()), default=0)


def _has_long_headings(factors: Sequence[Factor]) -> bool:
    """Return whether the factors' names would widen their bands so much that they are slanted."""
    excess = sum(max(_measure_heading(f) - max(map(len, f.labels)), 0) for f in factors)
    return excess > _MAX_HEADING_EXCESS


def _draw_factor_bands(
    axes: Axes, axis: str, factors: Sequence[Factor], rows: np.ndarray, axis_length: float
) -> tuple[list[str], float]:
    """Label positions 0, 1, ... of `axis` with a band per factor, the first outermost.

    Position i shows the values of row `rows[i]`, and the axis is `axis_length` inches long. A band
    has a shaded box for each run of one value. Return notes on the bands whose labels do not
    fit, and the total thickness in inches.
    """
    is_horizontal = axis == "x"
    inches = axes.figure.dpi_scale_trans + ScaledTranslation(0, 0, axes.transAxes)  # type: ignore[arg-type]
    transform = blended_transform_factory(
        *((axes.transData, inches) if is_horizontal else (inches, axes.transData))
    )

    def orient_point(position: float, offset: float) -> tuple[float, float]:
        return (position, offset) if is_horizontal else (offset, position)

    getattr(axes, f"set_{axis}ticks")([])
    notes, offset, step = [], -0.04, axis_length / len(rows)
    codes = np.array([factor.codes[rows] for factor in factors]).reshape(len(factors), len(rows))
    has_changed = np.logical_or.accumulate(np.diff(codes, prepend=-1) != 0)
    for index in reversed(range(len(factors))):
        factor, starts = factors[index], np.flatnonzero(has_changed[index])
        stops, run_codes = np.append(starts[1:], len(rows)), codes[index, starts]
        labels = [_shorten_label(label) for label in factor.labels]
        label_width = CHARACTER_WIDTH * max(map(len, labels)) + 0.02
        run_length = step * (stops - starts).min()
        is_rotated = is_horizontal and LINE_HEIGHT <= run_length < label_width
        extent = label_width if is_horizontal and not is_rotated else LINE_HEIGHT
        if is_horizontal:
            thickness = max(label_width + 0.06, _BAND_HEIGHT) if is_rotated else _BAND_HEIGHT
        else:
            thickness = measure_band_widths(factors)[index]
        inner, outer, offset = offset, offset - thickness, offset - thickness - 0.01
        is_shade_keyed = run_length < extent and len(labels) <= _MAX_SHADE_COUNT
        shade_range = 0.5 if is_shade_keyed else 0.13
        shades = 0.96 - shade_range * run_codes / max(len(labels) - 1, 1)
        corners = [
            [
                orient_point(a, inner),
                orient_point(b, inner),
                orient_point(b, outer),
                orient_point(a, outer),
            ]
            for a, b in zip(starts - 0.5, stops - 0.5, strict=True)
        ]
        boxes = PolyCollection(
            corners,
            facecolors=np.repeat(shades[:, None], 3, axis=1),
            edgecolors="white",
            linewidths=0.5 if run_length > 0.04 else 0,
            transform=transform,
            clip_on=False,
            in_layout=False,
        )
        axes.add_collection(boxes, autolim=False)
        text_style: dict[str, Any] = {"fontsize": 6.5, "transform": transform}
        name, middle = format_name(factor.name), (inner + outer) / 2
        if is_shade_keyed:
            notes.append(f"From light to dark, {name} is {', '.join(labels)}.")
        else:
            next_free = -math.inf  # labels that would overlap are thinned
            for centre, code in zip((starts + stops - 1) / 2, run_codes, strict=True):
                if centre * step >= next_free:
                    next_free = centre * step + (extent if run_length >= extent else 1.5 * extent)
                    axes.text(
                        *orient_point(centre, middle),
                        style.escape_label(labels[code]),
                        ha="center",
                        va="center_baseline" if not is_rotated else "center",
                        rotation=90 if is_rotated else 0,
                        in_layout=False,
                        **text_style,
                    )
        if is_horizontal:
            heading = style.escape_label(_shorten_label(name)) + " "
            axes.text(-0.5, middle, heading, ha="right", va="center_baseline", **text_style)
        elif _has_long_headings(factors):
            heading = style.escape_label(_shorten_label(name)) + " "
            slant: dict[str, Any] = {"rotation": -40, "rotation_mode": "anchor"}
            axes.text(middle, -0.5, heading, ha="right", va="bottom", **slant, **text_style)
        else:
            heading = wrap_label(name, int(thickness / CHARACTER_WIDTH))
            axes.text(middle, -0.5, heading, ha="center", va="bottom", **text_style)
    # The layout makes room for this one invisible box, which is faster than measuring each label.
    outline = Rectangle(
        orient_point(0, offset), *orient_point(0.01, -offset), fill=False, linewidth=0
    )
    outline.set(transform=transform, clip_on=False)
    axes.add_artist(outline)
    return notes[::-1], -offset


def wrap_label(label: str, length: int) -> str:
    """Return a user's `label` escaped for Matplotlib, in lines of at most `length` characters."""
    return style.escape_label(textwrap.fill(label, length, max_lines=4, placeholder="…"))


def _shorten_label(label: str) -> str:
    """Return `label` on one line, without its middle if it is too long for a band."""
    label = " ".join(label.split()) or MISSING
    if len(label) <= _MAX_BAND_LABEL_LENGTH:
        return label
    half = _MAX_BAND_LABEL_LENGTH // 2
    return f"{label[:half]}…{label[1 - half :]}"
