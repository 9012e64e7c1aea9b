"""A study's answer in a few sentences: what undercovers, the worst cell, failures and warnings."""

import textwrap
from copy import replace
from typing import Any

import numpy as np
import pandas as pd

from credcov.measures.calibration import MISCALIBRATED, RANDOM_TRUTH
from credcov.measures.keys import CELL_KEY
from credcov.measures.study_summary import StudySummary
from credcov.measures.verdicts import (
    CONSERVATIVE,
    CONSISTENT,
    INCONCLUSIVE,
    LIBERAL,
    OVERCOVERS,
    UNDERCOVERS,
)
from credcov.report.design import describe_row
from credcov.report.selection import Selection, find_joint_rows, format_count, select_measure
from credcov.report.tables import format_with_error
lazy from credcov.report.search import describe_search

_VERDICTS = (UNDERCOVERS, LIBERAL, INCONCLUSIVE, OVERCOVERS, CONSERVATIVE, CONSISTENT)
_MAX_NAMED_METHOD_COUNT = 6
_MAX_MESSAGE_LENGTH = 200
_FAILURE_DESCRIPTION = "Failed replicates, which count as not covering"
_PROBLEM_DESCRIPTIONS = {
    "truth_error": "Replicates whose truth failed, which count against no method",
    "warning": "Replicates with a warning",
}


def build_headline(study_summary: StudySummary) -> dict[str, Any]:
    """Return the number of cells with each verdict, and lists of `findings` and `problems`."""
    if study_summary.search:
        findings = describe_search(study_summary.search)
        return {"verdicts": {}, "findings": findings, "problems": _describe_problems(study_summary)}
    # Marginal intervals do not claim joint coverage, so it would crowd out what does undercover.
    is_joint = find_joint_rows(study_summary.summary)
    summary, joint_rows = study_summary.summary[~is_joint], study_summary.summary[is_joint]
    counts = pd.concat([summary["verdict"], summary["rejection_verdict"]]).value_counts()
    findings = _describe_calibration(study_summary.calibration)
    if summary["verdict"].notna().any():
        selection = select_measure(replace(study_summary, summary=summary), "coverage")
        findings += [
            _describe_adverse_cells(selection, UNDERCOVERS, "undercover"),
            _describe_worst_cell(selection, sign=-1),
        ]
    if len(joint_coverages := joint_rows["coverage"].dropna()):
        findings.append(
            f"Joint coverage of all elements is between {joint_coverages.min():.3f} and "
            f"{joint_coverages.max():.3f}, and undercovers in "
            f"{(joint_rows['verdict'] == UNDERCOVERS).sum():,} of "
            f"{format_count(len(joint_coverages), 'further cell')}."
        )
    if summary["rejection_verdict"].notna().any():
        selection = select_measure(study_summary, "type_i_error")
        findings += [
            _describe_adverse_cells(selection, LIBERAL, "reject a true null too often"),
            _describe_worst_cell(selection, sign=1),
        ]
    return {
        "verdicts": {name: int(counts[name]) for name in _VERDICTS if name in counts},
        "findings": findings,
        "problems": _describe_problems(study_summary),
    }


def _describe_calibration(calibration: pd.DataFrame) -> list[str]:
    """Describe each method's rank tests on random truths, which alone test its computation."""
    if calibration.empty:
        return []
    parts = []
    random_rows = calibration[calibration["question"] == RANDOM_TRUTH]
    for method, rows in random_rows.groupby("method", sort=False):
        if count := (rows["verdict"] == MISCALIBRATED).sum():
            worst = rows.nsmallest(1, "p_value").iloc[0]
            parameter = f"{worst['parameter']} is " if pd.notna(worst["parameter"]) else ""
            parts.append(
                f"{count:,} of {len(rows):,} for {method} ({parameter}{worst['diagnosis']})"
            )
    if parts:
        return [f"Rank tests that find miscalibration: {_join_parts(parts)}."]
    tests = format_count(len(random_rows), "rank test")
    return [f"There is no evidence of miscalibration in {tests}."] if len(random_rows) else []


def _join_parts(parts: list[str]) -> str:
    """Join the descriptions of the first methods, and count the others."""
    other_count = len(parts) - _MAX_NAMED_METHOD_COUNT
    others = [f"and some for {other_count:,} more"] if other_count > 0 else []
    return "; ".join([*parts[:_MAX_NAMED_METHOD_COUNT], *others])


def _describe_adverse_cells(selection: Selection, verdict: str, verb_phrase: str) -> str:
    is_adverse = (selection.values["verdict"] == verdict).to_numpy()
    if not is_adverse.any():
        sentence = f"No cell is shown to {verb_phrase}"
        if count := (selection.values["verdict"] == INCONCLUSIVE).sum():
            sentence += (
                f", but the result is inconclusive in {count:,} of "
                f"{format_count(len(selection), 'cell')}, for which more replicates are needed"
            )
        return sentence + "."
    totals = np.bincount(selection.series_codes)
    counts = np.bincount(selection.series_codes[is_adverse], minlength=len(totals))
    order = np.argsort(-counts / totals, kind="stable")[: np.count_nonzero(counts)]
    parts = [
        f"{counts[index]:,} of {totals[index]:,}{label and f' for {label}'}"
        for index in order
        for label in [selection.series[index].label]
    ]
    return f"Cells that {verb_phrase}: {_join_parts(parts)}."


def _describe_worst_cell(selection: Selection, sign: int) -> str:
    """Describe the cell that exceeds its nominal value most, in the direction of `sign`."""
    values = selection.values
    row = int(np.argmax(sign * (values["value"] - values["target"])))
    value, mcse, target = values[["value", "mcse", "target"]].iloc[row]
    factors = [f for f in selection.factors if f.name != "level"]
    method, scenario = selection.series_factor.describe_row(row), describe_row(factors, row)
    return (
        f"{'Worst cell' if len(selection) > 1 else 'Result'}: {selection.measure.label} "
        f"{format_with_error(value, mcse, 3)} against a nominal {target:g}"
        f"{method and f', for {method}'}{scenario and f' at {scenario}'}."
    )


def _describe_problems(study_summary: StudySummary) -> list[str]:
    summary, problems = study_summary.summary, study_summary.problems
    sentences = []
    if not problems.empty:
        descriptions = problems["status"].map(_PROBLEM_DESCRIPTIONS).fillna(_FAILURE_DESCRIPTION)
        groups = problems.groupby(descriptions)
        sentences += [_describe_problem(str(description), rows) for description, rows in groups]
    elif failed_count := summary["failed"].sum():  # a table given to `summarise` has no messages
        cells = format_count((summary["failed"] > 0).sum(), "cell")
        sentences.append(f"{_FAILURE_DESCRIPTION}: {failed_count:,}, in {cells}.")
    if names := [n for n in study_summary.outputs if np.any(summary.get(f"{n}_missing", 0) > 0)]:
        sentences.append(f"Outputs that are NaN in some replicates: {', '.join(names)}.")
    return sentences


def _describe_problem(description: str, rows: pd.DataFrame) -> str:
    total = rows.drop_duplicates([*CELL_KEY, "status"])["status_count"].sum()
    cells = format_count(len(rows.drop_duplicates(list(CELL_KEY))), "cell")
    message = str(rows.groupby("message")["count"].sum().idxmax())
    message = textwrap.shorten(message, _MAX_MESSAGE_LENGTH, placeholder="…")
    return f"{description}: {total:,}, in {cells}. The commonest message is “{message}”."
