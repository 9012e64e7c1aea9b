import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import credcov
from credcov.cli.main import main

TABLE_DIRECTORY = Path(__file__).parents[1] / "io/tables"
COUNTS = {"N/A": 9, "007": 4, "7": 2, "oak": 1, "Oak tree": 1, "=1+1": 1, "null": 1}
LABELS = [label for label, count in COUNTS.items() for _ in range(count)]
TABLES = {
    "labels": pd.DataFrame({"species": LABELS}),
    "counts": pd.DataFrame({"species": [*COUNTS, "absent"], "count": [*COUNTS.values(), 0]}),
    "frequencies": pd.DataFrame({"frequency": [1, 2, 3, 4, 9], "species": [4, 1, 0, 1, 1]}),
}
WRITERS = {
    "a.csv": lambda table, path: table.to_csv(path, index=False),
    "a.tsv": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "a.txt": lambda table, path: table.to_csv(path, index=False, sep=" "),
    "a.xlsx": lambda table, path: table.replace("=1+1", "two").to_excel(path, index=False),
    "a.parquet": lambda table, path: table.to_parquet(path),
}


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_command(content, options="", name="a.csv"):
    if content is not None:
        Path(name).write_text(content)
    return CliRunner().invoke(
        main, ["species", name, *shlex.split(options)], catch_exceptions=False
    )


def run_json(content, options="", name="a.csv"):
    result = run_command(content, f"{options} --more 0 --json", name)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def get_sizes(result):
    return result["n"], result["distinct"], result["singletons"]


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("form", TABLES)
def test_every_form_in_every_format(form, name):
    WRITERS[name](TABLES[form], name)
    assert get_sizes(run_json(None, name=name)) == (19, 7, 4)


@pytest.mark.parametrize(
    ("form", "options"),
    [("labels", "--labels 1"), ("counts", ""), ("frequencies", "--frequencies 1,2")],
)
def test_without_a_header(form, options):
    assert get_sizes(run_json(TABLES[form].to_csv(index=False, header=False), options)) == (
        19,
        7,
        4,
    )


def test_labels_without_a_header_need_an_option_only_if_the_first_is_alone():
    assert get_sizes(run_json("oak\nash\noak\n")) == (3, 2, 1)
    assert "--no-header" in run_command("elm\noak\nash\noak\n").stderr
    assert get_sizes(run_json(None, "--no-header")) == (4, 3, 2)


def test_json_is_the_python_result():
    result = run_command(TABLES["counts"].to_csv(index=False), "--json --level 0.8 --more 1e2")
    expected = credcov.species(counts=COUNTS, level=0.8, more=100).to_dict()
    expected |= {"read_as": "--counts count", "rows_without_label": 0}
    assert json.loads(result.stdout) == json.loads(json.dumps(expected))


@pytest.mark.parametrize(
    ("content", "readings"),
    [
        ("3\n1\n1\n2\n", {"--counts 1": 7, "--labels 1": 4}),
        (
            "1,4\n2,1\n5,1\n",
            {"--frequencies 1,2": 11, "--counts 1": 8, "--counts 2": 6, "--labels 2": 3},
        ),
        (
            "sp,count\na,3\nb,1\na,2\n",
            {"--labels none --counts count": 6, "--labels sp": 3, "--labels sp --counts count": 6},
        ),
        ("nest site,species\nx,a\nx,a\ny,b\n", {"--labels 'nest site'": 3, "--labels species": 3}),
    ],
)
def test_every_listed_reading_can_be_pasted(content, readings):
    failure = run_command(content)
    assert failure.exit_code == 1
    listed = [line.strip().split("  ")[0] for line in failure.stderr.splitlines()[1:]]
    assert listed == list(readings)
    assert {options: run_json(None, options)["n"] for options in listed} == readings


def test_row_numbers_from_pandas_do_not_hide_the_header():
    assert "--labels species " in run_command(TABLES["labels"].to_csv()).stderr
    assert get_sizes(run_json(None, "--labels 2")) == (19, 7, 4)


def test_distinct_numbers_may_be_labels():
    assert "--labels 1" in run_command("1001\n1002\n1003\n").stderr


def test_frequencies_are_offered_beside_a_column_of_remarks():
    content = "frequency,species,remark\n1,4,\n2,1,checked\n5,1,\n"
    assert "--frequencies frequency,species" in run_command(content).stderr


