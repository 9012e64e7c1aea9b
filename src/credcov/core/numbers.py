"""Converting the numbers that users' functions return."""

from typing import Any

import numpy as np

type Scalar = float | int | bool | str | np.generic | None

_PYTHON_NUMBERS = (float, int)  # building a union in each call would take longer than the rest


def convert_to_floats(value: Any) -> Any:
    """Return `value` as a float, or as a new float64 array. Masked elements become NaN."""
    if isinstance(value, _PYTHON_NUMBERS):
        return float(value)
    if type(value) is not np.ndarray and np.ma.isMaskedArray(value):
        value = np.ma.filled(value.astype(float), np.nan)
    array = np.array(value, dtype=float)
    return array if array.ndim else float(array)


def get_labels(value: Any) -> list[Any] | None:
    """Return the index of a pandas Series, or None for any other `value`."""
    return value.index.tolist() if hasattr(value, "iloc") and value.ndim == 1 else None
