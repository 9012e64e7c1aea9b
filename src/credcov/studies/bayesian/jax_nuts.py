"""NumPyro's No-U-Turn sampler as one JAX computation, which is compiled once for all fits."""

from typing import Any

import numpy as np
lazy import jax

from credcov.core.environment import get_compile_cache_directory
from credcov.core.protocols import Function


def run_chain(
    kernel: Any, key: jax.Array, warmup: int, draw_count: int, initial_position: Any = None
) -> tuple[Any, jax.Array, jax.Array]:
    """Return the unconstrained draws, the divergences, and whether the log density is finite."""

    def take_step(state: Any, _: None) -> tuple[Any, tuple[Any, jax.Array]]:
        state = kernel.sample(state, (), {})
        return state, (state.z, state.diverging)

    # One loop for both phases compiles the kernel once; it stops adapting by itself.
    initial_state = kernel.init(key, warmup, initial_position)
    state, history = jax.lax.scan(take_step, initial_state, length=warmup + draw_count)
    positions, is_divergent = jax.tree.map(lambda array: array[warmup:], history)
    return positions, is_divergent.sum(), jax.numpy.isfinite(state.potential_energy)


def compile_function(function: Function) -> Function:
    """Return `function` under `jax.jit`, with the compiled code shared between processes."""
    if jax.config.jax_compilation_cache_dir is None:
        jax.config.update("jax_compilation_cache_dir", str(get_compile_cache_directory() / "jax"))
    return jax.jit(function)


def draw_key_data(rng: np.random.Generator) -> np.ndarray:
    """Return a seed for `create_key`. Compiled code takes it faster than it would a key."""
    return rng.integers(2**32, size=2, dtype=np.uint32)


def create_key(key_data: jax.Array) -> jax.Array:
    return jax.random.wrap_key_data(key_data, impl="threefry2x32")
