"""Recording a cell's results in a block, with its score function and test quantities."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from credcov.core.errors import InputError, MismatchError
from credcov.core.sets import Interval
from credcov.simulation.blocks import INTERVAL, SCALARS, GroupKey, Trait
from credcov.simulation.builder import BlockBuilder, Row
from credcov.simulation.failures import describe_failure
from credcov.simulation.outputs import Output, split_result
from credcov.simulation.posterior import RetainedDraws, is_posterior, retain_draws, score_draws
from credcov.simulation.sampling import Draw, create_method_streams
from credcov.simulation.scoring import ScoredRow, convert_extras, score_outputs
from credcov.simulation.study import Cell

_LONE_INTERVAL = (GroupKey("", INTERVAL), ())


class LevelError(InputError):
    """A method returns fixed sets, but the study has several levels. It stops the study."""


class Scorer:
    def __init__(self, cell: Cell, estimand: Any) -> None:
        self._cell = cell
        offered = {"estimand": estimand, "level": cell.levels[0], "n": cell.n}
        self._score = cell.score and cell.score.bind(**offered)
        self._draw_fields = [n for n in ("data", "known") if cell.score and cell.score.declares(n)]
        self._test_quantities = (
            cell.test_quantities.bind(**offered) if cell.test_quantities else None
        )
        self._rank_streams = create_method_streams(cell, "rank")

    def compute_scores(self, draw: Draw, result: Any) -> Mapping[str, Any]:
        if not self._score:
            return {}
        named = {name: getattr(draw, name) for name in self._draw_fields}
        scores = self._score(result, draw.true_value, **named) or {}
        if not isinstance(scores, Mapping):
            raise TypeError(f"the score function returned {type(scores).__name__}, not a dict")
        return scores

    def record(
        self,
        builder: BlockBuilder,
        replicate: int,
        draw: Draw,
        result: Any,
        scores: Mapping[str, Any],
    ) -> None:
        """Add the rows of `result`. If this raises, no row has been added."""
        if (
            type(result) is Interval
            and type(result.lower) is type(result.upper) is float
            and isinstance(draw.true_value, (float, int))
            and not (scores or result.extras)
            and type(result.estimate) is not np.ndarray
            and type(result.se) is not np.ndarray
            and self._cell.allows_fixed_sets
        ):  # the commonest result, at a third of the cost of the general case
            builder.rows[_LONE_INTERVAL].append(
                {
                    "replicate": replicate,
                    "true_value": draw.true_value,
                    "lower": result.lower,
                    "upper": result.upper,
                    "estimate": result.estimate,
                    "se": result.se,
                }
            )
            return
        result = _retain_posteriors(result, draw.true_value)
        outputs, extras = split_result(result, draw.true_value)
        if scores:
            extras |= {k: v for k, v in scores.items() if not isinstance(v, Mapping)}
        if not outputs:
            outputs = [Output("", SCALARS, extras.pop("estimate", None), draw.true_value)]
        extras = extras and convert_extras(extras)
        posteriors = [output for output in outputs if type(output.value) is RetainedDraws]
        others = [output for output in outputs if type(output.value) is not RetainedDraws]
        self.check_levels(others)
        rows = list(score_outputs(others, extras, scores))
        if scores:
            rows += _check_score_names(outputs, scores)
        if posteriors:
            rows += self._score_posteriors(posteriors, replicate, draw, extras)
            builder.block.traits.add(Trait.POSTERIOR)
            if not self._score:  # a score function gets the whole result, which is not retained
                builder.set_common("fit", replicate, _drop_private_entries(result))
        for key, row in rows:
            row["replicate"] = replicate
            builder.rows[key].append(row)

    def check_levels(self, outputs: list[Output]) -> None:
        if not self._cell.allows_fixed_sets and any(hasattr(o.value, "contains") for o in outputs):
            raise LevelError(
                f"the method {self._cell.method_label!r} returns sets but has no parameter "
                "`level`, so it cannot serve several levels. Add the parameter, or give the study "
                "one level."
            )

    def _score_posteriors(
        self, posteriors: list[Output], replicate: int, draw: Draw, extras: Row
    ) -> Iterator[ScoredRow]:
        rng = self._rank_streams.create_generator(replicate)
        levels = self._cell.levels
        needs_prefix = sum(not output.parameter for output in posteriors) > 1
        if self._test_quantities and sum(bool(output.parameter) for output in posteriors) > 1:
            raise TypeError(
                "test_quantities needs joint draws: return one Draws with a dict of parameters, "
                "not a dict of Draws"
            )
        for output in posteriors:
            prefix = f"{output.set_name}_" if needs_prefix and not output.parameter else ""
            arguments = (draw.true_value, draw.data, levels, rng, self._test_quantities)
            for scored in score_draws(output.value, *arguments):
                row = extras | convert_extras(scored.outputs, scored.true_value)
                key = GroupKey(scored.parameter, prefix + scored.set_name)
                if scored.intervals is None:
                    yield (
                        (key, np.shape(scored.true_value)),
                        row | {"true_value": scored.true_value},
                    )
                    continue
                for level, interval in zip(levels, scored.intervals, strict=True):
                    at_level = Output(key.parameter, key.set_name, interval, scored.true_value)
                    for (_, shape), level_row in score_outputs([at_level], row, {}):
                        yield (key._replace(level=level), shape), level_row


def _retain_posteriors(result: Any, true_value: Any) -> Any:
    """Return `result` with each posterior reduced to what scoring needs."""
    if is_posterior(result):
        return retain_draws(result, true_value)
    if not (isinstance(result, Mapping) and any(map(is_posterior, result.values()))):
        return result
    names = true_value if isinstance(true_value, Mapping) else {}
    return {
        key: retain_draws(value, true_value, name=key if key in names else None)
        if is_posterior(value)
        else value
        for key, value in _drop_private_entries(result).items()
    }


def _drop_private_entries(result: Any) -> Any:
    if not isinstance(result, Mapping):
        return result
    return {key: value for key, value in result.items() if not str(key).startswith("_")}


def _check_score_names(outputs: list[Output], scores: Mapping[str, Any]) -> Iterator[ScoredRow]:
    """Yield a failed row for each score that is nested under the name of no set."""
    names = list(dict.fromkeys(output.parameter or output.set_name for output in outputs))
    for name, value in scores.items():
        if isinstance(value, Mapping) and name not in names:
            error = MismatchError(
                f"the score function returned scores for the set {name!r}, "
                f"but the method's sets are {', '.join(map(repr, names))}"
            )
            yield (GroupKey("", str(name)), ()), {"failure": describe_failure(error)}
