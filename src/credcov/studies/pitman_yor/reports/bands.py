"""Simultaneous bands for the distribution function (Franssen 2023, Corollary 3.2.5)."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from credcov.pitman_yor.distributions import Zipf
from credcov.pitman_yor.functionals import DistributionFunction
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import ERRORS_NOTE, Table, format_with_error
from credcov.studies.common.tables import Outputs, format_sample_size
from credcov.studies.pitman_yor.reports.shared import (
    THEORY_CAPTION,
    Scenario,
    build_coverage_table,
    is_first_column,
    iterate_scenarios,
    plot_coverage_panel,
)

_TABLE_ENDPOINTS = (4, 20, 100)
_MAX_BASE_TAIL_MASS = 1e-15  # beyond T, for the bound on coverage up to T to hold
_BOUND_STYLE: dict[str, Any] = style.THEORY | {"linestyle": "-.", "linewidth": 0.7}
_COLOURS = (style.GREEN, style.ORANGE, style.PURPLE, style.SKY)


def report_bands(study: StudyResult) -> Outputs:
    """Coverage of bands, how far out one scaled by the sd holds, and one sample's bands."""
    scenarios = [
        each for each in iterate_scenarios(study) if isinstance(each.estimand, DistributionFunction)
    ]
    if not scenarios:
        return {}
    # On the whole line, a band that is scaled by the sd fails somewhere; the score says where.
    scored = [
        each
        for each in scenarios
        if each.method_settings["scaling"] == "sd" and "first_miss_mean" in each.rows
    ]
    unscored = [each for each in scenarios if not any(each is other for other in scored)]
    truths = list(dict.fromkeys(each.truth for each in scenarios))
    groups = [group for group in (unscored, scored) if group]
    row_counts = [max(sum(each.truth == truth for each in g) for truth in truths) for g in groups]
    figure, grid = style.create_subplots(sum(row_counts) + 1, len(truths), panel_height=2.0)
    for truth, column in zip(truths, grid.T, strict=True):
        panels = iter(column)
        for scenario in (each for each in unscored if each.truth == truth):
            plot_coverage_panel(axes := next(panels), scenario)
            axes.set(ylim=(-0.04, 1.04), ylabel="coverage" if is_first_column(axes) else "")
        for scenario in (each for each in scored if each.truth == truth):
            _plot_partial_coverage(next(panels), study, scenario)
        _plot_tails(column[-1], study, [each for each in scenarios if each.truth == truth])
    style.legend_below(figure, 4)
    figure.caption = (
        f"Simultaneous bands for the distribution function F. {THEORY_CAPTION} A band that is "
        "scaled by the posterior sd has no width beyond the largest observation, so it holds F up "
        "to T at most as often as an observation exceeds T."
    )
    outputs: Outputs = {"py_band": figure, "py_band_coverage": build_coverage_table(scenarios)}
    return outputs | ({"partial_coverage": _build_partial_table(study, scored)} if scored else {})


def _compute_partial_coverage(
    study: StudyResult, scenario: Scenario, n: int, endpoints: np.ndarray
) -> pd.DataFrame:
    """Return whether each replicate's corrected band holds F for all t ≤ T, with a column per T."""
    rows = study.replicates(["covered", "first_miss"], n=n, set="corrected", **scenario.keys)
    first_misses = rows["first_miss"].astype(float).mask(rows["covered"].astype(bool), np.inf)
    return pd.DataFrame(first_misses.to_numpy()[:, None] > endpoints)


def _compute_coverage_bound(scenario: Scenario, n: int, endpoints: np.ndarray) -> np.ndarray:
    """Return P(largest observation > T), or NaN where G has mass beyond T or F is unknown."""
    if not isinstance(scenario.distribution, Zipf):
        return np.full(endpoints.size, np.nan)
    is_valid = scenario.prior.base.sf(endpoints) < _MAX_BASE_TAIL_MASS
    return np.where(is_valid, 1 - scenario.distribution.cdf(endpoints) ** n, np.nan)


def _plot_partial_coverage(axes: Axes, study: StudyResult, scenario: Scenario) -> None:
    first_misses = study.replicates(["first_miss"], set="corrected", **scenario.keys)["first_miss"]
    endpoints = np.geomspace(1, np.fmax(10, 3 * first_misses.astype(float).quantile(0.98)), 200)
    for index, n in enumerate(sorted(scenario.rows["n"].unique())):
        coverage = _compute_partial_coverage(study, scenario, n, endpoints).mean()
        label = f"n = {format_sample_size(n)}"
        axes.plot(endpoints, coverage, color=_COLOURS[index % len(_COLOURS)], label=label)
        bound = _compute_coverage_bound(scenario, n, endpoints)
        axes.plot(endpoints, bound, label="P(an observation exceeds T)", **_BOUND_STYLE)
    axes.axhline(scenario.level, label="nominal level", **style.NOMINAL)
    axes.set(xscale="log", xlabel="T", ylim=(-0.04, 1.04))
    axes.set_title(f"{style.escape_label(scenario.method_description)}, corrected")
    if is_first_column(axes):
        axes.set_ylabel("coverage for all t ≤ T")


def _plot_tails(axes: Axes, study: StudyResult, scenarios: list[Scenario]) -> None:
    """Draw the upper limit for 1 − F of each corrected band in one sample, and the true 1 − F."""
    n = min(scenario.rows["n"].max() for scenario in scenarios)
    true_value = study.draw(scenarios[0].truth, n).true_value
    for scenario, dashes in zip(scenarios, itertools.cycle(["-", ":", "-."])):
        band = study.rerun(scenario.truth, n, scenario.method)["corrected"]
        label = f"upper limit, {style.escape_label(scenario.method_description)}"
        axes.plot(band.points, 1 - band.lower, color=style.BLUE, linestyle=dashes, label=label)
    true_tail = 1 - (true_value(band.points) if callable(true_value) else true_value)
    axes.plot(band.points, true_tail, color=style.GREY, linewidth=0.8, label="true 1 − F")
    axes.set(title=f"one sample, n = {format_sample_size(n)}", xlabel="t")
    if band.points[-1] > 10 and true_tail[-1] > 0:
        axes.set(xscale="log", xlim=(1, 2 * band.points[-1]), yscale="log")
        axes.set_ylim(true_tail[-1] / 10, 1)
    if is_first_column(axes):
        axes.set_ylabel("1 − F(t)")


def _build_partial_table(study: StudyResult, scenarios: list[Scenario]) -> Table:
    endpoints, rows = np.array(_TABLE_ENDPOINTS), []
    for scenario in scenarios:
        for n in sorted(scenario.rows["n"].unique()):
            is_covered = _compute_partial_coverage(study, scenario, n, endpoints)
            cells = [
                format_with_error(mean, error, 3)
                for mean, error in zip(is_covered.mean(), is_covered.sem(ddof=0), strict=True)
            ]
            bound = format_with_error(
                _compute_coverage_bound(scenario, n, endpoints)[-1], np.nan, 3
            )
            rows.append([*scenario.labels.values(), f"{n:,}", *cells, bound])
    return Table(
        "Coverage for all t ≤ T of the corrected band that is scaled by the posterior sd",
        [*scenarios[0].labels, "n", *(f"T = {each}" for each in _TABLE_ENDPOINTS), "bound"],
        rows,
        f"{ERRORS_NOTE} The bound is the probability that an observation exceeds the last T.",
    )
