"""`credcov list`: the built-in kinds and their settings."""

import inspect
import json
from pathlib import Path
from typing import Any

import click

from credcov.cli.options import json_option
lazy from credcov.config.settings import Role, Signature
lazy from credcov.core.plugin import get_options
lazy from credcov.storage.modules import FunctionReference
lazy from credcov.studies.registry import load_built_in_kinds


@click.command("list", short_help="List the built-in kinds and their settings.")
@click.argument("name", metavar="[KIND]", required=False)
@json_option
def command(name: str | None, as_json: bool) -> None:
    """List the built-in kinds and their settings, or explain one KIND."""
    kinds = [
        _describe_kind(role, kind, reference)
        for role, references in load_built_in_kinds().items()
        for kind, reference in references.items()
        if name in (None, kind)
    ]
    if not kinds:
        raise click.BadParameter(f"there is no kind {name!r}; `credcov list` shows them all")
    if as_json:
        click.echo(json.dumps(kinds, indent=2, default=str))
        return
    for kind in kinds:
        settings = [
            s["name"] if s["required"] else f"{s['name']}={json.dumps(s['default'], default=str)}"
            for s in kind["parameters"]
        ]
        click.echo(f"{kind['role']} {click.style(kind['kind'], bold=True)}({', '.join(settings)})")
        lines = kind["description"].splitlines()
        click.echo("\n".join(f"    {line}" for line in (lines if name else lines[:1])))


def _describe_kind(role: Role, kind: str, reference: str) -> dict[str, Any]:
    function = FunctionReference(reference, Path()).load()
    parameters = [
        {"name": p.name, "required": True}
        if p.default is p.empty
        else {"name": p.name, "required": False, "default": p.default}
        for p in Signature(role, function, get_options(function).vectorized).settings.values()
    ]
    description = inspect.getdoc(function) or ""
    return {"role": role, "kind": kind, "description": description, "parameters": parameters}
