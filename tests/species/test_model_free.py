"""The default forecast, the test of fit, and the communities of the studies."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

from credcov.pitman_yor.species import model_free
from credcov.pitman_yor.species.community import Community
from credcov.pitman_yor.species.frequencies import Frequencies
from credcov.pitman_yor.species.goodness_of_fit import compute_fit_p_value
from credcov.pitman_yor.species.likelihood import fit_parameters
from credcov.pitman_yor.species.limits import ZipfLimits
from credcov.pitman_yor.species.prior import draw_counts


@pytest.mark.parametrize("ratio", [0.1, 1, 10, 10_000])
@pytest.mark.parametrize(("n", "rare_count"), [(10, 4), (2000, 256), (10**8, 2**20)])
def test_the_estimators_bracket_the_mean_for_every_abundance(n, rare_count, ratio):
    draw_count = round(ratio * n)
    target = model_free._compute_discovery_probability
    coefficients = model_free._solve_coefficients(target, n, draw_count, rare_count)
    p = np.geomspace(1e-9 / n, 0.999, 3001)  # not the grid of the constraints
    lower, upper = coefficients @ stats.binom.pmf(np.arange(1, 21)[:, None], n, p)
    exact = stats.binom.pmf(0, n, p) * stats.binom.sf(0, draw_count, p)
    # Per species seen, and in a sample of such species alone under 0.05 standard errors.
    tolerance = 0.05 / math.sqrt(rare_count) * stats.binom.sf(0, n, p)
    assert np.all(lower <= exact + tolerance * np.abs(coefficients[0]).max())
    assert np.all(upper >= exact - tolerance * np.abs(coefficients[1]).max())


def test_the_quadratic_program_equals_a_general_solver():
    rng = np.random.default_rng(0)
    kernel, bounds, counts = rng.random((12, 5)), rng.random(12), 50 / np.arange(1, 6) ** 2
    expected = optimize.minimize(
        lambda h: h @ counts + h**2 @ (counts + 1) / 6,
        np.ones(5),
        constraints=optimize.LinearConstraint(kernel, bounds),
        tol=1e-12,
    )
    actual = model_free._minimise_quadratic(kernel, bounds, counts, 3.0)
    assert actual == pytest.approx(expected.x, abs=1e-4)


@pytest.mark.parametrize("ratio", [0.5, 1, 20])
def test_estimates_equal_closed_forms_for_expected_frequencies(ratio):
    j = np.arange(1, 41)
    equal = Frequencies(j, np.rint(10**7 * stats.poisson.pmf(j, 2)).astype(int))
    draw_count = round(ratio * equal.n)
    forecast = model_free.forecast_new_species(equal, draw_count, 0.95)
    exact = 10**7 * math.exp(-2) * -math.expm1(-2 * ratio)
    assert forecast.estimate == pytest.approx(exact, rel=1e-3)
    assert forecast.contains(exact)
    probability = model_free.estimate_new_species_probability(equal, draw_count)
    assert probability == pytest.approx(math.exp(-2 * (1 + ratio)), rel=1e-2, abs=1e-9)

    power_law = Frequencies(j, np.rint(10**7 * np.abs(special.binom(0.5, j))).astype(int))
    forecast = model_free.forecast_new_species(power_law, round(ratio * power_law.n), 0.95)
    assert forecast.estimate == pytest.approx(10**7 * (math.sqrt(1 + ratio) - 1), rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("weights", "n"),
    [
        (np.r_[1300, 1300, np.full(200, 3)], 1500),
        (np.ones(8), 30),
        (np.ones(3000), 100),
        (1 / np.arange(1, 1001), 2000),
    ],
)
def test_coverage_by_direct_multinomial_draws(weights, n):
    rng, replicate_count, p = np.random.default_rng(1), 500, weights / weights.sum()
    covered = []
    for counts in rng.multinomial(n, p, replicate_count):
        sample = Frequencies.from_counts(counts)
        covered.append([model_free.estimate_unseen_share(sample, 0.95).contains(p @ (counts == 0))])
        for draw_count in (n // 3, n, 20 * n):
            new_count = np.count_nonzero(rng.multinomial(draw_count, p)[counts == 0])
            forecast = model_free.forecast_new_species(sample, draw_count, 0.95)
            covered[-1].append(forecast.contains(new_count))
    assert np.mean(covered, axis=0).min() > 0.95 - 3 * math.sqrt(0.95 * 0.05 / replicate_count)


@given(
    st.dictionaries(st.integers(1, 25), st.integers(1, 5) | st.integers(1, 10**8), min_size=1),
    st.sampled_from([1e-9, 0.5, 1, 3, 10_000]),
    st.sampled_from([0.01, 0.5, 0.95, 0.999999]),
)
def test_limits_are_ordered_and_in_range(table, ratio, level):
    sample = Frequencies(*np.transpose(sorted(table.items())))
    draw_count = math.ceil(ratio * sample.n)
    forecast = model_free.forecast_new_species(sample, draw_count, level)
    assert 0 <= forecast.lower <= forecast.estimate <= forecast.upper <= draw_count
    share = model_free.estimate_unseen_share(sample, level)
    assert 0 <= share.lower <= share.estimate <= share.upper <= 1
    assert 0 <= model_free.estimate_new_species_probability(sample, draw_count) <= share.estimate


@pytest.mark.slow
@pytest.mark.parametrize(("sigma", "precision"), [(0, 40), (0.5, 1), (0.7, 200)])
def test_the_test_of_fit_keeps_its_level_under_the_model(sigma, precision):
    rng, replicate_count = np.random.default_rng(2), 400
    samples = (draw_counts(rng, 2000, sigma, precision) for _ in range(replicate_count))
    p_values = [
        compute_fit_p_value(sample, fit_parameters(sample))
        for sample in map(Frequencies.from_counts, samples)
    ]
    rate = np.mean([p_value < 0.1 for p_value in p_values if p_value is not None])
    assert rate == pytest.approx(0.1, abs=4 * math.sqrt(0.09 / replicate_count))


def test_draws_from_a_community_have_the_exact_means():
    community = Community.from_weights(1 / np.arange(1, 300) ** 1.2, diffuse_weight=0.3)
    rng, n, p = np.random.default_rng(3), 100, community.probabilities
    values = []
    for _ in range(1000):
        indices, counts = community.draw(rng, n)
        assert counts.sum() == n
        new_count = community.count_new_species(indices, community.draw(rng, 50)[0])
        values.append([counts.size, new_count, community.compute_unseen_share(indices)])
    missed = (1 - p) ** n
    exact = [np.sum(1 - missed), missed @ (1 - (1 - p) ** 50), missed @ p]
    exact += community.diffuse_mass * np.array([n, 50, 1])
    assert np.all(np.abs(np.mean(values, axis=0) - exact) < 4 * stats.sem(values))


def test_a_power_law_without_a_logarithm_is_zipfs_law():
    community = Community.from_power_law(1.5)
    assert community.probabilities[0] == pytest.approx(1 / special.zeta(1.5))
    assert community.compute_centre(10**4) == pytest.approx(ZipfLimits(1.5, 10**4).centre, abs=2e-5)


@pytest.mark.parametrize("log_power", [1, -1])
def test_centre_with_a_logarithm_equals_direct_summation(log_power):
    ranks, lags = np.arange(1, 3 * 10**6), np.arange(1, 1200)
    weights = (ranks / np.log(ranks + np.e) ** log_power) ** -3.0
    means = 1000 * weights / weights.sum()
    tail_sums = special.gammainc(lags + 1, means[:500, None]).sum(axis=0)
    distinct = -np.expm1(-means).sum()
    root = optimize.brentq(lambda s: distinct / s - tail_sums @ (1 / (lags - s)), 0.01, 0.99)
    assert Community.from_power_law(3, log_power).compute_centre(1000) == pytest.approx(
        root, abs=1e-4
    )
