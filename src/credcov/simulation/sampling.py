"""Drawing a cell's data sets, one at a time or in the fixed chunks of vectorised functions."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from credcov.simulation.seeding import Streams
from credcov.simulation.study import Cell

# These two set the chunks of vectorised functions, and so their streams. They are frozen.
_MAX_CHUNK_SIZE = 8192
_CHUNK_OBSERVATION_COUNT = 2**18
_NO_FACTS: Mapping[str, Any] = {}


class Draw(NamedTuple):
    """What a truth returns for one replicate."""

    data: Any
    true_value: Any
    known: Mapping[str, Any] = _NO_FACTS


class Chunk(NamedTuple):
    """The draws of several replicates. An array that differs between them has a leading axis."""

    draw: Draw
    varies: Any  # the structure of `draw`, with True for each value that has that axis

    def select(self, index: int | slice) -> Draw:
        return _map_leaves(lambda value, varies: value[index] if varies else value, *self)


def get_chunk(n: int, replicate: int) -> range:
    """Return the replicates that share a vectorised call with `replicate`."""
    size = max(1, min(_MAX_CHUNK_SIZE, _CHUNK_OBSERVATION_COUNT // n))
    start = replicate - replicate % size
    return range(start, start + size)


def create_method_streams(cell: Cell, *purpose: str) -> Streams:
    identity = cell.method.identity if cell.stream is None else cell.method.kind
    return Streams(*_get_data_identity(cell), identity, *purpose)


def _get_data_identity(cell: Cell) -> tuple[Any, ...]:
    return (
        (cell.seed, cell.truth.identity, cell.n)
        if cell.stream is None
        else (cell.seed, cell.stream)
    )


class Sampler:
    """Calls a cell's truth on its streams."""

    def __init__(self, cell: Cell, estimand: Any) -> None:
        self.truth = cell.truth.bind(estimand=estimand)
        self.streams = Streams(*_get_data_identity(cell))
        self.seeds_globals = True
        self._n = cell.n
        self._is_vectorized = cell.truth.options.vectorized
        self._latest_chunk: tuple[range, Chunk] | None = None
        self._varies: Any = None

    def draw(self, replicate: int, rng: np.random.Generator | None = None) -> Draw:
        """Return the draw of `replicate`, whose unused generator may be given as `rng`.

        Raise `ValueError` if its true value is NaN.
        """
        if self._is_vectorized:
            replicates = get_chunk(self._n, replicate)
            draw = self.draw_chunk(replicates).select(replicate - replicates.start)
            self.streams.seed_global_generators(replicate + 2**31)  # for the method
        else:
            if self.seeds_globals:
                self.streams.seed_global_generators(replicate)
            draw = parse_draw(self.truth(rng or self.streams.create_generator(replicate), self._n))
        if has_nan(draw.true_value):
            raise ValueError("the true value is NaN")
        return draw

    def draw_chunk(self, replicates: range) -> Chunk:
        """Return the draws of a vectorised truth for `replicates`, which `get_chunk` gave."""
        if self._latest_chunk and self._latest_chunk[0] == replicates:
            return self._latest_chunk[1]
        size = len(replicates)
        if self._varies is None:
            # A second size tells a leading axis from a shared array whose length happens to match.
            other_size = 2 if size != 2 else 3
            other = parse_draw(self.truth(np.random.default_rng(0), self._n, other_size))
        self.streams.seed_global_generators(replicates.start)
        rng = self.streams.create_generator(replicates.start // size)
        draw = parse_draw(self.truth(rng, self._n, size))
        if self._varies is None:

            def has_leading_axis(value: Any, other_value: Any) -> bool:
                return np.shape(value)[:1] + np.shape(other_value)[:1] == (size, other_size)

            varies = _map_leaves(has_leading_axis, draw, other)
            if not _is_any_true(varies.data):
                raise ValueError(
                    "the data of a vectorised truth need a leading axis of length `size`"
                )
            self._varies = varies
        self._latest_chunk = replicates, Chunk(draw, self._varies)
        return self._latest_chunk[1]

    def clear_chunk(self) -> None:
        self._latest_chunk = None


def parse_draw(returned: Any) -> Draw:
    if not isinstance(returned, tuple) or len(returned) not in (2, 3):
        raise TypeError("a truth returns (data, true_value) or (data, true_value, known)")
    if len(returned) == 3 and not isinstance(returned[2], Mapping | None):
        raise TypeError(
            "the third value that a truth returns is `known`, which must be a dict; "
            "return several arrays of data as ((x, y), true_value)"
        )
    return Draw(*returned)


def stack_draws(draws: list[Draw]) -> Chunk:
    """Return the draws of a scalar truth as a chunk."""
    stacked = _map_leaves(lambda *values: np.stack(values), *draws)
    return Chunk(stacked, _map_leaves(lambda _: True, stacked))


def has_nan(true_value: Any) -> bool:
    if isinstance(true_value, float):
        return true_value != true_value
    if isinstance(true_value, dict):
        return any(map(has_nan, true_value.values()))
    if isinstance(true_value, (list, tuple)):
        return any(map(has_nan, true_value))
    if getattr(getattr(true_value, "dtype", None), "kind", None) != "f":
        return False
    return bool(np.ma.is_masked(true_value) or np.count_nonzero(np.isnan(np.asarray(true_value))))


def _map_leaves(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Apply `function` to the corresponding values of nested tuples and dicts."""
    if isinstance(tree, Mapping):
        return {
            k: _map_leaves(function, v, *(other[k] for other in others)) for k, v in tree.items()
        }
    if isinstance(tree, tuple):
        items = [_map_leaves(function, *values) for values in zip(tree, *others, strict=True)]
        return tree._make(items) if hasattr(tree, "_make") else tuple(items)
    return function(tree, *others)


def _is_any_true(tree: Any) -> bool:
    if isinstance(tree, Mapping | tuple):
        return any(map(_is_any_true, tree.values() if isinstance(tree, Mapping) else tree))
    return tree
