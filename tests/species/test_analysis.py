"""`credcov.species` on arrays and pandas objects."""

import json
from collections import Counter

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

from credcov import InputError, species

COUNTS = [9, 4, 2, 1, 1, 1, 1]
LABELS = np.repeat(["NA", "007", "7", "a", "A", "b", "c"], COUNTS)
FREQUENCIES = {9: 1, 4: 1, 2: 1, 1: 4}


@pytest.fixture(scope="module")
def expected():
    return species(counts=COUNTS, more=[])


@pytest.mark.parametrize(
    "data",
    [
        {"counts": np.array([0, *COUNTS, 0], dtype=np.uint8)},
        {"counts": pd.Series(LABELS).value_counts()},
        {"counts": Counter(LABELS)},
        {"counts": pd.Series(COUNTS, dtype="Int32")},
        {"labels": LABELS},
        {"labels": iter([*LABELS, None])},
        {"labels": pd.Categorical(LABELS, [*set(LABELS), "unseen"])},
        {"labels": pd.DataFrame({"x": np.strings.lower(LABELS), "y": LABELS == "A"})},
        {"labels": [*"abcdefg", "a"], "counts": [5, *COUNTS[1:], 4]},
        {"matrix": [[5, 4, 0, 0, 1, 1, 1], [4, 0, 2, 1, 0, 0, 0]]},
        {"frequencies": FREQUENCIES | {0: 12, 3: 0}},
        {"frequencies": pd.Series(FREQUENCIES)},
        {"frequencies": list(FREQUENCIES.items())},
        {"frequencies": pd.DataFrame({"species": [1, 1, 1, 4], "frequency": [9, 4, 2, 1]})},
    ],
)
def test_every_form_of_a_sample_gives_the_same_answer(data, expected):
    assert species(**data, more=[]) == expected


def test_32_bit_counts_whose_total_needs_64():
    counts = np.array([2**31 - 1, 2**31 - 1, 10**9, 70_000, 2, 1, 1])
    result = species(counts=counts.astype(np.int32), more=[])
    assert result.n == sum(counts.tolist()) > 2**32
    assert result == species(counts=counts, more=[])
    table = np.array([[1, 100_000], [50_000, 50_000]])
    result = species(frequencies=table.astype(np.int32), more=[])
    assert result.n == 2_500_100_000
    assert result == species(frequencies=table, more=[])


def test_plug_in_predictions_are_the_closed_forms():
    result = species(counts=COUNTS, more=[0, 2], plug_in_at=(0.5, 2))
    first = (2 + 0.5 * 7) / (2 + 19)
    second = (2 + 0.5 * (7 + first)) / (2 + 20)
    assert result.plug_in.new_species_probability == pytest.approx(first)
    assert [f.new_species for f in result.plug_in.forecasts] == pytest.approx([0, first + second])
    assert result.plug_in.likelihood_ratio == pytest.approx((19 + 1 + 2) / 0.5)


def test_model_forecast_equals_simulation_from_the_posterior():
    result, rng, replicates = species(counts=COUNTS, more=60), np.random.default_rng(6), 40_000
    posterior, (forecast,) = result.posterior, result.model.forecasts
    chosen = rng.choice(posterior.weights.size, replicates, p=posterior.weights.ravel())
    precision = posterior.precision.ravel()[chosen]
    sigma = np.broadcast_to(posterior.sigma, posterior.weights.shape).ravel()[chosen]
    new = np.zeros(replicates)
    for n in range(19, 19 + 60):
        new += rng.random(replicates) < (precision + sigma * (7 + new)) / (precision + n)
    assert forecast.new_species == pytest.approx(new.mean(), abs=4 * new.std() / replicates**0.5)
    margin = 4 * np.sqrt(0.025 * 0.975 / replicates)
    for limit, share in [(forecast.lower, 0.025), (forecast.upper, 0.975)]:
        assert np.mean(new < limit) - margin < share < np.mean(new <= limit) + margin


@pytest.mark.slow
@settings(max_examples=8)
@given(st.lists(st.integers(1, 3) | st.integers(1, 10**6), min_size=2, max_size=40))
def test_answers_are_finite_and_in_range(counts):
    assume(max(counts) > 1)
    result = species(counts=counts)
    json.dumps(result.to_dict(), allow_nan=False)
    (forecast,) = result.forecasts
    assert 0 <= forecast.lower <= forecast.new_species <= forecast.upper <= result.n
    assert 0 <= forecast.new_species_probability <= result.new_species_probability
    assert result.sample_coverage_interval.contains(result.sample_coverage)
    for predictions in (result.model, result.plug_in):
        (forecast,) = predictions.forecasts
        assert 0 <= forecast.lower <= forecast.upper <= result.n
        assert 0 < forecast.new_species_probability < predictions.new_species_probability < 1
        assert forecast.new_species < result.n * predictions.new_species_probability


def test_a_finite_community_is_a_misfit_that_the_default_forecast_covers():
    rng = np.random.default_rng(8)
    counts, later_counts = rng.poisson(3, (2, 2000))
    result = species(counts=counts)
    assert result.misfit
    assert "does not fit" in str(result)
    assert result.model.forecasts[0].lower > np.sum(counts == 0)
    (forecast,) = result.forecasts
    assert forecast.lower <= np.sum(later_counts[counts == 0] > 0) <= forecast.upper


