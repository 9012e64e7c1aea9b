"""Selecting the rows of a summary that a report shows."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from credcov.report.result import StudyResult

type Row = Mapping[Any, Any]


def select_methods(study: StudyResult, *kinds: str) -> pd.DataFrame:
    """Return the rows of the summary whose method has one of `kinds`."""
    labels = [label for label, entry in study.methods.items() if entry.kind in kinds]
    return study.summary[study.summary["method"].isin(labels)]


def select_successful(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows in which some replicate did not fail."""
    return rows[rows["failed"] < rows["replicates"]]


def select_successful_methods(study: StudyResult, *method_kinds: str) -> pd.DataFrame:
    """Return the rows for `method_kinds` in which some replicate did not fail."""
    return select_successful(select_methods(study, *method_kinds))


def select_truths(study: StudyResult, rows: pd.DataFrame, kind: str) -> pd.DataFrame:
    """Return the rows whose truth has `kind`."""
    labels = [label for label, entry in study.truths.items() if entry.kind == kind]
    return rows[rows["truth"].isin(labels)]


def select_highest_level(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the highest level, which is the one that figures show."""
    return rows[rows["level"] == rows["level"].max()]


def join_sets(rows: pd.DataFrame, main: str, **others: str) -> pd.DataFrame:
    """Return the rows of the set `main`, with the columns of each other set under a prefix."""
    keys = ["truth", "n", "method", "level"]
    joined = rows[rows["set"] == main]
    for prefix, name in others.items():
        other = rows[rows["set"] == name].set_index(keys).add_prefix(f"{prefix}_")
        joined = joined.join(other, on=keys)
    return joined


def get_label_columns(rows: pd.DataFrame) -> list[str]:
    """Return the columns that distinguish `rows`, besides n and the set."""
    return ["truth", *(name for name in ("method", "level") if rows[name].nunique() > 1)]
