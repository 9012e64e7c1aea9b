"""Estimating the seconds per replicate of cells that have not been timed."""

import math
from collections import defaultdict
from collections.abc import Sequence

from credcov.simulation.study import Cell

_UNKNOWN_SECONDS = 1.0  # if no cell has been timed
_MIN_SECONDS = 1e-7
_MAX_EXPONENT = 2.0
_MAX_FACTOR = 100


def extrapolate_costs(
    timings: Sequence[tuple[Cell, float | None]], min_exponent: float
) -> dict[str, float]:
    """Return seconds per replicate by the cells' keys, from the timed cells of the same method.

    A method that has none is taken to be like the slowest. Time grows as a power of n, fitted to
    the two largest n timed, with an exponent of at least `min_exponent`.
    """
    slowest: dict[str | None, dict[int, float]] = defaultdict(dict)  # by the method's kind, and n
    for cell, cost in timings:
        for kind in (cell.method.kind, None) if cost else ():
            slowest[kind][cell.n] = max(slowest[kind].get(cell.n, 0.0), cost or 0.0)
    largest = {kind: sorted(by_n.items())[-2:] for kind, by_n in slowest.items()}
    costs = {}
    for cell, cost in timings:
        if cost is None and slowest:
            kind = cell.method.kind if cell.method.kind in slowest else None
            cost = slowest[kind].get(cell.n) or _scale_cost(largest[kind], cell.n, min_exponent)
        costs[cell.key] = _UNKNOWN_SECONDS if cost is None else max(cost, _MIN_SECONDS)
    return costs


def _scale_cost(timed: list[tuple[int, float]], n: int, exponent: float) -> float:
    (first_n, first_cost), (last_n, last_cost) = timed[0], timed[-1]
    if first_n < last_n:
        fitted = math.log(last_cost / first_cost) / math.log(last_n / first_n)
        exponent = min(max(exponent, fitted), _MAX_EXPONENT)
    return last_cost * min(max(1, n / last_n) ** exponent, _MAX_FACTOR)
