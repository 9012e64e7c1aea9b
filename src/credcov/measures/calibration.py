"""The rows of calibration.csv: a test of uniform ranks for each cell and parameter."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
lazy import pandas as pd
lazy from scipy import special

from credcov.measures.rank_test import compute_gamma, compute_p_value
from credcov.measures.verdicts import apply_holm_correction

MISCALIBRATED, NO_EVIDENCE = "miscalibrated", "no evidence of miscalibration"
FIXED_TRUTH, RANDOM_TRUTH = "fixed truth", "random truth"

type Group = tuple[Mapping[str, Any], Mapping[str, np.ndarray]]


def build_calibration_table(groups: Sequence[Group]) -> pd.DataFrame:
    """Return one row for each group that has ranks of posterior draws.

    A group holds the labels (truth, n, method, parameter, set) and the outputs of `score_draws`
    by replicate, with NaN for null. Holm's correction applies over all rows.
    """
    # A method may have an output of its own named rank, such as that of a matrix.
    groups = [
        (labels, columns)
        for labels, columns in groups
        if "thinned_draws" in columns and not np.isnan(columns["thinned_draws"]).all()
    ]
    if not groups:
        return pd.DataFrame()
    fixed_truths = {
        (labels["truth"], labels["n"]) for labels, columns in groups if _is_fixed(columns)
    }
    rows = []
    for labels, columns in groups:
        is_fixed = (labels["truth"], labels["n"]) in fixed_truths
        question = FIXED_TRUTH if is_fixed else RANDOM_TRUTH
        rows.append({**labels, "question": question, **_test_ranks(columns)})
    table = pd.DataFrame(rows)
    is_rejected = apply_holm_correction(table["p_value"].to_numpy())
    diagnoses = table.pop("diagnosis").where(is_rejected)
    return table.assign(
        verdict=np.where(is_rejected, MISCALIBRATED, NO_EVIDENCE), diagnosis=diagnoses
    )


def extract_ranks(columns: Mapping[str, np.ndarray]) -> tuple[np.ndarray, int]:
    """Return the ranks of the replicates that have one, and their largest possible value.

    If `max_rank` varies between replicates, only those with its commonest value are used.
    """
    has_rank = ~np.isnan(columns["rank"])
    max_rank = int(np.bincount(columns["max_rank"][has_rank].astype(int)).argmax())
    return columns["rank"][has_rank & (columns["max_rank"] == max_rank)].astype(int), max_rank


def _is_fixed(columns: Mapping[str, np.ndarray]) -> bool:
    """Return whether a parameter has one true value in all replicates.

    Test quantities and structural constants, such as the zeros of a Cholesky factor, have no
    z-score and do not count.
    """
    if "z_score" not in columns:
        return False
    true_values = columns["true_value"][~np.isnan(columns["z_score"])]
    return len(true_values) > 1 and bool(np.ptp(true_values) == 0)


def _test_ranks(columns: Mapping[str, np.ndarray]) -> dict[str, Any]:
    ranks, max_rank = extract_ranks(columns)
    gamma = compute_gamma(ranks, max_rank)
    return {
        "replicates": len(columns["rank"]),
        "ranks": len(ranks),
        "low_ess": int(np.sum(columns["thinned_draws"] < columns["max_rank"])),
        "max_rank": max_rank,
        "gamma": gamma,
        "p_value": compute_p_value(gamma, len(ranks), max_rank),
        "diagnosis": _diagnose_ranks(ranks, max_rank),
    }


def _diagnose_ranks(ranks: np.ndarray, max_rank: int) -> str:
    """Name the larger departure of the ranks' normal scores: in their mean, or in their sd."""
    uniform_scores = special.ndtri((np.arange(max_rank + 1) + 0.5) / (max_rank + 1))
    scores = uniform_scores[ranks]
    shift, excess_sd = scores.mean(), scores.std() - uniform_scores.std()
    if abs(shift) >= abs(excess_sd):
        return "biased up" if shift < 0 else "biased down"
    return "too narrow" if excess_sd > 0 else "too wide"
