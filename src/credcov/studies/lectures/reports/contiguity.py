"""The report of the study of remote contiguity in the normal and the sequence model."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from credcov.models.checks import Floats
from credcov.models.contiguity import bound_coverage, compute_normal_ratio
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.studies.common.rows import Row, select_highest_level
from credcov.studies.common.tables import Outputs, name_outputs
from credcov.studies.lectures.reports import common, coverage_bounds
from credcov.studies.lectures.reports.common import build_exact_column

_NORMAL_QUANTILES = ndtri((np.arange(20_000) + 0.5) / 20_000)
_TRUTH_KINDS = {"contiguity_normal": "normal_sample", "contiguity_sequence": "gaussian_sequence"}
_RISING_LEVELS = {"contiguity_normal": "1 − 1/n", "contiguity_sequence": "1 − exp(−Cn·rate²)"}


def build_report(study: StudyResult) -> Outputs:
    """The local likelihood ratio's rate, and its bound on coverage beside the real coverage."""
    rows = common.select_rows(study, *_TRUTH_KINDS)
    if "log_ratio_mean" not in rows or rows.empty:
        return {}
    rows = common.add_columns(rows, kind=lambda row: study.methods[row["method"]].kind)
    rows = rows[[_is_well_specified(study, row) for row in common.get_records(rows)]]
    if rows.empty:
        return {}
    rows = common.add_columns(
        coverage_bounds.add_bounds(study, rows),
        theory=lambda row: _compute_theory(study, row),
        exact_bound=lambda row: _compute_exact_bound(study, row),
    )
    columns = coverage_bounds.COLUMNS | {
        "exact bound": build_exact_column("exact_bound", 3),
        "theory of log L": build_exact_column("theory", 3),
    }
    note = (
        f"{coverage_bounds.NOTE} The theory is the exact mean in the normal model, and Jensen's "
        "lower bound −nr²/2 in the sequence model."
    )
    table = common.build_table(
        "Remote contiguity and the coverage that it guarantees", rows, columns, note
    )
    return name_outputs(study, table, _draw_figure(select_highest_level(rows)))


def _is_well_specified(study: StudyResult, row: Row) -> bool:
    """Return whether the truth is in the method's model, which the likelihood ratio assumes."""
    truth = study.truths[row["truth"]]
    return truth.kind == _TRUTH_KINDS[row["kind"]] and truth.settings.get("sd", 1) == 1


def _compute_normal_log_ratios(study: StudyResult, row: Row) -> Floats:
    """Return log L at equally likely values of the sample mean."""
    true_mean, n = study.truths[row["truth"]].settings["mean"], row["n"]
    prior_sd = study.methods[row["method"]].settings["prior_sd"]
    sample_means = true_mean + _NORMAL_QUANTILES / math.sqrt(n)
    ratio = compute_normal_ratio(sample_means, true_mean, n, prior_sd, row["enlargement_mean"])
    return np.asarray(ratio.log_ratio)


def _compute_theory(study: StudyResult, row: Row) -> float:
    if row["kind"] == "contiguity_normal":
        return float(_compute_normal_log_ratios(study, row).mean())
    return -row["n"] * row["enlargement_mean"] ** 2 / 2


def _compute_exact_bound(study: StudyResult, row: Row) -> float:
    if row["kind"] != "contiguity_normal":
        return math.nan
    return bound_coverage(_compute_normal_log_ratios(study, row), row["log_relative_mass"]).value


def _draw_figure(rows: pd.DataFrame) -> Figure:
    models = list(rows.groupby("kind", sort=False))
    figure, grid = style.create_subplots(len(models), 3, panel_height=2.3)
    series = list(common.iterate_series(rows, "method", "truth"))
    for (kind, model), (ratio_axes, fixed_axes, rising_axes) in zip(models, grid, strict=True):
        for line_style, line in series:
            if line["kind"].iloc[0] == kind:
                _plot_ratio(ratio_axes, line.drop_duplicates("n"), line_style)
                for axes, name in ((fixed_axes, "fixed_level"), (rising_axes, "rising_level")):
                    sets = line[line["set"] == name]
                    coverage_bounds.plot_coverage_and_bound(axes, sets, line_style["color"])
                    common.plot_theory(
                        axes, sets["n"], sets["exact_bound"], line_style["color"], "exact"
                    )
        is_normal = kind == "contiguity_normal"
        common.format_sample_size_axes(ratio_axes, model, "mean of −log L", log=not is_normal)
        model_name = "Normal" if is_normal else "Sequence"
        ratio_axes.set_title(f"{model_name} model: ratio L of\nlocal prior predictive to truth")
        levels = f"{rows['level'].max():g}", _RISING_LEVELS[str(kind)]
        for axes, level in zip((fixed_axes, rising_axes), levels, strict=True):
            common.format_sample_size_axes(axes, model, "coverage")
            axes.set(title=f"Level {level},\nenlarged by r", ylim=(-0.04, 1.04))
    style.legend_below(figure, columns=3)
    return figure


def _plot_ratio(axes: Axes, rows: pd.DataFrame, line_style: Mapping[str, Any]) -> None:
    negated = rows.assign(log_ratio_mean=-rows["log_ratio_mean"])
    common.plot_simulated(axes, negated, "log_ratio_mean", linestyle="", **line_style)
    if rows["kind"].iloc[0] == "contiguity_normal":
        common.plot_theory(axes, rows["n"], -rows["theory"], line_style["color"], "exact")
    else:
        axes.plot(rows["n"], -rows["theory"], "-.", color=line_style["color"], linewidth=1)
        axes.plot([], [], "-.", color=style.BLACK, linewidth=1, label="upper limit nr²/2")
