"""The truths draw from the laws that they name, and know their true values."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from credcov import InputError
from credcov.config.study_file import StudyFiles
from credcov.pitman_yor.distributions import Zipf
from credcov.pitman_yor.functionals import MEAN, DistributionFunction, Probability
from credcov.pitman_yor.zipf import draw_zipf
from credcov.simulation.calls import FunctionCaller
from credcov.studies.pitman_yor import truths
from credcov.studies.pitman_yor.default_methods import fit_t_interval
from credcov.studies.registry import load_built_in_kinds

FINITE = {"probabilities": [0.5, 0, 0.25, 0.25], "values": [4, 3, -1, 2.5]}
MIXED = {"discrete": {"kind": "zipf", "exponent": 4}, "continuous": {"kind": "norm"}, "weight": 0.3}
ZIPF_MEAN = special.zeta(3) / special.zeta(4)


@pytest.mark.parametrize("exponent", [1.01, 1.5, 2, 4])
@pytest.mark.parametrize(("n", "samples"), [(100, 1000), (100_000, 1)])
def test_zipf_samples_have_the_right_tail(exponent, n, samples):
    rng = np.random.default_rng(1)
    draws = np.concatenate([draw_zipf(rng, n, exponent) for _ in range(samples)])
    edges = np.array([1, 2, 3, 10, 34, 36, 60, 100, 1e3, 1e4, 1e6, 1e20, 1e300])
    beyond = draws.size * special.zeta(exponent, edges) / special.zeta(exponent)
    edges, beyond = edges[beyond > 20], beyond[beyond > 20]
    observed = np.bincount(edges.searchsorted(draws, "right") - 1)
    assert stats.chisquare(observed, -np.diff(beyond, append=0)).pvalue > 1e-3


@pytest.mark.parametrize(("exponent", "n"), [(1.01, 3000), (1.5, 1000), (2, 10**5), (4, 10**12)])
def test_zipf_samples_have_the_expected_number_of_distinct_values(exponent, n):
    # At 1.01, values that overflow must still count one by one.
    rng, head = np.random.default_rng(2), 10**6
    actual = [draw_zipf(rng, n, exponent).distinct for _ in range(500)]
    masses = stats.zipf(exponent).pmf(np.arange(1, head + 1))
    far = n * special.zeta(exponent, head + 1) / special.zeta(exponent)  # never seen twice
    expected = far - np.expm1(n * np.log1p(-masses)).sum()
    assert np.mean(actual) == pytest.approx(expected, abs=4 * stats.sem(actual))


@given(st.integers(1, 5000), st.floats(1.001, 50), st.integers(0, 100))
def test_a_zipf_sample_is_well_formed(n, exponent, seed):
    sample = draw_zipf(np.random.default_rng(seed), n, exponent)
    assert sample.n == n and sample.counts.min() >= 1 and sample.values[0] >= 1
    assert np.all(np.diff(sample.values[sample.values < 2**53]) >= 1)


@pytest.mark.parametrize(
    ("truth", "settings", "mean", "at_most_two"),
    [
        (truths.draw_finite, FINITE, 2.375, 0.25),
        (truths.draw_zipf, {"exponent": 4}, ZIPF_MEAN, 1.0625 / special.zeta(4)),
        (truths.draw_discrete, {"distribution": {"kind": "poisson", "mu": 3}}, 3, 8.5 / math.e**3),
        (truths.draw_discrete, {"distribution": {"kind": "yulesimon", "alpha": 5}}, 1.25, 20 / 21),
        (
            truths.draw_continuous,
            {"distribution": {"kind": "expon", "scale": 2}},
            2,
            1 - 1 / math.e,
        ),
        (
            truths.draw_mixed,
            MIXED,
            0.7 * ZIPF_MEAN,
            0.74375 / special.zeta(4) + 0.3 * special.ndtr(2),
        ),
    ],
)
def test_samples_and_true_values(truth, settings, mean, at_most_two):
    rng, n = np.random.default_rng(3), 100_000
    cases = [
        (MEAN, mean),
        (lambda x: 2 * x, 2 * mean),
        (Probability.where(at_most=2), at_most_two),
        (Probability.where(above=2), 1 - at_most_two),
    ]
    for estimand, expected in cases:
        sample, value = truth(rng, n, estimand=estimand, **settings)
        assert value == pytest.approx(expected, rel=1e-7)
        terms = estimand(np.asarray(sample)).astype(float)
        assert terms.size == n
        assert terms.mean() == pytest.approx(expected, abs=4 * stats.sem(terms))
    _, cdf = truth(rng, 1, estimand=DistributionFunction((-50, 2)), **settings)
    assert cdf == pytest.approx([0, at_most_two])
    _, cdf = truth(rng, 1, estimand=DistributionFunction(), **settings)
    assert cdf(np.array([-50, 2, 1e300])) == pytest.approx([0, at_most_two, 1])


def test_a_slow_series_is_summed_to_its_end():
    expected = 0.9375482543158437 / special.zeta(2)  # −ζ′(2)/ζ(2)
    assert Zipf(2).compute_expectation(np.log) == pytest.approx(expected, rel=1e-8)
    with pytest.raises(ValueError, match="infinite"):
        Zipf(2).compute_expectation(np.positive)


@pytest.mark.parametrize("form", ["discrete", "continuous", "mixed"])
def test_a_random_probability_is_that_of_its_sample(form):
    sample, probability = truths.draw_random_probability(np.random.default_rng(4), 10_000, form)
    data = np.asarray(sample)
    assert stats.binomtest(int(np.sum(data <= 1)), data.size, probability).pvalue > 1e-3
    whole = {"discrete": 1, "continuous": 0, "mixed": 0.5}[form]
    assert np.mean(data % 1 == 0) == pytest.approx(whole, abs=0.02)


def build_study(
    directory, truth="{kind: zipf, exponent: 4}", estimand="{kind: mean}", method="", n=500
):
    path = directory / "study.yaml"
    path.write_text(
        f"studies: {{s: {{truths: {{t: {truth}}}, estimand: {estimand}, n: {n}, replicates: 1, "
        f"methods: {{m: {{kind: pitman_yor, {method}}}}}}}}}"
    )
    return StudyFiles([path]).build_study("s", load_built_in_kinds())


def test_a_users_own_functional_in_a_study(tmp_path):
    (tmp_path / "mine.py").write_text("def capped(at):\n    return lambda x: x.clip(max=at)\n")
    [cell] = build_study(tmp_path, estimand="{function: 'mine.py:capped', at: 2}").cells
    caller = FunctionCaller(cell)
    draw = caller.sampler.draw(0)
    sets = caller.fit(draw, 0)
    assert draw.true_value == pytest.approx(2 - 1 / special.zeta(4))
    sample_mean = np.minimum(draw.data, 2).mean()
    assert sets["corrected"].estimate == pytest.approx(sample_mean, abs=2 / 500)


@pytest.mark.parametrize(
    ("key", "entry", "message"),
    [
        ("truth", "{kind: zipf, exponent: 2}", "no finite mean"),
        ("truth", "{kind: finite, probabilities: [0.5, 0.4]}", "add up to 1"),
        ("truth", "{kind: finite, probabilities: [0.5, 0.5], values: [1, 1]}", "2 different"),
        ("truth", "{kind: discrete, distribution: {kind: norm}}", "no discrete distribution"),
        ("truth", "{kind: discrete, distribution: {kind: poisson}}", "needs mu"),
        ("truth", "{kind: discrete, distribution: {kind: poisson, mu: -1}}", "outside the range"),
        ("truth", "{kind: continuous, distribution: {loc: 1}}", "needs a `kind`"),
        ("truth", "{kind: continuous, distribution: {kind: norm, loc: a}}", "finite number"),
        ("truth", "{kind: random_probability, form: mixed}", "at_most: 1"),
        ("estimand", "{kind: probability}", "give at_least"),
        ("estimand", "{kind: probability, above: 2, below: 2}", "empty"),
        ("estimand", "{kind: distribution_function, points: [2, 1]}", "must increase"),
        ("method", "sigma: 1", "below 1"),
        ("method", "base: {kind: poisson, mu: 1}", "no continuous distribution"),
        ("method", "base: {kind: norm, scale: 0}", "outside the range"),
        ("method", "base: {kind: t, df: 2}", "finite variance"),
        ("method", "algorithm: truncated", "needs a probability"),
        ("method", "scaling: sd", "needs the estimand distribution_function"),
    ],
)
def test_wrong_settings_stop_before_the_run(key, entry, message, tmp_path):
    with pytest.raises(InputError, match=message):
        build_study(tmp_path, **{key: entry})


def test_samples_too_large_for_memory_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"10,?000,?000"):
        build_study(tmp_path, "{kind: continuous, distribution: {kind: norm}}", n="1e9")
    rng = np.random.default_rng(5)
    with pytest.raises(ValueError, match="distinct values"):
        truths.draw_zipf(rng, 10**12, 1.1)
    with pytest.raises(ValueError, match="n is at most"):
        fit_t_interval(truths.draw_zipf(rng, 10**12, 5)[0], 0.95)


def test_a_large_sample_from_scipy_is_counted_in_pieces():
    law = {"kind": "yulesimon", "alpha": 2}
    sample, _ = truths.draw_discrete(np.random.default_rng(6), 10**6 + 1000, law)
    assert sample.n == 10**6 + 1000 and np.all(np.diff(sample.values) > 0)
