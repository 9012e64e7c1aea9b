"""`credcov.interval`: a posterior interval for a probability or a mean, from users' data."""

import math
import textwrap
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from credcov.core.errors import InputError
from credcov.pitman_yor.default import DefaultPosterior, fit_default_posterior
from credcov.pitman_yor.distributions import Function
from credcov.pitman_yor.functionals import MEAN, Expectation, Functional, Probability
from credcov.pitman_yor.marginal import shift_interval
from credcov.pitman_yor.posterior import Sigma
from credcov.pitman_yor.quadrature import Floats
from credcov.pitman_yor.sample import Sample
from credcov.pitman_yor.serial import (
    compute_min_normal_size,
    estimate_variance_inflation,
    is_sorted,
)
lazy from credcov.report import style
lazy from credcov.report.tables import Table

MAX_LEVEL = 0.999999  # beyond it, rounding errors of the inversion affect the limits
_MIN_RELIABLE_EFFECTIVE_N = 4  # below it, the series may be shorter than its correlation
_MIN_SORTED_NOTE_N = 10  # a shorter series may be sorted by chance
_NUMERIC_OBJECT_TYPES = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


@dataclass(frozen=True)
class PosteriorInterval:
    """The result of `interval`. It prints as text, and displays as a table in a notebook.

    Attributes
    ----------
    estimand : str
        What is estimated, such as "P(days ≥ 7)".
    estimate : float
        The sample proportion or sample mean.
    lower, upper, level : float
        The limits of the interval, and its level.
    posterior_mean, posterior_sd : float
        The moments of the posterior.
    sigma : float
        The Pitman-Yor type, or its posterior mean.
    bias : float
        What has been subtracted from the limits and from `posterior_mean`. It is 0 at σ = 0.
    n, distinct, missing : int
        The numbers of observations, of distinct values, and of missing values.
    effective_n : float
        `n`, divided by the factor by which serial correlation inflates the variance.
    notes : tuple of str
        Cautions about this sample.
    """

    estimand: str
    estimate: float
    lower: float
    upper: float
    level: float
    posterior_mean: float
    posterior_sd: float
    sigma: float
    bias: float
    n: int
    distinct: int
    missing: int
    effective_n: float
    notes: tuple[str, ...]
    _posterior: DefaultPosterior = field(repr=False, compare=False)
    _bounds: tuple[float, float] = field(repr=False, compare=False)

    def __str__(self) -> str:
        lines = [
            f"{self.estimand}: {self._format_value(self.estimate)}",
            f"{self._format_level()}: {self._format_limits()}",
            self._describe_fit(),
        ]
        return "\n".join([*lines, *(textwrap.fill(f"Note: {note}", 100) for note in self.notes)])

    def _repr_html_(self) -> str:
        row = [self._format_value(self.estimate), self._format_limits()]
        note = " Note: ".join([self._describe_fit(), *self.notes])
        return Table(self.estimand, ["estimate", self._format_level()], [row], note)._repr_html_()

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes by name, as `credcov interval --json` prints them."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr}

    def density(self, x: ArrayLike) -> Floats:
        """Evaluate the posterior density, after the bias correction.

        Parameters
        ----------
        x
            Values of the estimand.

        Returns
        -------
        numpy.ndarray
            The density, in the shape of `x`. It is 0 outside `minimum` and `maximum`, where the
            posterior's mass is moved to those bounds.

        Examples
        --------
        >>> interval([3, 1, 4, 1, 5], at_least=4).density([0.5]).round(2)
        array([1.7])
        """
        points = np.asarray(x, dtype=np.float64)
        is_outside = (points < self._bounds[0]) | (points > self._bounds[1])
        return np.where(is_outside, 0.0, self._posterior.compute_density(points))

    def plot(self, ax: Axes | None = None) -> Figure:
        """Draw the posterior density, with the interval shaded.

        Parameters
        ----------
        ax
            The axes to draw on, under the caller's Matplotlib settings. By default, those of a new
            figure in credcov's style.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the axes.

        Examples
        --------
        >>> figure = interval([3, 1, 4, 1, 5], mean=True).plot()
        >>> figure.axes[0].get_xlabel()
        'Mean of X'
        """
        if ax is not None:
            self._draw_density(ax)
            ax.legend()
            return ax.figure.figure
        with style.use_style():
            figure, [ax] = style.panels(1, width=5.0, panel_height=2.6)
            self._draw_density(ax)
            style.legend_below(figure)
        return figure

    def _draw_density(self, axes: Axes) -> None:
        unclipped = self._posterior.compute_interval(max(0.998, self.level))
        extent = shift_interval(unclipped, 0.0, self._bounds)
        # Midpoints, since the density may be infinite at 0 or 1.
        steps = (np.arange(300) + 0.5) / 300
        x = extent.lower + extent.size * steps
        inside = self.lower + (self.upper - self.lower) * steps
        label = f"{self._format_level()}, {self._format_limits()}"
        axes.fill_between(
            inside, self.density(inside), color=style.BLUE, alpha=0.2, linewidth=0, label=label
        )
        axes.plot(x, self.density(x), color=style.BLUE)
        axes.axvline(self.estimate, color=style.VERMILION, label="in the sample")
        axes.set(xlabel=style.escape_label(self.estimand), ylabel="posterior density")
        axes.set_ylim(bottom=0, auto=None)

    def _describe_fit(self) -> str:
        missing = f" ({self.missing:,} missing, left out)" if self.missing else ""
        prior = "Dirichlet process prior"
        if self.sigma:
            bias = self._format_value(self.bias)
            prior = f"Pitman-Yor prior with σ = {self.sigma:.3g}, corrected for a bias of {bias}"
        return f"n = {self.n:,}{missing}, with {self.distinct:,} distinct. {prior}."

    def _format_level(self) -> str:
        return f"{100 * self.level:g}% interval"

    def _format_limits(self) -> str:
        return f"{self._format_value(self.lower)} to {self._format_value(self.upper)}"

    def _format_value(self, value: float) -> str:
        """Format `value` to the third significant digit of the interval's width."""
        width = max(self.upper - self.lower, np.finfo(float).tiny)
        decimals = 2 - int(np.floor(np.log10(width)))
        if -9 < decimals < 10:
            return f"{value:z,.{max(decimals, 0)}f}"
        digits = 1 + decimals + int(np.floor(np.log10(max(abs(value), width))))
        return f"{value:.{min(digits, 17)}g}"


