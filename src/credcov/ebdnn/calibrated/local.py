"""Local features: jumps, and windows of an input on which f is rougher than elsewhere.

Each is a block of ramps with its own prior variance. It must raise the evidence by more than a
penalty for the number of positions that it was selected from.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.sparse import csr_array, diags_array, eye_array, vstack

from .blocks import LocalBlock, Window
from .evidence import DECISIVE_LEAD, maximise_gain
from .model import Model
from .scaling import Array
from .scores import AxisScores

# Thresholds on twice the log evidence of a feature, less its penalty.
_TRIAL_THRESHOLD = -2.0  # for refitting with it, which lets the spline become smoother
_SET_THRESHOLD = 2.0  # for the sets; the estimate needs `DECISIVE_LEAD`

_WALK_RAMP_COUNTS = (4, 16)  # for an isolated feature, and for an oscillation
_POSITIONS_PER_WIDTH = 3
_MIN_SUPPORTING_ROW_COUNT = 3.5
_FULL_STRICTNESS_ROW_COUNT, _MAX_LENIENCY = 200, 2
_MAX_PEAK_COUNT = 3
_MAX_PEAK_WIDTH = 0.2  # of the range; the spline represents wider peaks
_MIN_JUMP_SQUARED_Z = 5.0
_HIDDEN_JUMP_DIVISOR = 3  # of the parameters of a spline that may have absorbed jumps
_JUMP_POSITION_COUNT = 96  # about as many as are independent, given the spline
_MAX_ROUND_COUNT, _MAX_CANDIDATE_COUNT, _MAX_FUNCTION_COUNT = 8, 12, 384


def add_local_features(model: Model) -> Model:
    """Search for jumps alone, and then for all features.

    A spline that is rough enough for one jump hides the others, so jumps must be tried together.
    But two can also stand in for the flanks of a peak, which a search without them then finds.
    """
    starts = [_add_jumps(model)]
    if len(list_local_blocks(starts[0])) >= len(list_local_blocks(model)) + 2:
        starts.insert(0, model)
    models = (_search_features(start, _propose_features) for start in starts)
    return max(models, key=compute_penalised_evidence)


def _add_jumps(model: Model) -> Model:
    """Search for jumps: first those that the splines may have absorbed, then any others."""
    return _search_features(_try_blocks(model, _propose_hidden_jumps(model)), _propose_jumps)


def replace_windows_by_jumps(model: Model) -> Model | None:
    """Return `model` with jumps in place of its peaks and random walks, if it has any."""
    blocks = list_local_blocks(model)
    jumps = [block for block in blocks if block.window.is_jump]
    return _add_jumps(_refit_with(model, jumps, None)) if jumps != blocks else None


def _search_features(model: Model, propose_blocks: Callable[..., list[LocalBlock]]) -> Model:
    """Alternate between adding proposed blocks and removing weak ones, while the evidence rises."""
    tried, penalty = {b.window for b in list_local_blocks(model)}, _Penalty.from_model(model)
    for _ in range(_MAX_ROUND_COUNT):
        if sum(map(len, list_local_blocks(model))) >= _MAX_FUNCTION_COUNT:
            break
        added = propose_blocks(model.axis_scores, tried, penalty)
        tried |= {block.window for block in added}
        if (extended := _try_blocks(model, added)) is model:
            break
        model = extended
    return model


def _try_blocks(model: Model, added: list[LocalBlock]) -> Model:
    """Return the better of `model`, and its fit with those of `added` that are not weak."""
    if not added:
        return model
    basis = replace(model.basis, grid_blocks=(*model.basis.grid_blocks, *added))
    extended = remove_weak_features(Model.fit(basis, model.rows, model), known=model)
    return max(model, extended, key=compute_penalised_evidence)


def remove_weak_features(
    model: Model, *, for_mean: bool = False, known: Model | None = None
) -> Model:
    """Remove the features whose net gain, given the others, is too low, the weakest first.

    The mean needs a higher gain than the sets, and a feature that more than a few outliers
    support. If the blocks of `known` remain, it is returned without a fit.
    """
    evidence, kept = model.evidence, list_local_blocks(model)
    if not kept:
        return model
    penalty = _Penalty.from_model(model)
    threshold = DECISIVE_LEAD * compute_leniency(len(model.rows)) if for_mean else _SET_THRESHOLD
    mean, covariance = evidence.posterior.mean, evidence.posterior.covariance
    while kept:
        gains, changes = [], []
        for block in kept:
            columns = model.basis.columns[block]
            own = covariance[columns, columns]
            scores = np.linalg.solve(own, mean[columns])
            gain = mean[columns] @ scores + np.linalg.slogdet(own / evidence.variances[columns])[1]
            gains.append(gain - penalty(block.window))
            changes.append(covariance[:, columns] @ scores)
        index = int(np.argmin(gains))
        if gains[index] >= threshold:
            if not for_mean:
                break
            counts = _count_supporting_rows(model, np.transpose(changes))
            if counts.min() >= _MIN_SUPPORTING_ROW_COUNT:
                # These gains hold the prior fixed, which overstates them: a spline can adapt.
                full = _refit_with(model, kept, known)
                reduced = _refit_with(full, kept[:index] + kept[index + 1 :], known)
                gain = compute_penalised_evidence(full) - compute_penalised_evidence(reduced)
                return full if gain >= threshold else remove_weak_features(reduced, for_mean=True)
            index = int(counts.argmin())
        columns = model.basis.columns[kept.pop(index)]
        regression = np.linalg.solve(covariance[columns, columns], covariance[columns]).T
        mean, covariance = mean - changes[index], covariance - regression @ covariance[columns]
    return _refit_with(model, kept, known)


def _refit_with(model: Model, kept: list[LocalBlock], known: Model | None) -> Model:
    """Return `model` with only the local blocks `kept`, which may be `known` already."""
    blocks = tuple(b for b in model.basis.grid_blocks if b in kept or not isinstance(b, LocalBlock))
    for candidate in (model, known):
        if candidate and candidate.basis.grid_blocks == blocks:
            return candidate
    return Model.fit(replace(model.basis, grid_blocks=blocks), model.rows, model)


def _count_supporting_rows(model: Model, changes: Array) -> Array:
    """Return the effective number of rows whose fit each column of weight `changes` alters."""
    second = fourth = np.zeros(changes.shape[1])
    for values in model.basis.iterate_products(model.rows.scaled, changes):
        squares = values * values
        second, fourth = second + squares.sum(axis=0), fourth + np.sum(squares * squares, axis=0)
    return second**2 / (fourth + 1e-300)


def list_local_blocks(model: Model) -> list[LocalBlock]:
    return [block for block in model.basis.grid_blocks if isinstance(block, LocalBlock)]


@dataclass(frozen=True)
class _Penalty:
    """Twice the log number of effectively independent positions of a window, on all axes."""

    cell_count: int
    multiplicity: float

    @classmethod
    def from_model(cls, model: Model) -> Self:
        grid = model.basis.grid
        return cls(grid.cell_count, len(grid.axes) / compute_leniency(len(model.rows)) ** 2)

    def __call__(self, window: Window) -> float:
        count = _POSITIONS_PER_WIDTH * self.cell_count / window.width
        return 2 * math.log(self.multiplicity * (_JUMP_POSITION_COUNT if window.is_jump else count))


def compute_leniency(row_count: int) -> float:
    """Return the factor by which the sets' tests are relaxed, since few rows can miss a feature."""
    return float(np.clip(_FULL_STRICTNESS_ROW_COUNT / row_count, 1, _MAX_LENIENCY))


