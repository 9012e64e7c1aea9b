import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from credcov.models.markov import (
    binned_transitions,
    compute_pair_probabilities,
    estimate_hypothesis_mass,
    fit_test,
    transitions,
)

STICKY = [[0.7, 0.3], [0.3, 0.7]]
COUNTS = np.array([[35, 15], [15, 35]])


def compute_standard_error(proportion, draws):
    return math.sqrt(proportion * (1 - proportion) / draws)


def integrate_two_state_mass(counts):
    """By quadrature over a = P(0 → 1); for each a, the b = P(1 → 0) that fit form an interval."""
    a = (np.arange(20_000) + 0.5) / 20_000
    # J(0, 1) = ab/(a + b), J(0, 0) = (1 − a)b/(a + b) and J(1, 1) = a(1 − b)/(a + b), solved for b.
    with np.errstate(divide="ignore"):
        moving = [j * a / np.maximum(a - j, 0) for j in (0.1, 0.2)]
        first = [j * a / np.maximum(1 - a - j, 0) for j in (0.3, 0.4)]
    second = [a * (1 - j) / (a + j) for j in (0.4, 0.3)]
    lowest, highest = np.clip([moving, first, second], 0, 1).transpose(1, 0, 2)
    (stay, leave), (back, remain) = counts + 1
    cdf = special.betainc(back, remain, [lowest.max(axis=0), highest.min(axis=0)])
    density = a ** (leave - 1) * (1 - a) ** (stay - 1)
    return np.average(np.maximum(cdf[1] - cdf[0], 0), weights=density)


@pytest.mark.slow
def test_two_states_match_quadrature():
    prior, mass = integrate_two_state_mass(0 * COUNTS), integrate_two_state_mass(COUNTS)
    assert (prior, mass) == (pytest.approx(0.01204, abs=1e-5), pytest.approx(0.3300, abs=1e-4))
    assert mass / (1 - mass) * (1 - prior) / prior == pytest.approx(40.4, abs=0.1)
    actual = fit_test(COUNTS, STICKY, 0.05, draws=10**6, rng=1)
    assert actual.prior_mass == pytest.approx(
        prior, abs=4 * compute_standard_error(prior, 2 * 10**6)
    )
    assert actual.mass == pytest.approx(mass, abs=4 * compute_standard_error(mass, 10**6))
    assert actual.bayes_factor == pytest.approx(
        40.4, rel=4 * compute_standard_error(prior, 2 * 10**6) / prior
    )


def test_four_states_match_powers_of_sampled_matrices():
    rng, draws = np.random.default_rng(1), 20_000
    counts = rng.integers(0, 30, (4, 4))
    hypothesis = counts / counts.sum(axis=1, keepdims=True)
    matrices = np.stack([rng.dirichlet(1 + row, draws) for row in counts], axis=1)
    pairs, target = (
        np.linalg.matrix_power(p, 64)[..., 0, :, None] * p for p in (matrices, hypothesis)
    )
    proportion = np.mean(np.abs(pairs - target).max(axis=(1, 2)) < 0.04)
    actual = estimate_hypothesis_mass(counts, hypothesis, 0.04, draws, rng=rng)
    assert 0.2 < proportion < 0.8
    assert actual == pytest.approx(
        proportion, abs=4 * compute_standard_error(proportion, draws / 2)
    )


@given(st.integers(2, 8), st.integers(0, 999))
def test_pair_probabilities_are_stationary(states, seed):
    matrix = np.random.default_rng(seed).dirichlet(np.ones(states), states)
    pairs = compute_pair_probabilities(matrix)
    assert pairs.sum() == pytest.approx(1)
    assert pairs == pytest.approx(pairs.sum(axis=0)[:, None] * matrix)


def test_mass_of_zero_or_one_bounds_bayes_factor():
    settings = {"draws": 1000, "prior_mass": 0.012, "rng": 1}
    accepted = fit_test(1000 * COUNTS, STICKY, 0.05, **settings)
    rejected = fit_test(1000 * COUNTS[::-1], STICKY, 0.05, **settings)
    assert (accepted.mass, accepted.bound, rejected.mass, rejected.bound) == (
        1,
        "lower",
        0,
        "upper",
    )
    # The rule of three: no event in 1000 draws bounds its probability by about 3/1000.
    assert rejected.bayes_factor == pytest.approx(0.003 * 0.988 / 0.012, rel=0.01)
    assert accepted.bayes_factor == pytest.approx(0.988 / 0.012 / 0.003, rel=0.01)


def test_transitions_keep_order_and_unobserved_states():
    actual = transitions(pd.Series(["b", "a", "a"], index=[7, 8, 9]), states=["b", "c", "a"])
    assert actual.counts.tolist() == [[0, 0, 1], [0, 0, 0], [0, 0, 1]]


def test_bins_are_closed_on_the_left():
    actual = binned_transitions([-3, 0, 5, 4.9], edges=[0, 5])
    assert actual.counts.tolist() == [[0, 1, 0], [0, 0, 1], [0, 1, 0]]


def assert_days_are_dependent(days):
    counts = transitions(days).counts
    fitted = counts / counts.sum(axis=1, keepdims=True)
    independent = np.tile(counts.sum(axis=0) / counts.sum(), (3, 1))
    assert fit_test(counts, fitted, 0.05, rng=1).bayes_factor > 1000
    assert fit_test(counts, independent, 0.05, rng=1).mass < 0.05


@pytest.mark.slow
def test_persistent_chain_rejects_independence():
    rng = np.random.default_rng(1)
    spells = rng.choice(["dry", "showers", "wet"], 800, p=[0.5, 0.3, 0.2])
    assert_days_are_dependent(np.repeat(spells, rng.geometric(0.6, 800)))


def test_alofi_rainfall_rejects_independence(public_data):
    days = pd.read_csv(public_data / "chains/alofi_rain.csv")["rain"]
    states, counts = transitions(days)
    assert states == ["0", "1-5", "6+"]
    assert counts.tolist() == [[362, 126, 60], [136, 90, 68], [50, 79, 124]]
    assert_days_are_dependent(days)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: transitions(["a", None]), "missing"),
        (lambda: transitions(pd.Series(["a", None])), "missing"),
        (lambda: transitions(["a", "b"], states=["a"]), "'b', which is not among"),
        (lambda: binned_transitions([1, 2], edges=[2, 1]), "edges must increase"),
        (lambda: transitions(np.arange(100)), "supported"),
        (lambda: fit_test(COUNTS, [[0.5, 0.4], [0.5, 0.5]], 0.1), "add up to 1"),
        (lambda: fit_test(COUNTS, np.eye(2), 0.1), "more than one stationary distribution"),
        (lambda: fit_test(np.ones((3, 3)), STICKY, 0.1), "shape"),
        (lambda: fit_test(COUNTS, STICKY, 0.05, draws=500, prior_mass=0.01), "1000 draws"),
        (lambda: fit_test(COUNTS, STICKY, 1e-5), "change the tolerance"),
    ],
)
def test_invalid_input_raises_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()
