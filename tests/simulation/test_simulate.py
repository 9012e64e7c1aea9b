import ctypes
import functools
import importlib
import os
import random
import sys
import time
import warnings
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import credcov
from credcov import InputError, Interval, plugin


def draw_normal(rng, n, sd=1.0):
    return rng.normal(0, sd, n), 0.0, {"sd": sd}


def fit_first(data, rng, width=1):
    return Interval(data[0] - width, data[0] + width, noise=rng.random())


def simulate(method=fit_first, truth=draw_normal, **keys):
    keys = {"n": 10, "replicates": 20} | keys
    return credcov.simulate({"truth": truth}, {"method": method}, **keys)


def get_rows(*functions, **keys):
    return simulate(*functions, **keys).replicates()


def test_the_columns_are_the_documented_ones():
    result = simulate(truth={"function": draw_normal, "grid": {"sd": [1, 2]}})
    rows, summary = result.replicates(), result.summary.set_index("sd")
    assert " ".join(rows) == (
        "truth n method parameter set level replicate true_value estimate lower upper covered "
        "size error failure se inflation_needed status warning noise sd"
    )
    assert summary["coverage"].to_dict() == rows.groupby("sd")["covered"].mean().to_dict()
    expected_errors = rows.groupby("sd")["noise"].sem().to_dict()
    assert summary["noise_mean_mcse"].to_dict() == pytest.approx(expected_errors)
    selected = result.replicates(["lower"], sd=2, covered=True)
    assert selected["lower"].tolist() == rows.query("sd == 2 and covered")["lower"].tolist()


@pytest.mark.parametrize(
    "keys",
    [
        {"truth": {"function": draw_normal, "sd": 2.0}},
        {"truth": functools.partial(draw_normal, sd=np.int64(2))},
        {"level": 0.5},
        {"name": "renamed", "n": np.array([10])},
        {"method": {"function": fit_first, "block_size": 3}},
    ],
)
def test_streams_ignore_labels_spelling_and_level(keys):
    default = {"truth": {"function": draw_normal, "sd": 2}}
    columns = ["lower", "noise"]
    assert_frame_equal(get_rows(**default | keys)[columns], get_rows(**default)[columns])


@pytest.mark.parametrize(
    "keys", [{"truth": {"function": draw_normal, "sd": 1.000001}}, {"n": 11}, {"seed": 1}]
)
def test_streams_follow_the_seed_the_truth_and_n(keys):
    changed, default = get_rows(**keys), get_rows()
    assert np.abs(changed["lower"] - default["lower"]).mean() > 0.3
    assert not np.isin(changed["noise"], default["noise"]).any()


def test_methods_share_the_data_but_not_their_streams_and_are_paired():
    result = simulate({"function": fit_first, "grid": {"width": [1, 3]}})
    rows = result.replicates().pivot(index="replicate", columns="width")
    assert (rows["lower"][3] + 2).tolist() == pytest.approx(rows["lower"][1].tolist())
    assert not np.isin(rows["noise"][3], rows["noise"][1]).any()
    [pair] = result.paired.to_dict("records")
    difference = rows["covered"][3].astype(float) - rows["covered"][1].astype(float)
    assert (pair["method"], pair["size_difference"]) == ("method (width=3)", pytest.approx(4))
    assert pair["coverage_difference"] == pytest.approx(difference.mean())
    assert pair["coverage_difference_mcse"] == pytest.approx(difference.sem())


def test_point_estimates_are_paired_and_tabulated():
    methods = {"first": lambda data: data[0], "mean": lambda data: data.mean()}
    result = credcov.simulate({"truth": draw_normal}, methods, n=4, replicates=2000)
    [pair] = result.paired.to_dict("records")
    assert abs(pair["relative_precision"] - 300) < 4 * pair["relative_precision_mcse"]
    assert "mean" in str(result.table("empirical_se"))
    assert len(result.replicates(method="mean", replicate=range(5, 12))) == 7


def test_replicates_are_independent_draws():
    rows = get_rows(replicates=4000)
    first = rows["lower"] + 1
    assert stats.kstest(first, "norm").pvalue > 1e-4
    for other in (np.roll(first, 1), rows["noise"]):
        assert abs(np.corrcoef(first, other)[0, 1]) < 4 / np.sqrt(4000)


