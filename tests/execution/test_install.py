"""The package works outside the checkout. Its dependencies are borrowed, so nothing is fetched."""

import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def run_command(*words, cwd):
    process = subprocess.run(list(map(str, words)), cwd=cwd, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def build_wheel(directory):
    run_command(
        sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", directory, cwd=ROOT
    )
    [path] = directory.glob("*.whl")
    assert "credcov/studies/ebdnn/kinds.toml" in zipfile.ZipFile(path).namelist()
    return path


def get_git_url(directory):
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("needs a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [build_wheel, get_git_url])
def test_init_then_run_from_an_installation(source, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    environment = tmp_path / "my env"
    python, credcov = environment / "bin/python", environment / "bin/credcov"
    run_command(sys.executable, "-m", "venv", "--without-pip", environment, cwd=tmp_path)
    [packages] = environment.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    run_command(python, "-m", "pip", "install", "-I", *offline, source(tmp_path), cwd=tmp_path)
    installed = set(packages.rglob("*"))
    for path in installed:
        path.chmod(path.stat().st_mode & ~0o222)

    assert str(packages) in run_command(
        python, "-c", "import credcov; print(credcov)", cwd=tmp_path
    )
    run_command(credcov, "init", "demo", cwd=tmp_path)
    study = tmp_path / "demo/study.yaml"
    study.write_text(study.read_text().replace("2000", "20").replace("10, 30, 100", "10"))
    run_command(credcov, "run", "study.yaml", cwd=study.parent)
    assert "bootstrap" in (tmp_path / "demo/results/report.html").read_text()
    assert "py_coverage" in run_command(
        credcov, "run", "--dry-run", "--only", "py_coverage", cwd=tmp_path
    )
    assert all("__pycache__" in path.parts for path in set(packages.rglob("*")) - installed)
