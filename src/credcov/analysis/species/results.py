"""The results of `credcov.species`."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from credcov.core.sets import Interval
from credcov.pitman_yor.species.frequencies import Frequencies
from credcov.pitman_yor.species.posterior import Posterior
lazy from credcov.analysis.species import plots, tables


class IndexableInterval(Interval):
    """An `Interval` that unpacks and compares as (lower, upper)."""

    def __getitem__(self, index: int) -> float:
        return (self.lower, self.upper)[index]

    def __iter__(self) -> Iterator[float]:
        return iter((self.lower, self.upper))

    def __len__(self) -> int:
        return 2

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IndexableInterval | tuple) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))


@dataclass(frozen=True)
class Forecast:
    """The new species among `draws` more draws, and the chance that the draw after them is new."""

    draws: int
    new_species: float
    lower: int
    upper: int
    new_species_probability: float


@dataclass(frozen=True)
class Predictions:
    """The Pitman-Yor model's values of the attributes of `SpeciesAnalysis` with these names."""

    new_species_probability: float
    unseen_share: IndexableInterval
    likelihood_ratio: float
    forecasts: tuple[Forecast, ...]


@dataclass(frozen=True)
class SpeciesEstimates:
    """The estimates for one sample that assume no model of the community.

    Attributes
    ----------
    n, distinct, singletons : int
        The numbers of observations, of species, and of species seen once.
    level : float
        The nominal level of each interval.
    sample_coverage : float
        The share of the community's individuals whose species is in the sample.
    sample_coverage_interval : Interval
        Its limits.
    new_species_probability : float
        The chance that the next draw is of a new species, which is 1 − `sample_coverage`.
    unseen_share : Interval
        Its limits.
    forecasts : tuple of Forecast
        For each number of `draws`, the estimate `new_species`, its `lower` and `upper` limits,
        and the `new_species_probability` after those draws.
    """

    n: int
    distinct: int
    singletons: int
    level: float
    sample_coverage: float
    sample_coverage_interval: IndexableInterval
    new_species_probability: float
    unseen_share: IndexableInterval
    forecasts: tuple[Forecast, ...]
    sample: Frequencies = field(repr=False, compare=False)

    def __str__(self) -> str:
        return tables.build_estimates_table(self).to_text().rstrip()

    def _repr_html_(self) -> str:
        return tables.build_estimates_table(self)._repr_html_()

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes by name, as `credcov species --json` prints them.

        Returns
        -------
        dict
            Plain numbers, lists and dicts. An interval is [lower, upper].

        Examples
        --------
        >>> import credcov
        >>> credcov.species(counts=[5, 2, 1]).to_dict()["sample_coverage"]
        0.875
        """
        return _convert_to_json(self)


@dataclass(frozen=True)
class SpeciesAnalysis(SpeciesEstimates):
    """The attributes of `SpeciesEstimates`, and the Pitman-Yor model with a test of its fit.

    Attributes
    ----------
    sigma, precision, log_likelihood : float
        The maximum-likelihood fit.
    sigma_interval, precision_interval : Interval
        Equal-tailed posterior intervals.
    expected_singletons : float
        n times the fit's chance of a new species.
    fit_p_value : float or None
        The p-value of the test of fit, or None if there are too few species for it.
    misfit : bool
        Whether `fit_p_value` is below 0.01.
    likelihood_ratio : float
        The model's weight of a forensic match on a type that is not in the sample.
    model, plug_in : Predictions
        The model's predictions, averaged over the posterior and at (σ, M) = `plug_in_at`.
    posterior : Posterior
        The nodes `sigma` and `precision` with their `weights`, and `mean(values)`.
    """

    sigma: float
    precision: float
    log_likelihood: float
    sigma_interval: IndexableInterval
    precision_interval: IndexableInterval
    expected_singletons: float
    fit_p_value: float | None
    misfit: bool
    likelihood_ratio: float
    model: Predictions
    plug_in_at: tuple[float, float]
    plug_in: Predictions
    posterior: Posterior = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return "".join(table._repr_html_() for table in tables.build_analysis_tables(self))

    def to_text(self, forensic: bool = False) -> str:
        """Return the tables that `credcov species` prints.

        Parameters
        ----------
        forensic : bool, default False
            Whether to include `likelihood_ratio`.

        Returns
        -------
        str
            Aligned columns, for a terminal.

        Examples
        --------
        >>> import credcov
        >>> credcov.species(counts=[5, 2, 1]).to_text().splitlines()[0]
        '8 observations of 3 species, 1 of them seen once.'
        """
        return "\n".join(t.to_text() for t in tables.build_analysis_tables(self, forensic)).rstrip()

    def plot(self, ax: Axes | Sequence[Axes] | None = None) -> Figure:
        """Draw the accumulation curve with its forecast, and the observed and fitted frequencies.

        Parameters
        ----------
        ax : Axes or pair of Axes, optional
            One for the accumulation curve alone, or one for each panel, under the caller's
            Matplotlib settings. By default, a new figure in credcov's style.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the axes.

        Examples
        --------
        >>> import credcov
        >>> len(credcov.species(counts=[5, 2, 1]).plot().axes)
        2
        """
        return plots.plot_analysis(self, ax)


@dataclass(frozen=True)
class SpeciesComparison(Mapping[Hashable, SpeciesEstimates]):
    """A mapping from each group to its `SpeciesEstimates`, in order of first appearance.

    Attributes
    ----------
    pooled : SpeciesEstimates or None
        All groups as one sample, or None if the data do not match species across groups.
    empty_groups : tuple
        The groups without observations, which the mapping leaves out.
    """

    groups: dict[Hashable, SpeciesEstimates]
    pooled: SpeciesEstimates | None
    empty_groups: tuple[Hashable, ...]

    def __getitem__(self, group: Hashable) -> SpeciesEstimates:
        return self.groups[group]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.groups)

    def __len__(self) -> int:
        return len(self.groups)

    def __str__(self) -> str:
        return tables.build_comparison_table(self).to_text().rstrip()

    def _repr_html_(self) -> str:
        return tables.build_comparison_table(self)._repr_html_()

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes by name, as `credcov species --by … --json` prints them.

        Returns
        -------
        dict
            `groups` is a list, and each entry has its name under `group`.

        Examples
        --------
        >>> import credcov
        >>> credcov.species(labels=[*"aab"], by=[1, 2, 2]).to_dict()["groups"][1]["n"]
        2
        """
        return {
            "groups": [{"group": name} | result.to_dict() for name, result in self.items()],
            "pooled": _convert_to_json(self.pooled),
            "empty_groups": list(self.empty_groups),
        }

    def plot(self, ax: Axes | None = None) -> Figure:
        """Draw the accumulation curves of all groups, with their forecasts, on one pair of axes.

        Parameters
        ----------
        ax : Axes, optional
            The axes to draw on, under the caller's Matplotlib settings. By default, those of a new
            figure in credcov's style.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the axes.

        Examples
        --------
        >>> import credcov
        >>> credcov.species(labels=[*"aab"], by=[1, 2, 2]).plot().axes[0].get_ylabel()
        'species'
        """
        return plots.plot_comparison(self, ax)


def _convert_to_json(value: Any) -> Any:
    if is_dataclass(value):
        return {f.name: _convert_to_json(getattr(value, f.name)) for f in fields(value) if f.repr}
    if isinstance(value, tuple | IndexableInterval):
        return list(map(_convert_to_json, value))
    return value
