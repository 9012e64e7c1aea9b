"""The semiparametric Bernstein-von Mises theorem for the centre of a symmetric density."""

import math
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le
from scipy.special import stdtrit

from credcov.core.plugin import plugin
from credcov.core.sets import Interval
from credcov.models.checks import Floats, validate_column
from credcov.models.symmetric_location import compute_fisher_information, sample_centre
from credcov.studies.common.ranges import Count, NonNegative, Positive
from credcov.studies.common.scores import get_private_output
from credcov.studies.lectures.shared import Outputs, build_schedule, describe_convergence


def draw_symmetric_mixture(
    rng: np.random.Generator,
    n: Annotated[int, Ge(2), Le(10**6)],
    shift: NonNegative,
    centre: float = 0.0,
) -> tuple[Floats, float, dict[str, float]]:
    """centre ± shift + N(0, 1), with a fair sign; the Fisher information is known."""
    x = rng.normal(centre + rng.choice([-shift, shift], n))
    return x, centre, {"information": compute_fisher_information(shift)}


@plugin(check=build_schedule)
def fit_symmetric_centre(
    data: Floats,
    rng: np.random.Generator,
    level: float,
    largest_shift: NonNegative = 4.0,
    shifts: Count = 9,
    prior_sd: Positive = 10.0,
    chains: Count = 2,
    sweeps: Count = 600,
    burn_in: int = 100,
) -> Outputs:
    """A credible interval for the centre under a symmetric normal mixture, and the t interval."""
    x, grid = validate_column(data, "data", min_size=2), np.linspace(0, largest_shift, shifts)
    fit = sample_centre(x, grid, prior_sd, build_schedule(chains, sweeps, burn_in), rng)
    interval = fit.interval(level)
    mean, se = x.mean(), x.std(ddof=1) / math.sqrt(x.size)
    half_width = stdtrit(x.size - 1, (1 + level) / 2) * se
    extras = {"mass": level, "width_ratio": interval.size / (2 * half_width)}
    extras |= describe_convergence(fit.rhat)
    return {
        "credible": Interval(
            interval.lower, interval.upper, fit.draws.mean(), fit.draws.std(), **extras
        ),
        "t": Interval(mean - half_width, mean + half_width, mean, se),
        "_draws": fit.draws,
    }


def score_efficiency_ratio(
    result: Outputs, true_value: float, n: int, known: dict[str, float]
) -> Outputs:
    """The posterior standard deviation times √(nI), which is 1 for an efficient estimator."""
    draws, information = get_private_output(result, "_draws"), known.get("information")
    if draws is None or information is None:
        return {}
    return {"credible": {"sd_ratio": draws.std() * math.sqrt(n * information)}}
