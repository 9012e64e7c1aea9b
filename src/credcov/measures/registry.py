"""The performance measures (Morris, White and Crowther, 2019): how each is computed and named.

A function registered here becomes columns of summary.csv, in studies and in `summarise`, and a
measure that `StudyResult.plot` can draw.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import nan
from typing import Any

import numpy as np

from credcov.measures.estimators import (
    Estimate,
    Moments,
    compute_moments,
    drop_missing,
    estimate_frequency,
    estimate_proportion,
    estimate_quantile,
    select_variance,
    sum_in_chunks,
)
from credcov.measures.intervals import Columns


@dataclass
class Replicates:
    """One group's columns, and the intermediate results that several measures share."""

    columns: Columns
    failed: np.ndarray
    level: float

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    @cached_property
    def covered(self) -> np.ndarray:
        return self["covered"] == 1

    @cached_property
    def errors(self) -> np.ndarray:
        """Estimate minus true value, so that the true value may differ between replicates."""
        return self["estimate"] - self["true_value"]

    @cached_property
    def error_moments(self) -> Moments:
        return compute_moments(self.errors)

    @cached_property
    def squared_error_moments(self) -> Moments:
        return compute_moments(self.errors, transform=np.square)

    @cached_property
    def model_variance_moments(self) -> Moments:
        return compute_moments(self["se"], transform=np.square)


@dataclass(frozen=True)
class Measure:
    """A column of summary.csv that has a Monte Carlo standard error.

    Attributes
    ----------
    name
        The column's name.
    label
        Its name in tables and figures.
    inputs
        The replicate columns that `compute` needs.
    is_proportion
        Whether the measure is a proportion of replicates.
    target
        The ideal value as a function of the nominal level, if there is one.
    """

    name: str
    label: str
    inputs: tuple[str, ...] = ()
    compute: Callable[[Replicates], Estimate] = lambda replicates: Estimate()
    is_proportion: bool = False
    target: Callable[[Any], Any] | None = None


MEASURES: dict[str, Measure] = {}
_ERROR_INPUTS = ("estimate", "true_value")
_LIMIT_INPUTS = ("lower", "upper", "true_value")


def _register_measure[F: Callable[[Replicates], Estimate]](
    name: str, label: str, *inputs: str, **options: Any
) -> Callable[[F], F]:
    def register_function(compute: F) -> F:
        MEASURES[name] = Measure(name, label, inputs, compute, **options)
        return compute

    return register_function


def compute_significance_level(level: Any) -> Any:
    """Return 1 − `level` without its rounding error, so that p = 0.1 rejects at the level 0.9."""
    return np.round(1 - level, 14)


_COVERAGE: dict[str, Any] = {"is_proportion": True, "target": lambda level: level}
_ZERO_TARGET: dict[str, Any] = {"target": lambda level: 0 * level}


@_register_measure("coverage", "coverage", "covered", **_COVERAGE)
def _estimate_coverage(replicates: Replicates) -> Estimate:
    return estimate_frequency(replicates.covered)


@_register_measure("coverage_successful", "coverage without failures", "covered", **_COVERAGE)
def _estimate_successful_coverage(replicates: Replicates) -> Estimate:
    succeeded = ~replicates.failed
    return estimate_proportion(*map(np.count_nonzero, (replicates.covered & succeeded, succeeded)))


@_register_measure("miss_below", "set below truth", *_LIMIT_INPUTS, is_proportion=True)
def _estimate_miss_below(replicates: Replicates) -> Estimate:
    is_below = replicates["upper"] < replicates["true_value"]
    return estimate_frequency(is_below & ~replicates.failed)


@_register_measure("miss_above", "set above truth", *_LIMIT_INPUTS, is_proportion=True)
def _estimate_miss_above(replicates: Replicates) -> Estimate:
    is_above = replicates["lower"] > replicates["true_value"]
    return estimate_frequency(is_above & ~replicates.failed)


@_register_measure("inflation", "inflation", "inflation_needed", target=lambda level: 0 * level + 1)
def _estimate_inflation(replicates: Replicates) -> Estimate:
    """Return the least factor on every set at which the coverage reaches the level."""
    factors = replicates["inflation_needed"]
    if replicates.failed.any():
        factors = np.where(replicates.failed, np.inf, factors)
    if not np.isfinite(factors).any():
        return Estimate()
    return estimate_quantile(factors, replicates.level)


@_register_measure("bias", "bias", *_ERROR_INPUTS, **_ZERO_TARGET)
def _estimate_bias(replicates: Replicates) -> Estimate:
    return replicates.error_moments.mean_estimate


@_register_measure("empirical_se", "empirical SE", *_ERROR_INPUTS)
def _estimate_empirical_se(replicates: Replicates) -> Estimate:
    mean, sd, row_count = replicates.error_moments
    error = sd / math.sqrt(2 * max(row_count - 1, 1))
    if sd > 0:
        # The variance of (standardised error)², which is the kurtosis minus 1: 2 if normal.
        squares = sum_in_chunks(
            lambda errors: np.square(np.square((errors - mean) / sd) - 1),
            drop_missing(replicates.errors),
        )
        error *= math.sqrt(select_variance(2, squares / (row_count - 1), row_count) / 2)
    return Estimate(sd, error, row_count)


@_register_measure("mse", "MSE", *_ERROR_INPUTS)
def _estimate_mse(replicates: Replicates) -> Estimate:
    return replicates.squared_error_moments.mean_estimate


