"""Checking a function's settings against its signature."""

import annotationlib
import contextlib
import inspect
import json
import sys
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import PydanticUserError, TypeAdapter, ValidationError

from credcov.config.location import ConfigPath
from credcov.config.schema import convert_whole_floats
from credcov.core.protocols import Function
from credcov.simulation.functions import FunctionSource, get_function_name
from credcov.simulation.hashing import hash_data
lazy from credcov.config.yaml_file import BooleanWord

type Role = Literal["truth", "method", "estimand", "score", "test_quantities", "report"]

# What the engine passes to each role: first by position, then by name if declared.
SUPPLIED: dict[Role, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "truth": (("rng", "n"), ("estimand",)),
    "method": (("data",), ("rng", "level", "estimand", "known")),
    "estimand": ((), ()),
    "score": (("result", "true_value"), ("data", "known", "n", "level", "estimand")),
    "test_quantities": (("parameters", "data"), ("n", "estimand")),
    "report": (("study",), ()),
}
_POSITIONAL_KINDS = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC_KINDS = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class Signature:
    """The parameters of a function in one role."""

    def __init__(self, role: Role, function: Function, is_vectorized: bool = False) -> None:
        self._role, self._function = role, function
        self._positional, self._by_name = SUPPLIED[role]
        if role == "truth" and is_vectorized:
            self._positional += ("size",)
        signature = inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
        self.parameters = signature.parameters
        rest = list(self.parameters.values())[len(self._positional) :]
        self.settings = {
            p.name: p for p in rest if p.name not in self._by_name and p.kind not in _VARIADIC_KINDS
        }
        self.defaults = {k: p.default for k, p in self.settings.items() if p.default is not p.empty}
        self._adapters: dict[str, TypeAdapter[Any] | None] = {}

    def check_names(
        self, written: Mapping[str, Any], other_keys: list[str], location: ConfigPath
    ) -> None:
        """Raise `InputError` unless the function takes the supplied arguments and `written`."""
        supplied = {*self._positional, *self._by_name}
        leading = list(self.parameters.values())[: len(self._positional)]
        if len(leading) < len(self._positional) or any(
            parameter.kind not in _POSITIONAL_KINDS or parameter.name in supplied - {name}
            for parameter, name in zip(leading, self._positional, strict=True)
        ):
            start = ", ".join(self._positional)
            raise location.create_error(f"a {self._role} function starts with ({start}, ...)")
        takes_any = any(p.kind is p.VAR_KEYWORD for p in self.parameters.values())
        for name in written:
            if name in supplied:
                problem = f"credcov supplies `{name}`; it cannot be set here"
                raise location.join(name).create_error(problem)
            if name not in self.settings and not takes_any:
                raise location.create_unknown_error("key", name, [*self.settings, *other_keys])
        if required := [name for name in self.settings if name not in {**written, **self.defaults}]:
            problem = f"this key is required, since credcov passes a {self._role} function only "
            problem += ", ".join([*self._positional, *self._by_name]) or "its settings"
            if (self._role, required[0]) == ("truth", "size"):
                problem += "; for `size`, declare @credcov.plugin(vectorized=True)"
            raise location.join(required[0]).create_error(problem)

    def requires(self, name: str) -> bool:
        return name in self.parameters and self.parameters[name].default is inspect.Parameter.empty

    def has_annotation(self, name: str, expected: Any) -> bool:
        """Return whether `name` is annotated as `expected`, or as a union that includes it."""
        annotation = self._get_annotation(name)
        is_union = isinstance(annotation, typing.Union)  # type: ignore[arg-type]
        return annotation is expected or (is_union and expected in typing.get_args(annotation))

    def validate(self, name: str, value: Any, location: ConfigPath) -> Any:
        """Return `value` as the annotation of the parameter `name` converts it."""
        if name not in self._adapters:
            self._adapters[name] = _create_adapter(self._get_annotation(name))
        if (adapter := self._adapters[name]) is None:
            self._check_boolean(name, value, location)
            return _convert_words(value)
        if not is_plain_data(value):  # through JSON, an array within it would become a list
            with contextlib.suppress(ValidationError):
                return adapter.validate_python(value, strict=True)
        try:
            text = json.dumps(convert_whole_floats(value), default=_convert_array)
        except TypeError:  # an object that only `simulate` can be given
            return value
        try:
            # As JSON, strict mode lets a list be a tuple but refuses "2" or true for a number.
            return adapter.validate_json(text, strict=True)
        except ValidationError as error:
            raise location.create_validation_error(error) from None

    def _check_boolean(self, name: str, value: Any, location: ConfigPath) -> None:
        """Refuse text where a Boolean may be meant: any non-empty text counts as true."""
        default = self.defaults.get(name)
        if isinstance(default, bool) and isinstance(value, str):
            raise location.create_error(f"should be true or false, but is the text {value!r}")
        words = [item for item in _iterate_values(value) if type(item) not in (str, int, float)]
        words = [word for word in words if isinstance(word, str) and isinstance(word, BooleanWord)]
        if words and not isinstance(default, str):
            raise location.create_error(
                f'{words[0]} is ambiguous: write true or false, or "{words[0]}" for the text'
            )

    def _get_annotation(self, name: str) -> Any:
        annotation = self.parameters[name].annotation if name in self.parameters else Any
        if isinstance(annotation, str):
            module = sys.modules.get(getattr(self._function, "__module__", ""))
            scope = getattr(self._function, "__globals__", None) or (vars(module) if module else {})
            try:
                return typing.evaluate_forward_ref(typing.ForwardRef(annotation), globals=scope)
            except NameError:
                return Any
        return Any if annotation is inspect.Parameter.empty else annotation


def _create_adapter(annotation: Any) -> TypeAdapter[Any] | None:
    """Return a validator, unless the annotation is absent or not of plain data."""
    if annotation is Any:
        return None
    try:
        adapter = TypeAdapter(annotation)
    except NameError, PydanticUserError:
        return None
    return adapter if adapter.pydantic_complete else None


def _iterate_values(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iterate_values(item)
    else:
        yield value


def _convert_words(value: Any) -> Any:
    return str(value) if isinstance(value, str) else value


def _convert_array(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError


def is_plain_data(value: Any) -> bool:
    try:
        json.dumps(value)
    except TypeError, ValueError:
        return False
    return True


def serialise_settings(value: Any) -> str:
    """Return the canonical text of settings. Seeds derive from it, so it is frozen."""

    def convert_keys(item: Any) -> Any:
        if isinstance(item, Mapping):
            return {str(key): convert_keys(inner) for key, inner in item.items()}
        return list(map(convert_keys, item)) if isinstance(item, list | tuple) else item

    def convert_object(item: Any) -> Any:
        if isinstance(item, set | frozenset):
            return sorted(map(repr, item))
        if isinstance(item, np.ndarray | np.generic) and item.dtype.kind in "biufU":
            return convert_whole_floats(item.tolist())
        if isinstance(item, FunctionSource):
            return str(item).rpartition(":")[2]
        if isinstance(item, Path):
            return item.name if item.is_absolute() else str(item)
        if callable(item):
            return get_function_name(item)
        text = repr(item)  # which may be abbreviated, or hold a memory address
        return [type(item).__name__ if " at 0x" in text else text, hash_data(item)]

    return json.dumps(convert_keys(value), sort_keys=True, default=convert_object)
