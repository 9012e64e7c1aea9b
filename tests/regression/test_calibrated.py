"""The calibrated method on simulated and public data."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from credcov import InputError
from credcov.ebdnn.calibrated import fit_calibrated
from credcov.ebdnn.data import CosineSeries, generate_unit_points
from credcov.ebdnn.sampling import Sampling
from credcov.studies.networks import truths
from credcov.studies.networks.methods import fit_ebdnn

KINDS = ("simultaneous", "pointwise", "prediction")


def fit_data(x, y, **options):
    return fit_calibrated(x, y, rng=np.random.default_rng(0), **options)


def evaluate_surface(x):
    return 2 * np.sin(3 * x[:, 0]) * np.cos(4 * x[:, -1])


def draw_data(n, dimension=1, **noise):
    data = Sampling(dimension, **noise).draw(np.random.default_rng(1), n, evaluate_surface)
    return data.x, data.y


def compute_rms(values):
    return np.sqrt(np.mean(np.square(values)))


def is_inside(values, band):
    return (band[0] <= values) & (values <= band[1])


@pytest.mark.slow
def test_the_sets_cover_f1_and_the_ball_is_small():
    truth, points, results = CosineSeries(), generate_unit_points(1), []
    for rng in np.random.default_rng(2).spawn(40):
        data = Sampling().draw(rng, 1000, truth)
        fit = fit_calibrated(data.x, data.y, rng=rng)
        error, band = compute_rms(fit.predict(points) - truth(points)), fit.compute_band(points)
        results.append(
            [
                error,
                fit.compute_radius(),
                error <= fit.compute_radius(),
                is_inside(truth(points), band).all(),
            ]
        )
    error, radius, ball, band = np.mean(results, axis=0)
    assert min(ball, band) >= 0.95 - 2 * np.sqrt(0.95 * 0.05 / 40)
    assert error < 0.213 / 2 and radius < 0.704 / 3  # the thesis's error and log n radius


@pytest.mark.parametrize("dimension", [1, 2])
def test_units_and_the_order_of_rows_do_not_matter(dimension):
    x, y = draw_data(200, dimension)
    order, scale = np.argsort(-y), np.array([1e6, 1e-4])[:dimension]
    plain, other = fit_data(x, y), fit_data((x[order] + 7) * scale, 1e-5 * y[order] + 3)
    assert other.compute_radius() / 1e-5 == pytest.approx(plain.compute_radius(), rel=1e-4)
    for kind in KINDS:
        restored = (np.array(other.compute_band((x + 7) * scale, kind=kind)) - 3) / 1e-5
        np.testing.assert_allclose(restored, plain.compute_band(x, kind=kind), atol=1e-4)


def test_the_noise_level_and_the_prediction_intervals_follow_x():
    noise = {"noise_ratio": 8, "noise_df": 4}
    fit, sampling = fit_data(*draw_data(3000, **noise)), Sampling(**noise)
    points = np.array([[0.1], [0.5], [0.9]])
    np.testing.assert_allclose(
        fit.compute_noise_sd(points), sampling.compute_noise_sd(points), rtol=0.2
    )
    new = sampling.draw(np.random.default_rng(3), 30_000, evaluate_surface)
    covered = is_inside(new.y, fit.compute_band(new.x, kind="prediction"))
    for third in range(3):  # the fit has about 1000 rows in each
        assert covered[new.x[:, 0] * 3 // 1 == third].mean() == pytest.approx(0.95, abs=0.021)


def test_bands_are_nested_and_flare_beyond_the_data():
    x, y = draw_data(500)
    fit = fit_data(x, y)
    width = {kind: np.ptp(fit.compute_band(x, kind=kind), axis=0) for kind in KINDS}
    assert (width["pointwise"] < width["simultaneous"]).all()
    assert (np.ptp(fit.compute_band(x, 0.5), axis=0) < width["simultaneous"]).all()
    beyond = [[-0.05], [1.05], [1e9]]
    assert fit.is_outside(beyond).all() and not fit.is_outside(x).any()
    for kind in KINDS:
        assert (np.ptp(fit.compute_band(beyond, kind=kind), axis=0) > 4 * y.std()).all()


def test_a_band_is_wide_in_a_gap_and_in_an_empty_corner():
    x, y = draw_data(600)
    kept = np.abs(x[:, 0] - 0.5) > 0.2
    dense, gap = np.ptp(fit_data(x[kept], y[kept]).compute_band([[0.15], [0.5]]), axis=0)
    assert gap > 2 * dense
    close = np.hstack([x, x + np.random.default_rng(4).normal(0, 0.02, x.shape)])
    dense, corner = np.ptp(fit_data(close, y).compute_band([[0.5, 0.5], [0.1, 0.9]]), axis=0)
    assert corner > 2 * dense


@pytest.mark.slow
def test_inputs_that_do_not_matter_cost_little():
    (x, y), points = draw_data(1000, 10), generate_unit_points(10)
    fit = fit_data(x, y)
    assert compute_rms(fit.predict(points) - evaluate_surface(points)) < min(
        fit.compute_radius(points=points), 0.25
    )


@pytest.mark.slow
def test_quadratic_interactions_are_found():
    def evaluate_radial(x):
        return 3 * np.cos(6 * np.linalg.norm(x - 0.5, axis=1))

    points = generate_unit_points(4)
    for rng in np.random.default_rng(7).spawn(3):
        data = Sampling(4, noise_sd=0.5).draw(rng, 300, evaluate_radial)
        fit = fit_data(data.x, data.y)
        assert (
            compute_rms(fit.predict(points) - evaluate_radial(points)) < 0.6
        )  # an additive fit is 1.0 away


def test_a_run_of_zero_counts_is_not_taken_for_certainty():
    rng = np.random.default_rng(8)
    x = rng.random((300, 1))
    rate = np.exp(2 * np.sin(6 * x[:, 0]) - 1.5)
    assert is_inside(rate, fit_data(x, rng.poisson(rate)).compute_band(x)).all()


def test_a_pretrained_network_gives_least_squares_on_its_features():
    def compute_features(x):
        return np.column_stack([np.sin(7 * x), np.sin(x), x**2])

    x, y = draw_data(2000, noise_sd=0.1)
    design = np.column_stack([np.ones(len(x)), compute_features(x)])
    least_squares = design @ np.linalg.lstsq(design, y)[0]
    assert compute_rms(fit_data(x, y, features=compute_features).predict(x) - least_squares) < 0.002
    with pytest.raises(ValueError, match="a row for each"):
        fit_data(x, y, features=np.sum)


def test_rows_beyond_the_pilot_are_all_used(monkeypatch):
    x, y = draw_data(3000, noise_ratio=3)
    whole = fit_data(x, y)
    for module in ("fitting", "refinement"):
        monkeypatch.setattr(f"credcov.ebdnn.calibrated.{module}.PILOT_ROW_COUNT", 500)
    chunked = fit_data(x, y)
    assert chunked.centre.model.evidence.sums.row_count == 3000
    assert compute_rms(chunked.predict(x) - whole.predict(x)) < whole.compute_radius() / 3


@pytest.mark.slow
@settings(max_examples=20)
@given(
    st.integers(10, 60),
    st.lists(st.sampled_from(["uniform", "binary", "cauchy", "repeated"]), min_size=1, max_size=3),
    st.sampled_from([0, 1e-6, 1]),
)
def test_degenerate_data_give_finite_ordered_limits(n, columns, noise_sd):
    rng = np.random.default_rng(n)
    repeated = rng.random(n)
    laws = {"uniform": rng.random, "cauchy": rng.standard_cauchy, "repeated": lambda n: repeated}
    x = np.column_stack([laws.get(law, lambda n: np.arange(n) % 2.0)(n) for law in columns])
    fit = fit_data(x, x[:, 0] + noise_sd * rng.standard_normal(n))
    for kind in KINDS:
        band = fit.compute_band(x, kind=kind)
        assert np.isfinite(band).all() and is_inside(fit.predict(x), band).all()
    bands = fit.compute_bands(x)
    assert is_inside(bands["pointwise"], bands["prediction"]).all()
    assert is_inside(x[:, 0], fit.compute_band(x)).mean() > 0.8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("draw", "n", "settings"),
    [
        (truths.draw_regression, 300, {"shape": "heavisine"}),
        (
            truths.draw_correlated_regression,
            200,
            {"shape": "sine", "autocorrelation": 0.9, "correlated_fraction": 0.5},
        ),
        (
            truths.draw_correlated_regression,
            120,
            {"shape": "sine", "readings": 3, "correlated_fraction": 0.8},
        ),
        (
            truths.draw_correlated_regression,
            200,
            {"shape": "sine", "readings": 10, "correlated_fraction": 0.8, "grouped": True},
        ),
    ],
    ids=["jumps", "autocorrelation", "readings", "groups"],
)
def test_the_sets_cover_under_jumps_and_dependence(draw, n, settings):
    count, results = 16, []
    for rng in np.random.default_rng(9).spawn(count):
        data, function, known = draw(rng, n, **settings)
        sets = fit_ebdnn(data, rng, 0.95, known)
        results.append(
            [sets["band"].contains(function), sets["l2"].contains(function), not sets["withheld"]]
        )
    assert np.mean(results, axis=0).min() >= 0.9 - 2 * np.sqrt(0.9 * 0.1 / count)


@pytest.mark.parametrize("dimension", [1, 2])
def test_a_jump_is_located_and_the_band_spans_both_sides(dimension):
    rng = np.random.default_rng(10)
    x = rng.uniform(10, 20, (600, dimension))
    fit = fit_data(x, np.sin(x[:, 0] / 2) + 3 * (x[:, -1] > 14) + rng.normal(0, 0.5, 600))
    [(axis, position, height)] = fit.list_jumps()
    assert (axis, position, height) == (
        dimension - 1,
        pytest.approx(14, abs=0.1),
        pytest.approx(3, abs=0.6),
    )
    at_jump, elsewhere = np.ptp(fit.compute_band(np.outer([14, 17], np.ones(dimension))), axis=0)
    assert at_jump > 3 > 2 * elsewhere


def test_jumps_that_a_rough_spline_absorbs_are_found():
    for rng in np.random.default_rng(14).spawn(4):
        data, _, _ = truths.draw_regression(rng, 150, "sawtooth", noise_sd=0.5)
        positions = [position for _, position, _ in fit_data(data.x, data.y).list_jumps()]
        assert positions == pytest.approx([0.32, 0.72], abs=0.03)


def test_one_outlier_does_not_become_a_feature_of_the_mean():
    x, y = draw_data(200, noise_sd=0.3)
    y[0] += 6
    assert abs(fit_data(x, y).predict(x[:1]) - evaluate_surface(x[:1])) < 1


@pytest.mark.slow
def test_a_strong_smooth_signal_is_not_taken_for_correlated_noise():
    for rng in np.random.default_rng(12).spawn(8):
        data, _, _ = truths.draw_regression(rng, 200, "heavisine", noise_sd=0.5)
        fit = fit_data(data.x, data.y)
        assert fit.typical_noise_sd == pytest.approx(0.5, abs=0.15)
        assert np.ptp(fit.compute_band(data.x), axis=0).mean() < 4


def test_the_correlations_are_estimated():
    rng = np.random.default_rng(11)
    data, _, _ = truths.draw_correlated_regression(rng, 2000, "sine", autocorrelation=0.6)
    fit = fit_data(data.x, data.y)
    assert fit.dependence.serial[0] == pytest.approx(0.6, abs=4 * 0.018)
    assert np.ptp(fit.compute_band(data.x), axis=0).mean() < 2.5  # 500 effective rows
    data, _, _ = truths.draw_correlated_regression(
        rng, 900, "sine", readings=3, correlated_fraction=0.5
    )
    assert fit_data(data.x, data.y).dependence.within == pytest.approx(0.5, abs=4 * 0.033)


def test_limits_of_a_binary_response_stay_within_0_and_1():
    data, function, _ = truths.draw_binary_regression(np.random.default_rng(13), 300, "sine", 5)
    fit, points = fit_data(data.x, data.y), np.linspace(-0.5, 1.5, 41)[:, None]
    limits = np.array([*fit.compute_bands(points).values()])
    assert (limits.min(), limits.max()) == (0, 1)
    assert is_inside(function(data.x), fit.compute_band(data.x)).all()
    assert is_inside(data.y, fit.compute_band(data.x, kind="prediction")).mean() >= 0.95


def test_a_level_needs_enough_rows():
    fit = fit_data(*draw_data(15))
    assert fit.compute_radius(0.95) > 0
    with pytest.raises(InputError, match="needs at least 99 rows; got 15"):
        fit.compute_radius(0.99)
    assert fit_data(*draw_data(99)).compute_radius(0.99) > 0


def draw_crash_data():
    rng = np.random.default_rng(5)
    times = rng.uniform(2, 58, 133)
    after = np.maximum(times - 14, 0)
    noise = np.where(times < 14, 1.5, 25) * rng.standard_normal(133)
    return times[:, None], -150 * np.sin(after / 4) * np.exp(-after / 12) + noise


def read_public_data(request, name):
    columns = {
        "mcycle": ["times", "accel"],
        "lidar": ["range", "logratio"],
        "airquality": ["Solar.R", "Wind", "Temp", "Ozone"],
    }[name]
    path = request.getfixturevalue("public_data") / "regression" / f"{name}.csv"
    values = pd.read_csv(path)[columns].dropna().to_numpy(float)
    return values[:, :-1], values[:, -1]


@pytest.mark.parametrize("name", ["simulated crash", "mcycle", "lidar", "airquality"])
@pytest.mark.slow
def test_prediction_intervals_cover_held_out_rows(request, name):
    x, y = draw_crash_data() if name == "simulated crash" else read_public_data(request, name)
    folds, covered = np.random.default_rng(6).permutation(len(y)) % 10, 0
    for fold in range(10):
        out = folds == fold
        covered += is_inside(
            y[out], fit_data(x[~out], y[~out]).compute_band(x[out], kind="prediction")
        ).sum()
    assert 0.92 <= covered / len(y) <= 0.98


@pytest.mark.parametrize("name", ["simulated crash", "mcycle"])
def test_prediction_intervals_are_narrow_before_the_impact(request, name):
    x, y = draw_crash_data() if name == "simulated crash" else read_public_data(request, name)
    before, after = np.ptp(fit_data(x, y).compute_band([[8.0], [30.0]], kind="prediction"), axis=0)
    assert after > 5 * before
