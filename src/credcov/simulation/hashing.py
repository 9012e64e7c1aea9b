"""Hashes of settings and data, for cache keys and repeatability checks. Seeds do not use them."""

import hashlib
from collections.abc import Iterator, Mapping, Set
from typing import Any

import numpy as np

_MAX_DEPTH = 6  # of nested containers and attributes; it also ends reference cycles


def hash_values(*values: object) -> str:
    """Return the hash of the `repr` of plain values."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def hash_data(value: Any) -> str:
    """Return a hash of the numbers and text in `value`, which is equal in every process."""
    digest = hashlib.sha256()
    for leaf in iterate_leaves(value):
        digest.update(repr((leaf.dtype, leaf.shape)).encode())
        digest.update(leaf.tobytes())
    return digest.hexdigest()[:32]


def iterate_leaves(value: Any, depth: int = 0) -> Iterator[np.ndarray]:
    """Yield the numbers and text in containers, array-likes and attributes, as arrays."""
    if depth > _MAX_DEPTH or value is None:
        return
    if isinstance(value, str | bytes | int | float | complex):
        yield np.array(repr(value))
        return
    if isinstance(value, Mapping):
        items: Any = [item for pair in value.items() for item in pair]
    elif isinstance(value, list | tuple):
        items = value
    elif isinstance(value, Set):
        items = sorted(map(hash_data, value))
    elif hasattr(value, "__array__") and not isinstance(value, type):
        try:
            array = np.asarray(value)
        except TypeError, RuntimeError:  # a tensor on a device, or a JAX key
            return
        if array.dtype.kind not in "OT":
            yield array
            return
        items = array.ravel().tolist()
    else:
        items = [] if callable(value) else getattr(value, "__dict__", {}).values()
    for item in items:
        yield from iterate_leaves(item, depth + 1)
