"""Error and radius against the minimax rate, and the coverage of each inflation."""

import pandas as pd
from matplotlib.figure import Figure

from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import ERRORS_NOTE, Table, format_number
from credcov.studies.common.axes import get_coverage_error_bars, set_log_scale
from credcov.studies.common.rows import join_sets, select_highest_level, select_successful
from credcov.studies.common.tables import Outputs, format_measure, name_outputs
from credcov.studies.ebdnn.tables import format_slope

_INFLATED = {"l2_sqrt_log": "× √log n", "l2_log": "× log n", "l2_log_cubed": "× log³n"}
_COVERAGES = {"plain": "coverage"} | {v: f"{k}_coverage" for k, v in _INFLATED.items()}
_MEASURES = {"L2 error": "error_mean", "radius": "size_mean"}
_MAX_PANEL_COUNT = 4


def report_rates(study: StudyResult) -> Outputs:
    """The contraction rate and the coverage of Theorems 6.2.8 and 6.2.10."""
    exponents = {
        label: -settings["smoothness"] / (2 * settings["smoothness"] + settings["dimension"])
        for label, truth in study.truths.items()
        if truth.kind == "sobolev_series" and (settings := truth.settings)
    }
    summary = select_highest_level(study.summary)
    rows = join_sets(summary, "l2", **{name: name for name in _INFLATED}).copy()  # defragments
    rows = select_successful(rows).dropna(subset="l2_log_cubed_coverage")
    rows = rows.assign(exponent=rows["truth"].map(exponents)).dropna(subset="exponent")
    if rows.empty:
        return {}
    slopes = {"slopes": _build_slope_table(rows)}
    return name_outputs(study, _build_table(rows), _plot_rates(rows)) | slopes


def _build_table(rows: pd.DataFrame) -> Table:
    lines = [
        [
            row["truth"],
            format_number(row["n"]),
            format_number(row["splines_mean"]),
            format_number(row["nonzero_mean"]),
        ]
        + [format_measure(row, column, 4) for column in _MEASURES.values()]
        + [format_measure(row, column, 2) for column in _COVERAGES.values()]
        for row in rows.to_dict("records")
    ]
    header = ["truth", "n", "splines", "non-zero weights", *_MEASURES, *_COVERAGES]
    note = f"{ERRORS_NOTE} The last four columns are the coverage of the L2 ball at each inflation."
    return Table("The posterior on a spline network", header, lines, note)


def _build_slope_table(rows: pd.DataFrame) -> Table:
    lines = [
        [
            truth,
            f"{group['exponent'].iloc[0]:.3f}",
            *(format_slope(group, c) for c in _MEASURES.values()),
        ]
        for (truth, _), group in rows.groupby(["truth", "method"], sort=False)
    ]
    return Table(
        "Slopes against n on logarithmic scales",
        ["truth", "theory", *_MEASURES],
        lines,
        ERRORS_NOTE,
    )


def _plot_rates(rows: pd.DataFrame) -> Figure:
    panels = list(rows.groupby(["truth", "method"], sort=False))[:_MAX_PANEL_COUNT]
    figure, grid = style.create_subplots(
        2, len(panels), panel_height=1.9, sharex="col", sharey="row"
    )
    for ((truth, _), unsorted), (sizes, coverage) in zip(panels, grid.T, strict=True):
        group = unsorted.sort_values("n")
        for index, (label, column) in enumerate(_MEASURES.items()):
            sizes.plot(group["n"], group[column], label=label, **style.series(index))
        rate = group["n"] ** group["exponent"]
        sizes.plot(group["n"], rate, label=r"minimax rate $n^{-\beta/(2\beta+d)}$", **style.THEORY)
        sizes.set(title=style.escape_label(truth), xscale="log")
        set_log_scale(sizes, "y")
        for index, (label, column) in enumerate(_COVERAGES.items()):
            # Side by side, so that equal coverages do not hide each other.
            x = group["n"] * 1.12 ** (index - 1.5)
            error_bars = get_coverage_error_bars(group, column)
            line_style = style.series(index + 2) | {"linewidth": 0.8}
            coverage.errorbar(x, group[column], error_bars, label=f"ball, {label}", **line_style)
        coverage.axhline(group["level"].max(), label="nominal level", **style.NOMINAL)
        coverage.set(xlabel="n", ylim=(-0.05, 1.05))
    figure.suptitle("The posterior on a spline network, for truths of smoothness β in d inputs")
    grid[0, 0].set_ylabel("L2 distance")
    grid[1, 0].set_ylabel("coverage")
    style.legend_below(figure)
    return figure
