"""Fits and forecasts on four public data sets, against values calculated by other means.

The other tests in this directory check the same functions on synthetic samples.
"""

import json

import pytest
from click.testing import CliRunner

from credcov.cli.main import main

FITS = {  # n, K, σ, M, log-likelihood; by plug-in, P(next is new) and new species in n more draws
    "tomato_flower": (2586, 1825, 0.611914, 741.33287, -6422.6138, 0.558428, 1280.648),
    "naegleria_aerobic": (959, 473, 0.668505, 46.24115, -2927.3964, 0.360554, 306.314),
    "lepidoptera": (12548, 240, 0, 41.99451, -53278.7409, 0.003336, 29.039),
    "dickens": (2817208, 41116, 0.360546, 838.21564, -18713463.2328, 0.005558, 12330.369),
}
TOMATO_PERCENTAGES = {  # after 0, 517, 1034, 1552, 2069 and 2586 more draws
    (0.612, 741): [55.843, 52.800, 50.277, 48.135, 46.290, 44.676],
    (0.5, 1093.313): [54.516, 51.048, 48.167, 45.720, 43.616, 41.777],
}
FORECASTS = {  # by number of draws: the mean and the 95% limits
    ("tomato_flower", 0.612, 741): {
        2586: (1280.68, 1222, 1340),
        5172: (2353.82, 2262, 2446),
        7758: (3305.30, 3186, 3425),
        10344: (4173.57, 4029, 4319),
        12930: (4979.96, 4812, 5149),
    },
    ("naegleria_aerobic", 0.67, 46.3): {
        959: (307.11, 272, 343),
        1918: (566.33, 512, 622),
        2877: (798.41, 726, 872),
        3836: (1012.10, 924, 1102),
        4795: (1212.16, 1110, 1317),
    },
}


@pytest.fixture
def run_command(public_data):
    def run_command(name, point=(), more=()):
        options = [*(["--plug-in-at", *point] if point else []), *(f"--more={m}" for m in more)]
        arguments = ["species", public_data / f"species/{name}.csv", "--json", *options]
        return json.loads(CliRunner().invoke(main, list(map(str, arguments))).stdout)

    return run_command


@pytest.mark.parametrize("name", FITS)
def test_fits(run_command, name):
    n, distinct, sigma, precision, log_likelihood, chance, new = FITS[name]
    result = run_command(name)
    assert (result["n"], result["distinct"]) == (n, distinct)
    assert result["misfit"] == (name != "naegleria_aerobic")
    assert result["sigma"] == pytest.approx(sigma, abs=1e-5)
    assert result["precision"] == pytest.approx(precision, rel=1e-4)
    assert result["log_likelihood"] == pytest.approx(log_likelihood, abs=1e-3)
    assert result["plug_in"]["new_species_probability"] == pytest.approx(chance, abs=1e-6)
    assert result["plug_in"]["forecasts"][0]["new_species"] == pytest.approx(new, rel=2e-5)


@pytest.mark.parametrize("point", TOMATO_PERCENTAGES)
def test_discovery_probabilities(run_command, point):
    result = run_command("tomato_flower", point, [0, 517, 1034, 1552, 2069, 2586])
    percentages = [100 * f["new_species_probability"] for f in result["plug_in"]["forecasts"]]
    assert percentages == pytest.approx(TOMATO_PERCENTAGES[point], abs=5e-4)


@pytest.mark.parametrize("case", FORECASTS)
def test_forecasts(run_command, case):
    name, *point = case
    result = run_command(name, point, FORECASTS[case])["plug_in"]["forecasts"]
    for forecast, expected in zip(result, FORECASTS[case].values(), strict=True):
        values = forecast["new_species"], forecast["lower"], forecast["upper"]
        assert values == pytest.approx(expected, abs=5e-3)
