"""The report of the three studies of consistency."""

import math
from statistics import NormalDist

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import betainc

from credcov.models.binomial import compute_beta_coverage
from credcov.models.heavy_tail import compute_fisher_information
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
    """Freedman's decoy, the Dirichlet process's coverage, and contraction under heavy tails."""
    parts = {
        name: (part, rows)
        for name, kind, part in (
            ("freedman", "freedman_decoy", _report_freedman),
            ("dirichlet", "dirichlet_cdf", _report_dirichlet),
            ("tails", "tail_exponent", _report_tails),
        )
        if not (rows := common.select_rows(study, kind)).empty
    }
    if not parts:
        return {}
    figure, all_axes = style.panels(len(parts), panel_height=2.7)
    outputs: Outputs = {study.name: figure}
    for (name, (part, rows)), axes in zip(parts.items(), all_axes, strict=True):
        outputs[f"{study.name}_{name}"] = part(axes, study, rows)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), fontsize=7)
    return outputs


def _report_freedman(axes: Axes, study: StudyResult, rows: pd.DataFrame) -> Table:
    for line_style, line in common.iterate_series(select_highest_level(rows), "method", "truth"):
        common.plot_simulated(axes, line, "decoy_mass_mean", **line_style)
        is_fast = study.methods[line["method"].iloc[0]].settings["weights"] == "fast"
        common.plot_theory(axes, line["n"], float(is_fast), label="limit")
    common.format_sample_size_axes(axes, rows, "mean mass of the wrong distribution")
    axes.set_title("Freedman's example")
    columns = {
        "mass of the decoy": build_proportion_column("decoy_mass_mean"),
        "mean log odds over n": lambda row: format_number(row["log_odds_mean"] / row["n"]),
    }
    return common.build_table("Freedman's counterexample", rows, columns)


def _report_dirichlet(axes: Axes, study: StudyResult, rows: pd.DataFrame) -> Table:
    def compute_coverage(row: Row, n: int) -> float:
        truth = common.get_truth_settings(study, row["truth"], "beta_sample")
        if not (truth and study.estimand and study.estimand.kind == "cdf_at"):
            return math.nan
        point = study.estimand.settings["point"]
        precision = study.methods[row["method"]].settings["precision"]
        p = float(betainc(truth["a"], truth["b"], point))
        return compute_beta_coverage(n, p, precision * point, precision * (1 - point), row["level"])

    for line_style, line in common.iterate_series(select_highest_level(rows), "method", "truth"):
        common.plot_simulated(axes, line, "coverage", linestyle="", **line_style)
        sizes = np.geomspace(line["n"].min(), line["n"].max(), 13).round().astype(int)
        exact_coverages = [compute_coverage(common.get_records(line)[0], n) for n in sizes]
        common.plot_theory(axes, sizes, exact_coverages, line_style["color"], "exact")
    common.plot_nominal_level(axes, rows)
    common.format_sample_size_axes(axes, rows, "coverage")
    axes.set_title("Dirichlet process, wrong base")
    rows = common.add_columns(rows, exact=lambda row: compute_coverage(row, row["n"]))
    columns = {
        "coverage": build_proportion_column("coverage"),
        "exact": build_exact_column("exact"),
        "bias": build_mean_column("bias"),
    }
    return common.build_table("The Dirichlet process with a wrong base measure", rows, columns)


def _report_tails(axes: Axes, study: StudyResult, rows: pd.DataFrame) -> Table:
    def get_exponent(row: Row) -> float:
        truth = common.get_truth_settings(study, row["truth"], "heavy_tail_logs")
        return truth["exponent"] if truth else math.nan

    def compute_normal_limit(row: Row) -> float:
        """Return z/√(nI), where the information is finite."""
        a = get_exponent(row)
        return (
            NormalDist().inv_cdf(row["level"]) / math.sqrt(row["n"] * compute_fisher_information(a))
            if a > 1
            else math.nan
        )

    rows = common.add_columns(
        join_sets(rows, "upper_bound", tailed="equal_tailed"),
        excess=lambda row: row["bound_mean"] - get_exponent(row),
        excess_mcse=lambda row: row["bound_mean_mcse"],
        limit=compute_normal_limit,
    )
    for line_style, line in common.iterate_series(select_highest_level(rows), "truth", "method"):
        common.plot_simulated(axes, line, "excess", linestyle="", **line_style)
        from_first = line["excess"].iloc[0] * np.sqrt(line["n"].iloc[0] / line["n"])
        common.plot_theory(
            axes, line["n"], line["limit"].fillna(from_first), line_style["color"], "rate 1/√n"
        )
    common.format_sample_size_axes(axes, rows, "upper bound − true exponent", log=True)
    axes.set_title("Heavy tails")
    columns = {
        "upper bound − truth": build_mean_column("excess"),
        "normal limit": build_exact_column("limit"),
        "its coverage": build_proportion_column("coverage"),
        "equal-tailed coverage": build_proportion_column("tailed_coverage"),
    }
    note = (
        "An equal-tailed interval cannot contain the edge value 1, where no normal limit applies."
    )
    return common.build_table("Contraction under heavy tails", rows, columns, note)
