"""The measures of a study, for replicates that were simulated elsewhere."""

import itertools
from collections.abc import Iterator
from typing import Any, Literal, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit
from tqdm import tqdm

from credcov.analysis.summarise_result import SummariseResult
from credcov.core.errors import InputError
from credcov.measures.intervals import Columns, measure_intervals
from credcov.measures.paired import PAIRED_COLUMNS, compute_paired_measures, select_pairs
from credcov.measures.performance import (
    SUMMARY_COLUMNS,
    Summary,
    build_summary_table,
    compute_measures,
)

MAX_GROUP_COUNT = 100_000
_ROW_COUNT_SOURCES = {
    "coverage_rows": "covered",
    "size_mean_rows": "size",
    "error_mean_rows": "error",
}


class InvalidRowsError(InputError):
    """Some rows of one argument are invalid. A caller that read a file can name them in it."""

    def __init__(self, argument: str, mask: np.ndarray, reason: str) -> None:
        super().__init__(f"the value of {argument} at index {mask.argmax()} {reason}")
        self.argument, self.mask, self.reason = argument, mask, reason


@overload
def summarise(
    true_value: ArrayLike, *, full_output: Literal[True], **options: Any
) -> SummariseResult: ...
@overload
def summarise(true_value: ArrayLike, **options: Any) -> pd.DataFrame: ...
def summarise(  # type: ignore[misc]
    true_value: ArrayLike,
    *,
    estimate: ArrayLike | None = None,
    se: ArrayLike | None = None,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    df: ArrayLike | None = None,
    p_value: ArrayLike | None = None,
    null: ArrayLike = 0.0,
    by: pd.DataFrame | pd.Series | list[pd.Series] | None = None,
    method: ArrayLike | None = None,
    replicate: ArrayLike | None = None,
    level: float = 0.95,
    tolerance: float | None = None,
    full_output: bool = False,
) -> pd.DataFrame | SummariseResult:
    """Compute performance measures, with Monte Carlo errors, from one row per replicate.

    A row whose interval is missing or reversed is a failure, and counts as not covering. Every
    other measure uses the rows that have its inputs, and says how many in ``<measure>_rows``.
    Arguments are matched by position, not by a pandas index.

    Parameters
    ----------
    true_value : float or array_like
        The true value, or one for each row.
    estimate, se : array_like, optional
        Point estimates and their standard errors.
    lower, upper : array_like, optional
        The limits of the intervals. By default, `estimate` ± z·`se`.
    df : float or array_like, optional
        Degrees of freedom, so that Student's t replaces z.
    p_value : array_like, optional
        P-values. A test rejects if ``p_value <= 1 - level``.
    null : float or array_like, default 0
        The value that the p-values test. The rejection rate is the type I error where it equals
        `true_value`, and the power elsewhere.
    by : DataFrame, Series or list of Series, optional
        The factors that tell scenarios apart.
    method : array_like, optional
        Each row's method. By default, the column of `by` that is named ``method``, if any.
    replicate : array_like, optional
        Each row's data set within its scenario. Methods are then compared in pairs on the data
        sets that they share, and a repeated row is an error.
    level : float, default 0.95
        The nominal level.
    tolerance : float, optional
        How close to `level` the limits of a coverage must be for the verdict "consistent with
        nominal". By default ``(1 - level) / 2``.
    full_output : bool, default False
        Whether to return an object that also has the paired comparisons, tables and figures.

    Returns
    -------
    DataFrame or SummariseResult
        One row per scenario and method, with the columns of summary.csv. With `full_output`, an
        object that has this as ``summary``, and ``paired``, ``plot``, ``table`` and ``save``.

    Raises
    ------
    InputError
        If the arguments do not fit together, or a value is out of range.

    Examples
    --------
    >>> summarise(0.0, lower=[-1, -2, 1, -3], upper=[1, 2, 2, 1])["coverage"].item()
    0.75
    >>> summary = summarise(0.0, p_value=[0.01, 0.3, 0.6, 0.9], method=["t", "t", "z", "z"])
    >>> summary[["method", "rejection_rate", "rejection_type"]]
      method  rejection_rate rejection_type
    0      t             0.5   type I error
    1      z             0.0   type I error
    """
    if not 0 < level < 1:
        raise InputError(f"level must be in (0, 1); got {level!r}")
    if tolerance is not None and not 0 < tolerance < 1:
        raise InputError(f"tolerance must be in (0, 1); got {tolerance!r}")
    columns = _convert_columns(
        {"estimate": estimate, "se": se, "lower": lower, "upper": upper, "p_value": p_value},
        {"true_value": true_value, "df": df, "null": None if p_value is None else null},
    )
    row_count = len(columns["true_value"])
    keys, method_column = _convert_keys(by, method, row_count)
    _check_values(columns)
    failed = _complete_intervals(columns, level)
    group_codes = _encode_groups(keys)
    if replicate is not None:
        columns["replicate"] = _encode_replicates(replicate, group_codes)

    # Rows are sorted by group once, so that each group is a view.
    order = np.argsort(group_codes, kind="stable") if group_codes.any() else slice(None)
    columns, failed = {name: values[order] for name, values in columns.items()}, failed[order]
    bounds = np.cumsum([0, *np.bincount(group_codes)])
    slices = list(itertools.starmap(slice, itertools.pairwise(bounds)))
    groups = [{name: values[rows] for name, values in columns.items()} for rows in slices]
    labels = keys.iloc[np.arange(row_count)[order][bounds[:-1]]].reset_index(drop=True)
    rows = [
        _summarise_group(group, failed[rows], level)
        for group, rows in zip(
            tqdm(groups, unit=" groups", delay=2, leave=False, disable=None), slices, strict=True
        )
    ]
    summary = labels.join(build_summary_table(rows, [], level, tolerance))
    if not full_output:
        return summary
    is_paired = replicate is not None and method_column is not None
    pairs = list(_compare_methods(labels, method_column, groups)) if is_paired else []
    return SummariseResult(
        summary, list(keys.columns), method_column, level, tolerance, groups, pairs
    )


