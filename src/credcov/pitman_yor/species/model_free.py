"""Forecasts of new species whose limits hold for any community, finite or not.

The mean of each target is Σ_i g(p_i) over the species' probabilities p_i. With f_j species seen j
times, Σ_j h_j f_j has the mean Σ_i H(p_i), where H(p) = Σ_j h_j·Binomial(j; n, p). So coefficients
with H ≥ g on (0, 1] overestimate the target in every community, and those with H ≤ g underestimate
it. The limits add sampling error to one estimator of each kind.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from scipy import special
lazy from scipy.optimize import brentq, nnls

from credcov.core.sets import Interval
from credcov.pitman_yor.species.frequencies import Frequencies
from credcov.pitman_yor.species.sums import Floats, compute_log_rising

type Target = Callable[[Floats, float], Floats]

_TIMES = np.arange(1.0, 21)  # the j with a coefficient
_RARE_COUNT = 10  # a species is rare if it was seen at most this many times
# The coefficients are optimal for frequencies in these proportions, those of a power law with
# σ = ½. This choice and the next affect the width of the limits, and not the bounds on the bias.
_REFERENCE_SHAPE = np.exp(special.gammaln(_TIMES - 0.5) - special.gammaln(_TIMES + 1))
_VARIANCE_SCALE = 0.2  # the objective is bias + variance/(2·_VARIANCE_SCALE·sd)


def forecast_new_species(sample: Frequencies, draw_count: int, level: float) -> Interval:
    """Return integer limits and an estimate for the new species in `draw_count` more draws.

    >>> forecast = forecast_new_species(Frequencies.from_counts([1] * 60 + [2] * 20), 50, 0.95)
    >>> forecast.lower, forecast.upper, round(forecast.estimate)
    (16.0, 36.0, 25)
    """
    if draw_count == 0:
        return Interval(0, 0, estimate=0)
    counts = _tabulate_low_frequencies(sample)
    coefficients = _get_coefficients(_compute_discovery_probability, sample, draw_count)
    means = coefficients @ counts
    # The error is compound Poisson, less the variance that fixed sizes n and m remove.
    new_counts = np.clip(means, 0, draw_count)
    covariances = np.clip(coefficients @ (_TIMES * counts), 0, new_counts)
    variances = np.maximum(coefficients**2 @ counts - covariances**2 / sample.n, 0)
    variances += new_counts - covariances**2 / draw_count
    # As in Wilson's interval, the variance is that at the limit. It rises by h₁ per new species,
    # and where nearly all draws are new, by 2h₁ − h₂ per draw that is not.
    first, second = coefficients[:, :2].T
    rates = covariances / draw_count
    slopes = np.minimum(first, [1, np.inf]) * (1 - rates) - (2 * first - second) * rates**2
    bias_range = max(means[1] - means[0], 0) / math.sqrt(max(variances.max(), 1e-12))
    limits = _solve_score_limits(means, variances, slopes, _find_critical_value(bias_range, level))
    lower, upper = np.sort(np.clip(np.rint(limits), 0, draw_count))
    return Interval(lower, upper, np.clip(_estimate_new_species(sample, draw_count), lower, upper))


def estimate_unseen_share(sample: Frequencies, level: float) -> Interval:
    """Return Turing's estimate f₁/n, and limits, for the probability of the species not seen.

    The variance of the error is Esty's, (f₁ + 2f₂ − f₁²/n)/n². One is added to f₂, without which
    a few singletons and no doubleton would exclude a complete sample.

    >>> share = estimate_unseen_share(Frequencies.from_counts([1] * 60 + [2] * 20), 0.95)
    >>> round(share.lower, 3), share.estimate, round(share.upper, 3)
    (0.435, 0.6, 0.753)
    """
    n, singletons = sample.n, sample.count_species(1)
    rate = singletons / n
    variance = singletons * (1 - rate) + 2 * (sample.count_species(2) + 1)
    critical_value = special.ndtri((1 + level) / 2)
    limits = _solve_score_limits(singletons, variance, 1 - rate - 2 * rate**2, critical_value)
    lower, upper = np.clip(limits / n, 0, 1)
    return Interval(lower, upper, estimate=rate)


def estimate_new_species_probability(sample: Frequencies, draw_count: int) -> float:
    """Return the estimated chance that draw n + `draw_count` + 1 is of a new species.

    It is that of the negative binomial fit, moved to within one standard error of the bounds.
    """
    rate = sample.count_species(1) / sample.n
    if draw_count == 0:
        return rate
    counts = _tabulate_low_frequencies(sample)
    coefficients = _get_coefficients(_compute_unseen_weight, sample, draw_count)
    bounds = coefficients @ counts + [-1, 1] * np.sqrt(coefficients**2 @ counts)
    decay, _, time = _fit_negative_binomial(counts, draw_count / sample.n)
    return float(np.clip(np.clip(rate * math.exp(-decay * time), *bounds / sample.n), 0, rate))


def _estimate_new_species(sample: Frequencies, draw_count: int) -> float:
    """Return the negative binomial's mean, kept between the two estimators up to n draws."""
    counts, near_count = _tabulate_low_frequencies(sample), min(draw_count, sample.n)

    def extrapolate(count: int) -> float:
        decay, dispersion, time = _fit_negative_binomial(counts, count / sample.n)
        return counts[0] * time * special.exprel((dispersion - decay) * time)

    bounds = np.sort(_get_coefficients(_compute_discovery_probability, sample, near_count) @ counts)
    near_mean = extrapolate(near_count)
    estimate = np.clip(np.clip(near_mean, *bounds), 0, counts[0] * near_count / sample.n)
    return estimate + extrapolate(draw_count) - near_mean


