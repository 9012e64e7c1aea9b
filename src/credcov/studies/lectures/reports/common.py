"""The layout of the lecture studies' reports: simulated values beside their theory."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import ERRORS_NOTE, Table, format_number, format_with_error
from credcov.studies.common.axes import get_coverage_error_bars, set_sample_size_axis
from credcov.studies.common.rows import Row, select_successful_methods
from credcov.studies.common.tables import format_measure
from credcov.studies.lectures.reports.titles import describe_entries

type Column = Callable[[Row], str]

MAX_PANEL_COLUMNS = 4  # figures omit further panels; tables have every row
UNCONVERGED_NOTE = (
    "Unconverged: the proportion of runs with split R-hat above 1.05. They are all counted."
)


def select_rows(study: StudyResult, *method_kinds: str) -> pd.DataFrame:
    """Return the successful rows of `method_kinds`, with `truth_title` and `method_title`."""
    rows = select_successful_methods(study, *method_kinds).copy()  # consolidates the columns
    return rows.assign(
        truth_title=rows["truth"].map(describe_entries(study.truths)),
        method_title=rows["method"].map(describe_entries(study.methods)),
    )


def get_truth_settings(study: StudyResult, label: str, kind: str) -> Mapping[str, Any] | None:
    """Return the settings of the truth `label` if it is of this `kind`, and otherwise None."""
    return study.truths[label].settings if study.truths[label].kind == kind else None


def get_records(rows: pd.DataFrame) -> list[Row]:
    """Return `rows` as mappings, in which a missing column such as a score's is NaN."""
    records: list[dict[Any, Any]] = rows.to_dict("records")
    return [defaultdict(lambda: math.nan, row) for row in records]


def add_columns(rows: pd.DataFrame, **columns: Callable[[Row], Any]) -> pd.DataFrame:
    """Return `rows` with a further column for each function in `columns`, which takes a row."""
    return rows.assign(
        **{name: list(map(compute, get_records(rows))) for name, compute in columns.items()}
    )


def build_proportion_column(name: str) -> Column:
    """Return the formatter of a proportion or a probability, with its Monte Carlo error."""

    def format_cell(row: Row) -> str:
        error = row[f"{name}_mcse"]
        decimals = 4 if 1e-4 <= error < 1e-3 else 5 if 1e-5 <= error < 1e-4 else 3
        return format_measure(row, name, decimals)

    return format_cell


def build_mean_column(name: str) -> Column:
    """Return the formatter of any other measure, with its Monte Carlo error."""
    return lambda row: format_measure(row, name)


def build_exact_column(name: str, decimals: int = 4) -> Column:
    return lambda row: format_with_error(row[name], math.nan, decimals)


def build_table(
    caption: str, rows: pd.DataFrame, columns: Mapping[str, Column], note: str = ""
) -> Table:
    """Return a table of `rows`, whose first columns are the labels that vary."""
    keys = [
        key for key in ("truth", "method", "level", "n") if rows[key].nunique() > 1 or key == "n"
    ]
    if rows.duplicated(keys).any():
        keys.append("set")
    ordered_rows = rows.iloc[
        np.argsort(rows.groupby(["truth", "method"], sort=False).ngroup(), kind="stable")
    ]
    lines = [
        [format_number(row[key]) if key == "n" else row[key] for key in keys]
        + [format_cell(row) for format_cell in columns.values()]
        for row in get_records(ordered_rows)
    ]
    note = f"{ERRORS_NOTE} {note}".strip()
    return Table(caption, [*keys, *columns], lines, note)


def group_rows(rows: pd.DataFrame, *keys: str) -> list[tuple[str, pd.DataFrame]]:
    """Group `rows` by `keys`. A group's title has the first key, and others that vary with it."""
    label_counts = rows.groupby(keys[0])[list(keys)].nunique().max()
    shown = [keys[0], *(key for key in keys[1:] if label_counts[key] > 1)]

    def format_label(row: pd.Series) -> str:
        return "; ".join(
            f"n = {row[key]:,}" if key == "n" else row.get(f"{key}_title", row[key])
            for key in shown
        )

    return [
        (format_label(group.iloc[0]), group) for _, group in rows.groupby(list(keys), sort=False)
    ]


def iterate_series(rows: pd.DataFrame, *keys: str) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Yield the line style of each group of `group_rows`, and its rows by increasing n."""
    for index, (label, group) in enumerate(group_rows(rows, *keys)):
        yield style.series(index) | {"label": label}, group.sort_values("n", kind="stable")


def plot_simulated(
    axes: Axes, rows: pd.DataFrame, measure: str, x: Any = None, **line_style: Any
) -> None:
    """Plot `measure` against `x`, by default n, with 95% Monte Carlo limits."""
    if measure not in rows or rows[measure].isna().all():
        return
    if measure == "coverage":
        error_bars = get_coverage_error_bars(rows)
    else:
        error_bars = 1.96 * rows[f"{measure}_mcse"].to_numpy()
    line_style = {"linewidth": 0.9, "elinewidth": 0.7} | line_style
    axes.errorbar(rows["n"] if x is None else x, rows[measure], error_bars, **line_style)


def plot_theory(
    axes: Axes, x: Any, y: Any, colour: str = style.BLACK, label: str = "theory"
) -> None:
    """Plot a dashed line over the simulation. The legend shows it once, in black."""
    if np.isfinite(np.asarray(y, dtype=float)).any():
        line_style: dict[str, Any] = style.THEORY | {"color": colour, "zorder": 3}
        axes.plot(x, np.broadcast_to(y, np.shape(x)), **line_style)
        if label not in axes.get_legend_handles_labels()[1]:
            axes.plot([], [], label=label, **style.THEORY)


def add_legend(axes: Axes, **options: Any) -> None:
    """Add a legend to `axes` with each label once, if it has any."""
    handles, labels = axes.get_legend_handles_labels()
    if entries := dict(zip(labels, handles, strict=True)):
        axes.legend(entries.values(), entries, **{"fontsize": 7} | options)


def plot_nominal_level(axes: Axes, rows: pd.DataFrame) -> None:
    axes.axhline(rows["level"].max(), label="nominal level", **style.NOMINAL)


def format_sample_size_axes(
    axes: Axes, rows: pd.DataFrame, ylabel: str, *, log: bool = False
) -> None:
    """Label axes that have n on a logarithmic scale, and with `log` the measure too."""
    sizes = np.unique(rows["n"])
    set_sample_size_axis(axes)
    axes.set(ylabel=ylabel, xlim=(sizes[0] / 1.3, sizes[-1] * 1.3))
    if len(sizes) <= 5 and sizes[-1] < 10_000:
        axes.set_xticks(sizes, [f"{n:,}" for n in sizes])
    if log and axes.dataLim.y1 > 0:
        axes.set_yscale("log")
        axes.yaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
        if axes.dataLim.y1 < 1000 * axes.dataLim.y0:
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))


SELECTION_COLUMNS = {  # the columns of a study that chooses among a few models
    "mass of truth": build_proportion_column("true_mass_mean"),
    "MAP correct": build_proportion_column("map_correct_mean"),
    "coverage": build_proportion_column("coverage"),
    "size": build_mean_column("size_mean"),
    "mass of set": build_proportion_column("mass_mean"),
}
