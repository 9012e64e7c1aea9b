"""The report of the Bayes-factor test for a Markov chain."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from credcov.models.markov import compute_pair_probabilities
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import MISSING
from credcov.studies.common.rows import Row, select_highest_level
from credcov.studies.common.tables import Outputs, name_outputs
from credcov.studies.lectures.reports import common
from credcov.studies.lectures.reports.common import build_exact_column, build_proportion_column

_RULES = {"accept_by_factor_mean": "Bayes factor > 1", "accept_by_mass_mean": "posterior mass > ½"}


def build_report(study: StudyResult) -> Outputs:
    """How often each rule accepts the hypothesis, over the decision that is right."""
    rows = select_highest_level(common.select_rows(study, "markov_fit"))
    if rows.empty:
        return {}

    def get_stay(row: Row) -> float:
        truth = common.get_truth_settings(study, row["truth"], "sticky_chain")
        return truth["stay"] if truth else math.nan

    def classify_hypothesis(row: Row) -> str:
        if math.isnan(row["stay"]):
            return MISSING
        margin = _compute_margin(study, row["method"], row["stay"])
        return "boundary" if abs(margin) < 1e-9 else "true" if margin > 0 else "false"

    rows = common.add_columns(rows, stay=get_stay)
    columns = {
        "hypothesis": classify_hypothesis,
        "prior mass": build_exact_column("prior_mass_mean", 5),
        "posterior mass": build_proportion_column("mass_mean"),
        **{rule: build_proportion_column(measure) for measure, rule in _RULES.items()},
    }
    note = "The last two columns are the proportions of replicates that accept the hypothesis."
    table = common.build_table("A test of fit for a Markov chain", rows, columns, note)
    return name_outputs(study, table, _draw_figure(study, rows))


def _compute_margin(study: StudyResult, method: str, stay: float) -> float:
    """Return ε − max |J − J₀| for the chain with this `stay`; it is positive under H₀."""
    settings = study.methods[method].settings
    target = compute_pair_probabilities(settings["hypothesis"])
    chain = np.where(np.eye(len(target)), stay, (1 - stay) / (len(target) - 1))
    return settings["tolerance"] - np.abs(chain / len(target) - target).max()


def _draw_figure(study: StudyResult, rows: pd.DataFrame) -> Figure:
    figure, all_axes = style.panels(2, sharey=True)
    rows = rows.dropna(subset="stay").sort_values(["n", "stay"])
    for axes, (measure, rule) in zip(all_axes, _RULES.items(), strict=True):
        for line_style, line in common.iterate_series(rows, "n", "method"):
            common.plot_simulated(axes, line, measure, line["stay"], **line_style)
        for method in rows["method"].unique():
            stays = np.linspace(rows["stay"].min(), rows["stay"].max(), 500)
            is_true = [float(_compute_margin(study, method, stay) > 0) for stay in stays]
            common.plot_theory(axes, stays, is_true, label="correct decision")
        axes.set(title=f"accept if {rule}", xlabel="true probability of staying in a state")
    all_axes[0].set_ylabel("P(hypothesis accepted)")
    style.legend_below(figure)
    return figure
