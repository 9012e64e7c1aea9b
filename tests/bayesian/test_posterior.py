"""Intervals, ranks and test quantities from posterior draws."""

import pickle

import numpy as np
import pytest
import xarray
from scipy import stats
from scipy.signal import lfilter

from credcov import Draws
from credcov.measures.rank_test import (
    compute_gamma,
    compute_p_value,
    compute_rank_band,
    count_ranks_below,
)
from credcov.simulation.posterior import is_posterior, retain_draws, score_draws


def score_fit(fit, true_value, levels=(0.9,), test_quantities=None, data=None, seed=0):
    retained = pickle.loads(pickle.dumps(retain_draws(fit, true_value)))
    rng = np.random.default_rng(seed)
    rows = score_draws(retained, true_value, data, levels, rng, test_quantities)
    return {row.parameter: row for row in rows}


def draw_autoregression(rng, correlation, shape):
    """Return stationary standard normal chains of shape (chains, draws, elements)."""
    noise = rng.normal(size=shape)
    noise[:, 1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], noise, axis=1)


@pytest.mark.parametrize("sample_shape", [(300,), (2, 150)])
def test_intervals_are_quantiles_of_all_draws(sample_shape):
    rng = np.random.default_rng(0)
    theta = rng.gamma(2, size=(*sample_shape, 2, 3))
    levels = [0.5, 0.95, 0.999]
    fit = Draws({"theta": theta, "mu": theta[..., 0, 0]})
    rows = score_fit(fit, {"mu": 1.0, "theta": np.ones((2, 3))}, levels)
    assert list(rows) == ["mu", "theta"]
    flat = theta.reshape(300, 2, 3)
    for level, interval in zip(levels, rows["theta"].intervals, strict=True):
        expected = np.quantile(flat, [(1 - level) / 2, (1 + level) / 2], axis=0, method="weibull")
        np.testing.assert_allclose([interval.lower, interval.upper], expected)
    np.testing.assert_allclose(interval.estimate, flat.mean(axis=0))
    np.testing.assert_allclose(interval.se, flat.std(axis=0, ddof=1))
    z_scores = rows["theta"].outputs["z_score"]
    np.testing.assert_allclose(z_scores, (interval.estimate - 1) / interval.se)
    assert rows["mu"].outputs["z_score"] == pytest.approx(z_scores[0, 0])
    assert ("r_hat" in rows["mu"].outputs) == (len(sample_shape) == 2)


def test_intervals_from_few_draws_have_nominal_coverage():
    rng = np.random.default_rng(0)
    true_value = rng.normal(size=20_000)
    [interval] = score_fit(Draws(rng.normal(size=(50, 20_000))), true_value)[""].intervals
    coverage = np.mean((interval.lower <= true_value) & (true_value <= interval.upper))
    assert coverage == pytest.approx(0.9, abs=3 * np.sqrt(0.9 * 0.1 / 20_000))


def test_long_fit_is_retained_within_the_stated_size():
    draws = np.random.default_rng(0).standard_t(3, size=(4, 25_000))
    assert len(pickle.dumps(retain_draws(Draws(draws), 0.0))) < 8 * (1000 + 99) + 2000
    for level in (0.5, 0.95, 0.9999):
        [interval] = score_fit(Draws(draws), 0.0, [level])[""].intervals
        mass = np.mean((interval.lower <= draws) & (draws <= interval.upper))
        assert mass == pytest.approx(level, abs=0.2 * np.sqrt(level * (1 - level) / 100_000) + 3e-5)


@pytest.mark.parametrize("transform", [np.asarray, np.rint])
@pytest.mark.parametrize("draw_count", [5, 40, 333])
def test_covering_level_agrees_with_the_intervals(transform, draw_count):
    rng = np.random.default_rng(draw_count)
    true_value = transform(rng.normal(0, 1.5, 600))
    levels = rng.random(30)
    row = score_fit(Draws(transform(rng.normal(size=(draw_count, 600)))), true_value, levels)[""]
    for level, interval in zip(levels, row.intervals, strict=True):
        expected = (interval.lower <= true_value) & (true_value <= interval.upper)
        np.testing.assert_array_equal(row.outputs["covering_level"] <= level, expected)


