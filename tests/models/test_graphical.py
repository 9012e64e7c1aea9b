import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from credcov.models.graphical import enumerate_equivalence_classes, graph_posterior


def build_binary_rows(nodes):
    return pd.DataFrame(itertools.product([0, 1], repeat=nodes), columns=list("ABCD"[:nodes]))


def compute_sequential_score(rows, dag, prior_size):
    """The log probability of each row given those before it, node by node, by Pólya's rule."""
    total = 0.0
    for node in range(rows.shape[1]):
        parents = [parent for parent, child in dag if child == node]
        prior = prior_size / 2 ** len(parents)
        for i, row in enumerate(rows):
            matching_values = rows[:i][(rows[:i, parents] == row[parents]).all(axis=1), node]
            total += math.log(
                (prior / 2 + np.sum(matching_values == row[node])) / (prior + matching_values.size)
            )
    return total


@pytest.mark.parametrize(("nodes", "dags", "classes"), [(2, 3, 2), (3, 25, 11), (4, 543, 185)])
def test_graph_and_class_counts_match_reference(nodes, dags, classes):
    assert sum(map(len, enumerate_equivalence_classes(nodes))) == dags
    assert len(set(graph_posterior(build_binary_rows(nodes)).graphs)) == classes


def test_graph_posterior_matches_reference():
    posterior = graph_posterior(build_binary_rows(3), counts=[16, 4, 1, 4, 4, 1, 4, 16])
    masses = dict(posterior.ranked)
    assert posterior.log_score.max() == pytest.approx(-95.833607, abs=1e-6)
    assert posterior.credible_set() == [("A – B, B – C", pytest.approx(0.982131, abs=1e-6))]
    assert masses["A – B, A – C, B – C"] == pytest.approx(0.009572, abs=1e-6)


@given(st.integers(2, 4), st.integers(0, 999), st.floats(0.1, 10))
def test_equivalent_graphs_match_sequential_score(nodes, seed, prior_size):
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, 2, (12, nodes))
    scores = graph_posterior(pd.DataFrame(rows), prior_size=prior_size).log_score
    chosen = rng.integers(scores.size)
    for dag in enumerate_equivalence_classes(nodes)[chosen]:
        assert scores[chosen] == pytest.approx(compute_sequential_score(rows, dag, prior_size))


def test_posterior_recovers_common_cause_from_labelled_columns():
    rng = np.random.default_rng(1)
    cause = rng.random(1000) < 0.4
    first, second = cause ^ (rng.random((2, 1000)) < 0.3)
    table = pd.DataFrame({"kind": np.where(cause, "x", "y"), "wide": first, "high": 5 * second})
    assert graph_posterior(table).ranked[0].graph == "kind – wide, kind – high"


def test_posterior_recovers_lizard_graph(public_data):
    posterior = graph_posterior(pd.read_csv(public_data / "dag/lizards.csv"))
    assert posterior.ranked[0].graph == "Species – Diameter, Species – Height"


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (np.zeros((5, 2)), "data frame or a mapping"),
        ({"a": [0, 1]}, "2 to 4 columns"),
        ({"a": [0, 1, 2], "b": [0, 1, 1]}, "'a' must be binary"),
        ({"a": [0, 1], "b": [0, math.nan]}, "'b' has a missing"),
        ({"a": [0, 1], "b": [0]}, "equal lengths"),
    ],
)
def test_invalid_input_raises_value_error(columns, message):
    with pytest.raises(ValueError, match=message):
        graph_posterior(columns)
