"""Credible sets for the two communities of a planted bisection graph."""

from collections.abc import Iterable
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le, MinLen

from credcov.core.plugin import plugin
from credcov.core.sets import Ball
from credcov.models.adjacency import MAX_VERTEX_COUNT
from credcov.models.bisection import ExactPosterior, count_swaps, exact_posterior, sample_posterior
from credcov.models.checks import Booleans
from credcov.studies.common.ranges import Count, Probability
from credcov.studies.common.scores import get_private_output
from credcov.studies.lectures.enlargements import CachedDistance, Enlargement
from credcov.studies.lectures.shared import Outputs, build_schedule, describe_convergence


def draw_planted_bisection(
    rng: np.random.Generator,
    n: Annotated[int, Ge(2), Le(MAX_VERTEX_COUNT // 2)],
    p: Probability,
    q: Probability,
) -> tuple[Booleans, Booleans, dict[str, float]]:
    """A graph on two random classes of n, with known edge probabilities p within and q between."""
    split = rng.permutation(2 * n) < n
    probability = np.where(split[:, np.newaxis] == split, p, q)
    upper = np.triu(rng.random(probability.shape) < probability, 1)
    return upper | upper.T, split, {"p": p, "q": q}


def fit_bisection_exact(
    data: Booleans,
    rng: np.random.Generator,
    level: float,
    known: dict[str, float],
    enlargements: Annotated[tuple[Annotated[int, Ge(0)], ...], MinLen(1)] = (0, 1, 2),
) -> Outputs:
    """The minimal-order set by enumeration (n ≤ 10), enlarged by each number of swaps."""
    posterior = exact_posterior(data, known["p"], known["q"])
    sets = enlarge_minimal_set(posterior, level, enlargements, rng)
    return {"_splits": posterior} | {f"k{swaps}": sets[swaps] for swaps in enlargements}


def enlarge_minimal_set(
    posterior: ExactPosterior, level: float, radii: Iterable[int], rng: np.random.Generator
) -> dict[int, Enlargement]:
    """Return the minimal-order set's enlargement by each number of swaps in `radii`."""
    credible = posterior.credible_set(level, rng=rng)
    distances, error = posterior.compute_distances_to(credible.centre), CachedDistance(credible)
    sets = {}
    for swaps in radii:
        inside = distances <= swaps
        size, mass = int(np.count_nonzero(inside)), float((posterior.mass * inside).sum())
        sets[swaps] = Enlargement(error, swaps, size, {"mass": mass, "share": size / inside.size})
    return sets


@plugin(check=build_schedule)
def fit_bisection_metropolis(
    data: Booleans,
    rng: np.random.Generator,
    level: float,
    known: dict[str, float],
    chains: Count = 4,
    sweeps: Count = 1000,
    burn_in: int = 250,
) -> Outputs:
    """The smallest ball of swaps that contains a proportion `level` of Metropolis draws."""
    schedule = build_schedule(chains, sweeps, burn_in)
    posterior = sample_posterior(data, known["p"], known["q"], schedule=schedule, rng=rng)
    ball = posterior.credible_ball(level)
    return {
        "ball": Ball(ball.centre, ball.radius, _compute_swap_distance, mass=ball.mass),
        **describe_convergence(posterior.rhat),
        "_splits": posterior,
    }


def _compute_swap_distance(first: Booleans, second: Booleans) -> float:
    return float(count_swaps(first, second))


def score_bisection_recovery(result: Outputs, true_value: Booleans) -> Outputs:
    """The posterior mass of the true split, and its distance from the most probable one."""
    if (posterior := get_private_output(result, "_splits")) is None:
        return {}
    return {
        "true_mass": posterior.compute_ball_mass(true_value),
        "map_distance": _compute_swap_distance(posterior.map_split, true_value),
    }
