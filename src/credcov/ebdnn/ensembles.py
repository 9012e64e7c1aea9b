"""The bootstrap and the deep ensemble, which measure uncertainty by training many networks."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .data import RegressionData
from .network import draw_glorot_network
from .posterior import Distances
from .published import Recipe
from .training import draw_epoch_order, train

type Array = NDArray[np.float64]
type Estimator = Callable[[RegressionData, np.random.Generator], Array]
"""Estimates the regression function at fixed points."""


def train_and_predict(
    recipe: Recipe, points: Array, data: RegressionData, rng: np.random.Generator
) -> Array:
    """Train the network of `recipe` on all of `data`, and return its output at `points`."""
    start = draw_glorot_network(rng, recipe.compute_widths(len(data), data.dimension))
    network = train(start, data, draw_epoch_order(rng, len(data), recipe.epochs), recipe.optimiser)
    return network(points)[:, 0].astype(np.float64)


def fit_bootstrap(
    estimate: Estimator, data: RegressionData, rng: np.random.Generator, member_count: int
) -> tuple[Array, Distances]:
    """Return the estimate on `data`, and its distances from estimates on resampled rows."""
    centre = estimate(data, rng)
    resamples = (data[rng.integers(len(data), size=len(data))] for _ in range(member_count))
    return centre, _compute_distances([estimate(resample, rng) for resample in resamples], centre)


def fit_ensemble(
    estimate: Estimator, data: RegressionData, rng: np.random.Generator, member_count: int
) -> tuple[Array, Distances]:
    """Return the mean of repeated estimates on `data`, and its distances from them."""
    members = [estimate(data, rng) for _ in range(member_count)]
    centre = np.mean(members, axis=0)
    return centre, _compute_distances(members, centre)


def _compute_distances(members: list[Array], centre: Array) -> Distances:
    deviations = np.abs(np.array(members) - centre)
    return Distances(np.sqrt(np.mean(deviations**2, axis=1)), deviations.max(axis=1))
