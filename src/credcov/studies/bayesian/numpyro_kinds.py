"""The kinds for a NumPyro model. Each draw or fit is one call of one compiled function."""

from collections import OrderedDict
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from annotated_types import Ge, Gt, Le
lazy import jax
lazy import jax.numpy as jnp
lazy from numpyro import distributions, handlers, infer, optim
lazy from numpyro.infer import autoguide

from credcov.core.draws import Draws
from credcov.core.plugin import plugin
from credcov.core.protocols import Function, FunctionSetting
from credcov.studies.bayesian import sites
from credcov.studies.bayesian.compilation import Arrays, get_compiled
from credcov.studies.bayesian.jax_nuts import compile_function, create_key, draw_key_data, run_chain
from credcov.studies.bayesian.settings import (
    ChainCount,
    DrawCount,
    SiteNames,
    StepCount,
    TargetAccept,
    TreeDepth,
    require_extra,
)


class _Site(NamedTuple):
    shape: sites.Shape  # of the distribution, or of a deterministic value
    dtype: np.dtype
    role: Literal["latent", "deterministic", "observed", "factor"]
    value_shape: sites.Shape


class _CompiledFit(NamedTuple):
    sample: (
        Function  # (key_data, dynamic) -> (draws by site, divergences, whether the fit is valid)
    )
    compute_log_likelihood: Function  # (stacked parameters, dynamic) -> array


def check_numpyro() -> None:
    require_extra("numpyro", "numpyro")


