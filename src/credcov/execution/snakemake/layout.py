"""The files through which the workflow and its jobs communicate. No path holds a user's text.

::

    .snakemake/credcov/<output>/<run>/<study>/
        study.pickle            written when the run starts
        round-<r>/plan.json     the output of the checkpoint `pilot`
        round-<r>/job-<j>.json  the receipt of a job, beside its .pickle, .log and .status
"""

import itertools
import json
from pathlib import Path
from typing import NamedTuple, TypedDict

PROGRESS_PREFIX = "progress "  # starts a line of a status file that is not for the console


class JobEntry(TypedDict):
    message: str
    replicates: int
    seconds: float
    mem_mb: int
    runtime: int  # minutes
    jobs_per_gpu: int  # 0 for a job without a GPU


class Plan(NamedTuple):
    """The jobs of one round."""

    jobs: list[JobEntry]
    is_final: bool
    receipt: dict[str, int]  # of the pilot itself

    @classmethod
    def read(cls, round_directory: Path) -> Plan:
        return cls(**json.loads((round_directory / "plan.json").read_bytes()))


def get_round_directory(study_directory: Path, index: int) -> Path:
    return study_directory / f"round-{index}"


def get_receipt_paths(round_directory: Path, plan: Plan) -> list[Path]:
    return [
        round_directory / f"{'gpu-' if job['jobs_per_gpu'] else ''}job-{index}.json"
        for index, job in enumerate(plan.jobs)
    ]


def read_receipts(study_directory: Path, round_count: int | None = None) -> dict[str, int]:
    """Return the cache files written in the first `round_count` rounds, or in all."""
    receipt: dict[str, int] = {}
    for index in itertools.islice(itertools.count(), round_count):
        directory = get_round_directory(study_directory, index)
        plan = Plan.read(directory)
        receipt |= plan.receipt
        for path in get_receipt_paths(directory, plan):
            receipt |= json.loads(path.read_bytes())
        if plan.is_final:
            break
    return receipt
