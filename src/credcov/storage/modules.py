"""Importing users' functions, with a separate module namespace for each directory.

Python keeps one module per name, so a second helpers.py would silently be the first. Here each
directory's modules are in `sys.modules` only while that directory's scope is active.
"""

import contextlib
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

lazy from threadpoolctl import threadpool_limits

from credcov.core.protocols import Function
from credcov.simulation.functions import FunctionSource
from credcov.simulation.seeding import preserve_global_state
from credcov.storage.by_path import get_module_name, is_path_module
from credcov.storage.input_tracker import input_tracker
from credcov.storage.locations import is_library_file


class ImportScope:
    """The modules that are imported from one directory."""

    active: ClassVar[ImportScope | None] = None
    _instances: ClassVar[dict[Path, ImportScope]] = {}

    def __init__(self, root: Path) -> None:
        self.root = root
        with input_tracker.suspend():  # or any new file there would invalidate every cell
            names = {path.name.partition(".")[0] for path in root.iterdir()}
        self._top_level_names = names - {"credcov", "__main__"}
        self._modules: dict[str, ModuleType] = {}
        self._displaced: dict[str, ModuleType] = {}
        self._module_count = 0
        self._wrote_bytecode = True
        importlib.invalidate_caches()

    @classmethod
    def from_root(cls, root: Path) -> ImportScope:
        if root not in cls._instances:
            cls._instances[root] = cls(root)
        return cls._instances[root]

    @classmethod
    def clear_all(cls) -> None:
        """Forget every user's module, so that the next import reads the files again."""
        cls.deactivate()
        cls._instances.clear()

    def activate(self) -> None:
        if ImportScope.active is self:
            return
        ImportScope.deactivate()
        has_rival = any(name in sys.modules for name in self._top_level_names)
        self._displaced = self._find_modules(None) if has_rival else {}
        for name in self._displaced:
            del sys.modules[name]
        sys.modules.update(self._modules)
        self._module_count = len(sys.modules)
        sys.path.insert(0, str(self.root))
        # Leave no __pycache__ in the user's directory, where it could also hide a quick edit.
        self._wrote_bytecode, sys.dont_write_bytecode = not sys.dont_write_bytecode, True
        ImportScope.active = self

    @classmethod
    def deactivate(cls) -> None:
        scope, cls.active = cls.active, None
        if scope is None:
            return
        if len(sys.modules) != scope._module_count:
            scope._modules = scope._find_modules(scope.root)
        for name in scope._modules:
            sys.modules.pop(name, None)
        sys.modules.update(scope._displaced)
        with contextlib.suppress(ValueError):
            sys.path.remove(str(scope.root))
        sys.dont_write_bytecode = not scope._wrote_bytecode

    def _find_modules(self, directory: Path | None) -> dict[str, ModuleType]:
        """Return the editable modules under `directory` that have one of this scope's names."""
        return {
            name: module
            for name, module in sys.modules.copy().items()
            if (
                name.partition(".")[0] in self._top_level_names
                or (directory and is_path_module(name))
            )
            and (path := _get_location(module))
            and not is_library_file(path)
            and (directory is None or path.is_relative_to(directory))
        }


def _get_location(module: ModuleType) -> Path | None:
    location = getattr(module, "__file__", None) or next(
        iter(getattr(module, "__path__", ())), None
    )
    return Path(location) if location else None


@contextlib.contextmanager
def enter_directory(directory: Path | None) -> Iterator[None]:
    """Run users' functions in `directory`, then restore the working directory and `sys.path`."""
    try:
        with contextlib.chdir(directory or "."):
            yield
    finally:
        ImportScope.deactivate()


@contextlib.contextmanager
def isolate_call(directory: Path | None) -> Iterator[None]:
    """Run users' functions in this process as a worker would, leaving its state as it was."""
    with enter_directory(directory), preserve_global_state(), threadpool_limits(1):
        yield


class FunctionReference(FunctionSource):
    """The function named by ``"file.py:name"`` or ``"package.module:name"``."""

    def __init__(self, reference: str, directory: Path) -> None:
        self.reference, self.directory = reference, directory
        self.location, _, self.name = reference.rpartition(":")
        self.path = (directory / self.location).resolve() if self.location.endswith(".py") else None
        is_built_in = self.path is None and self.location.startswith("credcov.")
        # The directory in which the function finds its local modules.
        self.root = None if is_built_in else self.path.parent if self.path else directory
        self._scope: ImportScope | None = None
        self._loaded: Function | None = None

    def __str__(self) -> str:
        return Path(self.reference).name

    def __reduce__(self) -> tuple[Any, ...]:
        return FunctionReference, (self.reference, self.directory)

    def load(self) -> Function:
        if self.root:
            self._scope = self._scope or ImportScope.from_root(self.root)
            self._scope.activate()
        if self._loaded is None:
            self._loaded = getattr(self.import_module(), self.name)
        return self._loaded

    def import_module(self) -> ModuleType:
        if self.path is None:
            return importlib.import_module(self.location)
        # Under its own name, the module is shared with any neighbour that imports it.
        name = self.path.stem
        spec = importlib.util.find_spec(name) if "." not in name and name != "__main__" else None
        is_importable = spec and spec.origin == str(self.path)
        return importlib.import_module(name if is_importable else get_module_name(self.path))
