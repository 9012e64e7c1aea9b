"""The basis of a network with one input, in its exact piecewise linear form."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from .data import RegressionData
from .network import Network


@dataclass(frozen=True, eq=False)
class Polyline:
    """Functions that are linear between increasing `knots`, with a row of `values` per knot.

    A trained network has a few hundred knots. So this evaluates its basis, and sums it over
    data, at a cost per point that does not depend on the widths of the layers.
    """

    knots: NDArray[np.float64]
    values: NDArray[np.float64]

    @classmethod
    def from_network(cls, network: Network, lower: float, upper: float) -> "Polyline":
        """Return the last hidden layer of `network`, from `lower` to `upper`."""
        if network.widths[0] != 1 or not lower < upper:
            raise ValueError("a polyline needs a network with one input, and lower < upper")
        knots = np.array([lower, upper], np.float64)
        values = knots[:, None]
        for weights, biases in zip(network.weights[:-1], network.biases[:-1], strict=True):
            used = np.flatnonzero(values.any(axis=0))
            inputs = cls(knots, values[:, used] @ weights[used].astype(np.float64) + biases)
            knots = np.union1d(knots, inputs.find_zeros())
            values = np.maximum(inputs(knots), 0)
        return cls(knots, values)

    def __call__(self, x: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return a row of values for each point of `x`, of shape (points, 1) or (points,)."""
        segment, fraction = self._locate(x)
        start, values = self.values[segment], self.values[segment + 1]
        values -= start
        values *= fraction[:, None]
        values += start
        return values

    def find_zeros(self) -> NDArray[np.float64]:
        """Return the points between knots at which some function changes sign."""
        positive = self.values > 0
        segment, column = np.divmod(
            np.flatnonzero(positive[:-1] != positive[1:]), positive.shape[1]
        )
        before, after = self.values[segment, column], self.values[segment + 1, column]
        left, right = self.knots[segment], self.knots[segment + 1]
        return np.minimum(left + (right - left) * (before / (before - after)), right)

    def compute_sums(self, data: RegressionData) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return ΦᵀΦ and Φᵀy, where Φ holds the functions at ``data.x``, without forming Φ."""
        segment, fraction = self._locate(data.x)
        count, fraction_sums, squares, y, y_fractions = (
            np.bincount(segment, weights, len(self.knots) - 1)[:, None]
            for weights in (None, fraction, fraction * fraction, data.y, data.y * fraction)
        )
        start, increment = self.values[:-1], np.diff(self.values, axis=0)
        gram = start.T @ (count * start + fraction_sums * increment)
        gram += increment.T @ (fraction_sums * start + squares * increment)
        return gram, (y * start + y_fractions * increment).sum(axis=0)

    def _locate(self, x: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        x = np.ascontiguousarray(x, np.float64).reshape(len(x))
        if len(x) and not self.knots[0] <= x.min() <= x.max() <= self.knots[-1]:
            raise ValueError(f"x must lie between {self.knots[0]} and {self.knots[-1]}")
        segment, fraction = np.zeros(len(x), np.intp), np.empty(len(x))
        _bisect(self.knots, x, segment, fraction)
        return segment, fraction


@njit(cache=True, nogil=True, error_model="numpy")
def _bisect(knots: NDArray, x: NDArray, segment: NDArray, fraction: NDArray) -> None:
    """Find each point's `segment` and `fraction` of it; faster than `searchsorted`."""
    candidate_count = len(knots) - 1
    while candidate_count > 1:  # all points step together, so there is no branch to mispredict
        half = candidate_count // 2
        for i in range(len(x)):
            segment[i] += half * (knots[np.uintp(segment[i] + half)] <= x[i])
        candidate_count -= half
    for i in range(len(x)):
        left, right = knots[np.uintp(segment[i])], knots[np.uintp(segment[i] + 1)]
        fraction[i] = (x[i] - left) / (right - left)
