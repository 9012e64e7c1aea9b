"""Studies whose methods return draws, from the method to the report."""

from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import credcov
from credcov.cli import init

pytestmark = pytest.mark.slow

MODEL = """
import numpy as np
import credcov

def draw(rng, n):
    mu = rng.normal(size=2)
    return rng.normal(mu, 1, (n, 2)), {"mu": mu}

def fit(data, rng):
    with open("fits.txt", "a") as file:
        file.write("x")
    precision = len(data) + 1
    return credcov.Draws({"mu": rng.normal(data.sum(0) / precision, precision**-0.5, (2, 200, 2))})
"""
QUANTITIES = """
def compute(parameters, data):
    return {"residual": data.mean(axis=0) - parameters["mu"], "sum": parameters["mu"].sum()}
"""
STUDY = """
studies:
  normal:
    truths: {prior: {function: "model.py:draw"}}
    methods: {exact: {function: "model.py:fit"}}
    n: 3
    replicates: 30
"""


def draw_mean(rng, n, fixed=None):
    mu = rng.normal() if fixed is None else fixed
    return rng.normal(mu, 1, n), mu


def fit_mean(data, rng, scale=1.0):
    precision = len(data) + 1
    return credcov.Draws(rng.normal(data.sum() / precision, scale * precision**-0.5, 200))


def test_report_answers_both_questions(tmp_path):
    result = credcov.simulate(
        truths={"prior": draw_mean, "far": {"function": draw_mean, "fixed": 3.0}},
        methods={"exact": fit_mean, "$narrow_": {"function": fit_mean, "scale": 0.5}},
        n=3,
        replicates=200,
    )
    rows = result.calibration.set_index(["truth", "method"])
    assert rows.loc[("prior", "exact"), "verdict"] == "no evidence of miscalibration"
    assert rows.loc[("prior", "$narrow_"), "diagnosis"] == "too narrow"
    assert rows.loc[("far", "exact"), ["question", "diagnosis"]].tolist() == [
        "fixed truth",
        "biased down",
    ]
    assert "Simulation-based calibration" in repr(result)
    result.save(tmp_path)
    page = (tmp_path / "results" / "report.html").read_text()
    assert "Rank tests that find miscalibration: 1 of 1 for $narrow_ (too narrow)." in page
    names = {path.name for path in tmp_path.rglob("*")}
    for stem in ("rank_ecdf", "rank_histogram", "coverage_by_level"):
        assert {f"{stem}.png", f"{stem}_2.png"} <= names
    assert "calibration.csv" in names
    assert (
        "credible sets are not confidence sets" in next(tmp_path.rglob("report.html")).read_text()
    )


def test_each_posterior_of_a_method_is_tested():
    def fit_twice(data, rng):
        return {"exact": fit_mean(data, rng), "wide": fit_mean(data, rng, scale=3)}

    result = credcov.simulate(
        truths={"prior": draw_mean}, methods={"both": fit_twice}, n=3, replicates=100
    )
    assert result.calibration["diagnosis"].fillna("").tolist() == ["", "too wide"]


def test_new_levels_and_test_quantities_need_no_fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.py").write_text(MODEL)
    Path("study.yaml").write_text(STUDY)
    credcov.run("study.yaml", cores=1)
    fit_count = len(Path("fits.txt").read_text())
    assert 30 <= fit_count < 40

    additions = """\
    level: {from: 0.04, to: 0.99, by: 0.05}
    test_quantities: {function: "quantities.py:compute"}
"""
    Path("quantities.py").write_text(QUANTITIES)
    Path("study.yaml").write_text(STUDY + additions)
    credcov.run("study.yaml", cores=1)
    assert len(Path("fits.txt").read_text()) == fit_count
    expected = ["mu[0]", "mu[1]", "residual[0]", "residual[1]", "sum"]
    assert sorted(credcov.load(table="calibration")["parameter"]) == expected
    sizes = credcov.load().query("parameter == 'mu[0]'")["size_mean"]
    assert len(sizes) == 20
    assert np.all(np.diff(sizes) > 0)


def test_numpyro_template_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(init.command, [".", "--template", "numpyro"]).exit_code == 0
    # One truth and one method, since each takes seconds to compile.
    text = Path("study.yaml").read_text().replace("replicates: 500", "replicates: 20")
    text = text[: text.index("      tau = 1:")] + text[text.index("    methods:") :]
    lines = [line for line in text.splitlines() if not line.lstrip().startswith(("cent", "mean"))]
    Path("study.yaml").write_text("\n".join(lines))
    summary = credcov.run("study.yaml", cores=1)
    assert {"mu", "tau", "theta[7]", "log_likelihood"} <= set(summary["parameter"])
    assert not summary["failed"].any()
