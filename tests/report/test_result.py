"""Selecting the replicates of a finished study."""

import pytest

from credcov import InputError, Interval, simulate


@pytest.fixture(scope="module")
def result():
    truth = {"function": lambda rng, n, sd: (rng.normal(0, sd, n), 0.0), "grid": {"sd": [1, 2]}}
    methods = dict.fromkeys("abc", lambda data: Interval(data.min(), data.max()))
    return simulate({"normal": truth}, methods, n=[2, 3], replicates=5)


@pytest.mark.parametrize(
    ("where", "row_count"),
    [
        ({"truth": "normal"}, 60),
        ({"truth": "normal (sd=2)", "method": ["a", "c"]}, 20),
        ({"n": range(3), "replicate": [0, 4], "sd": 1, "parameter": None}, 6),
        ({"method": []}, 0),
    ],
)
def test_replicates_are_selected_by_names_and_lists(result, where, row_count):
    assert result.replicates("covered", **where).shape == (row_count, 1)


@pytest.mark.parametrize("where", [{"method": "A"}, {"n": "2"}, {"truth": ["normal", "t"]}])
def test_a_label_of_no_cell_is_refused(result, where):
    with pytest.raises(InputError, match="no row has"):
        result.replicates(**where)


def test_a_list_of_measures_is_refused(result):
    with pytest.raises(InputError, match="a measure is one name"):
        result.table(["coverage"])
