"""Blocks of basis functions that share a prior."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .scaling import Array, InputScale, standardise_unit_interval

type Features = Callable[[Array], NDArray[np.floating]]


class Role(Enum):
    """The purpose of a block, which determines its prior."""

    CONSTANT = auto()
    TREND = auto()
    SPLINE = auto()  # a smooth function of one input
    LOCAL = auto()  # a jump, or a Brownian motion on a window of one input
    PRODUCT = auto()  # products of splines
    RIDGE = auto()  # ReLU units in the directions that training found
    PRETRAINED = auto()


class Window(NamedTuple):
    """`ramp_count` adjacent ramps of `ramp_width` grid cells each, from knot `start` of `axis`.

    One ramp is a jump. Two are a peak: one function, which rises on the first and falls on the
    second. More are the increments of a random walk, each with its own weight.
    """

    axis: int
    start: int
    ramp_width: int
    ramp_count: int

    @property
    def width(self) -> int:
        return self.ramp_width * self.ramp_count

    @property
    def is_jump(self) -> bool:
        return self.ramp_count == 1

    @property
    def is_peak(self) -> bool:
        return self.ramp_count == 2

    def tabulate(self, cell_count: int) -> Array:
        """Return a column for each function, with a row for each knot."""
        width = self.ramp_width
        if width == 1:
            shape = np.array([-0.5, -0.5, 0.5])
        else:  # the integral of a quadratic B-spline, which is a ramp with rounded kinks
            linear = np.linspace(-0.5, 0.5, 3 * width + 1)
            outer = 1.5 - 3 * np.abs(linear)
            shape = np.copysign(0.5 - outer**3 / 6 + np.maximum(outer - 1, 0) ** 3 / 2, linear)
        starts = self.start + width * np.arange(-1, self.ramp_count - 1)
        ramps = shape.take(np.arange(cell_count + 1) - starts[:, None], mode="clip").T
        return -np.diff(ramps) if self.is_peak else ramps


@dataclass(frozen=True, eq=False, kw_only=True)
class Block:
    """Basis functions that share a prior.

    `spectrum` holds the log variances before the hyperparameters act. Where known, `degrees` has
    a row for each function, with its number of half waves along each input. `resize` returns
    the same block with another number of functions.
    """

    role: Role
    spectrum: Array
    degrees: NDArray[np.intp] | None = None
    resize: Callable[[int], "Block"] | None = None

    def __len__(self) -> int:
        return len(self.spectrum)


@dataclass(frozen=True, eq=False, kw_only=True)
class DenseBlock(Block):
    """A block whose `functions` are evaluated at each row of the scaled inputs."""

    functions: Features


@dataclass(frozen=True, eq=False, kw_only=True)
class GridBlock(Block):
    """Piecewise linear functions of input `axis`, with a row of `values` for each grid knot."""

    axis: int
    values: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class LocalBlock(GridBlock):
    """The functions of `window`."""

    role: Role = Role.LOCAL
    window: Window


def create_constant_block() -> DenseBlock:
    return DenseBlock(role=Role.CONSTANT, spectrum=np.zeros(1), functions=_evaluate_constant)


def _evaluate_constant(scaled: Array) -> Array:
    return np.ones((len(scaled), 1))


@dataclass(frozen=True, eq=False)
class _Trend:
    """The scaled inputs, then those that are warped on their linear scale, over `linear_sd`."""

    scale: InputScale
    linear_sd: Array

    def __call__(self, scaled: Array) -> Array:
        linear = self.scale.unwarp(scaled) / self.linear_sd
        return np.hstack([standardise_unit_interval(scaled), linear])


def create_trend_block(scale: InputScale, scaled: Array) -> DenseBlock:
    """Return the block of linear functions, both of the scaled and of the original inputs."""
    identity = np.eye(scaled.shape[1], dtype=np.intp)
    degrees = np.vstack([identity, identity[scale.rate > 0]])
    trend = _Trend(scale, scale.unwarp(scaled).std(axis=0))
    return DenseBlock(
        role=Role.TREND, spectrum=np.zeros(len(degrees)), degrees=degrees, functions=trend
    )


def compute_spline_frequencies(size: int) -> Array:
    return np.pi * (np.arange(size) + 1.5)


@lru_cache(maxsize=16)
def tabulate_spline_modes(cell_count: int, size: int) -> Array:
    """Return the first `size` principal components of relu(x − t), for uniform x and t in [0, 1].

    Linear functions are projected out. The components are then the modes of a free beam, here
    in their asymptotic form. They are nearly orthonormal, with variances ∝ frequency⁻⁴.
    """
    frequencies = compute_spline_frequencies(size)
    phases = np.outer(np.linspace(0, 1, cell_count + 1), frequencies)
    decay = np.exp(-np.minimum(phases, 40))
    return np.sqrt(2) * np.cos(phases + np.pi / 4) + decay + (-1) ** np.arange(size) * decay[::-1]


@dataclass(frozen=True)
class SplineFactory:
    """Creates spline blocks along input `axis` of `dimension`."""

    axis: int
    dimension: int
    cell_count: int

    def __call__(self, size: int) -> GridBlock:
        size = min(size, self.cell_count // 2)
        frequencies = compute_spline_frequencies(size)
        return GridBlock(
            role=Role.SPLINE,
            spectrum=-4 * np.log(frequencies / frequencies[0]),
            degrees=np.outer(np.arange(size) + 2, np.arange(self.dimension) == self.axis),
            resize=self,
            axis=self.axis,
            values=tabulate_spline_modes(self.cell_count, size),
        )


def tabulate_ramps(cell_count: int, starts: NDArray[np.intp], stops: NDArray[np.intp]) -> Array:
    """Return a column for each ramp from −½ at knot `starts[j]` to ½ at knot `stops[j]`."""
    return np.clip((np.arange(cell_count + 1.0)[:, None] - starts) / (stops - starts), 0, 1) - 0.5


@dataclass(frozen=True, eq=False)
class _Components:
    """The functions ``units(x) @ rotation - [1, x] @ trend``."""

    units: Features
    rotation: Array
    trend: Array

    def __call__(self, x: Array) -> Array:
        values = self.units(x) @ self.rotation
        values -= self.trend[0] + x[:, : len(self.trend) - 1] @ self.trend[1:]
        return values


def create_principal_block(
    role: Role, units: Features, points: Array, size: int, *, remove_linear: bool
) -> DenseBlock:
    """Return at most `size` principal components of `units`, orthonormal over `points`.

    A constant is projected out first and, if `remove_linear`, every linear function.
    """
    values = np.asarray(units(points), dtype=np.float64)
    rounding_variance = 1e-11 * np.mean(values**2) + 1e-20
    design = np.column_stack([np.ones(len(points)), points if remove_linear else points[:, :0]])
    trend = np.linalg.pinv(design) @ values
    values = values - design @ trend
    variances, vectors = np.linalg.eigh(values.T @ values / len(points))
    kept = np.flatnonzero(variances > max(rounding_variance, 1e-13 * variances[-1]))[::-1][:size]
    rotation = vectors[:, kept] / np.sqrt(variances[kept])
    # Fixed signs make the random draws the same for data that differ by rounding.
    rotation *= np.where(np.cos(np.arange(len(rotation))) @ rotation < 0, -1, 1)
    return DenseBlock(
        role=role,
        spectrum=np.log(variances[kept] / variances[kept[:1]]),
        functions=_Components(units, rotation, trend @ rotation),
    )


def compute_block_slices(blocks: Sequence[Block]) -> list[slice]:
    """Return the columns of each block in the design matrix of all `blocks`."""
    stops = np.cumsum([len(block) for block in blocks]).tolist()
    return [slice(stop - len(block), stop) for block, stop in zip(blocks, stops, strict=True)]
