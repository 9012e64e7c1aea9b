"""NumPyro's NUTS for many data sets: all at once under `vmap`, and one at a time on one core.

    python benchmarks/numpyro_vmap.py [--fits 1000]

The model is a logistic regression with 100 rows and five coefficients. Each fit is one chain of
500 warm-up steps and 1,000 draws, in single precision. `vmap` runs on JAX's default device, which
is the GPU if there is one. This needs Python 3.12 or later with NumPyro, but not credcov.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", PJRT_NPROC="1")

import argparse
import time

import jax
import numpy as np
import numpyro
from numpyro.distributions import Bernoulli, Normal
from numpyro.infer import MCMC, NUTS

ROW_COUNT, COEFFICIENT_COUNT = 100, 5
WARMUP_COUNT, DRAW_COUNT = 500, 1000
SEQUENTIAL_FIT_COUNT = 20
LEVEL = 0.9


def define_model(x, y):
    beta = numpyro.sample("beta", Normal().expand([COEFFICIENT_COUNT]).to_event())
    numpyro.sample("y", Bernoulli(logits=x @ beta), obs=y)


def sample_posterior(key, x, y):
    mcmc = MCMC(
        NUTS(define_model), num_warmup=WARMUP_COUNT, num_samples=DRAW_COUNT, progress_bar=False
    )
    mcmc.run(key, x, y)
    return mcmc.get_samples()["beta"]


def draw_datasets(fit_count):
    """Draw coefficients from the prior, so that a correct sampler's intervals cover at `LEVEL`."""
    rng = np.random.default_rng(0)
    beta = rng.standard_normal((fit_count, COEFFICIENT_COUNT))
    x = rng.standard_normal((fit_count, ROW_COUNT, COEFFICIENT_COUNT))
    y = rng.logistic(size=(fit_count, ROW_COUNT)) < np.matvec(x, beta)
    return beta, x.astype(np.float32), y.astype(np.int32)


def time_fits(function, calls, device):
    """Return the seconds to compile, the seconds to make all `calls`, and their draws."""
    calls = jax.device_put(calls, device)
    start = time.perf_counter()
    compiled = jax.jit(function).lower(*calls[0]).compile()
    compile_end = time.perf_counter()
    draws = np.array([compiled(*arguments) for arguments in calls])
    return compile_end - start, time.perf_counter() - compile_end, draws


def print_row(label, true_beta, compile_seconds, run_seconds, draws):
    draws = draws.reshape(-1, DRAW_COUNT, COEFFICIENT_COUNT)
    lower, upper = np.quantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=1)
    true_beta = true_beta[: len(draws)]
    coverage = np.mean((lower <= true_beta) & (true_beta <= upper))
    print(
        f"| {label} | {len(draws):,} | {compile_seconds:.1f} | {run_seconds:.2f} "
        f"| {1000 * run_seconds / len(draws):.2f} | {coverage:.3f} |",
        flush=True,
    )
    return run_seconds / len(draws)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fits", type=int, default=1000, help="data sets under vmap")
    fit_count = parser.parse_args().fits
    beta, x, y = draw_datasets(fit_count)
    keys = jax.random.split(jax.random.PRNGKey(0), fit_count)
    device, cpu = jax.devices()[0], jax.devices("cpu")[0]
    print(
        f"| NumPyro {numpyro.__version__}, JAX {jax.__version__} | fits | compiling, s "
        f"| sampling, s | ms per fit | coverage at {LEVEL} |\n|:--|--:|--:|--:|--:|--:|"
    )
    calls = [(keys[i], x[i], y[i]) for i in range(min(fit_count, SEQUENTIAL_FIT_COUNT))]
    sequential = print_row("one core, `jit`", beta, *time_fits(sample_posterior, calls, cpu))
    timing = time_fits(jax.vmap(sample_posterior), [(keys, x, y)], device)
    vectorized = print_row(f"{device.device_kind}, `vmap`", beta, *timing)
    print(f"\nPer fit, without compiling, `vmap` is {sequential / vectorized:.1f}x as fast.")


if __name__ == "__main__":
    main()
