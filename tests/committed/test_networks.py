"""The committed studies of constructed networks against the theory."""

import pytest


@pytest.mark.parametrize(("beta", "dimension"), [(1, 1), (2, 1), (1.5, 2), (2, 2)])
def test_the_error_falls_at_the_minimax_rate(committed_summary, beta, dimension):
    rows = committed_summary("ebdnn_rates").query(f"truth == 'β = {beta}, d = {dimension}'")
    plain = rows[rows["set"] == "l2"]
    # Over a range of n of 256 or more, the error stays within a small factor of the rate.
    constants = plain["error_mean"] * plain["n"] ** (beta / (2 * beta + dimension))
    assert constants.max() < 1.3 * constants.min()
    assert (rows[rows["set"] == "l2_log_cubed"]["coverage"] == 1).sum() == len(plain) >= 5


def test_the_constructed_networks_keep_their_bounds(committed_summary):
    rows = committed_summary("ebdnn_constructions")
    assert (rows["largest_error_mean"] / rows["bound_mean"]).between(0.1, 1 + 1e-6).all()
    assert len(rows) == 35
