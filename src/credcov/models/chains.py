"""The length of a Markov chain Monte Carlo run, and whether it converged."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
lazy from tqdm import tqdm

from credcov.models.checks import require_at_most, validate_numbers

MAX_RHAT = 1.05
MAX_SWEEP_COUNT = 10**7  # in all chains together
MAX_TABLE_SIZE = 2 * 10**7  # observations × grid points, which a Gibbs sweep holds in memory
_PROGRESS_BAR_MIN_OPERATIONS = 10**9  # elementary steps


@dataclass(frozen=True)
class Schedule:
    """Run `chains` chains of `sweeps` sweeps, and discard the first `burn_in` of each.

    Parameters
    ----------
    chains
        The number of independent chains.
    sweeps
        The number of sweeps in each chain, including `burn_in`.
    burn_in
        The number of initial sweeps to discard.
    warn
        Whether to warn if the split R-hat exceeds 1.05.

    Examples
    --------
    >>> Schedule(sweeps=50_000)
    Schedule(chains=4, sweeps=50000, burn_in=1000, warn=True)
    """

    chains: int = 4
    sweeps: int = 5000
    burn_in: int = 1000
    warn: bool = True

    def __post_init__(self) -> None:
        if self.chains < 1:
            raise ValueError(f"chains must be at least 1, not {self.chains}")
        if not 0 <= self.burn_in <= self.sweeps - 4:
            raise ValueError(
                f"burn_in must leave at least 4 of the {self.sweeps} sweeps, but is {self.burn_in}"
            )
        require_at_most(MAX_SWEEP_COUNT, self.chains * self.sweeps, "sweeps")

    def iterate_chains(self, operations_per_sweep: int) -> Iterable[int]:
        """Return the chain indices, with a progress bar if the run is long."""
        is_long = self.chains * self.sweeps * operations_per_sweep > _PROGRESS_BAR_MIN_OPERATIONS
        chains = range(self.chains)
        return tqdm(chains, unit="chain", leave=False, disable=None) if is_long else chains

    def check_convergence(self, draws: ArrayLike) -> float:
        """Return the split R-hat of `draws`; with `warn`, warn if it exceeds `MAX_RHAT`."""
        rhat = split_rhat(draws)
        if self.warn and rhat > MAX_RHAT:
            warnings.warn(
                f"the chains have not converged: split R-hat is {rhat:.2f}, above {MAX_RHAT}; "
                f"increase sweeps from {self.sweeps}",
                stacklevel=3,
            )
        return rhat


DEFAULT_SCHEDULE = Schedule()


def split_rhat(draws: ArrayLike) -> float:
    """Return the split R-hat of MCMC draws; with several parameters, the largest.

    Each chain is split into two halves of m draws. With W the mean variance within halves and B the
    variance of their means, R-hat = √((m − 1)/m + B/W). It is 1 for a parameter that never
    changes, and infinite if the halves are constant at different values.

    Parameters
    ----------
    draws
        An array of shape (chains, draws) or (chains, draws, parameters).

    Returns
    -------
    float
        The largest R-hat over the parameters. Values above 1.05 indicate non-convergence.

    Examples
    --------
    >>> split_rhat([[0, 1, 0, 1, 0, 1], [5, 6, 5, 6, 5, 6]]) > MAX_RHAT
    True
    """
    draws = validate_numbers(draws, "draws")
    if draws.ndim not in (2, 3) or draws.size == 0 or draws.shape[1] < 4:
        raise ValueError("draws must have a row of at least 4 draws for each chain")
    draws = np.atleast_3d(draws - draws[0, 0])  # a constant is then exactly 0
    length = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :length], draws[:, -length:]])
    within = halves.var(axis=1, ddof=1).mean(axis=0)
    between = halves.mean(axis=1).var(axis=0, ddof=1)
    return max(
        math.sqrt((length - 1) / length + b / w) if w > 0 else math.inf if b > 0 else 1.0
        for w, b in zip(within, between, strict=True)
    )