def test_unlabelled_rows_and_similar_labels_are_reported():
    result = run_command(
        "site,species\n1,oak\n1,Oak\n2,\n2,oak\n3,ash\n", "--labels species --more 0"
    )
    assert "missing label (empty or NA): 1." in result.stdout
    assert "4 observations of 3 species" in result.stdout
    assert "'oak' and 'Oak' count as two labels" in result.stderr


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("count\n3\n-1\n", "", "row 3, column 'count': '-1' is negative"),
        ("count\n3\n1.5\n", "", "row 3, column 'count': '1.5' is not a whole number"),
        ("species,count\na,3\nb,few\nc,1\n", "", "row 3, column 'count': 'few' is not a number"),
        ("species,count\na,some\nb,few\nc,few\n", "", "row 2, column 'count': 'some'"),
        ("12 3 1 1\n", "", "down a column"),
        ("count\n1\n1\n", "", "only singletons"),
        ("species\noak\noak\n", "", "of one species"),
        ("species\noak\n", "", "only one observation"),
        ("count\n0\n", "", "no observations"),
        ("a,b\n4,1\n1,2\n1,3\n", "--frequencies a,b", "row 4, column 'a': '1' is listed twice"),
        ("count\n3\n1\n", "--frequencies count", "takes two columns"),
        ("a,b\n3,1\n1,2\n", "--counts a b A", "column 'a' is given twice"),
        ("a,b\n3,1\n1,2\n", "--by-column", "needs --counts"),
        ("a,b\n3,1\n1,2\n", "--wide --labels a", "takes no --labels"),
        ("s,count\nx,3\ny,1\n", "--by s --forensic", "for one sample"),
        ("s,species\nx,a\n,b\n", "--by s", "row 3, column 's': an empty cell is not a group"),
        ("s,a,b\nx,3,\ny,1,2\n", "--wide", "row 2, column 'b': an empty cell is not a count"),
        ("s,a,b\nx,3,-\ny,1,-\nz,2,4\n", "--wide", "row 2, column 'b': '-' is not a number"),
        ("nr,a,b\n1,3,0\n2,1,2\n3,0,1\n4,1,1\n", "--wide", "'nr' seems to number the sites"),
        ("s,a,b,n\nx,3,0,3\ny,1,2,3\nz,0,1,1\n", "--wide", "'n' seems to be a total"),
        ("s,a,b,Total\nx,3,0,3\ny,1,2,4\n", "--wide", "'Total' seems to be a total"),
        ("s,sp,n\nx,a,3\nx,b,1\ny,a,1\ny,c,1\n", "--counts n", "each label, such as 'a'"),
        ("count\n3\n1\n", "--more -1", "cannot forecast"),
        ("count\n3\n1\n", "--plot a.doc", "must end in"),
    ],
)
def test_messages(content, options, message):
    result = run_command(content, options)
    assert result.exit_code
    assert message in result.stderr


def test_plot_is_written_and_does_not_overwrite_the_input():
    assert run_command("count\n3\n1\n1\n", "--plot new/a.PDF").exit_code == 0
    assert Path("new/a.PDF").read_bytes().startswith(b"%PDF")
    assert "overwrite" in run_command("count\n3\n1\n", "--plot ./a.svg", "a.svg").stderr


def test_labels_in_a_file_of_many_blocks():
    labels = np.random.default_rng(0).zipf(1.5, 300_000)
    content = "species\n" + "".join(f"taxon_{label}\n" for label in labels.tolist())
    counts = np.unique(labels, return_counts=True)[1]
    assert get_sizes(run_json(content)) == (labels.size, counts.size, np.sum(counts == 1))


@pytest.mark.parametrize(
    ("name", "options", "sizes"),
    [
        ("total_all.csv", "", (21, 5, 2)),
        ("na_label.csv", "--labels species", (4, 3, 2)),
        ("site_by_species.csv", "--wide", (30, 5, 2)),
        ("long_counts.csv", "--counts count", (30, 5, 2)),
        ("long_counts.csv", "", (30, 5, 2)),
        ("two_count_columns.csv", "--counts edge --counts core", (28, 6, 2)),
        ("two_count_columns.csv", "--counts edge:core", (28, 6, 2)),
    ],
)
def test_exported_tables(name, options, sizes):
    result = run_json((TABLE_DIRECTORY / name).read_text(), options)
    assert get_sizes(result) == sizes
    assert result["rows_without_label"] == (4 if name == "na_label.csv" else 0)


