"""Sums and products of up to 10¹⁵ terms, in constant time and without cancellation."""

import functools
import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammaln

type Floats = NDArray[np.float64]

TINY_SIGMA = 1e-100  # stands for σ = 0 in formulas that divide by σ; the error is below rounding
_DIRECT_TERMS = 64
_END_STEPS = np.arange(-1.0, 3.0)
_END_WEIGHTS = np.array([0, -1, 1, 0]) / 24 - np.array([-1, 3, -3, 1]) * 17 / 5760


@functools.cache
def build_gauss_legendre(count: int) -> tuple[Floats, Floats]:
    """Return nodes and weights on (0, 1)."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


@functools.lru_cache(maxsize=1024)
def build_summation_rule(count: int) -> tuple[Floats, Floats]:
    """Return points x and weights w with Σ w·f(x) = f(0) + … + f(count − 1), to about 12 digits.

    f must be smooth like log(c + x) or x/(c + x), for c > 0. The first terms are taken as they
    are. The rest is an integral over log x, with Euler-Maclaurin corrections at both ends.
    """
    if count <= 2 * _DIRECT_TERMS:
        return np.arange(float(count)), np.ones(count)
    nodes, weights = build_gauss_legendre(64)
    span = math.log((count - 0.5) / (_DIRECT_TERMS - 0.5))
    x = (_DIRECT_TERMS - 0.5) * np.exp(span * nodes)
    points = [np.arange(_DIRECT_TERMS), x, _DIRECT_TERMS - 1 + _END_STEPS, count - 1 + _END_STEPS]
    factors = [np.ones(_DIRECT_TERMS), span * weights * x, _END_WEIGHTS, -_END_WEIGHTS]
    return np.concatenate(points), np.concatenate(factors)


def compute_log_rising(first: ArrayLike, count: ArrayLike, step: ArrayLike = 1.0) -> Floats:
    """Return log of first·(first + step)·…, with `count` factors.

    A difference of log-gamma functions would lose every digit as the step goes to 0.

    >>> float(np.exp(compute_log_rising(2, 3)).round(9))
    24.0
    """
    first, count = np.asarray(first, dtype=float), np.asarray(count, dtype=float)
    x = first / np.maximum(step, TINY_SIGMA)
    stirling = count * (np.log(first) - 1) + (x + count - 0.5) * np.log1p(count / x)
    return stirling + _compute_stirling_error(x + count) - _compute_stirling_error(x)


def _compute_stirling_error(x: Floats) -> Floats:
    """Return log Γ(x) − (x − ½) log x + x − log √(2π)."""
    inverse = 1 / np.maximum(x, 30.0)
    square = inverse * inverse
    error = np.asarray(inverse * (1 / 12 - square * (1 / 360 - square / 1260)))
    if (small := x < 30).any():
        y = np.asarray(x)[small]
        error[small] = gammaln(y) - (y - 0.5) * np.log(y) + y - math.log(2 * math.pi) / 2
    return error
