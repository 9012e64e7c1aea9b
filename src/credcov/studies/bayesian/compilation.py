"""Compiling a model once per shape of data.

An input is *dynamic* if compiled code can take it as an argument. The others, such as the size of
a plate or an array that the model passes to NumPy, are *static*: each value is compiled anew.
"""

import logging
import pickle
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from credcov.core.protocols import Function

MAX_COMPILED_COUNT = 16  # per process; bounds its memory
_REPORTED_BUILD_COUNT = 8  # for one model and shape of data
_build_counts: Counter[int] = Counter()

type Arrays = dict[str, np.ndarray]
type Trace = Callable[[Function, dict[str, Any], Arrays], object]


@dataclass(frozen=True)
class _Keyed:
    """A `value` that a cache identifies by `key`."""

    key: Hashable
    value: Any = field(compare=False)


def get_compiled[T](
    build: Callable[..., T], trace: Trace, model: Function, data: Any, **settings: Any
) -> tuple[T, Arrays]:
    """Return the cached `build(model, static, dynamic, **settings)`, and the dynamic inputs.

    `trace(model, static, dynamic)` calls `model` with symbols in place of the dynamic inputs, and
    raises if the model needs the value of one.
    """
    if not isinstance(data, Mapping):
        raise TypeError(
            f"the data must be a dict of the model's arguments and sites; got {type(data).__name__}"
        )
    arrays = {name: np.asarray(value) for name, value in data.items() if _is_numeric(value)}
    signature = tuple(
        (name, arrays[name].shape, arrays[name].dtype)
        if name in arrays
        else (name, _make_hashable(value))
        for name, value in data.items()
    )
    dynamic_names = _find_dynamic_names(trace, model, _Keyed(signature, (data, arrays)))
    static, dynamic = _split_inputs(data, arrays, dynamic_names)
    key = tuple(map(_make_hashable, [*static.values(), *settings.values()]))
    return _build_once(build, model, signature, _Keyed(key, (static, dynamic, settings))), dynamic


@lru_cache(maxsize=MAX_COMPILED_COUNT)
def _build_once(build: Function, model: Function, signature: Hashable, arguments: _Keyed) -> Any:
    static, dynamic, settings = arguments.value
    counter_key = hash((build, model, signature, *map(_make_hashable, settings.values())))
    _build_counts[counter_key] += 1
    if _build_counts[counter_key] == _REPORTED_BUILD_COUNT:
        # Not a warning: that would enter the rows, which must not depend on earlier replicates.
        logging.getLogger(__name__).warning(
            "The model reads %s in Python, so it is compiled again whenever they change.",
            list(static),
        )
    return build(model, static, dynamic, **settings)


@lru_cache(maxsize=MAX_COMPILED_COUNT)
def _find_dynamic_names(trace: Trace, model: Function, inputs: _Keyed) -> list[str]:
    data, arrays = inputs.value

    def can_trace(names: list[str]) -> bool:
        try:
            trace(model, *_split_inputs(data, arrays, names))
        except Exception:
            return False
        return True

    if can_trace(list(arrays)):
        return list(arrays)
    trace(model, dict(data), {})  # raises any error that is the model's own
    names: list[str] = []
    for name in arrays:
        if can_trace([*names, name]):
            names.append(name)
    return names


def _split_inputs(
    data: Mapping[str, Any], arrays: Arrays, dynamic_names: list[str]
) -> tuple[dict[str, Any], Arrays]:
    static = {name: value for name, value in data.items() if name not in dynamic_names}
    return static, {name: arrays[name] for name in dynamic_names}


def _is_numeric(value: Any) -> bool:
    """Return whether `value` is a number or a plain array. A `bool` is an option, not data."""
    if isinstance(value, bool | np.ma.MaskedArray):
        return False
    is_array = isinstance(value, int | float) or hasattr(value, "dtype")
    return is_array and np.asarray(value).dtype.kind in "biuf"


def _make_hashable(value: Any) -> Hashable:
    return value if callable(value) else pickle.dumps(value)
