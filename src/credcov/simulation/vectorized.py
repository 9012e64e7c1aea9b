"""Scoring the result of a vectorised method, whose arrays have one leading row per replicate."""

from collections.abc import Mapping
from math import nan
from typing import Any

import numpy as np

from credcov.core.errors import MismatchError
from credcov.core.p_value import PValue
from credcov.core.sets import Ball, Interval
from credcov.simulation.blocks import SCALARS, GroupKey
from credcov.simulation.builder import Row, Shape
from credcov.simulation.outputs import Output, create_name_error
from credcov.simulation.scoring import convert_true_value, get_column_name, get_elementwise_values


def is_scored_by_column(outputs: list[Output]) -> bool:
    return all(o.set_name == SCALARS or isinstance(o.value, Interval | PValue) for o in outputs)


def score_columns(
    output: Output, extras: Row, single_true_value: Any, size: int
) -> tuple[GroupKey, Shape, Row]:
    """Return the columns of `output` for `size` replicates.

    `single_true_value` is the true value of one replicate, which gives the parameter's shape.
    """
    if output.parameter:
        single_true_value = single_true_value[output.parameter]
        extras = {name: value for name, value in extras.items() if name not in ("estimate", "se")}
    if isinstance(single_true_value, Mapping) and isinstance(output.value, Interval):
        raise create_name_error(output.set_name, single_true_value)
    true_value = convert_true_value(output.true_value)
    if true_value is None and isinstance(output.value, Interval):
        raise TypeError("an interval needs a true value that is a number or an array")
    values = get_elementwise_values(output.value) or {"estimate": output.value}
    shape = np.shape(convert_true_value(single_true_value))
    if (
        not isinstance(output.value, Interval)
        and np.ndim(next(iter(values.values()))) <= 1
        and shape
    ):
        shape, true_value = (), None  # one p-value or estimate summarises the whole array
    columns = (
        {} if true_value is None else {"true_value": np.broadcast_to(true_value, (size, *shape))}
    )
    extras = extras | getattr(output.value, "extras", {})
    for name, value in ({get_column_name(k): v for k, v in extras.items()} | values).items():
        if value is None:
            continue
        array = (
            np.ma.filled(value.astype(float), nan) if np.ma.is_masked(value) else np.asarray(value)
        )
        # A scalar limit or estimate is not broadcast: it would have pooled the replicates.
        if name in ("null", "se") or (not array.ndim and name not in (*values, "estimate")):
            array = np.broadcast_to(array, (size, *shape) if name in values else size)
        if array.shape != (size, *shape) and (name in values or array.shape != (size,)):
            raise MismatchError(
                f"`{name}` of {output.parameter or output.set_name!r} has the shape {array.shape}, "
                f"but size={size} and the true value give the shape {(size, *shape)}; "
                "axis 0 of a vectorised method's data and results runs over the replicates"
            )
        columns[name] = array
    return GroupKey(output.parameter, output.set_name), shape, columns


def select_result(result: Any, index: int) -> Any:
    """Return the part of a vectorised result that belongs to replicate `index` of the call."""
    match result:
        case Mapping():
            return {key: select_result(value, index) for key, value in result.items()}
        case Interval():
            values = [result.lower, result.upper, result.estimate, result.se]
            limits = [select_result(value, index) for value in values]
            return Interval(*limits, **select_result(result.extras, index))
        case PValue():
            null: Any = result.null
            null = null if np.ndim(null) < np.ndim(result.p) else null[index]
            return PValue(result.p[index], null, **select_result(result.extras, index))
        case Ball():
            radius, extras = (
                select_result(result.radius, index),
                select_result(result.extras, index),
            )
            return Ball(result.centre[index], radius, result.metric, result.points, **extras)
    has_leading_axis = isinstance(result, list) or getattr(result, "ndim", 0) > 0
    return result[index] if has_leading_axis else result
