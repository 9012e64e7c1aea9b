"""A block from the features of a network that was trained elsewhere."""

from dataclasses import dataclass

import numpy as np

from .blocks import DenseBlock, Features, Role, create_principal_block
from .scaling import Array

MAX_FEATURE_COUNT = 4096
_MAX_COMPONENT_COUNT = 640


@dataclass(frozen=True, eq=False)
class _StandardisedFeatures:
    features: Features
    mean: Array | float = 0.0
    sd: Array | float = 1.0

    def __call__(self, x: Array) -> Array:
        values = np.asarray(self.features(x), dtype=np.float64)
        if (
            values.ndim != 2
            or len(values) != len(x)
            or not 0 < values.shape[1] <= MAX_FEATURE_COUNT
        ):
            raise ValueError(
                f"features must return a row for each of the {len(x)} points and 1 to "
                f"{MAX_FEATURE_COUNT} columns; got shape {values.shape}"
            )
        if not np.isfinite(values).all():
            raise ValueError("features returned a value that is not finite")
        return (values - self.mean) / self.sd


def create_pretrained_block(features: Features, x: Array) -> DenseBlock:
    """Return the principal components of the standardised `features` at the unscaled inputs `x`."""
    values = _StandardisedFeatures(features)(x)
    varies = np.ptp(values, axis=0) > 0
    if not varies.any():
        raise ValueError("the features are constant on the data")
    sd = np.where(varies, values.std(axis=0), 1.0)
    units = _StandardisedFeatures(features, values.mean(axis=0), sd)
    return create_principal_block(
        Role.PRETRAINED, units, x, _MAX_COMPONENT_COUNT, remove_linear=False
    )