@_register_measure("model_se", "model SE", "se")
def _estimate_model_se(replicates: Replicates) -> Estimate:
    return _take_square_root(replicates.model_variance_moments.mean_estimate)


@_register_measure(
    "bias_eliminated_coverage", "bias-eliminated coverage", "estimate", *_LIMIT_INPUTS, **_COVERAGE
)
def _estimate_bias_eliminated_coverage(replicates: Replicates) -> Estimate:
    if not replicates.error_moments.row_count:
        return Estimate()

    def check_coverage(lower: np.ndarray, upper: np.ndarray, value: np.ndarray) -> np.ndarray:
        shifted = value + replicates.error_moments.mean
        return (lower <= shifted) & (shifted <= upper)

    hit_count = sum_in_chunks(check_coverage, *(replicates[name] for name in _LIMIT_INPUTS))
    return estimate_proportion(hit_count, len(replicates.failed))


@_register_measure("relative_bias", "relative bias", *_ERROR_INPUTS, **_ZERO_TARGET)
def _estimate_relative_bias(replicates: Replicates) -> Estimate:
    """Return the mean of error / true value; undefined if the true values reach or cross 0."""
    true_values = replicates["true_value"]
    if not replicates.error_moments.row_count or (
        np.fmin.reduce(true_values) <= 0 <= np.fmax.reduce(true_values)
    ):
        return Estimate()
    return compute_moments(replicates.errors, true_values, transform=np.divide).mean_estimate


@_register_measure("rmse", "RMSE", *_ERROR_INPUTS)
def _estimate_rmse(replicates: Replicates) -> Estimate:
    return _take_square_root(replicates.squared_error_moments.mean_estimate)


@_register_measure(
    "model_se_relative_error", "error of model SE (%)", "se", *_ERROR_INPUTS, **_ZERO_TARGET
)
def _estimate_model_se_relative_error(replicates: Replicates) -> Estimate:
    """Return 100 (model SE / empirical SE − 1), on the rows that have both inputs."""
    errors, variances = replicates.error_moments, replicates.model_variance_moments
    if min(errors.row_count, variances.row_count) < len(replicates.failed):
        complete = ~(np.isnan(replicates.errors) | np.isnan(replicates["se"]))
        columns = {name: replicates[name][complete] for name in ("se", *_ERROR_INPUTS)}
        replicates = Replicates(columns, replicates.failed[complete], replicates.level)
        errors, variances = replicates.error_moments, replicates.model_variance_moments
    if not (errors.sd > 0 and variances.mean > 0):
        return Estimate()
    row_count, ratio = errors.row_count, math.sqrt(variances.mean) / errors.sd
    # Both are variances of 2 log(ratio). The first assumes that the SE is independent of the error.
    normal_theory = (variances.sd / variances.mean) ** 2 / row_count + 2 / (row_count - 1)
    squares = sum_in_chunks(
        lambda se, error: np.square(
            np.square(se) / variances.mean - np.square((error - errors.mean) / errors.sd)
        ),
        replicates["se"],
        replicates.errors,
    )
    variance = select_variance(normal_theory, squares / (row_count - 1) ** 2, row_count)
    return Estimate(100 * (ratio - 1), 50 * ratio * math.sqrt(variance), row_count)


@_register_measure("size_median", "median size", "size")
def _estimate_median_size(replicates: Replicates) -> Estimate:
    return estimate_quantile(replicates["size"], 0.5, average_ties=True)


@_register_measure("interval_score", "interval score", *_LIMIT_INPUTS)
def _estimate_interval_score(replicates: Replicates) -> Estimate:
    """Return the mean of width + 2 / (1 − level) × the distance from interval to true value."""
    penalty = 2 / (1 - replicates.level)

    def compute_scores(lower: np.ndarray, upper: np.ndarray, value: np.ndarray) -> np.ndarray:
        distance = np.maximum(np.maximum(lower - value, value - upper), 0)
        return np.where(lower == upper, 0, upper - lower) + penalty * distance

    columns = (replicates[name] for name in _LIMIT_INPUTS)
    return compute_moments(*columns, transform=compute_scores).mean_estimate


@_register_measure("rejection_rate", "rejection rate", "p_value", is_proportion=True)
def _estimate_rejection_rate(replicates: Replicates) -> Estimate:
    p_values = drop_missing(replicates["p_value"])
    return estimate_frequency(p_values <= compute_significance_level(replicates.level))


@_register_measure("flagged", "flagged fits", "flagged", is_proportion=True)
def _estimate_flagged(replicates: Replicates) -> Estimate:
    return estimate_frequency(drop_missing(replicates["flagged"]) != 0)


@_register_measure(
    "coverage_unflagged", "coverage of unflagged fits", "covered", "flagged", **_COVERAGE
)
def _estimate_unflagged_coverage(replicates: Replicates) -> Estimate:
    return estimate_frequency(replicates.covered[replicates["flagged"] == 0])


def _take_square_root(estimate: Estimate) -> Estimate:
    """Return the square root of `estimate`, with the delta method's error."""
    root = math.sqrt(estimate.value)
    return Estimate(root, estimate.mcse / (2 * root) if root else nan, estimate.row_count)


def get_measure(name: str) -> Measure:
    """Return the measure `name`: a registered one, or the mean of a column, as `size_mean`."""
    if name in MEASURES:
        return MEASURES[name]
    labels = {"size_mean": "mean size", "error_mean": "mean error"}
    output = name.removesuffix("_mean")
    return Measure(name, labels.get(name, name if output == name else f"mean {output}"))
