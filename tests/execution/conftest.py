import shutil
import signal
import subprocess
import sys
import textwrap
import time
from collections import Counter
from pathlib import Path

import pytest

import credcov

# A test runner in the background ignores Ctrl-C, and its children would too.
signal.signal(signal.SIGINT, signal.default_int_handler)

HERE = Path(__file__).parent
CREDCOV = str(Path(sys.executable).with_name("credcov"))
# The functions log each distinct call in calls.log, which shows what a run really computed.
SOURCE = """
import os, time
import numpy as np
from credcov import Interval

def log_call(name, data):
    with open("calls.log", "a") as log:
        log.write(f"{name}:{data[0]}\\n")

def draw_normal(rng, n, mean=0):
    return rng.normal(mean, 1, n), mean

def fit_z(data, z=1.96):
    log_call(f"z {z} {len(data)}", data)
    half_width = z / np.sqrt(len(data))
    return Interval(data.mean() - half_width, data.mean() + half_width, estimate=data.mean())

def block_until_released(data, z=2):
    '''Wait in any extreme replicate while the file `hold` exists, but never hang the tests.'''
    deadline = time.monotonic() + 120
    while data[0] > 2 and os.access("hold", os.F_OK) and time.monotonic() < deadline:
        log_call("waiting", data)
        time.sleep(0.1)
    time.sleep(0.02)
    return fit_z(data, z)
"""


class Project:
    """A user's directory."""

    def __init__(self, directory):
        self.directory = directory

    def write(self, name, text):
        (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
        (self.directory / name).write_text(textwrap.dedent(text))

    def read(self, name):
        return (self.directory / name).read_text()

    def extend(self, text):
        self.write("mine.py", self.read("mine.py") + textwrap.dedent(text))

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new))

    def write_study(self, *methods, replicates=50, n="[10]", keys=(), name="s", file="study.yaml"):
        lines = [
            "studies:",
            f"  {name}:",
            "    truths: {normal: {function: 'mine.py:draw_normal'}}",
            f"    n: {n}",
            f"    replicates: {replicates}",
            *(f"    {key}" for key in keys),
            "    methods:",
            *(f"      {method}" for method in methods or ["z: {function: 'mine.py:fit_z'}"]),
        ]
        self.write(file, "\n".join(lines) + "\n")

    def start(self, *words, prefix=()):
        return subprocess.Popen(
            [*prefix, CREDCOV, *words],
            cwd=self.directory,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            process_group=0,
        )

    def start_and_block(self, *words):
        """Start a run, and return once `block_until_released` waits."""
        self.write("hold", "")
        process = self.start("run", "study.yaml", "--cores", "1", *words)
        while "waiting" not in self.calls:
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.05)
        return process

    def call(self, *words, status=0, prefix=()):
        with self.start(*words, prefix=prefix) as process:
            output = process.communicate()[0]
        assert process.returncode == status, output
        return output

    def run(self, *words, status=0, file="study.yaml"):
        self.write("calls.log", "")
        return self.call("run", file, *words, status=status)

    @property
    def calls(self):
        """The number of distinct data sets by name, since a cell's first replicate runs twice."""
        log = self.directory / "calls.log"
        lines = set(log.read_text().splitlines() if log.exists() else [])
        return Counter(line.partition(":")[0] for line in lines)

    def load(self, table="replicates", directory=".", study=None):
        return credcov.load(self.directory / directory, study, table)

    def get_stamps(self, pattern):
        paths = filter(Path.is_file, self.directory.glob(pattern))
        return {path: path.stat().st_mtime_ns for path in paths}


@pytest.fixture
def project(tmp_path):
    """A directory with mine.py and study.yaml."""
    project = Project(tmp_path / "project")
    project.write("mine.py", SOURCE)
    project.write_study()
    return project


@pytest.fixture
def faults(tmp_path):
    """A copy of the studies in faults/, each of which has one fault."""
    return Project(shutil.copytree(HERE / "faults", tmp_path / "faults"))
