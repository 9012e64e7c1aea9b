"""Posterior contraction in a family whose log-likelihood ratio has infinite variance."""

from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, Le

from credcov.core.sets import Interval
from credcov.models.checks import Floats
from credcov.models.heavy_tail import compute_exponent_posterior, draw_log_sample
from credcov.studies.lectures.shared import Outputs, SampleSize


def draw_heavy_tail_logs(
    rng: np.random.Generator, n: SampleSize, exponent: Annotated[float, Ge(1)]
) -> tuple[Floats, float]:
    """log X for P(X = k) ∝ k^(−exponent) (log k)^(−3); the true value is the exponent."""
    return draw_log_sample(exponent, n, rng=rng), exponent


def fit_tail_exponent(
    data: Floats, level: float, largest: Annotated[float, Gt(1), Le(100)] = 3.0
) -> Outputs:
    """An equal-tailed interval and an upper bound for the exponent, uniform on [1, largest]."""
    posterior = compute_exponent_posterior(data, largest)
    interval = posterior.interval(level)
    mean, bound = posterior.mean, posterior.quantile(level)
    return {
        "equal_tailed": Interval(interval.lower, interval.upper, estimate=mean),
        "upper_bound": Interval(1, bound, estimate=mean),
        "mass": level,
        "bound": bound,
    }
