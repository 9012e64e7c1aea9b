"""A study's `search` key once validated, and the cells at the points of a search."""

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from credcov.simulation.hashing import hash_values
from credcov.simulation.search.ranges import SearchRange

if TYPE_CHECKING:
    from credcov.simulation.study import Cell


@dataclass(frozen=True)
class Search:
    """What to search for, starting from each cell of a study.

    With a `target`, the search solves for that coverage; without, it finds the lowest coverage.
    `arguments` gives, for "truth" and "method", the argument that each name in `ranges` sets.
    The names `n` and `level` set those of the cell.
    """

    ranges: frozendict[str, SearchRange]
    arguments: frozendict[str, frozendict[str, str]]
    budget: int
    target: float | None = None
    parameter: str | None = None
    set_name: str | None = None

    def to_settings(self, point: tuple[float, ...]) -> dict[str, float]:
        """Name the coordinates of `point`, with integers where a range holds only those."""
        return {
            name: search_range.to_setting(value)
            for (name, search_range), value in zip(self.ranges.items(), point, strict=True)
        }

    def select_arguments(self, role: str, settings: Mapping[str, float]) -> dict[str, float]:
        """Return those of `settings` that belong to the truth or method, by argument name."""
        return {argument: settings[name] for name, argument in self.arguments[role].items()}

    def parse_point(self, labels: Mapping[str, Any]) -> tuple[float, ...]:
        """Return the point that the `labels` of a cell show; a setting that they lack is low."""
        values = {name: labels[name] for name in ("n", "level") if labels[name] is not None}
        for role, arguments in self.arguments.items():
            shown = dict(re.findall(r"(\w+)=(-?\d+(?:\.\d+)?(?:e[-+]\d+)?)", labels[role] or ""))
            values |= {name: shown[key] for name, key in arguments.items() if key in shown}
        return tuple(float(values.get(name, each.low)) for name, each in self.ranges.items())

    def create_cell(self, start: Cell, point: tuple[float, ...], stream: str) -> Cell:
        """Return `start` moved to `point`, with labels that show it as a grid's labels would."""
        settings = self.to_settings(point)
        changes: dict[str, Any] = {
            "n": settings.get("n", start.n),
            "levels": (settings["level"],) if "level" in settings else start.levels,
            # Methods see the same data, and other truths and sample sizes independent data.
            "stream": f"{start.truth.identity} {start.n} {stream}",
        }
        for role in self.arguments:
            if arguments := self.select_arguments(role, settings):
                spec, label = getattr(start, role), start.labels[role]
                text = ", ".join(f"{name}={value}" for name, value in arguments.items())
                changes[f"{role}_label"] = (
                    f"{label[:-1]}, {text})" if spec.grid else f"{label} ({text})"
                )
                changes[role] = copy.replace(
                    spec,
                    key=hash_values(spec.key, text),
                    arguments=spec.arguments | arguments,
                    grid=spec.grid | arguments,
                )
        return copy.replace(start, **changes)
