"""The tables of a methods paper: factors in the leading columns, and methods side by side."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from credcov.core.errors import InputError
from credcov.measures.study_summary import StudySummary
from credcov.measures.verdicts import CONSERVATIVE, LIBERAL, OVERCOVERS, UNDERCOVERS
from credcov.report.design import describe_row, encode_factors, format_name, group_rows
from credcov.report.selection import Selection, filter_rows, list_measures, select_measure
from credcov.report.tables import (
    ERRORS_NOTE,
    MISSING,
    Table,
    format_number,
    format_with_error,
)

VERDICT_MARKS = frozendict({UNDERCOVERS: "*", LIBERAL: "*", OVERCOVERS: "†", CONSERVATIVE: "†"})
_DEFAULT_MEASURES = ("coverage", "rejection_rate", "size_mean", "bias", "rmse")  # by priority
_MAX_WIDTH = 118  # characters that fit across a page in small type
_MAX_SHRUNK_WIDTH = 138  # and in the smallest type
_MAX_BRACKETED_COLUMN_COUNT = 6  # with more, the note gives the largest Monte Carlo errors
_MAX_EFFECT_LEVEL_COUNT = 10  # values of a factor in the table of effects


def build_comparison_table(study_summary: StudySummary) -> Table | None:
    """Return the main measures side by side, or None if there are no rivals or too many."""
    selections = _select_default_measures(study_summary, {})
    has_rivals = any(len(selection.series) > 1 for selection in selections)
    if not has_rivals or _estimate_width(selections) > _MAX_SHRUNK_WIDTH:
        return None
    return _tabulate_selections(selections)


def tabulate_measures(study_summary: StudySummary, /, *measures: str, **where: Any) -> Table:
    """Return a line per scenario that matches `where`, and a column per measure and method.

    The arguments are those of `plot_measure`. Without `measures`, take the main ones that fit a
    page.
    """
    selections = [select_measure(study_summary, name, where) for name in measures]
    selections = selections or _select_default_measures(study_summary, where)
    if not selections:
        raise InputError(
            f"no selected row has any of {', '.join(_DEFAULT_MEASURES)}; name a measure"
        )
    return _tabulate_selections(selections)


def _tabulate_selections(selections: Sequence[Selection]) -> Table:
    keys = pd.concat([selection.keys for selection in selections], ignore_index=True)
    # A measure that is the same at every level has no such key, and is repeated on each line.
    line_keys = (keys.dropna(subset="level") if "level" in keys else keys).drop_duplicates()
    line_keys = line_keys[sorted(line_keys, key=lambda name: name not in ("level", "parameter"))]
    factors = encode_factors(line_keys)
    order, _ = group_rows(factors, len(line_keys))
    shown = [factor for factor in factors if len(factor.labels) > 1]
    header = [format_name(factor.name) for factor in shown]
    groups = [""] * len(shown)
    columns: list[Sequence[str]] = [[f.labels[code] for code in f.codes[order]] for f in shown]
    with_errors = sum(len(s.series) for s in selections) <= _MAX_BRACKETED_COLUMN_COUNT
    for selection in selections:
        cells = np.full((len(selection.series), len(order)), MISSING, dtype=object)
        rows, lines = _match_rows(selection.keys, line_keys.iloc[order])
        texts = np.array(_format_cells(selection, with_errors=with_errors), dtype=object)
        cells[selection.series_codes[rows], lines] = texts[rows]
        columns += cells.tolist()
        header += [series.label for series in selection.series]
        groups += [selection.measure.label] * len(selection.series)
    constant_names = {factor.name for factor in factors if len(factor.labels) == 1}
    constants = describe_row([f for f in encode_factors(keys[:1]) if f.name in constant_names], 0)
    caption = f"{_list_labels(selections)} of each method{constants and f' ({constants})'}."
    return Table(
        caption[0].upper() + caption[1:],
        header,
        list(zip(*columns, strict=True)),
        _write_note(selections, with_errors=with_errors),
        column_groups=groups,
        key_column_count=len(shown),
    )


def build_effects_table(study_summary: StudySummary) -> Table | None:
    """Return the main measure's mean over the scenarios at each value of each factor.

    Return None unless at least two factors are fully crossed: a mean would then confound them.
    """
    available = list_measures(study_summary.summary)
    if not (name := next((name for name in ("coverage", "bias") if name in available), None)):
        return None
    selection = select_measure(study_summary, name)
    strata = selection.get_factors("parameter", "level")
    factors = selection.exclude_factors(strata)
    scenario_count = math.prod(len(factor.labels) for factor in factors)
    first_rows, stratum_codes = group_rows(strata, len(selection))
    series_count = len(selection.series)
    if (
        len(factors) < 2
        or not study_summary.truth_factors
        or series_count > _MAX_BRACKETED_COLUMN_COUNT + 2
        or len(selection) != scenario_count * len(first_rows) * series_count
        or any(factor.name in study_summary.method_factors for factor in factors)
    ):
        return None
    values = selection.values[["value"]].assign(variance=selection.values["mcse"] ** 2)
    decimals = 3 if selection.measure.is_proportion else None
    lines = []
    for stratum, first_row in enumerate(first_rows):
        labels = [factor.labels[factor.codes[first_row]] for factor in strata]
        is_member = stratum_codes == stratum
        for factor in factors:
            if len(factor.labels) > _MAX_EFFECT_LEVEL_COUNT:
                continue
            groups = [factor.codes[is_member], selection.series_codes[is_member]]
            means = values[is_member].groupby(groups).mean(skipna=False)
            # Scenarios have independent random streams, so the variances of their means add.
            errors = np.sqrt(means["variance"] * len(factor.labels) / scenario_count)
            cells = [
                format_with_error(*p, decimals) for p in zip(means["value"], errors, strict=True)
            ]
            lines += [
                [*labels, format_name(factor.name), label, *cells[start : start + series_count]]
                for label, start in zip(
                    factor.labels, range(0, len(cells), series_count), strict=True
                )
            ]
    if not lines:
        return None
    keys = [*(factor.name for factor in strata), "factor", "value"]
    return Table(
        f"Mean {selection.measure.label} over the scenarios with each value of a factor"
        f"{selection.describe_constants()}.",
        [*keys, *(series.label for series in selection.series)],
        lines,
        f"{ERRORS_NOTE} They assume that the scenarios were simulated independently.",
        key_column_count=len(keys),
    )


def _select_default_measures(
    study_summary: StudySummary, where: Mapping[str, Any]
) -> list[Selection]:
    available = list_measures(filter_rows(study_summary, where))
    selections: list[Selection] = []
    for name in (name for name in _DEFAULT_MEASURES if name in available):
        selection = select_measure(study_summary, name, where)
        if selections and _estimate_width([*selections, selection]) > _MAX_WIDTH:
            break
        selections.append(selection)
    return selections


def _estimate_width(selections: Sequence[Selection]) -> float:
    """Return the number of characters across the table, if its headings and long labels wrap."""
    key_widths = [
        max([*map(len, format_name(factor.name).split()), min(max(map(len, factor.labels)), 14)])
        for factor in selections[0].factors
    ]
    value_widths = [
        max([5, *map(len, series.label.split())])
        for selection in selections
        for series in selection.series
    ]
    return sum(width + 1.5 for width in (*key_widths, *value_widths))


def _match_rows(keys: pd.DataFrame, line_keys: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and line indices of each pair that is equal in the columns of `keys`."""
    both = pd.concat([keys, line_keys[list(keys)]], ignore_index=True)
    _, codes = group_rows(encode_factors(both), len(both))
    rows, lines = (
        pd.Series(part, name="code").reset_index() for part in np.split(codes, [len(keys)])
    )
    pairs = rows.merge(lines, on="code")
    return pairs["index_x"].to_numpy(), pairs["index_y"].to_numpy()


