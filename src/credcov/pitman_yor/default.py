"""The prior of `credcov interval`, which needs no tuning and is invariant to the data's units."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, stdtrit

from credcov.core.sets import Interval
from credcov.pitman_yor.distributions import evaluate_function
from credcov.pitman_yor.functionals import (
    MEAN,
    Expectation,
    Functional,
    Probability,
    build_indicator_rule,
    build_normal_rule,
)
from credcov.pitman_yor.marginal import Marginal
from credcov.pitman_yor.posterior import Sigma, compute_sigma_components, validate_parameters
from credcov.pitman_yor.quadrature import Floats
from credcov.pitman_yor.sample import Sample

PRECISION = 1.0
_MAX_DISCRETE_SIGMA = 0.8  # the largest type of discrete truth that `_require_discrete` accepts


@dataclass(frozen=True, eq=False)
class DefaultPosterior:
    """The corrected posterior of a functional, which is `origin` + `unit` times `marginal`."""

    marginal: Marginal
    estimate: float  # the sample proportion or sample mean
    bias: float
    origin: float = 0.0
    unit: float = 1.0
    skewness: float | None = None  # of the data, for a mean

    def compute_interval(self, level: float) -> Interval:
        """Return the equal-tailed interval, with the posterior mean and standard deviation."""
        standardised = self.marginal.interval(level)
        lower, upper = standardised.lower, standardised.upper
        if self.estimate in self.marginal.bounds:  # none or all of the data are in the set
            lower, upper = min(lower, self.estimate), max(upper, self.estimate)
        values: tuple = (lower, upper, standardised.estimate)
        lower, upper, mean = [self.origin + self.unit * x for x in values]
        return Interval(lower, upper, mean, self.unit * self.marginal.sd)

    def compute_density(self, x: Floats) -> Floats:
        return self.marginal.density((x - self.origin) / self.unit) / self.unit


def fit_default_posterior(
    sample: Sample, functional: Functional, sigma: Sigma = 0.0, variance_inflation: float = 1.0
) -> DefaultPosterior:
    """Return the posterior under M = 1 and a base measure G that is chosen for `functional`.

    For a probability, G(A) = ½; at σ = 0 that gives the Jeffreys interval. For a mean, G is normal
    with mean x̄ + g·s and standard deviation c·s·√(1 + g²), where s and g are the sample's standard
    deviation and skewness. c is 3, or 1.25 times Student's 97.5% point if that is more (n < 8).

    `variance_inflation` allows for serial correlation. It divides the counts for a probability, and
    its square root stretches the posterior of a mean about x̄.

    >>> sample = Sample.from_data([1, 1, 1, 0, 0, 0, 0, 0, 0, 0])
    >>> result = fit_default_posterior(sample, Probability.where(at_least=1)).compute_interval(0.95)
    >>> round(result.lower, 4), round(result.upper, 4)
    (0.0927, 0.6058)
    """
    validate_parameters(sigma, PRECISION)
    if sigma != 0:
        _require_discrete(sample)
    components = compute_sigma_components(sample, sigma, PRECISION)
    if isinstance(functional, Probability):
        counts, rule = functional.count_sample(sample), build_indicator_rule(0.5)
        atoms = counts.atoms / (1, variance_inflation, variance_inflation)
        marginal = Marginal.from_atoms(atoms, rule, PRECISION, components, functional.bounds)
        return DefaultPosterior(marginal.corrected(), counts.n_in / sample.n, marginal.bias)

    scores, mean, sd, skewness = _standardise_sample(sample, functional)
    base_sd = max(3.0, 1.25 * float(stdtrit(sample.n - 1, 0.975))) * math.hypot(1, skewness)
    atoms = MEAN.compute_atoms(Sample.concatenate([Sample(scores, sample.counts)]))
    rule = build_normal_rule(skewness, base_sd)
    marginal = Marginal.from_atoms(atoms, rule, PRECISION, components)
    unit = sd * math.sqrt(variance_inflation)
    return DefaultPosterior(marginal.corrected(), mean, sd * marginal.bias, mean, unit, skewness)


class _StandardisedSample(NamedTuple):
    scores: Floats
    mean: float
    sd: float
    skewness: float


def _standardise_sample(sample: Sample, functional: Expectation) -> _StandardisedSample:
    values, n = evaluate_function(functional.function, sample.values), sample.n
    if n == 1:
        raise ValueError("there is only one observation, so the variance cannot be estimated")
    if (minimum := values.min()) == (maximum := values.max()):
        raise ValueError(f"all {n:,} values are {minimum:g}, so the variance cannot be estimated")
    # A power of two scales without rounding, and keeps cubes from overflow and underflow.
    exponent = math.frexp(max(-minimum, maximum))[1]
    if exponent > 1000:
        raise ValueError("the values are too close to the largest number that a double can hold")
    scores, proportions = np.ldexp(values, -exponent), sample.counts / n
    scores -= (mean := proportions @ scores)
    scores -= (rounding_error := proportions @ scores)
    weighted = proportions * scores * scores
    variance, third_moment = weighted.sum(), weighted @ scores
    sd = math.sqrt(variance * n / (n - 1))
    scores /= sd
    skewness = float(third_moment / variance**1.5)
    return _StandardisedSample(
        scores, math.ldexp(mean + rounding_error, exponent), math.ldexp(sd, exponent), skewness
    )


def _require_discrete(sample: Sample) -> None:
    """Raise ValueError if the sample looks wholly or partly continuous.

    Under a discrete truth of type σ₀, values seen twice number (1 − σ₀)/2 times those seen once. A
    continuous part adds values seen once, and none seen twice.
    """
    singleton_count, doubleton_count = (
        np.count_nonzero(sample.counts == 1),
        np.count_nonzero(sample.counts == 2),
    )
    ratio = (1 - _MAX_DISCRETE_SIGMA) / 2
    if singleton_count == sample.n:
        evidence = (
            "no value occurs more than once"
            if singleton_count > 1
            else "there is only one observation"
        )
    elif (
        singleton_count > sample.n / 50
        and bdtr(doubleton_count, singleton_count + doubleton_count, ratio / (1 + ratio)) < 0.05
    ):
        evidence = f"{singleton_count:,} values occur once but only {doubleton_count:,} twice"
    else:
        return
    raise ValueError(
        f"the data do not look discrete: {evidence}. With sigma above 0, the correction holds "
        "only for discrete data; a continuous part, or a tail so heavy that it acts as one, gives "
        "the interval the wrong width. Leave sigma at 0, which is valid for any data"
    )
