"""Interactions: products of functions of one input each."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .blocks import DenseBlock, Role, tabulate_spline_modes
from .priors import Prior, compute_interaction_relevance
from .scaling import Array, standardise_unit_interval

MAX_DEGREE = 24
_CANDIDATES_PER_PRODUCT = 4
_FACTOR_COST = 2.5  # in log variance, of one more factor, and of e times the degree of one
_CELL_COUNT = 1024


@dataclass(frozen=True, eq=False)
class ProductFactory:
    """Creates blocks of the products that have the largest prior variances at `named_theta`.

    A product has two or more factors, each in another input. The factor of degree 1 is linear,
    and the others are the spline modes, up to that input's entry of `max_degrees`.
    """

    max_degrees: Sequence[int]
    named_theta: Mapping[Hashable, float]

    def __call__(self, size: int) -> DenseBlock:
        axes = range(len(self.max_degrees))
        relevance = np.array([compute_interaction_relevance(self.named_theta, i) for i in axes])
        penalties = np.sort(relevance)[-2] - relevance
        costs = [
            _FACTOR_COST * (1 + np.log(np.arange(max_degree) + 1.0)) + penalty
            for max_degree, penalty in zip(self.max_degrees, penalties, strict=True)
        ]
        candidates = find_cheapest_products(costs, _CANDIDATES_PER_PRODUCT * size)
        prior = Prior.from_blocks([self._create_block(candidates)])
        log_variances = prior.compute_log_variances(prior.create_theta(self.named_theta))
        ranking = np.argsort(-log_variances.round(6), kind="stable")
        return self._create_block(candidates[ranking[:size]])

    def _create_block(self, degrees: NDArray[np.intp]) -> DenseBlock:
        return DenseBlock(
            role=Role.PRODUCT,
            spectrum=np.zeros(len(degrees)),
            degrees=degrees,
            resize=self,
            functions=_Products(degrees),
        )


@dataclass(frozen=True, eq=False)
class _Products:
    degrees: NDArray[np.intp]

    def __call__(self, scaled: Array) -> Array:
        values = np.ones((len(self.degrees), len(scaled)))
        for column, degrees in zip(scaled.T, self.degrees.T, strict=True):
            if len(used := np.flatnonzero(degrees)):
                values[used] *= evaluate_factors(column, degrees.max())[degrees[used] - 1]
        return values.T


def evaluate_factors(column: Array, max_degree: int) -> Array:
    """Return a row for each degree from 1 to `max_degree`, constant beyond [0, 1]."""
    column = np.clip(column, 0, 1)
    table = tabulate_spline_modes(_CELL_COUNT, max(max_degree, MAX_DEGREE)).T[: max_degree - 1]
    cells = np.minimum((column * _CELL_COUNT).astype(np.intp), _CELL_COUNT - 1)
    modes = table.take(cells, axis=1)
    modes += (table.take(cells + 1, axis=1) - modes) * (column * _CELL_COUNT - cells)
    return np.vstack([standardise_unit_interval(column), modes])


def find_cheapest_products(costs: Sequence[Array], size: int) -> NDArray[np.intp]:
    """Return the degrees of the `size` products of two or more factors with the least total cost.

    A factor of degree j ≥ 1 in input i costs ``costs[i][j - 1]``.

    >>> find_cheapest_products([np.array([1.0, 5.0]), np.array([1.0, 2.0]), np.array([3.0])], 2)
    array([[1, 1, 0],
           [1, 2, 0]])
    """
    degrees, totals = np.zeros((1, 0), np.intp), np.zeros(1)
    for input_costs in costs:
        totals = np.add.outer(totals, np.append(0, input_costs)).ravel()
        is_present = np.arange(len(input_costs) + 1) > 0
        orders = np.add.outer(np.count_nonzero(degrees, axis=1), is_present).ravel()
        ranking = np.argsort(totals.round(6), kind="stable")
        # Partial products with 0, 1, and 2 or more factors are ranked separately.
        kept = np.concatenate(
            [ranking[np.minimum(orders[ranking], 2) == order][:size] for order in range(3)]
        )
        earlier, last = np.divmod(kept, len(input_costs) + 1)
        degrees, totals = np.column_stack([degrees[earlier], last]), totals[kept]
    return degrees[np.count_nonzero(degrees, axis=1) > 1]
