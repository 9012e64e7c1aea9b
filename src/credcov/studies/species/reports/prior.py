"""The report of `py_prior`: how the number of species grows under the prior."""

import numpy as np

from credcov.pitman_yor.species.prior import compute_expected_distinct
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import ERRORS_NOTE, Table, format_number
from credcov.studies.common.tables import Outputs, format_measure
from credcov.studies.species.reports.common import get_estimates, iterate_groups, select_rows


def report_prior(study: StudyResult) -> Outputs:
    """The simulated number of species beside its exact mean."""
    rows = select_rows(study, "pitman_yor_species", "species_count")
    if rows.empty:
        return {}
    figure, ((growth_axes, scaled),) = style.create_subplots(1, 2, panel_height=2.5, sharex=True)
    sizes = np.unique(np.geomspace(rows["n"].min(), rows["n"].max(), 60).round().astype(int))
    table_rows = []
    for index, truth, group in iterate_groups(rows, "truth"):
        sigma, precision = (study.truths[truth].settings[key] for key in ("sigma", "precision"))
        exact = np.array([compute_expected_distinct(n, sigma, precision) for n in sizes.tolist()])
        n, mean = group["n"].to_numpy(), group["estimate_mean"].to_numpy()
        quantiles = [
            np.quantile(get_estimates(study, row), [0.1, 0.9]) for _, row in group.iterrows()
        ]
        line_style = style.series(index)
        growth_axes.plot(
            n, mean, linestyle="", label=style.escape_label(truth), zorder=3, **line_style
        )
        growth_axes.fill_between(
            n, *np.transpose(quantiles), color=line_style["color"], alpha=0.15, linewidth=0
        )
        growth_axes.plot(sizes, exact, label="exact mean", **style.THEORY)
        errors = 2 * group["estimate_mean_mcse"].to_numpy() / _compute_rate(n, sigma)
        scaled.errorbar(
            n, mean / _compute_rate(n, sigma), errors, linestyle="", zorder=3, **line_style
        )
        scaled.plot(sizes, exact / _compute_rate(sizes, sigma), **style.THEORY)
        for _, row in group.iterrows():
            expected = compute_expected_distinct(row["n"], sigma, precision)
            cells = [format_measure(row, "estimate_mean"), format_number(expected, 5)]
            cells += [
                format_number(row["estimate_sd"]),
                format_number(expected / _compute_rate(row["n"], sigma)),
            ]
            table_rows.append([truth, f"{row['n']:,}", *cells])
    growth_axes.set(xscale="log", yscale="log", xlabel="n", ylabel="number of species, K")
    growth_axes.set_title("Mean, and the middle 80% of samples")
    scaled.set(xlabel="n", ylabel="mean of K / rate, ± 2 standard errors")
    scaled.set_title(r"Over the rate $n^\sigma$, or $\log(n+1)$ at σ = 0")
    style.legend_below(figure, columns=5)
    figure.caption = "The number of species in n draws from Pitman-Yor processes of type σ."
    header = ["truth", "n", "mean of K", "exact mean", "sd of K", "exact mean over rate"]
    note = f"{ERRORS_NOTE} The rate is log(n + 1) at σ = 0, and n to the power σ otherwise."
    return {
        "py_prior": figure,
        "growth": Table("Species under the prior", header, table_rows, note),
    }


def _compute_rate(n: np.ndarray, sigma: float) -> np.ndarray:
    return n**sigma if sigma else np.log1p(n)
