"""Undirected graphs as adjacency matrices."""

import numpy as np
from numpy.typing import ArrayLike

from credcov.models.checks import Booleans, require_at_most, validate_counts

MAX_VERTEX_COUNT = 2000


def adjacency_matrix(edges: ArrayLike, vertices: int | None = None) -> Booleans:
    """Return the adjacency matrix of an undirected edge list on the vertices 0, 1, ...

    Parameters
    ----------
    edges
        Pairs of vertex indices. Repeated edges count once.
    vertices
        The number of vertices, by default the largest index in `edges` plus 1.

    Returns
    -------
    numpy.ndarray
        A symmetric Boolean matrix.

    Examples
    --------
    >>> adjacency_matrix([(0, 1)], vertices=3).astype(int)
    array([[0, 1, 0],
           [1, 0, 0],
           [0, 0, 0]])
    """
    endpoints = validate_counts(edges, "edges")
    if endpoints.size and (endpoints.ndim != 2 or endpoints.shape[1] != 2):
        raise ValueError(f"edges must have two columns, not shape {endpoints.shape}")
    min_vertex_count = int(endpoints.max(initial=-1)) + 1
    vertices = min_vertex_count if vertices is None else vertices
    if min_vertex_count > vertices:
        raise ValueError(
            f"edges contains vertex {min_vertex_count - 1}, but vertices is {vertices}"
        )
    require_at_most(MAX_VERTEX_COUNT, vertices, "vertices")
    first, second = endpoints.reshape(-1, 2).astype(np.int64).T
    adjacency = np.zeros((vertices, vertices), dtype=np.bool_)
    adjacency[first, second] = True
    return adjacency | adjacency.T


def validate_graph(adjacency: ArrayLike) -> Booleans:
    """Return `adjacency` as a symmetric Boolean matrix without loops."""
    matrix = np.asarray(adjacency)
    graph = matrix == 1
    if matrix.ndim != 2 or not np.array_equal(graph.T, matrix):
        raise ValueError("expected a symmetric 0/1 matrix; see adjacency_matrix for an edge list")
    require_at_most(MAX_VERTEX_COUNT, len(graph), "vertices")
    if graph.trace():
        raise ValueError(f"vertex {graph.diagonal().argmax()} has an edge to itself")
    return graph
