"""Pitman-Yor predictions, averaged over a posterior of (σ, M) or at one point of it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special
lazy from scipy.interpolate import CubicSpline
lazy from scipy.optimize import brentq

from credcov.pitman_yor.species.posterior import Posterior
from credcov.pitman_yor.species.sums import (
    TINY_SIGMA,
    Floats,
    build_summation_rule,
    compute_log_rising,
)

_EXACT_POINTS = 128  # probabilities computed; where there are more values, the rest are splined
_SUMMED_POINTS = 2**17
_CONTOUR_STEP = 0.15
_MAX_TILT = math.tan(math.pi / 8)


def compute_new_species_probability(posterior: Posterior, after: int = 0) -> float:
    """Return the chance that draw n + `after` + 1 is new: (M + σK)/(M + n) for the next."""
    growth = np.exp(_compute_log_growth(posterior, after))
    return posterior.mean(
        _compute_unseen_weight(posterior) * growth / (_compute_total_weight(posterior) + after)
    )


def compute_unseen_mass_interval(posterior: Posterior, level: float) -> tuple[float, float]:
    """Return the equal-tailed interval for the population share of the species not yet seen.

    Given σ and M, the share is Beta(M + σK, n − σK).
    """
    unseen, seen = _compute_unseen_weight(posterior), _compute_seen_weight(posterior)

    def compute_quantile(probability: float) -> float:
        def compute_cdf_residual(logit: float) -> float:
            return posterior.mean(special.betainc(unseen, seen, special.expit(logit))) - probability

        return float(special.expit(brentq(compute_cdf_residual, -750, 50, xtol=1e-8)))

    return compute_quantile((1 - level) / 2), compute_quantile((1 + level) / 2)


def compute_likelihood_ratio(posterior: Posterior) -> float:
    """Return the weight of a match between two profiles of a type that is not in the database.

    It is 1/E[(1−σ)/(n+1+M)] given the database and the new profile (Franssen 2023, section
    4.2.3). `posterior` is given the database alone: the new profile reweights it here.
    """
    new = _compute_unseen_weight(posterior) / _compute_total_weight(posterior)
    repeat = (1 - posterior.sigma) / (_compute_total_weight(posterior) + 1)
    return posterior.mean(new) / posterior.mean(new * repeat)


def compute_expected_new_species(posterior: Posterior, draw_count: int) -> float:
    """Return the mean of the new species in m draws: (K + M/σ)·((M+n+σ)^[m]/(M+n)^[m] − 1)."""
    return posterior.mean(_compute_conditional_means(posterior, draw_count))


@dataclass(frozen=True, eq=False)
class NewSpeciesDistribution:
    """The distribution function of the number of new species, at increasing whole numbers."""

    counts: Floats
    cdf: Floats

    def compute_quantile(self, probability: float) -> int:
        """Return the least count at which the distribution function reaches `probability`."""
        return math.ceil(np.interp(probability, self.cdf, self.counts) - 1e-9)

    def compute_interval(self, level: float) -> tuple[int, int]:
        return self.compute_quantile((1 - level) / 2), self.compute_quantile((1 + level) / 2)


def compute_new_species_distribution(
    posterior: Posterior, draw_count: int
) -> NewSpeciesDistribution:
    """Return the law of the number of new species in m more draws, at a cost constant in m.

    With θ = M + σK, it gives k the probability

        θ(θ+σ)…(θ+(k−1)σ)/k! · m!/(M+n)^[m] · [t^m] (1−t)^−(n−σK) · ((1 − (1−t)^σ)/σ)^k,

    where [t^m] is a coefficient of the power series. That coefficient does not involve M.
    """
    if draw_count == 0:
        return NewSpeciesDistribution(np.zeros(1), np.ones(1))
    support = _find_support(posterior, draw_count)
    counts = _build_count_grid(*support, draw_count, _EXACT_POINTS)
    log_pmf = np.full(counts.size, -np.inf)
    n, distinct = posterior.sample.n, posterior.sample.distinct
    for row in np.flatnonzero(posterior.weights.sum(axis=1)).tolist():
        sigma = max(posterior.sigma[row, 0], TINY_SIGMA)

        def compute_log_precision_factor(precision: Floats, sigma: float = sigma) -> Floats:
            log_species_factor = compute_log_rising(
                precision + sigma * distinct, counts[:, None], sigma
            )
            return log_species_factor - _compute_log_multiset_count(precision + n, draw_count)

        coefficients = _compute_log_coefficients(sigma, n - sigma * distinct, counts, draw_count)
        log_pmf = np.logaddexp(
            log_pmf,
            posterior.compute_log_contribution(row, compute_log_precision_factor) + coefficients,
        )
    log_pmf -= special.gammaln(counts + 1)

    grid = _build_count_grid(*support, draw_count, _SUMMED_POINTS)
    pmf = np.exp(CubicSpline(counts, log_pmf)(grid))
    gaps = np.diff(grid)  # the trapezium rule for sums, which is exact where the gaps are 1
    cdf = np.cumsum(np.append(pmf[0], (gaps - 1) / 2 * pmf[:-1] + (gaps + 1) / 2 * pmf[1:]))
    if not abs(cdf[-1] - 1) < 1e-3:
        raise ValueError(f"the forecast for {draw_count:,} more draws is beyond double precision")
    return NewSpeciesDistribution(grid, cdf / cdf[-1])


def _compute_unseen_weight(posterior: Posterior) -> Floats:
    return posterior.precision + posterior.sigma * posterior.sample.distinct


def _compute_seen_weight(posterior: Posterior) -> Floats:
    return posterior.sample.n - posterior.sigma * posterior.sample.distinct


def _compute_total_weight(posterior: Posterior) -> Floats:
    return posterior.precision + posterior.sample.n


def _compute_log_growth(posterior: Posterior, draw_count: int) -> Floats:
    """Return log (M+n+σ)^[m]/(M+n)^[m], the factor by which M + σK grows on average."""
    i, weights = build_summation_rule(draw_count)
    sigma = np.maximum(posterior.sigma, TINY_SIGMA)
    return np.log1p(sigma[..., None] / (_compute_total_weight(posterior)[..., None] + i)) @ weights


def _compute_conditional_means(posterior: Posterior, draw_count: int) -> Floats:
    sigma = np.maximum(posterior.sigma, TINY_SIGMA)
    return (
        _compute_unseen_weight(posterior)
        / sigma
        * np.expm1(_compute_log_growth(posterior, draw_count))
    )


def _compute_log_multiset_count(total: Floats, draw_count: int) -> Floats:
    """Return log total^[m]/m!, which is symmetric in total − 1 and m; that limits the factors."""
    smaller, larger = np.minimum(total - 1, draw_count), np.maximum(total - 1, draw_count)
    return compute_log_rising(larger + 1, smaller) - special.gammaln(smaller + 1)


def _find_support(posterior: Posterior, draw_count: int) -> tuple[int, int]:
    """Return a range with all but about 10⁻⁹ of the mass, by a negative binomial bound."""
    mean = _compute_conditional_means(posterior, draw_count)
    dispersion = 1 + mean * posterior.sigma / _compute_unseen_weight(posterior)
    log_tail_bound = np.log(
        np.maximum(posterior.weights * 1e11, 1)
    )  # smaller for nodes of low weight
    half_width = np.sqrt(2 * log_tail_bound * mean * dispersion)
    lower = np.min(mean - half_width, where=log_tail_bound > 0, initial=draw_count)
    upper = np.max(
        mean + half_width + log_tail_bound * dispersion, where=log_tail_bound > 0, initial=0
    )
    return max(0, math.floor(lower)), min(draw_count, math.ceil(upper))


def _build_count_grid(lower: int, upper: int, draw_count: int, count: int) -> Floats:
    """Return at most `count` integers from `lower` to `upper`, densest at 0 and `draw_count`."""
    if upper - lower < count:
        return np.arange(lower, upper + 1.0)
    first, last = (math.log((k + 1) / (draw_count - k + 1)) for k in (lower, upper))
    return np.unique(np.rint((draw_count + 2) * special.expit(np.linspace(first, last, count)) - 1))


def _compute_log_coefficients(sigma: float, seen: float, counts: Floats, draw_count: int) -> Floats:
    """Return log [t^m] (1−t)^−seen · ((1 − (1−t)^σ)/σ)^k, for each k in `counts`.

    Cauchy's integral in s = 1 − t, by the midpoint rule on a hyperbola through the saddle point.
    """
    k = counts[:, None]

    def compute_log_slope(logit: Floats) -> Floats:  # σ s^σ/(1 − s^σ)
        return sigma / np.expm1(-sigma * special.log_expit(logit))

    def compute_log_integrand(s: np.ndarray) -> np.ndarray:
        log_s = np.log(s)
        log_species_factor = k * np.log(-special.expm1(sigma * log_s) / sigma)
        return log_species_factor - seen * log_s - (draw_count + 1) * special.log1p(-s)

    logit = np.zeros_like(k)
    for step in 25 / 2.0 ** np.arange(32):  # bisection
        logit += np.where(
            (seen + k * compute_log_slope(logit)) * np.exp(-logit) > draw_count + 1, step, -step
        )
    saddle, q = special.expit(logit), compute_log_slope(logit)
    # The logarithm's second and third derivatives, times s² and s³, give the steepest descent.
    odds = np.exp(logit)
    second = np.maximum(seen + k * q * (1 - sigma - q) + (draw_count + 1) * odds**2, 1)
    third = 2 * ((draw_count + 1) * odds**3 - seen) - k * q * (
        (sigma + q) * (sigma + 2 * q - 3) + 2
    )
    width = saddle / np.sqrt(second)
    tilt = np.clip(third / (3 * second**1.5), -_MAX_TILT, _MAX_TILT)

    decay = (
        seen + draw_count - sigma * counts[-1]
    )  # the integrand falls at least like s^−(1 + decay)
    u = np.arange(_CONTOUR_STEP / 2, min(4.5 + 20 / min(decay, seen + 5), 60), _CONTOUR_STEP)
    path = 1j * np.sinh(u) + tilt * (np.cosh(u) - 1)
    tangent = np.cosh(u) - 1j * tilt * np.sinh(u)
    peak = compute_log_integrand(saddle)
    integral = np.sum(
        np.exp(compute_log_integrand(saddle + width * path) - peak) * tangent, axis=1
    ).real
    return peak[:, 0] + np.log(integral * width[:, 0] * _CONTOUR_STEP / math.pi)
