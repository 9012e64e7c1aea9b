"""Coverage with and without the bias correction, under what the bias term predicts."""

import math

import numpy as np
from matplotlib.axes import Axes

from credcov.pitman_yor.distributions import Normal
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.studies.common.tables import Outputs, format_sample_size
from credcov.studies.pitman_yor.reports.shared import (
    LIMIT_STYLE,
    SET_STYLES,
    THEORY_CAPTION,
    Scenario,
    build_coverage_table,
    build_sigma_tables,
    iterate_scenarios,
    plot_coverage_panel,
    plot_sigma,
)


def report_counterexample(study: StudyResult) -> Outputs:
    """Coverage against its limit, and the standardised error of the centre (Example 3.2.4)."""
    if not (scenarios := list(iterate_scenarios(study))):
        return {}
    figure, grid = style.create_subplots(len(scenarios), 2)
    for scenario, (left, right) in zip(scenarios, grid, strict=True):
        plot_coverage_panel(left, scenario)
        _plot_errors(right, study, scenario)
    return _collect_outputs("py_counterexample", figure, scenarios)


def report_mean(study: StudyResult) -> Outputs:
    """Coverage against n for each truth, with its limit (Corollary 3.2.3)."""
    if not (scenarios := list(iterate_scenarios(study))):
        return {}
    figure, panels = style.panels(len(scenarios))
    for axes, scenario in zip(panels, scenarios, strict=True):
        plot_coverage_panel(axes, scenario)
    return _collect_outputs("py_mean", figure, scenarios)


def report_adaptive(study: StudyResult) -> Outputs:
    """Coverage when σ is fitted or has a prior, and the limit of its estimate (Theorem 3.2.6)."""
    if not (scenarios := list(iterate_scenarios(study))):
        return {}
    figure, grid = style.create_subplots(
        2, len(scenarios), panel_height=1.9, sharey="row", sharex=True
    )
    for scenario, (top, bottom) in zip(scenarios, grid.T, strict=True):
        plot_coverage_panel(top, scenario)
        plot_sigma(bottom, scenario, color=style.GREEN, marker="^", label="estimate of σ")
        top.set(xlabel="")
        bottom.label_outer()
    return _collect_outputs("py_adaptive", figure, scenarios) | build_sigma_tables(scenarios)


def _collect_outputs(stem: str, figure: style.StyledFigure, scenarios: list[Scenario]) -> Outputs:
    style.legend_below(figure, 3)
    figure.caption = THEORY_CAPTION
    return {stem: figure, f"{stem}_coverage": build_coverage_table(scenarios)}


def _plot_errors(axes: Axes, study: StudyResult, scenario: Scenario) -> None:
    """Draw histograms of the standardised error at the largest n, under their normal limits."""
    n = scenario.rows["n"].max()
    rows = study.replicates(["set", "estimate", "true_value", "se"], n=n, **scenario.keys)
    shifts = {"corrected": 0.0, "uncorrected": scenario.compute_shifts([math.inf])[0]}
    for name, line_style in SET_STYLES.items():
        set_rows = rows[rows["set"] == name]
        errors = ((set_rows["estimate"] - set_rows["true_value"]) / set_rows["se"]).to_numpy(float)
        if (errors := errors[np.isfinite(errors)]).size:
            axes.hist(errors, bins=40, density=True, color=line_style["color"], alpha=0.45)
        if math.isfinite(shift := shifts[name]):
            x = shift + np.linspace(-4, 4, 200)
            axes.plot(x, Normal(shift).frozen.pdf(x), **LIMIT_STYLE)
    axes.set(
        title=f"n = {format_sample_size(n)}",
        xlabel="(centre − truth) / posterior standard deviation",
        ylabel="density",
    )
