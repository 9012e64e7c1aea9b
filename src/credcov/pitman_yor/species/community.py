"""Communities with given abundances, and samples of their species."""

import bisect
import operator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from credcov.pitman_yor.species.limits import find_score_root
from credcov.pitman_yor.species.sums import Floats, build_gauss_legendre

POWER_LAW_SPECIES_COUNT = 10**6


@dataclass(frozen=True, eq=False)
class Community:
    """Species with decreasing `probabilities`. The `diffuse_mass` gives a new species each time."""

    probabilities: Floats
    diffuse_mass: float = 0.0

    @classmethod
    def from_weights(cls, weights: ArrayLike, diffuse_weight: float = 0.0) -> Self:
        weights = np.sort(np.asarray(weights, dtype=float))[::-1]
        total = weights.sum() + diffuse_weight
        return cls(weights / total, diffuse_weight / total)

    @classmethod
    def from_power_law(cls, exponent: float, log_power: float = 0.0) -> Self:
        """Give species k the weight (k/log(k + e)^`log_power`)^−`exponent`, for `exponent` > 1.

        Then α₀(u) grows like u^(1/exponent)·(log u)^log_power. The species beyond the first
        `POWER_LAW_SPECIES_COUNT` form the diffuse mass.
        """

        def compute_log_weight(log_rank: Floats) -> Floats:
            return -exponent * (log_rank - log_power * np.log(np.logaddexp(log_rank, 1)))

        nodes, widths = build_gauss_legendre(128)
        span = 60 / (exponent - 1)
        log_ranks = np.log(POWER_LAW_SPECIES_COUNT + 0.5) + span * nodes
        tail = span * widths @ np.exp(log_ranks + compute_log_weight(log_ranks))
        log_ranks = np.log(np.arange(1.0, POWER_LAW_SPECIES_COUNT + 1))
        return cls.from_weights(np.exp(compute_log_weight(log_ranks)), tail)

    def draw(self, rng: np.random.Generator, n: int) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        """Return the increasing indices of the species in `n` draws, and their counts.

        Each draw from the diffuse mass is an entry of its own, with the index `len(probabilities)`.
        The cost is about proportional to the number of species seen.
        """
        size = self.probabilities.size
        head_size = bisect.bisect(self.probabilities, -1 / max(n, 1), key=operator.neg)
        tail_mass = min(self._tail_masses[size - head_size], 1.0)
        head = rng.multinomial(n, np.append(self.probabilities[:head_size], tail_mass))
        masses = tail_mass * (1 - rng.random(head[-1]))
        positions = np.searchsorted(self._tail_masses, np.sort(masses[masses > self.diffuse_mass]))
        tail, tail_counts = np.unique(size - positions, return_counts=True)
        seen, diffuse_count = np.flatnonzero(head[:-1]), masses.size - positions.size
        return (
            np.concatenate([seen, tail, np.full(diffuse_count, size)]),
            np.concatenate([head[seen], tail_counts, np.ones(diffuse_count, dtype=np.int64)]),
        )

    def count_new_species(self, indices: NDArray[np.intp], later_indices: NDArray[np.intp]) -> int:
        """Return the number of species in the sorted `later_indices` that are not in `indices`."""
        known = indices[indices < self.probabilities.size]
        ends = (np.searchsorted(later_indices, known, side) for side in ("left", "right"))
        return later_indices.size - int(np.count_nonzero(np.not_equal(*ends)))

    def compute_unseen_share(self, indices: NDArray[np.intp]) -> float:
        """Return the total probability of the species that are not in `indices`."""
        known = indices[indices < self.probabilities.size]
        if known.size == self.probabilities.size:
            return self.diffuse_mass  # exactly, since a lower limit of 0 is compared with it
        return max(1 - float(self.probabilities[known].sum()), 0.0)

    def compute_centre(self, n: int) -> float:
        """Return σ₀,ₙ, with the species pooled over ranks that differ by less than 1%."""
        size = self.probabilities.size
        starts = np.unique(np.geomspace(1, size, 2000).astype(int)) - 1
        species_counts = np.diff(starts, append=size).astype(float)
        means = n * np.add.reduceat(self.probabilities, starts) / species_counts
        return find_score_root(means, species_counts, n * self.diffuse_mass)

    @cached_property
    def _tail_masses(self) -> Floats:
        """Element i is the diffuse mass plus that of the i rarest species."""
        return np.cumsum(np.append(self.diffuse_mass, self.probabilities[::-1]))
