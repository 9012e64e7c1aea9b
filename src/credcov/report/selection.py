"""One measure's values over a study's design: the input of figures and side-by-side tables."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import replace
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from credcov.core.errors import InputError
from credcov.measures.estimators import Z_95
from credcov.measures.performance import POWER, REJECTION_RATE, TYPE_I_ERROR
from credcov.measures.registry import Measure, compute_significance_level, get_measure
from credcov.measures.study_summary import StudySummary
from credcov.report.design import (
    Factor,
    collapse_repeats,
    describe_row,
    encode_factors,
    expand_keys,
    format_name,
    format_names,
    group_rows,
)

# With more methods than colours, the settings of a method's grid become factors.
_MAX_METHOD_COUNT = 7
_REJECTION_TYPES = {"type_i_error": TYPE_I_ERROR, "power": POWER}
_VERDICT_COLUMNS = {"coverage": "verdict", "rejection_rate": "rejection_verdict"}


@dataclass(frozen=True)
class Series:
    """One of the rivals that share a panel or stand side by side: a method, or one of its sets.

    The indices depend on the whole study and not on the selection, so a method keeps its colour.
    """

    label: str
    colour_index: int
    variant_index: int


@dataclass(frozen=True)
class Selection:
    """The rows of a summary that have a value of `measure`.

    Attributes
    ----------
    values
        Indexed like the summary: `value`, `mcse`, the 95% limits `lower` and `upper`, the ideal
        value `target`, and `verdict`.
    keys
        The same rows' keys, other than the method and set.
    factors, constants
        The columns of `keys` that vary, and those that do not.
    series, series_codes
        The rivals, and each row's index among them.
    notes
        Sentences about the rows that have no value.
    """

    measure: Measure
    values: pd.DataFrame
    keys: pd.DataFrame
    factors: list[Factor]
    constants: list[Factor]
    series: list[Series]
    series_codes: np.ndarray
    notes: list[str]

    def __len__(self) -> int:
        return len(self.values)

    @property
    def value_array(self) -> np.ndarray:
        return self.values["value"].to_numpy()

    @property
    def series_factor(self) -> Factor:
        return Factor("method", self.series_codes, [series.label for series in self.series])

    def count_groups(self, factors: Sequence[Factor]) -> int:
        return len(group_rows(factors, len(self))[0])

    def get_factors(self, *names: str) -> list[Factor]:
        """Return those of the named factors that vary."""
        return [factor for factor in self.factors if factor.name in names]

    def exclude_factors(self, excluded: Sequence[Factor]) -> list[Factor]:
        names = {factor.name for factor in excluded}
        return [factor for factor in self.factors if factor.name not in names]

    def describe_constants(self) -> str:
        """Return the keys that all rows share, as in " (normal, n = 100)", or ""."""
        text = describe_row(self.constants, 0)
        return text and f" ({text})"


def select_measure(
    study_summary: StudySummary,
    name: str,
    where: Mapping[str, Any] = frozendict(),
    *,
    collapse: bool = True,
) -> Selection:
    """Return the values of the measure `name` in the rows that match `where`.

    With `collapse`, a value that is repeated for every level or set is taken once. Raise
    `InputError` if no such row has a value.
    """
    if not isinstance(name, str):
        raise InputError(f"a measure is one name, such as 'coverage'; got {name!r:.80}")
    rows = filter_rows(study_summary, where)
    if name in _REJECTION_TYPES:
        rows = rows[rows["rejection_type"] == _REJECTION_TYPES[name]]
    column = "rejection_rate" if name in _REJECTION_TYPES else name
    if column not in rows or f"{column}_mcse" not in rows:
        column = f"{name}_mean"
    if column not in rows or rows[column].isna().all():
        raise InputError(
            f"no {'selected ' if where else ''}row has the measure {name!r}; "
            f"this study has {', '.join(list_measures(study_summary.summary)) or 'none'}"
        )
    measure, present = get_measure(column), rows[rows[column].notna()]
    if column == "rejection_rate":
        types = present["rejection_type"].unique()
        label = types[0] if len(types) == 1 else REJECTION_RATE
        measure = replace(measure, label=label, target=compute_significance_level)
    summary = study_summary.summary
    expand_methods = summary["method"].nunique() > _MAX_METHOD_COUNT
    all_keys = _label_joint_rows(expand_keys(study_summary, summary, expand_methods=expand_methods))
    keys = all_keys.loc[present.index]
    if collapse and not measure.is_proportion:
        keys = collapse_repeats(keys, present[[column]])
    series, series_codes = _identify_series(keys, all_keys)
    keys = keys.drop(columns=["method", "set"], errors="ignore")
    factors = [
        replace(factor, labels=format_names(factor.labels)) if factor.name == "truth" else factor
        for factor in encode_factors(keys)
    ]
    return Selection(
        measure,
        _collect_values(present.loc[keys.index], measure),
        keys,
        [factor for factor in factors if len(factor.labels) > 1],
        [factor for factor in factors if len(factor.labels) == 1],
        series,
        series_codes,
        _describe_missing_rows(rows, column, measure.label),
    )


def list_measures(summary: pd.DataFrame) -> list[str]:
    """Return the columns of `summary` that have a Monte Carlo error and a value in some row."""
    return [
        name
        for name in summary.columns
        if f"{name}_mcse" in summary and summary[name].notna().any()
    ]


def filter_rows(study_summary: StudySummary, where: Mapping[str, Any]) -> pd.DataFrame:
    """Return the summary's rows in which each key of `where` has its value, or one of its values.

    A truth or a method is matched by its label, or by its name before the grid was expanded.
    """
    rows = summary = study_summary.summary
    if not where:
        return rows
    keys = expand_keys(study_summary, summary)
    for key, selected in where.items():
        if key not in keys:
            raise InputError(f"cannot select by {key!r}; the keys are {', '.join(keys.columns)}")
        values = list(selected) if pd.api.types.is_list_like(selected) else [selected]
        available = dict.fromkeys([*keys[key].dropna().tolist(), *summary[key].dropna().tolist()])
        if unknown := [value for value in values if value not in available]:
            listed = ", ".join(map(repr, list(available)[:20]))
            raise InputError(f"no row has {key}={unknown[0]!r}; the values include {listed}")
        rows = rows[rows[key].isin(values) | keys.loc[rows.index, key].isin(values)]
    return rows


def _collect_values(rows: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    name = measure.name
    value, mcse = rows[name].astype(float), rows[f"{name}_mcse"].astype(float)
    half_width = Z_95 * mcse.where(np.isfinite(mcse))
    lower, upper = value - half_width, value + half_width
    if f"{name}_lower" in rows:
        lower, upper = rows[f"{name}_lower"], rows[f"{name}_upper"]
    elif measure.is_proportion:
        lower, upper = lower.clip(0, 1), upper.clip(0, 1)
    target = measure.target(rows["level"]) if measure.target else np.nan
    verdict = rows[_VERDICT_COLUMNS[name]] if name in _VERDICT_COLUMNS else None
    columns = {"value": value, "mcse": mcse, "lower": lower, "upper": upper}
    return pd.DataFrame(columns | {"target": target, "verdict": verdict})


def _identify_series(keys: pd.DataFrame, all_keys: pd.DataFrame) -> tuple[list[Series], np.ndarray]:
    """Return the rivals among `keys`. A set is named only where its method has several."""
    methods = all_keys["method"].unique().tolist()
    method_labels = dict(zip(methods, format_names(list(map(str, methods))), strict=True))
    set_names = pd.Series("", index=keys.index)
    if "set" in keys:
        strata = [key for key in ("method", "parameter") if key in keys]
        set_counts = keys.groupby(strata, dropna=False)["set"].transform("nunique")
        set_names = keys["set"].where(set_counts > 1, "")
    codes, pairs = pd.MultiIndex.from_arrays([keys["method"], set_names]).factorize()
    series, series_counts = [], Counter(method for method, _ in pairs)
    for code, (method, set_name) in enumerate(pairs):
        set_index = 0
        if set_name or series_counts[method] > 1:
            own_sets = all_keys["set"][all_keys["method"] == method].unique().tolist()
            set_index = own_sets.index(keys["set"][codes == code].iloc[0])
        if len(methods) == 1:
            series.append(Series(format_name(set_name) or method_labels[method], set_index, 0))
        else:
            label = ", ".join(filter(None, [method_labels[method], format_name(set_name)]))
            series.append(Series(label, methods.index(method), set_index))
    return series, codes


def find_joint_rows(rows: pd.DataFrame) -> pd.Series:
    """Return a mask of the rows that hold the joint coverage of an array's intervals."""
    if "set" not in rows or "parameter" not in rows or rows["parameter"].isna().all():
        return pd.Series(False, index=rows.index)
    return rows["set"].astype(str).str.fullmatch("(.*_)?joint")


