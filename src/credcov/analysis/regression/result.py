"""`regress`, and its result."""

import textwrap
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from tqdm import tqdm
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from credcov.analysis.regression.encoding import convert_to_numbers
from credcov.analysis.regression.fitting import TableFit, fit_table, limit_threads
from credcov.core.errors import InputError
from credcov.ebdnn.calibrated.basis import iterate_chunks
lazy from credcov.analysis.regression.plot import plot_regression
lazy from credcov.report.tables import Table

_PREFIXES = ("", "pointwise_", "prediction_")  # in the order of CalibratedFit.compute_bands
_LIMIT_COLUMNS = tuple(prefix + limit for prefix in _PREFIXES for limit in ("lower", "upper"))
_RESULT_COLUMNS = ("mean", *_LIMIT_COLUMNS, "noise_sd", "outside")
_ROW_CHUNK_SIZE = 2**15
_MIN_PROGRESS_CELL_COUNT = 50_000  # from here a fit can take more than a few seconds


@dataclass(frozen=True, eq=False)
class RegressionResult:
    """The result of `regress`. It prints as a summary, and displays as a table in a notebook.

    Attributes
    ----------
    n, missing
        The numbers of complete rows and of those left out.
    x, y, group
        The names of the inputs, of the response and of the column of groups.
    level
        The nominal coverage of each set.
    noise_sd
        The root mean square of the noise's standard deviation over the rows.
    radius
        The radius of the L2 ball, in the units of y; None if the data support no sets.
    parameters
        The effective number of parameters of the mean.
    notes
        What the fit found: jumps, correlated noise, repeated rows, or why there are no sets.
    """

    n: int
    missing: int
    x: list[Hashable]
    y: Hashable
    group: Hashable | None
    level: float
    noise_sd: float
    radius: float | None
    parameters: float
    notes: list[str]
    _table_fit: TableFit = field(repr=False)
    _rows: pd.DataFrame = field(repr=False)
    _show_progress: bool = field(repr=False)

    def __str__(self) -> str:
        lines = [f"{name}: {value}" for name, value in self._format_measures()]
        notes = (textwrap.fill(f"Note: {note}", 100) for note in self.notes)
        return "\n".join([self._format_title(), *lines, *notes])

    def _repr_html_(self) -> str:
        rows, note = self._format_measures(), " ".join(self.notes)
        return Table(self._format_title(), ["measure", "value"], rows, note)._repr_html_()

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes by name, as `credcov regress --json` prints them."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr}

    def tabulate(
        self, at: pd.DataFrame | Mapping[Hashable, ArrayLike] | None = None
    ) -> pd.DataFrame:
        """Evaluate the mean, the bands and the noise, as `credcov regress --out` writes them.

        Parameters
        ----------
        at
            A table with the columns `x`. By default, the complete rows of the data.

        Returns
        -------
        pandas.DataFrame
            The columns `row` (the table's index), the inputs, the response (unless `at` is
            given), `mean`, `lower`, `upper`, `pointwise_lower`, `pointwise_upper`,
            `prediction_lower`, `prediction_upper`, `noise_sd` and `outside`.

        Examples
        --------
        >>> data = {"dose": range(20), "effect": np.arange(20) + np.cos(np.arange(20) ** 2)}
        >>> regress(data, "dose", "effect").tabulate({"dose": [5, 30]})["outside"].tolist()
        [0, 1]
        """
        rows = self._rows if at is None else _select_columns(at, self.x)
        values = np.empty((len(rows), len(_RESULT_COLUMNS)))
        is_hidden = not self._show_progress
        with tqdm(
            desc="Bands", total=len(rows), unit=" rows", delay=2, leave=False, disable=is_hidden
        ) as progress:
            for chunk in iterate_chunks(len(rows), _ROW_CHUNK_SIZE):
                inputs = rows.iloc[chunk, : len(self.x)]
                values[chunk] = self._table_fit.evaluate(inputs, self._compute_results).T
                progress.update(len(inputs))
        table = rows.rename(columns=self._create_heading).reset_index(drop=True)
        table.insert(0, "row", rows.index.to_flat_index())
        return table.join(pd.DataFrame(values, columns=_RESULT_COLUMNS).astype({"outside": "Int8"}))

    def plot(self, ax: Axes | Sequence[Axes] | None = None) -> Figure:
        """Draw the data, the mean and the bands; with several inputs, a slice along each.

        Parameters
        ----------
        ax
            The axes to draw on, one for each input, under the caller's Matplotlib settings. By
            default, those of a new figure in credcov's style.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the axes.

        Examples
        --------
        >>> data = {"dose": range(20), "effect": np.arange(20) + np.cos(np.arange(20) ** 2)}
        >>> regress(data, "dose", "effect").plot().axes[0].get_xlabel()
        'dose'
        """
        return plot_regression(self._table_fit, self._rows, self.level, ax)

    def _compute_results(self, x: NDArray[np.float64]) -> NDArray[np.float64]:
        fit = self._table_fit.fit
        if fit.refusal:
            limits = [np.full((len(_LIMIT_COLUMNS), len(x)), np.nan)]
        else:
            limits = list(fit.compute_bands(x, self.level).values())
        return np.vstack([fit.predict(x), *limits, fit.compute_noise_sd(x), fit.is_outside(x)])

    def _create_heading(self, name: Hashable) -> Hashable:
        """Return `name`, with prefixes until no other column of the table has it."""
        heading = name
        while heading in ("row", *_RESULT_COLUMNS) or (heading != name and heading in self._rows):
            heading = f"{'y' if name == self.y else 'x'}_{heading}"
        return heading

    def _format_title(self) -> str:
        return (
            f"{self.y} on {', '.join(map(str, self.x))}: {self.n:,} rows used, "
            f"{self.missing:,} left out for missing values"
        )

    def _format_measures(self) -> list[tuple[str, str]]:
        fit = self._table_fit.fit
        sd = fit.compute_noise_sd(fit.design)
        sd_range = f" (from {sd.min():.3g} to {sd.max():.3g})" if np.ptp(sd) else ""
        radius = "none" if self.radius is None else f"{self.radius:.3g}"
        return [
            ("Noise sd", f"{self.noise_sd:.3g}{sd_range}"),
            ("Effective parameters", f"{self.parameters:.1f}"),
            (f"Radius of the {100 * self.level:g}% L2 ball", radius),
        ]


