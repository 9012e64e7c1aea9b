"""The kind for a Stan program, through CmdStanPy."""

import fcntl
import hashlib
import re
import sys
import tempfile
from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy import cmdstanpy

from credcov.core.draws import Draws
from credcov.core.environment import get_compile_cache_directory
from credcov.core.errors import Unavailable
from credcov.core.plugin import plugin
from credcov.core.protocols import FileSetting
from credcov.studies.bayesian.settings import (
    ChainCount,
    DrawCount,
    StepCount,
    TargetAccept,
    TreeDepth,
    require_extra,
)

_INCLUDE = re.compile(r'^[ \t]*#include[ \t]*[<"]?([^\s>"]+)[>"]?', re.MULTILINE)
_SIGNIFICANT_DIGITS = 17  # enough to restore any double


class _Program(NamedTuple):
    model: cmdstanpy.CmdStanModel
    input_names: list[str]
    parameter_names: list[str]


def check_stan(model: Path) -> None:
    """Compile `model`, so that its errors appear, and its executable exists, before any job."""
    require_extra("stan", "cmdstanpy")
    try:
        cmdstanpy.cmdstan_path()
    except ValueError:
        raise Unavailable(
            "CmdStan was not found. Install it with `conda install -c conda-forge cmdstan` or "
            "`install_cmdstan`, or set the environment variable CMDSTAN to its directory"
        ) from None
    _load_program(model)


@plugin(check=check_stan)
def fit_stan_nuts(
    data: Mapping[str, Any],
    rng: np.random.Generator,
    model: FileSetting,
    warmup: StepCount = 500,
    draws: DrawCount = 1000,
    chains: ChainCount = 1,
    target_accept: TargetAccept = 0.8,
    max_tree_depth: TreeDepth = 10,
) -> Draws:
    """Stan's No-U-Turn sampler for the program `model`, with `draws` in each of the `chains`."""
    program = _load_program(model)
    if not isinstance(data, Mapping):
        raise TypeError(f"the data must be a dict of Stan's data; got {type(data).__name__}")
    if missing := [name for name in program.input_names if name not in data]:
        raise ValueError(
            f"the data lack {missing}: they have {list(data)}, and the data block of "
            f"{Path(model).name} has {program.input_names}"
        )
    inputs = {name: data[name] for name in program.input_names}
    with tempfile.TemporaryDirectory() as output_directory, cmdstanpy.disable_logging():
        fit = program.model.sample(
            inputs,
            chains=chains,
            parallel_chains=1,
            seed=int(rng.integers(2**31)),
            iter_warmup=warmup,
            iter_sampling=draws,
            adapt_delta=target_accept,
            max_treedepth=max_tree_depth,
            sig_figs=_SIGNIFICANT_DIGITS,
            output_dir=output_directory,
            show_progress=False,
        )
        values = {
            name: array.reshape(chains, draws, *array.shape[1:])
            for name, array in fit.stan_variables().items()
        }
        test_quantities = partial(_compute_test_quantities, program, inputs)
        return Draws(values, fit.divergences, test_quantities=test_quantities)


def _compute_test_quantities(
    program: _Program, inputs: dict[str, Any], parameters: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Return the log density at the stacked `parameters`, if they include all of the program's."""
    if not set(program.parameter_names) <= set(parameters):
        return {}
    columns = {
        ".".join([name, *(str(i + 1) for i in index[::-1])]): parameters[name].T[index]
        for name in program.parameter_names
        for index in np.ndindex(parameters[name].shape[:0:-1])  # Stan's order is column-major
    }
    points = np.column_stack(list(columns.values()))
    with tempfile.TemporaryDirectory() as directory, cmdstanpy.disable_logging():

        def compute_log_density(points: np.ndarray) -> np.ndarray:
            path = Path(directory, "points.csv")
            np.savetxt(path, points, delimiter=",", header=",".join(columns), comments="")
            result = program.model.log_prob(
                str(path), inputs, jacobian=False, sig_figs=_SIGNIFICANT_DIGITS
            )
            return result["lp__"].to_numpy()

        try:
            return {"log_density": compute_log_density(points)}
        except RuntimeError:  # the true value, which comes first, is outside the support
            return {"log_density": np.r_[-np.inf, compute_log_density(points[1:])]}


def _load_program(path: Path) -> _Program:
    return _compile_source(_read_source(Path(path), Path(path).parent), Path(path).stem)


def _read_source(path: Path, include_directory: Path, parents: tuple[Path, ...] = ()) -> str:
    """Return the program in `path` with its `#include` directives expanded."""
    if path in parents:
        raise ValueError(f"{path} includes itself")
    return _INCLUDE.sub(
        lambda match: _read_source(
            include_directory / match[1], include_directory, (*parents, path)
        ),
        path.read_text(encoding="utf-8"),
    )


@lru_cache(maxsize=16)
def _compile_source(source: str, stem: str) -> _Program:
    """Compile `source` in the shared cache, unless another process has done so."""
    digest = hashlib.sha256(f"{cmdstanpy.cmdstan_path()}\n{source}".encode()).hexdigest()
    directory = get_compile_cache_directory() / "stan" / digest[:20]
    directory.mkdir(parents=True, exist_ok=True)
    stan_file = directory / (re.sub(r"[^A-Za-z0-9]", "_", stem) + ".stan")
    with (directory / "lock").open("w") as lock, cmdstanpy.disable_logging():
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stan_file.with_suffix("").exists():
            print(f"Compiling {stem}.stan, which may take a minute.", file=sys.stderr, flush=True)
            stan_file.write_text(source, encoding="utf-8")
        model = cmdstanpy.CmdStanModel(stan_file)
        declarations = model.src_info()
    return _Program(model, list(declarations["inputs"]), list(declarations["parameters"]))
