"""The report of the study of a coin's bias being rational."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from credcov.models.rational import compute_acceptance_probability
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.studies.common.rows import select_highest_level
from credcov.studies.common.tables import Outputs, name_outputs
from credcov.studies.lectures.reports import common
from credcov.studies.lectures.reports.common import build_exact_column, build_proportion_column

_MAX_CURVE_TOSS_COUNT = 10**7  # tosses


def build_report(study: StudyResult) -> Outputs:
    """The probability of calling the bias rational, simulated and exact."""
    rows = select_highest_level(common.select_rows(study, "rational_odds"))
    if rows.empty:
        return {}
    columns = {
        "mean posterior mass": build_proportion_column("mass_mean"),
        "called rational": build_proportion_column("called_rational_mean"),
        "exact": build_exact_column("exact_mean"),
    }
    note = "The bias is called rational if the posterior mass of the fractions exceeds ½."
    table = common.build_table("Posterior odds on a rational bias", rows, columns, note)
    return name_outputs(study, table, _draw_figure(study, rows))


def _draw_figure(study: StudyResult, rows: pd.DataFrame) -> Figure:
    figure, (axes,) = style.panels(1, width=5.5, panel_height=2.5)
    for line_style, line in common.iterate_series(rows, "truth", "method"):
        first = common.get_records(line)[0]
        p, prior = study.draw(first["truth"], 1).true_value, study.methods[first["method"]].settings
        common.plot_simulated(axes, line, "called_rational_mean", linestyle="", **line_style)
        ends = np.minimum([first["n"], line["n"].max()], _MAX_CURVE_TOSS_COUNT)
        sizes = np.geomspace(ends[0], ends[1], 41).round().astype(int).tolist()
        probabilities = [compute_acceptance_probability(p, n, **prior) for n in sizes]
        common.plot_theory(axes, sizes, probabilities, line_style["color"], "exact")
    common.format_sample_size_axes(axes, rows, "P(posterior odds favour a rational p)")
    style.legend_below(figure, columns=4)
    return figure
