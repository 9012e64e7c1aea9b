"""Samples of species, with their future draws or the limits of their estimators."""

import functools
import math
from collections.abc import Callable
from operator import attrgetter
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Gt, Le, Lt
from scipy import special

from credcov.core.plugin import plugin
from credcov.pitman_yor.sample import Sample
from credcov.pitman_yor.species.community import POWER_LAW_SPECIES_COUNT, Community
from credcov.pitman_yor.species.limits import ZipfLimits
from credcov.pitman_yor.species.prior import compute_expected_distinct, draw_counts
from credcov.pitman_yor.zipf import draw_zipf
from credcov.studies.common.ranges import NonNegative, Positive

type Target = Callable[[ZipfLimits], float]
type MaxPrecision = Annotated[float, Gt(0), Le(1e9)]
type SampleSize = Annotated[int, Ge(1), Le(10**7)]
type Exponent = Annotated[float, Ge(1.05), Le(20)]
type LogPower = Annotated[float, Ge(-1), Le(1)]
type Ratios = tuple[Annotated[float, Gt(0), Le(100)], ...]
type Future = tuple[Sample, dict[str, float], dict[str, Any]]

UNSEEN_SHARE = "unseen_share"

get_zipf_limits = functools.cache(ZipfLimits)
get_power_law = functools.lru_cache(maxsize=4)(Community.from_power_law)


def _check_parameters(sigma: float, precision: float) -> None:
    if precision <= -sigma:
        raise ValueError("the precision must be above −sigma")


@plugin(check=_check_parameters)
def draw_pitman_yor_species(
    rng: np.random.Generator,
    n: Annotated[int, Le(10**7)],
    sigma: Annotated[float, Ge(0), Lt(1)] = 0.5,
    precision: Annotated[float, Gt(-1), Le(1e9)] = 1.0,
) -> tuple[Sample, float]:
    """Species 1, 2, … from a Pitman-Yor process; the true value is the mean number seen."""
    counts = draw_counts(rng, n, sigma, precision)
    return _build_sample(counts), compute_expected_distinct(n, sigma, precision)


def _check_estimand(estimand: object) -> None:
    if not isinstance(estimand, attrgetter | functools.partial):
        raise ValueError("the estimand must be species_type, species_precision or match_ratio")


@plugin(check=_check_estimand)
def draw_zipf_species(
    rng: np.random.Generator,
    n: Annotated[int, Ge(2), Le(10**8)],
    estimand: Target,
    exponent: Annotated[float, Ge(1.05), Le(20)] = 2.0,
) -> tuple[Sample, float, dict[str, ZipfLimits]]:
    """Species from Zipf's law; the true value is an estimator's limit, chosen by the estimand."""
    limits = get_zipf_limits(exponent, n)
    return draw_zipf(rng, n, exponent), estimand(limits), {"limits": limits}


def get_type_target() -> Target:
    """σ₀,ₙ, on which the estimators of the type are centred; it tends to 1/exponent."""
    return attrgetter("centre")


def get_precision_target(most: MaxPrecision = 5.0) -> Target:
    """M₀, the limit of the maximum-likelihood precision on [0, most]."""
    return functools.partial(ZipfLimits.compute_precision, maximum=most)


def get_ratio_target() -> Target:
    """1/(1 − σ₀,ₙ), on which the forensic likelihood ratio over n is centred."""
    return attrgetter("ratio_centre")


def draw_slowly_varying_species(
    rng: np.random.Generator, n: SampleSize, exponent: Exponent = 2.0, log_power: LogPower = 1.0
) -> tuple[Sample, dict[str, float]]:
    """Species from a power law with the tail factor (log u)^log_power; true values σ₀ and σ₀,ₙ."""
    counts = get_power_law(exponent, log_power).draw(rng, n)[1]
    centre = get_centre(exponent, log_power, n)
    return _build_sample(counts), {"sigma_0": 1 / exponent, "centre": centre}


@functools.cache
def get_centre(exponent: float, log_power: float, n: int) -> float:
    return get_power_law(exponent, log_power).compute_centre(n)


def draw_power_law_community(
    rng: np.random.Generator,
    n: SampleSize,
    exponent: Exponent = 2.0,
    ratios: Ratios = (0.25, 1, 10),
) -> Future:
    """Species from Zipf's law; true values: the unseen share, and new species in ratio·n draws."""
    return _draw_future(rng, get_power_law(exponent, 0.0), n, ratios)


def draw_finite_community(
    rng: np.random.Generator,
    n: SampleSize,
    species_count: Annotated[int, Ge(1), Le(POWER_LAW_SPECIES_COUNT)] = 200,
    exponent: NonNegative = 0.0,
    offset: NonNegative = 0.0,
    decay: NonNegative = 0.0,
    log_sd: Annotated[float, Ge(0), Le(10)] = 0.0,
    gamma_shape: Positive | None = None,
    dominant_count: Annotated[int, Ge(0)] = 0,
    dominant_weight: Positive = 1.0,
    ratios: Ratios = (0.25, 1, 10),
) -> Future:
    """Species from a finite community, with the true values of power_law_community.

    The weight of species k is the product of (k + offset)^−exponent, exp(−decay·k), a quantile of
    the lognormal with `log_sd`, one of the gamma with `gamma_shape`, and `dominant_weight` for
    k ≤ `dominant_count`. By default all weights are equal.
    """
    community = _build_finite_community(
        species_count, exponent, offset, decay, log_sd, gamma_shape, dominant_count, dominant_weight
    )
    return _draw_future(rng, community, n, ratios)


@functools.lru_cache(maxsize=4)
def _build_finite_community(
    species_count: int,
    exponent: float,
    offset: float,
    decay: float,
    log_sd: float,
    gamma_shape: float | None,
    dominant_count: int,
    dominant_weight: float,
) -> Community:
    ranks = np.arange(1.0, species_count + 1)
    probabilities = 1 - (ranks - 0.5) / species_count
    weights = special.softmax(
        log_sd * special.ndtri(probabilities) - exponent * np.log(ranks + offset) - decay * ranks
    )
    if gamma_shape:
        weights *= special.gammaincinv(gamma_shape, probabilities)
    weights[:dominant_count] *= dominant_weight
    return Community.from_weights(weights)


def _draw_future(rng: np.random.Generator, community: Community, n: int, ratios: Ratios) -> Future:
    indices, counts = community.draw(rng, n)
    draw_counts = {f"new_in_{ratio:g}n": math.ceil(ratio * n) for ratio in ratios}
    true_values = {UNSEEN_SHARE: community.compute_unseen_share(indices)}
    for name, draw_count in draw_counts.items():
        true_values[name] = community.count_new_species(indices, community.draw(rng, draw_count)[0])
    return _build_sample(counts), true_values, {"draw_counts": draw_counts}


def _build_sample(counts: np.ndarray) -> Sample:
    return Sample(np.arange(1.0, counts.size + 1), counts)
