"""`credcov regress`."""

import json
from collections.abc import Container
from dataclasses import replace
from pathlib import Path

import click
lazy import pandas as pd

from credcov.cli.options import (
    ListCommand,
    check_outputs,
    json_option,
    level_option,
    plot_option,
    save_plot,
    table_argument,
)
from credcov.core.errors import InputError
from credcov.io.file import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, TableFile
from credcov.storage.files import write_csv
lazy from credcov.analysis.regression.result import regress
lazy from credcov.io.table import InputTable

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command(
    "regress", cls=ListCommand, short_help="Fit a regression function, with credible bands."
)
@table_argument
@click.option(
    "--x",
    multiple=True,
    required=True,
    metavar="COLUMN...",
    help="The inputs: numbers or categories.",
)
@click.option("--y", required=True, metavar="COLUMN", help="The response.")
@click.option(
    "--group", metavar="COLUMN", help="Rows with the same value, such as a subject, share noise."
)
@click.option("--out", type=_FILE, help="Write the mean and the bands to this CSV file.")
@click.option("--at", type=_FILE, help="A table of inputs for --out, in place of FILE's rows.")
@plot_option("the fit")
@level_option
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="For the training."
)
@json_option
def command(
    file: TableFile,
    x: tuple[str, ...],
    y: str,
    group: str | None,
    out: Path | None,
    at: Path | None,
    plot: Path | None,
    level: float,
    seed: int,
    as_json: bool,
) -> None:
    """Fit a regression function, with credible bands and prediction intervals.

    In --out, `lower` and `upper` are the simultaneous band for the function. Pointwise and
    prediction limits follow. Rows with missing values are left out and counted.
    """
    if at and not out:
        raise click.UsageError("--at needs --out")
    check_outputs({"FILE": file.path, "--at": at}, {"--out": out, "--plot": plot})
    if out and out.suffix.lower() in WORKBOOK_SUFFIXES | PARQUET_SUFFIXES:
        raise click.UsageError(f"--out is written as CSV, so it cannot end in {out.suffix}")
    table = file.read(*x, y, *([group] if group else []))
    *names, response = map(table.get_column_name, [*x, y])
    data = _read_columns(table, dict(zip([*names, response], [*x, y], strict=True)))
    if group and table.get_column_name(group) not in data:
        data[table.get_column_name(group)] = table.read_categories(group)
    if at:
        at_table = replace(file, path=at, sheet=None).read(*names)
        categorical = [name for name in names if data[name].dtype == "category"]
        at_data = _read_columns(at_table, {name: name for name in names}, categorical)
    try:
        group = group and table.get_column_name(group)
        result = regress(data, names, response, group=group, level=level, seed=seed)
    except InputError as error:
        raise InputError(f"cannot fit {table.source}: {error}") from None

    summary, lines = result.to_dict(), [str(result)]
    if out:
        try:
            rows = result.tabulate(at_data if at else None)
        except InputError as error:
            raise InputError(f"{at}: {error}") from None
        write_csv(out.resolve(), rows)
        summary["outside"] = int(rows["outside"].sum())
        summary["missing_at"] = int(rows["mean"].isna().sum())
        if summary["outside"]:
            lines.append(
                f"Rows of --at outside the data, where bands flare: {summary['outside']:,}"
            )
        if summary["missing_at"]:
            lines.append(f"Rows of --at with missing inputs, left empty: {summary['missing_at']:,}")
    if plot:
        save_plot(result.plot(), plot)
    click.echo(json.dumps(summary, indent=2) if as_json else "\n".join(lines))


def _read_columns(
    table: InputTable, columns: dict[str, str], categorical: Container[str] = ()
) -> pd.DataFrame:
    """Return the `columns` of `table`, under the mapping's keys, indexed by the file's rows."""
    values = {
        name: table.read_categories(column) if name in categorical else table.read_values(column)
        for name, column in columns.items()
    }
    return pd.DataFrame(values, pd.Index(table.row_numbers))
