"""The posterior of P under a Pitman-Yor prior."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from credcov.core.sets import Band
from credcov.pitman_yor.bands import Scaling, compute_bands
from credcov.pitman_yor.distributions import Continuous, Function, Normal
from credcov.pitman_yor.functionals import Functional, to_functional
from credcov.pitman_yor.marginal import Marginal, build_fixed_components
from credcov.pitman_yor.quadrature import Floats
from credcov.pitman_yor.sample import Sample
from credcov.pitman_yor.samplers import draw_cell_masses
from credcov.pitman_yor.species.frequencies import Frequencies
from credcov.pitman_yor.species.likelihood import fit_sigma
from credcov.pitman_yor.species.posterior import compute_sigma_posterior

type Sigma = float | Literal["mle", "bayes"]

MAX_MASS_COUNT = 2 * 10**8  # draws times cells, held in memory at once
_SIGMA_NODE_COUNT = 32


class RandomMeasures(NamedTuple):
    """Discrete distributions on the same increasing `values`, one row of `weights` for each."""

    values: Floats
    weights: Floats


@dataclass(frozen=True)
class Prior:
    """The Pitman-Yor process of type σ, precision M and base measure G.

    Parameters
    ----------
    sigma
        A number in [0, 1), "mle" for its maximum-likelihood estimate, or "bayes" for a uniform
        prior on it.
    precision
        M, which must be above −σ, and above 0 if σ is not a number.
    base
        G, a continuous distribution.

    Examples
    --------
    >>> from credcov.pitman_yor.functionals import Probability
    >>> posterior = Prior(0.5, 1, Normal(1, 1)).posterior([1, 2, 2, 3, 3, 3, 4, 5, 6, 6])
    >>> uncorrected, corrected = posterior.of(Probability.where(at_least=2)).intervals(0.95)
    >>> round(uncorrected.lower, 4), round(corrected.lower, 4)
    (0.3772, 0.5796)
    """

    sigma: Sigma = 0.5
    precision: float = 1.0
    base: Continuous = Normal()  # noqa: RUF009 (it is immutable)

    def __post_init__(self) -> None:
        validate_parameters(self.sigma, self.precision)

    def posterior(self, data: Sample | ArrayLike) -> Posterior:
        """Condition on the data.

        Parameters
        ----------
        data
            Finite observations in one dimension, or a `Sample`.

        Returns
        -------
        Posterior

        Examples
        --------
        >>> Prior().posterior([1, 1, 4]).sample.distinct
        2
        """
        return Posterior(self, Sample.from_data(data))


@dataclass(frozen=True, eq=False)
class Posterior:
    """P = R·Σ W_j δ(x_j) + (1 − R)·Q, for K distinct values x_j seen N_j times.

    With θ = M + σK, these are independent: R ~ Beta(n − σK, θ), W ~ Dirichlet(N_j − σ) and
    Q ~ PY(σ, θ, G) (Franssen 2023, section 3.4).
    """

    prior: Prior
    sample: Sample

    @cached_property
    def components(self) -> Floats:
        """Rows of σ, its posterior probability and 0, as `Marginal` takes them."""
        return compute_sigma_components(self.sample, self.prior.sigma, self.prior.precision)

    def of(self, functional: Functional | Function) -> Marginal:
        """Compute the exact posterior law of a functional.

        Parameters
        ----------
        functional
            A `Probability`, `MEAN`, or a function f of arrays, which denotes ∫ f dP.

        Returns
        -------
        Marginal

        Examples
        --------
        >>> round(Prior(sigma=0).posterior([1, 1, 4]).of(np.square).mean, 4)
        4.75
        """
        functional = to_functional(functional)
        atoms, rule = functional.compute_atoms(self.sample), functional.build_rule(self.prior.base)
        return Marginal.from_atoms(
            atoms, rule, self.prior.precision, self.components, functional.bounds
        )

    def draw(
        self, rng: np.random.Generator, draws: int = 1000, cells: int = 1000
    ) -> RandomMeasures:
        """Draw P from the posterior, without truncation.

        The line is cut into `cells` intervals of equal mass under G. Q's mass in each is exact, and
        is put at the interval's median m. So the distribution function is exact at the cuts, and
        E|error in Pf| ≤ θ/(n + M) · ∫|f(y) − f(m(y))| dG(y).

        Parameters
        ----------
        rng
            The source of the draws.
        draws
            The number of draws.
        cells
            The number of intervals.

        Returns
        -------
        values : numpy.ndarray
            The increasing atoms that all draws share.
        weights : numpy.ndarray
            Their masses, with one row for each draw.

        Examples
        --------
        >>> values, weights = Prior().posterior([1, 1, 4]).draw(np.random.default_rng(0), 5)
        >>> (weights @ values).shape  # five draws of the mean
        (5,)
        """
        medians = self.prior.base.ppf((np.arange(cells) + 0.5) / cells)
        values = np.concatenate([self.sample.values, medians])
        table = np.zeros((values.size, 3))
        table[: self.sample.distinct, 0] = self.sample.counts
        table[: self.sample.distinct, 1] = 1
        table[self.sample.distinct :, 2] = 1 / cells
        order = values.argsort(kind="stable")
        return RandomMeasures(values[order], self.draw_cell_masses(rng, table[order], draws)[0])

    def bands(
        self,
        rng: np.random.Generator,
        points: ArrayLike | None = None,
        level: float = 0.95,
        draws: int = 2000,
        scaling: Scaling = "constant",
    ) -> tuple[Band, Band]:
        """Compute simultaneous credible bands m ± ξ·s for the distribution function F.

        m is the posterior mean, and ξ the `level` quantile of sup|F − m|/s (Franssen 2023,
        Corollary 3.2.5).

        Parameters
        ----------
        rng
            The source of the posterior draws.
        points
            Increasing points at which to return the band. By default they are each distinct value,
            its left limit, and quantiles of G.
        level
            The posterior probability of the band.
        draws
            The number of draws of F from which ξ is estimated.
        scaling
            With "constant", s = 1 and the supremum is over the whole line, whatever `points` is.
            With "sd", s is the posterior standard deviation and the supremum is over `points`. That
            band is narrower in the tails, and covers only if many observations lie beyond `points`.

        Returns
        -------
        uncorrected, corrected : Band
            The bands for F and for F − B, clipped to [0, 1].

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> _, corrected = Prior().posterior(rng.zipf(2, 1000)).bands(rng, [1, 2, 100])
        >>> corrected.contains([0.608, 0.760, 0.994])
        True
        """
        return compute_bands(self, rng, points, level, draws, scaling)

    def draw_cell_masses(
        self, rng: np.random.Generator, cells: Floats, draw_count: int
    ) -> tuple[Floats, Floats]:
        """Draw σ and the masses of `cells`, rows of (observations, distinct values, mass of G)."""
        if not 1 <= draw_count <= (max_count := MAX_MASS_COUNT // len(cells)):
            raise ValueError(
                f"with {len(cells):,} cells, draws must be from 1 to {max_count:,}; "
                f"got {draw_count:,}"
            )
        nodes, weights, _ = self.components.T
        is_random = nodes.size > 1
        sigmas = rng.choice(nodes, draw_count, p=weights) if is_random else nodes.repeat(draw_count)
        precision = float(self.prior.precision)
        return draw_cell_masses(rng, np.ascontiguousarray(cells), precision, sigmas), sigmas


def validate_parameters(sigma: Sigma, precision: float) -> None:
    """Raise `ValueError` unless 0 ≤ σ < 1 and M > −σ."""
    if sigma in ("mle", "bayes"):
        if not 0 < precision < math.inf:
            raise ValueError(f"with sigma {sigma}, precision must be above 0; got {precision}")
    elif isinstance(sigma, str) or not 0 <= sigma < 1:
        raise ValueError(f"sigma must be at least 0 and below 1, or mle or bayes; got {sigma!r}")
    elif not -sigma < precision < math.inf:
        raise ValueError(f"precision must be finite and above −sigma = {-sigma}; got {precision}")


def compute_sigma_components(sample: Sample, sigma: Sigma, precision: float) -> Floats:
    """Return rows of σ, its posterior probability and a shift of 0."""
    if not isinstance(sigma, str):
        return build_fixed_components(sigma)
    frequencies = Frequencies.from_counts(sample.counts)
    if sigma == "mle":
        return build_fixed_components(fit_sigma(frequencies, precision))
    posterior = compute_sigma_posterior(frequencies, precision, _SIGMA_NODE_COUNT)
    return np.hstack([posterior.sigma, posterior.weights, np.zeros_like(posterior.sigma)])
