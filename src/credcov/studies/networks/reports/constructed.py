"""The error of each constructed network against its size."""

from typing import Any

from credcov.report import style
from credcov.report.result import StudyResult
from credcov.report.tables import Table, format_number
from credcov.studies.common.tables import Outputs, name_outputs

_SIZES = {"depth": "depth", "width": "width", "non-zero weights": "nonzero"}


def report_constructions(study: StudyResult) -> Outputs:
    """The depth, width, weights and error of the constructed networks."""
    if "largest_error_mean" not in study.summary:
        return {}
    sawtooth_counts = {label: method.settings.get("m") for label, method in study.methods.items()}
    rows = study.summary.dropna(subset="bound_mean")
    rows = rows.assign(m=rows["method"].map(sawtooth_counts))
    figure, (axes,) = style.panels(1, width=5.0, panel_height=3.0)
    for index, (truth, group) in enumerate(rows.sort_values("m").groupby("truth", sort=False)):
        line_style: dict[str, Any] = style.series(index) | {
            "linestyle": "none",
            "label": style.escape_label(truth),
        }
        axes.plot(group["nonzero_mean"], group["largest_error_mean"], **line_style)
        axes.plot(
            group["nonzero_mean"],
            group["bound_mean"],
            **style.THEORY | {"color": line_style["color"]},
        )
    axes.set_title("Constructed ReLU networks, by the function that they approximate")
    axes.plot([], [], label="error bound", **style.THEORY)
    axes.set(xscale="log", yscale="log", xlabel="non-zero weights", ylabel="largest error")
    style.legend_below(figure, 3)
    lines = [
        [
            row["truth"],
            format_number(row["m"]),
            *(format_number(row[f"{c}_mean"]) for c in _SIZES.values()),
        ]
        + [f"{row[column]:.2e}" for column in ("largest_error_mean", "bound_mean")]
        for row in rows.to_dict("records")
    ]
    header = ["network", "m", *_SIZES, "largest error", "bound"]
    table = Table("The constructed networks", header, lines, "Depth counts hidden layers.")
    return name_outputs(study, table, figure)
