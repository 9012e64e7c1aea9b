"""Remote contiguity in the normal and the Gaussian sequence model.

Each method returns two enlarged credible sets: `fixed_level` at the study's level, and
`rising_level` at a level that tends to 1. The output `log_excluded_mass` is log(1 − level).
"""

import math
from functools import cache, partial
from typing import Any

from scipy.special import ndtri

from credcov.core.sets import Ball, Interval
from credcov.models.checks import Floats, validate_column
from credcov.models.conjugate import compute_normal_posterior
from credcov.models.contiguity import compute_normal_ratio, compute_sequence_ratio
from credcov.models.sequence import SequencePosterior
from credcov.studies.common.ranges import NonNegative, Positive
from credcov.studies.common.scores import get_private_output
from credcov.studies.lectures.shared import Outputs


def fit_contiguity_normal(
    data: Floats,
    level: float,
    radius: Positive = 0.25,
    decay: NonNegative = 0.0,
    prior_sd: Positive = 1.0,
) -> Outputs:
    """Intervals for the mean of N(θ, 1) at `level` and 1 − 1/n, enlarged by radius × n^(−decay)."""
    x = validate_column(data, "data")
    n, sample_mean = x.size, float(x.mean())
    posterior, enlargement = (
        compute_normal_posterior(sample_mean, n, 1, 0, prior_sd),
        radius * n**-decay,
    )
    result: Outputs = {}
    for name, excluded_mass in {"fixed_level": 1 - level, "rising_level": 1 / n}.items():
        half_width = enlargement - ndtri(excluded_mass / 2) * posterior.stdev
        limits = posterior.mean - half_width, posterior.mean + half_width
        result[name] = Interval(*limits, log_excluded_mass=math.log(excluded_mass))
    compute_ratio = partial(
        compute_normal_ratio, sample_mean, n=n, prior_sd=prior_sd, radius=enlargement
    )
    return result | {"enlargement": enlargement, "_compute_ratio": compute_ratio}


@cache
def _build_posterior(
    n: int, dimension: int, gamma: float, level: float
) -> tuple[SequencePosterior, float]:
    """Return the posterior and its credible radius, which do not depend on the data."""
    posterior = SequencePosterior.from_prior(n, dimension, gamma)
    return posterior, posterior.compute_credible_radius(level)


def fit_contiguity_sequence(
    data: Floats,
    level: float,
    known: dict[str, Any],
    gamma: Positive = 1.0,
    multiple: Positive = 1.0,
    level_constant: Positive = 2.0,
) -> Outputs:
    """Balls at `level` and 1 − exp(−level_constant × nε²), enlarged by `multiple` × the rate ε."""
    posterior, credible_radius = _build_posterior(known["n"], len(data), gamma, level)
    rate, centre = posterior.compute_rate(known["smoothness"]), posterior.compute_mean(data)
    enlargement, exponent = multiple * rate, level_constant * known["n"] * rate**2
    rising_radius = posterior.compute_concentration_radius(exponent)
    return {
        "fixed_level": Ball(
            centre, credible_radius + enlargement, log_excluded_mass=math.log1p(-level)
        ),
        "rising_level": Ball(centre, rising_radius + enlargement, log_excluded_mass=-exponent),
        "enlargement": enlargement,
        "_compute_ratio": partial(
            compute_sequence_ratio, data, posterior=posterior, radius=enlargement
        ),
    }


def score_local_ratio(result: Outputs, true_value: Any) -> Outputs:
    """The log-likelihood ratio of the local prior predictive to the truth, and its prior mass."""
    compute_ratio = get_private_output(result, "_compute_ratio")
    return compute_ratio(true_value)._asdict() if compute_ratio else {}
