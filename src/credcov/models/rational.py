"""Is a coin's bias rational? (Kleijn 2018, statements 167 and 180 to 183).

No test decides this for every bias, but posterior odds do for almost every bias under the prior.
Half of its mass is uniform. The other half is on the fractions j/d up to a largest denominator,
with weights proportional to 2^(−d)/(d + 1).
"""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from credcov.models.binomial import compute_binomial_expectation, compute_binomial_log_pmf
from credcov.models.checks import Floats, validate_counts

MAX_DENOMINATOR = 100


@cache
def _build_fraction_prior(denominators: int) -> tuple[Floats, Floats]:
    j, d = np.array([(j, d) for d in range(1, denominators + 1) for j in range(d + 1)]).T
    values, index = np.unique(j / d, return_inverse=True)
    weights = np.bincount(index, 0.5**d / (d + 1))
    return values, weights / weights.sum()


def compute_rational_mass(heads: ArrayLike, n: int, denominators: int = 30) -> Floats:
    """Return P(rational | heads) = m/(m + 1/(n + 1)), where m = Σ weight × likelihood.

    Examples
    --------
    >>> round(float(compute_rational_mass(10, 10)), 6)
    0.810645
    """
    heads = validate_counts(heads, "heads")
    if not 1 <= denominators <= MAX_DENOMINATOR:
        raise ValueError(f"denominators must be from 1 to {MAX_DENOMINATOR}, not {denominators}")
    if (heads > n).any():
        raise ValueError(f"there cannot be more heads than the {n} tosses")
    values, weights = _build_fraction_prior(denominators)
    evidence = np.exp(compute_binomial_log_pmf(heads[..., np.newaxis], n, values)) @ weights
    return evidence / (evidence + 1 / (n + 1))


@cache
def compute_acceptance_probability(p: float, n: int, denominators: int = 30) -> float:
    """Return the exact probability that n tosses with bias p give a rational mass above ½.

    Examples
    --------
    >>> round(compute_acceptance_probability(1 / 3, 10_000), 4)
    0.8508
    """
    return compute_binomial_expectation(
        lambda heads: compute_rational_mass(heads, n, denominators) > 0.5, n, p
    )
