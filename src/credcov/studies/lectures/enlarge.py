"""Enlarging credible balls into confidence balls, in the Gaussian sequence model."""

from functools import cache
from typing import Annotated, Any

import numpy as np
from annotated_types import Le

from credcov.core.sets import Ball
from credcov.models.checks import Floats
from credcov.models.sequence import SequencePosterior, compute_ball_probability
from credcov.studies.common.ranges import Count, NonNegative, Positive
from credcov.studies.common.scores import get_private_output
from credcov.studies.lectures.enlargements import CachedDistance, Enlargement
from credcov.studies.lectures.shared import Outputs


@cache
def compute_true_sequence(dimension: int, smoothness: float, amplitude: float) -> Floats:
    index = np.arange(1.0, dimension + 1)
    return amplitude * index ** (-0.5 - smoothness) * np.sin(index)


def draw_gaussian_sequence(
    rng: np.random.Generator,
    n: int,
    dimension: Annotated[Count, Le(10**5)] = 200,
    smoothness: Positive = 1.0,
    amplitude: NonNegative = 1.0,
) -> tuple[Floats, Floats, dict[str, float]]:
    """X_i = θ_i + Z_i/√n with θ_i = amplitude × i^(−1/2 − smoothness) sin(i).

    Methods know n and `smoothness`, and hence the contraction rate, but not `amplitude`.
    """
    theta = compute_true_sequence(dimension, smoothness, amplitude)
    x = theta + rng.standard_normal(dimension) * n**-0.5
    return x, theta, {"n": n, "smoothness": smoothness}


def format_enlarged_name(multiple: float) -> str:
    return f"enlarged_{multiple:g}"


@cache
def _compute_radii(
    n: int, dimension: int, gamma: float, beta: float, level: float, multiples: tuple[float, ...]
) -> tuple[SequencePosterior, dict[str, tuple[float, Outputs]]]:
    """Return the posterior, and each ball's radius and mass, which do not depend on the data."""
    posterior = SequencePosterior.from_prior(n, dimension, gamma)
    credible, rate = posterior.compute_credible_radius(level), posterior.compute_rate(beta)
    radii = {
        "credible": credible,
        **{format_enlarged_name(multiple): credible + multiple * rate for multiple in multiples},
        "doubled": 2 * credible,
        "high_level": posterior.compute_concentration_radius(n * rate**2),
    }
    return posterior, {
        name: (radius, {"mass": compute_ball_probability(radius, posterior.variances)})
        for name, radius in radii.items()
    }


def fit_enlarged_balls(
    data: Floats,
    level: float,
    known: dict[str, Any],
    gamma: Positive = 1.0,
    multiples: tuple[Positive, ...] = (0.25, 0.5, 1.0, 2.0),
    enlargement: NonNegative | None = None,
) -> Outputs:
    """The credible ball under a prior of smoothness gamma, enlarged by multiples of the rate.

    With `enlargement`, the only set is `enlarged`, which adds that multiple of the rate.
    """
    beta = known["smoothness"]
    posterior, balls = _compute_radii(known["n"], len(data), gamma, beta, level, multiples)
    error = CachedDistance(Ball(posterior.compute_mean(data), balls["credible"][0]))
    rate = posterior.compute_rate(beta)
    if enlargement is not None:
        radius = balls["credible"][0] + enlargement * rate
        return {"enlarged": Enlargement(error, radius, radius, {})}
    sets = {name: Enlargement(error, r, r, extras) for name, (r, extras) in balls.items()}
    return {**sets, "_rate": rate}


def score_needed_enlargement(result: Outputs, true_value: Floats) -> Outputs:
    """The multiple of the rate by which the credible ball falls short of the truth."""
    if (rate := get_private_output(result, "_rate")) is None:
        return {}
    ball = result["credible"]
    return {"credible": {"needed": (ball.error(true_value) - ball.radius) / rate}}
