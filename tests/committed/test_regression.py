"""The committed studies of the calibrated EBDNN against the thesis and the manual."""

import numpy as np
import pytest

PUBLISHED = {  # Franssen (2023), chapter 6: the L2 error and the plain radius
    ("f1", 1000): (0.21333, 0.10191),
    ("f1", 5000): (0.12036, 0.05227),
    ("f1", 10_000): (0.09684, 0.03845),
    ("f1", 50_000): (0.04894, 0.01947),
    ("f2", 1000): (0.22120, 0.09126),
    ("f2", 5000): (0.14004, 0.04961),
    ("f2", 10_000): (0.10882, 0.03746),
    ("f2", 50_000): (0.07574, 0.01969),
}
KNOWN_MISSES = {("small step", 200, "band")}


@pytest.fixture
def select_cells(committed_summary):
    def select(study, method="calibrated", name="l2"):
        rows = committed_summary(f"ebdnn_{study}")
        is_selected = rows["method"].str.startswith(method) & (rows["set"] == name)
        return rows[is_selected].set_index(["truth", "n"])

    return select


@pytest.mark.parametrize(
    "study", ["calibrated", "calibrated_series", "calibrated_shapes", "held_out", "jumps", "noise"]
)
@pytest.mark.parametrize("name", ["l2", "band"])
def test_the_sets_cover_except_where_the_manual_says(select_cells, study, name):
    rows = select_cells(study, name=name)
    minimum = 0.95 - 3 * np.sqrt(0.95 * 0.05 / rows["replicates"])
    assert len(rows) >= 7 and not rows["failed"].any()
    assert (rows["withheld_mean"] < 0.2).all()
    assert {(*cell, name) for cell in rows.index[rows["coverage"] < minimum]} <= KNOWN_MISSES
    independent = rows.query("truth != 'seasonal'")
    assert study == "noise" or independent["prediction_coverage_mean"].between(0.93, 0.97).all()


def test_the_error_is_half_and_the_radius_a_third_of_the_inflated_published(select_cells):
    rows = select_cells("calibrated_series").loc[list(PUBLISHED)]
    error, radius = np.transpose(list(PUBLISHED.values()))
    assert np.mean(rows["error_mean"] / error) <= 1 / 2
    assert (rows["size_mean"] <= radius * np.log(rows.index.get_level_values("n")) / 3).all()


def test_the_error_matches_the_gaussian_process(select_cells):
    rows, baseline = select_cells("calibrated"), select_cells("calibrated", "Matérn 3/2")
    standard_error = np.hypot(rows["error_mean_mcse"], baseline["error_mean_mcse"])
    assert (rows["error_mean"] <= baseline["error_mean"] + 4 * standard_error).all()


@pytest.mark.parametrize(
    ("method", "truth"),
    [
        ("no undetected features", "HeaviSine"),
        ("no local features", "step"),
        ("constant noise", "chirp"),
        ("independent noise", "AR(0.7)"),
    ],
)
def test_each_part_raises_the_bands_coverage(select_cells, method, truth):
    full, ablated = (
        select_cells("ablation", name, "band").loc[truth, 400] for name in ("calibrated", method)
    )
    standard_error = np.hypot(full["coverage_mcse"], ablated["coverage_mcse"])
    assert full["coverage"] > ablated["coverage"] + 2 * standard_error
