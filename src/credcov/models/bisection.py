"""The planted bisection model: two communities of equal size in a random graph.

Each of 2n vertices belongs to one of two classes of n. Edges are independent, with probability p
within a class and q between them. Under the uniform prior the posterior is proportional to
exp(λW), where W counts the edges within classes and λ = log[p(1 − q)/(q(1 − p))] (Kleijn 2018,
statements 141 to 150). A split is a Boolean vector, and equals its complement.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from credcov.models.adjacency import validate_graph
from credcov.models.chains import DEFAULT_SCHEDULE, Schedule
from credcov.models.checks import (
    Booleans,
    Floats,
    Integers,
    Seed,
    require_at_most,
    require_probability,
)
from credcov.models.credible import CredibleBall, credible_ball, minimal_order_set
from credcov.models.grid import normalise_log_weights

MAX_ENUMERATED_VERTEX_COUNT = 20
MAX_DRAW_ARRAY_SIZE = 2 * 10**8  # sweeps × vertices


def _validate_model(adjacency: ArrayLike, p: float, q: float) -> tuple[Booleans, float]:
    """Return the validated adjacency matrix, and the log odds ratio λ."""
    require_probability(p=p, q=q)
    graph = validate_graph(adjacency)
    if len(graph) % 2 or len(graph) < 4:
        raise ValueError(f"a bisection needs an even number of vertices from 4, not {len(graph)}")
    return graph, math.log(p * (1 - q) / (q * (1 - p)))


def count_swaps(splits: Booleans, split: ArrayLike) -> Integers:
    """Return the number of pairs of vertices to swap to turn each of `splits` into `split`.

    Examples
    --------
    >>> count_swaps(np.array([[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0]]) == 1, [1, 1, 0, 0])
    array([0, 0, 1])
    """
    split, vertices = np.asarray(split), splits.shape[-1]
    classes = split == 1
    if split.shape != (vertices,) or (classes != split).any() or 2 * classes.sum() != vertices:
        raise ValueError(f"a split must have {vertices // 2} zeros and as many ones")
    crossing = np.count_nonzero(splits[..., classes], axis=-1)
    return np.minimum(crossing, vertices // 2 - crossing)


def _count_swaps_to_nearest(splits: Booleans, split: ArrayLike) -> float:
    return float(count_swaps(splits, split).min())


def _encode_bitmasks(rows: Booleans) -> Integers:
    """Encode each row as an integer, whose bit i is entry i."""
    return (rows @ 2.0 ** np.arange(rows.shape[-1])).astype(np.int64)


@cache
def _enumerate_bisections(vertices: int) -> tuple[Integers, Booleans]:
    """Return every bisection, with the last vertex in class 0, as a bitmask and as a row."""
    codes = np.arange(1 << (vertices - 1))
    codes = codes[np.bitwise_count(codes) == vertices // 2]
    splits = (codes[:, np.newaxis] >> np.arange(vertices)) & 1 == 1
    splits.flags.writeable = False  # every posterior shares it
    return codes, splits


@njit(cache=True)
def _compute_cut_sizes(neighbours: Integers, popcount: NDArray[np.uint8]) -> NDArray[np.int16]:
    """Count the edges that leave each subset of all but the last vertex, by recursion."""
    cut = np.zeros(1 << (neighbours.size - 1), np.int16)
    for vertex in range(neighbours.size - 1):
        size, degree = 1 << vertex, popcount[neighbours[vertex]]
        for subset in range(size):
            cut[size + subset] = cut[subset] + degree - 2 * popcount[subset & neighbours[vertex]]
    return cut


@cache
def _tabulate_popcounts(vertices: int) -> NDArray[np.uint8]:
    return np.bitwise_count(np.arange(1 << vertices))


@njit(cache=True)
def _apply_distance_transform(distance: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Turn costs on the hypercube into min over y of cost(y) + Hamming(x, y), a bit at a time.

    Each pass treats the top bit and rotates it to the bottom, so that all passes vectorise.
    """
    half = distance.size // 2
    rotated = np.empty_like(distance)
    for _ in range(round(math.log2(distance.size))):
        low, high = distance[:half], distance[half:]
        for i in range(half):
            rotated[2 * i] = min(low[i], np.uint8(high[i] + 1))
            rotated[2 * i + 1] = min(high[i], np.uint8(low[i] + 1))
        distance, rotated = rotated, distance
    return distance


