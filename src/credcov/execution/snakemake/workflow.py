"""What the rules of the Snakefile call. Only `start` and `finish` write anything."""

import copy
import logging
import os
import pickle
import shutil
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

from credcov.core.errors import InputError
from credcov.execution.planner import JobSizePolicy
from credcov.execution.run import BAD_INPUT_STATUS, Run, RunRequest
from credcov.execution.snakemake import layout
from credcov.execution.snakemake.job import DEFAULT_MEMORY_MB, DEFAULT_RUNTIME_MINUTES
from credcov.execution.snakemake.monitor import StatusMonitor
from credcov.simulation.hashing import hash_values
from credcov.storage.manifest import Manifest, get_results_directory
from credcov.storage.ownership import TABLE_FILES

# Seconds. A local job costs about one to start, and a cluster job ten and a wait in the queue.
_LOCAL_JOB_SECONDS = (1.5, 80.0)
_CLUSTER_JOB_SECONDS = (60.0, 600.0)
_DEFAULT_RATE_LIMIT = (100, 1)  # jobs and seconds
_SUMMARY_BYTES_PER_REPLICATE = 400
_COMPUTE_RULES = frozenset({"pilot", "simulate", "simulate_gpu"})


class WorkflowAdapter:
    """Answers Snakemake's questions about one run.

    The hashed cache decides what is computed, since Snakemake's own triggers go stale in a fresh
    clone with committed results. Snakemake sees only the files of `layout`, which each run makes
    anew. The result files are not outputs of rules, because Snakemake would delete them before
    each job, and would read braces in their paths as wildcards.
    """

    def __init__(self, request: RunRequest, workflow: Any, logger: logging.Logger) -> None:
        self._workflow, self._logger = workflow, logger
        self._unforced_run = Run(request)
        self.output = request.policy.output
        self._directory = Path(
            ".snakemake", "credcov", hash_values(self.output)[:8], f"{request.policy.run_time:x}"
        )
        self._monitor: StatusMonitor | None = None
        self._plans: dict[Path, layout.Plan] = {}

    def list_targets(self) -> dict[str, tuple[int, str] | None]:
        """Return the result files that can be targets, with the study and rule that write them."""
        targets: dict[Path, tuple[int, str] | None] = {Path("results", "report.html"): None}
        for index, job in enumerate(self._unforced_run.jobs):
            directory = get_results_directory(job.study.name)
            names = [TABLE_FILES["summary"], TABLE_FILES["replicates"]]
            targets |= {directory / name: (index, "summarise") for name in names}
            if self._unforced_run.needs_report(job):  # Snakemake would accept the stale files
                manifest = Manifest.read(self.output, job.study.name)
                targets |= {Path(name): (index, "summarise") for name in manifest.data.files}
                targets |= {Path(name): (index, "draw") for name in manifest.report.files}
        return {os.path.relpath(self.output / path): value for path, value in targets.items()}

    def list_report_files(self) -> dict[str, list[str]]:
        """Return, by study, the published tables and figures for ``snakemake --report``."""
        files = {}
        for job in self._unforced_run.jobs:
            if not self._unforced_run.needs_report(job):
                manifest = Manifest.read(self.output, job.study.name)
                names = [*manifest.data.files, *manifest.report.files]
                paths = [os.path.relpath(self.output / name) for name in names]
                files[job.study.name] = [
                    path for path in paths if path.endswith((".csv", ".png")) and "{" not in path
                ]
        return files

    def get_target_inputs(self, target: tuple[int, str] | None = None) -> list[str]:
        """Return the markers of one study's step, or of every study, if that step must run."""
        self._remove_default_rate_limit()  # here, since the scheduler exists before `start`
        if self._workflow.touch:
            return []
        requested = (
            [target] if target else [(index, "draw") for index in range(len(self._run.jobs))]
        )
        return [
            str(self._directory / str(index) / f"{rule}.done")
            for index, rule in requested
            if self._must_run(index, rule)
        ]

    def get_draw_inputs(self, wildcards: Any) -> list[str]:
        return self.get_target_inputs((int(wildcards.study), "summarise"))

    def get_summary_inputs(self, wildcards: Any, checkpoints: Any) -> list[str]:
        if self._workflow.dag_settings.until:
            # --until selects among the jobs that exist before any checkpoint has run, and drops a
            # selected job whose inputs a checkpoint changes. An empty job in between avoids both.
            return [str(self._directory / wildcards.study / "round-all" / "job-0.json")]
        return self.get_round_outputs(wildcards, checkpoints)

    def get_round_outputs(
        self, wildcards: Any, checkpoints: Any, round_count: int | None = None
    ) -> list[str]:
        """Return the plan and receipts of the last of `round_count` rounds, or of the final one."""
        paths: list[Path] = []
        index = 0
        while index != round_count:
            checkpoints.pilot.get(run=wildcards.run, study=wildcards.study, round=index)
            directory = layout.get_round_directory(self._directory / wildcards.study, index)
            plan = self._read_plan(directory)
            paths = [directory / "plan.json", *layout.get_receipt_paths(directory, plan)]
            if plan.is_final:
                break
            index += 1
        return list(map(str, paths))

    def describe_job(self, wildcards: Any, rule: str) -> dict[str, Any]:
        """Return the `message`, `mem_mb`, `runtime`, `priority` and `gpu_percent` of a job."""
        study = self._run.jobs[int(wildcards.study)].study
        details: dict[str, Any] = {"mem_mb": DEFAULT_MEMORY_MB, "runtime": DEFAULT_RUNTIME_MINUTES}
        if rule == "pilot":
            details["message"] = "timing the first replicates"
            for name in ("mem_mb", "runtime"):
                requested = (getattr(c.resources, name) for c in study.cells if not c.resources.gpu)
                details[name] = max(filter(None, requested), default=details[name])
        elif rule != "simulate":
            details["message"] = "writing " + (
                "the data files" if rule == "summarise" else "tables and figures"
            )
            replicate_count = max(cell.replicates for cell in study.cells)
            details["mem_mb"] += replicate_count * _SUMMARY_BYTES_PER_REPLICATE // 10**6
        elif wildcards.round == "all":
            details |= {"message": "all replicates are stored", "priority": 0}
        else:
            directory = layout.get_round_directory(
                self._directory / wildcards.study, wildcards.round
            )
            jobs = self._read_plan(directory).jobs
            entry = jobs[int(wildcards.job)]
            is_shared = entry["jobs_per_gpu"] and not self._workflow.non_local_exec
            details |= entry | {"gpu_percent": 100 // entry["jobs_per_gpu"] if is_shared else 0}
            details["priority"] = -jobs[0]["seconds"] * len(jobs)  # short studies first
        return details | {"message": f"{study.name}: {details['message']}"}

    def start(self) -> None:
        try:
            if getattr(self._workflow.executor_settings, "array_jobs", None):
                raise InputError(
                    "--slurm-array-jobs is not supported: the plugin gives every task of an array "
                    "the first job's resources, and can wait for ever. Leave the option out."
                )
            self._run.start()
        except InputError as error:
            self._logger.error(f"Error: {error}")
            sys.exit(BAD_INPUT_STATUS)
        if self._workflow.touch:
            for message in self._run.accept_existing_results():
                self._logger.warning(message)
            return
        shutil.rmtree(self._directory.parent, ignore_errors=True)
        for index, job in enumerate(self._run.jobs):
            if self._must_run(index, "draw"):
                spec = job, self._get_size_policy(), self._must_run(index, "summarise")
                (self._directory / str(index)).mkdir(parents=True)
                (self._directory / str(index) / "study.pickle").write_bytes(pickle.dumps(spec))
        names = [job.study.name for job in self._run.jobs]
        self._monitor = StatusMonitor(self._directory, names, self._logger.warning)

    def finish(self, is_complete: bool) -> None:
        if self._monitor:
            self._monitor.stop()
        message, status = self._run.finish(is_complete)
        self._logger.warning(message)
        if status and is_complete:
            sys.exit(status)

    @cached_property
    def _run(self) -> Run:
        """The run as the DAG's options ask for it. They are unknown while the Snakefile is read."""
        settings, request = self._workflow.dag_settings, self._unforced_run.request
        if self._workflow.touch or not (
            settings.forceall or _COMPUTE_RULES & set(settings.forcerun)
        ):
            return self._unforced_run
        return Run(copy.replace(request, policy=copy.replace(request.policy, force=True)))

    def _remove_default_rate_limit(self) -> None:
        """Remove Snakemake's limit of 100 jobs a second, but not a limit that the user has set.

        Under a limit, each finished job starts a timer that repeats for as long as any job waits.
        Each tick plans all waiting jobs again, and the last one delays the exit by a second.
        """
        settings = self._workflow.scheduling_settings
        limit = settings and settings.max_jobs_per_timespan
        if limit and (limit.max_jobs, limit.timespan) == _DEFAULT_RATE_LIMIT:
            settings.max_jobs_per_timespan = None

    def _must_run(self, index: int, rule: str) -> bool:
        return self._pending_rules[index][rule]

    @cached_property
    def _pending_rules(self) -> list[dict[str, bool]]:
        settings = self._workflow.dag_settings
        is_summary_forced = settings.forcetargets or "summarise" in settings.forcerun
        is_drawing_forced = is_summary_forced or "draw" in settings.forcerun
        return [
            {
                "summarise": is_summary_forced or self._run.needs_summary(job),
                "draw": is_drawing_forced or self._run.needs_report(job),
            }
            for job in self._run.jobs
        ]

    def _read_plan(self, directory: Path) -> layout.Plan:
        if directory not in self._plans:
            self._plans[directory] = layout.Plan.read(directory)
        return self._plans[directory]

    def _get_size_policy(self) -> JobSizePolicy:
        is_cluster = self._workflow.non_local_exec
        cores = self._workflow.resource_settings.cores
        worker_count = (self._workflow.nodes if is_cluster else cores) or 1
        if job_seconds := self._run.request.job_seconds:
            return JobSizePolicy(worker_count, job_seconds, job_seconds)
        if is_cluster:
            return JobSizePolicy(worker_count, *_CLUSTER_JOB_SECONDS)
        # While other studies keep the cores busy, splitting a short one only adds start-up time.
        study_count = sum(rules["summarise"] for rules in self._pending_rules)
        min_seconds, max_seconds = _LOCAL_JOB_SECONDS
        min_seconds = min(min_seconds * max(1, study_count / worker_count), max_seconds / 2)
        return JobSizePolicy(worker_count, min_seconds, max_seconds)
