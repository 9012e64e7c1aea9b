"""A test of the Pitman-Yor process against a sample's frequencies of frequencies."""

import numpy as np
from scipy.special import chdtrc

from credcov.pitman_yor.species.frequencies import Frequencies
from credcov.pitman_yor.species.likelihood import Fit
from credcov.pitman_yor.species.prior import compute_expected_distinct, compute_expected_frequencies

MISFIT_P_VALUE = 0.01
_MIN_EXPECTED_COUNT = 5
_MAX_FREQUENCY = 1024


def compute_fit_p_value(sample: Frequencies, fit: Fit) -> float | None:
    """Return the p-value of Pearson's test, or None if there are too few species for three cells.

    The cells are the species seen 1, 2, 3 to 4, 5 to 8, … times, merged until each expects five.
    The number of species and the fit of σ each take one degree of freedom.
    """
    n, distinct = sample.n, sample.distinct
    times = np.arange(1, min(n, _MAX_FREQUENCY) + 1)
    means = compute_expected_frequencies(times, n, fit.sigma, fit.precision)
    cumulative = distinct * means.cumsum() / compute_expected_distinct(n, fit.sigma, fit.precision)
    edges, expected = [0], [0.0]
    for edge in 2 ** np.arange(times.size.bit_length()):
        total = cumulative[edge - 1]
        if min(total - expected[-1], distinct - total) >= _MIN_EXPECTED_COUNT:
            edges.append(int(edge))
            expected.append(total)
    if len(edges) < 3:
        return None
    observed = np.bincount(np.searchsorted(edges[1:], sample.frequency), sample.species, len(edges))
    counts = np.diff([*expected, distinct])
    return float(chdtrc(len(edges) - 2, np.sum((observed - counts) ** 2 / counts)))
