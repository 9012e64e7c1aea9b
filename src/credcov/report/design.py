"""The factors of a study: its row keys, with each grid setting in a column of its own."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from credcov.measures.study_summary import StudySummary
from credcov.report.tables import MISSING

_IDENTIFIER = re.compile(r"[^\W\d_][^\W_]*(_[^\W_]+)+(\.\d+)?")
_NO_BREAK = "\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class Factor:
    """A key column, encoded.

    Attributes
    ----------
    codes
        For each row, an index into `labels`.
    labels
        The distinct values as text: numbers ascending, text in order of appearance, null last.
    numbers
        The same values as numbers, or None unless all are finite numbers.
    """

    name: str
    codes: np.ndarray
    labels: list[str]
    numbers: np.ndarray | None = None

    @classmethod
    def from_column(cls, column: pd.Series) -> Factor:
        codes, distinct = pd.factorize(column)
        values = distinct.tolist()
        if is_numeric := all(isinstance(v, Real) and not isinstance(v, bool) for v in values):
            codes, distinct = pd.factorize(column, sort=True)
            values = distinct.tolist()
        labels = _format_numbers(values, column.name) if is_numeric else list(map(str, values))
        if (codes < 0).any():
            codes = np.where(codes < 0, len(labels), codes)
            return cls(str(column.name), codes, [*labels, MISSING])
        numbers = np.array(values, float) if is_numeric and np.isfinite(values).all() else None
        return cls(str(column.name), codes, labels, numbers)

    @property
    def texts(self) -> list[str]:
        """The label of each row."""
        return [self.labels[code] for code in self.codes.tolist()]

    def describe_row(self, row: int) -> str:
        """Return a row's value as it reads in a sentence, as in "n = 100"; "" for null."""
        label = self.labels[self.codes[row]]
        if label == MISSING:
            return ""
        if self.name in ("truth", "method", "parameter", "set"):
            return label
        separator = _NO_BREAK if self.name == "level" else f"{_NO_BREAK}={_NO_BREAK}"
        return format_name(self.name) + separator + label


def expand_keys(
    study_summary: StudySummary, rows: pd.DataFrame, *, expand_methods: bool = True
) -> pd.DataFrame:
    """Return the key columns of `rows`, with each label split into its name and grid settings.

    `rows` is part of the summary, or another table with some of its keys. A key that is absent or
    null throughout is left out.
    """
    columns = _expand_label(study_summary, rows, "truth")
    columns |= {"n": rows.get("n")}
    if expand_methods:
        columns |= _expand_label(study_summary, rows, "method")
    for key in ("method", "parameter", "set", "level"):
        columns.setdefault(key, rows.get(key))
    present = {k: v for k, v in columns.items() if v is not None and v.notna().any()}
    return pd.DataFrame(present, index=rows.index)


def _expand_label(study_summary: StudySummary, rows: pd.DataFrame, key: str) -> dict[str, Any]:
    if key not in rows:
        return {}
    names = getattr(study_summary, f"{key}_names")
    factors = list(getattr(study_summary, f"{key}_factors"))
    by_label = study_summary.summary[[key, *factors]].drop_duplicates(key).set_index(key)
    by_label.insert(0, key, [names.get(label, label) or None for label in by_label.index])
    if by_label.duplicated().any():  # the settings do not identify the label
        return {key: rows[key]}
    return {name: rows[key].map(by_label[name]) for name in by_label.columns}


def collapse_repeats(keys: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    """Return `keys` without `level` or `set`, and with fewer rows, if `values` ignore that key.

    A bias, for example, is repeated in the summary for each level and each set of its method.
    """
    value_codes = values.groupby(list(values), dropna=False, sort=False).ngroup()
    for key in ("level", "set"):
        if key in keys and len(keys.columns) > 1 and keys[key].nunique() > 1:
            others = keys.drop(columns=key)
            repeats = others.duplicated()
            with_values = others.join(value_codes.rename(key))
            if repeats.any() and repeats.equals(with_values.duplicated()):
                keys = others[~repeats]
    return keys


def encode_factors(keys: pd.DataFrame) -> list[Factor]:
    return [Factor.from_column(keys[name]) for name in keys]


def group_rows(factors: Sequence[Factor], row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each combination's first row, in nested-loop order, and each row's combination."""
    groups = np.zeros(row_count, dtype=np.intp)
    for factor in factors:
        groups = np.unique(groups * len(factor.labels) + factor.codes, return_inverse=True)[1]
    return np.unique(groups, return_index=True)[1], groups


def describe_row(factors: Sequence[Factor], row: int) -> str:
    """Return a row's values of `factors`, as in "skewed, rho = 0.5, n = 100"."""
    return ", ".join(filter(None, (factor.describe_row(row) for factor in factors)))


def format_name(name: str) -> str:
    """Return `name` with spaces for underscores, if it is a snake_case identifier."""
    head, bracket, settings = name.partition(" (")
    return head.replace("_", " ") + bracket + settings if _IDENTIFIER.fullmatch(head) else name


def format_names(names: Sequence[str]) -> list[str]:
    """Apply `format_name`, except where two distinct `names` would then be equal."""
    counts = Counter(map(format_name, set(names)))
    return [format_name(name) if counts[format_name(name)] == 1 else name for name in names]


def _format_numbers(values: list[Any], name: object) -> list[str]:
    """Return `values` with the fewest significant digits, at least 4, that keep them distinct."""

    def format_value(value: float, digits: int) -> str:
        if not (abs(value) < 1e15 and value == int(value)):
            return f"{value:.{digits}g}" if abs(value) < 1000 else str(value)
        return f"{int(value):,}" if name == "n" or abs(value) >= 10**4 else str(int(value))

    for digits in range(4, 18):
        labels = [format_value(value, digits) for value in values]
        if len(set(labels)) == len(labels):
            break
    return labels
