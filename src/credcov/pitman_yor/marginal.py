"""The exact posterior law of one functional Pf."""

import copy
import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from credcov.core.sets import Interval
from credcov.pitman_yor import inversion
from credcov.pitman_yor.functionals import QuadratureRule
from credcov.pitman_yor.quadrature import Floats

type Shape = Literal["equal_tailed", "symmetric"]

_LIMIT_SOLVERS = {
    "equal_tailed": inversion.compute_equal_tailed_limits,
    "symmetric": inversion.compute_symmetric_limits,
}


@dataclass(frozen=True, eq=False)
class Marginal:
    """The posterior of Pf, which `Posterior.of` returns.

    Attributes
    ----------
    law
        The atoms of f in the sample, its law under G, the precision and the range of Pf.
    components
        Rows of σ, its posterior probability, and a shift of Pf under that σ.
    bias_per_sigma
        (K/n)(Gf − P̃f), where P̃ is uniform on the distinct values.
    bounds
        The range of the functional, to which intervals are clipped.
    """

    law: inversion.Law
    components: Floats
    bias_per_sigma: float
    bounds: tuple[float, float]

    @classmethod
    def from_atoms(
        cls,
        atoms: Floats,
        rule: QuadratureRule,
        precision: float,
        components: Floats,
        bounds: tuple[float, float] = (-math.inf, math.inf),
    ) -> Self:
        """Create the law from rows of (value of f, observations, distinct values)."""
        values, observation_counts, distinct_counts = atoms.T
        minimum, maximum = rule.minimum, rule.maximum
        if (minimum, maximum) != bounds:
            minimum, maximum = min(minimum, values.min()), max(maximum, values.max())
        law = (atoms, rule.rows, float(precision), float(minimum), float(maximum))
        bias = float(distinct_counts @ (rule.mean - values) / observation_counts.sum())
        return cls(law, components, bias, bounds)

    @property
    def sigma(self) -> float:
        """σ, or its posterior mean."""
        return float(self.components[:, 0] @ self.components[:, 1])

    @property
    def bias(self) -> float:
        """The bias term B = (σK/n)(Gf − P̃f) of Franssen (2023, equation 3.3), averaged over σ."""
        return self.sigma * self.bias_per_sigma

    @property
    def mean(self) -> float:
        return inversion.compute_moments(self.law, self.components)[0]

    @property
    def sd(self) -> float:
        return math.sqrt(inversion.compute_moments(self.law, self.components)[1])

    def corrected(self) -> Marginal:
        """Subtract the bias B. If σ has a prior, B is random with it.

        Returns
        -------
        Marginal
            The law of Pf − B.

        Examples
        --------
        >>> from credcov.pitman_yor.posterior import Prior
        >>> marginal = Prior().posterior([1, 1, 4]).of(np.abs)
        >>> math.isclose(marginal.corrected().mean, marginal.mean - marginal.bias)
        True
        """
        components = self.components.copy()
        components[:, 2] = -components[:, 0] * self.bias_per_sigma
        return copy.replace(self, components=components)

    def cdf(self, x: ArrayLike) -> Floats:
        return self._evaluate_distribution(x)[..., 0]

    def density(self, x: ArrayLike) -> Floats:
        """Evaluate the posterior density.

        Parameters
        ----------
        x
            Values of Pf.

        Returns
        -------
        numpy.ndarray
            The density, in the shape of `x`.

        Examples
        --------
        >>> from credcov.pitman_yor.posterior import Prior
        >>> Prior().posterior([1, 1, 4]).of(np.abs).density([1.0, 2.0]).shape
        (2,)
        """
        return np.maximum(self._evaluate_distribution(x)[..., 1], 0.0)

    def interval(self, level: float = 0.95, shape: Shape = "equal_tailed") -> Interval:
        """Compute a credible interval, clipped to the range of the functional.

        Parameters
        ----------
        level
            The posterior probability of the interval.
        shape
            "equal_tailed", or "symmetric" for the smallest ball about the posterior mean (Franssen
            2023, Lemma 1.4.28).

        Returns
        -------
        Interval
            Its `estimate` is the posterior mean, and its `se` the posterior standard deviation.

        Examples
        --------
        >>> from credcov.pitman_yor.posterior import Prior
        >>> ball = Prior().posterior([1, 1, 4]).of(np.abs).interval(0.9, "symmetric")
        >>> math.isclose(ball.lower + ball.upper, 2 * ball.estimate)
        True
        """
        return shift_interval(self._compute_unclipped_interval(level, shape), 0.0, self.bounds)

    def intervals(
        self, level: float = 0.95, shape: Shape = "equal_tailed"
    ) -> tuple[Interval, Interval]:
        """Compute the credible interval without and with the bias correction.

        Parameters
        ----------
        level, shape
            As for `interval`.

        Returns
        -------
        uncorrected, corrected : Interval
            The intervals for Pf and for Pf − B.

        Examples
        --------
        >>> from credcov.pitman_yor.posterior import Prior
        >>> uncorrected, corrected = Prior().posterior([1, 1, 4]).of(np.abs).intervals()
        >>> math.isclose(uncorrected.size, corrected.size)
        True
        """
        unclipped = self._compute_unclipped_interval(level, shape)
        uncorrected = shift_interval(unclipped, 0.0, self.bounds)
        if len(self.components) == 1:
            return uncorrected, shift_interval(unclipped, -self.bias, self.bounds)
        return uncorrected, self.corrected().interval(level, shape)

    def _compute_unclipped_interval(self, level: float, shape: Shape) -> Interval:
        validate_level(level)
        if shape not in _LIMIT_SOLVERS:
            raise ValueError(f"shape must be equal_tailed or symmetric; got {shape!r}")
        tail = (1 - level) / 2
        lower, upper, mean, sd = _LIMIT_SOLVERS[shape](tail, ndtri(tail), self.law, self.components)
        if math.isnan(lower + upper):
            raise ArithmeticError(f"the {shape} limits at level {level} did not converge")
        return Interval(lower, upper, mean, sd)

    def _evaluate_distribution(self, x: ArrayLike) -> Floats:
        points = np.asarray(x, dtype=np.float64)
        rows = [inversion.evaluate_distribution(p, self.law, self.components) for p in points.flat]
        return np.reshape(rows, (*points.shape, 3))


def shift_interval(interval: Interval, shift: float, bounds: tuple[float, float]) -> Interval:
    """Add `shift` to the limits and the estimate of `interval`, then clip them to `bounds`."""
    minimum, maximum = bounds
    values: tuple = (interval.lower, interval.upper, interval.estimate)
    lower, upper, estimate = [min(max(x + shift, minimum), maximum) for x in values]
    return Interval(lower, upper, estimate, interval.se)


def build_fixed_components(sigma: float) -> Floats:
    """Return the `components` of a law with one σ."""
    return np.array([[sigma, 1.0, 0.0]])


def validate_level(level: float) -> None:
    """Raise `ValueError` unless 0 < `level` < 1."""
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1; got {level!r}")
