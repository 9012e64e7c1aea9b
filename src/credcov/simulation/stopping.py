"""Rules that choose the number of replicates of a cell from its earlier replicates."""

import math
from dataclasses import dataclass

import numpy as np

_FIRST_COUNT = 250
_VERDICT_GROWTH = 1.5
_MIN_MCSE_GROWTH = 1.05
_MAX_MCSE_GROWTH = 8  # a small pilot must not commit to a long run
_COUNT_MULTIPLE = 50


@dataclass(frozen=True)
class StoppingRule:
    """Add replicates until each proportion has the error `mcse`, or a verdict, or both.

    Decisions depend only on the first so many replicates, never on the order of their arrival.
    """

    mcse: float | None = None
    until_verdict: bool = False

    def get_first_count(self, max_count: int) -> int:
        return min(_FIRST_COUNT, max_count)

    def choose_next_count(
        self,
        count: int,
        max_count: int,
        proportions: np.ndarray,
        is_inconclusive: bool,
        usable_count: int,
    ) -> int:
        """Return the replicate count of a cell's next round, or `count` if the cell is finished.

        `proportions` are the cell's coverages and rejection rates after `count` replicates, of
        which `usable_count` have a truth that did not fail.
        """
        next_count = float(count)
        if self.until_verdict and is_inconclusive:
            next_count = count * _VERDICT_GROWTH
        if self.mcse is not None:
            # Two added hits and misses keep a short run without misses from seeming exact.
            adjusted = (proportions * usable_count + 2) / (usable_count + 4)
            required_count = np.max(adjusted * (1 - adjusted), initial=0) / self.mcse**2
            if required_count > usable_count:
                growth = np.clip(required_count / usable_count, _MIN_MCSE_GROWTH, _MAX_MCSE_GROWTH)
                next_count = max(next_count, count * growth)
        return min(math.ceil(next_count / _COUNT_MULTIPLE) * _COUNT_MULTIPLE, max_count)
