"""The log probability that a Gaussian vector lies in a ball, however small that probability is."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from credcov.models.checks import require_positive, validate_column

_STEP = 0.125
_PARAMETERS = _STEP * np.arange(44)
_SLOPE = math.tan(math.pi / 8)
# A hyperbola through 0 that opens to the left, and its weights under the trapezoidal rule.
_NODES = 1j * np.sinh(_PARAMETERS) - _SLOPE * (np.cosh(_PARAMETERS) - 1)
_WEIGHTS = (1j * np.cosh(_PARAMETERS) - _SLOPE * np.sinh(_PARAMETERS)) * _STEP / math.pi
_WEIGHTS[0] /= 2


def compute_log_ball_probability(radius: float, variances: ArrayLike, means: ArrayLike) -> float:
    """Return log P(‖Y‖ ≤ radius) for independent Y_i ~ N(means_i, variances_i), to about 10⁻⁷.

    The probability is the contour integral of exp(K(s))/(2πi), where K(s) = s·radius² − log s +
    log E exp(−s‖Y‖²). The contour passes through the saddle point of K, where the integrand is
    largest, so nothing cancels and the error is relative.

    Examples
    --------
    >>> round(compute_log_ball_probability(1.0, [1.0], [100.0]), 2)
    -4906.01
    """
    require_positive(radius=radius)
    variances = validate_column(variances, "variances") / radius**2
    if variances.min() <= 0:
        raise ValueError(f"variances must be positive; got {variances.min() * radius**2:g}")
    squared_means = np.square(means) / radius**2

    def compute_slope(log_s: float) -> float:
        s = math.exp(log_s)
        factors = 1 / (1 + 2 * s * variances)
        return float(1 - 1 / s - factors @ (variances + squared_means * factors))

    # Each term of the slope is at most a multiple of 1/s, so the slope is positive at this s.
    upper = 2 + variances.size + np.sum(squared_means / variances)
    saddle = math.exp(brentq(compute_slope, 0, math.log(upper), xtol=1e-12))
    factors = 1 / (1 + 2 * saddle * variances)
    curvature = saddle**-2 + 2 * (variances * factors**2) @ (
        variances + 2 * squared_means * factors
    )
    width = 1 / math.sqrt(curvature)
    s = saddle + width * _NODES
    bases = 1 + 2 * s[:, np.newaxis] * variances
    # The complex logarithm, in real arithmetic because that is several times as fast.
    log_bases = np.log(np.abs(bases)) + 1j * np.angle(bases)
    exponents = s - np.log(s) - log_bases.sum(axis=1) / 2 - s * (squared_means / bases).sum(axis=1)
    peak = float(exponents[0].real)
    return min(0.0, peak + math.log(width * (_WEIGHTS @ np.exp(exponents - peak)).imag))
