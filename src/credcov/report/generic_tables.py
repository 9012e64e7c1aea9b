"""The tables that every study gets."""

import itertools
from collections.abc import Mapping, Sequence

import pandas as pd

from credcov.measures.registry import get_measure
from credcov.measures.study_summary import StudySummary
from credcov.measures.verdicts import FAMILY_ERROR
from credcov.report.comparison import build_comparison_table, build_effects_table
from credcov.report.design import collapse_repeats, describe_row, encode_factors, expand_keys
from credcov.report.tables import ERRORS_NOTE, MISSING, Table, format_with_error
lazy from credcov.report.search import build_search_table

_OUTPUTS_PER_TABLE = 5
_HEADINGS = {
    "size_mean": "size",
    "error_mean": "error",
    "truth_failed": "truth failed",
    "rejection_rate_rows": "p-values",
    "rejection_type": "meaning",
    "rejection_verdict": "verdict",
    "coverage_difference": "coverage",
    "size_difference": "size",
    "error_difference": "error",
    "relative_precision": "relative precision (%)",
}
_VERDICT_NOTE = (
    "Verdicts test the nominal value, with Holm's correction for the number of rows, at "
    f"{FAMILY_ERROR:.0%}. A row that is not rejected is inconclusive unless its 95% limits are "
    "within the tolerance of that value."
)
_SIZE_NOTE = (
    "The interval score is the width plus a penalty for each miss; lower is better. Inflation is "
    "the factor on every set that would reach the nominal level."
)


def build_tables(study_summary: StudySummary) -> dict[str, Table]:
    """Return the study's tables by file stem, without those that would be empty."""
    tables = {
        "comparison": build_comparison_table(study_summary),
        "factor_effects": build_effects_table(study_summary),
        **_build_measure_tables(study_summary),
        **_build_output_tables(study_summary),
        "paired": _build_paired_table(study_summary),
        "failures": _build_problem_table(study_summary, warnings=False),
        "warnings": _build_problem_table(study_summary, warnings=True),
        "missing_outputs": _build_missing_output_table(study_summary),
        "text_outputs": _build_text_output_table(study_summary),
    }
    if study_summary.search:  # its cells differ in the settings found, so are not compared
        tables |= dict.fromkeys(("comparison", "factor_effects", "paired"))
        tables = {"search": build_search_table(study_summary.search)} | tables
    return {name: table for name, table in tables.items() if table}


def _build_measure_tables(study_summary: StudySummary) -> dict[str, Table]:
    """Return the tables of performance measures, each with one line per row of the summary."""
    summary = study_summary.summary

    def build_table(
        caption: str, required: list[str], columns: list[str], note: str = ""
    ) -> Table | None:
        rows = summary.dropna(subset=required, how="all")
        columns = [c for c in columns if c not in problem_counts or rows[c].any()]
        return build_long_table(study_summary, caption, rows, _get_headings(columns), note)

    problem_counts = ["failed", "warned", "truth_failed"]
    counts = ["replicates", *problem_counts]
    coverage = ["coverage", "verdict", "flagged", "coverage_unflagged", "miss_below", "miss_above"]
    rejection = ["rejection_rate", "rejection_type", "rejection_verdict"]
    estimation = ["bias", "relative_bias", "empirical_se", "mse", "rmse", "error_mean"]
    standard_errors = ["model_se", "model_se_relative_error", "bias_eliminated_coverage"]
    verdict_note = _VERDICT_NOTE
    if study_summary.is_sequential:
        verdict_note += " Cells ran until they had a verdict; the tests and limits allow for that."
    coverage_note = f"A failed replicate counts as not covering. {verdict_note}"
    rejection_note = f"A test rejects if its p-value is at most 1 − level. {verdict_note}"
    tables = {
        "coverage": build_table(
            "Coverage", ["coverage"], [*counts, *coverage, "size_mean"], coverage_note
        ),
        "rejection": build_table(
            "Type I error and power", ["rejection_rate"], [*counts, *rejection], rejection_note
        ),
        "size": build_table(
            "Size of the sets",
            ["size_mean"],
            ["size_mean", "size_median", "interval_score", "inflation"],
            _SIZE_NOTE,
        ),
        "estimation": build_table("Estimation", estimation, estimation),
        "standard_errors": build_table(
            "Standard errors", standard_errors, ["empirical_se", *standard_errors]
        ),
    }
    return {name: table for name, table in tables.items() if table}


def _get_headings(columns: Sequence[str]) -> dict[str, str]:
    return {column: _HEADINGS.get(column) or get_measure(column).label for column in columns}


