"""Remote contiguity, and the coverage that it guarantees (Kleijn 2018, 109, 113 and 135 to 139).

Let B be the ball of radius r around the truth θ₀, with prior mass b. The local prior predictive is
the mixture of the model over the prior restricted to B. Its likelihood ratio to the truth is
L = Π(B | X) m(X)/(b p₀(X)), where m is the marginal density. The truth is remotely contiguous at
rate c_n if L/c_n is bounded away from 0 in probability.

A credible set of level 1 − a, enlarged by r, misses θ₀ only if Π(B | X) ≤ a. By Bayes's rule that
has probability at most a/b under the local prior predictive. So, for every n and every t > 0, it
has probability at most E₀ max(0, 1 − L/t) + a/(bt) under the truth.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, logsumexp

from credcov.models.checks import Floats, require_positive, require_probability, validate_column
from credcov.models.sequence import SequencePosterior
from credcov.models.small_ball import compute_log_ball_probability


class LocalRatio(NamedTuple):
    """The values of log L and log b."""

    log_ratio: Floats | float
    log_prior_mass: float


class CoverageBound(NamedTuple):
    """An estimated lower bound on coverage, and its Monte Carlo standard error."""

    value: float
    mcse: float


def _compute_log_marginal_ratio(
    x: ArrayLike, true_value: ArrayLike, n: float, prior_variance: Floats | float
) -> Floats:
    """Return log m(x)/p₀(x), elementwise, for x ~ N(θ, 1/n) and θ ~ N(0, prior_variance)."""
    signal = n * prior_variance
    residuals = np.subtract(x, true_value)
    return np.asarray(n * (residuals**2 - np.square(x) / (1 + signal)) - np.log1p(signal)) / 2


def _compute_log_interval_probability(radius: float, sd: float, mean: ArrayLike) -> Floats:
    """Return log P(|Y| ≤ radius) for Y ~ N(mean, sd²)."""
    upper, lower = (log_ndtr((limit - np.abs(mean)) / sd) for limit in (radius, -radius))
    return np.asarray(upper + np.log(-np.expm1(lower - upper)))


def compute_normal_ratio(
    sample_mean: ArrayLike, true_mean: float, n: int, prior_sd: float, radius: float
) -> LocalRatio:
    """Return log L at each `sample_mean` of n draws from N(θ, 1), for θ ~ N(0, prior_sd²).

    Examples
    --------
    >>> ratio = compute_normal_ratio(1.0, 1.0, n=10_000, prior_sd=1, radius=0.25)
    >>> round(math.exp(ratio.log_ratio), 3)  # about √(2π/n)/(2·radius)
    0.05
    """
    require_positive(n=n, prior_sd=prior_sd, radius=radius)
    shrinkage = n * prior_sd**2 / (1 + n * prior_sd**2)
    offset = shrinkage * np.asarray(sample_mean) - true_mean
    log_posterior_mass = _compute_log_interval_probability(radius, math.sqrt(shrinkage / n), offset)
    log_prior_mass = float(_compute_log_interval_probability(radius, prior_sd, true_mean))
    log_marginal_ratio = _compute_log_marginal_ratio(sample_mean, true_mean, n, prior_sd**2)
    return LocalRatio(log_posterior_mass - log_prior_mass + log_marginal_ratio, log_prior_mass)


def compute_sequence_ratio(
    x: Floats, true_value: Floats, posterior: SequencePosterior, radius: float
) -> LocalRatio:
    """Return log L at the observed sequence `x`, for the Euclidean ball of this `radius`."""
    prior_variances, offset = posterior.prior_variances, posterior.compute_mean(x) - true_value
    log_posterior_mass = compute_log_ball_probability(radius, posterior.variances, offset)
    log_prior_mass = compute_log_ball_probability(radius, prior_variances, true_value)
    log_marginal_ratio = _compute_log_marginal_ratio(x, true_value, posterior.n, prior_variances)
    log_ratio = log_posterior_mass - log_prior_mass + float(log_marginal_ratio.sum())
    return LocalRatio(log_ratio, log_prior_mass)


def bound_coverage(log_ratios: ArrayLike, log_relative_mass: float) -> CoverageBound:
    """Return the largest value over t of 1 − E₀ max(0, 1 − L/t) − a/(bt).

    By the Neyman-Pearson lemma, no larger bound follows from the distribution of L alone.

    Parameters
    ----------
    log_ratios
        Draws of log L under the truth.
    log_relative_mass
        log(a/b).

    Examples
    --------
    >>> round(bound_coverage([0.0, 0.0], math.log(0.05)).value, 6)  # L = 1 gives 1 − a/b
    0.95
    """
    log_ratios = np.sort(validate_column(log_ratios, "log_ratios"))
    count = log_ratios.size
    log_partial_means = np.logaddexp.accumulate(log_ratios) - math.log(count)
    index = log_partial_means.searchsorted(log_relative_mass)
    if index == count:
        return CoverageBound(0.0, 0.0)
    terms = np.exp(np.minimum(log_ratios - log_ratios[index], 0))
    value = terms.mean() - math.exp(log_relative_mass - log_ratios[index])
    return CoverageBound(max(0.0, float(value)), float(terms.std() / math.sqrt(count)))


def compute_log_sufficient_mass(log_ratios: ArrayLike, coverage: float) -> float:
    """Return the log(a/b) at which `bound_coverage` equals `coverage`."""
    require_probability(coverage=coverage)
    log_ratios = np.sort(validate_column(log_ratios, "log_ratios"))
    count = log_ratios.size
    weights = np.clip((1 - coverage) * count - np.arange(count), 0, 1) / count
    return float(logsumexp(log_ratios, b=weights))
