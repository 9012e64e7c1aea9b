"""What the reports of the Pitman-Yor studies have in common."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from credcov.pitman_yor import limits
from credcov.pitman_yor.distributions import Continuous, Distribution, Finite, Mixed, Zipf
from credcov.pitman_yor.functionals import DistributionFunction, to_functional
from credcov.pitman_yor.posterior import Prior
from credcov.pitman_yor.quadrature import Floats
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import ERRORS_NOTE, Table
from credcov.studies.common.axes import get_coverage_error_bars, set_sample_size_axis
from credcov.studies.common.rows import Row, get_label_columns, select_methods
from credcov.studies.common.tables import build_table_by_n, format_measure
from credcov.studies.pitman_yor.methods import get_prior
from credcov.studies.pitman_yor.truths import get_distribution

LIMIT_STYLE: Row = frozendict(color=style.BLACK, linewidth=0.6, zorder=1, label="limit as n → ∞")
SET_STYLES = {"uncorrected": style.series(1), "corrected": style.series(0)}
SET_LABELS = {"uncorrected": "uncorrected", "corrected": "corrected for bias"}
THEORY_CAPTION = (
    "Normal theory is the coverage of the uncorrected set if the posterior were normal, shifted by "
    "the expected bias at that n. Bars are 95% Monte Carlo limits."
)

_DISTRIBUTION_KINDS = ("finite", "zipf", "discrete", "continuous", "mixed")
_SETTING_DESCRIPTIONS: dict[str, dict[Any, str]] = {
    "sigma": {"mle": "σ by maximum likelihood", "bayes": "uniform prior on σ"},
    "shape": {"equal_tailed": "equal-tailed", "symmetric": "symmetric"},
    "algorithm": {"exact": "exact", "truncated": "truncated"},
    "scaling": {"constant": "constant width", "sd": "width ∝ posterior sd"},
}


@dataclass(frozen=True)
class Scenario:
    """The rows of one truth, Pitman-Yor method and level, with the objects behind them."""

    truth: str
    method: str
    level: float
    labels: dict[str, Any]  # the values of the columns that distinguish the study's scenarios
    rows: pd.DataFrame
    distribution: Distribution | None  # None for a user's own truth
    method_settings: Row
    method_description: str
    estimand: Any

    @property
    def prior(self) -> Prior:
        return get_prior(**self.method_settings)

    @property
    def truth_title(self) -> str:
        """The truth's label for a figure, with its definition if it is finite or Zipf."""
        label = style.escape_label(self.truth)
        match self.distribution:
            case Zipf(exponent):
                return f"{label}: P(X = k) ∝ $k^{{-{exponent:g}}}$"
            case Finite(values):
                return f"{label}: {len(values)} possible values"
        return label

    @property
    def title(self) -> str:
        lines = [self.truth_title]
        if "method" in self.labels:
            lines.append(style.escape_label(self.method_description))
        if "level" in self.labels:
            lines.append(f"level {self.level:g}")
        return "\n".join(lines)

    @property
    def estimand_description(self) -> str:
        if isinstance(self.estimand, DistributionFunction):
            return "the distribution function"
        return style.escape_label(
            to_functional(self.estimand).describe().replace("Mean", "the mean")
        )

    @property
    def keys(self) -> dict[str, Any]:
        """The columns that select this scenario's rows."""
        return {"truth": self.truth, "method": self.method, "level": self.level}

    @property
    def limit_sigma(self) -> float:
        """σ, or the limit of its estimate (Theorem 3.2.6); NaN if that is not known."""
        if not isinstance(self.prior.sigma, str):
            return self.prior.sigma
        match self.distribution:
            case Zipf(exponent):
                return 1 / exponent
            case Continuous():
                return 1.0
            case Mixed(weight=weight) if weight:
                return 1.0
        return 0.0 if isinstance(self.distribution, Finite) else math.nan

    def select_set(self, name: str) -> pd.DataFrame:
        return self.rows[self.rows["set"] == name].sort_values("n")

    def compute_shifts(self, sizes: Sequence[float]) -> Floats:
        """Return the expected bias in standard deviations for each n, or NaN if it is not known."""
        if not isinstance(truth := self.distribution, Zipf | Finite) or not callable(self.estimand):
            return np.full(len(sizes), math.nan)
        return limits.compute_shifts(truth, self.estimand, self.limit_sigma, self.prior.base, sizes)


def select_pitman_yor_rows(study: StudyResult) -> pd.DataFrame:
    rows = select_methods(study, "pitman_yor")
    return rows[rows["set"].isin(SET_STYLES)]


def get_estimand(study: StudyResult) -> Any:
    return study.estimand.call() if study.estimand else None


def iterate_scenarios(
    study: StudyResult, merged_labels: Mapping[str, str] = frozendict()
) -> Iterator[Scenario]:
    """Yield each scenario. `merged_labels` maps a method to the one whose rows it joins."""
    summary = select_pitman_yor_rows(study)
    summary = summary.assign(method=[merged_labels.get(each, each) for each in summary["method"]])
    estimand = get_estimand(study)
    settings = {label: study.methods[label].settings for label in summary["method"].unique()}
    descriptions = _describe_methods(settings)
    for _, rows in summary.groupby(["truth", "method", "level"], sort=False):
        first = rows.iloc[0]
        truth = study.truths[first["truth"]]
        is_built_in = truth.kind in _DISTRIBUTION_KINDS and truth.is_built_in
        yield Scenario(
            first["truth"],
            first["method"],
            first["level"],
            {name: first[name] for name in get_label_columns(summary)},
            rows,
            get_distribution(truth.kind, truth.arguments) if is_built_in else None,
            settings[first["method"]],
            descriptions[first["method"]],
            estimand,
        )


