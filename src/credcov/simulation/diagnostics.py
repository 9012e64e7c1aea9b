"""Rank-normalised split R-hat and effective sample sizes (Vehtari et al., 2021).

The values equal those of arviz-stats, but all elements of a fit are computed at once.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
lazy from scipy import fft, special

MIN_CHAIN_LENGTH = 4
TAIL_PROBABILITIES = (0.05, 0.95)
_CHUNK_SIZE = 2**18  # draws, summed over elements; bounds the memory of the transforms


class Diagnostics(NamedTuple):
    """One value per element."""

    r_hat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray


def compute_diagnostics(chains: np.ndarray) -> Diagnostics:
    """Return the diagnostics of finite `chains`, of shape (elements, chains, draws).

    R-hat is NaN for a constant element. For one chain, it compares the two halves.
    """
    step = max(1, _CHUNK_SIZE // chains[0].size)
    chunks = [_diagnose_chunk(chains[i : i + step]) for i in range(0, len(chains), step)]
    return Diagnostics(*np.concatenate(chunks, axis=1))


def detect_autocorrelation(draws: np.ndarray) -> np.ndarray:
    """Test each row of `draws` for a lag-1 rank correlation above three standard errors."""
    scores = _compute_normal_scores(draws)
    scores -= scores.mean(axis=1, keepdims=True)
    covariance = np.vecdot(scores[:, 1:], scores[:, :-1])
    is_constant = np.ptp(draws, axis=1) == 0
    return ~is_constant & (covariance > 3 / np.sqrt(draws.shape[1]) * np.vecdot(scores, scores))


def _diagnose_chunk(chains: np.ndarray) -> np.ndarray:
    half_length = chains.shape[2] // 2
    halves = np.concatenate([chains[..., :half_length], chains[..., -half_length:]], axis=1)
    scores = _compute_normal_scores(halves)
    middle = halves[0].size // 2
    folded = np.abs(halves - _take_order_statistics(halves, [middle - 1, middle]).mean(axis=0))
    r_hat = np.fmax(_compute_r_hat(scores), _compute_r_hat(_compute_normal_scores(folded)))
    tail_indices = [int(probability * (chains[0].size - 1)) for probability in TAIL_PROBABILITIES]
    quantiles = _take_order_statistics(chains, tail_indices)
    ess = _compute_ess(np.concatenate([scores, *(halves <= quantiles)])).reshape(3, -1)
    return np.array([r_hat, ess[0], np.minimum(ess[1], ess[2])])


def _take_order_statistics(chains: np.ndarray, indices: list[int]) -> np.ndarray:
    """Return an array of shape (indices, elements, 1, 1). Sorting is faster than `np.quantile`."""
    return np.sort(chains.reshape(len(chains), -1)).T[indices, :, None, None]


def _compute_normal_scores(values: np.ndarray) -> np.ndarray:
    """Replace each element's values by the normal quantiles of their average ranks."""
    rows = values.reshape(len(values), -1)
    draw_count = rows.shape[1]
    order = (np.argsort(rows) + draw_count * np.arange(len(rows))[:, None]).ravel()
    ordered = rows.ravel()[order]
    starts_run = np.ones(rows.size + 1, dtype=bool)
    starts_run[1:-1] = ordered[1:] != ordered[:-1]
    starts_run[::draw_count] = True
    boundaries = np.flatnonzero(starts_run)
    lengths = np.diff(boundaries)
    doubled_ranks = 2 * (boundaries[:-1] % draw_count) + lengths - 1
    scores = np.empty(rows.size)
    scores[order] = np.repeat(_tabulate_normal_scores(draw_count)[doubled_ranks], lengths)
    return scores.reshape(values.shape)


@lru_cache(maxsize=4)
def _tabulate_normal_scores(draw_count: int) -> np.ndarray:
    """Return Blom's scores of the ranks 1, 1.5, ..., `draw_count`."""
    ranks = 1 + np.arange(2 * draw_count - 1) / 2
    return special.ndtri((ranks - 3 / 8) / (draw_count + 1 / 4))


def _compute_r_hat(chains: np.ndarray) -> np.ndarray:
    length = chains.shape[2]
    between = chains.mean(axis=2).var(axis=1, ddof=1)
    within = chains.var(axis=2, ddof=1).mean(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(between / within + (length - 1) / length)


def _compute_ess(chains: np.ndarray) -> np.ndarray:
    """Return effective sample sizes by Geyer's initial monotone sequence."""
    element_count, chain_count, length = chains.shape
    draw_count = chain_count * length
    means = chains.mean(axis=2, keepdims=True)
    padded_length = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(chains - means, padded_length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    autocovariance = fft.irfft(power, padded_length)[:, :length] / length
    within = autocovariance[:, :1] * length / (length - 1)
    variance = autocovariance[:, :1] + means.var(axis=1, ddof=1)
    is_constant = variance[:, 0] == 0
    variance[is_constant] = 1
    correlation = 1 - (within - autocovariance) / variance
    correlation[:, 0] = 1

    pair_count = max(1, (length - 1) // 2)
    even, odd = correlation[:, : 2 * pair_count : 2], correlation[:, 1 : 2 * pair_count : 2]
    pairs = even + odd
    is_summed = np.logical_and.accumulate(pairs > 0, axis=1)
    is_summed[:, -1] = False
    pair_sum = np.sum(np.minimum.accumulate(pairs, axis=1), axis=1, where=is_summed)
    last = np.arange(element_count), is_summed.sum(axis=1)
    remainder = np.where((even[last] > 0) | (pairs[last] >= 0), even[last], 0)
    autocorrelation_time = np.maximum(2 * pair_sum - 1 + remainder, 1 / np.log10(draw_count))
    return np.where(is_constant, draw_count, draw_count / autocorrelation_time)
