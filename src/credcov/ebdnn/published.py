"""The procedure of Franssen (2023), section 6.3: train on one half, condition on the other."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from .data import RegressionData, generate_unit_points
from .line import Polyline
from .network import Network, draw_glorot_network
from .posterior import Posterior
from .training import SGD, draw_epoch_order, train

MAX_WIDTH = 8192
MAX_WEIGHTS = 10**8
_FEATURE_CHUNK_SIZE = 2**20  # in numbers
_RANK_TOLERANCE = 1e-5  # relative; smaller singular values are single-precision rounding errors


@dataclass(frozen=True, eq=False)
class Fit:
    """The posterior of the regression function, as `Recipe.fit` returns it.

    Attributes
    ----------
    points : ndarray of shape (points, d)
    basis : ndarray of shape (points, k)
        The basis functions at `points`.
    posterior : Posterior
        The posterior of their weights.
    mean : ndarray of shape (points,)
        The posterior mean at `points`.
    gram_eigenvalues : ndarray of shape (k,)
        Those of ΦᵀΦ/m over the m rows that were conditioned on, in increasing order.
    effective_rank : float
        The trace of the hat matrix: how many directions the data, not the prior, determine.
    """

    points: NDArray[np.float64]
    basis: NDArray[np.float64]
    posterior: Posterior
    gram_eigenvalues: NDArray[np.float64]
    effective_rank: float

    @property
    def mean(self) -> NDArray[np.float64]:
        return self.basis @ self.posterior.mean


@dataclass(frozen=True)
class Recipe:
    """The settings of the procedure. The defaults were chosen to match the published tables.

    The network has layers d → ck → … → ck → k → 1, with `wide_layers` layers of width ck, where
    c is `width_factor` and k = ⌈n^(d/(d + 2·smoothness))⌉ unless `basis_size` gives it.

    Parameters
    ----------
    smoothness, basis_size, width_factor, wide_layers
        The architecture, as above.
    epochs, step, batch_size
        The settings of stochastic gradient descent.
    noise_sd, prior_sd
        The standard deviations of the noise, and of the normal prior on each output weight.
    orthonormal
        Whether to orthonormalise the basis in L2 before placing the prior on its weights, as
        section 6.3 of the thesis proposes. Linearly dependent functions are dropped.

    Examples
    --------
    >>> from credcov.ebdnn.data import CosineSeries
    >>> from credcov.ebdnn.sampling import Sampling
    >>> rng = np.random.default_rng(1)
    >>> fit = Recipe().fit(Sampling().draw(rng, 5000, CosineSeries()), rng)
    >>> l2_radius, sup_radius = fit.posterior.distances(fit.basis, rng).radii(0.95)
    >>> round(l2_radius, 2)
    0.05
    """

    smoothness: float = 1.0
    basis_size: int | None = None
    width_factor: int = 6
    wide_layers: int = 2
    epochs: int = 7
    step: float = 0.01
    batch_size: int = 32
    noise_sd: float = 1.0
    prior_sd: float = 1.0
    orthonormal: bool = False

    @property
    def optimiser(self) -> SGD:
        return SGD(self.step, self.batch_size)

    def compute_widths(self, n: int, dimension: int) -> tuple[int, ...]:
        """Return the widths of the input, hidden and output layers, for `n` observations in all."""
        # Rounding stops a whole root such as 1000^(1/3) from being rounded up to 11.
        root = round(n ** (dimension / (dimension + 2 * self.smoothness)), 9)
        k = self.basis_size or math.ceil(root)
        widths = (dimension, *[self.width_factor * k] * self.wide_layers, k, 1)
        weight_count = sum(map(math.prod, pairwise(widths)))
        if max(widths) > MAX_WIDTH or weight_count > MAX_WEIGHTS:
            raise ValueError(
                f"the network would be {max(widths):,} units wide with {weight_count:,} weights, "
                f"and the limits are {MAX_WIDTH:,} and {MAX_WEIGHTS:,}; set a smaller basis_size"
            )
        return widths

    def begin(
        self, data: RegressionData, rng: np.random.Generator
    ) -> tuple[Network, RegressionData, NDArray[np.int32]]:
        """Prepare the first three arguments of `credcov.ebdnn.training.train`.

        Parameters
        ----------
        data : RegressionData
            Both halves of the data.
        rng : numpy.random.Generator

        Returns
        -------
        start : Network
            The initial weights.
        first_half : RegressionData
        order : ndarray of shape (epochs, len(first_half))
            A permutation of the rows for each epoch.

        Examples
        --------
        >>> data = RegressionData(np.zeros((1000, 1)), np.zeros(1000))
        >>> start, first_half, order = Recipe().begin(data, np.random.default_rng(0))
        >>> start.widths, order.shape
        ((1, 60, 60, 10, 1), (7, 500))
        """
        if len(data) < 2:
            raise ValueError(f"data must have at least 2 rows; got {len(data)}")
        first_half = data.halves()[0]
        start = draw_glorot_network(rng, self.compute_widths(len(data), data.dimension))
        return start, first_half, draw_epoch_order(rng, len(first_half), self.epochs)

    def fit(
        self, data: RegressionData, rng: np.random.Generator, points: NDArray | None = None
    ) -> Fit:
        """Train on the first half of the data and condition on the second.

        Parameters
        ----------
        data : RegressionData
        rng : numpy.random.Generator
        points : ndarray of shape (points, d), optional
            As in `condition`.

        Returns
        -------
        Fit
        """
        network = train(*self.begin(data, rng), self.optimiser)
        return self.condition(network, data.halves()[1], points)

    def condition(
        self, network: Network, data: RegressionData, points: NDArray | None = None
    ) -> Fit:
        """Compute the posterior in the basis of a network's last hidden layer.

        Parameters
        ----------
        network : Network
        data : RegressionData
            The rows to condition on, which `network` must not have been trained on.
        points : ndarray of shape (points, d), optional
            Where to evaluate the basis, and to take inner products if `orthonormal` is set. The
            default is 513 evenly spread points of the unit cube.

        Returns
        -------
        Fit

        Examples
        --------
        >>> from credcov.ebdnn.constructions import spline_network
        >>> x = np.linspace(0, 1, 1000)[:, None]
        >>> fit = Recipe().condition(spline_network(4, 2, 1, m=1), RegressionData(x, x[:, 0]))
        >>> fit.basis.shape, round(float(fit.mean[256]), 2)
        ((513, 5), 0.5)
        """
        points = generate_unit_points(data.dimension) if points is None else points
        if data.dimension == 1:
            lower, upper = min(data.x.min(), points.min(), 0), max(data.x.max(), points.max(), 1)
            line = Polyline.from_network(network, lower, upper)
            basis, (gram, cross) = line(points), line.compute_sums(data)
        else:
            basis = network.compute_features(points).astype(np.float64)
            gram, cross = _compute_sums(network, data)
        if self.orthonormal and basis.any():
            transform = compute_orthonormal_transform(basis)
            basis, cross = basis @ transform, cross @ transform
            gram = transform.T @ gram @ transform
        variance = self.noise_sd**2
        eigenvalues = np.maximum(np.linalg.eigvalsh(gram), 0)
        return Fit(
            points,
            basis,
            Posterior.from_sums(gram / variance, cross / variance, self.prior_sd),
            eigenvalues / len(data),
            float(np.sum(eigenvalues / (eigenvalues + variance / self.prior_sd**2))),
        )


def compute_orthonormal_transform(basis: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return T such that the columns of ``basis @ T`` are orthonormal in the mean over rows.

    The prior is rotation invariant, so this gives the posterior of Gram-Schmidt, more stably.
    """
    _, singular_values, directions = np.linalg.svd(basis / len(basis) ** 0.5, full_matrices=False)
    is_kept = singular_values > _RANK_TOLERANCE * singular_values[0]
    return directions[is_kept].T / singular_values[is_kept]


def _compute_sums(network: Network, data: RegressionData) -> tuple[NDArray, NDArray]:
    """Return ΦᵀΦ and Φᵀy, computing Φ in chunks of rows."""
    basis_size, row_count = network.widths[-2], max(256, _FEATURE_CHUNK_SIZE // max(network.widths))
    gram, cross = np.zeros((basis_size, basis_size)), np.zeros(basis_size)
    for start in range(0, len(data), row_count):
        chunk = data[start : start + row_count]
        features = network.compute_features(chunk.x).astype(np.float64)
        gram += features.T @ features
        cross += chunk.y @ features
    return gram, cross