def _convert_columns(arrays: dict[str, Any], broadcast: dict[str, Any]) -> Columns:
    """Return the given arguments as float columns. Those in `broadcast` may be scalars."""
    given = {name for name, values in (arrays | broadcast).items() if values is not None}
    if ("lower" in given) != ("upper" in given) or not given & {"estimate", "lower", "p_value"}:
        raise InputError(
            "give estimates (--estimate), both limits (--lower and --upper), p-values (--p-value), "
            "or several of these"
        )
    if "df" in given and ("lower" in given or not given >= {"estimate", "se"}):
        raise InputError("df (--df) applies to estimates with standard errors, and without limits")
    columns = {}
    for name, values in (arrays | broadcast).items():
        if name in given:
            try:
                columns[name] = np.ma.asarray(values, dtype=float).filled(np.nan)
            except TypeError, ValueError:
                hint = f", not a name; pass data[{values!r}]" if isinstance(values, str) else ""
                raise InputError(
                    f"{name} must hold numbers, with NaN where missing{hint}"
                ) from None
            if name in arrays:
                columns[name] = np.atleast_1d(columns[name])
    shapes = {name: values.shape for name, values in columns.items() if values.ndim}
    shape = next(iter(shapes.values()))
    if len(set(shapes.values())) > 1 or len(shape) > 1 or shape == (0,):
        raise InputError(
            "the columns must have one dimension and the same number of rows, at least 1; got "
            + ", ".join(f"{name} of shape {shape}" for name, shape in shapes.items())
        )
    return {name: np.broadcast_to(values, shape) for name, values in columns.items()}


def _convert_keys(by: Any, method: Any, row_count: int) -> tuple[pd.DataFrame, str | None]:
    """Return the columns that identify a group, and the name of the method's among them."""
    keys = pd.DataFrame(index=range(row_count))
    if by is not None:
        if isinstance(by, str):
            raise InputError(f"by takes columns and not their names, as in by=data[{by!r}]")
        if isinstance(by, list) and by and all(isinstance(column, pd.Series) for column in by):
            by = pd.concat([column.reset_index(drop=True) for column in by], axis="columns")
        keys = pd.DataFrame(by).rename(columns=str).reset_index(drop=True)
    _check_length("by", keys, row_count)
    method_column = "method" if "method" in keys else None
    if method is not None:
        methods = pd.Series(method).reset_index(drop=True)
        _check_length("method", methods, row_count)
        name = "method" if methods.name is None else str(methods.name)
        if method_column not in (None, name) or (name in keys and not keys[name].equals(methods)):
            raise InputError(f"rename the column {method_column or name!r} of by: method is given")
        keys[name], method_column = methods, name
    reserved = {*SUMMARY_COLUMNS, *_ROW_COUNT_SOURCES, "versus_method"}
    if clashes := reserved & set(keys):
        raise InputError(f"rename the column {min(clashes)!r}: the summary has one of that name")
    if keys.columns.has_duplicates:
        raise InputError(f"by has two columns named {keys.columns[keys.columns.duplicated()][0]!r}")
    return keys, method_column


def _check_length(name: str, values: pd.DataFrame | pd.Series, row_count: int) -> None:
    if len(values) != row_count:
        raise InputError(
            f"the columns must have the same number of rows; {name} has {len(values):,} and the "
            f"others have {row_count:,}"
        )


