"""Minimal-order sets, enlargement, grids, total variation and split R-hat."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from credcov.models.chains import Schedule, split_rhat
from credcov.models.credible import (
    compute_equal_tailed_interval,
    credible_ball,
    euclidean,
    minimal_order_set,
    supremum,
)
from credcov.models.grid import (
    GridPosterior,
    compute_log_sum_exp,
    compute_midpoints,
    normalise_log_weights,
    total_variation,
)

levels = st.floats(0.01, 0.99)
seeds = st.integers(0, 2**32)


@given(st.lists(st.integers(0, 4), min_size=1, max_size=7).filter(any), levels, seeds)
def test_minimal_order_set_matches_exhaustive_search(weights, level, seed):
    mass = np.array(weights) / sum(weights)
    members, attained, mode = minimal_order_set(mass, level, rng=seed)
    best = [max(map(sum, itertools.combinations(mass, k))) for k in range(mass.size + 1)]
    assert best[members.size - 1] < level <= attained + 1e-9
    assert attained == pytest.approx(mass[members].sum()) == best[members.size]
    assert mode in members and mass[mode] == mass.max()


def test_ties_within_rounding_error_are_broken_uniformly():
    mass = np.array([0.1 + 0.2, 0.3, 0.3, 0.1])
    assert mass[0] > mass[1]
    rng = np.random.default_rng(1)
    sets = [minimal_order_set(mass, 0.6, rng=rng) for _ in range(1500)]
    excluded_counts = np.bincount([3 - actual.members.sum() for actual in sets], minlength=3)
    modes = np.bincount([actual.mode for actual in sets], minlength=3)
    assert np.abs(np.array([excluded_counts, modes]) - 500).max() < 4 * math.sqrt(1500 * 2 / 9)


@given(seeds, levels, st.sampled_from([euclidean, supremum]))
def test_credible_ball_has_minimal_radius(seed, level, metric):
    draws = np.random.default_rng(seed).normal(size=(37, 3))
    ball = credible_ball(draws, metric, level)
    distances = np.linalg.norm(draws - draws.mean(axis=0), 2 if metric is euclidean else np.inf, 1)
    assert np.mean(distances < ball.radius) < level <= ball.mass
    assert ball.mass == np.mean([ball.contains(draw) for draw in draws])


@given(seeds, st.floats(0, 3))
def test_enlarged_ball_contains_points_within_rate_of_credible_ball(seed, rate):
    """The step behind Theorem 131, under a metric of the user's."""

    def compute_manhattan_distance(points, point):
        return np.abs(points - point).sum(axis=1)

    draws, truths = np.random.default_rng(seed).normal(size=(2, 40, 2))
    ball = credible_ball(draws, compute_manhattan_distance, 0.5)
    inside = draws[[ball.contains(draw) for draw in draws]]
    for truth in 2 * truths:
        actual = ball.enlarged(by=rate).contains(truth)
        assert actual == (np.abs(truth - ball.centre).sum() <= ball.radius + rate)
        assert actual or compute_manhattan_distance(inside, truth).min() > rate


def test_nonuniform_grid_matches_gamma_posterior():
    edges, distribution = 30 * np.linspace(0, 1, 3001) ** 2, stats.gamma(3)
    posterior = GridPosterior.from_log_density(
        edges, distribution.logpdf(compute_midpoints(edges)) - 1e4
    )
    interval = posterior.interval(0.9)
    assert (interval.lower, interval.upper) == pytest.approx(distribution.interval(0.9), rel=1e-4)
    assert posterior.mean == pytest.approx(3, rel=1e-5)
    assert posterior.density == pytest.approx(distribution.pdf(compute_midpoints(edges)), rel=1e-5)


@given(st.lists(st.floats(-1e4, 1e4), min_size=1, max_size=9).map(np.array))
def test_log_weights_of_any_size_are_normalised(log_weight):
    assert normalise_log_weights(log_weight) == pytest.approx(special.softmax(log_weight))
    assert compute_log_sum_exp(log_weight) == pytest.approx(special.logsumexp(log_weight))


def test_total_variation_matches_normal_closed_form():
    edges = np.linspace(-10, 10, 2001)
    actual = total_variation(np.diff(special.ndtr(edges)), np.diff(special.ndtr(edges - 1)))
    assert actual == pytest.approx(2 * special.ndtr(0.5) - 1)


def test_split_rhat_matches_worked_example():
    # The halves have means 1, 5, 2 and 2, of variance 3, and variances 2, 2, 2 and 2.
    assert split_rhat([[0, 2, 99, 4, 6], [1, 3, 99, 3, 1]]) == pytest.approx(math.sqrt(1 / 2 + 1.5))


def test_split_rhat_detects_drift_in_any_parameter():
    draws = np.random.default_rng(1).normal(1e9, 1, (4, 1000, 2))
    assert split_rhat(draws) == pytest.approx(1, abs=0.005)
    draws[..., 1] += np.linspace(0, 2, 1000)  # every chain alike, so only splitting shows it
    assert split_rhat(draws) > 1.1


def test_split_rhat_handles_constant_chains():
    assert split_rhat(np.full((2, 10), 0.1)) == 1
    with pytest.warns(UserWarning, match="not converged"):
        assert Schedule().check_convergence([[1] * 4, [2] * 4]) == math.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: minimal_order_set([0.5, 0.4]), "add up to 1"),
        (lambda: minimal_order_set([1.5, -0.5]), "non-negative"),
        (lambda: minimal_order_set([1], level=95), "level must lie"),
        (lambda: compute_equal_tailed_interval([1, 2, math.nan]), r"draws\[2\] is missing"),
        (lambda: compute_equal_tailed_interval(["1", "two"]), "array of numbers"),
        (lambda: credible_ball([]), "at least one"),
        (lambda: credible_ball([[1, 2]], lambda rows, point: 1.0), "one distance per draw"),
        (lambda: credible_ball([[1, 2]]).contains([1]), "shape"),
        (lambda: credible_ball([[1, 2]]).enlarged(-1), "must not be negative"),
        (lambda: total_variation([1], [0.5, 0.5]), "cells"),
        (lambda: normalise_log_weights(np.array([-np.inf])), "cannot normalise"),
        (lambda: GridPosterior.from_log_density(np.array([1, 0]), np.zeros(1)), "must increase"),
        (lambda: split_rhat([1, 2, 3, 4]), "for each chain"),
        (lambda: Schedule(sweeps=1000), "burn_in must leave"),
        (lambda: Schedule(chains=0), "at least 1"),
        (lambda: Schedule(sweeps=10**9), "supported"),
    ],
)
def test_invalid_input_raises_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()
