"""`credcov regress` and `credcov.regress`."""

import json
import os
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

from credcov import EBDNN, regress
from credcov.cli.main import main

TABLES = Path(__file__).with_name("tables")


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": rng.uniform(0, 6, 80), "age": rng.uniform(20, 60, 80)}).round(3)
    table["effect"] = (np.sin(table["dose"]) + rng.normal(0, 0.2, 80)).round(3)
    table.loc[:1, "effect"] = np.nan
    table.assign(site="north", batch=1).to_csv("data.csv", index=False)
    return table.dropna()


def run_regress(arguments):
    return CliRunner().invoke(main, ["regress", *arguments.split()], catch_exceptions=False)


@pytest.mark.parametrize("inputs", ["dose", "dose age"])
def test_the_outputs_are_the_estimators(table, inputs):
    options = "--y effect --out fit.csv --plot fit.png --level 0.9 --json"
    printed = json.loads(run_regress(f"data.csv --x {inputs} {options}").stdout)
    x, written = table[inputs.split()], pd.read_csv("fit.csv")
    model = EBDNN(level=0.9, random_state=0).fit(x, table["effect"])
    assert (printed["n"], printed["missing"]) == (78, 2)
    assert [printed["noise_sd"], printed["radius"]] == pytest.approx(
        [model.noise_sd_, model.radius_]
    )
    expected = np.column_stack([x, model.predict(x), *model.band(x), *model.band(x, "prediction")])
    assert written["row"].tolist() == list(range(4, 82))
    np.testing.assert_array_equal(written["effect"], table["effect"])
    columns = [*x, "mean", "lower", "upper", "prediction_lower", "prediction_upper"]
    np.testing.assert_allclose(written[columns], expected, atol=1e-5)
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")


def test_at_keeps_its_rows_and_marks_those_outside_the_data():
    Path("at.csv").write_text("id;Dose\na;3,5\nb;\nc;9\n")
    result = run_regress("data.csv --x dose --y effect --out fit.csv --at at.csv")
    assert "2 left out" in result.stdout and "bands flare: 1" in result.stdout
    written = pd.read_csv("fit.csv")
    np.testing.assert_array_equal(written[["dose", "outside"]], [[3.5, 0], [np.nan] * 2, [9, 1]])
    width = written["upper"] - written["lower"]
    assert width[2] > 10 * width[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("data.csv --x site --y effect", "'site' is constant"),
        ("data.csv --x dose --y site", "'site' holds text that is not a number: 'north' in row 2"),
        ("data.csv --x dose --y effect --group site", "too few groups: 1"),
        ("data.csv --x dose --y effect --level 0.99", "needs at least 99 rows; got 78"),
        ("data.csv --x dose batch --y effect", "'batch' is constant"),
        ("data.csv --x dose --y Dose", "named twice"),
        ("data.csv --x dose --y effect batch", "unexpected extra argument"),
        ("data.csv --x dos --y effect", "dose"),
        ("short.csv --x dose --y effect", "too few rows: 5"),
        ("data.csv --x dose --y effect --level 95", "level"),
        ("data.csv --x dose --y effect --out data.csv", "would overwrite"),
        ("data.csv --x dose --y effect --at short.csv --out short.csv", "which is --at"),
        ("data.csv --x dose --y effect --out fit.xlsx", "written as CSV"),
        ("data.csv --x dose --y effect --plot fit.doc", "must end in"),
        ("data.csv --x dose --y effect --at short.csv", "--at needs --out"),
        ("data.csv --x dose --y effect --out data.csv/fit.csv", "data.csv"),
    ],
)
def test_bad_input_gets_a_clear_message(table, arguments, message):
    table[:5].to_csv("short.csv", index=False)
    result = run_regress(arguments)
    assert result.exit_code != 0 and message in result.stderr


def test_out_writes_through_a_link_and_leaves_a_pipe_alone():
    Path("link.csv").symlink_to("fit.csv")
    run_regress("data.csv --x dose --y effect --out link.csv")
    assert Path("link.csv").is_symlink() and len(pd.read_csv("fit.csv")) == 78
    os.mkfifo("pipe")
    assert "not a regular file" in run_regress("data.csv --x dose --y effect --out pipe").stderr
    assert Path("pipe").is_fifo()


def test_a_column_may_start_with_many_missing_values(table):
    late = pd.concat([table[:1].assign(effect=np.nan)] * 1200 + [table])
    late.to_csv("late.csv", index=False, na_rep="NA")
    assert "78 rows used" in run_regress("late.csv --x dose --y effect").stdout


