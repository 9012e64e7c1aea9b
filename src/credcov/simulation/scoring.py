"""Scoring one replicate's result against its true value."""

import math
from collections.abc import Iterator, Mapping
from math import nan
from typing import Any

import numpy as np

from credcov.core.errors import MismatchError
from credcov.core.numbers import convert_to_floats, get_labels
from credcov.core.p_value import PValue
from credcov.core.protocols import CredibleSet
from credcov.core.sets import Interval
from credcov.simulation.blocks import SCALARS, GroupKey
from credcov.simulation.builder import Row, Shape
from credcov.simulation.failures import describe_failure
from credcov.simulation.outputs import NUMBER_TYPES, Output, create_name_error
from credcov.simulation.schema import PREFIXED_OUTPUTS, RESERVED_OUTPUTS

type ScoredRow = tuple[tuple[GroupKey, Shape], Row]


def score_outputs(
    outputs: list[Output], extras: Row, scores: Mapping[str, Any]
) -> Iterator[ScoredRow]:
    """Yield a row for each output. An invalid output gives a failure in its own row only."""
    for output in outputs:
        key = GroupKey(output.parameter, output.set_name)
        try:
            row = extras.copy()
            if own_extras := getattr(output.value, "extras", None):
                row |= convert_extras(own_extras, output.true_value)
            if row and output.parameter:  # a shared estimate belongs to none of several parameters
                row = {name: value for name, value in row.items() if name not in ("estimate", "se")}
            own_scores = scores and scores.get(output.parameter or output.set_name)
            if own_scores and isinstance(own_scores, Mapping):
                row |= convert_extras(own_scores, output.true_value)
            shape = score_output(output, row)
        except Exception as error:
            shape, row = get_shape(convert_true_value(output.true_value), output.value), {}
            row["failure"] = describe_failure(error)
            if shape and isinstance(output.value, Interval):  # so that its joint set fails too
                row |= dict.fromkeys(("true_value", "lower", "upper"), np.full(shape, nan))
        yield (key, shape), row


def score_output(output: Output, row: Row) -> Shape:
    """Add the columns of `output` to `row`, and return the shape of its parameter."""
    value = output.value
    values = get_elementwise_values(value) if output.set_name != SCALARS else {"estimate": value}
    if values is None:
        row |= _score_set(value, output.true_value, row)
        return ()
    true_value = convert_true_value(output.true_value)
    if true_value is None and isinstance(value, Interval):
        if isinstance(output.true_value, Mapping):
            raise create_name_error(output.set_name, output.true_value)
        raise TypeError("an interval needs a true value that is a number or an array")
    shape = get_shape(true_value, value)
    row["true_value"] = true_value if shape or type(true_value) is float else None
    for name, numbers in values.items():
        if type(numbers) is float and not shape:
            row[name] = numbers
        elif numbers is not None:
            row[name] = _match_shape(convert_to_floats(numbers), shape, name, output)
    if shape and (true_labels := get_labels(output.true_value)):
        order = _match_labels(true_labels, output)
        row |= {name: row[name][order] for name in values if np.ndim(values[name])}
    return shape


def get_elementwise_values(value: Any) -> dict[str, Any] | None:
    """Return the columns of an output that is scored element by element, or else None."""
    if isinstance(value, Interval):
        lower, upper, estimate, se = value.lower, value.upper, value.estimate, value.se
        return {"lower": lower, "upper": upper, "estimate": estimate, "se": se}
    if isinstance(value, PValue):
        return {"p_value": value.p, "null": nan if value.null is None else value.null}
    return None


def get_shape(true_value: Any, value: Any) -> Shape:
    """Return the shape in which `value` is scored: that of the converted true value, or ()."""
    if type(true_value) is not np.ndarray:
        return ()
    if isinstance(value, Interval):
        is_elementwise = True
    elif hasattr(value, "contains"):
        is_elementwise = False
    else:  # one p-value or estimate may summarise a whole array
        is_elementwise = np.ndim(value.p if isinstance(value, PValue) else value) > 0
    return true_value.shape if is_elementwise else ()


