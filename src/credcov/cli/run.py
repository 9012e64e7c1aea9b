"""`credcov run`: the studies of a file, on this machine or through Snakemake."""

import sys
from pathlib import Path
from typing import Any

import click

from credcov.cli.options import only_option
from credcov.core.environment import parse_core_count
from credcov.core.errors import InputError
from credcov.storage.locations import BUILT_IN_STUDY_FILE
lazy from credcov.api.files import run_locally
lazy from credcov.config.study_file import StudyFiles
lazy from credcov.config.yaml_file import parse_value
lazy from credcov.execution.run import BAD_INPUT_STATUS
lazy from credcov.execution.snakemake.command import run_snakemake, split_config_options


@click.command("run", context_settings={"ignore_unknown_options": True})
@click.argument(
    "words", nargs=-1, type=click.UNPROCESSED, metavar="[STUDY.yaml] [SNAKEMAKE OPTIONS]"
)
@click.option("--cores", "-c", metavar="N", help="Cores to use.  [default: all]")
@click.option(
    "--directory",
    "-d",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="Where the file's `output` starts from.  [default: here]",
)
@only_option
@click.option(
    "--retry-failed", is_flag=True, help="Compute failed replicates again, on the same data."
)
@click.option("--profile", metavar="NAME", help="A Snakemake profile; `slurm` is built in.")
def command(
    words: tuple[str, ...],
    cores: str | None,
    directory: Path,
    only: str,
    retry_failed: bool,
    profile: str | None,
) -> None:
    """Run the studies in a YAML file, or the built-in ones.

    Only what is missing is computed. --config KEY=VALUE overrides a top-level key. With
    --profile, a target or any other option, such as --dry-run or --forceall, Snakemake runs them.
    """
    file, other_words = _find_study_file(list(words))
    assignments, snakemake_words = split_config_options(other_words)
    overrides = _parse_assignments(assignments)
    overrides |= {
        key: value for key, value in (("only", only), ("retry_failed", retry_failed)) if value
    }
    try:
        files, core_count = StudyFiles([file], overrides, directory), parse_core_count(cores)
        if file is BUILT_IN_STUDY_FILE and not (overrides.get("only") or snakemake_words):
            click.echo(
                f"No STUDY.yaml was given, so all {len(files.names)} built-in studies run, which "
                "takes many minutes. --only selects some.",
                err=True,
            )
        if not (profile or snakemake_words):
            sys.exit(run_locally(files, core_count))
        has_job_limit = profile or any(w.startswith(("-j", "--jobs")) for w in snakemake_words)
        if cores or not has_job_limit:
            snakemake_words += ["--cores", str(core_count)]
        run_snakemake(file, overrides, files.output, profile, snakemake_words)
    except InputError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(BAD_INPUT_STATUS)


def _find_study_file(words: list[str]) -> tuple[Path, list[str]]:
    """Return the first word that names a YAML file, or else a leading word that is no option."""
    indices = [
        i for i, w in enumerate(words) if w.lower().endswith((".yaml", ".yml")) and "=" not in w
    ]
    is_target = words and words[0].startswith(("results/", "figures/"))
    if words and not (words[0].startswith("-") or is_target):
        indices = [0]
    if not indices:
        return BUILT_IN_STUDY_FILE, words
    return Path(words[indices[0]]), words[: indices[0]] + words[indices[0] + 1 :]


def _parse_assignments(words: list[str]) -> dict[str, Any]:
    texts: dict[str, str] = {}
    for word in words:
        key, separator, text = word.partition("=")
        if not separator:
            raise InputError(f"--config: write KEY=VALUE, not {word!r}")
        if texts.setdefault(key, text) != text:
            raise InputError(f"--config: {key} is given twice, as {texts[key]!r} and {text!r}")
    return {key: parse_value(text) for key, text in texts.items()}
