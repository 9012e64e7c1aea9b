"""Finding the stored blocks of a cell, however they were cut and whichever replaced which."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from credcov.simulation.blocks import (
    Block,
    GroupKey,
    OutputType,
    Trait,
    intersect_ranges,
    merge_output_types,
    merge_ranges,
)
from credcov.simulation.study import Cell


@dataclass
class RecordHeader:
    """What planning needs to know of some blocks that are stored together."""

    ranges: list[range]
    failures: dict[int, float | None]  # by failed replicate, the timeout that it exceeded
    timings: dict[bool, tuple[float, int]]  # by `Block.is_warm`, seconds and replicates
    group_keys: list[GroupKey]
    output_types: dict[str, OutputType]
    traits: set[Trait]
    has_warnings: bool
    inputs: dict[str, str] = field(default_factory=dict)  # the files that were read, with hashes
    versions: dict[str, str] = field(default_factory=dict)
    run_time: int = 0  # when the run began, in nanoseconds; a later record replaces an earlier

    @classmethod
    def from_blocks(cls, blocks: list[Block]) -> RecordHeader:
        failures: dict[int, float | None] = {}
        timings = dict.fromkeys((False, True), (0.0, 0))
        for block in blocks:
            seconds, count = timings[block.is_warm]
            timings[block.is_warm] = seconds + block.seconds, count + len(block.replicates)
            failures |= {r: failure.timeout for r, failure in block.find_failures().items()}
        return cls(
            merge_ranges(block.replicates for block in blocks),
            failures,
            timings,
            list(dict.fromkeys(key for block in blocks for key in block.groups)),
            merge_output_types(block.output_types for block in blocks),
            {trait for block in blocks for trait in block.traits},
            any("warning" in block.common for block in blocks),
        )


class Record(NamedTuple):
    header: RecordHeader
    read: Callable[[], list[Block]]


class CellState(NamedTuple):
    missing: list[range]
    headers: list[RecordHeader]  # of the records in use, in the order of their replicates

    @property
    def seconds_per_replicate(self) -> float | None:
        for is_warm in (True, False):
            timings = [header.timings[is_warm] for header in self.headers]
            if count := sum(count for _, count in timings):
                return sum(seconds for seconds, _ in timings) / count
        return None

    @property
    def traits(self) -> set[Trait]:
        return {trait for header in self.headers for trait in header.traits}


class BlockStore:
    """Holds blocks in memory. `BlockCache` keeps them on disk instead."""

    def __init__(self) -> None:
        self._records: dict[str, list[Record]] = defaultdict(list)

    def add(self, cell: Cell, blocks: list[Block], inputs: Mapping[Path, str]) -> None:
        """Store `blocks`, which read the files `inputs`."""
        for block in blocks:
            block.common.pop("fit", None)  # only a later run could use it
        self._records[cell.key].append(Record(RecordHeader.from_blocks(blocks), blocks.copy))

    def get_state(self, cell: Cell) -> CellState:
        parts = self._resolve(cell.key, cell)
        headers = {id(record): record.header for _, record in parts if record}
        return CellState([span for span, record in parts if not record], list(headers.values()))

    def read_blocks(self, cell: Cell) -> list[Block]:
        """Return the stored blocks of `cell`, in order and with each replicate once."""
        return list(_read_parts(self._resolve(cell.key, cell)))

    def read_fits(self, cell: Cell, replicates: range) -> dict[int, tuple[Any, str | None]]:
        """Return the retained posteriors among `replicates`, each with its warning."""
        records = self._get_records(cell.fit_key, cell)
        # An unrepeatable truth would now draw other data than those that were fitted.
        if cell.score or any(Trait.UNREPEATABLE_TRUTH in r.header.traits for r in records):
            return {}
        parts = [(intersect_ranges(s, replicates), r) for s, r in self._resolve(cell.fit_key, cell)]
        return {
            replicate: (fit, block.common["warning"][index] if "warning" in block.common else None)
            for block in _read_parts(parts)
            for index, replicate in enumerate(block.replicates)
            if (fit := block.common["fit"][index]) is not None
        }

    def _get_records(self, key: str, cell: Cell) -> list[Record]:
        """Return the records under `key`, oldest first."""
        return self._records.get(key, [])

    def _find_retries(self, header: RecordHeader, cell: Cell) -> list[int]:
        """Return the failed replicates of a record that should be computed again."""
        return []

    def _resolve(self, key: str, cell: Cell) -> list[tuple[range, Record | None]]:
        """Partition the cell's replicates by the newest record that holds them."""
        layers: list[tuple[range, Record | None]] = []
        for record in self._get_records(key, cell):
            layers += [(span, record) for span in record.header.ranges]
            layers += [(range(r, r + 1), None) for r in self._find_retries(record.header, cell)]
        limits = {min(limit, cell.replicates) for s, _ in layers for limit in (s.start, s.stop)}
        boundaries = sorted({0, cell.replicates, *limits})
        owners: list[Record | None] = [None] * (len(boundaries) - 1)
        for span, owner in layers:
            first, last = (
                min(bisect.bisect_left(boundaries, limit), len(owners))
                for limit in (span.start, span.stop)
            )
            owners[first:last] = [owner] * (last - first)
        segments = zip(
            itertools.starmap(range, itertools.pairwise(boundaries)), owners, strict=True
        )
        groups = [list(group) for _, group in itertools.groupby(segments, lambda s: id(s[1]))]
        return [(range(group[0][0].start, group[-1][0].stop), group[0][1]) for group in groups]


def _read_parts(parts: Iterable[tuple[range, Record | None]]) -> Iterator[Block]:
    loaded: dict[int, list[Block]] = {}
    for span, record in parts:
        if not (span and record):
            continue
        if id(record) not in loaded:
            loaded[id(record)] = sorted(record.read(), key=lambda block: block.replicates.start)
        blocks = loaded[id(record)]
        first = bisect.bisect_right(blocks, span.start, key=lambda block: block.replicates.stop)
        last = bisect.bisect_left(blocks, span.stop, key=lambda block: block.replicates.start)
        yield from (block.select(span) for block in blocks[first:last])