def regress(
    data: pd.DataFrame | Mapping[Hashable, ArrayLike],
    x: Hashable | Sequence[Hashable],
    y: Hashable,
    *,
    group: Hashable | None = None,
    level: float = 0.95,
    seed: int = 0,
    progress: bool = True,
) -> RegressionResult:
    """Fit a regression function, with credible bands and prediction intervals.

    Parameters
    ----------
    data
        A table. Rows with a missing value in a column that is used are left out and counted.
    x
        The name of the input, or a list of names. Text, booleans and pandas categories are
        categorical inputs.
    y
        The name of the response: numbers or booleans.
    group
        The name of a column, such as the subject, within whose values noise may be correlated.
    level
        The nominal coverage of each set. Above 0.95, it needs level/(1 − level) rows, and is at
        most 0.999.
    seed
        For the training and the posterior draws.
    progress
        Whether a large fit shows its progress on standard error.

    Returns
    -------
    RegressionResult
        The summary of the fit, with the methods `tabulate` and `plot`.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> dose = rng.uniform(0, 6, 300)
    >>> data = {"dose": dose, "effect": np.sin(dose) + rng.normal(0, 0.3, 300)}
    >>> result = regress(data, x="dose", y="effect")
    >>> row = result.tabulate({"dose": [1.5]}).iloc[0]
    >>> bool(row["lower"] < np.sin(1.5) < row["upper"])
    True
    """
    names = list(x) if pd.api.types.is_list_like(x) else [x]  # type: ignore[arg-type]
    if not names:
        raise InputError("x must name at least one column")
    rows = _select_columns(data, [*names, y])
    if group == y:
        raise InputError(f"the column {y!r} is both the response and the group")
    groups = None if group is None else _select_columns(data, [group])[group]
    is_shown = progress and rows.size >= _MIN_PROGRESS_CELL_COUNT
    layout = f"Fitting {len(rows):,} rows: {{desc}} [{{elapsed}}]"
    with tqdm(bar_format=layout, leave=False, disable=not is_shown) as bar:
        table_fit = fit_table(
            rows[names],
            convert_to_numbers(rows[y], y),
            y,
            groups,
            level,
            np.random.default_rng(seed),
            report_progress=bar.set_description_str,
        )
    fit, count = table_fit.fit, int(table_fit.is_complete.sum())
    with limit_threads():
        radius = None if fit.refusal else fit.compute_radius(level)
    return RegressionResult(
        n=count,
        missing=len(rows) - count,
        x=names,
        y=y,
        group=group,
        level=level,
        noise_sd=fit.typical_noise_sd,
        radius=radius,
        parameters=fit.parameter_count,
        notes=_describe_findings(table_fit, group),
        _table_fit=table_fit,
        _rows=rows[table_fit.is_complete],
        _show_progress=progress,
    )


def _select_columns(
    data: pd.DataFrame | Mapping[Hashable, ArrayLike], names: list[Hashable]
) -> pd.DataFrame:
    table = pd.DataFrame(data)  # type: ignore[arg-type]
    for index, name in enumerate(names):
        if name in names[:index]:
            raise InputError(
                f"the column {name!r} is named twice among the inputs and the response"
            )
        if (count := list[Hashable](table.columns).count(name)) != 1:
            listed = ", ".join(map(repr, table.columns))
            raise InputError(f"the table has {count} columns named {name!r}; it has {listed}")
    return table[names]


def _describe_findings(table_fit: TableFit, group: Hashable | None) -> list[str]:
    fit, names, notes = table_fit.fit, table_fit.encoder.column_names, []
    if fit.copy_count > 1:
        notes.append(f"The rows are {fit.copy_count} copies of the same data; one copy is fitted.")
    for index, position, height in fit.list_jumps():
        notes.append(f"The mean jumps by {height:.3g} near {names[index]} = {position:.6g}.")
    if dependence := fit.dependence:
        axis = dependence.grouping.axis
        shared = group if group is not None else "inputs" if axis is None else names[axis]
        if dependence.within:
            notes.append(
                f"Rows with the same {shared} have a noise correlation of {dependence.within:.2f}."
            )
        if dependence.serial:
            notes.append(
                f"The noise has autocorrelation {dependence.serial[0]:.2f} along {shared}."
            )
    if fit.refusal:
        notes.append(f"{fit.refusal[0].upper()}{fit.refusal[1:]}.")
    elif fit.is_ambiguous:
        notes.append("The data cannot tell signal from correlated noise; the sets allow for both.")
    return notes