def test_rank_counts_the_draws_below_and_breaks_ties_uniformly():
    draws = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [40, 3, 56]))
    assert score_fit(Draws(draws), 0.5)[""].outputs["rank"] == 40
    ranks = score_fit(Draws(np.tile(draws[:, None], 2000)), np.ones(2000))[""].outputs["rank"]
    assert set(ranks) == {40, 41, 42, 43}
    assert stats.chisquare(np.bincount(ranks)[40:]).pvalue > 0.001


@pytest.mark.slow
@pytest.mark.parametrize(
    ("correlation", "sample_shape", "transform"),
    [
        pytest.param(0, (1, 99), lambda x: x[0], id="independent"),
        pytest.param(0, (1, 99), lambda x: x[0] > 1, id="binary"),
        pytest.param(0, (1, 20), lambda x: np.rint(x[0]), id="fewer draws than max_rank"),
        pytest.param(0.8, (2, 200), np.asarray, id="autocorrelated"),
        pytest.param(0.9, (1, 200), lambda x: np.rint(x[0]), id="discrete flattened chain"),
        pytest.param(0.999, (1, 100), np.asarray, id="unmixed"),
    ],
)
def test_rank_test_keeps_its_size_for_a_correct_posterior(correlation, sample_shape, transform):
    rng = np.random.default_rng(1)
    study_count, rank_count = 100, 100
    element_count = study_count * rank_count
    draws = transform(draw_autoregression(rng, correlation, (*sample_shape, element_count)))
    true_value = transform(rng.normal(size=(1, 1, element_count))).ravel()
    ranks = score_fit(Draws(draws), true_value)[""].outputs["rank"]
    # The pooled test detects a departure a tenth as large as one study could.
    assert compute_p_value(compute_gamma(ranks, 99), element_count, 99) > 0.001
    rejection_count = sum(map(leaves_band, ranks.reshape(study_count, rank_count)))
    assert stats.binom.sf(rejection_count - 1, study_count, 0.05) > 0.001


def leaves_band(ranks):
    band, counts = compute_rank_band(len(ranks), 99), count_ranks_below(np.array(ranks), 99)
    return bool(np.any((counts < band.lower) | (counts > band.upper)))


COVARIANCE = np.array([[1, 0.8], [0.8, 1]])
POSTERIORS = {  # the mean and covariance, from three observations
    "correct": lambda y: (y.sum(axis=0) / 4, COVARIANCE / 4),
    "prior": lambda y: (np.zeros(2), COVARIANCE),
    "one observation dropped": lambda y: (y[1:].sum(axis=0) / 3, COVARIANCE / 3),
    "no correlation": lambda y: (y.sum(axis=0) / 4, np.eye(2) / 4),
}


def measure_rejection_rate(posterior, study_count):
    """Rank the log-likelihood in studies of 100 replicates, which are the elements of one fit."""
    rng = np.random.default_rng(2)
    factor, precision = np.linalg.cholesky(COVARIANCE), np.linalg.inv(COVARIANCE)
    mu = rng.normal(size=(100 * study_count, 2)) @ factor.T
    y = mu + rng.normal(size=(3, *mu.shape)) @ factor.T
    mean, covariance = POSTERIORS[posterior](y)

    def compute_log_likelihood(mu):
        residuals = y.mean(axis=0) - mu
        return {"log_likelihood": -1.5 * np.vecdot(residuals @ precision, residuals)}

    values = mean + rng.normal(size=(99, *mu.shape)) @ np.linalg.cholesky(covariance).T
    fit = Draws(compute_log_likelihood(values))
    ranks = score_fit(fit, compute_log_likelihood(mu))["log_likelihood"].outputs["rank"]
    return np.mean([leaves_band(study) for study in ranks.reshape(study_count, 100)])


@pytest.mark.slow
@pytest.mark.parametrize("posterior", POSTERIORS)
def test_log_likelihood_exposes_wrong_posteriors(posterior):
    rate = measure_rejection_rate(posterior, 400)
    if posterior == "correct":
        assert rate == pytest.approx(0.05, abs=3 * np.sqrt(0.05 * 0.95 / 400))
    else:
        assert rate >= 0.95


def test_own_test_quantities_receive_the_stacked_parameters():
    values = np.random.default_rng(0).normal(size=(99, 2))
    fit = Draws(values, test_quantities=lambda mu: {"product": mu.prod(axis=1)})
    row = score_fit(fit, np.array([0.5, 0.2]))["product"]
    assert (row.true_value, row.outputs["rank"]) == (0.1, np.sum(values.prod(axis=1) < 0.1))


