"""The calibrated empirical Bayes neural network as a scikit-learn regressor."""

import math
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    check_random_state,
    column_or_1d,
    validate_data,
)

from credcov.analysis.regression.encoding import convert_to_numbers
from credcov.analysis.regression.fitting import fit_table, limit_threads
from credcov.ebdnn.calibrated import BandKind
from credcov.ebdnn.calibrated.blocks import Features

_ANY_VALUES: dict[str, Any] = {"dtype": None, "ensure_all_finite": False}


class EBDNN(RegressorMixin, BaseEstimator):
    """Regression with a credible ball, bands and prediction intervals that need no inflation.

    The model is Y = f(X) + noise. f may have jumps. The noise level may vary with X, and the
    noise may be correlated along an input or within groups. Columns of text, booleans or
    categories are categorical inputs. Rows with missing values are left out of the fit with a
    warning, and get NaN from the other methods.

    Parameters
    ----------
    level
        The nominal coverage of each set. Above 0.95, it needs level/(1 − level) rows, and is at
        most 0.999.
    random_state
        A seed or a NumPy generator, for the training and the posterior draws. None draws a seed
        from NumPy's global state, so that it follows `numpy.random.seed`.
    features
        A pretrained network: a function from an array of shape (points, d) to features of shape
        (points, k). These then are the whole basis, and nothing is trained.

    Attributes
    ----------
    radius_
        The radius of the L2 ball around `predict`: a root mean square over the design, in the
        units of y. It is NaN, with a warning of the cause, if the data support no sets.
    noise_sd_
        The root mean square, over the design, of the noise's standard deviation.
    n_samples_, n_missing_
        The numbers of complete rows and of those left out.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> X = rng.random((500, 1))
    >>> model = EBDNN(random_state=0).fit(X, np.sin(6 * X[:, 0]) + rng.normal(0, 0.3, 500))
    >>> round(model.noise_sd_, 1)
    0.3
    >>> lower, upper = model.band([[0.25]])
    >>> bool(lower[0] < np.sin(1.5) < upper[0])
    True
    """

    def __init__(
        self,
        level: float = 0.95,
        random_state: int | np.random.Generator | np.random.RandomState | None = None,
        features: Features | None = None,
    ) -> None:
        self.level = level
        self.random_state = random_state
        self.features = features

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the regression function and the noise.

        Parameters
        ----------
        X
            The inputs, of shape (n, d).
        y
            The response, of shape (n,).
        groups
            A label for each row, such as its subject. Noise may be correlated within a group.

        Returns
        -------
        EBDNN
            This estimator.
        """
        if y is None:
            raise ValueError("EBDNN requires y to be passed, but the target y is None")
        inputs = self._validate_inputs(X, reset=True)
        column = column_or_1d(
            check_array(y, ensure_2d=False, input_name="y", **_ANY_VALUES), warn=True
        )
        response = convert_to_numbers(pd.Series(column), "y")
        check_consistent_length(inputs, response)
        seed = self.random_state
        rng = np.random.default_rng(
            check_random_state(None).randint(2**31) if seed is None else seed
        )
        self._table_fit = fit_table(inputs, response, "y", groups, self.level, rng, self.features)
        self.fit_ = self._table_fit.fit
        self.n_samples_ = int(self._table_fit.is_complete.sum())
        self.n_missing_ = len(response) - self.n_samples_
        if self.n_missing_:
            counts = f"{self.n_missing_:,} of {len(response):,}"
            warnings.warn(f"left out {counts} rows, which have missing values", stacklevel=2)
        if self.fit_.refusal:
            warnings.warn(self.fit_.refusal, stacklevel=2)
        with limit_threads():
            self.radius_ = math.nan if self.fit_.refusal else self.fit_.compute_radius(self.level)
        self.noise_sd_ = self.fit_.typical_noise_sd
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        """Estimate f.

        Parameters
        ----------
        X
            The inputs, of shape (points, d).

        Returns
        -------
        numpy.ndarray
            The posterior mean of f at each row of `X`.
        """
        inputs = self._validate_inputs(X)
        return self._table_fit.evaluate(inputs, self.fit_.predict)

    def band(
        self, X: ArrayLike, kind: BandKind = "simultaneous"
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Compute limits, which widen quickly beyond the range of the data.

        Parameters
        ----------
        X
            The inputs, of shape (points, d).
        kind
            A "simultaneous" band contains all of f at once, a "pointwise" one its value at a
            random point of the design, and a "prediction" band a new response.

        Returns
        -------
        lower, upper : numpy.ndarray
            The limits at each row of `X`.

        Raises
        ------
        InputError
            If the data support no band. The message names the cause.
        """
        inputs = self._validate_inputs(X)
        limits = self._table_fit.evaluate(
            inputs, lambda x: self.fit_.compute_band(x, self.level, kind)
        )
        return limits[0], limits[1]

    def noise_sd(self, X: ArrayLike) -> NDArray[np.float64]:
        """Estimate the standard deviation of the noise.

        Parameters
        ----------
        X
            The inputs, of shape (points, d).

        Returns
        -------
        numpy.ndarray
            The standard deviation at each row of `X`.
        """
        inputs = self._validate_inputs(X)
        return self._table_fit.evaluate(inputs, self.fit_.compute_noise_sd)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _validate_inputs(self, X: ArrayLike, reset: bool = False) -> pd.DataFrame:
        if not reset:
            check_is_fitted(self, "fit_")
        # check_array would convert a data frame's columns to a common type.
        is_table = isinstance(X, pd.DataFrame) and X.size > 0
        table = X if is_table else pd.DataFrame(check_array(X, input_name="X", **_ANY_VALUES))
        validate_data(self, X, reset=reset, skip_check_array=True)
        return table  # type: ignore[return-value]
