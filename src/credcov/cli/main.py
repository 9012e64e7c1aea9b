"""The `credcov` command."""

import importlib

import click

from credcov.cli.options import reject_repeated_options
from credcov.core.errors import InputError, Unavailable

_COMMAND_MODULES = {
    "run": "run",
    "init": "init",
    "check": "check",
    "list": "kinds",
    "replay": "replay",
    "schema": "schema",
    "summarise": "summarise",
    "species": "species",
    "interval": "interval",
    "regress": "regress",
}


class _LazyGroup(click.Group):
    """Imports a command's module only on demand, and turns expected errors into messages."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMAND_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMAND_MODULES:
            return None
        return importlib.import_module(f"credcov.cli.{_COMMAND_MODULES[cmd_name]}").command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            context = click.Context(command, ctx, name, **command.context_settings)
            reject_repeated_options(context, arguments)
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (InputError, Unavailable) as error:
            raise click.ClickException(str(error)) from None
        except MemoryError as error:
            raise click.ClickException(f"out of memory. {error}") from None
        except BrokenPipeError:
            raise  # click exits without a message
        except OSError as error:
            prefix = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{prefix}{error.strerror or error}") from None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="credcov")
def main() -> None:
    """Do credible sets cover? Run simulation studies, or use the methods on your own data."""