def test_inputs_named_like_outputs_get_headings_of_their_own(table):
    table.rename(columns={"dose": "mean", "age": "x_mean"}).to_csv("clash.csv", index=False)
    run_regress("clash.csv --x mean x_mean --y effect --out fit.csv")
    assert Path("fit.csv").read_text().startswith("row,x_x_mean,x_mean,effect,mean,")


def fit_file(name, options):
    Path(name).write_bytes((TABLES / name).read_bytes())
    stdout = run_regress(f"{name} {options} --out fit.csv").stdout
    return pd.read_csv("fit.csv"), stdout


def test_a_file_pasted_twice_gives_the_band_of_one_copy():
    once, _ = fit_file("once.csv", "--x x --y y")
    twice, stdout = fit_file("twice.csv", "--x x --y y")
    assert "2 copies" in stdout
    pd.testing.assert_frame_equal(twice[: len(once)], once)


@pytest.mark.parametrize(
    ("name", "x", "amplitude", "note"),
    [
        ("three_readings.csv", "x", 1, "Rows with the same x have a noise correlation"),
        ("autocorrelated.csv", "t", 0, "The noise has autocorrelation"),
    ],
)
def test_correlated_noise_is_not_taken_for_signal(name, x, amplitude, note):
    rows, stdout = fit_file(name, f"--x {x} --y y")
    assert note in stdout
    assert (amplitude * np.sin(2 * np.pi * rows[x])).between(rows["lower"], rows["upper"]).all()


def test_true_and_false_give_the_fit_with_1_and_0():
    rows, _ = fit_file("boolean_column.csv", "--x dose arm_treated --y effect")
    numeric = rows.astype({"arm_treated": int})
    expected = regress(numeric, ["dose", "arm_treated"], "effect").tabulate()
    np.testing.assert_allclose(rows.loc[:, "mean":], expected.loc[:, "mean":].astype(float))


def test_categories_and_groups_are_read_plotted_and_checked(table):
    table = table.assign(arm=np.resize(["a", "$b$", "c"], 78), subject=np.arange(78) // 6)
    table.to_csv("trial.csv", index=False)
    command = "trial.csv --x dose arm --y effect --group Subject --out fit.csv"
    assert json.loads(run_regress(f"{command} --plot fit.png --json").stdout)["group"] == "subject"
    assert pd.read_csv("fit.csv")["arm"].tolist() == table["arm"].tolist()
    Path("at.csv").write_text("dose,arm\n1,d\n")
    assert (
        "at.csv: the column 'arm' has the category 'd'"
        in run_regress(f"{command} --at at.csv").stderr
    )


def test_a_withheld_band_is_empty_and_its_cause_is_named():
    walk = np.random.default_rng(0).standard_normal(200).cumsum()
    pd.DataFrame({"t": np.arange(200), "y": walk}).to_csv("walk.csv", index=False)
    stdout = run_regress("walk.csv --x t --y y --out fit.csv --plot fit.png").stdout
    rows = pd.read_csv("fit.csv")
    with pytest.warns(UserWarning, match="strongly autocorrelated"):
        model = EBDNN().fit(rows[["t"]], rows["y"])
    with pytest.raises(ValueError, match="strongly autocorrelated"):
        model.band(rows[["t"]])
    assert "L2 ball: none" in stdout and "strongly autocorrelated" in stdout
    assert rows["mean"].notna().all() and rows["lower"].isna().all()


def test_a_long_fit_shows_progress(monkeypatch):
    command = "data.csv --x dose --y effect"
    assert run_regress(command).stderr == ""
    monkeypatch.setattr("credcov.analysis.regression.result._MIN_PROGRESS_CELL_COUNT", 100)
    assert "Fitting 80 rows: credible sets" in run_regress(command).stderr


def test_the_result_displays_and_plots_without_changing_matplotlib_settings(table):
    result = regress(table.rename(columns={"dose": "<dose>"}), "<dose>", "effect")
    assert "<table" in result._repr_html_() and "&lt;dose&gt;" in result._repr_html_()
    settings, figure = dict(matplotlib.rcParams), Figure()
    assert result.plot(figure.subplots()) is figure is not result.plot()
    assert figure.axes[0].get_xlabel() == "<dose>" and dict(matplotlib.rcParams) == settings
