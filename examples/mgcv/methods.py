"""A method in R: Python writes the data, runs Rscript, and reads the sets."""

import subprocess
import tempfile
from pathlib import Path

import pandas as pd

from credcov import Ball, Band
from credcov.ebdnn.data import generate_unit_points

SCRIPT = Path(__file__).with_name("gam.R")


def fit_mgcv(data, rng, level, basis_size):
    """An additive model by REML, with an L2 ball and a band by posterior simulation."""
    points = generate_unit_points(data.dimension)
    names = [f"x{index}" for index in range(data.dimension)]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory)
        pd.DataFrame(data.x, columns=names).assign(y=data.y).to_csv(path / "data.csv", index=False)
        pd.DataFrame(points, columns=names).to_csv(path / "points.csv", index=False)
        # R takes its seed from `rng`, so that each replicate repeats.
        arguments = [SCRIPT, path, rng.integers(2**31 - 1), level, basis_size]
        process = subprocess.run(["Rscript", *map(str, arguments)], capture_output=True, text=True)
        if process.returncode:
            raise RuntimeError(process.stderr)
        sets = pd.read_csv(path / "sets.csv")
    centre, half_width = sets["centre"].to_numpy(), sets["half_width"].to_numpy()
    return {
        "l2": Ball(centre, sets["radius"][0], "l2", points),
        "band": Band(points, centre - half_width, centre + half_width, centre),
    }
