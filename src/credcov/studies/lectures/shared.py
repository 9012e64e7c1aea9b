"""The schedules and outputs that several lecture studies use."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from annotated_types import Le

from credcov.core.sets import FiniteSet
from credcov.models.chains import MAX_RHAT, Schedule
from credcov.models.checks import Floats
from credcov.models.credible import minimal_order_set
from credcov.studies.common.scores import get_private_output

type SampleSize = Annotated[int, Le(10**7)]  # of a truth that returns every observation
type Outputs = dict[str, Any]


def build_schedule(chains: int, sweeps: int, burn_in: int) -> Schedule:
    """Return a schedule without warnings, since a study reports the proportion unconverged."""
    return Schedule(chains, sweeps, burn_in, warn=False)


def describe_convergence(rhat: float) -> Outputs:
    """Return the outputs that flag an unconverged replicate, which is still counted."""
    return {"rhat": rhat, "unconverged": rhat > MAX_RHAT}


def select_state(
    states: Sequence[Any], mass: Floats, level: float, rng: np.random.Generator
) -> Outputs:
    """Return the minimal-order set of a finite posterior, and the input of `score_true_state`."""
    members, attained, mode = minimal_order_set(mass, level, rng=rng)
    return {
        "minimal": FiniteSet([states[member] for member in members.tolist()], mass=attained),
        "_posterior": (states, mass, states[mode]),
    }


def score_true_state(result: Outputs, true_value: Any) -> Outputs:
    """The posterior mass of the true state, and whether it is the most probable one."""
    if (posterior := get_private_output(result, "_posterior")) is None:
        return {}
    states, mass, mode = posterior
    true_mass = float(mass[states.index(true_value)]) if true_value in states else 0.0
    return {"true_mass": true_mass, "map_correct": mode == true_value}
