"""The functions of a study, with their settings."""

import annotationlib
import copy
import functools
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from credcov.core.plugin import PluginOptions
from credcov.core.protocols import Function

_MUTABLE_TYPES = (list, dict, set, np.ndarray)


class FunctionSource:
    """Where a function comes from. This base class holds a callable in memory."""

    def __init__(self, function: Function) -> None:
        self._function = function

    def __str__(self) -> str:
        return get_function_name(self._function)

    def load(self) -> Function:
        """Return the function, and make the modules that it imports resolvable."""
        return self._function


@dataclass(frozen=True)
class Fingerprint:
    """The files and packages on which a function's behaviour depends, with their hashes."""

    files: frozendict[Path, str] = frozendict()
    packages: frozendict[str, str] = frozendict()  # name: version

    def __or__(self, other: Fingerprint) -> Fingerprint:
        return Fingerprint(self.files | other.files, self.packages | other.packages)


@dataclass(frozen=True)
class FunctionSpec:
    """A truth, method, estimand, score, test quantity or report: a function and its settings."""

    kind: str  # the built-in kind, or the name of the user's function
    source: FunctionSource
    identity: str  # the kind and the settings as written, in canonical form; seeds derive from it
    key: str  # changes whenever the function's results might
    arguments: frozendict[str, Any]
    defaults: frozendict[str, Any]
    grid: frozendict[str, Any]  # the arguments that a grid set
    options: PluginOptions  # without `check`, which a worker does not need
    takes_level: bool
    is_built_in: bool
    fingerprint: Fingerprint

    @property
    def settings(self) -> frozendict[str, Any]:
        """The arguments, with the defaults filled in."""
        return self.defaults | self.arguments

    def call(self, *positional: Any) -> Any:
        """Call the function with its settings."""
        return self.bind()(*positional)

    def bind(self, **offered: Any) -> Function:
        """Return the function, bound to its settings and the `offered` arguments it declares."""
        arguments = load_arguments(self.arguments)
        function = self.source.load()
        declared = get_parameters(function)
        arguments |= {name: value for name, value in offered.items() if name in declared}
        # A function may change these in place, so each call gets its own copy.
        mutable = {k: v for k, v in arguments.items() if isinstance(v, _MUTABLE_TYPES)}
        bound = functools.partial(function, **arguments)
        if not mutable and type(self.source) is FunctionSource:
            return bound

        def call_function(*positional: Any, **named: Any) -> Any:
            self.source.load()
            if mutable:
                named |= copy_value(mutable)
            return bound(*positional, **named)

        return call_function

    def declares(self, name: str) -> bool:
        """Return whether the function has a parameter called `name`."""
        return name in get_parameters(self.source.load())


def load_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return `arguments` with each `FunctionSource` replaced by its function."""
    return {k: v.load() if isinstance(v, FunctionSource) else v for k, v in arguments.items()}


def get_parameters(function: Function) -> Mapping[str, inspect.Parameter]:
    # As text, annotations cannot raise NameError or trigger a lazy import.
    return inspect.signature(function, annotation_format=annotationlib.Format.STRING).parameters


def get_function_name(function: Function) -> str:
    if isinstance(function, functools.partial):
        return get_function_name(function.func)
    return getattr(function, "__name__", type(function).__name__)


def copy_value(value: Any) -> Any:
    """Return a deep copy of `value`, quickly if it consists of arrays and plain containers."""
    value_type = type(value)
    if value_type is np.ndarray and not value.dtype.hasobject:
        return value.copy(order="K")
    if value_type is dict:
        return {key: copy_value(item) for key, item in value.items()}
    if value_type is tuple or value_type is list:
        return value_type([v if type(v) in (float, int) else copy_value(v) for v in value])
    try:
        return copy.deepcopy(value)
    except TypeError:  # a generator or an open file
        return value
