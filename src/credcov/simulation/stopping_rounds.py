"""Running the cells of a study until its stopping rule ends each of them."""

import copy
from collections.abc import Generator

import numpy as np

from credcov.measures.performance import Summary, build_summary_table, compute_measures
from credcov.measures.verdicts import INCONCLUSIVE
from credcov.simulation.groups import Group
from credcov.simulation.rows import StudyRows
from credcov.simulation.stopping import StoppingRule
from credcov.simulation.store import BlockStore
from credcov.simulation.study import Cell, Study

_DECIDING_COLUMNS = ("covered", "p_value", "null", "true_value")


def plan_stopping_rounds(
    study: Study, rule: StoppingRule, store: BlockStore
) -> Generator[list[Cell], None, Study]:
    """Yield the cells that need more replicates, and return the study with the final counts.

    Verdicts are corrected for all of the study's rows, so every round decides on every cell.
    """
    cells = [copy.replace(c, replicates=rule.get_first_count(c.replicates)) for c in study.cells]
    measures: dict[int, list[Summary]] = {}
    extended_indices = list(range(len(cells)))
    while extended_indices:
        extended_cells = [cells[index] for index in extended_indices]
        yield extended_cells
        index_by_id = {id(cells[index]): index for index in extended_indices}
        measures |= {index: [] for index in extended_indices}
        rows = StudyRows(copy.replace(study, cells=tuple(extended_cells)), store)
        for group in rows.iterate_groups():
            index = index_by_id[id(group.cell)]
            measures[index].append({"cell": index} | _measure_group(group))
        records = [record for cell_records in measures.values() for record in cell_records]
        levels = [record["level"] for record in records]
        table = build_summary_table(
            records, [], levels, study.tolerance, sequential=rule.until_verdict
        )
        proportions = table[["coverage", "rejection_rate"]].to_numpy()
        is_inconclusive = (table[["verdict", "rejection_verdict"]] == INCONCLUSIVE).to_numpy()
        usable_counts = table["replicates"].to_numpy()
        extended_indices = []
        rows_by_cell = table.groupby("cell").indices
        for index in measures:
            row_indices = rows_by_cell[index]
            cell, cell_proportions = cells[index], proportions[row_indices]
            next_count = rule.choose_next_count(
                cell.replicates,
                study.cells[index].replicates,
                cell_proportions[~np.isnan(cell_proportions)],
                bool(is_inconclusive[row_indices].any()),
                usable_counts[row_indices].min(),
            )
            if next_count > cell.replicates:
                cells[index] = copy.replace(cell, replicates=next_count)
                extended_indices.append(index)
    return copy.replace(study, cells=tuple(cells))


def _measure_group(group: Group) -> Summary:
    is_usable = ~group.truth_failed
    columns = {k: v[is_usable] for k, v in group.columns.items() if k in _DECIDING_COLUMNS}
    assert group.key.level is not None
    measures = compute_measures(columns, group.failed[is_usable], group.key.level)
    return measures | {"level": group.key.level}
