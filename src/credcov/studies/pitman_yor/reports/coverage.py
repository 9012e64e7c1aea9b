"""Tables 3.2 and 3.3 and Figure 3.1 of Franssen (2023), and ours beside the published values."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from credcov.pitman_yor import limits
from credcov.pitman_yor.distributions import Finite, Normal, Zipf
from credcov.pitman_yor.functionals import DistributionFunction, Probability
from credcov.pitman_yor.posterior import Prior
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import ERRORS_NOTE, Table
from credcov.studies.common.rows import get_label_columns
from credcov.studies.common.tables import (
    MAX_Z_SCORE,
    Outputs,
    build_table_by_n,
    compare_with_published,
    format_sample_size,
    format_z_score_cells,
)
from credcov.studies.pitman_yor.reports.shared import (
    SET_STYLES,
    THEORY_CAPTION,
    Scenario,
    iterate_scenarios,
    plot_coverage_panel,
    select_pitman_yor_rows,
)

PUBLISHED_LABEL = "Franssen (2023)"

_PUBLISHED_TRUTHS = {
    Finite((1, 2, 3, 4, 5, 6), (0.1, 0.1, 0.2, 0.2, 0.3, 0.1)): "P1",
    Zipf(2): "P2",
    Zipf(1.5): "P3",
}
_PUBLISHED_SETTINGS = (Prior(0.5, 1, Normal(1, 1)), Probability.where(at_least=2), 0.95)


class CellComparison(NamedTuple):
    """A published coverage and ours as text, and their difference in combined standard errors."""

    n: int
    set_name: str
    published: str
    reproduced: str
    z: float


def report_coverage(study: StudyResult) -> Outputs:
    """Tables 3.2 and 3.3 beside the published values, and Figure 3.1."""
    summary = select_pitman_yor_rows(study)
    if summary.empty:
        return {}
    outputs: Outputs = {
        f"table_3_{number}": build_table_by_n(
            f"Table 3.{number}. Coverage of the {name} credible intervals",
            summary[summary["set"] == name],
            get_label_columns(summary),
        )
        for number, name in enumerate(SET_STYLES, start=2)
    }
    scenarios = list(iterate_scenarios(study))
    if not isinstance(scenarios[0].estimand, DistributionFunction):
        outputs["figure_3_1"] = _plot_densities(study, scenarios[0])
    return (
        {"py_coverage": _plot_coverages(scenarios)} | outputs | _build_comparison_tables(scenarios)
    )


def read_published(scenario: Scenario) -> pd.DataFrame:
    """Return the thesis's rows for `scenario`, indexed by n; no rows if it has no such scenario."""
    rows = pd.read_csv(Path(__file__).with_name("published.csv"), index_col="n")
    is_published = (scenario.prior, scenario.estimand, scenario.level) == _PUBLISHED_SETTINGS
    names = (name for law, name in _PUBLISHED_TRUTHS.items() if law == scenario.distribution)
    return rows[is_published & (rows["truth"] == next(names, None))]


def compare_cells(scenario: Scenario) -> Iterator[CellComparison]:
    """Yield the comparison of each cell of `scenario` that the thesis has too."""
    published = read_published(scenario)
    for row in scenario.rows[scenario.rows["n"].isin(published.index)].to_dict("records"):
        coverage, replicate_count = published.loc[row["n"], [row["set"], "replicates"]]
        comparison = compare_with_published(row, coverage, replicate_count)
        yield CellComparison(row["n"], row["set"], *comparison)


def _build_comparison_tables(scenarios: list[Scenario]) -> dict[str, Table]:
    rows = [
        [*scenario.labels.values(), f"{n:,}", *texts, *format_z_score_cells(z)]
        for scenario in scenarios
        for n, *texts, z in compare_cells(scenario)
    ]
    if not rows:
        return {}
    table = Table(
        "Tables 3.2 and 3.3 of Franssen (2023), as published and as reproduced",
        [*scenarios[0].labels, "n", "set", "published", "reproduced", "z", ""],
        rows,
        f"{ERRORS_NOTE} z is the difference in combined standard "
        f"errors; it exceeds {MAX_Z_SCORE} in {sum(bool(row[-1]) for row in rows)} of {len(rows)} "
        "rows. The study py_truncation compares the published values with four variants of the "
        "interval, none of which fits every n.",
    )
    return {"published_and_reproduced": table}


def _plot_coverages(scenarios: list[Scenario]) -> Figure:
    figure, panels = style.panels(len(scenarios), sharey=True)
    for axes, scenario in zip(panels, scenarios, strict=True):
        plot_coverage_panel(axes, scenario)
        if not (published := read_published(scenario)).empty:
            for name, line_style in SET_STYLES.items():
                axes.plot(published[name], "x", color=line_style["color"], markersize=5, zorder=4)
            axes.plot([], [], "kx", markersize=5, label=PUBLISHED_LABEL)
    style.legend_below(figure, 3)
    figure.caption = THEORY_CAPTION
    return figure


def _plot_densities(study: StudyResult, scenario: Scenario) -> Figure:
    """Draw the posterior density for the first replicate at each n."""
    sizes = sorted(scenario.rows["n"].unique())
    figure, panels = style.panels(len(sizes), panel_height=1.8)
    for axes, n in zip(panels, sizes, strict=True):
        data, true_value, _ = study.draw(scenario.truth, n)
        marginal = scenario.prior.posterior(data).of(scenario.estimand)
        wide, credible = marginal.interval(0.9995), marginal.interval(scenario.level)
        left = max(min(wide.lower, true_value - marginal.sd / 2), marginal.bounds[0])
        right = min(max(wide.upper, true_value + marginal.sd / 2), marginal.bounds[1])
        x = np.linspace(left, right, 400)
        inside = np.linspace(credible.lower, credible.upper, 200)
        label = f"{100 * scenario.level:g}% interval"
        axes.fill_between(inside, marginal.density(inside), alpha=0.2, linewidth=0, label=label)
        axes.plot(x, marginal.density(x), color=style.BLUE, label="exact posterior")
        if scenario.distribution:
            sigma, base = marginal.sigma, scenario.prior.base
            variance = limits.compute_posterior_limits(
                scenario.distribution, scenario.estimand, sigma, base
            )[1]
            if 0 < variance < math.inf:
                normal = Normal(marginal.mean, math.sqrt(variance / n)).frozen.pdf(x)
                axes.plot(x, normal, label="normal limit", **style.THEORY)
        axes.axvline(true_value, color=style.VERMILION, label="true value")
        axes.set(title=f"n = {format_sample_size(n)}", ylim=(0, None))
        axes.locator_params(nbins=5)
    figure.suptitle(
        f"The posterior of {scenario.estimand_description} for one sample at each n "
        f"({scenario.truth_title})"
    )
    figure.supylabel("density")
    style.legend_below(figure)
    return figure
