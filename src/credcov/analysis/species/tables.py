"""The results of `credcov.species` as tables, for a terminal or a notebook."""

from collections.abc import Hashable, Iterable

from credcov.report.tables import MISSING, Table, format_number
lazy from credcov.analysis.species.results import (
    Predictions,
    SpeciesAnalysis,
    SpeciesComparison,
    SpeciesEstimates,
)

_EXTRAPOLATION_NOTE = (
    "Beyond as many draws as the sample has, the estimate is an extrapolation. Its limits are "
    "wide, since they allow for every community that fits the sample."
)


def build_estimates_table(result: SpeciesEstimates) -> Table:
    caption = (
        f"{result.n:,} observations of {result.distinct:,} species, "
        f"{result.singletons:,} of them seen once.\n"
    )
    rows = [["sample coverage", *_format_coverage(result)], *_build_prediction_rows(result)]
    header = ["For any community", "estimate", _format_level(result.level)]
    return Table(caption, header, rows, _describe_extrapolation([result]))


def build_analysis_tables(result: SpeciesAnalysis, forensic: bool = False) -> list[Table]:
    interval = _format_level(result.level)
    parameter_rows = [
        ["type σ", format_number(result.sigma, 4), _format_limits(result.sigma_interval)],
        [
            "precision M",
            format_number(result.precision, 4),
            _format_limits(result.precision_interval),
        ],
    ]
    model_rows, plug_in_rows = map(_build_prediction_rows, (result.model, result.plug_in))
    rows = [[*row, other[1]] for row, other in zip(model_rows, plug_in_rows, strict=True)]
    if forensic:
        ratios = [format_number(p.likelihood_ratio, 4) for p in (result.model, result.plug_in)]
        rows.append(["likelihood ratio of a match on a new type", ratios[0], "", ratios[1]])
    parameter_header = ["Pitman-Yor model", "maximum likelihood", interval]
    return [
        build_estimates_table(result),
        Table("", parameter_header, parameter_rows, _describe_fit(result)),
        Table("", ["If the model holds", "posterior", interval, "plug-in"], rows),
    ]


def build_comparison_table(comparison: SpeciesComparison) -> Table:
    results = [(format_group(group), result) for group, result in comparison.items()]
    if comparison.pooled and len(comparison) > 1:
        results.append(("(pooled)", comparison.pooled))
    rows = []
    for name, result in results:
        cells = [name, *(f"{count:,}" for count in (result.n, result.distinct, result.singletons))]
        forecast_cells = [
            [f"{f.draws:,}", format_number(f.new_species), _format_limits((f.lower, f.upper))]
            for f in result.forecasts
        ]
        for forecast in forecast_cells or [[MISSING] * 3]:
            rows.append([*cells, *_format_coverage(result), *forecast])
    interval = _format_level(results[0][1].level)
    header = ["group", "n", "species", "seen once", "sample coverage", interval]
    notes = [_describe_extrapolation(comparison.values())]
    if comparison.empty_groups:
        names = ", ".join(map(format_group, comparison.empty_groups))
        notes.append(f"Groups without observations: {names}.")
    header += ["more draws", "new species", interval]
    return Table("", header, rows, " ".join(notes).strip())


def format_group(group: Hashable) -> str:
    return ", ".join(map(str, group)) if isinstance(group, tuple) else str(group)


def _build_prediction_rows(predictions: SpeciesEstimates | Predictions) -> list[list[str]]:
    probability = format_number(predictions.new_species_probability, 4)
    rows = [
        ["chance that the next draw is new", probability, _format_limits(predictions.unseen_share)]
    ]
    for forecast in predictions.forecasts:
        name = f"new species in {forecast.draws:,} more draws"
        limits = _format_limits((forecast.lower, forecast.upper))
        rows.append([name, format_number(forecast.new_species, 4), limits])
        probability = format_number(forecast.new_species_probability, 4)
        rows.append(["chance of a new one after those", probability, ""])
    return rows


def _describe_fit(result: SpeciesAnalysis) -> str:
    if result.fit_p_value is None:
        sentences = ["There are too few species to test the fit."]
    elif result.fit_p_value < 0.0001:
        sentences = ["Test of fit: p < 0.0001."]
    else:
        sentences = [f"Test of fit: p = {result.fit_p_value:.2g}."]
    if result.misfit:
        sentences.append("The model does not fit, so do not rely on its intervals or predictions.")
    if result.sigma == 0:
        sentences.append("The fit is at σ = 0, the Dirichlet process.")
    if result.singletons == 0:
        sentences.append(
            "There are no singletons, so every species may have been seen; the model, with "
            "infinitely many, cannot conclude that."
        )
    return " ".join(sentences)


def _describe_extrapolation(results: Iterable[SpeciesEstimates]) -> str:
    is_far = any(forecast.draws > result.n for result in results for forecast in result.forecasts)
    return _EXTRAPOLATION_NOTE if is_far else ""


def _format_coverage(result: SpeciesEstimates) -> list[str]:
    """Use enough decimals to tell the limits apart, also where the coverage is near 1."""
    lower, upper = result.sample_coverage_interval
    decimals = next(d for d in range(3, 17) if upper - lower >= 10 ** (1 - d) or d == 16)
    return [
        f"{result.sample_coverage:.{decimals}f}",
        f"{lower:.{decimals}f} to {upper:.{decimals}f}",
    ]


def _format_level(level: float) -> str:
    return f"{100 * level:g}% interval"


def _format_limits(limits: Iterable[float]) -> str:
    return " to ".join(map(format_number, limits))
