import re
from pathlib import Path

import jsonschema
import pytest

from credcov import InputError
from credcov.config.json_schema import build_json_schema
from credcov.config.study_file import StudyFiles
from credcov.config.yaml_file import read_yaml
from credcov.studies.registry import load_built_in_kinds

METHOD = '"mine.py:fit_first"'
NESTED_ALIASES = "x: &a [0, 0]\n" + "".join(
    f"x{i}: &{b} [*{a}, *{a}, *{a}, *{a}, *{a}, *{a}, *{a}, *{a}]\n"
    for i, (a, b) in enumerate(zip("abcdefghijk", "bcdefghijkl", strict=True))
)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "replicates",
            "replicate",
            "studies.s: unknown key 'replicate'; did you mean 'replicates'",
        ),
        ("methods:", "Methods:", "unknown key 'Methods'; did you mean 'methods'"),
        ("20", "0", "studies.s.replicates: input should be greater than or equal to 1"),
        ("20", "2.5", "studies.s.replicates: input should be a valid integer"),
        ("20", "'20'", "studies.s.replicates: input should be a valid integer"),
        ("20", "true", "studies.s.replicates: input should be a valid integer"),
        ("20", "1e9", "studies.s.replicates: input should be less than or equal"),
        ("20", "20\n    level: 95", "studies.s.level.0: input should be less than 1"),
        ("20", "20\n    level: 0,95", "line 9: write numbers as 2.5 or 2500"),
        ("20", "2.000", "line 8: write numbers as 2.5 or 2500"),
        ("[10]", "[10, 1,500]", "line 7: write numbers as 2.5 or 2500"),
        ("sd: 2", "grid: {sd: [2,5, 1,7]}", "a decimal comma"),
        ("    n:", "\N{NO-BREAK SPACE}" * 4 + "n:", "no-break spaces"),
        ("studies:", "My study\n# notes\nstudies:", "start a title or comment with #"),
        ("20", "20\n    n: 5", 'line 9: found duplicate key "n"'),
        ("sd: 2", "<<: {sd: 1}, sd: 2, sd: 3", 'line 4: found duplicate key "sd"'),
        (METHOD, METHOD + ", width: off", "width: off is ambiguous: write true or false"),
        (METHOD, METHOD + ", resources: {timeout: 0}", "timeout: input should be greater than 0"),
        ("[10]", "[10, 10]", "studies.s.n: should list each value once"),
        ("[10]", "[10,000]", "studies.s.n.1: input should be greater"),
        ("[10]", "{from: 1, to: 1e12}", "studies.s.n: a range should rise, and hold at most"),
        ("[10]", "{from: 1, too: 5}", "studies.s.n: a range should give numbers"),
        ("[10]", "[10, 1e7]", "truths.normal.n: input should be less than or equal to 1000000"),
        ("20", "20\n    seed: 1", "studies.s.seed: move this to the top level"),
        ("20", "20\n    score: mine.py:score", "score: write {function: 'mine.py:score'}"),
        ("[10]", "[]", "studies.s.n: "),
        ("[10]", str(list(range(1, 10_002))), "a study may have 10,000 cells"),
        ("    n: [10]\n", "", "studies.s.n: this key is required"),
        ("sd: 2", "sd: -2", "studies.s.truths.normal.sd: input should be greater than 0"),
        ("sd: 2", "sd: two", "studies.s.truths.normal.sd: input should be a valid number"),
        ("sd: 2", "sd: .nan", "studies.s.truths.normal.sd: NaN is not a setting"),
        ("sd: 2", "sd: 2,5", "line 4: write numbers as 2.5 or 2500"),
        ("sd: 2", "sd: 2, grid: {sd: [1]}", "grid.sd: this is also set outside the grid"),
        ("sd: 2", "sd: 2, depends_on: gone.csv", "depends_on: there is no file"),
        (METHOD, '"mine.py:fit_frist"', "unknown function 'fit_frist'; did you mean 'fit_first'"),
        (METHOD, '"gone.py:fit_first"', "methods.fit_first.function: there is no file"),
        (METHOD, '"mine.py:draw_normal"', "a method function starts with (data, ...)"),
        (METHOD, METHOD + ", level: 0.9", "credcov supplies `level`"),
        (METHOD, METHOD + ", truths: [nromal]", "unknown truth 'nromal'; did you mean 'normal'"),
        (METHOD, METHOD + ", n: [11]", "11 is not among the study's sample sizes"),
        (METHOD, METHOD + ", resources: {mem: 1}", "resources: unknown key 'mem'"),
        (f"function: {METHOD}", "kind: pitman-yor", "did you mean 'pitman_yor'"),
        ("    n:", "\tn:", "indent with spaces"),
        ("studies:", NESTED_ALIASES + "studies:", "too many values"),
        ("studies:", "include: gone.yaml\nstudies:", "include: there is no file"),
        ("studies:", "only: t\nstudies:", "only: unknown study 't'"),
    ],
    ids=lambda value: value[:20],
)
def test_an_error_names_the_file_and_the_key(build_study, old, new, message):
    with pytest.raises(InputError, match=rf"study\.yaml: .*{re.escape(message)}"):
        build_study(old, new)


