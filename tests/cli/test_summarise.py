import json
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import credcov
from credcov.cli.main import main
from credcov.measures.performance import SUMMARY_COLUMNS

MEASURES = ("bias", "empirical_se", "mse", "model_se", "coverage", "bias_eliminated_coverage")
MISIM = {  # from the introductory vignette of rsimsum: each measure, then its Monte Carlo error
    "CC": [(168, 48), (1511, 34), (231, 11), (1471, 5), (9430, 73), (9400, 75)],
    "MI_LOGT": [(9, 42), (1320, 30), (174, 9), (1349, 6), (9490, 70), (9490, 70)],
    "MI_T": [(-12, 43), (1344, 30), (181, 9), (1338, 6), (9430, 73), (9430, 73)],
}


def invoke_command(path, options):
    arguments = ["summarise", str(path), *shlex.split(options)]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.fixture
def summarise_text(tmp_path):
    def summarise_text(content, options):
        (tmp_path / "a.csv").write_text(content)
        return invoke_command(tmp_path / "a.csv", options)

    return summarise_text


def parse_rows(result):
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout, parse_constant=pytest.fail)


def get_measures(row):
    return np.array([(row[name], row[f"{name}_mcse"]) for name in MEASURES])


def compute_by_formula(b, se, true_value, level):
    count, half_width = len(b), stats.norm.ppf((1 + level) / 2) * se
    sd, squares, model = b.std(ddof=1), (b - true_value) ** 2, np.sqrt(np.mean(se**2))
    coverages = [np.mean(abs(b - centre) <= half_width) for centre in (true_value, b.mean())]
    return [
        (b.mean() - true_value, sd / np.sqrt(count)),
        (sd, sd / np.sqrt(2 * (count - 1))),
        (squares.mean(), stats.sem(squares)),
        (model, np.sqrt(np.var(se**2, ddof=1) / (4 * count * model**2))),
        *((coverage, np.sqrt(coverage * (1 - coverage) / count)) for coverage in coverages),
    ]


def test_misim(public_data):
    options = "--true 0.5 --estimate b --se se --by method --json"
    actual = parse_rows(invoke_command(public_data / "simulation/misim.csv", options))
    assert [row["method"] for row in actual] == ["CC", "MI_T", "MI_LOGT"]
    for row in actual:
        expected = np.array(MISIM[row["method"]])
        # The estimates have heavier tails than the normal, which rsimsum's formula assumes.
        expected[1, 1] = {"CC": 36, "MI_LOGT": 33, "MI_T": 34}[row["method"]]
        assert np.rint(1e4 * get_measures(row)).tolist() == expected.tolist()


@pytest.mark.parametrize("writer", ["csv", "parquet", "excel"])
def test_measures_equal_their_formulas(tmp_path, writer):
    rng, path = np.random.default_rng(1), tmp_path / f"a.{writer.replace('excel', 'xlsx')}"
    frame = pd.DataFrame({"method": ["NA", "007"] * 100, "n": np.repeat([10, 20], 100)})
    frame = frame.assign(b=rng.normal(0.6, 0.2, 200), se=rng.uniform(0.1, 0.3, 200))
    getattr(frame, f"to_{writer}")(path, index=False)
    actual = parse_rows(
        invoke_command(path, "--true 0.5 --estimate b --se se --by method n --level 0.9 --json")
    )
    groups = frame.groupby(["method", "n"], sort=False)
    for row, ((method, n), group) in zip(actual, groups, strict=True):
        assert (row["method"], row["n"], row["replicates"]) == (method, str(n), 50)
        assert get_measures(row) == pytest.approx(
            np.array(compute_by_formula(group.b, group.se, 0.5, 0.9))
        )


def test_limits_alone_give_coverage(summarise_text):
    content = "lo,hi,truth\n0,2,1\n-Inf,0,1\n2,3,2\n5,6,3\n"
    (row,) = parse_rows(summarise_text(content, "--true truth --lower lo --upper hi --json"))
    assert (row["coverage"], row["miss_below"], row["miss_above"]) == (0.5, 0.25, 0.25)
    assert (row["bias"], row["bias_rows"], row["size_mean"]) == (None, 0, None)
    assert "0.500 (0.250)" in summarise_text(content, "--true truth --lower lo --upper hi").stdout


def test_estimates_alone_give_no_coverage(summarise_text):
    (row,) = parse_rows(summarise_text("Estimate\n1e-13\n3e-13\n", "--true 0 --json"))
    assert row["bias"] == pytest.approx(2e-13, rel=1e-12, abs=0)
    assert (row["coverage"], row["coverage_rows"], row["verdict"]) == (None, 0, None)
    assert "overage" not in summarise_text("estimate\n1\nNA\n3\n", "--true 0").stdout


