"""The titles that the lecture studies' figures give to truths and methods."""

from types import SimpleNamespace

from credcov.studies.lectures.reports.titles import describe_entries


def test_titles_describe_settings_and_stay_distinct():
    entries = {
        "strong": SimpleNamespace(kind="planted_bisection", settings={"p": 0.9, "q": 0.1}),
        "short": SimpleNamespace(kind="eiv_line", settings={"concentration": 1, "sweeps": 10}),
        "long": SimpleNamespace(kind="eiv_line", settings={"concentration": 1, "sweeps": 99}),
        "$mine": SimpleNamespace(kind="fit_mine", settings={}),
    }
    assert describe_entries(entries) == {
        "strong": "p = 0.9, q = 0.1",
        "short": "posterior, concentration 1: short",
        "long": "posterior, concentration 1: long",
        "$mine": r"\$mine",
    }
