"""The effective size of a sample whose rows may be serially correlated.

The series is modelled as an AR(1) process plus white noise. Its cosine coefficients are nearly
independent, which gives Whittle's likelihood on a grid of the two parameters. With the scale
integrated out, the posterior of the mean is a mixture of t distributions. The effective size is
that of an independent sample whose interval is as wide.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import dct, prev_fast_len
from scipy.special import logsumexp, softmax, stdtr, stdtrit
lazy from scipy.optimize import brentq

from credcov.pitman_yor.distributions import Function
from credcov.pitman_yor.quadrature import Floats

_RANK_BIN_COUNT = 32
_TIME_CONSTANT_COUNT = 40
_MAX_FREQUENCY_BIN_COUNT = 128
_MAX_FREQUENCY_COUNT = 256
_MAX_FIRST_RESIDUAL = 12.0  # χ²₁ exceeds it with probability 0.0005
# The AR(1) process's proportion of the variance. Half of the prior's mass is on no white noise.
_PROPORTIONS = np.array([1.0, 0.8, 0.5, 0.25, 0.1, 0.03, 0.01])
_PROPORTION_WEIGHTS = np.array([6, 1, 1, 1, 1, 1, 1]) / 12


def estimate_variance_inflation(data: ArrayLike, function: Function, level: float) -> float:
    """Return n over the effective size for the mean of `function`, or 1 if rows look independent.

    `data` is in the order of observation. The indicator of a rare event, or a skewed function,
    shows little of the correlation, so the ranks of `data` are fitted too. They set the result only
    if it is larger and the effective size is small for the function's skewness.

    >>> series = np.random.default_rng(0).normal(size=500)
    >>> estimate_variance_inflation(series, np.positive, 0.95)
    1.0
    >>> estimate_variance_inflation(series.repeat(4), np.positive, 0.95) > 4
    True
    """
    values = np.asarray(data, dtype=np.float64)
    if is_sorted(values):
        return 1.0
    indices = np.linspace(0, values.size - 1, _RANK_BIN_COUNT + 1).round().astype(np.intp)
    ranks = np.sort(values)[indices].searchsorted(values)
    scores, skewness = _standardise_terms(np.asarray(function(values), dtype=np.float64))
    spectra = [_compute_energies(series) for series in (scores, ranks.astype(np.float64))]
    if not any(map(_is_correlated, spectra)):
        return 1.0
    inflation, rank_inflation = (_compute_inflation(energies, level) for energies in spectra)
    if values.size / rank_inflation < compute_min_normal_size(skewness):
        return max(inflation, rank_inflation)
    return inflation


def is_sorted(values: Floats) -> bool:
    """Return whether `values` is monotone, in which case its order of observation is lost."""
    return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())


def compute_min_normal_size(skewness: float) -> float:
    """Return the sample size from which a mean is close to normal, by Cochran's rule."""
    return 28 + 25 * skewness**2


def _standardise_terms(terms: Floats) -> tuple[Floats, float]:
    """Return `terms` centred and within [−2, 2], and their skewness (infinite if constant)."""
    if (minimum := terms.min()) == (maximum := terms.max()):
        return np.zeros(terms.size), math.inf
    scores = terms / max(-minimum, maximum)
    scores -= scores.mean()
    squares = scores * scores
    return scores, float(squares @ scores / terms.size / squares.mean() ** 1.5)


def _compute_energies(series: Floats) -> Floats:
    """Return the squared cosine coefficients of `series` after the constant one, with mean 1."""
    # A long series loses at most its last 4%, for a length at which the transform is fast.
    n = prev_fast_len(series.size, real=True) if series.size > 10**4 else series.size
    if np.ptp(series[:n]) == 0:
        return np.ones(n - 1)
    energies = dct(series[:n], norm="ortho")[1:] ** 2
    return energies / energies.mean()


def _is_correlated(energies: Floats) -> bool:
    """Return whether the Bayes factor against independence exceeds 1 and its null 95% point."""
    n = energies.size + 1
    log_bayes_factor = logsumexp(_fit_model(energies, n - 1).log_weights)
    return bool(log_bayes_factor > math.log(max(1, 7 / math.sqrt(n))))


