import runpy
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import credcov
from credcov.report.generic_tables import build_tables

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/factorial"


def test_the_guide_shows_the_study_as_it_is():
    study = (EXAMPLE / "study.yaml").read_text().partition("\n")[2]
    assert study in (ROOT / "docs/guide/factorial.md").read_text()


@pytest.mark.slow
def test_the_example_gives_a_main_table_and_figure():
    functions = runpy.run_path(str(EXAMPLE / "regression.py"))
    (study,) = YAML(typ="safe").load(EXAMPLE / "study.yaml")["studies"].values()
    for entry in (*study["truths"].values(), *study["methods"].values()):
        entry["function"] = functions[entry["function"].partition(":")[2]]
    result = credcov.simulate(**study | {"replicates": 2})
    assert not result.summary[["failed", "warned"]].any(axis=None)
    table = build_tables(result._study_summary)["comparison"]
    assert table.header[:5] == ["parameter", "errors", "heteroscedasticity", "correlation", "n"]
    assert table.group_spans[1:] == [("coverage", 4), ("rejection rate", 4)]
    assert len(table.rows) == 64 and r"\footnotesize" in table.to_latex()
    titles = [axes.get_title() for axes in result.plot().axes]
    assert titles == ["beta[0]", "beta[1]", "beta[2]", "beta (joint)"]