@dataclass(frozen=True)
class ExactPosterior:
    """The posterior `mass` of every bisection, each a row of `splits`."""

    splits: Booleans
    mass: Floats

    @property
    def map_split(self) -> Booleans:
        """A most probable bisection."""
        return self.splits[self.mass.argmax()]

    @property
    def same_class(self) -> Floats:
        """The posterior probability that vertices i and j share a class."""
        signs = np.where(self.splits, 1.0, -1.0)
        return (1 + signs.T * self.mass @ signs) / 2

    def compute_ball_mass(self, split: ArrayLike, radius: int = 0) -> float:
        """Return the posterior mass of the bisections within `radius` swaps of `split`."""
        return float(self.mass[count_swaps(self.splits, split) <= radius].sum())

    def credible_set(self, level: float = 0.95, *, rng: Seed = None) -> CredibleBall:
        """Return the minimal-order credible set, as a ball of radius 0 around its members.

        The members are the rows of its `centre`, and `enlarged(k)` adds all splits within k swaps.
        """
        chosen = minimal_order_set(self.mass, level, rng=rng)
        members = self.splits.take(chosen.members, axis=0)
        return CredibleBall(members, 0, _count_swaps_to_nearest, mass=chosen.mass)

    def compute_distances_to(self, members: Booleans) -> NDArray[np.uint8]:
        """Count the swaps from each of `splits` to the nearest row of its subset `members`."""
        vertices, codes = self.splits.shape[1], _encode_bitmasks(members)
        cost = np.full(1 << (vertices - 1), vertices, dtype=np.uint8)
        cost[codes] = 0
        cost[cost.size - 1 - codes] = 1  # complements differ in the last vertex too
        return _apply_distance_transform(cost)[_enumerate_bisections(vertices)[0]] // 2


def exact_posterior(adjacency: ArrayLike, p: float, q: float) -> ExactPosterior:
    """Return the posterior over all bisections of a graph of at most 20 vertices.

    Parameters
    ----------
    adjacency
        The graph, as from `adjacency_matrix`.
    p, q
        The edge probabilities within and between classes. If they are equal the posterior is flat.

    Returns
    -------
    ExactPosterior
        The `splits` and their `mass`, with `map_split`, `same_class` and `credible_set(level)`.

    Examples
    --------
    >>> from credcov.models.adjacency import adjacency_matrix
    >>> triangles = adjacency_matrix([(0, 1), (1, 2), (0, 2), (3, 4), (4, 5), (3, 5), (2, 3)])
    >>> posterior = exact_posterior(triangles, p=0.8, q=0.2)
    >>> posterior.map_split.astype(int), round(posterior.credible_set().mass, 4)
    (array([1, 1, 1, 0, 0, 0]), 0.9989)
    """
    graph, log_odds = _validate_model(adjacency, p, q)
    vertices = len(graph)
    if vertices > MAX_ENUMERATED_VERTEX_COUNT:
        raise ValueError(f"{vertices} vertices are too many to enumerate; use sample_posterior")
    codes, splits = _enumerate_bisections(vertices)
    cut = _compute_cut_sizes(_encode_bitmasks(graph), _tabulate_popcounts(vertices))[codes]
    return ExactPosterior(splits, normalise_log_weights(-log_odds * cut))


