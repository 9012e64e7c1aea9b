"""Reading stored results, in any format version."""

import json
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from credcov.core.errors import InputError
from credcov.simulation.schema import FORMAT_VERSION
from credcov.storage.files import escape_file_name, unescape_formula
from credcov.storage.manifest import read_out_of_date_reason
from credcov.storage.ownership import TABLE_FILES

type TableName = Literal[
    "summary", "replicates", "paired", "calibration", "timing", "search", "search_points"
]

_TEXT_COLUMNS = (
    *("truth", "method", "parameter", "set", "versus_method", "versus_set"),
    *("verdict", "rejection_type", "rejection_verdict"),
)


def load(
    directory: str | os.PathLike[str] = ".",
    study: str | Sequence[str] | None = None,
    table: TableName = "summary",
) -> pd.DataFrame:
    """Read stored results.

    Parameters
    ----------
    directory : path, default "."
        An output directory, its results/ directory, or one study's directory in that.
    study : str or sequence of str, optional
        The study or studies to read; by default, all that are there.
    table : {"summary", "replicates", "paired", "calibration", "timing", "search", "search_points"}
        The file to read; by default "summary".

    Returns
    -------
    pandas.DataFrame
        The file's rows, after a first column `study`. Results in format version 1 get the
        columns that later versions added to the row key, and `status`.

    Warns
    -----
    UserWarning
        If the last run found a study's results to be out of date.

    Examples
    --------
    >>> import tempfile, credcov
    >>> directory = tempfile.mkdtemp()
    >>> truths = {"normal": lambda rng, n: (rng.normal(size=n), 0.0)}
    >>> methods = {"range": lambda data: credcov.Interval(data.min(), data.max())}
    >>> credcov.simulate(truths, methods, n=20, replicates=10).save(directory)
    >>> load(directory)[["study", "method", "coverage"]]
       study method  coverage
    0  study  range       1.0
    """
    if table not in TABLE_FILES:
        raise InputError(f"table is {table!r}; choose from {', '.join(TABLE_FILES)}")
    root = Path(directory)
    if root.is_file():
        raise InputError(f"{root} is a file; give its directory, and choose the file with `table`")
    patterns = ("provenance.json", "results/*/provenance.json", "*/provenance.json")
    records = next(filter(None, (sorted(root.glob(pattern)) for pattern in patterns)), [])
    directories = {path.parent.resolve().name: path.parent for path in records}
    if study is not None:
        names = [escape_file_name(name) for name in ([study] if isinstance(study, str) else study)]
        if absent := [name for name in names if name not in directories]:
            raise InputError(f"{root} holds no results of the study {absent[0]!r}")
        directories = {name: directories[name] for name in names}
    paths = [path for d in directories.values() if (path := d / TABLE_FILES[table]).exists()]
    if not paths:
        raise InputError(f"{root} holds no study's {TABLE_FILES[table]}")
    for path in paths:
        if reason := read_out_of_date_reason(path.parent):
            warnings.warn(f"The results in {path.parent} are out of date. {reason}", stacklevel=2)
    return pd.concat(map(_read_table, paths), ignore_index=True)


def _read_table(path: Path) -> pd.DataFrame:
    provenance = json.loads(path.with_name("provenance.json").read_bytes())
    if provenance["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer credcov; upgrade to read it")
    is_version_1 = provenance["format_version"] == 1
    if path.suffix == ".parquet":
        frame = pd.read_parquet(path)
    else:
        text_columns = [*_TEXT_COLUMNS, *_find_text_factors(provenance["configuration"])]
        if is_version_1:  # where a column of this name is a grid setting
            text_columns.remove("parameter")
        frame = pd.read_csv(
            path,
            dtype=dict.fromkeys(text_columns, "str"),
            keep_default_na=False,
            na_values=[""],
        ).rename(columns=unescape_formula)
        for name, column in frame.items():
            if column.dtype == "str":
                frame[name] = column.map(unescape_formula, na_action="ignore").astype("str")
    if is_version_1:
        frame = _upgrade_version_1(frame)
    return pd.concat(
        [pd.Series(provenance["study"], frame.index, name="study"), frame], axis="columns"
    )


def _upgrade_version_1(frame: pd.DataFrame) -> pd.DataFrame:
    """Add `parameter` and `status`. A user's column with one of the new names gets a prefix."""
    frame = frame.rename(columns={n: f"output_{n}" for n in ("parameter", "status", "warning")})
    null_text = pd.Series(np.nan, index=frame.index, dtype="str")
    frame.insert(list(frame).index("set"), "parameter", null_text)
    if "failure" in frame:
        position = list(frame).index("inflation_needed") + 1
        frame.insert(position, "status", np.where(frame["failure"].isna(), "ok", "error"))
        frame.insert(position + 1, "warning", null_text)
    return frame


def _find_text_factors(configuration: dict[str, Any]) -> list[str]:
    """Return the columns of grid settings that are text, though they may look like numbers."""
    return [
        prefix + name
        for role in ("truth", "method")
        for label, settings in configuration[f"{role}s"].items()
        for name, value in settings.items()
        if isinstance(value, str) and f"{name}={value}" in label
        for prefix in ("", f"{role}_")
    ]
