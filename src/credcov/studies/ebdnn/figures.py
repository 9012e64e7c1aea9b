"""Figures 6.3 and 6.4 of Franssen (2023), and the balls' radii beside their errors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from numpy.typing import NDArray

from credcov.ebdnn.data import RegressionData
from credcov.ebdnn.published import Fit
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.studies.ebdnn.methods import DRAW_COUNT, create_recipe
from credcov.studies.ebdnn.tables import INFLATION_NAMES

_STEMS = {"l2": "figure_6_3", "sup": "figure_6_4"}
_ORDERS = {"l2": 2, "sup": np.inf}
_NORM_NAMES = {"l2": r"$L_2$", "sup": "supremum"}
_MAX_TRUTH_COUNT = 6  # what fits on a page
_ERROR_BAR_STYLE: dict[str, Any] = {
    "label": "error: median and central 90%",
    "color": style.BLACK,
    "marker": "o",
    "capsize": 2,
    "elinewidth": 0.8,
    "zorder": 3,
}


def plot_envelopes(
    study: StudyResult, summary: pd.DataFrame, sizes: Sequence[int]
) -> dict[str, Figure]:
    """Plot one fit per panel, for one method and level and those truths that are curves."""
    method, level = summary["method"].iloc[0], summary["level"].iloc[0]
    recipe = create_recipe(study.methods[method].settings)
    curves = summary.drop_duplicates("truth")[["truth", "n"]].itertuples(index=False)
    truths = [truth for truth, n in curves if _is_curve(study, truth, n)][:_MAX_TRUTH_COUNT]
    if not truths:
        return {}
    descriptions = [describe_truth(study, truth) for truth in truths]
    grids = {norm: _create_envelope_grid(descriptions, sizes, norm, level) for norm in _STEMS}
    for row, truth in enumerate(truths):
        for column, n in enumerate(sizes):
            data, function, _ = study.draw(truth, n)
            rng = np.random.default_rng([study.seed, n])
            try:
                fit = recipe.fit(RegressionData.from_pair(data), rng)
            except FloatingPointError, ValueError:  # it diverged, or is too large at this n
                for _, axes in grids.values():
                    axes[row, column].annotate("no fit", (0.5, 0.5), xycoords="axes fraction")
                continue
            deviations = fit.posterior.draw_deviations(fit.basis, rng, DRAW_COUNT)
            for norm, (_, axes) in grids.items():
                distances = np.linalg.norm(deviations, _ORDERS[norm], axis=1)
                closest = deviations[distances <= np.quantile(distances, level)]
                _draw_envelopes(axes[row, column], fit, closest, function(fit.points), n)
    for figure, _ in grids.values():
        style.legend_below(figure)
    return {_STEMS[norm]: figure for norm, (figure, _) in grids.items()}


def describe_truth(study: StudyResult, truth: str) -> str:
    """Return a truth's label for a figure, followed by its formula if it is a cosine series."""
    label, entry = style.escape_label(truth), study.truths[truth]
    if entry.kind != "cosine_series":
        return label
    power, decay = entry.settings["phase_power"], entry.settings["decay"]
    phase = "i" if power == 1 else f"i^{{{power:g}}}"
    return rf"{label}: $\Sigma_i \sin({phase}) \cos(\pi(i - 0.5)x) / i^{{{decay:g}}}$"


def _is_curve(study: StudyResult, truth: str, n: int) -> bool:
    data, function, _ = study.draw(truth, n)
    return callable(function) and RegressionData.from_pair(data).dimension == 1


def _create_envelope_grid(
    descriptions: Sequence[str], sizes: Sequence[int], norm: str, level: float
) -> tuple[Figure, Any]:
    width = min(style.PAGE_WIDTH, 3.5 + len(sizes))
    figure, axes = style.create_subplots(
        len(descriptions), len(sizes), width=width, panel_height=1.6, sharex=True, sharey="row"
    )
    for axis, n in zip(axes[0], sizes, strict=True):
        axis.set_title(f"n = {n:,}")
    for axis, description in zip(axes[:, 0], descriptions, strict=True):
        axis.set_ylabel(description.replace(": $", "\n$"), fontsize="small")
    for axis in axes[-1]:
        axis.set(xlabel="x", xlim=(0, 1))
        axis.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    figure.suptitle(
        f"The {100 * level:g}% of posterior draws closest to the mean "
        f"in the {_NORM_NAMES[norm]} norm"
    )
    return figure, axes


def _draw_envelopes(axis: Axes, fit: Fit, closest: NDArray, truth: NDArray, n: int) -> None:
    x, mean = fit.points[:, 0], fit.mean
    below, above = closest.min(axis=0), closest.max(axis=0)
    axis.plot(x, truth, color=style.BLACK, linewidth=0.8, label="truth", zorder=4)
    axis.plot(x, mean, color=style.VERMILION, linewidth=0.8, label="posterior mean", zorder=3)
    envelopes: list[tuple[float, dict[str, Any]]] = [
        (1.0, {"color": style.SKY, "label": "envelope of the draws", "zorder": 2}),
        (math.log(n), {"color": style.GREEN, "alpha": 0.22, "label": "inflated by log n"}),
    ]
    for factor, line_style in envelopes:
        axis.fill_between(
            x, mean + factor * below, mean + factor * above, linewidth=0, **line_style
        )


def plot_radii_and_errors(study: StudyResult, summary: pd.DataFrame) -> Figure:
    """Plot one method and level. A ball covers when its radius exceeds the error."""
    method, level = summary["method"].iloc[0], summary["level"].iloc[0]
    replicates = study.replicates(["truth", "n", "set", "error"], method=method, level=level)
    truths, sizes = summary["truth"].unique()[:_MAX_TRUTH_COUNT], sorted(summary["n"].unique())
    figure, axes = style.create_subplots(len(truths), 2, panel_height=1.9, sharex=True, sharey=True)
    for truth, row in zip(truths, axes, strict=True):
        cells = summary[summary["truth"] == truth].sort_values("n")
        for axis, (norm, name) in zip(row, _NORM_NAMES.items(), strict=True):
            group = replicates[(replicates["truth"] == truth) & (replicates["set"] == norm)]
            errors = group.groupby("n")["error"].quantile(np.array([0.05, 0.5, 0.95])).unstack()
            low, median, high = errors.to_numpy().T
            axis.errorbar(errors.index, median, [median - low, high - median], **_ERROR_BAR_STYLE)
            for index, (suffix, inflation) in enumerate(INFLATION_NAMES.items()):
                balls = cells[cells["set"] == norm + suffix]
                label = f"radius × {inflation}" if suffix else "mean radius"
                line_style = {"color": style.COLOURS[index], "marker": style.MARKERS[index + 1]}
                axis.plot(balls["n"], balls["size_mean"], "--", label=label, **line_style)
            axis.set(
                title=f"{describe_truth(study, truth)}, {name} norm", xscale="log", yscale="log"
            )
        row[0].set_ylabel("distance")
    for axis in axes[-1]:
        axis.set_xlabel("n")
        axis.set_xticks(sizes, [f"{n:,}" for n in sizes])
        axis.set_xticks([], minor=True)
    axes[0, 0].yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes[0, 0].yaxis.set_major_formatter("{x:g}")
    axes[0, 0].yaxis.set_minor_formatter("")
    style.legend_below(figure)
    return figure