def test_each_measure_says_how_many_rows_it_used(summarise_text):
    content = "estimate,se\n0,1\n1,1\n5,1\n2,NA\n3,NA\nNA,1\n"
    (row,) = parse_rows(summarise_text(content, "--true 0 --json"))
    assert (row["failed"], row["coverage"], row["coverage_successful"]) == (3, 2 / 6, 2 / 3)
    used = [row[f"{name}_rows"] for name in ("coverage", "size_mean", "bias", "model_se")]
    assert used == [6, 3, 5, 4]
    last_line = summarise_text(content, "--true 0").stdout.splitlines()[-2]
    assert last_line.split() == ["6", "3", "5", "4", "5", "0.667", "(0.272)"]


def test_groups_keep_their_labels(summarise_text):
    result = summarise_text("g,estimate\ncc,1\nCC,2\n,3\ncc,3\n", "--true 0 --by G --json")
    assert [(row["g"], row["bias"]) for row in parse_rows(result)] == [
        ("cc", 2),
        ("CC", 2),
        (None, 3),
    ]
    assert "'cc' and 'CC' count as two labels" in result.stderr


@pytest.mark.parametrize("true", ["0.5", "0,5", "5e-1"])
def test_true_value_as_people_type_it(summarise_text, true):
    assert parse_rows(summarise_text("estimate\n1\n2\n", f"--true {true} --json"))[0]["bias"] == 1


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("b,s\n1,1\n", "--true 0", "give estimates"),
        ("b,s\n1,1\n", "--true 0 --lower b", "both limits"),
        ("b,s\n1,1\n", "--true beta --estimate b", "no column 'beta'"),
        ("b,s\n1,1\n", "--true 1,000 --estimate b", "no thousands marks"),
        ("b,s\n1,1\n", "--true inf --estimate b", "--true: 'inf' is not a finite number"),
        ("b,s\n1,1\n", "--true 0 --estimate b s", "unexpected argument"),
        ("b,s,g\n1,1,a\n", "--by g --true 0 --estimate b s", "unexpected argument"),
        ("b,s\n1,1\n2,\n", "--true s --estimate b", "row 3, column 's': an empty cell"),
        ("b,s\n1,1\n2,-1\n", "--true 0 --estimate b --se s", "row 3, column 's': '-1' is negative"),
        ("b,s\n1,1\nInf,1\n", "--true 0 --estimate b", "row 3, column 'b': 'Inf'"),
        ("b,s\n1,0\n2,1\n", "--true 0 --lower b --upper s", "swapped"),
        ("b,s\n1,1\n", "--true 0 --estimate b --df 3", "applies to estimates with standard errors"),
        ("estimate,se\n1,1\n", "--true 0 --df 0", "--df: '0' is not a positive number"),
        ("estimate,se,df\n1,1,-1\n", "--true 0 --df df", "row 2, column 'df': '-1' is not a pos"),
        ("p\n0.5\n5\n", "--true 0 --p-value p", "row 3, column 'p': '5' is not a p-value"),
        ("estimate\n1\n", "--true 0 --null 1", "--null needs --p-value"),
        ("r,estimate\n1,1\nNA,1\n", "--true 0 --replicate r", "row 3, column 'r'"),
        (
            "r,method,estimate\n1,A,1\n1,B,1\n2,A,2\n2,A,2\n",
            "--true 0 --by method --replicate r",
            "row 5, column 'r': '2' repeats an earlier replicate",
        ),
        ("b,bias\n1,1\n", "--true 0 --estimate b --by bias", "rename the column 'bias'"),
    ],
)
def test_messages(summarise_text, content, options, message):
    result = summarise_text(content, options)
    assert result.exit_code
    assert message in result.stderr


def test_from_python(monkeypatch):
    lower, by = np.array([0.0, 2, -1]), pd.Series(["a", "a", "b"], index=[7, 8, 9], name="g")
    summary = credcov.summarise(0, lower=lower, upper=[1, 1, 1], by=by)
    assert summary[["g", "failed", "coverage"]].to_numpy().tolist() == [["a", 1, 0.5], ["b", 0, 1]]
    assert lower.tolist() == [0, 2, -1]
    with pytest.raises(credcov.InputError, match="same number of rows"):
        credcov.summarise([0, 1], estimate=lower)
    monkeypatch.setattr("credcov.analysis.summarise.MAX_GROUP_COUNT", 1)
    with pytest.raises(credcov.InputError, match="limit of 1 groups"):
        credcov.summarise(0, estimate=lower, by=by)


@pytest.mark.parametrize("df", ["df", "3"])
def test_degrees_of_freedom_give_t_intervals(summarise_text, df):
    samples = np.random.default_rng(1).normal(size=(4000, 4))
    frame = pd.DataFrame({"estimate": samples.mean(axis=1), "se": stats.sem(samples, axis=1)})
    content = frame.assign(df=3).to_csv(index=False)
    (row,) = parse_rows(summarise_text(content, f"--true 0 --df {df} --json"))
    assert row["coverage"] == np.mean(stats.ttest_1samp(samples, 0, axis=1).pvalue > 0.05)


