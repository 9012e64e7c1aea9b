"""The committed results come from today's code and configuration."""

import json
from pathlib import Path

import pytest

from credcov.config.study_file import StudyFiles
from credcov.storage.provenance import hash_code
from credcov.studies.registry import load_built_in_kinds

ROOT = Path(__file__).parents[2]
STUDY_FILES = [StudyFiles([ROOT / "config" / name]) for name in ("config.yaml", "extended.yaml")]


@pytest.mark.slow
@pytest.mark.parametrize("files", STUDY_FILES, ids=["default", "extended"])
def test_no_study_has_changed_since_its_results_were_made(files):
    changed = []
    request = files.build_request(load_built_in_kinds())
    for study in request.studies:
        provenance = json.loads((ROOT / "results" / study.name / "provenance.json").read_bytes())
        stored = provenance["code_hash"], provenance["settings_hash"]
        if stored != (hash_code(study), request.definitions[study.name].hash):
            changed.append(study.name)
    assert not changed, f"regenerate and commit the results of {','.join(changed)}"


def test_every_committed_result_belongs_to_a_study():
    committed = {path.parent.name for path in ROOT.glob("results/*/provenance.json")}
    assert committed == {name for files in STUDY_FILES for name in files.names}
