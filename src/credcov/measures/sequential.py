"""A test and limits for a proportion that hold however the number of trials was chosen.

For h hits in R trials, 1 / ((R + 1) Binomial(h; R, p)) is the likelihood ratio of a uniform
mixture against p, and so a martingale with mean 1 under p. By Ville's inequality, it ever reaches
1/ε with probability at most ε.
"""

import numpy as np
lazy from scipy.optimize.elementwise import find_root
lazy from scipy.special import betaln, xlog1py, xlogy

ERROR_RATE = 0.05  # the probability that the limits ever exclude the true proportion


def compute_sequential_p_values(
    hit_counts: np.ndarray, trial_counts: np.ndarray, proportions: np.ndarray | float
) -> np.ndarray:
    """Return p-values for the null `proportions` that are valid under any stopping rule."""
    miss_counts = trial_counts - hit_counts
    log_likelihoods = xlogy(hit_counts, proportions) + xlog1py(
        miss_counts, np.negative(proportions)
    )
    return np.exp(np.minimum(log_likelihoods - betaln(hit_counts + 1, miss_counts + 1), 0))


def compute_sequential_limits(
    hit_counts: np.ndarray, trial_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the 95% limits: the proportions whose sequential p-value exceeds `ERROR_RATE`.

    Examples
    --------
    >>> np.round(compute_sequential_limits(np.array(950), np.array(1000)), 5)
    array([0.91983, 0.97176])
    """
    return (
        _compute_lower_limits(hit_counts, trial_counts),
        1 - _compute_lower_limits(trial_counts - hit_counts, trial_counts),
    )


def _compute_lower_limits(hit_counts: np.ndarray, trial_counts: np.ndarray) -> np.ndarray:
    def compute_excess(proportions: np.ndarray, hits: np.ndarray, trials: np.ndarray) -> np.ndarray:
        return compute_sequential_p_values(hits, trials, proportions) - ERROR_RATE

    bracket = (0.0, hit_counts / trial_counts)
    roots = find_root(compute_excess, bracket, args=(hit_counts, trial_counts))
    return np.where(hit_counts == 0, 0.0, roots.x)