@plugin(check=check_numpyro)
def draw_numpyro_prior(
    rng: np.random.Generator,
    n: int,
    model: FunctionSetting,
    observed: SiteNames,
    inputs: FunctionSetting | None = None,
    fixed: dict[str, Any] | None = None,
    parameters: SiteNames | None = None,
    double_precision: bool = True,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Parameters from the prior of a NumPyro model, or `fixed`, and its `observed` sites."""
    input_values = sites.draw_inputs(model, inputs, rng, n)
    with jax.enable_x64(double_precision):
        sample, dynamic = get_compiled(
            _compile_prior,
            _inspect_sites,
            model,
            sites.select_prior_arguments(model, input_values, observed),
            observed=list(observed),
            fixed=fixed or {},
            parameters=parameters,
            double_precision=double_precision,
        )
        values, in_support = sample(draw_key_data(rng), dynamic)
    for name, is_valid in in_support.items():
        sites.check_support(name, bool(is_valid))
    return sites.split_prior_draw(values, input_values, observed, n)


@plugin(check=check_numpyro)
def fit_numpyro_nuts(
    data: Mapping[str, Any],
    rng: np.random.Generator,
    model: FunctionSetting,
    warmup: StepCount = 500,
    draws: DrawCount = 1000,
    chains: ChainCount = 1,
    target_accept: TargetAccept = 0.8,
    max_tree_depth: TreeDepth = 10,
    dense_mass: bool = False,
    double_precision: bool = True,
) -> Draws:
    """NumPyro's No-U-Turn sampler, with `draws` in each of the `chains`."""
    return _fit_model(
        data,
        rng,
        model,
        double_precision,
        algorithm=_run_nuts,
        warmup=warmup,
        draw_count=draws,
        chain_count=chains,
        target_accept_prob=target_accept,
        max_tree_depth=max_tree_depth,
        dense_mass=dense_mass,
    )


@plugin(check=check_numpyro)
def fit_numpyro_svi(
    data: Mapping[str, Any],
    rng: np.random.Generator,
    model: FunctionSetting,
    family: Literal["mean_field", "full_rank"] = "mean_field",
    steps: StepCount = 3000,
    learning_rate: Annotated[float, Gt(0)] = 0.05,
    particles: Annotated[int, Ge(1), Le(10_000)] = 4,
    draws: DrawCount = 1000,
    double_precision: bool = True,
) -> Draws:
    """A Gaussian variational approximation, by Adam with a learning rate that decays to zero."""
    return _fit_model(
        data,
        rng,
        model,
        double_precision,
        algorithm=_run_svi,
        family=family,
        step_count=steps,
        learning_rate=learning_rate,
        particle_count=particles,
        draw_count=draws,
    )


def _fit_model(
    data: Mapping[str, Any],
    rng: np.random.Generator,
    model: Function,
    double_precision: bool,
    **settings: Any,
) -> Draws:
    with jax.enable_x64(double_precision):
        fit, dynamic = get_compiled(
            _compile_fit, _inspect_sites, model, data, double_precision=double_precision, **settings
        )
        values, divergences, is_valid = jax.device_get(fit.sample(draw_key_data(rng), dynamic))
    if not is_valid:
        raise ValueError(sites.NON_FINITE_MESSAGE)

    def compute_test_quantities(parameters: Arrays) -> Arrays:
        with jax.enable_x64(double_precision):
            result = np.asarray(fit.compute_log_likelihood(parameters, dynamic))
        if np.isnan(result).all():  # it depends on a site that has no true value
            return {}
        return {"log_likelihood": np.where(np.isnan(result), -np.inf, result)}

    return Draws(values, divergences, test_quantities=compute_test_quantities)


def _compile_prior(
    model: Function,
    static: dict[str, Any],
    dynamic: Arrays,
    observed: list[str],
    fixed: dict[str, Any],
    parameters: list[str] | None,
    double_precision: bool,
) -> Function:
    model_sites = _inspect_sites(model, static, dynamic)
    shapes = {name: site.shape for name, site in model_sites.items()}
    names = sites.select_prior_sites(shapes, observed, parameters)
    for name, site in model_sites.items():
        if site.role in ("observed", "factor"):
            raise ValueError(
                f"cannot draw from the prior, as the site {name!r} is a factor or has data; "
                "its `obs` must be None and inputs must not include it"
            )
    fixed_values = {
        name: value.astype(np.result_type(value, model_sites[name].dtype))
        for name, value in sites.broadcast_fixed_values(fixed, shapes).items()
    }

    def sample(key_data: jax.Array, dynamic: Arrays) -> tuple[Mapping[str, Any], dict[str, Any]]:
        bound_model = _bind_model(model, static | dynamic)
        trace = _trace_model(bound_model, fixed_values, create_key(key_data))
        in_support = {
            name: jnp.all(trace[name]["fn"].support(value))
            for name, value in fixed_values.items()
            if model_sites[name].role == "latent"
        }
        return OrderedDict((name, trace[name]["value"]) for name in names), in_support

    return compile_function(sample)


def _compile_fit(
    model: Function,
    static: dict[str, Any],
    dynamic: Arrays,
    algorithm: Function,
    double_precision: bool,
    **settings: Any,
) -> _CompiledFit:
    model_sites = _inspect_sites(model, static, dynamic)
    shapes = {name: site.shape for name, site in model_sites.items()}
    observed = [name for name, site in model_sites.items() if site.role in ("observed", "factor")]
    sites.check_data_names(model, static | dynamic, shapes, observed)
    for name in observed:
        if model_sites[name].role == "observed":
            sites.check_observed_shape(name, model_sites[name].value_shape, shapes)

    def sample(key_data: jax.Array, dynamic: Arrays) -> tuple[Any, ...]:
        bound_model = _bind_model(model, static | dynamic)
        values, *diagnostics = algorithm(bound_model, create_key(key_data), **settings)
        names = [name for name in model_sites if name in values and name not in observed]
        return OrderedDict((name, values[name]) for name in names), *diagnostics

    def compute_log_likelihood(parameters: Arrays, dynamic: Arrays) -> jax.Array:
        missing = {
            name: jnp.full(site.shape, jnp.nan)
            for name, site in model_sites.items()
            if site.role == "latent" and jnp.issubdtype(site.dtype, jnp.floating)
        }
        bound_model = _bind_model(model, static | dynamic)
        with distributions.distribution.validation_enabled(False):
            trace = _trace_model(bound_model, missing | parameters, jax.random.key(0))
            sites = [trace[name] for name in observed]
            return jnp.asarray(sum(site["fn"].log_prob(site["value"]).sum() for site in sites))

    return _CompiledFit(
        compile_function(sample), compile_function(jax.vmap(compute_log_likelihood, (0, None)))
    )


def _run_nuts(
    model: Function, key: jax.Array, warmup: int, draw_count: int, chain_count: int, **options: Any
) -> tuple[dict[str, jax.Array], jax.Array, jax.Array]:
    def sample_chain(key: jax.Array) -> tuple[dict[str, jax.Array], jax.Array, jax.Array]:
        kernel = infer.NUTS(model, **options)
        positions, divergences, is_valid = run_chain(kernel, key, warmup, draw_count)
        return jax.vmap(kernel.postprocess_fn((), {}))(positions), divergences, is_valid

    values, divergences, is_valid = jax.lax.map(sample_chain, jax.random.split(key, chain_count))
    return values, divergences.sum(), is_valid.all()


def _run_svi(
    model: Function,
    key: jax.Array,
    family: str,
    step_count: int,
    learning_rate: float,
    particle_count: int,
    draw_count: int,
) -> tuple[dict[str, jax.Array], None, jax.Array]:
    guides = {"mean_field": autoguide.AutoNormal, "full_rank": autoguide.AutoMultivariateNormal}
    guide = guides[family](model)
    optimizer = optim.Adam(lambda step: learning_rate * jnp.cos(np.pi / 2 * step / step_count) ** 2)
    svi = infer.SVI(model, guide, optimizer, infer.Trace_ELBO(particle_count))
    fit_key, draw_key = jax.random.split(key)
    state, losses = jax.lax.scan(
        lambda state, _: svi.stable_update(state), svi.init(fit_key), length=step_count
    )
    guide_parameters = svi.get_params(state)

    def draw_sites(key: jax.Array) -> dict[str, jax.Array]:
        latent = handlers.seed(handlers.substitute(guide, guide_parameters), key)()
        trace = _trace_model(model, guide_parameters | latent, key)
        return {name: site["value"] for name, site in trace.items()}

    values = jax.vmap(draw_sites)(jax.random.split(draw_key, draw_count))
    return values, None, jnp.isfinite(losses).any()


def _inspect_sites(model: Function, static: dict[str, Any], dynamic: Arrays) -> dict[str, _Site]:
    """Return the sample and deterministic sites of `model`, without computing any value."""
    model_sites = {}

    def record_sites(key: jax.Array, dynamic: Arrays) -> None:
        # Initial values stand in for draws, which an improper prior does not have.
        bound_model = handlers.seed(_bind_model(model, static | dynamic), key)
        bound_model = handlers.substitute(bound_model, substitute_fn=infer.init_to_uniform)
        for name, site in handlers.trace(bound_model).get_trace().items():
            if site["type"] in ("sample", "deterministic"):
                model_sites[name] = _describe_site(site)

    jax.eval_shape(record_sites, jax.random.key(0), dynamic)
    return model_sites


def _describe_site(site: dict[str, Any]) -> _Site:
    value_shape, dtype = jnp.shape(site["value"]), jnp.result_type(site["value"])
    if site["type"] == "deterministic":
        return _Site(value_shape, dtype, "deterministic", value_shape)
    if not site["is_observed"]:
        return _Site(value_shape, dtype, "latent", value_shape)
    is_factor = site["infer"].get("is_auxiliary", False)
    return _Site(site["fn"].shape(), dtype, "factor" if is_factor else "observed", value_shape)


def _bind_model(model: Function, data: dict[str, Any]) -> Function:
    """Return `model` with `data` as its arguments and as the values of the sites so named."""
    return partial(handlers.condition(model, data), **sites.select_arguments(model, data))


def _trace_model(model: Function, values: Mapping[str, Any], key: jax.Array) -> dict[str, Any]:
    """Run `model` with `values` at the sites so named, and return its sites."""
    trace = handlers.trace(handlers.substitute(handlers.seed(model, key), dict(values))).get_trace()
    return {name: site for name, site in trace.items() if site["type"] != "plate"}
