"""The per-replicate measures of intervals, computed on columns."""

from math import nan

import numpy as np

from credcov.core.sets import compute_inflation

type Columns = dict[str, np.ndarray]  # float64, with NaN for null


def measure_intervals(columns: Columns) -> Columns:
    """Return the columns `covered`, `size`, `error` and `inflation_needed` of intervals."""
    lower, upper, true_value = columns["lower"], columns["upper"], columns["true_value"]
    with np.errstate(invalid="ignore"):
        estimate, midpoint = columns["estimate"], (lower + upper) / 2
        midpoint[np.isinf(midpoint)] = nan  # a half-line has no midpoint
        centre = np.where(np.isnan(estimate), midpoint, estimate)
        pivot = np.where((lower <= estimate) & (estimate <= upper), estimate, midpoint)
        inflation = compute_inflation(true_value - pivot, pivot - lower, upper - pivot)
        return {
            "covered": ((lower <= true_value) & (true_value <= upper)).astype(float),
            "size": np.where(lower == upper, 0.0, upper - lower),
            "error": np.abs(true_value - centre),
            "inflation_needed": inflation,
        }
