"""The block cache: .credcov/cells/<key of the cell>/<writer>-<attempt>.blocks.

Nothing in it is changed or deleted. A run ignores the records that it does not trust, and its
own records take precedence over those of earlier runs.
"""

import importlib.metadata
import itertools
import os
import platform
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from credcov.core.errors import Unavailable
from credcov.simulation.blocks import Block
from credcov.simulation.store import BlockStore, Record, RecordHeader
from credcov.simulation.study import Cell, merge_fingerprints
from credcov.storage.file_hashes import has_changed, hash_file
from credcov.storage.record_file import append_record, read_records

CACHE_DIRECTORY = ".credcov"
_VISIBILITY_TIMEOUT_SECONDS = 90  # NFS may cache a file's absence or size for 60 s

type Receipt = dict[str, int]  # the size of each file that a job wrote, by its path under cells/


@dataclass(frozen=True)
class CachePolicy:
    """Which records a run trusts."""

    output: Path
    run_time: int  # when the run began, in nanoseconds
    force: bool = False  # trust no earlier run
    retry_failed: bool = False


class BlockCache(BlockStore):
    """One process's view of the cache.

    Parameters
    ----------
    writer
        The name of this job within the run, if it writes. A planner verifies what it reads.
    receipt
        Files that other jobs have written. They are opened by name, since a directory listing
        on a network file system may not show them yet.
    """

    def __init__(
        self,
        policy: CachePolicy,
        writer: str = "",
        receipt: Mapping[str, int] = frozendict(),
        verifies_blocks: bool = False,
    ) -> None:
        super().__init__()
        self.policy, self._verifies_blocks = policy, verifies_blocks
        self._directory = policy.output / CACHE_DIRECTORY / "cells"
        self._prefix = f"{policy.run_time:x}-{writer}"
        self._own_files: dict[str, Path] = {}
        self._read_files: list[Path] = []
        self._expected_sizes: dict[str, dict[Path, int]] = defaultdict(dict)
        for name, size in receipt.items():
            self._expected_sizes[Path(name).parent.name][self._directory / name] = size
        self._lock = threading.RLock()

    def add(self, cell: Cell, blocks: list[Block], inputs: Mapping[Path, str]) -> None:
        # The cell's key was computed from these files as they were when the run began.
        for path, expected_hash in merge_fingerprints(cell.functions).files.items():
            if has_changed(path, expected_hash, self.policy.run_time):
                raise Unavailable(f"{path} changed during the run. Run the same command again.")
        fit_blocks = []
        for block in blocks:
            if (fits := block.common.pop("fit", None)) is not None:
                warnings = {k: v for k, v in block.common.items() if k == "warning"}
                fit_blocks.append(
                    Block(block.replicates, common={"fit": fits, **warnings}, traits=block.traits)
                )
        names = {get_portable_name(path, cell.directory): value for path, value in inputs.items()}
        for record in self._get_records(cell.fit_key, cell):  # a reused fit read no file this time
            names |= record.header.inputs
        for key, stored_blocks in ((cell.fit_key, fit_blocks), (cell.key, blocks)):
            if stored_blocks:
                header = RecordHeader.from_blocks(stored_blocks)
                header.inputs, header.versions = names, get_own_versions()
                header.run_time = self.policy.run_time
                with self._lock:
                    records = self._get_records(key, cell)
                    records.append(append_record(self._get_own_file(key), header, stored_blocks))

    def get_receipt(self) -> Receipt:
        """Return the files of this job, including those of its earlier attempts."""
        paths = [*self._own_files.values(), *self._read_files]
        own = [path for path in paths if path.name.startswith(f"{self._prefix}-")]
        return {str(path.relative_to(self._directory)): path.stat().st_size for path in own}

    def _get_own_file(self, key: str) -> Path:
        if key not in self._own_files:
            (self._directory / key).mkdir(parents=True, exist_ok=True)
            self._own_files[key] = self._list_attempts(key)[-1]
        return self._own_files[key]

    def _list_attempts(self, key: str) -> list[Path]:
        """Return the files of this job's earlier attempts, followed by the first unused path."""
        paths = []
        for attempt in itertools.count():
            paths.append(self._directory / key / f"{self._prefix}-{attempt}.blocks")
            if not paths[-1].exists():
                break
        return paths

    def _get_records(self, key: str, cell: Cell) -> list[Record]:
        with self._lock:
            if key not in self._records:
                for path, size in self._expected_sizes[key].items():
                    _wait_for_file(path, size)
                listed = (self._directory / key).glob("*.blocks")
                paths = sorted(
                    {*listed, *self._expected_sizes[key], *self._list_attempts(key)[:-1]}
                )
                self._read_files += paths
                records = [r for path in paths for r in read_records(path, self._verifies_blocks)]
                records = [record for record in records if self._is_trusted(record.header, cell)]
                # This run's records come last even if an earlier run's clock was ahead.
                records.sort(key=lambda r: (self._is_own(r.header), r.header.run_time))
                self._records[key] = records
            return self._records[key]

    def _is_own(self, header: RecordHeader) -> bool:
        return header.run_time == self.policy.run_time

    def _is_trusted(self, header: RecordHeader, cell: Cell) -> bool:
        if self._is_own(header):
            return True
        directory = cell.directory or Path()
        is_current = all(hash_file(directory / name) == h for name, h in header.inputs.items())
        return is_current and not self.policy.force

    def _find_retries(self, header: RecordHeader, cell: Cell) -> list[int]:
        if self._is_own(header):
            return []
        return [
            replicate
            for replicate, timeout in header.failures.items()
            if self.policy.retry_failed or (timeout and (cell.timeout or float("inf")) > timeout)
        ]


def get_portable_name(path: Path, directory: Path | None) -> str:
    """Return `path` relative to `directory` if it starts there, so that a project can move."""
    return str(
        path.relative_to(directory) if directory and path.is_relative_to(directory) else path
    )


@cache
def get_own_versions() -> dict[str, str]:
    return {"python": platform.python_version(), "credcov": importlib.metadata.version("credcov")}


def _wait_for_file(path: Path, size: int) -> None:
    deadline = time.monotonic() + _VISIBILITY_TIMEOUT_SECONDS
    while not (path.exists() and path.stat().st_size >= size):
        if time.monotonic() > deadline:
            raise Unavailable(f"{path}, which a job wrote, is not visible on {os.uname().nodename}")
        time.sleep(1)
