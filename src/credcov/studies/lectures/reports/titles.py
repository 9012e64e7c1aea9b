"""Descriptions of truths and methods by their settings, which figures show in place of labels."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from credcov.report import style

type Settings = Mapping[str, Any]


def _describe_clusters(settings: Settings) -> str:
    means = ", ".join(f"{mean:g}".replace("-", "−") for mean in settings["means"])
    noun = "mean" if len(settings["means"]) == 1 else "means"
    return f"{noun} {means}" + ("" if settings["sd"] == 1 else f", sd {settings['sd']:g}")


def _describe_coin(settings: Settings) -> str:
    terms = {
        "{numerator}/{denominator}": settings["numerator"],
        "{root_two:g}·√2": settings["root_two"],
    }
    bias = " + ".join(term for term, coefficient in terms.items() if coefficient)
    return "p = " + (bias.format_map(settings) or "0")


def _describe_endpoint_prior(settings: Settings) -> str:
    bins = settings["bins"]
    return "uniform model" if bins == 1 else f"histogram of {bins or 'about ∛n'} bins"


def _describe_normal_enlargement(settings: Settings) -> str:
    divisor = {0: "", 0.5: "/√n"}.get(settings["decay"], f"/n^{settings['decay']:g}")
    return f"normal mean, radius r = {settings['radius']:g}{divisor}"


def _describe_support(settings: Settings) -> str:
    formulas = {"uniform": "1", "sloped": "0.5 + x", "beta22": "6x(1 − x)"}
    return f"density {formulas[settings['shape']]} on [0, 1]"


_FORMATTERS: dict[str, Callable[[Settings], str]] = {
    "normal_clusters": _describe_clusters,
    "coin_tosses": _describe_coin,
    "endpoint_bound": _describe_endpoint_prior,
    "contiguity_normal": _describe_normal_enlargement,
    "unit_support": _describe_support,
    "normal_sample": "normal data of sd {sd:g}".format_map,
    "bernoulli_sample": "Bernoulli({probability:g}) data".format_map,
    "gaussian_sequence": "smoothness {smoothness:g}, amplitude {amplitude:g}".format_map,
    "planted_bisection": "p = {p:.2g}, q = {q:.2g}".format_map,
    "noisy_line": "line of slope {slope:g}".format_map,
    "noisy_sine": "sine of period {period:g}".format_map,
    "symmetric_mixture": "errors ±{shift:g} + N(0, 1)".format_map,
    "beta_sample": "Beta({a:g}, {b:g}) data".format_map,
    "heavy_tail_logs": "true exponent {exponent:g}".format_map,
    "binary_chain": "chain A → B → C, copying {first:g} and {second:g}".format_map,
    "binary_collider": "collider A → B ← C, effect {effect:g}".format_map,
    "conjugate_normal": "model sd {sd:g}".format_map,
    "conjugate_beta": "Beta({a:g}, {b:g}) prior".format_map,
    "enlarged_balls": "prior smoothness γ = {gamma:g}".format_map,
    "contiguity_sequence": "sequence, prior γ = {gamma:g}, r = {multiple:g} × rate".format_map,
    "eiv_naive": "least squares".format_map,
    "eiv_line": "posterior, concentration {concentration:g}".format_map,
    "freedman_decoy": "prior weights with {weights} decay".format_map,
    "dirichlet_cdf": "prior precision {precision:g}".format_map,
}


def describe_entries(entries: Mapping[str, Any]) -> dict[str, str]:
    """Return an escaped title for each label in `entries`, the truths or methods of a study.

    The label is the title of a user's function, and is appended to a title that is not unique.
    """
    titles = {
        label: _FORMATTERS[entry.kind](entry.settings) if entry.kind in _FORMATTERS else label
        for label, entry in entries.items()
    }
    counts = Counter(titles.values())
    return {
        label: style.escape_label(title if counts[title] == 1 else f"{title}: {label}")
        for label, title in titles.items()
    }
