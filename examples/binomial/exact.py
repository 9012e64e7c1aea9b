"""A report that sets the simulated coverage beside the sum over every outcome."""

import intervals
import numpy as np
from scipy.stats import binom

from credcov import Table, style


def compute_exact_coverage(method, n, level, probabilities):
    sets = [method((heads, n), level) for heads in range(n + 1)]
    is_covered = [[interval.contains(p) for p in probabilities] for interval in sets]
    return np.sum(binom.pmf(np.arange(n + 1)[:, None], n, probabilities) * is_covered, axis=0)


def compare_with_exact(study):
    curves = study.summary.groupby(["n", "method", "level"], sort=False)
    figure, panels = style.panels(len(curves), sharex=True, sharey=True)
    rows = []
    for axes, ((n, label, level), cells) in zip(panels, curves, strict=True):
        method = getattr(intervals, study.methods[label].kind)
        fine_grid = np.linspace(cells["p"].min(), cells["p"].max(), 2000)
        axes.plot(
            fine_grid,
            compute_exact_coverage(method, n, level, fine_grid),
            "k",
            linewidth=0.6,
            label="exact",
        )
        axes.plot(cells["p"], cells["coverage"], "o", markersize=2, label="simulated")
        axes.axhline(level, label="nominal level", **style.NOMINAL)
        axes.set(title=f"{label}, n = {n}", xlabel="p", ylabel="coverage", ylim=(0.75, 1.005))
        axes.label_outer()

        exact = compute_exact_coverage(method, n, level, cells["p"].to_numpy())
        z_scores = (cells["coverage"] - exact) / np.sqrt(exact * (1 - exact) / cells["replicates"])
        rows.append(
            [n, label, f"{exact.mean():.3f}", f"{exact.min():.3f}", f"{max(abs(z_scores)):.1f}"]
        )
    style.legend_below(figure)
    header = [
        "n",
        "method",
        "mean coverage",
        "least coverage",
        "largest difference, in standard errors",
    ]
    return {
        "exact": Table("Exact coverage, and the error of the simulation", header, rows),
        "curves": figure,
    }