def test_a_grid_may_be_a_list_of_scenarios():
    def draw(rng, n, mean, sd=1):
        return rng.normal(mean, sd, n), mean

    grid = [{"mean": 0, "sd": [1, 2]}, {"mean": 5}]
    summary = simulate(truth={"function": draw, "grid": grid}).summary
    assert summary["truth"].tolist() == [
        *("truth (mean=0, sd=1)", "truth (mean=0, sd=2)", "truth (mean=5)")
    ]
    assert summary["mean"].tolist() == [0, 0, 5]


@pytest.mark.slow
def test_lambdas_closures_and_partials_give_the_same_rows_on_two_cores():
    def create_method(width):
        return lambda data: Interval(data[0] - width, data[0] + width)

    truths = {"a": lambda rng, n: (rng.normal(size=n), 0), "b": lambda rng, n: (rng.random(n), 9)}
    methods = {"narrow": create_method(1), "wide": create_method(2)}
    methods["partial"] = functools.partial(fit_first, width=3)
    one, two = (credcov.simulate(truths, methods, n=5, replicates=3000, cores=c) for c in (1, 2))
    assert_frame_equal(one.replicates(), two.replicates(), check_exact=True)
    assert_frame_equal(one.summary, two.summary, check_exact=True)
    assert one.summary["size_mean"].tolist() == pytest.approx([2, 4, 6] * 2)
    assert one.summary["coverage"].tolist()[3:] == [0, 0, 0]


@pytest.mark.slow
def test_a_worker_sees_a_reassigned_module_constant(tmp_path, monkeypatch):
    (tmp_path / "reassigned.py").write_text("VALUE = 1.0\ndef fit(data): return VALUE")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("reassigned")
    module.VALUE = 3.0
    assert set(get_rows(module.fit, cores=2)["estimate"]) == {3}


def test_a_path_setting_stays_the_path_that_was_written(tmp_path, monkeypatch):
    def fit(data, path: Path):
        return {"estimate": 0.0, "path": str(path)}

    monkeypatch.chdir(tmp_path)
    Path("data.csv").touch()
    rows = get_rows({"function": fit, "path": "data.csv"}, replicates=1)
    assert rows["path"].tolist() == ["data.csv"]


def test_settings_and_outputs_of_unusual_types():
    def fit(data, prior: dict):
        return Interval(0, (2 * prior["mean"]).sum(), root=np.emath.sqrt(data[0]))

    rows = get_rows({"function": fit, "prior": {"mean": np.array([1.0, 2.0])}})
    assert set(rows["upper"]) == {6} and rows["root"].str.endswith("j").any()


def test_the_callers_state_is_left_as_it_was(tmp_path, monkeypatch):
    def get_state():
        generators = np.random.get_state()[1].tolist(), random.getstate()
        return generators, os.getcwd(), sys.path[:], dict(matplotlib.rcParams), warnings.filters[:]  # noqa: PTH109

    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text("import random\ndef fit(data): return random.random()")
    simulate().plot()  # Matplotlib completes its settings on first use
    before = get_state()
    result = simulate({"function": "own.py:fit"})
    result.plot("bias")
    assert result.rerun("truth", 10, "method", 3) == result.replicates()["estimate"][3]
    assert get_state() == before and "own" not in sys.modules
    assert [path.name for path in tmp_path.iterdir()] == ["own.py"]


@pytest.mark.parametrize("first_use", [0, 700])
def test_global_generators_are_seeded_for_each_replicate_even_if_rarely_used(first_use):
    threshold = get_rows(replicates=1500)["lower"][first_use] + 1

    def fit(data):
        return np.random.random() + random.random() if data[0] == pytest.approx(threshold) else 0.0

    result = simulate(fit, replicates=1500)
    expected = result.rerun("truth", 10, "method", first_use)
    assert result.replicates()["estimate"][first_use] == expected != 0


def test_a_method_that_restores_the_global_state_still_gets_a_stream_per_replicate():
    def fit(data):
        state, value = random.getstate(), random.random()
        random.setstate(state)
        return value

    assert get_rows(fit, replicates=1000)["estimate"].is_unique


