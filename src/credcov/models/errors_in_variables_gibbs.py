"""The compiled Gibbs sampler of `errors_in_variables`.

Observations are the innermost loop of each pass, so that it vectorises.
"""

import math

import numpy as np
from numba import njit

from credcov.models.checks import Floats, Integers

_MIN_WEIGHT = 1e-200  # added to gamma draws, which underflow for a small shape
_PRODUCT_CHUNK_SIZE = 16  # factors of at most exp(40), so that their product cannot overflow


@njit(cache=True, inline="always")
def _approximate_exp(x: float) -> float:
    """Return exp(max(x, −40)) for x ≤ 0, with relative error 10⁻⁸, in code that vectorises."""
    t = max(x, -40.0) * (1 / 256)
    power = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720))))))
    power += (t * t * t) ** 2 * t * (1 / 5040)
    for _ in range(8):
        power *= power
    return power


@njit(cache=True)
def _draw_coefficients(
    basis: Floats,
    precision: Floats,
    counts: Floats,
    sums: Floats,
    variance: float,
    coefficients: Floats,
    rng: np.random.Generator,
) -> None:
    """Draw from N(Q⁻¹b, Q⁻¹) by Cholesky's Q = LLᵀ, given the count and sum of y at each point."""
    size = coefficients.size
    factor = precision.copy()
    coefficients[:] = 0.0
    for point in range(counts.size):
        for i in range(size):
            if basis[point, i] != 0:
                coefficients[i] += basis[point, i] * sums[point] / variance
                for j in range(i + 1):
                    factor[i, j] += basis[point, i] * basis[point, j] * counts[point] / variance
    for i in range(size):
        for j in range(i + 1):
            for k in range(j):
                factor[i, j] -= factor[i, k] * factor[j, k]
            factor[i, j] = math.sqrt(factor[i, i]) if i == j else factor[i, j] / factor[j, j]
        for k in range(i):
            coefficients[i] -= factor[i, k] * coefficients[k]
        coefficients[i] /= factor[i, i]
    for i in range(size - 1, -1, -1):
        coefficients[i] += rng.standard_normal()
        for k in range(i + 1, size):
            coefficients[i] -= factor[k, i] * coefficients[k]
        coefficients[i] /= factor[i, i]


@njit(cache=True)
def _draw_noise(
    sigma: float, sum_of_squares: float, n: int, low: float, high: float, rng: np.random.Generator
) -> float:
    """Update σ by slice sampling, which unlike rejection is fast at the limits of the prior."""
    log_slice_height = (
        -2 * n * math.log(sigma) - sum_of_squares / (2 * sigma**2) + math.log1p(-rng.random())
    )
    while True:
        proposal = low + (high - low) * rng.random()
        if -2 * n * math.log(proposal) - sum_of_squares / (2 * proposal**2) >= log_slice_height:
            return proposal
        if proposal < sigma:
            low = proposal
        else:
            high = proposal


@njit(cache=True)
def _fill_likelihoods(
    x: Floats, y: Floats, grid: Floats, fitted: Floats, sigma: float, likelihoods: Floats
) -> None:
    """Fill in the likelihood of each grid point (row) and observation, scaled to a maximum of 1."""
    scale, maximum = -0.5 / sigma**2, np.full(x.size, -np.inf)
    for point in range(grid.size):
        z, value, row = grid[point], fitted[point], likelihoods[point]
        for i in range(x.size):
            dx, dy = x[i] - z, y[i] - value
            row[i] = scale * (dx * dx + dy * dy)
        for i in range(x.size):
            maximum[i] = max(maximum[i], row[i])
    for point in range(grid.size):
        row = likelihoods[point]
        for i in range(x.size):
            row[i] = _approximate_exp(row[i] - maximum[i])


@njit(cache=True)
def _compute_mixture_densities(likelihoods: Floats, weights: Floats) -> Floats:
    densities = np.zeros(likelihoods.shape[1])
    for point in range(weights.size):
        weight, row = weights[point], likelihoods[point]
        for i in range(densities.size):
            densities[i] += weight * row[i]
    return densities


@njit(cache=True)
def _compute_log_product(factors: Floats) -> float:
    result = 0.0
    for start in range(0, factors.size, _PRODUCT_CHUNK_SIZE):
        product = 1.0
        for i in range(start, min(start + _PRODUCT_CHUNK_SIZE, factors.size)):
            product *= factors[i]
        result += np.log(product)
    return result


