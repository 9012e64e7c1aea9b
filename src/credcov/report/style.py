"""One colour-blind-safe style for every figure."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# The palette of Okabe and Ito.
BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
ORANGE = "#E69F00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
BLACK = "#000000"
GREY = "#777777"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<")
PAGE_WIDTH = 7.0  # inches

THEORY: dict[str, Any] = {"color": BLACK, "linestyle": "--", "linewidth": 1.0}
NOMINAL: dict[str, Any] = {"color": GREY, "linestyle": ":", "linewidth": 1.0, "zorder": 1}

_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "figure.titlesize": 9.5,
    "figure.labelsize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "axes.prop_cycle": cycler(color=COLOURS),
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}


@contextmanager
def use_style() -> Iterator[None]:
    """Apply the house style within a block or decorated function, then restore the caller's.

    Report functions already run under it.

    Returns
    -------
    context manager
        Also usable as a decorator.

    Examples
    --------
    >>> with use_style():
    ...     matplotlib.rcParams["font.size"]
    8.0
    """
    with matplotlib.rc_context(_STYLE):
        yield


class StyledFigure(Figure):
    """A figure that is drawn and saved in the house style, and displays itself in a notebook.

    Attributes
    ----------
    caption : str
        The sentences that the report page shows under the figure.
    """

    caption = ""

    @use_style()
    def draw(self, renderer: Any) -> None:
        super().draw(renderer)

    @use_style()
    def savefig(self, *arguments: Any, **options: Any) -> None:
        super().savefig(*arguments, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue(), {"width": round(100 * self.get_figwidth())}


def create_subplots(
    rows: int = 1,
    columns: int = 1,
    *,
    width: float = PAGE_WIDTH,
    panel_height: float = 2.2,
    **options: Any,
) -> tuple[StyledFigure, Any]:
    """Create a figure in the house style; return it and a `rows` by `columns` array of axes."""
    with use_style():
        figure = StyledFigure(figsize=(width, rows * panel_height + 0.5), layout="constrained")
        return figure, figure.subplots(rows, columns, squeeze=False, **options)


def panels(count: int, columns: int = 3, **options: Any) -> tuple[StyledFigure, list[Axes]]:
    """Create a figure in the house style, with `count` panels.

    Parameters
    ----------
    count : int
        The number of panels.
    columns : int, default 3
        The largest number of panels in a row.
    **options
        `width` and `panel_height` in inches, and those of `Figure.subplots`, such as `sharey`.

    Returns
    -------
    figure : matplotlib.figure.Figure
        It displays itself in a notebook. Set its `caption` to describe it on the report page.
    axes : list of matplotlib.axes.Axes
        The panels, row by row.

    Examples
    --------
    >>> figure, axes = panels(5, sharey=True)
    >>> len(axes)
    5
    """
    columns = min(count, columns)
    options.setdefault("width", min(PAGE_WIDTH, 1.5 + 2.75 * columns))
    figure, grid = create_subplots(-(-count // columns), columns, **options)
    axes = list(grid.flat)
    for index in range(count, len(axes)):
        axes[index].remove()
        axes[index - columns].tick_params(labelbottom=True)
    return figure, axes[:count]


def series(index: int) -> dict[str, Any]:
    """Return the style of one line: a colour, and a marker that survives greyscale printing.

    Parameters
    ----------
    index : int
        The line's index, from 0. The colours and the markers repeat with different periods.

    Returns
    -------
    dict
        The keyword arguments `color` and `marker` of `Axes.plot`.

    Examples
    --------
    >>> series(1)
    {'color': '#D55E00', 'marker': 's'}
    """
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def legend_below(figure: Figure, columns: int = 4) -> None:
    """Add one legend under `figure`, with each label of any panel once.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        A figure from `panels`.
    columns : int, default 4
        The number of columns in the legend.

    Returns
    -------
    None

    Examples
    --------
    >>> figure, axes = panels(2)
    >>> lines = [panel.plot([0, 1], label="Wald") for panel in axes]
    >>> legend_below(figure)
    >>> [text.get_text() for text in figure.legends[0].get_texts()]
    ['Wald']
    """
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)


def escape_label(label: object) -> str:
    """Return a user's `label` escaped so that Matplotlib draws it literally."""
    text = str(label).replace("$", r"\$")
    # A leading underscore would hide the label from legends.
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("_") else text
