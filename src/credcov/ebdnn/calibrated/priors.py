"""The family of priors from which the evidence selects one."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .blocks import Block, LocalBlock, Role, compute_block_slices
from .scaling import Array

type Loadings = dict[Hashable, NDArray[np.floating] | float]


class _Hyperprior(NamedTuple):
    level: float  # the log variance of a block's first weight, for a standardised response
    level_sd: float
    power: float = 0.0  # of the spectrum, at which later variances fall


_HYPERPRIORS = {
    Role.CONSTANT: _Hyperprior(5.0, 0.01),
    Role.TREND: _Hyperprior(-1.0, 3.0),
    Role.SPLINE: _Hyperprior(-2.0, 3.5, 1.0),
    Role.PRODUCT: _Hyperprior(-4.0, 3.0),
    Role.RIDGE: _Hyperprior(-6.0, 4.0, 1.6),
    Role.PRETRAINED: _Hyperprior(-1.0, 4.0, 0.8),
}
_POWER_SD, _KNEE_SD, _LOCAL_LEVEL_SD = 0.3, 0.5, 3.0
_KNEE = -4 * np.log(5.0)  # a spline's spectrum at five times its first frequency
# The effect on a log variance of an input's overall relevance, and of that in this role alone.
_RELEVANCE_SD = {Role.TREND: (3.0, 1.0), Role.SPLINE: (3.0, 2.0), Role.PRODUCT: (2.0, 1.5)}


@dataclass(frozen=True, eq=False)
class Prior:
    """Independent normal weights with log variances ``offset + loadings @ θ``, for θ ~ N(0, I).

    Each role has a level and a rate of decay, and each input has a relevance. Splines may change
    their rate at a knee, which admits a fast, regular wave. Each local block has a level.
    `names` identifies the entries of θ, so that they carry over to another basis.
    """

    offset: Array
    loadings: Array
    names: tuple[Hashable, ...]

    @classmethod
    def from_blocks(cls, blocks: Sequence[Block], shift: float = 0.0) -> Self:
        """Return the prior of `blocks`, with `shift` added to every log variance."""
        offset = np.zeros(sum(map(len, blocks)))
        loadings: dict[Hashable, Array] = {}
        for block, columns in zip(blocks, compute_block_slices(blocks), strict=True):
            offset[columns], block_loadings = _compute_loadings(block)
            for name, values in block_loadings.items():
                loadings.setdefault(name, np.zeros(len(offset)))[columns] = values
        return cls(offset + shift, np.column_stack(list(loadings.values())), tuple(loadings))

    def create_theta(self, named_theta: Mapping[Hashable, float]) -> Array:
        """Return θ with the entries of `named_theta`, and 0 for the others."""
        return np.array([named_theta.get(name, 0.0) for name in self.names])

    def compute_log_variances(self, theta: Array) -> Array:
        return self.offset + self.loadings @ theta


def compute_interaction_relevance(named_theta: Mapping[Hashable, float], axis: int) -> float:
    """Return the term that a factor in input `axis` adds to the log variance of a product."""
    overall, own = _RELEVANCE_SD[Role.PRODUCT]
    return overall * named_theta.get(axis, 0.0) + own * named_theta.get((Role.PRODUCT, axis), 0.0)


def _compute_loadings(block: Block) -> tuple[Array, Loadings]:
    """Return the offset of the log variances of `block`, and their loading on each entry of θ."""
    if isinstance(block, LocalBlock):
        return block.spectrum, {block.window: _LOCAL_LEVEL_SD}
    role, hyperprior = block.role, _HYPERPRIORS[block.role]
    offset = hyperprior.level + hyperprior.power * block.spectrum
    loadings: Loadings = {(role, "level"): hyperprior.level_sd}
    if hyperprior.power:
        loadings[role, "power"] = _POWER_SD * block.spectrum
    if role is Role.SPLINE:
        loadings[role, "knee"] = _KNEE_SD * np.logaddexp(0, _KNEE - block.spectrum)
    if block.degrees is None or block.degrees.shape[1] == 1:
        return offset, loadings
    present, (overall, own) = block.degrees > 0, _RELEVANCE_SD[role]
    for axis in np.flatnonzero(present.any(axis=0)).tolist():
        loadings |= {axis: overall * present[:, axis], (role, axis): own * present[:, axis]}
    if role is Role.PRODUCT:
        # Each measure of roughness is 0 for a product of two linear functions.
        order = present.sum(axis=1) - 2.0
        mixed = np.log(np.maximum(block.degrees, 1)).sum(axis=1)
        frequency = np.linalg.norm(block.degrees, axis=1) / np.sqrt(2)
        offset = offset - 1.5 * (order + mixed) - 3 * np.log(frequency)
        loadings[role, "order"], loadings[role, "mixed"] = order, 1.5 * mixed
        loadings[role, "power"] = 3 * np.log(frequency)
        loadings[role, "analytic"] = 1.5 * (frequency - 1)
    return offset, loadings
