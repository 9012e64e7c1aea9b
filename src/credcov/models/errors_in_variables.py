"""Regression with noise in the covariate: X = Z + e₁ and Y = f(Z) + e₂.

Both errors are N(0, σ²), with the same σ. The latent Z has a Dirichlet process prior on a grid,
σ a uniform prior, and f = Φβ a Gaussian prior (after Kleijn 2018, statements 74 to 82).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from credcov.core.sets import Interval
from credcov.models.chains import DEFAULT_SCHEDULE, MAX_TABLE_SIZE, Schedule
from credcov.models.checks import (
    Floats,
    Seed,
    require_at_most,
    require_positive,
    require_probability,
    validate_column,
)
from credcov.models.credible import (
    CredibleBall,
    compute_equal_tailed_interval,
    credible_ball,
    supremum,
)
from credcov.models.errors_in_variables_gibbs import run_chain
from credcov.models.grid import compute_midpoints

MAX_GRID_SIZE = 400
MAX_KNOT_COUNT = 100


@dataclass(frozen=True)
class Prior:
    """The prior, in the units of the data. The defaults suit data between about −3 and 3.

    Z lives on `points` equally spaced values of `support`, with Dirichlet(concentration/points)
    weights. σ is uniform on `noise`. The values of f vary around `baseline` with standard
    deviation `spread`; a slope has standard deviation `spread` per sixth of the support.
    """

    support: tuple[float, float] = (-3.0, 3.0)
    points: int = 25
    concentration: float = 1.0
    noise: tuple[float, float] = (0.1, 2.0)
    baseline: float = 0.0
    spread: float = 5.0

    def __post_init__(self) -> None:
        require_positive(concentration=self.concentration, spread=self.spread)
        if not (self.support[0] < self.support[1] and 0 < self.noise[0] < self.noise[1]):
            raise ValueError("support and noise must be increasing pairs, and noise positive")
        if not 2 <= self.points <= MAX_GRID_SIZE:
            raise ValueError(f"points must be from 2 to {MAX_GRID_SIZE}, not {self.points}")

    @classmethod
    def from_data(cls, x: ArrayLike, y: ArrayLike, concentration: float = 1.0) -> Self:
        """Scale the prior to the data, with a grid about as fine as the noise along the curve."""
        x, y = _validate_pairs(x, y)
        width, arc_length_factor = float(np.ptp(x)), math.hypot(1, y.std() / x.std())
        residual_sd = math.sqrt(np.mean(np.diff(y[x.argsort()]) ** 2) / 2)  # σ × the factor
        pilot_sd = max(residual_sd / arc_length_factor, width * arc_length_factor / MAX_GRID_SIZE)
        return cls(
            support=(float(x.min()), float(x.max())),
            points=min(
                MAX_GRID_SIZE, max(25, math.ceil(1.5 * width * arc_length_factor / pilot_sd))
            ),
            concentration=concentration,
            noise=(min(pilot_sd, width) / 50, width),
            baseline=float(y.mean()),
            spread=5 * float(np.ptp(y) or width) / 6,
        )

    @property
    def grid(self) -> Floats:
        """The values that Z can take."""
        return np.linspace(*self.support, self.points)


class LineFit(NamedTuple):
    """Posterior draws of a line and the noise level, and the split R-hat of the slope."""

    intercept: Floats
    slope: Floats
    noise: Floats
    rhat: float

    def interval(self, level: float = 0.95) -> Interval:
        """Return the equal-tailed credible interval for the slope."""
        return compute_equal_tailed_interval(self.slope, level)


class CurveFit(NamedTuple):
    """Posterior draws (rows) of f at `knots` and of the noise level, and the largest R-hat."""

    knots: Floats
    values: Floats
    noise: Floats
    rhat: float

    def band(self, level: float = 0.95, at: ArrayLike | None = None) -> CredibleBall:
        """Return the sup-norm credible ball of the values at `at`, by default the knots."""
        points = self.knots if at is None else validate_column(at, "at")
        if points.min() < self.knots[0] or points.max() > self.knots[-1]:
            raise ValueError(f"f is fitted only from {self.knots[0]:g} to {self.knots[-1]:g}")
        return credible_ball(
            self.values @ _evaluate_hat_basis(points, self.knots).T, supremum, level
        )


class NaiveFit(NamedTuple):
    """The least-squares line, and the t interval for its slope."""

    intercept: float
    slope: float
    interval: Interval


def _validate_pairs(x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    x, y = validate_column(x, "x", min_size=3), validate_column(y, "y", min_size=3)
    if x.size != y.size:
        raise ValueError(f"x has {x.size} values but y has {y.size}")
    if np.ptp(x) == 0:
        raise ValueError("x is constant")
    return x, y


def _evaluate_hat_basis(points: Floats, knots: Floats) -> Floats:
    return np.maximum(0, 1 - np.abs(points[:, np.newaxis] - knots) / (knots[1] - knots[0]))


def _draw_initial_latents(x: Floats, y: Floats, rng: np.random.Generator) -> Floats:
    """Return each point's Z on the orthogonal regression line of a bootstrap sample.

    From Z = x, a steep line would stay near the naive slope for many thousands of sweeps. The
    resampling disperses the initial values, so that R-hat detects chains that do not mix.
    """
    points = np.column_stack([x - x.mean(), y - y.mean()])
    resampled = rng.choice(points, len(points))
    direction = np.linalg.eigh(resampled.T @ resampled).eigenvectors[:, -1]
    return x.mean() + points @ direction * direction[0]


def _run_chains(
    x: Floats,
    y: Floats,
    start: Callable[[Floats, Floats, np.random.Generator], Floats],
    basis: Floats,
    precision: Floats,
    prior: Prior,
    schedule: Schedule,
    rng: Seed,
) -> Floats:
    """Return draws of the coefficients of f − baseline and of σ, by chain and sweep."""
    require_at_most(MAX_TABLE_SIZE, x.size * prior.points, "observations × grid points")
    rng, grid = np.random.default_rng(rng), prior.grid
    shape, noise = prior.concentration / prior.points, tuple(map(float, prior.noise))
    x, y = x.copy(), y - prior.baseline  # contiguous and writable, so one compilation serves
    draws = np.empty((schedule.chains, schedule.sweeps, basis.shape[1] + 1))
    for chain in schedule.iterate_chains(x.size * prior.points):
        latent = np.searchsorted(compute_midpoints(grid), start(x, y, rng))
        run_chain(x, y, latent, grid, basis, precision, shape, noise, draws[chain], rng)
    return draws[:, schedule.burn_in :]


def fit_line(
    x: ArrayLike,
    y: ArrayLike,
    *,
    prior: Prior | None = None,
    schedule: Schedule = DEFAULT_SCHEDULE,
    rng: Seed = None,
) -> LineFit:
    """Return the posterior of a straight line, corrected for the noise in x.

    Parameters
    ----------
    x, y
        The observations. Scale them first so that their errors have equal variances: the slope
        depends on that ratio, and the data say little about it.
    prior
        By default `Prior.from_data(x, y)`. If y varies more than x, the default fits x on y and
        inverts the line: the likelihood is the same, and the sampler is slow for steep lines.
    schedule
        The length of the Gibbs run.
    rng
        A generator or seed.

    Returns
    -------
    LineFit
        Draws of `intercept`, `slope` and `noise`, with `rhat` and the slope's `interval(level)`.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> x, y = rng.uniform(-2, 2, 300) + rng.normal(0, 0.5, (2, 300))
    >>> slope = fit_line(x, y, rng=rng).interval()
    >>> least_squares(x, y).interval.upper < 1, slope.contains(1)
    (True, True)
    """
    x, y = _validate_pairs(x, y)
    if prior is None and y.std() > x.std():
        inverse = fit_line(y, x, schedule=schedule, rng=rng)
        return inverse._replace(
            intercept=-inverse.intercept / inverse.slope, slope=1 / inverse.slope
        )
    prior = prior or Prior.from_data(x, y)
    middle, unit = sum(prior.support) / 2, (prior.support[1] - prior.support[0]) / 6
    basis = np.column_stack([np.ones(prior.points), (prior.grid - middle) / unit])
    precision = np.eye(2) / prior.spread**2
    draws = _run_chains(x, y, _draw_initial_latents, basis, precision, prior, schedule, rng)
    centre_value, scaled_slope, noise = draws.reshape(-1, 3).T
    slope = scaled_slope / unit
    return LineFit(
        prior.baseline + centre_value - slope * middle,
        slope,
        noise,
        schedule.check_convergence(draws[..., 1]),
    )


def fit_curve(
    x: ArrayLike,
    y: ArrayLike,
    *,
    knots: int = 13,
    prior: Prior | None = None,
    schedule: Schedule = DEFAULT_SCHEDULE,
    rng: Seed = None,
) -> CurveFit:
    """Return the posterior of a curve that is linear between `knots` equally spaced knots.

    The knot values have prior precision (100·DᵀD + I)/spread², where D takes first differences.

    Parameters
    ----------
    x, y, schedule, rng
        As for `fit_line`.
    knots
        The number of knots.
    prior
        By default `Prior.from_data(x, y, concentration=10)`.

    Returns
    -------
    CurveFit
        Draws of the `values` at the `knots` and of `noise`, with `rhat` and `band(level, at)`.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> z = rng.uniform(-2, 2, 200)
    >>> x, y = np.array([z, np.sin(z)]) + rng.normal(0, 0.3, (2, 200))
    >>> fit_curve(x, y, rng=rng).band(at=[-1, 0, 1]).contains(np.sin([-1, 0, 1]))
    True
    """
    x, y = _validate_pairs(x, y)
    if not 2 <= knots <= MAX_KNOT_COUNT:
        raise ValueError(f"knots must be from 2 to {MAX_KNOT_COUNT}, not {knots}")
    prior = prior or Prior.from_data(x, y, concentration=10)
    positions = np.linspace(*prior.support, knots)
    differences = np.diff(np.eye(knots), axis=0)
    precision = (100 * differences.T @ differences + np.eye(knots)) / prior.spread**2
    basis = _evaluate_hat_basis(prior.grid, positions)
    draws = _run_chains(x, y, lambda x, y, rng: x, basis, precision, prior, schedule, rng)
    values = prior.baseline + draws[..., :-1].reshape(-1, knots)
    return CurveFit(
        positions, values, draws[..., -1].ravel(), schedule.check_convergence(draws[..., :-1])
    )


def least_squares(x: ArrayLike, y: ArrayLike, level: float = 0.95) -> NaiveFit:
    """Return the fit that ignores the noise in x, whose slope shrinks by Var Z/(Var Z + σ²).

    Examples
    --------
    >>> least_squares([0, 1, 2, 3], [0, 2, 1, 3]).slope
    0.8
    """
    x, y = _validate_pairs(x, y)
    require_probability(level=level)
    dx, dy = x - x.mean(), y - y.mean()
    slope = float(dx @ dy / (dx @ dx))
    se = math.sqrt(np.sum((dy - slope * dx) ** 2) / (x.size - 2) / (dx @ dx))
    half_width = float(stdtrit(x.size - 2, (1 + level) / 2)) * se
    return NaiveFit(
        float(y.mean() - slope * x.mean()), slope, Interval(slope - half_width, slope + half_width)
    )
