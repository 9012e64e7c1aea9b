"""Validation of the arguments that the models have in common."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]
type Booleans = NDArray[np.bool_]
type Seed = np.random.Generator | int | None


def validate_numbers(values: ArrayLike, name: str) -> Floats:
    """Return `values` as an array of finite numbers."""
    try:
        numbers = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    finite = np.isfinite(numbers)
    if not finite.all():
        index = np.argwhere(~finite)[0].tolist()
        raise ValueError(f"{name}{index or ''} is missing or infinite")
    return numbers


def validate_column(values: ArrayLike, name: str, min_size: int = 1) -> Floats:
    """Return `values` as a vector of at least `min_size` finite numbers."""
    column = validate_numbers(values, name)
    if column.ndim != 1:
        raise ValueError(f"{name} must be one column, not an array of shape {column.shape}")
    if column.size < min_size:
        raise ValueError(f"{name} needs at least {min_size} values, but has {column.size}")
    return column


def validate_counts(values: ArrayLike, name: str) -> Floats:
    """Return `values` as an array of non-negative integers."""
    counts = validate_numbers(values, name)
    if not (counts == np.abs(np.floor(counts))).all():
        raise ValueError(f"{name} must be non-negative integers")
    return counts


def encode_labels(values: ArrayLike, name: str) -> tuple[list, Integers]:
    """Return the sorted distinct labels of a column, and each entry's index among them."""
    column = np.asarray(values, dtype=object)
    if column.ndim != 1:
        raise ValueError(f"{name} must be one column, not an array of shape {column.shape}")
    entries = column.tolist()
    labels = set(entries)
    for label in labels:
        if not isinstance(label, str | int | float | np.generic) or label != label:
            raise ValueError(f"{name} has a missing or unusable value: {label!r}")
    ordered = sorted(labels, key=lambda label: (isinstance(label, str), label))
    code_by_label = {label: code for code, label in enumerate(ordered)}
    return ordered, np.array([code_by_label[entry] for entry in entries], dtype=np.int64)


def require_probability(**values: float) -> None:
    """Raise `ValueError` unless each value lies strictly between 0 and 1."""
    for name, value in values.items():
        if not 0 < value < 1:
            raise ValueError(f"{name} must lie strictly between 0 and 1, not {value}")


def require_at_most(limit: int, count: int, unit: str) -> None:
    """Raise `ValueError` if `count` exceeds `limit`. Call it before allocating memory."""
    if count > limit:
        raise ValueError(f"{count:,} {unit} are more than the {limit:,} supported")


def require_positive(**values: float) -> None:
    """Raise `ValueError` unless each value is positive and finite."""
    for name, value in values.items():
        if not 0 < value < math.inf:
            raise ValueError(f"{name} must be positive and finite, not {value}")
