"""The fingerprints of installed distributions, with those that they require."""

import importlib.metadata
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from credcov.simulation.functions import Fingerprint
from credcov.storage.file_hashes import hash_file

_get_distributions_by_module = cache(importlib.metadata.packages_distributions)


@cache
def find_distributions(module: str) -> list[str]:
    """Return the names of the distributions that provide a top-level module."""
    if _read_distribution(_normalise_name(module)):
        return [module]
    return _get_distributions_by_module().get(module, [])  # named otherwise, as sklearn is


def compute_package_fingerprint(names: Iterable[str]) -> Fingerprint:
    """Return the versions and file lists of distributions and their indirect requirements."""
    fingerprints: dict[str, Fingerprint] = {}
    pending = list(names)
    while pending:
        name = _normalise_name(pending.pop())
        if name not in fingerprints and name != "credcov" and (entry := _read_distribution(name)):
            fingerprints[name], requirements = entry
            pending += requirements
    result = Fingerprint()
    for name in sorted(fingerprints):
        result |= fingerprints[name]
    return result


@cache
def _read_distribution(name: str) -> tuple[Fingerprint, list[str]] | None:
    """Return the fingerprint of one distribution, and what it requires without extras."""
    try:
        distribution = importlib.metadata.distribution(name)
    except importlib.metadata.PackageNotFoundError:
        return None
    metadata = distribution.metadata
    version = metadata["Version"]
    # RECORD lists the hash of every file, so it shows a reinstallation at the same version.
    pattern = f"{name.replace('-', '[-_.]')}-{version}.dist-info/RECORD"
    records = Path(str(distribution.locate_file(""))).glob(pattern, case_sensitive=False)
    requirements = [
        re.split(r"[^\w.-]", requirement, maxsplit=1)[0]
        for requirement in metadata.get_all("Requires-Dist", [])
        if "extra" not in requirement.partition(";")[2]
    ]
    files = frozendict({path: hash_file(path) for path in records})
    return Fingerprint(files, frozendict({name: version})), requirements


def _normalise_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
