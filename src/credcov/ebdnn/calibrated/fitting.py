"""The calibrated method from data to credible sets."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from credcov.core.errors import InputError

from ..data import RegressionData
from ..posterior import Posterior
from .assembly import create_reference_points, fit_initial_model
from .basis import Basis, Grid, iterate_chunks
from .blocks import Features, create_constant_block
from .credible import CalibratedFit
from .dependence import Grouping
from .hypotheses import fit_hypotheses, fit_jump_alternatives, select_hypotheses
from .local import remove_weak_features
from .model import Model
from .pretrained import create_pretrained_block
from .refinement import PILOT_ROW_COUNT, AblationOptions, RefinedModel, compute_scaled_residuals
from .rows import Rows
from .scaling import Array, InputScale, compute_binary_unit
from .undersmoothing import FunctionPosterior, undersmooth
from .undetected import UndetectedFeatures

MIN_ROW_COUNT = 10
MIN_GROUP_COUNT = 5
MAX_INPUT_COUNT = 200
_DESIGN_ROW_COUNT = 2048
_ALL_PARTS = AblationOptions()


def fit_calibrated(
    x: ArrayLike,
    y: ArrayLike,
    *,
    rng: np.random.Generator,
    groups: ArrayLike | None = None,
    features: Features | None = None,
    options: AblationOptions = _ALL_PARTS,
    report_progress: Callable[[str], object] = str,
) -> CalibratedFit:
    """Fit Y = f(X) + noise, with credible sets for f and prediction intervals for Y.

    f is a Gaussian linear model on ReLU units, with jumps and rough windows where the data show
    them. The evidence selects the prior and the model of the noise. The sets come from the
    roughest prior and the strongest dependence that the data do not reject, and the band also
    allows for a jump or a cusp that is too small to detect.

    Parameters
    ----------
    x, y
        Finite arrays of shapes (n, d) and (n,). Neither units nor the order of rows matter.
    rng
        For the training and the posterior draws.
    groups
        A label for each row. The noise of rows with the same label may be correlated.
    features
        A pretrained network: a function from points of shape (points, d) to features of shape
        (points, k). These then are the whole basis, and nothing is trained.
    options
        The parts of the method to use.
    report_progress
        Called with the name of each stage as it starts.

    Returns
    -------
    CalibratedFit
        The estimate and the sets.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> x = rng.random((500, 1))
    >>> fit = fit_calibrated(x, np.sin(6 * x[:, 0]) + rng.normal(0, 0.3, 500), rng=rng)
    >>> lower, upper = fit.compute_band([[0.25]])
    >>> bool(lower[0] < np.sin(1.5) < upper[0])
    True
    """
    data = RegressionData(np.asarray(x, dtype=np.float64), np.asarray(y, dtype=np.float64))
    if not (np.isfinite(data.x).all() and np.isfinite(data.y).all()):
        raise InputError("x and y must be finite; drop the rows with missing values")
    check_data(data.x, data.y, is_pretrained=features is not None)
    labels = (
        np.zeros(len(data)) if groups is None else Grouping.from_values(np.asarray(groups)).indices
    )
    order, copy_count = _order_distinct_rows(np.column_stack([data.y, data.x, labels]))
    order = order[rng.permutation(len(order))]
    data, grouping = data[order], None if groups is None else Grouping.from_values(labels[order])
    if grouping and len(grouping) < MIN_GROUP_COUNT:
        raise InputError(
            f"too few groups: {len(grouping)}, where their variance needs {MIN_GROUP_COUNT}. "
            "To compare these groups, use their labels as an input"
        )

    report_progress("basis")
    unit, scale = compute_binary_unit(data.y), InputScale.from_values(data.x)
    y_mean, y_sd = unit * float(np.mean(data.y / unit)), unit * float(np.std(data.y / unit))
    transform = scale if features is None else np.asarray
    scaled = transform(data.x)
    grid = Grid.from_inputs(scaled if features is None else scaled[:, :0])
    rows = Rows(scaled, (data.y - y_mean) / y_sd, grid, np.ones(len(data)))
    first = slice(PILOT_ROW_COUNT)
    pilot = (
        rows
        if len(rows) <= PILOT_ROW_COUNT
        else Rows(scaled[first], rows.y[first], grid, rows.relative_sd[first])
    )
    design = data.x[:_DESIGN_ROW_COUNT].copy()
    if features is None:
        model = fit_initial_model(rows, pilot, scale, rng, options.trained_units)
        domain = create_reference_points(scaled)
    else:
        blocks = create_constant_block(), create_pretrained_block(features, pilot.scaled)
        model, domain = Model.fit(Basis(grid, blocks), pilot), design
    if pilot is not rows:
        model = Model.fit(model.basis, rows, model)

    hypotheses, refusal = select_hypotheses(
        fit_hypotheses(model, grouping, options, report_progress)
    )
    report_progress("credible sets")
    best = hypotheses[0]
    centre = replace(best, model=remove_weak_features(best.model, for_mean=True))
    errors = _compute_errors(centre)
    if options.undersmoothing:
        others = (model for h in hypotheses for model in (h.model, *h.alternatives))
        models = dict.fromkeys([centre.model, *others, *fit_jump_alternatives(centre.model)])
        posteriors = [undersmooth(model, _compute_df(model, errors)) for model in models]
    else:
        df, weights = _compute_df(centre.model, errors), centre.model.evidence.posterior
        posteriors = [FunctionPosterior.from_weights(centre.model.basis, weights, df)]
    if grouping:
        posteriors[0] = _add_cluster_variance(posteriors[0], centre.model, grouping)
    origin = np.median(pilot.scaled, axis=0)
    alternatives = [
        UndetectedFeatures.from_scores(model, scores, origin)
        for model in dict.fromkeys([centre.model, best.model])
        for scores in model.axis_scores
        if options.local_features and options.undetected_features
    ]
    low, high = float(data.y.min()), float(data.y.max())
    return CalibratedFit(
        centre=centre,
        posteriors=tuple(posteriors),
        undetected_features=tuple(alternatives),
        scale=scale,
        transform=transform,
        y_mean=y_mean,
        y_sd=y_sd,
        y_bounds=(low, high) if np.isin(data.y, (0, 1)).all() else None,
        errors=errors,
        design=design,
        domain=domain,
        copy_count=copy_count,
        is_ambiguous=len({h.model.rows.dependence is None for h in hypotheses}) > 1,
        refusal=refusal,
        seed=int(rng.integers(2**63)),
    )


def check_data(
    x: Array,
    y: Array,
    input_names: Sequence[object] | None = None,
    response_name: object = "y",
    is_pretrained: bool = False,
) -> None:
    """Raise `InputError`, with the names of the columns, if complete rows cannot be fitted."""
    if len(y) < MIN_ROW_COUNT:
        raise InputError(
            f"too few rows: {len(y)} sample(s) without missing values, where a fit needs "
            f"{MIN_ROW_COUNT}"
        )
    if not is_pretrained and not 1 <= x.shape[1] <= MAX_INPUT_COUNT:
        raise InputError(f"x must have 1 to {MAX_INPUT_COUNT} columns; got {x.shape[1]}")
    if np.ptp(y) == 0:
        raise InputError(f"the response {response_name!r} is constant, so there is nothing to fit")
    if not is_pretrained and len(constant := np.flatnonzero(np.ptp(x, axis=0) == 0)):
        name = int(constant[0]) if input_names is None else input_names[constant[0]]
        raise InputError(f"the input column {name!r} is constant; leave it out")


def _order_distinct_rows(table: Array) -> tuple[NDArray[np.intp], int]:
    """Return the rows of one copy in sorted order, and how many copies of them `table` holds."""
    grouping = Grouping.from_values(table)
    copy_count = int(np.gcd.reduce(grouping.sizes)) if len(grouping) >= MIN_ROW_COUNT else 1
    return np.argsort(grouping.indices)[::copy_count], copy_count


def _compute_errors(centre: RefinedModel) -> Array:
    """Return the pilot rows' leave-one-out errors, over their predictive sd."""
    model, shape = centre.model, centre.noise_shape
    residuals, _ = compute_scaled_residuals(model, model.evidence.averaged_posterior)
    errors = residuals / model.noise_sd[: len(residuals)]
    return errors / shape.leave_one_out_ratios if shape else errors


