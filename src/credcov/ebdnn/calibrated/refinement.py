"""Fitting the noise and the local features of f in turn, under one hypothesis of dependence."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from ..posterior import Posterior
from .basis import Basis
from .dependence import MIN_EFFECTIVE_COUNT, Dependence, Grouping, list_tie_groupings
from .evidence import DECISIVE_LEAD
from .local import add_local_features, remove_weak_features
from .model import Model
from .noise import BernoulliNoise, NoiseShape, fit_spline_noise
from .scaling import Array

PILOT_ROW_COUNT = 8192  # enough to select the interactions and the shape of the noise
_MAX_LEVERAGE = 0.95
_MAX_EXACT_ROW_COUNT = 4096  # for exact leverages
_ERROR_DRAW_COUNT = 16
_MAX_EM_ITERATION_COUNT = 8
_SCREENING_Z = ndtri(0.95)
_INFLATION_STEP = 1.6  # between the points of a profile
_TRUNCATED_SIZE = 5


@dataclass(frozen=True)
class AblationOptions:
    """The parts of the method, which an ablation switches off one at a time."""

    trained_units: bool = True
    local_features: bool = True
    varying_noise: bool = True
    dependent_noise: bool = True
    undersmoothing: bool = True
    undetected_features: bool = True


@dataclass(frozen=True, eq=False)
class RefinedModel:
    """A fit, and `alternatives` with stronger dependence, which enter the sets along with it."""

    model: Model
    noise_shape: NoiseShape | None = None
    alternatives: tuple[Model, ...] = ()

    def compute_relative_sd(self, scaled: Array) -> Array:
        return self.noise_shape(scaled) if self.noise_shape else np.ones(len(scaled))


def refine_model(model: Model, options: AblationOptions) -> RefinedModel:
    """Grow the basis, add local features, and fit the noise's shape and correlations."""

    def refine_mean(model: Model) -> Model:
        model = _update_dependence(model)
        if options.local_features:
            model = add_local_features(model)
        if (grown := model.grow()) is not model and options.local_features:
            grown = add_local_features(remove_weak_features(grown))
        return _update_dependence(grown)

    shape: NoiseShape | None = None
    if options.varying_noise and len(np.unique(model.rows.y)) == 2:
        noise = BernoulliNoise(model)
        rows = replace(model.rows, relative_sd=noise(model.rows.scaled), min_noise_variance=1.0)
        return RefinedModel(refine_mean(Model.fit(model.basis, rows, model)), noise)
    model = refine_mean(model)
    for _ in range(3 if options.varying_noise else 0):
        if not (candidate := _fit_noise_shape(remove_weak_features(model, for_mean=True))):
            break
        rows = replace(model.rows, relative_sd=candidate(model.rows.scaled))
        if np.std(np.log(rows.relative_sd / model.rows.relative_sd)) < (0.1 if shape else 0.05):
            break
        shape = candidate
        model = refine_mean(remove_weak_features(Model.fit(model.basis, rows, model)))
    return RefinedModel(model, shape)


def select_grouping(model: Model) -> Grouping | None:
    """Return the grouping by the inputs that best explains the residuals, if any might."""
    rows = model.rows
    axes = model.basis.grid.axes or tuple(range(rows.scaled.shape[1]))[:1]
    groupings = list_tie_groupings(rows.scaled, axes)
    if not groupings:
        return None
    # Fitting makes neighbouring residuals negatively correlated. A posterior draw undoes that.
    errors = _draw_errors(model)
    scores = [grouping.compute_score(errors) for grouping in groupings]
    threshold = np.sqrt(_SCREENING_Z**2 + 2 * np.log(len(groupings)))
    if max(scores) > threshold:
        return groupings[np.argmax(scores)]
    # A spline may have absorbed the noise if it uses half its functions, or one for 20 groups.
    counts = {
        grouping: count
        for grouping in groupings
        for block in model.basis.grid_blocks
        if block.resize and block.axis == grouping.axis
        if (count := model.count_parameters(block))
        > min(len(block) / 2, max(len(grouping) / 20, MIN_EFFECTIVE_COUNT))
    }
    return max(counts, key=counts.__getitem__, default=None)


