"""Whether `credcov interval` keeps its level when the rows are serially correlated."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from credcov.pitman_yor.functionals import to_functional
from credcov.report import style
from credcov.report.result import StudyResult
from credcov.studies.common.rows import Row, get_label_columns
from credcov.studies.common.tables import Outputs, build_table_by_n
from credcov.studies.pitman_yor.reports.default import build_width_table, plot_coverage_by_truth
from credcov.studies.pitman_yor.reports.shared import get_estimand
from credcov.studies.pitman_yor.truths import get_continuous_distribution

_HERMITE_TERM_COUNT = 200
_THEORY_LABEL = "normal theory, ignoring correlation"


def report_serial(study: StudyResult) -> Outputs:
    """Coverage and median width on correlated series, with the theory for independent rows."""
    summary, estimand = study.summary, get_estimand(study)
    figure, panels = plot_coverage_by_truth(summary)
    sizes = np.geomspace(summary["n"].min(), summary["n"].max(), 20).round().astype(int)
    for truth, axes in panels.items():
        if (entry := study.truths[truth]).kind == "autoregressive":
            inflations = compute_variance_inflations(entry.settings, estimand, sizes)
            # Positive correlation also biases the sample variance, by this factor.
            variance_biases = (sizes - inflations) / np.maximum(sizes - 1, 1)
            for level in summary["level"].unique():
                z = ndtri((1 + level) / 2) * np.sqrt(np.maximum(variance_biases, 0) / inflations)
                axes.plot(sizes, 2 * ndtr(z) - 1, label=_THEORY_LABEL, zorder=3, **style.THEORY)
    style.legend_below(figure, 2)
    figure.caption = (
        "The theory is the coverage of a normal interval that ignores the correlation, from the "
        "exact variance of the estimate."
    )
    table = build_table_by_n("Coverage on correlated rows", summary, get_label_columns(summary))
    return {study.name: figure, f"{study.name}_coverage": table, "width": build_width_table(study)}


def compute_variance_inflations(settings: Row, estimand: Any, sizes: np.ndarray) -> np.ndarray:
    """Return n·Var(mean of f)/Var f under the truth `autoregressive`, for each n in `sizes`.

    By Mehler's formula, two terms whose normal scores have the correlation r have the covariance
    Σ a_k² r^k, where a_k are the Hermite coefficients of f as a function of the score.
    """
    scores = np.linspace(-8, 8, 32_001)
    weights = np.exp(-(scores**2) / 2)
    weights /= weights.sum()
    law = get_continuous_distribution(settings["distribution"])
    terms = to_functional(estimand)(law.ppf(ndtr(scores))).astype(float)
    terms -= weights @ terms
    squares, previous, hermite = [0.0], np.ones(scores.size), scores
    for k in range(1, _HERMITE_TERM_COUNT):
        squares.append((weights @ (terms * hermite)) ** 2 / (weights @ terms**2))
        previous, hermite = hermite, (scores * hermite - math.sqrt(k) * previous) / math.sqrt(k + 1)

    def compute_inflation(n: int) -> float:
        block_count = -(-n // settings["repeats"])
        lags = np.arange(1, block_count)
        score_correlations = (1 - settings["noise_proportion"]) * settings["correlation"] ** lags
        correlations = np.polynomial.polynomial.polyval(score_correlations, squares)
        block_inflation = 1 + 2 * (1 - lags / block_count) @ correlations
        return float(min(settings["repeats"], n) * block_inflation)

    return np.array([compute_inflation(n) for n in sizes])
