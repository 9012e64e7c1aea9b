"""The published procedure as a method: two credible balls, each plain and inflated."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Le
from numpy.typing import ArrayLike

from credcov.core.plugin import plugin
from credcov.core.sets import Ball
from credcov.ebdnn.data import RegressionData
from credcov.ebdnn.published import Fit, Recipe
from credcov.studies.common.ranges import Count, Positive

type EpochCount = Annotated[int, Ge(1), Le(10_000)]

NORMS: tuple[Literal["l2", "sup"], ...] = ("l2", "sup")
INFLATIONS = {"": 0.0, "_sqrt_log": 0.5, "_log": 1.0}  # a set's suffix: its power of log n
DRAW_COUNT = 1000
JOBS_PER_GPU = 8  # one job's work on the host would leave the card idle most of the time


def create_recipe(settings: Mapping[str, Any]) -> Recipe:
    """Create the recipe from the settings of the kind `ebdnn_published`."""
    return Recipe(**{name: value for name, value in settings.items() if name != "draws"})


def _validate_network_size(**settings: Any) -> None:
    create_recipe(settings).compute_widths(
        n=2, dimension=1
    )  # other data only make the network larger


@plugin(
    check=_validate_network_size,
    gpu="credcov.studies.ebdnn.gpu:fit_published_batch",
    jobs_per_gpu=JOBS_PER_GPU,
)
def fit_published(
    data: RegressionData | tuple[ArrayLike, ArrayLike],
    rng: np.random.Generator,
    level: float,
    smoothness: Positive = Recipe.smoothness,
    basis_size: Count | None = Recipe.basis_size,
    width_factor: Count = Recipe.width_factor,
    wide_layers: Annotated[int, Ge(0), Le(100)] = Recipe.wide_layers,
    epochs: EpochCount = Recipe.epochs,
    step: Positive = Recipe.step,
    batch_size: Count = Recipe.batch_size,
    noise_sd: Positive = Recipe.noise_sd,
    prior_sd: Positive = Recipe.prior_sd,
    draws: Annotated[int, Ge(2), Le(100_000)] = DRAW_COUNT,
    orthonormal: bool = Recipe.orthonormal,
) -> dict[str, Any]:
    """The thesis's EBDNN: L2 and supremum balls, plain and inflated by √log n and log n."""
    architecture = smoothness, basis_size, width_factor, wide_layers
    recipe = Recipe(*architecture, epochs, step, batch_size, noise_sd, prior_sd, orthonormal)
    data = validate_unit_cube_data(data)
    return compute_credible_balls(recipe.fit(data, rng), data, rng, level=level, draws=draws)


def validate_unit_cube_data(truth_data: object) -> RegressionData:
    """Convert a truth's data. Raise `ValueError` unless x is in the unit cube and y is finite."""
    data = RegressionData.from_pair(truth_data)
    if not (np.isfinite(data.y).all() and 0 <= data.x.min() <= data.x.max() <= 1):
        raise ValueError("this method needs every x in [0, 1] and every y finite")
    return data


def compute_credible_balls(
    fit: Fit, data: RegressionData, rng: np.random.Generator, *, level: float, draws: int
) -> dict[str, Any]:
    """Return the six sets, and outputs that describe the trained basis."""
    centre, log_n = fit.mean, math.log(len(data))
    radii = fit.posterior.distances(fit.basis, rng, draws).radii(level)
    balls = {
        norm + suffix: Ball(centre, radius * log_n**power, norm, fit.points)
        for norm, radius in zip(NORMS, radii, strict=True)
        for suffix, power in INFLATIONS.items()
    }
    return balls | {
        "effective_rank": fit.effective_rank,
        "gram_smallest": fit.gram_eigenvalues[0],
        "gram_largest": fit.gram_eigenvalues[-1],
        "_fit": fit,
    }
