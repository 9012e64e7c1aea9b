"""Marginal likelihoods and their maximisers, against dense formulas and other optimisers."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import solve_toeplitz, toeplitz
from scipy.optimize import approx_fprime, minimize
from scipy.signal import lfilter
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from credcov.ebdnn.calibrated.basis import Basis, Grid
from credcov.ebdnn.calibrated.blocks import (
    SplineFactory,
    create_constant_block,
    tabulate_spline_modes,
)
from credcov.ebdnn.calibrated.dependence import (
    Dependence,
    Grouping,
    compute_partial_autocorrelations,
    fit_noisy_autoregression,
)
from credcov.ebdnn.calibrated.evidence import Evidence, VarianceProfile, maximise_gain
from credcov.ebdnn.calibrated.model import Model
from credcov.ebdnn.calibrated.products import find_cheapest_products
from credcov.ebdnn.calibrated.refinement import compute_scaled_residuals
from credcov.ebdnn.calibrated.rows import Rows
from credcov.ebdnn.calibrated.undetected import UndetectedFeatures
from credcov.ebdnn.data import RegressionData, generate_unit_points
from credcov.ebdnn.gaussian_process import GaussianProcess, compute_negative_log_evidence
from credcov.ebdnn.posterior import Posterior


def draw_data(n, dimension):
    rng = np.random.default_rng(0)
    x = rng.random((n, dimension))
    y = np.sin(7 * x[:, 0]) + x[:, -1] + rng.normal(0, 0.4, n)
    return RegressionData(x, y - y.mean())


def fit_model(data, relative_sd=None, dependence=None):
    grid = Grid.from_inputs(data.x)
    splines = [SplineFactory(axis, data.dimension, grid.cell_count)(12) for axis in grid.axes]
    relative_sd = np.ones(len(data)) if relative_sd is None else relative_sd
    rows = Rows(data.x, data.y, grid, relative_sd, dependence)
    return Model.fit(Basis.from_blocks(grid, [create_constant_block(), *splines]), rows)


def compute_covariance(model, correlation):
    design, sd = model.basis.evaluate(model.rows.scaled), model.noise_sd
    return design * model.evidence.variances @ design.T + correlation * np.outer(sd, sd)


@pytest.mark.parametrize("chunk_size", [2**21, 200])
@pytest.mark.parametrize(("within", "serial"), [(0, ()), (0.6, ()), (0.3, (0.7,)), (0, (0.5, 0.3))])
def test_the_evidence_is_the_dense_marginal_density(monkeypatch, within, serial, chunk_size):
    monkeypatch.setattr("credcov.ebdnn.calibrated.rows._CHUNK_SIZE", chunk_size)
    data = draw_data(80, 2)
    grouping = Grouping.from_values(data.x[:, 0].round(2), axis=0)
    model = fit_model(data, np.exp(data.x[:, 1]), Dependence(grouping, within, serial))

    first, second = (*serial, 0, 0)[:2]
    autocorrelations = [1, first]  # of an AR(2) series, by the Yule-Walker recursion
    for _ in range(len(grouping) - 2):
        autocorrelations.append(np.dot([second, first * (1 - second)], autocorrelations[-2:]))
    groups = grouping.indices
    mean_sd = np.sqrt(within + (1 - within) / grouping.sizes[groups])
    correlation = toeplitz(autocorrelations)[np.ix_(groups, groups)] * np.outer(mean_sd, mean_sd)
    correlation[groups[:, None] == groups] = within
    np.fill_diagonal(correlation, 1)

    evidence = model.evidence
    marginal = multivariate_normal.logpdf(data.y, cov=compute_covariance(model, correlation))
    hyperprior = np.log(evidence.noise_variance) - evidence.theta @ evidence.theta / 2
    assert model.log_evidence == pytest.approx(
        marginal + 40 * np.log(2 * np.pi) + hyperprior, abs=1e-5
    )


def test_another_optimiser_finds_no_better_mode():
    evidence = fit_model(draw_data(80, 1)).evidence

    def compute_loss(point):
        return -Evidence(evidence.sums, evidence.prior, point[1:], np.exp(point[0])).log_density

    best = minimize(compute_loss, np.zeros(len(evidence.theta) + 1), method="Powell")
    assert evidence.log_density == pytest.approx(-best.fun, abs=0.05)


def test_scaled_residuals_are_leave_one_out_errors():
    model = fit_model(data := draw_data(80, 1))
    precision = np.linalg.inv(compute_covariance(model, np.eye(80)))
    residuals, _ = compute_scaled_residuals(model, model.evidence.posterior)
    expected = precision @ data.y / np.sqrt(np.diag(precision))
    np.testing.assert_allclose(residuals / model.noise_sd, expected, atol=1e-6)


def test_the_variance_profile_is_the_dense_likelihood_ratio(monkeypatch):
    monkeypatch.setattr("credcov.ebdnn.calibrated.model._MAX_RESIDUAL", np.inf)
    model = fit_model(data := draw_data(80, 1))
    [scores] = model.axis_scores
    values = np.random.default_rng(1).standard_normal((scores.cell_count + 1, 3)).cumsum(axis=0)
    profile = VarianceProfile.from_scores(*scores.project(values))
    design = model.basis.grid.evaluate_hats(data.x) @ values

    def compute_deviance(variance):
        covariance = compute_covariance(model, np.eye(80)) + variance * design @ design.T
        return -2 * multivariate_normal.logpdf(data.y, cov=covariance)

    best, gain = profile.find_maximum()
    assert gain == pytest.approx(compute_deviance(0) - compute_deviance(best), abs=1e-6)
    drop = compute_deviance(profile.find_upper_limit(4)) - compute_deviance(best)
    assert drop == pytest.approx(4, abs=0.05)


def test_the_best_variance_of_one_weight_is_that_of_the_profile():
    information, scores = np.array([[40.0]]), np.array([25.0])
    variance, gain = VarianceProfile.from_scores(information, scores).find_maximum()
    assert maximise_gain(information, scores) == (
        pytest.approx(variance, rel=0.25),
        pytest.approx(gain, abs=0.03),
    )


def test_a_jump_alternative_is_the_dense_posterior_with_that_step(monkeypatch):
    monkeypatch.setattr("credcov.ebdnn.calibrated.model._MAX_RESIDUAL", np.inf)
    monkeypatch.setattr("credcov.ebdnn.calibrated.undetected._MIN_SQUARED_Z", -1)
    model, cell = fit_model(data := draw_data(80, 1)), 100
    alternatives = UndetectedFeatures.from_scores(model, model.axis_scores[0], np.zeros(1))
    step = np.arange(257) <= cell

    def create_design(x):
        return np.column_stack([model.basis.evaluate(x), model.basis.grid.evaluate_hats(x) @ step])

    noise_sd, design = model.noise_sd[0], create_design(alternatives.points)
    prior_sd = np.append(np.sqrt(model.evidence.variances), 10 * noise_sd)
    expected = Posterior.fit(create_design(data.x), data.y, noise_sd, prior_sd)
    np.testing.assert_allclose(alternatives.means[cell], design @ expected.mean, atol=1e-6)
    np.testing.assert_allclose(alternatives.sd[cell], expected.compute_sd(design), atol=1e-6)


@pytest.mark.parametrize(("correlation", "fraction"), [(0.9, 0.5), (0.97, 0.2), (0.6, 1.0)])
def test_partial_autocorrelations_solve_the_yule_walker_equations(correlation, fraction):
    actual = compute_partial_autocorrelations(correlation, fraction)
    moments = np.append(1, fraction * correlation ** np.arange(1, 30))
    expected = [solve_toeplitz(moments[:k], moments[1 : k + 1])[-1] for k in range(1, 30)]
    np.testing.assert_allclose(actual, expected[: len(actual)])
    assert expected[len(actual)] < 0.01


def test_an_autoregression_is_recovered_from_under_independent_noise():
    innovations, noise = np.random.default_rng(2).standard_normal((2, 50_000, 1))
    series = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], innovations, axis=0) + noise
    assert fit_noisy_autoregression(series, 1.0) == pytest.approx((0.9, 0.5), abs=0.02)
    correlation, fraction = fit_noisy_autoregression(series, 30.0)
    assert 1 + fraction * 2 * correlation / (1 - correlation) == pytest.approx(30)


def test_spline_modes_are_the_principal_components_of_relu_units():
    x = np.linspace(0, 1, 513)
    units, lines = np.maximum(x[:, None] - x, 0), np.vander(x, 2)
    components = np.linalg.svd(units - lines @ np.linalg.lstsq(lines, units)[0])[0][:, :8]
    cosines = np.sum(components * tabulate_spline_modes(512, 8), axis=0) / np.sqrt(513)
    np.testing.assert_allclose(np.abs(cosines), 1, atol=0.02)


@given(st.lists(st.lists(st.integers(1, 30), min_size=1, max_size=3), min_size=2, max_size=4))
def test_the_cheapest_products_are_those_of_a_full_enumeration(costs):
    def compute_total(degrees):
        return sum(own[degree - 1] for own, degree in zip(costs, degrees, strict=True) if degree)

    every = itertools.product(*(range(len(own) + 1) for own in costs))
    expected = sorted(compute_total(degrees) for degrees in every if np.count_nonzero(degrees) > 1)
    actual = find_cheapest_products([np.array(own, float) for own in costs], 5)
    assert sorted(map(compute_total, actual))[:5] == expected[:5]


@pytest.mark.parametrize(("smoothness", "nu"), [("3/2", 1.5), ("5/2", 2.5)])
def test_the_gaussian_process_at_full_rank_is_scikit_learns(smoothness, nu):
    data, points = draw_data(60, 2), generate_unit_points(2, 20)
    process = GaussianProcess.fit(data, smoothness, rank=60)
    kernel = ConstantKernel() * Matern([1.0, 1.0], nu=nu) + WhiteKernel()
    reference = GaussianProcessRegressor(kernel).fit(data.x, data.y)
    value, _ = compute_negative_log_evidence(
        np.log([*process.kernel.lengths, process.signal_sd, process.noise_sd]),
        data,
        smoothness,
        data.x,
    )
    best = reference.log_marginal_likelihood_value_ + 30 * np.log(2 * np.pi)
    assert -value == pytest.approx(best, abs=0.01)
    np.testing.assert_allclose(process.predict(points), reference.predict(points), atol=0.01)


def test_the_low_rank_gradient_is_that_of_finite_differences():
    data, logs = draw_data(60, 2), np.log([0.3, 0.8, 1.2, 0.5])
    settings = data, "3/2", data.x[:15]
    numerical = approx_fprime(
        logs, lambda point: compute_negative_log_evidence(point, *settings)[0], 1e-6
    )
    np.testing.assert_allclose(
        compute_negative_log_evidence(logs, *settings)[1], numerical, atol=1e-3
    )
