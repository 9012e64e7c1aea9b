"""`credcov init`: a working example to edit."""

import importlib.util
import shlex
from pathlib import Path

import click

from credcov.core.errors import InputError
from credcov.storage.locations import BUNDLE_DIRECTORY

TEMPLATES = {"intervals": "skewed", "numpyro": "eight_schools"}  # directories under examples/


@click.command("init")
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--template",
    type=click.Choice(list(TEMPLATES)),
    default="intervals",
    show_default=True,
    help="Two intervals for a mean, or three fits of a NumPyro model.",
)
def command(directory: Path, template: str) -> None:
    """Write a working example study into DIR. Nothing is overwritten."""
    sources = sorted(
        filter(Path.is_file, (BUNDLE_DIRECTORY / "examples" / TEMPLATES[template]).iterdir())
    )
    for source in sources:
        if (target := directory / source.name).exists(follow_symlinks=False):
            raise InputError(f"{target} exists already, so nothing was written")
    directory.mkdir(parents=True, exist_ok=True)
    for source in sources:
        with (directory / source.name).open("xb") as file:
            file.write(source.read_bytes())
    names = " and ".join(source.name for source in sources)
    quoted_directory = shlex.quote(str(directory))
    steps = [f"cd {quoted_directory}", "credcov run study.yaml"]
    if template == "numpyro" and not importlib.util.find_spec("numpyro"):
        steps.insert(0, "pip install numpyro")
    click.echo("\n  ".join([f"Wrote {names}. Next:", *steps]))
