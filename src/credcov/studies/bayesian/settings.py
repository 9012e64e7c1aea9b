"""The settings that the model adapters share, and the check for their libraries."""

import importlib.util
from typing import Annotated

from annotated_types import Ge, Gt, Le, Lt, MinLen
from pydantic import BeforeValidator

from credcov.core.errors import Unavailable

type SiteNames = Annotated[
    list[str],
    MinLen(1),
    BeforeValidator(lambda names: [names] if isinstance(names, str) else names),
]
type ChainCount = Annotated[int, Ge(1), Le(64)]
type DrawCount = Annotated[int, Ge(64), Le(1_000_000)]
type StepCount = Annotated[int, Ge(1), Le(1_000_000)]
type TargetAccept = Annotated[float, Gt(0), Lt(1)]
type TreeDepth = Annotated[int, Ge(1), Le(20)]


def require_extra(extra: str, package: str) -> None:
    """Raise `Unavailable` unless `package`, which credcov's `extra` adds, is installed."""
    if importlib.util.find_spec(package) is None:
        raise Unavailable(
            f"{package}, of credcov's extra '{extra}', is not installed: run "
            f"`pip install {package}`, or `uv sync --extra {extra}` in a checkout"
        )