def _build_output_tables(study_summary: StudySummary) -> dict[str, Table | None]:
    summary, outputs = study_summary.summary, list(study_summary.outputs)
    if "estimate_mean" in summary and summary["bias"].isna().all():
        outputs.append("estimate")
    tables = {}
    for page, names in enumerate(itertools.batched(outputs, _OUTPUTS_PER_TABLE, strict=False), 1):
        headings = {f"{name}_mean": name for name in names}
        rows = summary.dropna(subset=list(headings), how="all")
        tables["outputs" if page == 1 else f"outputs_{page}"] = build_long_table(
            study_summary, "Means of further outputs", rows, headings
        )
    return tables


def _build_paired_table(study_summary: StudySummary) -> Table | None:
    paired = study_summary.paired
    measures = [column for column in paired.columns if f"{column}_mcse" in paired]
    if not (rows := paired.dropna(subset=measures, how="all")).size:
        return None
    versus = {"versus_method": "versus method"}
    if "versus_set" in rows and not rows["versus_set"].equals(rows["set"]):
        versus["versus_set"] = "versus set"
    note = (
        "Each difference is method minus versus method. A positive relative precision means that "
        "the method's estimate varies less."
    )
    caption = "Paired differences between methods on the same data"
    headings = versus | _get_headings(measures)
    return build_long_table(study_summary, caption, rows, headings, note, expand_methods=False)


def _build_problem_table(study_summary: StudySummary, *, warnings: bool) -> Table | None:
    """Return the commonest failures, or warnings, of each cell."""
    if (problems := study_summary.problems).empty:
        return None
    rows = problems[(problems["status"] == "warning") == warnings]
    rows = rows.assign(first_replicate=rows["first_replicate"].astype(str))
    columns = ["replicates", *([] if warnings else ["failed", "status"]), "count"]
    headings = {c: c.replace("_", " ") for c in [*columns, "first_replicate", "message"]}
    note = "The commonest messages in each cell; replicates.parquet has every one."
    caption = "Warnings" if warnings else "Failed replicates"
    return build_long_table(study_summary, caption, rows, headings, note, collapse=False)


def _build_missing_output_table(study_summary: StudySummary) -> Table | None:
    summary = study_summary.summary
    headings = {
        column: name
        for name in study_summary.outputs
        if (column := f"{name}_missing") in summary and summary[column].any()
    }
    rows = summary[summary[list(headings)].any(axis=1)]
    rows = rows.astype(dict.fromkeys(headings, "Int64"))
    caption = "Successful replicates in which an output is NaN"
    note = "These replicates are left out of the output's mean."
    return build_long_table(
        study_summary, caption, rows, _get_headings(["replicates"]) | headings, note
    )


def _build_text_output_table(study_summary: StudySummary) -> Table | None:
    if (rows := study_summary.text_counts).empty:
        return None
    note = "The commonest values in each cell; replicates.parquet has every one."
    headings = {column: column for column in ("output", "value", "count")}
    return build_long_table(study_summary, "Text outputs", rows, headings, note)


def build_long_table(
    study_summary: StudySummary,
    caption: str,
    rows: pd.DataFrame,
    headings: Mapping[str, str],
    note: str = "",
    *,
    expand_methods: bool = True,
    collapse: bool = True,
) -> Table | None:
    """Return the keys of `rows` and their columns in `headings`, without any that is empty.

    A key that is constant in `rows`, other than the method, is stated in the caption.
    """
    if rows.empty:
        return None
    headings = {k: v for k, v in headings.items() if k in rows and rows[k].notna().any()}
    keys = expand_keys(study_summary, rows, expand_methods=expand_methods)
    if collapse and not {"coverage", "rejection_rate", "versus_method"} & headings.keys():
        keys = collapse_repeats(keys, rows[list(headings)])
        rows = rows.loc[keys.index]
    factors = encode_factors(keys)
    shown = [f for f in factors if len(f.labels) > 1 or (f.name == "method" and f.labels != [""])]
    constants = [f for f in factors if len(f.labels) == 1 and f.name not in ("method", "set")]
    if description := describe_row(constants, 0):
        caption += f" ({description})"
    columns = [*(f.texts for f in shown), *(_format_column(rows, name) for name in headings)]
    if any(f"{name}_mcse" in rows for name in headings):
        note = f"{ERRORS_NOTE} {note}".strip()
    header = [*(factor.name for factor in shown), *headings.values()]
    return Table(caption, header, list(zip(*columns, strict=True)), note)


def _format_column(rows: pd.DataFrame, name: str) -> list[str]:
    values = rows[name].tolist()
    if f"{name}_mcse" not in rows:
        return [
            f"{value:,}" if isinstance(value, int) else MISSING if pd.isna(value) else str(value)
            for value in values
        ]
    errors = rows[f"{name}_mcse"].tolist()
    if get_measure(name).is_proportion or name == "coverage_difference":
        return [
            format_with_error(value, error, 4 if 0 < error < 0.001 else 3)
            for value, error in zip(values, errors, strict=True)
        ]
    return list(map(format_with_error, values, errors, strict=True))
