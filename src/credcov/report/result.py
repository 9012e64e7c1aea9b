"""A finished study: what `simulate` returns, and what a report function is given."""

import copy
import operator
import os
from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from credcov.core.errors import InputError
from credcov.simulation.calls import FunctionCaller
from credcov.simulation.functions import FunctionSpec
from credcov.simulation.rows import StudyRows
from credcov.simulation.sampling import Draw
from credcov.simulation.store import BlockStore
from credcov.simulation.study import Cell, Study
from credcov.storage.modules import isolate_call
lazy from credcov.measures.study_summary import StudySummary
lazy from credcov.report.calibration import build_calibration_tables
lazy from credcov.report.comparison import tabulate_measures
lazy from credcov.report.generic_plots import plot_measure
lazy from credcov.report.generic_tables import build_tables
lazy from credcov.report.publish import save_study
lazy from credcov.report.search import plot_search
lazy from credcov.report.tables import Table
lazy from credcov.simulation.aggregation import build_timing_table, summarise_groups
lazy from credcov.storage.replicates_file import build_schema, convert_group

_SELECTION_KEYS = ("truth", "n", "method")  # those that select whole cells


class StudyResult:
    """The results and settings of a study. In a notebook it displays as its main tables.

    `simulate` returns one, and a report function receives one. The tables are computed on first
    use.

    Examples
    --------
    >>> import credcov
    >>> result = credcov.simulate(
    ...     truths={"normal": lambda rng, n: (rng.normal(size=n), 0.0)},
    ...     methods={"range": lambda data: credcov.Interval(data.min(), data.max())},
    ...     n=[20, 40],
    ...     replicates=100,
    ... )
    >>> result.summary[["n", "coverage"]]
        n  coverage
    0  20       1.0
    1  40       1.0
    """

    def __init__(
        self,
        settings: Study,
        store: BlockStore,
        stored_summary: StudySummary | None = None,
        replicates_file: Path | None = None,
    ) -> None:
        self.settings = settings
        self._store = store
        self._stored_summary = stored_summary
        self._replicates_file = replicates_file

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self._select_main_tables()))

    def _repr_html_(self) -> str:
        return "\n".join(table._repr_html_() for table in self._select_main_tables())

    @property
    def name(self) -> str:
        """The study's name."""
        return self.settings.name

    @property
    def seed(self) -> int:
        """The root of every random stream."""
        return self.settings.cells[0].seed

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The rows and columns of summary.csv, in the order of the study."""
        return self._study_summary.summary.copy()

    @cached_property
    def paired(self) -> pd.DataFrame:
        """The rows of paired.csv: differences between methods on the same data."""
        return self._study_summary.paired.copy()

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """The rows of calibration.csv: the rank tests of methods that return `Draws`."""
        return self._study_summary.calibration.copy()

    @cached_property
    def search(self) -> pd.DataFrame:
        """The rows of search.csv: the answer of each search. Empty if the study has none."""
        search = self.settings.search_summary
        return search.outcomes.copy() if search else pd.DataFrame()

    @cached_property
    def search_points(self) -> pd.DataFrame:
        """The rows of search_points.csv: the coverage at every point that a search evaluated."""
        search = self.settings.search_summary
        return search.points.copy() if search else pd.DataFrame()

    @cached_property
    def timing(self) -> pd.DataFrame:
        """The rows of timing.csv: the seconds per replicate of each cell."""
        return build_timing_table(self._rows)

    @property
    def truths(self) -> Mapping[str, FunctionSpec]:
        """The truths by label. Each has `.kind`, and `.settings` with the defaults filled in."""
        return {cell.truth_label: cell.truth for cell in self.settings.cells}

    @property
    def methods(self) -> Mapping[str, FunctionSpec]:
        """The methods by label, in the same form as `truths`."""
        return {cell.method_label: cell.method for cell in self.settings.cells}

    @property
    def estimand(self) -> FunctionSpec | None:
        """The study's estimand, whose `.call()` returns its value."""
        return self.settings.cells[0].estimand

    def replicates(self, columns: Sequence[str] | None = None, **where: Any) -> pd.DataFrame:
        """Return rows of replicates.parquet.

        Parameters
        ----------
        columns : sequence of str, optional
            The columns to return; by default, all.
        **where
            The value that a column must have, as in ``replicates(truth="P1", n=100)``, or a list
            or `range` of values. A truth or method is named with or without its grid settings.

        Returns
        -------
        pandas.DataFrame
            One row per truth, n, method, parameter, set, level and replicate.
        """
        names = [columns] if isinstance(columns, str) else list(columns or ()) or None
        where = {name: self._expand_selection(name, value) for name, value in where.items()}
        condition = pc.scalar(True)
        for name, values in where.items():
            field = pc.field(name)
            if isinstance(values, range) and values.step == 1:
                condition &= (field >= values.start) & (field < values.stop)
            else:
                matches = (field.is_null() if v is None else field == v for v in values)
                condition &= reduce(operator.or_, matches, pc.scalar(False))
        if self._replicates_file:
            return pd.read_parquet(self._replicates_file, columns=names, filters=condition)
        schema = build_schema(self._rows)
        if unknown := [name for name in (*(names or ()), *where) if name not in schema.names]:
            raise InputError(f"there is no column {unknown[0]!r}; choose from {schema.names}")
        fields = pa.schema(map(schema.field, dict.fromkeys([*(names or schema.names), *where])))

        def is_selected(cell: Cell) -> bool:
            return all(cell.labels[key] in where[key] for key in _SELECTION_KEYS if key in where)

        tables = [
            table.filter(condition)
            for group in self._rows.iterate_groups(is_selected)
            for table in convert_group(self._rows, group, fields)
        ]
        return (
            pa.concat_tables([fields.empty_table(), *tables])
            .select(names or schema.names)
            .to_pandas()
        )

    def table(self, *measures: str, **where: Any) -> Table:
        """Tabulate measures, with the factors as columns and the methods side by side.

        Parameters
        ----------
        *measures : str
            Measures of `summary`, such as "coverage" and "bias".
        **where
            The value that a column of `summary` must have, as in ``table("bias", n=100)``.

        Returns
        -------
        Table
        """
        return tabulate_measures(self._study_summary, *measures, **where)

    def plot(
        self,
        measure: str = "coverage",
        *,
        kind: str | None = None,
        ax: Axes | None = None,
        **options: Any,
    ) -> Figure:
        """Draw a measure with its Monte Carlo error.

        Parameters
        ----------
        measure : str, default "coverage"
            A measure of `summary`, such as "bias" or "rejection_rate"; or "search", for the
            coverage that the study's searches saw.
        kind : str, optional
            The type of figure. By default it follows from the study's design.
        ax : matplotlib.axes.Axes, optional
            Existing axes to draw on.
        **options
            Further options of the figure, which docs/reference/figures.md lists with the kinds.

        Returns
        -------
        matplotlib.figure.Figure
        """
        if measure == "search" and self.settings.search_summary:
            if kind or ax is not None or options:
                raise InputError("the figure of a search takes no kind, ax or other options")
            return plot_search(self.settings.search_summary)
        return plot_measure(self._study_summary, measure, kind=kind, ax=ax, **options)

    def save(self, directory: str | os.PathLike[str] = ".") -> None:
        """Write the data files, tables, figures and page, as ``credcov run`` does.

        Parameters
        ----------
        directory : path, default "."
            The output directory. It gets results/<name>/ and figures/<name>/.
        """
        save_study(self._rows, Path(directory).resolve(), self._with_stored_files)

    def draw(self, truth: str, n: int, replicate: int = 0) -> Draw:
        """Draw one replicate's data again.

        Parameters
        ----------
        truth : str
            The truth's label.
        n : int
            The sample size, which need not be one of the study's.
        replicate : int, default 0
            The replicate's index.

        Returns
        -------
        Draw
            A named tuple of `data`, `true_value` and `known`.
        """
        cell = self._build_cell(truth, n, replicate)
        with isolate_call(cell.directory):
            return FunctionCaller(cell).sampler.draw(replicate)

    def rerun(self, truth: str, n: int, method: str, replicate: int = 0) -> Any:
        """Call a method on one replicate again. An exception propagates, with its traceback.

        Parameters
        ----------
        truth, n, replicate
            As for `draw`.
        method : str
            The method's label.

        Returns
        -------
        object
            What the method returns, including entries whose keys start with an underscore.
        """
        cell = self._build_cell(truth, n, replicate, method)
        with isolate_call(cell.directory):
            caller = FunctionCaller(cell)
            return caller.fit(caller.sampler.draw(replicate), replicate)

    @cached_property
    def _rows(self) -> StudyRows:
        return StudyRows(self.settings, self._store)

    @cached_property
    def _study_summary(self) -> StudySummary:
        return self._stored_summary or summarise_groups(self._rows, self._rows.iterate_groups())

    def _expand_selection(self, column: str, value: Any) -> Sequence[Any]:
        """Return the values that `value` selects. Raise `InputError` for a label of no cell."""
        if isinstance(value, range):
            return value
        values = list(value) if pd.api.types.is_list_like(value) else [value]
        if column not in _SELECTION_KEYS:
            return values
        entry_names = getattr(self.settings, f"{column}_names", {})
        labels = list(dict.fromkeys(cell.labels[column] for cell in self.settings.cells))
        for each in values:
            if each not in labels and each not in entry_names.values():
                raise InputError(f"no row has {column}={each!r}; the values include {labels[:20]}")
        names = [each for each in values if each not in labels]  # a label is matched exactly
        return [label for label in labels if label in values or entry_names.get(label) in names]

    def _with_stored_files(self, summary: StudySummary, replicates_file: Path) -> StudyResult:
        return StudyResult(self.settings, self._store, summary, replicates_file)

    def _select_main_tables(self) -> list[Table]:
        tables = build_tables(self._study_summary) | build_calibration_tables(self._study_summary)
        answers = ["search"] if "search" in tables else ["coverage", "rejection", "calibration"]
        main_names = [name for name in tables if name in (*answers, "failures")]
        return [tables[name] for name in main_names or list(tables)[:1]]

    def _build_cell(self, truth: str, n: int, replicate: int, method: str | None = None) -> Cell:
        if not 0 <= replicate < 2**32:
            raise InputError(f"replicate must be an index from 0; got {replicate!r}")
        for role, label, labels in (
            ("truth", truth, self.truths),
            ("method", method, self.methods),
        ):
            if label is not None and label not in labels:
                raise InputError(f"unknown {role} {label!r}; choose from {list(labels)}")
        cells = [cell for cell in self.settings.cells if method in (None, cell.method_label)]
        # A search gives its cells streams of their own, so the nearest cell is the one to change.
        cell = max(cells, key=lambda cell: (cell.truth_label == truth, cell.n == n))
        return copy.replace(cell, truth=self.truths[truth], truth_label=truth, n=int(n))
