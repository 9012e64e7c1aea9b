"""The ties in a sample from a Pitman-Yor process: exact draws and exact means."""

import itertools

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaln

from credcov.pitman_yor.species.frequencies import Frequencies
from credcov.pitman_yor.species.posterior import Posterior
from credcov.pitman_yor.species.prediction import compute_expected_new_species
from credcov.pitman_yor.species.sums import Floats

_STICK_CHUNK_SIZE = 128


def draw_counts(
    rng: np.random.Generator, n: int, sigma: float, precision: float
) -> NDArray[np.int64]:
    """Draw the species' counts in n draws, in order of first appearance, in O(K) time.

    The j-th species takes the first observation that is left, and each of the others with
    probability W_j ~ Beta(1 − σ, M + jσ).

    >>> int(draw_counts(np.random.default_rng(0), 10**6, 0.5, 1.0).sum())
    1000000
    """
    counts: list[int] = []
    stick_fractions = itertools.chain.from_iterable(
        rng.beta(1 - sigma, precision + sigma * np.arange(j, j + _STICK_CHUNK_SIZE)).tolist()
        for j in itertools.count(1, _STICK_CHUNK_SIZE)
    )
    while n:
        counts.append(1 + rng.binomial(n - 1, next(stick_fractions)))
        n -= counts[-1]
    return np.array(counts, dtype=np.int64)


def compute_expected_distinct(n: int, sigma: float, precision: float) -> float:
    """Return the mean of K: (M/σ)·((M+σ)^[n]/M^[n] − 1), or Σ_{i<n} M/(M + i) at σ = 0.

    >>> round(compute_expected_distinct(3, 0.0, 1.0), 4)  # 1 + 1/2 + 1/3
    1.8333
    """
    return 1 + compute_expected_new_species(
        Posterior.from_point(Frequencies.from_counts([1]), sigma, precision), n - 1
    )


def compute_expected_frequencies(
    times: ArrayLike, n: int, sigma: float, precision: float
) -> Floats:
    """Return the mean of f_r: C(n, r)·B(r − σ, M + σ + n − r)/B(1 − σ, M + σ).

    >>> compute_expected_frequencies([1, 2, 4], 4, 0.0, 1.0).round(4)  # a permutation's cycles
    array([1.  , 0.5 , 0.25])
    """
    r, shifted = np.asarray(times, dtype=float), precision + sigma
    log_choices = -np.log1p(n) - betaln(r + 1, n - r + 1)
    return np.exp(log_choices + betaln(r - sigma, shifted + (n - r)) - betaln(1 - sigma, shifted))
