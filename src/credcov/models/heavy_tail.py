"""The family p_a(k) = k^(−a) (log k)^(−3)/Z(a) on k ≥ 2 (Kleijn 2018, statements 57 and 70).

At a = 1, log X has infinite variance and X itself can overflow, so only log X is ever stored.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expn

from credcov.models.checks import Floats, Seed, validate_column
from credcov.models.grid import GridPosterior, compute_midpoints

LOG_HEAD = np.log(np.arange(2.0, 10_001))
LOG_CUTOFF = math.log(10_000.5)  # beyond this the sum is an integral, to about 10⁻¹²
HEAD_WEIGHTS = LOG_HEAD**-3


def _compute_head_weights(a: float) -> Floats:
    return np.exp(-a * LOG_HEAD) * HEAD_WEIGHTS


def compute_normaliser(a: float) -> float:
    """Return Z(a) = Σ k^(−a) (log k)^(−3) over k ≥ 2, for a ≥ 1.

    Examples
    --------
    >>> round(compute_normaliser(1), 6)
    2.065887
    """
    if not a >= 1:
        raise ValueError(f"the exponent must be at least 1, not {a}")
    return float(_compute_head_weights(a).sum() + expn(3, (a - 1) * LOG_CUTOFF) / LOG_CUTOFF**2)


def compute_fisher_information(a: float) -> float:
    """Return the variance of log X, which is infinite at a = 1."""
    head, total = _compute_head_weights(a), compute_normaliser(a)
    # The tail of the j-th moment is an exponential integral of order 3 − j.
    mean, square = (
        (head @ LOG_HEAD**j + expn(3 - j, (a - 1) * LOG_CUTOFF) / LOG_CUTOFF ** (2 - j)) / total
        for j in (1, 2)
    )
    return float(square - mean**2)


@cache
def _compute_head_cdf(a: float) -> Floats:
    return _compute_head_weights(a).cumsum() / compute_normaliser(a)


def draw_log_sample(a: float, n: int, *, rng: Seed = None) -> Floats:
    """Draw log X for n independent X from p_a: by inversion up to 10⁴, and by rejection beyond."""
    rng = np.random.default_rng(rng)
    index = _compute_head_cdf(a).searchsorted(rng.random(n))
    logs = LOG_HEAD.take(index, mode="clip")
    pending = (index == LOG_HEAD.size).nonzero()[0]
    while pending.size:
        logs[pending] = LOG_CUTOFF / np.sqrt(1 - rng.random(pending.size))
        pending = pending[
            rng.exponential(size=pending.size) < (a - 1) * (logs[pending] - LOG_CUTOFF)
        ]
    return logs


@cache
def _build_grid(largest: float) -> tuple[Floats, Floats, Floats]:
    edges = 1 + (largest - 1) * np.linspace(0, 1, 2001) ** 2  # finest at the edge a = 1
    exponents = compute_midpoints(edges)
    return edges, exponents, np.log([compute_normaliser(a) for a in exponents])


def compute_exponent_posterior(logs: ArrayLike, largest: float = 3.0) -> GridPosterior:
    """Return the posterior of a, proportional to exp(−a Σ log X)/Z(a)ⁿ on [1, largest].

    An equal-tailed interval never contains the edge value a = 1; use an upper bound there.

    Examples
    --------
    >>> compute_exponent_posterior(draw_log_sample(1.5, 1000, rng=1)).interval().contains(1.5)
    True
    """
    logs = validate_column(logs, "logs")
    if logs.min() < LOG_HEAD[0] - 1e-12:
        raise ValueError("logs must be the logarithms of integers from 2")
    if not 1 < largest <= 100:
        raise ValueError(f"largest must be above 1 and at most 100, not {largest}")
    edges, exponents, log_normalisers = _build_grid(largest)
    log_likelihood = -logs.sum() * exponents - logs.size * log_normalisers
    return GridPosterior.from_log_density(edges, log_likelihood)
