"""Scoring of posterior draws: `retain_draws` reduces a fit, and `score_draws` scores the result.

The elements of all parameters are the rows of one matrix, so the cost of a fit in NumPy calls
does not grow with the number of parameters.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from credcov.core.draws import Draws
from credcov.core.sets import Interval, Scalar
from credcov.simulation.diagnostics import (
    MIN_CHAIN_LENGTH,
    compute_diagnostics,
    detect_autocorrelation,
)

INTERVAL_SET_NAME = "equal_tailed"
TEST_QUANTITY_SET_NAME = "test_quantity"
MAX_R_HAT = 1.01
ESS_MARGIN = 20  # a chain that has not mixed at all can still have an estimated ESS this large
# Order statistics retained per element: as many as the fit's budget allows, within these limits.
MIN_ORDER_STATISTIC_COUNT, MAX_ORDER_STATISTIC_COUNT = 100, 1000
ORDER_STATISTIC_BUDGET = 50_000
_BARE = ""  # the parameter name of a true value that is not a dict

type TestQuantities = Callable[[Any, Any], Mapping[str, Any]]


class PosteriorRow(NamedTuple):
    """The scores of one parameter, with an interval per level, or of one test quantity."""

    parameter: str
    set_name: str
    true_value: float | np.ndarray
    intervals: list[Interval] | None
    outputs: dict[str, Any]


@dataclass(frozen=True)
class RetainedDraws:
    """The part of a fit that scoring needs. Arrays have one row per element.

    Attributes
    ----------
    shapes, dtypes
        Those of one draw of each parameter, in the order of the rows.
    draw_count
        The number of draws in the fit, over all chains.
    order_statistics
        The sorted draws at the indices of `_select_order_statistics`.
    thinned
        At most `max_rank` equally spaced joint draws.
    strides
        The step through `thinned` at which an element's draws are nearly independent.
    diagnostics
        R-hat and effective sample sizes by output name; empty if the fit has no chain axis.
    fit_outputs
        The outputs that all parameters share.
    test_quantities
        The fit's own test quantities: at the true value, and then at each draw of `thinned`.
    """

    shapes: dict[str, tuple[int, ...]]
    dtypes: dict[str, np.dtype]
    draw_count: int
    max_rank: int
    mean: np.ndarray
    sd: np.ndarray
    order_statistics: np.ndarray
    thinned: np.ndarray
    strides: np.ndarray
    diagnostics: dict[str, np.ndarray]
    fit_outputs: dict[str, Scalar]
    test_quantities: dict[str, np.ndarray]


def is_posterior(value: Any) -> bool:
    """Return whether `value` is a `Draws` or an ArviZ `DataTree`."""
    return isinstance(value, Draws) or type(value).__name__ == "DataTree"


def retain_draws(value: Any, true_value: Any, name: str | None = None) -> RetainedDraws:
    """Reduce a fit to at most `MAX_ORDER_STATISTIC_COUNT + max_rank + 6` numbers per element.

    `name` is the parameter under which the method returned `value`, if any. Raise `ValueError`
    if the names or shapes of the draws do not match `true_value`, or a draw is not finite.
    """
    draws = value if isinstance(value, Draws) else _convert_data_tree(value)
    arrays = _match_names(draws.values, true_value, name)
    true_arrays = _get_true_arrays(true_value, arrays)
    sample_shape = _validate_draws(arrays, true_arrays)
    draw_count = math.prod(sample_shape)
    arrays = {key: arrays[key].reshape(draw_count, *true_arrays[key].shape) for key in arrays}
    elements = np.concatenate([array.reshape(draw_count, -1).T for array in arrays.values()])
    elements = np.ascontiguousarray(elements, dtype=float)

    ess, diagnostics = _diagnose_draws(elements, sample_shape)
    fit_outputs = dict(draws.extras)
    if draws.divergences is not None:
        fit_outputs["divergences"] = draws.divergences
    if diagnostics or draws.divergences is not None:
        has_high_r_hat = bool(diagnostics) and np.any(diagnostics["r_hat"] > MAX_R_HAT)
        fit_outputs["flagged"] = int(bool(draws.divergences or has_high_r_hat))

    thinned_count = min(draws.max_rank, draw_count)
    indices = np.arange(1, thinned_count + 1) * draw_count // thinned_count - 1
    test_quantities = {}
    if draws.test_quantities:
        stacked = {
            key: np.concatenate([true_arrays[key][None], array[indices]])
            for key, array in arrays.items()
        }
        if not isinstance(draws.values, dict):
            results = draws.test_quantities(*stacked.values())
        elif _BARE in stacked:
            results = draws.test_quantities(dict.fromkeys(draws.values, stacked[_BARE]))
        else:
            results = draws.test_quantities(stacked)
        test_quantities = {key: np.asarray(result, float) for key, result in results.items()}

    order_statistics = np.sort(elements)[:, _select_order_statistics(draw_count, len(elements))]
    is_constant = order_statistics[:, 0] == order_statistics[:, -1]
    return RetainedDraws(
        shapes={key: array.shape for key, array in true_arrays.items()},
        dtypes={key: np.result_type(array, np.int64) for key, array in arrays.items()},
        draw_count=draw_count,
        max_rank=draws.max_rank,
        mean=np.where(is_constant, elements[:, 0], elements.mean(axis=1)),
        sd=np.where(is_constant, 0.0, elements.std(axis=1, ddof=1)),
        order_statistics=order_statistics,
        thinned=elements[:, indices],
        strides=np.ceil(_compute_lags(ess, draw_count) * thinned_count / draw_count).astype(int),
        diagnostics=diagnostics,
        fit_outputs=fit_outputs,
        test_quantities=test_quantities,
    )


def score_draws(
    retained: RetainedDraws,
    true_value: Any,
    data: Any,
    levels: Sequence[float],
    rng: np.random.Generator,
    test_quantities: TestQuantities | None = None,
) -> Iterator[PosteriorRow]:
    """Yield a row for each parameter and then for each test quantity. `rng` breaks ties."""
    true_arrays = _get_true_arrays(true_value, retained.shapes)
    true_elements = np.concatenate([array.ravel() for array in true_arrays.values()], dtype=float)
    tail_probabilities = (1 - np.asarray(levels, dtype=float)) / 2
    lower = _compute_quantiles(retained, tail_probabilities)
    upper = _compute_quantiles(retained, 1 - tail_probabilities)
    outputs = {
        **_rank_true_values(true_elements, retained.thinned, retained.strides, retained, rng),
        "z_score": (retained.mean - true_elements) / np.where(retained.sd, retained.sd, np.nan),
        "covering_level": _compute_covering_level(retained, true_elements),
        **retained.diagnostics,
    }
    for name, rows, shape in _locate_parameters(retained):
        mean, sd = _reshape(retained.mean[rows], shape), _reshape(retained.sd[rows], shape)
        intervals = [
            Interval(_reshape(low, shape), _reshape(high, shape), estimate=mean, se=sd)
            for low, high in zip(lower[rows].T, upper[rows].T, strict=True)
        ]
        own_outputs = {key: _reshape(column[rows], shape) for key, column in outputs.items()}
        yield PosteriorRow(
            name,
            INTERVAL_SET_NAME,
            _reshape(true_elements[rows], shape),
            intervals,
            retained.fit_outputs | own_outputs,
        )

    quantities = retained.test_quantities
    if test_quantities:
        quantities = quantities | _evaluate_at_draws(test_quantities, retained, true_value, data)
    for name, values in quantities.items():
        yield _score_test_quantity(name, values, retained, rng)


def _convert_data_tree(tree: Any) -> Draws:
    if "posterior" not in tree.children:
        raise ValueError(f"the DataTree has no group 'posterior'; it has {list(tree.children)}")
    values = {
        name: variable.transpose("chain", "draw", ...).values
        for name, variable in tree["posterior"].data_vars.items()
    }
    statistics = tree.children.get("sample_stats", {})
    return Draws(values, statistics["diverging"].values if "diverging" in statistics else None)


def _match_names(
    values: np.ndarray | dict[str, np.ndarray], true_value: Any, name: str | None
) -> dict[str, np.ndarray]:
    """Return the draws of the parameters that have a true value, in the true value's order."""
    arrays = values if isinstance(values, dict) else {name or _BARE: values}
    if not isinstance(true_value, Mapping):
        if len(arrays) != 1:
            raise ValueError(
                f"the draws have the parameters {list(arrays)}, but the true value is not a dict"
            )
        return {_BARE: next(iter(arrays.values()))}
    if _BARE in arrays:
        raise ValueError(
            f"the draws are a bare array, but the true value has the parameters {list(true_value)}"
        )
    matched = {key: arrays[key] for key in true_value if key in arrays}
    # Either side may have further parameters. If both do, one name is probably misspelt.
    if not matched or len(matched) < min(len(arrays), len(true_value)):
        raise ValueError(
            f"the draws have the parameters {list(arrays)}, but the true value has "
            f"{list(true_value)}; one list must contain the other"
        )
    return matched


