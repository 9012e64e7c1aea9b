"""The initial model: a spline along each input and, with several inputs, their interactions."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from ..data import generate_unit_points
from .basis import Basis
from .blocks import Role, SplineFactory, create_constant_block, create_trend_block
from .directions import RidgeFactory, learn_directions
from .model import Model
from .products import MAX_DEGREE, ProductFactory
from .rows import Rows
from .scaling import Array, InputScale
from .screening import find_interacting_inputs

_REFERENCE_POINT_COUNT = 768


def fit_initial_model(
    rows: Rows, pilot: Rows, scale: InputScale, rng: np.random.Generator, trained_units: bool
) -> Model:
    """Return a model of `pilot`, with a basis whose size suits all `rows`."""
    grid, (row_count, dimension) = rows.grid, rows.scaled.shape
    size = max(min(4 * row_count ** (1 / 3), 160) / dimension**0.7, min(8, 240 / dimension), 3)
    splines = (SplineFactory(axis, dimension, grid.cell_count)(int(size)) for axis in grid.axes)
    dense_blocks = create_constant_block(), create_trend_block(scale, rows.scaled)
    additive = Model.fit(Basis(grid, dense_blocks, tuple(splines)), pilot)
    if dimension == 1:
        return additive
    additive = additive.grow()
    model = _add_products(additive, row_count)
    if not (trained_units and grid.axes):
        return model
    residuals = rows.y - additive.predict(rows.scaled)
    shape = learn_directions(rows.scaled, residuals, model.evidence.noise_variance**0.5, rng)
    factory = RidgeFactory(shape, create_reference_points(rows.scaled), int(rng.integers(2**63)))
    ridges = factory(int(min(10 + np.sqrt(row_count), 80)))
    if not len(ridges):
        return model
    basis = replace(model.basis, dense_blocks=(*model.basis.dense_blocks, ridges))
    return Model.fit(basis, pilot, model).grow()


def create_reference_points(scaled: Array) -> Array:
    """Return some rows of `scaled`, and points that fill the unit cube."""
    if scaled.shape[1] == 1 and len(np.unique(scaled[:_REFERENCE_POINT_COUNT])) > 2:
        return generate_unit_points(1)
    rows = scaled[: _REFERENCE_POINT_COUNT // 3]
    filling = generate_unit_points(scaled.shape[1], _REFERENCE_POINT_COUNT - len(rows))
    is_binary = np.isin(scaled, (0, 1)).all(axis=0)
    return np.vstack([rows, np.where(is_binary, filling.round(), filling)])


def _add_products(additive: Model, row_count: int) -> Model:
    """Add products, then try those that the fitted prior of the products would have selected."""
    pilot, count = additive.rows, len(additive.basis.dense_blocks)
    max_degrees = [int(np.clip(len(np.unique(x)) - 1, 1, MAX_DEGREE)) for x in pilot.scaled.T]

    def fit_products(
        named_theta: Mapping[Hashable, float], size: int, start: Model | None
    ) -> Model:
        basis = (start or additive).basis
        blocks = *basis.dense_blocks[:count], ProductFactory(max_degrees, named_theta)(size)
        return Model.fit(replace(basis, dense_blocks=blocks), pilot, start).grow()

    interacting = find_interacting_inputs(pilot.scaled, additive.residuals)
    size = int(min(30 + 3 * np.sqrt(row_count), 200) * np.sqrt(min(len(interacting), 5) / 5))
    unlikely = np.flatnonzero(~interacting & interacting.any()).tolist()
    first = fit_products({(Role.PRODUCT, axis): -2.0 for axis in unlikely}, size, None)
    second = fit_products(first.evidence.named_theta, len(first.basis.dense_blocks[-1]), first)
    # The second selection can drop products that were needed, which the evidence shows.
    return first if first.log_evidence > second.log_evidence + 3 else second
