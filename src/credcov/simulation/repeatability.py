"""Checking that a cell's functions depend on their random streams, and on nothing else."""

import itertools
import time
from typing import Any

import numpy as np

from credcov.core.errors import InputError
from credcov.simulation.blocks import Block
from credcov.simulation.hashing import hash_data, iterate_leaves
from credcov.simulation.sampling import Draw, Sampler, parse_draw
from credcov.simulation.scoring import convert_true_value
from credcov.simulation.seeding import get_global_state
from credcov.simulation.study import Cell

_MIN_DRAW_COUNT, _DISCRETE_DRAW_COUNT = 3, 40
_MAX_DISCRETE_SIZE = 200
_MAX_DRAWING_SECONDS = 2.0


def hash_draw(draw: Draw) -> str:
    return hash_data([draw.data, convert_true_value(draw.true_value)])


def hash_first_draws(sampler: Sampler) -> list[str]:
    """Return the hashes of repeated draws of replicate 0.

    Small discrete data sets often coincide by chance, so they are drawn many times.
    """
    hashes: list[str] = []
    draw_count, deadline = _MIN_DRAW_COUNT, time.monotonic() + _MAX_DRAWING_SECONDS
    while len(hashes) < (draw_count if time.monotonic() < deadline else _MIN_DRAW_COUNT):
        sampler.clear_chunk()
        draw = sampler.draw(0)
        hashes.append(hash_draw(draw))
        if len(hashes) == 1 and _may_coincide(draw.data):
            draw_count = _DISCRETE_DRAW_COUNT
    return hashes


def _may_coincide(data: Any) -> bool:
    leaves = list(itertools.islice(iterate_leaves(data), _MAX_DISCRETE_SIZE + 1))
    is_small = 0 < sum(leaf.size for leaf in leaves) <= _MAX_DISCRETE_SIZE
    return is_small and not any(leaf.dtype.kind == "f" and np.any(leaf % 1) for leaf in leaves)


def is_truth_repeatable(sampler: Sampler) -> bool:
    """Return whether the truth always draws replicate 0 alike."""
    # The first call may have filled a cache in an object that the truth returns.
    return len(set(hash_first_draws(sampler)[1:])) == 1


def has_constant_data(cell: Cell, sampler: Sampler) -> bool:
    """Return whether the truth ignores its streams and gives every replicate the same sample."""
    if cell.replicates == 1 or cell.truth.options.fixed_data or cell.truth.is_built_in:
        return False
    size = [2] if cell.truth.options.vectorized else []
    hashes, used_states = [], []
    for replicate in (0, 1):
        rng = sampler.streams.create_generator(replicate)
        sampler.streams.seed_global_generators(replicate)
        rng_state, global_state = rng.bit_generator.state, get_global_state()
        draw = parse_draw(sampler.truth(rng, cell.n, *size))
        seed_sequence: Any = rng.bit_generator.seed_seq
        if rng.bit_generator.state != rng_state or seed_sequence.n_children_spawned:
            return False
        hashes.append(hash_draw(draw))
        states = zip(global_state, get_global_state(), strict=True)
        used_states.append([after for before, after in states if after != before])
    is_sample = any(
        leaf.size > 1 and np.any(leaf != leaf.flat[0]) for leaf in iterate_leaves(draw.data)
    )
    # If a global generator that it used ends in two states, then our seeds reached it.
    return is_sample and hashes[0] == hashes[1] and used_states[0] == used_states[1]


def are_blocks_equal(first: Block, second: Block) -> bool:
    hashes = [hash_data([b.groups, b.common.get("failure", [])]) for b in (first, second)]
    return hashes[0] == hashes[1]


class RepeatedDataError(InputError):
    """A truth would give several replicates the same data set. It stops the study."""


def create_constant_data_error(cell: Cell) -> RepeatedDataError:
    return RepeatedDataError(
        f"the truth {cell.truth_label!r} ignores its argument `rng`, and gives every replicate the "
        "same data. Draw from `rng`, or declare @credcov.plugin(fixed_data=True) if that is meant."
    )


def create_stateful_truth_error(cell: Cell) -> RepeatedDataError:
    return RepeatedDataError(
        f"the truth {cell.truth_label!r} keeps state between calls, such as a seeded generator of "
        "its own, so each process would repeat the same data sets. Draw from its argument `rng`."
    )
