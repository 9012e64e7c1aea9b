"""R-hat and effective sample sizes against arviz-stats."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from credcov.simulation import diagnostics
from credcov.simulation.diagnostics import compute_diagnostics


def draw_chains(rng, chain_count, length):
    """Return antithetic, independent, slow, discrete, heavy-tailed and unmixed elements."""
    noise = rng.normal(size=(chain_count, length))
    chains = [lfilter([1], [1, -rho], rng.permuted(noise, axis=1)) for rho in (-0.7, 0, 0.5, 0.99)]
    offsets = 3 * np.arange(chain_count)[:, None]
    return np.array([*chains, np.rint(chains[2]), np.exp(3 * noise), noise + offsets])


@pytest.mark.parametrize("chain_count", [1, 2, 4])
@pytest.mark.parametrize("length", [4, 7, 10, 13, 101, 1000])
def test_diagnostics_equal_those_of_arviz(chain_count, length):
    chains = draw_chains(np.random.default_rng([chain_count, length]), chain_count, length)
    actual = compute_diagnostics(chains)
    np.testing.assert_allclose(actual.ess_bulk, array_stats.ess(chains), rtol=1e-8)
    expected_tail = array_stats.ess(chains, method="tail", prob=0.05)
    np.testing.assert_allclose(actual.ess_tail, expected_tail, rtol=1e-8)
    if chain_count > 1:
        with np.errstate(divide="ignore", invalid="ignore"):
            np.testing.assert_allclose(actual.r_hat, array_stats.rhat(chains), rtol=1e-8)


def test_r_hat_of_one_chain_detects_drift():
    noise = np.random.default_rng(0).normal(size=1000)
    r_hat = compute_diagnostics(np.array([[noise], [noise + np.linspace(0, 2, 1000)]])).r_hat
    assert r_hat[0] < 1.01 < 1.05 < r_hat[1]


def test_constant_element_has_no_r_hat():
    actual = compute_diagnostics(np.full((1, 2, 50), 0.1))
    np.testing.assert_equal(np.ravel(actual), [np.nan, 100, 100])


def test_chunks_do_not_change_the_result(monkeypatch):
    chains = draw_chains(np.random.default_rng(0), 2, 100)
    expected = compute_diagnostics(chains)
    monkeypatch.setattr(diagnostics, "_CHUNK_SIZE", 600)
    np.testing.assert_allclose(compute_diagnostics(chains), expected)
