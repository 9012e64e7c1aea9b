"""Competing explanations of the data: independent or dependent noise, and jumps or steep slopes."""

from collections.abc import Callable
from dataclasses import replace

from .dependence import MIN_EFFECTIVE_COUNT, Grouping
from .evidence import DECISIVE_LEAD, PROFILE_DROP
from .local import compute_penalised_evidence, list_local_blocks, replace_windows_by_jumps
from .model import Model
from .refinement import (
    AblationOptions,
    RefinedModel,
    fit_dependent_model,
    profile_dependence,
    refine_model,
    select_grouping,
)

_MAX_EFFECTIVE_FRACTION = 0.75  # of the rows; the sets' excess coverage absorbs weaker dependence
_MAX_RETAINED_FRACTION = 0.75  # of the parameters, in a second-best fit with dependent noise
_MAX_PARAMETERS_PER_ROW = 0.25  # beyond it, a fit to drifting data follows the noise
_MIN_DRIFT_LEAD = 1.0  # in twice the log evidence, which is nearly flat among slow correlations
_MAX_SPURIOUS_GAIN = 40.0  # in twice the log evidence
_NOISELESS_VARIANCE = 1e-6  # of a standardised response; smaller residuals are numerical error


def fit_hypotheses(
    model: Model,
    grouping: Grouping | None,
    options: AblationOptions,
    report_progress: Callable[[str], object],
) -> list[RefinedModel]:
    """Return a fit for each model of the noise that is worth trying, independent first."""
    if grouping is not None:
        report_progress("dependent noise")
        return [refine_model(fit_dependent_model(model, grouping), options)]
    report_progress("independent noise")
    independent = refine_model(model, options)
    noise_sd = min(model.noise_sd.mean(), independent.model.noise_sd.mean())
    is_noisy = noise_sd**2 > _NOISELESS_VARIANCE
    # Local features can imitate correlated noise, but not with fewer parameters and such a gain.
    gain = _compute_support(independent.model) - _compute_support(model)
    is_simpler = _count_parameters(independent.model) < _count_parameters(model)
    screened = independent.model if is_simpler and gain > _MAX_SPURIOUS_GAIN else model
    if not (options.dependent_noise and is_noisy and (grouping := select_grouping(screened))):
        return [independent]
    report_progress("dependent noise")
    return [independent, *_fit_dependent_hypotheses(model, grouping, options)]


def _fit_dependent_hypotheses(
    model: Model, grouping: Grouping, options: AblationOptions
) -> list[RefinedModel]:
    """Return the fits with a drift, and the best other fit before and after its refinement.

    Local features can absorb correlated noise, so the fit without them remains a hypothesis.
    """
    profile = profile_dependence(fit_dependent_model(model, grouping))
    hypotheses = [RefinedModel(fit) for fit in profile if _is_drift(fit)]
    profile = [fit for fit in profile if _is_dependent(fit) and not _is_drift(fit)]
    best = max(profile, key=_compute_support, default=None)
    if best is None:
        return hypotheses
    unrefined = RefinedModel(best, alternatives=_select_upper_limit(profile))
    if not _is_rival(unrefined, model):
        return hypotheses
    refined = refine_model(best, options)
    if not _is_dependent(refined.model):
        return [*hypotheses, unrefined]
    if refined.noise_shape or refined.model.basis.blocks != best.basis.blocks:
        limit = _select_upper_limit(profile_dependence(refined.model))
        return [*hypotheses, unrefined, replace(refined, alternatives=limit)]
    return [*hypotheses, replace(unrefined, model=max(best, refined.model, key=_compute_support))]


def _is_rival(hypothesis: RefinedModel, reference: Model) -> bool:
    """Return whether the data support `hypothesis` well enough beside `reference`.

    Correlated noise can hide under any strong signal. Beside independent noise, it must therefore
    either have more support or replace some of the signal.
    """
    shortfall = _compute_support(reference) - _compute_support(hypothesis.model)
    if shortfall <= 0 or reference.rows.dependence or not hypothesis.model.rows.dependence:
        return shortfall <= DECISIVE_LEAD
    if list_local_blocks(reference):  # their penalties are too low if the noise is correlated
        lead, count = 2 * DECISIVE_LEAD, _count_parameters(hypothesis.model)
    else:
        lead = DECISIVE_LEAD
        count = min(map(_count_parameters, (hypothesis.model, *hypothesis.alternatives)))
    return shortfall <= lead and count < _MAX_RETAINED_FRACTION * _count_parameters(reference)


def _count_parameters(model: Model) -> float:
    """Return the effective number of weights, plus a position for each local feature."""
    return model.evidence.parameter_count + len(list_local_blocks(model))


def _select_upper_limit(profile: list[Model]) -> tuple[Model, ...]:
    """Return the last fit of `profile` after its best that the data do not exclude, if any."""
    best = max(profile, key=lambda fit: fit.log_evidence)
    later = (fit for fit in profile[profile.index(best) + 1 :] if not _is_drift(fit))
    limit = best.log_evidence - PROFILE_DROP / 2
    return tuple(fit for fit in later if fit.log_evidence > limit)[-1:]


def select_hypotheses(hypotheses: list[RefinedModel]) -> tuple[list[RefinedModel], str | None]:
    """Return the fits that the data do not exclude, the best first, and any reason for no sets.

    A drift counts as part of f, since it can imitate any smooth function. But if it is the best
    fit, and the first of `hypotheses`, with independent noise, is far worse or has a parameter
    for every few rows, the data do not separate f from the noise.
    """
    ranked = sorted(hypotheses, key=lambda h: _compute_support(h.model), reverse=True)
    best, *others = (hypothesis for hypothesis in ranked if not _is_drift(hypothesis.model))
    top_support, refusal = _compute_support(ranked[0].model), None
    independent = hypotheses[0].model
    is_saturated = _count_parameters(independent) > _MAX_PARAMETERS_PER_ROW * len(independent.rows)
    lead = DECISIVE_LEAD if is_saturated else _MAX_SPURIOUS_GAIN
    is_drift_best = top_support > _compute_support(best.model) + _MIN_DRIFT_LEAD
    if is_drift_best and top_support > _compute_support(independent) + lead:
        refusal = (
            "no bands are given, because the data are so strongly autocorrelated that they may "
            f"be worth fewer than {MIN_EFFECTIVE_COUNT} independent rows"
        )
    return [best, *(other for other in others if _is_rival(other, best.model))], refusal


def fit_jump_alternatives(model: Model) -> list[Model]:
    """Return the fit that has jumps in place of other local features, unless it is excluded."""
    jumps = replace_windows_by_jumps(model)
    # A window pays one penalty, where the two jumps that it may stand for pay one each.
    limit = _compute_support(model) - 2 * DECISIVE_LEAD
    return [jumps] if jumps and _compute_support(jumps) > limit else []


def _is_dependent(model: Model) -> bool:
    dependence, limit = model.rows.dependence, _MAX_EFFECTIVE_FRACTION * len(model.rows)
    return bool(dependence and dependence.effective_row_count < limit)


def _is_drift(model: Model) -> bool:
    return bool(model.rows.dependence and model.rows.dependence.is_drift)


def _compute_support(model: Model) -> float:
    """Return twice the log evidence, less the features' penalties and 1 for each correlation."""
    dependence = model.rows.dependence
    return compute_penalised_evidence(model) - (dependence.parameter_count if dependence else 0)
