"""When the planted bisection can be recovered (Kleijn 2018, statements 141 to 144)."""

import math
from typing import NamedTuple

from scipy.special import logsumexp


class Thresholds(NamedTuple):
    """The asymptotic thresholds of p for detection and exact recovery, and that of Theorem 141."""

    detection: float
    recovery: float
    proved_recovery: float


def count_splits_by_distance(n: int) -> list[int]:
    """Return the number of bisections of 2n vertices at 0, 1, ..., ⌊n/2⌋ swaps from a given one.

    It is C(n, k)², halved at k = n/2, where a split and its complement are both k swaps away.

    Examples
    --------
    >>> count_splits_by_distance(4)
    [1, 16, 18]
    """
    return [math.comb(n, k) ** 2 // (2 if 2 * k == n else 1) for k in range(n // 2 + 1)]


def compute_separation(p: float, q: float) -> float:
    """Return μ = 1 − (√(pq) + √((1 − p)(1 − q)))², the signal per pair of vertices."""
    return 1 - (math.sqrt(p * q) + math.sqrt((1 - p) * (1 - q))) ** 2


def bound_wrong_split_mass(n: int, p: float, q: float) -> float:
    """Return an upper bound on the expected posterior mass of the wrong splits.

    It is Σ N_k (1 − μ)^(2k(n − k)), capped at 1, where N_k splits are k > 0 swaps from the truth.

    Examples
    --------
    >>> round(bound_wrong_split_mass(4, 0.9, 0.1), 6)
    0.039907
    """
    log_affinity = math.log1p(-compute_separation(p, q))
    terms = [
        math.log(split_count) + 2 * k * (n - k) * log_affinity
        for k, split_count in enumerate(count_splits_by_distance(n))
    ]
    return math.exp(min(0.0, float(logsumexp(terms[1:]))))


def compute_thresholds(n: int, q: float) -> Thresholds:
    """Solve n(p − q)² = p + q, n(√p − √q)² = log n and n(√p − √q)² = 2 log n for p > q."""
    detection = q + (1 + math.sqrt(1 + 8 * n * q)) / (2 * n)
    recovery, proved_recovery = (
        (math.sqrt(q) + math.sqrt(factor * math.log(n) / n)) ** 2 for factor in (1, 2)
    )
    return Thresholds(detection, recovery, proved_recovery)
