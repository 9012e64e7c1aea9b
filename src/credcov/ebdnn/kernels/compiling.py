"""How the kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

# No kernel allocates, so arrays need no reference counts, which would dominate small steps.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def compile_inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a kernel that only other kernels call."""
    return njit(function, no_cpython_wrapper=True, **_OPTIONS)


def compile_entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a kernel that Python calls, and cache it on disk with its callees.

    Numba invalidates its cache only for edits to the file of `function`. It names the cache after
    `function`, so a hash of this directory in that name invalidates it for the other files too.
    """
    function.__qualname__ += "_" + hashlib.sha256(_SOURCES).hexdigest()[:12]
    return njit(function, cache=True, nogil=True, **_OPTIONS)