def _compute_df(model: Model, errors: Array) -> float:
    """Return the degrees of freedom of the variance of local means of the noise.

    Heavy tails and correlations lower them.
    """
    kurtosis = np.mean(errors**4) / (np.mean(errors**2) ** 2 or 1.0)
    df = model.evidence.residual_df * 2 / max(kurtosis - 1, 2)
    if dependence := model.rows.dependence:
        df = min(df, dependence.effective_group_count - 1)
    return max(df, 2.0)


def _add_cluster_variance(
    law: FunctionPosterior, model: Model, grouping: Grouping
) -> FunctionPosterior:
    """Return `law` with any excess of the cluster-robust sampling variance over the model's.

    This allows any correlation within a group, such as a slope that differs between subjects.
    """
    rows, basis, variance = model.rows, law.basis, model.evidence.noise_variance
    root, count = law.posterior.root, len(grouping)
    weighted = rows.apply_precision(model.residuals) / variance
    scores = np.zeros((count, len(root)))
    for chunk in iterate_chunks(len(rows)):
        values = basis.evaluate(rows.scaled[chunk]) * weighted[chunk, None]
        np.add.at(scores, grouping.indices[chunk], values)
    gram = rows.compute_sums(basis).gram / variance
    excess = root.T @ (scores.T @ scores * count / (count - 1) - gram) @ root
    eigenvalues, vectors = np.linalg.eigh(excess)
    inflation = vectors * np.sqrt(1 + np.maximum(eigenvalues, 0)) @ vectors.T
    return replace(law, posterior=Posterior(law.posterior.mean, root @ inflation))
