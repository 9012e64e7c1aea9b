"""Validating a study's `search` key."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from credcov.config.location import ConfigPath
from credcov.config.schema import MAX_N, SearchKeys, convert_whole_floats
from credcov.config.settings import Signature
from credcov.core.errors import InputError
from credcov.measures.keys import ROW_KEY
from credcov.simulation.search.ranges import SearchRange
from credcov.simulation.search.solve import compute_min_solution_budget
from credcov.simulation.search.specification import Search
from credcov.simulation.search.summary import RESULT_COLUMNS
from credcov.simulation.search.worst_case import MAX_RANGE_COUNT, MIN_WORST_CASE_BUDGET

_CELL_SETTINGS = ("n", "level")
_MIN_RELATIVE_WIDTH = 1e-6  # of a range, so that its values stay distinct in floating point


def build_search(
    content: Any, signatures: Mapping[str, list[Signature]], location: ConfigPath
) -> Search:
    """Return the search that `content` describes. `signatures` are those of each role's entries."""
    keys = SearchKeys.parse(content, location)
    _check_size(keys, location)
    ranges: dict[str, SearchRange] = {}
    arguments: dict[str, dict[str, str]] = {role: {} for role in signatures}
    for name, bounds in keys.over.items():
        range_location = location.join("over", name)
        if name in _CELL_SETTINGS:
            ranges[name] = _parse_range(bounds, name == "n", name == "n", range_location)
            _check_cell_setting(name, ranges[name], range_location)
            continue
        role, argument = _find_setting(name, signatures, location.join("over"))
        if argument in arguments[role].values():
            raise range_location.create_error("this setting has two ranges")
        column = f"{role}.{argument}" if name in (*ROW_KEY, *RESULT_COLUMNS) else name
        search_range = _parse_range(bounds, False, False, range_location)
        if not search_range.step and any(
            _requires_integer(signature, argument, search_range) for signature in signatures[role]
        ):
            search_range = _parse_range(bounds, True, False, range_location)
        ranges[column], arguments[role][column] = search_range, argument
    return Search(
        frozendict(ranges),
        frozendict({role: frozendict(names) for role, names in arguments.items()}),
        keys.budget,
        keys.target,
        keys.parameter,
        keys.set,
    )


def _check_size(keys: SearchKeys, location: ConfigPath) -> None:
    if keys.target is not None and len(keys.over) > 1:
        problem = f"a search for a target has one range; got {len(keys.over)}"
        raise location.join("over").create_error(problem)
    if len(keys.over) > MAX_RANGE_COUNT:
        problem = f"a search may have {MAX_RANGE_COUNT} ranges; got {len(keys.over)}"
        raise location.join("over").create_error(problem)
    min_budget = compute_min_solution_budget(keys.target) if keys.target else MIN_WORST_CASE_BUDGET
    if keys.budget < min_budget:
        problem = f"this search needs at least {min_budget:,} replicates; got {keys.budget:,}"
        raise location.join("budget").create_error(problem)


def _find_setting(
    name: str, signatures: Mapping[str, list[Signature]], location: ConfigPath
) -> tuple[str, str]:
    """Return the role that `name` belongs to, and the name of its argument."""
    prefix, _, argument = name.partition(".")
    if prefix in signatures and argument:
        return prefix, argument
    declared = {
        role: {setting for signature in entries for setting in signature.settings}
        for role, entries in signatures.items()
    }
    match [role for role in declared if name in declared[role]]:
        case [role]:
            return role, name
        case []:
            raise location.create_unknown_error(
                "setting", name, set(_CELL_SETTINGS).union(*declared.values())
            )
    problem = f"both a truth and a method have this setting; write truth.{name} or method.{name}"
    raise location.join(name).create_error(problem)


def _parse_range(
    bounds: Any, is_integer: bool, is_log_by_default: bool, location: ConfigPath
) -> SearchRange:
    match convert_whole_floats(bounds.tolist() if isinstance(bounds, np.ndarray) else bounds):
        case range() as values if values:
            keys = {"from": values[0], "to": values[-1], "by": values.step}
        case [low, high]:
            keys = {"from": low, "to": high}
        case {"from": _, "to": _} as keys if keys.keys() <= {"from", "to", "by", "scale"}:
            pass
        case _:
            raise location.create_error(
                "should be [low, high], or give `from` and `to`, and optionally `by` and `scale`; "
                f"got {bounds!r:.80}"
            )
    low, high, step = keys["from"], keys["to"], keys.get("by", 1 if is_integer else None)
    scale = keys.get("scale", "log" if is_log_by_default else "linear")
    numbers = [low, high] if step is None else [low, high, step]
    if not all(type(number) in (int, float) and abs(number) < 1e100 for number in numbers):
        problem = "should hold finite numbers"
    elif is_integer and not all(type(number) is int for number in numbers):
        problem = "should hold integers"
    elif high - low <= _MIN_RELATIVE_WIDTH * max(abs(low), abs(high), 1e-100):
        problem = "should rise from its low end to its high end"
    elif step is not None and not 0 < step <= (high - low) * (1 + 1e-9):
        problem = "`by` should be positive, and at most the width of the range"
    elif scale not in ("linear", "log"):
        problem = "`scale` should be linear or log"
    elif scale == "log" and low <= 0:
        problem = "should be positive on a log scale"
    else:
        return SearchRange(low, high, step, scale == "log")
    raise location.create_error(f"{problem}; got {bounds!r:.80}")


def _check_cell_setting(name: str, search_range: SearchRange, location: ConfigPath) -> None:
    low, high = search_range.low, search_range.high
    if name == "n" and high > MAX_N:
        raise location.create_error(f"n must be at most {MAX_N:,}; got {high:,}")
    if name == "n" and low < 1:
        raise location.create_error(f"n must be at least 1; got {low}")
    if name == "level" and not (low > 0 and high < 1):
        raise location.create_error(f"level must be in (0, 1); got {low} to {high}")


def _requires_integer(signature: Signature, argument: str, search_range: SearchRange) -> bool:
    """Return whether the annotation of `argument` accepts an integer in range, but no fraction."""
    integer = math.ceil(search_range.low)
    if integer + 1 > search_range.high:
        return False

    def is_accepted(value: float) -> bool:
        try:
            signature.validate(argument, value, ConfigPath(""))
        except InputError:
            return False
        return True

    return is_accepted(integer) and not is_accepted(integer + 0.5)