def test_fast_functions_that_share_state_see_their_own_replicate():
    state, buffer = {}, np.zeros(1)

    def draw(rng, n):
        state["value"] = buffer[0] = rng.random()
        return None, buffer

    rows = get_rows(lambda data: np.array([state["value"]]), draw, replicates=3000)
    assert rows["estimate"].equals(rows["true_value"]) and rows["estimate"].is_unique


def test_failures_and_warnings_of_fast_functions_belong_to_their_replicates():
    def draw(rng, n):
        value = rng.random()
        if value < 0.2:
            warnings.warn("in the truth", stacklevel=1)
        return value, 0.0

    def fit(data):
        if 0.1 < data < 0.3:
            warnings.warn("in the method", stacklevel=1)
        if data > 0.9:
            raise ValueError("too large")
        return data

    values = get_rows(lambda data: data, draw, replicates=3000)["estimate"]
    rows = get_rows(fit, draw, replicates=3000)
    assert rows["estimate"].equals(values.where(values <= 0.9))
    assert ((rows["status"] == "error") == (values > 0.9)).all()
    for text, is_expected in (("truth", values < 0.2), ("method", values.between(0.2, 0.3))):
        assert (rows["warning"].str.contains(text, na=False) == is_expected).all()


def test_a_batch_equals_single_replicates_and_isolates_failures_and_warnings():
    def fit_one(data, known):
        if data[0] > 1:
            raise ValueError("too large")
        if data[0] < -1:
            warnings.warn("too small", stacklevel=1)
        return Interval(data[0], data[0] + known["sd"])

    @plugin(batch=8)
    def fit_batch(data, known):
        return list(map(fit_one, data, known, strict=True))

    single, batched = (
        get_rows(f, replicates=60).drop(columns="failure") for f in (fit_one, fit_batch)
    )
    assert set(single["status"]) == {"ok", "error"} and single["warning"].notna().any()
    assert_frame_equal(batched, single)


def test_a_batch_that_uses_global_state_or_mutates_arguments_equals_single_replicates():
    @plugin(batch=8)
    def fit(data, estimand):
        estimand += 1
        return [estimand[0] + np.random.normal() for _ in data]

    result = simulate(fit, estimand=lambda: np.zeros(1))
    expected = [result.rerun("truth", 10, "method", replicate) for replicate in range(20)]
    assert result.replicates()["estimate"].tolist() == expected and len(set(expected)) == 20


def test_a_method_cannot_change_what_a_truth_returns_again():
    shared = {"values": np.zeros(1)}

    def mutate_input(data):
        data["values"] += 1
        return data["values"][0]

    assert set(get_rows(mutate_input, lambda rng, n: (shared, 0.0))["estimate"]) == {1}


def test_a_score_sees_the_true_value_and_private_entries():
    def score(result, true_value, n):
        return {"excess": len(result["_all"]) + n + true_value, "wide": {"own": 1}}

    def fit(data):
        return {"wide": Interval(-2, 2), "narrow": Interval(-1, 1), "_all": data}

    summary = simulate(fit, score=score).summary.set_index("set")
    assert summary["excess_mean"].tolist() == [20, 20]
    assert summary["own_mean"].dropna().to_dict() == {"wide": 1}


@pytest.mark.parametrize(
    ("result", "explanation"),
    [
        (None, "returned NoneType, not a set"),
        ((0, 1), "returned tuple, not a set"),
        (float("nan"), "the estimate is NaN"),
        (np.ma.masked, "the estimate is NaN"),
        (Interval(np.ma.masked, 1), "NaN limits"),
        (Interval(0, 1, size=3), "an output cannot be called 'size'"),
        ({"draws": np.zeros(3)}, "'draws' is neither a set nor a scalar"),
        (credcov.PValue(1.5), "the p-value is not in [0, 1]"),
        (credcov.Band([0], [1], [0]), "NaN or reversed limits"),
    ],
)
def test_an_invalid_result_is_an_explained_failure(result, explanation, capsys):
    rows = get_rows(lambda data: result)
    assert set(rows["status"]) == {"error"} and explanation in rows["failure"][0]
    assert "20 of 20 replicates failed" in capsys.readouterr().err


