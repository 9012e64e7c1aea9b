"""The points at which regression sets are evaluated, and the coverage of pointwise limits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtr

from credcov.ebdnn.data import RegressionData, RegressionFunction, generate_unit_points
from credcov.ebdnn.sampling import Sampling
from credcov.studies.common.scores import get_private_output


def select_evaluation_points(
    data: RegressionData, known: Mapping[str, Any] | None
) -> NDArray[np.float64]:
    """Return points that fill the unit cube for a built-in truth, and else the first rows of x."""
    points = generate_unit_points(data.dimension)
    return points if known and "sampling" in known else data.x[: len(points)]


def score_band_coverage(
    result: Mapping[str, Any], true_value: RegressionFunction, known: Mapping[str, Any] | None
) -> dict[str, float]:
    """The coverage of pointwise and of prediction intervals, averaged over the points."""
    if (bands := get_private_output(result, "_bands")) is None:
        return {}
    points = result["band"].points
    values, (lower, upper) = np.ravel(true_value(points)), bands["pointwise"]
    scores = {"pointwise_coverage": float(np.mean((lower <= values) & (values <= upper)))}
    if (sampling := (known or {}).get("sampling")) and sampling.noise_sd > 0:
        limits = np.array(bands["prediction"])
        below, above = _compute_noise_cdf(
            sampling, (limits - values) / sampling.compute_noise_sd(points)
        )
        scores["prediction_coverage"] = float(np.mean(above - below))
    return scores


def _compute_noise_cdf(sampling: Sampling, z: NDArray[np.float64]) -> NDArray[np.float64]:
    df = sampling.noise_df
    return ndtr(z) if df is None else stdtr(df, z / np.sqrt(1 - 2 / df))