def test_a_broken_module_is_named_with_its_line(build_study):
    with pytest.raises(InputError, match=r"NameError.*mine\.py, line 11"):
        build_study(code="undefined")


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "  \r\n\r\n").encode(),
        lambda text: f"---\n# Étude\n{text}".encode(),
    ],
)
def test_a_file_as_editors_save_it_is_the_clean_file(build_study, encode):
    assert build_study(encode=encode).cells[0].key == build_study().cells[0].key


def test_scientific_and_grouped_integers(build_study):
    cells = build_study("[10]", "[1e5, 10_000, 2.0]", "20", "1.5e3").cells
    assert [(c.n, c.replicates) for c in cells] == [(100_000, 1500), (10_000, 1500), (2, 1500)]
    assert {type(cell.n) for cell in cells} == {int}


def test_ranges_take_exact_decimal_steps(build_study):
    grid = "grid: {sd: {from: 0.1, to: 0.3, by: 0.1}}"
    cells = build_study("[10]", "{from: 5, to: 6}", "sd: 2", grid).cells
    assert [(c.truth.grid["sd"], c.n) for c in cells] == [
        (sd, n) for sd in (0.1, 0.2, 0.3) for n in (5, 6)
    ]


def test_grids_expand_and_methods_restrict_themselves(build_study):
    restricted = ", grid: {width: [1, 2]}, n: [10], truths: ['normal (sd=3)'], replicates: 5"
    cells = build_study(
        "sd: 2", "grid: {sd: [1, 3]}", "[10]", "[10, 20]", METHOD, METHOD + restricted
    ).cells
    assert [(c.truth_label, c.n, c.method_label, c.replicates) for c in cells] == [
        ("normal (sd=3)", 10, "fit_first (width=1)", 5),
        ("normal (sd=3)", 10, "fit_first (width=2)", 5),
    ]


def test_includes_are_relative_and_names_are_unique(tmp_path):
    study = "studies: {%s: {truths: {a: {}}, methods: {b: {}}, n: 1, replicates: 1}}"
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/inner.yaml").write_text("include: ../outer.yaml\nseed: 1\n" + study % "inner")
    (tmp_path / "outer.yaml").write_text("include: sub/inner.yaml\nseed: 2\n" + study % "outer")
    files = StudyFiles([tmp_path / "outer.yaml"])
    assert (files.names, files.settings.seed) == (["inner", "outer"], 2)
    (tmp_path / "sub/inner.yaml").write_text(study % "outer")
    with pytest.raises(InputError, match=r"inner\.yaml already has a study 'outer'"):
        StudyFiles([tmp_path / "outer.yaml"])


def test_a_boolean_word_is_text_where_text_is_expected(build_study):
    code = "def fit(data, mode='on', name=None, flag=False): return 0.0"
    entry = '"mine.py:fit", mode: off, name: "no"'
    settings = build_study(METHOD, entry, code=code).cells[0].method.settings
    assert settings == {"mode": "off", "name": "no", "flag": False}
    with pytest.raises(InputError, match="flag: should be true or false, but is the text 'false'"):
        build_study(METHOD, '"mine.py:fit", flag: "false"', code=code)


def test_the_json_schema_accepts_the_shipped_files_and_refuses_slips():
    validator = jsonschema.Draft202012Validator(build_json_schema(load_built_in_kinds()))
    root = Path(__file__).parents[2]
    for path in [*root.glob("config/*.yaml"), *root.glob("examples/*/*.yaml")]:
        validator.validate(read_yaml(path))
    study = read_yaml(root / "examples/skewed/study.yaml")["studies"]["skewed_mean"]
    slips = [{"replicate": 1}, {"level": 95}, {"truths": {"a": {"kind": "zpif"}}}]
    slips.append({"methods": {"a": {"function": "a.py:a", "resources": {"mem": 1}}}})
    assert not any(validator.is_valid({"studies": {"s": study | slip}}) for slip in slips)
