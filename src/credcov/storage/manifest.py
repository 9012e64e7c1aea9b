"""What has been published for a study: which files are ours, and whether they are current."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from credcov.simulation.hashing import hash_values
from credcov.storage.cache import CACHE_DIRECTORY
from credcov.storage.file_hashes import hash_file
from credcov.storage.files import escape_file_name, write_text

OUT_OF_DATE_FILE = "out_of_date.txt"


@dataclass
class Publication:
    """The files that one step wrote. All paths are relative to the output directory."""

    key: str = ""  # the hash of all that the files depend on; empty while they are being replaced
    files: dict[str, list[int]] = field(default_factory=dict)  # size and modification time
    inputs: list[tuple[str, str]] = field(default_factory=list)  # the files read, with hashes

    def is_current(self, output: Path, key: str) -> bool:
        is_intact = all(get_stamp(output / name) == stamp for name, stamp in self.files.items())
        return self.key == key and is_intact and self.has_current_inputs(output)

    def accept(self, output: Path, key: str) -> None:
        """Make `is_current` true of the files and inputs as they are now."""
        self.key = key
        self.files = {name: get_stamp(output / name) for name in self.files}
        self.inputs = [(name, hash_file(output / name)) for name, _ in self.inputs]

    def has_current_inputs(self, output: Path) -> bool:
        return all(hash_file(output / name) == expected for name, expected in self.inputs)


@dataclass
class Manifest:
    study: str
    study_file: str | None = None  # None for the results of `simulate`
    data: Publication = field(default_factory=Publication)
    report: Publication = field(default_factory=Publication)
    # What tells, without importing the study's functions, that its results are out of date.
    definition_hash: str = ""
    sources: dict[str, str] = field(default_factory=dict)
    run_time: int = 0
    # What the page and the closing message show, so that neither needs pandas.
    section: dict[str, Any] = field(default_factory=dict)
    problems: list[dict[Any, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    report_errors: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, output: Path, study: str) -> Manifest:
        """Return the study's manifest, which is empty if nothing is known to be published."""
        return _read_manifest(get_manifest_path(output, study)) or cls(study)

    def write(self, output: Path) -> None:
        content = vars(self) | {"data": asdict(self.data), "report": asdict(self.report)}
        write_text(get_manifest_path(output, self.study), json.dumps(content))


def read_all_manifests(output: Path) -> list[Manifest]:
    paths = (output / CACHE_DIRECTORY / "manifests").glob("*.json")
    return sorted(filter(None, map(_read_manifest, paths)), key=lambda manifest: manifest.study)


def get_manifest_path(output: Path, study: str) -> Path:
    return output / CACHE_DIRECTORY / "manifests" / f"{hash_values(study)}.json"


def get_results_directory(study: str) -> Path:
    """Return the study's directory, relative to the output directory."""
    return Path("results", escape_file_name(study))


def get_stamp(path: Path) -> list[int]:
    return [path.stat().st_size, path.stat().st_mtime_ns] if path.exists() else []


def mark_out_of_date(output: Path, study: str, reason: str | None) -> None:
    """Put `reason` beside the study's results, if it has any. None removes the mark."""
    directory = output / get_results_directory(study)
    if reason is None:
        (directory / OUT_OF_DATE_FILE).unlink(missing_ok=True)
    elif (directory / "provenance.json").exists():
        write_text(directory / OUT_OF_DATE_FILE, f"{reason}\n")


def read_out_of_date_reason(directory: Path) -> str | None:
    path = directory / OUT_OF_DATE_FILE
    return path.read_text().strip() if path.exists() else None


def _read_manifest(path: Path) -> Manifest | None:
    try:
        content = json.loads(path.read_bytes())
        steps = {name: Publication(**content[name]) for name in ("data", "report")}
        return Manifest(**content | steps)
    except FileNotFoundError, ValueError, TypeError, KeyError:
        return None
