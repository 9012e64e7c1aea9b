"""What a function depends on: its file, the local modules that it imports, and packages."""

import hashlib
import importlib.metadata
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from credcov.simulation.functions import Fingerprint
from credcov.simulation.hashing import hash_values
from credcov.storage.file_hashes import hash_file
from credcov.storage.imports import find_dependencies
from credcov.storage.locations import PACKAGE_DIRECTORY
from credcov.storage.modules import FunctionReference, ImportScope
from credcov.storage.packages import compute_package_fingerprint


def compute_code_fingerprint(reference: FunctionReference) -> Fingerprint:
    module = reference.path.stem if reference.path else reference.location
    return _compute_module_fingerprint(module, reference.path, reference.root)


@cache
def _compute_module_fingerprint(module: str, path: Path | None, root: Path | None) -> Fingerprint:
    ImportScope.deactivate()  # so that no other directory's module is found
    files, distributions = find_dependencies(module, path, root)
    # The random streams come from NumPy, whether or not the function imports it.
    return compute_file_fingerprint(files) | compute_package_fingerprint({"numpy", *distributions})


def compute_file_fingerprint(paths: Iterable[Path]) -> Fingerprint:
    return Fingerprint(frozendict({path: hash_file(path) for path in paths}))


def hash_fingerprint(fingerprint: Fingerprint) -> str:
    """Return a hash that holds no path, so that it survives moving the project."""
    contents = list(fingerprint.files.values())
    return hash_values(contents, sorted(fingerprint.packages.items()), sys.version_info[:2])


@cache
def hash_own_packages(packages: tuple[str, ...], libraries: tuple[str, ...]) -> str:
    """Return the hash of the files of credcov's `packages`, and of the versions of `libraries`."""
    digest = hashlib.sha256(repr(list(map(importlib.metadata.version, libraries))).encode())
    for package in packages:
        for path in sorted((PACKAGE_DIRECTORY / package).rglob("*.*")):
            if path.suffix != ".pyc":
                digest.update(path.read_bytes())
    return digest.hexdigest()[:32]
