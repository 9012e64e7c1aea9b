"""Posterior draws, as a method returns them."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from credcov.core.sets import Scalar

MAX_RANK_LIMIT = 999


class Draws:
    """Draws from a posterior, which give intervals at every level, ranks and diagnostics.

    Parameters
    ----------
    values : array_like or dict of array_like
        The draws of each parameter, of shape (draws, ...) or (chains, draws, ...), where ``...``
        is the shape of its true value. A bare array serves a true value that is not a dict.
    divergences : int, optional
        The number of divergent transitions.
    max_rank : int, default 99
        The true value is ranked among this many thinned draws; at most 999.
    test_quantities : callable, optional
        Default test quantities, such as the log-likelihood. It is called once, after the fit,
        with the parameters stacked along a new first axis, and returns a dict of arrays with the
        same first axis. Only its results are cached, so it may be a closure over the data.
    **extras : scalar
        Further outputs of the fit.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> Draws({"mu": rng.normal(size=(4, 500)), "theta": rng.normal(size=(4, 500, 8))})
    Draws(mu: (4, 500), theta: (4, 500, 8))
    """

    __slots__ = ("divergences", "extras", "max_rank", "test_quantities", "values")

    def __init__(
        self,
        values: ArrayLike | Mapping[str, ArrayLike],
        divergences: int | None = None,
        *,
        max_rank: int = 99,
        test_quantities: Callable[[Any], Mapping[str, ArrayLike]] | None = None,
        **extras: Scalar,
    ) -> None:
        if not 1 <= operator.index(max_rank) <= MAX_RANK_LIMIT:
            raise ValueError(f"max_rank must be from 1 to {MAX_RANK_LIMIT}; got {max_rank!r}")
        self.values: np.ndarray | dict[str, np.ndarray] = (
            {name: np.asarray(array) for name, array in values.items()}
            if isinstance(values, Mapping)
            else np.asarray(values)
        )
        self.divergences = None if divergences is None else int(np.sum(divergences))
        self.max_rank = max_rank
        self.test_quantities = test_quantities
        self.extras = extras

    def __repr__(self) -> str:
        if isinstance(self.values, dict):
            shapes = ", ".join(f"{name}: {array.shape}" for name, array in self.values.items())
            return f"Draws({shapes})"
        return f"Draws({self.values.shape})"
