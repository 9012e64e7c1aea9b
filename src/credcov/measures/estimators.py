"""Estimators of means, proportions and quantiles, each with its Monte Carlo standard error."""

import math
from collections.abc import Callable, Sequence
from math import nan
from typing import NamedTuple, SupportsInt

import numpy as np

Z_95 = 1.959963984540054
# An array of this length stays in the processor's cache, with its temporaries.
_CHUNK_SIZE = 2**15


class Estimate(NamedTuple):
    """A measure's value, its Monte Carlo standard error and the number of rows that it used."""

    value: float = nan
    mcse: float = nan
    row_count: int = 0


class Moments(NamedTuple):
    """The mean and the standard deviation of `row_count` values."""

    mean: float = nan
    sd: float = nan
    row_count: int = 0

    @property
    def mean_estimate(self) -> Estimate:
        return Estimate(self.mean, self.sd / math.sqrt(max(self.row_count, 1)), self.row_count)


def compute_moments(
    *arrays: np.ndarray, transform: Callable[..., np.ndarray] = lambda values: values
) -> Moments:
    """Return the moments of the values of the elementwise `transform(*arrays)` that are not NaN."""
    with np.errstate(invalid="ignore", over="ignore"):
        if math.isnan(total := sum_in_chunks(transform, *arrays)):
            is_present = ~np.isnan(transform(*arrays))
            arrays = tuple(array[is_present] for array in arrays)
            total = sum_in_chunks(transform, *arrays)
        if not (row_count := len(arrays[0])):
            return Moments()
        mean = total / row_count
        squares = sum_in_chunks(lambda *chunks: np.square(transform(*chunks) - mean), *arrays)
    return Moments(mean, math.sqrt(squares / (row_count - 1)) if row_count > 1 else nan, row_count)


def sum_in_chunks(compute_terms: Callable[..., np.ndarray], *arrays: np.ndarray) -> float:
    """Return `compute_terms(*arrays).sum()` without allocating full-length temporaries.

    The arrays are split where NumPy's pairwise summation splits them, so the rounding is the same.
    """
    if (length := len(arrays[0])) <= _CHUNK_SIZE:
        return float(compute_terms(*arrays).sum())
    middle = length // 16 * 8
    head = sum_in_chunks(compute_terms, *(array[:middle] for array in arrays))
    return head + sum_in_chunks(compute_terms, *(array[middle:] for array in arrays))


def estimate_frequency(events: np.ndarray) -> Estimate:
    """Return the proportion of `events` that are true."""
    return estimate_proportion(np.count_nonzero(events), len(events))


def estimate_proportion(event_count: SupportsInt, trial_count: SupportsInt) -> Estimate:
    """Return `event_count` / `trial_count`, with its binomial standard error."""
    if not (row_count := int(trial_count)):
        return Estimate()
    proportion = int(event_count) / row_count
    return Estimate(proportion, math.sqrt(proportion * (1 - proportion) / row_count), row_count)


def compute_wilson_limits(proportion: float, row_count: int) -> tuple[float, float]:
    """Return the 95% Wilson limits of a `proportion` of `row_count` rows."""
    weight = Z_95**2 / row_count
    centre = (proportion + weight / 2) / (1 + weight)
    half_width = math.sqrt(weight * proportion * (1 - proportion) + weight**2 / 4) / (1 + weight)
    return (
        centre - half_width if proportion > 0 else 0.0,
        centre + half_width if proportion < 1 else 1.0,
    )


def estimate_quantile(
    values: np.ndarray, probability: float, *, average_ties: bool = False
) -> Estimate:
    """Return the least of `values` at which their distribution function reaches `probability`.

    With `average_ties`, where the function equals `probability` over an interval, return the
    midpoint, as the usual median does. The error is half the distance between the order
    statistics one binomial standard error to each side. NaN is ignored.
    """
    values = drop_missing(values)
    if not (row_count := len(values)):
        return Estimate()
    step = math.sqrt(probability * (1 - probability) / row_count)
    low_rank, rank, high_rank = (
        min(max(math.ceil(row_count * (probability + sign * step) - 1), 0), row_count - 1)
        for sign in (-1, 0, 1)
    )
    next_rank = rank + 1 if average_ties and rank + 1 == row_count * probability else rank
    low, value, next_value, high = _select_order_statistics(
        values, [low_rank, rank, next_rank, max(next_rank, high_rank)]
    )
    error = (high - low) / 2 if row_count > 1 else nan
    return Estimate(value if rank == next_rank else (value + next_value) / 2, error, row_count)


def _select_order_statistics(values: np.ndarray, ranks: Sequence[int]) -> list[float]:
    """Return the order statistics at the ascending `ranks`, which are close together."""
    # NumPy vectorises a partition only if it has one index.
    tail = np.partition(values, ranks[0])[ranks[0] :]
    tail.partition(span := ranks[-1] - ranks[0])
    window = np.sort(tail[: span + 1])
    return [float(window[rank - ranks[0]]) for rank in ranks]


def select_variance(normal_theory: float, distribution_free: float, row_count: int) -> float:
    """Return the `normal_theory` variance, unless the `distribution_free` one contradicts it.

    The second rests on fourth moments, so it is noisy, and too small in short runs. For normal
    estimates the ratio of the two has a standard error of about √(6 / `row_count`), and a
    difference of up to two such errors is taken for noise.
    """
    threshold = 2 * math.sqrt(6 / row_count) * normal_theory
    return (
        distribution_free if abs(distribution_free - normal_theory) > threshold else normal_theory
    )


def drop_missing(values: np.ndarray) -> np.ndarray:
    """Return the `values` that are not NaN; the array itself if there is none."""
    missing = np.isnan(values)
    return values[~missing] if missing.any() else values
