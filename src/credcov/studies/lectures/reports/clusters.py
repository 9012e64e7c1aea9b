"""The report of the study of the number of mixture components."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from credcov.models.clusters import compute_bin_probabilities, compute_limiting_count
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.studies.common.rows import Row, select_highest_level
from credcov.studies.common.tables import Outputs, name_outputs
from credcov.studies.lectures.clusters import COMPONENT_COUNTS
from credcov.studies.lectures.reports import common
from credcov.studies.lectures.reports.common import build_exact_column

_MAX_PANEL_COUNT = 12


def build_report(study: StudyResult) -> Outputs:
    """The mean posterior of the number of components against n, beside its limit."""
    rows = common.select_rows(study, "cluster_count")
    if rows.empty:
        return {}
    rows = common.add_columns(rows, limit=lambda row: _compute_limit(study, row))
    note = (
        "The limit is the M of the state that is nearest the truth in Kullback-Leibler divergence."
    )
    columns = common.SELECTION_COLUMNS | {"limit of M": build_exact_column("limit", 0)}
    table = common.build_table("The number M of mixture components", rows, columns, note)
    return name_outputs(study, table, _draw_figure(study, select_highest_level(rows)))


def _compute_limit(study: StudyResult, row: Row) -> float:
    if not (truth := common.get_truth_settings(study, row["truth"], "normal_clusters")):
        return math.nan
    components = compute_bin_probabilities(np.array(truth["means"]), truth["sd"])
    return compute_limiting_count(np.average(components, axis=0, weights=truth["weights"]))


def _draw_figure(study: StudyResult, rows: pd.DataFrame) -> Figure:
    panels = common.group_rows(rows, "truth", "method")[:_MAX_PANEL_COUNT]
    figure, all_axes = style.panels(len(panels), 5, width=style.PAGE_WIDTH, sharey=True)
    for axes, (title, panel) in zip(all_axes, panels, strict=True):
        panel = panel.sort_values("n")
        positions, bottom = np.arange(len(panel) + 1), np.zeros(len(panel))
        for m, colour in zip(COMPONENT_COUNTS, style.COLOURS, strict=False):
            mass = panel[f"mass_{m}_mean"].to_numpy()
            axes.bar(
                positions[:-1],
                mass,
                bottom=bottom,
                color=colour,
                label=f"{m} component" + ("s" if m > 1 else ""),
            )
            bottom = bottom + mass
            if m == panel["limit"].iloc[0]:
                axes.bar(positions[-1], 1, color=colour, edgecolor=style.BLACK, linestyle="--")
        axes.set_xticks(positions, [*map(str, panel["n"]), "∞"])
        true_count = study.draw(panel["truth"].iloc[0], 1).true_value
        axes.set(title=f"{title}\n(true number {true_count})", xlabel="n", ylim=(0, 1))
    all_axes[0].set_ylabel("mean posterior mass")
    all_axes[-1].plot([], [], label="limit in theory", **style.THEORY)
    style.legend_below(figure, columns=5)
    return figure
