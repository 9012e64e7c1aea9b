"""Following import statements from a module, without importing anything."""

import ast
import importlib.util
import sys
from collections.abc import Iterator
from functools import cache
from importlib.machinery import PathFinder, all_suffixes
from pathlib import Path
from typing import NamedTuple

from credcov.storage.file_hashes import parse_source
from credcov.storage.locations import PACKAGE_DIRECTORY, is_library_file
from credcov.storage.packages import find_distributions

# credcov/__init__.py imports everything, so only the names taken from it are followed.
_FACADE = "credcov"
# `ENGINE_VERSION` stands in for these packages.
_ENGINE_PACKAGES = (
    *("core", "measures", "simulation", "storage", "report"),
    *("execution", "config", "io", "api", "cli"),
)


class Dependencies(NamedTuple):
    files: list[Path]  # the source files and extension modules, in a repeatable order
    distributions: set[str]  # the installed packages that they import


def find_dependencies(module: str, path: Path | None, root: Path | None) -> Dependencies:
    """Return what `module` imports, at any depth. `path` is its file, if that is known."""
    files: dict[Path, None] = dict.fromkeys([path] if path else [])
    distributions: set[str] = set()
    pending = list(_read_imports(path, module)) if path else [module]
    seen = set()
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        top, _, rest = name.partition(".")
        if name in _get_facade_exports():
            pending.append(_get_facade_exports()[name])
        elif top == _FACADE and rest.partition(".")[0] in _ENGINE_PACKAGES:
            continue
        elif top != _FACADE and (installed := _find_installation(top, root)) is not None:
            distributions.update(installed)
        else:
            for source_module, source_path in _find_source_files(name, root):
                if source_path not in files and source_module != _FACADE:
                    files[source_path] = None
                    pending += _read_imports(source_path, source_module)
    return Dependencies(list(files), distributions)


@cache
def _read_imports(path: Path, module: str) -> tuple[str, ...]:
    """Return the dotted names that a file imports. Some are attributes, not modules."""
    tree = parse_source(path.read_bytes()) if path.suffix == ".py" else None
    if tree is None:
        return ()
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    names, facade_aliases, attributes = [], set(), []
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                names += [alias.name for alias in aliases]
                facade_aliases |= {a.asname or a.name for a in aliases if a.name == _FACADE}
            case ast.ImportFrom(module=source, names=aliases, level=level) if package or not level:
                source = importlib.util.resolve_name("." * level + (source or ""), package)
                names += [f"{source}.{alias.name}" for alias in aliases]
            case ast.Attribute(value=ast.Name(id=owner), attr=attribute):
                attributes.append((owner, attribute))
    return (*names, *(f"{_FACADE}.{name}" for owner, name in attributes if owner in facade_aliases))


@cache
def _get_facade_exports() -> dict[str, str]:
    names = _read_imports(PACKAGE_DIRECTORY / "__init__.py", _FACADE)
    return {f"{_FACADE}.{name.rpartition('.')[2]}": name for name in names}


@cache
def _locate_module(top: str, root: Path | None) -> tuple[Path | None, tuple[str, ...]]:
    """Return a top-level module's file, and the directories that hold its submodules."""
    spec = PathFinder.find_spec(top, [str(root)]) if root and top != _FACADE else None
    if not (spec and spec.has_location) and top != "__main__":
        spec = importlib.util.find_spec(top) or spec  # a bare directory yields to a real package
    if spec is None:
        return None, ()
    origin = Path(spec.origin) if spec.has_location and spec.origin else None
    return origin, tuple(spec.submodule_search_locations or ())


def _find_installation(top: str, root: Path | None) -> list[str] | None:
    """Return the distributions that provide a module, or None if no version number tracks it."""
    origin, directories = _locate_module(top, root)
    location = origin or next(map(Path, directories), None)
    if location is None or (top in sys.stdlib_module_names and location.parent != root):
        return []
    return (find_distributions(top) or None) if is_library_file(location) else None


def _find_source_files(name: str, root: Path | None) -> Iterator[tuple[str, Path]]:
    """Yield the files that importing `name` runs: its parents' `__init__.py`, then its own."""
    module, *parts = name.split(".")
    origin, directories = _locate_module(module, root)
    if origin:
        yield module, origin
    for part in parts:
        module += f".{part}"
        stems = [Path(directory, part) for directory in directories]
        candidates = (
            path
            for stem in stems
            for path in (stem / "__init__.py", *(stem.with_name(part + s) for s in all_suffixes()))
        )
        if path := next(filter(Path.is_file, candidates), None):
            yield module, path
        directories = tuple(str(stem) for stem in stems if stem.is_dir())
