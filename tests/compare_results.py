"""Compare a rerun's summaries with the committed ones: `python tests/compare_results.py OUTPUT`.

Another CPU or library version may change the numbers, but not beyond Monte Carlo error.
"""

import sys
from pathlib import Path

import numpy as np

import credcov
from credcov.measures.keys import ROW_KEY

KEYS = ["study", *ROW_KEY]
STANDARD_ERRORS = 5

rerun = credcov.load(sys.argv[1])
committed = credcov.load(Path(__file__).parents[1], list(rerun["study"].unique()))
rerun, committed = (
    table.fillna({"parameter": ""}).set_index(KEYS).sort_index() for table in (rerun, committed)
)
if not rerun["replicates"].equals(committed["replicates"]):
    sys.exit("The rerun has other cells or replicates than the committed results.")

status = 0
for study in rerun.index.unique("study"):
    new, old = rerun.loc[study], committed.loc[study]
    errors = [name for name in old if name.endswith("_mcse")]
    measures = [name.removesuffix("_mcse") for name in errors]
    actual, expected = new[measures].to_numpy(float), old[measures].to_numpy(float)
    is_equal = np.isclose(actual, expected, rtol=1e-9, atol=1e-12, equal_nan=True)
    tolerance = STANDARD_ERRORS * np.hypot(new[errors].to_numpy(float), old[errors].to_numpy(float))
    is_close = is_equal | np.isclose(
        actual, expected, rtol=1e-6, atol=np.nan_to_num(tolerance, posinf=0)
    )
    outcome = (
        "equal" if is_equal.all() else "within Monte Carlo error" if is_close.all() else "DIFFERENT"
    )
    print(f"{study}: {outcome}")
    for row, column in np.argwhere(~is_close):
        values = f"{actual[row, column]}, was {expected[row, column]}"
        print(f"  {old.index[row]} {measures[column]}: {values}")
        status = 1
sys.exit(status)
