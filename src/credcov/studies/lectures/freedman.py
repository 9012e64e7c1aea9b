"""Freedman's counterexample to consistency."""

import numpy as np
from scipy.special import expit

from credcov.models.checks import Integers
from credcov.models.freedman import Weights, compute_decoy_log_odds
from credcov.studies.common.ranges import Probability
from credcov.studies.lectures.shared import Outputs

_GEOMETRIC_PMF = 0.5 ** np.arange(1.0, 65)


def draw_geometric_counts(rng: np.random.Generator, n: int) -> tuple[Integers, None]:
    """The frequencies of 1, 2, ... in n draws with P(i) = 2^(−i)."""
    return rng.multinomial(n, _GEOMETRIC_PMF), None


def fit_freedman_decoy(data: Integers, weights: Weights, decoy: Probability = 0.25) -> Outputs:
    """The posterior mass of a wrong geometric distribution, against others near the truth."""
    log_odds = compute_decoy_log_odds(data, weights, decoy)
    return {"decoy_mass": expit(log_odds), "log_odds": log_odds}
