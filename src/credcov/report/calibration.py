"""The tables and figures of a study whose methods return posterior draws."""

import itertools
import textwrap
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from scipy import stats

from credcov.measures.calibration import FIXED_TRUTH, MISCALIBRATED, RANDOM_TRUTH, extract_ranks
from credcov.measures.rank_test import compute_rank_band, count_ranks_below
from credcov.measures.study_summary import StudySummary
from credcov.measures.verdicts import FAMILY_ERROR
from credcov.report.tables import MISSING, Table
from credcov.simulation.posterior import INTERVAL_SET_NAME, TEST_QUANTITY_SET_NAME
lazy from credcov.report import style
lazy from credcov.report.set_plots import ReadReplicates

MAX_FIGURE_COUNT = 6  # of one kind
MAX_METHOD_COUNT = 5  # in a figure
MAX_PARAMETER_COUNT = 5  # in a figure
_MAX_BIN_COUNT = 20
_MIN_SHOWN_P_VALUE = 1e-6

_QUESTIONS = {
    RANDOM_TRUTH: "The true values vary between replicates. If they come from the prior that the "
    "method uses, miscalibration means an error in the computation or the model.",
    FIXED_TRUTH: "At least one true value is fixed. Miscalibration then means that credible sets "
    "are not confidence sets at this truth, which a correct computation does not rule out.",
}

type ReadColumns = Callable[[pd.Series, list[str]], dict[str, np.ndarray]]


def build_calibration_tables(study_summary: StudySummary) -> dict[str, Table]:
    """Return a table of rank tests for random truths, and one for fixed truths."""
    calibration = study_summary.calibration
    if calibration.empty:
        return {}
    titles = {
        RANDOM_TRUTH: ("calibration", "Simulation-based calibration"),
        FIXED_TRUTH: ("calibration_fixed_truth", "Calibration at a fixed truth"),
    }
    return {
        name: _build_table(caption, rows)
        for question, (name, caption) in titles.items()
        if len(rows := calibration[calibration["question"] == question])
    }


def plan_calibration_figures(
    study_summary: StudySummary, read_replicates: ReadReplicates
) -> dict[str, Callable[[], Figure]]:
    """Return a function that draws each figure, by name. A figure shows one truth and n."""
    if study_summary.calibration.empty:
        return {}
    read_columns = partial(_read_columns, study_summary.summary, read_replicates)
    pages = list(itertools.islice(_split_pages(study_summary.calibration), MAX_FIGURE_COUNT))
    return {
        name if number == 1 else f"{name}_{number}": partial(draw, rows, read_columns)
        for name, draw in (
            ("rank_ecdf", _draw_rank_ecdfs),
            ("rank_histogram", _draw_rank_histograms),
            ("coverage_by_level", _draw_coverage_by_level),
        )
        for number, rows in enumerate(pages, start=1)
    }


def _build_table(caption: str, rows: pd.DataFrame) -> Table:
    columns = {
        "truth": rows["truth"],
        "n": rows["n"].map("{:,}".format),
        "method": _label_posteriors(rows),
        "parameter": rows["parameter"],
        "ranks": rows["ranks"].map("{:,}".format),
        "low ESS": rows["low_ess"].map("{:,}".format),
        "p-value": rows["p_value"].map(_format_p_value),
        "verdict": rows["verdict"],
        "diagnosis": rows["diagnosis"],
    }
    table = pd.DataFrame(columns).dropna(axis="columns", how="all").astype(object).fillna(MISSING)
    note = (
        f"{_QUESTIONS[rows['question'].iloc[0]]} Verdicts are exact tests of uniform ranks, with "
        f"Holm's correction for the number of tests, at {FAMILY_ERROR:.0%}. Low ESS counts the "
        "fits that were ranked among fewer draws, for lack of effective draws; they weaken the "
        "test but do not bias it."
    )
    return Table(caption, list(table.columns), table.to_numpy().tolist(), note)


def _label_posteriors(rows: pd.DataFrame) -> pd.Series:
    """Return each row's method, with the name of the posterior if the method returns several."""
    names = rows["set"].str.replace(
        f"_?({INTERVAL_SET_NAME}|{TEST_QUANTITY_SET_NAME})$", "", regex=True
    )
    return rows["method"].where(names == "", rows["method"] + ", " + names)


