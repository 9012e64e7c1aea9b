"""Writing tables as Markdown and LaTeX, and figures as PNG and PDF."""

import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

lazy from matplotlib.figure import Figure

from credcov.report.tables import Table
from credcov.storage.files import escape_file_name, write_atomically, write_text
lazy from credcov.report.style import use_style

type Item = Table | Figure


@dataclass
class WrittenItems:
    """What `write_items` wrote.

    Attributes
    ----------
    items
        By file name, each `Table` and the path of each PNG file: the input of `build_section`.
    files
        Every file written.
    errors
        For each item that failed, a sentence and then the traceback.
    """

    items: dict[str, Table | str] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def write_items(
    items: Iterable[tuple[str, Item | Callable[[], Item]]],
    results_directory: Path,
    figures_directory: Path,
    output_directory: Path = Path(),
) -> WrittenItems:
    """Write each table under `results_directory` and each figure under `figures_directory`.

    Both directories, and the paths returned, are relative to `output_directory`. An item may be a
    function that builds it. One that fails to build or render is reported in `errors`, and the
    others are still written; an `OSError` is raised. A repeated name gets the suffix `_all`.
    """
    written = WrittenItems()
    for name, source in items:
        try:
            item = source() if callable(source) else source
            is_table = isinstance(item, Table)
            directory = results_directory if is_table else figures_directory
            suffixes = (".md", ".tex") if is_table else (".png", ".pdf")
            stem = escape_file_name(str(name))
            while (directory / (stem + suffixes[0])).as_posix() in written.files:
                stem += "_all"
            paths = [(directory / (stem + suffix)).as_posix() for suffix in suffixes]
            if isinstance(item, Table):
                write_text(output_directory / paths[0], item.to_markdown())
                write_text(output_directory / paths[1], item.to_latex(label=stem))
            else:
                _write_figure(item, *(output_directory / path for path in paths))
        except OSError:
            raise
        except Exception:
            written.errors.append(f"{name!r} could not be rendered.\n{traceback.format_exc()}")
        else:
            written.files += paths
            # A table and a figure may have the same stem.
            written.items[Path(paths[0]).name] = item if isinstance(item, Table) else paths[0]
    return written


def _write_figure(figure: Figure, png_path: Path, pdf_path: Path) -> None:
    """Save `figure` in both formats or neither. The PNG file holds the caption, for the page."""
    with use_style(), write_atomically(png_path) as png, write_atomically(pdf_path) as pdf:
        if layout := figure.get_layout_engine():  # once; savefig would draw twice for each file
            layout.execute(figure)
            figure.set_layout_engine(None)
        caption = getattr(figure, "caption", "")
        figure.savefig(png, format="png", metadata={"Description": caption} if caption else None)
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
