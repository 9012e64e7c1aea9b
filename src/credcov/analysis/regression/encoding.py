"""Columns of numbers and of categories as a numeric matrix."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from credcov.core.errors import InputError
from credcov.ebdnn.calibrated.fitting import MAX_INPUT_COUNT

_MAX_LISTED_CATEGORIES = 10


@dataclass(frozen=True, eq=False)
class InputEncoder:
    """The sorted categories of each input, or None for a numeric one.

    Two categories are encoded as one column of 0 and 1, and more as an indicator each, so that
    the prior treats them alike.
    """

    names: tuple[Hashable, ...]
    categories: tuple[pd.Index | None, ...]

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> Self:
        """Return the encoder of `table`, whose columns come from `convert_column`."""
        categories = tuple(
            column.cat.remove_unused_categories().cat.categories if is_categorical(column) else None
            for _, column in table.items()
        )
        encoder = cls(tuple(table.columns), categories)
        counts = [0 if labels is None else len(labels) for labels in categories]
        if max(counts) > 2 and len(encoder.column_inputs) > MAX_INPUT_COUNT:
            raise InputError(
                f"the column {encoder.names[np.argmax(counts)]!r} has {max(counts):,} categories, "
                f"and inputs and categories may total {MAX_INPUT_COUNT}. If it identifies "
                "subjects, give it as the group"
            )
        return encoder

    @property
    def column_inputs(self) -> list[int]:
        """For each encoded column, the index of its input."""
        widths = [
            1 if labels is None or len(labels) <= 2 else len(labels) for labels in self.categories
        ]
        return np.repeat(range(len(widths)), widths).tolist()

    @property
    def column_names(self) -> list[Hashable]:
        return [self.names[index] for index in self.column_inputs]

    def encode(self, table: pd.DataFrame) -> NDArray[np.float64]:
        """Return the columns of `table`, in order, as a matrix with NaN for a missing value."""
        parts = []
        for (name, column), labels in zip(table.items(), self.categories, strict=True):
            if labels is None:
                parts.append(convert_to_numbers(column, name))
                continue
            is_missing = column.isna().to_numpy()
            values = column.astype(object)
            codes = values.map(dict(zip(labels, range(len(labels)), strict=True))).to_numpy(float)
            if (is_unknown := np.isnan(codes) & ~is_missing).any():
                listed = ", ".join(map(repr, labels[:_MAX_LISTED_CATEGORIES].tolist()))
                raise InputError(
                    f"the column {name!r} has the category {values[is_unknown].iloc[0]!r}, which "
                    f"the fit has not seen; it has {len(labels)} categories: {listed}"
                )
            indicators = codes[:, None] == (range(len(labels)) if len(labels) > 2 else [1])
            parts.append(np.where(is_missing[:, None], np.nan, indicators))
        return np.column_stack(parts)


def is_categorical(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def convert_column(column: pd.Series, name: Hashable) -> pd.Series:
    """Return `column` as floats or, if it holds text or booleans, as categories."""
    if is_categorical(column):
        return column
    kind = pd.api.types.infer_dtype(column)
    is_text = kind in ("string", "mixed", "mixed-integer")
    # A typing error among numbers must not turn each number into a category.
    if kind == "boolean" or (is_text and _parse_numbers(column.dropna()).notna().mean() < 0.5):
        return column.astype("category")
    return pd.Series(convert_to_numbers(column, name), column.index)


def convert_to_numbers(column: pd.Series, name: Hashable) -> NDArray[np.float64]:
    """Return `column` as floats, with booleans as 0 and 1 and NaN for a missing value."""
    if pd.api.types.infer_dtype(column).startswith(("date", "time", "period")):
        raise InputError(
            f"the column {name!r} holds dates or durations; give numbers, such as days"
        )
    numbers = _parse_numbers(column).to_numpy(np.float64, na_value=np.nan)
    is_text = np.isnan(numbers) & column.notna().to_numpy()
    for mask, reason in (is_text, "text that is not a number"), (np.isinf(numbers), "infinity"):
        if mask.any():
            row, cell = next(iter(column[mask].astype(object).items()))
            raise InputError(f"the column {name!r} holds {reason}: {cell!r} in row {row}")
    return numbers


def _parse_numbers(column: pd.Series) -> pd.Series:
    return pd.to_numeric(column.astype(object) if is_categorical(column) else column, "coerce")
