"""Options that a truth or method may declare beside its code. None of them is required."""

from collections.abc import Callable
from dataclasses import dataclass

from credcov.core.protocols import Function


@dataclass(frozen=True)
class PluginOptions:
    """The arguments of `plugin`."""

    check: Function | None = None
    batch: int | None = None
    vectorized: bool = False
    fixed_data: bool = False
    block_size: int | None = None
    gpu: str | None = None
    jobs_per_gpu: int = 1


def plugin[F: Function](
    *,
    check: Function | None = None,
    batch: int | None = None,
    vectorized: bool = False,
    fixed_data: bool = False,
    block_size: int | None = None,
    gpu: str | None = None,
    jobs_per_gpu: int = 1,
) -> Callable[[F], F]:
    """Declare options on a truth or method, which stays a plain function.

    Parameters
    ----------
    check : callable, optional
        Called before any job starts with those settings that it declares, defaults included,
        and with `estimand` if it declares that. It raises `ValueError` if they are invalid.
    batch : int, optional
        The method takes up to this many replicates at once: `data`, `rng` and `known` are lists,
        and it returns a list. A result must not depend on which others share its batch.
    vectorized : bool, default False
        A truth takes ``(rng, n, size)`` and returns data with a leading axis of length `size`.
        A method takes such data, and returns sets of arrays with that leading axis.
    fixed_data : bool, default False
        The truth returns the same data for every replicate on purpose, as in a study of a
        method's own randomness. Without this, such a truth is refused.
    block_size : int, optional
        Replicates per job, unless the study says otherwise. Without it, jobs are sized from the
        time that the first replicates take.
    gpu : str, optional
        The variant to call under ``device=gpu``, as ``"package.module:name"`` or
        ``"file.py:name"``. It gets the same settings and random streams.
    jobs_per_gpu : int, default 1
        How many jobs of that variant may use this machine's GPU at once. Each must then keep
        to its part of the device's memory.

    Returns
    -------
    callable
        The decorator.

    Examples
    --------
    >>> from credcov import Interval
    >>> @plugin(vectorized=True)
    ... def draw_normal(rng, n, size):
    ...     return rng.normal(size=(size, n)), 0.0
    >>> @plugin(vectorized=True)
    ... def fit_range(data):
    ...     return Interval(data.min(axis=1), data.max(axis=1))
    """
    if batch and vectorized:
        raise ValueError("give either batch or vectorized=True, not both")
    options = PluginOptions(check, batch, vectorized, fixed_data, block_size, gpu, jobs_per_gpu)

    def attach_options(function: F) -> F:
        vars(function)["credcov_options"] = options
        return function

    return attach_options


def get_options(function: Function) -> PluginOptions:
    """Return the options that `plugin` attached to `function`, or the defaults."""
    return getattr(function, "credcov_options", PluginOptions())
