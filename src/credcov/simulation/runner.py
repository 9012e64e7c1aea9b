"""Running a cell in blocks: their sizes, the fast path, and the checks that its rows repeat."""

import contextlib
from collections.abc import Iterator, MutableSequence

from credcov.simulation import repeatability
from credcov.simulation.blocks import Block, Trait, intersect_ranges
from credcov.simulation.calls import FunctionCaller
from credcov.simulation.failures import Stage
from credcov.simulation.sampling import get_chunk
from credcov.simulation.seeding import get_global_state
from credcov.simulation.study import Cell

_BLOCK_SECONDS = 0.05  # a block doubles in size while it takes less than this
_MAX_BLOCK_SIZE = 8192
_MIN_FAST_BLOCK_SIZE = 128  # of functions so fast that the engine's own time matters
_GROUPS_PER_BLOCK = 16  # a group then takes a few milliseconds, which bounds the data that it holds


class ReplicateRunner:
    """Computes blocks of a cell. A block's rows do not depend on its limits."""

    def __init__(self, cell: Cell, cursor: MutableSequence[int] | None = None) -> None:
        self.cell, self.calls = cell, FunctionCaller(cell, cursor)
        self._block_size = 1
        self._is_warm = self._is_fast = self._has_probed_fast_path = False

    def run(self, replicates: range) -> Iterator[Block]:
        """Yield the blocks of `replicates`, each as soon as it is complete."""
        while replicates:
            if self.calls.is_vectorized:
                span = intersect_ranges(get_chunk(self.cell.n, replicates.start), replicates)
            elif replicates.start == 0 and not self.cell.resources.gpu:
                span = range(1)
            else:
                span = replicates[: max(self._block_size, self.calls.batch_size or 1)]
            block = self._compute_block(span)
            block.is_warm, self._is_warm = self._is_warm, True
            if span.start == 0:
                self._check_repeatability(block)
            if block.seconds < _BLOCK_SECONDS and len(span) >= self._block_size:
                self._block_size = min(2 * self._block_size, _MAX_BLOCK_SIZE)
            may_be_fast = min(2 * len(span), self._block_size) >= _MIN_FAST_BLOCK_SIZE
            if may_be_fast and not self._has_probed_fast_path:
                self._probe_fast_path(block)
            yield block
            replicates = replicates[len(span) :]

    def _compute_block(self, replicates: range) -> Block:
        if self._is_fast and (block := self._compute_on_fast_path(replicates)):
            return block
        self._is_fast = False
        return self.calls.compute_block(replicates)

    def _compute_on_fast_path(self, replicates: range) -> Block | None:
        """Compute in groups and without global seeds. Return None if a global generator is used."""
        calls = self.calls
        calls.method_streams.seed_global_generators(replicates.start)  # no code resets to this
        state = get_global_state()
        calls.sampler.seeds_globals, calls.group_size = False, self._block_size // _GROUPS_PER_BLOCK
        block = calls.compute_block(replicates)
        calls.sampler.seeds_globals, calls.group_size = True, 1
        return block if get_global_state() == state else None

    def _probe_fast_path(self, block: Block) -> None:
        """Take the fast path from now on, if it gives the rows of `block` too."""
        self._has_probed_fast_path = True
        if not (self.calls.is_vectorized or self.cell.truth.options.vectorized):
            expected = block.select(block.replicates[: _MIN_FAST_BLOCK_SIZE // 2])
            actual = self._compute_on_fast_path(expected.replicates)
            self._is_fast = actual is not None and repeatability.are_blocks_equal(actual, expected)

    def _check_repeatability(self, first_block: Block) -> None:
        """Draw and fit replicate 0 again, and add to the traits of `first_block` what differs."""
        if "failure" in first_block.common and first_block.common["failure"][0] is not None:
            failure = first_block.common["failure"][0]
            if failure.status != "error":
                return
        calls, is_repeatable, is_constant = self.calls, True, False
        with calls.capture_warnings(), contextlib.suppress(Exception):  # rows record the failures
            calls.set_cursor(range(1), Stage.IDLE)  # these calls have ended once: no timeout
            is_repeatable = repeatability.is_truth_repeatable(calls.sampler)
            if is_repeatable:
                is_constant = repeatability.has_constant_data(self.cell, calls.sampler)
        if is_constant:
            raise repeatability.create_constant_data_error(self.cell)
        if not is_repeatable:
            first_block.traits.add(Trait.UNREPEATABLE_TRUTH)
        elif not self.cell.resources.gpu:  # there one replicate takes as long as a batch
            repeated = self.calls.compute_block(first_block.replicates)
            if not repeatability.are_blocks_equal(first_block, repeated):
                first_block.traits.add(Trait.UNREPEATABLE_METHOD)
            first_block.seconds, first_block.is_warm = repeated.seconds, True
