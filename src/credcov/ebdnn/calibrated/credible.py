"""The credible sets of the calibrated method."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from credcov.core.errors import InputError

from .basis import iterate_chunks
from .dependence import Dependence
from .local import list_local_blocks
from .refinement import RefinedModel
from .scaling import Array, InputScale, measure_extrapolation
from .undersmoothing import FunctionPosterior
from .undetected import UndetectedFeatures

type BandKind = Literal["simultaneous", "pointwise", "prediction"]

DRAW_COUNT = 1000
MAX_LEVEL = 1 - 1 / DRAW_COUNT
DEFAULT_LEVEL = 0.95
_FLARE_DISTANCE = 0.04  # this far beyond the data's range, f is as uncertain as y is variable
_ROW_CHUNK_SIZE = 2**16
_SIGNS = np.array([[-1], [1]])  # of the lower and the upper limits


@dataclass(frozen=True, eq=False)
class CalibratedFit:
    """The result of `fit_calibrated`. Points have shape (points, d); values have y's units.

    Each set contains the corresponding credible set of every one of `posteriors`. The
    simultaneous band also contains the limits of `undetected_features`.
    """

    centre: RefinedModel
    posteriors: tuple[FunctionPosterior, ...]
    undetected_features: tuple[UndetectedFeatures, ...]
    scale: InputScale
    transform: Callable[[Array], Array]  # from x to the inputs of the bases
    y_mean: float
    y_sd: float
    y_bounds: tuple[float, float] | None  # the two values of a binary response
    errors: Array  # leave-one-out errors over their predictive sd
    design: Array  # rows of x, over which the ball's norm is taken
    domain: Array  # transformed points at which the simultaneous band is calibrated
    copy_count: int  # of every row in the data, of which one is used
    is_ambiguous: bool  # whether both independent and dependent noise explain the data
    refusal: str | None  # why there are no sets
    seed: int

    @property
    def row_count(self) -> int:
        return len(self.centre.model.rows)

    @property
    def parameter_count(self) -> float:
        """The effective number of parameters of the mean."""
        return self.centre.model.evidence.parameter_count

    @property
    def typical_noise_sd(self) -> float:
        """The root mean square of the noise sd over the design."""
        sd = self.centre.model.noise_sd[: len(self.design)]
        return self.y_sd * float(np.sqrt(np.mean(sd**2)))

    @property
    def dependence(self) -> Dependence | None:
        return self.centre.model.rows.dependence

    def list_jumps(self) -> list[tuple[int, float, float]]:
        """Return the input's index, the position and the height of each jump of the mean."""
        model, jumps = self.centre.model, []
        for block in (block for block in list_local_blocks(model) if block.window.is_jump):
            scaled = (block.window.start + 0.5) / model.basis.grid.cell_count
            position = self.scale.invert(np.full((1, self.design.shape[1]), scaled))[0, block.axis]
            height = model.evidence.posterior.mean[model.basis.columns[block]].item()
            jumps.append((block.axis, float(position), self.y_sd * height))
        return sorted(jumps)

    def predict(self, x: ArrayLike) -> Array:
        """Return the posterior mean of f."""
        return self._restore_units(self.centre.model.predict(self._transform(x)))

    def compute_noise_sd(self, x: ArrayLike) -> Array:
        return self.y_sd * self._compute_noise_sd(self._transform(x))

    def is_outside(self, x: ArrayLike) -> NDArray[np.bool]:
        """Return whether each point lies beyond the data's range in some input."""
        return measure_extrapolation(self.scale(self._check_points(x))) > 1e-12

    def compute_radius(
        self, level: float = DEFAULT_LEVEL, points: ArrayLike | None = None
    ) -> float:
        """Return the L2 ball's radius: a root mean square over `points`, by default the design."""
        self._check_sets(level)
        scaled = self._transform(self.design if points is None else points)
        centre, squares = self.centre.model.predict(scaled), []
        for law in self.posteriors:
            shift = law.basis.multiply(scaled, law.posterior.mean) - centre
            root = law.basis.multiply(scaled, law.posterior.root)
            draws = self._draw_weights(law)
            linear = 2 * (shift @ root).astype(np.float32)[:, None]
            distances = np.sum(((root.T @ root).astype(np.float32) @ draws + linear) * draws, 0)
            unresolved, offsets = law.evaluate_corrections(scaled)
            corrections = shift @ shift + unresolved.sum() + np.sum(offsets**2, axis=0).max()
            squares.append((np.quantile(distances, level) + corrections) / len(scaled))
        return self.y_sd * float(np.sqrt(max(squares)))

    def compute_band(
        self, x: ArrayLike, level: float = DEFAULT_LEVEL, kind: BandKind = "simultaneous"
    ) -> tuple[Array, Array]:
        """Return the lower and upper limits of `compute_bands` for one `kind`."""
        if kind not in ("simultaneous", "pointwise", "prediction"):
            raise ValueError(f"kind must be simultaneous, pointwise or prediction; got {kind!r}")
        lower, upper = self.compute_bands(x, level)[kind]
        return lower, upper

    def compute_bands(self, x: ArrayLike, level: float = DEFAULT_LEVEL) -> dict[BandKind, Array]:
        """Return each kind of band as an array with two rows, the lower and the upper limits.

        A "simultaneous" band contains all of f with probability `level`, a "pointwise" one its
        value at a random point of the design, and a "prediction" band a new response. All three
        widen quickly beyond the range of the data.
        """
        self._check_sets(level)
        x = self._check_points(x)
        chunks = [
            self._compute_limits(x[i], level) for i in iterate_chunks(len(x), _ROW_CHUNK_SIZE)
        ]
        limits = np.concatenate(chunks, axis=2)
        limits[0] += _SIGNS * self._compute_feature_allowance(self.transform(x), level)
        simultaneous, pointwise, prediction = self._restore_units(limits)
        if self.y_bounds:
            # An interval must reach each value that is more probable than 1 − level.
            (low, high), mean = self.y_bounds, self.predict(x)
            margin = (1 - level) * (high - low)
            prediction[0] = np.where(mean < high - margin, low, pointwise[0])
            prediction[1] = np.where(mean > low + margin, high, pointwise[1])
        return {"simultaneous": simultaneous, "pointwise": pointwise, "prediction": prediction}

    def _compute_limits(self, x: Array, level: float) -> Array:
        """Return standardised limits of shape (kinds, 2, points)."""
        scaled, model = self.transform(x), self.centre.model
        flare_variance = (measure_extrapolation(self.scale(x)) / _FLARE_DISTANCE) ** 2
        limits = self._compute_envelope(scaled, level, flare_variance)
        variance = model.basis.compute_sd(scaled, model.evidence.averaged_posterior.root) ** 2
        sd = np.sqrt(variance + flare_variance + self._compute_noise_sd(scaled) ** 2)
        band = model.predict(scaled) + _SIGNS * self._compute_error_limits(level)[:, None] * sd
        return np.stack([*limits, _SIGNS * np.maximum(_SIGNS * limits[1], _SIGNS * band)])

    def _compute_envelope(
        self, scaled: Array, level: float, flare_variance: Array | float
    ) -> Array:
        """Return the outermost simultaneous and pointwise limits of `posteriors`."""
        limits = np.tile(self.centre.model.predict(scaled), (2, 2, 1))
        for law, maxima in zip(self.posteriors, self._maximum_deviations, strict=True):
            unresolved, offsets = law.evaluate_corrections(scaled)
            variance = law.basis.compute_sd(scaled, law.posterior.root) ** 2
            sd = np.sqrt(variance + unresolved + flare_variance)
            pointwise = float(stdtrit(law.df, (1 + level) / 2))
            multipliers = np.array([max(pointwise, np.quantile(maxima, level)), pointwise])
            half_widths = multipliers[:, None, None] * sd + offsets.T
            band = law.basis.multiply(scaled, law.posterior.mean) + _SIGNS * half_widths
            limits = _SIGNS * np.maximum(_SIGNS * limits, _SIGNS * band)
        return limits

    def _compute_feature_allowance(self, scaled: Array, level: float) -> Array:
        """Return how far undetected features extend the simultaneous band down and up."""
        allowance = np.zeros((2, len(scaled)))
        if not self.undetected_features:
            return allowance
        points = np.vstack([line.points for line in self.undetected_features])
        band = self._compute_envelope(points, level, 0.0)[0]
        bands = np.hsplit(band, len(self.undetected_features))
        for line, band in zip(self.undetected_features, bands, strict=True):
            x, knots = scaled[:, line.axis], line.points[:, line.axis]
            excess = line.compute_excess(band, level, self.posteriors[0].df)
            allowance = np.maximum(allowance, [np.interp(x, knots, side) for side in excess])
        return allowance

    def _compute_noise_sd(self, scaled: Array) -> Array:
        sd = np.sqrt(self.centre.model.evidence.noise_variance)
        return sd * self.centre.compute_relative_sd(scaled)

    def _draw_weights(self, law: FunctionPosterior) -> NDArray[np.float32]:
        """Return a column of standardised weights for each draw, with Student's t law."""
        squares = np.random.default_rng([self.seed, 1]).chisquare(law.df, DRAW_COUNT)
        scales = np.sqrt(law.df / squares, dtype=np.float32)
        return self._normal_draws[: len(law.posterior.mean)] * scales

    @cached_property
    def _normal_draws(self) -> NDArray[np.float32]:
        count = max(len(law.posterior.mean) for law in self.posteriors)
        return np.random.default_rng(self.seed).standard_normal((count, DRAW_COUNT), np.float32)

    @cached_property
    def _maximum_deviations(self) -> list[Array]:
        """For each posterior and draw, the largest standardised deviation over the domain."""
        maxima = []
        for law in self.posteriors:
            root = law.basis.multiply(self.domain, law.posterior.root)
            root /= np.linalg.norm(root, axis=1, keepdims=True) + 1e-300
            deviations = root.astype(np.float32) @ self._draw_weights(law)
            maxima.append(np.abs(deviations).max(axis=0))
        return maxima

    def _compute_error_limits(self, level: float) -> Array:
        """Return the distances below and above 0 that contain `level` of the errors."""
        sides = np.maximum([-self.errors, self.errors], 0)
        side_sd = np.sqrt(np.mean(sides**2, axis=1) + 0.01)
        # A new size falls below the k-th smallest of n with probability k/(n + 1).
        limits = side_sd * np.quantile((sides / side_sd[:, None]).sum(0), level, method="weibull")
        count = self.dependence.effective_row_count if self.dependence else self.row_count
        if (count + 1) * (1 - level) < 1:
            df = min(law.df for law in self.posteriors)
            return np.maximum(limits, stdtrit(df, (1 + level) / 2))
        return limits

    def _restore_units(self, values: Array) -> Array:
        values = self.y_mean + self.y_sd * values
        return np.clip(values, *self.y_bounds) if self.y_bounds else values

    def _check_sets(self, level: float) -> None:
        check_level(level, self.row_count)
        if self.refusal:
            raise InputError(self.refusal)

    def _transform(self, x: ArrayLike) -> Array:
        return self.transform(self._check_points(x))

    def _check_points(self, x: ArrayLike) -> Array:
        x, dimension = np.asarray(x, dtype=np.float64), self.design.shape[1]
        if x.ndim != 2 or x.shape[1] != dimension or not len(x):
            raise ValueError(f"x must have shape (points, {dimension}); got {x.shape}")
        if not np.isfinite(x).all():
            raise ValueError("x must be finite")
        return x


def check_level(level: float, row_count: int) -> None:
    """Raise `InputError` unless `row_count` rows support sets at `level`.

    The largest of n errors exceeds a new one with probability n/(n + 1). A higher level would
    rest on an assumed tail of the noise.
    """
    if not 0 < level <= MAX_LEVEL:
        raise InputError(f"level must be above 0 and at most {MAX_LEVEL}; got {level!r}")
    required_count = int(np.ceil(level / (1 - level) - 1e-6))
    if level > DEFAULT_LEVEL and row_count < required_count:
        raise InputError(
            f"level {level:g} needs at least {required_count} rows; got {row_count}. "
            f"Use a level of {DEFAULT_LEVEL} or less"
        )
