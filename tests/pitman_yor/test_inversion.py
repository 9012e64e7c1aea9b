"""The exact law of Pf, against reference values, closed forms and independent samplers."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

from credcov.pitman_yor import inversion
from credcov.pitman_yor.distributions import Normal, Zipf, create_continuous
from credcov.pitman_yor.functionals import (
    MEAN,
    Expectation,
    Probability,
    SetCounts,
    build_indicator_rule,
)
from credcov.pitman_yor.marginal import Marginal, build_fixed_components
from credcov.pitman_yor.posterior import Prior
from credcov.pitman_yor.sample import Sample

G = 0.1586552539  # N(1, 1) of [2, ∞)
DATA = [1, 1, 1, 2, 2, 3, 7, 12]

# The counts, σ, M and G(A); then the mean, standard deviation, 95% limits and bias.
REFERENCE = """
9 5 1 1 0.5 1 0.1586552539
    0.6486019105 0.1302714144 0.3771619154 0.876164348 -0.2024034238
10 4 0 0 0.5 1 0.1586552539
    0.770542342 0.1149653969 0.5107778493 0.9481932021 -0.1682689492
0 0 10 1 0.5 1 0.1586552539
    0.02163480735 0.03170906379 0.0003962210609 0.1128073387 0.007932762697
1 1 0 0 0.5 1 0.1586552539
    0.3689914404 0.2468335105 0.03240765727 0.8948204714 -0.420672373
88 5 12 1 0.5 1 0.1586552539
    0.8528180299 0.03470833586 0.7786641089 0.9139858878 -0.02024034238
61 28 39 1 0.5 1 0.1586552539
    0.4896946182 0.04847186702 0.3951464818 0.5847584818 -0.1169949882
39300 435 60700 1 0.5 1 0.1586552539
    0.3911685433 0.001542740389 0.3881468965 0.394194314 -0.001829131546
61700 3040 38300 1 0.5 1 0.1586552539
    0.6042078976 0.001543115304 0.6011814911 0.6072303783 -0.01278764686
30 10 70 20 0 2 0.3
    0.3 0.04515346002 0.2154582884 0.3919698934 -0
30 25 70 60 0.9 -0.5 0.5
    0.4572864322 0.02755659119 0.4030704423 0.511265284 0.1575
1200 800 1386 1025 0.61191 741.33 0.5
    0.4927388852 0.007030677007 0.4789626341 0.5065212565 0.02662021462
400000000 43000 600000000 1 0.5 1 0.1586552539
    0.3999819109 1.549177099e-05 0.3999515478 0.4000122744 -1.808883271e-05
"""


def get_limits(interval):
    return interval.lower, interval.upper


def to_array(*intervals):
    """Return rows of the limits, the estimate and the standard error."""
    return np.array([[*get_limits(each), each.estimate, each.se] for each in intervals])


def build_marginal(counts, sigma, precision, mass):
    atoms, rule = SetCounts(*counts).atoms, build_indicator_rule(mass)
    return Marginal.from_atoms(
        atoms, rule, precision, build_fixed_components(sigma), Probability.bounds
    )


def assert_quantiles_match(draws, marginal, tolerance=0.0):
    """At five quantiles, within 4 standard errors and a shift of `slack`, the sampler's error."""
    probabilities = np.array([0.025, 0.2, 0.5, 0.8, 0.975])
    quantiles, error = (
        np.quantile(draws, probabilities),
        4 * np.sqrt(probabilities * (1 - probabilities) / draws.size),
    )
    assert np.all(marginal.cdf(quantiles - tolerance) <= probabilities + error)
    assert np.all(marginal.cdf(quantiles + tolerance) >= probabilities - error)


def draw_stick_breaking(
    rng, data, sigma, precision, draw_f, f=np.positive, sticks=400, draws=10_000
):
    """Draws of Pf from the definition, and the mass in each that the last atom stands for."""
    values, counts = np.unique(data, return_counts=True)
    theta = precision + sigma * values.size
    weights = rng.dirichlet([*(counts - sigma), theta], draws)
    total, remainder = weights[:, :-1] @ f(values), weights[:, -1]
    for index in range(1, sticks + 1):
        stick = remainder * rng.beta(1 - sigma, theta + index * sigma, draws)
        total, remainder = total + stick * draw_f(draws), remainder - stick
    return total + remainder * draw_f(draws), remainder


@pytest.mark.parametrize("case", np.reshape(REFERENCE.split(), (12, 12)).astype(float).tolist())
def test_reference_intervals(case):
    *counts, sigma, precision, mass, mean, sd, lower, upper, bias = case
    marginal = build_marginal(counts, sigma, precision, mass)
    actual = marginal.interval(0.95)
    assert get_limits(actual) == pytest.approx((lower, upper), abs=max(1e-5 * sd, 1e-9))
    assert (actual.estimate, actual.se, marginal.bias) == pytest.approx((mean, sd, bias), rel=1e-8)


