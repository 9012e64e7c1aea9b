"""Exact frequentist properties of procedures that depend on one binomial count."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import betaincinv, gammaln, xlog1py, xlogy

from credcov.models.checks import Floats, require_at_most, require_probability

type Real = Floats | float

MAX_TRIAL_COUNT = 10**9
_COUNT_CHUNK_SIZE = 4096  # bounds memory, since `statistic` may allocate a row for each count


def compute_binomial_log_pmf(successes: Real, n: int, p: Real) -> Floats:
    """Return the logarithm of the Binomial(n, p) probability of `successes`."""
    log_coefficient = gammaln(n + 1) - gammaln(successes + 1) - gammaln(n - successes + 1)
    return np.asarray(log_coefficient + xlogy(successes, p) + xlog1py(n - successes, -p))


def compute_binomial_expectation(
    statistic: Callable[[Floats], np.ndarray], n: int, p: float
) -> float:
    """Return E statistic(S) for S ~ Binomial(n, p), omitting at most 10⁻¹² of the mass."""
    require_at_most(MAX_TRIAL_COUNT, n, "trials")
    half_width = 7.6 * math.sqrt(n * p * (1 - p)) + 19  # by Bernstein's inequality
    first, last = max(0, math.floor(n * p - half_width)), min(n, math.ceil(n * p + half_width))
    successes = np.arange(first, last + 1, dtype=np.float64)
    mass = np.exp(compute_binomial_log_pmf(successes, n, p))
    values = [
        statistic(successes[i : i + _COUNT_CHUNK_SIZE])
        for i in range(0, successes.size, _COUNT_CHUNK_SIZE)
    ]
    return float(mass @ np.concatenate(values) / mass.sum())


def compute_beta_limits(a: Real, b: Real, level: float) -> tuple[Floats, Floats]:
    """Return the equal-tailed interval of Beta(a, b); a point mass where a or b is 0."""
    require_probability(level=level)
    lower, upper = (
        np.where(a == 0, 0.0, np.where(b == 0, 1.0, betaincinv(a, b, tail)))
        for tail in ((1 - level) / 2, (1 + level) / 2)
    )
    return lower, upper


def compute_beta_coverage(n: int, p: float, a: float, b: float, level: float = 0.95) -> float:
    """Return the exact coverage of p by the equal-tailed interval of Beta(a + S, b + n − S).

    Examples
    --------
    >>> round(compute_beta_coverage(10, 0.3, a=1, b=1), 6)
    0.924403
    """

    def is_covered(successes: Floats) -> np.ndarray:
        lower, upper = compute_beta_limits(a + successes, b + n - successes, level)
        return (lower <= p) & (p <= upper)

    return compute_binomial_expectation(is_covered, n, p)
