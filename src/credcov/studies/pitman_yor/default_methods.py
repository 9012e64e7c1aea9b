"""The interval of `credcov interval` as a method, and its two usual alternatives for a mean."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Le, Lt
from scipy.special import stdtrit

from credcov.core.plugin import plugin
from credcov.core.sets import Interval
from credcov.pitman_yor.default import fit_default_posterior
from credcov.pitman_yor.distributions import validate_sample_size
from credcov.pitman_yor.functionals import to_functional
from credcov.pitman_yor.sample import Sample
from credcov.pitman_yor.serial import estimate_variance_inflation

_CHUNK_SIZE = 15_000  # resampled values held at once; this many fit in the processor's cache


@plugin(check=to_functional)
def fit_default_interval(
    data: Any,
    level: float,
    estimand: Any,
    sigma: Annotated[float, Ge(0), Lt(1)] | Literal["mle", "bayes"] = 0.0,
    independent: bool = False,
) -> Interval:
    """The interval that `credcov interval` gives; `independent` ignores serial correlation."""
    sample, functional, inflation = Sample.from_data(data), to_functional(estimand), 1.0
    if not (independent or isinstance(data, Sample)):  # a Sample has no order
        inflation = estimate_variance_inflation(data, functional, level)
    posterior = fit_default_posterior(sample, functional, sigma, inflation)
    credible = posterior.compute_interval(level)
    return Interval(credible.lower, credible.upper, posterior.estimate, credible.se)


def fit_t_interval(data: Any, level: float) -> Interval:
    """Student's interval for the mean."""
    values, mean, se = _compute_mean_and_se(data)
    half_width = se * float(stdtrit(values.size - 1, (1 + level) / 2))
    return Interval(mean - half_width, mean + half_width, mean, se)


def fit_bootstrap_t(
    data: Any,
    rng: np.random.Generator,
    level: float,
    resamples: Annotated[int, Ge(39), Le(10**6)] = 999,
) -> Interval:
    """The equal-tailed bootstrap-t interval for the mean."""
    values, mean, se = _compute_mean_and_se(data)
    n, centred = values.size, values - mean
    pivots = []
    for size in np.diff(np.arange(0, resamples, max(1, _CHUNK_SIZE // n)), append=resamples):
        resampled = centred.take(rng.integers(n, size=(size, n), dtype=np.uint32))
        means = resampled.mean(axis=1)
        variances = np.maximum(np.vecdot(resampled, resampled) / n - means**2, 0) / (n - 1)
        with np.errstate(divide="ignore", invalid="ignore"):  # a constant resample
            pivots.append(np.where(means == 0, 0.0, means / np.sqrt(variances)))
    sorted_pivots = np.sort(np.concatenate(pivots))
    rank = max(1, math.floor((resamples + 1) * (1 - level) / 2 + 1e-9))
    return Interval(mean - se * sorted_pivots[-rank], mean - se * sorted_pivots[rank - 1], mean, se)


def _compute_mean_and_se(data: Any) -> tuple[np.ndarray, float, float]:
    if validate_sample_size(len(data)) < 2:
        raise ValueError(f"a standard error needs n of at least 2; got {len(data)}")
    values = np.asarray(data, dtype=np.float64)
    return values, values.mean(), values.std(ddof=1) / math.sqrt(values.size)
