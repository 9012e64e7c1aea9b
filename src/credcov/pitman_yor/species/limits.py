"""The limits in chapter 4 of Franssen (2023), for n draws from Zipf's law."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, gammaln, zeta
lazy from scipy.optimize import brentq

from credcov.pitman_yor.species.sums import Floats, build_gauss_legendre

_SUMMED_ATOMS = 1000  # the atoms beyond are integrated over
_LARGE_MEAN = 300  # above it, a Poisson expectation is expanded about the mean
_TINY_MEAN = 1e-8  # below it, an atom is seen once or not at all


@dataclass(frozen=True)
class ZipfLimits:
    """The theory for P{k} = k^−exponent/ζ(exponent), whose type is σ₀ = 1/exponent.

    >>> limits = ZipfLimits(2.0, 1000)
    >>> limits.frequent_atoms, round(limits.curvature, 4), round(limits.centre, 5)
    (24, 11.1367, 0.5188)
    """

    exponent: float
    n: int

    @property
    def sigma(self) -> float:
        return 1 / self.exponent

    @cached_property
    def frequent_atoms(self) -> int:
        """α₀(n), the number of atoms with mass at least 1/n."""
        return math.floor((self.n / zeta(self.exponent)) ** self.sigma)

    @property
    def curvature(self) -> float:
        """τ₂² = Γ(1−σ₀)·π/(σ₀ sin πσ₀), the limit of the information on σ over α₀(n)."""
        return math.gamma(1 - self.sigma) * math.pi / (self.sigma * math.sin(math.pi * self.sigma))

    @property
    def score_variance(self) -> float:
        """τ₁² = (1 − 2^−σ₀)·τ₂²."""
        return compute_shrinkage(self.sigma) ** 2 * self.curvature

    @property
    def posterior_sd(self) -> float:
        """The posterior's standard deviation by Theorem 4.2.4: 1/(τ₂√α₀(n))."""
        return 1 / math.sqrt(max(self.frequent_atoms, 1) * self.curvature)

    @property
    def estimator_sd(self) -> float:
        """The standard deviation of σ̂ by Theorem 4.2.3: τ₁/(τ₂²√α₀(n))."""
        return self.posterior_sd * math.sqrt(self.score_variance / self.curvature)

    @cached_property
    def centre(self) -> float:
        """σ₀,ₙ, on which the estimators of σ are centred."""
        return find_score_root(*self._compute_poisson_means())

    @property
    def ratio_centre(self) -> float:
        """The centre of the likelihood ratio over n by Theorem 4.2.8: 1/(1 − σ₀,ₙ)."""
        return 1 / (1 - self.centre)

    @property
    def ratio_sd(self) -> float:
        """Its standard deviation: τ₁/((1−σ₀)²τ₂²√α₀(n))."""
        return self.estimator_sd / (1 - self.sigma) ** 2

    def compute_profile(self, precision: ArrayLike) -> Floats:
        """Return the limiting profile log-likelihood of M, less that at 0 (Theorem 4.2.5)."""
        m = np.asarray(precision, dtype=float)
        return m * self._profile_slope + gammaln(1 + m) - gammaln(1 + m / self.sigma)

    def compute_precision(self, maximum: float) -> float:
        """Return M₀, where the concave profile is greatest on [0, `maximum`]."""

        def compute_slope(m: float) -> float:
            return self._profile_slope + digamma(1 + m) - digamma(1 + m / self.sigma) / self.sigma

        if compute_slope(0) <= 0:
            return 0.0
        return maximum if compute_slope(maximum) >= 0 else brentq(compute_slope, 0, maximum)

    @property
    def _profile_slope(self) -> float:
        return math.lgamma(1 - self.sigma) / self.sigma - math.log(zeta(self.exponent))

    def _compute_poisson_means(self) -> tuple[Floats, Floats, float]:
        """Return values of np_j, the number of atoms with each, and the sum of smaller ones."""
        scale = self.n / zeta(self.exponent)
        first = _SUMMED_ATOMS + 0.5
        span = max(math.log(scale / _TINY_MEAN) * self.sigma - math.log(first), 1)
        nodes, weights = build_gauss_legendre(256)
        tail_atoms = first * np.exp(span * nodes)
        atoms = np.concatenate([np.arange(1.0, first), tail_atoms])
        singleton_mean = scale * zeta(self.exponent, first * math.exp(span) + 0.5)
        widths = np.concatenate([np.ones(_SUMMED_ATOMS), span * weights * tail_atoms])
        return scale * atoms**-self.exponent, widths, singleton_mean


def find_score_root(means: Floats, weights: Floats, singleton_mean: float) -> float:
    """Return σ₀,ₙ, the root of Σ_j E[1(N_j ≥ 1)/σ − Σ_{0<l<N_j} 1/(l − σ)], N_j ~ Poisson(np_j).

    `weights[i]` atoms have np_j = `means[i]`. Atoms too rare to repeat add `singleton_mean`.
    """
    large = means > _LARGE_MEAN
    r = np.arange(1.0, 2 * _LARGE_MEAN)[:, None]
    seen = np.exp(r * np.log(means[~large]) - means[~large] - gammaln(r + 1)) @ weights[~large]
    distinct = seen.sum() + weights[large].sum()

    def compute_expected_score(sigma: float) -> float:
        x = means[large] - sigma
        digammas = digamma(r[:, 0] - sigma) @ seen
        digammas += (digamma(x) - means[large] * zeta(3, x)) @ weights[large]
        return (distinct + singleton_mean) / sigma + distinct * digamma(1 - sigma) - digammas

    return brentq(compute_expected_score, 1e-9, 1 - 1e-9, xtol=1e-12)


def compute_shrinkage(sigma: float) -> float:
    """Return τ₁/τ₂ = √(1 − 2^−σ): the spread of σ̂ over that of the posterior."""
    return math.sqrt(1 - 2**-sigma)