def test_test_quantities_receive_the_true_value_and_each_draw():
    rng = np.random.default_rng(0)
    values = {"beta": rng.normal(size=(99, 2)), "index": rng.integers(2, size=99)}

    def compute_selected(parameters, data):
        return {"selected": data * parameters["beta"][parameters["index"]]}

    true_value = {"beta": np.array([0.0, 0.25]), "index": 1}
    row = score_fit(Draws(values), true_value, test_quantities=compute_selected, data=2)["selected"]
    expected = np.sum(values["beta"][np.arange(99), values["index"]] < 0.25)
    assert (row.true_value, row.intervals, row.outputs["rank"]) == (0.5, None, expected)


def test_new_test_quantity_leaves_other_ranks_unchanged():
    fit = Draws(np.random.default_rng(0).integers(2, size=(99, 20)))
    before = score_fit(fit, np.ones(20))
    after = score_fit(fit, np.ones(20), test_quantities=lambda x, _: {"sum": x.sum()})
    np.testing.assert_array_equal(before[""].outputs["rank"], after[""].outputs["rank"])


@pytest.mark.parametrize(
    ("offset", "divergences", "expected"), [(0, 0, 0), (0, None, 0), (0, 2, 1), (1, 0, 1)]
)
def test_divergences_or_a_high_r_hat_flag_every_parameter(offset, divergences, expected):
    chains = np.random.default_rng(0).normal(size=(2, 2, 1000))
    fit = Draws({"a": chains[0], "b": chains[1] + [[0], [offset]]}, divergences, step_size=0.1)
    outputs = score_fit(fit, {"a": 0, "b": 0})["a"].outputs
    assert (outputs["flagged"], outputs["step_size"]) == (expected, 0.1)


def test_data_tree_is_scored_like_draws():
    theta = np.random.default_rng(0).normal(size=(2, 50, 3))
    tree = xarray.DataTree.from_dict(
        {
            "posterior": xarray.Dataset({"theta": (("school", "draw", "chain"), theta.T)}),
            "sample_stats": xarray.Dataset({"diverging": (("chain", "draw"), np.eye(2, 50) > 0)}),
        }
    )
    assert is_posterior(tree)
    assert not is_posterior({"theta": theta})
    true_value = {"theta": np.zeros(3)}
    expected = score_fit(Draws({"theta": theta}, 2), true_value)["theta"].outputs
    np.testing.assert_equal(score_fit(tree, true_value)["theta"].outputs, expected)


def test_either_side_may_have_further_parameters():
    draws = np.random.default_rng(0).normal(size=50)
    assert list(score_fit(Draws({"a": draws, "b": draws}), {"b": 0})) == ["b"]
    assert list(score_fit(Draws({"a": draws}), {"a": 0, "b": np.sin})) == ["a"]
    assert list(retain_draws(Draws(draws), {"a": 0, "b": 0}, name="b").shapes) == ["b"]


@pytest.mark.parametrize(
    ("values", "true_value", "message"),
    [
        ({"mu": [0] * 9, "tua": [0] * 9}, {"mu": 0, "tau": 0}, r"'tua'\].*'tau'\]"),
        (np.zeros(9), {"mu": 0}, r"bare array.*\['mu'\]"),
        ({"a": [0] * 9, "b": [0] * 9}, 0, "true value is not a dict"),
        ({"a": np.zeros((9, 3))}, {"a": np.zeros(4)}, r"'a' have shape \(9, 3\).*\(4,\)"),
        (np.zeros((100, 8)), 0, "8 draws per chain"),
        (np.zeros(3), 0, "at least 4"),
        ({"a": [0] * 9, "b": [0] * 8}, {"a": 0, "b": 0}, "different numbers of draws"),
        ([0, 1, 2, np.nan], 0, "must be finite"),
        (np.zeros(9), np.nan, "true value .* must be finite"),
    ],
)
def test_mismatched_draws_are_refused(values, true_value, message):
    with pytest.raises(ValueError, match=message):
        retain_draws(Draws(values), true_value)


@pytest.mark.parametrize(
    ("result", "message"), [({"a": 0}, "name of a parameter"), ({"q": np.nan}, "NaN"), (1, "dict")]
)
def test_invalid_test_quantities_are_refused(result, message):
    with pytest.raises((ValueError, TypeError), match=message):
        score_fit(Draws({"a": np.zeros(9)}), {"a": 0}, test_quantities=lambda *_: result)
