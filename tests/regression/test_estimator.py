"""`credcov.EBDNN` as scikit-learn and its users meet it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from credcov import EBDNN


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    dose = rng.uniform(0, 6, 120)
    return pd.DataFrame({"dose": dose, "effect": np.sin(dose) + rng.normal(0, 0.2, 120)})


@parametrize_with_checks([EBDNN()])
@pytest.mark.filterwarnings("ignore:left out")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_pipeline_that_rescales_changes_nothing(table):
    x, y = table[["dose"]], table["effect"]
    alone = EBDNN(random_state=0).fit(x, y)
    pipeline = make_pipeline(StandardScaler(), EBDNN(random_state=0)).fit(x, y)
    np.testing.assert_allclose(pipeline.predict(x), alone.predict(x), atol=1e-5)
    assert np.sqrt(np.mean((alone.predict(x) - np.sin(table["dose"])) ** 2)) < alone.radius_ < 0.2


def test_missing_values_are_counted_and_left_out(table):
    complete = EBDNN(random_state=0).fit(table[["dose"]][3:], table["effect"][3:])
    table.loc[:1, "dose"] = table.loc[2, "effect"] = np.nan
    with pytest.warns(UserWarning, match="left out 3 of 120 rows"):
        model = EBDNN(random_state=0).fit(table[["dose"]], table["effect"])
    assert (model.n_samples_, model.n_missing_, model.radius_) == (117, 3, complete.radius_)
    for values in (model.predict(table[["dose"]]), *model.band(table[["dose"]])):
        assert np.flatnonzero(np.isnan(values)).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda table: table[:9], "too few rows: 9"),
        (lambda table: table.assign(batch=1.0), "'batch' is constant"),
        (lambda table: table.assign(effect=1.0), "response 'y' is constant"),
        (lambda table: table.assign(site="north"), "'site' is constant"),
        (lambda table: table.assign(age=[*range(119), "4O"]), "not a number: '4O' in row 119"),
        (lambda table: table.assign(dose=pd.to_datetime(table["dose"], unit="D")), "holds dates"),
        (lambda table: table.assign(dose=np.inf), "infinity"),
    ],
)
def test_unusable_data_get_a_clear_message(table, corrupt, message):
    table = corrupt(table)
    with pytest.raises(ValueError, match=message):
        EBDNN().fit(table.drop(columns="effect"), table["effect"])


def test_no_random_state_follows_the_global_seed(table):
    def fit_radius(seed):
        np.random.seed(seed)  # noqa: NPY002
        return EBDNN().fit(table[["dose"]], table["effect"]).radius_

    assert fit_radius(1) == fit_radius(1) != fit_radius(2)


def test_text_columns_are_categories(table):
    offsets = {"north": 0.0, "south": 2.0, "east": -1.0}
    x = table[["dose"]].assign(site=np.resize(list(offsets), len(table)))
    model = EBDNN(random_state=0).fit(x, table["effect"] + x["site"].map(offsets))
    new = pd.DataFrame({"dose": 1.5, "site": [*offsets, None]})
    np.testing.assert_allclose(model.predict(new), [1, 3, 0, np.nan], atol=0.25)
    with pytest.raises(ValueError, match="category 'west', which the fit has not seen"):
        model.predict(new.assign(site="west"))


def test_groups_widen_the_band_and_may_be_missing(table):
    subjects = pd.Series(np.arange(120) // 10).map("subject {}".format)
    x, y = table[["dose"]], table["effect"] + np.repeat(np.cos(np.arange(12) ** 2), 10)
    subjects[0] = None
    with pytest.warns(UserWarning, match="left out 1 of 120"):
        model = EBDNN(random_state=0).fit(x, y, groups=subjects)
    # The mean of 12 subjects' effects is this uncertain, however many rows each has.
    standard_error = np.std(np.cos(np.arange(12) ** 2)) / np.sqrt(12)
    assert 2 * standard_error < model.radius_ < 4 * standard_error
    with pytest.raises(ValueError, match="groups must have shape"):
        EBDNN().fit(x, y, groups=[1, 2])


def test_bad_settings_get_a_clear_message(table):
    x, y = table[["dose"]], table["effect"]
    with pytest.raises(ValueError, match="level must be"):
        EBDNN(level=95).fit(x, y)
    with pytest.raises(ValueError, match="kind must be"):
        EBDNN().fit(x, y).band(x, kind="uniform")


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_whose_squares_are_beyond_doubles(table, unit):
    x, y = table[["dose"]], table["effect"]
    plain, scaled = EBDNN(random_state=0).fit(x, y), EBDNN(random_state=0).fit(x / unit, y * unit)
    assert [scaled.radius_ / unit, scaled.noise_sd_ / unit] == pytest.approx(
        [plain.radius_, plain.noise_sd_], rel=1e-4
    )
