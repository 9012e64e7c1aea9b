"""The rows and columns of summary.csv."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from credcov.measures.estimators import compute_moments, compute_wilson_limits
from credcov.measures.intervals import Columns
from credcov.measures.registry import MEASURES, Replicates
from credcov.measures.sequential import compute_sequential_limits
from credcov.measures.verdicts import classify_coverage, classify_type_i_error

TYPE_I_ERROR, POWER, REJECTION_RATE = "type I error", "power", "rejection rate"
_ROW_COUNTS = tuple(f"{name}_rows" for name in MEASURES if name != "coverage")
SUMMARY_COLUMNS = (
    *("replicates", "failed", "warned", "truth_failed"),
    *("coverage", "coverage_mcse", "coverage_lower", "coverage_upper"),
    *("size_mean", "size_sd", "error_mean", "error_sd", "verdict"),
    *("size_mean_mcse", "error_mean_mcse"),
    *(
        name + suffix
        for name in MEASURES
        if name != "coverage"
        for suffix in ("", "_mcse", "_rows")
    ),
    *("rejection_rate_lower", "rejection_rate_upper", "rejection_type", "rejection_verdict"),
)

type Summary = dict[str, Any]


def compute_measures(columns: Columns, failed: np.ndarray, level: float) -> Summary:
    """Return the measures of one group of replicates. Any column may be absent; NaN is null.

    A failure counts as not covering. Every other measure uses the rows that have its inputs.
    """
    summary: Summary = {"replicates": len(failed), "failed": int(np.count_nonzero(failed))}
    replicates = Replicates(columns, failed, level)
    with np.errstate(invalid="ignore", over="ignore"):
        for name, measure in MEASURES.items():
            if all(column in columns for column in measure.inputs):
                value, mcse, row_count = measure.compute(replicates)
                if row_count:
                    summary |= {name: value, f"{name}_mcse": mcse, f"{name}_rows": row_count}
    for name in ("coverage", "rejection_rate"):
        if name in summary:
            limits = compute_wilson_limits(summary[name], summary[f"{name}_rows"])
            summary[f"{name}_lower"], summary[f"{name}_upper"] = limits
    summary.pop("coverage_rows", None)  # always equal to `replicates`
    if "rejection_rate" in summary:
        summary["rejection_type"] = _classify_rejection_rate(columns)
    for name in ("size", "error"):
        if name in columns:
            summary |= compute_mean_and_sd(name, columns[name])
    return summary


def compute_mean_and_sd(name: str, values: np.ndarray) -> Summary:
    """Return the mean, standard deviation and Monte Carlo error of the `values` present."""
    moments = compute_moments(values)
    return {
        f"{name}_mean": moments.mean,
        f"{name}_sd": moments.sd,
        f"{name}_mean_mcse": moments.mean_estimate.mcse,
    }


def build_summary_table(
    rows: list[Summary],
    keys: Sequence[str],
    levels: ArrayLike,
    tolerance: float | None = None,
    *,
    sequential: bool = False,
) -> pd.DataFrame:
    """Return `rows` with their verdicts: `keys`, `SUMMARY_COLUMNS`, then any other columns.

    With `sequential`, the verdicts and confidence limits hold under any stopping rule.
    """
    table = pd.DataFrame(rows)
    table = table.reindex(columns=list(dict.fromkeys([*keys, *SUMMARY_COLUMNS, *table.columns])))
    counts = ["warned", "truth_failed", *_ROW_COUNTS]
    table[counts] = table[counts].fillna(0).astype(int)
    table["verdict"] = classify_coverage(
        table["coverage"].to_numpy(),
        table["replicates"].to_numpy(),
        levels,
        tolerance,
        sequential=sequential,
    )
    table["rejection_verdict"] = classify_type_i_error(
        table["rejection_rate"].where(table["rejection_type"] == TYPE_I_ERROR).to_numpy(),
        table["rejection_rate_rows"].to_numpy(),
        levels,
        tolerance,
        sequential=sequential,
    )
    if sequential:
        for name, count_name in (
            ("coverage", "replicates"),
            ("rejection_rate", "rejection_rate_rows"),
        ):
            is_measured = table[name].notna()
            proportions, trial_counts = table.loc[is_measured, [name, count_name]].to_numpy().T
            limits = compute_sequential_limits(np.rint(proportions * trial_counts), trial_counts)
            table.loc[is_measured, [f"{name}_lower", f"{name}_upper"]] = np.transpose(limits)
    return table


def _classify_rejection_rate(columns: Columns) -> str:
    """Return the name of the rejection rate: whether the null holds always, never, or neither."""
    if "null" not in columns or "true_value" not in columns:
        return REJECTION_RATE
    tested = ~np.isnan(columns["p_value"])
    null, true_value = columns["null"][tested], columns["true_value"][tested]
    with np.errstate(invalid="ignore"):
        distance, rounding_error = np.abs(true_value - null), 1e-14 * np.abs(null)
    if np.all(distance <= rounding_error):
        return TYPE_I_ERROR
    return POWER if np.all(distance > rounding_error) else REJECTION_RATE
