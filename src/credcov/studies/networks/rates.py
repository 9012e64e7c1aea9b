"""The setting of Theorems 6.2.8 and 6.2.10: known smoothness, and a spline network as the basis."""

import math
from collections.abc import Mapping
from functools import cache, partial
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Le
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import ArrayLike, NDArray

from credcov.core.sets import Ball
from credcov.ebdnn.constructions import spline_network, teeth_needed
from credcov.ebdnn.data import CosineSeries, RegressionData, RegressionFunction
from credcov.ebdnn.published import Recipe
from credcov.studies.ebdnn.methods import (
    DRAW_COUNT,
    compute_credible_balls,
    validate_unit_cube_data,
)
from credcov.studies.ebdnn.truths import RegressionDraw, SampleSize, draw_regression_truth

type Smoothness = Annotated[float, Ge(0.25), Le(6)]

MAX_SPLINE_COUNT = 2000
_TERM_COUNT = 48  # along each of two inputs
_ROW_CHUNK_SIZE = 1024
_build_cached_network = cache(spline_network)


def draw_sobolev_series(
    rng: np.random.Generator, n: SampleSize, smoothness: Smoothness, dimension: Literal[1, 2] = 1
) -> RegressionDraw:
    """Regression on a cosine series that has every Sobolev smoothness below `smoothness`."""
    decay = smoothness + dimension / 2
    function: RegressionFunction = (
        CosineSeries(phase_power=2, decay=decay)
        if dimension == 1
        else partial(_evaluate_surface, decay)
    )
    data, _, known = draw_regression_truth(rng, n, function, dimension)
    return data, function, known | {"smoothness": smoothness}


def _evaluate_surface(decay: float, x: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return Σ sin(i² + 2j²) cos(πi·x₁) cos(πj·x₂) / |(i, j)|^decay, over all (i, j) but (0, 0)."""
    i, j = np.ogrid[:_TERM_COUNT, :_TERM_COUNT]
    coefficients = np.sin(i**2 + 2 * j**2) / np.maximum(np.hypot(i, j), 1) ** decay
    # cos(πi·x) is the i-th Chebyshev polynomial of cos(πx).
    chunks = np.split(x, range(_ROW_CHUNK_SIZE, len(x), _ROW_CHUNK_SIZE))
    cosines = (chebvander(np.cos(np.pi * chunk.T), _TERM_COUNT - 1) for chunk in chunks)
    return np.concatenate([np.vecdot(first @ coefficients, second) for first, second in cosines])


def fit_spline_basis(
    data: RegressionData | tuple[ArrayLike, ArrayLike],
    rng: np.random.Generator,
    level: float,
    known: Mapping[str, Any] | None = None,
    smoothness: Smoothness | None = None,
) -> dict[str, Any]:
    """The thesis's posterior on a fixed B-spline network, with its balls and one inflated by log³n.

    For smoothness β, by default the truth's, the splines have order max(⌈β⌉, 2) and n^(1/(2β + d))
    intervals along each input, and the network is within 1/n of them (Lemma 6.5.1).
    """
    data, beta = validate_unit_cube_data(data), smoothness or (known or {}).get("smoothness")
    if beta is None:
        raise ValueError("the truth does not disclose its smoothness, so give one to the method")
    n, dimension, order = len(data), data.dimension, max(math.ceil(beta), 2)
    intervals = round(n ** (1 / (2 * beta + dimension)))
    if (size := (intervals + order - 1) ** dimension) > MAX_SPLINE_COUNT:
        raise ValueError(
            f"the basis would have {size:,} splines, and the limit is {MAX_SPLINE_COUNT:,}"
        )
    network = _build_cached_network(
        intervals, order, dimension, teeth_needed(order, dimension, 1 / n)
    )
    fit = Recipe().condition(network, data)
    result = compute_credible_balls(fit, data, rng, level=level, draws=DRAW_COUNT)
    cubed = Ball(fit.mean, result["l2"].radius * math.log(n) ** 3, "l2", fit.points)
    return result | {"l2_log_cubed": cubed, "splines": size, "nonzero": network.nonzero}
