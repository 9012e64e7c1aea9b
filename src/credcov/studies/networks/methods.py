"""The calibrated EBDNN as a method."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from credcov.core.sets import Ball, Band
from credcov.ebdnn.calibrated import AblationOptions, fit_calibrated
from credcov.ebdnn.data import RegressionData
from credcov.studies.networks.scores import select_evaluation_points


def fit_ebdnn(
    data: RegressionData | tuple[ArrayLike, ArrayLike],
    rng: np.random.Generator,
    level: float,
    known: Mapping[str, Any] | None = None,
    trained_units: bool = True,
    local_features: bool = True,
    varying_noise: bool = True,
    dependent_noise: bool = True,
    undersmoothing: bool = True,
    undetected_features: bool = True,
) -> dict[str, Any]:
    """The calibrated EBDNN: an L2 ball and a simultaneous band, with no inflation.

    Each setting switches off one part of the method. The truth may give the rows' labels as
    `known["groups"]`. The sets are evaluated on the unit cube for the built-in truths, and at the
    first 513 rows of x for others. Sets that the method withholds are infinite, and are counted
    in `withheld`.
    """
    data = RegressionData.from_pair(data)
    points, groups = select_evaluation_points(data, known), (known or {}).get("groups")
    options = AblationOptions(
        trained_units,
        local_features,
        varying_noise,
        dependent_noise,
        undersmoothing,
        undetected_features,
    )
    fit = fit_calibrated(data.x, data.y, rng=rng, groups=groups, options=options)
    centre = fit.predict(points)
    outputs = {
        "noise_sd": fit.typical_noise_sd,
        "parameters": fit.parameter_count,
        "withheld": fit.refusal is not None,
    }
    if fit.refusal:
        band = Band(points, centre - np.inf, centre + np.inf, centre)
        return {"l2": Ball(centre, np.inf, "l2", points), "band": band, **outputs}
    bands = fit.compute_bands(points, level)
    lower, upper = bands["simultaneous"]
    return {
        "l2": Ball(centre, fit.compute_radius(level, points), "l2", points),
        "band": Band(points, lower, upper, centre),
        "_bands": bands,
        **outputs,
    }
