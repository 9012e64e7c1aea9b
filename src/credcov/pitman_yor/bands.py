"""Simultaneous credible bands m ± ξ·s for the distribution function F (Franssen 2023, 3.2.5).

m is the posterior mean, and ξ a posterior quantile of sup|F − m|/s. The corrected band is the same
for F − B. F is drawn exactly, at finitely many points.
"""

import math
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from credcov.core.sets import Band
from credcov.pitman_yor.marginal import validate_level
from credcov.pitman_yor.quadrature import Floats

if TYPE_CHECKING:
    from credcov.pitman_yor.posterior import Posterior

type Scaling = Literal["constant", "sd"]

_BIN_COUNT = 128  # of equal posterior mass; a constant scaling draws F at the ends of each
_BASE_PROBABILITIES = np.concatenate([10.0 ** np.arange(-12, -1, 2), (np.arange(16) + 0.5) / 32])
# −ζ(½)/√(2π): the mean shortfall of the maximum of a Brownian motion that is seen at unit steps.
_DISCRETISATION_CONSTANT = 0.5826


def compute_bands(
    posterior: Posterior,
    rng: np.random.Generator,
    points: ArrayLike | None,
    level: float,
    draw_count: int,
    scaling: Scaling,
) -> tuple[Band, Band]:
    """Return the uncorrected and the corrected band. `Posterior.bands` has the parameters."""
    validate_level(level)
    if scaling not in ("constant", "sd"):
        raise ValueError(f"scaling must be constant or sd; got {scaling!r}")
    points = _build_line_grid(posterior) if points is None else _validate_points(points)
    grid = points if scaling == "sd" else _thin_grid(posterior, _build_line_grid(posterior))
    cumulative = _accumulate_counts(posterior, grid)
    totals = [[posterior.sample.n, posterior.sample.distinct, 1]]
    cells = np.maximum(np.diff(cumulative, axis=0, prepend=0, append=totals), 0)
    masses, sigmas = posterior.draw_cell_masses(rng, cells, draw_count)
    paths = masses[:, :-1].T.cumsum(axis=0)
    # On average, `level` of the posterior lies below this order statistic.
    rank = min(math.ceil(level * (draw_count + 1)), draw_count) - 1

    def compute_band(is_corrected: bool) -> Band:
        centre, sd, shift_per_sigma = _compute_moments(posterior, cumulative, is_corrected)
        deviations = np.abs(paths + np.outer(shift_per_sigma, sigmas) - centre[:, None])
        if scaling == "sd":
            deviations /= np.where(sd > 1e-14, sd, np.inf)[:, None]
            scale: Floats | float = sd
        else:
            deviations += _compute_thinning_correction(cells)[:, None]
            at_points = _accumulate_counts(posterior, points)
            centre, scale = _compute_moments(posterior, at_points, is_corrected)[0], 1.0
        half_width = np.partition(deviations.max(axis=0), rank)[rank] * scale
        return Band(points, *np.clip([centre - half_width, centre + half_width, centre], 0, 1))

    return compute_band(False), compute_band(True)


def _validate_points(points: ArrayLike) -> Floats:
    array = np.asarray(points, dtype=np.float64)
    if array.ndim != 1 or not array.size or not (np.diff(array, prepend=-np.inf) > 0).all():
        raise ValueError(f"points must be a list of increasing numbers; got {array}")
    return array


def _build_line_grid(posterior: Posterior) -> Floats:
    """Return points that represent the line: each atom, its left limit, and quantiles of G."""
    atoms, base = posterior.sample.values, posterior.prior.base
    quantiles = [base.ppf(_BASE_PROBABILITIES), base.isf(_BASE_PROBABILITIES)]
    grid = np.unique(np.concatenate([atoms, np.nextafter(atoms, -np.inf), *quantiles]))
    return grid[np.isfinite(grid)]


def _thin_grid(posterior: Posterior, grid: Floats) -> Floats:
    """Keep the first and the last point of `grid` in each bin of the posterior mean of F."""
    mean = _compute_moments(posterior, _accumulate_counts(posterior, grid), False)[0]
    is_edge = np.diff(np.floor(mean * _BIN_COUNT), prepend=-np.inf, append=np.inf) != 0
    return grid[is_edge[:-1] | is_edge[1:]]


def _compute_thinning_correction(cells: Floats) -> Floats:
    """Return, for each point, the mean shortfall in sup|F − m| from not drawing adjacent atoms.

    Across a cell with k atoms, F − m is a random walk of k steps, of which only the sum is drawn.
    The correction is the difference of Siegmund's continuity corrections for 1 and for k steps.
    """
    sd = np.sqrt(cells[:, 0]) / cells[:, 0].sum()
    shortfall = _DISCRETISATION_CONSTANT * sd * (1 - np.maximum(cells[:, 1], 1) ** -0.5)
    return np.maximum(shortfall[:-1], shortfall[1:])


def _accumulate_counts(posterior: Posterior, points: Floats) -> Floats:
    """Return rows of the observations, the distinct values and the mass of G up to each point."""
    distinct_counts = posterior.sample.values.searchsorted(points, "right")
    observation_counts = np.concatenate([[0], posterior.sample.counts.cumsum()])[distinct_counts]
    return np.column_stack([observation_counts, distinct_counts, posterior.prior.base.cdf(points)])


def _compute_moments(
    posterior: Posterior, cumulative: Floats, is_corrected: bool
) -> tuple[Floats, Floats, Floats]:
    """Return the mean and standard deviation of F or F − B, and the shift of F per unit of σ."""
    n, distinct, precision = (
        posterior.sample.n,
        posterior.sample.distinct,
        posterior.prior.precision,
    )
    n_below, k_below, g_below = cumulative.T
    sigma, weights = posterior.components[:, :1], posterior.components[:, 1]
    theta = precision + sigma * distinct
    means = (n_below - sigma * k_below + theta * g_below) / (n + precision)
    reduction = sigma * theta * g_below * (1 - g_below) / (n + precision)
    variances = (means * (1 - means) - reduction) / (n + precision + 1)
    shift_per_sigma = (k_below - distinct * g_below) / n if is_corrected else np.zeros(len(n_below))
    shifted = means + sigma * shift_per_sigma
    centre = weights @ shifted
    sd = np.sqrt(np.maximum(weights @ (variances + (shifted - centre) ** 2), 0))
    return centre, sd, shift_per_sigma
