"""The exact test and simultaneous band for uniform ranks (Säilynoja, Bürkner and Vehtari, 2022).

Ranks run from 0 to `max_rank`. The test compares the number of ranks below i with its binomial
distribution, for each i from 1 to `max_rank`.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
lazy from scipy import special, stats

MIN_EXACT_GAMMA = 1e-15  # below this, the p-value is Bonferroni's upper bound
_TIE_TOLERANCE = 1e-9  # relative; equal tail probabilities differ by rounding
_BISECTION_COUNT = 40


class RankBand(NamedTuple):
    """Inclusive limits on the counts of `count_ranks_below`, and the probability of all holding."""

    lower: np.ndarray
    upper: np.ndarray
    probability: float


def count_ranks_below(ranks: np.ndarray, max_rank: int) -> np.ndarray:
    """Return the number of `ranks` below i, for i from 1 to `max_rank`."""
    return np.cumsum(np.bincount(ranks.astype(int), minlength=max_rank + 1))[:max_rank]


def compute_gamma(ranks: np.ndarray, max_rank: int) -> float:
    """Return the test statistic: twice the smallest binomial tail probability of any count."""
    counts, grid = count_ranks_below(ranks, max_rank), _get_grid(max_rank)
    lower_tails = stats.binom.cdf(counts, len(ranks), grid)
    upper_tails = stats.binom.sf(counts - 1, len(ranks), grid)
    return 2 * float(min(np.min(lower_tails), np.min(upper_tails)))


def compute_p_value(gamma: float, rank_count: int, max_rank: int) -> float:
    """Return the probability that `rank_count` uniform ranks give at most this `gamma`."""
    if gamma < MIN_EXACT_GAMMA:
        return max_rank * gamma
    lower, upper = _compute_limits(gamma * (1 + _TIE_TOLERANCE), rank_count, max_rank)
    return _compute_exit_probability(lower, upper, rank_count)


@lru_cache(maxsize=64)
def compute_rank_band(rank_count: int, max_rank: int, level: float = 0.95) -> RankBand:
    """Return the narrowest band of equal pointwise levels that holds with probability `level`."""
    valid_gamma, invalid_gamma = (1 - level) / max_rank, 1.0
    for _ in range(_BISECTION_COUNT):
        gamma = math.sqrt(valid_gamma * invalid_gamma)
        limits = _compute_limits(gamma, rank_count, max_rank)
        if _compute_exit_probability(*limits, rank_count) <= 1 - level:
            valid_gamma = gamma
        else:
            invalid_gamma = gamma
    # Step back from the discontinuity, where rounding could separate tied limits.
    limits = _compute_limits(valid_gamma * (1 - _TIE_TOLERANCE), rank_count, max_rank)
    return RankBand(*limits, 1 - _compute_exit_probability(*limits, rank_count))


def _get_grid(max_rank: int) -> np.ndarray:
    return np.arange(1, max_rank + 1) / (max_rank + 1)


def _compute_limits(gamma: float, rank_count: int, max_rank: int) -> tuple[np.ndarray, np.ndarray]:
    lower = np.asarray(stats.binom.ppf(min(gamma / 2, 1), rank_count, _get_grid(max_rank)), int)
    return lower, rank_count - lower[::-1]


def _compute_exit_probability(lower: np.ndarray, upper: np.ndarray, rank_count: int) -> float:
    """Return the probability that some count of uniform ranks is outside its limits.

    The frequencies of the ranks are independent Poisson variables conditioned on their sum, so
    each step of the forward recursion is one convolution. Summing the mass that exits, and not
    the mass that stays, keeps the relative accuracy of small probabilities.
    """
    if np.any(lower > upper):
        return 1.0
    rate = rank_count / (len(lower) + 1)
    half_width = 12 * math.sqrt(rate) + 30
    increments = np.arange(max(0, int(rate - half_width)), int(rate + half_width))
    kernel = _compute_poisson_pmf(increments, rate)
    mass, first_count, exit_mass = np.ones(1), 0, 0.0
    for step, (low, high) in enumerate(zip(lower, upper, strict=True), start=1):
        first_count += increments[0]
        mass = np.convolve(mass, kernel)[: rank_count + 1 - first_count]
        counts = first_count + np.arange(len(mass))
        exits = (counts < low) | (counts > high)
        remaining = _compute_poisson_pmf(rank_count - counts[exits], rank_count - step * rate)
        exit_mass += mass[exits] @ remaining
        if exits.all():
            return 1.0
        mass, first_count = mass[~exits], max(first_count, low)
    return min(1.0, float(exit_mass / _compute_poisson_pmf(np.array(rank_count), rank_count)))


def _compute_poisson_pmf(counts: np.ndarray, rate: float) -> np.ndarray:
    # stats.poisson.pmf spends 20 times as long on validating its arguments.
    return np.exp(counts * math.log(rate) - rate - special.gammaln(counts + 1))
