"""Random streams. Each depends on settings alone: never on labels, order, code or blocks.

The derivation is frozen: changing it changes every stored result.
"""

import hashlib
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence
from numpy.random.bit_generator import ISpawnableSeedSequence

_STATE_CHUNK_SIZE = 1024


def _compute_hash_constants(initial: int, multiplier: int, powers: range) -> np.ndarray:
    return np.array([initial * multiplier**power % 2**32 for power in powers], dtype=np.uint32)


# The constants of NumPy's SeedSequence, after it has mixed four words of entropy.
_MIX_CONSTANTS = _compute_hash_constants(0x43B0D7E5, 0x931E8875, range(16, 21))
_OUTPUT_CONSTANTS = _compute_hash_constants(0x8B51F9DD, 0x58F38DED, range(9))


class Streams:
    """One independent generator per index, for whatever `identity` describes."""

    def __init__(self, *identity: object) -> None:
        self._entropy = np.frombuffer(hashlib.sha256(repr(identity).encode()).digest()[:16], "<u4")
        self._offset = int(self._entropy[0])
        self._indices = range(0)
        self._states = np.empty((0, 4), np.uint64)

    def create_generator(self, index: int) -> Generator:
        """Return ``default_rng(SeedSequence([*entropy, index]))``, in a quarter of the time."""
        if index not in self._indices:
            self._indices = range(index, min(index + _STATE_CHUNK_SIZE, 2**32))
            self._states = self._compute_states()
        state = self._states[index - self._indices.start]
        return Generator(PCG64(_PrecomputedSeed(self._entropy, index, state)))

    def seed_global_generators(self, index: int) -> None:
        """Make code that draws from `np.random.*` or `random.*` repeat, compiled or not."""
        # An odd multiplier permutes the 32-bit seeds, so no two indices share one.
        seed = (self._offset + index * 0x9E3779B1) % 2**32
        np.random.seed(seed)  # noqa: NPY002
        random.seed(seed)  # also a Mersenne Twister, but it expands a seed differently
        for offset, pointer in enumerate(_get_numba_pointers(), start=1):
            # Numba expands a seed as NumPy does, so an equal seed would give an equal stream.
            sys.modules[_NUMBA_HELPERS].rnd_seed(pointer, (seed + offset * 0x85EBCA6B) % 2**32)

    def _compute_states(self) -> np.ndarray:
        """Return `SeedSequence.generate_state(4, uint64)` for all of `_indices` at once."""
        indices = np.arange(self._indices.start, self._indices.stop, dtype=np.uint32)[:, None]
        pool = SeedSequence(self._entropy).pool * np.uint32(0xCA01F9DD)
        pool = pool - _hash_words(indices, _MIX_CONSTANTS) * np.uint32(0x4973F715)
        words = _hash_words(np.tile(pool ^ pool >> 16, 2), _OUTPUT_CONSTANTS)
        return words.astype("<u4").view("<u8")


def _hash_words(words: np.ndarray, constants: np.ndarray) -> np.ndarray:
    words = (words ^ constants[:-1]) * constants[1:]
    return words ^ words >> 16


class _PrecomputedSeed(ISpawnableSeedSequence):
    """Gives PCG64 its state, and defers everything else to the real `SeedSequence`."""

    _sequence: SeedSequence | None = None

    def __init__(self, entropy: np.ndarray, index: int, state: np.ndarray) -> None:
        self._entropy, self._index, self._state = entropy, index, state

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        if n_words == 4 and dtype is np.uint64:
            return self._state
        return self._get_sequence().generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        return self._get_sequence().spawn(n_children)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._get_sequence(), name)

    def __reduce__(self) -> Any:
        return self._get_sequence().__reduce__()

    def _get_sequence(self) -> SeedSequence:
        if self._sequence is None:
            self._sequence = SeedSequence(np.append(self._entropy, np.uint32(self._index)))
        return self._sequence


# Numba's public way to seed its generators is to compile a function, which takes 0.3 s.
_NUMBA_HELPERS = "numba._helperlib"


def is_numba_imported() -> bool:
    return _NUMBA_HELPERS in sys.modules


def _get_numba_pointers() -> tuple[int, ...]:
    helpers = sys.modules.get(_NUMBA_HELPERS)
    return (helpers.rnd_get_np_state_ptr(), helpers.rnd_get_py_state_ptr()) if helpers else ()


def get_global_state() -> tuple[Any, ...]:
    """Return the state of the global generators, as values that `==` compares."""
    name, key, *rest = np.random.get_state()  # noqa: NPY002
    numba_states = [sys.modules[_NUMBA_HELPERS].rnd_get_state(p) for p in _get_numba_pointers()]
    return (name, np.asarray(key).tolist(), *rest), random.getstate(), numba_states


@contextmanager
def preserve_global_state() -> Iterator[None]:
    numpy_state, python_state, numba_states = get_global_state()
    try:
        yield
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)
        for pointer, state in zip(_get_numba_pointers(), numba_states, strict=False):
            sys.modules[_NUMBA_HELPERS].rnd_set_state(pointer, state)
