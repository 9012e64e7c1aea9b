import itertools
import math

import numpy as np
import pytest
from scipy import special

from credcov.models.chains import Schedule
from credcov.models.symmetric_location import (
    compute_fisher_information,
    compute_limiting_precision,
    fit_centre,
    sample_centre,
)

SHORT_SCHEDULE = Schedule(2, 1500, 300)


@pytest.mark.parametrize(("shift", "information"), [(0, 1), (1, 0.550400), (2, 0.725610)])
def test_fisher_information_matches_reference(shift, information):
    assert compute_fisher_information(shift) == pytest.approx(information, abs=1e-6)


@pytest.mark.parametrize("shift", [0, 1, 2])
def test_limiting_precision_is_fisher_information_on_grid(shift):
    actual = compute_limiting_precision(shift, np.arange(9) / 2)
    assert actual == pytest.approx(compute_fisher_information(shift), rel=0.003)


@pytest.mark.slow
def test_limiting_precision_matches_posterior_off_grid():
    """Quantiles of the truth stand in for a large sample, so that only the sampler is random."""
    n, shifts = 4000, np.array([1.5, 3])
    half = 2.25 + special.ndtri((np.arange(n // 2) + 0.5) / (n // 2))
    draws = sample_centre(
        np.concatenate([half, -half]), shifts, 10, Schedule(2, 4100, 100), rng=1
    ).draws
    scaled = n * draws.reshape(40, -1) ** 2
    error = scaled.mean(axis=1).std(ddof=1) / math.sqrt(40)
    assert scaled.mean() == pytest.approx(
        1 / compute_limiting_precision(2.25, shifts), abs=4 * error
    )
    assert scaled.mean() > 1 / compute_fisher_information(2.25) + 4 * error


def test_sampler_matches_enumeration(assert_chain_mean):
    """Given the signed shifts θ is normal, so its posterior is a finite normal mixture."""
    x, shifts, prior_sd = np.array([-1.5, 0.2, 2.4, 3.0]), np.array([0, 1, 2.5]), 2
    options = np.array(list(itertools.product(range(6), repeat=x.size)))
    residuals = x - np.concatenate([shifts, -shifts])[options]
    counts = (options[..., None] % 3 == np.arange(3)).sum(axis=1)
    precision = x.size + prior_sd**-2
    means = residuals.sum(axis=1) / precision
    log_evidence = (precision * means**2 - (residuals**2).sum(axis=1)) / 2
    mass = special.softmax(special.gammaln(1 / 3 + counts).sum(axis=1) + log_evidence)
    points = np.array([-1, 0, 0.5, 1, 2])
    cdf = special.ndtr((points[:, None] - means) * math.sqrt(precision)) @ mass

    draws = sample_centre(x, shifts, prior_sd, Schedule(2, 100_100, 100), rng=1).draws
    assert_chain_mean(draws[:, None] <= points, cdf)


@pytest.mark.parametrize("shift", [0, 2, 30])
def test_default_posterior_is_efficient_after_rescaling(shift):
    rng = np.random.default_rng(1)
    x = 1e6 + 50 * rng.normal(rng.choice([-shift, shift], 300))
    draws = fit_centre(x, kernel_sd=50, schedule=SHORT_SCHEDULE, rng=rng).draws
    efficient_sd = 50 / math.sqrt(300 * compute_fisher_information(shift))
    assert draws.mean() == pytest.approx(1e6, abs=4 * efficient_sd)
    assert draws.std() == pytest.approx(efficient_sd, rel=0.25)


def test_skewed_data_raise_warning():
    x = np.random.default_rng(1).exponential(size=300)
    with pytest.warns(UserWarning, match="skewed"):
        fit_centre(x, kernel_sd=1, schedule=SHORT_SCHEDULE, rng=1)


def test_symmetric_heavy_tailed_data_raise_no_warning(recwarn):
    fit_centre(
        np.random.default_rng(1).standard_t(3, 300), kernel_sd=1, schedule=SHORT_SCHEDULE, rng=1
    )
    assert not recwarn


def test_too_small_kernel_sd_raises_value_error():
    with pytest.raises(ValueError, match="increase kernel_sd"):
        fit_centre([-1, 0, 1], kernel_sd=0.001)
