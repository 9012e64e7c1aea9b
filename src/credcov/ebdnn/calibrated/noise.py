"""A noise level that varies with the inputs and with the mean."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .blocks import SplineFactory, create_constant_block, create_trend_block
from .evidence import Sums, maximise_evidence
from .model import Model
from .priors import Prior
from .products import evaluate_factors
from .scaling import Array, InputScale
from .screening import compute_input_scores

_MAX_LOG_RATIO = 4.0  # of the noise sd to its geometric mean
_PRIOR_SHIFT = -6.0  # of the log variances: the noise varies far less than the mean does
_MAX_COVARIATE_COUNT, _MAX_SCREENED_COUNT = 5, 200
_MAX_RELATIVE_SIZE = 6.0  # a residual counts for at most this many typical ones
_MIN_BERNOULLI_RATIO = 0.6  # of the variance at a point to that of the response


@dataclass(frozen=True, eq=False)
class _LogSplines:
    """exp(a sum of splines, one in each selected covariate), with a geometric mean of 1."""

    selected: NDArray[np.bool]
    scale: InputScale
    size: int
    weights: Array
    centre: float

    def __call__(self, covariates: Array) -> Array:
        design = _create_design(self.scale, covariates[:, self.selected], self.size)
        return _exponentiate(design @ self.weights - self.centre)


@dataclass(frozen=True, eq=False)
class SplineNoise:
    """A relative noise sd that depends on the inputs and on the mean of `model`.

    `leave_one_out_ratios` holds the sd at each fitted row without that row, over that with it.
    """

    model: Model
    splines: _LogSplines
    leave_one_out_ratios: Array

    def __call__(self, scaled: Array) -> Array:
        return self.splines(_create_covariates(self.model, scaled))


@dataclass(frozen=True, eq=False)
class BernoulliNoise:
    """The sd √(p(1 − p)) of a binary response, where p is the mean of `model`.

    The sd has a floor, so that a run of equal responses does not count as certainty.
    """

    model: Model
    leave_one_out_ratios: float = 1.0

    def __call__(self, scaled: Array) -> Array:
        y = self.model.rows.y
        low, extent = y.min(), np.ptp(y)
        offsets = self.model.predict(scaled) - low
        return np.sqrt(np.maximum(offsets * (extent - offsets), _MIN_BERNOULLI_RATIO * y.var()))


type NoiseShape = SplineNoise | BernoulliNoise


def fit_spline_noise(
    model: Model, scaled: Array, sizes: Array, weights: Array
) -> SplineNoise | None:
    """Regress the `sizes` of residuals on the covariates, by quasi-likelihood with a log link.

    Absolute values resist heavy tails better than squares. Covariates enter one at a time while
    a score test requires one, and if none does the result is None.
    """
    covariates, sizes = _create_covariates(model, scaled), sizes / (sizes.mean() or 1.0)
    # Of several covariates that do not matter, one enters in about 10% of fits.
    threshold = max(8 * np.sqrt(np.log(covariates.shape[1])), 6)
    noise, selected = None, np.zeros(covariates.shape[1], bool)
    while selected.sum() < min(len(selected), _MAX_COVARIATE_COUNT):
        relative = sizes / noise.splines(covariates) if noise else sizes
        relative = np.minimum(relative / (relative.mean() or 1.0), _MAX_RELATIVE_SIZE)
        scores = np.where(selected, 0, compute_input_scores(covariates, relative))
        if scores.max() <= threshold:
            break
        selected = selected | (np.arange(len(selected)) == scores.argmax())
        noise = SplineNoise(model, *_fit_log_splines(covariates, selected, sizes, weights))
    return noise


def _create_covariates(model: Model, scaled: Array) -> Array:
    """Return the inputs and, if there are several, the mean."""
    if scaled.shape[1] > _MAX_SCREENED_COUNT:  # a pretrained network's inputs, such as pixels
        return model.predict(scaled)[:, None]
    return scaled if scaled.shape[1] == 1 else np.column_stack([scaled, model.predict(scaled)])


def _fit_log_splines(
    covariates: Array, selected: NDArray[np.bool], sizes: Array, weights: Array
) -> tuple[_LogSplines, Array]:
    covariates = covariates[:, selected]
    scale, (row_count, dimension) = InputScale.from_values(covariates), covariates.shape
    size = int(np.clip(3 * row_count ** (1 / 3) / dimension, 2, 30))
    trend = create_trend_block(InputScale(*np.zeros((4, dimension))), covariates)
    splines = (SplineFactory(axis, dimension, 2 * size)(size) for axis in range(dimension))
    prior = Prior.from_blocks([create_constant_block(), trend, *splines], _PRIOR_SHIFT)
    design = _create_design(scale, covariates, size)
    weighted = design.T * weights
    gram, log_sd, evidence = weighted @ design, np.zeros(row_count), None
    for _ in range(10):
        working = log_sd + np.minimum(sizes / np.exp(log_sd), _MAX_RELATIVE_SIZE) - 1
        sums = Sums(gram, weighted @ working, float(weights @ working**2), row_count)
        evidence = maximise_evidence(sums, prior, evidence)
        previous, log_sd = log_sd, design @ evidence.posterior.mean
        if np.abs(log_sd - previous).max() < 0.05:
            break
    assert evidence is not None
    leverages = weights * evidence.averaged_posterior.compute_sd(design) ** 2
    leverages = np.minimum(leverages / evidence.noise_variance, 0.5)
    centre = float(log_sd.mean())
    left_out = log_sd - leverages / (1 - leverages) * (working - log_sd)
    ratios = _exponentiate(left_out - centre) / _exponentiate(log_sd - centre)
    return _LogSplines(selected, scale, size, evidence.posterior.mean, centre), ratios


def _create_design(scale: InputScale, covariates: Array, size: int) -> Array:
    """Return a constant, each covariate's linear term, then each one's `size` spline modes."""
    factors = [evaluate_factors(column, size + 1) for column in scale(covariates).T]
    rows = [np.ones(len(covariates)), *(f[0] for f in factors), *(f[1:] for f in factors)]
    return np.vstack(rows).T


def _exponentiate(log_sd: Array) -> Array:
    return np.exp(np.clip(log_sd, -_MAX_LOG_RATIO, _MAX_LOG_RATIO))