def interval(
    data: ArrayLike,
    *,
    mean: bool = False,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
    function: Function | None = None,
    minimum: float | None = None,
    maximum: float | None = None,
    independent: bool = False,
    level: float = 0.95,
    sigma: Sigma = 0.0,
    name: str | None = None,
) -> PosteriorInterval:
    """Compute a posterior interval for a probability or a mean, with no model for the data's shape.

    Parameters
    ----------
    data
        Numbers in their order of observation: a list, an array, a Series or a one-column DataFrame.
        Missing values are left out.
    mean
        Estimate the mean.
    at_least, above, at_most, below
        Estimate the probability of this half-line, or of the interval between two limits.
    function
        Estimate the mean of this function of an array, such as `numpy.log`.
    minimum, maximum
        Bounds that no observation can pass. The limits for the mean stay within them.
    independent
        Treat the rows as independent, whatever their order. By default the interval is widened if
        they show serial correlation.
    level
        The posterior probability of the interval.
    sigma
        The Pitman-Yor type: 0 is valid for any data. For discrete data it may be a number below 1,
        "mle" or "bayes", and the interval is corrected for bias (Franssen 2023, Corollary 3.2.3).
    name
        The name of the data in the result. By default, the name of the Series.

    Returns
    -------
    PosteriorInterval
        The `estimate`, the limits `lower` and `upper`, and `plot()`.

    Raises
    ------
    InputError
        If the arguments conflict, or the data are not numbers within the bounds.

    Examples
    --------
    >>> print(interval([3, 1, 4, 1, 5, 9, 2, 6, 5, 3], at_least=5))
    P(X ≥ 5): 0.400
    95% interval: 0.153 to 0.696
    n = 10, with 7 distinct. Dirichlet process prior.
    >>> interval([1, 30, 2, 4, 1], mean=True, minimum=0).lower
    0.0
    """
    limits = {"at_least": at_least, "above": above, "at_most": at_most, "below": below}
    set_limits = {key: limit for key, limit in limits.items() if limit is not None}
    if bool(mean) + bool(set_limits) + (function is not None) != 1:
        raise InputError("give one of mean=True, function, or limits such as at_least")
    if function is not None and (minimum, maximum) != (None, None):
        raise InputError(
            "minimum and maximum bound the data, not function; pass function(data) with mean=True"
        )
    if not 0 < level <= MAX_LEVEL:
        raise InputError(f"level must be above 0 and at most {MAX_LEVEL}; got {level!r}")
    column = _to_series(data)
    name = name or ("X" if column.name is None else str(column.name))
    values = _extract_numbers(column)
    bounds = _validate_bounds(values, minimum, maximum)
    try:
        sample = Sample.from_data(values)
        functional: Functional = MEAN if function is None else Expectation(function)
        estimand = (Probability.where(**set_limits) if set_limits else functional).describe(name)
        if set_limits:
            rounded = {key: _round_to_dtype(limit, values) for key, limit in set_limits.items()}
            functional = Probability.where(**rounded)
            _require_uncertain(functional, estimand, bounds)
            bounds = functional.bounds
        inflation = 1.0 if independent else estimate_variance_inflation(values, functional, level)
        posterior = fit_default_posterior(sample, functional, sigma, inflation)
    except ValueError as error:
        raise InputError(str(error)) from error
    credible: Any = shift_interval(posterior.compute_interval(level), 0.0, bounds)
    order_notes = [] if independent else _describe_order(values, inflation)
    return PosteriorInterval(
        estimand=estimand,
        estimate=posterior.estimate,
        lower=credible.lower,
        upper=credible.upper,
        level=level,
        posterior_mean=credible.estimate,
        posterior_sd=credible.se,
        sigma=posterior.marginal.sigma,
        bias=posterior.bias + 0.0,
        n=sample.n,
        distinct=sample.distinct,
        missing=column.size - sample.n,
        effective_n=sample.n / inflation,
        notes=(*order_notes, *_describe_sample(sample, posterior, inflation)),
        _posterior=posterior,
        _bounds=bounds,
    )


