"""Expanding a study's keys into its cells."""

import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from credcov.config.location import ConfigPath
from credcov.config.resolver import Resolver
from credcov.config.schema import (
    MAX_CELLS,
    MAX_SEARCHES,
    MAX_STUDY_REPLICATES,
    FixedCountKeys,
    FunctionKeys,
    MethodKeys,
    ResourceKeys,
    RunKeys,
    StoppingKeys,
    StudyKeys,
    TruthKeys,
)
from credcov.config.settings import Role
from credcov.simulation.functions import FunctionSpec
from credcov.simulation.rows import format_setting
from credcov.simulation.study import Cell, Resources, Study
lazy from credcov.config.search import build_search
lazy from credcov.simulation.search.specification import Search
lazy from credcov.simulation.stopping import StoppingRule


class _Variant(NamedTuple):
    """One point of an entry's grid."""

    name: str  # of the entry
    keys: Any
    spec: FunctionSpec


class StudyBuilder:
    def __init__(
        self, keys: StudyKeys, settings: RunKeys, resolver: Resolver, location: ConfigPath
    ) -> None:
        self._keys, self._settings, self._resolver, self._location = (
            keys,
            settings,
            resolver,
            location,
        )

    def build(self, name: str, file: Path | None = None) -> Study:
        keys, location = self._keys, self._location
        truth_keys = {
            k: TruthKeys.parse(v, location.join("truths", k)) for k, v in keys.truths.items()
        }
        method_keys = {
            k: MethodKeys.parse(v, location.join("methods", k)) for k, v in keys.methods.items()
        }
        self._search = self._build_search({"truth": truth_keys, "method": method_keys})
        self._sample_sizes, self._levels = (
            self._get_cell_values("n"),
            self._get_cell_values("level"),
        )
        self._replicate_count, stopping_rule = self._parse_replicates()
        self._check_cell_count(truth_keys, method_keys)
        common: dict[str, Any] = {
            "seed": self._settings.seed,
            "estimand": self._resolve_estimand(),
            "score": self._resolve_single("score", keys.score),
            "test_quantities": self._resolve_single("test_quantities", keys.test_quantities),
            "directory": file and file.parent,
        }
        reports = [self._resolve_single("report", entry, i) for i, entry in enumerate(keys.report)]
        truths, methods = (
            self._expand_grids("truth", truth_keys),
            self._expand_grids("method", method_keys),
        )
        cells = tuple(self._build_cells(truths, methods, common))
        if sum(cell.replicates for cell in cells) > MAX_STUDY_REPLICATES:
            raise location.create_error(
                f"a study may have {MAX_STUDY_REPLICATES:,} replicates in all"
            )
        return Study(
            name=name,
            cells=cells,
            title=keys.title,
            finding=keys.finding,
            reports=tuple(filter(None, reports)),
            tolerance=keys.tolerance,
            truth_names=frozendict({label: variant.name for label, variant in truths.items()}),
            method_names=frozendict({label: variant.name for label, variant in methods.items()}),
            file=file,
            stopping_rule=stopping_rule,
            search=self._search,
        )

    def _build_search(self, sections: Mapping[Role, Mapping[str, TruthKeys]]) -> Search | None:
        if self._keys.search is None:
            return None
        signatures: dict[str, Any] = {
            role: [
                self._resolver.load_signature(role, keys, self._location.join(f"{role}s", name))
                for name, keys in entries.items()
            ]
            for role, entries in sections.items()
        }
        return build_search(self._keys.search, signatures, self._location.join("search"))

    def _get_cell_values(self, name: str) -> list[Any]:
        """Return the study's sample sizes or levels; if they are searched, the lowest."""
        if self._search and name in self._search.ranges:
            if name in self._keys.model_fields_set:
                raise self._location.join(name).create_error("this is also set in search.over")
            return [self._search.ranges[name].low]
        if (values := getattr(self._keys, name)) is None:
            raise self._location.join(name).create_error("this key is required")
        return values

    def _parse_replicates(self) -> tuple[int, StoppingRule | None]:
        """Return the most replicates in a cell, and the rule that may stop it sooner."""
        content, location = self._keys.replicates, self._location.join("replicates")
        if self._search:
            if content is not None:
                raise location.create_error("a search has search.budget in place of this key")
            return self._search.budget, None
        if not isinstance(content, dict):
            written = {} if content is None else {"replicates": content}
            return FixedCountKeys.parse(written, self._location).replicates, None
        keys = StoppingKeys.parse(content, location)
        if keys.mcse is None and keys.until is None:
            raise location.create_error("give `mcse`, or `until: verdict`, or both")
        return keys.max, StoppingRule(keys.mcse, keys.until is not None)

    def _build_cells(
        self, truths: dict[str, _Variant], methods: dict[str, _Variant], common: dict[str, Any]
    ) -> Iterator[Cell]:
        truth_labels = {*truths, *(truth.name for truth in truths.values())}
        fields = {
            label: self._prepare_method(method, truth_labels) for label, method in methods.items()
        }
        levels, score = tuple(self._levels), common["score"]
        searched = self._search.ranges if self._search else {}
        has_one_level = len(levels) == 1 and "level" not in searched
        for (truth_label, truth), n in itertools.product(truths.items(), self._sample_sizes):
            selected = {
                label: method
                for label, method in methods.items()
                if not {truth.name, truth_label}.isdisjoint(method.keys.truths or [truth.name])
                and n in (method.keys.n or [n])
            }
            if selected:
                location = self._location.join("truths", truth.name, "n")
                for size in (n, int(searched["n"].high)) if "n" in searched else (n,):
                    self._resolver.check_sample_size(truth.spec, size, location)
            for label, method in selected.items():
                is_per_level = searched or method.spec.takes_level or (score and score.takes_level)
                for cell_levels in itertools.batched(
                    levels, 1 if is_per_level else len(levels), strict=True
                ):
                    yield Cell(
                        truth_label=truth_label,
                        truth=truth.spec,
                        n=n,
                        method_label=label,
                        levels=cell_levels,
                        allows_fixed_sets=method.spec.takes_level or has_one_level,
                        **fields[label],
                        **common,
                    )

    def _prepare_method(self, method: _Variant, truth_labels: set[str]) -> dict[str, Any]:
        """Return the fields of a `Cell` that the method determines."""
        keys, location = method.keys, self._location.join("methods", method.name)
        for label in keys.truths or []:
            if label not in truth_labels:
                raise location.join("truths").create_unknown_error("truth", label, truth_labels)
        if unknown_sizes := set(keys.n or []) - set(self._sample_sizes):
            problem = f"{min(unknown_sizes)} is not among the study's sample sizes"
            raise location.join("n").create_error(problem)
        if self._search and keys.replicates:
            raise location.join("replicates").create_error(
                "a search has search.budget in place of this key"
            )
        requested = ResourceKeys.parse(keys.resources, location.join("resources"))
        spec, options = method.spec, method.spec.options
        if self._settings.device == "gpu":
            spec = self._resolver.select_gpu_variant(spec, location)
        has_gpu = spec is not method.spec
        return {
            "method": spec,
            "replicates": min(self._replicate_count, keys.replicates or self._replicate_count),
            "timeout": requested.timeout or self._keys.timeout,
            "block_size": keys.block_size or options.block_size,
            "resources": Resources(
                requested.mem_mb, requested.runtime, has_gpu, options.jobs_per_gpu if has_gpu else 1
            ),
        }

    def _expand_grids(self, role: Role, entries: Mapping[str, TruthKeys]) -> dict[str, _Variant]:
        """Return the points of every entry's grid, by label."""
        variants = {}
        for name, keys in entries.items():
            location = self._location.join(f"{role}s", name)
            for grid in keys.grid:
                if repeated := grid.keys() & (keys.model_extra or {}).keys():
                    raise location.join("grid", min(repeated)).create_error(
                        "this is also set outside the grid"
                    )
                for values in itertools.product(*grid.values()):
                    point = dict(zip(grid, values, strict=True))
                    text = ", ".join(
                        f"{key}={format_setting(value)}" for key, value in point.items()
                    )
                    label = f"{name} ({text})" if point else name
                    if label in variants:
                        raise location.create_error(f"the label {label!r} is used twice")
                    variants[label] = _Variant(
                        name, keys, self._resolve_variant(role, keys, location, point)
                    )
        return variants

    def _resolve_variant(
        self, role: Role, keys: TruthKeys, location: ConfigPath, point: dict[str, Any]
    ) -> FunctionSpec:
        """Resolve a grid's point. Searched settings are checked at both ends, and start low."""
        if not (self._search and self._search.arguments[role]):
            return self._resolver.resolve(role, keys, location, point)
        low, high = (
            self._search.select_arguments(
                role, {name: getattr(each, end) for name, each in self._search.ranges.items()}
            )
            for end in ("low", "high")
        )
        if repeated := low.keys() & {*point, *(keys.model_extra or {})}:
            raise location.join(min(repeated)).create_error("this is also set in search.over")
        self._resolver.resolve(role, keys, location, point, high)
        return self._resolver.resolve(role, keys, location, point, low)

    def _resolve_single(self, role: Role, content: Any, *index: int) -> FunctionSpec | None:
        if content is None:
            return None
        location = self._location.join(role, *index)
        return self._resolver.resolve(role, FunctionKeys.parse(content, location), location)

    def _resolve_estimand(self) -> FunctionSpec | None:
        if spec := self._resolve_single("estimand", self._keys.estimand):
            try:
                self._resolver.estimand = spec.call()
            except Exception as error:
                raise self._location.join("estimand").create_error(str(error)) from None
        return spec

    def _check_cell_count(self, *sections: Mapping[str, TruthKeys]) -> None:
        counts = [
            sum(
                math.prod(map(len, grid.values()))
                for keys in section.values()
                for grid in keys.grid
            )
            for section in sections
        ]
        cell_count = math.prod([*counts, len(self._sample_sizes), len(self._levels)])
        if self._search and cell_count > MAX_SEARCHES:
            problem = f"a study may have {MAX_SEARCHES} searches; this has {cell_count:,}"
            raise self._location.create_error(problem)
        if cell_count > MAX_CELLS:
            problem = f"a study may have {MAX_CELLS:,} cells; this has {cell_count:,}"
            raise self._location.create_error(problem)
