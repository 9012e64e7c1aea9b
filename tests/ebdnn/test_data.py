import numpy as np
import pytest
from scipy import stats

from credcov.ebdnn.data import CosineSeries, RegressionData, generate_unit_points
from credcov.ebdnn.sampling import Sampling


@pytest.mark.parametrize("power", [1, 2])
def test_the_tabulated_series_is_its_sum(power):
    x = np.append(np.random.default_rng(0).random(1000), [0, 1 / np.pi, 1])  # f1 is steep at 1/π
    i = np.arange(1.0, 1001)[:, None]
    total = np.sum(np.sin(i**power) * np.cos(np.pi * (i - 0.5) * x) / i**1.5, axis=0)
    np.testing.assert_allclose(CosineSeries(power)(x), total, rtol=0, atol=1e-5)


@pytest.mark.parametrize("x", [-0.1, 1.1, np.nan])
def test_the_series_is_rejected_outside_its_table(x):
    with pytest.raises(ValueError, match=r"on \[0, 1\] only"):
        CosineSeries()([x])


def test_halves_split_the_rows():
    first, second = RegressionData.from_pair((np.arange(5), np.arange(5))).halves()
    assert (first.y.tolist(), second.x.tolist()) == ([0, 1], [[2], [3], [4]])


def test_other_data_are_rejected():
    with pytest.raises(TypeError, match=r"a pair \(x, y\), not ndarray"):
        RegressionData.from_pair(np.zeros(2))
    with pytest.raises(ValueError, match="must have shapes"):
        RegressionData.from_pair(([1, 2, 3], [1, 2]))


@pytest.mark.parametrize("d", [2, 5])
def test_unit_points_are_more_even_than_random_ones(d):
    random = np.random.default_rng(0).random((513, d))
    assert stats.qmc.discrepancy(generate_unit_points(d)) < stats.qmc.discrepancy(random) / 2


@pytest.mark.parametrize(
    ("sampling", "design", "noise"),
    [
        (Sampling(), stats.uniform(), stats.norm()),
        (Sampling(2, 0.3, 4, 5, (2, 7)), stats.beta(2, 7), stats.t(5, scale=0.6**0.5)),
    ],
)
def test_data_follow_their_law(sampling, design, noise):
    data = sampling.draw(np.random.default_rng(0), 20_000, lambda x: 3 * x[:, -1])
    standardised = (data.y - 3 * data.x[:, -1]) / sampling.compute_noise_sd(data.x)
    assert stats.kstest(data.x.ravel(), design.cdf).pvalue > 0.001
    assert stats.kstest(standardised, noise.cdf).pvalue > 0.001


def test_uneven_noise_has_the_stated_ratio_and_root_mean_square():
    sd = Sampling(noise_sd=0.3, noise_ratio=4).compute_noise_sd(generate_unit_points(1, 10_001))
    assert (sd[-1] / sd[0], np.mean(sd**2)) == pytest.approx((4, 0.09), rel=1e-3)
