import math
import re
import shutil
import subprocess
from copy import replace

import pandas as pd
import pytest

from credcov import InputError, Table
from credcov.report.comparison import tabulate_measures
from credcov.report.generic_tables import build_tables
from credcov.report.latex import PREAMBLE
from credcov.report.tables import format_number, format_with_error


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (0.95123, 0.00217, "0.9512 (0.0022)"),
        (1234.5678, 123.0, "1235 (123)"),
        (-1e-5, 0.02, "0.000 (0.020)"),
        (2.5, 0.0, "2.500"),
        (2.5, math.nan, "2.500"),
        (math.inf, math.nan, "∞"),
        (math.nan, math.nan, "–"),
    ],
)
def test_a_value_is_shown_to_the_precision_of_its_error(value, error, expected):
    assert format_with_error(value, error) == expected


def test_whole_numbers_are_never_rounded():
    assert [format_number(123456), format_number(0.012345)] == ["123,456", "0.0123"]


def test_text_is_escaped_for_each_format():
    table = Table("σ̂ at 10⁴", ["a|b", "<x>"], [["*50%* & $_y", "-1.5"]])
    assert r"| a\|b | \<x\> |" in table.to_markdown()
    assert r"\*50%\* \& \$\_y" in table.to_markdown()
    assert r"{}*50\%* \& \$\_y & $-$1.5 \\" in table.to_latex()
    assert "{lr}" in table.to_latex() and table.to_latex().isascii()
    assert "&lt;x&gt;" in table._repr_html_() and "<x>" not in table._repr_html_()


def test_a_row_of_the_wrong_length_is_refused():
    with pytest.raises(ValueError, match="needs 2 cells; got 1"):
        Table("caption", ["a", "b"], [["1"]])


def test_factors_are_columns_and_constants_are_in_the_caption(build_study):
    table = build_tables(build_study(rho=[0, 0.5], errors=["normal", "t"]))["coverage"]
    assert table.header[:5] == ["rho", "errors", "method", "replicates", "coverage"]
    assert table.rows[-1][:4] == ("0.5", "t", "too_short", "400")
    assert table.caption.split() == "Coverage (normal, n = 10, level 0.95)".split()  # noqa: SIM905


def test_side_by_side_cells_are_those_of_the_summary(build_study):
    study = build_study(rho=[0.5, 0], n=[10, 1000], levels=[0.8, 0.95])
    table = tabulate_measures(study, "coverage", "bias")
    assert table.group_spans == [("", 3), ("coverage", 2), ("bias", 2)]
    assert table.header == ["level", "rho", "n", *["exact", "too short"] * 2]
    assert len(table.rows) == 8
    summary = study.summary.set_index(["level", "rho", "n", "method"])
    for level, rho, n, *cells in table.rows:
        rows = summary.loc[
            [
                (float(level), float(rho), int(n.replace(",", "")), m)
                for m in study.summary["method"].unique()
            ]
        ]
        expected = [*rows["coverage"], *rows["bias"]]
        assert [float(cell.split()[0]) for cell in cells] == pytest.approx(expected, abs=0.00051)
        assert [cell.endswith("*") for cell in cells] == [False, True, False, False]
    assert "* Undercovers." in table.to_markdown()


def test_a_wide_comparison_gives_the_largest_errors_in_its_note(build_study):
    study = build_study(methods=["a", "b", "c"], rho=[0, 0.5])
    table = build_tables(study)["comparison"]
    assert f"coverage {study.summary['coverage_mcse'].max():.2g}" in table.note
    assert not any("(" in cell for row in table.rows for cell in row)
    assert len(tabulate_measures(study, "coverage", rho=0.5, method=["a", "c"]).header) == 2
    with pytest.raises(InputError, match=r"no row has rho=0\.7"):
        tabulate_measures(study, rho=0.7)


def test_no_cell_has_digits_beyond_the_second_of_its_error(build_study):
    study = build_study(n=[1, 10**6, 10**7], methods=list("abcdefg"))
    table = tabulate_measures(study, "rmse")  # its error is about 0.035/√n
    assert [len(row[1].partition(".")[2]) for row in table.rows] == [3, 5, 5]


