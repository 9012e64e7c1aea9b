import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from scipy import stats

import credcov
from credcov.cli.main import main

VISITS = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3]
TABLE = "id,Visits\n" + "".join(f"p{row},{count}\n" for row, count in enumerate(VISITS))
STAN_DRAWS = """\
# model = coin
# seed = 1
lp__,accept_stat__,p
# warm-up is over
# step = 0.9
-7.1,0.93,0.21
-6.8,0.99,0.26
-7.4,0.88,0.41
-6.9,1.00,0.18
-7.0,0.95,0.35
-7.7,0.81,0.12
#\x20
# took 0.01 seconds
"""


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_command(options, text=TABLE):
        Path("data.csv").write_text(text)
        arguments = ["interval", "data.csv", *options.split()]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    return run_command


def test_stan_draws_with_comment_lines(run_command):
    actual = json.loads(run_command("--column p --above 0.3 --json", STAN_DRAWS).stdout)
    assert (actual["estimate"], actual["n"]) == (pytest.approx(1 / 3), 6)
    assert (actual["lower"], actual["upper"]) == pytest.approx(stats.beta.interval(0.95, 2.5, 4.5))


def test_repeated_readings_widen_the_interval_unless_declared_independent(run_command):
    text = "x\n" + "".join(f"{count}\n" * 8 for count in VISITS)
    default, independent = (
        json.loads(run_command(f"--above 3 --json {flag}", text).stdout)
        for flag in ("", "--independent")
    )
    assert default["effective_n"] <= 10 and "rows are correlated" in default["notes"][0]
    assert (independent["effective_n"], independent["notes"]) == (80, [])
    assert default["lower"] < independent["lower"]


def test_a_probability(run_command):
    actual = json.loads(run_command("--column visits --at-least 5 --level 0.9 --json").stdout)
    expected = (0.4, *stats.beta.interval(0.9, 4.5, 6.5))
    assert (actual["estimate"], actual["lower"], actual["upper"]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        ("--mean", {"mean": True}),
        ("--mean --sigma 0.5", {"mean": True, "sigma": 0.5}),
        ("--above 1 --below 6 --sigma bayes", {"above": 1, "below": 6, "sigma": "bayes"}),
        ("--at-most 0 --sigma mle", {"at_most": 0, "sigma": "mle"}),
        (
            "--mean --level 0.999 --minimum 1 --maximum 9",
            {"mean": True, "level": 0.999, "minimum": 1, "maximum": 9},
        ),
    ],
)
def test_the_command_gives_what_the_function_does(run_command, options, keywords):
    expected = credcov.interval(VISITS, name="Visits", **keywords)
    assert run_command(f"--column visits {options}").stdout == f"{expected}\n"


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ("", "1.5\n2.5\n5\n"),
        ("", "weight\n1.5\nNA\n2.5\n5\n"),
        ("--column weight", "\ufeffid;Weight\r\na; 1,5\r\nb;2,5\r\nc;\r\nd;5\r\n"),
        ("--column 2", "1\t1.5\n2\t2.5\n3\t5\n"),
    ],
)
def test_files_as_people_save_them(run_command, options, text):
    actual = json.loads(run_command(f"--mean --json {options}", text).stdout)
    assert (actual["estimate"], actual["n"]) == (pytest.approx(3), 3)


@pytest.mark.parametrize(
    ("options", "name", "start"), [("--mean", "a.png", b"\x89PNG"), ("--above 9", "a.PDF", b"%PDF")]
)
def test_the_plot(run_command, options, name, start):
    assert run_command(f"--column visits {options} --plot {name}").exit_code == 0
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("options", "text", "message"),
    [
        ("--column visits", TABLE, "give either --mean"),
        ("--column visits --mean --above 1", TABLE, "give either --mean"),
        ("--column visits --above 1 --at-least 1", TABLE, "one lower limit"),
        ("--column visits --mean --sigma 1", TABLE, "--sigma"),
        ("--column visits --mean --sigma fit", TABLE, "mle or bayes"),
        ("--column visits --mean --level 95", TABLE, "--level"),
        ("--column visits --mean --plot data.csv", TABLE, "--plot"),
        ("--mean", TABLE, "choose with --column: 'id', 'Visits'"),
        ("--column visits --mean --minimum 2", TABLE, "column 'Visits': the data go below"),
        ("--column age --mean", TABLE, "no column 'age'"),
        ("--column x --mean", "x\n1\n2\nmany\n4\n", "row 4, column 'x': 'many' is not a number"),
        ("--column x --mean", "x\n2\n2\n", "data.csv, column 'x': all 2 values are 2"),
        ("--column x --above 1 --sigma 0.5", "x\n0.3\n1.7\n2.2\n", "do not look discrete"),
    ],
)
def test_bad_input_gets_a_message(run_command, options, text, message):
    result = run_command(options, text)
    assert result.exit_code != 0 and not result.stdout
    assert message in result.stderr