def compute_penalised_evidence(model: Model) -> float:
    """Return twice the log evidence, less the penalties of the local features."""
    penalty = _Penalty.from_model(model)
    penalties = (penalty(b.window) for b in list_local_blocks(model))
    return 2 * model.log_evidence - sum(penalties)


def _propose_hidden_jumps(model: Model) -> list[LocalBlock]:
    """Return the jumps that appear if each flexible spline keeps a fraction of its parameters."""
    evidence, axes = model.evidence, set[int]()
    variances = evidence.variances.copy()
    for block in (block for block in model.basis.grid_blocks if block.resize):
        if (count := model.count_parameters(block)) >= 2 * _HIDDEN_JUMP_DIVISOR:
            variances[model.basis.columns[block]][int(count / _HIDDEN_JUMP_DIVISOR) :] *= 1e-8
            axes.add(block.axis)
    if not axes:
        return []
    posterior = evidence.sums.compute_posterior(variances, evidence.noise_variance)
    known, penalty = {b.window for b in list_local_blocks(model)}, _Penalty.from_model(model)
    return [
        block
        for axis_scores in model.compute_axis_scores(posterior)
        if axis_scores.axis in axes
        for block in _select_jumps(axis_scores, penalty)
        if block.window not in known
    ]


def _select_jumps(axis_scores: AxisScores, penalty: _Penalty) -> Iterator[LocalBlock]:
    """Yield jumps by forward selection, each time conditioning all steps on the best."""
    scores, information, explained = axis_scores.steps
    floor, cell_count = 1e-6 * information.max(), axis_scores.cell_count
    for _ in range(_MAX_CANDIDATE_COUNT // 2):
        cell = int(np.argmax((scores**2 / information).astype(np.float32)))
        window, height = Window(axis_scores.axis, cell, 1, 1), scores[cell] / information[cell]
        if height * scores[cell] < penalty(window):
            break
        yield _create_block(window, height**2, cell_count)
        products = np.cumsum(axis_scores.gram @ (np.arange(cell_count + 1) <= cell))[:-1]
        covariances = products - explained @ explained[cell]
        column = covariances / np.sqrt(information[cell])
        scores, explained = scores - height * covariances, np.column_stack([explained, column])
        information = np.maximum(information - column**2, floor)


def _create_block(window: Window, variance: float, cell_count: int) -> LocalBlock:
    values = window.tabulate(cell_count)
    spectrum = np.full(values.shape[1], math.log(variance))
    return LocalBlock(spectrum=spectrum, axis=window.axis, values=values, window=window)


def _propose_jumps(
    axes: list[AxisScores], tried: set[Window], penalty: _Penalty
) -> list[LocalBlock]:
    """Return the most significant jumps, with no test of their own gain."""
    jumps = sorted(
        jump for scores in axes for jump in _screen_jumps(scores) if jump[1] not in tried
    )
    return [
        _create_block(window, height**2, axes[0].cell_count)
        for _, window, height in jumps[:_MAX_CANDIDATE_COUNT]
    ]


def _propose_features(
    axes: list[AxisScores], tried: set[Window], penalty: _Penalty
) -> list[LocalBlock]:
    """Return the jumps, peaks and random walks whose net gains exceed `_TRIAL_THRESHOLD`."""
    blocks = []
    for scores in axes:
        windows = [window for _, window, _ in _screen_jumps(scores)] + _screen_windows(
            scores, penalty
        )
        blocks += _select_blocks([w for w in windows if w not in tried], scores, penalty)
    return blocks


def _compute_squared_z(scores: Array, information: Array, explained: Array) -> Array:
    remainder = information - np.vecdot(explained, explained)
    is_informative = remainder > 1e-9 * np.abs(information).max()
    return np.divide(scores**2, remainder, out=np.zeros(len(scores)), where=is_informative)


def _screen_jumps(axis_scores: AxisScores) -> list[tuple[float, Window, float]]:
    """Return −z², the jump and its height at each local maximum of |z|, the largest first."""
    axis, (scores, information, _) = axis_scores.axis, axis_scores.steps
    # Cells without data tie, and rounding must not decide between them.
    squares = (scores**2 / information).astype(np.float32)
    is_peak = squares == maximum_filter1d(squares, len(squares) // 32 + 3)
    is_peak[1:] &= squares[1:] != squares[:-1]
    cells = np.flatnonzero(is_peak & (squares > _MIN_JUMP_SQUARED_Z)).tolist()
    jumps = ((-squares[k], Window(axis, k, 1, 1), scores[k] / information[k]) for k in cells)
    return sorted(jumps)[:_MAX_CANDIDATE_COUNT]


def _screen_windows(scores: AxisScores, penalty: _Penalty) -> list[Window]:
    """Return the peaks and random walks with the largest gains, judged by dyadic hats alone."""
    cell_count, hats = scores.cell_count, _create_dyadic_hats(scores.cell_count)
    information = (hats @ scores.gram).multiply(hats).sum(axis=1)
    squares = _compute_squared_z(hats @ scores.scores, information, hats @ scores.explained)
    peaks, walks = list[tuple[float, Window]](), list[tuple[float, Window]]()
    for level in range(cell_count.bit_length() - 3):
        width, count = 1 << level, cell_count >> level
        totals, squares = np.append(0, squares[: count + 1].cumsum()), squares[count + 1 :]
        for ramp_count in (2, *(k for k in _WALK_RAMP_COUNTS if k < count)):
            hat_count = 1 if ramp_count == 2 else ramp_count + 1
            knots = np.arange(0, count + 2 - hat_count, max(ramp_count // 4, 1))
            ratios = (totals[knots + hat_count] - totals[knots]) / hat_count
            gains = hat_count * (ratios - 1 - np.log(np.maximum(ratios, 1)))
            gains -= penalty(Window(0, 0, width, ramp_count))
            # A peak can lie between two hats, which then understate its gain.
            for index in np.flatnonzero(gains > _TRIAL_THRESHOLD - 2 * (hat_count == 1)).tolist():
                start = (int(knots[index]) - (hat_count == 1)) * width
                candidate = -round(gains[index], 4), Window(scores.axis, start, width, ramp_count)
                (peaks if hat_count == 1 else walks).append(candidate)
    varied = (window for _, peak in sorted(peaks)[:_MAX_PEAK_COUNT] for window in _vary_peak(peak))
    return [
        *(window for _, window in sorted(walks)[: _MAX_CANDIDATE_COUNT // 2]),
        *(window for window in varied if window.width <= _MAX_PEAK_WIDTH * cell_count),
    ]


def _vary_peak(peak: Window) -> Iterator[Window]:
    """Yield peaks with positions and widths between those of the dyadic hats around `peak`."""
    for width in (peak.ramp_width, peak.ramp_width * 3 // 4 or 1):
        for shift in np.linspace(0.5, 1.5, 5) * peak.ramp_width:
            yield peak._replace(start=peak.start + round(shift) - width, ramp_width=width)


@cache
def _create_dyadic_hats(cell_count: int) -> csr_array:
    """Return a row for each hat function with knots 1, 2, 4, ... cells apart, at all knots."""
    levels: list[csr_array] = [eye_array(cell_count + 1, format="csr")]
    while (count := levels[-1].shape[0]) > 9:
        smoothing = diags_array([0.5, 1, 0.5], offsets=[-1, 0, 1], shape=(count, count))
        levels.append(csr_array(smoothing)[::2] @ levels[-1])
    return vstack(levels, format="csr")


def _select_blocks(
    windows: list[Window], axis_scores: AxisScores, penalty: _Penalty
) -> list[LocalBlock]:
    """Select among `windows` greedily, each time conditioning the others on the best."""
    if not windows:
        return []
    cell_count = axis_scores.cell_count
    values = {window: window.tabulate(cell_count) for window in windows}
    information, scores = axis_scores.project(np.hstack(list(values.values())))
    stops = np.cumsum([table.shape[1] for table in values.values()])
    remaining = dict(zip(values, map(slice, [0, *stops], stops), strict=True))
    blocks = []
    while remaining:
        variances, gains = {}, {}
        for window, columns in remaining.items():
            variances[window], gain = maximise_gain(information[columns, columns], scores[columns])
            gains[window] = round(gain - penalty(window), 4)
        best = max(gains, key=gains.__getitem__)
        if gains[best] < _TRIAL_THRESHOLD or variances[best] < 1e-15:
            break
        blocks.append(_create_block(best, variances[best], cell_count))
        columns = remaining.pop(best)
        remaining = {w: remaining[w] for w in remaining if gains[w] >= _TRIAL_THRESHOLD}
        precision = information[columns, columns] + np.eye(len(blocks[-1])) / variances[best]
        regression = np.linalg.solve(precision, information[columns]).T
        scores = scores - regression @ scores[columns]
        information = information - regression @ information[columns]
    return blocks
