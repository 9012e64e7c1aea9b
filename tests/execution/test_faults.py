"""The studies in faults/, through `credcov run`."""

import copy
import re
import shlex
import shutil
import signal
import time

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from credcov.config.study_file import StudyFiles
from credcov.execution.planner import JobSizePolicy, plan_jobs
from credcov.execution.tasks import find_missing
from credcov.storage.cache import BlockCache, CachePolicy

pytestmark = pytest.mark.slow


def run(faults, name, *words, status=0):
    return faults.call("run", f"{name}.yaml", *words, status=status)


def get_estimates(faults, name, *words):
    run(faults, name, *words)
    return faults.load(study=name)["estimate"].tolist()


def get_extreme_mask(faults):
    return (faults.load().query("method == 'z'")["estimate"] * 20**0.5 > 2.5).to_numpy()


def test_two_modules_of_one_name(faults):
    assert get_estimates(faults, "wrong_module", "--cores", "1") == [1, 1, 1, 2, 2, 2]


def test_an_undeclared_file(faults):
    assert set(get_estimates(faults, "undeclared_file")) == {float(faults.read("constant.txt"))}
    faults.write("constant.txt", "7")
    assert set(get_estimates(faults, "undeclared_file")) == {7}
    assert "constant.txt" in faults.read("results/undeclared_file/provenance.json")


def test_numbas_cache_follows_an_imported_file(faults):
    assert set(get_estimates(faults, "numba_cache")) == {1}
    faults.edit("compiled_helper.py", "1.0", "2.0")
    assert set(get_estimates(faults, "numba_cache")) == {2}


def test_numbas_generator_is_seeded(faults):
    first = get_estimates(faults, "numba_seed")
    shutil.rmtree(faults.directory / ".credcov")
    assert get_estimates(faults, "numba_seed") == first and len(set(first)) == 10


def test_a_modules_own_generator_is_refused(faults):
    assert "the truth 'normal' keeps state" in run(faults, "module_rng", status=2)
    assert not (faults.directory / "results/module_rng").exists()


def test_device_memory_is_no_miss(faults):
    output = run(faults, "device_error", status=1)
    assert "RESOURCE_EXHAUSTED" in output and "Traceback" not in output
    study = StudyFiles([faults.directory / "device_error.yaml"], {}, faults.directory)
    [cell] = study.build_study("device_error", {}).cells
    state = BlockCache(CachePolicy(study.output, 0)).get_state(cell)
    assert state.missing and not any(header.failures for header in state.headers)


def test_failures_are_retried_on_request(faults):
    faults.edit("functions.py", '    if Path("busy")', '    print(data[0])\n    if Path("busy")')
    faults.write("busy", "")
    run(faults, "retry")
    (faults.directory / "busy").unlink()
    assert "the licence server is busy" in run(faults, "retry")
    failed_count = faults.load("summary")["failed"].item()
    run(faults, "retry", "--retry-failed")
    assert len(set(faults.read(".credcov/worker.log").split())) == failed_count > 0
    run(faults, "retry", "--directory", "undisturbed")
    assert_frame_equal(faults.load(), faults.load(directory="undisturbed"), check_exact=True)


@pytest.mark.parametrize(
    ("name", "message"), [("abort", "crashed with SIGABRT"), ("c_exit", "exited with status 0")]
)
def test_a_crash_costs_one_replicate(faults, name, message):
    output = run(faults, name)
    expected = np.where(get_extreme_mask(faults), "crash", "ok")
    assert faults.load().query("method != 'z'")["status"].tolist() == expected.tolist()
    assert f"{sum(expected == 'crash')} × the process {message}" in output
    [hint] = [line for line in output.splitlines() if "credcov replay" in line]
    assert hint.endswith(f"--replicate {list(expected).index('crash')}")
    if name == "abort":
        assert "in fit_with_abort" in faults.call(*shlex.split(hint)[1:], status=-signal.SIGABRT)


def test_a_hang_is_named_and_ctrl_c_shows_its_stack(faults):
    with faults.start("run", "hang.yaml") as process:
        notice = next(line for line in process.stdout if "has run for" in line)
        process.send_signal(signal.SIGINT)
        output = process.communicate()[0]
    assert re.search(r"replicate \d+ \(truth normal, n 20, method hangs", notice)
    assert "in fit_with_hang" in output and "Interrupted by Ctrl-C" in output
    assert process.returncode == 130 and "memory" not in output and "Traceback" not in output


