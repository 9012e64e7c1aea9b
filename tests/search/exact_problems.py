"""Coverage problems with exact answers and vectorised simulators, for tests and benchmarks."""

import zlib

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri, stdtr
from scipy.stats import binom, qmc

from credcov.measures.verdicts import INCONCLUSIVE, classify_coverage

Z = ndtri(0.975)
NODES, WEIGHTS = np.polynomial.legendre.leggauss(40)


def run_plan(plan, simulate, seed):
    """Answer each request with `simulate(rng, point, replicate_count)`; return the result."""
    indicators = None
    while True:
        try:
            requests = plan.send(indicators)
        except StopIteration as stop:
            return stop.value
        indicators = [
            simulate(np.random.default_rng([seed, zlib.crc32(stream.encode())]), point, count)
            for point, count, stream in requests
        ]


def simulate_bernoulli(compute_coverage):
    """Return a simulator whose coverage at `point` is `compute_coverage(*point)`."""
    return lambda rng, point, count: rng.random(count) < compute_coverage(*point)


def run_stopping_rule(rule, rng, true_coverage, max_count=100_000, level=0.95):
    """Return the covered and total counts at which one cell stops, and its verdict."""
    covered_count, count, next_count = 0, 0, rule.get_first_count(max_count)
    while next_count > count:
        covered_count += rng.binomial(next_count - count, true_coverage)
        count, coverage = next_count, np.array([covered_count / next_count])
        [verdict] = classify_coverage(
            coverage, np.array([count]), level, sequential=rule.until_verdict
        )
        next_count = rule.choose_next_count(
            count, max_count, coverage, verdict == INCONCLUSIVE, count
        )
    return covered_count, count, verdict


def compute_normal_density(x):
    return np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)


def compute_z_coverage(n):
    """The coverage of mean ± 1.96 sd/√n for normal data."""
    return 2 * stdtr(n - 1, Z) - 1


class NormalPrior:
    """The 95% credible interval for a mean under a N(0, 1) prior, from 10 observations."""

    bounds = ((-2.0, 3.0),)
    n = 10

    def simulate(self, rng, point, count):
        sample_mean = point[0] + rng.standard_normal(count) / np.sqrt(self.n)
        return np.abs(sample_mean * self.n / (self.n + 1) - point[0]) <= Z / np.sqrt(self.n + 1)

    def compute_coverage(self, points):
        shift, half_width = points[:, 0] / np.sqrt(self.n), Z * np.sqrt(1 + 1 / self.n)
        return ndtr(shift + half_width) - ndtr(shift - half_width)


class Pretest:
    """The usual interval for a coefficient, after a second one is dropped if not significant.

    The settings are the second coefficient in standard errors, and the estimators' correlation.
    """

    bounds = ((0.0, 8.0), (0.0, 0.8))

    def simulate(self, rng, point, count):
        effect, correlation = point
        noise, test_noise = rng.standard_normal((count, 2)).T
        scale = np.sqrt(1 - correlation**2)
        return np.where(
            np.abs(effect + test_noise) > Z,
            np.abs(scale * noise + correlation * test_noise) <= Z,
            np.abs(scale * noise - correlation * effect) <= Z * scale,
        )

    def compute_coverage(self, points):
        effect, correlation = points.T[:, :, None]
        scale, test_noise = np.sqrt(1 - correlation**2), Z * NODES - effect

        def compute_mass(shift, half_width):
            return ndtr((shift + half_width) / scale) - ndtr((shift - half_width) / scale)

        restricted = compute_mass(correlation * effect, Z * scale)
        full = compute_mass(correlation * test_noise, Z)
        return 0.95 + ((restricted - full) * compute_normal_density(test_noise)) @ (Z * WEIGHTS)


class FivePretests:
    """The same with five independent pretests. The settings are the five coefficients.

    Keeping covariate j adds loading_j times its noise to the estimate's error, and dropping it
    adds the bias −loading_j · effect_j. The exact coverage inverts the characteristic function.
    """

    bounds = ((0.0, 4.0),) * 5
    loadings = np.array([0.5, 0.45, 0.4, 0.35, 0.3])

    def simulate(self, rng, point, count):
        noise = rng.standard_normal((count, 6))
        kept = np.abs(noise[:, 1:] + point) > Z
        error = noise[:, 0] + np.where(kept, noise[:, 1:], np.negative(point)) @ self.loadings
        return np.abs(error) <= Z * np.sqrt(1 + kept @ self.loadings**2)

    def compute_coverage(self, points):
        frequencies = 3 * (NODES + 1)
        transforms, variances = np.exp(-(frequencies**2) / 2)[None, None], np.ones(1)
        for loading, column in zip(self.loadings, points.T, strict=True):
            effects, inverse = np.unique(column, return_inverse=True)
            noise = Z * NODES - effects[:, None]
            masses, scaled = compute_normal_density(noise) * Z * WEIGHTS, loading * frequencies
            phases = np.exp(-1j * np.outer(effects, scaled))
            dropped = masses.sum(axis=1, keepdims=True) * phases
            kept = np.exp(-(scaled**2) / 2) - phases * (
                masses @ np.exp(1j * np.outer(Z * NODES, scaled))
            )
            transforms = np.concatenate([transforms * dropped[inverse], transforms * kept[inverse]])
            variances = np.r_[variances, variances + loading**2]
        kernels = np.sin(np.outer(Z * np.sqrt(variances), frequencies)) / frequencies
        return np.einsum("spf,sf->p", transforms.real, kernels * 3 * WEIGHTS) * 2 / np.pi


class WilsonInterval:
    """Wilson's interval for a proportion from 30 trials, whose coverage is discontinuous."""

    bounds = ((0.02, 0.5),)
    n = 30

    def contains(self, successes, proportion):
        return (successes - self.n * proportion) ** 2 <= Z**2 * self.n * proportion * (
            1 - proportion
        )

    def simulate(self, rng, point, count):
        return self.contains(rng.binomial(self.n, point[0], count), point[0])

    def compute_coverage(self, points):
        successes = np.arange(self.n + 1)
        return (binom.pmf(successes, self.n, points) * self.contains(successes, points)).sum(axis=1)


def find_exact_minimum(problem, bounds):
    """Minimise the exact coverage: a dense scan, then a local optimiser from its best point."""
    points = qmc.scale(
        qmc.Sobol(len(bounds), rng=0).random(4096 if len(bounds) == 1 else 512),
        *np.transpose(bounds),
    )
    coverages = problem.compute_coverage(points)
    polished = minimize(
        lambda point: problem.compute_coverage(point[None])[0],
        points[coverages.argmin()],
        bounds=bounds,
    )
    return min(polished.fun, coverages.min())
