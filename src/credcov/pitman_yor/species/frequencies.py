"""The frequencies of frequencies of a sample, which are sufficient for the likelihood."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from credcov.pitman_yor.species.sums import Floats, compute_log_rising


@dataclass(frozen=True, eq=False)
class Frequencies:
    """`species[i]` species were each seen `frequency[i]` times; `frequency` increases."""

    frequency: NDArray[np.int64]
    species: NDArray[np.int64]

    @classmethod
    def from_counts(cls, counts: ArrayLike) -> Self:
        """Tabulate one count per species. Zeros are ignored.

        >>> Frequencies.from_counts([3, 1, 0, 1]).species
        array([2, 1])
        """
        counts = np.asarray(counts, dtype=np.int64)
        return cls(*np.unique(counts[counts > 0], return_counts=True))

    def compute_rarefaction(self, sizes: ArrayLike) -> Floats:
        """Return the mean number of species in a random subsample of each size j ≤ n.

        It is Σ (1 − C(n − N, j)/C(n, j)) over the species' counts N.

        >>> Frequencies.from_counts([2, 1]).compute_rarefaction([1, 2, 3]).round(3)
        array([1.   , 1.667, 2.   ])
        """
        j = np.asarray(sizes, dtype=float)[:, None]
        factor_count, remainder = np.minimum(j, self.frequency), self.n - j - self.frequency
        log_missed = compute_log_rising(
            np.maximum(remainder, 0) + 1, factor_count
        ) - compute_log_rising(self.n - factor_count + 1, factor_count)
        return -np.expm1(np.where(remainder < 0, -np.inf, log_missed)) @ self.species

    @cached_property
    def n(self) -> int:
        return int(self.frequency @ self.species)

    @cached_property
    def distinct(self) -> int:
        return int(self.species.sum())

    def count_species(self, times: int) -> int:
        """Return the number of species with a count of `times`."""
        return int(self.species[self.frequency == times].sum())

    def check_identifiable(self) -> None:
        """Raise ValueError unless the likelihood of (σ, M) has a maximum."""
        if self.n < 2:
            description = "is only one observation" if self.n else "are no observations"
            raise ValueError(f"there {description}, so σ and M cannot be fitted")
        if self.distinct == 1:
            raise ValueError(
                f"all {self.n:,} observations are of one species, so the likelihood has no "
                "interior maximum: it rises as the chance of a second species goes to 0"
            )
        if self.distinct == self.n:
            raise ValueError(
                f"there are only singletons (each of the {self.n:,} species was seen once), so the "
                "likelihood has no interior maximum: it rises as the chance of a repeat goes to 0"
            )