def fit_dependent_model(model: Model, grouping: Grouping) -> Model:
    """Return `model` with noise that is correlated by `grouping`.

    A flexible spline takes the groups' effects for signal, so their first estimate comes from the
    residuals of a truncated one.
    """
    errors = model.rows.y
    if grouping.sizes.max() == 1:
        return replace(model, rows=replace(model.rows, dependence=Dependence(grouping, 0.0)))
    if grouping.axis is not None:
        blocks = (
            block.resize(_TRUNCATED_SIZE) if block.resize and block.axis == grouping.axis else block
            for block in model.basis.grid_blocks
        )
        basis = Basis.from_blocks(model.basis.grid, (*model.basis.dense_blocks, *blocks))
        errors = Model.fit(basis, model.rows, model).residuals
    dependence = Dependence(grouping, Dependence.from_errors(grouping, errors[:, None]).within)
    rows = replace(model.rows, dependence=dependence)
    return _update_dependence(Model.fit(model.basis, rows, model))


def profile_dependence(model: Model) -> list[Model]:
    """Return `model`, then fits with ever stronger serial correlation until the data exclude it."""
    models = [model]
    dependence, inflation = model.rows.dependence, 1.0
    while dependence and dependence.grouping.axis is not None:
        inflation = max(inflation, dependence.inflation) * _INFLATION_STEP
        best = max(model.log_evidence for model in models)
        if inflation > len(dependence.grouping) or 2 * (best - model.log_evidence) > DECISIVE_LEAD:
            break
        dependence = Dependence.from_errors(dependence.grouping, _draw_errors(model), inflation)
        model = Model.fit(model.basis, replace(model.rows, dependence=dependence), model)
        models.append(model)
    return models


def compute_scaled_residuals(model: Model, posterior: Posterior) -> tuple[Array, Array]:
    """Return the pilot rows' residuals, rescaled to the noise's variance, and their leverages.

    With independent noise, a rescaled residual over the noise sd is the row's leave-one-out
    error over its predictive sd.
    """
    pilot = slice(PILOT_ROW_COUNT)
    # Many rows have small leverages, for which a few random directions suffice.
    is_large = len(model.rows) > _MAX_EXACT_ROW_COUNT
    root = _sketch_root(posterior.root, _ERROR_DRAW_COUNT) if is_large else posterior.root
    sd = model.basis.compute_sd(model.rows.scaled[pilot], root)
    leverages = np.minimum((sd / model.noise_sd[pilot]) ** 2, _MAX_LEVERAGE)
    return model.residuals[pilot] / np.sqrt(1 - leverages), leverages


def _fit_noise_shape(model: Model) -> NoiseShape | None:
    residuals, leverages = compute_scaled_residuals(model, model.evidence.posterior)
    # Without the rounding error, a run of equal counts would appear to have no noise.
    sizes = np.hypot(residuals, np.diff(np.unique(model.rows.y)).min() / np.sqrt(12))
    weights = 1 - leverages
    return fit_spline_noise(model, model.rows.scaled[:PILOT_ROW_COUNT], sizes, weights)


def _sketch_root(root: Array, count: int) -> Array:
    """Return `count` columns S such that SSᵀ is an unbiased estimate of ``root @ root.T``."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (root.shape[1], count))
    return root @ signs / np.sqrt(count)


def _draw_errors(model: Model) -> Array:
    """Return columns E such that EEᵀ estimates the posterior mean of the noise's outer product."""
    # The draws matter in proportion to the mean leverage, so many rows need few.
    count = int(np.clip(2**17 / len(model.rows), 1, _ERROR_DRAW_COUNT))
    root = _sketch_root(model.evidence.posterior.root, count)
    deviations = model.basis.multiply(model.rows.scaled, root)
    return np.column_stack([model.residuals, deviations]) / model.rows.relative_sd[:, None]


def _update_dependence(model: Model) -> Model:
    """Estimate the correlations by the EM algorithm, refitting the prior at each step."""
    for _ in range(_MAX_EM_ITERATION_COUNT):
        if (previous := model.rows.dependence) is None:
            break
        dependence = Dependence.from_errors(previous.grouping, _draw_errors(model))
        change = np.log(dependence.effective_row_count / previous.effective_row_count)
        if max(abs(change), abs(np.log((1 - dependence.within) / (1 - previous.within)))) < 0.03:
            break
        model = Model.fit(model.basis, replace(model.rows, dependence=dependence), model)
    return model
