"""The report of the planted bisection study."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from credcov.models.bisection_theory import (
    bound_wrong_split_mass,
    compute_thresholds,
)
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import Table, format_number
from credcov.studies.common.rows import (
    Row,
    join_sets,
    select_highest_level,
)
from credcov.studies.common.tables import Outputs
from credcov.studies.lectures.reports import common
from credcov.studies.lectures.reports.common import (
    build_exact_column,
    build_mean_column,
    build_proportion_column,
)


def build_report(study: StudyResult) -> Outputs:
    """Coverage against attained mass, the sets' sizes, and the thresholds for recovery."""
    rows = common.select_rows(study, "bisection_exact", "bisection_metropolis")
    if rows.empty:
        return {}

    def get_setting(row: Row, name: str) -> float:
        truth = common.get_truth_settings(study, row["truth"], "planted_bisection")
        return truth[name] if truth else math.nan

    rows = common.add_columns(
        rows, p=lambda row: get_setting(row, "p"), q=lambda row: get_setting(row, "q")
    )
    name, is_ball = study.name, rows["set"] == "ball"
    outputs: Outputs = {name: _draw_figure(rows)}
    if not is_ball.all():
        outputs[f"{name}_enumerated"] = _build_enumerated_table(rows[~is_ball])
    if is_ball.any():
        outputs[f"{name}_sampled"] = _build_sampled_table(rows[is_ball])
    return outputs


def _build_enumerated_table(rows: pd.DataFrame) -> Table:
    first, *others = rows["set"].unique()
    columns = {
        "mass of truth": build_proportion_column("true_mass_mean"),
        f"{first} size": lambda row: format_number(row["size_mean"]),
        f"{first} mass": build_exact_column("mass_mean", 3),
        f"{first} coverage": build_proportion_column("coverage"),
        **{f"{name} coverage": build_proportion_column(f"{name}_coverage") for name in others},
    }
    note = (
        "The graph has 2n vertices. The set k0 is the minimal-order set, and k1 adds every split "
        "within one swap of it. Sizes and masses are means."
    )
    rows = join_sets(rows, first, **{name: name for name in others})
    return common.build_table("Minimal-order sets of bisections", rows, columns, note)


def _build_sampled_table(rows: pd.DataFrame) -> Table:
    columns = {
        "coverage": build_proportion_column("coverage"),
        "mass": build_exact_column("mass_mean", 3),
        "radius": build_mean_column("size_mean"),
        "distance to truth": build_mean_column("error_mean"),
        "unconverged": build_proportion_column("unconverged_mean"),
    }
    note = "The graph has 2n vertices, and lengths count swaps. " + common.UNCONVERGED_NOTE
    return common.build_table("Credible balls of bisections, by Metropolis", rows, columns, note)


def _draw_figure(rows: pd.DataFrame) -> Figure:
    figure, ((identity, radius), (size, wrong)) = style.create_subplots(2, 2, panel_height=2.6)
    _plot_coverage_against_mass(identity, rows)
    rows = select_highest_level(rows)
    level = f"{100 * rows['level'].max():g}%"
    _plot_radius(radius, rows[rows["set"] == "ball"], level)
    smallest = (
        rows[rows["set"] != "ball"]
        .sort_values("size_mean")
        .drop_duplicates(["truth", "method", "n"])
        .sort_index()
    )
    if not smallest.empty:
        _plot_set_sizes(size, smallest, level)
        _plot_wrong_split_mass(wrong, smallest)
    for axes in figure.axes:
        axes.set_visible(axes.has_data())
    return figure


def _describe_set(name: str) -> str:
    titles = {
        "ball": "sampled ball",
        "k0": "most probable splits",
        "k1": "those, enlarged by 1 swap",
    }
    return titles.get(name, f"those, enlarged by {name[1:]} swaps")


def _plot_coverage_against_mass(axes: Axes, rows: pd.DataFrame) -> None:
    for index, (name, sets) in enumerate(rows.groupby("set", sort=False), start=3):
        line_style = style.series(index) | {"linestyle": "", "label": _describe_set(str(name))}
        common.plot_simulated(axes, sets, "coverage", sets["mass_mean"], **line_style)
    limits = [rows["mass_mean"].min(), 1]
    common.plot_theory(axes, limits, limits, label="coverage = mass")
    axes.set(
        title="Coverage equals mass in every setting",
        xlabel="mean posterior mass of the set",
        ylabel="coverage",
    )
    common.add_legend(axes, loc="upper left")


def _plot_set_sizes(axes: Axes, rows: pd.DataFrame, level: str) -> None:
    for line_style, line in common.iterate_series(rows, "truth", "method"):
        common.plot_simulated(axes, line, "size_mean", 2 * line["n"], **line_style)
    sizes = np.unique(rows["n"])
    common.plot_theory(
        axes, 2 * sizes, [math.comb(2 * n, n) // 2 for n in sizes], label="all splits"
    )
    axes.set(
        title=f"Size of the {level} credible set",
        xlabel="vertices",
        ylabel="mean number of splits",
        yscale="log",
        xticks=2 * sizes,
    )
    common.add_legend(
        axes,
        loc="upper left",
        title="edge probability within, between",
        title_fontsize=7,
        alignment="left",
    )
    axes.set_ylim(top=axes.dataLim.y1**1.4)


def _plot_wrong_split_mass(axes: Axes, rows: pd.DataFrame) -> None:
    if "true_mass_mean" not in rows:
        return
    for line_style, line in common.iterate_series(rows, "truth", "method"):
        axes.plot(2 * line["n"], 1 - line["true_mass_mean"], linestyle="", **line_style)
        if line["p"].notna().all():
            bounds = [
                bound_wrong_split_mass(row["n"], row["p"], row["q"])
                for row in common.get_records(line)
            ]
            common.plot_theory(
                axes, 2 * line["n"], bounds, line_style["color"], "proved upper bound"
            )
    axes.set(
        title="Posterior mass of the wrong splits",
        xlabel="vertices",
        ylabel="mean mass",
        yscale="log",
        xticks=2 * np.unique(rows["n"]),
    )
    common.add_legend(axes, loc="lower left")


def _plot_radius(axes: Axes, rows: pd.DataFrame, level: str) -> None:
    """Plot the first series of balls that differ in p alone, with the thresholds for p."""
    for _, line in list(rows.groupby(["method", "n", "q"]))[:1]:
        line = line.sort_values("p")
        common.plot_simulated(axes, line, "size_mean", line["p"], label="radius", **style.series(6))
        common.plot_simulated(
            axes,
            line,
            "error_mean",
            line["p"],
            label="distance of centre to truth",
            marker="o",
            color=style.GREY,
        )
        n, q = line["n"].iloc[0], line["q"].iloc[0]
        names = ("detection", "exact recovery", "recovery proved")
        thresholds = compute_thresholds(n, q)
        for p in thresholds:
            axes.axvline(p, **style.THEORY)
        threshold_axis = axes.secondary_xaxis("top")
        threshold_axis.set_xticks(thresholds, names)
        threshold_axis.spines["top"].set_visible(False)
        axes.set(
            title=f"{level} ball on {2 * n} vertices, and thresholds of p",
            xlabel=f"edge probability p within a class (q = {q:g} between)",
            ylabel="mean number of swaps",
        )
        axes.margins(x=0.15)
        common.add_legend(axes, loc="center right", frameon=True, edgecolor="none", framealpha=1)
