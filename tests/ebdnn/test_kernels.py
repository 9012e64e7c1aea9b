"""The compiled code's cache, and its use outside the package."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from credcov import ebdnn

PACKAGE_DIRECTORY = Path(ebdnn.__file__).parent
TRAINER_FILES = sorted(
    {*PACKAGE_DIRECTORY.rglob("*.py")} - {*PACKAGE_DIRECTORY.glob("calibrated/*.py")}
)
PROBE_SOURCE = """
import numpy as np
from kernels.compiling import compile_entry_point
from kernels.vectors import broadcast, store

@compile_entry_point
def fill(out):
    store(out, 0, 0, broadcast(2) + broadcast(3))

out = np.zeros((1, 64), np.float32)
fill(out)
print(int(out.sum()), "cached" if fill.stats.cache_hits else "compiled")
"""
NARROW_FEATURES, WIDE_FEATURES = "", "+avx512f,-avx"  # vectors of 16 and 32 lanes, on any processor


@pytest.fixture
def run_probe(tmp_path):
    """Fill one vector with 2 + 3 in a new process, on a processor with the given features."""

    def run(features):
        processor = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
        environment = os.environ | processor | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", tmp_path / "probe.py"]
        return subprocess.check_output(command, env=environment, text=True).strip()

    shutil.copytree(
        PACKAGE_DIRECTORY / "kernels", tmp_path / "kernels", ignore=lambda *_: ["__pycache__"]
    )
    (tmp_path / "probe.py").write_text(PROBE_SOURCE)
    return run


@pytest.mark.slow
def test_different_processors_share_a_cache_but_not_their_code(run_probe):
    actual = [
        run_probe(features)
        for features in (NARROW_FEATURES, WIDE_FEATURES, NARROW_FEATURES, WIDE_FEATURES)
    ]
    assert actual == ["80 compiled", "160 compiled", "80 cached", "160 cached"]


@pytest.mark.slow
def test_editing_a_callee_in_another_file_invalidates_the_cache(run_probe, tmp_path):
    assert run_probe(NARROW_FEATURES) == "80 compiled"
    vectors = tmp_path / "kernels/vectors.py"
    vectors.write_text(vectors.read_text().replace('operator.add, "fadd"', 'operator.add, "fmul"'))
    assert run_probe(NARROW_FEATURES) == "96 compiled"


@pytest.mark.parametrize("path", TRAINER_FILES, ids=lambda path: path.stem)
def test_the_trainer_needs_only_what_a_gpu_host_has(path):
    imported = set()
    for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 12))):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module)
    packages = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names
    assert packages <= {"numpy", "scipy", "numba", "llvmlite", "jax"}