def test_an_exception_fails_every_set_but_an_invalid_set_only_its_own():
    def fit(data):
        if data[0] > 1:
            sys.exit(3)
        return {"valid": Interval(-1, 1), "reversed": Interval(data[0], -data[0])}

    result = simulate(fit, replicates=200)
    first = np.array([result.draw("truth", 10, index).data[0] for index in range(200)])
    summary = result.summary.set_index("set")
    assert summary["failed"].to_dict() == {"valid": sum(first > 1), "reversed": sum(first > 0)}
    assert summary["coverage"].tolist() == [np.mean(first <= 1), np.mean(first <= 0)]
    assert summary["coverage_successful"].tolist() == [1, 1]


@pytest.mark.parametrize("otherwise", [{"optional": None}, {"other": Interval(-1, 1)}])
def test_a_set_that_is_sometimes_absent_fails_those_replicates(otherwise):
    def return_optional_set(data):
        return {"first": data[0]} | ({"optional": Interval(-1, 1)} if data[0] > 0 else otherwise)

    result = simulate(return_optional_set)
    rows, summary = result.replicates(set="optional"), result.summary.set_index("set")
    returned_count = (rows["first"] > 0).sum()
    assert 0 < returned_count < 20 and "scalars" not in summary.index
    assert summary.loc["optional", "coverage"] == returned_count / 20
    assert rows["failure"].dropna().str.contains("returned no set 'optional'").all()


def test_a_failed_truth_is_counted_but_not_against_any_method():
    def draw(rng, n):
        data = rng.normal(size=n)
        return data, 1 / int(data[0] < 1) - 1

    result = credcov.simulate(
        {"truth": draw}, {"a": lambda data: Interval(-1, 1), "b": fit_first}, n=3, replicates=100
    )
    rows, summary = result.replicates(method="a"), result.summary
    failed = rows[rows["status"] == "truth_error"]
    assert failed["failure"].str.startswith("Raised by the truth. ZeroDivisionError").all()
    assert len(failed) > 0 and failed["covered"].isna().all()
    assert summary[["truth_failed", "failed"]].to_numpy().tolist() == [[len(failed), 0]] * 2
    assert summary["coverage"][0] == 1
    assert set(summary["replicates"]) == set(result.paired["replicates"]) == {100 - len(failed)}


def test_nan_in_a_list_of_true_values_is_the_truths_failure():
    rows = get_rows(lambda data: Interval([0, 0], [1, 1]), lambda rng, n: (None, [0.0, np.nan]))
    assert set(rows["status"]) == {"truth_error"}


def test_an_error_in_the_score_is_marked_as_its_own():
    rows = get_rows(score=lambda result, true_value: 1 / 0)
    assert rows["failure"][0].startswith("Raised by the score function. ZeroDivisionError")


def test_outputs_named_like_new_columns_get_a_prefix():
    rows = get_rows(lambda data: Interval(0, 1, status="converged", warning=2))
    assert rows.loc[0, ["status", "output_status", "output_warning"]].tolist() == [
        "ok",
        "converged",
        2,
    ]


def test_outputs_without_a_level_come_from_one_call():
    calls = []

    def test_mean(data):
        calls.append(data[0])
        return credcov.PValue(2 * stats.norm.sf(abs(data[0])), null=0)

    summary = simulate(test_mean, level=[0.5, 0.9], replicates=100).summary
    assert len(calls) <= 102  # the first replicate is run again, as a check
    expected = [np.mean(np.abs(list(set(calls))) >= stats.norm.isf(tail)) for tail in (0.25, 0.05)]
    assert summary["rejection_rate"].tolist() == expected
    assert set(summary["rejection_type"]) == {"type I error"}
    with pytest.raises(InputError, match=r"'method' returns sets but has no parameter `level`"):
        simulate(fit_first, level=[0.5, 0.9])


def test_warnings_do_not_depend_on_the_callers_filters():
    def fit(data):
        return np.log(data[0]) if data[0] > 0 else float(np.isnan(np.log(data[0])))

    with warnings.catch_warnings(action="ignore"):
        result = simulate(fit)
    negative_count = sum(result.draw("truth", 10, index).data[0] < 0 for index in range(20))
    assert result.summary["warned"].item() == negative_count > 0


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        OSError(116, "Stale file handle"),
        OSError(5, "Input/output error"),
        RuntimeError("CUDA error: out of memory"),
        ExceptionGroup("in a pool", [MemoryError()]),
        BrokenProcessPool(),
    ],
)
def test_a_fault_of_the_machine_is_no_failed_replicate(error):
    def fit(data):
        raise RuntimeError("the fit failed") from error

    with pytest.raises(RuntimeError, match="the fit failed"):
        simulate(fit)


