"""What the theory of Franssen (2023, chapter 3) predicts for large samples."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, zeta

from credcov.pitman_yor.bands import Scaling
from credcov.pitman_yor.distributions import (
    Continuous,
    Distribution,
    Finite,
    Function,
    Mixed,
    Zipf,
)
from credcov.pitman_yor.functionals import MEAN, Probability, to_functional
from credcov.pitman_yor.marginal import Shape
from credcov.pitman_yor.quadrature import Floats


def compute_moments(distribution: Distribution, function: Function) -> tuple[float, float]:
    """Return the mean and the variance of `function`. The variance may be infinite."""
    if isinstance(function, Probability):
        probability = function.compute_value(distribution)
        return probability, probability * (1 - probability)
    functional = to_functional(function)
    mean = functional.compute_value(distribution)
    if functional == MEAN and isinstance(distribution, Zipf):
        power = distribution.exponent
        return mean, float(zeta(power - 2) / zeta(power)) - mean**2 if power > 3 else math.inf
    try:
        return mean, distribution.compute_expectation(lambda x: (functional(x) - mean) ** 2)
    except ValueError:
        return mean, math.inf


def compute_posterior_limits(
    truth: Distribution, function: Function, sigma: float, base: Continuous
) -> tuple[float, float]:
    """Return the limits of the posterior mean of Pf and of n times its variance (Theorem 3.2.1).

    With a continuous part of weight λ, the posterior tends to the mixture of the discrete part, the
    continuous part and G with weights 1 − λ, (1 − σ)λ and σλ. The variance is that of f under this
    mixture, less σ²λ·Var_G f.

    >>> from credcov.pitman_yor.distributions import Normal
    >>> at_least_zero = Probability.where(at_least=0)
    >>> compute_posterior_limits(Normal(), at_least_zero, 0.5, Normal())
    (0.5, 0.1875)
    """
    if isinstance(truth, Continuous):
        truth = Mixed(truth, truth, 1.0)
    if not isinstance(truth, Mixed):
        return compute_moments(truth, function)
    weight = truth.weight
    weights = np.array([1 - weight, (1 - sigma) * weight, sigma * weight])
    components = (truth.discrete, truth.continuous, base)
    means, variances = np.transpose([compute_moments(each, function) for each in components])
    mean = weights @ means
    variance = weights @ (variances + (means - mean) ** 2) - sigma**2 * weight * variances[2]
    return float(mean), float(variance)


def compute_coverage(
    shift: float,
    level: float,
    jump: float = 0.0,
    base_mass: float = 0.5,
    shape: Shape = "equal_tailed",
) -> float:
    """Return the coverage of a credible interval whose centre has the error N(`shift`, 1).

    The centred posterior is N(0, 1) plus `jump` times a centred Bernoulli(`base_mass`) variable,
    which is the last atom of the truncated sampler.

    >>> round(compute_coverage(0.0, 0.95), 9)
    0.95
    """
    tail = (1 - level) / 2
    max_limit = jump + 1 - ndtri(tail)

    def cdf(x: float) -> float:
        inside, outside = ndtr(x - jump * (1 - base_mass)), ndtr(x + jump * base_mass)
        return float(base_mass * inside + (1 - base_mass) * outside)

    if shape == "symmetric":
        upper = brentq(lambda radius: cdf(radius) - cdf(-radius) - level, 0, max_limit)
        lower = -upper
    else:
        lower = brentq(lambda x: cdf(x) - tail, -max_limit, max_limit)
        upper = brentq(lambda x: cdf(x) - (1 - tail), -max_limit, max_limit)
    return float(ndtr(-lower - shift) - ndtr(-upper - shift))


def compute_band_coverage(
    biases: Floats, cdf: Floats, level: float, scales: Floats, is_checked: np.ndarray
) -> Floats:
    """Return the coverage of a band for each row of `biases`, by simulating a Brownian bridge.

    Each column is a point, where the true distribution function is `cdf`, √n times the bias is
    `biases`, and the band's half-width is proportional to `scales`. The width is calibrated on all
    points, and coverage is judged on those that `is_checked` selects.
    """
    widths = np.maximum(np.diff(cdf, prepend=0, append=1), 0)
    draw_count = min(100_000, 2 * 10**6 // widths.size)
    steps = np.random.default_rng(0).normal(0, np.sqrt(widths), (draw_count, widths.size))
    motion = steps.cumsum(axis=1)
    bridge = ((motion[:, :-1] - cdf * motion[:, -1:]) / scales).T
    critical_value = np.quantile(np.abs(bridge).max(axis=0), level)
    bridge, shifts = bridge[is_checked], (biases / scales)[:, is_checked]
    return np.array(
        [np.mean(np.abs(bridge + row[:, None]).max(axis=0) <= critical_value) for row in shifts]
    )


def compute_zipf_band_coverage(
    truth: Zipf,
    sigma: float,
    base: Continuous,
    sizes: Sequence[float],
    level: float,
    points: Sequence[float] | None,
    scaling: Scaling,
) -> Floats:
    """Return the uncorrected band's coverage for each n in `sizes`, or NaN if it has no limit law.

    `points` is None for the whole line, where the bridge divided by its sd is unbounded.
    """
    atoms = np.unique(np.geomspace(1, 1e6, 40).round())
    line = np.concatenate([atoms, np.nextafter(atoms[:8], 0)])
    checked_points = line if points is None else np.array(points, float)
    grid = np.unique(checked_points if scaling == "sd" else np.append(line, checked_points))
    cdf = truth.cdf(grid)
    scales = np.sqrt(cdf * (1 - cdf)) if scaling == "sd" else np.ones(grid.size)
    if not scales.all():
        return np.full(len(sizes), math.nan)
    biases = [compute_scaled_biases(truth, Probability(last=t), sigma, base, sizes) for t in grid]
    is_checked = np.isin(grid, checked_points)
    return compute_band_coverage(np.transpose(biases), cdf, level, scales, is_checked)


def compute_scaled_biases(
    truth: Zipf | Finite, function: Function, sigma: float, base: Continuous, sizes: Sequence[float]
) -> Floats:
    """Return √n·E[B] for each n in `sizes`, or NaN where it is not known.

    E[B] = (σ/n)·Σ (Gf − f(k))·P(k is seen). For n = ∞ under Zipf's law the sum is replaced by its
    leading term: (Gf − f(∞))·Γ(1 − 1/α)·(n/ζ(α))^(1/α) for a probability, and
    −½·Γ(1 − 2/α)·(n/ζ(α))^(2/α) for the mean.
    """
    functional, atoms = to_functional(function), _group_atoms(truth)
    base_value = functional.compute_value(base)
    differences = atoms.counts * (base_value - functional(atoms.values))

    def compute_scaled_sum(n: float) -> float:
        if n < math.inf:
            return float(differences @ atoms.compute_seen_probabilities(n)) / math.sqrt(n)
        if isinstance(truth, Finite):
            return 0.0
        if isinstance(functional, Probability):
            power, difference = 1 / truth.exponent, base_value - (functional.last == math.inf)
        elif functional == MEAN and truth.exponent > 2:
            power, difference = 2 / truth.exponent, -0.5
        else:
            return math.nan
        constant = difference * math.gamma(1 - power) * float(zeta(truth.exponent)) ** -power
        return constant * n ** (power - 0.5) if difference else 0.0

    return np.array([sigma * compute_scaled_sum(n) if sigma else 0.0 for n in sizes])


def compute_shifts(
    truth: Zipf | Finite, function: Function, sigma: float, base: Continuous, sizes: Sequence[float]
) -> Floats:
    """Return √n·E[B]/τ for each n in `sizes`, where τ² = Var f, or NaN where it is not known.

    >>> from credcov.pitman_yor.distributions import Normal
    >>> [shift] = compute_shifts(Zipf(2), Probability.where(above=1), 0.5, Normal(1, 1), [math.inf])
    >>> round(compute_coverage(shift, 0.95), 3)
    0.891
    """
    variance = compute_moments(truth, function)[1]
    if not 0 < variance < math.inf:
        return np.full(len(sizes), math.nan)
    return compute_scaled_biases(truth, function, sigma, base, sizes) / math.sqrt(variance)


def compute_last_atom_mass(truth: Zipf | Finite, sigma: float, precision: float, n: float) -> float:
    """Return √n times the mass of the truncated sampler's last atom, for a finite `n`.

    That mass is the smaller of n^−½ and the unseen part's expected mass, (M + σ·E[K])/(n + M).
    """
    atoms = _group_atoms(truth)
    distinct_count = float(atoms.counts @ atoms.compute_seen_probabilities(n))
    return min(1.0, math.sqrt(n) * (precision + sigma * distinct_count) / (n + precision))


class _AtomGroups(NamedTuple):
    """Groups of `counts` adjacent atoms, each represented by one atom and its probability."""

    values: Floats
    counts: Floats
    probabilities: Floats

    def compute_seen_probabilities(self, n: float) -> Floats:
        with np.errstate(divide="ignore"):  # an atom of probability 1
            return -np.expm1(n * np.log1p(-self.probabilities))


def _group_atoms(truth: Zipf | Finite) -> _AtomGroups:
    if isinstance(truth, Finite):
        probabilities = np.divide(truth.probabilities, sum(truth.probabilities))
        return _AtomGroups(
            np.array(truth.values, float), np.ones(len(probabilities)), probabilities
        )
    # Atoms 1 to 1,000 singly, then groups of relative length 1%.
    edges = np.concatenate([np.arange(1000), np.geomspace(1000, 1e100, 22_000).round()]) + 0.5
    values = np.rint((edges[1:] + edges[:-1]) / 2)
    return _AtomGroups(values, np.diff(edges), values**-truth.exponent / zeta(truth.exponent))
