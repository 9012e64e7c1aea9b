"""Why a replicate failed, and which errors are faults of the machine instead."""

import errno
import re
import signal
import sysconfig
import traceback
from concurrent.futures import BrokenExecutor
from enum import IntEnum
from pathlib import Path
from typing import Literal, NamedTuple

from credcov.core.errors import Unavailable

type Status = Literal["error", "timeout", "crash", "truth_error"]

_MAX_MESSAGE_LENGTH = 300
_FAULT_TYPES = (MemoryError, ImportError, BrokenExecutor, Unavailable)
_FAULT_ERRNOS = (
    *(errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.EMFILE, errno.ENFILE),
    *(errno.ESTALE, errno.EIO),
)
# JAX, PyTorch and CuPy report a device's faults as ValueError or RuntimeError.
_FAULT_PATTERN = re.compile(
    r"RESOURCE_EXHAUSTED|[Oo]ut ?[Oo]f ?[Mm]emory|CUDA[_ ](ERROR|error)|_STATUS_ALLOC_FAILED"
    r"|can't allocate memory|std::bad_alloc"
)
_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_ENGINE_DIRECTORIES = {_PACKAGE_DIRECTORY / name for name in ("core", "simulation", "storage")}
_LIBRARY_PREFIXES = tuple(
    f"{directory}/"
    for directory in (_PACKAGE_DIRECTORY, *map(sysconfig.get_path, ("stdlib", "purelib")))
)


class Stage(IntEnum):
    """The function of a replicate that is running."""

    IDLE = 0
    TRUTH = 1
    METHOD = 2
    SCORE = 3


_PREFIXES = {Stage.TRUTH: "Raised by the truth. ", Stage.SCORE: "Raised by the score function. "}


class Failure(NamedTuple):
    status: Status
    message: str
    timeout: float | None = None  # the limit in seconds that the replicate exceeded


def create_failure(
    status: Status, message: str, stage: int = Stage.METHOD, timeout: float | None = None
) -> Failure:
    status = "truth_error" if stage == Stage.TRUTH else status
    return Failure(status, _PREFIXES.get(Stage(stage), "") + message, timeout)


def describe_failure(error: BaseException, stage: int = Stage.METHOD) -> Failure:
    """Return the failure of a replicate that raised `error`. Re-raise a fault of the machine."""
    if is_machine_fault(error):
        raise error
    location = ""
    for frame, line_number in traceback.walk_tb(error.__traceback__):
        path = Path(frame.f_code.co_filename)
        # A built-in kind may call the user's model, whose line is then the more useful.
        is_users = path.is_absolute() and not str(path).startswith(_LIBRARY_PREFIXES)
        if is_users or not (location or path.parent in _ENGINE_DIRECTORIES):
            location = f" ({path.name}, line {line_number})"
        if is_users:
            break
    return create_failure("error", format_message(error) + location, stage)


def format_message(error: BaseException) -> str:
    """Return the type and message of an exception or warning, on one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:_MAX_MESSAGE_LENGTH]}"


def is_machine_fault(error: BaseException) -> bool:
    """Return whether `error`, or an exception that caused it, depends on the machine's state."""
    causes = [*getattr(error, "exceptions", ())] if isinstance(error, BaseExceptionGroup) else []
    if error.__cause__ not in (None, error):
        causes.append(error.__cause__)
    return (
        isinstance(error, _FAULT_TYPES)
        or getattr(error, "errno", None) in _FAULT_ERRNOS
        or getattr(error, "returncode", None) == -signal.SIGKILL
        or _FAULT_PATTERN.search(f"{type(error).__name__} {error}") is not None
        or any(map(is_machine_fault, causes))
    )
