"""The tables, figures and page of replicates that were simulated elsewhere."""

import importlib.metadata
import json
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from credcov.core.errors import InputError
from credcov.measures.intervals import Columns
from credcov.measures.keys import ROW_KEY
from credcov.measures.performance import Summary
from credcov.measures.study_summary import StudySummary
from credcov.report.comparison import tabulate_measures
from credcov.report.design import describe_row, encode_factors
from credcov.report.generic_tables import build_long_table, build_tables
from credcov.report.tables import Table
from credcov.storage.files import write_csv, write_text
lazy from credcov.report.export import write_items
lazy from credcov.report.generic_plots import plan_figures, plot_measure
lazy from credcov.report.page import build_section, render_page

_MANIFEST_NAME = ".credcov-files.json"
_ROW_COUNT_HEADINGS = {
    "coverage_rows": "coverage, misses",
    "size_mean_rows": "size",
    "bias_rows": "bias, empirical SE, MSE",
    "model_se_rows": "model SE",
    "error_mean_rows": "error",
    "rejection_rate_rows": "rejection rate",
}


@dataclass(frozen=True, eq=False, repr=False)
class SummariseResult:
    """What ``summarise(..., full_output=True)`` returns. It prints as the command's tables.

    Attributes
    ----------
    summary : DataFrame
        One row per scenario and method, with the columns of summary.csv.
    paired : DataFrame
        The rows of paired.csv; empty unless methods and replicates were identified.
    warnings : list of str
        What the user should check in the input.
    """

    summary: pd.DataFrame
    _key_columns: list[str]
    _method_column: str | None
    _level: float
    _tolerance: float | None
    _groups: list[Columns]  # the replicates of each row of `summary`
    _pairs: list[tuple[int, int, Summary]] = field(default_factory=list)

    @cached_property
    def paired(self) -> pd.DataFrame:
        return self._build_paired(self.summary[self._key_columns], self._method_column)

    @cached_property
    def warnings(self) -> list[str]:
        replicate_counts = self.summary["replicates"].tolist()
        for index, versus_index, measures in self._pairs:
            larger, smaller = sorted([index, versus_index], key=lambda i: -replicate_counts[i])
            if absent_count := replicate_counts[larger] - measures["replicates"]:
                factors = encode_factors(self.summary[self._key_columns])
                return [
                    f"The group ({describe_row(factors, smaller)}) lacks {absent_count:,} of the "
                    f"replicates of ({describe_row(factors, larger)}). An absent row is not "
                    "counted as a failure; if a fit failed, keep its row with empty cells."
                ]
        return []

    def plot(self, measure: str = "coverage", **options: Any) -> Figure:
        """Draw `measure`, with the options of `StudyResult.plot`."""
        return plot_measure(self._study_summary, measure, **options)

    def table(self, *measures: str, **where: Any) -> Table:
        """Return `measures` with the methods side by side, for the rows that match `where`."""
        return tabulate_measures(self._study_summary, *measures, **where)

    def save(self, output_directory: str | os.PathLike[str], title: str = "Summary") -> Path:
        """Write the CSV files, tables, figures and page, and return the path of the page.

        The files of an earlier call are replaced. If any other file would be overwritten, raise
        `InputError` and write nothing.
        """
        directory = Path(output_directory)
        try:
            directory.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=directory, prefix=".credcov-") as staging:
                _install_files(self._write_files(Path(staging), title), Path(staging), directory)
        except OSError as error:
            raise InputError(f"cannot write in {directory}: {error.strerror or error}") from error
        return directory / "report.html"

    def __repr__(self) -> str:
        names = self._tables.keys() - {"comparison", "factor_effects"}
        return "\n\n".join(str(table) for name, table in self._tables.items() if name in names)

    def _repr_html_(self) -> str:
        return "".join(table._repr_html_() for table in self._tables.values())

    @cached_property
    def _tables(self) -> dict[str, Table]:
        summary = self._study_summary.summary
        headings = {k: label for k, label in _ROW_COUNT_HEADINGS.items() if summary[k].any()}
        if summary["failed"].any():
            headings["coverage_successful"] = "coverage without failures"
        rows_used = build_long_table(self._study_summary, "Rows used", summary, headings)
        assert rows_used is not None
        return build_tables(self._study_summary) | {"rows_used": rows_used}

    @cached_property
    def _study_summary(self) -> StudySummary:
        """The results with a study's keys: each scenario is a truth, with its factors."""
        keys = self.summary[self._key_columns]
        methods = keys[self._method_column].astype(object) if self._method_column else ""
        keys = keys.drop(columns=self._method_column or []).apply(_convert_numeric_labels)
        keys = keys.rename(columns={"level": "truth_level"})  # `level` is the nominal level
        factors = [name for name in keys.columns if name not in ROW_KEY]
        label_columns = [name for name in keys if name == "truth" or name in factors]
        names = keys["truth"] if "truth" in keys else [""] * len(keys)
        labels = keys.groupby(label_columns, dropna=False).ngroup() if label_columns else 0
        keys = keys.assign(truth=labels, method=methods, level=self._level)
        keys["method"] = keys["method"].fillna("–").astype(str)
        return StudySummary(
            keys.join(self.summary.drop(columns=self._key_columns)),
            paired=self._build_paired(keys, "method"),
            truth_factors=tuple(factors),
            truth_names=frozendict(zip(keys["truth"], names, strict=True)),
        )

    def _build_paired(self, keys: pd.DataFrame, method_column: Any) -> pd.DataFrame:
        if not self._pairs:
            return pd.DataFrame()
        indices, versus_indices, measures = map(list, zip(*self._pairs, strict=True))
        versus_methods = keys[method_column].iloc[versus_indices].to_numpy()
        pair_keys = keys.iloc[indices].reset_index(drop=True).assign(versus_method=versus_methods)
        return pair_keys.join(pd.DataFrame(measures))

    def _read_replicates(self, columns: Sequence[str], **where: Any) -> pd.DataFrame:
        """Return `columns` of the group whose keys are `where`, and null in those not given."""
        summary = self._study_summary.summary
        matches = [
            summary[key] == where[key] if key in where else summary[key].isna()
            for key in ROW_KEY
            if key in summary
        ]
        group = self._groups[np.logical_and.reduce(matches).argmax()]
        return pd.DataFrame({name: group[name] for name in columns}, copy=False)

    def _write_files(self, directory: Path, title: str) -> list[str]:
        frames = {"summary.csv": self.summary, "paired.csv": self.paired}
        frames = {name: frame for name, frame in frames.items() if not frame.empty}
        for name, frame in frames.items():
            write_csv(directory / name, frame)
        figures = plan_figures(self._study_summary, self._read_replicates)
        items: list[tuple[str, Any]] = [*self._tables.items(), *figures.items()]
        written = write_items(items, Path(), Path("figures"), directory)
        settings = {"level": self._level, "tolerance": self._tolerance or "(1 − level) / 2"}
        versions = {"credcov": importlib.metadata.version("credcov")}
        provenance = {"study": title, "configuration": settings, "versions": versions}
        section = build_section(self._study_summary, written.items, provenance)
        section |= {"errors": written.errors, "notes": self.warnings}
        write_text(directory / "report.html", render_page([section], directory))
        return [*frames, *written.files, "report.html"]


