import copy
import itertools

import numpy as np
import pytest
from scipy import special, stats

from credcov.models.chains import Schedule
from credcov.models.errors_in_variables import Prior, fit_curve, fit_line, least_squares

X, Y = np.array([-1.2, 0.1, 0.9, 2.1]), np.array([0.2, 1.4, 0.9, 2.6])
SMALL_PRIOR = Prior((-2, 3), points=4, concentration=2, noise=(0.7, 1.5), baseline=1, spread=2)
LONG_SCHEDULE, SHORT_SCHEDULE = Schedule(2, 100_100, 100), Schedule(2, 1500, 500, warn=False)


def compute_exact_moments(basis, covariance, concentration=SMALL_PRIOR.concentration):
    """E β, E β² and E σ: sum over the latent values, integrate β exactly and σ by Gauss's rule."""
    latent = np.array(list(itertools.product(range(SMALL_PRIOR.points), repeat=X.size)))
    counts = (latent[..., None] == np.arange(SMALL_PRIOR.points)).sum(axis=1)
    log_prior = special.gammaln(concentration / SMALL_PRIOR.points + counts).sum(axis=1)
    nodes, weights = special.roots_legendre(20)
    sigma = np.interp(nodes, [-1, 1], SMALL_PRIOR.noise)[:, None, None]
    cross, y = basis[latent] @ covariance, Y - SMALL_PRIOR.baseline
    inverse = np.linalg.inv(cross @ basis[latent].mT + sigma[..., None] ** 2 * np.eye(X.size))
    log_x = stats.norm(SMALL_PRIOR.grid[latent], sigma).logpdf(X).sum(axis=-1)
    log_y = (np.linalg.slogdet(inverse).logabsdet - inverse @ y @ y) / 2
    mass = special.softmax(np.log(weights)[:, None] + log_prior + log_x + log_y)
    mean = cross.mT @ inverse @ y
    variance = np.linalg.diagonal(covariance - cross.mT @ inverse @ cross)
    return [
        (mass[..., None] * moment).sum(axis=(0, 1)) for moment in (mean, mean**2 + variance, sigma)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("concentration", [0.16, 2, 20])
def test_line_sampler_matches_enumeration(concentration, assert_chain_mean):
    fit = fit_line(
        X,
        Y,
        prior=copy.replace(SMALL_PRIOR, concentration=concentration),
        schedule=LONG_SCHEDULE,
        rng=1,
    )
    basis = np.column_stack([np.ones(4), SMALL_PRIOR.grid - 0.5])
    mean, square, (noise,) = compute_exact_moments(
        basis, np.diag([4, (2 / (5 / 6)) ** 2]), concentration
    )
    draws = np.column_stack([fit.intercept + 0.5 * fit.slope - SMALL_PRIOR.baseline, fit.slope])
    assert_chain_mean(draws, mean)
    assert_chain_mean(draws**2, square)
    assert_chain_mean(fit.noise, noise)


@pytest.mark.slow
def test_curve_sampler_matches_enumeration(assert_chain_mean):
    fit = fit_curve(X, Y, knots=3, prior=SMALL_PRIOR, schedule=LONG_SCHEDULE, rng=1)
    basis = np.transpose([np.interp(SMALL_PRIOR.grid, [-2, 0.5, 3], hat) for hat in np.eye(3)])
    precision = np.array([[101, -100, 0], [-100, 201, -100], [0, -100, 101]]) / 4
    mean, square, (noise,) = compute_exact_moments(basis, np.linalg.inv(precision))
    assert_chain_mean(fit.values - SMALL_PRIOR.baseline, mean)
    assert_chain_mean((fit.values - SMALL_PRIOR.baseline) ** 2, square)
    assert_chain_mean(fit.noise, noise)


def draw_pairs(f, n, noise_sd):
    rng = np.random.default_rng(1)
    z = rng.uniform(-2, 2, n)
    return rng.normal(z, noise_sd), rng.normal(f(z), noise_sd)


@pytest.mark.slow
def test_short_chains_converge_at_low_concentration():
    """Gibbs steps alone give a mean R-hat of about 1.04 on such data."""
    rng, rhats = np.random.default_rng(1), []
    for _ in range(12):
        x, y = rng.uniform(-2, 2, 200) + rng.normal(0, 0.5, (2, 200))
        rhats.append(fit_line(x, y, prior=Prior(), schedule=Schedule(2, 1000, 200), rng=rng).rhat)
    assert np.mean(rhats) < 1.015


def test_least_squares_is_attenuated():
    x, y = draw_pairs(lambda z: z, 10**5, 0.5)
    fit, peer = least_squares(x, y, 0.9), stats.linregress(x, y)
    assert (fit.interval.lower, fit.interval.upper) == pytest.approx(
        stats.t(x.size - 2, peer.slope, peer.stderr).interval(0.9)
    )
    assert fit.intercept == pytest.approx(peer.intercept)
    assert fit.slope == pytest.approx(16 / 19, abs=4 * peer.stderr)


@pytest.mark.parametrize(("slope", "noise_sd"), [(0, 0.5), (0.5, 0.1), (1, 0.5), (-5, 0.5)])
def test_default_line_matches_orthogonal_regression(slope, noise_sd):
    x, y = draw_pairs(lambda z: 3 + slope * z, 300, noise_sd)
    fit = fit_line(x, y, schedule=SHORT_SCHEDULE, rng=1)
    run, rise = np.linalg.eigh(np.cov(x, y)).eigenvectors[:, -1]
    assert fit.slope.mean() == pytest.approx(rise / run, abs=2 * fit.slope.std())
    assert fit.slope.mean() == pytest.approx(slope, abs=4 * fit.slope.std())
    assert fit.intercept.mean() == pytest.approx(3, abs=4 * fit.intercept.std())
    assert fit.noise.mean() == pytest.approx(noise_sd, abs=4 * fit.noise.std())


def test_default_prior_is_equivariant_under_rescaling():
    x, y = draw_pairs(np.sin, 100, 0.3)
    original = fit_curve(x, y, schedule=SHORT_SCHEDULE, rng=1).band(at=[-1, 0, 1])
    rescaled = fit_curve(1e6 * x + 7e6, 1e6 * y - 4e6, schedule=SHORT_SCHEDULE, rng=1).band(
        at=[6e6, 7e6, 8e6]
    )
    assert original.contains(np.sin([-1, 0, 1])) and original.radius < 0.6
    assert (rescaled.centre + 4e6) / 1e6 == pytest.approx(original.centre, abs=0.05)
    assert rescaled.radius / 1e6 == pytest.approx(original.radius, rel=0.1)


def test_interval_covers_slope_of_noiseless_data():
    x = np.arange(10.0)
    slope = fit_line(x, x / 2, schedule=SHORT_SCHEDULE, rng=1).interval()
    assert slope.contains(0.5) and slope.size < 0.05  # the grid of Z leaves some noise


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit_line(X, Y[:3]), "x has 4 values but y has 3"),
        (lambda: fit_line([1, 1, 1, 1], Y), "x is constant"),
        (lambda: fit_line(X, [1, 2, None, 4]), r"y\[2\] is missing"),
        (lambda: fit_curve(X, Y, knots=1), "knots must be"),
        (lambda: fit_curve(X, Y, schedule=SHORT_SCHEDULE).band(at=[9]), "fitted only from"),
        (lambda: Prior(support=(1, 0)), "increasing"),
        (lambda: Prior(points=1), "points must be"),
    ],
)
def test_invalid_input_raises_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()
