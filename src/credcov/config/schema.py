"""The keys, types and ranges of a configuration file."""

import math
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from credcov.config.location import ConfigPath
from credcov.storage.files import escape_file_name

MAX_N = 10**12
MAX_REPLICATES = 10**8  # in a cell
_MAX_NAME_BYTES = 200
MAX_CELLS = 10**4  # in a study
MAX_STUDY_REPLICATES = 10**9
MAX_SEARCHES = 100  # in a study; each evaluates up to a few hundred cells
DEFAULT_SEARCH_BUDGET = 100_000


def convert_whole_floats(value: Any) -> Any:
    """Return `value` with every 2.0 in it turned into 2."""
    match value:
        case np.number():
            return convert_whole_floats(value.item())
        case float() if value.is_integer():
            return int(value)
        case list() | tuple():
            return [convert_whole_floats(item) for item in value]
        case dict():
            return {key: convert_whole_floats(item) for key, item in value.items()}
    return value


def _convert_to_list(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    items = value if isinstance(value, list | tuple | range) else [value]
    return [item.item() if isinstance(item, np.generic) else item for item in items]


def _expand_range(value: Any) -> Any:
    """Return {from: 0.1, to: 0.3, by: 0.1} as [0.1, 0.2, 0.3], in exact decimal steps."""
    if not isinstance(value, dict) or not value.keys() & {"from", "to"}:
        return value
    span = {"by": 1} | value
    if span.keys() != {"from", "to", "by"} or not all(
        type(number) in (int, float) and math.isfinite(number) for number in span.values()
    ):
        raise ValueError("a range should give numbers as `from`, `to` and, unless it is 1, `by`")
    first, last, step = (Fraction(str(span[key])) for key in ("from", "to", "by"))
    if step <= 0 or not 0 <= (last - first) / step < MAX_CELLS:
        raise ValueError(f"a range should rise, and hold at most {MAX_CELLS:,} values")
    number = type(span["from"] + span["by"])
    return [number(first + index * step) for index in range((last - first) // step + 1)]


def _check_distinct(values: list[Any]) -> list[Any]:
    if len(set(map(repr, convert_whole_floats(values)))) < len(values):
        raise ValueError("should list each value once")
    return values


def _convert_number_to_text(label: Any) -> Any:
    return str(label) if isinstance(label, int | float) else label


def _split_commas(names: Any) -> Any:
    return [name.strip() for name in names.split(",")] if isinstance(names, str) else names


type Count = Annotated[int, Field(ge=1), BeforeValidator(convert_whole_floats)]
type Size = Annotated[int, Field(ge=1, le=MAX_N), BeforeValidator(convert_whole_floats)]
type Replicates = Annotated[
    int, Field(ge=1, le=MAX_REPLICATES), BeforeValidator(convert_whole_floats)
]
type Label = Annotated[
    str, Field(min_length=1, max_length=200), BeforeValidator(_convert_number_to_text)
]
type Several[T] = Annotated[
    list[T],
    Field(min_length=1),
    BeforeValidator(lambda value: _convert_to_list(_expand_range(value))),
    AfterValidator(_check_distinct),
]
type Seconds = Annotated[float, Field(gt=0, le=10**8)]
type Section = dict[Any, Any]


def _convert_grid(grid: Any) -> Any:
    """Return a list of grids, since `grid` may be one or a list of scenarios."""
    return [grid] if isinstance(grid, dict) else grid


def check_study_name(name: str, location: ConfigPath) -> None:
    if name.casefold() == "report.html" or len(escape_file_name(name).encode()) > _MAX_NAME_BYTES:
        raise location.create_error("this cannot be the name of a directory in results/")


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)

    @classmethod
    def parse(cls, content: Any, location: ConfigPath) -> Self:
        if callable(content) and "function" in cls.model_fields:
            content = {"function": content}
        if isinstance(content, str) and "function" in cls.model_fields:
            key = "function" if ":" in content else "kind"
            raise location.create_error(f"write {{{key}: {content!r:.80}}}, with any settings")
        if not isinstance(content, dict):
            raise location.create_error(f"should hold keys and values, but is {content!r:.80}")
        for key in content:
            is_open = cls.model_config["extra"] == "allow" and isinstance(key, str)
            if key not in cls.model_fields and not is_open:
                if cls is StudyKeys and location.source and key in RunKeys.model_fields:
                    raise location.join(key).create_error("move this to the top level of the file")
                raise location.create_unknown_error("key", key, cls.model_fields)
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            raise location.create_validation_error(error) from None


class FunctionKeys(Model):
    """A built-in kind or a function. Any other key is a setting, passed to it by name."""

    model_config = ConfigDict(extra="allow")
    kind: str | None = Field(None, description="A built-in function; `credcov list` shows them.")
    function: Any = Field(None, description='"file.py:name" or "package.module:name".')
    depends_on: Annotated[list[str], BeforeValidator(_convert_to_list)] = Field(
        [], description="Files that the function reads in a way that credcov cannot observe."
    )


class TruthKeys(FunctionKeys):
    """A data-generating mechanism: `(rng, n, ...)` returns `(data, true_value)`."""

    grid: Annotated[
        list[dict[str, Several[Any]]], Field(min_length=1), BeforeValidator(_convert_grid)
    ] = Field([{}], description="Settings to cross, or a list of such scenarios.")


class ResourceKeys(Model):
    """What each job of a method requests."""

    mem_mb: Count | None = Field(None, description="Memory of a cluster job, in MB.")
    runtime: Count | None = Field(None, description="Time limit of a cluster job, in minutes.")
    timeout: Seconds | None = Field(None, description="Seconds after which a replicate is stopped.")


class MethodKeys(TruthKeys):
    """A method: `(data, ...)` returns a set, a number or a dict of them."""

    truths: Several[Label] | None = Field(None, description="Restrict the method to these truths.")
    n: Several[Size] | None = Field(None, description="Restrict the method to these sample sizes.")
    replicates: Replicates | None = Field(None, description="Use only the first so many.")
    block_size: Count | None = Field(None, description="Replicates per job.")
    resources: Section = Field({}, description="`mem_mb`, `runtime` and `timeout`.")


class StoppingKeys(Model):
    """A rule that chooses each cell's number of replicates."""

    mcse: Annotated[float, Field(gt=0, lt=0.5)] | None = Field(
        None, description="The Monte Carlo error that each coverage must reach."
    )
    until: Literal["verdict"] | None = Field(
        None, description="Run until no verdict of the cell is inconclusive."
    )
    max: Replicates = Field(100_000, description="The most replicates in a cell.")


class FixedCountKeys(Model):
    """A study's `replicates`, where that is a number."""

    replicates: Replicates


class SearchKeys(Model):
    """A search for the lowest coverage or, with a `target`, for that coverage."""

    over: dict[str, Any] = Field(
        min_length=1,
        description="Ranges by name, as [low, high] or with `from`, `to`, `by` and `scale`.",
    )
    target: Annotated[float, Field(gt=0, lt=1)] | None = Field(
        None, description="The coverage to solve for."
    )
    budget: Replicates = Field(
        DEFAULT_SEARCH_BUDGET, description="The most replicates in each search."
    )
    parameter: str | None = Field(None, description="The parameter to cover, if there are several.")
    set: str | None = Field(None, description="The set to cover with, if there are several.")


class StudyKeys(Model):
    """A study crosses truths, sample sizes, methods and levels."""

    title: str = Field("", description="The heading on the page.")
    finding: str = Field("", description="A sentence under the heading.")
    truths: dict[Label, Any] = Field(min_length=1, description="Entries by label.")
    methods: dict[Label, Any] = Field(min_length=1, description="Entries by label.")
    estimand: Any = Field(None, description="Its value goes to functions that declare `estimand`.")
    score: Any = Field(None, description="Computes further outputs from the true value.")
    test_quantities: Any = Field(None, description="Functions of parameters and data to rank.")
    report: Annotated[list[Any], BeforeValidator(_convert_to_list)] = Field(
        [], description="Functions that make further tables and figures."
    )
    n: Several[Size] | None = Field(None, description="Sample sizes, unless they are searched.")
    replicates: Any = Field(None, description="Replicates per cell, or a rule that chooses them.")
    search: Section | None = Field(None, description="A search, in place of `replicates`.")
    level: Several[Annotated[float, Field(gt=0, lt=1)]] = Field(
        [0.95], description="Nominal levels."
    )
    tolerance: Annotated[float, Field(gt=0, lt=1)] | None = Field(
        None, description="How far from the level a coverage is consistent with it."
    )
    timeout: Seconds | None = Field(None, description="Seconds after which a replicate is stopped.")


class RunKeys(Model):
    """The keys that `--config` may set as well."""

    seed: Annotated[int, Field(ge=0), BeforeValidator(convert_whole_floats)] = Field(
        2023, description="The root of every random stream."
    )
    output: Annotated[str, BeforeValidator(_convert_number_to_text)] = Field(
        ".", description="The root of results/, figures/ and the cache."
    )
    only: Annotated[Several[Label], BeforeValidator(_split_commas)] | None = Field(
        None, description="The studies to run."
    )
    device: Literal["cpu", "gpu"] = Field("cpu", description="Whether to use GPU variants.")
    job_seconds: Annotated[float, Field(gt=0, le=10**6)] | None = Field(
        None, description="The length of a Snakemake job to aim for."
    )


class OverrideKeys(RunKeys):
    """The keys of `--config`."""

    file: str | None = None
    retry_failed: bool = Field(False, strict=False)  # Snakemake passes `true` on as text


class FileKeys(RunKeys):
    """A credcov study file."""

    include: Annotated[list[str], BeforeValidator(_convert_to_list)] = Field(
        [], description="Files, relative to this one, whose studies are added."
    )
    studies: dict[Label, Any] = Field({}, description="Studies by name.")
