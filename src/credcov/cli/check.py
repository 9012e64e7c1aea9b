"""`credcov check`: validate a study file, try each cell, and estimate the run time."""

import contextlib
import json
import sys
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from credcov.cli.options import json_option, only_option, study_argument
from credcov.core.errors import InputError
lazy from credcov.api.checking import build_study, check_study
lazy from credcov.config.study_file import StudyFiles


@click.command("check", short_help="Validate a study file, and estimate its run time.")
@study_argument
@only_option
@json_option
def command(file: Path, only: str, as_json: bool) -> None:
    """Validate a study file, try each cell, and estimate the run time. Nothing is written."""
    files = StudyFiles([file], {"only": only} if only else {})
    with contextlib.redirect_stdout(sys.stderr):  # users' modules may print
        studies = [build_study(files, name) for name in files.selected_names]
    checks = list(map(check_study, studies))
    if as_json:
        click.echo(json.dumps(checks, indent=2))
    else:
        click.echo("\n".join([f"{file} is valid.", *map(_describe_check, checks)]))
    if any(f["failed"] == f["tried"] for check in checks for f in check["failures"]):
        raise InputError("every replicate tried in a cell failed; `credcov replay` shows why")


def _describe_check(check: dict[str, Any]) -> str:
    duration = timedelta(seconds=max(1, round(check["cpu_seconds"])))
    bound = "at most " if check["may_stop_early"] else ""
    size = f"{check['cells']:,} cells, {bound}{check['replicates']:,} replicates"
    lines = [f"{check['study']}: {size}, about {duration} (h:mm:ss) on one core"]
    if check["untried_cells"]:
        lines.append(f"  {check['untried_cells']:,} cells were not tried, to keep the check short")
    failure = (
        "  truth {truth}, n {n}, method {method}: {failed} of {tried} tried failed; "
        "replicate {replicate}: {failure}"
    )
    return "\n".join([*lines, *map(failure.format_map, check["failures"])])