sizes = st.integers(0, 3) | st.integers(0, 10**9)


@given(sizes, sizes, st.floats(0.01, 1e4), st.floats(0.01, 0.99), st.floats(0.5, 0.999))
def test_the_dirichlet_process_gives_a_beta_law(inside, outside, precision, mass, level):
    outside += inside == 0
    beta = stats.beta(inside + precision * mass, outside + precision * (1 - mass))
    counts = (inside, min(inside, 1), outside, min(outside, 1))
    actual = build_marginal(counts, 0, precision, mass).interval(level)
    assert get_limits(actual) == pytest.approx(
        beta.interval(level), abs=max(1e-5 * beta.std(), 1e-9)
    )


@pytest.mark.parametrize("sigma", [1e-12, 0.3, 0.999])
@pytest.mark.parametrize("mass", [0, 1])
def test_a_base_measure_on_one_side_gives_a_beta_law(sigma, mass):
    theta = 1 + 7 * sigma
    beta = stats.beta(9 - 5 * sigma + theta * mass, 4 - 2 * sigma + theta * (1 - mass))
    marginal, x = build_marginal((9, 5, 4, 2), sigma, 1, mass), beta.ppf([0.01, 0.4, 0.9])
    assert marginal.cdf(x) == pytest.approx(beta.cdf(x), abs=1e-8)
    assert marginal.density(x) == pytest.approx(beta.pdf(x), rel=1e-6)


@pytest.mark.parametrize("precision", [0.01, 3, 1e6])
def test_the_prior_at_one_half_gives_a_symmetric_beta_law(precision):
    # As M goes to 0, this becomes Lévy's arcsine law.
    law = (np.empty((0, 3)), build_indicator_rule(0.5).rows, float(precision), 0.0, 1.0)
    beta = stats.beta(precision + 0.5, precision + 0.5)
    for probability in (0.2, 0.45, 0.7):
        actual = inversion.evaluate_distribution(
            beta.ppf(probability), law, build_fixed_components(0.5)
        )[0]
        assert actual == pytest.approx(probability, abs=1e-7)


@pytest.mark.parametrize(("counts", "mass"), [((5, 2, 0, 0), 1), ((0, 0, 5, 2), 0)])
@pytest.mark.parametrize("shape", ["equal_tailed", "symmetric"])
def test_a_certain_probability_has_a_point_for_its_interval(counts, mass, shape):
    actual = build_marginal(counts, 0.5, 1, mass).interval(shape=shape)
    assert to_array(actual).tolist() == [[mass, mass, mass, 0]]


@given(
    st.tuples(sizes, st.floats(0, 1), sizes, st.floats(0, 1)),
    st.sampled_from([0, 1e-9, 0.999]) | st.floats(0.01, 0.99),
    st.floats(0.01, 1e4),
    st.floats(0, 1),
)
def test_the_complement_has_the_mirrored_interval(shape, sigma, shifted, mass):
    inside, outside = shape[0] + 1, shape[2]
    k_in, k_out = round(inside ** shape[1]), min(outside, round(outside ** shape[3]))
    mass = 1 - (1 - mass)  # so that the complement's mass is exact
    one = build_marginal((inside, k_in, outside, k_out), sigma, shifted - sigma, mass)
    other = build_marginal((outside, k_out, inside, k_in), sigma, shifted - sigma, 1 - mass)
    for first, second in zip(one.intervals(), other.intervals(), strict=True):
        assert 0 <= first.lower <= first.upper <= 1
        mirrored = (1 - second.upper, 1 - second.lower)
        assert get_limits(first) == pytest.approx(mirrored, abs=max(1e-5 * first.se, 1e-9))


@given(sizes, sizes, st.floats(0.01, 1e4), st.floats(0.01, 0.99), st.floats(0.5, 0.999))
def test_the_symmetric_interval_of_a_beta_law(inside, outside, precision, mass, level):
    outside += inside == 0
    beta = stats.beta(inside + precision * mass, outside + precision * (1 - mass))
    mean = beta.mean()
    radius = optimize.brentq(
        lambda r: beta.cdf(mean + r) - beta.cdf(mean - r) - level, 0, 1, xtol=1e-18
    )
    marginal = build_marginal(
        (inside, min(inside, 1), outside, min(outside, 1)), 0, precision, mass
    )
    expected = np.clip([mean - radius, mean + radius], 0, 1)
    actual = marginal.interval(level, "symmetric")
    assert get_limits(actual) == pytest.approx(expected, abs=max(1e-5 * beta.std(), 1e-9))


