import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2, norm

from credcov.ebdnn.posterior import Posterior


def test_the_posterior_is_that_of_the_joint_normal_law():
    rng = np.random.default_rng(0)
    basis, y = rng.standard_normal((7, 4)), rng.standard_normal(7)
    noise_sd, prior_sd = rng.uniform(0.5, 2, 7), rng.uniform(0.5, 2, 4)
    prior = np.diag(prior_sd**2)
    gain = prior @ basis.T @ np.linalg.inv(basis @ prior @ basis.T + np.diag(noise_sd**2))
    covariance = prior - gain @ basis @ prior
    posterior = Posterior.fit(basis, y, noise_sd, prior_sd)
    np.testing.assert_allclose(posterior.mean, gain @ y)
    np.testing.assert_allclose(posterior.covariance, covariance)
    np.testing.assert_allclose(
        posterior.compute_sd(basis) ** 2, np.diag(basis @ covariance @ basis.T)
    )


@given(
    points=st.integers(1, 40),
    size=st.sampled_from([1, 5, 130]),
    draws=st.integers(1, 70),
    unit=st.sampled_from([0, 1e-40, 1, 1e40]),
)
def test_distances_are_the_norms_of_the_deviations(points, size, draws, unit):
    basis = np.maximum(np.random.default_rng(0).standard_normal((points, size)), 0)
    posterior = Posterior.fit(basis, np.zeros(points))
    distances = posterior.distances(unit * basis, np.random.default_rng(1), draws)
    deviations = posterior.draw_deviations(unit * basis, np.random.default_rng(1), draws)
    close = {"rtol": 1e-5, "atol": 1e-5 * unit}
    np.testing.assert_allclose(distances.l2, np.sqrt(np.mean(deviations**2, axis=1)), **close)
    np.testing.assert_allclose(distances.sup, np.abs(deviations).max(axis=1), **close)


def test_radii_hold_the_level_of_independent_normals():
    size, draws, level = 8, 20_000, 0.9
    posterior = Posterior(np.zeros(size), np.eye(size))
    l2, sup = posterior.distances(np.eye(size), np.random.default_rng(0), draws).radii(level)
    masses = chi2.cdf(size * l2**2, size), (2 * norm.cdf(sup) - 1) ** size
    assert masses == pytest.approx((level, level), abs=4 * (level * (1 - level) / draws) ** 0.5)


@pytest.mark.parametrize("name", ["noise_sd", "prior_sd"])
def test_a_standard_deviation_of_zero_is_rejected(name):
    with pytest.raises(ValueError, match=name):
        Posterior.fit(np.eye(2), np.ones(2), **{name: 0})
