"""Empirical Bayes: the prior variances and the noise variance that maximise the evidence."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtri

from ..posterior import Posterior
from .priors import Prior
from .scaling import Array

MIN_NOISE_VARIANCE = 1e-11  # of a standardised response; rounding errors dominate below it
# The prior density of log σ is σ to this power, which keeps few rows from being interpolated.
_NOISE_PRIOR_POWER = 2
_MAX_ITERATION_COUNT = 50
# In twice the log evidence, the 95% quantiles of χ² on 1 and 2 degrees of freedom: the fall at a
# parameter's upper confidence limit, and the lead that excludes another model.
PROFILE_DROP, DECISIVE_LEAD = chdtri([1, 2], 0.05).tolist()


class Sums(NamedTuple):
    """The sufficient statistics ΦᵀΦ, Φᵀy and yᵀy of a linear model with whitened noise."""

    gram: Array
    cross: Array
    square: float
    row_count: int
    min_noise_variance: float = MIN_NOISE_VARIANCE

    def compute_posterior(self, variances: Array, noise_variance: float) -> Posterior:
        gram = self.gram / noise_variance
        # Blocks overlap, so only the prior keeps the precision matrix from being singular.
        prior_sd = (1 / variances + 1e-12 * np.abs(np.diag(gram))) ** -0.5
        return Posterior.from_sums(gram, self.cross / noise_variance, prior_sd)


@dataclass(frozen=True, eq=False)
class Evidence:
    """The linear model at one value of the hyperparameters `theta` and `noise_variance`."""

    sums: Sums
    prior: Prior
    theta: Array
    noise_variance: float

    @property
    def named_theta(self) -> dict[Hashable, float]:
        return dict(zip(self.prior.names, self.theta.tolist(), strict=True))

    @cached_property
    def variances(self) -> Array:
        return np.exp(np.clip(self.prior.compute_log_variances(self.theta), -50, 12))

    @cached_property
    def posterior(self) -> Posterior:
        return self.sums.compute_posterior(self.variances, self.noise_variance)

    @cached_property
    def residual_square(self) -> float:
        mean = self.posterior.mean
        return float(self.sums.square + mean @ (self.sums.gram @ mean - 2 * self.sums.cross))

    @cached_property
    def log_density(self) -> float:
        """Of y and θ jointly, without the terms in log 2π."""
        quadratic = self.residual_square / self.noise_variance + self.theta @ self.theta
        quadratic += np.sum(self.posterior.mean**2 / self.variances)
        count = self.sums.row_count - _NOISE_PRIOR_POWER
        log_volume = np.log(np.diag(self.posterior.root) ** 2 / self.variances).sum()
        return float(log_volume - quadratic - count * np.log(self.noise_variance)) / 2

    @cached_property
    def influence(self) -> Array:
        """The proportion of prior covariance that the data remove; its trace counts parameters."""
        root = self.posterior.root / np.sqrt(self.variances)[:, None]
        return np.eye(len(root)) - root @ root.T

    @property
    def parameter_count(self) -> float:
        return float(np.trace(self.influence))

    @property
    def residual_df(self) -> float:
        return max(self.sums.row_count - _NOISE_PRIOR_POWER - self.parameter_count, 1.0)

    @cached_property
    def averaged_posterior(self) -> Posterior:
        """The posterior with the uncertainty of θ added, by Laplace's method.

        Its variance at a row also gives that row's leverage on the whole fit, θ included.
        """
        posterior, loadings, influence = self.posterior, self.prior.loadings, self.influence
        scores = posterior.mean / np.sqrt(self.variances)
        curvature = influence * (2 * np.outer(scores, scores) - influence)
        curvature -= np.diag(scores**2 - np.diag(influence))
        information, axes = np.linalg.eigh(self._compute_information(curvature))
        gradient = (posterior.mean / self.variances)[:, None] * loadings
        # No direction of θ counts as more uncertain than under its prior.
        theta_root = axes / np.sqrt(np.maximum(information, 1)) @ axes.T
        sensitivity = posterior.covariance @ gradient @ theta_root
        return Posterior(posterior.mean, np.hstack([posterior.root, sensitivity]))

    def compute_newton_step(self) -> tuple[Array, float, float]:
        """Return the steps in θ and in the log noise variance, and twice the predicted gain."""
        scores = self.posterior.mean / np.sqrt(self.variances)
        gradient = (scores**2 - np.diag(self.influence)) @ self.prior.loadings / 2 - self.theta
        # Expected information alone overshoots, and average information alone can be singular.
        curvature = self.influence * (self.influence + np.outer(scores, scores)) / 2
        step = np.linalg.solve(self._compute_information(curvature), gradient)
        estimate = max(self.residual_square / self.residual_df, self.sums.min_noise_variance)
        noise_step = float(np.log(estimate / self.noise_variance))
        return step, noise_step, float(gradient @ step) + self.residual_df * noise_step**2 / 2

    def _compute_information(self, curvature: Array) -> Array:
        loadings = self.prior.loadings
        return loadings.T @ curvature @ loadings / 2 + np.eye(loadings.shape[1])


def maximise_evidence(sums: Sums, prior: Prior, start: Evidence | None = None) -> Evidence:
    """Return the posterior mode of the hyperparameters, found by damped Fisher scoring.

    `start` is an earlier fit, perhaps of other blocks. Without it there are two starting points,
    since a smooth function with much noise and a rough one with little can both be modes.
    """
    if start is not None:
        variance = max(start.noise_variance, sums.min_noise_variance)
        return _ascend(Evidence(sums, prior, prior.create_theta(start.named_theta), variance))
    variance = max(sums.square / sums.row_count, 3 * sums.min_noise_variance)
    smooth = Evidence(sums, prior, np.zeros(prior.loadings.shape[1]), variance)
    flat_spectrum = np.log(variance / len(prior.offset)) - prior.offset
    precision = prior.loadings.T @ prior.loadings + np.eye(len(smooth.theta))
    theta = np.linalg.solve(precision, flat_spectrum @ prior.loadings)
    rough = Evidence(sums, prior, theta, variance / 3)
    return max(_ascend(smooth), _ascend(rough), key=lambda evidence: evidence.log_density)


def _ascend(best: Evidence) -> Evidence:
    for _ in range(_MAX_ITERATION_COUNT):
        step, noise_step, gain = best.compute_newton_step()
        if gain < 0.03:
            break
        step /= max(1, np.abs(best.prior.loadings @ step).max() / 5)
        for damping in 3.0 ** -np.arange(5):
            variance = best.noise_variance * np.exp(damping * noise_step)
            trial = replace(best, theta=best.theta + damping * step, noise_variance=variance)
            if trial.log_density > best.log_density:
                best = trial
                break
        else:
            break
    return best


class VarianceProfile(NamedTuple):
    """Twice the `gains` in log evidence from a further component, at each of its `variances`."""

    variances: Array
    gains: Array

    @classmethod
    def from_scores(cls, information: Array, scores: Array) -> Self:
        """Profile the variance t of new weights w ~ N(0, tI) with the design matrix Z.

        `information` is ZᵀΣ⁻¹Z and `scores` is ZᵀΣ⁻¹y, where Σ is the present covariance of y.
        """
        eigenvalues, vectors = np.linalg.eigh(information)
        kept = eigenvalues > 1e-10 * abs(eigenvalues[-1])
        ratios = np.outer(_PROFILE_VARIANCES, eigenvalues[kept])
        squares = (scores @ vectors[:, kept]) ** 2 / eigenvalues[kept]
        gains = ratios / (1 + ratios) @ squares - np.log1p(ratios).sum(axis=1)
        return cls(_PROFILE_VARIANCES, gains)

    def find_maximum(self) -> tuple[float, float]:
        """Return the best variance and its gain."""
        index = self.gains.argmax()
        return float(self.variances[index]), float(self.gains[index])

    def find_upper_limit(self, drop: float) -> float:
        """Return the variance above the best one at which the gain has fallen by `drop`."""
        index = self.gains.argmax()
        drops = np.maximum.accumulate(self.gains[index] - self.gains[index:])
        return float(np.exp(np.interp(drop, drops, np.log(self.variances[index:]))))


def maximise_gain(information: Array, scores: Array) -> tuple[float, float]:
    """Return the maximum of `VarianceProfile.from_scores`, in closed form for a single weight."""
    if len(scores) > 1:
        return VarianceProfile.from_scores(information, scores).find_maximum()
    precision = max(information.item(), 1e-10)
    squared_z = max(scores.item() ** 2 / precision, 1.0)
    return (squared_z - 1) / precision, squared_z - 1 - math.log(squared_z)


_PROFILE_VARIANCES = np.exp(np.arange(-36, 7, 0.4))