def test_factor_effects_are_marginal_means(build_study):
    study = build_study(rho=[0, 0.5, 0.9], errors=["normal", "t"])
    rows = study.summary.query("rho == 0.5 and method == 'too_short'")
    expected = format_with_error(rows["coverage"].mean(), math.hypot(*rows["coverage_mcse"]) / 2, 3)
    line = build_tables(study)["factor_effects"].rows[1]
    assert (line[0], line[1], line[-1]) == ("rho", "0.5", expected)
    assert "factor_effects" not in build_tables(replace(study, summary=study.summary[2:]))


def test_a_measure_that_ignores_the_level_is_listed_once(build_study):
    tables = build_tables(build_study(levels=[level / 21 for level in range(1, 21)]))
    assert [len(tables[name].rows) for name in ("coverage", "estimation")] == [40, 2]


def test_close_factor_values_keep_distinct_labels(build_study):
    table = build_tables(build_study(methods=["a"], p=[1 / 3, 0.333333]))["coverage"]
    assert [row[0] for row in table.rows] == ["0.3333333", "0.333333"]


def test_problems_and_unusual_outputs_are_tabulated(build_study):
    study = build_study()
    key = study.summary.loc[0, ["truth", "n", "method", "level"]].to_dict()
    problem = key | {"replicates": 400, "failed": 7, "first_replicate": 1234}
    study = replace(
        study,
        summary=study.summary.assign(
            r_hat_mean=1.0,
            r_hat_mean_mcse=0.0,
            r_hat_missing=[3, 0],
            flagged=0.25,
            flagged_mcse=0.02,
        ),
        outputs=("r_hat",),
        problems=pd.DataFrame(
            problem | {"status": status, "message": f"{status} text", "count": count}
            for status, count in (("timeout", 7), ("warning", 12))
        ),
        text_counts=pd.DataFrame([key | {"output": "state", "value": "stuck", "count": 5}]),
    )
    tables = build_tables(study)
    assert tables["failures"].rows == [
        ("exact", "400", "7", "timeout", "7", "1234", "timeout text")
    ]
    assert tables["warnings"].rows == [("exact", "400", "12", "1234", "warning text")]
    assert tables["missing_outputs"].rows == [("exact", "400", "3")]
    assert tables["text_outputs"].rows == [("exact", "state", "stuck", "5")]
    assert "flagged fits" in tables["coverage"].header


def test_latex_has_one_aligned_line_per_row(build_study):
    source = build_tables(build_study(rho=[0, 0.5], n=[10, 20]))["comparison"].to_latex("a b")
    body = source.partition("\\midrule\n")[2].partition("\\bottomrule")[0].splitlines()
    assert len(body) == 5 and body.pop(2) == r"\addlinespace"
    assert len({tuple(match.start() for match in re.finditer("&", line)) for line in body}) == 1
    assert [line.split("&")[0].strip() for line in body] == ["0", "", "0.5", ""]
    assert r"\label{tab:a-b}" in source and source.count(r"\begin{tabular}") == 1


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_tables_compile_and_fit_the_page(build_study, special_labels, tmp_path):
    studies = [
        build_study(special_labels, kind=special_labels[::-1], n=[10, 100]),
        build_study(["a", "b", "c", "d"], rho=[0, 0.5, 0.9], k=[1, 2, 3], n=[10, 100]),
    ]
    tables = [table for study in studies for table in build_tables(study).values()]
    tables.append(Table("Long text", ["x", "message"], [["[1]", "word " * 80], ["(2)", "-∞"]]))
    body = "\n".join(table.to_latex() for table in tables)
    assert "longtable}{" in body and "{table}" in body
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}{PREAMBLE}\setlength{{\textwidth}}{{17cm}}"
        r"\setlength{\textheight}{24cm}\setlength{\oddsidemargin}{0cm}\setlength{\topmargin}{-2cm}"
        f"\n\\begin{{document}}\n{body}\\end{{document}}\n"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    subprocess.run(command, cwd=tmp_path, capture_output=True)  # longtable's widths
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert process.returncode == 0, process.stdout
    assert not re.findall(r"Overfull \\hbox.*|Float too large.*", process.stdout)
    if shutil.which("pdftotext"):
        text = subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=tmp_path, text=True)
        assert {"<script>alert(1)</script>", "{n}", r"$\bad%"} <= set(text.split())
