"""The exact rank test against reference values and enumeration."""

import itertools

import numpy as np
import pytest
from scipy import stats

from credcov.measures.rank_test import compute_gamma, compute_p_value, compute_rank_band


@pytest.mark.parametrize(
    ("rank_count", "max_rank", "expected"),
    [
        (50, 49, 0.951397),
        (100, 19, 0.952359),
        (100, 99, 0.950533),
        (250, 99, 0.950908),
        (1000, 99, 0.950061),
    ],
)
def test_band_has_the_reference_probability(rank_count, max_rank, expected):
    assert compute_rank_band(rank_count, max_rank).probability == pytest.approx(expected, abs=5e-7)


def test_band_has_the_reference_limits():
    band = compute_rank_band(100, 99)
    assert band.lower[[9, 49, 89]].tolist() == [3, 36, 81]
    assert band.upper[[9, 49, 89]].tolist() == [19, 64, 97]


def test_gamma_has_the_reference_value():
    ranks = np.array([0, 0, 1, 1, 2, 3, 5, 8, 9, 9])
    assert compute_gamma(ranks, 9) == pytest.approx(0.2417477632, abs=1e-10)


@pytest.mark.parametrize(("rank_count", "max_rank"), [(1, 3), (7, 1), (9, 2), (6, 4)])
def test_p_value_equals_enumeration(rank_count, max_rank):
    samples = np.array([*itertools.combinations_with_replacement(range(max_rank + 1), rank_count)])
    frequencies = [np.bincount(sample, minlength=max_rank + 1) for sample in samples]
    uniform = np.full(max_rank + 1, 1 / (max_rank + 1))
    probabilities = stats.multinomial.pmf(frequencies, rank_count, uniform)
    gammas = np.array([compute_gamma(sample, max_rank) for sample in samples])
    for gamma in np.unique(gammas):
        expected = probabilities[gammas <= gamma * (1 + 1e-12)].sum()
        assert compute_p_value(gamma, rank_count, max_rank) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("gamma", [1e-3, 1e-8, 1e-14])
def test_small_p_values_of_a_large_study_lie_within_the_union_bounds(gamma):
    assert gamma < compute_p_value(gamma, 100_000, 99) < 99 * gamma


def test_extreme_ranks_have_a_negligible_p_value():
    assert compute_p_value(compute_gamma(np.zeros(5000), 99), 5000, 99) < 1e-100
