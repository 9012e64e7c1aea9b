"""A Bayes-factor test of fit for a Markov chain."""

import math
from functools import cache
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from credcov.core.plugin import plugin
from credcov.models.checks import Integers
from credcov.models.markov import (
    MAX_STATE_COUNT,
    count_pairs,
    estimate_hypothesis_mass,
    fit_test,
    resolve_draw_count,
)
from credcov.studies.common.ranges import Count, Probability
from credcov.studies.lectures.shared import Outputs, SampleSize

type Matrix = tuple[tuple[float, ...], ...]


def draw_sticky_chain(
    rng: np.random.Generator,
    n: SampleSize,
    stay: Probability,
    states: Annotated[int, Ge(2), Le(MAX_STATE_COUNT)] = 3,
) -> tuple[Integers, float]:
    """Counts of n transitions of a stationary chain that stays, or else moves uniformly."""
    steps = rng.integers(1, states, n + 1) * (rng.random(n + 1) >= stay)
    steps[0] = rng.integers(states)
    return count_pairs(steps.cumsum() % states, states), stay


@cache
def _estimate_prior_mass(hypothesis: Matrix, tolerance: float, draws: int) -> float:
    """Estimate the prior mass with a fixed seed, so that all replicates use the same value."""
    return estimate_hypothesis_mass(
        np.zeros((len(hypothesis),) * 2), hypothesis, tolerance, draws, rng=0
    )


def _check_draws(hypothesis: Matrix, tolerance: float, draws: int, prior_draws: int) -> None:
    resolve_draw_count(_estimate_prior_mass(hypothesis, tolerance, prior_draws), draws)


@plugin(check=_check_draws)
def fit_markov_hypothesis(
    data: Integers,
    rng: np.random.Generator,
    hypothesis: Matrix,
    tolerance: Probability,
    draws: Count = 2000,
    prior_draws: Count = 2_000_000,
) -> Outputs:
    """The posterior mass and Bayes factor of pair probabilities within `tolerance` of a chain's."""
    prior_mass = _estimate_prior_mass(hypothesis, tolerance, prior_draws)
    test = fit_test(data, hypothesis, tolerance, draws=draws, prior_mass=prior_mass, rng=rng)
    return {
        "mass": test.mass,
        "prior_mass": prior_mass,
        "log10_bayes_factor": math.log10(test.bayes_factor),
        "only_a_bound": test.bound is not None,
        "accept_by_factor": test.mass > prior_mass,
        "accept_by_mass": test.mass > 0.5,
    }
