"""The NumPyro, PyMC and Stan kinds against a conjugate regression. Stan runs if CMDSTAN is set."""

import os
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
lazy import numpyro
lazy import pymc as pm
lazy from numpyro import distributions

from credcov import Unavailable, simulate
from credcov.measures.rank_test import compute_gamma, compute_p_value
from credcov.simulation.diagnostics import compute_diagnostics
from credcov.simulation.posterior import retain_draws, score_draws
from credcov.studies.bayesian import compilation
from credcov.studies.bayesian.numpyro_kinds import (
    check_numpyro,
    draw_numpyro_prior,
    fit_numpyro_nuts,
    fit_numpyro_svi,
)
from credcov.studies.bayesian.pymc_kinds import check_pymc, draw_pymc_prior, fit_pymc_nuts
from credcov.studies.bayesian.stan_kinds import check_stan, fit_stan_nuts

pytestmark = pytest.mark.slow
requires_cmdstan = pytest.mark.skipif("CMDSTAN" not in os.environ, reason="CMDSTAN is not set")
STAN_FILE = Path(__file__).with_name("regression.stan")
ROW_COUNT = 12


def numpyro_regression(n, x, noise_sd, y=None):
    beta = numpyro.sample("beta", distributions.Normal(0, 1).expand([2]))
    numpyro.sample("scale", distributions.LogNormal(0, 1))
    doubled = numpyro.deterministic("doubled", 2 * beta)
    with numpyro.plate("row", n):
        numpyro.sample("y", distributions.Normal(x @ doubled / 2, noise_sd), obs=y)


def pymc_regression(n, x, noise_sd):
    with pm.Model() as model:
        beta = pm.Normal("beta", shape=2)
        pm.LogNormal("scale")
        doubled = pm.Deterministic("doubled", 2 * beta)
        pm.Normal("y", pm.Data("x", x) @ doubled / 2, noise_sd, shape=n)
    return model


def draw_inputs(rng, n):
    return {"x": rng.normal(0.7, 1, size=(n, 2)), "noise_sd": rng.uniform(3, 4)}


def draw_regression(rng):
    inputs, beta = draw_inputs(rng, ROW_COUNT), rng.normal(size=2)
    y = rng.normal(inputs["x"] @ beta, inputs["noise_sd"])
    return {"n": ROW_COUNT, **inputs, "y": y}, {"beta": beta, "scale": rng.lognormal()}


NUTS = {"warmup": 150, "draws": 200, "chains": 2}
FITS = {
    "numpyro_nuts": partial(fit_numpyro_nuts, model=numpyro_regression, **NUTS),
    "numpyro_svi": partial(
        fit_numpyro_svi, model=numpyro_regression, family="full_rank", draws=400
    ),
    "pymc_nuts": partial(fit_pymc_nuts, model=pymc_regression, **NUTS),
    "pymc_nuts by numpyro": partial(
        fit_pymc_nuts, model=pymc_regression, sampler="numpyro", **NUTS
    ),
    "stan_nuts": partial(fit_stan_nuts, model=STAN_FILE, **NUTS),
}
PRIORS = {
    "numpyro": partial(draw_numpyro_prior, model=numpyro_regression, inputs=draw_inputs),
    "pymc": partial(draw_pymc_prior, model=pymc_regression, inputs=draw_inputs),
}


