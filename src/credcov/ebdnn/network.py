"""Feed-forward ReLU networks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False)
class Network:
    """A network with ReLU hidden layers and a linear output layer.

    Layer i maps a row h to ``h @ weights[i] + biases[i]``; see Franssen (2023), section 6.2.1.
    Inputs have shape (points, d). The arithmetic has the precision of the weights, which
    may also be SciPy sparse arrays if the network is not to be trained.

    Parameters
    ----------
    weights : tuple of arrays
        For each layer, a matrix with a row per input and a column per output.
    biases : tuple of arrays
        For each layer, a vector with an entry per output.

    Examples
    --------
    >>> absolute = Network(
    ...     weights=(np.array([[1.0, -1.0]]), np.array([[1.0], [1.0]])),
    ...     biases=(np.zeros(2), np.zeros(1)),
    ... )
    >>> absolute([[-2.0], [3.0]]).ravel()
    array([2., 3.])
    """

    weights: tuple[NDArray[np.floating], ...]
    biases: tuple[NDArray[np.floating], ...]

    def __post_init__(self) -> None:
        shapes = [matrix.shape for matrix in self.weights]
        if not shapes or any(len(shape) != 2 for shape in shapes):
            raise ValueError("a network needs at least one layer, each with a matrix of weights")
        if any(earlier[1] != later[0] for earlier, later in pairwise(shapes)):
            raise ValueError(f"weights of shapes {shapes} cannot be multiplied in turn")
        if [bias.shape for bias in self.biases] != [shape[1:] for shape in shapes]:
            raise ValueError(f"weights of shapes {shapes} need one bias per column")

    @cached_property
    def widths(self) -> tuple[int, ...]:
        """The number of inputs, of units in each hidden layer, and of outputs."""
        return (self.weights[0].shape[0], *(len(bias) for bias in self.biases))

    @property
    def depth(self) -> int:
        """The number of hidden layers."""
        return len(self.weights) - 1

    @property
    def nonzero(self) -> int:
        """The number of weights and biases that are not zero."""
        return sum(int((array != 0).sum()) for array in (*self.weights, *self.biases))

    def iterate_layers(self, x: ArrayLike) -> Iterator[NDArray[np.floating]]:
        """Yield the input, then each hidden layer's activations, with a row per point."""
        units = np.asarray(x, dtype=np.result_type(self.weights[0].dtype, np.float32))
        if units.ndim != 2 or units.shape[1] != self.widths[0]:
            raise ValueError(f"x must have shape (points, {self.widths[0]}); got {units.shape}")
        yield units
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            units = units @ weights
            units += biases
            yield np.maximum(units, 0, out=units)

    def compute_features(self, x: ArrayLike, layer_count: int = 1) -> NDArray[np.floating]:
        """Return the concatenated activations of the last `layer_count` hidden layers."""
        if not 1 <= layer_count <= self.depth:
            raise ValueError(f"layer_count must be between 1 and {self.depth}; got {layer_count}")
        return np.hstack(list(islice(self.iterate_layers(x), self.depth + 1 - layer_count, None)))

    def __call__(self, x: ArrayLike) -> NDArray[np.floating]:
        """Return the outputs, of shape (points, outputs)."""
        units = self.compute_features(x) if self.depth else next(self.iterate_layers(x))
        return units @ self.weights[-1] + self.biases[-1]


def draw_glorot_network(rng: np.random.Generator, widths: Sequence[int]) -> Network:
    """Draw weights uniform on ±√(6/(inputs + outputs)), with zero biases, as Keras does."""
    weights = []
    for input_count, output_count in pairwise(widths):
        matrix = rng.random((input_count, output_count), dtype=np.float32)
        matrix -= 0.5
        matrix *= 2 * (6 / (input_count + output_count)) ** 0.5
        weights.append(matrix)
    return Network(tuple(weights), tuple(np.zeros(width, np.float32) for width in widths[1:]))
