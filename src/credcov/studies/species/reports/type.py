"""The report of `py_type`: Theorems 4.2.3 and 4.2.4 of Franssen (2023)."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import ERRORS_NOTE, Table, format_number, format_with_error
from credcov.studies.common.axes import get_coverage_error_bars
from credcov.studies.common.tables import Outputs, format_measure
from credcov.studies.species.reports import common
from credcov.studies.species.reports.common import get_limits, iterate_groups


def report_type(study: StudyResult) -> Outputs:
    """The estimator and posterior of σ against their normal limits, and the coverage of σ₀,ₙ."""
    rows = common.select_rows(study, "zipf_species", "type_posterior")
    if rows.empty:
        return {}
    figure, grid = style.create_subplots(rows["truth"].nunique(), 3, panel_height=2.0)
    for index, truth, group in iterate_groups(rows, "truth"):
        _plot_limits(grid[index, 0], grid[index, 1], study, truth, group)
        _plot_coverage(grid[index, 2], truth, group)
    style.legend_below(figure, columns=5)
    figure.caption = (
        "The estimator and the posterior of the type σ, centred and scaled, under their normal "
        "limits; and how often the posterior interval, plain or shrunk, holds the centre σ₀,ₙ."
    )
    return {"py_type": figure, "limits": _build_table(study, rows)}


def _plot_limits(
    left: Axes, right: Axes, study: StudyResult, truth: str, rows: pd.DataFrame
) -> None:
    n = int(rows["n"].max())
    limits = get_limits(study, truth, n)
    scale = math.sqrt(max(limits.frequent_atoms, 1))
    for index, method, group in iterate_groups(rows, "method"):
        if group["n"].iloc[-1] < n:
            continue
        errors = scale * (common.get_estimates(study, group.iloc[-1]) - limits.centre)
        common.plot_histogram_and_limit(
            left,
            errors,
            scale * limits.estimator_sd,
            index,
            common.describe_precision(study, method),
        )
        result = study.rerun(truth, n, method)
        sigma, cdf = result["_posterior"].compute_sigma_cdf()
        x = scale * (sigma - result["plain"].estimate)
        right.plot(x, np.gradient(cdf, x), color=style.series(index)["color"])
    common.plot_normal_limit(right, scale * limits.posterior_sd)
    left.set(xlabel=r"$\sqrt{\alpha_0(n)}\,(\hat\sigma - \sigma_{0,n})$", ylabel="density")
    left.set_title(f"{common.describe_truth(study, truth)}\nEstimator of σ, n = {n:,}")
    right.set(xlabel=r"$\sqrt{\alpha_0(n)}\,(\sigma - \hat\sigma)$", title="One sample's posterior")
    for axes in (left, right):
        axes.set_xlim(-4 * scale * limits.posterior_sd, 4 * scale * limits.posterior_sd)


def _plot_coverage(axes: Axes, truth: str, rows: pd.DataFrame) -> None:
    axes.axhline(rows["level"].iloc[0], **style.NOMINAL)
    for index, _, group in iterate_groups(rows, "method"):
        for name, face in (("plain", "white"), ("shrunk", None)):
            series_rows = group[group["set"] == name]
            line_style = style.series(index)
            line_style.update(markerfacecolor=face, linewidth=0.8)
            axes.errorbar(
                series_rows["n"],
                series_rows["coverage"],
                get_coverage_error_bars(series_rows),
                **line_style,
            )
    for name, face in (("plain", "white"), ("shrunk", style.GREY)):
        axes.plot([], [], "o", color=style.GREY, markerfacecolor=face, label=f"{name} interval")
    axes.set(xscale="log", xlabel="n", ylabel="coverage", title=r"Coverage of $\sigma_{0,n}$")


def _build_table(study: StudyResult, rows: pd.DataFrame) -> Table:
    table_rows = []
    for _, cell in rows.groupby(["truth", "method", "n"], sort=False, observed=True):
        plain, shrunk = (cell[cell["set"] == name].iloc[0] for name in ("plain", "shrunk"))
        limits = get_limits(study, plain["truth"], plain["n"])
        scaled = [
            format_with_error(plain[name] / unit, plain[f"{name}_mcse"] / unit, 3)
            for name, unit in [
                ("bias", limits.estimator_sd),
                ("empirical_se", limits.estimator_sd),
                ("model_se", limits.posterior_sd),
            ]
        ]
        table_rows.append(
            [
                *(plain["truth"], plain["method"], f"{plain['n']:,}", f"{limits.centre:.5f}"),
                *scaled,
                format_number(plain.get("normal_distance_mean"), 2),
                *(format_measure(row, "coverage", 3) for row in (plain, shrunk)),
            ]
        )
    header = ["truth", "method", "n", "σ₀,ₙ", "bias", "sd of σ̂", "posterior sd", "distance"]
    note = (
        f"{ERRORS_NOTE} The bias and sd of σ̂ are over its limiting sd, and the posterior sd is "
        "over its own limit, so theory gives 0, 1 and 1. The distance is the mean largest gap "
        "between the distribution functions of the posterior and its limit. The last two columns "
        "are coverages of σ₀,ₙ."
    )
    return Table("The type σ against its limits", [*header, "plain", "shrunk"], table_rows, note)
