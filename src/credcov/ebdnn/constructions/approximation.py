"""Networks with explicit weights for x(1 − x), for xy and for B-splines.

See Franssen (2023), sections 5.2, 6.5 and 6.6. Inputs lie in the unit cube. Each network is built
from m sawtooth functions, so its size grows like m while its error falls like 4⁻ᵐ.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..network import Network
from .composition import (
    build_affine,
    build_clip,
    build_relu,
    build_selection,
    compose,
    concatenate_outputs,
    replicate,
)

MAX_SAWTOOTH_COUNT = 24  # at which the error has reached that of double precision


def parabola_network(m: int) -> Network:
    """Build the network Sᵐ, which approximates x(1 − x) on [0, 1].

    Sᵐ = R¹ + … + Rᵐ, where Rᵏ = Tᵏ∘…∘T¹ and Tᵏ(x) = relu(x/2) − relu(x − 2^(1 − 2k)). It
    interpolates x(1 − x) at the multiples of 2⁻ᵐ, so its largest error is 4^−(m+1).

    Parameters
    ----------
    m : int
        The number of sawtooth functions, from 1 to 24.

    Returns
    -------
    Network

    Examples
    --------
    >>> parabola_network(2)([[0.25], [0.375]]).ravel()
    array([0.1875 , 0.21875])
    """
    if not 1 <= m <= MAX_SAWTOOTH_COUNT:
        raise ValueError(f"m must be between 1 and {MAX_SAWTOOTH_COUNT}; got {m}")
    # From (Rᵏ⁻¹, Sᵏ⁻¹), through the two units of Tᵏ and one that carries the sum, to (Rᵏ, Sᵏ).
    to_units, from_units = [[0.5, 1, 0], [0, 0, 1]], build_affine([[1, 1], [-1, -1], [0, 1]])
    steps = [
        compose(build_affine(to_units, [0, -(2.0 ** (1 - 2 * k)), 0]), build_relu(3), from_units)
        for k in range(1, m + 1)
    ]
    return compose(build_affine([[1, 0]]), *steps, build_selection(2, [1]))


def product_network(m: int) -> Network:
    """Build the network Multₘ, which approximates xy on [0, 1]² to within 4^−(m+1).

    It computes g((x − y + 1)/2) − g((x + y)/2) + (x + y)/2 − ¼, with Sᵐ for g(x) = x(1 − x). Its
    values lie in [0, 1], and are 0 up to rounding where x or y is.

    Parameters
    ----------
    m : int
        The number of sawtooth functions, from 1 to 24.

    Returns
    -------
    Network

    Examples
    --------
    >>> product_network(8)([[0.3, 0.7], [0.0, 0.7]]).ravel().round(4)
    array([0.21, 0.  ])
    """
    difference, average = build_affine([[0.5], [-0.5]], 0.5), build_affine([[0.5], [0.5]])
    parabola = parabola_network(m)
    terms = concatenate_outputs(compose(difference, parabola), compose(average, parabola), average)
    return compose(terms, build_affine([[1], [-1], [1]], -0.25), build_clip(1))


def compute_product_error(m: int) -> float:
    """Return the largest error of Sᵐ and of Multₘ. The thesis states the weaker bound 2⁻ᵐ."""
    return 4.0 ** -(m + 1)


def spline_network(intervals: int, order: int, dimension: int, m: int) -> Network:
    """Build a network that approximates all tensor-product B-splines on equally spaced knots.

    They are both the outputs and the last hidden layer, with the last input's index varying
    fastest. Each is 0, up to rounding, outside the support of its B-spline.

    Parameters
    ----------
    intervals : int
        The number of intervals between knots along each input, on [0, 1].
    order : int
        The order of the splines, which is their degree plus 1; at least 2.
    dimension : int
        The number of inputs.
    m : int
        The number of sawtooth functions, from 1 to 24; see `teeth_needed`.

    Returns
    -------
    Network

    Examples
    --------
    >>> spline_network(2, 3, 1, m=8)([[0.25]]).round(3)
    array([[0.25 , 0.625, 0.125, 0.   ]])
    """
    if intervals < 1 or dimension < 1 or order < 2:
        raise ValueError(
            "intervals and dimension must be at least 1, and order at least 2 (order 1 is "
            f"discontinuous); got {intervals=}, {dimension=}, {order=}"
        )
    splines = _build_linear_splines(intervals)
    for current_order in range(2, order):
        splines = _raise_order(splines, compute_spline_knots(intervals, current_order), m)
    size, tensor = splines.widths[-1], compose(build_selection(dimension, [0]), splines)
    for index in range(1, dimension):
        tensor_indices, spline_indices = np.divmod(np.arange(size ** (index + 1)), size)
        tensor = _multiply_outputs(
            compose(tensor, build_selection(size**index, tensor_indices)),
            compose(
                build_selection(dimension, [index]), splines, build_selection(size, spline_indices)
            ),
            m,
        )
    return tensor


def compute_spline_knots(intervals: int, order: int) -> NDArray[np.float64]:
    """Return equally spaced knots on [0, 1], with each end repeated to `order` knots."""
    return np.pad(np.linspace(0, 1, intervals + 1), order - 1, mode="edge")


def compute_spline_error(order: int, dimension: int, m: int) -> float:
    """Return a bound on the error of `spline_network`.

    Order 2 is exact. Each further order at most doubles the error and adds that of two products.
    """
    return (dimension * (2 ** (order - 1) - 2) + dimension - 1) * compute_product_error(m)


def teeth_needed(order: int, dimension: int, error: float) -> int:
    """Return the least m for which the error bound of `spline_network` is at most `error`.

    Parameters
    ----------
    order : int
        The order of the splines, which is their degree plus 1; at least 2.
    dimension : int
        The number of inputs.
    error : float
        The largest absolute error allowed.

    Returns
    -------
    int

    Examples
    --------
    >>> teeth_needed(order=3, dimension=2, error=1e-6)
    11
    """
    return max(math.ceil(math.log(max(compute_spline_error(order, dimension, 0) / error, 1), 4)), 1)


def _build_linear_splines(intervals: int) -> Network:
    """Build the B-splines of order 2, as relu(1 − |intervals·x − j|)."""
    size = intervals + 1
    offsets = build_affine(np.full((1, size), intervals), -np.arange(size))
    absolute = compose(build_affine([[1, -1]]), build_relu(2), build_affine([[1], [1]]))
    return compose(
        offsets, replicate(compose(absolute, build_affine([[-1]], 1), build_relu(1)), size)
    )


def _raise_order(splines: Network, knots: NDArray[np.float64], m: int) -> Network:
    """Build the splines of the next order, by de Boor's recursion.

    With w rising from 0 to 1 over the support of spline j, that spline gives the weight 1 − w
    to spline j of the next order, and w to spline j + 1.
    """
    size = splines.widths[-1]
    start, end = knots[:size], knots[-size:]
    lengths = np.tile(end - start, 2)
    weights = build_affine(
        [np.repeat([-1, 1], size) / lengths], np.concatenate([end, -start]) / lengths
    )
    duplicate = build_selection(size, np.tile(np.arange(size), 2))
    terms = _multiply_outputs(
        compose(weights, build_clip(2 * size)), compose(splines, duplicate), m
    )
    sums = sparse.vstack([sparse.eye_array(size, size + 1, k=shift) for shift in (0, 1)])
    return compose(terms, build_affine(sums), build_clip(size + 1))


def _multiply_outputs(first: Network, second: Network, m: int) -> Network:
    return compose(
        concatenate_outputs(first, second), replicate(product_network(m), first.widths[-1])
    )
