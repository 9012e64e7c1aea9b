"""One run at a time per output directory."""

import errno
import fcntl
from pathlib import Path
from typing import IO

from credcov.core.errors import InputError, Unavailable
from credcov.storage.cache import CACHE_DIRECTORY
from credcov.storage.files import write_text

_UNSUPPORTED_ERRNOS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


def acquire_lock(output: Path, run_time: int) -> IO[str]:
    """Make this run the owner of `output`, until the returned file is closed.

    The kernel releases the lock when the process ends, however it ends. On a file system without
    `flock`, the newest run is the owner, and `check_ownership` stops the others from publishing.
    """
    try:
        (output / CACHE_DIRECTORY).mkdir(parents=True, exist_ok=True)
        file = (output / CACHE_DIRECTORY / "lock").open("w")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in _UNSUPPORTED_ERRNOS:
                file.close()
                raise
        write_text(output / CACHE_DIRECTORY / "owner", str(run_time))
    except BlockingIOError:
        raise InputError(
            f"another run is using {output}. Wait for it to end, or stop it."
        ) from None
    except OSError as error:
        raise InputError(f"cannot write to {output}: {error.strerror}") from None
    return file


def check_ownership(output: Path, run_time: int) -> None:
    """Raise `Unavailable` in a job that has outlived its run, so that it disturbs no later one."""
    if int((output / CACHE_DIRECTORY / "owner").read_text()) != run_time:
        raise Unavailable(f"a newer run has taken over {output}")
