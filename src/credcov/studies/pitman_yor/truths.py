"""Distributions on the line. Each returns data, and the estimand's value (None without one).

Independent data are a `Sample`, which holds the distinct values and their counts;
``np.asarray(data)`` gives the observations.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Gt, Le, Len, Lt
from scipy.special import ndtr
lazy from scipy.signal import lfilter

from credcov.core.plugin import plugin
from credcov.pitman_yor import distributions
from credcov.pitman_yor.distributions import Continuous, Discrete, Distribution, Finite, Mixed, Zipf
from credcov.pitman_yor.functionals import DistributionFunction, Probability, to_functional
from credcov.pitman_yor.quadrature import Floats
from credcov.pitman_yor.sample import Sample

type TruthOutput = tuple[Sample, Any]
type BoundedSampleSize = Annotated[int, Le(distributions.MAX_SAMPLE_SIZE)]
type DistributionSpec = Mapping[str, Any]  # `kind` and its settings

_AT_MOST_ONE = Probability.where(at_most=1)


def get_distribution(kind: str, settings: Mapping[str, Any]) -> Distribution:
    """Return the distribution of a truth, which is built once for all its replicates."""
    return _build_distribution(kind, _freeze_settings(settings))


def get_continuous_distribution(spec: DistributionSpec) -> Continuous:
    """Return the distribution that a spec such as ``{kind: norm, loc: 1}`` denotes."""
    return _get_continuous(*_split_spec(_freeze_settings(spec)))


@lru_cache(maxsize=64)
def compute_true_value(distribution: Distribution, estimand: Any) -> Any:
    if estimand is None:
        return None
    if not isinstance(estimand, DistributionFunction):
        estimand = to_functional(estimand)
    value = estimand.compute_value(distribution)
    if not callable(value) and not np.isfinite(value).all():
        raise ValueError("this truth has no finite mean")
    return value


def _create_validator(kind: str) -> Callable[..., None]:
    def validate_settings(estimand: Any, **settings: Any) -> None:
        try:
            distribution = get_distribution(kind, settings)
        except TypeError as error:  # the settings within a spec have no signature to check
            raise ValueError(
                f"a distribution has a missing, unknown or mistyped key: {error}"
            ) from None
        is_mixed = isinstance(distribution, Mixed)
        for component in vars(distribution).values() if is_mixed else [distribution]:
            if isinstance(component, Discrete | Continuous):
                component.validate()
        compute_true_value(distribution, estimand)

    return validate_settings


@plugin(check=_create_validator("finite"))
def draw_finite(
    rng: np.random.Generator,
    n: int,
    probabilities: Annotated[Sequence[Annotated[float, Ge(0)]], Len(1)],
    values: Sequence[float] | None = None,
    estimand: Any = None,
) -> TruthOutput:
    """Given probabilities on 1, 2, ..., or on `values`."""
    law = _build_distribution(
        "finite", frozendict(probabilities=(*probabilities,), values=values and (*values,))
    )
    return law.draw(rng, n), compute_true_value(law, estimand)


@plugin(check=_create_validator("zipf"))
def draw_zipf(
    rng: np.random.Generator, n: int, exponent: Annotated[float, Gt(1)], estimand: Any = None
) -> TruthOutput:
    """P{k} proportional to k^-exponent on 1, 2, ..., with the support untruncated."""
    law = Zipf(exponent)
    return law.draw(rng, n), compute_true_value(law, estimand)


@plugin(check=_create_validator("discrete"))
def draw_discrete(
    rng: np.random.Generator, n: int, distribution: DistributionSpec, estimand: Any = None
) -> TruthOutput:
    """Any discrete distribution of scipy.stats, such as {kind: binom, n: 20, p: 0.5}."""
    law = get_distribution("discrete", {"distribution": distribution})
    return law.draw(rng, n), compute_true_value(law, estimand)


@plugin(check=_create_validator("continuous"))
def draw_continuous(
    rng: np.random.Generator,
    n: BoundedSampleSize,
    distribution: DistributionSpec,
    estimand: Any = None,
) -> TruthOutput:
    """Any continuous distribution of scipy.stats, such as {kind: lognorm, s: 1}."""
    law = get_distribution("continuous", {"distribution": distribution})
    return law.draw(rng, n), compute_true_value(law, estimand)


@plugin(check=_create_validator("mixed"))
def draw_mixed(
    rng: np.random.Generator,
    n: BoundedSampleSize,
    discrete: DistributionSpec,
    continuous: DistributionSpec,
    weight: Annotated[float, Ge(0), Le(1)],
    estimand: Any = None,
) -> TruthOutput:
    """A discrete distribution mixed with a continuous one, which has probability `weight`."""
    parts = {"discrete": discrete, "continuous": continuous, "weight": weight}
    law = get_distribution("mixed", parts)
    return law.draw(rng, n), compute_true_value(law, estimand)


@plugin(check=_create_validator("autoregressive"))
def draw_autoregressive(
    rng: np.random.Generator,
    n: BoundedSampleSize,
    correlation: Annotated[float, Gt(-1), Lt(1)],
    distribution: DistributionSpec = frozendict(kind="norm"),
    noise_proportion: Annotated[float, Ge(0), Le(1)] = 0.0,
    repeats: Annotated[int, Ge(1)] = 1,
    estimand: Any = None,
) -> tuple[Floats, Any]:
    """A stationary series, in order: a Gaussian AR(1) process transformed to `distribution`.

    White noise makes up `noise_proportion` of the process's variance, and each value fills
    `repeats` consecutive rows.
    """
    innovations, noise = rng.standard_normal((2, -(-n // repeats)))
    innovations[1:] *= math.sqrt(1 - correlation**2)
    process = lfilter([1.0], [1.0, -correlation], innovations)
    scores = math.sqrt(1 - noise_proportion) * process + math.sqrt(noise_proportion) * noise
    law = get_continuous_distribution(distribution)
    series = law.ppf(ndtr(scores))[np.arange(n) // repeats]
    return series, compute_true_value(law, estimand)


def _validate_at_most_one(estimand: Any) -> None:
    if estimand != _AT_MOST_ONE:
        raise ValueError("this truth needs the estimand {kind: probability, at_most: 1}")


@plugin(check=_validate_at_most_one)
def draw_random_probability(
    rng: np.random.Generator, n: BoundedSampleSize, form: Literal["discrete", "continuous", "mixed"]
) -> TruthOutput:
    """Waiting times with P(X ≤ 1) uniform over replicates: all, none or half are rounded up."""
    probability = rng.uniform(math.ulp(1), 1)
    times = rng.exponential(-1 / math.log1p(-probability), n)
    is_rounded = rng.random(n) < {"discrete": 1, "continuous": 0, "mixed": 0.5}[form]
    return Sample.from_data(np.where(is_rounded, np.ceil(times), times)), probability


@lru_cache(maxsize=64)
def _build_distribution(kind: str, settings: frozendict[str, Any]) -> Distribution:
    match kind:
        case "finite":
            return _build_finite(**settings)
        case "zipf" if not Zipf(**settings).exponent > 1:
            raise ValueError(f"exponent must be above 1; got {settings['exponent']}")
        case "zipf":
            return Zipf(**settings)
        case "discrete":
            return Discrete(*_split_spec(settings["distribution"]))
        case "continuous" | "autoregressive":
            return get_continuous_distribution(settings["distribution"])
        case "mixed":
            name, rest = _split_spec(settings["discrete"])
            is_ours = name in ("finite", "zipf")
            discrete = _build_distribution(name, rest) if is_ours else Discrete(name, rest)
            return Mixed(
                discrete, get_continuous_distribution(settings["continuous"]), settings["weight"]
            )
    raise ValueError(f"{kind} is not a distribution on the line")


_get_continuous = lru_cache(maxsize=64)(distributions.create_continuous)


def _build_finite(probabilities: Sequence[float], values: Sequence[float] | None = None) -> Finite:
    values = range(1, len(probabilities) + 1) if values is None else values
    if min(probabilities) < 0 or not abs(sum(probabilities) - 1) <= 1e-6:
        total = sum(probabilities)
        raise ValueError(f"probabilities must be at least 0 and add up to 1; got {total:.7g}")
    if not len({*filter(math.isfinite, values)}) == len(values) == len(probabilities):
        raise ValueError(f"there must be {len(probabilities)} different, finite values")
    atoms = sorted(atom for atom in zip(values, probabilities, strict=True) if atom[1])
    return Finite(*zip(*atoms, strict=True))


def _split_spec(spec: DistributionSpec) -> tuple[str, frozendict[str, Any]]:
    """Return the `kind` of `spec`, and its other settings."""
    if not isinstance(spec.get("kind"), str):
        raise ValueError(f"{dict(spec)} needs a `kind` that names a distribution")
    return spec["kind"], frozendict({name: spec[name] for name in spec if name != "kind"})


def _freeze_settings(value: Any) -> Any:
    if isinstance(value, dict | frozendict):
        return frozendict({key: _freeze_settings(item) for key, item in value.items()})
    return tuple(map(_freeze_settings, value)) if isinstance(value, list) else value
