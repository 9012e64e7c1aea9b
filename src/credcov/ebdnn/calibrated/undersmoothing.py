"""Undersmoothing: the posterior under the roughest prior that the data do not reject.

A prior selected for accuracy smooths away what the data barely resolve, and its posterior
omits that bias. A further rough component includes it: variances ∝ frequency⁻³ in each block, and
a Brownian motion around each local feature.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import chdtri

from ..posterior import Posterior
from .basis import Basis
from .blocks import GridBlock, Role, Window, compute_spline_frequencies, tabulate_ramps
from .evidence import PROFILE_DROP, VarianceProfile
from .local import compute_leniency, list_local_blocks
from .model import Model
from .scaling import Array
from .scores import AxisScores

# The fall in twice the log evidence at the one-sided 95% limit of the roughness in a window.
_LOCAL_DROP = float(chdtri(1, 0.1))
# Moving a jump until its squared z-score is this large fits better with probability below 1%.
_POSITION_SQUARED_Z = 40.0
_MAX_RAMP_COUNT, _MAX_PROFILE_RAMP_COUNT = 512, 64


@dataclass(frozen=True, eq=False)
class FunctionPosterior:
    """A law of f: `basis` with the weights `posterior`, and corrections on the grid's knots.

    `unresolved_variance` is that of the prior's part beyond the basis. `jump_offsets` has two
    columns: how much lower and higher f would be if its jumps were at other plausible positions.
    `df` is the number of degrees of freedom of the estimated noise variance.
    """

    basis: Basis
    posterior: Posterior
    unresolved_variance: Array
    jump_offsets: Array
    df: float

    @classmethod
    def from_weights(cls, basis: Basis, posterior: Posterior, df: float) -> Self:
        count = basis.grid.knot_count
        return cls(basis, posterior, np.zeros(count), np.zeros((count, 2)), df)

    def evaluate_corrections(self, scaled: Array) -> tuple[Array, Array]:
        """Return the unresolved variance and the jump offsets at each row of `scaled`."""
        hats = self.basis.grid.evaluate_hats(scaled)
        return hats @ self.unresolved_variance, hats @ self.jump_offsets


def undersmooth(model: Model, df: float) -> FunctionPosterior:
    """Return the posterior with each component's roughness at its upper confidence limit."""
    basis, grid, evidence = model.basis, model.basis.grid, model.evidence
    variances = {block: evidence.variances[columns] for block, columns in basis.columns.items()}
    unresolved, offsets = np.zeros(grid.knot_count), np.zeros((grid.knot_count, 2))
    leniency = compute_leniency(len(model.rows))
    components = [block for block in basis.blocks if block.resize or block.role is Role.PRETRAINED]
    for block in components:
        sd = compute_spline_frequencies(len(block)) ** -1.5
        information, block_scores = model.compute_scores(basis.columns[block])
        profile = VarianceProfile.from_scores(information * np.outer(sd, sd), block_scores * sd)
        intensity = profile.find_upper_limit(PROFILE_DROP * leniency / np.sqrt(len(components)))
        variances[block] = variances[block] + intensity * sd**2
        if isinstance(block, GridBlock):
            unresolved[grid.get_knots(block.axis)] += intensity / (
                2 * np.pi**3 * (len(block) + 1) ** 2
            )

    for scores in model.axis_scores if list_local_blocks(model) else ():
        knots = grid.get_knots(scores.axis)
        intensities, offsets[knots] = _bound_local_features(model, scores, _LOCAL_DROP * leniency)
        if intensities.any():
            block, bridge_variances = _discretise_brownian_motion(scores, intensities)
            variances[block] = np.exp(block.spectrum)
            unresolved[knots] += bridge_variances

    rough = Basis.from_blocks(grid, variances)
    sums = evidence.sums if rough.blocks == basis.blocks else model.rows.compute_sums(rough)
    prior_variances = np.concatenate([variances[block] for block in rough.blocks])
    posterior = sums.compute_posterior(prior_variances, evidence.noise_variance)
    return FunctionPosterior(rough, posterior, unresolved, offsets, df)


