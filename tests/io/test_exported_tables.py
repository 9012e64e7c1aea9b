"""Tables as Stan, Stata and spreadsheets write them, through the commands that read them."""

import json
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from credcov.cli.main import main

TABLE_DIRECTORY = Path(__file__).with_name("tables")


def run_json(command, name, options):
    arguments = [command, str(TABLE_DIRECTORY / name), *options.split(), "--json"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_stan_comments_are_skipped():
    result = run_json("interval", "stan_draws.csv", "--column p --above 0.3")
    assert (result["n"], result["estimate"]) == (6, pytest.approx(1 / 3))


def test_stata_results_are_summarised():
    (row,) = run_json("summarise", "stata_results.dta", "--true 0")
    assert (row["replicates"], row["bias"]) == (4, pytest.approx(0.0625))


def test_merged_cells_label_each_row_of_their_group():
    rows = run_json("summarise", "merged_cells.xlsx", "--estimate est --se se --true 0 --by method")
    assert [(row["method"], row["replicates"]) for row in rows] == [("A", 50), ("B", 50)]


def test_merged_cells_of_an_open_document_workbook_label_each_row(tmp_path):
    def build_cell(value, attributes=""):
        if isinstance(value, str):
            content = f'office:value-type="string"><text:p>{value}</text:p>'
        else:
            content = f'office:value-type="float" office:value="{value}">'
        return f"<table:table-cell {attributes} {content}</table:table-cell>"

    indent = '<table:table-cell table:number-columns-repeated="2"/>'
    covered = "<table:covered-table-cell/>"
    rows = [
        build_cell("method") + build_cell("estimate"),
        build_cell("A", 'table:number-rows-spanned="3"') + build_cell(1),
        covered + build_cell(2),
        covered + build_cell(6),
        build_cell("B", 'table:number-rows-spanned="2"') + build_cell(4),
        covered + build_cell(8),
    ]
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(path := tmp_path / "merged.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            '<table:table table:name="results">'
            f'<table:table-row table:number-rows-repeated="2">{indent}</table:table-row>'
            + "".join(f"<table:table-row>{indent}{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    summary = run_json("summarise", path, "--true 0 --by method")
    assert [(row["method"], row["bias"]) for row in summary] == [("A", 3), ("B", 6)]
