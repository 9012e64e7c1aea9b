"""Compiled samplers of the posterior: an exact one on a partition, and truncated stick-breaking."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

type Floats = NDArray[np.float64]

_MAX_SIMPLE_REJECTION_C = 1.5  # up to this c, simple rejection accepts often enough
_MIN_SIGMA = 1e-9  # a smaller σ is treated as 0


@njit(cache=True, error_model="numpy")
def _compute_log_zolotarev(u: float, sigma: float) -> float:
    """Return log ζ(u), where ζ increases from 1 at u = 0 and is at least 1 + σ(1 − σ)u²/2."""
    complement, sine = 1 - sigma, math.sin(u)
    first, second = (
        math.sin(sigma * u) / (sigma * sine),
        math.sin(complement * u) / (complement * sine),
    )
    return sigma * math.log(first) + complement * math.log(second)


@njit(cache=True, error_model="numpy")
def _compute_excess(offset: float, sigma: float) -> float:
    """Return g(1 + offset) − 1 for the convex g(y) = (1 − σ)y + σy^(1 − 1/σ), minimal at y = 1."""
    return (1 - sigma) * offset + sigma * math.expm1((1 - 1 / sigma) * math.log1p(offset))


@njit(cache=True, error_model="numpy")
def _draw_by_simple_rejection(rng: np.random.Generator, c: float, sigma: float) -> float:
    """Draw Kanter's positive stable variable S until one is accepted, with probability exp(−S)."""
    complement, stable = 1 - sigma, math.inf
    while not stable < rng.standard_exponential():
        log_zeta = _compute_log_zolotarev(math.pi * (1 - rng.random()), sigma)
        log_stable = (
            math.log(c) + log_zeta + complement * math.log(complement / rng.standard_exponential())
        )
        stable = sigma * math.exp(log_stable / sigma)
    return stable


@njit(cache=True, error_model="numpy")
def draw_tilted_stable(rng: np.random.Generator, c: float, sigma: float) -> float:
    """Draw a variable with Laplace transform exp(−c((1 + λ)^σ − 1)), in time bounded in `c`.

    By Zolotarev's integral it is σcζ(U)Y^(1 − 1/σ), where (U, Y) has a density proportional to
    ζ(u)·exp(−cζ(u)g(y)) on (0, π) × (0, ∞). As ζg ≥ ζ + g − 1, a product dominates that density.
    """
    if not c > 0:
        return 0.0
    complement = 1 - sigma
    if c <= _MAX_SIMPLE_REJECTION_C:
        return _draw_by_simple_rejection(rng, c, sigma)
    if sigma == 0.5:
        return rng.wald(c / 2, c * c / 2)

    # The envelope of Y is flat from 1 − left to 1 + right, and follows chords of g beyond.
    left = right = math.sqrt(2 * sigma / (c * complement))
    while c * _compute_excess(right, sigma) < 0.4:
        right *= 2
    right_height = c * _compute_excess(right, sigma)
    left = min(left, 1.0)
    left_height = c * _compute_excess(-left, sigma) if left < 1 else math.inf
    right_tail = math.exp(-right_height) * right / right_height
    left_tail = math.exp(-left_height) * left / left_height
    u_precision = (c - 1) * sigma * complement  # U's envelope is exp(−u_precision·u²/2), or flat
    while True:
        if u_precision > 0.16:
            normal = rng.standard_normal()
            u, height = abs(normal) / math.sqrt(u_precision), normal * normal / 2
        else:
            u, height = math.pi * rng.random(), 0.0
        offset = (left + right + right_tail + left_tail) * rng.random() - left
        if offset > right:
            exponential = rng.standard_exponential()
            end, end_height = (
                (right, right_height) if offset < right + right_tail else (-left, left_height)
            )
            offset = end * (1 + exponential / end_height)
            height += end_height + exponential
        if 0 < u < math.pi and offset > -1:
            log_zeta = _compute_log_zolotarev(u, sigma)
            zeta_excess, g_excess = math.expm1(log_zeta), _compute_excess(offset, sigma)
            target = c * (zeta_excess + g_excess + zeta_excess * g_excess) - log_zeta
            if target - height < rng.standard_exponential():
                return sigma * c * math.exp(log_zeta - complement / sigma * math.log1p(offset))


@njit(cache=True, error_model="numpy")
def draw_cell_masses(
    rng: np.random.Generator, cells: Floats, precision: float, sigmas: Floats
) -> Floats:
    """Draw exact posterior masses of the cells of a partition: one row for each of `sigmas`.

    Each row of `cells` holds a cell's observations, its distinct values and its mass under G. Up
    to a common factor the masses are independent, given T ~ Gamma(θ/σ): a Gamma(observations −
    σ·distinct) variable plus a tilted stable one with c = T·G(cell).
    """
    masses = np.empty((len(sigmas), len(cells)))
    distinct = cells[:, 1].sum()
    for row, sigma in enumerate(sigmas):
        theta = precision + sigma * distinct
        total = 0.0
        while not total > 0:  # tiny shapes can underflow together
            subordinator_time = rng.standard_gamma(theta / sigma) if sigma >= _MIN_SIGMA else 0.0
            for j in range(len(cells)):
                shape, base = cells[j, 0] - sigma * cells[j, 1], cells[j, 2]
                if sigma < _MIN_SIGMA:
                    mass = rng.standard_gamma(shape + theta * base)
                else:
                    unseen_mass = (
                        subordinator_time * base
                        if sigma == 1
                        else draw_tilted_stable(rng, subordinator_time * base, sigma)
                    )
                    mass = rng.standard_gamma(shape) + unseen_mass
                masses[row, j] = mass
                total += mass
        for j in range(len(cells)):
            masses[row, j] /= total
    return masses


@njit(cache=True, error_model="numpy")
def draw_truncated(
    rng: np.random.Generator,
    counts: tuple[int, int, int, int],
    sigma: float,
    precision: float,
    base_mass: float,
    draw_count: int,
) -> Floats:
    """Draw the probability of a set from the truncated posterior (Franssen 2023, section 3.3).

    Sticks are broken off the unseen part until less than n^−½ of the total mass remains, which
    is assigned to one further atom. `counts` are those of `SetCounts`.
    """
    n_in, k_in, n_out, k_out = counts
    theta = precision + sigma * (k_in + k_out)
    tolerance = 1 / math.sqrt(n_in + n_out)
    result = np.empty(draw_count)
    for draw in range(draw_count):
        inside = rng.standard_gamma(n_in - sigma * k_in)
        remainder = rng.standard_gamma(theta)
        total = inside + remainder + rng.standard_gamma(n_out - sigma * k_out)
        shape = theta
        while remainder >= tolerance * total:
            shape += sigma
            # Gamma(½) is half a squared normal, which is several times faster to draw.
            stick_gamma = (
                rng.standard_normal() ** 2 / 2 if sigma == 0.5 else rng.standard_gamma(1 - sigma)
            )
            stick = remainder * stick_gamma / (stick_gamma + rng.standard_gamma(shape))
            inside += stick * (rng.random() < base_mass)
            remainder -= stick
        result[draw] = (inside + remainder * (rng.random() < base_mass)) / total
    return result
