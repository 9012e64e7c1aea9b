"""The rivals of the published procedure as methods: the bootstrap and the deep ensemble."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le
from numpy.typing import ArrayLike

from credcov.core.sets import Ball
from credcov.ebdnn.data import RegressionData, generate_unit_points
from credcov.ebdnn.ensembles import fit_bootstrap, fit_ensemble, train_and_predict
from credcov.ebdnn.published import Recipe
from credcov.studies.ebdnn.methods import NORMS, EpochCount, validate_unit_cube_data

type MemberCount = Annotated[int, Ge(2), Le(10_000)]


def fit_network_bootstrap(
    data: RegressionData | tuple[ArrayLike, ArrayLike],
    rng: np.random.Generator,
    level: float,
    members: MemberCount = 20,
    epochs: EpochCount = Recipe.epochs,
) -> dict[str, Ball]:
    """Balls about the thesis's network that hold `level` of the networks of resampled rows."""
    return _compute_balls(fit_bootstrap, data, rng, level, members, epochs)


def fit_network_ensemble(
    data: RegressionData | tuple[ArrayLike, ArrayLike],
    rng: np.random.Generator,
    level: float,
    members: MemberCount = 20,
    epochs: EpochCount = Recipe.epochs,
) -> dict[str, Ball]:
    """Balls about the mean of independently initialised networks that hold `level` of them."""
    return _compute_balls(fit_ensemble, data, rng, level, members, epochs)


def _compute_balls(
    fit: Callable,
    truth_data: object,
    rng: np.random.Generator,
    level: float,
    member_count: int,
    epoch_count: int,
) -> dict[str, Ball]:
    data = validate_unit_cube_data(truth_data)
    points = generate_unit_points(data.dimension)
    estimate = partial(train_and_predict, Recipe(epochs=epoch_count), points)
    centre, distances = fit(estimate, data, rng, member_count)
    return {
        norm: Ball(centre, radius, norm, points)
        for norm, radius in zip(NORMS, distances.radii(level), strict=True)
    }
