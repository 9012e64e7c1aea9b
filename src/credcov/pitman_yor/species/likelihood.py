"""The likelihood of the type σ and the precision M, and its maximum."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, gammaln, zeta

from credcov.pitman_yor.species.frequencies import Frequencies
from credcov.pitman_yor.species.sums import (
    TINY_SIGMA,
    Floats,
    build_summation_rule,
    compute_log_rising,
)

_MAX_STEPS = 200


@dataclass(frozen=True)
class Fit:
    """The maximum-likelihood type σ and precision M."""

    sigma: float
    precision: float


def compute_log_likelihood(sample: Frequencies, sigma: ArrayLike, precision: ArrayLike) -> Floats:
    """Return the log-probability of the sample's ties; `sigma` and `precision` broadcast.

    The probability is Π_{0<i<K}(M + iσ) / (M+1)^[n−1] · Π_j (1−σ)^[N_j−1], with rising
    factorials, for 0 ≤ σ < 1 and M > −σ (Franssen 2023, equation 4.1).

    >>> float(np.exp(compute_log_likelihood(Frequencies.from_counts([2, 1]), 0.5, 1.0)).round(9))
    0.125
    """
    sigma, precision = np.asarray(sigma, dtype=float), np.asarray(precision, dtype=float)
    return (
        compute_log_rising(precision + sigma, sample.distinct - 1, sigma)
        - compute_log_rising(precision + 1, sample.n - 1)
        + gammaln(sample.frequency - sigma[..., None]) @ sample.species
        - sample.distinct * gammaln(1 - sigma)
    )


def fit_sigma(sample: Frequencies, precision: float) -> float:
    """Return the σ of greatest likelihood for a fixed M > −1, which may be an end of its range.

    It is 1 if there are only singletons. The log-likelihood is concave in σ.

    >>> round(fit_sigma(Frequencies.from_counts([2, 1]), 0.0), 9)
    0.5
    """
    minimum = max(0.0, -precision)
    if sample.distinct == 1:
        return minimum
    if sample.distinct == sample.n:
        return 1.0
    repeat_factor = _RepeatFactor(sample)
    j, weights = build_summation_rule(sample.distinct - 1)
    j = j + 1

    def compute_derivatives(sigma: float) -> tuple[float, float]:
        slope, curvature = repeat_factor.compute_derivatives(sigma)
        ratio = j / (precision + sigma * j)
        return slope + float(ratio @ weights), curvature - float(ratio**2 @ weights)

    if precision > 0 and compute_derivatives(0.0)[0] <= 0:
        return 0.0
    lower, upper = minimum, 1.0
    sigma = minimum + (1 - minimum) * (sample.count_species(1) + 0.5) / (sample.distinct + 1)
    for _ in range(_MAX_STEPS):
        slope, curvature = compute_derivatives(sigma)
        lower, upper = (sigma, upper) if slope > 0 else (lower, sigma)
        step = -slope / curvature
        if abs(step) < 1e-6 * min(sigma - minimum, 1 - sigma):
            return sigma + step  # Newton's method doubles the correct digits once more
        if upper - lower < 1e-15:
            return sigma
        sigma = sigma + step if lower < sigma + step < upper else (lower + upper) / 2
    raise ArithmeticError("the fit of σ did not converge")


def fit_parameters(
    sample: Frequencies, precision_range: tuple[float, float] = (-1.0, math.inf)
) -> Fit:
    """Return the joint maximum over 0 ≤ σ < 1 and M > −σ, with M in `precision_range`.

    The cost is proportional to the number of different frequencies. σ = 0, the Dirichlet process,
    is a possible answer. With one species or only singletons there is none: ValueError.

    >>> fit = fit_parameters(Frequencies.from_counts([9, 4, 2, 1, 1, 1, 1]))
    >>> round(fit.sigma, 3), round(fit.precision, 3)
    (0.221, 2.25)
    """
    sample.check_identifiable()
    sigma, precision = _maximise_likelihood(sample)
    minimum, maximum = precision_range
    if not minimum <= precision <= maximum:
        precision = min(max(precision, minimum), maximum)
        sigma = fit_sigma(sample, precision)
    return Fit(sigma, precision)


class _RepeatFactor:
    """The factor Π_j (1−σ)^[N_j−1], as log Γ at the frequencies less K log Γ(1−σ)."""

    def __init__(self, sample: Frequencies) -> None:
        repeated = sample.frequency > 1
        species = sample.species[repeated]
        self.points = np.concatenate([sample.frequency[repeated], [1.0]])
        self.weights = np.concatenate([species, [-float(species.sum())]])

    def compute_log(self, sigma: float) -> float:
        return float(gammaln(self.points - sigma) @ self.weights)

    def compute_derivatives(self, sigma: float) -> tuple[float, float]:
        x = self.points - sigma
        return -float(digamma(x) @ self.weights), float(zeta(2.0, x) @ self.weights)


def _maximise_likelihood(sample: Frequencies) -> tuple[float, float]:
    """Take damped Newton steps in σ and log(M + σ), where σ = 0 is the only finite boundary."""
    repeat_factor = _RepeatFactor(sample)
    j, species_weights = build_summation_rule(sample.distinct - 1)
    i, draw_weights = build_summation_rule(sample.n - 1)
    # The other factors are (M + σ) + σj in the numerator, and (M + σ) + (1 + i − σ) in the
    # denominator.
    weights = np.concatenate([species_weights, -draw_weights])
    slopes = np.concatenate([j, np.full(i.size, -1.0)])
    offsets = np.concatenate([np.zeros(j.size), i + 1])

    def compute_objective(sigma: float, shifted: float) -> tuple[float, Floats]:
        factors = shifted + offsets + sigma * slopes
        return float(np.log(factors) @ weights) + repeat_factor.compute_log(sigma), factors

    sigma, shifted = _compute_initial_values(sample)
    log_value, factors = compute_objective(sigma, shifted)
    rounding_error = 1e-14 * sample.n * math.log(sample.n + shifted)
    for _ in range(_MAX_STEPS):
        ratios = np.array([slopes / factors, shifted / factors])
        sigma_gradient, log_gradient = (ratios @ weights).tolist()
        (sigma_sigma, mixed), (_, log_log) = ((ratios * weights) @ ratios.T).tolist()
        slope, curvature = repeat_factor.compute_derivatives(sigma)
        sigma_gradient, sigma_sigma, log_log = (
            sigma_gradient + slope,
            sigma_sigma - curvature,
            log_log - log_gradient,
        )

        # Away from the maximum the Hessian may be indefinite; this is still an ascent direction.
        schur_complement = abs(log_log - mixed**2 / sigma_sigma) + 1e-300
        log_step = (log_gradient - mixed * sigma_gradient / sigma_sigma) / schur_complement
        sigma_step = (sigma_gradient - mixed * log_step) / sigma_sigma
        if sigma == 0 and sigma_step <= 0:
            sigma_step, log_step = 0.0, log_gradient / abs(log_log)

        scale = 1 / max(1, abs(log_step) / 2, sigma_step / (1 - sigma) / 0.9)
        if at_zero := sigma + scale * sigma_step < 0:
            scale = -sigma / sigma_step
        converged = (
            sigma_gradient * sigma_step + log_gradient * log_step < 1e-11 + 1e-8 * rounding_error
        )
        while True:
            trial = (
                0.0 if at_zero else sigma + scale * sigma_step,
                shifted * math.exp(scale * log_step),
            )
            if converged:
                return trial[0], trial[1] - trial[0]
            trial_log_value, factors = compute_objective(*trial)
            if trial_log_value >= log_value - rounding_error:
                break
            scale, at_zero = scale / 2, False
        (sigma, shifted), log_value = trial, trial_log_value
    raise ArithmeticError("the fit of σ and M did not converge")


def _compute_initial_values(sample: Frequencies) -> tuple[float, float]:
    """Return the σ and M + σ that approximately match the numbers of singletons and of species.

    The first gives Turing's estimate, (M + σK)/(M + n) = f₁/n. The second is matched to its mean
    for large M, which is (M/σ)·((1 + n/M)^σ − 1), or M·log(1 + n/M) at σ = 0.
    """
    singleton_count, n, distinct = sample.count_species(1), sample.n, sample.distinct

    def match_singletons(sigma: float) -> float:
        return max((singleton_count - sigma * distinct) / (1 - singleton_count / n), 0.5)

    sigma, step = 0.0, max(singleton_count / distinct, TINY_SIGMA)
    for _ in range(6):  # bisection
        step /= 2
        trial, precision = sigma + step, match_singletons(sigma + step)
        if precision * math.expm1(trial * math.log1p(n / precision)) > trial * distinct:
            sigma = trial
    precision = match_singletons(sigma)
    for _ in range(0 if sigma else 3):
        precision = distinct / math.log1p(n / precision)
    return sigma, precision
