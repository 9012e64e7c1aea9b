"""Score tests of which inputs explain the residuals of a fit."""

import numpy as np
from numpy.typing import NDArray

from .scaling import Array


def compute_input_scores(x: Array, residuals: Array) -> Array:
    """Return a statistic for each input, about χ²(3) if `residuals` do not depend on it."""
    cosines, centred = _compute_rank_cosines(x), residuals - residuals.mean()
    variances = np.square(cosines).sum(axis=0) * centred.var() + 1e-300
    return np.reshape((centred @ cosines) ** 2 / variances, (-1, 3)).sum(axis=1)


def find_interacting_inputs(x: Array, residuals: Array) -> NDArray[np.bool]:
    """Return a mask of the inputs in any pair whose products explain the `residuals`."""
    dimension, cosines = x.shape[1], _compute_rank_cosines(x)
    weighted = cosines * residuals[:, None]
    variances = np.square(cosines).T @ np.square(weighted) + 1e-300
    squared_scores = (cosines.T @ weighted) ** 2 / variances
    statistics = squared_scores.reshape(dimension, 3, dimension, 3).sum(axis=(1, 3))
    np.fill_diagonal(statistics, 0)
    # Without interactions each is about χ²(9), and all stay below this limit 99.8% of the time.
    return (statistics > 23 + 5 * np.log(dimension)).any(axis=0)


def _compute_rank_cosines(x: Array) -> Array:
    """Return the first three cosines in the ranks of each input, centred."""
    ranks = np.column_stack([np.searchsorted(np.sort(column), column) for column in x.T])
    cosines = np.cos(np.pi * ranks[:, :, None] / len(x) * [1, 2, 3]).reshape(len(x), -1)
    return cosines - cosines.mean(axis=0)
