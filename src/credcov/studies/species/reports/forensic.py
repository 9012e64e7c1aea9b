"""The report of `py_forensic`: Theorem 4.2.8 of Franssen (2023)."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import ERRORS_NOTE, Table, format_number
from credcov.studies.common.tables import Outputs, format_measure
from credcov.studies.species.reports import common
from credcov.studies.species.reports.common import get_limits, iterate_groups


def report_forensic(study: StudyResult) -> Outputs:
    """The likelihood ratio over n against its normal limit."""
    rows = common.select_rows(study, "zipf_species", "forensic_ratio")
    if rows.empty:
        return {}
    figure, grid = style.create_subplots(rows["truth"].nunique(), 2, panel_height=2.0)
    for index, truth, group in iterate_groups(rows, "truth"):
        _plot_ratio(grid[index, 0], grid[index, 1], study, truth, group)
    style.legend_below(figure)
    figure.caption = (
        "The likelihood ratio for a match on a profile that is not in a database of n, divided "
        "by n: its mean against n, and its distribution under the normal limit."
    )
    table_rows = []
    for _, row in rows.iterrows():
        limits = get_limits(study, row["truth"], row["n"])
        table_rows.append(
            [
                *(row["truth"], row["method"], f"{row['n']:,}"),
                *(format_measure(row, "estimate_mean"), format_number(limits.ratio_centre, 5)),
                *(format_measure(row, "empirical_se"), format_number(limits.ratio_sd)),
            ]
        )
    header = ["truth", "method", "n", "mean", "centre in theory", "sd", "sd in theory"]
    table = Table("The likelihood ratio over n", header, table_rows, ERRORS_NOTE)
    return {"py_forensic": figure, "limits": table}


def _plot_ratio(
    left: Axes, right: Axes, study: StudyResult, truth: str, rows: pd.DataFrame
) -> None:
    n = int(rows["n"].max())
    limits = get_limits(study, truth, n)
    scale = math.sqrt(max(limits.frequent_atoms, 1))
    for index, method, group in iterate_groups(rows, "method"):
        errors = 2 * group["estimate_mean_mcse"]
        left.errorbar(group["n"], group["estimate_mean"], errors, **style.series(index))
        if group["n"].iloc[-1] == n:
            deviations = scale * (common.get_estimates(study, group.iloc[-1]) - limits.ratio_centre)
            common.plot_histogram_and_limit(
                right,
                deviations,
                scale * limits.ratio_sd,
                index,
                common.describe_precision(study, method),
            )
    sizes = np.geomspace(rows["n"].min(), n, 20).round()
    left.plot(sizes, [get_limits(study, truth, m).ratio_centre for m in sizes], **style.THEORY)
    left.set(xscale="log", xlabel="n", ylabel="likelihood ratio / n")
    left.set_title(
        common.describe_truth(study, truth)
        + "\n"
        + r"The mean, and the centre $1/(1-\sigma_{0,n})$"
    )
    right.set(xlabel=r"$\sqrt{\alpha_0(n)}$ (ratio / n − centre)", ylabel="density")
    right.set_title(f"At n = {n:,}")
