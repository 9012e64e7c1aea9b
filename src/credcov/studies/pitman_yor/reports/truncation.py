"""Equal-tailed and symmetric intervals, exact and truncated, beside the thesis's tables."""

import math

import numpy as np
import pandas as pd

from credcov.pitman_yor import limits
from credcov.pitman_yor.distributions import Finite, Zipf
from credcov.pitman_yor.functionals import Probability
from credcov.pitman_yor.quadrature import Floats
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import ERRORS_NOTE, MISSING, Table
from credcov.studies.common.rows import get_label_columns
from credcov.studies.common.tables import (
    MAX_Z_SCORE,
    Outputs,
    build_table_by_n,
    format_measure,
    format_sample_size,
)
from credcov.studies.pitman_yor.reports.coverage import (
    PUBLISHED_LABEL,
    compare_cells,
    read_published,
)
from credcov.studies.pitman_yor.reports.shared import (
    SET_LABELS,
    SET_STYLES,
    Scenario,
    iterate_scenarios,
    plot_coverage,
)

_MIN_THEORY_N = 100  # below it the posterior is far from normal


def report_truncation(study: StudyResult) -> Outputs:
    """Coverage and width of each variant of the interval, with a tally against the thesis."""
    # Entries that differ only in their cells are one method, under the first entry's label.
    settings = {label: entry.settings for label, entry in study.methods.items()}
    first_labels = {
        label: next(other for other in settings if settings[other] == settings[label])
        for label in settings
    }
    if not (scenarios := list(iterate_scenarios(study, first_labels))):
        return {}
    summary = pd.concat(each.rows.assign(method=each.method_description) for each in scenarios)
    published = {
        (each.truth, name): theirs[name]
        .rename("coverage")
        .reset_index()
        .assign(**each.keys | {"method": "published"}, set=name)
        for each in scenarios
        if not (theirs := read_published(each)).empty
        for name in SET_STYLES
    }
    labels = ["set", *dict.fromkeys([*get_label_columns(summary), "method"])]
    order = {name: index for index, name in enumerate([*SET_STYLES, *summary["truth"].unique()])}
    rows = pd.concat([summary, *published.values()]).sort_values(
        ["set", "truth"], key=lambda column: column.map(order)
    )
    return {
        "py_truncation": _plot_variants(scenarios),
        **_build_tally_tables(scenarios),
        "py_truncation_coverage": build_table_by_n(
            "Coverage of each variant, and as published",
            rows,
            labels,
            note=f"{ERRORS_NOTE} The thesis used 10,000 replicates.",
        ),
        "width": build_table_by_n(
            "Mean width of the uncorrected interval",
            summary[summary["set"] == "uncorrected"],
            labels[1:],
            lambda row: format_measure(row, "size_mean"),
        ),
    }


def predict_variant_coverage(scenario: Scenario, set_name: str, sizes: Floats) -> Floats:
    """Return the coverage for a normal posterior, plus the last atom if it is truncated."""
    truth, estimand, prior = scenario.distribution, scenario.estimand, scenario.prior
    shifts = scenario.compute_shifts([*sizes])
    if np.isnan(shifts).any() or not isinstance(truth, Zipf | Finite):
        return np.full(sizes.size, math.nan)
    jumps, base_mass = np.zeros(sizes.size), 0.5
    if scenario.method_settings["algorithm"] == "truncated" and isinstance(estimand, Probability):
        sigma, sd = scenario.limit_sigma, math.sqrt(limits.compute_moments(truth, estimand)[1])
        masses = [limits.compute_last_atom_mass(truth, sigma, prior.precision, n) for n in sizes]
        jumps, base_mass = np.divide(masses, sd), estimand.compute_value(prior.base)
    shape = scenario.method_settings["shape"]
    return np.array(
        [
            limits.compute_coverage(shift, scenario.level, jump, base_mass, shape)
            for shift, jump in zip(shifts * (set_name == "uncorrected"), jumps, strict=True)
        ]
    )


def _plot_variants(scenarios: list[Scenario]) -> style.StyledFigure:
    truths = list(dict.fromkeys(scenario.truth for scenario in scenarios))
    methods = list(dict.fromkeys(scenario.method for scenario in scenarios))
    figure, grid = style.create_subplots(2, len(truths), panel_height=2.1, sharex=True)
    max_n = max(scenario.rows["n"].max() for scenario in scenarios)
    sizes = np.geomspace(min(_MIN_THEORY_N, max_n), max_n, 20)
    for scenario in scenarios:
        index, published = methods.index(scenario.method), read_published(scenario)
        line_style = style.series(index) | {"linestyle": "none"}
        offset = 1.17 ** (index - (len(methods) - 1) / 2)  # so that markers do not overlap
        for axes, name in zip(grid[:, truths.index(scenario.truth)], SET_STYLES, strict=True):
            rows = scenario.select_set(name)
            label = style.escape_label(scenario.method_description)
            plot_coverage(axes, rows.assign(n=rows["n"] * offset), label=label, **line_style)
            theory = predict_variant_coverage(scenario, name, sizes)
            axes.plot(sizes, theory, **style.THEORY | {"color": line_style["color"]})
            axes.plot([], [], label="large-sample theory", **style.THEORY)
            axes.axhline(scenario.level, label="nominal level", **style.NOMINAL)
            if not published.empty:
                axes.plot(published[name], "kx", markersize=5, zorder=4, label=PUBLISHED_LABEL)
        grid[0, truths.index(scenario.truth)].set(title=scenario.truth_title, xlabel="")
    for axes, label in zip(grid[:, 0], SET_LABELS.values(), strict=True):
        axes.set_ylabel(f"coverage, {label}")
    style.legend_below(figure)
    figure.caption = (
        "The theory, in each variant's colour, takes the posterior as normal with the expected "
        "bias. For a truncated variant it adds the sampler's last atom."
    )
    return figure


def _build_tally_tables(scenarios: list[Scenario]) -> dict[str, Table]:
    """Count the published cells that each variant reproduces; return no table if none is shared."""
    cells = pd.DataFrame(
        {"variant": scenario.method_description, "n": cell.n, "z": cell.z}
        for scenario in scenarios
        for cell in compare_cells(scenario)
    )
    if cells.empty:
        return {}
    sizes = sorted(cells["n"].unique())

    def format_tally(z_scores: pd.Series) -> str:
        count = (z_scores.abs() <= MAX_Z_SCORE).sum()
        return f"{count} of {len(z_scores)}" if len(z_scores) else MISSING

    rows = [
        [
            variant,
            *(format_tally(group["z"][group["n"] == n]) for n in sizes),
            format_tally(group["z"]),
            f"{math.sqrt(np.mean(group['z'] ** 2)):.1f}",
        ]
        for variant, group in cells.groupby("variant", sort=False)
    ]
    table = Table(
        "Published coverages that each variant reproduces",
        ["variant", *(f"n = {format_sample_size(n)}" for n in sizes), "all", "RMS of z"],
        rows,
        f"z is the difference in combined standard errors, and a cell counts if "
        f"|z| ≤ {MAX_Z_SCORE}. That is easier to meet in a cell with few replicates.",
    )
    return {"tally": table}
