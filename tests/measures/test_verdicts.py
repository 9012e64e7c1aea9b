import numpy as np
import pytest

from credcov.measures.verdicts import classify_coverage, classify_type_i_error


def classify(coverages, replicate_count=1000, **options):
    counts = np.full(len(coverages), replicate_count)
    return classify_coverage(np.array(coverages), counts, 0.95, **options)


def test_verdicts_allow_for_the_number_of_cells():
    assert classify([0.933]) == ["undercovers"]
    assert classify([0.933, *[0.95] * 20])[0] == "inconclusive"
    assert classify([0.9, 0.99, np.nan]) == ["undercovers", "overcovers", None]


def test_false_alarm_rate_is_at_most_five_percent_per_table():
    tables = np.random.default_rng(2).binomial(1000, 0.95, (1000, 30)) / 1000
    rate = np.mean([bool({"undercovers", "overcovers"} & set(classify(t))) for t in tables])
    assert 0 < rate < 0.05 + 4 * np.sqrt(0.05 * 0.95 / len(tables))


@pytest.mark.parametrize(
    ("coverages", "replicate_count"), [([0.86, *[0.95] * 127], 100), ([2 / 3], 3), ([0.95], 200)]
)
def test_too_few_replicates_are_inconclusive(coverages, replicate_count):
    assert classify(coverages, replicate_count)[0] == "inconclusive"


def test_consistent_with_nominal_needs_both_limits_within_the_tolerance():
    """950 hits in 1,000 have the Wilson limits 0.9347 and 0.9619."""
    assert classify([0.95]) == classify([0.95], tolerance=0.016) == ["consistent with nominal"]
    assert classify([0.95], tolerance=0.015) == ["inconclusive"]


def test_the_default_tolerance_shrinks_at_low_levels():
    assert classify_coverage(np.array([0.0]), np.array([8]), 0.05) == ["inconclusive"]


def test_type_i_error_verdicts():
    verdicts = classify_type_i_error(np.array([0.1, 0.01, 0.05, np.nan]), np.full(4, 1000), 0.95)
    assert verdicts == ["liberal", "conservative", "consistent with nominal", None]
