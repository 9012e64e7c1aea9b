"""The limit of the posterior when the truth has a continuous part."""

import math
from collections.abc import Callable

import pandas as pd

from credcov.pitman_yor import limits
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import ERRORS_NOTE, format_with_error
from credcov.studies.common.axes import set_sample_size_axis
from credcov.studies.common.rows import Row, get_label_columns
from credcov.studies.common.tables import Outputs, build_table_by_n
from credcov.studies.pitman_yor.reports.shared import (
    Scenario,
    build_sigma_tables,
    iterate_scenarios,
    plot_sigma,
    select_pitman_yor_rows,
)

_MEASURES = {"mean": "posterior mean", "variance": "n × posterior variance"}


def report_mixed(study: StudyResult) -> Outputs:
    """The posterior's mean and variance beside their limits (Theorem 3.2.1), and coverage."""
    if not (
        scenarios := [
            scenario for scenario in iterate_scenarios(study) if callable(scenario.estimand)
        ]
    ):
        return {}
    moments = [_average_moments(study, scenario) for scenario in scenarios]
    truths = list(dict.fromkeys(scenario.truth for scenario in scenarios))
    methods = list(dict.fromkeys(scenario.method for scenario in scenarios))
    figure, grid = style.create_subplots(len(truths), 3)
    for scenario, rows in zip(scenarios, moments, strict=True):
        panels = grid[truths.index(scenario.truth)]
        line_style = style.series(methods.index(scenario.method))
        for axes, (name, label) in zip(panels, _MEASURES.items(), strict=False):
            axes.plot(
                rows["n"],
                rows[name],
                label=style.escape_label(scenario.method_description),
                **line_style,
            )
            axes.axhline(
                rows[f"{name}_limit"].iloc[0], **style.THEORY | {"color": line_style["color"]}
            )
            axes.set_ylabel(label)
            set_sample_size_axis(axes)
        panels[0].axhline(rows["true"].iloc[0], label="true value", **style.NOMINAL | {"zorder": 3})
        panels[1].set_title(style.escape_label(scenario.truth))
        plot_sigma(panels[2], scenario, limit_style=style.THEORY, **line_style)
    style.legend_below(figure, 3)

    rows, summary = pd.concat(moments), select_pitman_yor_rows(study)
    labels = get_label_columns(summary)
    true = ", ".join(f"{v:.5f} for {k}" for k, v in rows.groupby("truth")["true"].first().items())
    tables = {
        f"posterior_{name}": build_table_by_n(
            f"Averages over replicates: {label}",
            rows.assign(limit=rows[f"{name}_limit"]),
            labels,
            _create_formatter(name),
            f"{ERRORS_NOTE} The true value is {true}.",
            decimals=5,
        )
        for name, label in _MEASURES.items()
    }
    tables["py_mixed_coverage"] = build_table_by_n("Coverage", summary, [*labels, "set"])
    return {"py_mixed": figure, **tables, **build_sigma_tables(scenarios)}


def _create_formatter(name: str) -> Callable[[Row], str]:
    return lambda row: format_with_error(row[name], row[f"{name}_error"], 5)


def _average_moments(study: StudyResult, scenario: Scenario) -> pd.DataFrame:
    rows = study.replicates(
        ["n", "estimate", "se", "true_value"], set="uncorrected", **scenario.keys
    )
    averages = (
        rows.assign(variance=rows["n"] * rows["se"] ** 2)
        .groupby("n", as_index=False)
        .agg(
            mean=("estimate", "mean"),
            mean_error=("estimate", "sem"),
            variance=("variance", "mean"),
            variance_error=("variance", "sem"),
            true=("true_value", "mean"),
        )
    )
    mean = variance = math.nan
    if scenario.distribution and not math.isnan(sigma := scenario.limit_sigma):
        base = scenario.prior.base
        mean, variance = limits.compute_posterior_limits(
            scenario.distribution, scenario.estimand, sigma, base
        )
    return averages.assign(**scenario.keys, mean_limit=mean, variance_limit=variance)
