"""`credcov.species`: validation of the arguments, and assembly of the result."""

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from tqdm import tqdm

from credcov.analysis.species.inputs import tabulate_groups, tabulate_sample
from credcov.analysis.species.results import (
    Forecast,
    IndexableInterval,
    Predictions,
    SpeciesAnalysis,
    SpeciesComparison,
    SpeciesEstimates,
)
from credcov.core.errors import InputError
from credcov.pitman_yor.species import model_free, prediction
from credcov.pitman_yor.species.frequencies import Frequencies
from credcov.pitman_yor.species.goodness_of_fit import MISFIT_P_VALUE, compute_fit_p_value
from credcov.pitman_yor.species.likelihood import compute_log_likelihood, fit_parameters
from credcov.pitman_yor.species.posterior import Posterior, compute_joint_posterior

MAX_DRAW_RATIO = 10_000  # further draws, as a multiple of the sample size
MAX_DRAW_COUNT = 10**12  # doubles cannot hold the model's probabilities far beyond

type DrawCounts = float | Sequence[float] | None


def species(
    *,
    labels: Any = None,
    counts: Any = None,
    frequencies: Any = None,
    matrix: Any = None,
    by: Any = None,
    more: DrawCounts = None,
    level: float = 0.95,
    plug_in_at: tuple[float, float] | None = None,
) -> Any:
    """Estimate the sample coverage, forecast new species, and fit a Pitman-Yor process.

    The default limits assume only that the observations are independent draws from one community.
    The predictions of the Pitman-Yor model (Franssen 2023, chapter 4) come with a test of its fit.

    Parameters
    ----------
    labels : array_like or DataFrame, optional
        One label for each observation; each row of a DataFrame is one label. Missing labels are
        left out.
    counts : array_like or mapping, optional
        One count for each species. Zeros are ignored. With `labels`, the counts of a label that
        occurs more than once are added.
    frequencies : mapping or array_like, optional
        How many species were seen each number of times: a mapping or Series such as
        ``{1: 14, 2: 5}``, or rows of (frequency, species).
    matrix : array_like or DataFrame, optional
        Counts with a row for each site and a column for each species. The rows are added.
    by : array_like or DataFrame, optional
        The group, such as the site, of each row of the data. Each group is a sample of its own.
    more : int or sequence of int, optional
        The numbers of further draws to forecast. By default, the size of the sample.
    level : float, default 0.95
        The nominal level of each interval.
    plug_in_at : (float, float), optional
        The (σ, M) of the model's plug-in predictions. By default, the maximum-likelihood fit.

    Returns
    -------
    SpeciesAnalysis or SpeciesComparison
        With `by`, a mapping from each group to its `SpeciesEstimates`, without the model.

    Raises
    ------
    InputError
        If an argument is invalid, or if the likelihood of a single sample has no maximum.

    Examples
    --------
    >>> result = species(frequencies={1: 40, 2: 12, 3: 5, 4: 3, 9: 1, 25: 1})
    >>> result.n, result.distinct, round(result.sample_coverage, 2), round(result.sigma, 2)
    (125, 62, 0.68, 0.51)
    >>> sites = species(matrix=[[9, 1, 0, 2], [4, 0, 1, 1]], by=["north", "south"])
    >>> sites["south"].singletons, sites.pooled.distinct
    (2, 4)
    """
    if not 0 < level < 1:
        raise InputError(f"level must be in (0, 1); got {level!r}")
    if by is None:
        sample = tabulate_sample(labels, counts, frequencies, matrix)
        try:
            return _analyse_sample(sample, more, level, plug_in_at)
        except ValueError as error:
            raise InputError(str(error)) from None
    if plug_in_at is not None:
        raise InputError("plug_in_at cannot be used with by, since no model is fitted to groups")
    samples, pooled = tabulate_groups(labels, counts, frequencies, matrix, by)
    groups = {}
    for group, sample in tqdm(samples.items(), unit=" groups", delay=2, leave=False, disable=None):
        try:
            if sample.n:
                groups[group] = _estimate_without_model(sample, more, level)
        except InputError as error:
            raise InputError(f"group {group!r}: {error}") from None
    if not groups:
        raise InputError("there are no observations")
    return SpeciesComparison(
        groups,
        _estimate_without_model(pooled, more, level) if pooled else None,
        tuple(group for group in samples if group not in groups),
    )


