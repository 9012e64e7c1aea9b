"""The committed `ebdnn_coverage` against a plain NumPy run of the same recipe."""

import math
from typing import NamedTuple

import pytest

pytestmark = pytest.mark.acceptance


class Run(NamedTuple):
    replicates: int
    error_mean: float
    error_sd: float
    size_mean: float
    size_sd: float
    coverage_sqrt_log: float
    coverage_log: float


REFERENCE_RUNS = {
    ("f1", 1000, "l2"): Run(1000, 0.2032, 0.06988, 0.1026, 0.005766, 0.894, 0.989),
    ("f1", 1000, "sup"): Run(1000, 0.4198, 0.1103, 0.1735, 0.01483, 0.761, 0.994),
    ("f1", 5000, "l2"): Run(400, 0.1205, 0.01055, 0.05244, 0.001945, 0.9775, 1),
    ("f1", 5000, "sup"): Run(400, 0.3318, 0.03523, 0.1057, 0.008636, 0.2975, 1),
    ("f1", 10_000, "l2"): Run(250, 0.09317, 0.009757, 0.03927, 0.001119, 0.968, 1),
    ("f1", 10_000, "sup"): Run(250, 0.3112, 0.03367, 0.08067, 0.003986, 0.028, 1),
    ("f1", 50_000, "l2"): Run(60, 0.04927, 0.005601, 0.01971, 0.0006463, 0.9833, 1),
    ("f1", 50_000, "sup"): Run(60, 0.2112, 0.03163, 0.04615, 0.002931, 0.01667, 1),
    ("f2", 1000, "l2"): Run(1000, 0.1867, 0.05558, 0.09456, 0.009055, 0.948, 0.987),
    ("f2", 1000, "sup"): Run(1000, 0.5561, 0.09999, 0.1515, 0.02183, 0.118, 0.991),
    ("f2", 5000, "l2"): Run(400, 0.137, 0.009945, 0.04923, 0.001464, 0.6975, 1),
    ("f2", 5000, "sup"): Run(400, 0.3806, 0.05639, 0.09044, 0.005492, 0.0525, 1),
    ("f2", 10_000, "l2"): Run(250, 0.1152, 0.01127, 0.03712, 0.001232, 0.504, 1),
    ("f2", 10_000, "sup"): Run(250, 0.2954, 0.05281, 0.07469, 0.00461, 0.12, 1),
    ("f2", 50_000, "l2"): Run(60, 0.07667, 0.005346, 0.01988, 0.0005307, 0, 1),
    ("f2", 50_000, "sup"): Run(60, 0.1757, 0.01353, 0.05053, 0.003504, 0.3667, 1),
}
parametrize_cells = pytest.mark.parametrize(("truth", "n", "norm"), REFERENCE_RUNS)


@pytest.fixture(scope="module")
def summary(committed_summary):
    return committed_summary("ebdnn_coverage").set_index(["truth", "n", "set"]).sort_index()


def test_the_run_is_complete(summary):
    assert len(summary) == 3 * len(REFERENCE_RUNS)
    assert (summary["replicates"] == 1000).all()
    assert not summary["failed"].any()


@parametrize_cells
@pytest.mark.parametrize("measure", ["error", "size"])
def test_mean_errors_and_radii(summary, truth, n, norm, measure):
    actual, expected = summary.loc[truth, n, norm], REFERENCE_RUNS[truth, n, norm]._asdict()
    variance = sum(run[f"{measure}_sd"] ** 2 / run["replicates"] for run in (actual, expected))
    assert abs(actual[f"{measure}_mean"] - expected[f"{measure}_mean"]) <= 4 * math.sqrt(variance)


@parametrize_cells
@pytest.mark.parametrize("inflation", ["sqrt_log", "log"])
def test_coverage_of_inflated_balls(summary, truth, n, norm, inflation):
    actual, expected = summary.loc[truth, n, f"{norm}_{inflation}"], REFERENCE_RUNS[truth, n, norm]
    coverage, expected_coverage = actual["coverage"], getattr(expected, f"coverage_{inflation}")
    count, expected_count = actual["replicates"], expected.replicates
    pooled = (coverage * count + expected_coverage * expected_count) / (count + expected_count)
    variance = pooled * (1 - pooled) * (1 / count + 1 / expected_count)
    assert abs(coverage - expected_coverage) <= 4 * math.sqrt(variance)


def test_the_finding(summary):
    coverage = summary["coverage"].unstack("set")
    assert coverage[["l2", "sup"]].max(axis=None) < 0.005
    assert coverage[["l2_log", "sup_log"]].min(axis=None) > 0.95