@pytest.mark.parametrize(
    "kind", [pytest.param(k, marks=[requires_cmdstan] * k.startswith("stan")) for k in FITS]
)
def test_fit(kind, subtests):
    """The checks share a test so that they share a process, and so one compilation."""
    fit = FITS[kind]
    rng = np.random.default_rng(0)
    first_data, _ = draw_regression(rng)
    first_draws = fit(first_data, np.random.default_rng(1))
    build_count = compilation._build_once.cache_info().misses
    data, true_value = draw_regression(rng)
    draws = fit(data, rng)

    with subtests.test("matches the conjugate posterior"):
        precision = np.eye(2) + data["x"].T @ data["x"] / data["noise_sd"] ** 2
        mean = np.linalg.solve(precision, data["x"].T @ data["y"] / data["noise_sd"] ** 2)
        whitened = (draws.values["beta"] - mean) @ np.linalg.cholesky(precision)
        first, second = whitened.reshape(2, 200, 2).transpose(2, 0, 1)
        log_scale = np.log(draws.values["scale"]).reshape(2, 200)
        moments = np.array([first, second, log_scale, first**2 - 1, second**2 - 1, first * second])
        mcse = np.sqrt([1, 1, 1, 2, 2, 1] / compute_diagnostics(moments).ess_bulk)
        np.testing.assert_array_less(np.abs(moments.mean(axis=(1, 2))), 4 * mcse)
        np.testing.assert_allclose(draws.values["doubled"], 2 * draws.values["beta"])

    with subtests.test("has the log-likelihood"):
        beta = rng.normal(size=(5, 2))
        expected = stats.norm.logpdf(data["y"], beta @ data["x"].T, data["noise_sd"]).sum(axis=1)
        if kind == "stan_nuts":
            actual = draws.test_quantities({"beta": beta, "scale": np.r_[-1, np.ones(4)]})
            difference = actual["log_density"] - expected + np.sum(beta**2, axis=1) / 2
            assert difference[0] == -np.inf
            np.testing.assert_allclose(difference[1:], difference[1])
        else:
            actual = draws.test_quantities({"doubled": 2 * beta})
            np.testing.assert_allclose(actual["log_likelihood"], expected)
        assert draws.test_quantities({"scale": np.ones(5)}) == {}

    with subtests.test("catches a likelihood with a tenth of the noise"):
        ranks = []
        for _ in range(8):
            data, true_value = draw_regression(rng)
            wrong_draws = fit(data | {"noise_sd": data["noise_sd"] / 10}, rng)
            *_, row = score_draws(retain_draws(wrong_draws, true_value), true_value, data, [], rng)
            ranks.append(row.outputs["rank"])
        assert compute_p_value(compute_gamma(np.array(ranks), 99), len(ranks), 99) < 1e-4

    with subtests.test("repeats exactly, without compiling again"):
        np.testing.assert_equal(
            dict(fit(first_data, np.random.default_rng(1)).values), dict(first_draws.values)
        )
        assert compilation._build_once.cache_info().misses == build_count

    with (
        subtests.test("fails on data that are not finite"),
        pytest.raises((ValueError, RuntimeError)),
    ):
        fit(data | {"y": np.full(ROW_COUNT, np.nan)}, rng)


@pytest.mark.parametrize("library", PRIORS)
def test_prior(library, subtests):
    draw = partial(PRIORS[library], n=ROW_COUNT, observed=["y"])
    replicates = [draw(np.random.default_rng(seed)) for seed in range(300)]

    with subtests.test("has the joint distribution"):
        assert list(replicates[0][1]) == ["beta", "scale", "doubled"]
        scores = np.array(
            [
                [*t["beta"], np.log(t["scale"]), *(d["y"] - d["x"] @ t["beta"]) / d["noise_sd"]]
                for d, t in replicates
            ]
        )
        assert stats.kstest(scores.ravel(), "norm").pvalue > 0.001
        assert np.abs(np.cov(scores.T) - np.eye(ROW_COUNT + 3)).max() < 4 * np.sqrt(2 / 300)

    with subtests.test("repeats exactly"):
        np.testing.assert_equal(draw(np.random.default_rng(7)), replicates[7])

    with subtests.test("fixes sites, and their descendants follow"):
        options = {"fixed": {"beta": 500}, "parameters": ["beta", "doubled"]}
        data, true_value = draw(np.random.default_rng(0), **options)
        np.testing.assert_equal(true_value, {"beta": [500.0] * 2, "doubled": [1000.0] * 2})
        assert np.abs(data["y"] - data["x"] @ true_value["beta"]).max() < 20

    with subtests.test("refuses a fixed value outside the support"):  # noqa: SIM117
        with pytest.raises(ValueError, match="fixed 'scale' is outside the support"):
            draw(np.random.default_rng(0), fixed={"scale": -1})


SITES = r"the model's sites are beta \(2,\), scale \(\), doubled \(2,\), y \(12,\)"


@pytest.mark.parametrize("library", PRIORS)
@pytest.mark.parametrize(
    "settings",
    [{"observed": ["z"]}, {"fixed": {"z": 1}}, {"fixed": {"beta": [1] * 3}}, {"parameters": ["z"]}],
)
def test_wrong_site_in_a_prior_lists_the_sites(library, settings):
    with pytest.raises(ValueError, match=SITES):
        PRIORS[library](np.random.default_rng(0), ROW_COUNT, **{"observed": ["y"]} | settings)


