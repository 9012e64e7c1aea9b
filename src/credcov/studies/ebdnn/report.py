"""The report of a study of `ebdnn_published`."""

from collections.abc import Sequence
from typing import Annotated

from annotated_types import Len

from credcov.report.result import StudyResult
from credcov.studies.common.rows import select_methods, select_successful
from credcov.studies.common.tables import Outputs
from credcov.studies.ebdnn.comparison import build_comparison_table
from credcov.studies.ebdnn.figures import plot_envelopes, plot_radii_and_errors
from credcov.studies.ebdnn.tables import build_thesis_tables
from credcov.studies.ebdnn.truths import SampleSize

type SampleSizes = Annotated[Sequence[SampleSize], Len(1, 8)]


def report_coverage(
    study: StudyResult, figure_n: SampleSizes = (1000, 5000, 10_000, 50_000, 100_000)
) -> Outputs:
    """Tables 6.1 to 6.6 beside the published values, and Figures 6.3 and 6.4."""
    summary = select_methods(study, "ebdnn_published")
    if summary.empty:
        return {}
    items: Outputs = {}
    items |= build_thesis_tables(summary) | build_comparison_table(study, summary)
    fitted = select_successful(summary)
    if not fitted.empty:  # the figures show the first method and level
        key = ["method", "level"]
        first = fitted.merge(fitted[key].head(1), on=key)
        items |= plot_envelopes(study, first, figure_n)
        items["radius_and_error"] = plot_radii_and_errors(study, first)
    return items
