"""Writing a study's tables and figures from its data files."""

import json
import os
import pickle
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from credcov.measures.study_summary import StudySummary
from credcov.report.calibration import build_calibration_tables, plan_calibration_figures
from credcov.report.export import write_items
from credcov.report.generic_plots import plan_figures
from credcov.report.generic_tables import build_tables
from credcov.report.page import build_section
from credcov.report.page_file import write_page
from credcov.report.style import use_style
from credcov.report.tables import Table
from credcov.simulation.rows import StudyRows
from credcov.simulation.study import Study, merge_fingerprints
from credcov.storage.input_tracker import input_tracker
from credcov.storage.lock import acquire_lock, check_ownership
from credcov.storage.manifest import Manifest, get_results_directory
from credcov.storage.modules import enter_directory
from credcov.storage.ownership import TABLE_FILES, check_results_directory
from credcov.storage.staging import create_staging_directory, install_files
from credcov.storage.writing import get_summary_path, write_data_files

type ResultFactory = Callable[[StudySummary, Path], Any]  # gives a `StudyResult` of stored files


def save_study(rows: StudyRows, output: Path, create_result: ResultFactory) -> None:
    """Write everything that a run writes, for a study in memory."""
    check_results_directory(rows.study, output, lambda file, _: file.exists())
    run_time = time.time_ns()
    with acquire_lock(output, run_time):
        write_data_files(rows, output, run_time, key="saved")
        write_report_files(rows.study, output, run_time, "saved", create_result)
        write_page(output, [rows.study.name])


@use_style()
def write_report_files(
    study: Study, output: Path, run_time: int, key: str, create_result: ResultFactory
) -> None:
    """Write the tables and figures, and record them in the study's manifest under `key`."""
    summary = pickle.loads(get_summary_path(output, study.name).read_bytes())
    directory = get_results_directory(study.name)
    replicates_file = output / directory / TABLE_FILES["replicates"]
    read_replicates = create_result(summary, replicates_file).replicates
    errors: list[str] = []

    def iterate_items() -> Iterator[tuple[str, Any]]:
        for spec in study.reports:  # a failed report function costs the study nothing else
            try:
                yield from _check_items(spec.call(create_result(summary, replicates_file))).items()
            except Exception:
                errors.append(f"The report {spec.kind!r} failed.\n{traceback.format_exc()}")
        yield from build_tables(summary).items()
        yield from plan_figures(summary, read_replicates).items()
        if not summary.calibration.empty:
            yield from build_calibration_tables(summary).items()
            yield from plan_calibration_figures(summary, read_replicates).items()

    provenance = json.loads((output / directory / "provenance.json").read_bytes())
    with create_staging_directory(output) as staging, enter_directory(study.cells[0].directory):
        written = write_items(iterate_items(), directory, Path("figures", directory.name), staging)
        check_ownership(output, run_time)
        manifest = Manifest.read(output, study.name)
        install_files(staging, output, manifest, manifest.report)
    inputs = input_tracker.collect(merge_fingerprints(study.reports).files) if study.reports else {}
    own_files = {output / name for name in manifest.data.files}
    manifest.report.key = key
    manifest.report.inputs = [
        (os.path.relpath(path, output), file_hash)
        for path, file_hash in inputs.items()
        if path not in own_files and not path.is_relative_to(staging)
    ]
    manifest.report_errors = errors + written.errors
    manifest.section = build_section(summary, written.items, provenance)
    manifest.write(output)


def _check_items(items: Any) -> Mapping[str, Table | Figure]:
    if not isinstance(items, Mapping) or not all(
        isinstance(v, Table | Figure) for v in items.values()
    ):
        raise TypeError("a report function returns {file name: Table or Figure}")
    return items