def _get_true_arrays(true_value: Any, names: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {name: np.asarray(true_value[name] if name else true_value) for name in names}


def _validate_draws(
    arrays: dict[str, np.ndarray], true_arrays: dict[str, np.ndarray]
) -> tuple[int, ...]:
    """Return the (draws,) or (chains, draws) that all `arrays` share, or raise `ValueError`."""
    sample_shapes = {}
    for name, array in arrays.items():
        subject = f"the draws of {name!r}" if name else "the draws"
        true_array = true_arrays[name]
        axis_count = array.ndim - true_array.ndim
        shape = sample_shapes[name] = array.shape[:axis_count]
        if axis_count not in (1, 2) or array.shape[axis_count:] != true_array.shape:
            raise ValueError(
                f"{subject} have shape {array.shape} and the true value {true_array.shape}; "
                "expected (draws, ...) or (chains, draws, ...)"
            )
        if shape[-1] < max(MIN_CHAIN_LENGTH, shape[0]) or array.size == 0:
            raise ValueError(
                f"{subject} have shape {array.shape} and the true value {true_array.shape}, which "
                f"gives {shape[-1]} draws per chain; expected at least {MIN_CHAIN_LENGTH}, and no "
                "fewer than there are chains"
            )
        if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise ValueError(f"{subject} must be finite numbers")
        if true_array.dtype.kind not in "biuf" or not np.isfinite(true_array).all():
            raise ValueError(f"the true value for {subject} must be finite; got {true_array}")
    if len(set(sample_shapes.values())) > 1:
        raise ValueError(f"the parameters have different numbers of draws: {sample_shapes}")
    return shape


def _diagnose_draws(
    elements: np.ndarray, sample_shape: tuple[int, ...]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return each element's effective sample size for thinning, and the diagnostics to report."""
    if len(sample_shape) == 2:
        diagnostics = compute_diagnostics(elements.reshape(-1, *sample_shape))
        return np.minimum(diagnostics.ess_bulk, diagnostics.ess_tail), diagnostics._asdict()
    # Draws without a chain axis are either independent or a flattened chain.
    ess = np.full(len(elements), np.inf)
    if (is_chain := detect_autocorrelation(elements)).any():
        ess[is_chain], _ = _diagnose_draws(elements[is_chain], (1, *sample_shape))
    return ess, {}


def _compute_lags(ess: np.ndarray, draw_count: int) -> np.ndarray:
    """Return the lag at which each element's draws are nearly independent.

    Draws one autocorrelation time apart still have a correlation of about exp(-2), which the rank
    test detects in a large study. At twice that lag it is about exp(-4).
    """
    autocorrelation_times = draw_count / np.maximum(ess - ESS_MARGIN, 1)
    return np.floor(2 * autocorrelation_times - 1).clip(1, draw_count)


@lru_cache(maxsize=16)
def _select_order_statistics(draw_count: int, element_count: int) -> np.ndarray:
    """Return the indices of the sorted draws to retain: all, or a grid dense in the tails."""
    count = ORDER_STATISTIC_BUDGET // element_count
    count = min(max(count, MIN_ORDER_STATISTIC_COUNT), MAX_ORDER_STATISTIC_COUNT)
    if draw_count <= count:
        return np.arange(draw_count)
    grid = np.sin(np.linspace(0, np.pi / 2, count)) ** 2
    return np.arange(count) + np.rint(grid * (draw_count - count)).astype(int)


def _get_probabilities(retained: RetainedDraws) -> np.ndarray:
    """Return the expected posterior probability below each retained order statistic."""
    indices = _select_order_statistics(retained.draw_count, len(retained.mean))
    return (indices + 1) / (retained.draw_count + 1)


def _compute_quantiles(retained: RetainedDraws, probabilities: np.ndarray) -> np.ndarray:
    """Return quantiles of type 6, whose intervals have the nominal expected posterior mass."""
    grid = _get_probabilities(retained)
    positions = np.interp(probabilities, grid, np.arange(len(grid)))
    indices = positions.astype(int)
    left = retained.order_statistics[:, indices]
    right = retained.order_statistics[:, np.minimum(indices + 1, len(grid) - 1)]
    return left + (positions - indices) * (right - left)


def _compute_covering_level(retained: RetainedDraws, true_elements: np.ndarray) -> np.ndarray:
    """Return the lowest level whose interval contains the true value, or 1 if none does."""
    grid = _get_probabilities(retained)
    # Reflect the elements whose true value is in the upper half, so that one tail remains.
    statistics = retained.order_statistics - true_elements[:, None]
    is_upper = _compute_quantiles(retained, np.array([0.5]))[:, 0] < true_elements
    statistics[is_upper] = -statistics[is_upper, ::-1]
    counts = np.count_nonzero(statistics <= 0, axis=1)
    rows, indices = np.arange(len(counts)), counts.clip(1, len(grid) - 1)
    left, right = statistics[rows, indices - 1], statistics[rows, indices]
    fractions = np.divide(left, left - right, out=np.ones(len(rows)), where=left < right)
    tail_probabilities = np.interp(indices - 1 + fractions, np.arange(len(grid)), grid)
    return np.where(counts == 0, 1.0, np.maximum(0.0, 1 - 2 * tail_probabilities))


def _rank_true_values(
    true_elements: np.ndarray,
    thinned: np.ndarray,
    strides: np.ndarray,
    retained: RetainedDraws,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """Rank each true value among every `strides`-th draw of `thinned`, from 0 to `max_rank`.

    One uniform variate breaks ties and, with fewer than `max_rank` draws, spreads the rank over
    the full range. Both keep a uniform rank uniform.
    """
    is_used = np.arange(thinned.shape[1])[::-1] % strides[:, None] == 0
    used_count = is_used.sum(axis=1)
    below_count = np.sum(is_used & (thinned < true_elements[:, None]), axis=1)
    tie_count = np.sum(is_used & (thinned == true_elements[:, None]), axis=1)
    positions = below_count + rng.random(len(thinned)) * (tie_count + 1)
    ranks = (positions * ((retained.max_rank + 1) / (used_count + 1))).astype(int)
    return {
        "rank": np.minimum(ranks, retained.max_rank),
        "max_rank": np.full(len(ranks), retained.max_rank),
        "thinned_draws": used_count,
    }


def _evaluate_at_draws(
    test_quantities: TestQuantities, retained: RetainedDraws, true_value: Any, data: Any
) -> dict[str, np.ndarray]:
    """Return each test quantity at the true value and then at each thinned draw."""
    arrays = {
        name: retained.thinned[rows].T.reshape(-1, *shape).astype(retained.dtypes[name], order="C")
        for name, rows, shape in _locate_parameters(retained)
    }
    if _BARE in arrays:
        points = [true_value, *arrays[_BARE]]
    else:
        points = [{name: true_value[name] for name in arrays}]
        points += [dict(zip(arrays, x, strict=True)) for x in zip(*arrays.values(), strict=True)]
    results = [test_quantities(point, data) for point in points]
    if not isinstance(results[0], Mapping):
        raise TypeError(
            f"test_quantities must return a dict of numbers; got {type(results[0]).__name__}"
        )
    return {name: np.array([result[name] for result in results], float) for name in results[0]}


def _score_test_quantity(
    name: str, values: np.ndarray, retained: RetainedDraws, rng: np.random.Generator
) -> PosteriorRow:
    point_count = retained.thinned.shape[1] + 1
    if name in retained.shapes:
        raise ValueError(f"the test quantity {name!r} has the name of a parameter")
    if values.shape[:1] != (point_count,):
        raise ValueError(
            f"the test quantity {name!r} has shape {values.shape}; expected ({point_count}, ...)"
        )
    if np.isnan(values).any():
        raise ValueError(f"the test quantity {name!r} is NaN at the true value or at a draw")
    shape, elements = values.shape[1:], values.reshape(point_count, -1).T
    strides = np.full(len(elements), retained.strides.max())
    outputs = _rank_true_values(elements[:, 0], elements[:, 1:], strides, retained, rng)
    return PosteriorRow(
        name,
        TEST_QUANTITY_SET_NAME,
        _reshape(elements[:, 0], shape),
        None,
        {key: _reshape(column, shape) for key, column in outputs.items()},
    )


def _locate_parameters(retained: RetainedDraws) -> Iterator[tuple[str, slice, tuple[int, ...]]]:
    """Yield each parameter's name, rows and shape."""
    start = 0
    for name, shape in retained.shapes.items():
        stop = start + math.prod(shape)
        yield name, slice(start, stop), shape
        start = stop


def _reshape(elements: np.ndarray, shape: tuple[int, ...]) -> Any:
    return elements.reshape(shape) if shape else elements.item()
