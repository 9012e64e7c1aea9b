"""The number of components in a normal mixture (Kleijn 2018, after statement 187).

The number M is uniform on 1 to 4. Given M, the prior is uniform over centres on −4, −3.5, ..., 4
at least 1 apart, and over weights that are positive multiples of 0.1. The components have
variance 1. The posterior is exact for data in 66 bins.
"""

import math
from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from credcov.models.checks import (
    Floats,
    Integers,
    require_positive,
    validate_column,
    validate_counts,
)
from credcov.models.grid import compute_log_sum_exp, normalise_log_weights

MAX_COMPONENT_COUNT = 4
CENTRES = np.linspace(-4, 4, 17)
EDGES = np.linspace(-8, 8, 65)


def enumerate_mixtures(components: int) -> tuple[Integers, Floats]:
    """Return the prior's placements (rows of indices into `CENTRES`) and its rows of weights."""
    placements = np.array(list(combinations(range(CENTRES.size), components)))
    cuts = np.array([(0, *inner, 10) for inner in combinations(range(1, 10), components - 1)])
    return placements[(np.diff(placements) >= 2).all(axis=1)], np.diff(cuts) / 10


def compute_bin_probabilities(means: Floats, sd: float = 1.0) -> Floats:
    """Return the probability of each bin (column) under a normal with each of the means (row)."""
    offsets = (np.concatenate([[-np.inf], EDGES, [np.inf]]) - means[:, np.newaxis]) / sd
    # Survival functions in the upper tail, where differences of the other would cancel.
    return np.where(offsets[:, :-1] < 0, np.diff(ndtr(offsets)), -np.diff(ndtr(-offsets)))


@cache
def _tabulate_log_probabilities(components: int) -> Floats:
    """Return the log probability of each bin (column) in each state (row).

    They are rounded to multiples of 2⁻³², so that sums of counts times them are exact for n up to
    about 500,000. No result then depends on the order in which a matrix product adds.
    """
    placements, weights = enumerate_mixtures(components)
    table = (weights @ compute_bin_probabilities(CENTRES)[placements]).reshape(-1, EDGES.size + 1)
    np.log(table, out=table)
    table -= 2.0**20  # where doubles are 2⁻³² apart
    table += 2.0**20
    return table


def count_by_bin(x: Floats) -> Integers:
    """Return the counts of x in the 64 bins between `EDGES` and in the two tails."""
    return np.bincount(EDGES.searchsorted(x, side="right"), minlength=EDGES.size + 1)


def compute_binned_posterior(counts: ArrayLike) -> Floats:
    """Return the posterior masses of M = 1, ..., 4 for each row of bin counts."""
    counts = validate_counts(counts, "counts")
    evidence = np.empty((len(counts), MAX_COMPONENT_COUNT))
    for m in range(MAX_COMPONENT_COUNT):
        table = _tabulate_log_probabilities(m + 1)
        evidence[:, m] = [
            compute_log_sum_exp(row) - math.log(len(table)) for row in counts @ table.T
        ]
    return np.array([normalise_log_weights(row) for row in evidence])


def compute_limiting_count(probabilities: Floats) -> int:
    """Return the M that the posterior tends to, for data with these bin probabilities.

    It is that of the state nearest in Kullback-Leibler divergence.

    Examples
    --------
    >>> compute_limiting_count(compute_bin_probabilities(np.array([-1.5, 1.5])).mean(axis=0))
    2
    """
    counts = range(1, MAX_COMPONENT_COUNT + 1)
    return max(counts, key=lambda m: (_tabulate_log_probabilities(m) @ probabilities).max())


def component_posterior(x: ArrayLike, sd: float, *, origin: float | None = None) -> Floats:
    """Return the posterior masses of 1, 2, 3 and 4 normal components with a known `sd`.

    This is an exploratory check only. If a centre or weight is off the prior's grid, or a
    component is not normal with this `sd`, the number is overestimated as n grows.

    Parameters
    ----------
    x
        The observations. They must lie within 8 sd of the origin.
    sd
        The standard deviation of each component.
    origin
        The middle of the grid of centres, which extends 4 sd to either side. By default it is
        near the middle of the data's range, with a grid point at their mean.

    Returns
    -------
    numpy.ndarray
        Four masses that add up to 1.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> x = rng.choice([55, 79], 100) + rng.normal(0, 6, 100)
    >>> int(component_posterior(x, sd=6).argmax()) + 1
    2
    """
    x = validate_column(x, "x")
    require_positive(sd=sd)
    if origin is None:
        mean, step = float(x.mean()), sd / 2
        origin = mean + step * round(((x.min() + x.max()) / 2 - mean) / step)
    standardised = (x - origin) / sd
    if not (max_deviation := np.abs(standardised).max()) <= EDGES[-1]:
        raise ValueError(
            f"x must lie within 8 sd of the origin {origin:g}; got {max_deviation:.3g} sd: "
            "check sd and outliers"
        )
    return compute_binned_posterior([count_by_bin(standardised)])[0]
