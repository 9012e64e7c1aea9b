"""How regression data arise from a true function."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .data import RegressionData, RegressionFunction


@dataclass(frozen=True)
class Sampling:
    """The law of X on [0, 1]^dimension and of the noise in Y = f(X) + noise.

    Parameters
    ----------
    dimension
        The number of inputs.
    noise_sd
        The root mean square, over the unit cube, of the noise's standard deviation.
    noise_ratio
        The standard deviation grows geometrically in the first coordinate, by this factor in all.
    noise_df
        The noise is Student's t, scaled to that standard deviation; None makes it normal.
    design
        Each coordinate has the beta distribution with these two parameters.

    Examples
    --------
    >>> data = Sampling(dimension=2).draw(np.random.default_rng(0), 100, lambda x: x.sum(axis=1))
    >>> data.x.shape, data.y.shape
    ((100, 2), (100,))
    """

    dimension: int = 1
    noise_sd: float = 1.0
    noise_ratio: float = 1.0
    noise_df: float | None = None
    design: tuple[float, float] = (1.0, 1.0)

    def __post_init__(self) -> None:
        if self.noise_sd < 0 or min(self.dimension, self.noise_ratio, *self.design) <= 0:
            raise ValueError(
                f"dimension, noise_ratio and design must be positive, and noise_sd ≥ 0; got {self}"
            )
        if self.noise_df is not None and self.noise_df <= 2:
            raise ValueError(f"noise_df must exceed 2, for a finite variance; got {self.noise_df}")

    def compute_noise_sd(self, x: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the standard deviation of the noise at each row of `x`."""
        if self.noise_ratio == 1:
            return np.full(len(x), float(self.noise_sd))
        growth = math.log(self.noise_ratio)
        mean_square = math.expm1(2 * growth) / (2 * growth)
        return self.noise_sd / math.sqrt(mean_square) * np.exp(growth * x[:, 0])

    def draw(
        self, rng: np.random.Generator, n: int, function: RegressionFunction
    ) -> RegressionData:
        """Draw a data set.

        Parameters
        ----------
        rng : numpy.random.Generator
        n : int
            The number of observations.
        function : callable
            The regression function, which maps shape (n, dimension) to (n,).

        Returns
        -------
        RegressionData
        """
        shape = (n, self.dimension)
        x = rng.random(shape) if self.design == (1, 1) else rng.beta(*self.design, shape)
        if self.noise_df is None:
            y = rng.standard_normal(n)
        else:
            y = rng.standard_t(self.noise_df, n) * math.sqrt(1 - 2 / self.noise_df)
        y *= self.compute_noise_sd(x)
        y += function(x)
        return RegressionData(x, y)
