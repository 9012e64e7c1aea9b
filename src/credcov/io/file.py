"""A user's table file, and the options that say how to read it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from credcov.core.errors import InputError
lazy from credcov.io import formats
lazy from credcov.io.layout import Hints
lazy from credcov.io.table import InputTable

MAX_MEGABYTES = 1000
MAX_WORKBOOK_MEGABYTES = 100  # workbooks are compressed, and are read whole
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET_SUFFIXES = {".parquet", ".pq"}
_UNSUPPORTED_FORMATS = {
    "an R data file": ".rds .rda .rdata .fst .qs",
    "an SPSS file": ".sav .zsav .por",
    "a SAS file": ".sas7bdat .xpt",
    "a MATLAB file": ".mat",
    "an HDF5 or NetCDF file": ".h5 .hdf5 .nc .biom",
    "a NumPy file": ".npy .npz",
    "a Python pickle": ".pkl .pickle",
    "an Arrow file": ".feather .arrow",
    "a JSON file": ".json .jsonl .ndjson",
    "a database": ".sqlite .sqlite3 .db .duckdb .mdb .accdb .dbf",
    "a Numbers workbook": ".numbers",
    "a document": ".pdf .doc .docx .odt .rtf .html .htm .xml",
    "a compressed file": ".zip .gz .tgz .bz2 .xz .zst .7z .rar .tar",
}


@dataclass(frozen=True)
class TableFile:
    """The path of a table and its reading options. An option that is None is inferred."""

    path: Path
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    sheet: str | None = None
    encoding: str = "utf-8-sig"

    def read(self, *expected_names: str, common_names: Iterable[str] = ()) -> InputTable:
        """Read the table.

        `expected_names`, which the user gave, identify the sheet, the separator and the header.
        So do the `common_names` for such data, but only in a row where a header can start.
        """
        hints = Hints(
            expected_names, tuple(common_names), self.separator, self.decimal, self.header
        )
        suffix = self.path.suffix.lower()
        limit = MAX_WORKBOOK_MEGABYTES if suffix in WORKBOOK_SUFFIXES else MAX_MEGABYTES
        for description, suffixes in _UNSUPPORTED_FORMATS.items():
            if suffix in suffixes.split():
                raise InputError(
                    f"{self.path} is {description} ({suffix}), which credcov does not read. "
                    f"Convert it to {formats.SUPPORTED_FORMATS}"
                )
        try:
            if self.path.stat().st_size > limit * 10**6:
                raise InputError(f"{self.path} is larger than the limit of {limit:,} MB")
            if not self.path.is_file():
                raise InputError(f"{self.path} is not a regular file")
            if suffix in WORKBOOK_SUFFIXES:
                return formats.read_workbook(self.path, self.sheet, hints)
            if suffix in PARQUET_SUFFIXES:
                return formats.read_parquet(self.path, hints)
            if suffix == ".dta":
                return formats.read_stata(self.path, hints)
            return formats.read_text(self.path, self.encoding, hints)
        except MemoryError:
            raise InputError(f"{self.path} does not fit in this machine's memory") from None
        except OSError as error:
            raise InputError(f"{self.path} cannot be read: {error.strerror or error}") from error
