"""A user's trivial study, scalar and vectorised. t_interval.R is its twin."""

import numpy as np
from scipy.special import stdtrit

from credcov import Interval, plugin


def draw_normal(rng, n):
    return rng.normal(0, 1, n), 0.0


def fit_t(data, level):
    mean = data.mean()
    half_width = stdtrit(len(data) - 1, (1 + level) / 2) * data.std(ddof=1) / np.sqrt(len(data))
    return Interval(mean - half_width, mean + half_width, estimate=mean)


@plugin(vectorized=True)
def draw_normal_vectorized(rng, n, size):
    return rng.normal(0, 1, (size, n)), 0.0


@plugin(vectorized=True)
def fit_t_vectorized(data, level):
    mean, n = data.mean(axis=1), data.shape[1]
    half_width = stdtrit(n - 1, (1 + level) / 2) * data.std(axis=1, ddof=1) / np.sqrt(n)
    return Interval(mean - half_width, mean + half_width, estimate=mean)


def fit_ten_sets(data):
    """Return ten result rows for each replicate."""
    return {f"set{k}": Interval(data[0] - k / 3, data[0] + k / 3, data[0]) for k in range(10)}
