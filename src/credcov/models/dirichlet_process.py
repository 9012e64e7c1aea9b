"""The Dirichlet process posterior of a distribution function (Kleijn 2018, 86 to 90)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from credcov.core.sets import Interval
from credcov.models.binomial import compute_beta_limits
from credcov.models.checks import Floats, require_positive, validate_column


def cdf_intervals(
    x: ArrayLike,
    at: ArrayLike,
    base: Callable[[Floats], ArrayLike],
    *,
    precision: float = 1.0,
    level: float = 0.95,
) -> Interval:
    """Return equal-tailed credible intervals for P(X ≤ t) at each t in `at`.

    With S of the n values at or below t, the posterior is Beta(M·G(t) + S, M(1 − G(t)) + n − S).

    Parameters
    ----------
    x
        The observations.
    at
        The points t.
    base
        The distribution function G of the base measure, such as ``scipy.stats.norm(0, 1).cdf``.
    precision
        The prior's weight M, in observations. A wrong base delays coverage until n is well above
        M².
    level
        The credible level.

    Returns
    -------
    credcov.Interval
        Arrays of pointwise limits, with the posterior means as `estimate`.

    Examples
    --------
    >>> cdf_intervals([0.1, 0.2, 0.7], at=[0.5], base=lambda t: t).estimate
    array([0.625])
    """
    x, at = validate_column(x, "x"), validate_column(np.atleast_1d(at), "at")
    require_positive(precision=precision)
    prior = np.asarray(base(at), dtype=np.float64)
    if prior.shape != at.shape or not ((prior >= 0) & (prior <= 1)).all():
        raise ValueError("base must give one probability for each point")
    below = np.sort(x).searchsorted(at, side="right")
    a, b = precision * prior + below, precision * (1 - prior) + (x.size - below)
    return Interval(*compute_beta_limits(a, b, level), estimate=a / (a + b))
