import numpy as np
import pytest


@pytest.fixture(scope="session")
def assert_chain_mean():
    """Compare the mean of dependent draws with its exact value, within 4 batch-means errors."""

    def assert_mean(draws, expected):
        means = np.reshape(draws, (40, -1, *np.shape(expected))).mean(axis=1)
        error = means.std(axis=0, ddof=1) / np.sqrt(len(means))
        np.testing.assert_array_less(np.abs(means.mean(axis=0) - expected), 4 * error)
        np.testing.assert_array_less(
            error, 0.02 * np.std(draws, axis=0), "the Monte Carlo error is too large"
        )

    return assert_mean
