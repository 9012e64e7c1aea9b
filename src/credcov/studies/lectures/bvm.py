"""The parametric Bernstein-von Mises theorem, in a correct and in a misspecified model."""

import numpy as np

from credcov.core.sets import Interval
from credcov.models.checks import Floats
from credcov.models.conjugate import Comparison, compute_beta_distance, normal_mean, proportion
from credcov.studies.common.ranges import Positive, Probability
from credcov.studies.common.scores import get_private_output
from credcov.studies.lectures.shared import Outputs, SampleSize


def draw_normal_sample(
    rng: np.random.Generator, n: SampleSize, mean: float = 1.0, sd: Positive = 1.0
) -> tuple[Floats, float]:
    """Normal observations; the true value is their mean."""
    return rng.normal(mean, sd, n), mean


def draw_bernoulli_sample(
    rng: np.random.Generator, n: SampleSize, probability: Probability = 0.3
) -> tuple[Floats, float]:
    """Zeros and ones; the true value is the probability of a one."""
    return (rng.random(n) < probability).astype(np.float64), probability


def _build_intervals(fit: Comparison, level: float) -> Outputs:
    return {
        "credible": Interval(fit.credible.lower, fit.credible.upper, fit.mean, mass=level),
        "wald": Interval(fit.wald.lower, fit.wald.upper, fit.mle),
    }


def fit_conjugate_normal(
    data: Floats,
    level: float,
    sd: Positive = 1.0,
    prior_mean: float = 0.0,
    prior_sd: Positive = 0.5,
) -> Outputs:
    """Credible and Wald intervals for a normal mean, assuming this `sd`."""
    fit = normal_mean(data, sd=sd, prior_mean=prior_mean, prior_sd=prior_sd, level=level)
    return _build_intervals(fit, level) | {"_distance": lambda true_value: fit.total_variation}


def fit_conjugate_beta(data: Floats, level: float, a: Positive = 1.0, b: Positive = 1.0) -> Outputs:
    """Credible and Wald intervals for a probability, under a Beta(a, b) prior."""
    fit, n = proportion(data, a=a, b=b, level=level), len(data)
    successes = round(fit.mle * n)
    return _build_intervals(fit, level) | {
        "_distance": lambda p: compute_beta_distance(successes, n, a, b, p)
    }


def score_bvm_distance(result: Outputs, true_value: float) -> Outputs:
    """Total variation from the posterior to its normal limit, with the information at the truth."""
    distance = get_private_output(result, "_distance")
    return {"credible": {"total_variation": distance(true_value)}} if distance else {}