def test_p_values_give_type_i_error_and_power(summarise_text):
    content = "effect,p\n0,0.05\n0,0.2\n0,NA\n1,0.01\n"

    def get_rates(options):
        result = summarise_text(content, f"--true effect --by effect --p-value p --json {options}")
        return [(row["rejection_type"], row["rejection_rate"]) for row in parse_rows(result)]

    assert get_rates("") == [("type I error", 0.5), ("power", 1)]
    assert get_rates("--null 1 --level 0.99") == [("power", 0), ("type I error", 1)]


def test_stata_files_and_merged_cells(tmp_path):
    frame = pd.DataFrame({"method": ["A", "A", "B", "B"], "estimate": [1.0, 3, 5, 9]})
    frame.to_stata(tmp_path / "a.dta", write_index=False)
    frame.assign(replicate=[1, 2] * 2).set_index(["method", "replicate"]).to_excel(
        tmp_path / "a.xlsx"
    )
    for name in ("a.dta", "a.xlsx"):
        actual = parse_rows(invoke_command(tmp_path / name, "--true 0 --by method --json"))
        assert [(row["method"], row["bias"]) for row in actual] == [("A", 2), ("B", 7)]


def test_methods_are_paired_by_replicate_whatever_the_order_of_the_rows():
    rng = np.random.default_rng(2)
    estimates = rng.normal(size=(2, 2, 50))
    index = pd.MultiIndex.from_product([[10, 20], ["A", "B"], range(50)], names=["n", "m", "r"])
    frame = pd.DataFrame({"b": estimates.ravel()}, index).reset_index()[:-5]
    frame = pd.concat(
        [frame[:1], frame[100:101], frame.drop([0, 100]).sample(frac=1, random_state=3)]
    )
    result = credcov.summarise(
        0,
        estimate=frame["b"],
        by=frame["n"],
        method=frame["m"],
        replicate=frame["r"],
        full_output=True,
    )
    paired = result.paired.sort_values("n")
    assert paired.iloc[:, :4].to_numpy().tolist() == [[10, "B", "A", 50], [20, "B", "A", 45]]
    ratios = [
        a[:count].var() / b[:count].var() for (a, b), count in zip(estimates, [50, 45], strict=True)
    ]
    assert paired["relative_precision"].tolist() == pytest.approx(100 * (np.array(ratios) - 1))
    assert "lacks 5 of the replicates" in result.warnings[0]


@pytest.mark.slow
def test_out_writes_a_report_and_replaces_only_its_own_files(summarise_text, tmp_path):
    output = tmp_path / "out"
    content = "level,truth,m,r,estimate,se\n" + "".join(
        f"{level},t,{method},{replicate},{replicate / 3},1\n"
        for level in ("low", "")
        for method in ("=A1", "B")
        for replicate in range(3)
    )
    options = f"--true 0 --by level truth --method m --out {shlex.quote(str(output))}"
    assert summarise_text(content, f"{options} --replicate r").exit_code == 0
    names = {path.relative_to(output).as_posix() for path in output.rglob("*")}
    assert names >= {"paired.csv", "comparison.tex", "figures/coverage.pdf", "figures/zip.png"}
    assert "could not be rendered" not in (output / "report.html").read_text()
    assert pd.read_csv(output / "summary.csv")["m"].tolist() == ["'=A1", "B"] * 2

    (output / "notes.md").write_text("mine")
    assert summarise_text(content, f"{options} --estimate estimate").exit_code == 0
    assert not (output / "paired.csv").exists() and not (output / "figures/zip.png").exists()

    (output / "paired.md").write_text("mine")
    result = summarise_text(content, f"{options} --estimate estimate --replicate r")
    assert "paired.md exists and was not written by summarise" in result.stderr
    assert (output / "notes.md").read_text() == (output / "paired.md").read_text() == "mine"
    assert not (output / "paired.csv").exists()


def test_a_study_and_its_replicates_have_the_same_measures():
    def fit_t_interval(data, level):
        half_width = stats.t.isf((1 - level) / 2, 4) * (se := data.std(ddof=1) / np.sqrt(5))
        mean = data.mean()
        return credcov.Interval(mean - half_width, mean + half_width, estimate=mean, se=se)

    study = credcov.simulate(
        truths={"exponential": lambda rng, n: (rng.exponential(size=n), 1.0)},
        methods={"t": fit_t_interval},
        n=[5],
        replicates=100,
    )
    rows = study.replicates()
    summary = credcov.summarise(1, estimate=rows["estimate"], se=rows["se"], df=4)
    pd.testing.assert_frame_equal(
        summary[list(SUMMARY_COLUMNS)], study.summary[list(SUMMARY_COLUMNS)]
    )
