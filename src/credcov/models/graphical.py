"""Choosing a directed acyclic graph for binary variables (Kleijn 2018, statement 187).

Only a graph's Markov equivalence class, its skeleton and unshielded colliders, can be identified.
The prior is uniform over classes, and BDeu on the parameters.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import combinations, compress, permutations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from credcov.models.checks import (
    Floats,
    Seed,
    encode_labels,
    require_at_most,
    require_positive,
    validate_counts,
)
from credcov.models.credible import minimal_order_set
from credcov.models.grid import normalise_log_weights

type Dag = frozenset[tuple[int, int]]
"""The (parent, child) pairs of a graph."""


class RankedGraph(NamedTuple):
    """A class, written with an arrow where all of its graphs agree, and its posterior mass."""

    graph: str
    mass: float


@cache
def enumerate_equivalence_classes(nodes: int) -> list[list[Dag]]:
    """Return every directed acyclic graph on up to 4 nodes, by Markov equivalence class."""
    require_at_most(4, nodes, "nodes")
    dags = {
        frozenset(compress(combinations(order, 2), present))
        for order in permutations(range(nodes))
        for present in product((False, True), repeat=nodes * (nodes - 1) // 2)
    }
    classes = defaultdict(list)
    for dag in sorted(dags, key=lambda dag: (len(dag), sorted(dag))):
        skeleton = frozenset(map(frozenset, dag))
        colliders = frozenset(
            (a, b, child)
            for (a, child), (b, other) in permutations(dag, 2)
            if child == other and frozenset((a, b)) not in skeleton
        )
        classes[skeleton, colliders].append(dag)
    return list(classes.values())


@cache
def format_class_labels(names: tuple[str, ...]) -> list[str]:
    """Format each class, as in "A – B, B – C" for a chain and "A → B, C → B" for a collider."""
    return [
        ", ".join(
            f"{names[a]} {'→' if all((a, b) in dag for dag in dags) else '–'} {names[b]}"
            for a, b in sorted(dags[0])
        )
        or "no edges"
        for dags in enumerate_equivalence_classes(len(names))
    ]


@cache
def _build_score_matrices(nodes: int) -> tuple[Floats, Floats, Floats]:
    """Express the score of each class through the cells of all marginal tables.

    A node adds g(node and parents) − g(parents), where g(S) sums ln Γ(a + N) − ln Γ(a) over the
    cells of the table of S, and a is the prior's count in such a cell. Returns the matrix that
    sums the full table into those cells, each cell's prior weight, and each class's coefficients.
    """
    bit = 1 << np.arange(nodes)[::-1]
    cells = np.arange(1 << nodes)
    subsets, values = np.array([(s, v) for s in cells for v in cells if v & s == v]).T
    marginalisation = (cells & subsets[:, np.newaxis] == values[:, np.newaxis]).astype(np.float64)
    coefficients = np.zeros((len(enumerate_equivalence_classes(nodes)), subsets.size))
    for row, (dag, *_) in zip(coefficients, enumerate_equivalence_classes(nodes), strict=True):
        for node in range(nodes):
            parents = sum(bit[parent] for parent, child in dag if child == node)
            row += 1.0 * (subsets == parents + bit[node]) - (subsets == parents)
    return marginalisation, marginalisation.mean(axis=1), coefficients


@dataclass(frozen=True)
class GraphPosterior:
    """The log marginal likelihood and posterior mass of each class in `graphs`."""

    graphs: list[str]
    log_score: Floats
    mass: Floats

    @property
    def ranked(self) -> list[RankedGraph]:
        """The classes by decreasing mass."""
        order = np.argsort(-self.mass, kind="stable")
        return [RankedGraph(self.graphs[i], float(self.mass[i])) for i in order]

    def credible_set(self, level: float = 0.95, *, rng: Seed = None) -> list[RankedGraph]:
        """Return the minimal-order credible set, by decreasing mass."""
        members = {self.graphs[i] for i in minimal_order_set(self.mass, level, rng=rng).members}
        return [entry for entry in self.ranked if entry.graph in members]


def compute_table_posterior(
    counts: Floats, names: tuple[str, ...], prior_size: float = 1.0
) -> GraphPosterior:
    """Return the posterior given the unvalidated `counts` of 00...0, 00...1, ..., 11...1."""
    marginalisation, prior_weights, coefficients = _build_score_matrices(len(names))
    prior = prior_size * prior_weights
    log_score = coefficients @ (gammaln(prior + marginalisation @ counts) - gammaln(prior))
    return GraphPosterior(format_class_labels(names), log_score, normalise_log_weights(log_score))


def graph_posterior(
    columns: Mapping[str, ArrayLike], *, counts: ArrayLike | None = None, prior_size: float = 1.0
) -> GraphPosterior:
    """Return the posterior over the dependence structures of 2 to 4 binary variables.

    With two columns this is a test of independence. An edge that is too weak for the sample size
    gets a low posterior mass, so a missing edge is not evidence of exact independence.

    Parameters
    ----------
    columns
        A data frame or a mapping of names to columns, each with at most two distinct labels.
    counts
        The frequency of each row, by default 1.
    prior_size
        The equivalent sample size of the BDeu prior.

    Returns
    -------
    GraphPosterior
        The `graphs` and their `mass`, with `ranked` and `credible_set(level)`.

    Examples
    --------
    >>> rows = {"rain": ["yes", "yes", "no", "no"], "late": ["yes", "no", "yes", "no"]}
    >>> graph_posterior(rows, counts=[30, 10, 10, 30]).ranked[0].graph
    'rain – late'
    """
    require_positive(prior_size=prior_size)
    if not hasattr(columns, "items"):
        raise ValueError("columns must be a data frame or a mapping of names to columns")
    names = tuple(map(str, columns))
    if not 2 <= len(names) <= 4:
        raise ValueError(f"2 to 4 columns are supported, not {len(names)}")
    if len(set(names)) < len(names):
        raise ValueError(f"the columns need distinct names, not {names}")
    codes = []
    for name, column in columns.items():
        labels, coded = encode_labels(column, f"column {name!r}")
        if not 1 <= len(labels) <= 2:
            raise ValueError(f"column {name!r} must be binary, but has {len(labels)} values")
        codes.append(coded)
    weights = np.ones(codes[0].size) if counts is None else validate_counts(counts, "counts")
    if any(coded.shape != weights.shape for coded in codes):
        raise ValueError("the columns and counts must have equal lengths")
    cells = np.ravel_multi_index(tuple(codes), (2,) * len(names))
    table = np.bincount(cells, weights, minlength=2 ** len(names)).astype(np.float64)
    return compute_table_posterior(table, names, prior_size)
