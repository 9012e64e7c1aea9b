"""Minibatch training of a ReLU network on the mean squared error."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from .data import RegressionData
from .kernels.affine import MAX_INPUT_COUNT, AffineBuffers
from .kernels.dense import UnitBuffers
from .kernels.loop import run_epochs
from .kernels.matrices import allocate_aligned, compute_row_stride
from .kernels.runs import RunBuffers
from .kernels.sweeps import SweepBuffers
from .network import Network

# Sorting a batch takes time quadratic in its size, which beyond this outweighs the sweeps.
_MAX_SORTED_BATCH_SIZE = 1024
_MIN_SPARSE_WIDTH = 32  # in a narrower layer, finding the zero inputs costs more than it saves
_MIN_AFFINE_WIDTH = 96  # likewise for reflecting units; at least `_MIN_SPARSE_WIDTH`
_BUFFER_TYPES = (UnitBuffers, SweepBuffers, RunBuffers, AffineBuffers)


@dataclass(frozen=True)
class SGD:
    """Plain stochastic gradient descent with a constant step."""

    step: float = 0.01
    batch_size: int = 32


@dataclass(frozen=True)
class Adam:
    """Adam, whose step at update t = 0, …, T − 1 is ``step * (1 − t/T)``.

    The loss gains ``l1 * Σ|w| + l2 * Σw²`` over the weights, but not the biases. Each penalty
    is one number, or one for each matrix of weights.
    """

    step: float = 0.003
    batch_size: int = 64
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    l1: float | tuple[float, ...] = 0.0
    l2: float | tuple[float, ...] = 0.0

    def tabulate_penalties(self, layer_count: int) -> NDArray[np.float64]:
        """Return a row (l1, l2) for each layer."""
        return np.column_stack([np.full(layer_count, p, np.float64) for p in (self.l1, self.l2)])


type Optimiser = SGD | Adam


def draw_epoch_order(
    rng: np.random.Generator, row_count: int, epoch_count: int
) -> NDArray[np.int32]:
    """Draw a batch order of shape (epoch_count, row_count), with a permutation in each row."""
    order = np.empty((epoch_count, row_count), np.int32)
    for permutation in order:
        _fill_permutation(permutation, rng.random(row_count))
    return order


@njit(cache=True, nogil=True)
def _fill_permutation(out: NDArray[np.int32], uniforms: NDArray[np.float64]) -> None:
    """Shuffle 0, 1, … by Fisher-Yates, at twice the speed of `Generator.permutation`."""
    for i in range(len(out)):
        j = np.uintp(uniforms[i] * (i + 1))
        out[i] = out[j]
        out[j] = i


def draw_step_order(
    rng: np.random.Generator, row_count: int, step_count: int, batch_size: int
) -> NDArray[np.int32]:
    """Draw a batch order of exactly `step_count` full batches, from consecutive permutations."""
    length = step_count * batch_size
    return draw_epoch_order(rng, row_count, -(-length // row_count)).reshape(1, -1)[:, :length]


def train(
    start: Network, data: RegressionData, order: NDArray[np.integer], optimiser: Optimiser
) -> Network:
    """Train a network with one output, in single precision.

    Parameters
    ----------
    start
        The starting weights, which are left unchanged.
    data
        The training data.
    order
        Row indices, of shape (epochs, rows per epoch). Each epoch is cut into consecutive
        batches, and the last may be short. See `draw_epoch_order` and `draw_step_order`.
    optimiser
        Takes one step per batch, on the batch's mean squared error.

    Returns
    -------
    Network
        The trained network, with the widths of `start`.

    Raises
    ------
    ValueError
        If the shapes do not match, `order` is out of range, or `data` is not finite.
    FloatingPointError
        If training diverges.

    Examples
    --------
    >>> from credcov.ebdnn.network import draw_glorot_network
    >>> rng = np.random.default_rng(1)
    >>> x = rng.uniform(-1, 1, (500, 1))
    >>> data = RegressionData(x, np.abs(x[:, 0]))
    >>> start = draw_glorot_network(rng, [1, 32, 32, 1])
    >>> network = train(start, data, draw_epoch_order(rng, 500, 50), Adam(step=0.01))
    >>> round(float(network([[-0.5]])[0, 0]), 1)
    0.5
    """
    validate_training(start, data, order, optimiser)
    widths, batch_size = start.widths, min(optimiser.batch_size, order.shape[1])
    is_sorted = data.dimension == 1 and start.depth >= 2 and batch_size <= _MAX_SORTED_BATCH_SIZE
    is_input_major = _choose_layouts(widths, is_sorted)
    is_affine = not is_sorted and _is_affine_faster(widths, data)
    layer_count, max_width = len(start.weights), max(widths)
    copy_count = 4 if isinstance(optimiser, Adam) else 1
    state = allocate_aligned(copy_count, layer_count, max_width + 1, compute_row_stride(max_width))
    network = _view_network(state[0], widths, is_input_major)
    _copy_parameters(start, network)
    adam = optimiser if isinstance(optimiser, Adam) else Adam()  # which SGD ignores
    run_epochs(
        state,
        np.ascontiguousarray(data.x, np.float32),
        np.ascontiguousarray(data.y, np.float32),
        np.ascontiguousarray(order, np.int32),
        batch_size,
        float(optimiser.step),
        (*map(float, (adam.beta1, adam.beta2, adam.epsilon)), adam.tabulate_penalties(layer_count)),
        is_sorted,
        is_affine,
        is_input_major,
        tuple(kind.allocate(widths, batch_size) for kind in _BUFFER_TYPES),
    )
    return require_finite(
        Network(tuple(w.copy() for w in network.weights), tuple(b.copy() for b in network.biases))
    )


def validate_training(
    start: Network, data: RegressionData, order: NDArray[np.integer], optimiser: Optimiser
) -> None:
    """Raise `ValueError` for invalid arguments of `train`; compiled code checks no index."""
    if (start.widths[0], start.widths[-1]) != (data.dimension, 1) or 0 in start.widths:
        raise ValueError(
            f"start must have {data.dimension} input(s), one output and no empty layer; "
            f"got widths {start.widths}"
        )
    if order.ndim != 2 or not order.size or order.min() < 0 or order.max() >= len(data):
        raise ValueError(f"order must be a matrix of row indices from 0 to {len(data) - 1}")
    if not (np.isfinite(data.x).all() and np.isfinite(data.y).all()):
        raise ValueError("data.x and data.y must be finite")
    if optimiser.batch_size < 1 or not optimiser.step > 0:
        raise ValueError(f"batch_size and step must be positive; got {optimiser}")


def require_finite(network: Network) -> Network:
    """Return a trained network. Raise `FloatingPointError` if a parameter has overflowed."""
    if not all(np.isfinite(array).all() for array in (*network.weights, *network.biases)):
        raise FloatingPointError("training diverged; take a smaller step or scale the data")
    return network


def _is_affine_faster(widths: tuple[int, ...], data: RegressionData) -> bool:
    """It is not for inputs around zero, since each unit is then positive at half of the points."""
    is_wide = min(widths[1:3]) >= _MIN_AFFINE_WIDTH
    return is_wide and data.dimension <= MAX_INPUT_COUNT and bool(data.x.min() >= 0)


def _choose_layouts(widths: tuple[int, ...], is_sorted: bool) -> NDArray[np.bool]:
    """Flag the layers whose blocks are input-major: those for `sweeps` and `sparse`."""
    is_input_major = np.array(widths[1:]) >= _MIN_SPARSE_WIDTH
    if is_sorted:
        is_input_major[-2] = False  # for `runs`
        is_input_major[:2] = True
    return is_input_major


def _view_network(
    blocks: NDArray[np.float32], widths: tuple[int, ...], is_input_major: NDArray[np.bool]
) -> Network:
    """Return a network whose arrays are views of `blocks`."""
    weights = tuple(
        (block if is_input_major[i] else block.T)[: widths[i], : widths[i + 1]]
        for i, block in enumerate(blocks)
    )
    return Network(weights, tuple(block[-1, : widths[i + 1]] for i, block in enumerate(blocks)))


def _copy_parameters(source: Network, target: Network) -> None:
    for source_array, target_array in zip(
        (*source.weights, *source.biases), (*target.weights, *target.biases), strict=True
    ):
        target_array[...] = source_array
