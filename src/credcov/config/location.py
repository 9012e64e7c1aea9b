"""Pointing at a key of a study, in error messages."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

lazy from pydantic import ValidationError

from credcov.core.errors import InputError


@dataclass(frozen=True)
class ConfigPath:
    """A key in a file, as error messages name it."""

    source: str
    keys: tuple[object, ...] = ()

    def join(self, *keys: object) -> ConfigPath:
        return ConfigPath(self.source, (*self.keys, *keys))

    def create_error(self, problem: str) -> InputError:
        path = ".".join(map(str, self.keys))
        return InputError(": ".join(filter(None, (self.source, path, problem))))

    def create_unknown_error(self, noun: str, name: object, known: Iterable[str]) -> InputError:
        known = sorted(known)
        by_lower_case = {option.lower(): option for option in known}
        if nearest := difflib.get_close_matches(str(name).lower(), by_lower_case, n=1):
            hint = f"did you mean {by_lower_case[nearest[0]]!r}?"
        else:
            hint = f"the choices are {', '.join(known)}" if known else "there is none to choose"
        return self.create_error(f"unknown {noun} {name!r}; {hint}")

    def create_validation_error(self, error: ValidationError) -> InputError:
        problems = error.errors()
        # A misspelt key also shows as a missing one, which is the less helpful of the two.
        first = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
        location = self.join(*first["loc"])
        if first["type"] == "missing":
            return location.create_error("this key is required")
        if first["type"] == "extra_forbidden":
            return location.create_error("unknown key")
        if first["type"] == "dict_type":
            return location.create_error(
                f"should hold names and values, as in {{name: ...}}, but is {first['input']!r:.80}"
            )
        # Each alternative of a union reports an error, under a location that names its type.
        alternatives = [p for p in problems if p["input"] == first["input"]]
        if len({p["loc"][:-1] for p in alternatives}) == 1 and _has_type_in_location(alternatives):
            location = self.join(*first["loc"][:-1])
        else:
            alternatives = [first]
        expectations = dict.fromkeys(p["msg"].removeprefix("Value error, ") for p in alternatives)
        expected = " or ".join(text[0].lower() + text[1:] for text in expectations)
        return location.create_error(f"{expected}, but is {first['input']!r:.80}")


def _has_type_in_location(problems: list[Any]) -> bool:
    names = [str(problem["loc"][-1]) for problem in problems if problem["loc"]]
    return any("[" in name or name.endswith(("float", "int", "str", "bool")) for name in names)
