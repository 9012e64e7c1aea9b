"""The Gaussian posterior of a network's output weights, and the radii of its credible balls."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg.lapack import dtrtri

from .kernels.matrices import compute_column_squares


@dataclass(frozen=True, eq=False)
class Distances:
    """How far each posterior draw is from the posterior mean, over a set of points.

    Attributes
    ----------
    l2, sup : ndarray of shape (draws,)
        The root mean square difference, and the largest absolute difference.
    """

    l2: NDArray[np.float64]
    sup: NDArray[np.float64]

    def radii(self, level: float) -> tuple[float, float]:
        """Return the radii of the balls that hold a proportion of the draws.

        Parameters
        ----------
        level : float
            That proportion.

        Returns
        -------
        l2_radius, sup_radius : float

        Examples
        --------
        >>> Distances(np.array([1.0, 2.0, 3.0]), np.array([2.0, 4.0, 6.0])).radii(0.5)
        (2.0, 4.0)
        """
        l2, sup = np.quantile([self.l2, self.sup], level, axis=1)
        return float(l2), float(sup)


@dataclass(frozen=True, eq=False)
class Posterior:
    """The normal law of the weights w in y = Φw + noise, with covariance ``root @ root.T``.

    With independent N(0, τ²) priors and noise variance s², the covariance is
    (ΦᵀΦ/s² + I/τ²)⁻¹ and the mean is the covariance times Φᵀy/s². A `basis` argument holds
    the basis functions at some points, with a row per point.

    Examples
    --------
    >>> posterior = Posterior.fit(np.ones((3, 1)), [1.0, 2.0, 5.0])
    >>> posterior.mean, posterior.covariance
    (array([2.]), array([[0.25]]))
    """

    mean: NDArray[np.float64]
    root: NDArray[np.float64]

    @classmethod
    def fit(
        cls, basis: ArrayLike, y: ArrayLike, noise_sd: ArrayLike = 1.0, prior_sd: ArrayLike = 1.0
    ) -> "Posterior":
        """Condition on data. `noise_sd` may differ by row and `prior_sd` by basis function."""
        noise_sd = np.asarray(noise_sd, dtype=np.float64)
        if not np.all(noise_sd > 0):
            raise ValueError(f"noise_sd must be positive; got {noise_sd.min()}")
        scaled = np.asarray(basis) / noise_sd.reshape(-1, 1)
        return cls.from_sums(scaled.T @ scaled, (np.asarray(y) / noise_sd) @ scaled, prior_sd)

    @classmethod
    def from_sums(
        cls, gram: NDArray[np.float64], cross: NDArray[np.float64], prior_sd: ArrayLike = 1.0
    ) -> "Posterior":
        """Condition on `gram` = ΦᵀΦ/s² and `cross` = Φᵀy/s², which can be summed in chunks."""
        prior_sd = np.broadcast_to(np.asarray(prior_sd, dtype=np.float64), cross.shape)
        if not np.all(prior_sd > 0):
            raise ValueError(f"prior_sd must be positive; got {prior_sd.min()}")
        root, _ = dtrtri(np.linalg.cholesky(gram + np.diag(prior_sd**-2)).T)
        return cls(root @ (cross @ root), root)

    @property
    def covariance(self) -> NDArray[np.float64]:
        return self.root @ self.root.T

    def compute_sd(self, basis: NDArray[np.floating]) -> NDArray[np.float64]:
        """Return the posterior standard deviation of the function at each point."""
        return np.linalg.norm(basis @ self.root, axis=1)

    def draw_deviations(
        self, basis: NDArray[np.floating], rng: np.random.Generator, draws: int = 1000
    ) -> NDArray[np.float64]:
        """Draw the function minus its mean ``basis @ mean``, in shape (draws, points)."""
        return rng.standard_normal((len(self.mean), draws)).T @ (basis @ self.root).T

    def distances(
        self, basis: NDArray[np.floating], rng: np.random.Generator, draws: int = 1000
    ) -> Distances:
        """Draw from the posterior, and return each draw's distances from the posterior mean.

        The draws are those of `draw_deviations`, but are not stored. The distances are accurate
        to about five digits, which is far finer than their Monte Carlo error.

        Parameters
        ----------
        basis : ndarray of shape (points, k)
            The basis functions at the points over which to take the norms.
        rng : numpy.random.Generator
        draws : int
            The number of draws.

        Returns
        -------
        Distances

        Examples
        --------
        >>> posterior = Posterior(mean=np.zeros(1), root=np.eye(1))
        >>> distances = posterior.distances(np.ones((9, 1)), np.random.default_rng(0), 10_000)
        >>> round(distances.radii(0.95)[0], 1)
        2.0
        """
        function_root = basis @ self.root
        scale = np.abs(function_root).max() or 1.0  # keeps any units within single precision
        if not np.isfinite(scale):
            raise ValueError("the basis must be finite")
        squares = compute_column_squares(
            function_root / scale, rng.standard_normal((len(self.mean), draws))
        )
        total, largest = scale * np.sqrt(squares, dtype=np.float64)
        return Distances(total / len(basis) ** 0.5, largest)
