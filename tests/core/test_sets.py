import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from credcov import Ball, Band, FiniteSet, Interval, simulate

NUMBERS = st.integers(-20, 20).map(lambda k: k / 4)


def score_set(result, true_value):
    """Return the non-null columns of the one row that `result` gives."""
    truths = {"fixed": lambda rng, n: (None, true_value)}
    study = simulate(truths, {"fixed": lambda data: result}, n=1, replicates=1)
    return study.replicates().iloc[0].dropna().to_dict()


@given(NUMBERS, NUMBERS, NUMBERS)
def test_an_interval_covers_exactly_when_it_needs_no_inflation(a, b, truth):
    interval = Interval(min(a, b), max(a, b))
    row = score_set(interval, truth)
    assert row["covered"] == interval.contains(truth) == (row["inflation_needed"] <= 1)
    assert (row["size"], row["error"]) == (abs(a - b), abs((a + b) / 2 - truth))


def test_a_half_line():
    row = score_set(Interval(1, math.inf, estimate=2), 5)
    assert (row["covered"], row["size"], row["error"]) == (1, math.inf, 3)


@pytest.mark.parametrize(("metric", "error"), [("euclidean", 5), ("l2", 12.5**0.5), ("sup", 4)])
def test_a_ball_is_closed_and_evaluates_a_true_function(metric, error):
    row = score_set(Ball([0, 0], error, metric, points=np.array([3, 4])), np.negative)
    assert (row["covered"], row["error"], row["set"]) == (1, error, "ball")
    assert "true_value" not in row


def test_a_band_must_hold_at_every_point():
    band = Band(np.array([0, 1, 2]), [-1, -1, -1], [1, 1, 3], centre=[0, 0, 0])
    assert score_set(band, lambda x: x)["covered"] == 1
    missed = score_set(band, np.square)
    assert (missed["covered"], missed["error"]) == (0, 4)
    assert (missed["size"], missed["inflation_needed"]) == pytest.approx((8 / 3, 4 / 3))


def test_arrays_are_not_broadcast_against_each_other():
    assert Ball(np.zeros((4, 1)), 2).error(np.ones(4)) == 2
    with pytest.raises(ValueError, match="shapes"):
        Ball(np.zeros((4, 2)), 2).error(np.ones(2))


def test_finite_sets_and_users_own_sets():
    class Evens:
        size = 7

        def contains(self, truth):
            return truth % 2 == 0

    row = score_set(FiniteSet(np.array([2, 3]), mass=0.9), 3)
    assert (row["covered"], row["size"], row["set"]) == (1, 2, "finite_set")
    assert [score_set({"own": Evens()}, truth)["covered"] for truth in (2, 3)] == [1, 0]


def test_a_ball_pairs_pandas_values_by_label_and_never_skips_one():
    centre = pd.Series({"a": 0.0, "b": 4.0})
    assert Ball(centre, 1).error(pd.Series({"b": 0.0, "a": 3.0})) == 5
    assert not Ball(centre.replace(0, np.nan), 1).contains(np.array([0, 4]))
    with pytest.raises(ValueError, match="different labels"):
        Ball(centre, 1).contains(pd.Series([99.0, 99.0]))


@pytest.mark.filterwarnings("error")
def test_a_band_may_say_nothing_at_a_point():
    band = Band([0, 1], [-np.inf, 0], [np.inf, 2])
    assert band.contains([99, 1.5]) and not band.contains([0, 3])
    assert band.error([99, 1.5]) == band.inflation_needed([99, 1.5]) == 0.5
