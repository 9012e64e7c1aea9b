import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri

from credcov.measures.intervals import measure_intervals
from credcov.measures.keys import ROW_KEY
from credcov.measures.performance import build_summary_table, compute_measures
from credcov.measures.study_summary import StudySummary


def simulate_columns(rng, replicate_count, n, scale, level):
    """Return N(0, 1/n) estimates of 0, whose standard errors are `scale` times the right ones."""
    estimate = rng.normal(size=replicate_count) / np.sqrt(n)
    se, zeros = np.full(replicate_count, scale / np.sqrt(n)), np.zeros(replicate_count)
    half_width = ndtri((1 + level) / 2) * se
    columns = {"estimate": estimate, "se": se, "true_value": zeros, "null": zeros}
    columns |= {"lower": estimate - half_width, "upper": estimate + half_width}
    return columns | measure_intervals(columns) | {"p_value": 2 * ndtr(-np.abs(estimate / se))}


@pytest.fixture(scope="session")
def build_study():
    """Return a function that builds a `StudySummary`. The second method's sets are too short."""

    def build(
        methods=("exact", "too_short"),
        n=(10,),
        parameters=(None,),
        levels=(0.95,),
        replicate_count=400,
        **factors,
    ):
        rows, names = [], {}
        for index, values in enumerate(itertools.product(*factors.values())):
            settings = dict(zip(factors, values, strict=True))
            names[truth := f"normal {settings}"] = "normal"
            for size, method, parameter, level in itertools.product(n, methods, parameters, levels):
                rng = np.random.default_rng([index, size, methods.index(method)])
                scale = 0.5 if methods.index(method) == 1 else 1
                columns = simulate_columns(rng, replicate_count, size, scale, level)
                key = (truth, size, method, parameter, "interval", level)
                measures = compute_measures(columns, np.zeros(replicate_count, bool), level)
                rows.append(dict(zip(ROW_KEY, key, strict=True)) | settings | measures)
        summary = build_summary_table(rows, ROW_KEY, [row["level"] for row in rows])
        return StudySummary(summary, truth_factors=tuple(factors), truth_names=frozendict(names))

    return build


@pytest.fixture(scope="session")
def read_replicates():
    columns = simulate_columns(np.random.default_rng(0), 400, 10, 1, 0.95)
    return lambda names, **where: pd.DataFrame(columns)[names]


@pytest.fixture(scope="session")
def special_labels():
    """Labels that are markup in HTML, LaTeX, Markdown or Matplotlib."""
    return ("<script>alert(1)</script> & {n}", r"$\bad% ~^#$", "_hidden", "[a|b] *--σ̂ 10⁴ √n")
