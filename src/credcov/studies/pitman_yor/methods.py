"""Credible sets from the Pitman-Yor posterior, without and with the bias correction."""

from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Le

from credcov.core.plugin import plugin
from credcov.core.sets import Interval
from credcov.pitman_yor.functionals import (
    DistributionFunction,
    Probability,
    SetCounts,
    to_functional,
)
from credcov.pitman_yor.marginal import Marginal, Shape, build_fixed_components, shift_interval
from credcov.pitman_yor.posterior import MAX_MASS_COUNT, Posterior, Prior, Sigma
from credcov.pitman_yor.sample import Sample
from credcov.pitman_yor.samplers import draw_truncated
from credcov.studies.pitman_yor.truths import DistributionSpec, get_continuous_distribution

type Algorithm = Literal["exact", "truncated"]

SET_NAMES = ("uncorrected", "corrected")


def get_prior(sigma: Sigma, precision: float, base: DistributionSpec, **_: Any) -> Prior:
    """Return the prior that a method's settings describe."""
    return _build_prior(sigma, precision, frozendict(base))


@lru_cache(maxsize=64)
def _build_prior(sigma: Sigma, precision: float, base: DistributionSpec) -> Prior:
    return Prior(sigma, precision, get_continuous_distribution(base))


def _validate_settings(
    estimand: Any, algorithm: Algorithm, draws: int, shape: Shape, scaling: str, **settings: Any
) -> None:
    prior = get_prior(**settings)
    prior.base.validate()
    if algorithm == "truncated" and (
        isinstance(prior.sigma, str) or not isinstance(estimand, Probability)
    ):
        raise ValueError("the truncated algorithm needs a probability, and a number for sigma")
    if not isinstance(estimand, DistributionFunction):
        if scaling != "constant":
            raise ValueError(f"scaling: {scaling} needs the estimand distribution_function")
        to_functional(estimand).build_rule(prior.base)
    elif shape != "equal_tailed":
        raise ValueError(f"shape: {shape} is for intervals; a band is always symmetric")
    elif draws * (len(estimand.points or ()) + 1) > MAX_MASS_COUNT:
        raise ValueError(f"draws times points must be below {MAX_MASS_COUNT:,}")


@plugin(check=_validate_settings)
def fit_pitman_yor(
    data: Any,
    rng: np.random.Generator,
    level: float,
    estimand: Any,
    sigma: float | Literal["mle", "bayes"] = 0.5,
    precision: float = 1.0,
    base: dict[str, str | float] = frozendict(kind="norm"),  # type: ignore[assignment]
    algorithm: Algorithm = "exact",
    draws: Annotated[int, Ge(20), Le(10**7)] = 1000,
    shape: Shape = "equal_tailed",
    scaling: Literal["constant", "sd"] = "constant",
) -> dict[str, Any]:
    """Pitman-Yor credible sets, `uncorrected` and `corrected`; `sigma` may be mle or bayes.

    Intervals are exact, and `shape: symmetric` centres them on the posterior mean. A band's width
    follows `scaling`. `draws` is used by bands, and by the truncated algorithm of the thesis.
    """
    prior, sample = get_prior(sigma, precision, base), Sample.from_data(data)
    outputs: dict[str, Any] = {"distinct": sample.distinct}
    if isinstance(estimand, Probability):
        counts = estimand.count_sample(sample)
        outputs["n_in"], outputs["k_in"] = counts.n_in, counts.k_in
        if algorithm == "truncated":
            intervals = _sample_intervals(rng, counts, prior, estimand, level, shape, draws)
            return outputs | _name_sets(intervals)
        if not isinstance(sigma, str):
            return outputs | compute_cached_intervals(counts, prior, estimand, level, shape)

    posterior = Posterior(prior, sample)
    if isinstance(sigma, str):
        outputs["sigma_estimate"] = posterior.components[:, 0] @ posterior.components[:, 1]
    if isinstance(estimand, DistributionFunction):
        return outputs | _name_sets(posterior.bands(rng, estimand.points, level, draws, scaling))
    return outputs | _name_sets(posterior.of(estimand).intervals(level, shape))


def _name_sets[T](sets: tuple[T, T]) -> dict[str, T]:
    return dict(zip(SET_NAMES, sets, strict=True))


def _build_marginal(counts: SetCounts, prior: Prior, estimand: Probability) -> Marginal:
    rule, components = estimand.build_rule(prior.base), build_fixed_components(float(prior.sigma))
    return Marginal.from_atoms(counts.atoms, rule, prior.precision, components, estimand.bounds)


@lru_cache(maxsize=2**14)
def compute_cached_intervals(
    counts: SetCounts, prior: Prior, estimand: Probability, level: float, shape: Shape
) -> dict[str, Interval]:
    """Return both exact intervals. `counts` is sufficient, so replicates share cached results."""
    return _name_sets(_build_marginal(counts, prior, estimand).intervals(level, shape))


def _sample_intervals(
    rng: np.random.Generator,
    counts: SetCounts,
    prior: Prior,
    estimand: Probability,
    level: float,
    shape: Shape,
    draw_count: int,
) -> tuple[Interval, Interval]:
    """Return both intervals from `draw_count` draws of the truncated sampler."""
    sigma, precision = float(prior.sigma), float(prior.precision)
    base_mass = estimand.compute_value(prior.base)
    draws = draw_truncated(rng, counts[:], sigma, precision, base_mass, draw_count)
    mean = draws.mean()
    if shape == "symmetric":
        radius = np.quantile(np.abs(draws - mean), level)
        lower, upper = mean - radius, mean + radius
    else:
        lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2])
    unclipped = Interval(lower, upper, mean, draws.std(ddof=1))
    bias = _build_marginal(counts, prior, estimand).bias
    return (
        shift_interval(unclipped, 0.0, estimand.bounds),
        shift_interval(unclipped, -bias, estimand.bounds),
    )
