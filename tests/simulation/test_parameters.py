"""Several parameters per study, against the closed forms of the normal linear model."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from credcov import InputError, Interval, PValue, simulate

N, REPLICATES, LEVEL, SIGMA = 32, 4000, 0.9, 2.0
BETA = np.array([1.0, -2.0, 0.0, 0.5, 3.0])
DF = N - len(BETA)
# Orthogonal columns, so that the joint coverage is a one-dimensional integral.
COLUMN_NORMS = np.arange(1.0, 6.0)
X = np.linalg.qr(np.random.default_rng(0).normal(size=(N, 5)))[0] * COLUMN_NORMS
T_QUANTILE = stats.t.ppf((1 + LEVEL) / 2, DF)
CHI2_QUANTILES = stats.chi2.ppf([(1 + LEVEL) / 2, (1 - LEVEL) / 2], DF)


def draw_regression(rng, n):
    return X @ BETA + rng.normal(0, SIGMA, n), {"beta": BETA, "variance": SIGMA**2}


def fit_ols(data):
    beta = X.T @ data / COLUMN_NORMS**2
    variance = np.sum((data - X @ beta) ** 2) / DF
    se = np.sqrt(variance) / COLUMN_NORMS
    return {
        "beta": Interval(beta - T_QUANTILE * se, beta + T_QUANTILE * se, estimate=beta, se=se),
        "variance": {"exact": Interval(*DF * variance / CHI2_QUANTILES, estimate=variance)},
    }


def run(method, truth=draw_regression, replicates=3):
    return simulate({"t": truth}, {"m": method}, n=N, replicates=replicates, level=LEVEL)


@pytest.fixture(scope="module")
def summary():
    return run(fit_ols, replicates=REPLICATES).summary.set_index(["parameter", "set"])


def assert_within_error(row, measure, expected):
    assert abs(row[measure] - expected) < 4 * row[f"{measure}_mcse"], measure


@pytest.mark.parametrize("index", range(5))
def test_each_coefficient_gets_every_measure(summary, index):
    row, se = summary.loc[f"beta[{index}]", "interval"], SIGMA / COLUMN_NORMS[index]
    expected = {
        "coverage": LEVEL,
        "bias_eliminated_coverage": LEVEL,
        "inflation": 1,
        "bias": 0,
        "empirical_se": se,
        "model_se": se,
        "mse": se**2,
        "miss_below": (1 - LEVEL) / 2,
        "size_mean": 2 * T_QUANTILE * se * stats.chi.mean(DF) / np.sqrt(DF),
        "error_mean": se * np.sqrt(2 / np.pi),
    }
    for measure, value in expected.items():
        assert_within_error(row, measure, value)


def test_the_variance_and_the_joint_coverage(summary):
    assert len(summary) == 7
    row = summary.loc["variance", "exact"]
    for measure, value in {"coverage": LEVEL, "bias": 0, "mse": 2 * SIGMA**4 / DF}.items():
        assert_within_error(row, measure, value)
    scale = stats.chi(DF, scale=DF**-0.5)
    expected = scale.expect(lambda s: (2 * stats.norm.cdf(T_QUANTILE * s) - 1) ** 5)
    assert_within_error(summary.loc["beta", "joint"], "coverage", expected)


def test_elements_of_a_bare_matrix_are_named_by_index_and_fail_separately():
    lower = np.array([[0.0, np.nan], [2.0, 9.0]])
    result = run(lambda data: Interval(lower, lower + 1), lambda rng, n: (None, [[0, 1], [2, 3]]))
    summary = result.summary.fillna({"parameter": ""}).set_index("parameter")
    assert summary["coverage"].to_dict() == {"[0,0]": 1, "[0,1]": 0, "[1,0]": 1, "[1,1]": 0, "": 0}
    assert summary["failed"].tolist() == [0, 3, 0, 0, 3] and summary.loc["", "set"] == "joint"


def test_p_values_and_point_estimates_go_under_a_parameters_name():
    p_values = [0.01, 0.5, 0.01, 0.5, 0.5]
    summary = run(lambda data: {"beta": PValue(p_values, null=0), "variance": 5.0}).summary
    assert summary["rejection_rate"].tolist()[:5] == [1, 0, 1, 0, 0]
    assert summary["rejection_type"].tolist()[1:3] == ["power", "type I error"]
    assert summary.set_index("parameter").loc["variance", "bias"] == 1


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ({"betas": Interval(BETA, BETA)}, "'betas', but the true value has the names 'beta', 'var"),
        (Interval(0, 1), "'interval', but the true value has the names 'beta', 'variance'"),
        ({"sigma": {"wald": Interval(0, 1)}}, "'sigma', but the true value has the names 'beta'"),
        ({"beta": Interval(BETA[:4], BETA[:4])}, r"shape \(4,\), but .* has the shape \(5,\)"),
        ({"beta": Interval(0, 1)}, r"shape \(\), but the true value has the shape \(5,\)"),
        ({"variance": Interval(BETA, BETA)}, r"shape \(5,\), but .* has the shape \(\)"),
        ({"variance": np.array([0, 1])}, r"estimate of 'variance' .* as Interval\(lower, upper"),
    ],
)
def test_a_mismatch_gives_both_names_or_shapes(result, message):
    with pytest.raises(InputError, match=message):
        run(lambda data: result)


def test_series_are_matched_by_label():
    true_value = pd.Series({"a": 1.0, "b": 5.0, "c": 0.0})
    rotated = true_value[["b", "c", "a"]]

    def draw(rng, n):
        return rng.random(), {"beta": true_value, "gamma": true_value}

    sets = {"wald": Interval(rotated - 1, rotated + 1, rotated), "test": PValue(rotated / 5, 0)}
    summary = run(lambda data: {"beta": sets, "gamma": rotated}, draw, 2).summary
    assert set(summary["coverage"].dropna()) == {1} and set(summary["bias"].dropna()) == {0}
    assert summary["rejection_rate"].dropna().tolist() == [0, 0, 1]
    renamed = rotated.rename({"a": "intercept"})
    with pytest.raises(InputError, match=r"\['b', 'c', 'intercept'\], but .* \['a', 'b', 'c'\]"):
        run(lambda data: {"beta": Interval(renamed, renamed)}, draw, 2)


def test_data_that_are_not_in_one_tuple_are_reported(capsys):
    run(lambda data: Interval(0, 1), lambda rng, n: (rng.random(n), rng.random(n), 0.0), 2)
    assert "((x, y), true_value)" in capsys.readouterr().err


def test_a_true_value_that_the_truth_overwrites_is_scored_as_it_was():
    buffer = np.zeros(2)

    def draw(rng, n):
        buffer[:] = rng.random(2)
        return buffer, buffer

    assert set(run(lambda data: Interval(data, data), draw, 50).summary["coverage"]) == {1}


def test_a_misshapen_interval_fails_the_joint_set_alone_in_its_block_too():
    def fit(data):
        length = 4 if data[0] > threshold else 5
        return {"beta": Interval(np.full(length, -9), np.full(length, 9))}

    first_values = run(lambda data: {"variance": data[0]}, replicates=40).replicates()["estimate"]
    threshold = first_values[0] - 1e-9  # replicate 0 is a block of its own
    rows = run(fit, replicates=40).replicates()
    for _, group in rows.groupby(["parameter", "set"]):
        assert group["failure"].str.contains("shape", na=False).tolist() == list(
            first_values > threshold
        )
    assert set(rows["set"]) == {"interval", "joint"}