def test_the_symmetric_interval_against_stick_breaking():
    rng = np.random.default_rng(7)
    draws, _ = draw_stick_breaking(rng, DATA, 0.25, 1, lambda k: rng.normal(1, 2, k), sticks=100)
    actual = Prior(0.25, 1, Normal(1, 2)).posterior(DATA).of(MEAN).interval(0.9, "symmetric")
    assert actual.lower + actual.upper == pytest.approx(2 * actual.estimate)
    posterior_mass = np.mean((actual.lower <= draws) & (draws <= actual.upper))
    assert posterior_mass == pytest.approx(0.9, abs=4 * math.sqrt(0.09 / draws.size))


def test_a_symmetric_interval_is_shifted_before_it_is_clipped():
    marginal = build_marginal((2, 2, 8, 1), 0.5, 1, G)
    uncorrected, corrected = marginal.intervals(0.99, "symmetric")
    radius = uncorrected.upper - uncorrected.estimate
    assert uncorrected.lower == 0 > marginal.mean - radius and marginal.bias < 0
    assert corrected.lower == pytest.approx(max(marginal.mean - radius - marginal.bias, 0))


def test_the_correction_subtracts_the_bias_and_clips_to_the_range():
    plain, corrected = build_marginal((9, 5, 1, 1), 0.5, 1, G).intervals()
    bias = 0.5 * 6 / 10 * (G - 5 / 6)
    assert plain.upper - bias > 1
    assert to_array(corrected)[0, :3] == pytest.approx(
        (plain.lower - bias, 1, plain.estimate - bias)
    )


@pytest.mark.parametrize(("sigma", "precision"), [(0, 2), (0.25, 1), (0.5, -0.25)])
def test_the_mean_against_stick_breaking(sigma, precision):
    rng = np.random.default_rng(1)
    draws, remainder = draw_stick_breaking(
        rng, DATA, sigma, precision, lambda k: rng.normal(1, 2, k)
    )
    marginal = Prior(sigma, precision, Normal(1, 2)).posterior(DATA).of(MEAN)
    # The last atom and the mean of what it stands for are each about 2 from G's mean, so the
    # root-mean-square error of a draw is at most 2√2 times the mass left.
    bound = 2 * math.sqrt(2 * np.mean(remainder**2))
    assert bound < 0.025 * marginal.sd
    assert_quantiles_match(draws, marginal, tolerance=bound)


def test_the_mean_against_exact_masses_on_a_partition():
    posterior, cells = Prior(0.5, 1, Normal(1, 2)).posterior(DATA), 200
    values, weights = posterior.draw(np.random.default_rng(2), 10_000, cells)
    points, masses = posterior.prior.base.grid
    medians = stats.norm(1, 2).ppf((np.arange(cells) + 0.5) / cells)
    nearest = medians[np.minimum(stats.norm(1, 2).cdf(points) * cells, cells - 1).astype(int)]
    bound = (1 + 0.5 * 5) / (8 + 1) * (masses @ np.abs(points - nearest))  # as `draw` states it
    assert bound < 0.01 * posterior.of(MEAN).sd
    assert weights.sum(axis=1) == pytest.approx(1)
    assert_quantiles_match(weights @ values, posterior.of(MEAN), tolerance=bound)


def test_a_users_function_under_another_base_measure():
    rng = np.random.default_rng(3)
    draws, _ = draw_stick_breaking(rng, DATA, 0.25, 3, lambda k: np.log(rng.gamma(2, 3, k)), np.log)
    prior = Prior(0.25, 3, create_continuous("gamma", {"a": 2, "scale": 3}))
    assert_quantiles_match(draws, prior.posterior(DATA).of(np.log))


@pytest.mark.parametrize("sigma", [0, 0.5, 0.9])
def test_the_rules_for_the_base_measure_agree(sigma):
    posterior = Prior(sigma, 1, Normal(1, 1)).posterior(DATA)
    pairs = [(MEAN, lambda x: x), (Probability.where(at_least=2), lambda x: x >= 2)]
    for special_case, general in pairs:
        expected = posterior.of(special_case).interval()
        assert to_array(posterior.of(general).interval()) == pytest.approx(
            to_array(expected), abs=1e-4 * expected.se
        )


def test_the_density_has_the_moments_of_the_corrected_lemma():
    sigma, precision, base_mean, base_variance = 0.5, 1, 1, 4
    values, counts = np.unique(DATA, return_counts=True)
    theta, total = precision + sigma * values.size, len(DATA) + precision
    mean = ((counts - sigma) @ values + theta * base_mean) / total
    between = (counts - sigma) @ (values - mean) ** 2 + theta * (base_mean - mean) ** 2
    variance = (between + (1 - sigma) * theta * base_variance) / (total * (total + 1))

    marginal = Prior(sigma, precision, Normal(1, 2)).posterior(DATA).of(MEAN)
    x = np.linspace(-7, 12, 381)
    moments = integrate.simpson(marginal.density(x) * (x - mean) ** [[0], [1], [2]], x=x)
    assert moments == pytest.approx([1, 0, variance], abs=1e-5)
    assert (marginal.mean, marginal.sd**2) == pytest.approx((mean, variance))


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_mean_follows_a_change_of_units(scale):
    expected = Prior(0.5, 1, Normal(1, 1)).posterior(DATA).of(MEAN).intervals()
    actual = Prior(0.5, 1, Normal(scale, scale)).posterior(np.multiply(DATA, scale)).of(MEAN)
    assert to_array(*actual.intervals()) / scale == pytest.approx(to_array(*expected), rel=1e-6)


