"""Everything that tables, figures and the page show of a study."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class SearchSummary:
    """The searches of a study. In each table, the column `search` numbers them.

    Attributes
    ----------
    settings, log_scale_settings
        The names of the searched settings, which are columns of each table.
    target
        The coverage to solve for, or None in a search for the lowest coverage.
    outcomes, points
        The rows of search.csv and search_points.csv.
    surface
        The fitted `coverage` on a grid of two settings, or else on a slice along each setting,
        which the column `varied` names. It is empty if there is a `target`.
    """

    settings: tuple[str, ...]
    log_scale_settings: tuple[str, ...]
    target: float | None
    outcomes: pd.DataFrame
    points: pd.DataFrame
    surface: pd.DataFrame


@dataclass(frozen=True)
class StudySummary:
    """The aggregated results of a study, or of a table given to `summarise`.

    Attributes
    ----------
    summary, paired, calibration
        The rows of the CSV files of these names. `parameter` is null for a scalar true value.
    problems
        One row per cell and distinct message: `CELL_KEY`, `status` (that of the failure, or
        "warning"), `message`, `count` and `first_replicate`, and the cell's `replicates` and
        `failed`.
    text_counts
        One row per summary row, text output and value: `ROW_KEY`, `output`, `value`, `count`.
    outputs
        The numeric extra outputs. `summary` has `<name>_mean`, `_sd`, `_mean_mcse` and
        `_missing`, the number of successful replicates in which the output is NaN.
    truth_factors, method_factors
        The columns of `summary` that hold grid settings.
    truth_names, method_names
        For each label, the name of the entry before its grid was expanded.
    is_sequential
        Whether the verdicts and confidence limits are those that hold under a stopping rule.
    search
        The study's searches. `summary` then describes the replicates that confirm them.
    """

    summary: pd.DataFrame
    paired: pd.DataFrame = field(default_factory=pd.DataFrame)
    calibration: pd.DataFrame = field(default_factory=pd.DataFrame)
    problems: pd.DataFrame = field(default_factory=pd.DataFrame)
    text_counts: pd.DataFrame = field(default_factory=pd.DataFrame)
    outputs: tuple[str, ...] = ()
    truth_factors: tuple[str, ...] = ()
    method_factors: tuple[str, ...] = ()
    truth_names: frozendict[str, str] = frozendict()
    method_names: frozendict[str, str] = frozendict()
    is_sequential: bool = False
    search: SearchSummary | None = None
