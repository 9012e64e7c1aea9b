"""The exact posterior law of Pf, by numerical inversion of a transform.

Multiplying Pf - x by an independent Gamma(n + M) variable gives a variable S of the same sign, with

    E exp(zS) = Π_j (1 - z d_j)^-(N_j - σ) · (∫ (1 - z d)^σ dG)^(-θ/σ),    d = f - x,  θ = M + σK.

Gil-Pelaez's formula gives P(S <= 0) as an integral of this along the imaginary axis. There the
integrand can oscillate for long, so the path is bent into a hyperbola on which it decays, and the
trapezoidal rule, which converges geometrically, is refined until it meets a tolerance.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Complexes = NDArray[np.complex128]
# Rows of (value of f, observations, distinct values); rows of (node, weight) of a rule for the law
# of f under G; the precision M; and the minimum and maximum of Pf.
type Law = tuple[Floats, Complexes, float, float, float]

_PATH_SLOPE = 0.4  # the hyperbola's asymptotic slope; below 1, or a Gaussian factor would grow
_TRANSFORM_TOLERANCE = 1e-12
_QUADRATURE_TOLERANCE = 1e-6  # halving the step squares the error
_MAX_PATH_LENGTH = 300.0  # |z|² must stay finite
_RESOLUTION = 1e-100  # of the distance to an end of the support, relative to its length


@njit(cache=True, error_model="numpy")
def _log1p(w: complex) -> complex:
    if w.real * w.real + w.imag * w.imag < 1e-5:
        return w * (1 - w * (1 / 2 - w * (1 / 3 - w * (1 / 4 - w * (1 / 5 - w * (1 / 6))))))
    modulus = 0.5 * math.log1p(w.real * (2 + w.real) + w.imag * w.imag)
    return complex(modulus, math.atan2(w.imag, 1 + w.real))


@njit(cache=True, error_model="numpy")
def _expm1(w: complex) -> complex:
    if w.real * w.real + w.imag * w.imag < 1e-5:
        return w * (1 + w * (1 / 2 + w * (1 / 6 + w * (1 / 24 + w * (1 / 120)))))
    growth, sine, cosine = math.expm1(w.real), math.sin(w.imag / 2), math.cos(w.imag / 2)
    return complex(growth - 2 * sine * sine * (1 + growth), 2 * sine * cosine * (1 + growth))


@njit(cache=True, error_model="numpy")
def _compute_reciprocal(w: complex) -> complex:
    return w.conjugate() * (1 / (w.real * w.real + w.imag * w.imag))


@njit(cache=True, error_model="numpy")
def _compute_cumulants(
    x: float, law: Law, sigma: float
) -> tuple[float, float, float, float, float]:
    """Return n + M and the first four cumulants of S. The fourth has only its jump terms."""
    atoms, base, precision, _, _ = law
    theta = precision
    total = k1 = k2 = k3 = k4 = 0.0
    for j in range(len(atoms)):
        d, shape = atoms[j, 0] - x, atoms[j, 1] - sigma * atoms[j, 2]
        theta += sigma * atoms[j, 2]
        total += shape
        k1 += shape * d
        k2 += shape * d**2
        k3 += 2 * shape * d**3
        k4 += 6 * shape * d**4
    m1 = m2 = m3 = m4 = 0.0
    for j in range(len(base)):
        g, weight = base[j, 0] - x, base[j, 1]
        m1 += (weight * g).real
        m2 += (weight * g * g).real
        m3 += (weight * g * g * g).real
        m4 += (weight * g * g * g * g).real
    complement = 1 - sigma
    k1 += theta * m1
    k2 += theta * (complement * m2 + sigma * m1**2)
    k3 += theta * (
        complement * (2 - sigma) * m3 + 3 * sigma * complement * m1 * m2 + 2 * sigma**2 * m1**3
    )
    k4 += theta * 6 * (complement * m4 + sigma * m1**4)
    return total + theta, k1, k2, k3, k4


@njit(cache=True, error_model="numpy")
def _evaluate_transform(
    z: complex, x: float, law: Law, sigma: float
) -> tuple[complex, complex, complex]:
    """Return E exp(zS), and the first two derivatives of its logarithm with respect to x."""
    atoms, base, precision, _, _ = law
    theta = precision
    log = first = second = 0j
    for j in range(len(atoms)):
        w, shape = z * (x - atoms[j, 0]), atoms[j, 1] - sigma * atoms[j, 2]
        theta += sigma * atoms[j, 2]
        ratio = z * _compute_reciprocal(1 + w)
        log -= shape * _log1p(w)
        first -= shape * ratio
        second += shape * ratio * ratio

    excess = mean_ratio = mean_square = 0j  # `excess` is (∫ (1 - zd)^σ dG - 1) / σ, or its limit
    for j in range(len(base)):
        w, weight = z * (x - base[j, 0]), base[j, 1]
        ratio = z * _compute_reciprocal(1 + w)
        term = _log1p(w) if sigma == 0 else _expm1(sigma * _log1p(w)) * (1 / sigma)
        excess += weight * term
        tilted = weight * (1 + sigma * term) * ratio
        mean_ratio += tilted
        mean_square += tilted * ratio
    normaliser = _compute_reciprocal(1 + sigma * excess)
    mean_ratio *= normaliser
    log -= theta * (excess if sigma == 0 else _log1p(sigma * excess) * (1 / sigma))
    first -= theta * mean_ratio
    second += theta * ((1 - sigma) * mean_square * normaliser + sigma * mean_ratio * mean_ratio)
    return math.exp(log.real) * complex(math.cos(log.imag), math.sin(log.imag)), first, second


@njit(cache=True, error_model="numpy")
def _sum_along_path(
    start: float, step: float, scale: float, path_slope: float, x: float, law: Law, sigma: float
) -> tuple[float, float, float, float]:
    """Sum over u = start, start + step, ... on z = scale·(i sinh u + path_slope·(cosh u - 1)).

    Return the sums of the integrand, of its two derivatives in x, and of the integrand over every
    second node. They are NaN if the transform grows along this path.
    """
    value = slope = curvature = coarse_value = 0.0
    modulus = 1.0
    exp_less_one, step_exp_less_one = math.expm1(start), math.expm1(step)  # avoids cancellation
    for node in range(int(_MAX_PATH_LENGTH / step)):
        cosh_less_one = 0.5 * exp_less_one * (exp_less_one / (1 + exp_less_one))
        sinh = exp_less_one - cosh_less_one
        z = complex(path_slope * cosh_less_one, sinh)
        transform, first, second = _evaluate_transform(scale * z, x, law, sigma)
        term = transform * complex(path_slope * sinh, 1 + cosh_less_one) * _compute_reciprocal(z)
        value += term.imag
        slope += (term * first).imag
        curvature += (term * (first * first + second)).imag
        coarse_value += term.imag * (node % 2)
        previous_modulus, modulus = modulus, abs(transform.real) + abs(transform.imag)
        if not modulus < 1e3:
            return math.nan, math.nan, math.nan, math.nan
        if modulus < _TRANSFORM_TOLERANCE:
            return value, slope, curvature, coarse_value
        exp_less_one += step_exp_less_one * (1 + exp_less_one)

    # With n + M near 0 the decay is too slow for _MAX_PATH_LENGTH, but the tail is geometric.
    decay = min(modulus / previous_modulus, 1 - 1e-12)
    tail_factor = decay / (1 - decay)
    return (
        value + tail_factor * term.imag,
        slope + tail_factor * (term * first).imag,
        curvature + tail_factor * (term * (first * first + second)).imag,
        coarse_value + term.imag * decay ** (1 + node % 2) / (1 - decay * decay),
    )


@njit(cache=True, error_model="numpy")
def _invert_transform(x: float, law: Law, sigma: float) -> tuple[float, float, float]:
    """Return the distribution function, the density and its derivative at `x`, for one σ."""
    _, _, _, low, high = law
    if x <= low or x >= high:
        return (1.0 if x >= high else 0.0), 0.0, 0.0
    if math.isfinite(high - low):
        x = min(max(x, low + _RESOLUTION * (high - low)), high - _RESOLUTION * (high - low))
    total, k1, k2, k3, k4 = _compute_cumulants(x, law, sigma)
    if not k2 > 0:  # Pf equals x almost surely
        return 1.0, 0.0, 0.0
    jump_size = max(math.sqrt(k4 / (6 * k2)), _RESOLUTION)  # of the larger jumps of S
    scale = 1 / jump_size
    # For large |z| the small jumps of S act as a drift, whose sign sets that of the path's slope.
    decaying_slope = math.copysign(_PATH_SLOPE, k3 / (2 * jump_size**2) - k1)
    for path_slope in (decaying_slope, -decaying_slope, 0.0):
        step = 1 / (3 + scale * (abs(k1) + 5 * math.sqrt(k2)) / math.pi)
        value, slope, curvature, coarse = _sum_along_path(
            step, step, scale, path_slope, x, law, sigma
        )
        at_origin = (k1 * scale - path_slope / 2) / 2
        value += at_origin
        slope -= total * scale / 2
        coarse += at_origin
        min_step = step / 1024
        while abs(value - 2 * coarse) * step > _QUADRATURE_TOLERANCE and step > min_step:
            midpoint_sums = _sum_along_path(step / 2, step, scale, path_slope, x, law, sigma)
            coarse = value
            value, slope, curvature = (
                value + midpoint_sums[0],
                slope + midpoint_sums[1],
                curvature + midpoint_sums[2],
            )
            step /= 2
        if abs(value - 2 * coarse) * step <= _QUADRATURE_TOLERANCE:
            weight = -step / math.pi
            return min(max(0.5 + weight * value, 0.0), 1.0), weight * slope, weight * curvature
    return math.nan, math.nan, math.nan


@njit(cache=True, error_model="numpy")
def evaluate_distribution(x: float, law: Law, components: Floats) -> tuple[float, float, float]:
    """Return the distribution function, the density and its derivative at `x`.

    Each row of `components` is a σ, its probability, and a shift added to Pf under that σ.
    """
    cdf = density = slope = 0.0
    for i in range(len(components)):
        component_values = _invert_transform(x - components[i, 2], law, components[i, 0])
        cdf += components[i, 1] * component_values[0]
        density += components[i, 1] * component_values[1]
        slope += components[i, 1] * component_values[2]
    return cdf, density, slope


@njit(cache=True, error_model="numpy")
def compute_moments(law: Law, components: Floats) -> tuple[float, float, float]:
    """Return the mean, the variance and the third central moment."""
    mean = variance = third = 0.0
    for i in range(len(components)):
        total, k1, _, _, _ = _compute_cumulants(0.0, law, components[i, 0])
        mean += components[i, 1] * (k1 / total + components[i, 2])
    for i in range(len(components)):
        # E S^k = (n + M)(n + M + 1)...(n + M + k - 1) E (Pf - x)^k
        total, k1, k2, k3, _ = _compute_cumulants(mean - components[i, 2], law, components[i, 0])
        weight = components[i, 1] / (total * (total + 1))
        variance += weight * (k2 + k1**2)
        third += weight * (k3 + 3 * k1 * k2 + k1**3) / (total + 2)
    return mean, max(variance, 0.0), third


@njit(cache=True, error_model="numpy")
def _bisect_bracket(below: float, above: float, low: float, high: float) -> float:
    """Return the midpoint of (below, above), on a log scale if it is near `low` or `high`."""
    if math.isfinite(high - low):
        min_distance = _RESOLUTION * (high - low)
        if above - low > 64 * (below - low):
            return low + math.sqrt(max(below - low, min_distance, 1e-16 * abs(low)) * (above - low))
        if high - below > 64 * (high - above):
            return high - math.sqrt(
                max(high - above, min_distance, 1e-16 * abs(high)) * (high - below)
            )
    return (below + above) / 2


@njit(cache=True, error_model="numpy")
def compute_quantile(
    probability: float, normal_quantile: float, law: Law, components: Floats
) -> float:
    """Solve for a quantile by bracketed Halley iteration, from the Cornish-Fisher approximation."""
    mean, variance, third = compute_moments(law, components)
    sd = math.sqrt(variance)
    low, high = math.inf, -math.inf
    for i in range(len(components)):
        low, high = min(low, law[3] + components[i, 2]), max(high, law[4] + components[i, 2])
    odds = math.sqrt(probability / (1 - probability))
    below, above = max(mean - sd / odds, low), min(mean + sd * odds, high)  # Cantelli's bounds
    if sd <= 1e-14 * abs(mean):  # Pf is constant, up to rounding
        return min(max(mean, low), high)

    x = mean + sd * normal_quantile + third / variance * (normal_quantile**2 - 1) / 6
    resolution = 2 * _RESOLUTION * (high - low) if math.isfinite(high - low) else 0.0
    for iteration in range(300):
        if not below < x < above or (iteration > 8 and iteration % 2):
            x = _bisect_bracket(below, above, low, high)
        if not below < x < above or above - below <= resolution:
            return below if below == low else above
        cdf, density, slope = evaluate_distribution(x, law, components)
        residual = probability - cdf
        if math.isnan(residual):
            break
        below, above = (x, above) if residual > 0 else (below, x)
        if not density > 0:
            continue
        newton_step = residual / density
        halley_term = newton_step * slope / density
        x += newton_step / (1 + halley_term / 2) if abs(halley_term) < 1 else newton_step
        # The error after such a step is the cube of these two measures.
        if abs(residual) < 2e-3 * min(probability, 1 - probability) and abs(halley_term) < 2e-3:
            return min(max(x, below), above)
    return math.nan


@njit(cache=True, error_model="numpy")
def compute_equal_tailed_limits(
    tail: float, normal_quantile: float, law: Law, components: Floats
) -> tuple[float, float, float, float]:
    """Return the `tail` and 1 − `tail` quantiles, the mean and the standard deviation."""
    mean, variance, _ = compute_moments(law, components)
    lower = compute_quantile(tail, normal_quantile, law, components)
    upper = compute_quantile(1 - tail, -normal_quantile, law, components)
    return min(lower, upper), upper, mean, math.sqrt(variance)


@njit(cache=True, error_model="numpy")
def compute_symmetric_limits(
    tail: float, normal_quantile: float, law: Law, components: Floats
) -> tuple[float, float, float, float]:
    """Return mean ∓ radius, the mean and the standard deviation. The limits are not clipped.

    The radius solves P(|Pf − mean| > radius) = 2·`tail`, by bracketed Newton iteration.
    """
    mean, variance, _ = compute_moments(law, components)
    sd = math.sqrt(variance)
    if sd <= 1e-14 * abs(mean):  # Pf is constant, up to rounding
        return mean, mean, mean, sd
    below, above = 0.0, sd / math.sqrt(2 * tail)  # Chebyshev's bound
    radius = -sd * normal_quantile
    for iteration in range(300):
        if not below < radius < above or (iteration > 8 and iteration % 2):
            radius = (below + above) / 2
        lower_cdf, lower_density, _ = evaluate_distribution(mean - radius, law, components)
        upper_cdf, upper_density, _ = evaluate_distribution(mean + radius, law, components)
        residual = lower_cdf + (1 - upper_cdf) - 2 * tail
        if math.isnan(residual):
            break
        below, above = (radius, above) if residual > 0 else (below, radius)
        if abs(residual) < 1e-6 * min(tail, 0.5 - tail) or above - below < 1e-9 * above:
            return mean - radius, mean + radius, mean, sd
        radius += residual / (lower_density + upper_density)
    return math.nan, math.nan, mean, sd
