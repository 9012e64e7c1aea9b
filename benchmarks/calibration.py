"""Simulation-based calibration with credcov and with simuk, which must be importable.

    python benchmarks/calibration.py {numpyro,pymc} {logistic,hierarchical}

Each variant is a process on one thread with empty compilation caches, and is timed whole in CPU
seconds. One that runs fewer than 1,000 replicates is extrapolated at the mean time of its
replicates after the first two. All use one chain of 500 + 1,000 steps, in double precision.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil
lazy import jax
lazy import numpyro
lazy import pymc as pm
lazy import simuk
lazy from numpyro import distributions

import credcov
from credcov.core.environment import SINGLE_THREAD_VARIABLES

REPLICATE_COUNT, WARMUP, DRAW_COUNT = 1000, 500, 1000
ROW_COUNT, FEATURE_COUNT, GROUP_COUNT = 100, 5, 10
GROUPS = np.arange(ROW_COUNT) % GROUP_COUNT
DESIGN = np.random.default_rng(0).normal(size=(ROW_COUNT, FEATURE_COUNT))
VARIANTS = {  # the replicates that each one runs
    "numpyro": {"credcov": REPLICATE_COUNT, "simuk": 5, "simuk, JAX disk cache": 12},
    "pymc": {"credcov": 30, "credcov, NumPyro sampler": 200, "simuk": 8},
}


def numpyro_logistic(x, y=None):
    beta = numpyro.sample("beta", distributions.Normal().expand([FEATURE_COUNT]))
    numpyro.sample("y", distributions.Bernoulli(logits=x @ beta), obs=y)


def numpyro_hierarchical(x, y=None):
    beta = numpyro.sample("beta", distributions.Normal().expand([FEATURE_COUNT]))
    tau = numpyro.sample("tau", distributions.HalfNormal())
    offset = numpyro.sample("offset", distributions.Normal().expand([GROUP_COUNT]))
    sigma = numpyro.sample("sigma", distributions.LogNormal(0, 0.5))
    numpyro.sample("y", distributions.Normal(x @ beta + tau * offset[GROUPS], sigma), obs=y)


def pymc_logistic(x, y=None):
    with pm.Model() as model:
        beta = pm.Normal("beta", shape=FEATURE_COUNT)
        pm.Bernoulli("y", logit_p=x @ beta, observed=y)
    return model


def pymc_hierarchical(x, y=None):
    with pm.Model() as model:
        beta = pm.Normal("beta", shape=FEATURE_COUNT)
        tau = pm.HalfNormal("tau")
        offset = pm.Normal("offset", shape=GROUP_COUNT)
        sigma = pm.LogNormal("sigma", 0, 0.5)
        pm.Normal("y", x @ beta + tau * offset[GROUPS], sigma, observed=y)
    return model


def run_credcov(library, model, variant, replicate_count, record_progress):
    def get_inputs(rng, n):
        record_progress()
        return {"x": DESIGN}

    method = {"kind": f"{library}_nuts", "model": model, "warmup": WARMUP, "draws": DRAW_COUNT}
    if "NumPyro sampler" in variant:
        method["sampler"] = "numpyro"
    truth = {"kind": f"{library}_prior", "model": model, "inputs": get_inputs, "observed": ["y"]}
    result = credcov.simulate(
        truths={"prior": truth}, methods={"nuts": method}, n=ROW_COUNT, replicates=replicate_count
    )
    assert (result.calibration["ranks"] == replicate_count).all()


def run_simuk(library, model, variant, replicate_count, record_progress):
    class TimedSBC(simuk.SBC):
        def _compute_single_rank(self, *arguments):
            super()._compute_single_rank(*arguments)
            record_progress()

    data = {
        "x": DESIGN,
        "y": np.zeros(ROW_COUNT, dtype=int if "logistic" in model.__name__ else float),
    }
    options = {"num_simulations": replicate_count, "seed": 1, "keep_fits": False}
    if library == "pymc":
        settings = {"tune": WARMUP, "draws": DRAW_COUNT, "chains": 1, "cores": 1}
        study = TimedSBC(model(**data), sample_kwargs=settings, **options)
    else:
        numpyro.enable_x64()
        if "disk cache" in variant:
            jax.config.update("jax_compilation_cache_dir", os.environ["XDG_CACHE_HOME"])
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        settings = {"num_warmup": WARMUP, "num_samples": DRAW_COUNT, "jit_model_args": True}
        kernel = numpyro.infer.NUTS(model)
        study = TimedSBC(kernel, data_dir=data, sample_kwargs=settings, **options)
    study.run_simulations()
    assert study._simulations_complete == replicate_count


def run_variant(library, model_name, variant):
    """Print the CPU seconds and the resident megabytes at each replicate, as JSON."""
    progress, process = [], psutil.Process()

    def record_progress():
        progress.append((time.process_time(), process.memory_info().rss / 1e6))

    run = run_credcov if variant.startswith("credcov") else run_simuk
    model = globals()[f"{library}_{model_name}"]
    run(library, model, variant, VARIANTS[library][variant], record_progress)
    print(json.dumps(progress))


def time_variant(library, model_name, variant):
    """Return the CPU seconds for `REPLICATE_COUNT` replicates."""
    with tempfile.TemporaryDirectory() as cache_directory:
        caches = {
            "XDG_CACHE_HOME": cache_directory,
            "PYTENSOR_FLAGS": f"base_compiledir={cache_directory}",
        }
        start_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        process = subprocess.run(
            [sys.executable, __file__, library, model_name, "--variant", variant],
            env=os.environ | SINGLE_THREAD_VARIABLES | caches,
            capture_output=True,
            text=True,
        )
    if process.returncode:
        sys.exit(process.stderr)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start_seconds
    times, megabytes = np.transpose(json.loads(process.stdout.splitlines()[-1])[2:])
    replicate_seconds, replicate_count = np.diff(times).mean(), VARIANTS[library][variant]
    seconds += (REPLICATE_COUNT - replicate_count) * replicate_seconds
    print(
        f"{variant}: {seconds:,.0f} s; {1000 * replicate_seconds:,.0f} ms per replicate over "
        f"{replicate_count:,}, with memory from {megabytes[0]:,.0f} to {megabytes[-1]:,.0f} MB"
    )
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=VARIANTS)
    parser.add_argument("model", choices=["logistic", "hierarchical"])
    parser.add_argument("--variant", help="run this variant only, in this process")
    arguments = parser.parse_args()
    if arguments.variant:
        run_variant(arguments.library, arguments.model, arguments.variant)
        return
    seconds = {
        variant: time_variant(arguments.library, arguments.model, variant)
        for variant in VARIANTS[arguments.library]
    }
    for ours in (variant for variant in seconds if variant.startswith("credcov")):
        for peer in (variant for variant in seconds if variant.startswith("simuk")):
            print(f"{ours} against {peer}: {seconds[peer] / seconds[ours]:.1f}x")


if __name__ == "__main__":
    main()
