import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from credcov.models import clusters

DATA = np.array([-2.6, -2.1, -1.9, -1.2, 1.4, 1.8, 2.2, 2.9])


def test_state_counts_match_reference():
    states = [len(a) * len(b) for a, b in map(clusters.enumerate_mixtures, (1, 2, 3, 4))]
    assert states == [17, 1080, 16380, 84084]


def test_component_posterior_matches_reference():
    actual = clusters.component_posterior(DATA, sd=1, origin=0)
    assert actual == pytest.approx([0.000038, 0.292362, 0.347528, 0.360073], abs=1e-6)


def test_posterior_odds_match_direct_summation():
    left, centres = np.floor(4 * DATA) / 4, np.arange(-8, 9) / 2
    cell = {c: stats.norm(c).cdf(left + 0.25) - stats.norm(c).cdf(left) for c in centres}
    one = np.mean([cell[c].prod() for c in centres])
    pairs = [(a, b) for a, b in itertools.combinations(centres, 2) if b - a >= 1]
    two = np.mean(
        [(w * cell[a] + (1 - w) * cell[b]).prod() for a, b in pairs for w in np.arange(1, 10) / 10]
    )
    actual = clusters.component_posterior(DATA, sd=1, origin=0)
    assert actual[1] / actual[0] == pytest.approx(two / one)


def test_tail_probabilities_have_small_relative_error():
    below, above = clusters.compute_bin_probabilities(np.array([4.0, -4.0]))
    assert above[::-1] == pytest.approx(below, rel=1e-12, abs=0)
    assert above[-1] == pytest.approx(stats.norm.sf(12), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("mean", "sd", "overestimated"), [(0, 1, False), (0.25, 1, True), (0, 1.3, True)]
)
def test_truth_outside_prior_support_overestimates_component_count(mean, sd, overestimated):
    (probabilities,) = clusters.compute_bin_probabilities(np.array([mean]), sd)
    (mass,) = clusters.compute_binned_posterior([np.round(10**6 * probabilities)])
    assert mass.argmax() + 1 == clusters.compute_limiting_count(probabilities)
    assert (mass[0] < 0.5) == overestimated


def assert_several_clusters(minutes):
    one, two, *_ = clusters.component_posterior(minutes, sd=6)
    assert one < 1e-9 and two > 0.25


def test_posterior_detects_two_rescaled_components():
    rng = np.random.default_rng(1)
    assert_several_clusters(rng.normal(rng.choice([55, 80], 272, p=[0.35, 0.65]), 6).round())


def test_posterior_detects_old_faithful_components(public_data):
    assert_several_clusters(pd.read_csv(public_data / "mixture/faithful.csv")["waiting"])


def test_data_outside_bins_raise_value_error():
    with pytest.raises(ValueError, match="check sd"):
        clusters.component_posterior([0, 100], sd=1)