def test_no_singletons_is_answered_with_a_remark():
    result = species(counts=[5, 3, 2, 2])
    assert result.new_species_probability == 0 < result.unseen_share.upper
    assert "no singletons" in " ".join(str(result).split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"counts": [1, 1, 1]}, "only singletons"),
        ({"counts": [7, 0]}, "of one species"),
        ({"labels": ["a"]}, "only one observation"),
        ({"counts": [0]}, "no observations"),
        ({"labels": []}, "no observations"),
        ({"counts": [3, -1]}, r"counts\[1\] is -1"),
        ({"counts": [3, 1.5]}, r"counts\[1\] is 1.5"),
        ({"counts": [3, np.nan]}, r"counts\[1\] is nan"),
        ({"counts": ["many"]}, "must be numbers"),
        ({"counts": [[1, 2], [3, 4]]}, "one-dimensional"),
        ({"counts": [10**11, 1]}, "limit"),
        ({"labels": "abca"}, "one label for each"),
        ({"matrix": [1, 2]}, "two-dimensional"),
        ({"matrix": [[1, 2], [3, -4]]}, r"matrix\[1, 1\] is -4"),
        ({"counts": [3, 1], "by": "site"}, "by must be a sequence"),
        ({"counts": [3, 1], "by": [1]}, "by has 1 values, but the data have 2 rows"),
        ({"counts": [3, 1], "by": ["a", None]}, r"by\[1\] is missing"),
        ({"counts": [0, 0], "by": [1, 2]}, "no observations"),
        ({"counts": [3, 1], "by": [1, 2], "more": 20_000}, "group 2: cannot forecast"),
        ({"counts": [3, 1], "by": [1, 2], "plug_in_at": (0, 1)}, "cannot be used with by"),
        ({"counts": [1] * 10_001, "by": range(10_001)}, "limit of 10,000"),
        ({"labels": [*"ab"], "counts": [1]}, "2 labels but 1 counts"),
        ({"frequencies": [14, 5, 1]}, "mapping such as"),
        ({"frequencies": [(1, 14), (1, 5)]}, "listed twice"),
        ({}, "give labels="),
        ({"counts": COUNTS, "frequencies": FREQUENCIES}, "give labels="),
        ({"counts": COUNTS, "level": 95}, "level"),
        ({"counts": COUNTS, "more": 2.5}, "whole number"),
        ({"counts": COUNTS, "more": 10**6}, "0 to 190,000"),
        ({"counts": COUNTS, "plug_in_at": (1, 1)}, "σ < 1"),
    ],
)
def test_messages_describe_the_condition(arguments, message):
    with pytest.raises(InputError, match=message):
        species(**arguments)


def test_plot_joins_the_sample_to_the_forecast():
    result = species(counts=COUNTS, more=10)
    accumulation, frequencies = result.plot().axes
    subsamples, forecast, model, _ = (line.get_xydata() for line in accumulation.lines)
    assert subsamples[-1] == pytest.approx([19, 7])
    assert forecast[0] == pytest.approx([19, 7])
    assert forecast[-1] == pytest.approx([29, 7 + result.forecasts[0].new_species])
    assert model[-1] == pytest.approx([29, 7 + result.model.forecasts[0].new_species])
    assert frequencies.lines[0].get_xydata()[:2].tolist() == [[1, 4], [2, 1]]


def test_plot_uses_existing_axes_and_leaves_the_settings(expected):
    settings_before, figure = dict(matplotlib.rcParams), Figure()
    first, *pair = figure.subplots(1, 3)
    assert expected.plot(first) is expected.plot(pair) is figure
    assert [axes.get_xlabel() for axes in figure.axes] == ["draws", "draws", "times seen"]
    expected.plot()
    assert dict(matplotlib.rcParams) == settings_before


def test_intervals_unpack_as_pairs(expected):
    lower, upper = expected.sigma_interval
    assert expected.to_dict()["sigma_interval"] == [lower, upper]
    assert expected.sigma_interval.contains((lower + upper) / 2)


def test_each_group_equals_its_own_sample():
    matrix = pd.DataFrame([COUNTS, [0] * 7, [1, 1, 0, 0, 0, 0, 0]], index=["<b>", "bare", "$x"])
    comparison = species(matrix=matrix, by=matrix.index, more=10)
    assert (list(comparison), comparison.empty_groups) == (["<b>", "$x"], ("bare",))
    for result, counts in [(comparison["<b>"], COUNTS), (comparison.pooled, matrix.sum())]:
        assert result.to_dict().items() <= species(counts=counts, more=10).to_dict().items()
    assert comparison["$x"].sample_coverage == 0  # only singletons, which the model cannot fit
    assert ">&lt;b&gt;</td>" in comparison._repr_html_()
    (axes,) = comparison.plot().axes
    assert [line.get_xydata()[-1].tolist() for line in axes.lines[:4:2]] == [[19, 7], [2, 2]]


def test_a_notebook_shows_tables(expected):
    assert expected._repr_html_().count("<table>") == 3
    assert '>sample coverage</td><td style="text-align: right">0.789</td>' in expected._repr_html_()
