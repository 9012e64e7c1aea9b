"""A linear model with unequal error variances, and estimators from statsmodels."""

import numpy as np
import statsmodels.api as sm

from credcov import Interval, PValue

BETA = np.array([1.0, 0.5, 0.0])  # the intercept, an effect and a null effect


def draw_regression(rng, n, errors, heteroscedasticity, correlation):
    """The log of the errors' standard deviation is proportional to the first covariate."""
    x = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], size=n)
    noise = rng.standard_normal(n) if errors == "normal" else rng.standard_t(3, n) / np.sqrt(3)
    design = np.column_stack([np.ones(n), x])
    y = design @ BETA + np.exp(heteroscedasticity * x[:, 0]) * noise
    return (y, design), {"beta": BETA}


def fit_least_squares(data, level, covariance):
    return convert_fit(sm.OLS(*data).fit(cov_type=covariance, use_t=True), level)


def fit_huber(data, level):
    return convert_fit(sm.RLM(*data).fit(), level)


def convert_fit(fit, level):
    lower, upper = fit.conf_int(1 - level).T
    interval = Interval(lower, upper, estimate=fit.params, se=fit.bse)
    return {"beta": {"interval": interval, "test": PValue(fit.pvalues, null=0)}}