@njit(cache=True, error_model="numpy")
def _exchange_weights(
    likelihoods: Floats, weights: Floats, shape: float, rng: np.random.Generator
) -> None:
    """Redivide the weight of adjacent grid points by Metropolis steps, with Z integrated out.

    With a small `shape` a few points have all the weight, and Gibbs steps, which transfer one
    observation at a time, rarely move it. The first point's fraction of a pair's weight has the
    prior Beta(shape, shape). It is proposed from an equal mixture of that and the uniform.
    """
    densities = _compute_mixture_densities(likelihoods, weights)
    ratios = np.empty_like(densities)
    beta_function = math.exp(2 * math.lgamma(shape) - math.lgamma(2 * shape))
    min_pair_weight = weights.sum() / densities.size  # that of one observation
    for _ in range(weights.size):
        point = int(rng.random() * (weights.size - 1))
        pair_weight = weights[point] + weights[point + 1]
        if pair_weight < min_pair_weight:  # no step changes this condition, so skipping is valid
            continue
        proposal_shape = shape if rng.random() < 0.5 else 1.0
        first = rng.standard_gamma(proposal_shape) + _MIN_WEIGHT
        second = rng.standard_gamma(proposal_shape) + _MIN_WEIGHT
        scale = pair_weight / (first + second)
        first, second = scale * first, scale * second
        change, left, right = first - weights[point], likelihoods[point], likelihoods[point + 1]
        for i in range(densities.size):
            # Rounding can make a ratio near 0 negative.
            ratios[i] = abs(1 + change * (left[i] - right[i]) / densities[i])
        # The proposal's density over the prior's, at the current and the proposed fraction.
        current = 1 + beta_function * (weights[point] * weights[point + 1] / pair_weight**2) ** (
            1 - shape
        )
        proposed = 1 + beta_function * (first * second / pair_weight**2) ** (1 - shape)
        if -rng.standard_exponential() < _compute_log_product(ratios) + np.log(current / proposed):
            weights[point], weights[point + 1] = first, second
            for i in range(densities.size):
                densities[i] *= ratios[i]


@njit(cache=True)
def _draw_latents(
    likelihoods: Floats, weights: Floats, latent: Integers, rng: np.random.Generator
) -> None:
    """Draw each observation's index in the grid, by inversion."""
    remainders = _compute_mixture_densities(likelihoods, weights)
    for i in range(latent.size):
        remainders[i] *= rng.random()
        latent[i] = 0
    for point in range(weights.size - 1):
        weight, row = weights[point], likelihoods[point]
        for i in range(latent.size):
            remainders[i] -= weight * row[i]
            latent[i] += remainders[i] > 0


@njit(cache=True)
def run_chain(
    x: Floats,
    y: Floats,
    latent: Integers,
    grid: Floats,
    basis: Floats,
    precision: Floats,
    shape: float,
    noise: tuple[float, float],
    draws: Floats,
    rng: np.random.Generator,
) -> None:
    """Fill each row of `draws` with the coefficients and σ of one sweep.

    `latent` holds each observation's initial index in `grid`, `basis` has a row for each grid
    point, `shape` is the Dirichlet weight of one point, and `noise` is the range of σ.
    """
    n, points = x.size, grid.size
    counts, sums, fitted = np.empty(points), np.empty(points), np.empty(points)
    likelihoods, weights = np.empty((points, n)), np.empty(points)
    sigma = math.sqrt(noise[0] * noise[1])
    for sweep in range(len(draws)):
        counts[:] = 0.0
        sums[:] = 0.0
        for i in range(n):
            counts[latent[i]] += 1
            sums[latent[i]] += y[i]
        coefficients = draws[sweep, :-1]
        _draw_coefficients(basis, precision, counts, sums, sigma**2, coefficients, rng)
        for point in range(points):
            fitted[point] = 0.0
            for k in range(coefficients.size):
                fitted[point] += basis[point, k] * coefficients[k]
        sum_of_squares = 0.0
        for i in range(n):
            sum_of_squares += (x[i] - grid[latent[i]]) ** 2 + (y[i] - fitted[latent[i]]) ** 2
        sigma = draws[sweep, -1] = _draw_noise(sigma, sum_of_squares, n, noise[0], noise[1], rng)

        _fill_likelihoods(x, y, grid, fitted, sigma, likelihoods)
        for point in range(points):
            weights[point] = rng.standard_gamma(shape + counts[point]) + _MIN_WEIGHT
        _exchange_weights(likelihoods, weights, shape, rng)
        _draw_latents(likelihoods, weights, latent, rng)
