"""The baseline: a low-rank Matérn Gaussian process tuned by marginal likelihood."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from .calibrated.basis import iterate_chunks
from .data import RegressionData
from .posterior import Posterior

type Smoothness = Literal["3/2", "5/2"]
type Array = NDArray[np.float64]

_TUNING_ROW_COUNT = 2500
_JITTER = 1e-8


@dataclass(frozen=True, eq=False)
class Kernel:
    """The Matérn correlation with a length scale for each input, spanned at the `inducing` points.

    The functions k(x, Z)L⁻ᵀ, where LLᵀ = k(Z, Z), with independent standard normal weights make
    the subset-of-regressors approximation. It is exact at Z.
    """

    smoothness: Smoothness
    lengths: Array
    inducing: Array

    def compute_correlation(self, x: Array) -> tuple[Array, Array]:
        """Return k(x, Z), and its derivative in minus half the squared scaled distance."""
        doubled_smoothness = 3 if self.smoothness == "3/2" else 5
        r = cdist(x / self.lengths, self.inducing / self.lengths)
        r *= math.sqrt(doubled_smoothness)
        decay = np.exp(-r)
        first = (1 + r) * decay
        return (
            (first, 3 * decay)
            if doubled_smoothness == 3
            else (first + r * r / 3 * decay, 5 / 3 * first)
        )

    def compute_whitening(self) -> Array:
        identity = np.eye(len(self.inducing))
        root = np.linalg.cholesky(self.compute_correlation(self.inducing)[0] + _JITTER * identity)
        return solve_triangular(root, identity, lower=True).T

    def compute_length_gradient(self, x: Array, weighted_slopes: Array) -> Array:
        """Return Σᵢⱼ weighted_slopesᵢⱼ (xᵢ − zⱼ)² / length², for each input."""
        x, z = x / self.lengths, self.inducing / self.lengths
        squares = weighted_slopes.sum(axis=1) @ x**2 + weighted_slopes.sum(axis=0) @ z**2
        return squares - 2 * np.sum(x * (weighted_slopes @ z), axis=0)


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """The posterior of f is `y_mean` plus `evaluate_basis` times weights with the law `posterior`.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> x = rng.random((300, 1))
    >>> process = GaussianProcess.fit(RegressionData(x, 4 * x[:, 0] + rng.normal(0, 0.1, 300)))
    >>> process.predict(np.array([[0.5]])).round(1)
    array([2.])
    """

    kernel: Kernel
    whitening: Array
    y_mean: float
    signal_sd: float
    noise_sd: float
    posterior: Posterior

    @classmethod
    def fit(
        cls, data: RegressionData, smoothness: Smoothness = "3/2", rank: int | None = None
    ) -> "GaussianProcess":
        """Tune the length scales on the first 2500 rows, then the two variances on all.

        The rows must be in random order. By default the rank grows like n^(1/3), up to 500.
        """
        y_mean = float(data.y.mean())
        data = RegressionData(data.x, data.y - y_mean)
        pilot = data[:_TUNING_ROW_COUNT]
        inducing = _select_inducing_points(pilot, rank)
        start = np.log([*data.x.std(axis=0) * data.dimension**0.5, data.y.std(), data.y.std() / 2])
        tuned = minimize(
            compute_negative_log_evidence,
            start,
            args=(pilot, smoothness, inducing),
            jac=True,
            method="L-BFGS-B",
            bounds=np.column_stack([start - 6, start + 5]),
            options={"ftol": 1e-5},
        ).x
        kernel = Kernel(smoothness, np.exp(tuned[:-2]), _select_inducing_points(data, rank))
        whitening = kernel.compute_whitening()
        gram, cross = np.zeros_like(whitening), np.zeros(len(whitening))
        for rows in iterate_chunks(len(data), 1024):
            basis = kernel.compute_correlation(data.x[rows])[0] @ whitening
            gram += basis.T @ basis
            cross += data.y[rows] @ basis
        signal_sd, noise_sd = _tune_variances(tuned[-2:], gram, cross, data.y)
        posterior = Posterior.from_sums(gram / noise_sd**2, cross / noise_sd**2, signal_sd)
        return cls(kernel, whitening, y_mean, signal_sd, noise_sd, posterior)

    def evaluate_basis(self, x: Array) -> Array:
        return self.kernel.compute_correlation(x)[0] @ self.whitening

    def predict(self, x: Array) -> Array:
        return self.y_mean + self.evaluate_basis(x) @ self.posterior.mean


def compute_negative_log_evidence(
    log_parameters: Array, data: RegressionData, smoothness: Smoothness, inducing: Array
) -> tuple[float, Array]:
    """Return minus the log marginal likelihood, less ½n log 2π, and its gradient.

    `log_parameters` holds the logarithms of the length scales, the signal sd and the noise sd.
    """
    kernel, (signal, noise) = (
        Kernel(smoothness, np.exp(log_parameters[:-2]), inducing),
        np.exp(2 * log_parameters[-2:]),
    )
    whitening = kernel.compute_whitening()
    correlation, slopes = kernel.compute_correlation(data.x)
    basis = correlation @ whitening
    posterior = Posterior.from_sums(basis.T @ basis / noise, data.y @ basis / noise, signal**0.5)
    mean, covariance = posterior.mean, posterior.covariance
    residuals = data.y - basis @ mean
    value = residuals @ residuals / noise + mean @ mean / signal + len(data) * np.log(noise)
    value -= np.log(np.diag(posterior.root) ** 2 / signal).sum()

    # The derivatives of the log likelihood in k(X, Z) and, doubled, in k(Z, Z).
    outer = (np.outer(residuals, whitening @ mean) - basis @ (covariance @ whitening.T)) / noise
    excess = (np.outer(mean, mean) + covariance) / signal - np.eye(len(mean))
    inner = -whitening @ excess @ whitening.T
    lengths = kernel.compute_length_gradient(data.x, outer * slopes)
    lengths += (
        kernel.compute_length_gradient(inducing, inner * kernel.compute_correlation(inducing)[1])
        / 2
    )
    residual_df = len(data) - len(mean) + np.trace(covariance) / signal
    return value / 2, -np.array(
        [*lengths, np.trace(excess), residuals @ residuals / noise - residual_df]
    )


def _select_inducing_points(data: RegressionData, rank: int | None) -> Array:
    rank = rank or min(math.ceil(8 * data.dimension**0.75 * len(data) ** (1 / 3)), 500)
    if data.dimension == 1 and rank < len(data):
        return np.linspace(data.x.min(), data.x.max(), rank)[:, None]
    return data.x[:rank]


def _tune_variances(log_parameters: Array, gram: Array, cross: Array, y: Array) -> Array:
    """Return the signal and noise sd that maximise the evidence, near `log_parameters`."""
    eigenvalues, vectors = np.linalg.eigh(gram)
    eigenvalues, scores, square = np.maximum(eigenvalues, 0), (cross @ vectors) ** 2, y @ y

    def compute_noise_variance(ratio: float) -> float:
        return float(square - np.sum(scores / (eigenvalues + 1 / ratio))) / len(y)

    def compute_profile(log_ratio: Array) -> float:
        ratio = np.exp(log_ratio[0])
        return len(y) * np.log(compute_noise_variance(ratio)) + np.log1p(ratio * eigenvalues).sum()

    start = 2 * (log_parameters[0] - log_parameters[1])
    ratio = np.exp(
        minimize(compute_profile, [start], method="Powell", bounds=[(start - 4, start + 4)]).x[0]
    )
    return np.sqrt(compute_noise_variance(ratio) * np.array([ratio, 1]))
