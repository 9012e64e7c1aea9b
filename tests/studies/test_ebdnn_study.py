"""The published method in a user's study: its GPU back end, run on the CPU, and its report."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import credcov
from credcov.api.simulation import compute_study
from credcov.config.study_file import StudyFiles
from credcov.core.errors import InputError, Unavailable
from credcov.ebdnn.gpu.fitting import CPU_OVERRIDE_VARIABLE
from credcov.report.result import StudyResult
from credcov.simulation.store import BlockStore
from credcov.studies.ebdnn import gpu
from credcov.studies.ebdnn.comparison import build_comparison_table
from credcov.studies.ebdnn.methods import fit_published
from credcov.studies.ebdnn.report import report_coverage
from credcov.studies.registry import load_built_in_kinds

STUDY_YAML = """
studies:
  s:
    truths:
      first: {kind: cosine_series, phase_power: 1}
      mine: {function: "mine.py:parabola"}
    methods:
      published: {kind: ebdnn_published}
    n: [1000]
    replicates: 6
"""
TRUTH_SOURCE = """
import numpy as np

def parabola(rng, n):
    x = rng.random(n)
    return (x, x**2 + rng.standard_normal(n)), np.square
"""


def write_study(directory, text=STUDY_YAML):
    (directory / "mine.py").write_text(TRUTH_SOURCE)
    (directory / "study.yaml").write_text(text)
    return directory / "study.yaml"


def run_on_gpu(directory, **environment):
    command = [Path(sys.executable).with_name("credcov"), "run", write_study(directory)]
    command += ["--cores", "1", "--config", "device=gpu"]
    options = {"cwd": directory, "env": os.environ | environment, "text": True}
    return subprocess.run(command, capture_output=True, **options)


def load_study(path):
    return StudyFiles([path]).build_studies(load_built_in_kinds())[0]


def draw_parabola(rng, n):
    x = rng.random(n)
    return (x, x**2 + rng.standard_normal(n)), np.square


def simulate_study(truth_settings=None, method_settings=None, replicates=6):
    first = {"kind": "cosine_series"} | (truth_settings or {})
    method = {"kind": "ebdnn_published"} | (method_settings or {})
    truths = {"first": first, "mine": draw_parabola}
    return credcov.simulate(
        truths=truths, methods={"published": method}, n=[1000], replicates=replicates, cores=1
    )


@pytest.fixture(scope="module")
def study():
    return simulate_study()


@pytest.mark.slow
def test_the_gpu_gives_the_balls_of_the_cpu_and_is_recorded(tmp_path):
    process = run_on_gpu(tmp_path, **{CPU_OVERRIDE_VARIABLE: "1"})
    assert process.returncode == 0, process.stderr
    assert '"device": "gpu"' in (tmp_path / "results/s/provenance.json").read_text()
    actual = pd.read_parquet(tmp_path / "results/s/replicates.parquet")[["size", "error"]]
    on_cpu = compute_study(load_study(tmp_path / "study.yaml"), store := BlockStore(), core_count=1)
    expected = StudyResult(on_cpu, store).replicates(["size", "error"])
    assert len(actual) == 2 * 6 * 6
    np.testing.assert_allclose(actual, expected, rtol=1e-3)


@pytest.mark.slow
@pytest.mark.skipif(jax.default_backend() != "cpu", reason="this machine has a GPU")
def test_an_absent_gpu_is_a_clear_error(tmp_path):
    process = run_on_gpu(tmp_path)
    assert process.returncode
    assert "device=gpu, but JAX finds no GPU" in process.stderr
    assert "Traceback" not in process.stderr
    assert not (tmp_path / "results/s").exists()


def test_absent_jax_is_a_clear_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(Unavailable, match=r"needs JAX.*gpu extra"):
        gpu.fit_published_batch([], [], 0.95)


def test_a_device_fault_is_unavailable_and_fails_no_replicate(monkeypatch):
    def raise_exhausted(*arguments):
        raise ValueError("RESOURCE_EXHAUSTED")

    monkeypatch.setenv(CPU_OVERRIDE_VARIABLE, "1")
    monkeypatch.setattr(jax, "device_put", raise_exhausted)
    with pytest.raises(Unavailable, match=r"RESOURCE_EXHAUSTED.*--resources gpu=1"):
        gpu.fit_published_batch([([0, 1], [0, 1])], [np.random.default_rng(0)], 0.95)


def test_inflation_multiplies_the_radius(study):
    sets = study.rerun("first", 1000, "published")
    for norm in ("l2", "sup"):
        radii = [sets[norm + suffix].radius for suffix in ("", "_sqrt_log", "_log")]
        assert np.divide(radii, radii[0]) == pytest.approx([1, 2.6283, 6.9078], rel=1e-4)
    assert sets["l2"].radius < sets["sup"].radius


@pytest.mark.parametrize(("x", "y"), [(2, 0), (-1, 0), (np.nan, 0), (1, np.nan)])
def test_data_that_the_balls_cannot_measure_are_rejected(x, y):
    with pytest.raises(ValueError, match=r"every x in \[0, 1\] and every y finite"):
        fit_published(([0, 0.5, x], [0, 1, y]), np.random.default_rng(0), 0.95)


def test_a_huge_network_is_rejected_before_any_job(tmp_path):
    text = STUDY_YAML.replace("ebdnn_published", "ebdnn_published, basis_size: 5000")
    with pytest.raises(InputError, match=r"study\.yaml.*published.*smaller basis_size"):
        load_study(write_study(tmp_path, text))


def test_each_table_shows_its_own_measure(study):
    items = report_coverage(study, figure_n=[100])
    cells = study.summary.set_index(["truth", "set"]).loc["mine"]
    for number, (name, column) in {
        1: ("l2", "error_mean"),
        3: ("l2", "size_mean"),
        4: ("sup", "size_mean"),
        5: ("sup", "error_mean"),
    }.items():
        label, text = items[f"table_6_{number}"].rows[1]
        assert (label, text.split()[0]) == ("mine", f"{1000 * cells.loc[name, column]:.2f}")
    for number, norm in {2: "l2", 6: "sup"}.items():
        actual = [float(row[-1].split()[0]) for row in items[f"table_6_{number}"].rows[3:]]
        expected = cells.loc[[norm, f"{norm}_sqrt_log", f"{norm}_log"], "coverage"]
        assert actual == pytest.approx(expected.tolist(), abs=5e-4)
    assert [len(items[stem].axes) for stem in ("figure_6_3", "figure_6_4")] == [2, 2]


@pytest.mark.parametrize(("z", "verdict"), [(2.9, ""), (-3.1, "differs")])
def test_a_mean_is_marked_beyond_three_combined_errors(study, z, verdict):
    published_mean, published_error = 0.21333, 0.11606 / 1000**0.5  # Table 6.1: f1, n = 1000
    mean = published_mean + z * np.hypot(published_error, 0.002)
    summary = study.summary.assign(error_mean=mean, error_mean_mcse=0.002)
    rows = build_comparison_table(study, summary)["published_and_reproduced"].rows
    assert [row[1] for row in rows] == ["first"] * 10  # matched by its settings, not its label
    assert (rows[0][0], *rows[0][-2:]) == ("6.1", str(z), verdict)


@pytest.mark.parametrize(
    ("truth_settings", "method_settings"),
    [({"noise_sd": 2}, {}), ({}, {"epochs": 8}), ({}, {"orthonormal": True})],
)
def test_other_settings_are_not_compared_with_the_thesis(truth_settings, method_settings):
    other = simulate_study(truth_settings, method_settings, replicates=2)
    assert build_comparison_table(other, other.summary) == {}
