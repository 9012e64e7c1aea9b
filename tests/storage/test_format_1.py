"""Results that the first release wrote open whole, and their study gives the same rows."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import credcov

PROJECT = Path(__file__).parent / "format-1"
FILES = {"summary": "summary.csv", "replicates": "replicates.parquet", "paired": "paired.csv"}


@pytest.mark.parametrize("table", FILES)
def test_every_stored_value_is_loaded(table):
    for path in PROJECT.glob(f"results/*/{FILES[table]}"):
        is_csv = path.suffix == ".csv"
        stored = pd.read_csv(path) if is_csv else pd.read_parquet(path)
        loaded = credcov.load(PROJECT, path.parent.name, table)
        assert_frame_equal(loaded[list(stored)], stored, check_exact=True, check_dtype=False)
        assert loaded["parameter"].isna().all()
    assert len(credcov.load(PROJECT, table=table)) > 0


@pytest.mark.slow
def test_the_study_reruns_to_the_same_rows_in_place(tmp_path):
    project = shutil.copytree(PROJECT, tmp_path / "project")
    credcov.run(project / "study.yaml", directory=project)
    for table in ("replicates", "paired"):
        expected, actual = (credcov.load(root, table=table) for root in (PROJECT, project))
        assert_frame_equal(actual[list(expected)], expected, rtol=1e-9)
    assert set(credcov.load(project, table="replicates")["status"]) == {"ok", "error"}
