"""The centre θ of a symmetric density of unknown shape (Kleijn 2018, statements 39 to 41).

The errors have density Σ w_g [φ(x − g) + φ(x + g)]/2 over a grid of shifts g, with Dirichlet
weights of total mass 1. The marginal posterior of θ tends to a normal with variance 1/(nI), as if
the error density, of Fisher information I, were known.
"""

import math
import warnings
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from scipy.special import softmax

from credcov.core.sets import Interval
from credcov.models.chains import DEFAULT_SCHEDULE, MAX_TABLE_SIZE, Schedule
from credcov.models.checks import Floats, Seed, require_at_most, require_positive, validate_column
from credcov.models.credible import compute_equal_tailed_interval

MAX_SHIFT = 250
_EM_ITERATION_COUNT = 5000


class CentreFit(NamedTuple):
    """Posterior draws of the centre, and their split R-hat."""

    draws: Floats
    rhat: float

    def interval(self, level: float = 0.95) -> Interval:
        """Return the equal-tailed credible interval."""
        return compute_equal_tailed_interval(self.draws, level)


@njit(cache=True)
def _run_gibbs_chain(
    x: Floats,
    shifts: Floats,
    prior_precision: float,
    theta: float,
    draws: Floats,
    rng: np.random.Generator,
) -> None:
    """Fill `draws` with θ after each sweep. `shifts` holds the grid and then its negatives."""
    n, component_count = x.size, shifts.size
    size = component_count // 2
    weights, counts = np.ones(size), np.empty(size)
    kernel, table = np.empty((component_count, n)), np.empty((component_count, n))
    total, allocations = np.empty(n), np.empty(n, np.int64)
    anchor = np.inf
    for sweep in range(draws.size):
        # φ(x − θ − z) ∝ φ(x − anchor − z)·exp((anchor − θ)z), so the kernel is rarely rebuilt.
        if abs(theta - anchor) > 1:
            anchor = theta
            for component in range(component_count):
                for i in range(n):
                    kernel[component, i] = math.exp(-0.5 * (x[i] - anchor - shifts[component]) ** 2)
        total[:] = 0.0
        for component in range(component_count):
            weight = weights[component % size] * math.exp((anchor - theta) * shifts[component])
            for i in range(n):
                total[i] += weight * kernel[component, i]
                table[component, i] = total[i]
        for i in range(n):
            total[i] *= rng.random()
            allocations[i] = 0
        for component in range(component_count - 1):
            for i in range(n):
                allocations[i] += table[component, i] < total[i]
        residual = 0.0
        counts[:] = 1 / size
        for i in range(n):
            residual += x[i] - shifts[allocations[i]]
            counts[allocations[i] - size * (allocations[i] >= size)] += 1
        precision = n + prior_precision
        theta = draws[sweep] = residual / precision + rng.standard_normal() / math.sqrt(precision)
        for g in range(size):
            weights[g] = rng.standard_gamma(counts[g])


def _estimate_initial_centre(x: Floats) -> float:
    """Return the median of the midpoints of opposite quantiles.

    The mean of two distant clusters is far from their centre, and Gibbs would stay there.
    """
    ordered = np.sort(x)
    return float(np.median(ordered + ordered[::-1])) / 2


def sample_centre(
    x: Floats, shifts: Floats, prior_sd: float, schedule: Schedule, rng: Seed = None
) -> CentreFit:
    """Run the Gibbs sampler for a kernel of sd 1, non-negative `shifts` and θ ~ N(0, prior_sd²)."""
    require_at_most(MAX_TABLE_SIZE, x.size * 2 * shifts.size, "observations × shifts")
    rng, signed = np.random.default_rng(rng), np.concatenate([shifts, -shifts], dtype=np.float64)
    draws = np.empty((schedule.chains, schedule.sweeps))
    for chain in schedule.iterate_chains(x.size * signed.size):
        _run_gibbs_chain(x, signed, prior_sd**-2.0, _estimate_initial_centre(x), draws[chain], rng)
    draws = draws[:, schedule.burn_in :]
    return CentreFit(draws.ravel(), schedule.check_convergence(draws))


