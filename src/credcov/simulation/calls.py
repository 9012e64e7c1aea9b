"""Calling a cell's functions: draw the data, call the method, score the result."""

import array
import contextlib
import functools
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableSequence
from typing import Any

from numpy.random import Generator

from credcov.core.plugin import get_options
from credcov.simulation import vectorized
from credcov.simulation.blocks import SCALARS, Block, intersect_ranges
from credcov.simulation.builder import BlockBuilder
from credcov.simulation.failures import Failure, Stage, describe_failure, format_message
from credcov.simulation.functions import copy_value
from credcov.simulation.outputs import Output, split_result
from credcov.simulation.sampling import (
    Chunk,
    Draw,
    Sampler,
    create_method_streams,
    get_chunk,
    has_nan,
    stack_draws,
)
from credcov.simulation.scorer import LevelError, Scorer
from credcov.simulation.seeding import get_global_state, is_numba_imported
from credcov.simulation.study import Cell

# The fields of the cursor, which tells a supervisor what is running: the replicates of the
# current call, its `Stage`, and a counter that distinguishes two calls on the same replicates.
START, STOP, STAGE, SERIAL = range(4)
CURSOR_LENGTH = 4
_IDLE, _TRUTH, _METHOD, _SCORE = map(int, Stage)

_DEVELOPER_WARNINGS = (
    DeprecationWarning,
    PendingDeprecationWarning,
    ImportWarning,
    ResourceWarning,
)


