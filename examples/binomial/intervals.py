"""Three intervals for the probability of heads."""

from math import sqrt

from scipy.special import betaincinv, ndtri

from credcov import Interval


def draw_tosses(rng, n, p):
    return (rng.binomial(n, p), n), p


def fit_wald(data, level):
    heads, n = data
    proportion = heads / n
    half_width = ndtri((1 + level) / 2) * sqrt(proportion * (1 - proportion) / n)
    return Interval(proportion - half_width, proportion + half_width, estimate=proportion)


def fit_wilson(data, level):
    heads, n = data
    z = ndtri((1 + level) / 2)
    centre = (heads + z**2 / 2) / (n + z**2)
    half_width = z * sqrt(heads * (n - heads) / n + z**2 / 4) / (n + z**2)
    return Interval(centre - half_width, centre + half_width)


def fit_jeffreys(data, level):
    """The equal-tailed credible interval under a Beta(1/2, 1/2) prior."""
    heads, n = data
    return Interval(*betaincinv(heads + 0.5, n - heads + 0.5, [(1 - level) / 2, (1 + level) / 2]))
