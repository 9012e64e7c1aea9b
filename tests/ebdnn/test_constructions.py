"""The constructed networks against their formulas and SciPy's B-splines."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline

from credcov.ebdnn.constructions.approximation import (
    compute_product_error,
    compute_spline_error,
    compute_spline_knots,
    parabola_network,
    product_network,
    spline_network,
    teeth_needed,
)

ROUNDING_TOLERANCE = 1e-14


def evaluate_scipy_splines(x, intervals, order):
    knots = np.r_[[0] * (order - 1), np.arange(intervals + 1) / intervals, [1] * (order - 1)]
    factors = [BSpline.design_matrix(column, knots, order - 1).toarray() for column in x.T]
    subscripts = ",".join(f"p{letter}" for letter in "ijk"[: len(factors)])
    return np.einsum(f"{subscripts}->p{'ijk'[: len(factors)]}", *factors).reshape(len(x), -1)


@pytest.mark.parametrize("m", [1, 2, 5, 9])
def test_the_parabola_is_the_sum_of_sawtooths_and_attains_its_error(m):
    x = np.linspace(0, 1, 2**11 + 1)[:, None]
    tooth, total = x, 0
    for k in range(1, m + 1):
        tooth = np.maximum(tooth / 2, 0) - np.maximum(tooth - 2.0 ** (1 - 2 * k), 0)
        total += tooth
    network = parabola_network(m)
    np.testing.assert_allclose(network(x), total, atol=ROUNDING_TOLERANCE)
    assert np.abs(network(x) - x * (1 - x)).max() == 4.0 ** -(m + 1) == compute_product_error(m)
    assert (network.depth, max(network.widths)) == (m, 3)


@given(st.integers(1, 12), st.floats(0, 1), st.floats(0, 1))
def test_the_product_is_close_stays_in_the_unit_interval_and_keeps_zeros(m, x, y):
    value, *zeros = product_network(m)([[x, y], [0, y], [x, 0]]).ravel()
    assert 0 <= value <= 1
    assert abs(value - x * y) <= compute_product_error(m) + ROUNDING_TOLERANCE <= 2.0**-m
    assert max(zeros) <= ROUNDING_TOLERANCE


@pytest.mark.parametrize(
    ("intervals", "order", "dimension"), [(1, 3, 1), (5, 2, 1), (3, 5, 1), (3, 3, 2), (2, 2, 3)]
)
@pytest.mark.parametrize("error", [0.1, 1e-6])
def test_splines_are_within_the_error_and_vanish_off_their_support(
    intervals, order, dimension, error
):
    x = np.random.default_rng(0).random((500, dimension))
    x[:2] = [[0], [1]]
    m = teeth_needed(order, dimension, error)
    network, exact = (
        spline_network(intervals, order, dimension, m),
        evaluate_scipy_splines(x, intervals, order),
    )
    assert (
        np.abs(network(x) - exact).max() - ROUNDING_TOLERANCE
        <= compute_spline_error(order, dimension, m)
        <= error
    )
    assert network(x)[exact == 0].max() <= ROUNDING_TOLERANCE
    np.testing.assert_array_equal(network.compute_features(x), network(x))


def test_size_is_linear_in_the_logarithm_of_the_error():
    sizes = [spline_network(4, 3, 2, teeth_needed(3, 2, 4.0**-k)).nonzero for k in (3, 6, 9, 12)]
    assert np.diff(sizes).min() == np.diff(sizes).max() > 0


@pytest.mark.parametrize(("order", "least"), [(2, 1 / 4), (3, 1 / 12)])
def test_the_gram_matrix_stays_well_conditioned_as_the_basis_grows(order, least):
    """Lemma 6.5.2. The splines sum to 1, which bounds the eigenvalues by k/intervals."""
    x = (np.arange(4096)[:, None] + 0.5) / 4096
    for intervals in (4, 16, 64):
        basis = spline_network(intervals, order, 1, m=6)(x)
        size = len(compute_spline_knots(intervals, order)) - order
        eigenvalues = np.linalg.eigvalsh(size * basis.T @ basis / len(x))
        assert least < eigenvalues[0] < eigenvalues[-1] < 1.001 * size / intervals


def test_discontinuous_splines_are_rejected():
    with pytest.raises(ValueError, match="discontinuous"):
        spline_network(4, 1, 1, m=3)
