"""`credcov replay`: one replicate in the foreground."""

import contextlib
import faulthandler
import json
import sys
import traceback
from pathlib import Path
from typing import Any

import click

from credcov.cli.options import json_option, study_argument
lazy from credcov.api.checking import build_study, choose_label, find_cell, replay_replicate
lazy from credcov.config.study_file import StudyFiles


@click.command("replay", short_help="Rerun one replicate, with its traceback.")
@study_argument
@click.option("--study", help="The study's name.")
@click.option("--truth", help="The truth's label.")
@click.option("--n", type=float, metavar="N", help="The sample size.")
@click.option("--method", help="The method's label.")
@click.option("--level", type=float, help="The level.  [default: the study's first]")
@click.option("--replicate", type=click.IntRange(0, 2**32 - 1), required=True, help="From 0.")
@click.option("--seed", type=int, help="The root seed, if the run overrode the file's.")
@json_option
def command(
    file: Path, study: str | None, replicate: int, seed: int | None, as_json: bool, **labels: Any
) -> None:
    """Rerun one replicate in the foreground, with its traceback if it fails.

    An option may be left out where there is only one choice. `breakpoint()` works here.
    """
    files = StudyFiles([file], {} if seed is None else {"seed": seed})
    cell = find_cell(build_study(files, choose_label("study", study, files.names)), labels)
    faulthandler.enable()  # a crash in compiled code then shows the Python stack
    try:
        with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
            rows = replay_replicate(cell, replicate)
    except Exception, KeyboardInterrupt:
        traceback.print_exc()
        sys.exit(1)
    if as_json:
        click.echo(json.dumps([cell.labels | row for row in rows], indent=2))
    else:
        for row in rows:
            click.echo(", ".join(f"{name} {value}" for name, value in row.items()))
    sys.exit(any("failure" in row for row in rows))