class FunctionCaller:
    """Computes the rows of given replicates, and charges each failure and warning to one of them.

    Attributes
    ----------
    lost_calls
        The failure of each call that ended a worker, by its replicates. It is not made again.
    fits
        By replicate, a stored result and its warning, which replace a call of the method.
    group_size
        How many data sets are drawn before any is fitted. With several, each stage's code stays in
        the processor's caches, which saves a third of the time of a t interval.
    """

    def __init__(self, cell: Cell, cursor: MutableSequence[int] | None = None) -> None:
        self.cell = cell
        self.cursor = array.array("q", [0] * CURSOR_LENGTH) if cursor is None else cursor
        self.lost_calls: Mapping[range, Failure] = {}
        self.fits: Mapping[int, tuple[Any, str | None]] = {}
        self.group_size = 1
        self._on_result: Callable[[Any], None] | None = None  # set in a replay
        estimand = cell.estimand.call() if cell.estimand else None
        self.sampler = Sampler(cell, estimand)
        self._scorer = Scorer(cell, estimand)
        self._method = cell.method.bind(estimand=estimand, level=cell.levels[0])
        self.method_streams = create_method_streams(cell)
        self._takes_rng, self._takes_known = map(cell.method.declares, ("rng", "known"))
        options = get_options(cell.method.source.load())  # a GPU variant has its own
        self.batch_size, self.is_vectorized = options.batch, options.vectorized
        self._warnings: list[warnings.WarningMessage] = []

    def replay(self, replicate: int, on_result: Callable[[Any], None]) -> Block:
        """Return the block of one replicate. Its exception propagates, and is not recorded."""
        self._on_result = on_result
        return self.compute_block(range(replicate, replicate + 1))

    def fit(self, draw: Draw, replicate: int) -> Any:
        """Return the method's result for one replicate."""
        if self.batch_size:
            return self._fit_batch([draw], range(replicate, replicate + 1))[0]
        if self.is_vectorized:
            results = self._bind_method(stack_draws([draw]).draw, replicate)()
            return vectorized.select_result(results, 0)
        return self._bind_method(draw, replicate)()

    def _bind_method(self, draw: Draw, stream_index: int) -> Callable[[], Any]:
        named = {}
        if self._takes_rng:
            named["rng"] = self.method_streams.create_generator(stream_index)
        if self._takes_known:
            named["known"] = copy_value(draw.known)
        # A copy, since the truth may return the same arrays again and a score may read them.
        return functools.partial(self._method, copy_value(draw.data), **named)

    def _fit_batch(self, draws: list[Draw], replicates: range) -> list[Any]:
        named: dict[str, list[Any]] = {}
        if self._takes_rng:
            named["rng"] = list(map(self.method_streams.create_generator, replicates))
        if self._takes_known:
            named["known"] = [copy_value(draw.known) for draw in draws]
        results = list(self._method([copy_value(draw.data) for draw in draws], **named))
        if len(results) != len(draws):
            raise TypeError(f"a batch of {len(draws)} replicates got {len(results)} results")
        return results

    def compute_block(self, replicates: range) -> Block:
        could_seed_numba = is_numba_imported()
        block = self._compute_rows(replicates)
        if is_numba_imported() != could_seed_numba:  # a function imported it on its first call
            self.sampler.clear_chunk()
            return self._compute_rows(replicates)
        return block

    def _compute_rows(self, replicates: range) -> Block:
        builder = BlockBuilder(replicates)
        start_time = time.perf_counter()
        with self.capture_warnings():
            self.cursor[SERIAL] += 1
            if self.is_vectorized:
                self._run_chunk(builder, get_chunk(self.cell.n, replicates.start))
            elif self.batch_size:
                for first in range(0, len(replicates), batch_size := self.batch_size):
                    self._run_batch(builder, replicates[first : first + batch_size])
            else:
                self._run_each(builder, replicates)
        self.cursor[STAGE] = _IDLE
        block = builder.finish()
        block.seconds = time.perf_counter() - start_time
        return block

    def _run_each(self, builder: BlockBuilder, replicates: range) -> None:
        """Call the functions once per replicate."""
        for first in range(0, len(replicates), size := self.group_size):
            group = self._skip_lost_calls(builder, replicates[first : first + size])
            rngs = [(r, self.sampler.streams.create_generator(r)) for r in group]
            calls = self._run_stage(builder, _TRUTH, self._prepare_call, rngs)
            self._record_each(builder, self._run_stage(builder, _METHOD, _make_call, calls))
        for replicate in replicates if self.fits else ():
            if replicate in self.fits and (warning := self.fits[replicate][1]):
                builder.set_common("warning", replicate, warning)

    def _prepare_call(self, replicate: int, rng: Generator) -> tuple[int, Draw, Callable[[], Any]]:
        draw = self.sampler.draw(replicate, rng)
        if replicate in self.fits:
            return replicate, draw, lambda: self.fits[replicate][0]
        if self.batch_size:
            return replicate, draw, functools.partial(self.fit, draw, replicate)
        return replicate, draw, self._bind_method(draw, replicate)

    def _run_stage(
        self, builder: BlockBuilder, stage: int, function: Callable[..., Any], rows: Iterable[tuple]
    ) -> list[Any]:
        """Apply `function` to rows that start with a replicate, and leave out those that fail."""
        cursor, results = self.cursor, []
        for row in rows:
            replicate = row[0]
            cursor[START], cursor[STOP], cursor[STAGE] = replicate, replicate + 1, stage
            try:
                results.append(function(*row))
            except (Exception, SystemExit) as error:
                builder.set_common("failure", replicate, self._describe(error))
            if self._warnings:
                self._record_warning(builder, replicate)
        return results

    def _skip_lost_calls(self, builder: BlockBuilder, replicates: range) -> Iterable[int]:
        """Record the failure of each replicate that ended a worker, and return the others."""
        if not self.lost_calls:
            return replicates
        failures = {r: self.lost_calls.get(range(r, r + 1)) for r in replicates}
        for replicate, failure in failures.items():
            if failure:
                builder.set_common("failure", replicate, failure)
        return [replicate for replicate, failure in failures.items() if not failure]

    def _run_batch(self, builder: BlockBuilder, replicates: range) -> None:
        """Run one call, or bisect it until each failure and warning belongs to one replicate."""
        if len(replicates) == 1 or self.batch_size == 1 or all(r in self.fits for r in replicates):
            self._run_each(builder, replicates)
            return
        results = None
        if replicates not in self.lost_calls:
            try:
                self.set_cursor(replicates, _TRUTH)
                draws = list(map(self.sampler.draw, replicates))
                self.cursor[STAGE] = _METHOD
                state = get_global_state()
                results = self._fit_batch(draws, replicates)
                if get_global_state() != state:  # they are seeded for one replicate at a time
                    self.batch_size, results = 1, None
            except (Exception, SystemExit) as error:
                describe_failure(error)
        if results is None or self._warnings:
            self._warnings.clear()
            for half in _bisect(replicates):
                self._run_batch(builder, half)
            return
        indices = {r: r - replicates.start for r in self._skip_lost_calls(builder, replicates)}
        self._record_each(builder, [(r, draws[i], results[i]) for r, i in indices.items()])

    def _run_chunk(self, builder: BlockBuilder, replicates: range) -> None:
        """Run a vectorised call, or bisect it until each failure belongs to one replicate.

        The calls are those of the whole chunk, so that their streams do not depend on the block.
        """
        required = intersect_ranges(replicates, builder.block.replicates)
        if not required:
            return
        failure = self.lost_calls.get(replicates)
        if failure is None:
            try:
                self.set_cursor(replicates, _TRUTH)
                chunk = self._draw_chunk(replicates)
                self.cursor[STAGE] = _METHOD
                self.method_streams.seed_global_generators(replicates.start)
                result = self._bind_method(chunk.draw, replicates.start)()
                self._record_chunk(builder, replicates, chunk, result)
                return
            except (Exception, SystemExit) as error:
                failure = self._describe(error, can_raise=len(replicates) == 1)
                self._warnings.clear()
        if len(replicates) == 1:
            builder.set_common("failure", replicates.start, failure)
        else:
            for half in _bisect(replicates):
                self._run_chunk(builder, half)

    def _draw_chunk(self, replicates: range) -> Chunk:
        if not self.cell.truth.options.vectorized:
            return stack_draws(list(map(self.sampler.draw, replicates)))
        whole = get_chunk(self.cell.n, replicates.start)
        chunk = self.sampler.draw_chunk(whole)
        draw = chunk.select(slice(replicates.start - whole.start, replicates.stop - whole.start))
        if has_nan(draw.true_value):
            raise ValueError("the true value is NaN")
        return Chunk(draw, chunk.varies)

    def _record_chunk(
        self, builder: BlockBuilder, replicates: range, chunk: Chunk, result: Any
    ) -> None:
        required = intersect_ranges(replicates, builder.block.replicates)
        if self._warnings and replicates.start in required:
            self._record_warning(builder, replicates.start)
        self._warnings.clear()
        outputs, extras = split_result(result, chunk.draw.true_value)
        if self.cell.score or not vectorized.is_scored_by_column(outputs):
            indices = {r: r - replicates.start for r in self._skip_lost_calls(builder, required)}
            select = functools.partial(vectorized.select_result, result)
            self._record_each(
                builder, [(r, chunk.select(i), select(i)) for r, i in indices.items()]
            )
            return
        self._scorer.check_levels(outputs)
        if not outputs:
            outputs = [Output("", SCALARS, extras.pop("estimate", None), chunk.draw.true_value)]
        arguments = extras, chunk.select(0).true_value, len(replicates)
        rows = slice(required.start - replicates.start, required.stop - replicates.start)
        for key, shape, columns in [vectorized.score_columns(o, *arguments) for o in outputs]:
            builder.add_columns(key, shape, required, {k: v[rows] for k, v in columns.items()})

    def _record(self, builder: BlockBuilder, replicate: int, draw: Draw, result: Any) -> None:
        scores: Mapping[str, Any] = {}
        if self._on_result:
            self._on_result(result)
        if self.cell.score:
            self.cursor[STAGE] = _SCORE
            scores = self._scorer.compute_scores(draw, result)
            self.cursor[STAGE] = _METHOD
        self._scorer.record(builder, replicate, draw, result, scores)

    def _record_each(self, builder: BlockBuilder, rows: list[tuple[int, Draw, Any]]) -> None:
        self._run_stage(builder, _METHOD, functools.partial(self._record, builder), rows)

    def _record_warning(self, builder: BlockBuilder, replicate: int) -> None:
        """Keep the first warning of a replicate."""
        if builder.get_common("warning", replicate) is None:
            warning = self._warnings[0].message
            builder.set_common("warning", replicate, format_message(warning))  # type: ignore[arg-type]
        self._warnings.clear()

    def _describe(self, error: BaseException, can_raise: bool = True) -> Failure:
        if isinstance(error, LevelError) or (self._on_result and can_raise):
            raise error
        return describe_failure(error, self.cursor[STAGE])

    def set_cursor(self, replicates: range, stage: int) -> None:
        cursor = self.cursor
        cursor[START], cursor[STOP], cursor[STAGE] = replicates.start, replicates.stop, stage

    @contextlib.contextmanager
    def capture_warnings(self) -> Iterator[None]:
        """Record warnings under fixed filters, so that the rows do not depend on the caller's."""
        with warnings.catch_warnings(record=True) as self._warnings:
            warnings.simplefilter("always")
            for category in _DEVELOPER_WARNINGS:
                warnings.simplefilter("ignore", category)
            yield


def _make_call(replicate: int, draw: Draw, call: Callable[[], Any]) -> tuple[int, Draw, Any]:
    return replicate, draw, call()


def _bisect(replicates: range) -> tuple[range, range]:
    middle = len(replicates) // 2
    return replicates[:middle], replicates[middle:]
