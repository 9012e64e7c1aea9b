"""A Bayes-factor test of fit for a Markov chain (Kleijn 2018, statements 119 to 123).

A stationary chain with transition matrix P and distribution π has pair probabilities
J(k, l) = π(k)P(k, l). The hypothesis is max |J − J₀| < ε. The rows of P have independent uniform
priors.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
lazy from tqdm import tqdm

from credcov.models.checks import (
    Floats,
    Integers,
    Seed,
    encode_labels,
    require_at_most,
    require_positive,
    require_probability,
    validate_column,
    validate_counts,
    validate_numbers,
)

MAX_STATE_COUNT = 20
MAX_DRAW_COUNT = 10**8
_DRAW_CHUNK_SIZE = 100_000  # draws between updates of the progress bar


class Transitions(NamedTuple):
    """`counts[k, l]` steps went from `states[k]` to `states[l]`."""

    states: list
    counts: Integers


class FitTest(NamedTuple):
    """The posterior and prior masses of the hypothesis, and the ratio of their odds.

    If none or all of the posterior draws fit, `bayes_factor` is a one-sided 95% Monte Carlo
    bound, and `bound` says which.
    """

    mass: float
    prior_mass: float
    bayes_factor: float
    bound: Literal["upper", "lower"] | None


def count_pairs(codes: Integers, states: int) -> Integers:
    """Return the transition counts of a path on 0, ..., states − 1."""
    require_at_most(MAX_STATE_COUNT, states, "states")
    pairs = np.bincount(codes[:-1] * states + codes[1:], minlength=states**2)
    return pairs.reshape(states, states)


def transitions(sequence: ArrayLike, states: Sequence | None = None) -> Transitions:
    """Count the transitions between `states`, by default the sorted labels in `sequence`.

    Parameters
    ----------
    sequence
        The observed path, as labels.
    states
        The labels in the order of the rows and columns. They may include unobserved ones.

    Returns
    -------
    Transitions
        The `states` and the matrix `counts`.

    Examples
    --------
    >>> transitions(["dry", "dry", "wet", "dry"]).counts
    array([[1, 1],
           [1, 0]])
    """
    observed_states, codes = encode_labels(sequence, "sequence")
    if codes.size < 2:
        raise ValueError(f"sequence needs at least 2 values, but has {codes.size}")
    states = observed_states if states is None else list(states)
    code_by_state = {state: code for code, state in enumerate(states)}
    if len(code_by_state) < len(states):
        raise ValueError("states must list each state once")
    if unknown := [label for label in observed_states if label not in code_by_state]:
        raise ValueError(f"sequence contains {unknown[0]!r}, which is not among the states")
    recoded = np.array([code_by_state[label] for label in observed_states], dtype=np.int64)[codes]
    return Transitions(states, count_pairs(recoded, len(states)))


def binned_transitions(series: ArrayLike, edges: ArrayLike) -> Transitions:
    """Count the transitions between the bins (−∞, e₁), [e₁, e₂), ..., [e_k, ∞) of a series.

    A binned Markov process need not be a Markov chain, which the test assumes.

    Parameters
    ----------
    series
        The observed path, as numbers.
    edges
        The increasing limits e₁, ..., e_k of the bins.

    Returns
    -------
    Transitions
        The `states` and the matrix `counts`.

    Examples
    --------
    >>> binned_transitions([0.0, 7.5, 2.0, 0.5], edges=[1]).counts
    array([[0, 1],
           [1, 1]])
    """
    edges = validate_column(edges, "edges")
    if (np.diff(edges) <= 0).any():
        raise ValueError("edges must increase")
    codes = np.digitize(validate_column(series, "series", min_size=2), edges)
    return Transitions(list(range(edges.size + 1)), count_pairs(codes, edges.size + 1))


def compute_pair_probabilities(matrix: ArrayLike) -> Floats:
    """Return J(k, l) = π(k)P(k, l) for a transition matrix P with one stationary distribution π."""
    matrix = validate_numbers(matrix, "the transition matrix")
    if matrix.ndim != 2 or not 2 <= len(matrix) == matrix.shape[1]:
        raise ValueError("a transition matrix must be square, with at least 2 states")
    require_at_most(MAX_STATE_COUNT, len(matrix), "states")
    if not ((matrix >= 0).all() and np.allclose(matrix.sum(axis=1), 1, atol=0.011)):
        raise ValueError("each row of a transition matrix must be probabilities that add up to 1")
    matrix = matrix / matrix.sum(axis=1, keepdims=True)  # the entries may have been rounded
    stationary, _, rank, _ = np.linalg.lstsq(
        (np.eye(len(matrix)) - matrix + 1).T, np.ones(len(matrix))
    )
    if rank < len(matrix):
        raise ValueError("the transition matrix has more than one stationary distribution")
    return stationary[:, np.newaxis] * matrix


@njit(cache=True)
def _count_draws_within_tolerance(
    shapes: Floats, target: Floats, tolerance: float, draws: int, rng: np.random.Generator
) -> int:
    """Draw matrices with Dirichlet rows, and count those with J within `tolerance` of `target`."""
    states = len(shapes)
    matrix, reduced, stationary = (
        np.empty((states, states)),
        np.empty((states, states)),
        np.empty(states),
    )
    accepted_count = 0
    for _ in range(draws):
        for i in range(states):
            total = 0.0
            for j in range(states):
                matrix[i, j] = rng.standard_gamma(shapes[i, j])
                total += matrix[i, j]
            for j in range(states):
                matrix[i, j] = reduced[i, j] = matrix[i, j] / total
        # The stationary distribution by Grassmann-Taksar-Heyman elimination, which never subtracts.
        for last in range(states - 1, 0, -1):
            exit_probability = 0.0
            for j in range(last):
                exit_probability += reduced[last, j]
            for i in range(last):
                reduced[i, last] /= exit_probability
                for j in range(last):
                    reduced[i, j] += reduced[i, last] * reduced[last, j]
        stationary[0] = total = 1.0
        for j in range(1, states):
            stationary[j] = 0.0
            for i in range(j):
                stationary[j] += stationary[i] * reduced[i, j]
            total += stationary[j]
        max_difference = 0.0
        for i in range(states):
            for j in range(states):
                max_difference = max(
                    max_difference, abs(stationary[i] / total * matrix[i, j] - target[i, j])
                )
        accepted_count += max_difference < tolerance
    return accepted_count


def estimate_hypothesis_mass(
    counts: ArrayLike, hypothesis: ArrayLike, tolerance: float, draws: int, *, rng: Seed = None
) -> float:
    """Return the proportion of posterior draws within `tolerance`; zero counts give the prior."""
    counts, target = validate_counts(counts, "counts"), compute_pair_probabilities(hypothesis)
    require_probability(tolerance=tolerance)
    require_positive(draws=draws)
    require_at_most(MAX_DRAW_COUNT, draws, "draws")
    if counts.shape != target.shape:
        raise ValueError(f"counts has shape {counts.shape}, but the hypothesis {target.shape}")
    shapes, rng = np.ascontiguousarray(1 + counts), np.random.default_rng(rng)
    batches = [
        min(_DRAW_CHUNK_SIZE, int(draws) - offset)
        for offset in range(0, int(draws), _DRAW_CHUNK_SIZE)
    ]
    progress = (
        tqdm(batches, unit="batch", leave=False, delay=3, disable=None)
        if len(batches) > 1
        else batches
    )
    return (
        sum(
            _count_draws_within_tolerance(shapes, target, float(tolerance), size, rng)
            for size in progress
        )
        / draws
    )


def resolve_draw_count(prior_mass: float, draws: int | None = None) -> int:
    """Return `draws` or its default, and require that draws × `prior_mass` is at least 10."""
    if not 1e-5 <= prior_mass < 1:
        raise ValueError(
            f"the hypothesis has prior mass {prior_mass:.2g}, but a Bayes factor needs at least "
            "1e-05 and less than 1: change the tolerance or merge states"
        )
    min_draw_count = math.ceil(10 / prior_mass)
    draws = max(100_000, min_draw_count) if draws is None else draws
    if draws < min_draw_count:
        raise ValueError(f"a prior mass of {prior_mass:.2g} needs at least {min_draw_count} draws")
    return draws


def fit_test(
    counts: ArrayLike,
    hypothesis: ArrayLike,
    tolerance: float,
    *,
    draws: int | None = None,
    prior_mass: float | None = None,
    rng: Seed = None,
) -> FitTest:
    """Test whether a chain's pair probabilities are within `tolerance` of those of `hypothesis`.

    The Bayes factor is [m/(1 − m)]/[m₀/(1 − m₀)], for posterior mass m and prior mass m₀. Since
    m₀ is small, it can favour a hypothesis that is still improbable, so read m too.

    Parameters
    ----------
    counts
        Transition counts, as from `transitions`.
    hypothesis
        The hypothesised transition matrix, with the states in the same order.
    tolerance
        ε, on the scale of the pair probabilities.
    draws
        The number of posterior draws; draws × m₀ must be at least 10. By default there are enough.
    prior_mass
        m₀, by default estimated from two million draws.
    rng
        A generator or seed.

    Returns
    -------
    FitTest
        The posterior `mass`, `prior_mass`, `bayes_factor`, and whether that is only a `bound`.

    Examples
    --------
    >>> test = fit_test([[35, 15], [15, 35]], [[0.7, 0.3], [0.3, 0.7]], tolerance=0.05, rng=1)
    >>> round(test.mass, 2), round(test.bayes_factor, -1)
    (0.33, 40.0)
    """
    rng = np.random.default_rng(rng)
    if prior_mass is None:
        zero_counts = 0 * validate_counts(counts, "counts")
        prior_mass = estimate_hypothesis_mass(
            zero_counts, hypothesis, tolerance, 2_000_000, rng=rng
        )
    draws = resolve_draw_count(prior_mass, draws)
    mass = estimate_hypothesis_mass(counts, hypothesis, tolerance, draws, rng=rng)
    upper_bound = 1 - 0.05 ** (1 / draws)
    bounded_mass = upper_bound if mass == 0 else 1 - upper_bound if mass == 1 else mass
    factor = bounded_mass / (1 - bounded_mass) * (1 - prior_mass) / prior_mass
    return FitTest(
        mass, prior_mass, factor, "upper" if mass == 0 else "lower" if mass == 1 else None
    )
