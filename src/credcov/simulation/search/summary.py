"""The tables that describe finished searches."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from credcov.measures.estimators import compute_wilson_limits
from credcov.measures.keys import ROW_KEY
from credcov.measures.study_summary import SearchSummary
from credcov.simulation.search.solve import Solution, SolutionStatus
from credcov.simulation.search.specification import Search
from credcov.simulation.search.worst_case import WorstCase
from credcov.simulation.study import Cell

# The columns of the tables, besides the row key and the searched settings.
RESULT_COLUMNS = (
    *("study", "search", "round", "target", "status", "value", "lower", "upper", "increasing"),
    *("coverage", "coverage_mcse", "coverage_lower", "coverage_upper"),
    *("replicates", "replicates_used", "failed", "message", "varied"),
)
_SLICE_SIZE = 201
_SURFACE_SIZE = 41  # points along each of two settings


class SearchRecord(NamedTuple):
    """A finished search. `failed_counts` follows its evaluations, then its confirmation."""

    start: Cell
    result: WorstCase | Solution
    confirmation_cell: Cell
    confirmation_labels: dict[str, Any]
    failed_counts: list[int]


def summarise_searches(search: Search, records: list[SearchRecord]) -> SearchSummary:
    outcomes, points, surfaces = [], [], []
    for index, record in enumerate(records):
        outcomes.append({"search": index} | _describe_outcome(search, record))
        evaluations = [*record.result.evaluations, record.result.confirmation]
        points += [
            {"search": index, "round": evaluation.round_index}
            | search.to_settings(evaluation.point)
            | {"replicates": evaluation.replicate_count, "failed": failed_count}
            | {"coverage": evaluation.covered_count / evaluation.replicate_count}
            for evaluation, failed_count in zip(evaluations, record.failed_counts, strict=True)
        ]
        if isinstance(record.result, WorstCase):
            surfaces.append(_tabulate_surface(search, record.result).assign(search=index))
    return SearchSummary(
        settings=tuple(search.ranges),
        log_scale_settings=tuple(name for name, each in search.ranges.items() if each.log_scale),
        target=search.target,
        outcomes=pd.DataFrame(outcomes).astype({"parameter": "str"}),
        points=pd.DataFrame(points),
        surface=pd.concat(surfaces, ignore_index=True) if surfaces else pd.DataFrame(),
    )


def _describe_outcome(search: Search, record: SearchRecord) -> dict[str, Any]:
    result = record.result
    point, count, covered_count, _ = result.confirmation
    settings, coverage = search.to_settings(point), covered_count / count
    lower, upper = compute_wilson_limits(coverage, count)
    labels = record.confirmation_labels | {
        "truth": record.start.truth_label,
        "method": record.start.method_label,
    }
    outcome = {key: labels[key] for key in ROW_KEY} | settings
    confirmed = (
        f"{coverage:.3f} (95% limits {lower:.3f} to {upper:.3f}) at {_format_settings(settings)}"
    )
    if isinstance(result, WorstCase):
        message = f"The lowest coverage found is {confirmed}."
    else:
        outcome |= {"target": search.target, "status": str(result.status)}
        [search_range] = search.ranges.values()
        for name in ("value", "lower", "upper"):
            number = getattr(result, name)
            outcome[name] = search_range.to_setting(number) if math.isfinite(number) else number
        outcome["increasing"] = result.increasing
        message = f"{_describe_solution(search, result)} Fresh replicates give {confirmed}."
        if search.target and upper < search.target and math.isfinite(result.value):
            message += (
                " That is below the target: take the limit on the side of higher coverage, and "
                "check it, since the coverage of discrete data is not monotone."
            )
    used_count = count + sum(evaluation.replicate_count for evaluation in result.evaluations)
    if failed_count := sum(record.failed_counts):
        message += (
            f" Of {used_count:,} replicates, {failed_count:,} failed and count as not covering."
        )
    return outcome | {
        "coverage": coverage,
        "coverage_mcse": math.sqrt(coverage * (1 - coverage) / count),
        "coverage_lower": lower,
        "coverage_upper": upper,
        "replicates_used": used_count,
        "failed": failed_count,
        "message": message,
    }


def _describe_solution(search: Search, solution: Solution) -> str:
    [(name, search_range)] = search.ranges.items()
    span = f"{name} from {search_range.low:.12g} to {search_range.high:.12g}"
    limits = f"{solution.lower:.12g} to {solution.upper:.12g}".replace("inf", "∞")
    crossing = f"{name} = {solution.value:.12g} (95% limits {limits})"
    match solution.status:
        case SolutionStatus.SOLVED:
            return f"Coverage reaches {search.target:g} at {crossing}."
        case SolutionStatus.INCONCLUSIVE:
            return (
                f"Coverage may reach {search.target:g} at {crossing}, but the solution may lie "
                "outside the range; widen the range or raise the budget."
            )
        case SolutionStatus.OUT_OF_REACH:
            return f"The target is out of reach: coverage is below {search.target:g} for {span}."
        case SolutionStatus.EXCEEDED:
            return f"Coverage is already above {search.target:g} for {span}."
        case SolutionStatus.NOT_MONOTONE:
            rise, fall = (
                " and ".join(f"{v:.12g}" for v in pair or ())
                for pair in (solution.rise, solution.fall)
            )
            return (
                f"Coverage is not monotone in {name}: it rises between {rise}, and falls between "
                f"{fall}. Narrow the range, or search for the worst case."
            )


def _tabulate_surface(search: Search, result: WorstCase) -> pd.DataFrame:
    """Return the fitted coverage on a grid of two settings, or else on a slice along each."""
    names, ranges = list(search.ranges), search.ranges.values()
    if len(names) == 2:
        axes = [np.unique(each.from_unit(np.linspace(0, 1, _SURFACE_SIZE))) for each in ranges]
        surface = pd.DataFrame(itertools.product(*axes), columns=names)
    else:
        worst = dict(zip(names, result.confirmation.point, strict=True))
        surface = pd.concat(
            pd.DataFrame(
                worst
                | {name: np.unique(each.from_unit(np.linspace(0, 1, _SLICE_SIZE))), "varied": name}
            )
            for name, each in search.ranges.items()
        )
    return surface.assign(coverage=result.predict_coverage(surface[names].to_numpy()))


def _format_settings(settings: dict[str, float]) -> str:
    return ", ".join(f"{name} = {value:.12g}" for name, value in settings.items())
