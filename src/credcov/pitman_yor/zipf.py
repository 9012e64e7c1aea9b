"""Exact samples from Zipf's law, drawn as counts and with the support untruncated."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import zeta

from credcov.pitman_yor.sample import Sample

_MAX_EXACT_INTEGER = 2.0**53


def draw_zipf(rng: np.random.Generator, n: int, exponent: float) -> Sample:
    """Draw `n` observations from P{k} = k^-exponent / ζ(exponent), k = 1, 2, ...

    One multinomial gives the counts of the frequent atoms, and the other observations are drawn
    singly. Time and memory are proportional to the number of distinct values, not to `n`.

    Examples
    --------
    >>> draw_zipf(np.random.default_rng(0), 10**9, 2.0).n
    1000000000
    """
    if not exponent > 1:
        raise ValueError(f"exponent must be above 1; got {exponent}")
    probabilities = _compute_multinomial_probabilities(n, exponent)
    counts = rng.multinomial(n, probabilities)
    tail_count, counts[0] = counts[0], 0
    observed_atoms = counts.nonzero()[0]  # index k holds atom k
    if tail_count == 0:
        return Sample(observed_atoms.astype(np.float64), counts[observed_atoms])

    tail = _draw_tail(rng, tail_count, probabilities.size, exponent)
    tail.sort()
    # Equal doubles beyond 2^53 come from rounding or overflow: true ties there are far too rare.
    is_new = np.ones(tail_count + 1, dtype=np.bool_)
    is_new[1:-1] = (tail[1:] != tail[:-1]) | (tail[1:] > _MAX_EXACT_INTEGER)
    starts = is_new.nonzero()[0]
    return Sample(
        np.concatenate((observed_atoms, tail[starts[:-1]])),
        np.concatenate((counts[observed_atoms], starts[1:] - starts[:-1])),
    )


@lru_cache(maxsize=8)
def _compute_multinomial_probabilities(n: int, exponent: float) -> NDArray[np.float64]:
    """Return the mass beyond atom J, then those of atoms 1 to J. Atom J is expected about twice."""
    normaliser = zeta(exponent)
    head_size = 32 + math.ceil((n / (2 * normaliser)) ** (1 / exponent))
    masses = np.arange(1.0, head_size + 1) ** -exponent
    return np.concatenate(([zeta(exponent, head_size + 1)], masses)) / normaliser


def _draw_tail(
    rng: np.random.Generator, size: int, first: int, exponent: float
) -> NDArray[np.float64]:
    """Draw from Zipf's law given k >= first, by rejection from the floor of a Pareto variable."""
    pareto_index = exponent - 1
    with np.errstate(over="ignore"):
        values = np.floor(first * np.exp(rng.standard_exponential(size) / pareto_index))
    # The proposal's mass over the target's is k(1 - (1 + 1/k)^-index), which rises to a limit.
    k = np.minimum(values, _MAX_EXACT_INTEGER)
    excess = k * -np.expm1(-pareto_index * np.log1p(1 / k))
    min_excess = first * -math.expm1(-pareto_index * math.log1p(1 / first))
    rejected = (rng.random(size) * excess > min_excess).nonzero()[0]
    if rejected.size:
        values[rejected] = _draw_tail(rng, rejected.size, first, exponent)
    return values
