"""Access to a method's result, for score functions."""

from typing import Any


def get_private_output(result: Any, name: str) -> Any:
    """Return the private output `name` of `result`, or None if it has none, as a user's may."""
    return result.get(name) if isinstance(result, dict) else None
