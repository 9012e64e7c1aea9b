"""The coverage that the simulated local likelihood ratios guarantee, for tables and figures."""

import math

import pandas as pd
from matplotlib.axes import Axes

from credcov.models.contiguity import bound_coverage, compute_log_sufficient_mass
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.studies.lectures.reports import common

COLUMNS = {
    "log b": common.build_exact_column("log_prior_mass_mean", 2),
    "mean log L": common.build_mean_column("log_ratio_mean"),
    "log a": common.build_exact_column("log_excluded_mass_mean", 2),
    "sufficient log a": common.build_exact_column("log_sufficient_mass", 2),
    "coverage": common.build_proportion_column("coverage"),
    "bound": common.build_proportion_column("bound"),
}
NOTE = (
    "A credible set of level 1 − a is enlarged by the radius r of a ball around the truth, which "
    "has prior mass b. L is the likelihood ratio of that ball's prior predictive to the truth. The "
    "bound on coverage follows from a, b and L alone, and reaches the study's level at the "
    "sufficient a."
)


def add_bounds(study: StudyResult, rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with each set's bound on coverage, and the log a that would be sufficient."""
    rows = rows.assign(
        log_relative_mass=rows["log_excluded_mass_mean"] - rows["log_prior_mass_mean"]
    )
    values = []
    for row in common.get_records(rows):
        keys = {key: row[key] for key in ("truth", "n", "method", "level", "set")}
        log_ratios = study.replicates(["log_ratio"], **keys)["log_ratio"]
        if log_ratios.isna().any():  # a bound from the other replicates alone would be biased
            values.append((math.nan,) * 3)
            continue
        sufficient = row["log_prior_mass_mean"] + compute_log_sufficient_mass(
            log_ratios, row["level"]
        )
        values.append((*bound_coverage(log_ratios, row["log_relative_mass"]), sufficient))
    return rows.join(
        pd.DataFrame(values, rows.index, ["bound", "bound_mcse", "log_sufficient_mass"])
    )


def plot_coverage_and_bound(axes: Axes, rows: pd.DataFrame, colour: str) -> None:
    """Plot the coverage with filled markers and its bound with open markers, against n."""
    for measure, label, line_style in (
        ("coverage", "real coverage", {"marker": "o"}),
        (
            "bound",
            "guaranteed coverage",
            {"marker": "v", "markersize": 5.5, "fillstyle": "none", "linewidth": 0.4},
        ),
    ):
        common.plot_simulated(axes, rows, measure, color=colour, **line_style)
        axes.plot([], [], color=style.BLACK, label=label, **line_style)
