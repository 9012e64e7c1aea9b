"""Errors-in-variables regression: modelling the latent covariate against ignoring its noise."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, Le

from credcov.core.plugin import plugin
from credcov.core.sets import Ball, Interval
from credcov.models.checks import Floats
from credcov.models.errors_in_variables import (
    MAX_GRID_SIZE,
    MAX_KNOT_COUNT,
    Prior,
    fit_curve,
    fit_line,
    least_squares,
)
from credcov.studies.common.ranges import Count, Positive
from credcov.studies.lectures.shared import Outputs, build_schedule, describe_convergence

type Pairs = tuple[Floats, Floats]
type Function = Callable[[Floats], Floats]
type PairCount = Annotated[int, Ge(3), Le(500_000)]
type GridSize = Annotated[int, Ge(2), Le(MAX_GRID_SIZE)]

LATENT_HALF_WIDTH = 2.0


def _draw_pairs(rng: np.random.Generator, n: int, f: Function, noise_sd: float) -> Pairs:
    z = rng.uniform(-LATENT_HALF_WIDTH, LATENT_HALF_WIDTH, n)
    return rng.normal(z, noise_sd), rng.normal(f(z), noise_sd)


def draw_noisy_line(
    rng: np.random.Generator, n: PairCount, slope: float = 1.0, noise_sd: Positive = 0.5
) -> tuple[Pairs, float]:
    """Z uniform on (−2, 2) and slope × Z, both observed with noise; the true value is the slope."""
    return _draw_pairs(rng, n, lambda z: slope * z, noise_sd), slope


def draw_noisy_sine(
    rng: np.random.Generator, n: PairCount, period: Positive = 4.0, noise_sd: Positive = 0.5
) -> tuple[Pairs, Function]:
    """Z uniform on (−2, 2) and a sine of Z, both observed with noise; the truth is the function."""

    def evaluate_sine(z: Floats) -> Floats:
        return np.sin(2 * np.pi / period * z)

    return _draw_pairs(rng, n, evaluate_sine, noise_sd), evaluate_sine


def fit_eiv_naive(data: Pairs, level: float) -> Outputs:
    """The least-squares t interval for the slope, which ignores the noise in the covariate."""
    fit = least_squares(*data, level)
    return {"slope": Interval(fit.interval.lower, fit.interval.upper, fit.slope), "_fit": fit}


@plugin(check=build_schedule)
def fit_eiv_line(
    data: Pairs,
    rng: np.random.Generator,
    level: float,
    concentration: Positive = 1.0,
    points: GridSize = 25,
    chains: Count = 2,
    sweeps: Count = 1000,
    burn_in: int = 200,
) -> Outputs:
    """A credible interval for the slope, with a Dirichlet process prior on Z in [−3, 3]."""
    prior = Prior(points=points, concentration=concentration)
    fit = fit_line(*data, prior=prior, schedule=build_schedule(chains, sweeps, burn_in), rng=rng)
    interval = fit.interval(level)
    slope = Interval(interval.lower, interval.upper, fit.slope.mean(), fit.slope.std(), mass=level)
    return {"slope": slope, **describe_convergence(fit.rhat), "_fit": fit}


@plugin(check=build_schedule)
def fit_eiv_curve(
    data: Pairs,
    rng: np.random.Generator,
    level: float,
    concentration: Positive = 10.0,
    points: GridSize = 25,
    knots: Annotated[int, Ge(2), Le(MAX_KNOT_COUNT)] = 13,
    reach: Annotated[float, Gt(0), Le(3)] = LATENT_HALF_WIDTH,
    chains: Count = 2,
    sweeps: Count = 1000,
    burn_in: int = 200,
) -> Outputs:
    """A sup-norm credible ball for a piecewise linear f, from −`reach` to `reach`."""
    prior = Prior(points=points, concentration=concentration)
    schedule = build_schedule(chains, sweeps, burn_in)
    fit = fit_curve(*data, knots=knots, prior=prior, schedule=schedule, rng=rng)
    # A draw is furthest from the centre at a knot or an end, but the truth can be anywhere.
    at = np.union1d(fit.knots[np.abs(fit.knots) < reach], np.linspace(-reach, reach, 81))
    band = fit.band(level, at)
    ball = Ball(band.centre, band.radius, "sup", at, mass=band.mass)
    return {"curve": ball, **describe_convergence(fit.rhat)}