def _format_p_value(p_value: float) -> str:
    if p_value < _MIN_SHOWN_P_VALUE:
        return "< 10⁻⁶"
    return np.format_float_positional(p_value, precision=2, fractional=False, trim="-")


def _split_pages(calibration: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield the rows of each figure, random truths first."""
    calibration = calibration.assign(
        parameter=calibration["parameter"].astype(object).fillna(""),
        label=_label_posteriors(calibration),
    )
    calibration = calibration.sort_values(
        "question", key=lambda questions: questions == FIXED_TRUTH, kind="stable"
    )
    for _, rows in calibration.groupby(["truth", "n"], sort=False):
        for methods in itertools.batched(rows["label"].unique(), MAX_METHOD_COUNT, strict=False):
            yield rows[rows["label"].isin(methods)]


def _select_parameters(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the least calibrated parameters, with one element of each array before a second."""
    p_values = rows.groupby("parameter", sort=False)["p_value"].min().sort_values(kind="stable")
    element_order = p_values.groupby(p_values.index.str.split("[").str[0]).cumcount()
    selected = element_order.sort_values(kind="stable").index[:MAX_PARAMETER_COUNT]
    return rows[rows["parameter"].isin(selected)]


def _read_columns(
    summary: pd.DataFrame, read_replicates: ReadReplicates, row: pd.Series, names: list[str]
) -> dict[str, np.ndarray]:
    """Read the outputs `names` for one row of the calibration table, at one level."""
    where = {
        key: row[key] for key in ("truth", "n", "method", "parameter", "set") if row[key] != ""
    }
    level = summary.loc[summary["method"] == row["method"], "level"].iloc[0]
    frame = read_replicates([*names, "parameter"], **where, level=level)
    frame = frame[frame["parameter"].astype(object).fillna("") == row["parameter"]]
    return {name: frame[name].to_numpy(dtype=float, na_value=np.nan) for name in names}


def _draw_rank_ecdfs(rows: pd.DataFrame, read_columns: ReadColumns) -> Figure:
    def draw_panel(axes: Axes, ranks: np.ndarray, max_rank: int, colour: str) -> None:
        grid = np.linspace(0, 1, max_rank + 2)
        band = compute_rank_band(len(ranks), max_rank)
        lower, upper, difference = (
            np.r_[0, counts / len(ranks), 1] - grid
            for counts in (band.lower, band.upper, count_ranks_below(ranks, max_rank))
        )
        axes.fill_between(grid, lower, upper, **_get_band_style())
        axes.plot(grid, difference, color=colour)

    caption = (
        "The empirical distribution function of the ranks minus the uniform one. Uniform ranks "
        "stay wholly inside the grey band with probability 95%. A posterior that is too narrow "
        "gives a peak and then a trough; one that is biased up, a single peak."
    )
    return _draw_rank_panels(rows, read_columns, draw_panel, "ECDF difference", caption)


def _draw_rank_histograms(rows: pd.DataFrame, read_columns: ReadColumns) -> Figure:
    def draw_panel(axes: Axes, ranks: np.ndarray, max_rank: int, colour: str) -> None:
        bin_count = min(max_rank + 1, _MAX_BIN_COUNT if len(ranks) >= 200 else _MAX_BIN_COUNT // 2)
        edges = np.rint(np.linspace(0, max_rank + 1, bin_count + 1))
        probabilities = np.diff(edges) / (max_rank + 1)
        lower, upper, density = (
            counts / (len(ranks) * probabilities)
            for counts in (
                *stats.binom.interval(0.99, len(ranks), probabilities),
                np.histogram(ranks, edges)[0],
            )
        )
        edges /= max_rank + 1
        axes.stairs(upper, edges, baseline=lower, fill=True, **_get_band_style())
        axes.stairs(density, edges, color=colour, linewidth=1.2)

    caption = (
        "Histograms of the ranks. Under uniform ranks each bar ends in the grey band with "
        "probability 99%. A posterior that is too narrow gives a U; one that is too wide, a hump."
    )
    return _draw_rank_panels(rows, read_columns, draw_panel, "density", caption)


def _draw_rank_panels(
    rows: pd.DataFrame,
    read_columns: ReadColumns,
    draw_panel: Callable[[Axes, np.ndarray, int, str], None],
    y_label: str,
    caption: str,
) -> Figure:
    """Draw a row of panels for each method, with a column for each selected parameter."""
    shown = _select_parameters(rows)
    methods, parameters = list(shown["label"].unique()), list(shown["parameter"].unique())
    width = min(style.PAGE_WIDTH, 2.2 + 1.6 * len(parameters))
    with style.use_style():
        figure, grid = style.create_subplots(
            len(methods),
            len(parameters),
            width=width,
            panel_height=1.3 if len(methods) > 1 else 1.9,
            sharex=True,
            sharey="row",
        )
        for _, row in shown.iterrows():
            axes = grid[methods.index(row["label"]), parameters.index(row["parameter"])]
            is_miscalibrated = row["verdict"] == MISCALIBRATED
            colour = style.VERMILION if is_miscalibrated else style.BLUE
            draw_panel(axes, *extract_ranks(read_columns(row, ["rank", "max_rank"])), colour)
            axes.plot([], [], color=colour, label=row["verdict"])
            axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        for axes, parameter in zip(grid[0], parameters, strict=True):
            axes.set_title(_wrap_label(parameter, 18))
        for axes, method in zip(grid[:, 0], methods, strict=True):
            axes.set_ylabel(_wrap_label(method, 20))
        for axes in grid[-1]:
            axes.set_xlabel("fractional rank")
        figure.supylabel(y_label)
        return _finish_figure(figure, rows, shown, caption)


def _draw_coverage_by_level(rows: pd.DataFrame, read_columns: ReadColumns) -> Figure:
    shown = _select_parameters(rows[rows["set"].str.endswith(INTERVAL_SET_NAME)])
    methods, parameters = list(rows["label"].unique()), list(shown["parameter"].unique())
    levels = np.linspace(0.01, 0.99, 99)
    with style.use_style():
        column_count = 2 if len(parameters) == 4 else 3
        figure, panels = style.panels(len(parameters), column_count, sharex=True, sharey=True)
        for axes, parameter in zip(panels, parameters, strict=True):
            panel_rows = shown[shown["parameter"] == parameter]
            for _, row in panel_rows.iterrows():
                covering_levels = read_columns(row, ["covering_level"])["covering_level"]
                coverage = np.mean(covering_levels[:, None] <= levels, axis=0)
                line_style = style.series(methods.index(row["label"]))
                label = _wrap_label(row["label"], 30)
                axes.plot(levels, coverage, markevery=(4, 10), label=label, **line_style)
            replicate_count = panel_rows["replicates"].min()
            lower, upper = stats.binom.interval(0.95, replicate_count, levels)
            axes.fill_between(
                levels, lower / replicate_count, upper / replicate_count, **_get_band_style()
            )
            axes.plot([0, 1], [0, 1], **style.NOMINAL)
            axes.set(title=_wrap_label(parameter, 30), xlabel="nominal level")
        for axes in panels[::column_count]:
            axes.set_ylabel("coverage")
        caption = (
            "Coverage of the equal-tailed interval at every level. The grey band is the pointwise "
            "95% range of an interval that has its nominal coverage."
        )
        return _finish_figure(figure, rows, shown, caption)


def _finish_figure(
    figure: style.StyledFigure, rows: pd.DataFrame, shown: pd.DataFrame, caption: str
) -> Figure:
    first = rows.iloc[0]
    title = f"{first['truth']}, n = {first['n']:,} ({first['question']})"
    figure.suptitle(_wrap_label(title, int(13 * figure.get_figwidth())))
    style.legend_below(figure, columns=3)
    figure.caption = f"{caption} {_QUESTIONS[first['question']]}"
    if rows["parameter"].nunique() > MAX_PARAMETER_COUNT:
        figure.caption += (
            f" The figure shows the {shown['parameter'].nunique()} parameters with the smallest "
            "p-values, taking one element of each array first."
        )
    return figure


def _get_band_style() -> dict[str, Any]:
    return {"color": style.GREY, "alpha": 0.25, "linewidth": 0}


def _wrap_label(label: str, width: int) -> str:
    return style.escape_label(textwrap.fill(label, width, max_lines=3, placeholder="…"))
