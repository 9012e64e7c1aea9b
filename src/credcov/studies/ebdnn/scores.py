"""How far the truth lies from the span of a trained basis, and the coverage that this implies."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import chi2

from credcov.ebdnn.data import RegressionFunction
from credcov.ebdnn.published import compute_orthonormal_transform
from credcov.studies.common.scores import get_private_output


def score_span_distance(result: Any, true_value: RegressionFunction) -> dict[str, float]:
    """The L2 distance from the truth to the span of the trained basis, and that span's rank."""
    if (fit := get_private_output(result, "_fit")) is None:
        return {}
    true_values = np.ravel(true_value(fit.points))
    basis = fit.basis @ compute_orthonormal_transform(fit.basis)
    residuals = true_values - basis @ (true_values @ basis) / len(basis)
    return {"span_distance": float(np.sqrt(np.mean(residuals**2))), "rank": basis.shape[1]}


def predict_coverage(
    span_distance: NDArray, rank: NDArray, precision: float, level: float
) -> NDArray[np.float64]:
    """Return the asymptotic coverage of the L2 ball in an orthonormal basis of size `rank`.

    `precision` is the number of rows conditioned on, over the noise variance. Times `precision`,
    the squared radius is the `level` quantile of χ² on `rank` degrees of freedom, and the squared
    error is such a variable plus `precision` · `span_distance`².
    """
    return np.asarray(chi2.cdf(chi2.ppf(level, rank) - precision * np.square(span_distance), rank))
