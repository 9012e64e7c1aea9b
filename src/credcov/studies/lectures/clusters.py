"""The number of components of a normal mixture."""

import math
from typing import Annotated

import numpy as np
from annotated_types import Le

from credcov.core.plugin import plugin
from credcov.models.checks import Floats
from credcov.models.clusters import MAX_COMPONENT_COUNT, compute_binned_posterior, count_by_bin
from credcov.studies.common.ranges import Positive
from credcov.studies.lectures.shared import Outputs, select_state

COMPONENT_COUNTS = range(1, MAX_COMPONENT_COUNT + 1)


def _check_mixture(means: list[float], weights: list[float] | None) -> None:
    if not means or len(set(means)) < len(means):
        raise ValueError("means must list at least one value, and each value once")
    if weights is not None and (len(weights) != len(means) or not math.isclose(sum(weights), 1)):
        raise ValueError("weights must have one entry for each mean, and add up to 1")


@plugin(check=_check_mixture)
def draw_normal_clusters(
    rng: np.random.Generator,
    n: Annotated[int, Le(500_000)],
    means: list[float],
    weights: list[Positive] | None = None,
    sd: Positive = 1.0,
) -> tuple[Floats, int]:
    """A normal mixture, by default of equal weights; the true value is its number of components."""
    return rng.normal(rng.choice(means, n, p=weights), sd), len(means)


@plugin(batch=50)
def fit_cluster_count(
    data: list[Floats], rng: list[np.random.Generator], level: float
) -> list[Outputs]:
    """The exact posterior of 1 to 4 components of variance 1, and its minimal-order set."""
    masses = compute_binned_posterior([count_by_bin(x) for x in data])
    return [
        select_state(COMPONENT_COUNTS, mass, level, generator)
        | {f"mass_{m}": mass[m - 1] for m in COMPONENT_COUNTS}
        for mass, generator in zip(masses, rng, strict=True)
    ]