def fit_centre(
    x: ArrayLike, kernel_sd: float, *, schedule: Schedule = DEFAULT_SCHEDULE, rng: Seed = None
) -> CentreFit:
    """Return the posterior of the centre of symmetric data, with the prior scaled to the data.

    Warns if the data are clearly skewed, since they then have no centre of symmetry.

    Parameters
    ----------
    x
        The observations.
    kernel_sd
        The standard deviation of the narrowest feature of their density. The shifts are half of
        this apart and span the data, up to 250 kernel widths on either side.
    schedule
        The length of the Gibbs run.
    rng
        A generator or seed.

    Returns
    -------
    CentreFit
        The `draws` of the centre, with `rhat` and `interval(level)`.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> x = 70 + rng.choice([-12, 12], 200) + rng.normal(0, 4, 200)
    >>> centre = fit_centre(x, kernel_sd=4, rng=rng).interval()
    >>> round(centre.lower), round(centre.upper)
    (69, 70)
    """
    x = validate_column(x, "x", min_size=3)
    require_positive(kernel_sd=kernel_sd)
    origin = _estimate_initial_centre(x)
    standardised = (x - origin) / kernel_sd
    max_shift = max(4, math.ceil(np.abs(standardised).max()))
    if max_shift > MAX_SHIFT:
        raise ValueError(
            f"x must lie within {MAX_SHIFT} kernel widths of its centre; got {max_shift}: "
            "increase kernel_sd or check for outliers"
        )
    if abs(score := _compute_skewness_score(standardised)) > 3:
        warnings.warn(
            f"x is skewed (z = {score:.1f}), so it has no centre of symmetry", stacklevel=2
        )
    fit = sample_centre(
        standardised, np.arange(2 * max_shift + 1) / 2, max(10, max_shift), schedule, rng
    )
    return CentreFit(origin + kernel_sd * fit.draws, fit.rhat)


def _compute_skewness_score(x: Floats) -> float:
    """Return Σ −tanh of the standardised x, over its standard error under symmetry.

    The third moment would have little power, since a long tail inflates its standard error too.
    """
    standardised = (x - x.mean()) / (x.std() or 1)
    bounded = np.tanh(standardised)
    influence = np.mean(1 - bounded**2) * standardised - bounded
    return float(influence.sum() / (np.linalg.norm(influence) or 1))


def compute_limiting_precision(shift: float, shifts: Floats) -> float:
    """Return the limit of 1/(n × posterior variance) of θ, for data ±shift + N(0, 1).

    The weights of the prior's `shifts` converge to those of the mixture η nearest the truth in
    Kullback-Leibler divergence, here found by EM. The limit is E₀ (−log η)″. If `shift` is one of
    `shifts`, that is the Fisher information.
    """
    noise = np.linspace(-8, 8, 321)
    x, probabilities = shift + noise, softmax(-(noise**2) / 2)  # all integrands are even
    offsets = x[:, np.newaxis] - np.concatenate([shifts, -shifts])
    kernels = softmax(-(offsets**2) / 2, axis=1)
    weights = np.ones(2 * shifts.size)
    for _ in range(_EM_ITERATION_COUNT):
        weights = weights * ((probabilities / (kernels @ weights)) @ kernels)
        weights = (weights + np.roll(weights, shifts.size)) / 2
    responsibilities = kernels * weights / (kernels @ weights)[:, np.newaxis]
    mean, mean_square = ((responsibilities * offsets**power).sum(axis=1) for power in (1, 2))
    return float(probabilities @ (1 - mean_square + mean**2))


def compute_fisher_information(shift: float) -> float:
    """Return I = ∫ η′²/η for the equal mixture η of N(shift, 1) and N(−shift, 1).

    Examples
    --------
    >>> round(compute_fisher_information(2), 5)
    0.72561
    """
    noise, step = np.linspace(-10, 10, 2001, retstep=True)
    x = shift + noise  # the squared score is even, so one component is enough
    score = shift * np.tanh(shift * x) - x
    return float(step * np.exp(-(noise**2) / 2) @ score**2 / math.sqrt(2 * math.pi))
