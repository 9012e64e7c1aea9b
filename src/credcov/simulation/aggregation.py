"""Reducing a study's rows to its summary tables, in one pass."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from credcov.measures.intervals import Columns
from credcov.measures.keys import CELL_KEY, ROW_KEY
from credcov.measures.paired import PAIRED_COLUMNS, compute_paired_measures, select_pairs
from credcov.measures.performance import (
    Summary,
    build_summary_table,
    compute_mean_and_sd,
    compute_measures,
)
from credcov.measures.study_summary import StudySummary
from credcov.simulation.blocks import Trait, is_present
from credcov.simulation.groups import Group
from credcov.simulation.problems import ProblemCounter
from credcov.simulation.rows import StudyRows
lazy from credcov.measures.calibration import build_calibration_table

_MAX_TEXT_VALUES = 10  # per group and text output; the commonest are counted


def summarise_groups(rows: StudyRows, groups: Iterable[Group]) -> StudySummary:
    """Return the summary of `groups`, which are those of `rows.iterate_groups()`."""
    study = rows.study
    # A PValue's own columns have measures of their own.
    skipped = {"null", "p_value"} if "null" in rows.output_types else set()
    outputs = [k for k, v in rows.output_types.items() if v != "text" and k not in skipped]
    unpaired_truths = rows.find_labels("truth", Trait.UNREPEATABLE_TRUTH)
    summaries, text_counts = [], []
    paired: list[Summary] = []
    ranked: dict[tuple[Any, ...], tuple[dict[str, Any], Columns]] = {}
    problems = ProblemCounter()
    for (truth, _), same_data in itertools.groupby(
        groups, lambda g: (g.cell.truth_label, g.cell.n)
    ):
        is_paired = truth not in unpaired_truths and len(study.method_names) > 1
        pairable = []
        for group in same_data:
            labels = {key: group.labels[key] for key in ROW_KEY}
            numbers = {k: v for k, v in group.columns.items() if v.dtype != object}
            factors = rows.get_factor_values(group.cell)
            summaries.append(labels | factors | _summarise_group(group, numbers, outputs))
            text_counts += [labels | counts for counts in _count_text(group)]
            problems.add(group)
            if "rank" in numbers and Trait.POSTERIOR in rows.states[group.cell.key].traits:
                key = {name: value for name, value in labels.items() if name != "level"}
                ranked.setdefault(tuple(key.values()), (key, numbers))
            if is_paired and ("covered" in numbers or "error" in numbers):
                columns = {k: v for k, v in numbers.items() if k in PAIRED_COLUMNS}
                pairable.append((labels, columns | {"truth_failed": group.truth_failed}))
            del group, numbers  # before the next is read
        paired += _pair_groups(pairable)
    levels = [row["level"] for row in summaries]
    return StudySummary(
        summary=_set_label_types(
            build_summary_table(
                summaries, ROW_KEY, levels, study.tolerance, sequential=study.is_sequential
            )
        ),
        paired=_set_label_types(pd.DataFrame(paired)),
        calibration=build_calibration_table(list(ranked.values())) if ranked else pd.DataFrame(),
        problems=pd.DataFrame(problems.finish()),
        text_counts=pd.DataFrame(text_counts),
        outputs=tuple(outputs),
        truth_factors=tuple(rows.factors["truth"]),
        method_factors=tuple(rows.factors["method"]),
        truth_names=study.truth_names,
        method_names=study.method_names,
        is_sequential=study.is_sequential,
        search=study.search_summary,
    )


def build_timing_table(rows: StudyRows) -> pd.DataFrame:
    """Return the rows of timing.csv: the seconds that one replicate of each cell takes."""
    records = [
        (*cell.labels.values(), rows.states[cell.key].seconds_per_replicate)
        for cell in rows.study.cells
    ]
    return pd.DataFrame(records, columns=[*CELL_KEY, "seconds_per_replicate"])


def _summarise_group(group: Group, numbers: Columns, outputs: list[str]) -> Summary:
    failed, truth_failed_count = group.failed, int(np.count_nonzero(group.truth_failed))
    if truth_failed_count:
        failed = failed[~group.truth_failed]
        numbers = {name: values[~group.truth_failed] for name, values in numbers.items()}
    assert group.key.level is not None
    summary = compute_measures(numbers, failed, group.key.level)
    summary["truth_failed"] = truth_failed_count
    summary["warned"] = int(np.count_nonzero(group.columns.get("warning", ())))
    for name in [*outputs, "estimate"]:
        summary |= compute_mean_and_sd(name, numbers.get(name, np.empty(0)))
        if name != "estimate":
            is_missing = np.isnan(numbers[name]) & ~failed if name in numbers else False
            summary[f"{name}_missing"] = int(np.count_nonzero(is_missing))
    return summary


def _count_text(group: Group) -> Iterator[dict[str, Any]]:
    for name, values in group.columns.items():
        if values.dtype == object and name not in ("failure", "warning"):
            for value, count in Counter(values[is_present(values)]).most_common(_MAX_TEXT_VALUES):
                yield {"output": name, "value": value, "count": count}


def _pair_groups(groups: list[tuple[dict[str, Any], Columns]]) -> Iterator[Summary]:
    """Yield the differences between methods on the replicates that they share."""
    for index, versus_index in select_pairs([labels for labels, _ in groups]):
        (labels, columns), (versus, versus_columns) = groups[index], groups[versus_index]
        count = min(len(columns["truth_failed"]), len(versus_columns["truth_failed"]))
        shared = [{k: v[:count] for k, v in c.items()} for c in (columns, versus_columns)]
        has_truth = ~(shared[0].pop("truth_failed") | shared[1].pop("truth_failed"))
        yield (
            labels
            | {"versus_method": versus["method"], "versus_set": versus["set"]}
            | {"replicates": int(np.count_nonzero(has_truth))}
            | compute_paired_measures(*shared)
        )


def _set_label_types(table: pd.DataFrame) -> pd.DataFrame:
    """Give `parameter` the type that it has when loaded, even if it is null throughout."""
    return table.astype({"parameter": "str"}) if len(table) else table
