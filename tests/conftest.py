import os
from pathlib import Path

import pytest
from hypothesis import settings

import credcov
from credcov.execution.process import COMPUTE_VARIABLES

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
os.environ.update(COMPUTE_VARIABLES)  # for the processes that run the tests in parallel
os.environ.setdefault("MPLBACKEND", "agg")
# Snakemake's Slurm plugin calls scontrol, which without a configuration asks DNS for one.
os.environ["SLURM_CONF"] = os.devnull

# The engine's tests, which compile nothing.
QUICK_DIRECTORIES = [
    Path(__file__).parent / name
    for name in ("config", "core", "execution", "io", "measures", "report", "simulation", "storage")
]


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "committed":
            item.add_marker(pytest.mark.acceptance)
        if item.path.parent in QUICK_DIRECTORIES and not item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.quick)


@pytest.fixture(scope="session")
def public_data():
    """Return the directory of public data sets; tests that use it are opt-in."""
    if "CREDCOV_DATA" not in os.environ:
        pytest.skip("set CREDCOV_DATA to the directory of public data sets")
    return Path(os.environ["CREDCOV_DATA"])


@pytest.fixture(scope="session")
def committed_summary():
    """Read a study's summary from results/, or from the directory that CREDCOV_RESULTS names."""
    directory = os.environ.get("CREDCOV_RESULTS") or Path(__file__).parents[1] / "results"
    return lambda study: credcov.load(directory, study)