def _analyse_sample(
    sample: Frequencies, more: DrawCounts, level: float, plug_in_at: tuple[float, float] | None
) -> SpeciesAnalysis:
    fit = fit_parameters(sample)
    draw_counts = _validate_draw_counts(sample, more)
    sigma, precision = plug_in_at or (fit.sigma, fit.precision)
    if not (0 <= sigma < 1 and -sigma < precision < math.inf):
        raise InputError(f"the plug-in values need 0 ≤ σ < 1 and M > −σ; got {plug_in_at}")
    posterior = compute_joint_posterior(sample)
    model = _predict_with_model(posterior, draw_counts, level)
    plug_in = Posterior.from_point(sample, sigma, precision)
    fitted = Posterior.from_point(sample, fit.sigma, fit.precision)
    p_value = compute_fit_p_value(sample, fit)
    return SpeciesAnalysis(
        **vars(_estimate_without_model(sample, more, level)),
        sigma=fit.sigma,
        precision=fit.precision,
        log_likelihood=float(compute_log_likelihood(sample, fit.sigma, fit.precision)),
        sigma_interval=IndexableInterval(*posterior.compute_sigma_interval(level)),
        precision_interval=IndexableInterval(*posterior.compute_precision_interval(level)),
        expected_singletons=sample.n * prediction.compute_new_species_probability(fitted),
        fit_p_value=p_value,
        misfit=p_value is not None and p_value < MISFIT_P_VALUE,
        likelihood_ratio=model.likelihood_ratio,
        model=model,
        plug_in_at=(sigma, precision),
        plug_in=_predict_with_model(plug_in, draw_counts, level),
        posterior=posterior,
    )


def _estimate_without_model(
    sample: Frequencies, more: DrawCounts, level: float
) -> SpeciesEstimates:
    def build_forecast(draw_count: int) -> Forecast:
        interval = model_free.forecast_new_species(sample, draw_count, level)
        probability = model_free.estimate_new_species_probability(sample, draw_count)
        limits = int(interval.lower), int(interval.upper)
        return Forecast(draw_count, cast(float, interval.estimate), *limits, probability)

    share = model_free.estimate_unseen_share(sample, level)
    turing_estimate = cast(float, share.estimate)
    return SpeciesEstimates(
        n=sample.n,
        distinct=sample.distinct,
        singletons=sample.count_species(1),
        level=level,
        sample_coverage=1 - turing_estimate,
        sample_coverage_interval=IndexableInterval(1 - share.upper, 1 - share.lower),
        new_species_probability=turing_estimate,
        unseen_share=IndexableInterval(share.lower, share.upper),
        forecasts=tuple(map(build_forecast, _validate_draw_counts(sample, more))),
        sample=sample,
    )


def _predict_with_model(
    posterior: Posterior, draw_counts: Sequence[int], level: float
) -> Predictions:
    forecasts = (
        Forecast(
            count,
            prediction.compute_expected_new_species(posterior, count),
            *prediction.compute_new_species_distribution(posterior, count).compute_interval(level),
            prediction.compute_new_species_probability(posterior, count),
        )
        for count in tqdm(draw_counts, unit=" forecasts", delay=2, leave=False, disable=None)
    )
    return Predictions(
        prediction.compute_new_species_probability(posterior),
        IndexableInterval(*prediction.compute_unseen_mass_interval(posterior, level)),
        prediction.compute_likelihood_ratio(posterior),
        tuple(forecasts),
    )


def _validate_draw_counts(sample: Frequencies, more: DrawCounts) -> list[int]:
    draw_counts = np.ravel(sample.n if more is None else more).tolist()
    maximum = min(MAX_DRAW_RATIO * sample.n, MAX_DRAW_COUNT)
    for count in draw_counts:
        if not (isinstance(count, int | float) and 0 <= count <= maximum and count == int(count)):
            raise InputError(
                f"cannot forecast {count!r} more draws: give a whole number from 0 to {maximum:,}, "
                "the limit for a sample of this size"
            )
    return [int(count) for count in draw_counts]
