"""Correlated noise: an effect that a group of rows shares, and autoregression along an input."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct
from scipy.sparse import csr_array, diags_array, eye_array

from .scaling import Array

MIN_TIE_GROUP_COUNT = 10  # with fewer distinct inputs, a group's effect counts as part of f
MIN_EFFECTIVE_COUNT = 8  # of independent groups; a slower autoregression imitates any smooth f
# The autoregression that approximates the noise ends at this lag, or at this partial correlation.
_MAX_ORDER, _MIN_PARTIAL = 24, 0.01
# The grid of the search: the correlated fraction of the variance, and the log inflation's step.
_FRACTIONS, _LOG_INFLATION_STEP = 0.8 ** np.arange(12), 0.04
_FREQUENCY_BIN_COUNT = 48
# In standard errors of an autocorrelation. A smaller fraction can imitate the detail of any f.
_MIN_FRACTION_Z = 5.0
_MAX_CORRELATION = 1 - 1e-4


@dataclass(frozen=True, eq=False)
class Grouping:
    """A group index for each row. If `axis` is given, the groups are that input's sorted values."""

    indices: NDArray[np.intp]
    axis: int | None = None

    @classmethod
    def from_values(cls, values: NDArray, axis: int | None = None) -> Self:
        """Group the equal entries of a vector, or the equal rows of a matrix."""
        indices = np.zeros(len(values), np.intp)
        for column in values.reshape(len(values), -1).T:
            ranks = np.unique(column, return_inverse=True)[1]
            indices = (
                np.unique(indices * len(values) + ranks, return_inverse=True)[1]
                if indices.any()
                else ranks
            )
            if indices.max() == len(values) - 1:
                break
        return cls(indices, axis)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.indices)

    @cached_property
    def averaging(self) -> csr_array:
        """The matrix that maps values at the rows to the groups' means."""
        rows = np.arange(len(self.indices))
        return csr_array((1 / self.sizes[self.indices], (self.indices, rows)))

    def compute_score(self, errors: Array) -> float:
        """Return a z-score of positive correlation, from the second moments ``errors @ errors.T``.

        It is the larger of those within the groups and, along `axis`, between adjacent groups.
        """
        errors = errors / (np.linalg.norm(errors) / math.sqrt(len(errors)) or 1.0)
        totals = (self.averaging @ errors) * self.sizes[:, None]
        pair_count = self.sizes @ (self.sizes - 1) / 2
        within = (np.vdot(totals, totals) - len(errors)) / 2 / math.sqrt(pair_count or math.inf)
        if self.axis is None:
            return float(within)
        serial = np.vdot(totals[1:], totals[:-1]) / math.sqrt(self.sizes[1:] @ self.sizes[:-1])
        return float(max(within, serial))


@dataclass(frozen=True, eq=False)
class Dependence:
    """A correlation matrix of the noise.

    Rows of a group have correlation `within`. The groups' standardised means form a stationary
    autoregression with the partial autocorrelations `serial`.
    """

    grouping: Grouping
    within: float
    serial: tuple[float, ...] = ()

    @classmethod
    def from_errors(cls, grouping: Grouping, errors: Array, min_inflation: float = 1.0) -> Self:
        """Estimate the correlations from the second moments ``errors @ errors.T`` of the noise.

        Negative correlations are set to 0, which widens the sets. The serial correlations
        multiply the variance of a long mean by about `min_inflation` or more.
        """
        means, sizes, within = grouping.averaging @ errors, grouping.sizes, 0.0
        squares = np.vecdot(means, means)
        if contrast_count := len(errors) - len(sizes):
            own = max(np.sum((errors - means[grouping.indices]) ** 2) / contrast_count, 1e-300)
            shared = squares.mean()
            for _ in range(5):
                weights = ((shared + own) / (shared + own / sizes)) ** 2
                shared = max(np.average(squares - own / sizes, weights=weights), 0.0)
            within = min(shared / (shared + own), _MAX_CORRELATION)
        if grouping.axis is None:
            return cls(grouping, float(within))
        series = means / np.sqrt(within + (1 - within) / sizes)[:, None]
        correlation, fraction = fit_noisy_autoregression(series, min_inflation)
        return cls(grouping, float(within), compute_partial_autocorrelations(correlation, fraction))

    @property
    def parameter_count(self) -> int:
        return (self.within > 0) + min(len(self.serial), 2)

    @property
    def inflation(self) -> float:
        """The factor by which the serial correlations multiply the variance of a long mean."""
        return math.prod((1 + r) / (1 - r) for r in self.serial)

    @property
    def effective_group_count(self) -> float:
        """The number of independent groups whose mean would be as precise as that of these."""
        return len(self.grouping) / self.inflation

    @property
    def is_drift(self) -> bool:
        """Whether the noise varies too slowly to be averaged out."""
        return bool(self.serial) and self.effective_group_count < MIN_EFFECTIVE_COUNT

    @property
    def effective_row_count(self) -> float:
        """The number of independent rows whose mean would be as precise as that of these."""
        return self.effective_group_count * float(np.mean(1 / self._mean_variances))

    @property
    def log_determinant(self) -> float:
        sizes = self.grouping.sizes
        contrasts = (sizes.sum() - len(sizes)) * math.log1p(-self.within)
        serial = sum(
            (len(sizes) - lag) * math.log1p(-r * r) for lag, r in enumerate(self.serial, 1)
        )
        return float(contrasts + np.log(sizes * self._mean_variances).sum() + serial)

    def compute_factors(self) -> list[tuple[int, csr_array]]:
        """Return signs and sparse matrices F, such that Σ sign·FᵀF is the inverse correlation."""
        sizes, averaging = self.grouping.sizes, self.grouping.averaging
        means = (
            self._create_whitening_filter() @ diags_array(self._mean_variances**-0.5) @ averaging
        )
        if sizes.max() == 1:
            return [(1, csr_array(means))]
        scale = (1 - self.within) ** -0.5
        return [
            (1, csr_array(means)),
            (1, csr_array(scale * eye_array(averaging.shape[1]))),
            (-1, csr_array(diags_array(scale * np.sqrt(sizes)) @ averaging)),
        ]

    @property
    def _mean_variances(self) -> Array:
        return self.within + (1 - self.within) / self.grouping.sizes

    def _create_whitening_filter(self) -> csr_array:
        """Return the banded matrix that maps the autoregression to its standardised innovations."""
        count, order = len(self.grouping), len(self.serial)
        bands, coefficients = np.zeros((count, order + 1)), np.ones(1)
        bands[:, 0] = 1
        for lag, partial in enumerate(self.serial, 1):  # the Durbin-Levinson recursion
            coefficients = np.append(coefficients, 0)
            coefficients = (coefficients - partial * coefficients[::-1]) / math.sqrt(1 - partial**2)
            bands[lag:, : lag + 1] = coefficients
        lags = np.arange(order + 1)
        return diags_array([bands[lag:, lag] for lag in lags], offsets=-lags, format="csr")


