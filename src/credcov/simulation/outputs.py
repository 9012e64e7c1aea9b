"""Taking a method's result apart: which output is scored against which true value."""

import functools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from credcov.core.errors import MismatchError
from credcov.core.p_value import PValue
from credcov.core.sets import Interval
from credcov.simulation.blocks import INTERVAL, P_VALUE, SCALARS
from credcov.simulation.posterior import RetainedDraws

NUMBER_TYPES = (float, int, np.floating, np.integer, np.bool_)
_SCALAR_TYPES = (*NUMBER_TYPES, str)


class Output(NamedTuple):
    """A set, p-value, posterior or point estimate, with the true value that it targets."""

    parameter: str
    set_name: str
    value: Any
    true_value: Any


def split_result(result: Any, true_value: Any) -> tuple[list[Output], dict[str, Any]]:
    """Return the outputs that are scored, and the extra outputs that apply to all of them."""
    if not (isinstance(result, Mapping) and result):
        if _is_scored(result):
            return [Output("", _get_default_name(result), result, true_value)], {}
        if isinstance(result, NUMBER_TYPES) or hasattr(result, "__array__"):
            return [], {"estimate": result}
        raise TypeError(
            f"the method returned {type(result).__name__}, not a set such as "
            "Interval(lower, upper), a number, or a dict of them"
        )
    parameters = true_value if isinstance(true_value, Mapping) else {}
    outputs, extras = [], {}
    for key, value in result.items():
        name = str(key)
        if key in parameters and not _is_whole_set(value):
            outputs += _split_parameter(name, value, parameters[key])
            if isinstance(value, _SCALAR_TYPES):
                extras[name] = value
        elif name.startswith("_"):
            continue
        elif _is_scored(value):
            outputs.append(Output("", name, value, true_value))
        elif parameters and isinstance(value, Mapping):
            raise create_name_error(name, parameters)
        else:
            extras[name] = value
    return outputs, extras


def create_name_error(name: str, true_value: Mapping[Any, Any]) -> MismatchError:
    names = ", ".join(map(repr, true_value))
    return MismatchError(f"the method returned {name!r}, but the true value has the names {names}")


def _split_parameter(parameter: str, value: Any, true_value: Any) -> list[Output]:
    if type(value) is Interval:
        return [Output(parameter, INTERVAL, value, true_value)]
    if isinstance(value, Mapping):
        if invalid := [name for name, item in value.items() if not _is_scored(item)]:
            raise TypeError(f"{invalid[0]!r} under the parameter {parameter!r} is not a set")
        return [Output(parameter, str(name), item, true_value) for name, item in value.items()]
    if value is None or isinstance(value, str):
        return []
    name = _get_default_name(value) if _is_scored(value) else SCALARS
    return [Output(parameter, name, value, true_value)]


def _is_scored(value: Any) -> bool:
    return hasattr(value, "contains") or isinstance(value, (PValue, RetainedDraws))


def _is_whole_set(value: Any) -> bool:
    """Return whether `value` is a set that gets the whole true value, whatever its name."""
    return hasattr(value, "contains") and not isinstance(value, Interval)


def _get_default_name(value: Any) -> str:
    return P_VALUE if isinstance(value, PValue) else _convert_class_name(type(value).__name__)


@functools.cache
def _convert_class_name(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
