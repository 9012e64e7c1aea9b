"""The report of the studies of forecasts: coverage and width, with and without the model."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import ERRORS_NOTE, MISSING, Table, format_number, format_with_error
from credcov.studies.common.axes import get_coverage_error_bars
from credcov.studies.common.rows import select_highest_level, select_successful_methods
from credcov.studies.common.tables import Outputs, format_measure, name_outputs
from credcov.studies.species.reports.common import iterate_groups
from credcov.studies.species.truths import UNSEEN_SHARE

_KEYS = ["truth", "n", "parameter"]


def report_forecast(study: StudyResult) -> Outputs:
    """The coverage and width of the default forecast, beside those of the Pitman-Yor model."""
    rows = select_highest_level(
        select_successful_methods(study, "species_forecast", "pitman_yor_forecast")
    )
    rows = rows[rows["set"] != "joint"]
    if rows.empty:
        return {}
    truths, parameters = (
        list(rows["truth"].unique()),
        sorted(rows["parameter"].unique(), key=_get_ratio),
    )
    figure, grid = style.create_subplots(
        rows["method"].nunique(),
        len(parameters),
        panel_height=0.8 + 0.22 * len(truths),
        sharex="row",
        sharey=True,
    )
    for row_index, method, method_rows in iterate_groups(rows, "method"):
        for axes, parameter in zip(grid[row_index], parameters, strict=True):
            panel_rows = method_rows[method_rows["parameter"] == parameter]
            axes.set_visible(not panel_rows.empty)
            _plot_coverage(axes, panel_rows, truths)
            axes.set_title(_describe_parameter(parameter).replace(" in ", " in\n"))
        grid[row_index, 0].set_ylabel(style.escape_label(method), fontweight="bold")
    grid[0, 0].set_yticks(range(len(truths)), list(map(style.escape_label, truths)))
    grid[0, 0].invert_yaxis()
    style.legend_below(figure)
    figure.caption = (
        "How often each interval holds the realised value, with 95% Monte Carlo limits, for "
        "samples of n individuals from each community. The unseen share is one minus the sample "
        "coverage. Each row of panels has its own scale."
    )
    return name_outputs(study, _build_table(study, rows), figure)


def _get_ratio(parameter: str) -> float:
    return 0 if parameter == UNSEEN_SHARE else float(parameter.removeprefix("new_in_")[:-1])


def _describe_parameter(parameter: str) -> str:
    if parameter == UNSEEN_SHARE:
        return "unseen share"
    ratio = _get_ratio(parameter)
    return "new species in n draws" if ratio == 1 else f"new species in {ratio:g}n draws"


def _plot_coverage(axes: Axes, rows: pd.DataFrame, truths: list[str]) -> None:
    for index, n, group in iterate_groups(rows, "n"):
        offset = 0.7 * ((index + 0.5) / rows["n"].nunique() - 0.5)
        axes.errorbar(
            group["coverage"],
            np.add(list(map(truths.index, group["truth"])), offset),
            xerr=get_coverage_error_bars(group),
            linestyle="",
            elinewidth=0.7,
            markersize=2.5,
            label=f"n = {int(n):,}",
            **style.series(index),
        )
        axes.axvline(group["level"].iloc[0], label="nominal level", **style.NOMINAL)
    axes.set_xlabel("coverage")


def _build_table(study: StudyResult, rows: pd.DataFrame) -> Table:
    columns = [*_KEYS, "method", "replicate", "true_value", "size"]
    replicates = study.replicates(columns, level=rows["level"].iloc[0])
    replicates_by_cell = replicates.groupby(_KEYS, observed=True)
    table_rows = []
    for (truth, n, parameter), group in rows.groupby(_KEYS, sort=False, observed=True):
        cell = replicates_by_cell.get_group((truth, n, parameter))
        widths = cell.pivot(index="replicate", columns="method", values="size")
        true_mean = cell.drop_duplicates("replicate")["true_value"].mean()
        for _, row in group.iterrows():
            ratio = _format_width_ratio(widths[group["method"].iloc[0]], widths[row["method"]])
            table_rows.append(
                [
                    *(truth, f"{n:,}", _describe_parameter(str(parameter)), row["method"]),
                    *map(format_number, (true_mean, row["estimate_mean"], row["size_mean"])),
                    format_measure(row, "coverage", 3),
                    MISSING if row["method"] == group["method"].iloc[0] else ratio,
                    format_number(row.get("misfit_mean", math.nan), 2),
                ]
            )
    header = ["community", "n", "target", "method", "true mean", "mean estimate", "width"]
    header += ["coverage", "width ratio", "fit rejected"]
    note = (
        f"{ERRORS_NOTE} The width ratio is the first method's mean width over this method's, on "
        "the samples that both were given. The last column is the proportion of samples in which "
        "the test of fit rejects the Pitman-Yor model at 1%."
    )
    return Table("Forecasts of new species", header, table_rows, note)


def _format_width_ratio(numerators: pd.Series, denominators: pd.Series) -> str:
    """Format a ratio of paired means, with its standard error by the delta method."""
    is_paired = numerators.notna() & denominators.notna()
    x, y = numerators[is_paired], denominators[is_paired]
    if not y.mean() > 0:
        return MISSING
    ratio = x.mean() / y.mean()
    return format_with_error(ratio, (x - ratio * y).sem() / y.mean(), 2)
