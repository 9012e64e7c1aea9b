"""The process environment in which replicates are computed."""

import hashlib
import os
from functools import cache
from pathlib import Path

lazy from llvmlite import binding as llvm

from credcov.core.errors import InputError

# One thread per process, so that sums round alike on any number of cores. Libraries read these
# variables when they are imported.
SINGLE_THREAD_VARIABLES = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
        "PJRT_NPROC",
    ),
    "1",
)


@cache
def get_compile_cache_directory() -> Path:
    """Return the directory for code compiled on this kind of CPU. It may not exist yet.

    It lies outside the installation, which may be read-only. Numba keys its index by CPU, but two
    nodes with different CPUs that compile at once can both claim the same data file.
    """
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "credcov"
    cpu = f"{llvm.get_host_cpu_name()} {llvm.get_host_cpu_features().flatten()}"
    name = f"cpu-{hashlib.sha256(cpu.encode()).hexdigest()[:12]}"
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache) / name


def parse_core_count(cores: int | str | None) -> int:
    """Return the number of cores that `cores` asks for. None and "all" mean every usable one."""
    if cores in (None, "all"):
        return os.process_cpu_count() or 1
    if not (str(cores).isdecimal() and int(str(cores))):
        raise InputError(f"cores is {cores!r}; give a number from 1, or all")
    return int(str(cores))
