"""Truths and methods with one fault each, for ../test_faults.py."""

import ctypes
import os
import time
import warnings
from pathlib import Path

import numpy as np

from credcov import Interval

MODULE_RNG = np.random.default_rng(42)
LEAKED_ARRAYS = []


def draw_normal(rng, n):
    return rng.normal(size=n), 0.0


def draw_from_module_rng(rng, n):
    return MODULE_RNG.normal(size=n), 0.0


def draw_nan_true_value(rng, n):
    return rng.normal(size=n), (np.nan if rng.random() < 0.15 else 0.0)


def fit_z(data):
    half_width = 1.96 / len(data) ** 0.5
    return Interval(data.mean() - half_width, data.mean() + half_width, estimate=data.mean())


def is_extreme(data):
    return data.mean() * len(data) ** 0.5 > 2.5


def fit_with_abort(data):
    if is_extreme(data):
        os.abort()
    return fit_z(data)


def fit_with_c_exit(data):
    if is_extreme(data):
        ctypes.CDLL(None).exit(0)
    return fit_z(data)


def fit_with_hang(data):
    if is_extreme(data):
        time.sleep(3600)
    return fit_z(data)


def fit_with_leak(data):
    LEAKED_ARRAYS.append(np.ones(50_000_000 // 8))
    return fit_z(data)


def fit_with_warning(data):
    if data[0] > 0.5:
        warnings.warn("the optimiser did not converge", stacklevel=1)
    return {
        "z": fit_z(data),
        "r_hat": np.nan if data[1] > 1 else 1.0,
        "state": "ok" if data[2] < 1 else "diverged",
    }


def fit_unless_busy(data):
    if Path("busy").exists() and data[0] > 1:
        raise RuntimeError("the licence server is busy")
    return fit_z(data)


def fit_with_device_error(data):
    if data[0] > 1:
        raise ValueError("RESOURCE_EXHAUSTED: Out of memory allocating 8589934592 bytes")
    return fit_z(data)


def fit_from_file(data):
    return float(Path("constant.txt").read_text())


def fit_with_flag(data, correct=False):
    return 1.0 if correct else 0.0


def fit_with_array_limits(data):
    return Interval(*np.quantile(data[:, None], [0.025, 0.975], axis=0))


def fit_masked(data):
    return {"estimate": np.ma.masked_less(data, 99).mean()}


def sleep_briefly(data, index):
    time.sleep(0.01)
    return data.mean()


def score_with_typo(result, true_value):
    return {"intervall": {"distance": 1.0}}
