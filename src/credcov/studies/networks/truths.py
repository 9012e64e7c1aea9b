"""Regression functions on the unit cube with independent or correlated noise."""

import inspect
from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le, Lt
from numpy.typing import NDArray
from scipy.signal import lfilter
from scipy.special import expit

from credcov.ebdnn.data import RegressionData, RegressionFunction
from credcov.ebdnn.sampling import Sampling
from credcov.studies.ebdnn.truths import (
    Design,
    NoiseDf,
    NoiseRatio,
    NoiseSd,
    RegressionDraw,
    SampleSize,
    draw_regression_truth,
)

type Array = NDArray[np.float64]
type Shape = Literal[
    "wave",
    "bump",
    "step",
    "surface",
    "friedman",
    "ramp",
    "peaks",
    "chirp",
    "franke",
    "ishigami",
    "line",
    "sine",
    "gu_wahba",
    "sine_bump",
    "additive",
    "doppler",
    "heavisine",
    "stairs",
    "ridge",
    "saturation",
    "damped",
    "sawtooth",
    "cusp",
    "ring",
    "small_step",
    "box",
    "tariff",
    "square_wave",
    "pulse",
    "seasonal",
    "terrace",
]


def _evaluate_friedman(x1: Array, x2: Array, x3: Array, x4: Array, x5: Array) -> Array:
    return (10 * np.sin(np.pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * x5) / 3


def _evaluate_franke(x1: Array, x2: Array) -> Array:
    u, v = 9 * x1, 9 * x2
    return (
        3 * np.exp(-((u - 2) ** 2 + (v - 2) ** 2) / 4)
        + 3 * np.exp(-((u + 1) ** 2) / 49 - (v + 1) / 10)
        + 2 * np.exp(-((u - 7) ** 2 + (v - 3) ** 2) / 4)
        - 0.8 * np.exp(-((u - 4) ** 2) - (v - 7) ** 2)
    )


def _evaluate_ishigami(x1: Array, x2: Array, x3: Array) -> Array:
    u, v, w = np.pi * (2 * np.array([x1, x2, x3]) - 1)
    return (np.sin(u) * (1 + w**4 / 10) + 7 * np.sin(v) ** 2) / 2


def _evaluate_gu_wahba(x: Array) -> Array:
    return 0.2 * x**11 * (10 * (1 - x)) ** 6 + 10 * (10 * x) ** 3 * (1 - x) ** 10


_SHAPES: frozendict[str, Callable[..., Array]] = frozendict(
    wave=lambda x: 2 * np.sin(12 * np.pi * x),
    bump=lambda x: 4 * np.exp(-(((x - 0.3) / 0.03) ** 2)),
    step=lambda x: 2.0 * (x > 0.4),
    surface=lambda x1, x2: 2 * np.sin(3 * x1) * np.cos(4 * x2),
    friedman=_evaluate_friedman,
    ramp=lambda x: 1.5 * np.tanh(15 * (x - 0.6)) - 2 * x,
    peaks=lambda x: 2 / (1 + ((x - 0.25) / 0.08) ** 2) - 3 * np.exp(-np.abs(x - 0.7) / 0.08),
    chirp=lambda x: 1.5 * np.sin(18 * x**2),
    franke=_evaluate_franke,
    ishigami=_evaluate_ishigami,
    line=lambda x: 2 * x,
    sine=lambda x: np.sin(2 * np.pi * x),
    gu_wahba=_evaluate_gu_wahba,
    sine_bump=lambda x: np.sin(8 * x - 4) + 2 * np.exp(-16 * (4 * x - 2) ** 2),
    additive=lambda x1, x2, x3, x4: (
        2 * np.sin(np.pi * x1) + np.exp(2 * x2) + _evaluate_gu_wahba(x3)
    ),
    doppler=lambda x: 10 * np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05)),
    heavisine=lambda x: 4 * np.sin(4 * np.pi * x) - np.sign(x - 0.3) - np.sign(0.72 - x),
    stairs=lambda x: x + 2 * (x > 0.2) - 3 * (x > 0.55) + 1.5 * (x > 0.8),
    ridge=lambda x1, x2, x3: 2 * np.sin(4 * (x1 + x2 + x3)),
    saturation=lambda x: 3 * x / (0.08 + x),
    damped=lambda x: 3 * np.exp(-3 * x) * np.cos(20 * x),
    sawtooth=lambda x: 3 * ((2.5 * x + 0.2) % 1),
    cusp=lambda x: 3 * np.sqrt(np.abs(x - 0.62)),
    ring=lambda x1, x2: 3 * np.exp(-(((np.hypot(x1 - 0.5, x2 - 0.5) - 0.3) / 0.15) ** 2)),
    small_step=lambda x: np.sin(2 * np.pi * x) + (x > 0.62),
    box=lambda x: x + 2 * (np.abs(x - 0.5) < 0.05),
    # The held-out shapes, which must play no part in choosing the method's defaults.
    tariff=lambda x: 3 * x**2 + 1.2 * (x > 0.27) - 3 * x * (x > 0.58),
    square_wave=lambda x: x + 1.2 * np.sign(np.sin(11 * x + 0.5)),
    pulse=lambda x: 36 * x * np.exp(1 - 12 * x),
    seasonal=lambda x: 2 * x + (0.5 + x) * np.sin(13 * x),
    terrace=lambda x1, x2: 2 * x2 * np.cos(3 * x1) + 1.5 * (x1 > 0.42),
)


