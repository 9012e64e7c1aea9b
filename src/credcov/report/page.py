"""report.html: each study's answer, tables, figures and provenance, in one offline file."""

import base64
import hashlib
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

lazy import jinja2
lazy from PIL import Image

from credcov.report.tables import Table
lazy from credcov.measures.study_summary import StudySummary
lazy from credcov.report.headline import build_headline

VISIBLE_ROW_COUNT = 200  # of a table, until the reader asks for more
MAX_ROW_COUNT = 20_000  # of a table on the page; its Markdown and LaTeX files are always complete
_ASSET_DIRECTORY = Path(__file__).with_name("assets")
_PIXELS_PER_INCH = 130  # at which figures are displayed, so that their text is legible

type Section = dict[str, Any]


def build_section(
    study_summary: StudySummary,
    items: Mapping[str, Table | str | PurePath],
    provenance: Mapping[str, Any],
) -> Section:
    """Return everything that the page shows of one study, as JSON-compatible data.

    `items` holds its tables, and the paths of its PNG files relative to the output directory. The
    caller may add the keys `out_of_date` (a sentence), `errors` and `notes` (lists of text).
    """
    return {
        "name": provenance.get("study", ""),
        "provenance": dict(provenance),
        "headline": build_headline(study_summary),
        "tables": [
            _serialise_table(name, item) for name, item in items.items() if isinstance(item, Table)
        ],
        "figures": [PurePath(i).as_posix() for i in items.values() if not isinstance(i, Table)],
    }


def render_page(sections: Sequence[Section], output_directory: Path) -> str:
    """Return the HTML of a page with `sections` in order, and their figures embedded."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSET_DIRECTORY),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["json"] = lambda value: json.dumps(value, ensure_ascii=False)
    script = (_ASSET_DIRECTORY / "page.js").read_text()
    studies = [
        section | {"figures": _read_figures(section.get("figures", []), output_directory)}
        for section in sections
    ]
    return environment.get_template("page.html.jinja").render(
        studies=studies,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        visible_row_count=VISIBLE_ROW_COUNT,
        max_column_count=max(
            (len(table["header"]) for study in studies for table in study.get("tables", [])),
            default=0,
        ),
    )


def _serialise_table(name: str, table: Table) -> dict[str, Any]:
    return {
        "name": name.removesuffix(".md"),
        "caption": table.caption,
        "header": list(map(str, table.header)),
        "group_spans": [list(span) for span in table.group_spans],
        "numeric": table.numeric,
        "rows": [list(map(str, row)) for row in table.rows[:MAX_ROW_COUNT]],
        "row_count": len(table.rows),
        "note": table.note,
    }


def _read_figures(paths: Sequence[str], output_directory: Path) -> list[dict[str, Any]]:
    """Return each PNG file's data, size and caption. A file that is missing has no data."""
    figures = []
    for path in paths:
        figure: dict[str, Any] = {"path": path, "name": PurePath(path).stem}
        try:
            content = (output_directory / path).read_bytes()
            image = Image.open(io.BytesIO(content))
        except FileNotFoundError, Image.UnidentifiedImageError:
            pass
        else:
            scale = _PIXELS_PER_INCH / image.info.get("dpi", [_PIXELS_PER_INCH])[0]
            figure |= {
                "data": base64.b64encode(content).decode(),
                "width": round(scale * image.width),
                "height": round(scale * image.height),
                "caption": image.info.get("Description", ""),
            }
        figures.append(figure)
    return figures
