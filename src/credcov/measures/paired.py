"""The rows of paired.csv: comparisons of two methods on the same data."""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from credcov.measures.estimators import Estimate, compute_moments, select_variance, sum_in_chunks
from credcov.measures.intervals import Columns

MAX_FULLY_PAIRED = 12  # methods; with more, each is paired with the first only
_DIFFERENCES = {
    "covered": "coverage_difference",
    "size": "size_difference",
    "error": "error_difference",
}
PAIRED_COLUMNS = (*_DIFFERENCES, "estimate", "true_value")


def select_pairs(labels: Sequence[Mapping[str, Any]]) -> list[tuple[int, int]]:
    """Return the (index, versus index) of each pair to compare among groups on the same data.

    Groups of two methods are paired within one `parameter` and `level`, the later method against
    the earlier. Sets of the same name are paired if the methods have any, and otherwise all sets.
    """
    strata: dict[Any, dict[Any, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, label in enumerate(labels):
        strata[label.get("parameter"), label.get("level")][label["method"]].append(index)
    pairs = []
    for by_method in strata.values():
        first, *others = methods = list(by_method.values())
        method_pairs = (
            itertools.product([first], others)
            if len(methods) > MAX_FULLY_PAIRED
            else itertools.combinations(methods, 2)
        )
        for versus_indices, indices in method_pairs:
            candidates = list(itertools.product(indices, versus_indices))
            same_set = [
                (i, j) for i, j in candidates if labels[i].get("set") == labels[j].get("set")
            ]
            pairs += same_set or candidates
    return pairs


def compute_paired_measures(columns: Columns, versus_columns: Columns) -> dict[str, float]:
    """Return the differences and the relative precision of two groups of aligned replicates.

    The result is empty if the groups have no measure in common.
    """
    shared = columns.keys() & versus_columns.keys()
    with np.errstate(invalid="ignore", over="ignore"):
        estimates = {
            name: compute_moments(columns[column] - versus_columns[column]).mean_estimate
            for column, name in _DIFFERENCES.items()
            if column in shared
        }
        if {"estimate", "true_value"} <= shared:
            estimates["relative_precision"] = _estimate_relative_precision(
                *(group["estimate"] - group["true_value"] for group in (columns, versus_columns))
            )
    return {
        name + suffix: number
        for name, estimate in estimates.items()
        for suffix, number in (("", estimate.value), ("_mcse", estimate.mcse))
    }


def _estimate_relative_precision(errors: np.ndarray, versus_errors: np.ndarray) -> Estimate:
    """Return 100 ((versus empirical SE / empirical SE)² − 1), on the rows that both have."""
    if (missing := np.isnan(errors) | np.isnan(versus_errors)).any():
        errors, versus_errors = errors[~missing], versus_errors[~missing]
    moments, versus_moments = compute_moments(errors), compute_moments(versus_errors)
    if not (moments.sd > 0 and versus_moments.sd > 0):
        return Estimate()
    row_count, ratio = moments.row_count, (versus_moments.sd / moments.sd) ** 2
    z = (errors - moments.mean) / moments.sd
    versus_z = (versus_errors - versus_moments.mean) / versus_moments.sd
    correlation = sum_in_chunks(np.multiply, z, versus_z) / (row_count - 1)
    squares = sum_in_chunks(lambda a, b: np.square(a * a - b * b), z, versus_z)
    # Both are (row_count − 1) times the variance of log(ratio).
    normal_theory = 4 * max(1 - correlation**2, 0)
    variance = select_variance(normal_theory, squares / (row_count - 1), row_count)
    error = 100 * ratio * math.sqrt(variance / (row_count - 1))
    return Estimate(100 * (ratio - 1), error, row_count)
