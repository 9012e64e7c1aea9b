"""The record of how a study's results were made. It holds no date and no path of this machine."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from credcov.simulation.blocks import Trait
from credcov.simulation.functions import FunctionSpec
from credcov.simulation.hashing import hash_values
from credcov.simulation.rows import StudyRows, format_setting
from credcov.simulation.schema import FORMAT_VERSION
from credcov.simulation.study import ENGINE_VERSION, Study
from credcov.storage.cache import get_own_versions
lazy from credcov.simulation.search.specification import Search


def build_provenance(rows: StudyRows, definition_hash: str) -> dict[str, Any]:
    study = rows.study
    # A cached block may come from an earlier patch release.
    versions = {
        name: ", ".join(sorted({header.versions.get(name, current) for header in rows.headers}))
        for name, current in get_own_versions().items()
    }
    packages = {"numpy": np.__version__, **study.fingerprint.packages}
    inputs = {
        Path(name).name if Path(name).is_absolute() else name: file_hash
        for header in rows.headers
        for name, file_hash in header.inputs.items()
        if file_hash
    }
    unrepeatable = {
        "truths": rows.find_labels("truth", Trait.UNREPEATABLE_TRUTH),
        "methods": rows.find_labels("method", Trait.UNREPEATABLE_METHOD),
    }
    record = {
        "format_version": FORMAT_VERSION,
        "study": study.name,
        "study_file": study.file and study.file.name,
        "title": study.title,
        "finding": study.finding,
        "configuration": describe_configuration(study),
        "versions": versions | dict(sorted(packages.items())),
        "code_hash": hash_code(study) if study.file else None,
        "settings_hash": definition_hash or None,
        "input_files": dict(sorted(inputs.items())),
        "not_repeatable": {role: labels for role, labels in unrepeatable.items() if labels},
    }
    # Through JSON and back, with infinities as text, so that any reader can open the file.
    return json.loads(json.dumps(record, default=_convert_setting), parse_constant=str)


def hash_code(study: Study) -> str:
    """Return the hash of the study's source and data files. `versions` covers its packages."""
    files = study.fingerprint.files
    hashes = sorted(files[path] for path in files if path.parent.suffix != ".dist-info")
    return hash_values(ENGINE_VERSION, hashes)


def describe_configuration(study: Study) -> dict[str, Any]:
    first = study.cells[0]
    methods: dict[str, dict[str, Any]] = {}
    for cell in study.cells:
        if cell.method_label not in methods:
            device = "gpu" if cell.resources.gpu else "cpu"
            limits = {"timeout": cell.timeout} if cell.timeout else {}
            run = {"replicates": cell.replicates, "device": device, **limits, "truths": {}, "n": {}}
            methods[cell.method_label] = _describe_function(cell.method) | run
        method = methods[cell.method_label]
        method["replicates"] = max(method["replicates"], cell.replicates)
        methods[cell.method_label]["truths"][cell.truth_label] = None
        methods[cell.method_label]["n"][cell.n] = None
    truths = {cell.truth_label: cell.truth for cell in study.cells}
    configuration = {
        "seed": first.seed,
        "truths": {label: _describe_function(truth) for label, truth in truths.items()},
        "estimand": first.estimand and _describe_function(first.estimand),
        "score": first.score and _describe_function(first.score),
        "test_quantities": first.test_quantities and _describe_function(first.test_quantities),
        "methods": {
            label: method | {"truths": list(method["truths"]), "n": list(method["n"])}
            for label, method in methods.items()
        },
        "level": list(dict.fromkeys(level for cell in study.cells for level in cell.levels)),
        "tolerance": study.tolerance,
        "stopping_rule": study.stopping_rule and asdict(study.stopping_rule),
        "search": study.search and _describe_search(study.search),
    }
    return {key: value for key, value in configuration.items() if value is not None}


def _describe_search(search: Search) -> dict[str, Any]:
    return {
        "over": {name: asdict(search_range) for name, search_range in search.ranges.items()},
        "target": search.target,
        "budget": search.budget,
        "parameter": search.parameter,
        "set": search.set_name,
    }


def _describe_function(spec: FunctionSpec) -> dict[str, Any]:
    name = {"kind": spec.kind} if spec.is_built_in else {"function": str(spec.source)}
    return name | dict(spec.settings)


def _convert_setting(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Path):
        return value.name
    return format_setting(value) if callable(value) else str(value)
