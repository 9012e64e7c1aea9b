"""A basis fitted to rows, with the prior that the evidence selects."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from ..posterior import Posterior
from .basis import Basis, iterate_chunks
from .blocks import Block
from .evidence import Evidence, maximise_evidence
from .priors import Prior
from .rows import Rows
from .scaling import Array
from .scores import AxisScores

_MAX_GROWN_COUNT = 640  # functions, besides three for each block, beyond which no block grows
_FUNCTIONS_PER_PARAMETER = 3
_MAX_RESIDUAL = 3.5  # in noise sds, so that one outlier is not a feature


@dataclass(frozen=True, eq=False)
class Model:
    basis: Basis
    rows: Rows
    evidence: Evidence

    @classmethod
    def fit(cls, basis: Basis, rows: Rows, start: "Model | None" = None) -> Self:
        """Maximise the evidence, from the hyperparameters of `start` if it is given."""
        prior = Prior.from_blocks(basis.blocks)
        previous = start.evidence if start else None
        return cls(basis, rows, maximise_evidence(rows.compute_sums(basis), prior, previous))

    def grow(self) -> "Model":
        """Double each resizable block until the data determine under a third of its weights."""
        size, blocks = len(self.evidence.variances), list[Block]()
        capacity = min(_MAX_GROWN_COUNT, len(self.rows)) + 3 * len(self.basis.blocks) - size
        for block in self.basis.blocks:
            is_saturated = _FUNCTIONS_PER_PARAMETER * self.count_parameters(block) > len(block)
            if block.resize and is_saturated and capacity > 0:
                extra = min(len(block), capacity)
                block, capacity = block.resize(len(block) + extra), capacity - extra
            blocks.append(block)
        if sum(map(len, blocks)) <= size:
            return self
        return Model.fit(Basis.from_blocks(self.basis.grid, blocks), self.rows, self).grow()

    def count_parameters(self, block: Block) -> float:
        """Return the effective number of parameters of `block`."""
        return float(np.diag(self.evidence.influence)[self.basis.columns[block]].sum())

    def predict(self, scaled: Array) -> Array:
        return self.basis.multiply(scaled, self.evidence.posterior.mean)

    @cached_property
    def residuals(self) -> Array:
        return self.rows.y - self.predict(self.rows.scaled)

    @property
    def noise_sd(self) -> Array:
        """At each row."""
        return np.sqrt(self.evidence.noise_variance) * self.rows.relative_sd

    @property
    def log_evidence(self) -> float:
        """Comparable between models of the noise."""
        return self.evidence.log_density - self.rows.log_determinant / 2

    def compute_scores(self, columns: slice) -> tuple[Array, Array]:
        """Return ZᵀΣ⁻¹Z and ZᵀΣ⁻¹y, for the design's `columns` Z and the covariance Σ of y."""
        evidence = self.evidence
        gram = evidence.sums.gram[columns] / evidence.noise_variance
        scores = evidence.sums.cross[columns] / evidence.noise_variance
        explained = gram @ evidence.posterior.root
        return gram[:, columns] - explained @ explained.T, scores - gram @ evidence.posterior.mean

    @cached_property
    def axis_scores(self) -> list[AxisScores]:
        return self.compute_axis_scores(self.evidence.posterior)

    def compute_axis_scores(self, posterior: Posterior) -> list[AxisScores]:
        """Return the scores along each axis given `posterior`, with outlying residuals clipped."""
        rows, grid, variance = self.rows, self.basis.grid, self.evidence.noise_variance
        if not grid.axes:
            return []
        hat_cross, hat_y = rows.compute_hat_cross(self.basis)
        explained = hat_cross @ (posterior.root / variance)
        hat_change, change = self._clipping_changes
        scores = (hat_y + hat_change - hat_cross @ posterior.mean) / variance
        scores -= explained @ (change @ posterior.root) / variance
        return [
            AxisScores(axis, rows.axis_grams[axis] / variance, explained[knots], scores[knots])
            for axis, knots in zip(grid.axes, map(grid.get_knots, grid.axes), strict=True)
        ]

    @cached_property
    def _clipping_changes(self) -> tuple[Array, Array]:
        """The changes in HᵀQy and ΦᵀQy from clipping the residuals."""
        rows, basis = self.rows, self.basis
        # Heavy tails lower this estimate of the sd. Its floor is for responses that are mostly 0.
        robust_sd = np.quantile(np.abs(self.residuals) / self.noise_sd, 0.8) / ndtri(0.9)
        limit = _MAX_RESIDUAL * max(robust_sd, 0.6) * self.noise_sd
        change = np.clip(self.residuals, -limit, limit) - self.residuals
        weighted = rows.apply_precision(change) if change.any() else change
        changed = np.flatnonzero(weighted)
        hat_change, dense_change = np.zeros(basis.grid.knot_count), np.zeros(basis.dense_count)
        for chunk in iterate_chunks(len(changed)):
            scaled, values = rows.scaled[changed[chunk]], weighted[changed[chunk]]
            hat_change += values @ basis.grid.evaluate_hats(scaled)
            dense_change += values @ basis.evaluate_dense(scaled)
        changes = (hat_change[basis.grid.get_knots(b.axis)] @ b.values for b in basis.grid_blocks)
        return hat_change, np.concatenate([dense_change, *changes])
