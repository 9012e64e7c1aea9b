"""Weak consistency of the Dirichlet process, and how a heavy base measure delays coverage."""

import numpy as np
from scipy.special import betainc

from credcov.core.sets import Interval
from credcov.models.checks import Floats
from credcov.models.dirichlet_process import cdf_intervals
from credcov.studies.common.ranges import Positive, Probability
from credcov.studies.lectures.shared import SampleSize


def get_cdf_point(point: Probability) -> float:
    """P(X ≤ point), for a sample on the unit interval."""
    return point


def draw_beta_sample(
    rng: np.random.Generator, n: SampleSize, estimand: float, a: Positive = 2.0, b: Positive = 5.0
) -> tuple[Floats, float]:
    """Beta(a, b) observations, for the estimand `cdf_at`."""
    return rng.beta(a, b, n), float(betainc(a, b, estimand))


def fit_dirichlet_cdf(
    data: Floats, level: float, estimand: float, precision: Positive = 1.0
) -> Interval:
    """A credible interval for `cdf_at` under a Dirichlet process with a uniform base."""
    fit = cdf_intervals(data, estimand, lambda t: t, precision=precision, level=level)
    lower, upper, estimate = np.ravel([fit.lower, fit.upper, fit.estimate])
    return Interval(lower, upper, estimate, mass=level)
