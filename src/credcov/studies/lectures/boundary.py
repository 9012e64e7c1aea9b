"""The lower endpoint of a density's support, where the limit is exponential."""

from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le

from credcov.core.sets import Interval
from credcov.models.checks import Floats
from credcov.models.endpoints import MAX_BIN_COUNT, MAX_CELL_COUNT, endpoint_posterior
from credcov.models.grid import total_variation
from credcov.studies.common.ranges import Count, Positive
from credcov.studies.common.scores import get_private_output
from credcov.studies.lectures.shared import Outputs

EDGE_DENSITY = {"uniform": 1.0, "sloped": 0.5, "beta22": 0.0}


def draw_unit_support(
    rng: np.random.Generator,
    n: Annotated[int, Ge(3), Le(10**6)],
    shape: Literal["uniform", "sloped", "beta22"],
) -> tuple[Floats, float, dict[str, float]]:
    """A sample on [0, 1] of density 1, 0.5 + x or 6x(1 − x); the true value is the endpoint 0."""
    match shape:
        case "uniform":
            x = rng.random(n)
        case "sloped":
            x = np.sqrt(0.25 + 2 * rng.random(n)) - 0.5
        case "beta22":
            x = rng.beta(2, 2, n)
    return x, 0.0, {"edge_density": EDGE_DENSITY[shape]}


def fit_endpoint_bound(
    data: Floats,
    level: float,
    bins: Annotated[Count, Le(MAX_BIN_COUNT)] | None = None,
    max_width: Positive = 3.0,
    dirichlet: Positive = 4.0,
    cells: Annotated[Count, Le(MAX_CELL_COUNT)] = 100,
) -> Outputs:
    """A credible bound for the lower endpoint under a histogram, by default of ⌈n^(1/3)⌉ bins."""
    posterior = endpoint_posterior(data, max_width, bins=bins, dirichlet=dirichlet, cells=cells)
    bound = posterior.lower_endpoint(level)
    interval = Interval(bound.lower, bound.upper, mass=level, scaled_bound=len(data) * bound.size)
    return {"interval": interval, "_gap": posterior.gap_below}


def score_exponential_distance(
    result: Outputs, true_value: float, n: int, known: dict[str, float]
) -> Outputs:
    """Total variation from the posterior of n(min X − θ₁) to its exponential limit, if any."""
    gap, rate = get_private_output(result, "_gap"), known.get("edge_density")
    if gap is None or not rate:
        return {}
    return {"total_variation": total_variation(gap.mass, -np.diff(np.exp(-n * rate * gap.edges)))}