def test_raising_a_timeout_recomputes_only_what_timed_out(faults):
    faults.edit("functions.py", "time.sleep(3600)", "print('slow'); time.sleep(1.5)")
    faults.edit("functions.py", "def fit_z(data):", "def fit_z(data):\n    print('fit')")
    faults.edit("hang.yaml", 'fit_with_hang"', 'fit_with_hang", resources: {timeout: 0.7}')
    faults.edit("hang.yaml", "1000", "600")
    assert "no result within the timeout of 0.7 s" in run(faults, "hang")
    is_extreme = get_extreme_mask(faults)
    statuses = faults.load().query("method == 'hangs'")["status"]
    assert is_extreme.any() and statuses.tolist() == np.where(is_extreme, "timeout", "ok").tolist()
    faults.edit("hang.yaml", "0.7", "60")
    run(faults, "hang")
    assert set(faults.load()["status"]) == {"ok"}
    assert faults.read(".credcov/worker.log").count("fit") == is_extreme.sum()


@pytest.mark.parametrize("limit", ["unlimited", "2500000"])
def test_a_leaking_worker_is_replaced(faults, limit):
    faults.edit("leak.yaml", "200", "60")
    faults.edit("functions.py", "// 8))", "// 8)); print(len(LEAKED_ARRAYS))")
    prefix = ["sh", "-c", f'ulimit -d {limit} && exec "$@"', "sh"]
    faults.call("run", "leak.yaml", "--cores", "1", prefix=prefix)
    assert faults.load("summary")[["replicates", "failed"]].to_numpy().tolist() == [[60, 0]]
    assert max(map(int, faults.read(".credcov/worker.log").split())) < 50


@pytest.mark.parametrize("name", ["01_pool.py", "my.pool.py"])
def test_a_process_pool_works_in_a_file_of_any_name(faults, name):
    (faults.directory / "01_pool.py").rename(faults.directory / name)
    faults.edit("pool.yaml", "01_pool.py", name)
    assert get_estimates(faults, "pool") == [5, 5, 5]


def test_warnings_nan_and_text_are_counted(faults):
    output = run(faults, "warning")
    rows, [summary] = faults.load(), faults.load("summary").to_dict("records")
    warned, missing = rows["warning"].notna().sum(), rows["r_hat"].isna().sum()
    diverged = (rows["state"] == "diverged").sum()
    assert (summary["warned"], summary["r_hat_missing"]) == (warned, missing)
    assert abs(warned - 308.5) < 4 * 14.6  # Binomial(1000, P(Z > 0.5))
    for text in (f"{warned} × UserWarning", f"in {missing} replicates", f"{diverged} × 'diverged'"):
        assert text in output
    tables = "".join(path.read_text() for path in faults.directory.glob("results/warning/*.md"))
    assert all(str(text) in tables for text in (warned, missing, diverged, "did not converge"))


def test_a_nan_true_value_is_the_truths_failure(faults):
    run(faults, "nan_true_value")
    [summary] = faults.load("summary").to_dict("records")
    assert summary["truth_failed"] == (faults.load()["status"] == "truth_error").sum() > 100
    assert abs(summary["coverage"] - 0.95) < 4 * summary["coverage_mcse"] and not summary["failed"]


def test_limits_of_shape_one_are_accepted(faults):
    run(faults, "array_limits")
    assert faults.load()["status"].tolist() == ["ok"] * 3


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [
        ("level_ignored", 2, "the method 'z' returns sets but has no parameter `level`"),
        ("masked", 1, "3 × ValueError: the estimate is NaN"),
        ("yaml_no", 2, "methods.z.correct: should be true or false"),
        ("score_typo", 1, "the set 'intervall', but the method's sets are 'interval'"),
    ],
)
def test_an_error_names_its_cause(faults, name, status, message):
    output = run(faults, name, status=status)
    assert message in output and "Traceback" not in output


def test_a_broken_figure_costs_nothing_else(faults):
    assert "'custom' could not be rendered" in run(faults, "mathtext", status=1)
    assert len(faults.load("summary")) == 1
    assert (faults.directory / "figures/mathtext/coverage.png").exists()


def test_many_cells_are_planned_with_a_linear_number_of_cache_lookups(faults):
    class CountingCache(BlockCache):
        lookup_count = 0

        def get_state(self, cell):
            self.lookup_count += 1
            return super().get_state(cell)

    cells = StudyFiles([faults.directory / "many_cells.yaml"]).build_study("many_cells", {}).cells
    cache = CountingCache(CachePolicy(faults.directory, time.time_ns()))
    cells = [copy.replace(cell, replicates=360) for cell in cells]  # 1,000 hours at 1 s each
    jobs = plan_jobs(find_missing(cells, cache), cache, JobSizePolicy(100, 60, 600))
    assert len(cells) == 10_000 and cache.lookup_count <= 3 * len(cells)
    assert sum(len(job.tasks) for job in jobs) <= 20_000
