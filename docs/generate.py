"""Write the gallery and the API reference: `python docs/generate.py`."""

import annotationlib
import importlib
import inspect
import textwrap
from functools import cached_property
from pathlib import Path

import docstring_parser

import credcov
from credcov.config.yaml_file import read_yaml

ROOT = Path(__file__).parents[1]
GALLERY_HEADINGS = {
    "config": "The headline studies of Franssen (2023)",
    "thesis": "Pitman-Yor intervals and bands",
    "species": "Species, and the type and precision of a Pitman-Yor process",
    "networks": "Networks and regression",
    "lectures": "The claims of Kleijn (2018)",
    "search": "Searches for the worst case and for a repair",
    "extended": "Longer runs, outside the default",
}
MAIN_FIGURES = {
    "ebdnn_coverage": "radius_and_error",
    "py_worst_case": "search",
    "least_enlargement": "solutions",
}
STYLE_FUNCTIONS = ("panels", "series", "legend_below")
RESULT_TYPES = {
    "credcov.analysis.interval": ["PosteriorInterval"],
    "credcov.analysis.regression.result": ["RegressionResult"],
    "credcov.analysis.species.results": [
        "SpeciesEstimates",
        "SpeciesAnalysis",
        "SpeciesComparison",
    ],
    "credcov.analysis.summarise_result": ["SummariseResult"],
    "credcov.api.search": ["WorstCaseResult", "CoverageSolution"],
}
API_INTRODUCTION = """\
# Python API

This page is generated from the docstrings. Every name is an attribute of `credcov`, except the
types of results at the end. The mathematics takes arrays and can be imported too:
`credcov.pitman_yor` ([methods](../findings/pitman-yor.md)),
`credcov.ebdnn` ([methods](../findings/ebdnn.md)) and `credcov.models`
([models](../findings/lectures.md))."""


def build_gallery():
    yield "# Gallery"
    yield "Every study, with its main figure. Each name links to the study's tables."
    for file, heading in GALLERY_HEADINGS.items():
        yield f"## {heading}"
        yield f"Settings: [config/{file}.yaml](../../config/{file}.yaml)."
        for name, study in read_yaml(ROOT / "config" / f"{file}.yaml")["studies"].items():
            yield f"### {study['title']}"
            yield f"[`{name}`](../../results/{name}): {study['finding']}"
            yield f"![{study['title']}](../../figures/{name}/{MAIN_FIGURES.get(name, name)}.png)"


def list_public_objects():
    objects = {name: getattr(credcov, name) for name in credcov.__all__ if name != "style"}
    objects |= {f"style.{name}": getattr(credcov.style, name) for name in STYLE_FUNCTIONS}
    return dict(sorted(objects.items(), key=lambda item: item[0].lower()))


def build_api_reference():
    objects = list_public_objects()
    yield API_INTRODUCTION
    for module, names in RESULT_TYPES.items():
        objects |= {name: getattr(importlib.import_module(module), name) for name in names}
    rows, anchors = [], set()
    for name, item in objects.items():
        anchor = name.lower().replace(".", "")
        suffix = "-1" if anchor in anchors else ""  # `interval` follows `Interval`
        anchors.add(anchor)
        rows.append(f"| [`{name}`](#{anchor}{suffix}) | {inspect.getdoc(item).splitlines()[0]} |")
    yield "\n".join(["| name | summary |", "|---|---|", *rows])
    for name, item in objects.items():
        yield from describe_object("##", name, item)
        classes = item.__mro__[::-1] if inspect.isclass(item) else ()
        own_classes = [c for c in classes if c.__module__.startswith("credcov")]
        members = {key: value for c in own_classes for key, value in vars(c).items()}
        for member_name, member in members.items():
            is_own = inspect.isfunction(member) and member.__module__.startswith("credcov")
            is_documented = is_own or isinstance(member, property | cached_property)
            if is_documented and member.__doc__ and not member_name.startswith("_"):
                yield from describe_object("###", f"{name}.{member_name}", member)


def describe_object(heading, name, item):
    docstring = docstring_parser.parse(inspect.getdoc(item), docstring_parser.Style.NUMPYDOC)
    yield f"{heading} {name}"
    if inspect.isfunction(item) or any(entry.args[0] == "param" for entry in docstring.params):
        yield f"`{name}({format_parameters(item)})`"
    yield from filter(None, (docstring.short_description, docstring.long_description))
    for title, kind in (("Parameters", "param"), ("Attributes", "attribute")):
        entries = [entry for entry in docstring.params if entry.args[0] == kind]
        yield from format_list(title, [(f"`{entry.arg_name}`", entry) for entry in entries])
    yield from format_list("Returns", [("", entry) for entry in docstring.many_returns])
    yield from format_list("Raises", [("", entry) for entry in docstring.raises])
    if "Examples\n" in inspect.getdoc(item):
        yield f"```pycon\n{inspect.getdoc(item).partition('Examples\n--------\n')[2]}\n```"


def format_parameters(item):
    signature = inspect.signature(item, annotation_format=annotationlib.Format.STRING)
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return str(inspect.Signature([p for p in parameters if p.name != "self"]))[1:-1]


def format_list(title, entries):
    lines = []
    for label, entry in entries:
        heading = " ".join(filter(None, (label, entry.type_name and f"*{entry.type_name}*")))
        text = ": ".join(filter(None, (heading, " ".join((entry.description or "").split()))))
        lines.append(textwrap.fill(text, 100, initial_indent="- ", subsequent_indent="  "))
    if lines:
        yield from (f"**{title}**", "\n".join(lines))


def build_pages():
    pages = {"findings/gallery.md": build_gallery(), "reference/api.md": build_api_reference()}
    return {ROOT / "docs" / name: "\n\n".join(blocks) + "\n" for name, blocks in pages.items()}


if __name__ == "__main__":
    for path, text in build_pages().items():
        path.write_text(text)
