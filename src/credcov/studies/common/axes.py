"""The error bars and scales of the reports' figures."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator
from numpy.typing import NDArray


def get_coverage_error_bars(rows: pd.DataFrame, coverage: str = "coverage") -> NDArray[np.float64]:
    """Return the distances from the column `coverage` to its lower and upper 95% limits."""
    return (rows[[f"{coverage}_lower", f"{coverage}_upper"]].T - rows[coverage]).abs().to_numpy()


def set_sample_size_axis(axes: Axes) -> None:
    """Put n on a logarithmic x axis."""
    axes.set(xscale="log", xlabel="n")
    axes.xaxis.set_minor_locator(NullLocator())


def set_log_scale(axes: Axes, name: str) -> None:
    """Make the axis "x" or "y" logarithmic, with plain numbers at 1, 2 and 5."""
    axes.set(**{f"{name}scale": "log"})
    axis = getattr(axes, f"{name}axis")
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())
