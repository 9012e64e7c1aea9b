"""The report of the study of remote contiguity in the planted bisection model."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from credcov.models.bisection_contiguity import SwapBall, compute_regime_ratios
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import Table
from credcov.studies.common.rows import Row, select_highest_level, select_truths
from credcov.studies.common.tables import Outputs
from credcov.studies.lectures.bisection_contiguity import (
    build_swap_ball,
    compute_edge_probabilities,
)
from credcov.studies.lectures.reports import common, coverage_bounds
from credcov.studies.lectures.reports.common import (
    build_exact_column,
    build_mean_column,
    build_proportion_column,
)


def build_report(study: StudyResult) -> Outputs:
    """Lemma 148 up to large n, and the sets of Theorem 150 where they can be enumerated."""
    counted = select_truths(
        study,
        select_highest_level(common.select_rows(study, "contiguity_jensen")),
        "vanishing_edge_counts",
    )
    enumerated = select_truths(
        study, common.select_rows(study, "contiguity_bisection"), "vanishing_bisection"
    )
    outputs: Outputs = {}
    if not counted.empty:
        counted = _add_theory(study, counted)
        outputs[f"{study.name}_rate"] = _build_rate_table(counted)
    if "log_ratio_mean" not in enumerated:
        enumerated = enumerated.iloc[:0]
    if not enumerated.empty:
        enumerated = coverage_bounds.add_bounds(study, enumerated)
        columns = coverage_bounds.COLUMNS | {
            "proportion of all splits": build_proportion_column("share_mean")
        }
        caption = "Enlarged credible sets of bisections, by enumeration"
        outputs[f"{study.name}_sets"] = common.build_table(
            caption, enumerated, columns, coverage_bounds.NOTE
        )
    if outputs:
        outputs[study.name] = _draw_figure(counted, select_highest_level(enumerated))
    return outputs


def _add_theory(study: StudyResult, rows: pd.DataFrame) -> pd.DataFrame:
    def compute_theory(row: Row) -> dict[str, float]:
        settings = study.methods[row["method"]].settings
        ball: SwapBall = build_swap_ball(row["n"], settings["fraction"])
        return {
            "regime_ratio": max(compute_regime_ratios(ball.n, ball.p, ball.q)),
            "log_rate": ball.compute_log_rate(settings["constant"]),
            "exact_mean": ball.compute_log_rate(1),
            "exact_probability": ball.compute_exceedance_probability(settings["constant"]),
            "log_prior_mass": ball.log_prior_mass,
        }

    rows = rows.join(pd.DataFrame(map(compute_theory, common.get_records(rows)), rows.index))
    return rows.assign(
        log10_excluded_mass=(rows["log_prior_mass"] + rows["log_rate"]) / math.log(10)
    )


def _build_rate_table(rows: pd.DataFrame) -> Table:
    columns = {
        "regime ratio": build_exact_column("regime_ratio", 3),
        "mean J": build_mean_column("log_ratio_bound_mean"),
        "exact mean J": build_exact_column("exact_mean", 2),
        "log dₙ": build_exact_column("log_rate", 2),
        "P(J ≥ log dₙ)": build_proportion_column("attains_rate_mean"),
        "exact": build_exact_column("exact_probability"),
        "log₁₀ b·dₙ": build_exact_column("log10_excluded_mass", 1),
    }
    note = (
        "The graph has 2n vertices. The regime ratio is the larger of the two that conditions (40) "
        "and (41) require to tend to 0. J is Jensen's lower bound on the local log-likelihood "
        "ratio, and dₙ the rate of Lemma 148. Theorem 150 needs a credible level of 1 − o(b·dₙ)."
    )
    return common.build_table(
        "The rate of remote contiguity in the bisection model", rows, columns, note
    )


def _draw_figure(counted: pd.DataFrame, enumerated: pd.DataFrame) -> Figure:
    figure, ((regime, ratio), (probability, coverage)) = style.create_subplots(
        2, 2, panel_height=2.4
    )
    all_rows = pd.concat([counted[["n"]], enumerated[["n"]]])
    _plot_regime(regime, all_rows)
    for _, line in common.iterate_series(counted, "method", "truth"):
        negated = line.assign(log_ratio_bound_mean=-line["log_ratio_bound_mean"])
        line_style = style.series(0) | {"linestyle": ""}
        common.plot_simulated(
            ratio, negated, "log_ratio_bound_mean", label="Jensen's upper bound −J", **line_style
        )
        common.plot_theory(ratio, line["n"], -line["exact_mean"], style.BLUE, "exact mean of −J")
        ratio.plot(
            line["n"],
            -line["log_rate"],
            "-.",
            color=style.BLACK,
            linewidth=1,
            label="claimed rate −log dₙ",
        )
        common.plot_simulated(
            probability, line, "attains_rate_mean", label="simulated", **line_style
        )
        common.plot_theory(probability, line["n"], line["exact_probability"], style.BLUE, "exact")
    for _, line in common.iterate_series(enumerated, "method", "truth"):
        sets = line[line["set"] == "rising_level"]
        negated = sets.assign(log_ratio_mean=-sets["log_ratio_mean"])
        common.plot_simulated(
            ratio,
            negated,
            "log_ratio_mean",
            linestyle="",
            label="−log L, by enumeration",
            **style.series(1),
        )
        coverage_bounds.plot_coverage_and_bound(coverage, sets, style.VERMILION)
        coverage.plot(
            sets["n"],
            sets["share_mean"],
            "x",
            color=style.GREEN,
            markersize=8,
            label="proportion of all splits in the set",
        )
        coverage.set_xticks(sets["n"])
    common.format_sample_size_axes(ratio, all_rows, "mean of −log L", log=True)
    common.format_sample_size_axes(probability, all_rows, "probability that J ≥ log dₙ")
    ratio.set_title("Ratio L of local prior predictive to truth")
    probability.set_title("How often J alone proves L ≥ dₙ")
    coverage.set(title="The theorem's enlarged credible sets", ylabel="proportion", ylim=(0, 1.05))
    for axes in figure.axes:
        axes.set_xlabel("vertices per class, n")
        common.add_legend(axes)
    return figure


def _plot_regime(axes: Axes, rows: pd.DataFrame) -> None:
    sizes = np.geomspace(rows["n"].min(), rows["n"].max(), 50).round().astype(int)
    ratios = [max(compute_regime_ratios(n, *compute_edge_probabilities(n))) for n in sizes]
    axes.plot(sizes, ratios, label="this study: p = 2q = 3.6/n^(4/3)")
    common.plot_theory(
        axes, sizes, np.cbrt((1 - 1 / sizes) / sizes), label="lower limit for any p and q"
    )
    axes.axvspan(1, 10, color=style.GREY, alpha=0.15, linewidth=0, label="splits can be enumerated")
    common.format_sample_size_axes(
        axes, rows, "larger of n(p − q) and\n(√(p(1 − p)) + √(q(1 − q))) / n(p − q)", log=True
    )
    axes.set_title("The theorem needs this to tend to 0")
