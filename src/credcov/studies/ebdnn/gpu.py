"""The variant of `methods.fit_published` that runs under ``device=gpu``."""

from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from credcov.core.errors import Unavailable
from credcov.core.plugin import plugin
from credcov.studies.ebdnn.methods import (
    DRAW_COUNT,
    JOBS_PER_GPU,
    compute_credible_balls,
    create_recipe,
    validate_unit_cube_data,
)
lazy from credcov.ebdnn.gpu import fitting

_INSTALL_HINT = "Install credcov's gpu extra on a machine with an NVIDIA GPU, or use device=cpu."
_MEMORY_HINT = "If its memory ran out, add `--resources gpu=1` to run one job on it at a time."


@plugin(batch=500)
def fit_published_batch(
    data: list[object], rng: list[np.random.Generator], level: float, **settings: Any
) -> list[dict[str, Any]]:
    if not find_spec("jax"):
        raise Unavailable(f"device=gpu needs JAX, which is not installed. {_INSTALL_HINT}")
    try:
        device = fitting.find_gpu()
    except fitting.DeviceError as error:
        raise Unavailable(f"device=gpu, but {error}. {_INSTALL_HINT}") from error
    finish = partial(compute_credible_balls, level=level, draws=settings.get("draws", DRAW_COUNT))
    datasets = list(map(validate_unit_cube_data, data))
    try:
        return fitting.fit_many(
            create_recipe(settings), datasets, rng, finish, device, JOBS_PER_GPU
        )
    except fitting.DeviceError as error:
        raise Unavailable(f"device=gpu, but {error}. {_MEMORY_HINT}") from error
