"""Running a study's searches: their points become cells, and the cells' rows their answers."""

import copy
from collections.abc import Generator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from credcov.core.errors import InputError
from credcov.simulation.groups import NO_SET, Group, gather_groups
from credcov.simulation.search.evaluations import SearchPlan
from credcov.simulation.search.solve import plan_solution
from credcov.simulation.search.specification import Search
from credcov.simulation.search.summary import SearchRecord, summarise_searches
from credcov.simulation.search.worst_case import plan_worst_case
from credcov.simulation.store import BlockStore
from credcov.simulation.study import Cell, Study, format_labels

_MAX_LISTED_CHOICE_COUNT = 8


def plan_search_rounds(
    study: Study, search: Search, store: BlockStore
) -> Generator[list[Cell], None, Study]:
    """Run the searches of `study` side by side, and return the study of their confirmations."""
    plans = {index: _plan_search(start, search, store) for index, start in enumerate(study.cells)}
    records: dict[int, SearchRecord] = {}
    while True:
        cells = []
        for index, plan in plans.items():
            if index not in records:
                try:
                    cells += next(plan)
                except StopIteration as stop:
                    records[index] = stop.value
        if not cells:
            break
        yield cells
    ordered = [records[index] for index in plans]
    names: dict[str, Any] = {
        f"{role}_names": frozendict(
            (record.confirmation_cell.labels[role], entry_names[record.start.labels[role]])
            for record in ordered
        )
        for role, entry_names in (("truth", study.truth_names), ("method", study.method_names))
    }
    return copy.replace(
        study,
        **names,
        cells=tuple(record.confirmation_cell for record in ordered),
        search_summary=summarise_searches(search, ordered),
    )


def _plan_search(
    start: Cell, search: Search, store: BlockStore
) -> Generator[list[Cell], None, SearchRecord]:
    ranges = list(search.ranges.values())
    plan: SearchPlan[Any]
    if search.target is None:
        plan = plan_worst_case(ranges, search.budget, start.seed)
    else:
        plan = plan_solution(ranges[0], search.target, search.budget)
    requests, failed_counts = next(plan), []
    while True:
        cells = [
            copy.replace(search.create_cell(start, point, stream), replicates=replicate_count)
            for point, replicate_count, stream in requests
        ]
        yield cells
        groups = [_read_group(cell, search, store) for cell in cells]
        failed_counts += [int(np.count_nonzero(group.failed)) for group in groups]
        try:
            with threadpool_limits(1):  # so that every process replays the same arithmetic
                requests = plan.send(list(map(_get_indicators, groups)))
        except StopIteration as stop:
            return SearchRecord(start, stop.value, cells[0], groups[0].labels, failed_counts)


def _read_group(cell: Cell, search: Search, store: BlockStore) -> Group:
    """Return the rows of `cell` for the parameter and set that `search` names."""
    groups = [g for g in gather_groups(cell, store.read_blocks(cell)) if "covered" in g.columns]
    matches = [
        group
        for group in groups
        if group.key.set_name == NO_SET.set_name
        or (
            search.parameter in (None, group.key.parameter)
            and search.set_name in (None, group.key.set_name)
        )
    ]
    if len(matches) == 1:
        return matches[0]
    if not groups:
        raise InputError(f"search: the method {cell.method_label!r} returns no set to cover with")
    choices = [
        f"{{parameter: {parameter!r}, set: {name!r}}}" if parameter else f"{{set: {name!r}}}"
        for parameter, name, _ in (group.key for group in matches or groups)
    ]
    if len(choices) > _MAX_LISTED_CHOICE_COUNT:
        choices[_MAX_LISTED_CHOICE_COUNT:] = ["…"]
    raise InputError(
        f"search: `parameter` and `set` must select one set of the method {cell.method_label!r}, "
        f"but select {len(matches)}; choose from {', '.join(choices)}"
    )


def _get_indicators(group: Group) -> NDArray[np.bool_]:
    """Return whether each replicate covered, without those whose truth failed."""
    if group.truth_failed.all():
        raise InputError(
            "search.over: the truth fails in every replicate "
            f"({format_labels(group.cell.labels)}): {group.columns['failure'][0].message}"
        )
    return group.columns["covered"][~group.truth_failed] == 1
