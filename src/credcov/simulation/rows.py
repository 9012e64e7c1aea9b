"""The rows of a finished study, read from a store one cell at a time."""

import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from credcov.core.errors import Unavailable
from credcov.measures.performance import SUMMARY_COLUMNS
from credcov.simulation.blocks import GroupKey, Trait, convert_to_text, merge_output_types
from credcov.simulation.groups import Group, gather_groups
from credcov.simulation.schema import STANDARD_COLUMNS
from credcov.simulation.store import BlockStore
from credcov.simulation.study import Cell, Study, format_labels

_ROLES = ("truth", "method")


class StudyRows:
    def __init__(self, study: Study, store: BlockStore) -> None:
        self.study, self._store = study, store
        self.states = {cell.key: store.get_state(cell) for cell in study.cells}
        self._keys_by_method: dict[str, dict[GroupKey, None]] = defaultdict(dict)
        for cell in study.cells:
            for header in self.states[cell.key].headers:
                self._keys_by_method[cell.method_label] |= dict.fromkeys(header.group_keys)
        self.headers = [header for state in self.states.values() for header in state.headers]
        self.output_types = merge_output_types(header.output_types for header in self.headers)

    def iterate_groups(self, is_selected: Callable[[Cell], bool] = bool) -> Iterator[Group]:
        for cell in filter(is_selected, self.study.cells):
            blocks = self._store.read_blocks(cell)
            if (count := sum(len(block.replicates) for block in blocks)) < cell.replicates:
                raise Unavailable(
                    f"the cache has {count:,} of {cell.replicates:,} replicates "
                    f"({format_labels(cell.labels)}). Run the same command again."
                )
            for group in gather_groups(cell, blocks, list(self._keys_by_method[cell.method_label])):
                for name, output_type in self.output_types.items():
                    if output_type == "text" and name in group.columns:
                        group.columns[name] = convert_to_text(group.columns[name])
                yield group

    def find_labels(self, role: str, trait: Trait) -> list[str]:
        """Return the labels of the truths or methods of the cells that have `trait`."""
        cells = [cell for cell in self.study.cells if trait in self.states[cell.key].traits]
        return list(dict.fromkeys(cell.labels[role] for cell in cells))

    @cached_property
    def factors(self) -> dict[str, dict[str, dict[str, Any]]]:
        """By role and column name, each label's grid setting. A name in use gets a prefix."""
        grids = {
            role: {cell.labels[role]: getattr(cell, role).grid for cell in self.study.cells}
            for role in _ROLES
        }
        names = {role: dict.fromkeys(itertools.chain(*grids[role].values())) for role in _ROLES}
        used_names = {*STANDARD_COLUMNS, *SUMMARY_COLUMNS, *self.output_types}
        used_names |= names["truth"].keys() & names["method"].keys()
        factors: dict[str, dict[str, dict[str, Any]]] = {role: {} for role in _ROLES}
        for role in _ROLES:
            for name in names[role]:
                values = {label: grid[name] for label, grid in grids[role].items() if name in grid}
                values = {label: value for label, value in values.items() if value is not None}
                types = set(map(type, values.values()))
                if not (types <= {int, float} or types == {bool}):
                    values = {label: format_setting(value) for label, value in values.items()}
                elif types == {int, float}:
                    values = {label: float(value) for label, value in values.items()}
                factors[role][f"{role}_{name}" if name in used_names else name] = values
        return factors

    def get_factor_values(self, cell: Cell) -> dict[str, Any]:
        return {
            name: values.get(cell.labels[role])
            for role, columns in self.factors.items()
            for name, values in columns.items()
        }


def format_setting(value: Any) -> str:
    if callable(value):
        return getattr(value, "__name__", type(value).__name__)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
