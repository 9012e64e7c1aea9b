"""A locator for Numba's cache that notices edits to imported files.

Numba checks only the file that defines a cached function, although the compiled code includes
the functions and constants that it takes from other files.
"""

import hashlib
import sys
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching

from credcov.core.environment import get_compile_cache_directory
from credcov.storage.imports import find_dependencies
from credcov.storage.input_tracker import input_tracker
from credcov.storage.locations import PACKAGE_DIRECTORY, is_library_file
from credcov.storage.modules import ImportScope


class DependencyLocator(caching.UserWideCacheLocator):
    """Caches for each kind of CPU, under a stamp of all the files that the module imports."""

    def __init__(self, py_func: Any, py_file: str) -> None:
        super().__init__(py_func, py_file)
        self._module = py_func.__module__

    @classmethod
    def from_function(cls, py_func: Any, py_file: str) -> Any:
        """Defer to the registered locators, such as PyTensor's, for code that has no file."""
        candidates: list[Any] = [super(), *caching.CacheImpl._locator_classes]
        return next(filter(None, (c.from_function(py_func, py_file) for c in candidates)), None)

    def get_cache_path(self) -> str:
        return str(get_compile_cache_directory() / self.get_suitable_cache_subpath(self._py_file))

    def get_source_stamp(self) -> Any:
        path = Path(self._py_file)
        is_own = path.is_relative_to(PACKAGE_DIRECTORY)
        if is_library_file(path) and not is_own:
            return super().get_source_stamp()
        root = None if is_own or not ImportScope.active else ImportScope.active.root
        files, stamp = _hash_sources(self._module, path, root)
        # Constants that a module reads from data files are compiled in too.
        inputs = {} if is_own else input_tracker.collect(files, includes_reader=False)
        return stamp, sorted(inputs.values()), sys.version


@cache
def _hash_sources(module: str, path: Path, root: Path | None) -> tuple[list[Path], str]:
    files = find_dependencies(module, path, root).files
    return files, hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
