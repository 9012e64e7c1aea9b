import csv
import json
import shutil
import subprocess
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

import pytest

import credcov

pytestmark = pytest.mark.slow

LABELS = [
    "a b é \"q\" 'r'",
    "$x$ $(touch injected) `touch injected`",
    "<script>alert(1)</script> & {n}",
    r"_under_ \bad% #^~",
    "../../up/..",
    "=1+1",
    "NA",
]
STUDY = "../out {x} $HOME <b>_é"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = Counter(), set()
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags[tag] += 1

    def handle_data(self, data):
        self.texts.add(data.strip())


@pytest.mark.parametrize("words", [(), ("--retries", "0")], ids=["local", "snakemake"])
def test_odd_labels_and_paths_stay_text(project, tmp_path, words):
    project.extend("def draw_coded(rng, n, code): return draw_normal(rng, n)")
    method = {"function": "mine.py:fit_z"}
    study = {
        "truths": {LABELS[1]: {"function": "mine.py:draw_coded", "grid": {"code": ["007"]}}},
        "methods": {label: method | {"z": i + 1} for i, label in enumerate(LABELS)},
        "n": [5, 10],
        "replicates": 20,
    }
    name = "my 'study' {n} $é.yaml"
    project.write(name, json.dumps({"studies": {STUDY: study}}))
    project.write("calls.log", "")
    output = project.directory / "out put {a} $(touch injected) é'\""
    before = set(tmp_path.rglob("*"))
    project.call("run", name, "--directory", output.name, *words)

    created = set(tmp_path.rglob("*")) - before
    assert all(path.is_relative_to(output) for path in created)
    assert "injected" not in {path.name for path in created}
    summary = credcov.load(output, STUDY)
    assert set(summary["method"]) == set(LABELS) and set(summary["study"]) == {STUDY}
    assert set(summary["code"]) == {"007"}
    page = Page(output / "results/report.html")
    page_text = (output / "results/report.html").read_text()
    assert page.texts >= {*LABELS, STUDY} and "<script>alert" not in page_text
    [table] = output.glob("results/*/summary.csv")
    with table.open() as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.startswith("=")]

    if shutil.which("pdflatex") and shutil.which("pdftotext"):
        preamble = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern}"
        preamble += r"\usepackage{amssymb,booktabs,longtable}\pdfpagewidth=60cm"
        body = table.with_name("coverage.tex").read_text()
        project.write("t.tex", rf"{preamble}\begin{{document}}{body}\end{{document}}")
        subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=project.directory, check=True)
        text = subprocess.check_output(["pdftotext", project.directory / "t.pdf", "-"], text=True)
        assert {"<script>alert(1)</script>", "{n}", "$(touch", r"\bad%"} <= set(text.split())


def test_users_files_survive_and_stale_outputs_go(project):
    own = ["results/notes.txt", "results/s/mine.md", "figures/s/mine.png", "results/old/x.csv"]
    for name in own:
        project.write(name, "mine")
    methods = [f"z{k}: {{function: 'mine.py:fit_z', z: {k}}}" for k in (1, 2)]
    project.write_study(*methods)
    project.run()
    assert (project.directory / "results/s/paired.md").exists()
    project.write_study(methods[0])
    summary = credcov.run(project.directory / "study.yaml", directory=project.directory, cores=1)
    assert summary["method"].tolist() == ["z1"]
    assert not (project.directory / "results/s/paired.md").exists()
    assert [(project.directory / name).read_text() for name in own] == ["mine"] * len(own)


def test_another_files_study_and_a_users_own_files_are_not_overwritten(project):
    project.write("results/report.html", "mine")
    assert "credcov-report.html" in project.run()
    assert project.read("results/report.html") == "mine"
    before = project.read("results/s/summary.csv")
    project.write_study(file="other.yaml", n="[5]")
    assert "holds a study 's' from" in project.run(file="other.yaml", status=2)
    shutil.rmtree(project.directory / ".credcov")  # as in a fresh clone
    assert "study.yaml" in project.run(file="other.yaml", status=2)
    assert project.read("results/s/summary.csv") == before
    (project.directory / "study.yaml").unlink()
    project.run(file="other.yaml")

    project.write("results/own/summary.csv", "mine")
    project.write_study(name="own")
    assert "was not written by credcov" in project.run(status=2)


def test_the_examples_run(project):
    path = Path(__file__).parents[2] / "examples/third_party/study.yaml"
    [check] = json.loads(project.call("check", path, "--json"))
    assert check["cells"] == 4 and not check["failures"]


def test_list_shows_a_kind_with_its_settings(project):
    [zipf] = json.loads(project.call("list", "zipf", "--json"))
    assert zipf["role"] == "truth" and zipf["parameters"][0]["name"] == "exponent"


def test_init_overwrites_nothing(project):
    before = (project.directory / "mine.py").read_text()
    assert "exists already" in project.call("init", ".", status=1)
    assert (project.directory / "mine.py").read_text() == before


def test_python_reports_bad_input_as_an_input_error(project):
    project.write_study("z: {function: 'mine.py:fit_z', zz: 2}")
    with pytest.raises(credcov.InputError, match="did you mean 'z'"):
        credcov.run(project.directory / "study.yaml", directory=project.directory)
    with pytest.raises(credcov.InputError, match="holds no study"):
        credcov.load(project.directory)
