"""The results of `credcov.species` as figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from credcov.analysis.species.tables import format_group
from credcov.core.errors import InputError
from credcov.pitman_yor.species.model_free import forecast_new_species
from credcov.pitman_yor.species.prediction import compute_expected_new_species
from credcov.pitman_yor.species.prior import compute_expected_frequencies
from credcov.pitman_yor.species.sums import Floats
from credcov.report import style
from credcov.report.tables import format_number
lazy from credcov.analysis.species.results import (
    SpeciesAnalysis,
    SpeciesComparison,
    SpeciesEstimates,
)

_FORECAST_POINT_COUNT = 9
_MAX_BAND_COUNT = len(style.COLOURS)  # more groups share colours, and get no bands
_MAX_LEGEND_SIZE = 24
_POOLING_RATIO = 1.4


def plot_analysis(result: SpeciesAnalysis, ax: Axes | Sequence[Axes] | None) -> Figure:
    if ax is None:
        with style.use_style():
            return plot_analysis(result, style.create_subplots(1, 2, panel_height=2.5)[1])
    panels = np.ravel(np.array(ax, dtype=object))
    if panels.size not in (1, 2):
        raise InputError(f"ax must be one Axes or a pair; got {panels.size}")
    axes = panels[0]
    _plot_sample(axes, result, "the sample", **style.series(0))
    draw_counts = _plot_forecast(axes, result, style.BLUE)
    means = [compute_expected_new_species(result.posterior, m) for m in draw_counts.tolist()]
    model_style: dict[str, Any] = {"color": style.VERMILION, "linestyle": ":"}
    axes.plot(
        result.n + draw_counts,
        np.add(result.distinct, means),
        label="Pitman-Yor model",
        **model_style,
    )
    _finish_accumulation_axes(axes, result.level)
    axes.legend(loc="best")
    if panels.size == 2:
        _plot_frequencies(panels[1], result)
    return axes.get_figure(root=True)


def plot_comparison(comparison: SpeciesComparison, axes: Axes | None) -> Figure:
    if axes is None:
        with style.use_style():
            return plot_comparison(comparison, style.create_subplots(panel_height=3.2)[1][0, 0])
    has_bands = len(comparison) <= _MAX_BAND_COUNT
    for index, (group, result) in enumerate(comparison.items()):
        label = style.escape_label(format_group(group))
        line_style = style.series(index)
        _plot_sample(
            axes, result, label if len(comparison) <= _MAX_LEGEND_SIZE else "", **line_style
        )
        _plot_forecast(axes, result, line_style["color"], has_bands)
    _finish_accumulation_axes(axes, result.level if has_bands else None)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), ncols=1 + len(comparison) // 15)
    return axes.get_figure(root=True)  # type: ignore[return-value]


def _plot_sample(axes: Axes, result: SpeciesEstimates, label: str, **line_style: Any) -> None:
    """Plot the mean number of species in subsamples, with a marker at the whole sample."""
    sizes = np.unique(np.rint(result.n * np.linspace(0, 1, 80) ** 2))
    curve = result.sample.compute_rarefaction(sizes)
    axes.plot(sizes, curve, label=label, markevery=[-1], markersize=5, zorder=3, **line_style)


def _plot_forecast(
    axes: Axes, result: SpeciesEstimates, colour: str, has_band: bool = True
) -> Floats:
    """Plot up to the farthest forecast, and return the numbers of further draws plotted."""
    maximum = max((forecast.draws for forecast in result.forecasts), default=0) or result.n
    draw_counts = np.unique(np.rint(np.linspace(0, maximum, _FORECAST_POINT_COUNT)).astype(int))
    forecasts = [forecast_new_species(result.sample, m, result.level) for m in draw_counts.tolist()]
    totals = result.distinct + np.transpose([(f.estimate, f.lower, f.upper) for f in forecasts])
    axes.plot(result.n + draw_counts, totals[0], color=colour, linestyle="--")
    if has_band:
        axes.fill_between(result.n + draw_counts, *totals[1:], color=colour, alpha=0.15, lw=0)
    return draw_counts


def _finish_accumulation_axes(axes: Axes, level: float | None) -> None:
    axes.plot([], [], color=style.GREY, linestyle="--", label="forecast")
    if level:
        label = f"{100 * level:g}% interval"
        axes.fill_between([], [], color=style.GREY, alpha=0.25, lw=0, label=label)
    axes.set(title="Accumulation of species", xlabel="draws", ylabel="species")
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.locator_params(nbins=5, integer=True)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if value < 1e7 else f"{value:g}")


def _plot_frequencies(axes: Axes, result: SpeciesAnalysis) -> None:
    """Pool the large frequencies, since each has one species or none."""
    sample = result.sample
    powers = np.arange(np.log(sample.frequency[-1] + 1) / np.log(_POOLING_RATIO) + 1)
    edges = np.unique(np.ceil(_POOLING_RATIO**powers))
    pooled = np.histogram(sample.frequency, edges - 0.5, weights=sample.species)[0]
    midpoints = np.sqrt(edges[:-1] * np.minimum(edges[1:] - 1, sample.n))[pooled > 0]
    observed = (pooled / np.diff(edges))[pooled > 0]
    times = np.geomspace(1, midpoints[-1], 200)
    fitted = compute_expected_frequencies(times, sample.n, result.sigma, result.precision)
    label = f"model: σ = {format_number(result.sigma)}, M = {format_number(result.precision)}"
    axes.loglog(midpoints, observed, "o", color=style.BLUE, label="observed", zorder=3)
    axes.loglog(times, fitted, color=style.VERMILION, linestyle=":", label=label)
    axes.set_ylim(bottom=max(axes.get_ylim()[0], observed.min() / 100))
    axes.set(title="Frequencies", xlabel="times seen", ylabel="species per frequency")
    axes.legend(loc="upper right")
