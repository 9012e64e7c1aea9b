"""Remote contiguity in the planted bisection model (Kleijn 2018, statements 148 to 150).

B is the ball of k swaps around the true split, and L and b are as in `contiguity`. Lemma 148 says
that L/d_n is bounded away from 0 in probability, where d_n = exp(−Cα|λ(p − q)|), C > 1, and α is
the mean over B of 2j(n − j) for a split j swaps away. By Jensen's inequality, log L is at least the
mean over B of the log-likelihood ratio, which depends only on the edge counts.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.special import gammaln, logsumexp, softmax
lazy from scipy.stats import binom

from credcov.models.bisection import ExactPosterior
from credcov.models.checks import Booleans, Floats, require_probability
from credcov.models.contiguity import LocalRatio


def compute_regime_ratios(n: int, p: float, q: float) -> tuple[float, float]:
    """Return the two ratios that conditions (40) and (41) require to tend to 0.

    They are n|p − q|, and √(p(1 − p)) + √(q(1 − q)) divided by it. Whatever p and q are, the larger
    one η satisfies nη³ ≥ 1 − η/n.
    """
    scaled_gap = n * abs(p - q)
    return scaled_gap, (math.sqrt(p * (1 - p)) + math.sqrt(q * (1 - q))) / scaled_gap


@dataclass(frozen=True)
class SwapBall:
    """The ball B of `radius` swaps, with log b and α, for classes of n and p > q."""

    n: int
    p: float
    q: float
    radius: int
    log_prior_mass: float
    mean_pair_count: float

    @classmethod
    @lru_cache(maxsize=64)
    def from_radius(cls, n: int, p: float, q: float, radius: int) -> Self:
        """Sum over the C(n, j)² splits at each distance j up to `radius`, which is below n/2."""
        require_probability(p=p, q=q)
        if not (p > q and 0 <= 2 * radius < n):
            raise ValueError(
                f"p must exceed q, and radius be in [0, n/2); got {p=}, {q=}, {radius=}"
            )
        swaps = np.arange(radius + 1.0)
        log_counts = 2 * (gammaln(n + 1) - gammaln(swaps + 1) - gammaln(n - swaps + 1))
        log_total = gammaln(2 * n + 1) - 2 * gammaln(n + 1) - math.log(2)
        mean_pair_count = float(softmax(log_counts) @ (2 * swaps * (n - swaps)))
        return cls(n, p, q, radius, float(logsumexp(log_counts) - log_total), mean_pair_count)

    @property
    def scale(self) -> float:
        """λα, where λ is the log odds ratio of p to q."""
        return self.mean_pair_count * math.log(self.p * (1 - self.q) / (self.q * (1 - self.p)))

    def compute_log_rate(self, constant: float) -> float:
        """Return log d_n for C = `constant`. For C = 1 it is the mean of `bound_log_ratio`."""
        return -constant * self.scale * (self.p - self.q)

    def bound_log_ratio(self, within_count: float, between_count: float) -> float:
        """Return Jensen's lower bound on log L, from the edge counts within and between classes."""
        return self.scale * (between_count / self.n**2 - within_count / (self.n * (self.n - 1)))

    def compute_exceedance_probability(self, constant: float) -> float:
        """Return the exact probability that `bound_log_ratio` is at least log d_n."""
        within_pairs, between_pairs = self.n * (self.n - 1), self.n**2
        mean = within_pairs * self.p
        half_width = 8 * math.sqrt(mean) + 20
        counts: Floats = np.arange(
            max(0, math.floor(mean - half_width)), min(within_pairs, mean + half_width) + 1.0
        )
        min_between = np.ceil(
            between_pairs * (counts / within_pairs - constant * (self.p - self.q))
        )
        return float(
            binom.pmf(counts, within_pairs, self.p)
            @ binom.sf(min_between - 1, between_pairs, self.q)
        )

    def compute_local_ratio(self, posterior: ExactPosterior, true_split: Booleans) -> LocalRatio:
        """Return log L and log b by enumeration; L is B's mean posterior mass over the truth's."""
        ball_mass, true_mass = (
            posterior.compute_ball_mass(true_split, k) for k in (self.radius, 0)
        )
        log_size = self.log_prior_mass + math.log(posterior.mass.size)
        return LocalRatio(math.log(ball_mass / true_mass) - log_size, self.log_prior_mass)
