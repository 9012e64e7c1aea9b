"""`credcov summarise`: performance measures for results made elsewhere."""

import json
import math
from pathlib import Path
from typing import Any

import click
lazy import pandas as pd

from credcov.cli.options import ListCommand, json_option, level_option, table_argument
from credcov.core.errors import InputError
from credcov.io.cells import find_decimal_marks
from credcov.io.file import TableFile
lazy from credcov.analysis.summarise import InvalidRowsError, summarise
lazy from credcov.io.table import InputTable

_DEFAULT_COLUMNS = ("estimate", "se", "lower", "upper")
# The arguments of `summarise` that may be a number in place of a column, with their options.
_VALUE_OPTIONS = {"true_value": "--true", "df": "--df", "null": "--null"}
_LABEL_ARGUMENTS = ("method", "replicate")


@click.command(
    "summarise",
    cls=ListCommand,
    short_help="Compute performance measures of results made elsewhere.",
)
@table_argument
@click.option(
    "--true", "true_value", required=True, metavar="VALUE_OR_COLUMN", help="The true value."
)
@click.option("--estimate", metavar="COLUMN", help="Point estimates.")
@click.option("--se", metavar="COLUMN", help="Standard errors; without limits, Wald intervals.")
@click.option("--df", metavar="VALUE_OR_COLUMN", help="Degrees of freedom, for t intervals.")
@click.option("--lower", metavar="COLUMN", help="Lower limits.")
@click.option("--upper", metavar="COLUMN", help="Upper limits.")
@click.option("--p-value", metavar="COLUMN", help="P-values, for type I error and power.")
@click.option("--null", metavar="VALUE_OR_COLUMN", help="What the p-values test.  [default: 0]")
@click.option("--by", multiple=True, metavar="COLUMN...", help="The factors of the scenarios.")
@click.option("--method", metavar="COLUMN", help="The methods to compare.")
@click.option(
    "--replicate", metavar="COLUMN", help="The data set's number: pairs methods, finds repeats."
)
@click.argument("extra_arguments", nargs=-1, metavar="")
@level_option
@click.option(
    "--tolerance",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="The largest difference from the level that is consistent with nominal.  "
    "[default: (1 - level) / 2]",
)
@click.option(
    "--out",
    "output_directory",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also write CSV files, tables, figures and report.html here.",
)
@json_option
def command(
    file: TableFile,
    by: tuple[str, ...],
    extra_arguments: tuple[str, ...],
    level: float,
    tolerance: float | None,
    output_directory: Path | None,
    as_json: bool,
    **options: str | None,
) -> None:
    """Bias, coverage, power and more, with Monte Carlo errors, for results made elsewhere.

    FILE has one row per replicate. If none of --estimate, --se, --lower and --upper is given, the
    columns of those names are used.
    """
    if extra_arguments:
        raise click.UsageError(f"unexpected argument {extra_arguments[0]!r}")
    if options["null"] and not options["p_value"]:
        raise click.UsageError("--null needs --p-value")
    given = {argument: text for argument, text in options.items() if text is not None}
    arguments: dict[str, Any] = {
        argument: _parse_number(given[argument], option)
        for argument, option in _VALUE_OPTIONS.items()
        if argument in given and find_decimal_marks(given[argument])
    }
    columns = {argument: name for argument, name in given.items() if argument not in arguments}
    defaults = () if columns.keys() & _DEFAULT_COLUMNS else _DEFAULT_COLUMNS
    table = file.read(*defaults, *columns.values(), *by)
    columns |= {name: name for name in defaults if name in table}
    arguments |= {key: _read_column(table, key, name) for key, name in columns.items()}
    factors = {column.name: column for column in (_read_labels(table, name) for name in by)}
    for name in filter(None, [*by, columns.get("method")]):
        if warning := table.describe_similar_labels(name):
            click.echo(f"Warning: {warning}", err=True)
    try:
        keys = pd.DataFrame(factors) if factors else None
        result = summarise(**arguments, by=keys, level=level, tolerance=tolerance, full_output=True)
    except InvalidRowsError as error:
        if error.argument in columns:
            table.reject_cells(columns[error.argument], error.mask, error.reason)
        option = _VALUE_OPTIONS[error.argument]
        raise InputError(f"{option}: {given[error.argument]!r} {error.reason}") from None
    except InputError as error:
        raise InputError(f"{table.source}: {error}") from None
    for warning in result.warnings:
        click.echo(f"Warning: {warning}", err=True)
    page = output_directory and result.save(output_directory, title=file.path.name)
    click.echo(_format_json(result.summary) if as_json else result)
    if page:
        click.echo(f"Report: {page}", err=True)


def _parse_number(text: str, option: str) -> float:
    try:
        return float(text.replace(",", ".") if find_decimal_marks(text) == {","} else text)
    except ValueError:
        raise click.BadParameter(
            f"write {text!r} with a decimal point and no thousands marks", param_hint=option
        ) from None


def _read_column(table: InputTable, argument: str, name: str) -> Any:
    if argument in _LABEL_ARGUMENTS:
        return _read_labels(table, name, na_is_missing=argument == "replicate")
    return table.read_numbers(name, infinite=argument in ("lower", "upper", "df"))


def _read_labels(table: InputTable, name: str, *, na_is_missing: bool = False) -> pd.Series:
    return table.read_labels(name, na_is_missing).to_pandas().rename(table.get_column_name(name))


def _format_json(summary: pd.DataFrame) -> str:
    rows = summary.replace([math.inf, -math.inf], math.nan).astype(object)
    return json.dumps(rows.where(rows.notna(), None).to_dict("records"), indent=2)
