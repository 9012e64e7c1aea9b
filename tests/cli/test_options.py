import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from credcov.cli import regress
from credcov.cli.main import main


@pytest.mark.parametrize(
    "template",
    [
        "{file} --x a b c --y y",
        "{file} --x=a b --y y --x c",
        "--y y --x a --x b --x c {file}",
        "--json {file} --y=y --x a --x b c",
    ],
)
def test_spellings_of_a_list_of_columns(tmp_path, template):
    file = tmp_path / "data.csv"
    file.touch()
    arguments = [word.format(file=file) for word in template.split()]
    assert regress.command.make_context("regress", arguments).params["x"] == ("a", "b", "c")


@pytest.mark.parametrize("name", main.list_commands(None))
def test_no_option_drops_a_repeated_value(name):
    for option in main.get_command(None, name).params:
        if not isinstance(option, click.Option) or option.multiple or option.is_flag:
            continue
        flag = option.opts[0]
        arguments = [name, "a.csv", flag, *["1"] * option.nargs, flag, *["2"] * option.nargs]
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 2
        assert f"{flag} takes one value, but was given" in result.stderr


def test_contradictory_flags_are_rejected_and_equal_values_are_accepted(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("x\n1\n2\n4\n")
    arguments = ["interval", str(path), "--mean", "--mean", "--level=0.8", "--level", "0.8"]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    result = CliRunner().invoke(main, [*arguments, "--header", "--no-header"])
    assert "--header and --no-header contradict" in result.stderr


def test_run_names_the_missing_slurm_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "snakemake_executor_plugin_slurm", None)
    result = CliRunner().invoke(main, ["run", "--directory", str(tmp_path), "--profile", "slurm"])
    assert result.exit_code == 2
    assert "pip install snakemake-executor-plugin-slurm" in result.stderr


@pytest.mark.slow
def test_run_refuses_an_unknown_option_in_one_line(tmp_path):
    command = [sys.executable, "-m", "credcov", "run", "--seed", "1"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    [message] = result.stderr.splitlines()
    assert result.returncode == 2 and "--config seed=1" in message
    assert not any(tmp_path.iterdir())