def _label_joint_rows(keys: pd.DataFrame) -> pd.DataFrame:
    """Move the word "joint" from `set` to `parameter`, so that it is not taken for a rival."""
    is_joint = find_joint_rows(keys)
    if not is_joint.any():
        return keys
    parameters = (keys["parameter"].astype(str).fillna("") + " (joint)").str.strip()
    sets = keys["set"].replace("joint", "interval").str.removesuffix("_joint")
    return keys.assign(
        parameter=keys["parameter"].mask(is_joint, parameters), set=keys["set"].mask(is_joint, sets)
    )


def _describe_missing_rows(rows: pd.DataFrame, column: str, label: str) -> list[str]:
    """Describe the methods without the measure, and gaps in the sets that have it elsewhere."""
    has_value = rows[column].notna()
    if has_value.all():
        return []
    notes = []
    by_method = has_value.groupby(rows["method"], sort=False).any()
    if absent := by_method.index[~by_method].tolist():
        names = ", ".join(format_name(str(name)) for name in absent[:5])
        others = f" and {len(absent) - 5:,} other methods" if len(absent) > 5 else ""
        notes.append(f"There is no {label} for {names}{others}.")
    strata = [rows[key] for key in ("method", "parameter", "set") if key in rows]
    is_gap = ~has_value & has_value.groupby(strata, dropna=False).transform("any")
    if gap_count := int(is_gap.sum()):
        notes.append(f"The {label} is undefined in {format_count(gap_count, 'cell')}, not shown.")
    return notes


def format_count(count: int, noun: str) -> str:
    """Return "1 cell" or "1,200 cells"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
