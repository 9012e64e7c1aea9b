"""Matching a study's inputs and settings with the arguments and sites of a model function."""

import inspect
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from credcov.core.protocols import Function

NON_FINITE_MESSAGE = "the model's log density is not finite; check the data and the supports"

type Shape = tuple[int, ...]


def draw_inputs(
    model: Function, inputs: Function | None, rng: np.random.Generator, n: int
) -> dict[str, Any]:
    """Return the result of `inputs(rng, n)`, with `n` added if `model` declares it."""
    values = inputs(rng, n) if inputs else {}
    if not isinstance(values, Mapping):
        raise TypeError(
            f"inputs must return a dict of the model's arguments; got {type(values).__name__}"
        )
    return ({"n": n} if "n" in _get_parameters(model) else {}) | dict(values)


def select_arguments(model: Function, data: Mapping[str, Any]) -> dict[str, Any]:
    """Return the entries of `data` that `model` accepts as keyword arguments."""
    parameters = _get_parameters(model)
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return dict(data)
    return {name: value for name, value in data.items() if name in parameters}


def select_prior_arguments(
    model: Function, inputs: Mapping[str, Any], observed: Iterable[str]
) -> dict[str, Any]:
    """Return `inputs`, with None for each argument of `model` that is to be simulated."""
    return {name: None for name in observed if name in _get_parameters(model)} | dict(inputs)


def check_site_names(setting: str, names: Iterable[str], sites: Mapping[str, Shape]) -> None:
    """Raise `ValueError` if one of the `names` under `setting` is not among `sites`."""
    if unknown := [name for name in names if name not in sites]:
        raise ValueError(f"{setting} has the unknown sites {unknown}; {describe_sites(sites)}")


def check_data_names(
    model: Function, data: Mapping[str, Any], sites: Mapping[str, Shape], observed: Collection[str]
) -> None:
    """Raise `ValueError` unless the model uses every entry of `data` and observes some site."""
    # `draw_inputs` adds n for the generating model, which may differ from the fitted one.
    used = {"n", *select_arguments(model, data), *observed}
    if unused := [name for name in data if name not in used]:
        raise ValueError(
            f"the data have {unused}, which are neither arguments nor sample sites of the model; "
            f"{describe_sites(sites)}"
        )
    if not observed:
        raise ValueError(f"the data {list(data)} leave no site observed; {describe_sites(sites)}")


def check_observed_shape(name: str, shape: Shape, sites: Mapping[str, Shape]) -> None:
    """Raise `ValueError` if data of this `shape` would be broadcast against the site `name`."""
    if not _can_broadcast(sites[name], shape):
        raise ValueError(f"the data for {name!r} have shape {shape}; {describe_sites(sites)}")


def broadcast_fixed_values(
    fixed: Mapping[str, Any], sites: Mapping[str, Shape]
) -> dict[str, np.ndarray]:
    """Return each of the `fixed` values in the shape of its site."""
    check_site_names("fixed", fixed, sites)
    for name, value in fixed.items():
        if not _can_broadcast(np.shape(value), sites[name]):
            raise ValueError(f"fixed {name!r} has shape {np.shape(value)}; {describe_sites(sites)}")
    return {name: np.broadcast_to(value, sites[name]) for name, value in fixed.items()}


def check_support(name: str, is_in_support: bool) -> None:
    if not is_in_support:
        raise ValueError(f"fixed {name!r} is outside the support of its prior")


def select_prior_sites(
    sites: Mapping[str, Shape], observed: list[str], parameters: list[str] | None
) -> list[str]:
    """Return the names of the sites that a prior draw must yield: parameters, then data."""
    check_site_names("observed", observed, sites)
    check_site_names("parameters", parameters or (), sites)
    return [name for name in parameters or sites if name not in observed] + observed


def split_prior_draw(
    values: Mapping[str, Any], inputs: Mapping[str, Any], observed: Collection[str], n: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the data and the true value, from the `values` of the sites."""
    arrays = {name: np.array(value) for name, value in values.items()}
    if n > 1 and not inputs and all(arrays[name].size == 1 for name in observed):
        raise ValueError(
            f"n is {n}, but the model draws a single observation; give it an argument `n`, and "
            "the observed site that length through a plate or `shape`"
        )
    true_value = {
        name: array if array.ndim else array.item()
        for name, array in arrays.items()
        if name not in observed
    }
    return {**inputs, **{name: arrays[name] for name in observed}}, true_value


def describe_sites(sites: Mapping[str, Shape]) -> str:
    return "the model's sites are " + ", ".join(f"{name} {shape}" for name, shape in sites.items())


def _can_broadcast(shape: Shape, target_shape: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(target_shape), strict=False)
    return len(shape) <= len(target_shape) and all(size in (1, target) for size, target in pairs)


@lru_cache(maxsize=64)
def _get_parameters(model: Function) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(model).parameters
