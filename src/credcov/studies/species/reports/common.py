"""Row selection and plots that the species reports share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from credcov.pitman_yor.species.limits import ZipfLimits
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.studies.common.rows import (
    select_highest_level,
    select_successful_methods,
    select_truths,
)
from credcov.studies.species.truths import get_zipf_limits


def select_rows(study: StudyResult, truth_kind: str, method_kind: str) -> pd.DataFrame:
    """Return the rows for these kinds at the highest level."""
    return select_highest_level(
        select_truths(study, select_successful_methods(study, method_kind), truth_kind)
    )


def get_limits(study: StudyResult, truth: str, n: int) -> ZipfLimits:
    return get_zipf_limits(study.truths[truth].settings["exponent"], int(n))


def describe_truth(study: StudyResult, truth: str) -> str:
    """Return a Zipf truth's label and its definition, escaped for a figure."""
    exponent = study.truths[truth].settings["exponent"]
    return style.escape_label(f"{truth}: Zipf's law, exponent {exponent:g}")


def describe_precision(study: StudyResult, method: str) -> str:
    """Return how a method sets the precision, for a legend."""
    precision = study.methods[method].settings["precision"]
    return "precision M with a prior" if precision == "bayes" else f"precision M = {precision:g}"


def iterate_groups(rows: pd.DataFrame, key: str) -> Iterator[tuple[int, str, pd.DataFrame]]:
    """Yield the index, label and rows, by increasing n, of each value of `key`."""
    for index, (label, group) in enumerate(rows.groupby(key, sort=False, observed=True)):
        yield index, str(label), group.sort_values("n", kind="stable")


def get_estimates(study: StudyResult, row: Any) -> np.ndarray:
    """Return the replicates' estimates behind one row of the summary."""
    filters = {key: row[key] for key in ("truth", "n", "method", "set", "level")}
    return study.replicates(["estimate"], **filters)["estimate"].dropna().to_numpy()


def plot_histogram_and_limit(
    axes: Axes, values: np.ndarray, sd: float, index: int, label: str
) -> None:
    """Plot a histogram of `values` under the density of N(0, sd²)."""
    bins = max(5, round(np.sqrt(values.size) * 0.7))
    line_style = {"color": style.series(index)["color"], "label": style.escape_label(label)}
    axes.hist(values, bins, density=True, histtype="step", linewidth=1.1, **line_style)
    plot_normal_limit(axes, sd)


def plot_normal_limit(axes: Axes, sd: float) -> None:
    z = np.linspace(-4, 4, 200)
    axes.plot(sd * z, stats.norm.pdf(z) / sd, label="limit in theory", **style.THEORY)
