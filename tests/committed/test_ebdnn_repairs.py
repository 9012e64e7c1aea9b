"""The committed `ebdnn_repairs` against its theory and the claims in the manual."""

import numpy as np
import pytest

pytestmark = pytest.mark.acceptance


@pytest.fixture
def coverage(committed_summary):
    rows = committed_summary("ebdnn_repairs")
    assert not rows["failed"].any()
    return rows[rows["set"] == "l2"].pivot(
        index=["truth", "n"], columns="method", values="coverage"
    )


def test_each_repair_raises_the_coverage_but_not_to_the_level(coverage):
    assert (coverage["published"] == 0).all()
    assert coverage["Gram-Schmidt"].between(0.03, 0.75).all()
    longer = coverage.dropna()
    assert (longer["Gram-Schmidt and 70 epochs"] > longer["Gram-Schmidt"]).all()
    assert longer["Gram-Schmidt and 70 epochs"].mean() < 0.9


def test_the_rivals_miss_f2(coverage):
    rivals = coverage.loc["f2", ["bootstrap of 20 networks", "ensemble of 20 networks"]]
    assert rivals.max(axis=None) < 0.4


def test_the_squared_error_is_the_squared_span_distance_plus_the_variance(committed_summary):
    rows = committed_summary("ebdnn_repairs").query("set == 'l2' and method == 'Gram-Schmidt'")
    rows = rows[rows["n"] >= 5000]
    actual, squared_bias = (
        rows[f"{name}_mean"] ** 2 + rows[f"{name}_sd"] ** 2 for name in ("error", "span_distance")
    )
    expected = squared_bias + rows["rank_mean"] / (rows["n"] / 2)
    standard_error = 2 * rows["error_mean"] * rows["error_mean_mcse"]
    assert len(rows) == 4
    assert (np.abs(actual - expected) < 4 * standard_error).all()