def _to_series(data: Any) -> pd.Series:
    if isinstance(data, pd.DataFrame) and data.shape[1] == 1:
        return data.iloc[:, 0]
    if isinstance(data, pd.Series):
        return data
    if not isinstance(data, np.ndarray):
        data = np.array(data, dtype=None if hasattr(data, "__array__") else object)
    if data.ndim == 0 or data.shape[1:] not in ((), (1,)):
        raise InputError(f"data must be one column; got shape {data.shape}")
    return pd.Series(data.ravel(), copy=False)


def _extract_numbers(column: pd.Series) -> np.ndarray:
    """Return the values of `column` that are not missing."""
    if column.empty:
        raise InputError("there are no observations")
    if not (values := column.dropna().to_numpy()).size:
        raise InputError("there are no observations, only missing values")
    if values.dtype == object and pd.api.types.infer_dtype(values) in _NUMERIC_OBJECT_TYPES:
        return values.astype(np.float64)
    if values.dtype.kind not in "biuf":
        raise InputError(f"data must be real numbers; got {pd.api.types.infer_dtype(values)!r}")
    return values


def _round_to_dtype(limit: float, values: np.ndarray) -> float:
    """Round `limit` to the precision of `values`, so that a float32 0.1 is at most 0.1."""
    if values.dtype.kind != "f" or abs(limit) > float(np.finfo(values.dtype).max):
        return float(limit)
    return float(values.dtype.type(limit))


def _validate_bounds(
    values: np.ndarray, minimum: float | None, maximum: float | None
) -> tuple[float, float]:
    """Return the bounds, infinite if None. Raise `InputError` if `values` pass them."""
    lower = -math.inf if minimum is None else float(minimum)
    upper = math.inf if maximum is None else float(maximum)
    if not lower < upper:
        raise InputError(f"minimum must be below maximum; got {lower} and {upper}")
    for outside, description in (
        (values[values < _round_to_dtype(lower, values)], f"below the minimum {lower}"),
        (values[values > _round_to_dtype(upper, values)], f"above the maximum {upper}"),
    ):
        if outside.size:
            raise InputError(
                f"the data go {description} in {outside.size:,} of {values.size:,} values; "
                f"the first is {outside[0]}"
            )
    return lower, upper


def _require_uncertain(event: Probability, estimand: str, bounds: tuple[float, float]) -> None:
    """Raise `ValueError` if `bounds` alone determine the probability of `event`."""
    is_impossible = event.last < bounds[0] or event.first > bounds[1]
    if is_impossible or event.first <= bounds[0] <= bounds[1] <= event.last:
        raise ValueError(
            f"{estimand} is {0 if is_impossible else 1} for any data between the minimum "
            f"{bounds[0]} and the maximum {bounds[1]}"
        )


def _describe_order(values: np.ndarray, inflation: float) -> list[str]:
    """Return the notes about the order of the rows."""
    if inflation == 1:
        if values.size >= _MIN_SORTED_NOTE_N and values[0] != values[-1] and is_sorted(values):
            return ["the values are sorted, so they are treated as independent without a check."]
        return []
    effective_n = values.size / inflation
    size = f"{effective_n:,.0f}" if effective_n >= 10 else f"{effective_n:.2g}"
    notes = [
        f"consecutive rows are correlated, so the interval is widened to an effective sample size "
        f"of {size}. If their order is arbitrary, use --independent (independent=True in Python)."
    ]
    if effective_n < _MIN_RELIABLE_EFFECTIVE_N:
        notes.append(
            "the series is too short for its correlation, or has a trend. The interval may cover "
            "less often than its level."
        )
    return notes


def _describe_sample(sample: Sample, posterior: DefaultPosterior, inflation: float) -> list[str]:
    """Return the notes about the distribution of the values."""
    notes, skewness = [], posterior.skewness
    if skewness is not None and sample.distinct == 2 < sample.n:
        notes.append("there are only two values; the probability of one has a better interval.")
    # The threshold on the skewness allows for its sampling error.
    elif (
        skewness is not None
        and abs(skewness) > 0.75
        and sample.n / inflation < compute_min_normal_size(skewness)
    ):
        notes.append(
            f"the sample is small for data so skewed (skewness {skewness:.1f}). The interval "
            "allows for that, but may cover less often than its level, as rare values go unseen."
        )
    singleton_proportion = np.count_nonzero(sample.counts == 1) / sample.n
    if posterior.marginal.sigma and singleton_proportion > 0.2:
        notes.append(
            f"{singleton_proportion:.0%} of the observations are values seen only once. The "
            "correction is for discrete data; if some of these are continuous, leave sigma at 0."
        )
    return notes
