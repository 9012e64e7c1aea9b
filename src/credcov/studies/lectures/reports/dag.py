"""The report of the study of graphical models."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from credcov.models.graphical import compute_table_posterior
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.studies.common.rows import Row, select_highest_level
from credcov.studies.common.tables import Outputs, name_outputs
from credcov.studies.lectures.dag import (
    VARIABLE_NAMES,
    compute_chain_probabilities,
    compute_collider_probabilities,
)
from credcov.studies.lectures.reports import common


def build_report(study: StudyResult) -> Outputs:
    """How often the true class is the most probable one, and how often the set contains it."""
    rows = common.select_rows(study, "dag_classes")
    if rows.empty:
        return {}
    table = common.build_table(
        "Choosing a Markov equivalence class", rows, common.SELECTION_COLUMNS
    )
    return name_outputs(study, table, _draw_figure(study, select_highest_level(rows)))


def _compute_noiseless_mass(study: StudyResult, row: Row, sizes: np.ndarray) -> list[float]:
    """Return the posterior mass of the true class if every count equalled its expectation."""
    truth = study.truths[row["truth"]]
    if truth.kind not in ("binary_chain", "binary_collider"):
        return [np.nan] * len(sizes)
    cells = (
        compute_chain_probabilities
        if truth.kind == "binary_chain"
        else compute_collider_probabilities
    )(**truth.settings)
    graph, prior = study.draw(row["truth"], 1).true_value, study.methods[row["method"]].settings
    posteriors = [compute_table_posterior(n * cells, VARIABLE_NAMES, **prior) for n in sizes]
    return [posterior.mass[posterior.graphs.index(graph)] for posterior in posteriors]


def _draw_figure(study: StudyResult, rows: pd.DataFrame) -> Figure:
    figure, (mass, accuracy, coverage) = style.panels(3)
    sizes = np.geomspace(rows["n"].min(), rows["n"].max(), 60)
    for line_style, line in common.iterate_series(rows, "truth", "method"):
        common.plot_simulated(mass, line, "true_mass_mean", **line_style)
        noiseless = _compute_noiseless_mass(study, common.get_records(line)[0], sizes)
        common.plot_theory(
            mass, sizes, noiseless, line_style["color"], "posterior at the expected counts"
        )
        common.plot_simulated(accuracy, line, "map_correct_mean", **line_style)
        common.plot_simulated(coverage, line, "coverage", **line_style)
    common.plot_nominal_level(coverage, rows)
    common.format_sample_size_axes(mass, rows, "mean mass of the true class")
    common.format_sample_size_axes(accuracy, rows, "P(true class is most probable)")
    common.format_sample_size_axes(coverage, rows, "coverage of the credible set")
    style.legend_below(figure, columns=2)
    return figure
