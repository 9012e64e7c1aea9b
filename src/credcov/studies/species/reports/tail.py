"""The report of `py_tail`: slowly varying tail factors (Franssen 2023, Example 4.2.7)."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from credcov.pitman_yor.species.limits import ZipfLimits
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import ERRORS_NOTE, Table
from credcov.studies.common.axes import get_coverage_error_bars, set_sample_size_axis
from credcov.studies.common.tables import Outputs, format_measure, name_outputs
from credcov.studies.species.reports.common import iterate_groups, select_rows
from credcov.studies.species.truths import get_centre, get_power_law


def report_tail(study: StudyResult) -> Outputs:
    """The fits of σ and M, and the coverage of σ₀ and σ₀,ₙ, against their limits."""
    rows = select_rows(study, "slowly_varying_species", "type_interval")
    if rows.empty:
        return {}
    rows = rows[rows["method"] == rows["method"].iloc[0]]
    level, maximum = (
        rows["level"].iloc[0],
        study.methods[rows["method"].iloc[0]].settings["max_precision"],
    )
    figure, ((sigma_axes, coverage_axes, precision_axes),) = style.create_subplots(
        1, 3, panel_height=2.4
    )
    table_rows = []
    for index, truth, group in iterate_groups(rows, "truth"):
        exponent, log_power = (study.truths[truth].settings[k] for k in ("exponent", "log_power"))
        sigma_rows, centre_rows = (group[group["parameter"] == p] for p in ("sigma_0", "centre"))
        sizes = sigma_rows["n"].tolist()
        centres = [get_centre(exponent, log_power, n) for n in sizes]
        predicted = [_predict_coverage(exponent, log_power, n, level) for n in sizes]
        limit = {1: maximum, -1: 0}.get(
            np.sign(log_power), ZipfLimits(exponent, 1).compute_precision(maximum)
        )

        point_style = style.series(index) | {"linestyle": "", "zorder": 3}
        theory_style = style.THEORY | {"color": point_style["color"]}
        sigma_axes.plot(
            sizes, sigma_rows["estimate_mean"], label=style.escape_label(truth), **point_style
        )
        sigma_axes.plot(sizes, centres, **theory_style)
        sigma_axes.axhline(1 / exponent, **style.NOMINAL)
        coverage_axes.errorbar(
            sizes, sigma_rows["coverage"], get_coverage_error_bars(sigma_rows), **point_style
        )
        coverage_axes.plot(sizes, predicted, **theory_style)
        precision_axes.plot(sizes, sigma_rows["precision_hat_mean"], **point_style)
        precision_axes.plot(sizes, np.full(len(sizes), limit), **theory_style)
        for i, n in enumerate(sizes):
            row: pd.Series = sigma_rows.iloc[i]
            table_rows.append(
                [
                    *(truth, f"{n:,}", f"{1 / exponent:.3f}", f"{centres[i]:.3f}"),
                    *(format_measure(row, "estimate_mean"), format_measure(row, "coverage", 3)),
                    *(f"{predicted[i]:.3f}", format_measure(centre_rows.iloc[i], "coverage", 3)),
                    *(format_measure(row, "precision_hat_mean"), f"{limit:.3f}"),
                ]
            )
    coverage_axes.axhline(level, label="σ₀, and the nominal level", **style.NOMINAL)
    precision_axes.plot([], [], label="theory", **style.THEORY)
    sigma_axes.set(title=r"The fit follows $\sigma_{0,n}$", ylabel=r"mean of $\hat\sigma$")
    coverage_axes.set(title=r"Coverage of the tail index $\sigma_0$", ylabel="coverage")
    precision_axes.set(
        title=f"The precision, fitted on [0, {maximum:g}]", ylabel=r"mean of $\hat M$"
    )
    for axes in figure.axes:
        set_sample_size_axis(axes)
    style.legend_below(figure, columns=5)
    figure.caption = (
        "Power laws whose number of species with probability above 1/u grows like u to the power "
        "σ₀, times a tail factor. Points are simulated; dashed lines are σ₀,ₙ, the coverage that "
        "the normal limits imply, and the limit of the fitted precision."
    )
    header = ["truth", "n", "σ₀", "σ₀,ₙ", "mean of σ̂", "coverage of σ₀", "in theory"]
    header += ["coverage of σ₀,ₙ", "mean of M̂", "M₀"]
    table = Table("The type under a slowly varying tail factor", header, table_rows, ERRORS_NOTE)
    return name_outputs(study, table, figure)


def _predict_coverage(exponent: float, log_power: float, n: int, level: float) -> float:
    """Return the coverage of σ₀ by Theorems 4.2.3 and 4.2.4, with τ₁ and τ₂ evaluated at σ₀,ₙ."""
    centre = get_centre(exponent, log_power, n)
    limits = ZipfLimits(1 / centre, n)
    frequent_count = int(np.sum(get_power_law(exponent, log_power).probabilities >= 1 / n))
    posterior_sd = 1 / np.sqrt(max(frequent_count, 1) * limits.curvature)
    estimator_sd = posterior_sd * np.sqrt(limits.score_variance / limits.curvature)
    half_width, bias = ndtri((1 + level) / 2) * posterior_sd, centre - 1 / exponent
    return ndtr((half_width - bias) / estimator_sd) - ndtr((-half_width - bias) / estimator_sd)
