"""A truth and two methods. Other keys in study.yaml arrive as keyword arguments."""

import numpy as np
from scipy.special import stdtrit

from credcov import Interval


def draw_lognormal(rng, n, sigma):
    """Return the data and the true value: here, the mean."""
    return rng.lognormal(0, sigma, n), np.exp(sigma**2 / 2)


def fit_t_interval(data, level):
    """Student's interval. A method gets `rng` and `level` if it asks for them by name."""
    mean, se = compute_mean_and_se(data)
    half_width = stdtrit(len(data) - 1, (1 + level) / 2) * se
    return Interval(mean - half_width, mean + half_width, estimate=mean, se=se)


def fit_bootstrap_t(data, rng, level, resamples=999):
    """The studentised bootstrap, with the ratio of its half-widths as an extra output."""
    mean, se = compute_mean_and_se(data)
    means, ses = compute_mean_and_se(rng.choice(data, (resamples, len(data))))
    low, high = np.quantile((means - mean) / ses, [(1 - level) / 2, (1 + level) / 2])
    return Interval(mean - high * se, mean - low * se, estimate=mean, se=se, asymmetry=-low / high)


def compute_mean_and_se(samples):
    return samples.mean(axis=-1), samples.std(axis=-1, ddof=1) / np.sqrt(samples.shape[-1])
