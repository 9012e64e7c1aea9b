"""`credcov interval`: a posterior interval for a probability or a mean."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from credcov.cli.options import (
    check_outputs,
    json_option,
    level_option,
    plot_option,
    save_plot,
    table_argument,
)
from credcov.core.errors import InputError
from credcov.io.file import TableFile
lazy from credcov.analysis.interval import interval


def _parse_sigma(context: click.Context, option: click.Parameter, text: str) -> float | str:
    if text in ("mle", "bayes"):
        return text
    with suppress(ValueError):
        if 0 <= float(text) < 1:
            return float(text)
    raise click.BadParameter(f"{text!r} is not a number from 0 to below 1, mle or bayes")


@click.command("interval", short_help="Compute an interval for a probability or a mean.")
@table_argument
@click.option("--column", metavar="COLUMN", help="The data; not needed if there is one column.")
@click.option("--mean", is_flag=True, help="Estimate the mean.")
@click.option("--at-least", type=float, metavar="X", help="Estimate the probability of X or more.")
@click.option("--above", type=float, metavar="X", help="... of more than X.")
@click.option("--at-most", type=float, metavar="X", help="... of X or less.")
@click.option("--below", type=float, metavar="X", help="... of less than X.")
@click.option(
    "--minimum", type=float, metavar="X", help="No value can be below X, nor can a limit."
)
@click.option(
    "--maximum", type=float, metavar="X", help="No value can be above X, nor can a limit."
)
@click.option(
    "--independent", is_flag=True, help="The order of the rows is arbitrary: ignore correlation."
)
@click.option(
    "--sigma",
    default="0",
    callback=_parse_sigma,
    metavar="SIGMA",
    help="The Pitman-Yor type. 0, the default, is valid for any data. For discrete data, a number "
    "below 1, mle or bayes gives the bias-corrected interval.",
)
@level_option
@plot_option("the posterior density")
@json_option
def command(
    file: TableFile, column: str | None, plot: Path | None, as_json: bool, **options: Any
) -> None:
    """A posterior interval for a probability or a mean, with no model for the data's shape.

    A lower and an upper limit together give the probability of the interval between them. Rows
    where the column is missing are left out. Serial correlation in the rows widens the interval.
    """
    lower_count, upper_count = (
        sum(options[key] is not None for key in keys)
        for keys in (("at_least", "above"), ("at_most", "below"))
    )
    if options["mean"] == bool(lower_count + upper_count):
        raise click.UsageError("give either --mean, or --at-least, --above, --at-most or --below")
    if max(lower_count, upper_count) > 1:
        raise click.UsageError("give at most one lower limit and one upper limit")
    check_outputs({"FILE": file.path}, {"--plot": plot})
    table = file.read(*([column] if column else []))
    if not column and len(table.names) > 1:
        names = ", ".join(map(repr, table.names[:20]))
        raise InputError(f"{table.source} has several columns; choose with --column: {names}")
    column = column or table.names[0]
    values, name = table.read_numbers(column), table.get_column_name(column)
    try:
        result = interval(values, name=name if table.has_header else None, **options)
    except InputError as error:
        raise InputError(f"{table.source}, column {name!r}: {error}") from None
    click.echo(json.dumps(result.to_dict(), indent=2) if as_json else result)
    if plot:
        save_plot(result.plot(), plot)
