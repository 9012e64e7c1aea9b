"""Reading a YAML file strictly."""

import math
import re
from itertools import pairwise
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from credcov.config.location import ConfigPath

MAX_BYTES = 2**20
MAX_VALUES = 10**6  # aliases let a short file stand for a vast one
_BOOLEAN_WORDS = ("yes", "no", "on", "off")
_SEPARATED = re.compile(r"[-+]?\d+(,\d+)+|[1-9]\d{0,2}\.000")


class BooleanWord(str):
    """An unquoted yes, no, on or off: text in YAML 1.2, but a Boolean in YAML 1.1."""

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


class _Constructor(SafeConstructor):
    def construct_document(self, node: Any) -> Any:
        _check_duplicate_keys(node, set())  # ruamel.yaml skips this in a mapping with a merge key
        return super().construct_document(node)

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        if _has_separator_in_number(node):
            problem = "write numbers as 2.5 or 2500: a decimal comma, 2,500 and 2.000 are ambiguous"
            raise MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        if node.id == "scalar" and not node.style and node.value.lower() in _BOOLEAN_WORDS:
            return BooleanWord(node.value)
        return super().construct_object(node, deep)

    def construct_number(self, node: Any) -> float:
        """Read 1e5 as an integer; 1.0 stays a float."""
        value = self.construct_yaml_float(node)
        is_whole = "e" in node.value.lower() and value.is_integer() and abs(value) < 2**63
        return int(value) if is_whole else value


def _check_duplicate_keys(node: Any, visited: set[int]) -> None:
    if node.id == "scalar" or id(node) in visited:
        return
    visited.add(id(node))
    keys = set()
    for item in node.value:
        if node.id == "mapping":
            key, item = item
            if key.id == "scalar" and key.value in keys:
                problem = f'found duplicate key "{key.value}"'
                raise MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            keys.add(key.value if key.id == "scalar" else None)
        _check_duplicate_keys(item, visited)


def _has_separator_in_number(node: Any) -> bool:
    """Return whether YAML would misread a number, as in 2,5 or 2.000 or [10, 1,500]."""
    match node.id:
        case "scalar":
            return not node.style and bool(_SEPARATED.fullmatch(node.value))
        case "sequence":  # [1,2,3], with no space anywhere, is a plain list
            return {_is_split_number(*pair) for pair in pairwise(node.value)} == {True, False}
    return any(_is_split_number(value, key) for (_, value), (key, _) in pairwise(node.value))


def _is_split_number(first: Any, second: Any) -> bool:
    return (
        second.start_mark.index == first.end_mark.index + 1
        and first.id == second.id == "scalar"
        and not (first.style or second.style)
        and bool(_SEPARATED.fullmatch(f"{first.value},{second.value}"))
    )


_Constructor.add_constructor("tag:yaml.org,2002:float", _Constructor.construct_number)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.construct_yaml_str)


def read_yaml(path: Path) -> Any:
    location = ConfigPath(str(path))
    parser = YAML(typ="safe", pure=True)
    parser.Constructor = _Constructor
    try:
        if path.stat().st_size > MAX_BYTES:
            raise location.create_error("a configuration file may hold at most 1 MB")
        content = parser.load(source := path.read_bytes())
    except OSError as error:
        raise location.create_error(error.strerror or "cannot be read") from None
    except MarkedYAMLError as error:
        raise location.create_error(_describe_error(error, source)) from None
    except (YAMLError, RecursionError, TypeError, ValueError) as error:
        raise location.create_error(
            f"not YAML saved as UTF-8 ({' '.join(str(error).split())})"
        ) from None
    _check_values(content, location)
    return content


def parse_value(text: str) -> Any:
    """Return the value of a `key=value` option, which is text unless it is a number or a list."""
    try:
        value = YAML(typ="safe", pure=True).load(text)
    except YAMLError:
        return text
    is_quoted = text.startswith(("'", '"'))
    return value if is_quoted or isinstance(value, int | float | list) else text


def _describe_error(error: MarkedYAMLError, source: bytes) -> str:
    line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
    problem = str(error.problem).partition(" with value")[0]
    problem = problem.replace("'\\t'", "tab (indent with spaces)")
    if "<document start>" in problem:
        problem = "there is text above this line; start a title or comment with #"
    if "\N{NO-BREAK SPACE}".encode() in source:
        problem += " (the file has no-break spaces; replace them with plain ones)"
    return line + problem


def _check_values(content: Any, location: ConfigPath) -> None:
    pending = [(content, location)]
    for _ in range(MAX_VALUES):
        if not pending:
            return
        value, location = pending.pop()
        if len(location.keys) > 50:
            break
        if isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            pending += [(item, location.join(key)) for key, item in items]
        elif isinstance(value, float) and math.isnan(value):
            raise location.create_error("NaN is not a setting")
    raise ConfigPath(location.source).create_error(
        "the file expands to too many values, or refers to itself"
    )