def _fit_negative_binomial(counts: Floats, ratio: float) -> tuple[float, float, float]:
    """Fit (j + 1)·f_{j+1} = (b + γ(j − 1))·f_j to the rare species, for b ≥ 0 and 0 < γ ≤ 1.

    Return b, γ and s = log(1 + γ·`ratio`)/γ. After `ratio`·n more draws, the chance of a new
    species has fallen by the factor exp(−bs). Equal abundances have γ = 0, and power laws γ = 1.
    """
    j = _TIMES[: _RARE_COUNT - 1]
    counts = counts + 0.5 * (_TIMES == 2)  # without a doubleton, the growth would be linear
    design = np.array([np.ones(j.size), j - 1])
    instruments = design / j**2
    moments = instruments @ (design * counts[: j.size]).T
    targets = instruments @ ((j + 1) * counts[1:_RARE_COUNT])
    dispersion = float(np.clip(np.linalg.lstsq(moments, targets)[0][1], 1e-9, 1))
    decay = max(targets[0] - dispersion * moments[0, 1], 0) / max(moments[0, 0], 1e-9)
    return decay, dispersion, math.log1p(dispersion * ratio) / dispersion


def _compute_discovery_probability(rates: Floats, ratio: float) -> Floats:
    """Return the chance that n draws miss a species and `ratio`·n more include it."""
    return np.exp(-rates) * -np.expm1(-ratio * rates)


def _compute_unseen_weight(rates: Floats, ratio: float) -> Floats:
    """Return about np times the chance that (1 + `ratio`)·n draws miss a species."""
    return rates * np.exp(-(1 + ratio) * rates)


def _tabulate_low_frequencies(sample: Frequencies) -> Floats:
    counts, is_low = np.zeros(_TIMES.size), sample.frequency <= _TIMES.size
    counts[sample.frequency[is_low] - 1] = sample.species[is_low]
    return counts


def _get_coefficients(target: Target, sample: Frequencies, draw_count: int) -> Floats:
    """Return the rows h of the lower and the upper estimator.

    They depend on the frequencies only through the number of rare species, to a power of 2, so
    they cannot be fitted to noise.
    """
    rare_count = sample.species[sample.frequency <= _RARE_COUNT].sum()
    return _solve_coefficients(target, sample.n, draw_count, 2 ** round(math.log2(rare_count + 1)))


@functools.lru_cache(maxsize=1024)
def _solve_coefficients(target: Target, n: int, draw_count: int, rare_count: int) -> Floats:
    ratio = draw_count / n
    # The constraints are on a grid of −n·log(1 − p). Beyond 64, both H and g are negligible.
    small_rates = np.geomspace(1e-5 / max(ratio, 1), 0.01, 400, endpoint=False)
    rates = np.append(small_rates, np.linspace(0.1, 8, 2001) ** 2)
    j = _TIMES[:n]
    log_choices = compute_log_rising(n - j + 1, j) - special.gammaln(j + 1)
    log_odds = np.log(np.expm1(rates / n))[:, None]
    kernel = np.zeros((rates.size, _TIMES.size))
    kernel[:, : j.size] = np.exp(log_choices + j * log_odds - rates[:, None])
    seen = -np.expm1(-rates)  # divides each constraint, so that none vanishes as p goes to 0
    kernel, bounds = kernel / seen[:, None], target(rates, ratio) / seen
    reference = rare_count * _REFERENCE_SHAPE / _REFERENCE_SHAPE[:_RARE_COUNT].sum()

    def solve_side(sign: int) -> Floats:
        sd = math.sqrt(reference[0] * ratio * (1 + ratio))
        is_active = np.arange(rates.size) % 20 == 0
        for _ in range(5):  # update the standard deviation, and add the most violated constraints
            constraints = kernel[is_active], sign * bounds[is_active]
            h = sign * _minimise_quadratic(*constraints, reference, _VARIANCE_SCALE * sd)
            violations = np.maximum(sign * (bounds - kernel @ h), 0)
            is_active[1:-1] |= violations[1:-1] > np.maximum(violations[:-2], violations[2:])
            sd = math.sqrt(h**2 @ reference + abs(h @ reference) + 1e-12)
        return h

    return np.array([solve_side(-1), solve_side(1)])


def _minimise_quadratic(kernel: Floats, bounds: Floats, counts: Floats, scale: float) -> Floats:
    """Minimise Σ h·counts + Σ h²·(counts + 1)/(2·scale), subject to kernel @ h ≥ bounds.

    This is a least-distance problem, whose dual is a non-negative least-squares problem.
    """
    weights = np.sqrt((counts[0] + 1) / (counts + 1))
    unconstrained = -scale * counts / (counts + 1)
    unit = scale + np.abs(bounds).max()
    system = np.vstack([(kernel * weights).T, (bounds - kernel @ unconstrained) / unit])
    last = np.eye(len(system))[-1]
    residual = system @ nnls(system, last, maxiter=100 * len(bounds))[0] - last
    return unconstrained - unit * weights * residual[:-1] / residual[-1]


def _find_critical_value(bias_range: float, level: float) -> float:
    """Solve Φ(z + `bias_range`) − Φ(−z) = `level`: both limits cannot be without bias at once."""
    return brentq(lambda z: special.ndtr(z + bias_range) - special.ndtr(-z) - level, -40, 40)


def _solve_score_limits(
    means: Floats | float, variances: Floats | float, slopes: Floats | float, critical_value: float
) -> Floats:
    """Return the lower and the upper root u of (u − mean)² = z²·(variance + slope·(u − mean))."""
    z = max(critical_value, 0)
    shifts = z**2 * slopes / 2
    return means + shifts + np.array([-1, 1]) * np.sqrt(shifts**2 + z**2 * variances)
