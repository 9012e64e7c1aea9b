"""Writing a study's data files: its rows, summaries and provenance."""

import json
import os
import pickle
from pathlib import Path

from credcov.measures.study_summary import StudySummary
from credcov.simulation.aggregation import build_timing_table, summarise_groups
from credcov.simulation.notes import build_notes
from credcov.simulation.rows import StudyRows
from credcov.storage.files import write_csv
from credcov.storage.lock import check_ownership
from credcov.storage.manifest import (
    Manifest,
    get_manifest_path,
    get_results_directory,
    mark_out_of_date,
)
from credcov.storage.ownership import TABLE_FILES
from credcov.storage.provenance import build_provenance
from credcov.storage.replicates_file import write_groups
from credcov.storage.staging import create_staging_directory, install_files


def write_data_files(
    rows: StudyRows, output: Path, run_time: int, key: str, definition_hash: str = ""
) -> StudySummary:
    """Write the files and record them in the study's manifest under `key`."""
    study = rows.study
    provenance = build_provenance(rows, definition_hash)
    with create_staging_directory(output) as staging:
        directory = staging / get_results_directory(study.name)
        directory.mkdir(parents=True)
        path = directory / TABLE_FILES["replicates"]
        summary = summarise_groups(
            rows, write_groups(rows, rows.iterate_groups(), path, json.dumps(provenance))
        )
        for name in ("summary", "paired", "calibration"):
            if not (table := getattr(summary, name)).empty:
                write_csv(directory / TABLE_FILES[name], table)
        if summary.search:
            write_csv(directory / TABLE_FILES["search"], summary.search.outcomes)
            write_csv(directory / TABLE_FILES["search_points"], summary.search.points)
        write_csv(directory / TABLE_FILES["timing"], build_timing_table(rows))
        text = json.dumps(provenance, indent=2, ensure_ascii=False) + "\n"
        (directory / "provenance.json").write_text(text)
        summary_path = get_summary_path(staging, study.name)
        summary_path.parent.mkdir(parents=True)
        summary_path.write_bytes(pickle.dumps(summary))

        check_ownership(output, run_time)
        manifest = Manifest.read(output, study.name)
        manifest.study_file = os.path.relpath(study.file, output) if study.file else None
        manifest.report.key = ""
        install_files(staging, output, manifest, manifest.data)
    working_directory = study.cells[0].directory or Path()
    inputs = {item for header in rows.headers for item in header.inputs.items()}
    manifest.data.key = key
    manifest.data.inputs = [(os.path.relpath(working_directory / n, output), h) for n, h in inputs]
    manifest.sources = {os.path.relpath(p, output): h for p, h in study.fingerprint.files.items()}
    manifest.definition_hash, manifest.run_time = definition_hash, run_time
    manifest.problems, manifest.notes = (
        summary.problems.to_dict("records"),
        build_notes(rows, summary),
    )
    manifest.write(output)
    mark_out_of_date(output, study.name, None)
    return summary


def get_summary_path(output: Path, study: str) -> Path:
    """Return the file that passes the `StudySummary` from summarising to drawing."""
    return get_manifest_path(output, study).with_suffix(".pickle")
