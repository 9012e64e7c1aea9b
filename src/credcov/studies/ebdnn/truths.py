"""Regression truths. All of them share the settings of `draw_regression_truth`."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Gt, Le, Len

from credcov.ebdnn.data import MAX_TERMS, CosineSeries, RegressionData, RegressionFunction
from credcov.ebdnn.sampling import Sampling

type RegressionDraw = tuple[RegressionData, RegressionFunction, dict[str, Any]]
type SampleSize = Annotated[int, Ge(2), Le(10**7)]
type NoiseSd = Annotated[float, Ge(0)]
type NoiseRatio = Annotated[float, Gt(0)]
type NoiseDf = Annotated[float, Gt(2)] | None
type Design = Annotated[Sequence[Annotated[float, Gt(0)]], Len(2, 2)]


def draw_regression_truth(
    rng: np.random.Generator,
    n: SampleSize,
    function: RegressionFunction,
    dimension: int = 1,
    noise_sd: NoiseSd = 1.0,
    noise_ratio: NoiseRatio = 1.0,
    noise_df: NoiseDf = None,
    design: Design = (1.0, 1.0),
) -> RegressionDraw:
    """Draw a truth's outputs for Y = function(X) + noise; `Sampling` explains the settings."""
    sampling = Sampling(dimension, noise_sd, noise_ratio, noise_df, (design[0], design[1]))
    known = {"noise_sd": noise_sd, "sampling": sampling}
    return sampling.draw(rng, n, function), function, known


def draw_cosine_series(
    rng: np.random.Generator,
    n: SampleSize,
    phase_power: Annotated[float, Ge(0), Le(4)] = 1,
    decay: Annotated[float, Ge(0)] = 1.5,
    terms: Annotated[int, Ge(1), Le(MAX_TERMS)] = 1000,
    noise_sd: NoiseSd = 1.0,
    noise_ratio: NoiseRatio = 1.0,
    noise_df: NoiseDf = None,
    design: Design = (1.0, 1.0),
) -> RegressionDraw:
    """Regression on Σ sin(i^phase_power) cos(π(i − ½)x) / i^decay; powers 1, 2 give f1, f2."""
    function = CosineSeries(phase_power, decay, terms)
    return draw_regression_truth(rng, n, function, 1, noise_sd, noise_ratio, noise_df, design)
