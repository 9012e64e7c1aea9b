"""What changes a cell's key, and what does not. Each key comes from a new process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite import binding as llvm

from credcov.core.environment import get_compile_cache_directory
from credcov.storage.fingerprints import compute_code_fingerprint
from credcov.storage.modules import FunctionReference

PRINT_KEY = """
from pathlib import Path
from credcov.config.study_file import StudyFiles
print(StudyFiles([Path("study.yaml")]).build_study("s", {}).cells[0].key)
"""
FILES = {
    "study.yaml": """
studies:
  s:
    truths: {t: {function: "mine.py:draw"}}
    methods: {m: {function: "mine.py:fit", depends_on: declared.txt}}
    n: 1
    replicates: 1
""",
    "declared.txt": "1",
    "mine.py": '''
"""A docstring."""
import os
import direct

def draw(rng, n):
    return rng.random(), 0.0  # a comment

def fit(data, scale=float(os.environ["SCALE"])):
    """Another docstring."""
    from local import extension
    return scale * data
''',
    "local/__init__.py": "",
    "local/extension.so": "machine code",
    "site-packages/direct.py": "",
    "site-packages/direct-1.0.dist-info/METADATA": (
        "Name: direct\nVersion: 1.0\nRequires-Dist: In_Direct>=1\n"
    ),
    "site-packages/direct-1.0.dist-info/RECORD": (
        "direct.py,sha256=aaa,0\ndirect-1.0.dist-info/INSTALLER,sha256=pip,3\n"
    ),
    "site-packages/in_direct-1.0.dist-info/METADATA": "Name: in-direct\nVersion: 1.0\n",
}


def compute_key(directory, name="", old="", new="", scale="1"):
    for path, text in FILES.items():
        assert path != name or old in text
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(text.replace(old, new) if path == name else text)
    search_path = os.pathsep.join([str(directory / "site-packages"), *sys.path])
    environment = os.environ | {"PYTHONPATH": search_path, "SCALE": scale}
    return subprocess.check_output(
        [sys.executable, "-Pc", PRINT_KEY], cwd=directory, env=environment
    )


@pytest.fixture(scope="module")
def original_key(tmp_path_factory):
    return compute_key(tmp_path_factory.mktemp("original"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "is_changed"),
    [
        (("mine.py", "# a comment", "# another\n\n"), False),
        (("mine.py", "docstring", "text"), False),
        (("site-packages/direct-1.0.dist-info/RECORD", "sha256=pip", "sha256=uv"), False),
        (("mine.py", "scale * data", "scale + data"), True),
        (("declared.txt", "1", "2"), True),
        (("", "", "", "2"), True),
        (("local/extension.so", "machine", "rebuilt"), True),
        (("site-packages/direct-1.0.dist-info/RECORD", "aaa", "bbb"), True),
        (("site-packages/in_direct-1.0.dist-info/METADATA", "1.0", "1.1"), True),
    ],
    ids=[
        *("comment", "docstring", "installer", "code", "declared file", "default argument"),
        *("rebuilt extension", "reinstalled package", "indirect dependency"),
    ],
)
def test_the_key_changes_exactly_when_results_could(original_key, tmp_path, edit, is_changed):
    assert (compute_key(tmp_path, *edit) != original_key) == is_changed


def test_a_fingerprint_has_the_mathematics_but_not_the_engine(tmp_path):
    (tmp_path / "mine.py").write_text("from credcov import Interval, interval\nimport jax")
    fingerprint = compute_code_fingerprint(FunctionReference("mine.py:fit", tmp_path))
    packages = {part for path in fingerprint.files for part in path.parts}
    assert "pitman_yor" in packages and not {"core", "simulation", "report"} & packages
    assert {"jax", "jaxlib", "numpy"} <= fingerprint.packages.keys()


def test_unlike_processors_compile_into_separate_directories(tmp_path, monkeypatch):
    def get_directory(has_avx512):
        features = llvm.FeatureMap({"avx512f": has_avx512})
        monkeypatch.setattr(llvm, "get_host_cpu_features", lambda: features)
        return get_compile_cache_directory.__wrapped__()

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    first, other, first_again = map(get_directory, (False, True, False))
    assert first == first_again != other and Path(first).parent == tmp_path
