"""The committed searches against exact answers and the claims in the manual."""

import pytest

from credcov.models.sequence import SequencePosterior
from credcov.studies.lectures.enlarge import compute_true_sequence

pytestmark = pytest.mark.acceptance


def test_least_enlargement_has_the_target_as_its_exact_coverage(committed_summary):
    posterior = SequencePosterior.from_prior(n=10_000, dimension=200, smoothness=2)
    rows = committed_summary("least_enlargement")
    radii = posterior.compute_credible_radius() + rows["enlargement"] * posterior.compute_rate(1)
    coverages = [
        posterior.compute_coverage(radius, compute_true_sequence(200, 1, amplitude))
        for radius, amplitude in zip(radii, rows["amplitude"], strict=True)
    ]
    # A search of 20,000 replicates has an error of about 0.002 in coverage.
    assert coverages == pytest.approx([0.95] * 4, abs=0.008)
    assert rows["enlargement"].max() == pytest.approx(0.71, abs=0.01)


def test_worst_pitman_yor_cases_have_the_largest_sigma(committed_summary):
    rows = committed_summary("py_worst_case").set_index(["set", "n"]).loc["corrected"]
    assert (rows["sigma"] > 0.85).all()
    assert rows["coverage"].to_dict() == pytest.approx({10: 0.46, 30: 0.83}, abs=0.035)
