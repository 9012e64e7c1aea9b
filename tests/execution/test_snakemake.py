"""The habits of a Snakemake user, and what the adapter assumes of Snakemake."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import credcov

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
SNAKEMAKE = ("--retries", "0")  # any option of Snakemake's makes `credcov run` use it


def test_a_scenario_is_added_from_the_yaml_alone(tmp_path):
    def run(text):
        (tmp_path / "study.yaml").write_text(text)
        command = [sys.executable, "-m", "snakemake", "--cores", "2", "--directory", tmp_path]
        command += ["--configfile", tmp_path / "study.yaml", "--config", "only=py_coverage"]
        subprocess.run(command, cwd=ROOT, check=True)
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("quick/.credcov/cells/*")}

    small = (ROOT / "config/quick.yaml").read_text().replace(", 1000, 10000, 100000]", "]")
    before = run(small)
    after = run(small.replace("      P3:", "      P4: {kind: zipf, exponent: 1.2}\n      P3:"))
    assert after.items() >= before.items() and len(after) == len(before) + 2
    summary = credcov.load(tmp_path / "quick")
    assert set(summary["truth"]) == {"P1", "P2", "P3", "P4"} and not summary["failed"].any()
    assert "P4" in (tmp_path / "quick/results/py_coverage/table_3_2.md").read_text()
    assert (tmp_path / "quick/figures/py_coverage/figure_3_1.pdf").exists()


def test_a_dry_run_and_the_dag_change_nothing_not_even_a_failed_jobs_log(project):
    project.edit("mine.py", "    half_width =", "    raise MemoryError\n    half_width =")
    # Snakemake's own parser would refuse the question mark.
    project.write_study(keys=["<<: {title: Does it cover?}"])
    output = project.run(*SNAKEMAKE, status=1)
    assert "plan.log" in output and "MemoryError" in output and "run is incomplete" in output
    stamps = project.get_stamps("**/*")
    assert "timing the first replicates" in project.call("run", "study.yaml", "--dry-run")
    assert "digraph" in project.call("run", "study.yaml", "--dag")
    changed = project.get_stamps("**/*").items() ^ stamps.items()
    assert all(path.name.endswith(".snakemake.log") for path, _ in changed)


def test_until_and_file_targets_stop_at_their_step(project):
    project.write_study("z: {function: 'mine.py:fit_z', block_size: 20}")
    output = project.run("--until", "simulate", "--cores", "1", "--verbose")
    assert project.calls == {"z 1.96 10": 50} and not project.get_stamps("results/s/*")
    assert output.count("Ready jobs:") in range(1, 6)  # once per job, and on no timer
    project.run("results/s/summary.csv")
    assert len(project.load()) == 50 and not project.get_stamps("figures/**/*")
    project.run("results/report.html")
    assert not project.calls and project.get_stamps("figures/**/*")

    project.edit("study.yaml", "50", "60")  # the target exists, but is out of date
    project.run("results/s/summary.csv")
    assert len(project.load()) == 60
    project.edit("study.yaml", "60", "70")
    project.run("--until", "summarise")
    assert len(project.load()) == 70 and "not been redrawn" in project.read("results/report.html")


def test_forceall_forcerun_touch_and_report(project):
    project.run()
    project.run("--forceall")
    assert project.calls == {"z 1.96 10": 50}
    output = project.run("--forcerun", "draw")
    assert "tables and figures" in output and "data files" not in output and not project.calls

    project.edit("mine.py", "1.96", "2")
    project.run("--touch")
    assert "--touch marked these results" in project.run() and not project.calls

    project.run("--report", "snakemake.html")
    assert "coverage.png" in project.read("snakemake.html")


def test_a_retried_job_resumes_from_its_stored_blocks(project):
    method = "z: {function: 'mine.py:block_until_released', block_size: 200}"
    project.write_study(method, replicates=200)
    with project.start_and_block("--retries", "1") as process:
        children = psutil.Process(process.pid).children(recursive=True)
        [job] = [c for c in children if "credcov.execution.snakemake.job" in c.cmdline()]
        first_count = project.calls["z 2 10"]
        project.write("calls.log", "")
        os.kill(job.pid, signal.SIGTERM)
        job.wait()
        (project.directory / "hold").unlink()
        output = process.communicate()[0]
    assert process.returncode == 0 and "time limit" in output, output
    assert len(project.load()) == 200 and project.calls["z 2 10"] < 200 - first_count / 2


GPU_METHOD = """
from pathlib import Path
from credcov import plugin

@plugin(gpu="mine.py:count_jobs", {options})
def fit(data, seconds):
    return 0

def count_jobs(data, seconds):
    marker = Path(f"{{len(data)}}.running")
    marker.touch()
    for _ in range(10 * seconds):
        if all(Path(f"{{n}}.running").exists() for n in (1, 2)):
            return 2
        time.sleep(0.1)
    marker.unlink()
    return 1
"""


@pytest.mark.parametrize("words", [(), SNAKEMAKE], ids=["local", "snakemake"])
@pytest.mark.parametrize(("options", "seconds", "count"), [("", 2, 1), ("jobs_per_gpu=2", 60, 2)])
def test_jobs_share_a_gpu_only_if_their_method_allows(project, words, options, seconds, count):
    project.extend(GPU_METHOD.format(options=options))
    project.write_study(
        f"m: {{function: 'mine.py:fit', seconds: {seconds}}}", replicates=1, n="[1, 2]"
    )
    project.run(*words, "--cores", "2", "--config", "device=gpu")
    assert project.load()["estimate"].tolist() == [count, count]
    assert len(project.get_stamps(".snakemake/**/gpu-job-*.json")) == (2 if words else 0)
