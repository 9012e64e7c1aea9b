"""Bands for the distribution function, against inversion, plain draws and closed forms."""

import math

import numpy as np
import pytest
from scipy import stats

from credcov import Band
from credcov.pitman_yor.distributions import Normal, Zipf
from credcov.pitman_yor.functionals import Probability
from credcov.pitman_yor.posterior import Prior
from credcov.studies.pitman_yor.scores import find_first_miss

DATA = [1, 1, 1, 2, 2, 3, 7, 12]
PRIOR = Prior(0.5, 1, Normal(1, 1))


@pytest.mark.parametrize("sigma", [0, 0.5, "bayes"])
def test_an_sd_band_at_one_point_holds_its_level_of_the_inverted_law(sigma):
    posterior, draws = Prior(sigma, 1, Normal(1, 1)).posterior(DATA * 3 + [4, 5, 6]), 40_000
    marginal = posterior.of(Probability.where(at_most=2))
    bands = posterior.bands(np.random.default_rng(6), [2], 0.9, draws, "sd")
    for band, law in zip(bands, (marginal, marginal.corrected()), strict=True):
        assert band.centre == pytest.approx([law.mean])
        posterior_mass = law.cdf(band.upper) - law.cdf(band.lower)
        assert posterior_mass == pytest.approx([0.9], abs=4 * math.sqrt(0.09 / draws))


def test_an_sd_band_is_simultaneous():
    rng, points = np.random.default_rng(7), np.array([1, 2, 3, 4])
    posterior = Prior(0, 1, Normal(1, 1)).posterior(data := rng.zipf(2, 300))
    band, _ = posterior.bands(rng, points, 0.95, 20_000, "sd")
    below = np.sum(data <= points[:, None], axis=1) + stats.norm(1, 1).cdf(points)
    paths = rng.dirichlet(np.diff(below, prepend=0, append=301), 20_000).cumsum(axis=1)[:, :-1]
    posterior_mass = np.all((band.lower <= paths) & (paths <= band.upper), axis=1).mean()
    assert posterior_mass == pytest.approx(0.95, abs=4 * math.sqrt(2 * 0.95 * 0.05 / 20_000))
    multiples = (band.upper - band.centre) / paths.std(axis=0)
    assert multiples == pytest.approx(np.full(4, multiples.mean()), rel=0.02)


def test_an_sd_band_ignores_points_where_the_function_is_certain():
    posterior, rng = Prior().posterior(DATA), np.random.default_rng(8)
    band, alone = (
        posterior.bands(rng, at, draws=20_000, scaling="sd")[0] for at in ([-99, 2, 99], [2])
    )
    assert band.lower == pytest.approx([0, *alone.lower, 1], abs=0.01)
    assert band.upper == pytest.approx([0, *alone.upper, 1], abs=0.01)


def test_the_default_band_has_kolmogorovs_width_on_continuous_data():
    rng, n, draw_count = np.random.default_rng(1), 100_000, 10_000
    band, _ = Prior(0).posterior(rng.normal(size=n)).bands(rng, [0], 0.9, draw_count)
    posterior_mass = stats.kstwobign.cdf(math.sqrt(n) * band.size / 2)
    assert posterior_mass == pytest.approx(0.9, abs=4 * math.sqrt(0.09 / draw_count))


@pytest.mark.slow
def test_the_default_band_holds_its_level_of_whole_draws():
    rng, draw_count = np.random.default_rng(2), 5000
    posterior = PRIOR.posterior(Zipf(1.5).draw(rng, 500))
    band, _ = posterior.bands(rng, level=0.9, draws=draw_count)
    values, weights = posterior.draw(rng, draw_count, cells=300)
    paths = np.pad(weights.cumsum(axis=1), ((0, 0), (1, 0)))
    paths = paths[:, values.searchsorted(band.points, "right")]
    is_inside = (band.lower - 1e-9 <= paths) & (paths <= band.upper + 1e-9)
    tolerance = 4 * math.sqrt(2 * 0.09 / draw_count)
    assert is_inside.all(axis=1).mean() == pytest.approx(0.9, abs=tolerance)


def test_the_default_band_does_not_depend_on_the_points():
    posterior = PRIOR.posterior(DATA * 20)
    _, alone = posterior.bands(np.random.default_rng(3), [50], draws=100)
    _, among_others = posterior.bands(np.random.default_rng(3), [1, 2, 50], draws=100)
    assert alone.lower[0] == among_others.lower[-1] < 0.95


@pytest.mark.slow
def test_only_the_default_band_covers_in_the_tail():
    rng, truth, n, count = np.random.default_rng(4), Zipf(3), 10_000, 300
    points, covered = np.arange(1, 101), []
    for _ in range(count):
        posterior = PRIOR.posterior(sample := truth.draw(rng, n))
        _, default = posterior.bands(rng, points, draws=99)
        _, scaled = posterior.bands(rng, points, draws=99, scaling="sd")
        covered.append([default.contains(truth.cdf), scaled.contains(truth.cdf)])
        assert sample.values[-1] > 100 or not covered[-1][1]
    default_coverage, scaled_coverage = np.mean(covered, axis=0)
    assert default_coverage == pytest.approx(0.95, abs=4 * math.sqrt(0.95 * 0.05 / count))
    assert scaled_coverage < 0.337 + 4 * math.sqrt(0.337 * 0.663 / count)  # 1 − F(100)^n


def test_the_first_miss_is_the_least_point_outside_the_band():
    result = {
        "narrow": Band([1, 2, 3], [0, 0, 0], [1, 3, 8]),
        "wide": Band([1, 2, 3], [0, 0, 0], [9, 9, 9]),
        "distinct": 3,
    }
    expected = {"narrow": {"first_miss": 2}, "wide": {"first_miss": 3}}
    assert find_first_miss(result, np.square) == expected


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"points": [2, 1]}, "increasing"),
        ({"level": 95}, "between 0 and 1"),
        ({"scaling": "none"}, "constant or sd"),
    ],
)
def test_bad_arguments_are_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        Prior().posterior(DATA).bands(np.random.default_rng(9), **keywords)