def _format_cells(selection: Selection, *, with_errors: bool) -> list[str]:
    values, errors = (selection.values[name].to_numpy() for name in ("value", "mcse"))
    decimals = 3 if selection.measure.is_proportion else _choose_decimals(values, errors)
    texts = []
    for value, error in zip(values, errors, strict=True):
        shown = decimals
        if shown and 0 < error < math.inf and not selection.measure.is_proportion:
            shown = min(shown, max(0, 1 - math.floor(math.log10(error))))  # its second digit
        if with_errors:
            texts.append(format_with_error(value, error, shown))
        else:
            is_fixed = shown is not None and not math.isinf(value)
            texts.append(f"{value:z.{shown}f}" if is_fixed else format_number(value))
    marks = [VERDICT_MARKS.get(verdict, "") for verdict in selection.values["verdict"]]
    return list(map(str.__add__, texts, marks, strict=True))


def _choose_decimals(values: np.ndarray, errors: np.ndarray) -> int | None:
    """Return the decimal of the median error's first digit, or None if one scale does not suit."""
    is_random = np.isfinite(values) & np.isfinite(errors) & (errors > 1e-9 * np.abs(values))
    if not is_random.any():
        return None
    decimals = max(0, -math.floor(math.log10(np.median(errors[is_random]))))
    scales = np.fmax(np.abs(values), 3 * errors)[np.isfinite(values)]
    is_suitable = decimals <= 6 and np.all((scales == 0) | (scales >= 10.0**-decimals))
    return decimals if is_suitable and scales.max() < 10.0 ** (7 - decimals) else None


def _write_note(selections: Sequence[Selection], *, with_errors: bool) -> str:
    largest_errors = [
        f"{selection.measure.label} {error:.2g}"
        for selection in selections
        if math.isfinite(error := selection.values["mcse"].max())
        and error > 1e-9 * selection.values["value"].abs().min()  # not a constant, up to rounding
    ]
    sentences = [ERRORS_NOTE] if with_errors else []
    if largest_errors and not with_errors:
        sentences.append(f"Largest Monte Carlo standard errors: {', '.join(largest_errors)}.")
    verdicts = {verdict for selection in selections for verdict in selection.values["verdict"]}
    for mark in dict.fromkeys(VERDICT_MARKS.values()):
        if names := [
            name for name in VERDICT_MARKS if name in verdicts and VERDICT_MARKS[name] == mark
        ]:
            sentences.append(f"{mark}\N{NO-BREAK SPACE}{' or '.join(names).capitalize()}.")
    if verdicts & VERDICT_MARKS.keys():
        sentences.append("The marks are tests of the nominal value, with Holm's correction.")
    return " ".join(sentences)


def _list_labels(selections: Sequence[Selection]) -> str:
    *leading, last = [selection.measure.label for selection in selections]
    return f"{', '.join(leading)} and {last}" if leading else last
