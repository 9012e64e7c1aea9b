"""The normal and Bernoulli models, beside their Bernstein-von Mises limits.

In a smooth, correct model the posterior approaches N(MLE, 1/(nI)) in total variation, where I is
the Fisher information (Kleijn 2018, statements 32 to 34).
"""

import math
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, ndtr

from credcov.core.sets import Interval
from credcov.models.binomial import compute_beta_limits, compute_binomial_expectation
from credcov.models.checks import (
    require_positive,
    require_probability,
    validate_column,
    validate_numbers,
)
from credcov.models.grid import total_variation

STANDARD_NORMAL = NormalDist()


class Comparison(NamedTuple):
    """A posterior beside its normal limit.

    `credible` and `mean` come from the posterior, and `wald` and `mle` from the limit.
    """

    credible: Interval
    mean: float
    wald: Interval
    mle: float
    total_variation: float


def _build_normal_interval(mean: float, sd: float, level: float) -> Interval:
    require_probability(level=level)
    half_width = STANDARD_NORMAL.inv_cdf((1 + level) / 2) * sd
    return Interval(mean - half_width, mean + half_width)


def compute_normal_posterior(
    mle: float, n: int, sd: float, prior_mean: float, prior_sd: float
) -> NormalDist:
    """Return N(μ + w(x̄ − μ), w·sd²/n), where w = nτ²/(sd² + nτ²), for the prior N(μ, τ²)."""
    weight = n * prior_sd**2 / (sd**2 + n * prior_sd**2)
    return NormalDist(prior_mean + weight * (mle - prior_mean), sd * math.sqrt(weight / n))


def normal_mean(
    x: ArrayLike, *, sd: float, prior_mean: float, prior_sd: float, level: float = 0.95
) -> Comparison:
    """Return credible and Wald intervals for the mean of normal data with a known `sd`.

    If `sd` is wrong, neither interval has its nominal coverage at any sample size.

    Parameters
    ----------
    x
        The observations.
    sd
        Their standard deviation under the model.
    prior_mean, prior_sd
        The normal prior.
    level
        The level of both intervals.

    Returns
    -------
    Comparison
        The intervals `credible` and `wald`, their estimates, and `total_variation`.

    Examples
    --------
    >>> normal_mean([0.5, 1.0, 1.5, 1.0], sd=1, prior_mean=0, prior_sd=0.5).mean
    0.5
    """
    x = validate_column(x, "x")
    require_positive(sd=sd, prior_sd=prior_sd)
    prior_mean = float(validate_numbers(prior_mean, "prior_mean"))
    limit = NormalDist(float(x.sum()) / x.size, sd / math.sqrt(x.size))
    posterior = compute_normal_posterior(limit.mean, x.size, sd, prior_mean, prior_sd)
    # Standardised first, since overlap() loses precision when the means are large.
    relative = (posterior - limit.mean) / limit.stdev
    return Comparison(
        _build_normal_interval(posterior.mean, posterior.stdev, level),
        posterior.mean,
        _build_normal_interval(limit.mean, limit.stdev, level),
        limit.mean,
        1 - relative.overlap(STANDARD_NORMAL),
    )


def compute_normal_coverage(
    n: int,
    true_mean: float,
    true_sd: float,
    *,
    sd: float,
    prior_mean: float,
    prior_sd: float,
    level: float = 0.95,
) -> float:
    """Return the exact coverage of `normal_mean`'s credible interval for N(true_mean, true_sd²).

    The posterior mean is normal around μ + w(θ₀ − μ), with standard deviation w·true_sd/√n.

    Examples
    --------
    >>> round(compute_normal_coverage(10, 1, 1, sd=1, prior_mean=0, prior_sd=0.5), 6)
    0.853924
    """
    noiseless_posterior = compute_normal_posterior(true_mean, n, sd, prior_mean, prior_sd)
    weight = n * noiseless_posterior.variance / sd**2
    centre = NormalDist(noiseless_posterior.mean, weight * true_sd / math.sqrt(n))
    interval = _build_normal_interval(true_mean, noiseless_posterior.stdev, level)
    return centre.cdf(interval.upper) - centre.cdf(interval.lower)


@lru_cache(maxsize=4096)
def compute_beta_distance(successes: float, n: int, a: float, b: float, p: float) -> float:
    """Return the total variation from Beta(a + S, b + n − S) to N(S/n, p(1 − p)/n)."""
    if p in (0, 1):
        return 1.0
    a, b = a + successes, b + n - successes
    lowest, highest = compute_beta_limits(a, b, 1 - 1e-9)
    edges = np.linspace(float(lowest), float(highest), 2001)
    limit = ndtr((edges - successes / n) / math.sqrt(p * (1 - p) / n))
    return total_variation(np.diff(betainc(a, b, edges)), np.diff(limit))


def compute_mean_beta_distance(n: int, p: float, a: float, b: float) -> float:
    """Return the exact mean of `compute_beta_distance` over S ~ Binomial(n, p).

    Examples
    --------
    >>> round(compute_mean_beta_distance(10, 0.3, a=1, b=1), 4)
    0.1178
    """
    return compute_binomial_expectation(
        np.vectorize(lambda s: compute_beta_distance(s, n, a, b, p), [float]), n, p
    )


@lru_cache(maxsize=4096)
def _compare_beta_posterior(successes: int, n: int, a: float, b: float, level: float) -> Comparison:
    mle = successes / n
    return Comparison(
        Interval(*map(float, compute_beta_limits(a + successes, b + n - successes, level))),
        (a + successes) / (a + b + n),
        _build_normal_interval(mle, math.sqrt(mle * (1 - mle) / n), level),
        mle,
        compute_beta_distance(successes, n, a, b, mle),
    )


def proportion(x: ArrayLike, *, a: float = 1, b: float = 1, level: float = 0.95) -> Comparison:
    """Return credible and Wald intervals for the probability of a 1, under a Beta(a, b) prior.

    The normal limit has the Fisher information at the MLE. If all values are equal it is a point,
    at total variation 1 from the posterior.

    Parameters
    ----------
    x
        The observations, each 0 or 1.
    a, b
        The shape parameters of the prior.
    level
        The level of both intervals.

    Returns
    -------
    Comparison
        The intervals `credible` and `wald`, their estimates, and `total_variation`.

    Examples
    --------
    >>> fit = proportion([1] * 6 + [0] * 14)
    >>> round(fit.credible.lower, 4), round(fit.credible.upper, 4), round(fit.total_variation, 4)
    (0.1459, 0.5218, 0.0576)
    """
    x = validate_column(x, "x")
    require_positive(a=a, b=b)
    successes = int(np.count_nonzero(x == 1))
    if successes != np.count_nonzero(x):
        raise ValueError("x must contain only 0 and 1")
    return _compare_beta_posterior(successes, x.size, a, b, level)