def draw_regression(
    rng: np.random.Generator,
    n: SampleSize,
    shape: Shape,
    noise_sd: NoiseSd = 1.0,
    noise_ratio: NoiseRatio = 1.0,
    noise_df: NoiseDf = None,
    design: Design = (1.0, 1.0),
) -> RegressionDraw:
    """Regression on a named function; docs/findings/regression.md lists them."""
    function, dimension = _get_function(shape)
    return draw_regression_truth(
        rng, n, function, dimension, noise_sd, noise_ratio, noise_df, design
    )


def draw_correlated_regression(
    rng: np.random.Generator,
    n: SampleSize,
    shape: Shape,
    noise_sd: NoiseSd = 1.0,
    autocorrelation: Annotated[float, Ge(0), Lt(1)] = 0.0,
    readings: Annotated[int, Ge(1)] = 1,
    correlated_fraction: Annotated[float, Ge(0), Le(1)] = 1.0,
    grouped: bool = False,
) -> RegressionDraw:
    """Regression on subjects with `readings` rows each, who share part of the noise's variance.

    That part is `correlated_fraction`, and is an AR(1) series over the subjects in the order of
    the first input. A subject's rows have equal inputs, unless `grouped`. Then the method is told
    the subjects, and the shared part is a random curve in the first input.
    """
    function, dimension = _get_function(shape)
    subjects, count = np.arange(n) // readings, -(-n // readings)
    innovations = rng.standard_normal(count)
    innovations[1:] *= np.sqrt(1 - autocorrelation**2)
    shared = lfilter([1], [1, -autocorrelation], innovations)[subjects]
    if grouped:
        x = rng.random((n, dimension))
        # Two independent effects are mixed by x, which keeps the variance constant.
        angles = np.pi / 2 * x[:, 0]
        shared = shared * np.cos(angles) + rng.standard_normal(count)[subjects] * np.sin(angles)
    else:
        x = rng.random((count, dimension))
        x = x[np.argsort(x[:, 0])][subjects]
    noise = np.sqrt([correlated_fraction, 1 - correlated_fraction]) @ [
        shared,
        rng.standard_normal(n),
    ]
    known = {"sampling": Sampling(dimension, noise_sd), "groups": subjects if grouped else None}
    return RegressionData(x, function(x) + noise_sd * noise), function, known


def draw_binary_regression(
    rng: np.random.Generator, n: SampleSize, shape: Shape, amplitude: float = 1.0
) -> RegressionDraw:
    """A response of 0 or 1, whose log odds are `amplitude` times a named function."""
    function, dimension = _get_function(shape)

    def compute_probability(x: Array) -> Array:
        return expit(amplitude * function(x))

    x = rng.random((n, dimension))
    y = (rng.random(n) < compute_probability(x)).astype(np.float64)
    return RegressionData(x, y), compute_probability, {"sampling": None}


def _get_function(shape: Shape) -> tuple[RegressionFunction, int]:
    formula = _SHAPES[shape]
    return lambda x: formula(*x.T), len(inspect.signature(formula).parameters)
