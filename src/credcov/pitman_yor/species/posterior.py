"""The posterior of (σ, M), by quadrature."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Self

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike

from credcov.pitman_yor.species.frequencies import Frequencies
from credcov.pitman_yor.species.likelihood import compute_log_likelihood
from credcov.pitman_yor.species.sums import Floats, build_gauss_legendre

# The prior: σ is uniform, and log(M + σ) is normal and independent of it.
PRIOR_MEDIAN = 100.0
PRIOR_LOG_SD = 4.0

_LOG_RANGE = (-25.0, 60.0)  # of M + σ
_LOG_DENSITY_CUTOFF = 22.0  # nodes stop where the log-density is this far below its maximum
_PROBES = (np.arange(16) + 0.5) / 16
_FINE_GRID = np.linspace(0, 1, 1025)


@dataclass(frozen=True, eq=False)
class Posterior:
    """Weighted values of (σ, M). `sigma` is a column, and each of its values has a row of M."""

    sample: Frequencies
    sigma: Floats
    precision: Floats
    weights: Floats

    @classmethod
    def from_point(cls, sample: Frequencies, sigma: float, precision: float) -> Self:
        """Put all the weight on one point, for plug-in predictions."""
        return cls(sample, *(np.full((1, 1), float(x)) for x in (sigma, precision, 1)))

    def mean(self, values: ArrayLike) -> float:
        """Return the expectation of a function of `sigma` and `precision`, given its values."""
        return float(np.sum(self.weights * np.asarray(values)))

    def compute_log_contribution(
        self, row: int, log_function: Callable[[Floats], Floats]
    ) -> Floats:
        """Return the logarithm of one σ's contribution to the means of several functions of M.

        `log_function` takes an array of M, and gives a row for each function. A function may be
        far narrower than the posterior, so each gets nodes of its own.
        """
        if self.precision.shape[1] == 1:
            return np.log(self.weights[row]) + log_function(self.precision[row])[:, 0]
        sigma = self.sigma[row]

        def compute_log_product(log_shifted: Floats) -> Floats:
            density = _compute_log_density(self.sample, sigma, log_shifted)
            return density + log_function(np.exp(log_shifted) - sigma)

        def compute_log_integral(log_integrand: Callable[[Floats], Floats]) -> Floats:
            ends = np.log(self.precision[row, [0, -1], None] + sigma)
            nodes, widths = _build_quadrature(log_integrand, ends[0], ends[1], 32)
            return np.logaddexp.reduce(log_integrand(nodes) + np.log(widths), axis=1)

        log_normaliser = compute_log_integral(partial(_compute_log_density, self.sample, sigma))
        return (
            np.log(self.weights[row].sum())
            + compute_log_integral(compute_log_product)
            - log_normaliser
        )

    def compute_sigma_cdf(self) -> tuple[Floats, Floats]:
        """Return a fine grid of σ, and the distribution function on it."""
        return _interpolate_cdf(self.sigma[:, 0], self.weights.sum(axis=1))

    def compute_sigma_interval(self, level: float) -> tuple[float, float]:
        """Return the equal-tailed interval for σ."""
        grid, cdf = self.compute_sigma_cdf()
        lower, upper = np.interp([(1 - level) / 2, (1 + level) / 2], cdf, grid).tolist()
        return lower, upper

    def compute_precision_interval(self, level: float) -> tuple[float, float]:
        """Return the equal-tailed interval for M, in a joint posterior."""
        log_shifted, cdfs = _interpolate_cdf(np.log(self.precision + self.sigma), self.weights)
        grids = np.exp(log_shifted) - self.sigma
        candidates = np.sort(grids, axis=None)[:: len(grids) // 4 + 1]
        cdf = np.sum([np.interp(candidates, *row) for row in zip(grids, cdfs, strict=True)], 0)
        lower, upper = np.interp([(1 - level) / 2, (1 + level) / 2], cdf, candidates).tolist()
        return lower, upper


def compute_sigma_posterior(sample: Frequencies, precision: float, nodes: int = 128) -> Posterior:
    """Return the posterior of σ under a uniform prior, for a fixed M > −1.

    >>> posterior = compute_sigma_posterior(Frequencies.from_counts([2, 1]), 0.0)  # Beta(2, 2)
    >>> round(posterior.mean(posterior.sigma**2), 9)
    0.3
    """

    def compute_log_density(sigma: Floats) -> Floats:
        return compute_log_likelihood(sample, sigma, precision)

    sigma, widths = _build_quadrature(
        compute_log_density, np.array([max(0.0, -precision)]), np.ones(1), nodes
    )
    weights = _normalise_weights(compute_log_density(sigma), widths)
    return Posterior(sample, sigma.T, np.full((nodes, 1), float(precision)), weights.T)


def compute_joint_posterior(sample: Frequencies, nodes: tuple[int, int] = (96, 48)) -> Posterior:
    """Return the posterior of (σ, M), on `nodes[0]` values of σ with `nodes[1]` of M each.

    The prior makes σ uniform and log(M + σ) normal with mean log 100 and standard deviation 4,
    which puts 95% of M + σ between 0.04 and 250,000. Each σ gets its own range of M, so the
    nodes follow the ridge of the likelihood however narrow it is.
    """
    log_density = partial(_compute_log_density, sample)

    def build_precision_nodes(sigma: Floats, node_count: int) -> tuple[Floats, Floats]:
        lower, upper = (np.full(sigma.size, end) for end in _LOG_RANGE)
        return _build_quadrature(lambda u: log_density(sigma, u), lower, upper, node_count)

    def compute_log_profile(sigma: Floats) -> Floats:
        return log_density(sigma.T, build_precision_nodes(sigma.T, 48)[0]).max(axis=1)[None]

    sigma, sigma_widths = _build_quadrature(compute_log_profile, np.zeros(1), np.ones(1), nodes[0])
    log_shifted, widths = build_precision_nodes(sigma.T, nodes[1])
    weights = _normalise_weights(log_density(sigma.T, log_shifted), sigma_widths.T * widths)
    return Posterior(sample, sigma.T, np.exp(log_shifted) - sigma.T, weights)


def _compute_log_density(sample: Frequencies, sigma: Floats, log_shifted: Floats) -> Floats:
    """Return the joint posterior of σ and log(M + σ), up to a constant."""
    prior = -0.5 * ((log_shifted - math.log(PRIOR_MEDIAN)) / PRIOR_LOG_SD) ** 2
    return prior + compute_log_likelihood(sample, sigma, np.exp(log_shifted) - sigma)


def _build_quadrature(
    log_density: Callable[[Floats], Floats], lower: Floats, upper: Floats, node_count: int
) -> tuple[Floats, Floats]:
    """Return Gauss-Legendre nodes and weights for each range, narrowed to its one mode."""
    lower, upper = lower[:, None], upper[:, None]
    while True:
        width = upper - lower
        probes = lower + width * _PROBES
        log_values = log_density(probes)
        is_significant = log_values >= log_values.max(axis=1, keepdims=True) - _LOG_DENSITY_CUTOFF
        step = width / _PROBES.size
        first = np.where(is_significant, probes, np.inf).min(axis=1, keepdims=True)
        last = np.where(is_significant, probes, -np.inf).max(axis=1, keepdims=True)
        lower, upper = np.maximum(lower, first - step), np.minimum(upper, last + step)
        if np.all((upper - lower > width / 2) | (width < 1e-12)):
            nodes, weights = build_gauss_legendre(node_count)
            return lower + (upper - lower) * nodes, (upper - lower) * weights


def _interpolate_cdf(nodes: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return a fine grid and the cumulative mass on it, for each row of Gauss-Legendre nodes."""
    node_count = nodes.shape[-1]
    margin = build_gauss_legendre(node_count)[0][0]
    width = (nodes[..., -1:] - nodes[..., :1]) / (1 - 2 * margin)
    cdf = np.maximum.accumulate(weights @ _build_integration_matrix(node_count), axis=-1)
    return nodes[..., :1] + width * (_FINE_GRID - margin), cdf


@cache
def _build_integration_matrix(node_count: int) -> Floats:
    """Return the map from the nodes' masses to integrals of the polynomial density through them."""
    at_nodes = legendre.legvander(2 * build_gauss_legendre(node_count)[0] - 1, node_count - 1)
    coefficients = (at_nodes * (np.arange(node_count) + 0.5)).T
    integrals = legendre.legint(coefficients, lbnd=-1)
    return np.asarray(legendre.legval(2 * _FINE_GRID - 1, integrals), dtype=float)


def _normalise_weights(log_density: Floats, widths: Floats) -> Floats:
    weights = np.exp(log_density - log_density.max()) * widths
    return weights / weights.sum()
