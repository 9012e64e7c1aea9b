"""Estimators that use only the ties in a sample."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Le
from scipy.special import ndtr

from credcov.core.sets import Interval
from credcov.pitman_yor.sample import Sample
from credcov.pitman_yor.species import model_free, prediction
from credcov.pitman_yor.species.frequencies import Frequencies
from credcov.pitman_yor.species.goodness_of_fit import MISFIT_P_VALUE, compute_fit_p_value
from credcov.pitman_yor.species.likelihood import fit_parameters, fit_sigma
from credcov.pitman_yor.species.limits import compute_shrinkage
from credcov.pitman_yor.species.posterior import compute_joint_posterior, compute_sigma_posterior
from credcov.studies.common.scores import get_private_output
from credcov.studies.species.truths import UNSEEN_SHARE, MaxPrecision

type Precision = Annotated[float, Ge(0), Le(1e9)]

_SIGMA_NODES = 48
_MEAN_NODES = (24, 24)  # a mean needs fewer nodes than a quantile
_FORECAST_NODES = (12, 12)


def tabulate_frequencies(data: Any) -> Frequencies:
    return Frequencies.from_counts(Sample.from_data(data).counts)


def count_species(data: Any) -> int:
    """The number of distinct values, K."""
    return Sample.from_data(data).distinct


def fit_type_posterior(data: Any, level: float, precision: Precision = 1.0) -> dict[str, Any]:
    """The posterior interval for σ at a fixed M: plain, and shrunk towards σ̂ by √(1 − 2^−σ̂)."""
    sample = tabulate_frequencies(data)
    estimate = fit_sigma(sample, precision)
    posterior = compute_sigma_posterior(sample, precision, _SIGMA_NODES)
    sd = math.sqrt(posterior.mean((posterior.sigma - posterior.mean(posterior.sigma)) ** 2))
    lower, upper = posterior.compute_sigma_interval(level)
    factor = compute_shrinkage(estimate)
    shrunk = estimate + factor * (lower - estimate), estimate + factor * (upper - estimate)
    return {
        "plain": Interval(lower, upper, estimate=estimate, se=sd),
        "shrunk": Interval(*shrunk, estimate=estimate, se=factor * sd),
        "_posterior": posterior,
    }


def score_normal_distance(result: Any, true_value: float, known: Any) -> dict[str, float]:
    """The largest gap between the distribution functions of σ's posterior and its normal limit."""
    posterior, limits = get_private_output(result, "_posterior"), (known or {}).get("limits")
    if posterior is None or limits is None:
        return {}
    sigma, cdf = posterior.compute_sigma_cdf()
    normal = ndtr((sigma - result["plain"].estimate) / limits.posterior_sd)
    return {"normal_distance": np.abs(cdf - normal).max()}


def fit_jointly(data: Any, most: MaxPrecision = 5.0) -> dict[str, float]:
    """The M of the joint maximum of the likelihood of (σ, M), with M in [0, most]."""
    estimate = fit_parameters(tabulate_frequencies(data), (0.0, most))
    return {
        "estimate": estimate.precision,
        "sigma_hat": estimate.sigma,
        "at_zero": estimate.precision == 0,
    }


def estimate_forensic_ratio(data: Any, precision: Precision | Literal["bayes"] = 1.0) -> float:
    """The likelihood ratio for a match on a new type, over n; M is fixed or has a prior."""
    sample = tabulate_frequencies(data)
    if precision == "bayes":
        return (
            prediction.compute_likelihood_ratio(compute_joint_posterior(sample, _MEAN_NODES))
            / sample.n
        )
    return (
        prediction.compute_likelihood_ratio(
            compute_sigma_posterior(sample, precision, _MEAN_NODES[0])
        )
        / sample.n
    )


def fit_type_interval(
    data: Any, level: float, max_precision: MaxPrecision = 5.0
) -> dict[str, Interval]:
    """The interval for σ of `credcov species`, against σ₀ and σ₀,ₙ; M̂ is on [0, max_precision]."""
    sample = tabulate_frequencies(data)
    limits = compute_joint_posterior(sample, _MEAN_NODES).compute_sigma_interval(level)
    precision = fit_parameters(sample, (0.0, max_precision)).precision
    interval = Interval(*limits, estimate=fit_parameters(sample).sigma, precision_hat=precision)
    return {"sigma_0": interval, "centre": interval}


def forecast_without_model(data: Any, level: float, known: Any) -> dict[str, Interval]:
    """The default limits of `credcov species` for the unseen share and the new species."""
    sample = tabulate_frequencies(data)
    return {UNSEEN_SHARE: model_free.estimate_unseen_share(sample, level)} | {
        name: model_free.forecast_new_species(sample, draw_count, level)
        for name, draw_count in known["draw_counts"].items()
    }


def forecast_with_model(data: Any, level: float, known: Any) -> dict[str, Interval]:
    """The Pitman-Yor posterior limits for the unseen share and the new species in n draws."""
    sample = tabulate_frequencies(data)
    posterior = compute_joint_posterior(sample, _FORECAST_NODES)
    p_value = compute_fit_p_value(sample, fit_parameters(sample))
    intervals = {
        UNSEEN_SHARE: Interval(
            *prediction.compute_unseen_mass_interval(posterior, level),
            estimate=prediction.compute_new_species_probability(posterior),
            misfit=p_value is not None and p_value < MISFIT_P_VALUE,
        )
    }
    for name, draw_count in known["draw_counts"].items():
        if draw_count != sample.n:
            continue  # one forecast costs as much as 100 without the model
        distribution = prediction.compute_new_species_distribution(posterior, draw_count)
        mean = prediction.compute_expected_new_species(posterior, draw_count)
        intervals[name] = Interval(*distribution.compute_interval(level), estimate=mean)
    return intervals