def _describe_methods(settings: Mapping[str, Row]) -> dict[str, str]:
    """Describe each method by the settings that vary, or by its label if they are ambiguous."""
    keys = [key for key in _SETTING_DESCRIPTIONS if len({s[key] for s in settings.values()}) > 1]
    descriptions = {
        label: ", ".join(_SETTING_DESCRIPTIONS[key].get(s[key], f"σ = {s[key]}") for key in keys)
        for label, s in settings.items()
    }
    if keys and len({*descriptions.values()}) == len(settings):
        return descriptions
    return {label: label for label in settings}


def predict_coverage(scenario: Scenario, sizes: Sequence[float]) -> Floats:
    """Return the uncorrected set's coverage for a normal posterior with the expected bias."""
    if not isinstance(scenario.estimand, DistributionFunction):
        shifts = scenario.compute_shifts(sizes)
        return np.array([limits.compute_coverage(shift, scenario.level) for shift in shifts])
    if not isinstance(truth := scenario.distribution, Zipf):
        return np.full(len(sizes), math.nan)
    return limits.compute_zipf_band_coverage(
        truth,
        scenario.limit_sigma,
        scenario.prior.base,
        sizes,
        scenario.level,
        scenario.estimand.points,
        scenario.method_settings["scaling"],
    )


def plot_coverage(axes: Axes, rows: pd.DataFrame, **line_style: Any) -> None:
    """Draw coverage against n, with 95% Wilson limits."""
    rows = rows.sort_values("n")
    error_bars = get_coverage_error_bars(rows)
    axes.errorbar(rows["n"], rows["coverage"], error_bars, elinewidth=0.7, **line_style)
    # With a single n, rounding would leave the logarithmic axis a range of one ulp.
    axes.update_datalim([(rows["n"].min() / 1.01, 0)], updatey=False)
    set_sample_size_axis(axes)


def plot_coverage_panel(axes: Axes, scenario: Scenario) -> None:
    """Draw both sets' coverage against n, under the theory for the uncorrected set."""
    for name, line_style in SET_STYLES.items():
        plot_coverage(axes, scenario.select_set(name), label=SET_LABELS[name], **line_style)
    sizes = np.geomspace(scenario.rows["n"].min(), scenario.rows["n"].max(), 30)
    *curve, limit = predict_coverage(scenario, [*sizes, math.inf])
    if not np.isnan(curve).all():
        axes.plot(sizes, curve, label="normal theory", zorder=3, **style.THEORY)
    if not math.isnan(limit):
        axes.axhline(limit, **LIMIT_STYLE)
    axes.axhline(scenario.level, label="nominal level", **style.NOMINAL)
    axes.set_title(scenario.title)
    if is_first_column(axes):
        axes.set_ylabel(f"coverage of {scenario.estimand_description}")


def is_first_column(axes: Axes) -> bool:
    return bool((spec := axes.get_subplotspec()) and spec.is_first_col())


def plot_sigma(
    axes: Axes, scenario: Scenario, limit_style: Row = LIMIT_STYLE, **line_style: Any
) -> None:
    """Draw the mean estimate of σ against n, and its limit."""
    rows = scenario.select_set("uncorrected")
    if isinstance(scenario.prior.sigma, str):
        means, sds = rows["sigma_estimate_mean"], rows["sigma_estimate_sd"]
        axes.errorbar(rows["n"], means, sds, **line_style)
        axes.axhline(scenario.limit_sigma, **{"label": LIMIT_STYLE["label"], **limit_style})
    axes.set_ylabel("estimate of σ, ± its sd")
    set_sample_size_axis(axes)


def build_coverage_table(scenarios: list[Scenario]) -> Table:
    """Return both sets' coverage by n, with its limit."""
    parts = []
    for scenario in scenarios:
        [limit] = predict_coverage(scenario, [math.inf])
        corrected_limit = math.nan if math.isnan(limit) else scenario.level
        limit_by_set = {"uncorrected": limit, "corrected": corrected_limit}
        parts.append(scenario.rows.assign(limit=scenario.rows["set"].map(limit_by_set)))
    rows = pd.concat(parts)
    return build_table_by_n(
        "Coverage of the credible sets, as they are and corrected for bias",
        rows,
        [*get_label_columns(rows), "set"],
        note=f"{ERRORS_NOTE} The limit is the theory's, as n grows.",
    )


def build_sigma_tables(scenarios: list[Scenario]) -> dict[str, Table]:
    """Return the table of estimates of σ, or no table if no method estimates σ."""
    parts = [
        scenario.select_set("uncorrected").assign(limit=scenario.limit_sigma)
        for scenario in scenarios
        if isinstance(scenario.prior.sigma, str)
    ]
    if not parts:
        return {}
    rows = pd.concat(parts)

    def format_cell(row: Row) -> str:
        return format_measure(row, "sigma_estimate_mean", 4)

    labels = get_label_columns(rows)
    return {
        "sigma": build_table_by_n("The mean estimate of σ", rows, labels, format_cell, decimals=4)
    }
