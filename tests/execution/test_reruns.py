"""What a second run computes and rewrites."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

pytestmark = pytest.mark.slow

Z = "z: {function: 'mine.py:fit_z'}"
BLOCKING = "z: {function: 'mine.py:block_until_released'}"


def test_only_what_changed_is_recomputed(project):
    project.write("helper.py", "WIDTH = 1")
    project.write(
        "other.py",
        """
        import helper
        from credcov import Interval

        def fit(data):
            with open("calls.log", "a") as log:
                log.write(f"fixed:{data[0]}\\n")
            return Interval(-helper.WIDTH, helper.WIDTH)
        """,
    )
    wide, fixed = "wide: {function: 'mine.py:fit_z', z: 3}", "fixed: {function: 'other.py:fit'}"
    project.write_study(Z, wide, fixed)
    project.run()
    assert project.calls == {"z 1.96 10": 50, "z 3 10": 50, "fixed": 50}
    before, stamps = project.load(), project.get_stamps("[rf]*/**/*")

    project.edit(
        "other.py", "def fit(data):", "# A comment.\ndef fit(data):\n    '''A docstring.'''"
    )
    assert "1 already current" in project.run()
    assert not project.calls and project.get_stamps("[rf]*/**/*") == stamps

    project.write_study(fixed, wide.replace("wide:", "renamed:"), Z)
    project.run()
    assert not project.calls
    assert project.load().query("method == 'renamed'")["lower"].tolist() == (
        before.query("method == 'wide'")["lower"].tolist()
    )

    project.edit("study.yaml", "z: 3", "z: 4")
    project.edit("helper.py", "1", "2")
    project.run()
    assert project.calls == {"z 4 10": 50, "fixed": 50}
    assert set(project.load().query("method == 'fixed'")["upper"]) == {2}

    project.edit("other.py", "-helper.WIDTH", "0")
    project.edit("study.yaml", "[10]", "[10, 20]")
    project.run()
    assert project.calls == {"z 1.96 20": 50, "z 4 20": 50, "fixed": 100}


def test_editing_a_report_or_its_data_rewrites_no_data_file(project):
    project.write(
        "report.py",
        """
        from credcov import Table
        def build(study):
            return {"own": Table("first", ["a"], [[open("cell.txt").read()]])}
        """,
    )
    project.write("cell.txt", "old")
    project.write_study(keys=["report: {function: 'report.py:build'}"])
    project.run()
    stamps = project.get_stamps("results/s/*.[pc][as][rv]*")
    for name, old, new in (("report.py", "first", "second"), ("cell.txt", "old", "new")):
        project.edit(name, old, new)
        project.run()
        assert new in project.read("results/s/own.md") and not project.calls
    assert project.get_stamps("results/s/*.[pc][as][rv]*") == stamps and len(stamps) == 3


def test_files_that_functions_read_in_any_way_are_inputs(project):
    project.write(
        "readers.py",
        """
        import functools, glob, importlib, os, subprocess, sys, tempfile
        from pathlib import Path

        import credcov

        AT_IMPORT = float(Path("at_import.txt").read_text())

        @functools.cache
        def read_once():
            return float(Path("once.txt").read_text())

        def fit(data):
            Path(os.path.relpath(credcov.__file__)).read_text()  # as Numba does; it is no input
            with tempfile.NamedTemporaryFile() as temporary:
                subprocess.run(["sh", "script.sh", temporary.name], check=True)
                from_script = float(Path(temporary.name).read_text())
            optional = float(Path("optional.txt").read_text()) if glob.glob("more/*") else 0
            dynamic = importlib.import_module("dynamic").VALUE
            return AT_IMPORT + read_once() + from_script + dynamic + optional
        """,
    )
    files = {
        "at_import.txt": "1",
        "once.txt": "1",
        "script.sh": "echo 1 >$1",
        "dynamic.py": "VALUE=1",
    }
    for name, text in (files | {"optional.txt": "1"}).items():
        project.write(name, text)
    (project.directory / "more").mkdir()
    project.write_study("m: {function: 'readers.py:fit'}", replicates=2, n="[1, 2]")
    project.run("--cores", "1")
    assert "1 already current" in project.run("--cores", "1")
    assert "__init__.py" not in project.read("results/s/provenance.json")
    edits = {name: text.replace("1", "2", 1) for name, text in files.items()} | {
        "more/new/file": ""
    }
    for expected, (name, text) in enumerate(edits.items(), start=5):
        project.write(name, text)
        project.run("--cores", "1")
        assert set(project.load()["estimate"]) == {expected}, name


def test_every_route_gives_the_same_rows(project):
    project.extend("""
        import random

        def mutate_input(data, rng):
            data[:] = np.random.normal(size=len(data)) + random.random() + rng.random()
            return Interval(data.min(), data.max(), ratio=np.log(data[0]))
    """)
    unruly = "unruly: {function: 'mine.py:mutate_input'}"
    project.write_study(unruly, Z, replicates=1000)
    project.run("--cores", "1")
    project.write_study(unruly, Z, replicates=2500)
    project.run("--cores", "2")
    assert project.calls == {"z 1.96 10": 1500}
    assert project.load().query("method == 'unruly'")["lower"].is_unique

    project.edit("study.yaml", "fit_z'", "fit_z', block_size: 900")
    project.run("--directory", "snakemake", "--retries", "0", "--config", "job_seconds=0.1")
    script = """if True:
        import credcov, mine
        methods = {"unruly": mine.mutate_input, "z": mine.fit_z}
        for cores in (1, 2):
            keys = {"n": 10, "replicates": 2500, "name": "s", "cores": cores}
            credcov.simulate({"normal": mine.draw_normal}, methods, **keys).save(f"cores-{cores}")
    """
    subprocess.run([sys.executable, "-c", script], cwd=project.directory, check=True)
    for directory in ("snakemake", "cores-1", "cores-2"):
        assert_frame_equal(project.load(directory=directory), project.load(), check_exact=True)
        for name in ("summary.csv", "paired.csv", "coverage.tex"):
            assert project.read(f"{directory}/results/s/{name}") == project.read(
                f"results/s/{name}"
            )


def test_a_killed_run_and_a_damaged_cache_leave_no_trace(project):
    project.write_study(BLOCKING, replicates=200)
    with project.start_and_block() as process:
        refusal = project.call("run", "study.yaml", status=2)
        os.killpg(process.pid, signal.SIGKILL)
    assert "another run is using" in refusal
    (project.directory / "hold").unlink()
    project.run()
    resumed = project.load()

    for path in project.directory.glob(".credcov/cells/*/*.blocks"):
        os.truncate(path, path.stat().st_size // 2)
    (project.directory / "results/s/summary.csv").unlink()
    project.run()
    project.run("--directory", "undisturbed")
    assert_frame_equal(resumed, project.load(directory="undisturbed"))
    assert_frame_equal(resumed, project.load())


@pytest.mark.parametrize("words", [(), ("--retries", "0")], ids=["local", "snakemake"])
def test_ctrl_c_leaves_a_short_message_and_a_run_to_resume(project, words):
    project.write_study(BLOCKING, replicates=200)
    with project.start_and_block(*words) as process:
        os.killpg(process.pid, signal.SIGINT)
        output = process.communicate()[0]
    assert process.returncode and "the same command goes on" in output and "Ctrl-C" in output, (
        output
    )
    assert "Traceback" not in output and "memory" not in output, output
    (project.directory / "hold").unlink()
    project.run()
    assert project.calls["z 2 10"] < 200  # what had finished is not computed again
    assert pd.Index(project.load()["replicate"]).equals(pd.RangeIndex(200))


def test_an_edit_during_a_run_is_not_cached_under_the_old_key(project):
    project.write_study(BLOCKING, replicates=200)
    with project.start_and_block() as process:
        project.edit("mine.py", "z / np", "2 * z / np")
        (project.directory / "hold").unlink()
        output = process.communicate()[0]
    assert process.returncode == 1 and "mine.py changed during the run" in output


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("raise OSError(28, os.strerror(28))", "No space left on device"),
        ("__import__('installed_later')", "No module named 'installed_later'"),
        ("os.kill(os.getpid(), 9)", "killed by SIGKILL"),
    ],
)
def test_a_fault_of_the_machine_stops_the_run_and_is_not_cached(project, statement, message):
    project.extend(f"""
        def fit(data):
            if os.access("broken", os.F_OK):
                {statement}
            return Interval(-1, 1)
    """)
    project.write_study("m: {function: 'mine.py:fit'}")
    project.write("broken", "")
    output = project.run(status=1)
    assert message in output and "Traceback" not in output and "run is incomplete" in output
    (project.directory / "broken").unlink()
    project.run()
    assert project.load("summary")["failed"].item() == 0


def test_a_moved_project_keeps_its_cache_and_page(project):
    project.write_study(name="other", file="other.yaml", n="[5]")
    project.run(file="other.yaml")
    project.run()
    project.directory = shutil.move(project.directory, project.directory.with_name("moved"))
    project.edit("study.yaml", "    n:", "    title: New title\n    n:")
    output, page = project.run(), project.read("results/report.html")
    assert not project.calls and "out of date" not in output
    assert "New title" in page and ">other<" in page


def test_old_results_never_pass_as_current(project):
    def assert_out_of_date(name, reason):
        with pytest.warns(UserWarning, match=f"{name} are out of date. {reason}"):
            project.load(study=name)
        assert "These results are out of date" in project.read("results/report.html")

    second = project.read("study.yaml").removeprefix("studies:\n").replace("  s:", "  t:")
    project.write("study.yaml", project.read("study.yaml") + second)
    project.run()
    assert "t: the results are out of date" in project.run("--only", "s", "--config", "seed=1")
    assert_out_of_date("t", "The study's settings have changed")

    project.extend("\ndef unused(): pass")
    project.run("--only", "s")
    assert_out_of_date("t", "The study's code, data or packages have changed")

    project.edit("mine.py", "    half_width =", "    raise MemoryError\n    half_width =")
    project.run(status=1)
    assert_out_of_date("s", "The run that should have updated them did not finish")

    project.edit("mine.py", "    raise MemoryError\n", "")
    project.edit("study.yaml", "  t:", "  renamed:")
    project.run()
    assert_out_of_date("t", "study.yaml no longer has this study")
    assert not list(project.directory.glob("results/[sr]*/out_of_date.txt"))


def test_check_estimates_the_time_survives_a_crash_and_writes_nothing(project):
    project.extend("""
        def sleep(data):
            time.sleep(0.01)
            return 0.0

        def crash(data):
            os.abort()
    """)
    project.write_study("slow: {function: 'mine.py:sleep'}", replicates=10_000)
    [check] = json.loads(project.call("check", "study.yaml", "--json"))
    assert check["replicates"] == 10_000 and check["cpu_seconds"] >= 100
    project.write_study("fragile: {function: 'mine.py:crash'}")
    output, _, _ = project.call("check", "study.yaml", "--json", status=1).rpartition("Error: ")
    [failure] = json.loads(output)[0]["failures"]
    assert "crashed with SIGABRT" in failure["failure"] and failure["tried"] < 50
    assert {path.name for path in project.directory.iterdir()} == {"mine.py", "study.yaml"}


def test_a_failure_is_replayed_with_its_traceback(project):
    project.extend("def fit(data): return 1 / int(data[0] < 1)")
    project.write_study("m: {function: 'mine.py:fit'}", Z)
    project.run()
    rows = project.load()
    failed = rows.query("status == 'error'")["replicate"].iloc[0]
    replay = ["replay", "study.yaml", "--replicate", str(failed), "--method"]
    assert "return 1 / int" in project.call(*replay, "m", status=1)
    [row] = json.loads(project.call(*replay, "z", "--json").partition("\n")[2])  # after stderr
    assert row["lower"] == rows.query("method == 'z'")["lower"].iloc[failed]
