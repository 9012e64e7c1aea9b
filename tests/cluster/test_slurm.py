import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

import credcov

HERE = Path(__file__).parent
CREDCOV = Path(sys.executable).with_name("credcov")
# The first job of the rule `simulate` to call the method is sent SIGTERM, as on pre-emption.
TERMINATE_ONCE = """

def fit_t_unless_terminated(data, level):
    import contextlib, os, psutil

    job = psutil.Process().parent()
    with contextlib.suppress(FileExistsError):
        if "simulate" in job.cmdline():
            os.mkdir("terminated")
            job.terminate()
            job.wait()
    return fit_t_interval(data, level)
"""
SEARCH_STUDY = """
studies:
  worst:
    truths: {skewed: {function: "mine.py:draw_lognormal", sigma: 1}}
    methods: {t: {function: "mine.py:fit_t_interval"}}
    search: {over: {n: [5, 50]}, budget: 2000}
"""

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("CREDCOV_SLURM" not in os.environ, reason="opt-in: docs/guide/cluster.md"),
]


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(HERE.parents[1] / "examples/skewed", tmp_path / "my study")


def run_on_slurm(project, *words):
    command = [HERE / "one_node_slurm.sh", CREDCOV, "run", "study.yaml", "--profile", "slurm"]
    command += [
        "--slurm-status-command",
        "squeue",
        "--slurm-init-seconds-before-status-checks",
        "2",
    ]
    environment = os.environ | {"SLURM_TEST_JOB_LOG": str(project.parent / "jobs.txt")}
    return subprocess.run(
        [*command, *words], cwd=project, env=environment, stderr=subprocess.PIPE, text=True
    )


def test_slurm_gives_the_numbers_of_a_local_run_although_a_job_is_killed(project, tmp_path):
    study, source = project / "study.yaml", project / "mine.py"
    source.write_text(source.read_text() + TERMINATE_ONCE)
    requested = 'fit_t_unless_terminated", block_size: 2000, resources: {mem_mb: 700, runtime: 7}'
    text = study.read_text().replace('fit_t_interval"', requested).replace("999", "99")
    study.write_text(text.replace("10, 30, 100", "10"))
    credcov.run(study, directory=tmp_path / "local")

    process = run_on_slurm(project)
    assert process.returncode == 0 and "the job got SIGTERM" in process.stderr, process.stderr
    for table in ("replicates", "summary"):
        local, cluster = (credcov.load(root, table=table) for root in (tmp_path / "local", project))
        assert_frame_equal(local, cluster, check_exact=True)
    records = (project.parent / "jobs.txt").read_text().splitlines()
    assert len(records) >= 6 and sum("JobState=COMPLETED" not in r for r in records) == 1
    for minutes, megabytes in ((7, 700), (14, 1400)):
        assert any(f"TimeLimit={minutes} " in r and f"mem={megabytes}M" in r for r in records)


def test_a_search_on_slurm_equals_a_local_one(project, tmp_path):
    (project / "study.yaml").write_text(SEARCH_STUDY)
    credcov.run(project / "study.yaml", directory=tmp_path / "local")
    process = run_on_slurm(project, "--config", "job_seconds=0.01")
    assert process.returncode == 0 and "job 1 of" in process.stderr, process.stderr
    for table in ("search", "replicates"):
        local, cluster = (credcov.load(root, table=table) for root in (tmp_path / "local", project))
        assert_frame_equal(local, cluster, check_exact=True)


def test_job_arrays_are_refused(project):
    process = run_on_slurm(project, "--slurm-array-jobs", "simulate")
    assert process.returncode == 2 and "--slurm-array-jobs is not supported" in process.stderr