def test_many_values_are_compressed_without_changing_the_interval():
    sample = Sample.from_data(np.random.default_rng(4).lognormal(0, 2, 20_000).round(3))
    prior = Prior(0.5, 1, Normal(1, 1))
    assert len(MEAN.compute_atoms(sample)) < sample.distinct / 5
    atoms = np.column_stack([sample.values, sample.counts, np.ones(sample.distinct)])
    whole = Marginal.from_atoms(atoms, MEAN.build_rule(prior.base), 1, build_fixed_components(0.5))
    actual = prior.posterior(sample).of(MEAN).intervals()
    assert to_array(*actual) == pytest.approx(to_array(*whole.intervals()), abs=1e-5 * whole.sd)


def test_a_prior_on_sigma_mixes_the_laws_by_the_likelihood():
    sample = Zipf(1.5).draw(np.random.default_rng(5), 200)
    estimand, sigmas = Probability.where(at_least=2), (np.arange(200) + 0.5) / 200
    likelihood = special.softmax(
        np.log(1 + np.outer(sigmas, np.arange(1, sample.distinct))).sum(axis=1)
        + special.gammaln(sample.counts - sigmas[:, None]).sum(axis=1)
        - sample.distinct * special.gammaln(1 - sigmas)
    )
    laws = [Prior(sigma).posterior(sample).of(estimand) for sigma in sigmas]
    plain, corrected = Prior("bayes").posterior(sample).of(estimand).intervals()
    assert likelihood @ [law.cdf(get_limits(plain)) for law in laws] == pytest.approx(
        [0.025, 0.975]
    )
    shifted = [law.cdf(np.add(get_limits(corrected), law.bias)) for law in laws]
    assert likelihood @ shifted == pytest.approx([0.025, 0.975])
    fitted = Prior("mle").posterior(sample).of(estimand).sigma
    assert fitted == pytest.approx(sigmas[likelihood.argmax()], abs=1 / 200)


@pytest.mark.parametrize("sigma", [0, 0.5, "mle", "bayes"])
@pytest.mark.parametrize(
    "data", [[3], [3] * 9, [1, 2, 3, 4], [1, 1, 3, 3]], ids=["one", "same", "singletons", "pairs"]
)
def test_edge_samples_get_finite_sets(data, sigma):
    posterior = Prior(sigma, 1, Normal(1, 1)).posterior(data)
    for estimand in (Probability.where(at_least=2), MEAN):
        marginal = posterior.of(estimand)
        for actual in (*marginal.intervals(), *marginal.intervals(shape="symmetric")):
            assert np.isfinite(to_array(actual)).all() and actual.lower <= actual.upper
    for scaling in ("constant", "sd"):
        for band in posterior.bands(np.random.default_rng(6), draws=50, scaling=scaling):
            assert np.isfinite([band.lower, band.upper]).all()


def test_32_bit_counts_give_the_same_intervals():
    values, counts = np.array([1.0, 2, 3]), np.array([2**31 - 1, 2**31 - 1, 1])
    for estimand in (Probability.where(at_least=2), MEAN):
        narrow, wide = (
            Prior("mle").posterior(Sample(values, counts.astype(kind))).of(estimand).intervals()
            for kind in (np.int32, np.int64)
        )
        assert (to_array(*narrow) == to_array(*wide)).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Prior(1), "below 1"),
        (lambda: Prior("fitted"), "mle or bayes"),
        (lambda: Prior(0.5, -0.5), "above −sigma"),
        (lambda: Prior("mle", 0), "above 0"),
        (lambda: Prior().posterior([]), "not empty"),
        (lambda: Prior().posterior(DATA).of(MEAN).interval(95), "between 0 and 1"),
        (lambda: Prior().posterior(DATA).of(MEAN).interval(shape="ball"), "or symmetric"),
        (lambda: Prior().posterior(DATA).of(np.sum), "same shape"),
        (lambda: Prior().posterior(DATA).of(np.log), "not finite at"),
        (lambda: Prior().posterior(DATA).of(Expectation(np.abs, (0, 1))), "outside its bounds"),
        (
            lambda: Prior(base=create_continuous("cauchy", {})).posterior(DATA).of(MEAN),
            "finite variance",
        ),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