def fit_noisy_autoregression(series: Array, min_inflation: float) -> tuple[float, float]:
    """Fit AR(1) plus independent noise to the columns of `series`, by Whittle's likelihood.

    Return the AR(1) part's correlation and its fraction of the variance. A part that is slow
    enough to be a drift must be all of the noise. The inflation, which is the spectral density at
    frequency 0 over the variance, is at least `min_inflation`, and is that of a drift only if
    `min_inflation` is.
    """
    count, coefficients = len(series), dct(series, axis=0, norm="ortho")
    edges = np.unique(np.geomspace(1, count + 1, _FREQUENCY_BIN_COUNT).round().astype(int)) - 1
    energies = np.add.reduceat(np.vecdot(coefficients, coefficients), edges[:-1])
    cosines = np.cos(np.pi * (edges[:-1] + edges[1:] - 1) / (2 * count))
    max_inflation = max(count / MIN_EFFECTIVE_COUNT, min_inflation)
    logs = np.arange(math.log(min_inflation), math.log(max_inflation) + 1e-9, _LOG_INFLATION_STEP)
    ratios = 1 + np.expm1(logs)[:, None] / _FRACTIONS  # (1 + ρ)/(1 − ρ)
    is_detectable = _MIN_FRACTION_Z / math.sqrt(count) <= _FRACTIONS
    is_allowed = (is_detectable & (ratios <= count / MIN_EFFECTIVE_COUNT)) | (_FRACTIONS == 1)
    correlations = np.minimum((ratios - 1) / (ratios + 1), _MAX_CORRELATION)[is_allowed, None]
    fractions = np.broadcast_to(_FRACTIONS, ratios.shape)[is_allowed, None]
    spectra = (1 - correlations**2) / (1 + correlations**2 - 2 * correlations * cosines)
    spectra = 1 + fractions * (spectra - 1)
    deviances = np.log(spectra) @ np.diff(edges) + count * np.log(1 / spectra @ energies + 1e-300)
    deviances += fractions[:, 0] < 1  # the cost of the second parameter
    best = deviances.round(6).argmin()
    return correlations[best].item(), fractions[best].item()


def compute_partial_autocorrelations(correlation: float, fraction: float) -> tuple[float, ...]:
    """Return those of a series whose autocorrelation at lag k is ``fraction * correlation**k``."""
    partials: list[float] = []
    variance = fraction  # of the AR(1) part given the past, by the Kalman filter
    partial = fraction * correlation
    while partial > _MIN_PARTIAL and len(partials) < _MAX_ORDER:
        partials.append(partial)
        retention = (1 - fraction) / (variance + 1 - fraction)
        variance = correlation**2 * variance * retention + fraction * (1 - correlation**2)
        partial *= correlation * (1 - fraction) / (variance + 1 - fraction)
    return tuple(partials)


def list_tie_groupings(scaled: Array, axes: tuple[int, ...]) -> list[Grouping]:
    """Return the groupings that the inputs suggest: by each of `axes`, and by all at once."""
    groupings = [Grouping.from_values(scaled[:, axis], axis) for axis in axes]
    if scaled.shape[1] > 1 or not axes:
        groupings.append(Grouping.from_values(scaled))
    return [grouping for grouping in groupings if len(grouping) >= MIN_TIE_GROUP_COUNT]
