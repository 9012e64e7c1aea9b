"""Refusing to replace results that belong to another study file, or to the user."""

import json
from collections.abc import Callable
from pathlib import Path

from credcov.core.errors import InputError
from credcov.simulation.study import Study
from credcov.storage.manifest import Manifest, get_results_directory

TABLE_FILES = {
    "summary": "summary.csv",
    "replicates": "replicates.parquet",
    "paired": "paired.csv",
    "calibration": "calibration.csv",
    "timing": "timing.csv",
    "search": "search.csv",
    "search_points": "search_points.csv",
}


def check_results_directory(
    study: Study, output: Path, defines_study: Callable[[Path, str], bool]
) -> None:
    """Raise `InputError` if the study's directory under `output` holds someone else's results.

    `defines_study(file, name)` tells whether a study file still has a study of that name.
    """
    directory = output / get_results_directory(study.name)
    manifest = Manifest.read(output, study.name)
    advice = "Rename the study, choose another output directory, or delete that directory."
    if manifest.data.files:
        owner = manifest.study_file and (output / manifest.study_file).resolve()
    elif (directory / "provenance.json").exists():
        try:
            name = json.loads((directory / "provenance.json").read_bytes()).get("study_file", "")
        except ValueError:
            return
        if name == "":  # format version 1 names no file
            return
        owner = name and (study.file.parent if study.file else output) / name
    else:
        if names := [name for name in TABLE_FILES.values() if (directory / name).exists()]:
            raise InputError(f"{directory / names[0]} was not written by credcov. {advice}")
        return
    if owner != study.file and (not owner or defines_study(owner, study.name)):
        source = owner or "credcov.simulate"
        raise InputError(f"{directory} holds a study {study.name!r} from {source}. {advice}")
