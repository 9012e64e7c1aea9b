import os

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

from credcov import Ball, InputError, Interval, PValue, plugin, simulate
from credcov.simulation.sampling import get_chunk

N = 4000  # gives chunks of 65 replicates


@plugin(vectorized=True)
def draw_normal(rng, n, size):
    means = rng.normal(size=size)
    return rng.normal(means[:, None], 1, (size, n)), means


def fit_z(data, level):
    mean, half_width = data.mean(axis=-1), stats.norm.isf((1 - level) / 2) / np.sqrt(data.shape[-1])
    if np.any(mean > 2):
        raise ValueError("the mean is above 2")
    return {"z": Interval(mean - half_width, mean + half_width, estimate=mean), "high": mean > 0}


fit_z_vectorized = plugin(vectorized=True)(lambda data, level: fit_z(data, level))


@plugin(vectorized=True)
def fit_randomly(data, rng):
    return Interval(data[:, 0], data[:, 0] + rng.random(len(data)) + np.random.random(len(data)))


def run(method, truth=draw_normal, **keys):
    return simulate({"t": truth}, {"m": method}, **{"n": N, "replicates": 300} | keys)


@pytest.mark.parametrize("truth", [draw_normal, lambda rng, n: (rng.normal(1.98, 1, n), 1.98)])
def test_a_vectorised_method_equals_the_scalar_one_failures_included(truth):
    scalar, vectorized = (run(f, truth).replicates() for f in (fit_z, fit_z_vectorized))
    assert set(scalar["status"]) == {"ok", "error"}
    assert_frame_equal(vectorized.drop(columns="failure"), scalar.drop(columns="failure"))


def test_coverage_matches_the_closed_form():
    method = plugin(vectorized=True)(lambda data: Interval(data.min(axis=1), data.max(axis=1)))
    row = run(method, n=4, replicates=200_000).summary.iloc[0]
    assert abs(row["coverage"] - (1 - 2 / 2**4)) < 4 * row["coverage_mcse"]


@pytest.mark.slow
def test_rows_depend_on_neither_cores_nor_blocks_nor_the_number_of_replicates():
    whole = run(fit_randomly).replicates()
    assert whole["lower"].is_unique and whole["size"].is_unique
    assert_frame_equal(run(fit_randomly, replicates=70).replicates(), whole[:70], check_exact=True)
    in_blocks = run({"function": fit_randomly, "block_size": 47}, cores=2)
    assert_frame_equal(in_blocks.replicates(), whole, check_exact=True)


def test_one_replicate_can_be_drawn_and_rerun():
    result = run(fit_z_vectorized)
    row = result.replicates().iloc[100]
    draw = result.draw("t", N, 100)
    assert (draw.data.mean(), draw.true_value) == (row["estimate"], row["true_value"])
    assert result.rerun("t", N, "m", 100)["z"].lower == row["lower"]


def test_a_shared_array_whose_length_equals_the_chunk_size_is_not_split():
    size = len(get_chunk(120_000, 0))
    beta = np.arange(size, dtype=float)

    @plugin(vectorized=True)
    def draw(rng, n, size):
        return {"y": beta + rng.random((size, len(beta))), "beta": beta}, {"beta": beta}

    def fit(data):
        assert data["beta"].shape == beta.shape
        return {"beta": {"box": Interval(data["y"] - 1, data["y"]), "test": PValue(data["y"] % 1)}}

    scalar = run(fit, draw, n=120_000, replicates=5)
    vectorized = run(plugin(vectorized=True)(lambda data: fit(data)), draw, n=120_000, replicates=5)
    assert size == 2 and scalar.summary["coverage"].dropna().tolist() == [1, 1, 1]
    assert_frame_equal(vectorized.replicates(), scalar.replicates())


def test_balls_scores_and_nan_true_values_work_on_a_vectorised_call():
    @plugin(vectorized=True)
    def draw(rng, n, size):
        data = rng.normal(size=(size, n))
        return data, np.where(data[:, :2] > 2, np.nan, 0.0)

    def fit(data):
        return Ball(data[..., :2], np.abs(data[..., 2]))

    def score(result, true_value, data):
        return {"third": data[2]}

    methods = (fit, plugin(vectorized=True)(lambda data: fit(data)))
    scalar, vectorized = (run(method, draw, score=score).replicates() for method in methods)
    assert set(scalar["status"]) == {"ok", "truth_error"}
    assert_frame_equal(vectorized, scalar)


@pytest.mark.slow
def test_a_crash_in_a_vectorised_call_costs_one_replicate():
    crashing_value = run(fit_z).draw("t", 40_000, 9).data[0]

    @plugin(vectorized=True)
    def fit(data):
        if crashing_value in data[:, 0]:
            os.abort()
        return Interval(data[:, 0], data[:, 0])

    rows = run(fit, n=40_000, replicates=20, timeout=60).replicates()
    assert rows.query("status != 'ok'")[["replicate", "status"]].to_numpy().tolist() == [
        [9, "crash"]
    ]


def test_a_result_without_the_leading_axis_is_an_error():
    method = plugin(vectorized=True)(lambda data: Interval(data.min(axis=0), data.max(axis=0)))
    with pytest.raises(InputError, match=r"has the shape \(4000,\), but size=1"):
        run(method, replicates=5)


def test_limits_that_pool_the_replicates_are_an_error():
    method = plugin(vectorized=True)(lambda data: Interval(data.min(), data.max()))
    with pytest.raises(InputError, match=r"`lower` of 'interval' has the shape \(\)"):
        run(method, replicates=5)
