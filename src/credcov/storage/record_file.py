"""Files of appended records. A record that is truncated or damaged is ignored."""

import functools
import pickle
import struct
import zlib
from pathlib import Path

from credcov.core.errors import Unavailable
from credcov.simulation.blocks import Block
from credcov.simulation.store import Record, RecordHeader

_PREFIX = struct.Struct("<QIQI")  # the length and CRC-32 of the header, then of the blocks


def append_record(path: Path, header: RecordHeader, blocks: list[Block]) -> Record:
    header_bytes, payload = pickle.dumps(header), pickle.dumps(blocks)
    checksum = zlib.crc32(payload)
    with path.open("ab") as file:
        file.write(
            _PREFIX.pack(len(header_bytes), zlib.crc32(header_bytes), len(payload), checksum)
        )
        file.write(header_bytes)
        offset = file.tell()
        file.write(payload)
    return Record(header, functools.partial(_read_blocks, path, offset, len(payload), checksum))


def read_records(path: Path, verifies_blocks: bool) -> list[Record]:
    """Return the intact records. Without `verifies_blocks`, only their headers are read."""
    records = []
    with path.open("rb") as file:
        size = path.stat().st_size
        while len(prefix := file.read(_PREFIX.size)) == _PREFIX.size:
            header_length, header_checksum, length, checksum = _PREFIX.unpack(prefix)
            offset = file.tell() + header_length
            if not header_length or offset + length > size:
                break
            if zlib.crc32(header_bytes := file.read(header_length)) != header_checksum:
                break
            if not verifies_blocks or zlib.crc32(file.read(length)) == checksum:
                read = functools.partial(_read_blocks, path, offset, length, checksum)
                records.append(Record(pickle.loads(header_bytes), read))
            file.seek(offset + length)
    return records


def _read_blocks(path: Path, offset: int, length: int, checksum: int) -> list[Block]:
    with path.open("rb") as file:
        file.seek(offset)
        payload = file.read(length)
    if zlib.crc32(payload) != checksum:
        raise Unavailable(f"the cache file {path} is damaged. Run the same command again.")
    return pickle.loads(payload)
