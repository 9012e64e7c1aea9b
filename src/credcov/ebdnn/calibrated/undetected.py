"""Limits for f if it has one more jump or cusp than a model, anywhere along an input.

A jump that is too small to detect still biases a smooth fit by half its height on either side, and
a smooth fit rounds off a cusp.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import fdtri

from .local import list_local_blocks
from .model import Model
from .scaling import Array
from .scores import AxisScores

_MAX_SEGMENT_COUNT = 256  # along all inputs together
_CUSP_RADIUS = 1 / 16  # of the range
_MIN_SQUARED_Z = 2.0  # Akaike's criterion for one more parameter
_HEIGHT_PRIOR_SD = 10.0  # in noise sds; it matters only where no row informs the height


class _Candidates(NamedTuple):
    """Further functions z, each with a row of `values` on a line; see `AxisScores.steps`."""

    values: Array
    scores: Array
    information: Array
    explained: Array


@dataclass(frozen=True, eq=False)
class UndetectedFeatures:
    """The posteriors of f at `points`, a line along input `axis`, each with one further feature.

    `means` and `sd` have a row for each feature that improves the fit, and a column for each point.
    """

    axis: int
    points: Array
    means: Array
    sd: Array
    parameter_count: int  # over which the limits are simultaneous

    @classmethod
    def from_scores(cls, model: Model, axis_scores: AxisScores, origin: Array) -> Self:
        """Try jumps and cusps on the line through `origin`."""
        limit = 2 * _MAX_SEGMENT_COUNT >> len(model.basis.grid.axes).bit_length()
        count = min(axis_scores.cell_count, max(limit, 16))
        points = np.tile(origin, (count + 1, 1))
        points[:, axis_scores.axis] = np.linspace(0, 1, count + 1)
        design, posterior = model.basis.evaluate(points), model.evidence.posterior
        mean, root = design @ posterior.mean, design @ posterior.root

        kinds = _list_jumps(axis_scores, count), _list_cusps(axis_scores, mean)
        values, scores, information, explained = map(np.concatenate, zip(*kinds, strict=True))
        precision = information + 1 / (_HEIGHT_PRIOR_SD**2 * model.evidence.noise_variance)
        kept = scores**2 > _MIN_SQUARED_Z * precision
        remainders = values[kept] - explained[kept] @ root.T  # what the model would not fit
        means = mean + (scores / precision)[kept, None] * remainders
        sd = np.sqrt(np.vecdot(root, root) + remainders**2 / precision[kept, None])
        # The feature's position, f on its two sides, and the position of each detected jump.
        parameter_count = 3 + sum(block.window.is_jump for block in list_local_blocks(model))
        return cls(axis_scores.axis, points, means, sd, parameter_count)

    def compute_excess(self, band: Array, level: float, df: float) -> Array:
        """Return how far Scheffé's limits at `level` lie below and above `band` at `points`."""
        multiplier = np.sqrt(self.parameter_count * fdtri(self.parameter_count, df, level))
        distances = np.array([band[0] - self.means, self.means - band[1]])
        return np.max(distances + multiplier * self.sd, axis=1, initial=0)


def _list_jumps(axis_scores: AxisScores, segment_count: int) -> _Candidates:
    """Return the step with the largest z-score in each of `segment_count` equal segments."""
    scores, information, explained = axis_scores.steps
    # Cells without data tie, and rounding must not decide between them.
    squared_z = (scores**2 / information).astype(np.float32).reshape(segment_count, -1)
    cells = np.arange(0, len(scores), squared_z.shape[1]) + squared_z.argmax(axis=1)
    values = np.tri(segment_count, segment_count + 1)
    return _Candidates(values, scores[cells], information[cells], explained[cells])


def _list_cusps(axis_scores: AxisScores, mean: Array) -> _Candidates:
    """Return cusps near the extrema of `mean`, which holds the fit at equally spaced points."""
    line, centres = np.linspace(0, 1, len(mean)), np.arange(0, 1, _CUSP_RADIUS / 4)
    rises = np.diff(np.interp(centres + _CUSP_RADIUS * np.c_[-1:2], line, mean), axis=0)
    centres = centres[rises[0] * rises[1] < 0]

    def evaluate_cusps(x: Array) -> Array:
        return np.maximum(1 - np.abs(x - centres[:, None]) / _CUSP_RADIUS, 0) ** 2

    values = evaluate_cusps(np.linspace(0, 1, axis_scores.cell_count + 1))
    information, scores = axis_scores.project(values.T)
    explained = values @ axis_scores.explained
    return _Candidates(evaluate_cusps(line), scores, np.maximum(np.diag(information), 0), explained)
