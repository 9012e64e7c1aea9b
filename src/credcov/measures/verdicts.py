"""Verdicts: whether a coverage or a type I error has its nominal value."""

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import bdtr, bdtrc

from credcov.measures.estimators import compute_wilson_limits
from credcov.measures.sequential import compute_sequential_limits, compute_sequential_p_values

FAMILY_ERROR = 0.05  # the probability that any row of a table is falsely found to differ
UNDERCOVERS, OVERCOVERS = "undercovers", "overcovers"
LIBERAL, CONSERVATIVE = "liberal", "conservative"
CONSISTENT, INCONCLUSIVE = "consistent with nominal", "inconclusive"


def classify_coverage(
    coverage: np.ndarray,
    row_counts: np.ndarray,
    levels: ArrayLike,
    tolerance: float | None = None,
    *,
    sequential: bool = False,
) -> list[str | None]:
    """Return each row's verdict, or None where `coverage` is NaN.

    A row undercovers or overcovers if an exact two-sided binomial test, with Holm's correction
    over the rows, rejects its level. Otherwise it is consistent with nominal if its Wilson limits
    are within `tolerance` of the level, and inconclusive if not. The default tolerance is half
    the nominal miss rate, or half the level if that is less.

    With `sequential`, the test and the limits are those that hold under any stopping rule.
    """
    tested = np.flatnonzero(~np.isnan(coverage))
    verdicts: list[str | None] = [None] * len(coverage)
    if not len(tested):
        return verdicts
    levels = np.broadcast_to(levels, coverage.shape)
    trial_counts = row_counts[tested]
    hit_counts = np.rint(coverage[tested] * trial_counts)
    if sequential:
        p_values = compute_sequential_p_values(hit_counts, trial_counts, levels[tested])
        limits = list(zip(*compute_sequential_limits(hit_counts, trial_counts), strict=True))
    else:
        p_values = 2 * np.minimum(
            bdtr(hit_counts, trial_counts, levels[tested]),
            bdtrc(hit_counts - 1, trial_counts, levels[tested]),
        )
        limits = list(map(compute_wilson_limits, coverage[tested], trial_counts, strict=True))
    rejections = apply_holm_correction(p_values)
    for index, is_rejected, (lower, upper) in zip(tested, rejections, limits, strict=True):
        level = levels[index]
        if is_rejected:
            verdicts[index] = UNDERCOVERS if coverage[index] < level else OVERCOVERS
        else:
            margin = min(level, 1 - level) / 2 if tolerance is None else tolerance
            is_within = level - margin <= lower and upper <= level + margin
            verdicts[index] = CONSISTENT if is_within else INCONCLUSIVE
    return verdicts


def classify_type_i_error(
    rates: np.ndarray,
    row_counts: np.ndarray,
    levels: ArrayLike,
    tolerance: float | None = None,
    *,
    sequential: bool = False,
) -> list[str | None]:
    """Return the verdicts of `classify_coverage` for rejection `rates` under the null."""
    names = {UNDERCOVERS: LIBERAL, OVERCOVERS: CONSERVATIVE}
    verdicts = classify_coverage(1 - rates, row_counts, levels, tolerance, sequential=sequential)
    return [verdict and names.get(verdict, verdict) for verdict in verdicts]


def apply_holm_correction(p_values: np.ndarray) -> np.ndarray:
    """Return a mask of the `p_values` that Holm's procedure rejects at `FAMILY_ERROR`."""
    order = np.argsort(p_values)
    rejected = np.empty(len(order), dtype=bool)
    thresholds = FAMILY_ERROR / np.arange(len(order), 0, -1)
    rejected[order] = np.logical_and.accumulate(p_values[order] <= thresholds)
    return rejected
