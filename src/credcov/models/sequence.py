"""The Gaussian sequence model X_i = θ_i + Z_i/√n, under independent N(0, i^(−1−2γ)) priors."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import quad
from scipy.optimize import brentq

from credcov.models.checks import Floats, require_positive, require_probability, validate_column
from credcov.models.small_ball import compute_log_ball_probability


def compute_ball_probability(radius: float, variances: ArrayLike, means: ArrayLike = 0.0) -> float:
    """Return P(‖Y‖ ≤ radius) for independent Y_i ~ N(means_i, variances_i), to about 10⁻¹⁰.

    This is Imhof's inversion of the characteristic function of ‖Y‖².

    Examples
    --------
    >>> round(compute_ball_probability(1.959964, [1.0]), 6)
    0.95
    """
    variances = validate_column(variances, "variances")
    if variances.min() < 0 or variances.max() == 0:
        raise ValueError("variances must be non-negative, and not all 0")
    squares = np.square(means) * np.ones_like(variances)
    sd = math.sqrt(np.sum(2 * variances**2 + 4 * variances * squares))
    variances, squares, bound = variances / sd, squares / sd, radius**2 / sd
    deviations = bound - np.sum(variances + squares)
    if radius <= 0 or deviations < -8 or deviations > 40:  # tails below 10⁻¹², by Chernoff's bound
        return float(radius > 0 and deviations > 0)

    def evaluate_transform(t: float, shift: float = 0.0) -> complex:
        base = 1 - 2j * t * variances
        return np.exp(np.sum(1j * t * squares / base - np.log(base) / 2) - 1j * t * shift) / t

    # The integrand is smooth up to a few cycles of exp(−it·bound), and a Fourier integral beyond.
    split = 12 / min(bound, 1)
    breaks = np.geomspace(1, split, math.ceil(math.log(split)), endpoint=False)
    integral = partial(quad, epsabs=1e-10, epsrel=0, limit=500)
    total = integral(lambda t: evaluate_transform(t, bound).imag, 0, split, points=breaks)[0]
    if split * abs(evaluate_transform(split)) > 1e-13:  # a few terms dominate, so it decays slowly
        tail = partial(integral, a=split, b=np.inf, wvar=bound)
        total += tail(lambda t: evaluate_transform(t).imag, weight="cos")[0]
        total -= tail(lambda t: evaluate_transform(t).real, weight="sin")[0]
    return min(1.0, max(0.0, 0.5 - total / math.pi))


@dataclass(frozen=True)
class SequencePosterior:
    """The posterior N(w_i X_i, w_i/n), where w_i = nλ_i/(1 + nλ_i) and λ_i = i^(−1−2γ).

    Its radii do not depend on the data.

    Examples
    --------
    >>> posterior = SequencePosterior.from_prior(n=10_000, dimension=200, smoothness=1)
    >>> round(posterior.compute_credible_radius(0.95), 5)
    0.05985
    """

    n: float
    smoothness: float
    shrinkage: Floats

    @classmethod
    def from_prior(cls, n: float, dimension: int, smoothness: float) -> Self:
        """Return the posterior of `dimension` coordinates under the prior with γ = `smoothness`."""
        require_positive(n=n, dimension=dimension, smoothness=smoothness)
        signal = n * np.arange(1.0, dimension + 1) ** (-1 - 2 * smoothness)
        return cls(n, smoothness, signal / (1 + signal))

    @property
    def prior_variances(self) -> Floats:
        """The prior variance λ_i of each coordinate."""
        return np.arange(1.0, self.shrinkage.size + 1) ** (-1 - 2 * self.smoothness)

    @property
    def variances(self) -> Floats:
        """The posterior variance of each coordinate."""
        return self.shrinkage / self.n

    def compute_mean(self, x: Floats) -> Floats:
        """Return the posterior mean given the observed sequence."""
        return self.shrinkage * x

    def compute_rate(self, true_smoothness: float) -> float:
        """Return the contraction rate ε_n = n^(−min(γ, β)/(1 + 2γ)) at a truth of smoothness β."""
        return self.n ** (-min(self.smoothness, true_smoothness) / (1 + 2 * self.smoothness))

    def compute_credible_radius(self, level: float = 0.95) -> float:
        """Return the radius of the Euclidean ball around the mean with posterior mass `level`."""
        require_probability(level=level)
        largest = self.compute_concentration_radius(-math.log1p(-level))
        return float(
            brentq(
                lambda radius: compute_ball_probability(radius, self.variances) - level,
                0,
                largest,
                xtol=1e-9 * largest,
            )
        )

    def compute_concentration_radius(self, exponent: float) -> float:
        """Return a radius of mass at least 1 − exp(−exponent), by Gaussian concentration."""
        return math.sqrt(self.variances.sum()) + math.sqrt(2 * exponent * self.variances.max())

    def compute_coverage(self, radius: float, true_value: Floats) -> float:
        """Return the exact probability that the ball around the mean contains `true_value`."""
        variances, bias = self.shrinkage**2 / self.n, (1 - self.shrinkage) * true_value
        return math.exp(compute_log_ball_probability(radius, variances, bias))

    def compute_confidence_radius(self, level: float, true_value: Floats) -> float:
        """Return the radius at which the ball around the mean has coverage `level`."""
        require_probability(level=level)
        bias = float(np.linalg.norm((1 - self.shrinkage) * true_value))
        # The mean's sampling variances are below the posterior's, so this radius is sufficient.
        upper = bias + self.compute_concentration_radius(-math.log1p(-level))
        return float(
            brentq(lambda r: self.compute_coverage(r, true_value) - level, 1e-6 * upper, upper)
        )