def _compute_inflation(energies: Floats, level: float) -> float:
    """Return the squared ratio of the widths at `level` with and without correlation, or 1.

    Only the lowest frequencies are fitted, where any short-range correlation is white noise. Their
    number is halved while the fit leaves the very lowest unexplained, as it does for a trend.
    """
    frequency_count = min(energies.size, _MAX_FREQUENCY_COUNT)
    while (fit := _fit_model(energies, frequency_count)).first_residual > _MAX_FIRST_RESIDUAL:
        frequency_count //= 2
    tail, weights = (1 - level) / 2, softmax(fit.log_weights)
    has_weight = weights > 1e-6 * tail
    weights, scales = weights[has_weight], np.sqrt(fit.variance_ratios[has_weight])
    independent_quantile = stdtrit(energies.size, tail)

    def compute_residual(ratio: float) -> float:
        tails = stdtr(frequency_count, ratio * independent_quantile / scales)
        return float(weights @ tails) - tail

    if compute_residual(1.0) <= 0:
        return 1.0
    max_ratio = 2 * scales.max() * stdtrit(frequency_count, tail) / independent_quantile
    return float(brentq(compute_residual, 1.0, max_ratio, rtol=1e-5)) ** 2


class _Fit(NamedTuple):
    log_weights: Floats  # prior times likelihood at each grid point, relative to white noise
    variance_ratios: Floats  # the variance of the mean at each grid point, over s²/n
    first_residual: float  # the first energy over its fitted value; at most the frequency count


def _fit_model(energies: Floats, frequency_count: int) -> _Fit:
    """Fit the first `frequency_count` of `energies`."""
    model = _build_model(energies.size + 1, frequency_count)
    binned = np.add.reduceat(energies[:frequency_count], model.starts)
    scales = np.maximum(model.inverse_spectra @ binned / frequency_count, 1e-30)
    log_weights = model.log_weights - frequency_count / 2 * np.log(scales)
    mode = log_weights.argmax()
    first_residual = energies[0] * model.inverse_spectra[mode, 0] / scales[mode]
    return _Fit(log_weights, scales * model.mean_variances, first_residual)


class _Model(NamedTuple):
    """The parts of the likelihood that do not depend on the data; a row for each grid point."""

    starts: np.ndarray  # the first index of each bin of frequencies
    inverse_spectra: Floats
    log_weights: Floats  # of the prior, with the likelihood's determinant
    mean_variances: Floats  # n·Var(mean) for a process of variance 1


@lru_cache(maxsize=16)
def _build_model(n: int, frequency_count: int) -> _Model:
    edges = np.geomspace(1, frequency_count + 1, _MAX_FREQUENCY_BIN_COUNT + 1)
    edges = np.unique(edges.round().astype(np.intp))
    frequencies = np.pi * (edges[:-1] + edges[1:] - 1) / (2 * n)
    # The time constant (1 + ρ)/(1 − ρ) is log-uniform from 1 to 2n.
    exponents = (np.arange(_TIME_CONSTANT_COUNT) + 0.5) / _TIME_CONSTANT_COUNT
    rho = 1 - 2 / (1 + (2.0 * n) ** exponents[:, None])
    ar_spectra = (1 - rho**2) / ((1 - rho) ** 2 + 4 * rho * np.sin(frequencies / 2) ** 2)
    ar_variances = (1 + rho) / (1 - rho) - 2 * rho * (1 - rho**n) / (n * (1 - rho) ** 2)
    proportions = _PROPORTIONS[:, None, None]
    spectra = (1 - proportions + proportions * ar_spectra).reshape(-1, frequencies.size)
    log_prior = np.log(_PROPORTION_WEIGHTS / _TIME_CONSTANT_COUNT).repeat(_TIME_CONSTANT_COUNT)
    return _Model(
        edges[:-1] - 1,
        1 / spectra,
        log_prior - np.log(spectra) @ np.diff(edges) / 2,
        (1 - proportions + proportions * ar_variances).ravel(),
    )