def test_a_total_without_a_label_is_named():
    result = run_command((TABLE_DIRECTORY / "total_blank.csv").read_text())
    assert "row 7: the last row is the sum" in result.stderr


@pytest.mark.slow
def test_a_finite_community_is_not_forecast_by_the_model():
    content = (TABLE_DIRECTORY / "finite_community.csv").read_text()
    result = json.loads(run_command(content, "--json").stdout)
    (forecast,), (model_forecast,) = result["forecasts"], result["model"]["forecasts"]
    assert forecast["lower"] < 39 < forecast["upper"]
    assert (model_forecast["lower"], model_forecast["upper"], result["misfit"]) == (53, 98, True)


def test_a_matrix_is_offered_pooled_and_by_site():
    message = run_command((TABLE_DIRECTORY / "site_by_species.csv").read_text()).stderr
    assert [line.split("  ")[1] for line in message.splitlines()[1:3]] == [
        "--wide",
        "--wide --by site",
    ]


MATRIX = pd.read_csv(TABLE_DIRECTORY / "site_by_species.csv", index_col="site")
LONG_TABLE = MATRIX.rename_axis(columns="species").stack().rename("count").reset_index()
WITH_MARGINS = LONG_TABLE.pivot_table("count", "site", "species", aggfunc="sum", margins=True)
SITE_LAYOUTS = {
    "--wide --by site": MATRIX.assign(year=2020, remark="dry").to_csv(),
    "--wide --by 1": MATRIX.to_csv(index_label=""),
    "--by site --wide": WITH_MARGINS.to_csv(),
    "--wide --counts ant bee:moth --by site": MATRIX.assign(area=2.5).to_csv(),
    "--counts north:east --by-column": MATRIX.T.to_csv(index_label="species"),
    "--counts 2 3 4 --by-column": pd.concat([MATRIX.T // 2, -(-MATRIX.T // 2)]).to_csv(
        index_label="taxon"
    ),
    "--by site": LONG_TABLE.to_csv(index=False),
    "--by SITE": LONG_TABLE.loc[LONG_TABLE.index.repeat(LONG_TABLE["count"])].to_csv(
        columns=["site", "species"], index=False
    ),
}


@pytest.mark.parametrize("options", SITE_LAYOUTS)
def test_every_layout_of_sites_gives_the_same_groups(options):
    result = run_json(SITE_LAYOUTS[options], options)
    sizes = {group["group"]: get_sizes(group) for group in result["groups"]}
    assert sizes == {"north": (13, 4, 2), "south": (8, 3, 1), "east": (9, 2, 0)}
    assert get_sizes(result["pooled"]) == (30, 5, 2)
    assert run_json(None, result["read_as"]) == result


def test_frequencies_by_two_columns():
    content = "site,year,times,k\na,1,1,4\na,1,2,1\na,2,1,3\n"
    result = run_json(content, "--frequencies times,k --by site year")
    assert [(g["group"], g["n"]) for g in result["groups"]] == [(["a", "1"], 6), (["a", "2"], 3)]
    assert result["pooled"] is None


def test_a_genus_and_an_epithet_form_one_label():
    content = (
        "genus,species,count\nParus,major,3\nDendrocopos,major,1\nParus,ater,1\nParus,major,2\n"
    )
    assert "--labels genus species" in run_command(content, "--counts count").stderr
    assert get_sizes(run_json(None, "--counts count --labels genus species")) == (7, 3, 2)
    assert get_sizes(run_json(None, "--counts count --labels none")) == (7, 4, 2)


def test_a_count_without_a_label_is_left_out():
    result = run_json("species,count\na,3\nNA,7\nb,1\n")
    assert (result["n"], result["rows_without_label"]) == (4, 1)


def test_the_forensic_ratio_is_shown_on_request():
    assert "likelihood ratio" not in run_command("count\n3\n1\n", "--more 0").stdout
    assert "likelihood ratio" in run_command(None, "--more 0 --forensic").stdout
