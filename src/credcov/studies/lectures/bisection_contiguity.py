"""Remote contiguity in planted bisection graphs whose edge probabilities tend to 0."""

import math
from functools import partial
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Gt, Le, Lt

from credcov.models.bisection import MAX_ENUMERATED_VERTEX_COUNT, exact_posterior
from credcov.models.bisection_contiguity import SwapBall
from credcov.models.checks import Booleans
from credcov.studies.lectures.bisection import draw_planted_bisection, enlarge_minimal_set
from credcov.studies.lectures.shared import Outputs

type SwapFraction = Annotated[float, Gt(0), Lt(0.5)]
type RateConstant = Annotated[float, Gt(1)]


def compute_edge_probabilities(n: int) -> tuple[float, float]:
    """Return p = 2q and q, such that the ratios in (40) and (41) both approach 1.8 n^(−1/3)."""
    q = 1.8 * n ** (-4 / 3)
    return 2 * q, q


def build_swap_ball(n: int, fraction: float) -> SwapBall:
    """Return the ball of ⌊fraction × n⌋ swaps, under `compute_edge_probabilities`."""
    return SwapBall.from_radius(n, *compute_edge_probabilities(n), int(fraction * n))


def draw_vanishing_bisection(
    rng: np.random.Generator, n: Annotated[int, Ge(3), Le(MAX_ENUMERATED_VERTEX_COUNT // 2)]
) -> tuple[Booleans, Booleans, dict[str, float]]:
    """A planted bisection graph on two classes of n, with p = 2q and q = 1.8 n^(−4/3)."""
    return draw_planted_bisection(rng, n, *compute_edge_probabilities(n))


def draw_vanishing_edge_counts(
    rng: np.random.Generator, n: Annotated[int, Ge(3), Le(10**7)]
) -> tuple[tuple[int, int], None, dict[str, float]]:
    """The numbers of edges within and between the classes of a `vanishing_bisection` graph."""
    p, q = compute_edge_probabilities(n)
    return (rng.binomial(n * (n - 1), p), rng.binomial(n * n, q)), None, {"n": n, "p": p, "q": q}


def fit_contiguity_bisection(
    data: Booleans,
    rng: np.random.Generator,
    level: float,
    known: dict[str, float],
    fraction: SwapFraction = 0.25,
    constant: RateConstant = 2.0,
) -> Outputs:
    """Minimal-order sets at `level` and at 1 − b·d_n/n, enlarged by ⌊fraction × n⌋ swaps."""
    n, posterior = len(data) // 2, exact_posterior(data, known["p"], known["q"])
    ball = SwapBall.from_radius(n, known["p"], known["q"], int(fraction * n))
    log_excluded_masses = {
        "fixed_level": math.log1p(-level),
        "rising_level": ball.log_prior_mass + ball.compute_log_rate(constant) - math.log(n),
    }
    result: Outputs = {"_compute_ratio": partial(ball.compute_local_ratio, posterior)}
    for name, log_mass in log_excluded_masses.items():
        sets = enlarge_minimal_set(posterior, -math.expm1(log_mass), [ball.radius], rng)
        result[name] = sets[ball.radius]
        result[name].extras["log_excluded_mass"] = log_mass
    return result


def bound_local_ratio(
    data: tuple[int, int],
    known: dict[str, Any],
    fraction: SwapFraction = 0.25,
    constant: RateConstant = 2.0,
) -> Outputs:
    """Jensen's lower bound on the local log-likelihood ratio, and whether it attains log d_n."""
    ball = SwapBall.from_radius(known["n"], known["p"], known["q"], int(fraction * known["n"]))
    bound = ball.bound_log_ratio(*data)
    return {"log_ratio_bound": bound, "attains_rate": bound >= ball.compute_log_rate(constant)}
