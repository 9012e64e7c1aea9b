"""Building sparse networks from smaller ones, without changing what they compute."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..network import Network


def build_affine(weights: Any, biases: ArrayLike = 0.0) -> Network:
    """Build the map ``x @ weights + biases``, which needs no hidden layer."""
    matrix = sparse.csr_array(weights, dtype=np.float64)
    return _build_sparse_network([matrix], [np.full(matrix.shape[1], biases, np.float64)])


def build_selection(input_count: int, indices: ArrayLike) -> Network:
    """Build the map ``x[:, indices]``."""
    return build_affine(sparse.eye_array(input_count, format="csc")[:, np.asarray(indices)])


def build_relu(size: int) -> Network:
    """Build one hidden layer, which is the identity on non-negative values."""
    return _build_sparse_network([sparse.eye_array(size)] * 2, [np.zeros(size)] * 2)


def build_clip(size: int) -> Network:
    """Build the map that clips each value to [0, 1], as relu(1 − relu(1 − x))."""
    one_minus = build_affine(-sparse.eye_array(size), 1.0)
    return compose(one_minus, build_relu(size), one_minus, build_relu(size))


def compose(*networks: Network) -> Network:
    """Apply each network to the outputs of the previous one. The depths add up.

    >>> compose(build_affine([[2.0]], -1.0), build_clip(1))([[0.25], [0.75], [3.0]]).ravel()
    array([0. , 0.5, 1. ])
    """
    return reduce(_compose_pair, networks)


def concatenate_outputs(*networks: Network) -> Network:
    """Join networks with the same inputs. A shallower network's outputs must be non-negative."""
    depth = max(network.depth for network in networks)
    padded = [
        compose(network, *[build_relu(network.widths[-1])] * (depth - network.depth))
        for network in networks
    ]
    first, *later = zip(*(network.weights for network in padded), strict=True)
    biases = zip(*(network.biases for network in padded), strict=True)
    return _build_sparse_network(
        [sparse.hstack(first), *map(sparse.block_diag, later)], list(map(np.concatenate, biases))
    )


def replicate(network: Network, count: int) -> Network:
    """Build `count` independent copies. Input i of copy j has the index i·count + j."""
    return _build_sparse_network(
        [sparse.kron(weights, sparse.eye_array(count), "csr") for weights in network.weights],
        [np.repeat(biases, count) for biases in network.biases],
    )


def _compose_pair(first: Network, second: Network) -> Network:
    weights = first.weights[-1] @ second.weights[0]
    biases = first.biases[-1] @ second.weights[0] + second.biases[0]
    return _build_sparse_network(
        [*first.weights[:-1], weights, *second.weights[1:]],
        [*first.biases[:-1], biases, *second.biases[1:]],
    )


def _build_sparse_network(weights: Sequence[Any], biases: Sequence[Any]) -> Network:
    return Network(tuple(map(sparse.csc_array, weights)), tuple(biases))  # type: ignore[arg-type]
