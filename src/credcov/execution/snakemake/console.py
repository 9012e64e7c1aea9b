"""The logger plug-in: one line per job on the terminal. Snakemake's log file keeps everything."""

import logging
import shutil
import sys
import time
from collections import deque
from datetime import timedelta
from pathlib import Path

from snakemake_interface_logger_plugins.base import LogHandlerBase

_ROUTINE_PREFIXES = (
    *("Building DAG", "Using shell", "Select jobs", "Execute ", "DAG of jobs will be updated"),
    *("Touching output", "Updating checkpoint", "Complete log", "Elapsed time"),
    *("Assuming unrestricted", "Removing output files", "Exiting because a job"),
    *("Job failed, going on", "Shutting down", "Will exit after finishing"),
    "RuleException:\nCalledProcessError",  # the job's own log follows, and says more
    "WorkflowError:\nAt least one job",
)
_LOG_LINE_COUNT = 25
_MIN_FREE_BYTES = 10**6


class LogHandler(LogHandlerBase):
    writes_to_stream = True
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        self._start_time = time.monotonic()
        self._failed_jobs: set[int] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record) if self.common_settings.verbose else self._condense(record)
        if text:
            print(text, file=sys.stdout if self.common_settings.stdout else sys.stderr, flush=True)

    def _condense(self, record: logging.LogRecord) -> str | None:
        fields = vars(record)
        match fields.get("event"):
            case "job_info" if fields.get("rule_msg"):
                self._failed_jobs.discard(fields["jobid"])  # it may be a further attempt
                elapsed = timedelta(seconds=int(time.monotonic() - self._start_time))
                return f"[{elapsed}] {fields['rule_msg']}"
            case "job_error" if fields["jobid"] in self._failed_jobs:
                return None  # Snakemake repeats each error at the end
            case "job_error":
                self._failed_jobs.add(fields["jobid"])
                logs = map(_describe_log, fields["log"])
                # A cluster executor puts the scheduler's reason, such as TIMEOUT, in the message.
                return "\n".join(filter(None, [fields["rule_msg"], record.getMessage(), *logs]))
        return None if str(record.msg).startswith(_ROUTINE_PREFIXES) else self.format(record)


def _read_tail(path: Path) -> str:
    try:
        with path.open(errors="replace") as file:
            return "".join(deque(file, maxlen=_LOG_LINE_COUNT)).rstrip()
    except OSError:
        return ""


def _describe_log(log: str) -> str:
    tail = _read_tail(Path(log)) or _read_tail(Path(log).with_suffix(".error"))
    if shutil.disk_usage(".").free < _MIN_FREE_BYTES:
        return f"A job failed, and the disk that holds {log} is full.\n{tail}"
    return (
        f"A job failed. Its log, {log}, ends:\n{tail or '(nothing: it was killed, or never began)'}"
    )
