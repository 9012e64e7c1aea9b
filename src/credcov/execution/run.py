"""One run of a study file, whatever executes it: what is out of date, and the closing message."""

import contextlib
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from credcov.execution.steps import StudyJob
from credcov.report.closing import count_failed_cells, describe_problems
from credcov.report.page_file import write_page
from credcov.simulation.study import Study
from credcov.storage.cache import CachePolicy
from credcov.storage.file_hashes import has_changed
from credcov.storage.lock import acquire_lock
from credcov.storage.manifest import (
    Manifest,
    get_results_directory,
    mark_out_of_date,
    read_all_manifests,
    read_out_of_date_reason,
)
from credcov.storage.ownership import check_results_directory
from credcov.storage.staging import STAGING_DIRECTORY

BAD_INPUT_STATUS = 2  # the exit status of a run that refuses its input
INCOMPLETE_MESSAGE = (
    "Error: the run is incomplete. Finished replicates are kept; "
    "the same command goes on from here."
)
_UNFINISHED_REASON = "The run that should have updated them did not finish."


class Definition(NamedTuple):
    """Where and how a study is defined, which is known without importing its functions."""

    file: Path
    hash: str


@dataclass(frozen=True)
class RunRequest:
    """What the study files and the command line ask for."""

    studies: Sequence[Study]  # those selected
    definitions: Mapping[str, Definition]  # of every study, in the order of the page
    policy: CachePolicy
    job_seconds: float | None
    defines_study: Callable[[Path, str], bool]


class Run:
    """Nothing is written before `start`, so a dry run can use this too."""

    def __init__(self, request: RunRequest) -> None:
        self.request, self.output = request, request.policy.output
        for study in request.studies:
            check_results_directory(study, self.output, request.defines_study)
        self.jobs = [
            StudyJob(study, request.policy, request.definitions[study.name].hash)
            for study in request.studies
        ]
        self._updated_count = 0

    def needs_summary(self, job: StudyJob) -> bool:
        manifest = Manifest.read(self.output, job.study.name)
        has_failures = any(problem["failed"] for problem in manifest.problems)
        if job.policy.force or (job.policy.retry_failed and has_failures):
            return True
        return not manifest.data.is_current(self.output, job.data_key)

    def needs_report(self, job: StudyJob) -> bool:
        manifest = Manifest.read(self.output, job.study.name)
        is_current = manifest.report.is_current(self.output, job.report_key)
        return not is_current or bool(manifest.report_errors) or self.needs_summary(job)

    def start(self) -> None:
        """Lock the output directory, and mark the results that are out of date."""
        self._lock = acquire_lock(self.output, self.request.policy.run_time)
        shutil.rmtree(self.output / STAGING_DIRECTORY, ignore_errors=True)
        self._updated_count = sum(map(self.needs_report, self.jobs))
        selected = {job.study.name: job for job in self.jobs}
        for name, job in selected.items():
            reason = _UNFINISHED_REASON if self.needs_summary(job) else None
            mark_out_of_date(self.output, name, reason)
        for manifest in read_all_manifests(self.output):
            if manifest.study not in selected and manifest.study_file:
                self._check_unselected(manifest)

    def accept_existing_results(self) -> list[str]:
        """Record the published results as current, without computing. Return any messages."""
        messages = []
        for job in filter(self.needs_report, self.jobs):
            manifest = Manifest.read(self.output, job.study.name)
            if not (manifest.data.key and manifest.report.key):
                messages.append(f"{job.study.name}: there are no complete results to touch.")
                continue
            for step, key in ((manifest.data, job.data_key), (manifest.report, job.report_key)):
                step.accept(self.output, key)
            note = "--touch marked these results as current; provenance.json says what really ran."
            manifest.notes = list(dict.fromkeys([*manifest.notes, note]))
            manifest.definition_hash = job.definition_hash
            manifest.write(self.output)
            mark_out_of_date(self.output, job.study.name, None)
        return messages

    def finish(self, is_complete: bool = True) -> tuple[str, int]:
        """Write the page. Return the closing message and the exit status."""
        page = None
        with contextlib.suppress(*(() if is_complete else (OSError,))):  # the disk may be full
            page = write_page(self.output, list(self.request.definitions))
        lines, status = [], 0
        manifests = {manifest.study: manifest for manifest in read_all_manifests(self.output)}
        stale = [name for name in manifests if self._read_reason(name)]
        for study in self.request.studies:
            if study.name in manifests and study.name not in stale:
                manifest = manifests[study.name]
                if len(self.request.studies) == 1 and manifest.section:
                    lines += manifest.section["headline"]["findings"]
                lines += [
                    f"{study.name}: {text}" for text in manifest.report_errors + manifest.notes
                ]
                lines += describe_problems(study, manifest.problems)
                if count := count_failed_cells(manifest.problems):
                    lines.append(
                        f"Error: every replicate failed in {count} of the cells of {study.name}."
                    )
                if manifest.report_errors:
                    lines.append(f"Error: a table or figure of {study.name} could not be made.")
                status |= bool(count or manifest.report_errors)
        lines += [
            f"{name}: the results are out of date. {self._read_reason(name)}" for name in stale
        ]
        if not is_complete:
            return "\n".join([*lines, INCOMPLETE_MESSAGE]), 1
        pending_count = sum(not self._is_published(job, manifests) for job in self.jobs)
        counts = {
            "updated": max(self._updated_count - pending_count, 0),
            "already current": len(self.jobs) - max(self._updated_count, pending_count),
            **({"not yet published": pending_count} if pending_count else {}),
        }
        tally = ", ".join(f"{count} {label}" for label, count in counts.items())
        return "\n".join([*lines, f"Studies: {tally}. Open {page}"]), status

    def _is_published(self, job: StudyJob, manifests: dict[str, Manifest]) -> bool:
        manifest = manifests.get(job.study.name)
        return bool(manifest and manifest.report.key == job.report_key)

    def _read_reason(self, study: str) -> str | None:
        return read_out_of_date_reason(self.output / get_results_directory(study))

    def _check_unselected(self, manifest: Manifest) -> None:
        """Mark the results of a study that this run leaves out, if their sources have changed."""
        name, file = manifest.study, (self.output / (manifest.study_file or "")).resolve()
        definition = self.request.definitions.get(name)
        changed = [
            path
            for path, expected in manifest.sources.items()
            if has_changed(self.output / path, expected, manifest.run_time)
        ]
        if not (definition or self.request.defines_study(file, name)):
            reason = f"{file.name} no longer has this study."
        elif definition and definition.file == file and definition.hash != manifest.definition_hash:
            reason = "The study's settings have changed, and the last run left it out."
        elif changed or not manifest.data.has_current_inputs(self.output):
            reason = (
                "The study's code, data or packages have changed, and the last run left it out."
            )
        elif definition and self._read_reason(name) != _UNFINISHED_REASON:
            reason = None  # what had changed has been changed back
        else:
            return
        mark_out_of_date(self.output, name, reason)