def _check_values(columns: Columns) -> None:
    checks = [
        ("true_value", lambda values: ~np.isfinite(values), "is not a finite number"),
        ("null", lambda values: ~np.isfinite(values), "is not a finite number"),
        ("se", lambda values: values < 0, "is negative, so it is not a standard error"),
        ("df", lambda values: values <= 0, "is not a positive number of degrees of freedom"),
        ("p_value", lambda values: (values < 0) | (values > 1), "is not a p-value in [0, 1]"),
    ]
    for name, find_invalid, reason in checks:
        if name in columns and (mask := find_invalid(columns[name])).any():
            raise InvalidRowsError(name, mask, reason)
    if "lower" in columns and np.all(columns["lower"] > columns["upper"]):
        raise InputError("every lower limit is above its upper limit; are the two swapped?")


def _complete_intervals(columns: Columns, level: float) -> np.ndarray:
    """Add the intervals and their own measures to `columns`, and return a mask of the failures."""
    if "lower" not in columns:
        if not {"estimate", "se"} <= columns.keys():
            return np.isnan(columns["estimate" if "estimate" in columns else "p_value"])
        if "df" in columns:
            codes, distinct = pd.factorize(columns.pop("df"), use_na_sentinel=False)
            half_width = stdtrit(distinct, (1 + level) / 2)[codes] * columns["se"]
        else:
            half_width = ndtri((1 + level) / 2) * columns["se"]
        columns["lower"] = columns["estimate"] - half_width
        columns["upper"] = columns["estimate"] + half_width
    failed = ~(columns["lower"] <= columns["upper"])
    if failed.any():
        columns |= {name: np.where(failed, np.nan, columns[name]) for name in ("lower", "upper")}
    columns |= measure_intervals({"estimate": np.broadcast_to(np.nan, len(failed))} | columns)
    return failed


def _encode_groups(keys: pd.DataFrame) -> np.ndarray:
    """Return each row's group index, in order of first appearance. A null label is a group too."""
    if keys.columns.empty:
        return np.zeros(len(keys), dtype=np.uint8)
    codes = keys.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()
    if (group_count := codes.max() + 1) > MAX_GROUP_COUNT:
        raise InputError(
            f"{group_count:,} groups are past the limit of {MAX_GROUP_COUNT:,} groups; "
            "does --by include the replicate?"
        )
    return codes.astype(
        np.min_scalar_type(group_count)
    )  # NumPy sorts short integers in linear time


def _encode_replicates(replicate: Any, group_codes: np.ndarray) -> np.ndarray:
    """Return each row's replicate as an integer, after checking that no row is repeated."""
    replicates = pd.Series(replicate)
    _check_length("replicate", replicates, len(group_codes))
    codes, distinct = pd.factorize(replicates)
    if (is_missing := codes < 0).any():
        raise InvalidRowsError("replicate", is_missing, "does not identify a replicate")
    if (is_repeat := pd.Index(group_codes.astype(int) * len(distinct) + codes).duplicated()).any():
        reason = (
            "repeats an earlier replicate of the same scenario and method; remove the repeat, or "
            "add the column that tells the two apart to --by"
        )
        raise InvalidRowsError("replicate", is_repeat, reason)
    return codes


def _summarise_group(columns: Columns, failed: np.ndarray, level: float) -> Summary:
    row_counts = {
        name: len(failed) - np.count_nonzero(np.isnan(columns[source])) if source in columns else 0
        for name, source in _ROW_COUNT_SOURCES.items()
    }
    return compute_measures(columns, failed, level) | row_counts


def _compare_methods(
    labels: pd.DataFrame, method_column: Any, groups: list[Columns]
) -> Iterator[tuple[int, int, Summary]]:
    """Yield the group indices and the paired measures of each two methods in one scenario."""
    scenario_codes = pd.Series(_encode_groups(labels.drop(columns=method_column)))
    for members in scenario_codes.groupby(scenario_codes).indices.values():
        for first, second in select_pairs([{"method": index} for index in members]):
            indices = members[first], members[second]
            replicates, versus_replicates = (groups[index]["replicate"] for index in indices)
            shared, *aligned_rows = np.intersect1d(
                replicates, versus_replicates, assume_unique=True, return_indices=True
            )
            columns, versus_columns = (
                {
                    name: groups[index][name][rows]
                    for name in PAIRED_COLUMNS
                    if name in groups[index]
                }
                for index, rows in zip(indices, aligned_rows, strict=True)
            )
            measures = compute_paired_measures(columns, versus_columns)
            yield *indices, {"replicates": len(shared)} | measures
