"""The fit to a table with categories and missing values, which `regress` and `EBDNN` share."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import ThreadpoolController

from credcov.analysis.regression.encoding import InputEncoder, convert_column
from credcov.core.errors import InputError
from credcov.ebdnn.calibrated import CalibratedFit, fit_calibrated
from credcov.ebdnn.calibrated.blocks import Features
from credcov.ebdnn.calibrated.credible import check_level
from credcov.ebdnn.calibrated.fitting import check_data

_get_thread_controller = cache(ThreadpoolController)


def limit_threads() -> AbstractContextManager[object]:
    """Use one BLAS thread: on small matrices, NumPy's and SciPy's pools slow each other down."""
    return _get_thread_controller().limit(limits=1, user_api="blas")


@dataclass(frozen=True, eq=False)
class TableFit:
    """`fit` of the rows where `is_complete`, on the inputs as `encoder` encodes them."""

    fit: CalibratedFit
    encoder: InputEncoder
    is_complete: NDArray[np.bool]

    def evaluate(
        self, inputs: pd.DataFrame, function: Callable[[NDArray[np.float64]], ArrayLike]
    ) -> NDArray[np.float64]:
        """Apply `function` to the encoded `inputs`, and return NaN where an input is missing."""
        x = self.encoder.encode(inputs)
        is_complete = ~np.isnan(x).any(axis=1)
        with limit_threads():
            values = function(np.where(is_complete[:, None], x, self.fit.design[0]))
        return np.where(is_complete, values, np.nan)


def fit_table(
    inputs: pd.DataFrame,
    response: NDArray[np.float64],
    response_name: Hashable,
    groups: ArrayLike | None,
    level: float,
    rng: np.random.Generator,
    features: Features | None = None,
    report_progress: Callable[[str], object] = str,
) -> TableFit:
    """Fit the rows that have no missing input, response or group."""
    inputs = pd.concat(
        [convert_column(column, name) for name, column in inputs.items()],
        axis=1,
        keys=inputs.columns,
    )
    is_complete = inputs.notna().all(axis=1).to_numpy() & ~np.isnan(response)
    if groups is not None:
        if np.shape(groups) != response.shape:
            raise InputError(f"groups must have shape {response.shape}; got {np.shape(groups)}")
        codes = pd.factorize(pd.Series(groups), sort=True)[0]
        is_complete &= codes >= 0
        groups = codes[is_complete]
    encoder = InputEncoder.from_table(inputs[is_complete])
    x, y = encoder.encode(inputs[is_complete]), response[is_complete]
    check_data(x, y, encoder.column_names, response_name, is_pretrained=features is not None)
    check_level(level, len(y))
    with limit_threads():
        fit = fit_calibrated(
            x, y, rng=rng, groups=groups, features=features, report_progress=report_progress
        )
    return TableFit(fit, encoder, is_complete)
