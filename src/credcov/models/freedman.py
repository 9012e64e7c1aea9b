"""Freedman's inconsistent posterior (Kleijn 2018, statements 99 to 101).

The truth is p₀(i) = 2^(−i) on 1, 2, ... The prior puts half its mass on a geometric decoy, and
spreads the rest over P_k, which is p₀ given X ≠ k. The P_k approach p₀, but the data rule them
out one by one.
"""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from credcov.models.checks import Floats, require_probability, validate_column, validate_counts
from credcov.models.grid import compute_log_sum_exp

type Weights = Literal["slow", "fast"]

EXCLUDED_VALUES = np.arange(1.0, 61)
LOG_REMAINING_MASS = np.log1p(-(0.5**EXCLUDED_VALUES))
LOG_WEIGHTS: dict[str, Floats] = {
    name: log_weight - compute_log_sum_exp(log_weight)
    for name, log_weight in {
        "slow": -EXCLUDED_VALUES * math.log(2),
        "fast": -(4**EXCLUDED_VALUES),
    }.items()
}


def compute_decoy_log_odds(counts: ArrayLike, weights: Weights, decoy: float = 0.25) -> float:
    """Return the posterior log odds on the decoy q(i) = decoy·(1 − decoy)^(i − 1).

    The odds are Π q(x)/p₀(x) over Σ w_k (1 − 2^(−k))^(−n), summed over the unseen k up to 60.

    Parameters
    ----------
    counts
        The frequencies of the values 1, 2, ...
    weights
        The prior weights of the P_k: proportional to 2^(−k) if slow, or to exp(−4^k) if fast.
    decoy
        The decoy's probability of a 1.

    Examples
    --------
    >>> odds = math.exp(compute_decoy_log_odds([5, 2, 1], "slow"))
    >>> round(odds / (1 + odds), 6)
    0.099464
    """
    counts = validate_counts(validate_column(counts, "counts"), "counts")
    if weights not in LOG_WEIGHTS:
        raise ValueError(f"weights must be 'slow' or 'fast', not {weights!r}")
    require_probability(decoy=decoy)
    n, excess = counts.sum(), counts @ np.arange(counts.size)
    log_ratio = n * math.log(2 * decoy) + excess * math.log(2 * (1 - decoy))
    unseen = np.ones(EXCLUDED_VALUES.size, dtype=np.bool_)
    unseen[: counts.size] = counts[: EXCLUDED_VALUES.size] == 0
    if not unseen.any():
        return math.inf
    return float(
        log_ratio - compute_log_sum_exp((LOG_WEIGHTS[weights] - n * LOG_REMAINING_MASS)[unseen])
    )
