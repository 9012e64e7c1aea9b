"""A PyMC model that is compiled once and then sampled for many data sets.

The model function is called with PyTensor shared variables for its dynamic inputs. Each replicate
only sets their values.
"""

from typing import Any, NamedTuple
lazy from unittest import mock

import numpy as np
lazy import jax
lazy import pymc as pm
lazy import pytensor
lazy from numpyro.infer import NUTS
lazy from pymc.blocking import DictToArrayBijection
lazy from pymc.initial_point import make_initial_point_fn
lazy from pymc.pytensorf import join_nonshared_inputs, reseed_rngs
lazy from pymc.step_methods.hmc.quadpotential import QuadPotentialDiagAdapt
lazy from pytensor.graph import ancestors, graph_replace
lazy from pytensor.tensor.shape import Shape, Shape_i

from credcov.core.protocols import Function
from credcov.studies.bayesian import sites
from credcov.studies.bayesian.compilation import Arrays
from credcov.studies.bayesian.jax_nuts import compile_function, create_key, draw_key_data, run_chain

_MAX_INITIAL_POINT_COUNT = 11  # as in pm.sample


class SamplerOptions(NamedTuple):
    sampler: str
    warmup: int
    draw_count: int
    chain_count: int
    target_accept: float
    max_tree_depth: int


class SharedModel:
    """A PyMC model whose dynamic inputs can be replaced, observed at the variables in the data."""

    def __init__(self, model: Function, static: dict[str, Any], dynamic: Arrays) -> None:
        shared = {
            name: pytensor.shared(array, f"input {name}", shape=array.shape)
            for name, array in dynamic.items()
        }
        input_names = {variable: name for name, variable in shared.items()}
        containers = {}
        create_data = pm.Data

        def wrap_input(name: str, value: Any, **options: Any) -> Any:
            """Stand in for `pm.Data`, which refuses a shared variable."""
            if not isinstance(value, pytensor.compile.SharedVariable):
                return create_data(name, value, **options)
            container = create_data(name, value.get_value(), **options)
            containers[container.name] = input_names[value]
            return container

        data = static | shared
        with mock.patch.object(pm, "Data", wrap_input):
            self.model = model(**sites.select_arguments(model, data))
        if not isinstance(self.model, pm.Model):
            raise TypeError(f"the model must return a pm.Model; got {type(self.model).__name__}")
        self.shapes = _compute_shapes(self.model, [*(x.name for x in input_names), *containers])
        observations = {
            variable.name: data[variable.name]
            for variable in self.model.free_RVs
            if data.get(variable.name) is not None
        }
        for name in observations:
            sites.check_observed_shape(name, np.shape((static | dynamic)[name]), self.shapes)
        if observations:
            self.model = pm.observe(self.model, observations)
        self._variables = [
            *input_names.items(),
            *((self.model[name], input_name) for name, input_name in containers.items()),
        ]

    def set_data(self, dynamic: Arrays) -> None:
        for variable, name in self._variables:
            variable.set_value(dynamic[name].astype(variable.dtype))


class Prior(SharedModel):
    def __init__(
        self,
        model: Function,
        static: dict[str, Any],
        dynamic: Arrays,
        observed: list[str],
        fixed: dict[str, Any],
        parameters: list[str] | None,
    ) -> None:
        super().__init__(model, static, dynamic)
        self._names = sites.select_prior_sites(self.shapes, observed, parameters)
        ordered = [x for x, t in self.model.rvs_to_transforms.items() if _is_ordered(t)]
        for variable in [*self.model.observed_RVs, *self.model.potentials, *ordered]:
            raise ValueError(
                f"cannot draw from the prior, as {variable.name!r} is a potential, has an ordered "
                "transform or has data; its `observed` must be None and inputs must not include it"
            )
        constants = {
            self.model[name]: pytensor.tensor.constant(self.model[name].type.filter(value.tolist()))
            for name, value in sites.broadcast_fixed_values(fixed, self.shapes).items()
        }
        # A transform maps a value outside its variable's support to NaN.
        self._unconstrained = {
            variable.name: transform.forward(value, *variable.owner.inputs)
            for variable, value in constants.items()
            if (transform := self.model.rvs_to_transforms.get(variable))
        }
        outputs = [*(self.model[name] for name in self._names), *self._unconstrained.values()]
        outputs = graph_replace([x.copy() for x in outputs], constants, strict=False)
        with np.errstate(invalid="ignore"):
            self._sample, updates = pm.compile([], outputs, random_seed=False, return_updates=True)
        self._generators = list(updates)

    def draw_sites(self, rng: np.random.Generator) -> Arrays:
        reseed_rngs(self._generators, _draw_seed(rng))
        outputs = self._sample()
        for name, value in zip(self._unconstrained, outputs[len(self._names) :], strict=True):
            sites.check_support(name, not np.isnan(value).any())
        return dict(zip(self._names, outputs, strict=False))


