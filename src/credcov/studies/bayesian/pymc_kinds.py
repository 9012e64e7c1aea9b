"""The kinds for a function that returns a PyMC model."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

import numpy as np

from credcov.core.draws import Draws
from credcov.core.plugin import plugin
from credcov.core.protocols import FunctionSetting
from credcov.studies.bayesian import sites
from credcov.studies.bayesian.compilation import get_compiled
from credcov.studies.bayesian.pymc_model import Posterior, Prior, SamplerOptions, SharedModel
from credcov.studies.bayesian.settings import (
    ChainCount,
    DrawCount,
    SiteNames,
    StepCount,
    TargetAccept,
    TreeDepth,
    require_extra,
)


def check_pymc() -> None:
    require_extra("pymc", "pymc")


def check_sampler(sampler: str) -> None:
    check_pymc()
    require_extra(sampler, sampler)


@plugin(check=check_pymc)
def draw_pymc_prior(
    rng: np.random.Generator,
    n: int,
    model: FunctionSetting,
    observed: SiteNames,
    inputs: FunctionSetting | None = None,
    fixed: dict[str, Any] | None = None,
    parameters: SiteNames | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Parameters from the prior of a PyMC model, or `fixed`, and its `observed` variables."""
    input_values = sites.draw_inputs(model, inputs, rng, n)
    prior, dynamic = get_compiled(
        Prior,
        SharedModel,
        model,
        sites.select_prior_arguments(model, input_values, observed),
        observed=list(observed),
        fixed=fixed or {},
        parameters=parameters,
    )
    prior.set_data(dynamic)
    return sites.split_prior_draw(prior.draw_sites(rng), input_values, observed, n)


@plugin(check=check_sampler)
def fit_pymc_nuts(
    data: Mapping[str, Any],
    rng: np.random.Generator,
    model: FunctionSetting,
    warmup: StepCount = 500,
    draws: DrawCount = 1000,
    chains: ChainCount = 1,
    target_accept: TargetAccept = 0.8,
    max_tree_depth: TreeDepth = 10,
    sampler: Literal["pymc", "numpyro"] = "pymc",
) -> Draws:
    """The No-U-Turn `sampler`, initialised as by `pm.sample`, with `draws` in each chain."""
    posterior, dynamic = get_compiled(Posterior, SharedModel, model, data)
    posterior.set_data(dynamic)
    options = SamplerOptions(sampler, warmup, draws, chains, target_accept, max_tree_depth)
    values, divergences = posterior.sample(rng, options)
    test_quantities = partial(posterior.compute_test_quantities, dynamic)
    return Draws(values, divergences, test_quantities=test_quantities)
