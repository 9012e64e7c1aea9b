"""Choosing a graphical model for three binary variables."""

from functools import cache
from typing import Annotated

import numpy as np
from annotated_types import Gt, Le, Lt

from credcov.models.checks import Floats, Integers
from credcov.models.graphical import compute_table_posterior
from credcov.studies.common.ranges import Positive
from credcov.studies.lectures.shared import Outputs, select_state

type CopyProbability = Annotated[float, Gt(0.5), Lt(1)]

VARIABLE_NAMES = ("A", "B", "C")
A, B, C = np.indices((2, 2, 2)).reshape(3, -1)


@cache
def compute_chain_probabilities(first: float, second: float) -> Floats:
    return np.where(B == A, first, 1 - first) * np.where(C == B, second, 1 - second) / 2


@cache
def compute_collider_probabilities(effect: float) -> Floats:
    success_probability = 0.5 + effect * (A + C - 1)
    return np.where(B == 1, success_probability, 1 - success_probability) / 4


def draw_binary_chain(
    rng: np.random.Generator, n: int, first: CopyProbability = 0.8, second: CopyProbability = 0.8
) -> tuple[Integers, str]:
    """Counts of ABC when B copies a fair A with probability `first`, and C copies B."""
    return rng.multinomial(n, compute_chain_probabilities(first, second)), "A – B, B – C"


def draw_binary_collider(
    rng: np.random.Generator, n: int, effect: Annotated[float, Gt(0), Le(0.5)] = 0.4
) -> tuple[Integers, str]:
    """Counts of ABC when A and C are fair and independent, and each raises P(B = 1) by `effect`."""
    return rng.multinomial(n, compute_collider_probabilities(effect)), "A → B, C → B"


def fit_dag_classes(
    data: Floats, rng: np.random.Generator, level: float, prior_size: Positive = 1.0
) -> Outputs:
    """The minimal-order set of Markov equivalence classes, under the BDeu prior."""
    posterior = compute_table_posterior(data, VARIABLE_NAMES, prior_size)
    return select_state(posterior.graphs, posterior.mass, level, rng)
