"""ReLU units in the directions along which two trained networks agree that f varies."""

from dataclasses import dataclass, replace

import numpy as np

from ..data import RegressionData
from ..network import Network
from ..training import Adam, draw_step_order, train
from .blocks import DenseBlock, Role, create_principal_block
from .scaling import Array, standardise_unit_interval

_LAYER_WIDTH = 32
_DECIMALS = 3
_GRADIENT_ROW_COUNT = 256


@dataclass(frozen=True, eq=False)
class RidgeFactory:
    """Creates blocks of ReLU units with random kinks, in the directions ``shape @ N(0, I)``."""

    shape: Array
    points: Array
    seed: int

    def __call__(self, size: int) -> DenseBlock:
        rng = np.random.default_rng(self.seed)
        directions = self.shape @ rng.standard_normal((len(self.shape), 2 * size + 80))
        directions /= np.linalg.norm(directions, axis=0)
        projections = self.points @ directions
        kinks = rng.uniform(projections.min(axis=0), projections.max(axis=0))
        layer = Network((directions, np.zeros((len(kinks), 1))), (-kinks, np.zeros(1)))
        block = create_principal_block(
            Role.RIDGE, layer.compute_features, self.points, size, remove_linear=True
        )
        return replace(block, resize=self)


def learn_directions(
    scaled: Array, residuals: Array, noise_sd: float, rng: np.random.Generator
) -> Array:
    """Return a square root of the covariance between the gradients of two networks.

    They are trained on the even and the odd rows, so the noise that each fits cancels on average.
    """
    x = standardise_unit_interval(scaled)
    networks = [_train_network(x[half::2], residuals[half::2], noise_sd, rng) for half in (0, 1)]
    points, shifts = x[:_GRADIENT_ROW_COUNT], 0.3 * np.eye(x.shape[1])
    first, second = (
        np.hstack([network(points + h) - network(points - h) for h in shifts], dtype=np.float64)
        for network in networks
    )
    covariance = (first - first.mean(axis=0)).T @ second
    variances, vectors = np.linalg.eigh(covariance + covariance.T + 1e-6 * np.eye(x.shape[1]))
    proportions = np.maximum(variances / np.abs(variances).max(), 1e-5)
    return vectors * np.sqrt(proportions) @ vectors.T


def _train_network(x: Array, y: Array, noise_sd: float, rng: np.random.Generator) -> Network:
    """Train with Adam, and with an L1 penalty that removes the inputs that only fit noise."""
    row_count, sd = len(y), float(y.std()) or 1.0
    step_count = int(np.clip(36 * np.sqrt(row_count), 400, 4000))
    batch_size = 32 * int(np.clip(np.sqrt(row_count) / 32, 2, 8))
    penalty = 0.03 * noise_sd / sd / np.sqrt(row_count)
    # Training amplifies rounding errors, so data in other units must give identical numbers.
    data = RegressionData(x.round(_DECIMALS), np.round(y / sd, _DECIMALS))
    return train(
        _draw_initial_network(rng, data.x),
        data,
        draw_step_order(rng, row_count, step_count, batch_size),
        Adam(step=0.02, batch_size=batch_size, l1=float(f"{penalty:.2g}")),
    )


def _draw_initial_network(rng: np.random.Generator, x: Array) -> Network:
    """Return a network d → 32 → 32 → 1 with each first-layer kink through a random row of `x`."""
    width = _LAYER_WIDTH
    directions = rng.standard_normal((x.shape[1], width))
    directions /= np.linalg.norm(directions, axis=0)
    kinks = np.sum(x[rng.integers(len(x), size=width)].T * directions, axis=0)
    second = rng.standard_normal((width, width)) * np.sqrt(2 / width)
    return Network(
        (directions, second, np.zeros((width, 1))), (-kinks, np.zeros(width), np.zeros(1))
    )
