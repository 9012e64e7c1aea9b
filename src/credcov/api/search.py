"""Searching one truth and method, in memory, for the lowest coverage or a target coverage."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

lazy import pandas as pd
lazy from matplotlib.figure import Figure

from credcov.api.simulation import simulate
from credcov.config.schema import DEFAULT_SEARCH_BUDGET
from credcov.core.errors import InputError
from credcov.report.result import StudyResult
from credcov.simulation.functions import get_function_name
lazy from credcov.report.search import describe_search


@dataclass(frozen=True, repr=False)
class _SearchResult:
    coverage: float
    coverage_lower: float
    coverage_upper: float
    message: str
    study: StudyResult

    @property
    def points(self) -> pd.DataFrame:
        """The settings, replicates and coverage of every point that was evaluated."""
        return self.study.search_points.drop(columns="search")

    def plot(self) -> Figure:
        """Draw the coverage that the search saw, and its answer."""
        return self.study.plot("search")

    def __repr__(self) -> str:
        assert self.study.settings.search_summary
        return textwrap.fill(" ".join(describe_search(self.study.settings.search_summary)), 100)

    def _repr_html_(self) -> str:
        return self.study._repr_html_()


@dataclass(frozen=True, repr=False)
class WorstCaseResult(_SearchResult):
    """What `find_worst_case` returns. `plot()` draws the coverage surface.

    Attributes
    ----------
    settings : dict
        The point of lowest coverage that the search found, by the names in `over`.
    coverage, coverage_lower, coverage_upper : float
        The coverage there on fresh replicates, with 95% limits. The worst case is at most this
        coverage; a search gives no lower bound on it.
    message : str
        The answer in a sentence.
    points : pandas.DataFrame
        Every point that was evaluated.
    study : StudyResult
        The fresh replicates, with every measure. Its `save` writes the search's files and page.
    """

    settings: dict[str, float]


@dataclass(frozen=True, repr=False)
class CoverageSolution(_SearchResult):
    """What `solve_coverage` returns. `plot()` draws coverage against the setting.

    Attributes
    ----------
    status : {"solved", "inconclusive", "out of reach", "exceeded", "not monotone"}
        With "inconclusive", the solution may lie outside the range. With "out of reach" or
        "exceeded", coverage is below or above the target on the whole range.
    value, lower, upper : float
        The solution, with 95% limits that assume monotone coverage. On a range of integers, it
        is the first that reaches the target. A limit beyond the range is infinite. All three are
        NaN unless `status` is "solved" or "inconclusive".
    coverage, coverage_lower, coverage_upper : float
        The coverage at `value` on fresh replicates, with 95% limits. Without a `value`, it is
        at the point that `message` names.
    message : str
        The answer in a few sentences.
    points : pandas.DataFrame
        Every point that was evaluated.
    study : StudyResult
        The fresh replicates, with every measure. Its `save` writes the search's files and page.
    """

    status: str
    value: float
    lower: float
    upper: float


def find_worst_case(
    truth: Any,
    method: Any,
    *,
    n: int | None = None,
    over: Mapping[str, Any],
    budget: int,
    level: float = 0.95,
    seed: int = 2023,
    parameter: str | None = None,
    set: str | None = None,
    **keys: Any,
) -> WorstCaseResult:
    """Search a box of settings for the lowest coverage, and confirm it on fresh replicates.

    A search bounds the worst case from one side only: coverage may be lower at settings that it
    did not try, above all in the narrow dips that discrete data give.

    Parameters
    ----------
    truth, method : callable or dict
        An entry as `simulate` takes it, without a `grid`.
    n : int
        The sample size. Omit it only if `over` has a range for it.
    over : mapping of str to range
        Up to 10 settings of the truth or the method, or `n`. A range is ``(low, high)``, or a dict
        with "from" and "to", and optionally a step "by" and ``"scale": "log"``.
    budget : int
        The most replicates to use, at least 2,000. A fifth of them confirm the result.
    level : float, default 0.95
        The nominal level.
    seed : int, default 2023
        The root of every random stream.
    parameter, set : str, optional
        The parameter to cover and the set to cover it with, if there are several.
    **keys
        Other arguments of `simulate`, such as `cores`, `estimand` or `timeout`.

    Returns
    -------
    WorstCaseResult
        It has `settings`, `coverage`, `coverage_lower`, `coverage_upper` and `plot()`.

    Examples
    --------
    >>> from credcov import Interval
    >>> def draw_normal(rng, n, mean):
    ...     return rng.normal(mean, 1, n), mean
    >>> def fit_normal_prior(data):  # the 95% credible interval under a N(0, 1) prior
    ...     precision = len(data) + 1
    ...     centre, half_width = data.sum() / precision, 1.96 / precision**0.5
    ...     return Interval(centre - half_width, centre + half_width)
    >>> worst = find_worst_case(
    ...     draw_normal, fit_normal_prior, n=4, over={"mean": (-2, 4)}, budget=5000
    ... )
    >>> round(worst.settings["mean"]), round(worst.coverage, 1)
    (4, 0.6)
    """
    search = {"over": over, "budget": budget, "parameter": parameter, "set": set}
    outcome, common = _run_search(truth, method, search, n, level, seed, keys)
    names = common["study"].settings.search.ranges
    settings = {name: outcome[column] for name, column in zip(over, names, strict=True)}
    return WorstCaseResult(**common, settings=settings)


def solve_coverage(
    truth: Any,
    method: Any,
    *,
    target: float,
    over: Mapping[str, Any],
    n: int | None = None,
    level: float = 0.95,
    seed: int = 2023,
    budget: int = DEFAULT_SEARCH_BUDGET,
    parameter: str | None = None,
    set: str | None = None,
    **keys: Any,
) -> CoverageSolution:
    """Find the sample size, nominal level or setting at which coverage reaches `target`.

    Parameters
    ----------
    truth, method : callable or dict
        An entry as `simulate` takes it, without a `grid`.
    target : float
        The coverage to reach.
    over : mapping of str to range
        One range, of `n`, `level`, or a setting of the method or the truth. It is ``(low, high)``,
        or a dict with "from" and "to", and optionally a step "by" and ``"scale": "log"``.
    n : int, optional
        The sample size, unless it is searched.
    level : float, default 0.95
        The nominal level; ignored if it is searched.
    seed : int, default 2023
        The root of every random stream.
    budget : int, default 100,000
        The most replicates to use. Four times as many about halve the width of the limits.
    parameter, set : str, optional
        The parameter to cover and the set to cover it with, if there are several.
    **keys
        Other arguments of `simulate`, such as `cores`, `estimand` or `timeout`.

    Returns
    -------
    CoverageSolution
        It has `value`, `lower` and `upper`, and the `coverage` confirmed on fresh replicates.
        Its `status` and `message` say if the target is out of reach or coverage is not monotone.

    Examples
    --------
    >>> from credcov import Interval
    >>> def draw_normal(rng, n):
    ...     return rng.normal(0, 1, n), 0.0
    >>> def fit_interval(data, multiplier):
    ...     half_width = multiplier / len(data) ** 0.5
    ...     return Interval(data.mean() - half_width, data.mean() + half_width)
    >>> solution = solve_coverage(
    ...     draw_normal, fit_interval, n=5, target=0.95, over={"multiplier": (1, 4)}, budget=20_000
    ... )
    >>> solution.status, solution.lower < 1.96 < solution.upper
    ('solved', True)
    """
    if target is None:
        raise InputError("target must be in (0, 1); got None")
    search = {"over": over, "target": target, "budget": budget, "parameter": parameter, "set": set}
    outcome, common = _run_search(truth, method, search, n, level, seed, keys)
    return CoverageSolution(
        **common, **{k: outcome[k] for k in ("status", "value", "lower", "upper")}
    )


def _run_search(
    truth: Any,
    method: Any,
    search: dict[str, Any],
    n: int | None,
    level: float,
    seed: int,
    keys: dict[str, Any],
) -> tuple[dict[Any, Any], dict[str, Any]]:
    """Return the search's row of search.csv, and the fields that both results have."""
    for name, entry in (("truth", truth), ("method", method)):
        if isinstance(entry, Mapping) and "grid" in entry:
            raise InputError(f"{name} has a grid; for several searches, give `search` to simulate")
    for name, value in (("n", n), ("level", level)):
        if not (value is None or isinstance(value, Real)):
            raise InputError(
                f"{name} must be one number; got {value!r:.80}. "
                "For several searches, give `search` to simulate"
            )
    is_level_searched = isinstance(search["over"], Mapping) and "level" in search["over"]
    study = simulate(
        {_get_label(truth): truth},
        {_get_label(method): method},
        n=n,
        level=None if is_level_searched else level,
        seed=seed,
        search=search,
        **keys,
    )
    [outcome] = study.search.to_dict("records")
    names = ("coverage", "coverage_lower", "coverage_upper", "message")
    return outcome, {name: outcome[name] for name in names} | {"study": study}


def _get_label(entry: Any) -> str:
    if isinstance(entry, Mapping):
        entry = entry.get("kind") or entry.get("function")
    return get_function_name(entry) if callable(entry) else str(entry).rpartition(":")[2]
