"""Running a study in memory."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from credcov.config.builder import StudyBuilder
from credcov.config.location import ConfigPath
from credcov.config.resolver import Resolver
from credcov.config.schema import RunKeys, StudyKeys, check_study_name
from credcov.core.environment import parse_core_count
from credcov.core.errors import InputError, MismatchError
from credcov.execution.inline import compute_inline
from credcov.execution.progress import Progress, print_message
from credcov.execution.tasks import compute_rounds
from credcov.report.closing import describe_problems
from credcov.report.result import StudyResult
from credcov.simulation.notes import build_notes
from credcov.simulation.rows import StudyRows
from credcov.simulation.store import BlockStore
from credcov.simulation.study import Study, format_labels
from credcov.storage.modules import ImportScope, enter_directory
from credcov.studies.registry import load_built_in_kinds
lazy from credcov.execution.pool import WorkerPool


def simulate(
    truths: Mapping[str, Any],
    methods: Mapping[str, Any],
    *,
    n: int | Sequence[int] | None = None,
    replicates: int | Mapping[str, Any] | None = None,
    level: float | Sequence[float] | None = None,
    seed: int = 2023,
    cores: int | None = 1,
    name: str = "study",
    device: str = "cpu",
    **keys: Any,
) -> StudyResult:
    """Run a study in memory. It gives the rows that the same study gives from a file.

    Parameters
    ----------
    truths, methods : mapping of str to callable or dict
        Entries by label. A truth is ``(rng, n)`` and returns ``(data, true_value)``; a method is
        ``(data)``, with `level` and `rng` if it declares them, and returns a set such as an
        `Interval`. A dict has the keys of an entry in a study file, with a callable as `function`.
    n : int or sequence of int
        The sample sizes. Omit them only if `search` ranges over `n`.
    replicates : int or dict
        The number of replicates in each cell, or a rule such as ``{"mcse": 0.002}`` or
        ``{"until": "verdict", "max": 100_000}``. Omit it if the study has a `search`.
    level : float or sequence of float, default 0.95
        The nominal levels.
    seed : int, default 2023
        The root of every random stream.
    cores : int or None, default 1
        The number of worker processes; None for one per core. With 1 and no `timeout`, the study
        runs in the caller's process.
    name : str, default "study"
        The name of its directories under `StudyResult.save`.
    device : {"cpu", "gpu"}, default "cpu"
        Whether methods use their GPU variants.
    **keys
        Any other key of a study, such as `timeout`, `tolerance`, `estimand`, `score`,
        `test_quantities`, `search`, `report` or `title`.

    Returns
    -------
    StudyResult
        Failures and warnings are counted in it, and described on standard error.

    Raises
    ------
    InputError
        If an argument is wrong, or a method's names or shapes never match the true value.

    Examples
    --------
    >>> from credcov import Interval
    >>> def draw_normal(rng, n):
    ...     return rng.normal(size=n), 0.0
    >>> def fit_range(data):
    ...     return Interval(data.min(), data.max())
    >>> result = simulate({"normal": draw_normal}, {"range": fit_range}, n=3, replicates=10_000)
    >>> round(result.summary["coverage"].item(), 1)  # 1 - 2 / 2**3
    0.8
    """
    content = {
        "truths": truths,
        "methods": methods,
        "n": n,
        "replicates": replicates,
        "level": level,
    }
    content = {key: value for key, value in content.items() if value is not None}
    study = build_study(name, content | keys, {"seed": seed, "device": device})
    store = BlockStore()
    result = StudyResult(compute_study(study, store, parse_core_count(cores)), store)
    _report_problems(result, store)
    return result


def build_study(name: str, content: dict[str, Any], settings: dict[str, Any]) -> Study:
    location = ConfigPath("")
    check_study_name(name, location.join("name"))
    ImportScope.clear_all()  # so that a function named as "file.py:name" is read anew
    with enter_directory(None):
        resolver = Resolver(load_built_in_kinds(), Path.cwd(), None)
        keys, run_keys = StudyKeys.parse(content, location), RunKeys.parse(settings, location)
        return StudyBuilder(keys, run_keys, resolver, location).build(name)


def compute_study(study: Study, store: BlockStore, core_count: int) -> Study:
    """Compute every round of `study` into `store`, and return the study as it finally ran."""
    progress = Progress(study)
    if core_count == 1 and not any(cell.timeout for cell in study.cells):
        return compute_rounds(study, store, lambda tasks: compute_inline(tasks, store, progress))
    with WorkerPool(core_count, store, progress) as pool:
        return compute_rounds(study, store, pool.compute)


def _report_problems(result: StudyResult, store: BlockStore) -> None:
    rows = StudyRows(result.settings, store)
    if not (
        rows.output_types
        or rows.study.stopping_rule
        or any(h.failures or h.has_warnings or h.traits for h in rows.headers)
    ):
        return  # without computing the summary, which imports pandas
    summary = result._study_summary
    problems: list[Any] = summary.problems.to_dict("records")
    for problem in problems:
        is_mismatch = problem["message"].startswith(f"{MismatchError.__name__}: ")
        if is_mismatch and problem["count"] == problem["replicates"]:
            labels = format_labels({key: problem[key] for key in ("truth", "n", "method")})
            raise InputError(f"{labels}: {problem['message'].partition(': ')[2]}")
    notes = [f"{result.name}: {note}" for note in build_notes(rows, summary)]
    if lines := [*notes, *describe_problems(result.settings, problems)]:
        print_message("\n".join(lines))