@pytest.mark.slow
def test_a_timeout_stops_compiled_code_and_a_crash_costs_one_replicate():
    def fit(data):
        if data[0] > 2:
            ctypes.PyDLL(None).sleep(600)  # holds the GIL
        if data[0] < -2:
            ctypes.string_at(0)
        return Interval(-1, 1)

    result = simulate(fit, timeout=2, replicates=60)
    first = np.array([result.draw("truth", 10, index).data[0] for index in range(60)])
    expected = np.select([first > 2, first < -2], ["timeout", "crash"], "ok")
    assert result.replicates()["status"].tolist() == expected.tolist()
    assert set(expected) == {"timeout", "crash", "ok"}


def test_a_slow_replicate_is_named(monkeypatch, capsys):
    monkeypatch.setattr("credcov.execution.watch._MIN_SLOW_SECONDS", 0.1)
    slow_value = simulate().draw("truth", 10, 7).data[0]
    simulate(lambda data: time.sleep(2.5 * (data[0] == slow_value)) or 0.0)
    assert (
        "replicate 7 (truth truth, n 10, method method, level 0.95) has run"
        in capsys.readouterr().err
    )


@pytest.mark.slow
def test_a_slow_start_is_announced_once(monkeypatch, capsys):
    monkeypatch.setattr("credcov.execution.watch._MIN_SLOW_SECONDS", 0.02)
    monkeypatch.setattr("credcov.execution.inline._POLL_SECONDS", 0.01)
    simulate(lambda data: time.sleep(0.2) or 0.0, replicates=2)
    assert capsys.readouterr().err.count("may be compiling") == 1


def test_an_unseeded_truth_is_marked_and_not_paired(capsys):
    truths = {"unseeded": lambda rng, n: (np.random.default_rng().normal(size=n), 0.0)}
    methods = {"a": fit_first, "b": lambda data: Interval(-1, 1)}
    result = credcov.simulate(truths | {"seeded": draw_normal}, methods, n=5, replicates=10)
    assert set(result.paired["truth"]) == {"seeded"}
    assert "The truth 'unseeded' is not repeatable" in capsys.readouterr().err


def test_an_unseeded_method_is_marked(capsys):
    simulate(lambda data: np.random.default_rng().random())
    assert "The method 'method' is not repeatable" in capsys.readouterr().err


def draw_after_seeding(rng, n):
    np.random.seed(0)
    return np.random.normal(size=n), 0.0


@pytest.mark.parametrize(
    "truth", [draw_after_seeding, lambda rng, n: (np.random.default_rng(0).normal(size=n), 0.0)]
)
def test_a_truth_with_a_constant_seed_is_refused_unless_declared(truth):
    with pytest.raises(InputError, match="'truth' ignores its argument `rng`"):
        simulate(truth=truth)
    declared = plugin(fixed_data=True)(lambda rng, n: truth(rng, n))
    assert get_rows(truth=declared)["lower"].nunique() == 1
    assert get_rows(truth=lambda rng, n: (np.random.normal(size=n), 0.0))["lower"].is_unique


@pytest.mark.slow
def test_a_truth_with_its_own_seeded_generator_is_refused():
    generator = np.random.default_rng(1)
    with pytest.raises(InputError, match="'truth' keeps state between calls"):
        simulate(truth=lambda rng, n: (generator.binomial(n, 0.02), 0.0))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"replicates": 0}, "replicates: input should be greater than or equal to 1"),
        ({"levle": 0.9}, "unknown key 'levle'; did you mean 'level'"),
        ({"cores": 0}, "cores is 0"),
        ({"method": {"function": fit_first, "widht": 2}}, "did you mean 'width'"),
        ({"truth": lambda n: n}, r"truths.truth: a truth function starts with \(rng, n"),
    ],
)
def test_a_wrong_argument_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        simulate(**keys)
