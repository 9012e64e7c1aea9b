"""A validated study and its cells."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Any

from credcov.simulation.functions import Fingerprint, FunctionSpec
from credcov.simulation.hashing import hash_values

if TYPE_CHECKING:  # `dataclass` would resolve lazy imports, and every worker would import pandas
    from credcov.measures.study_summary import SearchSummary
    from credcov.simulation.search.specification import Search
    from credcov.simulation.stopping import StoppingRule

# Increment this when a change to the engine alters stored rows or their format. It stands in the
# cache keys in place of the engine's files, so that other upgrades keep the cache.
ENGINE_VERSION = 2


@dataclass(frozen=True)
class Resources:
    """What each job of a method requests."""

    mem_mb: int | None = None
    runtime: int | None = None  # minutes
    gpu: bool = False
    jobs_per_gpu: int = 1


@dataclass(frozen=True)
class Cell:
    """One truth, sample size and method, with the levels that one call of the method serves."""

    seed: int
    truth_label: str
    truth: FunctionSpec
    n: int
    method_label: str
    method: FunctionSpec
    levels: tuple[float, ...]
    replicates: int
    estimand: FunctionSpec | None = None
    score: FunctionSpec | None = None
    test_quantities: FunctionSpec | None = None
    allows_fixed_sets: bool = (
        True  # false if the study has several levels and the method no `level`
    )
    stream: str | None = None  # names the data's random stream, in place of the truth and n
    timeout: float | None = None  # seconds per replicate
    block_size: int | None = None
    resources: Resources = Resources()
    directory: Path | None = None  # the working directory of the functions; None for the caller's

    @property
    def functions(self) -> list[FunctionSpec]:
        specs = (self.truth, self.method, self.estimand, self.score, self.test_quantities)
        return [spec for spec in specs if spec]

    @cached_property
    def fit_key(self) -> str:
        """The hash of everything on which the method's return value depends."""
        keys = [spec and spec.key for spec in (self.truth, self.method, self.estimand)]
        levels = self.levels if self.method.takes_level else None
        return hash_values(ENGINE_VERSION, self.seed, self.n, self.stream, levels, keys)

    @cached_property
    def key(self) -> str:
        """The hash of everything on which the cell's rows depend."""
        keys = [spec and spec.key for spec in (self.score, self.test_quantities)]
        return hash_values(self.fit_key, sorted(self.levels), self.allows_fixed_sets, keys)

    @property
    def labels(self) -> dict[str, Any]:
        """The cell's row key, with its first level."""
        return {
            "truth": self.truth_label,
            "n": self.n,
            "method": self.method_label,
            "level": self.levels[0],
        }


@dataclass(frozen=True)
class Study:
    """The cells of a study, in the order of its results, and how to report them."""

    name: str
    cells: tuple[Cell, ...]
    title: str = ""
    finding: str = ""
    reports: tuple[FunctionSpec, ...] = ()
    tolerance: float | None = None
    # For each label, the name of the entry before its grid was expanded.
    truth_names: frozendict[str, str] = frozendict()
    method_names: frozendict[str, str] = frozendict()
    file: Path | None = None  # the YAML file that defines the study
    # With either of these, each cell's `replicates` is an upper bound until the study has run.
    stopping_rule: StoppingRule | None = None
    search: Search | None = None
    search_summary: SearchSummary | None = None  # set once the search has run

    @property
    def is_sequential(self) -> bool:
        """Whether verdicts decide when cells stop, and must therefore hold under stopping."""
        return bool(self.stopping_rule and self.stopping_rule.until_verdict)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return merge_fingerprints(spec for cell in self.cells for spec in cell.functions)


def merge_fingerprints(specs: Iterable[FunctionSpec]) -> Fingerprint:
    distinct = {spec.key: spec.fingerprint for spec in specs}
    return reduce(or_, distinct.values(), Fingerprint())


def select_distinct_cells(cells: Iterable[Cell]) -> list[Cell]:
    """Return one cell per key. Of two labels for the same settings, the longer serves both."""
    distinct: dict[str, Cell] = {}
    for cell in cells:
        if cell.key not in distinct or cell.replicates > distinct[cell.key].replicates:
            distinct[cell.key] = cell
    return list(distinct.values())


def format_labels(labels: dict[str, Any]) -> str:
    return ", ".join(f"{key} {value}" for key, value in labels.items())
