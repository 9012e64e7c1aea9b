"""The constructed networks against the functions that they approximate."""

from collections.abc import Mapping
from functools import reduce
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Le
from numpy.typing import NDArray
from scipy.interpolate import BSpline

from credcov.ebdnn.constructions import approximation
from credcov.studies.common.scores import get_private_output

type Array = NDArray[np.float64]


def draw_network_target(
    rng: np.random.Generator,
    n: Annotated[int, Le(20_000)],
    target: Literal["parabola", "product", "splines"],
    intervals: Annotated[int, Ge(1), Le(16)] = 4,
    order: Annotated[int, Ge(2), Le(6)] = 3,
    dimension: Annotated[int, Ge(1), Le(2)] = 1,
) -> tuple[Array, Array, dict[str, Any]]:
    """x(1 − x), xy or a B-spline basis, at n random points. The other settings are for splines."""
    x = rng.random((n, {"parabola": 1, "product": 2, "splines": dimension}[target]))
    known = {"target": target, "intervals": intervals, "order": order}
    if target != "splines":
        return x, x * (1 - x) if target == "parabola" else x.prod(axis=1, keepdims=True), known
    knots = approximation.compute_spline_knots(intervals, order)
    factors = [BSpline.design_matrix(column, knots, order - 1).toarray() for column in x.T]
    return x, reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(n, -1), factors), known


def evaluate_constructed_network(
    data: Array,
    known: Mapping[str, Any],
    m: Annotated[int, Ge(1), Le(approximation.MAX_SAWTOOTH_COUNT)],
) -> dict[str, Any]:
    """The network of m sawtooth functions for a `network_target`: its size and its error bound."""
    bound = approximation.compute_product_error(m)
    match known["target"]:
        case "parabola":
            network = approximation.parabola_network(m)
        case "product":
            network = approximation.product_network(m)
        case _:
            shape = known["order"], data.shape[1], m
            network = approximation.spline_network(known["intervals"], *shape)
            bound = approximation.compute_spline_error(*shape)
    sizes = {"depth": network.depth, "width": max(network.widths), "nonzero": network.nonzero}
    return sizes | {"bound": bound, "_values": network(data)}


def score_largest_error(result: Mapping[str, Any], true_value: Array) -> dict[str, float]:
    """How far a `constructed_network` is from its target, at the worst point."""
    if (values := get_private_output(result, "_values")) is None:
        return {}
    return {"largest_error": float(np.abs(values - true_value).max())}