class Posterior(SharedModel):
    def __init__(self, model: Function, static: dict[str, Any], dynamic: Arrays) -> None:
        super().__init__(model, static, dynamic)
        observed = [variable.name for variable in self.model.observed_RVs + self.model.potentials]
        sites.check_data_names(model, static | dynamic, self.shapes, observed)
        if discrete := [variable.name for variable in self.model.discrete_value_vars]:
            raise ValueError(
                f"NUTS cannot sample the discrete variables {discrete}; "
                f"{sites.describe_sites(self.shapes)}"
            )
        self._draw_point = make_initial_point_fn(
            model=self.model, jitter_rvs=set(self.model.free_RVs), return_transformed=True
        )
        point = self._draw_point(0)
        try:
            self._log_density = self.model.logp_dlogp_function(
                ravel_inputs=True, initial_point=point
            )
        except ValueError as error:  # such as data whose shape does not fit their variable
            raise ValueError(f"{error}; {sites.describe_sites(self.shapes)}") from error
        self._log_density.trust_input = True
        self._log_density.set_extra_values({})

        self._names = [name for name in self.shapes if name not in observed]
        values = self.model.replace_rvs_by_values([self.model[name] for name in self._names])
        # The log density and then each variable, as functions of the unconstrained position.
        self._outputs, self._position = join_nonshared_inputs(
            point, [self.model.logp(), *values], self.model.value_vars
        )
        self._constrain = pm.compile([self._position], self._outputs[1:], trust_input=True)
        self._jax_samplers: dict[SamplerOptions, Function] = {}
        self._log_likelihoods: dict[tuple[str, ...], Function | None] = {}

    def sample(self, rng: np.random.Generator, options: SamplerOptions) -> tuple[Arrays, int]:
        """Return the draws by variable, of shape (chains, draws, ...), and the divergences."""
        points = [self._draw_valid_point(rng) for _ in range(options.chain_count)]
        run = self._run_pymc_chains if options.sampler == "pymc" else self._run_numpyro_chains
        columns, divergences = run(points, rng, options)
        return dict(zip(self._names, columns, strict=True)), divergences

    def _run_pymc_chains(
        self, points: list[Arrays], rng: np.random.Generator, options: SamplerOptions
    ) -> tuple[list[np.ndarray], int]:
        starts = [DictToArrayBijection.map(point) for point in points]
        mean = np.mean([start.data for start in starts], axis=0)
        draws, divergences = [], 0
        for point, position in zip(points, starts, strict=True):
            step = pm.NUTS(
                self.model.value_vars,
                model=self.model,
                logp_dlogp_func=self._log_density,
                initial_point=point,
                potential=QuadPotentialDiagAdapt(len(mean), mean, np.ones_like(mean), 10),
                target_accept=options.target_accept,
                max_treedepth=options.max_tree_depth,
            )
            chain_rng = np.random.default_rng(_draw_seed(rng))
            step.setup_chain(chain_rng, options.warmup, options.draw_count)
            for _ in range(options.warmup):
                position, _ = step.astep(position)
            step.stop_tuning()
            for _ in range(options.draw_count):
                position, _ = step.astep(position)
                draws.append(self._constrain(position.data))
            divergences += step.divergences
        columns = zip(*draws, strict=True)
        shape = options.chain_count, options.draw_count
        return [np.reshape(column, shape + column[0].shape) for column in columns], divergences

    def _run_numpyro_chains(
        self, points: list[Arrays], rng: np.random.Generator, options: SamplerOptions
    ) -> tuple[list[np.ndarray], int]:
        if options not in self._jax_samplers:
            self._jax_samplers[options] = self._compile_numpyro_chains(options)
        starts = np.array([DictToArrayBijection.map(point).data for point in points])
        with jax.enable_x64():
            return jax.device_get(self._jax_samplers[options](draw_key_data(rng), starts))

    def _compile_numpyro_chains(self, options: SamplerOptions) -> Function:
        was_x64_enabled = jax.config.jax_enable_x64
        with jax.enable_x64():
            function = pm.compile([self._position], self._outputs, mode="JAX")
        jax.config.update("jax_enable_x64", was_x64_enabled)  # PyTensor has set it globally

        def sample(key_data: jax.Array, starts: jax.Array, data: list[jax.Array]) -> Any:
            def evaluate(position: jax.Array) -> list[jax.Array]:
                return function.vm.jit_fn(position, *data)

            def sample_chain(arguments: tuple[jax.Array, jax.Array]) -> Any:
                kernel = NUTS(
                    potential_fn=lambda position: -evaluate(position)[0],
                    target_accept_prob=options.target_accept,
                    max_tree_depth=options.max_tree_depth,
                )
                key, start = arguments
                positions, divergences, _ = run_chain(
                    kernel, key, options.warmup, options.draw_count, start
                )
                return jax.vmap(evaluate)(positions)[1:], divergences

            keys = jax.random.split(create_key(key_data), options.chain_count)
            columns, divergences = jax.lax.map(sample_chain, (keys, starts))
            return columns, divergences.sum()

        compiled = compile_function(sample)
        return lambda key_data, starts: compiled(
            key_data, starts, [variable.get_value() for variable in function.get_shared()]
        )

    def compute_test_quantities(self, dynamic: Arrays, parameters: Arrays) -> Arrays:
        """Return the log-likelihood at the stacked `parameters`, if they determine it."""
        if (names := tuple(parameters)) not in self._log_likelihoods:
            self._log_likelihoods[names] = self._compile_log_likelihood(names)
        if (log_likelihood := self._log_likelihoods[names]) is None:
            return {}
        self.set_data(dynamic)
        points = zip(*parameters.values(), strict=True)
        result = np.array([log_likelihood(*point) for point in points])
        return {"log_likelihood": np.where(np.isnan(result), -np.inf, result)}

    def _draw_valid_point(self, rng: np.random.Generator) -> Arrays:
        for _ in range(_MAX_INITIAL_POINT_COUNT):
            point = self._draw_point(_draw_seed(rng))
            if np.isfinite(self._log_density([DictToArrayBijection.map(point).data])[0]):
                return point
        raise ValueError(sites.NON_FINITE_MESSAGE)

    def _compile_log_likelihood(self, names: tuple[str, ...]) -> Function | None:
        inputs = {self.model[name]: self.model[name].type() for name in names}
        observations = {x: self.model.rvs_to_values[x] for x in self.model.observed_RVs}
        unknown = set(ancestors(observations, blockers=inputs)) - set(inputs)
        if not observations or unknown.intersection(self.model.free_RVs):
            return None
        terms = []
        for variable, value in observations.items():
            others = {x: y.astype(x.dtype) for x, y in observations.items() if x is not variable}
            distribution = graph_replace(variable, inputs | others, strict=False)
            terms.append(pm.logp(distribution, value).sum())
        return pm.compile(
            list(inputs.values()), sum(terms), on_unused_input="ignore", allow_input_downcast=True
        )


def _compute_shapes(model: pm.Model, input_names: list[str]) -> dict[str, sites.Shape]:
    """Return the shapes of the random and deterministic variables, in order of definition.

    Raise `TypeError` if one depends on the value of a variable in `input_names`.
    """
    variables = {*model.basic_RVs, *model.deterministics}
    shapes = {name: x.shape for name, x in model.named_vars.items() if x in variables}
    compute_shapes = pytensor.function([], list(shapes.values()), mode="FAST_COMPILE")
    graph = compute_shapes.maker.fgraph
    shape_reads = [node.out for node in graph.apply_nodes if isinstance(node.op, Shape | Shape_i)]
    sources = {x.name for x in ancestors(graph.outputs, blockers=shape_reads)}
    if not sources.isdisjoint(input_names):
        raise TypeError("a shape depends on the value of an input, which must be static")
    return {name: tuple(x.tolist()) for name, x in zip(shapes, compute_shapes(), strict=True)}


def _is_ordered(transform: Any) -> bool:
    parts = getattr(transform, "transform_list", [transform])
    return any(isinstance(part, pm.distributions.transforms.Ordered) for part in parts)


def _draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))
