"""Sentences on what a reader of a study's tables could miss: NaN, text and unrepeatable results."""

from credcov.measures.keys import CELL_KEY
from credcov.measures.verdicts import INCONCLUSIVE
from credcov.simulation.blocks import Trait
from credcov.simulation.rows import StudyRows
lazy from credcov.measures.study_summary import StudySummary

_MAX_VALUES_SHOWN = 4


def build_notes(rows: StudyRows, summary: StudySummary) -> list[str]:
    notes = build_repeatability_notes(rows) + _build_stopping_notes(rows, summary)
    cell_key = list(CELL_KEY[:-1])  # an output repeats in each set, parameter and level of a cell
    for name in summary.outputs:
        if (counts := summary.summary.groupby(cell_key)[f"{name}_missing"].max()).any():
            notes.append(f"The output {name!r} is NaN or absent in {counts.sum():,} replicates.")
    if not summary.text_counts.empty:
        by_cell = summary.text_counts.groupby(["output", "value", *cell_key])["count"].max()
        totals = by_cell.groupby(["output", "value"]).sum().sort_values(ascending=False)
        for output, counts in totals.groupby("output"):
            commonest = counts.droplevel("output").head(_MAX_VALUES_SHOWN).items()
            text = ", ".join(f"{count:,} × {value!r:.60}" for value, count in commonest)
            notes.append(f"The output {output!r} is text; its commonest values are {text}.")
    return notes


def _build_stopping_notes(rows: StudyRows, summary: StudySummary) -> list[str]:
    if not (rule := rows.study.stopping_rule):
        return []
    table = summary.summary
    is_unmet = (table[["coverage_mcse", "rejection_rate_mcse"]] > (rule.mcse or 1)).any(axis=1)
    if rule.until_verdict:
        is_unmet |= (table[["verdict", "rejection_verdict"]] == INCONCLUSIVE).any(axis=1)
    if not is_unmet.any():
        return []
    return [
        f"In {is_unmet.sum():,} of {len(table):,} rows, the most replicates allowed were too few "
        "for the stopping rule. Raise replicates.max, or the method's `replicates`."
    ]


def build_repeatability_notes(rows: StudyRows) -> list[str]:
    advice = "Draw every random number from its argument `rng`."
    return [
        f"The truth {label!r} is not repeatable, so no methods are paired on it. {advice}"
        for label in rows.find_labels("truth", Trait.UNREPEATABLE_TRUTH)
    ] + [
        f"The method {label!r} is not repeatable: it gave two results for one replicate. {advice}"
        for label in rows.find_labels("method", Trait.UNREPEATABLE_METHOD)
    ]