def convert_true_value(true_value: Any) -> Any:
    """Return a float or a float64 array, or None if the true value is not numeric."""
    if isinstance(true_value, NUMBER_TYPES):
        return float(true_value)
    if not (isinstance(true_value, (list, tuple)) or hasattr(true_value, "__array__")):
        return None
    try:
        is_numeric = np.asarray(true_value).dtype.kind in "biuf"
    except ValueError:  # a ragged list
        return None
    return convert_to_floats(true_value) if is_numeric else None


def convert_extras(extras: Mapping[str, Any], true_value: Any = None) -> Row:
    """Return extra outputs as Python scalars, or as arrays with the shape of `true_value`."""
    converted = {}
    for name, value in extras.items():
        if type(value) is np.float64:
            value = float(value)
        elif type(value) not in (float, int, bool, str) and value is not None:
            shape = getattr(value, "shape", None)
            if shape == ():
                value = nan if np.ma.is_masked(value) else value.item()
                value = value if type(value) in (float, int, bool) else str(value)
            elif shape is None or shape != np.shape(convert_true_value(true_value)):
                raise TypeError(f"the output {name!r} is neither a set nor a scalar")
            elif (value := np.array(value)).dtype.kind not in "biuf":
                raise TypeError(f"the output {name!r} is an array, but not of real numbers")
        converted[get_column_name(name)] = value
    return converted


def get_column_name(output_name: str) -> str:
    if output_name in RESERVED_OUTPUTS:
        raise ValueError(f"an output cannot be called {output_name!r}, which is a standard column")
    return f"output_{output_name}" if output_name in PREFIXED_OUTPUTS else output_name


def _match_shape(numbers: Any, shape: Shape, name: str, output: Output) -> Any:
    actual_shape = () if type(numbers) is float else numbers.shape
    if actual_shape == shape or (name == "null" and not actual_shape):
        return numbers
    if np.squeeze(numbers).shape == tuple(length for length in shape if length != 1):
        return np.reshape(numbers, shape) if shape else numbers.item()
    subject = f"`{name}` of {output.parameter or output.set_name!r}"
    hint = ""
    if output.set_name == SCALARS:
        subject = f"the estimate of {output.parameter!r}" if output.parameter else "the estimate"
        hint = "; return limits as Interval(lower, upper), and posterior draws as Draws(values)"
    raise MismatchError(
        f"{subject} has the shape {actual_shape}, but the true value has the shape {shape}{hint}"
    )


def _match_labels(true_labels: list[Any], output: Output) -> list[int]:
    """Return the index in `output` of each true element: by label if it has the same labels."""
    labels = get_labels(output.value) or getattr(output.value, "labels", None) or true_labels
    indices = {label: index for index, label in enumerate(labels)}
    if len(indices) == len(labels) and indices.keys() == set(true_labels):
        return [indices[label] for label in true_labels]
    pairs = zip(true_labels, labels, strict=True)
    if any(isinstance(own, str) and own in true_labels and own != true for true, own in pairs):
        raise MismatchError(
            f"{output.parameter or output.set_name!r} has the labels {labels}, "
            f"but the true value has the labels {true_labels}"
        )
    return list(range(len(labels)))


def _score_set(credible_set: CredibleSet, true_value: Any, extras: Row) -> Row:
    """Return the columns of a set other than an interval."""
    size = float(credible_set.size)
    if not size >= 0:
        raise ValueError("the set has a NaN or negative size")
    row = {"true_value": _get_number(true_value), "size": size}
    for name in ("estimate", "se"):
        own = getattr(credible_set, name, None)
        if own is not None or name in extras:
            row[name] = _get_number(extras[name] if own is None else own)
    if hasattr(credible_set, "error"):
        row["error"] = error = float(credible_set.error(true_value))
        if math.isnan(error):
            raise ValueError("the distance from the set's centre to the true value is NaN")
    if hasattr(credible_set, "inflation_needed"):
        row["inflation_needed"] = float(credible_set.inflation_needed(true_value))
    row["covered"] = float(bool(credible_set.contains(true_value)))
    return row


def _get_number(value: Any) -> Any:
    is_scalar = isinstance(value, NUMBER_TYPES) or getattr(value, "shape", None) == ()
    return convert_true_value(value) if is_scalar else None
