"""Whether the default of `credcov interval` keeps its level."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import Table, format_number
from credcov.studies.common.rows import get_label_columns
from credcov.studies.common.tables import Outputs, build_table_by_n, format_sample_size
from credcov.studies.pitman_yor.reports.shared import plot_coverage

_BIN_COUNT = 10
_POINT_STYLE: dict[str, Any] = {"linestyle": "none", "elinewidth": 0.6, "markersize": 2.5}
_MAX_EXACT_N = 10**4  # for the curve of exact coverage
_METHOD_DESCRIPTIONS = {"default": "credcov interval", "t": "Student's t"}


def report_default_probability(study: StudyResult) -> Outputs:
    """Coverage against the true probability, under the Jeffreys interval's exact coverage."""
    summary = study.summary
    labels, sizes = get_label_columns(summary), sorted(summary["n"].unique())
    rows = study.replicates([*labels, "n", "true_value", "covered"]).dropna(subset="true_value")
    rows["bin"] = (
        (rows["true_value"] * _BIN_COUNT).astype(int).clip(0, _BIN_COUNT - 1) + 0.5
    ) / _BIN_COUNT
    figure, panels = style.panels(len(sizes), sharey=True)
    probabilities = (np.arange(100 * _BIN_COUNT) + 0.5) / (100 * _BIN_COUNT)
    for axes, n in zip(panels, sizes, strict=True):
        for level in summary["level"].unique():
            axes.axhline(level, label="nominal level", **style.NOMINAL)
            if n <= _MAX_EXACT_N:
                exact = compute_jeffreys_coverage(n, probabilities, level)
                axes.plot(probabilities, exact, color="0.8", linewidth=0.5, zorder=0, label="exact")
                steps = (
                    exact.reshape(_BIN_COUNT, -1).mean(axis=1),
                    np.linspace(0, 1, _BIN_COUNT + 1),
                )
                axes.stairs(*steps, baseline=None, color=style.BLACK, label="exact, mean per bin")
        groups = rows[rows["n"] == n].groupby(labels, sort=False)
        for index, (values, group) in enumerate(groups):
            coverages = group["covered"].astype(float).groupby(group["bin"]).agg(["mean", "sem"])
            x = coverages.index + 0.7 / _BIN_COUNT * ((index + 0.5) / groups.ngroups - 0.5)
            label = style.escape_label(", ".join(map(str, values)))
            line_style = style.series(index) | _POINT_STYLE
            axes.errorbar(x, coverages["mean"], 1.96 * coverages["sem"], label=label, **line_style)
        axes.set(title=f"n = {format_sample_size(n)}", xlabel="true probability")
    figure.supylabel("coverage")
    style.legend_below(figure, 3)
    table = build_table_by_n("Coverage, on average over the true probability", summary, labels)
    return {"py_default_probability": figure, "py_default_probability_coverage": table}


def compute_jeffreys_coverage(n: int, probabilities: np.ndarray, level: float) -> np.ndarray:
    """Return the exact coverage of the Jeffreys interval, extended to 0 and 1."""
    k = np.arange(n + 1)
    lower, upper = np.array(stats.beta.interval(level, k + 0.5, n - k + 0.5))
    lower[0], upper[-1] = 0, 1
    first, last = upper.searchsorted(probabilities), lower.searchsorted(probabilities, "right") - 1
    return np.asarray(
        stats.binom.cdf(last, n, probabilities) - stats.binom.cdf(first - 1, n, probabilities)
    )


def report_default_mean(study: StudyResult) -> Outputs:
    """Coverage and median width of each method, for each truth."""
    summary = study.summary
    figure, _ = plot_coverage_by_truth(summary)
    style.legend_below(figure)
    caption, labels = "Coverage of intervals for the mean", get_label_columns(summary)
    return {
        "py_default_mean": figure,
        "py_default_mean_coverage": build_table_by_n(caption, summary, labels),
        "width": build_width_table(study),
    }


def plot_coverage_by_truth(summary: pd.DataFrame) -> tuple[style.StyledFigure, dict[str, Axes]]:
    """Draw each method's coverage against n. Return the figure, and the panel of each truth."""
    truths, methods = list(summary["truth"].unique()), list(summary["method"].unique())
    figure, panels = style.panels(len(truths), sharey=True, panel_height=1.8)
    sizes = summary["n"].unique()
    for (truth, method, _), rows in summary.groupby(["truth", "method", "level"], sort=False):
        axes, line_style = panels[truths.index(truth)], style.series(methods.index(method))
        label = _METHOD_DESCRIPTIONS.get(str(method), style.escape_label(method))
        plot_coverage(axes, rows, label=label, **line_style)
        axes.axhline(rows["level"].iloc[0], label="nominal level", **style.NOMINAL)
        axes.set(
            title=style.escape_label(truth),
            xticks=sizes,
            xticklabels=map(format_sample_size, sizes),
        )
    figure.supylabel("coverage")
    return figure, dict(zip(truths, panels, strict=True))


def build_width_table(study: StudyResult) -> Table:
    labels = get_label_columns(study.summary)
    widths = study.replicates([*labels, "n", "size"])
    medians = widths.groupby([*labels, "n"], sort=False)[["size"]].median().reset_index()
    return build_table_by_n(
        "Median width", medians, labels, lambda row: format_number(row["size"]), ""
    )
