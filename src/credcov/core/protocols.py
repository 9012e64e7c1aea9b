"""The contracts between a study's functions and the engine."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

type Function = Callable[..., Any]

# The annotation of a setting that names a function. A study file gives it as "file.py:name", and
# the function that declares the setting receives the callable.
type FunctionSetting = Callable[..., Any]

# The annotation of a setting that names a file, relative to the study file. Its content is part
# of the cache key.
type FileSetting = Path


class CredibleSet(Protocol):
    """Any set that a method may return.

    A set may also define `error(true_value)`, `inflation_needed(true_value)`, `estimate`, `se`
    and `extras`, a dict of scalar outputs.
    """

    @property
    def size(self) -> float:
        """A non-negative measure of the set's extent."""

    def contains(self, truth: Any) -> bool:
        """Return whether the true value is in the set."""