def _convert_numeric_labels(labels: pd.Series) -> pd.Series:
    """Return text `labels` as numbers, so that they can be an axis, if no label is lost by it."""
    if not pd.api.types.is_string_dtype(labels):
        return labels
    numbers = pd.to_numeric(labels, errors="coerce")
    is_code = labels.str.match(r"0\d").any()  # such as 007
    return labels if is_code or numbers.nunique() < labels.nunique() else numbers


def _install_files(names: list[str], staging_directory: Path, directory: Path) -> None:
    """Move `names` into `directory`, in place of the files that its manifest lists."""
    manifest = directory / _MANIFEST_NAME
    try:
        previous = set(json.loads(manifest.read_bytes()))
    except FileNotFoundError, ValueError, TypeError:
        previous = set()
    for name in names:
        if name not in previous and os.path.lexists(directory / name):
            raise InputError(
                f"{directory / name} exists and was not written by summarise; "
                "move it, or choose another directory"
            )
    # Listed first, so that the next call can replace them if this one is interrupted.
    write_text(manifest, json.dumps(sorted({*previous, *names})))
    for name in names:
        (directory / name).parent.mkdir(exist_ok=True)
        (staging_directory / name).replace(directory / name)
    for path in [*directory.glob("*.*"), *directory.glob("figures/*.*")]:
        if path.relative_to(directory).as_posix() in previous.difference(names):
            path.unlink()
    write_text(manifest, json.dumps(sorted(names)))
