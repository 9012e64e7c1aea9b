"""Verdicts and diagnoses from ranks."""

import numpy as np
import pytest
from scipy import stats

from credcov import Draws
from credcov.measures.calibration import build_calibration_table
from credcov.simulation.posterior import retain_draws, score_draws


def build_group(true_values, mean=0.0, sd=1.0, parameter="mu", truth="prior"):
    """Rank each of `true_values` among normal draws, as if it were a replicate."""
    rng = np.random.default_rng(0)
    draws = Draws(rng.normal(mean, sd, (99, len(true_values))))
    [row] = score_draws(retain_draws(draws, true_values), true_values, None, [], rng)
    columns = {name: column.astype(float) for name, column in row.outputs.items()}
    labels = {"truth": truth, "n": 1, "method": "normal", "parameter": parameter}
    return labels, columns | {"true_value": true_values}


@pytest.fixture
def true_values():
    return stats.norm.ppf((np.arange(400) + 0.5) / 400)


@pytest.mark.parametrize(
    ("mean", "sd", "expected"),
    [
        (0.4, 1, "biased up"),
        (20, 1, "biased up"),
        (-0.4, 1, "biased down"),
        (0, 0.6, "too narrow"),
        (0, 0.001, "too narrow"),
        (0, 1.6, "too wide"),
        (0, 100, "too wide"),
    ],
)
def test_diagnosis_names_the_error(true_values, mean, sd, expected):
    table = build_calibration_table([build_group(true_values), build_group(true_values, mean, sd)])
    assert table["verdict"].tolist() == ["no evidence of miscalibration", "miscalibrated"]
    assert table["diagnosis"].fillna("").tolist() == ["", expected]


def test_verdict_is_corrected_for_the_number_of_rows(true_values):
    groups = (build_group(true_values, mean) for mean in np.arange(0.05, 0.4, 0.01))
    group = next(group for group in groups if build_calibration_table([group])["p_value"][0] < 0.05)
    assert build_calibration_table([group])["verdict"][0] == "miscalibrated"
    table = build_calibration_table([group, *[build_group(true_values)] * 20])
    assert table["verdict"][0] == "no evidence of miscalibration"


def test_one_fixed_parameter_makes_the_truth_fixed(true_values):
    groups = [
        build_group(true_values),
        build_group(np.zeros(400), sd=0, parameter="structural_zero"),
        build_group(true_values, truth="fixed"),
        build_group(np.ones(400), parameter="tau", truth="fixed"),
    ]
    expected = ["random truth", "random truth", "fixed truth", "fixed truth"]
    assert build_calibration_table(groups)["question"].tolist() == expected


def test_failed_and_short_fits_are_counted(true_values):
    labels, columns = build_group(true_values)
    columns["thinned_draws"][:] = 99
    columns["thinned_draws"][:7] = 10
    for column in columns.values():
        column[-3:] = np.nan
    row = build_calibration_table([(labels, columns)]).iloc[0]
    assert row[["replicates", "ranks", "low_ess"]].tolist() == [400, 397, 7]


def test_own_output_named_rank_is_not_tested():
    assert build_calibration_table([({"truth": "a", "n": 1}, {"rank": np.ones(9)})]).empty
