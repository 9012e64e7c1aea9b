"""A Gaussian process on the unit cube, fitted to observations with known, correlated noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from credcov.simulation.search.ranges import Floats

# Normal priors on the logarithms of the hyperparameters, as (median, standard deviation).
_AMPLITUDE_PRIOR = (0.15, 1.0)
_NUGGET_PRIOR = (0.002, 1.5)
_LENGTH_SCALE_PRIOR = (0.3, 0.8)
_MEAN_VARIANCE = 0.25  # of the unknown constant mean


@dataclass(frozen=True)
class Surrogate:
    """The posterior of a Matérn 5/2 process with one length scale for each coordinate.

    A nugget, shared by the observations at one point, absorbs variation at shorter scales, such
    as the jumps in the coverage of discrete data. `log_parameters` holds the logarithms of the
    amplitude, the nugget's standard deviation and the length scales.
    """

    points: Floats
    log_parameters: Floats
    offset: float
    cholesky_factor: Floats
    weights: Floats

    @classmethod
    def fit(
        cls, points: Floats, values: Floats, noise_covariance: Floats, start: Floats | None = None
    ) -> Self:
        """Condition on `values`, with the hyperparameters at their posterior mode."""
        priors = [_AMPLITUDE_PRIOR, _NUGGET_PRIOR, *[_LENGTH_SCALE_PRIOR] * points.shape[1]]
        medians, prior_sds = np.transpose(priors)
        prior_means, offset = np.log(medians), float(values.mean())
        residuals = values - offset
        squared_differences = (points.T[:, :, None] - points.T[:, None, :]) ** 2
        coincide = ~squared_differences.any(axis=0)
        identity = np.eye(len(points))

        def compute_loss_and_gradient(log_parameters: Floats) -> tuple[float, Floats]:
            variance, nugget = np.exp(2 * log_parameters[:2])
            precisions = 5 * np.exp(-2 * log_parameters[2:])
            distances = np.sqrt(np.tensordot(precisions, squared_differences, 1))
            decay = variance * np.exp(-distances)
            smooth = decay * (1 + distances + distances**2 / 3)
            covariance = smooth + nugget * coincide + _MEAN_VARIANCE + noise_covariance
            factor = cholesky(covariance, lower=True, check_finite=False)
            inverse = cho_solve((factor, True), identity, check_finite=False)
            weights = inverse @ residuals
            sensitivity = inverse - np.outer(weights, weights)
            length_terms = np.tensordot(squared_differences, sensitivity * decay * (1 + distances))
            gradient = np.r_[
                np.vdot(sensitivity, smooth),
                nugget * sensitivity[coincide].sum(),
                precisions * length_terms / 6,
            ]
            scores = (log_parameters - prior_means) / prior_sds
            loss = (residuals @ weights + scores @ scores) / 2 + np.log(factor.diagonal()).sum()
            return loss, gradient + scores / prior_sds

        log_parameters = minimize(
            compute_loss_and_gradient,
            prior_means if start is None else start,
            jac=True,
            method="L-BFGS-B",
            bounds=np.c_[prior_means - 4 * prior_sds, prior_means + 4 * prior_sds],
            options={"ftol": 1e-3, "maxiter": 30},
        ).x
        covariance = _compute_kernel(points, points, log_parameters) + noise_covariance
        factor = cholesky(covariance, lower=True)
        return cls(points, log_parameters, offset, factor, cho_solve((factor, True), residuals))

    def predict(self, points: Floats) -> Floats:
        """Return the posterior mean at `points`."""
        return (
            self.offset + _compute_kernel(points, self.points, self.log_parameters) @ self.weights
        )

    def predict_sd(self, points: Floats) -> Floats:
        """Return the posterior standard deviation at `points`."""
        prior_variance = np.exp(2 * self.log_parameters[:2]).sum() + _MEAN_VARIANCE
        return np.sqrt(np.maximum(prior_variance - (self._whiten(points) ** 2).sum(axis=0), 0))

    def predict_covariance(self, points: Floats) -> Floats:
        """Return the posterior covariance matrix of `points`."""
        whitened = self._whiten(points)
        return _compute_kernel(points, points, self.log_parameters) - whitened.T @ whitened

    def _whiten(self, points: Floats) -> Floats:
        cross_covariance = _compute_kernel(self.points, points, self.log_parameters)
        return solve_triangular(self.cholesky_factor, cross_covariance, lower=True)


def _compute_kernel(first: Floats, second: Floats, log_parameters: Floats) -> Floats:
    variance, nugget = np.exp(2 * log_parameters[:2])
    scales = np.sqrt(5) * np.exp(-log_parameters[2:])
    distances = cdist(first * scales, second * scales)
    smooth = variance * np.exp(-distances) * (1 + distances + distances**2 / 3)
    return smooth + nugget * (distances == 0) + _MEAN_VARIANCE