def _bound_local_features(model: Model, scores: AxisScores, drop: float) -> tuple[Array, Array]:
    """Return the upper limit of the Brownian intensity in each cell, and the jump offsets."""
    evidence, cell_count = model.evidence, scores.cell_count
    intensities, offsets = np.zeros(cell_count), np.zeros((cell_count + 1, 2))
    for block in (block for block in list_local_blocks(model) if block.axis == scores.axis):
        window, columns = block.window, model.basis.columns[block]
        if window.is_jump:
            height = evidence.posterior.mean[columns].item()
            start, stop = _extend_window(window, scores.gram, height**2)
            offsets[start + 1 : window.start + 1, int(height > 0)] += abs(height)
            offsets[window.start + 1 : stop, int(height < 0)] += abs(height)
            # Only a jump below the noise level may stand for a steep slope or a cusp.
            if abs(height) > np.median(model.noise_sd):
                continue
        else:
            squared_height = 4 * window.ramp_count * evidence.variances[columns.start]
            start, stop = _extend_window(window, scores.gram, squared_height)
        start, stop = max(start, 0), min(stop, cell_count)
        width = max(window.ramp_width // 2, math.ceil((stop - start) / _MAX_PROFILE_RAMP_COUNT))
        starts = np.arange(start, stop, width)
        ramps = tabulate_ramps(cell_count, starts, starts + width)
        limit = VarianceProfile.from_scores(*scores.project(ramps)).find_upper_limit(drop) / width
        intensities[start:stop] = np.maximum(intensities[start:stop], limit)
    return intensities, offsets


def _extend_window(window: Window, gram: csr_array, squared_height: float) -> tuple[int, int]:
    """Return the knots beyond which the data exclude a shift of f by √`squared_height`.

    The window grows by at least its width on each side, or by two cells for a jump.
    """
    cell_count = gram.shape[0] - 1
    start, stop = max(window.start, 0), min(window.start + window.width, cell_count)
    limits = []
    for knots in (np.arange(start, -1, -1), np.arange(stop, cell_count + 1)):
        ordered = gram[knots][:, knots].tocoo()
        # Entry k is the information on a shift at the first k + 1 of these knots.
        information = np.bincount(np.maximum(*ordered.coords), ordered.data, len(knots)).cumsum()
        is_excluded = np.append(information * squared_height >= _POSITION_SQUARED_Z, True)
        limits.append(max(int(is_excluded.argmax()) + 1, window.width, 2))
    return max(start - limits[0], -window.is_jump), min(stop + limits[1], cell_count + 1)


def _discretise_brownian_motion(scores: AxisScores, intensities: Array) -> tuple[GridBlock, Array]:
    """Return ramps for increments with variance `intensities` per cell, and what they omit.

    An interval is halved while the data in it would resolve its increment.
    """
    cell_count = len(intensities)
    variance, precision = np.append(0, intensities.cumsum()), scores.gram.diagonal().cumsum()
    edges: NDArray[np.intp] = np.array([0, cell_count])
    while True:
        widths, increments = np.diff(edges), np.diff(variance[edges])
        is_split = (increments * np.diff(precision[edges]) > 1) & (widths > 1)
        if not is_split.any() or np.count_nonzero(increments) + is_split.sum() > _MAX_RAMP_COUNT:
            break
        edges = np.union1d(edges, (edges[:-1] + widths // 2)[is_split])
    used = increments > 0
    block = GridBlock(
        role=Role.LOCAL,
        spectrum=np.log(increments[used]),
        axis=scores.axis,
        values=tabulate_ramps(cell_count, edges[:-1][used], edges[1:][used]),
    )
    bridge_variances = np.pad(np.repeat(increments / 6, widths), 1)
    return block, np.maximum(bridge_variances[:-1], bridge_variances[1:])
