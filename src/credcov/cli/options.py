"""The options that several commands share."""

import copy
import functools
from collections.abc import Callable
from dataclasses import fields
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
lazy from matplotlib.figure import Figure

from credcov.core.errors import InputError
from credcov.io.file import TableFile
from credcov.storage.files import write_atomically
lazy from credcov.report import style

_PLOT_SUFFIXES = (".png", ".pdf", ".svg")

study_argument = click.argument("file", metavar="STUDY.yaml", type=click.Path(path_type=Path))
only_option = click.option(
    "--only",
    multiple=True,
    callback=lambda context, option, names: ",".join(names),
    metavar="STUDY",
    help="Just these studies (comma-separated).",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
level_option = click.option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.95,
    show_default=True,
    help="The nominal level of each interval.",
)


class ListCommand(click.Command):
    """Reads `--x a b` as `--x a --x b` for each option whose metavar ends in "...".

    A click option takes a fixed number of values. The first positional argument is always FILE.
    """

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        metavars = {
            name: parameter.metavar or ""
            for parameter in self.params
            if isinstance(parameter, click.Option) and not parameter.is_flag
            for name in parameter.opts
        }
        expanded, option, has_file = [], "", False
        for previous, argument in pairwise(["", *args]):
            if previous not in metavars:
                if argument.startswith("-"):
                    option = argument.partition("=")[0]
                elif not has_file:
                    has_file = True
                elif metavars.get(option, "").endswith("..."):
                    expanded.append(option)
            expanded.append(argument)
        return super().parse_args(context, expanded)


def reject_repeated_options(context: click.Context, arguments: list[str]) -> None:
    """Raise `UsageError` if `arguments` give different values to a single-valued option.

    click would keep the last. So the arguments are parsed with copies of the options of
    `context.command` that collect every value.
    """
    collector, options = copy.copy(context.command), {}
    collector.params = list(map(copy.copy, collector.params))
    for option in collector.params:
        if isinstance(option, click.Option) and not (option.multiple or option.count):
            option.multiple, options[option.name] = True, option
    values_by_name = collector.make_parser(context).parse_args(list(arguments))[0]
    for name, option in options.items():
        if len(values := list(dict.fromkeys(values_by_name.get(name, ())))) < 2:
            continue
        if option.is_flag:
            names = " and ".join([*option.opts, *option.secondary_opts])
            raise click.UsageError(f"{names} contradict each other; give one", context)
        raise click.UsageError(
            f"{option.opts[0]} takes one value, but was given {' and '.join(map(repr, values))}",
            context,
        )


def plot_option(content: str) -> Callable[..., Any]:
    """Return the option `--plot`, for a figure of `content`. Its suffix is checked on parsing."""
    suffixes = ", ".join(_PLOT_SUFFIXES)

    def check_suffix(context: click.Context, option: click.Parameter, path: Path | None) -> Any:
        if path and path.suffix.lower() not in _PLOT_SUFFIXES:
            raise click.BadParameter(f"{path} must end in one of {suffixes}")
        return path

    return click.option(
        "--plot",
        type=click.Path(dir_okay=False, path_type=Path),
        callback=check_suffix,
        help=f"Draw {content} in this file ({suffixes}).",
    )


def check_outputs(inputs: dict[str, Path | None], outputs: dict[str, Path | None]) -> None:
    """Raise `InputError` if an output would overwrite an input or another output.

    `inputs` and `outputs` map the names of options to their paths.
    """
    used_paths = {option: path for option, path in inputs.items() if path}
    for option, path in outputs.items():
        if path is None:
            continue
        if path.exists() and not path.is_file():  # renaming onto a device or pipe would remove it
            raise InputError(f"{option}: {path} is not a regular file")
        for other_option, other_path in used_paths.items():
            is_same_file = other_path.exists() and path.exists() and other_path.samefile(path)
            if is_same_file or other_path.resolve() == path.resolve():
                raise InputError(f"{option} would overwrite {other_path}, which is {other_option}")
        used_paths[option] = path


def save_plot(figure: Figure, path: Path) -> None:
    with write_atomically(path.resolve()) as temporary_path, style.use_style():
        figure.savefig(temporary_path, format=path.suffix[1:].lower())


_TABLE_PARAMETERS = [
    click.argument("path", metavar="FILE", type=click.Path(path_type=Path)),
    click.option(
        "--separator",
        type=click.Choice([",", ";", "|", "tab", "space", "none"]),
        metavar="SEP",
        help="What separates the columns of a text file: , ; | tab, space, or none for one column.",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--header/--no-header", default=None, help="Whether the columns have names."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option(
        "--encoding",
        default=TableFile.encoding,
        metavar="NAME",
        help="The encoding of a text file, if not UTF-8.",
    ),
]


def table_argument(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the argument FILE and the reading options, as one parameter `file`."""

    @functools.wraps(command)
    def call_with_file(**options: Any) -> Any:
        file = TableFile(**{field.name: options.pop(field.name) for field in fields(TableFile)})
        return command(file=file, **options)

    for parameter in reversed(_TABLE_PARAMETERS):
        call_with_file = parameter(call_with_file)
    return call_with_file
