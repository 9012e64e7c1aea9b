"""Starting Snakemake on a study file, with or without a checkout."""

import argparse
import importlib.util
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

lazy from snakemake import cli as snakemake_cli

from credcov.core.errors import InputError
from credcov.storage.locations import BUNDLE_DIRECTORY


def split_config_options(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the `key=value` words of --config, and the words that only Snakemake understands."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config", "-C", nargs="*", action="extend", default=[])
    parser.add_argument("--configfile", "--configfiles", action="store_true")
    known, others = parser.parse_known_args(words)
    return known.config, others


def run_snakemake(
    file: Path, overrides: Mapping[str, Any], output: Path, profile: str | None, words: list[str]
) -> None:
    """Run the workflow inside `output`, so that it writes nothing elsewhere, and exit."""
    if profile == "slurm" and not Path(profile).is_dir():
        if not importlib.util.find_spec("snakemake_executor_plugin_slurm"):
            raise InputError(
                "--profile slurm needs credcov's extra 'slurm': run `pip install "
                "snakemake-executor-plugin-slurm`, or `uv sync --extra slurm` in a checkout"
            )
        profile = str(BUNDLE_DIRECTORY / "profiles" / profile)
    _check_options(words)
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {output}: {error.strerror}") from None
    # Not --configfile, with which Snakemake would first read the file with a parser of its own.
    settings = {**overrides, "file": str(file.absolute()), "output": "."}
    snakemake_cli.main(
        [
            *words,
            *("--snakefile", str(BUNDLE_DIRECTORY / "Snakefile")),
            *("--workflow-profile", str(BUNDLE_DIRECTORY / "profiles" / "default")),
            *("--directory", str(output)),
            *(("--profile", profile) if profile else ()),
            *(
                "--config",
                *(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in settings.items()),
            ),
        ]
    )


def _check_options(words: list[str]) -> None:
    """Raise `InputError` for an option that Snakemake would answer with 100 lines of usage."""
    parser = snakemake_cli.get_argument_parser()
    parser.exit_on_error = False
    try:
        parser.parse_args(words)
    except argparse.ArgumentError as error:
        raise InputError(
            f"{error}. Set a top-level key as in --config seed=1; `credcov run --help` and "
            "`snakemake --help` list the options"
        ) from None
