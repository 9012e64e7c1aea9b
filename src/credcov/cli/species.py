"""`credcov species`: sample coverage and forecasts of new species for a file."""

import json
from pathlib import Path

import click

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
from credcov.io.file import TableFile
lazy from credcov.analysis.species.api import species
lazy from credcov.analysis.species.readings import COMMON_HEADERS, Reading


@click.command(
    "species", cls=ListCommand, short_help="Estimate sample coverage, and forecast new species."
)
@table_argument
@click.option(
    "--labels",
    multiple=True,
    metavar="COLUMN...",
    help="Each row is one observation, with this label. Several columns form one label.",
)
@click.option(
    "--counts",
    multiple=True,
    metavar="COLUMN...",
    help="Each row is one species, with this count. Several columns, or a range FIRST:LAST, are "
    "added. So are the rows with the same --labels.",
)
@click.option(
    "--frequencies",
    metavar="TIMES,SPECIES",
    help="Each row has a number of times, and how many species were seen so often.",
)
@click.option(
    "--wide",
    is_flag=True,
    help="Each row is a site, and each column of numbers, or of --counts, is one species.",
)
@click.option(
    "--by", multiple=True, metavar="COLUMN...", help="Compare the groups of rows, such as sites."
)
@click.option("--by-column", is_flag=True, help="Compare the columns of --counts.")
@click.option(
    "--more",
    type=float,
    multiple=True,
    metavar="M",
    help="Forecast so many further draws; may be repeated.  [default: as many as the sample]",
)
@click.option(
    "--plug-in-at",
    type=(float, float),
    metavar="SIGMA M",
    help="The values behind the model's plug-in predictions.  [default: the fit]",
)
@click.option(
    "--forensic", is_flag=True, help="Show the likelihood ratio of a match on a new type."
)
@level_option
@plot_option("the accumulation curves")
@json_option
def command(
    file: TableFile,
    labels: tuple[str, ...],
    counts: tuple[str, ...],
    frequencies: str | None,
    wide: bool,
    by: tuple[str, ...],
    by_column: bool,
    more: tuple[float, ...],
    plug_in_at: tuple[float, float] | None,
    forensic: bool,
    level: float,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Estimate the sample coverage, forecast new species, and fit a Pitman-Yor process.

    FILE has raw labels, counts per species, a site-by-species matrix or frequencies of
    frequencies. If it can be read in more than one way, the options for each are listed.
    """
    pair = tuple(name.strip() for name in frequencies.split(",")) if frequencies else ()
    if pair and (len(pair) != 2 or labels or counts or wide):
        raise click.UsageError(
            "--frequencies takes two columns, and no --labels, --counts or --wide"
        )
    if wide and labels:
        raise click.UsageError("--wide takes no --labels, since the header names the species")
    if by_column and (wide or by or not counts):
        raise click.UsageError("--by-column needs --counts, and takes no --by or --wide")
    if (by or by_column) and (forensic or plug_in_at):
        raise click.UsageError("--forensic and --plug-in-at are for one sample, not for groups")
    check_outputs({"FILE": file.path}, {"--plot": plot})

    reading = Reading(wide, labels, counts, pair, by, by_column)
    table = file.read(*reading.columns, common_names=COMMON_HEADERS)
    reading = reading.complete(table)
    data, unlabelled_count = reading.read_arguments(table)
    for column in (*reading.label_columns, *by):
        if warning := table.describe_similar_labels(column):
            click.echo(f"Warning: {warning}", err=True)
    try:
        result = species(**data, more=more or None, level=level, plug_in_at=plug_in_at)
    except InputError as error:
        raise InputError(f"{table.source}, read as {reading}: {error}") from None

    if as_json:
        details = {"read_as": str(reading), "rows_without_label": unlabelled_count}
        click.echo(json.dumps(result.to_dict() | details, indent=2))
    else:
        click.echo(f"Read as {reading}.")
        if unlabelled_count:
            click.echo(f"Rows left out for a missing label (empty or NA): {unlabelled_count:,}.")
        click.echo(result.to_text(forensic=True) if forensic else result)
    if plot:
        save_plot(result.plot(), plot)
