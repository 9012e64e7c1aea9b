"""Every built-in kind keeps the plug-in contract, on the small studies in this directory."""

import copy
import inspect
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure
from pandas.testing import assert_frame_equal

from credcov import Interval, StudyResult, Table
from credcov.api.simulation import compute_study
from credcov.config.study_file import StudyFiles
from credcov.simulation.repeatability import are_blocks_equal
from credcov.simulation.runner import ReplicateRunner
from credcov.simulation.store import BlockStore
from credcov.storage.modules import FunctionReference, isolate_call
from credcov.studies.registry import load_built_in_kinds

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
KINDS = load_built_in_kinds()
FAMILIES = {path.stem: StudyFiles([path]) for path in sorted(HERE.glob("*.yaml"))}
ROW_KEY = ["truth", "n", "method", "set", "level", "replicate"]


def load_function(reference):
    return FunctionReference(reference, ROOT).load()


@pytest.mark.slow
def test_every_kind_is_described_and_tried():
    studies = [study for files in FAMILIES.values() for study in files.build_studies(KINDS)]
    specs = [spec for study in studies for cell in study.cells for spec in cell.functions]
    tried = {spec.source.reference for spec in specs + [r for s in studies for r in s.reports]}
    references = {reference for by_name in KINDS.values() for reference in by_name.values()}
    # The adapters need optional libraries, and have tests of their own.
    assert {name for name in references - tried if ".bayesian." not in name} == set()
    assert [name for name in references if not inspect.getdoc(load_function(name))] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "name"), [(family, name) for family, f in FAMILIES.items() for name in f.names]
)
def test_a_study_repeats_exactly_keeps_its_released_rows_and_reports(family, name):
    store = BlockStore()
    study = compute_study(FAMILIES[family].build_study(name, KINDS), store, core_count=1)
    for cell in study.cells:
        state = store.get_state(cell)
        assert not any(h.failures or h.has_warnings for h in state.headers), cell.labels
        assert state.traits <= {"posterior"}, cell.labels
        last = range(cell.replicates - 1, cell.replicates)
        with isolate_call(cell.directory):
            [alone] = ReplicateRunner(cell).run(last)
        together = store.read_blocks(cell)[-1].select(last)
        groups = {key: {k: together.groups[key][k] for k in c} for key, c in alone.groups.items()}
        assert are_blocks_equal(alone, copy.replace(together, groups=groups)), cell.labels

    result = StudyResult(study, store)
    if (path := HERE / "released" / f"{family}.{name}.parquet").exists():
        expected = pd.read_parquet(path).set_index(ROW_KEY)
        actual = result.replicates().set_index(ROW_KEY).loc[expected.index, list(expected)]
        # The rows are equal bit for bit only on one kind of processor.
        assert_frame_equal(
            actual, expected, rtol=2e-3 if "net" in family + name or "ebdnn" in name else 1e-6
        )
    for report in study.reports:
        items = report.call(result)
        assert items and all(isinstance(item, Table | Figure) for item in items.values())


@pytest.mark.parametrize("reference", KINDS["score"].values())
@pytest.mark.parametrize("result", [Interval(0, 1), {"mine": Interval(0, 1)}], ids=["set", "dict"])
def test_a_score_ignores_a_users_method(reference, result):
    score = load_function(reference)
    offered = {"n": 10, "known": {}}
    named = {name: offered[name] for name in offered.keys() & inspect.signature(score).parameters}
    assert score(result, 0.5, **named) == {}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["config", "quick", "extended"])
def test_the_shipped_configurations_are_valid(name):
    assert StudyFiles([ROOT / "config" / f"{name}.yaml"]).build_studies(KINDS)