@njit(cache=True)
def _run_metropolis_chain(
    graph: NDArray[np.int8],
    order: Integers,
    field: NDArray[np.int16],
    acceptance: Floats,
    splits: Booleans,
    rng: np.random.Generator,
) -> Integers:
    """Fill `splits` with the state after each sweep, and return the changes in W since the start.

    The first half of `order` has sign +1, and `field` is the adjacency matrix times the signs.
    """
    n = order.size // 2
    within_changes = np.empty(len(splits), np.int64)
    within_change = 0
    for sweep in range(len(splits)):
        for _ in range(2 * n):
            # One uniform number has enough bits for both vertices and the decision.
            uniform = rng.random() * n
            first = int(uniform)
            uniform = (uniform - first) * n
            second = int(uniform)
            i, j = order[first], order[n + second]
            change = field[j] - field[i] - 2 * graph[i, j]
            if uniform - second < acceptance[acceptance.size // 2 + change]:
                order[first], order[n + second] = j, i
                within_change += change
                for vertex in range(2 * n):
                    field[vertex] += 2 * (graph[j, vertex] - graph[i, vertex])
        within_changes[sweep] = within_change
        for position in range(n):
            splits[sweep, order[position]] = True
    return within_changes


@dataclass(frozen=True)
class SampledPosterior:
    """Posterior draws (rows of `splits`), a most probable draw, and the split R-hat of W."""

    splits: Booleans
    map_split: Booleans
    rhat: float

    @property
    def same_class(self) -> Floats:
        """The posterior probability that vertices i and j share a class."""
        signs = np.where(self.splits, np.float32(1), np.float32(-1))  # integer sums are exact
        return (1 + (signs.T @ signs).astype(np.float64) / len(signs)) / 2

    def compute_ball_mass(self, split: ArrayLike, radius: int = 0) -> float:
        """Return the proportion of draws within `radius` swaps of `split`."""
        return float(np.mean(count_swaps(self.splits, split) <= radius))

    def credible_ball(self, level: float = 0.95) -> CredibleBall:
        """Return the smallest ball of swaps around the split by E ssᵀ's leading eigenvector."""
        leading = np.linalg.eigh(2 * self.same_class - 1).eigenvectors[:, -1]
        # Rounding leaves ties to the stable sort, and not to the linear algebra library.
        leading = np.round(leading * np.sign(leading @ (self.map_split - 0.5) or 1), 10)
        centre = np.argsort(leading, kind="stable").argsort() >= leading.size // 2
        return credible_ball(self.splits, count_swaps, level, centre)


def sample_posterior(
    adjacency: ArrayLike,
    p: float,
    q: float,
    *,
    schedule: Schedule = DEFAULT_SCHEDULE,
    rng: Seed = None,
) -> SampledPosterior:
    """Sample bisections by Metropolis swaps of one vertex from each class, from random starts.

    Parameters
    ----------
    adjacency, p, q
        As for `exact_posterior`.
    schedule
        The length of the run; a sweep has one proposal per vertex.
    rng
        A generator or seed.

    Returns
    -------
    SampledPosterior
        The draws `splits`, with `map_split`, `same_class`, `rhat` and `credible_ball(level)`.

    Examples
    --------
    >>> cliques = np.kron(np.eye(2), 1 - np.eye(15))
    >>> ball = sample_posterior(cliques, p=0.6, q=0.2, rng=1).credible_ball()
    >>> ball.radius, ball.contains(np.arange(30) < 15)
    (0.0, True)
    """
    graph, log_odds = _validate_model(adjacency, p, q)
    rng = np.random.default_rng(rng)
    vertices = len(graph)
    require_at_most(
        MAX_DRAW_ARRAY_SIZE, schedule.chains * schedule.sweeps * vertices, "sweeps × vertices"
    )
    changes = np.arange(-2 * vertices, 2 * vertices + 1)
    acceptance = np.exp(np.minimum(log_odds * changes, 0))
    splits = np.zeros((schedule.chains, schedule.sweeps, vertices), dtype=np.bool_)
    within = np.empty(splits.shape[:2], dtype=np.int64)
    for chain in schedule.iterate_chains(vertices**2):
        order = rng.permutation(vertices)
        signs = np.where(order.argsort() < vertices // 2, 1, -1)
        field = graph @ signs
        within[chain] = (graph.sum() + signs @ field) // 4 + _run_metropolis_chain(
            graph.astype(np.int8), order, field.astype(np.int16), acceptance, splits[chain], rng
        )
    kept = splits[:, schedule.burn_in :].reshape(-1, vertices)
    within = within[:, schedule.burn_in :]
    return SampledPosterior(
        kept, kept[(log_odds * within).argmax()], schedule.check_convergence(within)
    )
