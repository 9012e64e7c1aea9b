"""The figure of a regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from credcov.analysis.regression.encoding import convert_to_numbers
from credcov.analysis.regression.fitting import TableFit, limit_threads
from credcov.core.errors import InputError
from credcov.report import style

type Array = NDArray[np.float64]

_MAX_POINT_COUNT = 5000
_MAX_SLICE_COUNT = 11
_GRID_SIZE = 1025
_CATEGORY_HALF_WIDTH = 0.3


def plot_regression(
    table_fit: TableFit, rows: pd.DataFrame, level: float, ax: Axes | Sequence[Axes] | None
) -> Figure:
    """Draw a slice along each input of `rows`, whose last column is the response."""
    x = table_fit.encoder.encode(rows.iloc[:, :-1])
    y, response = convert_to_numbers(rows.iloc[:, -1], "y"), style.escape_label(rows.columns[-1])
    shown = np.random.default_rng(0).permutation(len(y))[:_MAX_POINT_COUNT]
    slices, input_count = _Slices(table_fit, x, y, shown, level), rows.shape[1] - 1
    if ax is not None:
        panels = list(np.ravel(np.asarray(ax, dtype=object)))
        if len(panels) != input_count:
            raise InputError(f"ax must hold {input_count} axes, one per input; got {len(panels)}")
        slices.draw(panels)
        panels[0].set_ylabel(response)
        panels[0].legend()
        return panels[0].get_figure(root=True)
    with style.use_style():
        count = min(input_count, _MAX_SLICE_COUNT)
        if input_count == 1:
            figure, panels = style.panels(1, width=style.PAGE_WIDTH, panel_height=3.6)
        else:
            figure, panels = style.panels(count + 1, 2 if count == 3 else 3, sharey=True)
            title = "Slices with the other inputs at their medians or most frequent categories"
            figure.suptitle(f"{title} (first {count} inputs)" if count < input_count else title)
            panels[-1].scatter(table_fit.fit.predict(x[shown]), y[shown], **slices.point_style)
            panels[-1].axline((y.mean(), y.mean()), slope=1, **style.THEORY)
            panels[-1].set_xlabel("fitted mean")
        slices.draw(panels[:count])
        figure.supylabel(response)
        style.legend_below(figure, 3)
    return figure


@dataclass(frozen=True, eq=False)
class _Slices:
    """The fit along one input at a time, with the rows `shown` of the encoded `x` and of `y`."""

    table_fit: TableFit
    x: Array
    y: Array
    shown: NDArray[np.intp]
    level: float

    @property
    def point_style(self) -> dict[str, Any]:
        size = np.clip(1500 / len(self.shown), 1, 8)
        return {"s": size, "color": style.BLACK, "linewidths": 0, "alpha": 0.6}

    def draw(self, panels: Sequence[Axes]) -> None:
        owners = np.array(self.table_fit.encoder.column_inputs)
        reference = np.quantile(self.x, 0.5, axis=0, method="lower")
        for index in np.flatnonzero(np.bincount(owners) > 1).tolist():
            frequencies = self.x[:, owners == index].mean(axis=0)
            reference[owners == index] = np.arange(len(frequencies)) == frequencies.argmax()
        with limit_threads():
            for index, axes in enumerate(panels):
                self._draw_slice(axes, index, owners == index, reference)
        # A simultaneous band can be very wide where a slice leaves the data.
        margin = np.ptp(self.y) / 3
        for axes, (low, high) in [(axes, axes.get_ylim()) for axes in panels]:
            axes.set_ylim(max(low, self.y.min() - margin), min(high, self.y.max() + margin))

    def _draw_slice(
        self, axes: Axes, index: int, varied: NDArray[np.bool], reference: Array
    ) -> None:
        fit, encoder = self.table_fit.fit, self.table_fit.encoder
        x, y, labels = self.x[self.shown], self.y[self.shown], encoder.categories[index]
        if labels is None:
            grid = np.linspace(self.x[:, varied].min(), self.x[:, varied].max(), _GRID_SIZE)
            positions, values = x[:, varied][:, 0], grid[:, None]
        else:  # a segment for each category, separated by NaN
            codes = np.arange(len(labels))
            grid = np.add.outer(
                codes, [-_CATEGORY_HALF_WIDTH, _CATEGORY_HALF_WIDTH, np.nan]
            ).ravel()
            encodings = np.eye(len(labels))[:, -varied.sum() :]
            values, positions = encodings.repeat(3, axis=0), x[:, varied] @ codes[-varied.sum() :]
            positions += _CATEGORY_HALF_WIDTH * np.linspace(-0.8, 0.8, len(x))
            axes.set_xticks(codes, map(style.escape_label, labels), rotation=90 * (len(labels) > 5))
        points = np.tile(reference, (len(grid), 1))
        points[:, varied] = values
        if not fit.refusal:
            self._draw_bands(axes, grid, points)
        axes.plot(grid, fit.predict(points), color=style.BLUE, label="mean")
        moved = np.where(varied, x, reference)
        # Each residual is rescaled to the slice's noise, so that the intervals apply to it.
        residuals = (y - fit.predict(x)) * (fit.compute_noise_sd(moved) / fit.compute_noise_sd(x))
        label = "data" if varied.all() else "partial residuals"
        axes.scatter(positions, fit.predict(moved) + residuals, label=label, **self.point_style)
        axes.set_xlabel(style.escape_label(encoder.names[index]))

    def _draw_bands(self, axes: Axes, grid: Array, points: Array) -> None:
        bands, percent = (
            self.table_fit.fit.compute_bands(points, self.level),
            f"{100 * self.level:g}%",
        )
        for kind, alpha in ("simultaneous", 0.25), ("pointwise", 0.45):
            label = f"{percent} {kind} band"
            axes.fill_between(grid, *bands[kind], color=style.SKY, alpha=alpha, lw=0, label=label)  # type: ignore[index]
        lines = axes.plot(grid, bands["prediction"].T, "--", color=style.VERMILION, linewidth=0.9)
        lines[0].set_label(f"{percent} prediction interval")
