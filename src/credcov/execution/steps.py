"""The two steps that publish a study from the cache. A worker process can call each."""

import functools
from dataclasses import dataclass

from credcov.core.errors import Unavailable
from credcov.execution.tasks import Task, compute_rounds
from credcov.execution.worker import WorkerState
from credcov.simulation.hashing import hash_values
from credcov.simulation.rounds import has_several_rounds
from credcov.simulation.study import Study
from credcov.storage.cache import BlockCache, CachePolicy, Receipt
from credcov.storage.fingerprints import hash_own_packages
lazy from credcov.report.publish import write_report_files
lazy from credcov.report.result import StudyResult
lazy from credcov.simulation.rows import StudyRows
lazy from credcov.storage.writing import write_data_files

PUBLISHING_MODULES = ["credcov.report.publish", "matplotlib.backends.backend_pdf", "scipy.special"]


@dataclass(frozen=True)
class StudyJob:
    """A study, with what its jobs need to know of the run."""

    study: Study
    policy: CachePolicy
    definition_hash: str  # of the study's part of its file, and the run's seed and device

    @functools.cached_property
    def data_key(self) -> str:
        """The hash of everything that the data files could show."""
        cells = [(cell.key, cell.replicates) for cell in self.study.cells]
        packages = ("core", "measures", "simulation", "storage")
        code = hash_own_packages(packages, ("pandas", "pyarrow", "scipy"))
        return hash_values(self.definition_hash, cells, code)

    @functools.cached_property
    def report_key(self) -> str:
        """The hash of everything that the tables and figures could show."""
        reports = [spec.key for spec in self.study.reports]
        return hash_values(self.data_key, reports, hash_own_packages(("report",), ("matplotlib",)))


def summarise_study(state: WorkerState, job: StudyJob, receipt: Receipt) -> None:
    cache = BlockCache(job.policy, receipt=receipt)
    rows = StudyRows(_replay_rounds(job.study, cache), cache)
    write_data_files(
        rows, job.policy.output, job.policy.run_time, job.data_key, job.definition_hash
    )


def draw_study(state: WorkerState, job: StudyJob, receipt: Receipt) -> None:
    cache = BlockCache(job.policy, receipt=receipt)
    study = _replay_rounds(job.study, cache)
    if study.reports:
        state.enter("report", study.cells[0].directory)
    create_result = functools.partial(StudyResult, study, cache)
    write_report_files(study, job.policy.output, job.policy.run_time, job.report_key, create_result)


def _replay_rounds(study: Study, cache: BlockCache) -> Study:
    def reject_tasks(tasks: list[Task]) -> None:
        raise Unavailable(f"the cache lacks replicates of {study.name}. Run again with --forceall.")

    return compute_rounds(study, cache, reject_tasks) if has_several_rounds(study) else study
