"""The measures and rivals of `ebdnn_repairs`, against closed forms and direct simulation."""

import numpy as np
import pytest
from scipy import integrate, stats

from credcov.ebdnn.constructions import spline_network
from credcov.ebdnn.data import CosineSeries
from credcov.ebdnn.ensembles import fit_bootstrap, fit_ensemble
from credcov.ebdnn.published import Recipe
from credcov.ebdnn.sampling import Sampling
from credcov.studies.ebdnn.ensembles import fit_network_bootstrap, fit_network_ensemble
from credcov.studies.ebdnn.methods import compute_credible_balls
from credcov.studies.ebdnn.repairs import estimate_least_inflation
from credcov.studies.ebdnn.scores import predict_coverage, score_span_distance

F1 = CosineSeries()
LEVEL, MEMBER_COUNT = 0.9, 4000
QUANTILE_TOLERANCE = 4 * np.sqrt(LEVEL * (1 - LEVEL) / MEMBER_COUNT)  # on the probability scale


def draw_data(n, function=F1, seed=0):
    return Sampling().draw(np.random.default_rng(seed), n, function)


def test_the_bootstrap_of_a_mean_has_its_standard_error():
    data = draw_data(400)
    centre, distances = fit_bootstrap(
        lambda data, rng: np.full(3, data.y.mean()), data, np.random.default_rng(0), MEMBER_COUNT
    )
    mass = stats.halfnorm.cdf(distances.radii(LEVEL), scale=data.y.std() / 20)
    assert centre == pytest.approx(data.y.mean())
    assert mass == pytest.approx(LEVEL, abs=QUANTILE_TOLERANCE)


def test_an_ensemble_measures_only_the_randomness_of_the_estimator():
    data = draw_data(10)
    centre, distances = fit_ensemble(
        lambda data, rng: rng.normal(data.y.mean(), size=5),
        data,
        np.random.default_rng(0),
        MEMBER_COUNT,
    )
    l2, sup = distances.radii(LEVEL)
    masses = stats.chi2.cdf(5 * l2**2, 5), stats.halfnorm.cdf(sup) ** 5
    assert centre == pytest.approx(data.y.mean(), abs=4 / MEMBER_COUNT**0.5)
    assert masses == pytest.approx((LEVEL, LEVEL), abs=QUANTILE_TOLERANCE)


@pytest.mark.parametrize("fit", [fit_network_bootstrap, fit_network_ensemble])
def test_the_rivals_learn_a_line(fit):
    data = Sampling(noise_sd=0.1).draw(np.random.default_rng(0), 1000, lambda x: 2 * x[:, 0])
    balls = fit(data, np.random.default_rng(1), LEVEL, members=3, epochs=20)
    assert balls["l2"].error(lambda x: 2 * x[:, 0]) < 0.05
    assert 0 < balls["l2"].radius < balls["sup"].radius


def test_the_span_distance_of_a_parabola_from_lines():
    fit = Recipe().condition(spline_network(1, 2, 1, m=1), draw_data(10))
    squared_distance, _ = integrate.quad(lambda x: (x * x - x + 1 / 6) ** 2, 0, 1)
    expected = {"span_distance": squared_distance**0.5, "rank": 2}
    assert score_span_distance({"_fit": fit}, np.square) == pytest.approx(expected, rel=0.01)


@pytest.mark.slow
def test_the_predicted_coverage_is_that_of_a_fixed_orthonormal_basis():
    truth, network, n, count = CosineSeries(2), spline_network(6, 2, 1, m=1), 1500, 400
    covered_count = 0
    for seed in range(count):
        data, rng = draw_data(n, truth, seed), np.random.default_rng([seed, 1])
        fit = Recipe(orthonormal=True).condition(network, data)
        result = compute_credible_balls(fit, data, rng, level=LEVEL, draws=300)
        covered_count += result["l2"].error(truth) <= result["l2"].radius
    expected = predict_coverage(**score_span_distance(result, truth), precision=n, level=LEVEL)
    assert 0.2 < expected < 0.7
    assert covered_count / count == pytest.approx(expected, abs=4 * np.sqrt(0.25 / count))


def test_the_least_inflation_is_least_and_its_interval_covers():
    samples = np.random.default_rng(0).exponential(size=(500, 100))
    factors, lower, upper = np.transpose([estimate_least_inflation(s, LEVEL) for s in samples])
    assert ((samples <= factors[:, None]).sum(axis=1) == 90).all()
    quantile = stats.expon.ppf(LEVEL)
    assert 0.95 - 4 * np.sqrt(0.95 * 0.05 / 500) < np.mean((lower < quantile) & (quantile < upper))
    assert np.median(upper - lower) < 1.6
    assert estimate_least_inflation([1.0, 2.0, np.inf], 0.5) == (2, 0, np.inf)
