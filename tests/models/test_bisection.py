import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from credcov.models.adjacency import adjacency_matrix
from credcov.models.bisection import count_swaps, exact_posterior, sample_posterior
from credcov.models.bisection_theory import (
    bound_wrong_split_mass,
    compute_thresholds,
    count_splits_by_distance,
)
from credcov.models.chains import Schedule
from credcov.models.credible import minimal_order_set

EDGES = [(0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (2, 7), (3, 4), (4, 5), (4, 6), (5, 6), (6, 7)]
GRAPH, HALVES = adjacency_matrix(EDGES), np.arange(8) < 4


def draw_planted_graph(split, p, q, seed):
    probability = np.where(split[:, None] == split, p, q)
    upper = np.triu(np.random.default_rng(seed).random(probability.shape) < probability, 1)
    return upper | upper.T


def compute_likelihood(graph, split, p, q):
    probability = np.where(split[:, None] == split, p, q)
    return np.where(graph, probability, 1 - probability)[np.triu_indices(len(graph), 1)].prod()


def test_exact_posterior_matches_reference_values():
    posterior = exact_posterior(GRAPH, 2 / 3, 1 / 3)
    credible = posterior.credible_set(rng=1)
    assert count_swaps(posterior.map_split, HALVES) == 0
    assert posterior.compute_ball_mass(HALVES) == pytest.approx(16384 / 23657)
    assert (len(credible.centre), credible.mass) == (7, pytest.approx(0.952276, abs=1e-6))
    assert np.count_nonzero(count_swaps(posterior.splits, HALVES) <= 1) == 17
    assert posterior.compute_ball_mass(HALVES, 1) == pytest.approx(0.970706, abs=1e-6)


def test_coverage_equals_mean_mass_over_all_six_vertex_graphs():
    """Ties are averaged over exactly. Graphs with the same posterior are computed once."""
    truth, pairs = np.arange(6) < 3, np.array(list(itertools.combinations(range(6), 2)))
    splits = exact_posterior(np.zeros((6, 6)), 0.5, 0.5).splits
    graphs = np.array(list(itertools.product([0, 1], repeat=15)))
    probability = np.where(truth[pairs[:, 0]] == truth[pairs[:, 1]], 2 / 3, 1 / 3)
    within = graphs @ (splits[:, pairs[:, 0]] == splits[:, pairs[:, 1]]).T
    true_index = count_swaps(splits, truth).argmin()
    profiles = np.sort(within - within[:, [true_index]])
    _, examples, profile = np.unique(profiles, axis=0, return_index=True, return_inverse=True)
    outcomes = []
    for graph in graphs[examples]:
        mass = exact_posterior(adjacency_matrix(pairs[graph == 1], 6), 2 / 3, 1 / 3).mass
        members, attained, _ = minimal_order_set(mass, rng=1)
        tied = np.isclose(mass, mass[true_index], atol=0)
        covered = tied[members].sum() / tied.sum()
        outcomes.append([covered, attained, members.size, covered > 0])
    actual = (
        np.where(graphs, probability, 1 - probability).prod(axis=1) @ np.array(outcomes)[profile]
    )
    assert actual == pytest.approx([0.964660, 0.964660, 6.789514, 0.982805], abs=1e-6)


@given(st.integers(2, 5), st.floats(0.05, 0.95), st.floats(0.05, 0.95), st.integers(0, 999))
def test_enumeration_is_the_normalised_likelihood(n, p, q, seed):
    graph = draw_planted_graph(np.arange(2 * n) < n, p, q, seed)
    posterior = exact_posterior(graph, p, q)
    weights = np.array([compute_likelihood(graph, split, p, q) for split in posterior.splits])
    assert posterior.mass == pytest.approx(weights / weights.sum())
    assert np.bincount(
        count_swaps(posterior.splits, posterior.map_split)
    ).tolist() == count_splits_by_distance(n)

    members = posterior.credible_set(0.5, rng=seed)
    nearest = [members.error(split) for split in posterior.splits]
    assert posterior.compute_distances_to(members.centre).tolist() == nearest
    enlarged = members.enlarged(1)
    assert [enlarged.contains(split) for split in posterior.splits] == [d <= 1 for d in nearest]


def test_equal_probabilities_give_a_flat_posterior():
    assert exact_posterior(GRAPH, 0.3, 0.3).mass == pytest.approx(np.full(35, 1 / 35))


@pytest.mark.parametrize(("p", "q"), [(2 / 3, 1 / 3), (0.3, 0.5)])
def test_sampler_matches_enumeration(p, q, assert_chain_mean):
    exact = exact_posterior(GRAPH, p, q)
    sampled = sample_posterior(GRAPH, p, q, schedule=Schedule(4, 51_000, 1000), rng=1)
    likely = exact.mass > 0.001
    visits = np.transpose(
        [count_swaps(sampled.splits, split) == 0 for split in exact.splits[likely]]
    )
    assert_chain_mean(visits, exact.mass[likely])
    assert sampled.compute_ball_mass(HALVES) == pytest.approx(
        exact.compute_ball_mass(HALVES), abs=0.01
    )
    assert sampled.same_class == pytest.approx(exact.same_class, abs=0.01)
    assert exact.compute_ball_mass(sampled.map_split) == pytest.approx(exact.mass.max())


def test_credible_ball_is_centred_on_true_split():
    schedule = Schedule(4, 20_000, 100)
    ball = sample_posterior(GRAPH, 2 / 3, 1 / 3, schedule=schedule, rng=1).credible_ball()
    assert (ball.error(HALVES), ball.radius) == (0, 1)
    assert ball.mass == pytest.approx(0.970706, abs=0.01)


def test_chains_in_different_modes_raise_warning():
    cliques = np.repeat(np.arange(6), [5, 6, 7, 8, 9, 13])
    graph = (cliques[:, None] == cliques) & ~np.eye(cliques.size, dtype=bool)
    with pytest.warns(UserWarning, match="not converged"):
        sample_posterior(graph, 0.99, 0.01, schedule=Schedule(8, 100, 50), rng=1)


def test_bounds_and_thresholds_match_closed_forms():
    assert bound_wrong_split_mass(4, 0.9, 0.1) == pytest.approx(0.039907, abs=1e-6)
    assert bound_wrong_split_mass(1000, 0.11, 0.1) == 1
    assert sum(count_splits_by_distance(8)) == math.comb(16, 8) // 2
    detection, recovery, proved = compute_thresholds(32, 0.1)
    assert (32 * detection - 3.2) ** 2 == pytest.approx(32 * detection + 3.2)
    roots = np.sqrt(np.array([recovery, proved, 0.1]) * 32 / math.log(32))
    assert (roots[:2] - roots[2]) ** 2 == pytest.approx([1, 2])


def count_misclassified_vertices(graph, groups, p, q):
    """Return the number that the ball's centre misclassifies, and that its radius allows."""
    posterior = sample_posterior(graph, p, q, rng=1)
    ball = posterior.credible_ball()
    assert posterior.rhat < 1.05
    misclassified_count = np.count_nonzero(ball.centre != groups)
    return min(misclassified_count, groups.size - misclassified_count), 2 * ball.radius


def test_ball_covers_communities_of_unequal_size():
    groups = np.arange(34) < 16
    misclassified_count, allowed_count = count_misclassified_vertices(
        draw_planted_graph(groups, 0.3, 0.03, 1), groups, 0.3, 0.03
    )
    assert misclassified_count <= 1 + allowed_count <= 5  # a bisection must misplace one


def test_ball_recovers_karate_club_factions(public_data):
    graph = adjacency_matrix(pd.read_csv(public_data / "graphs/karate_edges.csv"))
    groups = pd.read_csv(public_data / "graphs/karate_labels.csv")["label"].to_numpy() == 1
    assert (graph.sum() // 2, graph[groups][:, ~groups].sum()) == (78, 10)
    misclassified_count, allowed_count = count_misclassified_vertices(graph, groups, 0.25, 0.035)
    assert misclassified_count == 1 and allowed_count <= 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: exact_posterior(GRAPH, 1, 0.5), "p must lie"),
        (lambda: sample_posterior(GRAPH, 0.5, 0), "q must lie"),
        (lambda: exact_posterior(GRAPH[:7, :7], 0.6, 0.3), "even number"),
        (lambda: exact_posterior(np.zeros((22, 22)), 0.6, 0.3), "use sample_posterior"),
        (lambda: exact_posterior(EDGES, 0.6, 0.3), "see adjacency_matrix"),
        (lambda: exact_posterior(np.triu(GRAPH), 0.6, 0.3), "symmetric"),
        (lambda: exact_posterior(np.eye(4), 0.6, 0.3), "edge to itself"),
        (lambda: exact_posterior(GRAPH, 0.6, 0.3).compute_ball_mass([1] * 8), "4 zeros"),
        (lambda: adjacency_matrix([(0, 1.5)]), "integers"),
        (lambda: adjacency_matrix([(0, 1, 2)]), "two columns"),
        (lambda: adjacency_matrix([(0, 4)], vertices=4), "vertex 4"),
        (lambda: adjacency_matrix([(0, 10**9)]), "supported"),
    ],
)
def test_invalid_input_raises_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()
