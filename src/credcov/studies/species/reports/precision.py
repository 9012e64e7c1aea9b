"""The report of `py_precision`: Theorem 4.2.5 of Franssen (2023)."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from credcov.pitman_yor.species.likelihood import compute_log_likelihood, fit_sigma
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import ERRORS_NOTE, Table, format_number
from credcov.studies.common.tables import Outputs, format_measure
from credcov.studies.species.methods import tabulate_frequencies
from credcov.studies.species.reports import common
from credcov.studies.species.reports.common import get_limits, iterate_groups

_PROFILE_COUNT = 8


def report_precision(study: StudyResult) -> Outputs:
    """The fitted M and its profile likelihood against their limits."""
    rows = common.select_rows(study, "zipf_species", "joint_fit")
    if rows.empty:
        return {}
    figure, grid = style.create_subplots(rows["truth"].nunique(), 2, panel_height=2.0)
    table_rows = []
    for index, truth, group in iterate_groups(rows, "truth"):
        for position, method, series_rows in iterate_groups(group, "method"):
            limit = get_limits(study, truth, 1).compute_precision(
                study.methods[method].settings["most"]
            )
            _plot_estimates(grid[index, 0], study, series_rows, limit, position)
            table_rows += [
                [
                    *(truth, method, f"{row['n']:,}", f"{limit:.5f}"),
                    *(format_measure(row, "estimate_mean"), format_number(row["estimate_sd"])),
                    *(
                        format_measure(row, "at_zero_mean", 3),
                        format_measure(row, "sigma_hat_mean"),
                    ),
                ]
                for _, row in series_rows.iterrows()
            ]
        grid[index, 0].set_title(
            f"{common.describe_truth(study, truth)}\nMean and middle 80% of the fits"
        )
        _plot_profiles(grid[index, 1], study, truth, int(group["n"].max()))
    style.legend_below(figure)
    figure.caption = (
        "The maximum-likelihood precision M against n, and the profile likelihoods of M in "
        "several samples, with their limits."
    )
    header = ["truth", "method", "n", "M₀", "mean of M̂", "sd of M̂", "share at 0", "mean of σ̂"]
    table = Table("The precision M against its limit", header, table_rows, ERRORS_NOTE)
    return {"py_precision": figure, "limits": table}


def _plot_estimates(
    axes: Axes, study: StudyResult, rows: pd.DataFrame, limit: float, index: int
) -> None:
    line_style = style.series(index)
    quantiles = [
        np.quantile(common.get_estimates(study, row), [0.1, 0.9]) for _, row in rows.iterrows()
    ]
    axes.plot(
        rows["n"],
        rows["estimate_mean"],
        label=style.escape_label(rows["method"].iloc[0]),
        **line_style,
    )
    axes.fill_between(
        rows["n"], *np.transpose(quantiles), color=line_style["color"], alpha=0.2, linewidth=0
    )
    axes.axhline(limit, label="limit in theory", **style.THEORY)
    axes.set(xscale="log", xlabel="n", ylabel=r"$\hat M$")


def _plot_profiles(axes: Axes, study: StudyResult, truth: str, n: int) -> None:
    limits = get_limits(study, truth, n)
    grid = np.linspace(0, 2 + 2 * limits.compute_precision(1e9), 40)
    for replicate in range(_PROFILE_COUNT):
        sample = tabulate_frequencies(study.draw(truth, n, replicate).data)
        if 1 < sample.distinct < n:
            log_likelihoods = compute_log_likelihood(
                sample, [fit_sigma(sample, m) for m in grid], grid
            )
            axes.plot(
                grid,
                log_likelihoods - log_likelihoods[0],
                color=style.SKY,
                lw=0.8,
                label="one sample",
            )
    axes.plot(grid, limits.compute_profile(grid), **style.THEORY)
    axes.set(xlabel="M", ylabel="log-likelihood, from M = 0")
    axes.set_title(f"Profile likelihood at n = {n:,}")
