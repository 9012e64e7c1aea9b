"""Posterior odds on a coin's bias being rational."""

import math
from typing import Annotated

import numpy as np
from annotated_types import Le

from credcov.core.plugin import plugin
from credcov.models.binomial import MAX_TRIAL_COUNT
from credcov.models.rational import (
    MAX_DENOMINATOR,
    compute_acceptance_probability,
    compute_rational_mass,
)
from credcov.studies.common.ranges import Count
from credcov.studies.common.scores import get_private_output
from credcov.studies.lectures.shared import Outputs


def compute_bias(numerator: int, denominator: int, root_two: float) -> float:
    p = numerator / denominator + root_two * math.sqrt(2)
    if not 0 <= p <= 1:
        raise ValueError(f"the bias must lie between 0 and 1, not {p:g}")
    return p


@plugin(check=compute_bias)
def draw_coin_tosses(
    rng: np.random.Generator,
    n: Annotated[int, Le(MAX_TRIAL_COUNT)],
    numerator: int = 0,
    denominator: Count = 1,
    root_two: float = 0.0,
) -> tuple[tuple[int, int], float]:
    """Heads and tosses of a coin whose bias is numerator/denominator + root_two × √2."""
    p = compute_bias(numerator, denominator, root_two)
    return (rng.binomial(n, p), n), p


def fit_rational_odds(
    data: tuple[int, int], denominators: Annotated[Count, Le(MAX_DENOMINATOR)] = 30
) -> Outputs:
    """The posterior probability of a rational bias, and whether it exceeds ½."""
    mass = float(compute_rational_mass(*data, denominators))
    return {"mass": mass, "called_rational": mass > 0.5, "_denominators": denominators}


def score_rational_exact(result: Outputs, true_value: float, n: int) -> Outputs:
    """The exact probability of calling the bias rational, which is the same in every replicate."""
    if (denominators := get_private_output(result, "_denominators")) is None:
        return {}
    return {"exact": compute_acceptance_probability(true_value, n, denominators)}
