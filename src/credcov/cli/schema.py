"""`credcov schema`: the JSON Schema of a study file."""

import json

import click

lazy from credcov.config.json_schema import build_json_schema
lazy from credcov.studies.registry import load_built_in_kinds


@click.command("schema", short_help="Print the JSON Schema of a study file.")
def command() -> None:
    """Print the JSON Schema of a study file, for completion and checking in an editor."""
    click.echo(json.dumps(build_json_schema(load_built_in_kinds()), indent=2))
