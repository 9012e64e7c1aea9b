"""The Gaussian process that the calibrated EBDNN is measured against."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Le
from numpy.typing import ArrayLike
from scipy.special import ndtri

from credcov.core.sets import Ball, Band
from credcov.ebdnn.data import RegressionData
from credcov.ebdnn.gaussian_process import GaussianProcess, Smoothness
from credcov.studies.networks.scores import select_evaluation_points


def fit_gaussian_process(
    data: RegressionData | tuple[ArrayLike, ArrayLike],
    rng: np.random.Generator,
    level: float,
    known: Mapping[str, Any] | None = None,
    smoothness: Smoothness = "3/2",
    rank: Annotated[int, Ge(2), Le(4000)] | None = None,
) -> dict[str, Any]:
    """A low-rank Matérn Gaussian process tuned by marginal likelihood: its L2 ball and band."""
    data = RegressionData.from_pair(data)
    points = select_evaluation_points(data, known)
    process = GaussianProcess.fit(data[rng.permutation(len(data))], smoothness, rank)
    posterior, basis, centre = (
        process.posterior,
        process.evaluate_basis(points),
        process.predict(points),
    )
    sd = posterior.compute_sd(basis)
    radius, _ = posterior.distances(basis, rng).radii(level)
    _, multiplier = posterior.distances(basis / sd[:, None], rng).radii(level)
    quantiles = ndtri((1 + level) / 2) * np.array([[-1], [1]])
    return {
        "l2": Ball(centre, radius, "l2", points),
        "band": Band(points, centre - multiplier * sd, centre + multiplier * sd, centre),
        "noise_sd": process.noise_sd,
        "_bands": {
            "pointwise": centre + quantiles * sd,
            "prediction": centre + quantiles * np.hypot(sd, process.noise_sd),
        },
    }