@pytest.mark.parametrize("kind", ["numpyro_nuts", "pymc_nuts"])
@pytest.mark.parametrize(
    "observations", [{"z": np.zeros(12)}, {"y": np.zeros((12, 1))}, {"y": np.zeros(11)}, {}]
)
def test_wrong_site_in_the_data_lists_the_sites(kind, observations):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match=SITES):
        FITS[kind]({"n": ROW_COUNT, **draw_inputs(rng, ROW_COUNT), **observations}, rng)


def pymc_with_observed_argument(y):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", shape=3), observed=y)
    return model


def test_observed_argument_that_pymc_would_broadcast_is_refused():
    with pytest.raises(ValueError, match=r"sites are mu \(3,\), y \(3, 1\)"):
        fit_pymc_nuts({"y": np.ones((3, 1))}, np.random.default_rng(0), pymc_with_observed_argument)


def numpyro_groups(group):
    effect = numpyro.sample("effect", distributions.Normal().expand([len(np.unique(group))]))
    numpyro.sample("y", distributions.Normal(effect[group], 1e-9))


def pymc_groups(group):
    with pm.Model() as model:
        effect = pm.Normal("effect", shape=(group.max() + 1,))
        pm.Normal("y", effect[group], 1e-9)
    return model


@pytest.mark.parametrize(
    ("draw", "model"), [(draw_numpyro_prior, numpyro_groups), (draw_pymc_prior, pymc_groups)]
)
def test_input_that_the_model_reads_in_python_is_never_stale(draw, model):
    for group in np.array([[0, 1, 1], [2, 1, 0]]):
        rng = np.random.default_rng(0)
        data, true_value = draw(rng, 3, model, ["y"], lambda *_, group=group: {"group": group})
        assert len(true_value["effect"]) == group.max() + 1
        np.testing.assert_allclose(data["y"], true_value["effect"][group], atol=1e-7)


def numpyro_with_factor():
    numpyro.factor("penalty", -(numpyro.sample("y", distributions.Normal()) ** 2))


def pymc_with_potential():
    with pm.Model() as model:
        pm.Potential("penalty", -(pm.Normal("y") ** 2))
    return model


@pytest.mark.parametrize(
    ("draw", "model"),
    [(draw_numpyro_prior, numpyro_with_factor), (draw_pymc_prior, pymc_with_potential)],
)
def test_prior_that_forward_sampling_would_get_wrong_is_refused(draw, model):
    with pytest.raises(ValueError, match=r"cannot draw from the prior.*'penalty'"):
        draw(np.random.default_rng(0), 1, model, ["y"])


def test_mistakes_in_a_model_are_named(capsys):
    def without_plate(y=None):
        numpyro.sample("y", distributions.Normal(0, 1), obs=y)

    def with_length_of_data(y):
        len(y)

    truths = {
        model.__name__: {"kind": "numpyro_prior", "model": model, "observed": "y"}
        for model in (without_plate, with_length_of_data)
    }
    simulate(truths, {"zero": lambda data: 0.0}, n=30, replicates=1)
    messages = capsys.readouterr().err
    assert "n is 30, but the model draws a single observation" in messages
    assert "has no len() (test_adapters.py, line" in messages


@pytest.mark.parametrize(
    ("check", "package", "extra"),
    [
        (check_numpyro, "numpyro", "numpyro"),
        (check_pymc, "pymc", "pymc"),
        (partial(check_stan, STAN_FILE), "cmdstanpy", "stan"),
    ],
)
def test_missing_library_says_how_to_install_it(check, package, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(Unavailable, match=f"--extra {extra}"):
        check()


def test_missing_cmdstan_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    with pytest.raises(Unavailable, match="conda-forge cmdstan"):
        check_stan(STAN_FILE)


@requires_cmdstan
def test_stan_errors_name_the_file_and_the_data(tmp_path):
    (path := tmp_path / "broken.stan").write_text("parameters { real mu }")
    with pytest.raises(ValueError, match=r"broken\.stan"):
        check_stan(path)
    with pytest.raises(ValueError, match=r"lack \['x', 'noise_sd', 'y'\]"):
        FITS["stan_nuts"]({"n": 3}, np.random.default_rng(0))
