"""The handle of a worker process: calling functions in it, and seeing why it ended."""

import contextlib
import mmap
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from multiprocessing import Pipe
from pathlib import Path
from typing import IO, Any, Self

import psutil

from credcov.core.environment import SINGLE_THREAD_VARIABLES
from credcov.core.errors import InputError, Unavailable
from credcov.execution.pickling import pickle_for_worker
from credcov.simulation.calls import CURSOR_LENGTH
from credcov.storage.locations import PACKAGE_DIRECTORY

POLL_SECONDS = 0.02
COMPUTE_VARIABLES = SINGLE_THREAD_VARIABLES | {
    "NUMBA_CACHE_LOCATOR_CLASSES": "credcov.storage.numba_cache.DependencyLocator",
}
# Otherwise glibc returns every large array's pages, and faults them in again next replicate.
_ALLOCATOR_VARIABLES = {"MALLOC_MMAP_THRESHOLD_": "33554432", "MALLOC_TRIM_THRESHOLD_": "134217728"}
_EXTERNAL_CAUSES = {
    signal.SIGKILL: "as when the system or a scheduler finds it out of memory",
    signal.SIGTERM: "as when a job reaches its time limit, or is cancelled or pre-empted",
    signal.SIGINT: "as by Ctrl-C",
    signal.SIGHUP: "as when its terminal closes",
    signal.SIGXCPU: "at its limit of CPU time",
    signal.SIGXFSZ: "at the limit of file size",
}
_FRAME = re.compile(r'  File "(.*)", line (\d+)')


class WorkerCrash(Unavailable):
    """The code in a worker ended its process."""


class WorkerFault(Unavailable):
    """A worker met a fault of the machine, or was killed from outside."""


_ERROR_TYPES = {"input_error": InputError, "fault": WorkerFault, "error": Unavailable}


class WorkerProcess:
    """A new Python process with one thread. It is not forked, since the caller may have threads."""

    def __init__(self, log: IO[bytes] | None = None) -> None:
        with contextlib.ExitStack() as stack:
            self._stack_file = stack.enter_context(tempfile.TemporaryFile())
            self._connection, child_connection = map(stack.enter_context, Pipe())
            with tempfile.TemporaryFile() as cursor_file, child_connection:
                cursor_file.truncate(8 * CURSOR_LENGTH)
                self.cursor = memoryview(mmap.mmap(cursor_file.fileno(), 0)).cast("q")
                descriptors = [
                    f.fileno() for f in (child_connection, cursor_file, self._stack_file)
                ]
                search_path = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
                self._process = subprocess.Popen(
                    [
                        sys.executable,
                        "-Pu",
                        "-m",
                        "credcov.execution.worker",
                        *map(str, descriptors),
                    ],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=descriptors,
                    env=os.environ | COMPUTE_VARIABLES | _ALLOCATOR_VARIABLES | search_path,
                )
            self._resources = stack.pop_all()
        self._pending_count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def call(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        on_poll: Callable[[], None] = lambda: None,
    ) -> Iterator[Any]:
        """Yield what ``function(state, *arguments)`` yields. `on_poll` runs while it is awaited."""
        self.post(function, *arguments)
        while self._pending_count:
            kind, value = self._receive(on_poll)
            if kind == "item":
                yield value
                continue
            self._pending_count -= 1
            if kind != "done":
                raise _ERROR_TYPES[kind](value)

    def post(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Start ``function(state, *arguments)``. The next `call` waits for it too."""
        try:
            request = pickle_for_worker((function, arguments))
        except Exception as error:
            raise InputError(
                f"the study's functions cannot be sent to a worker process ({error}). "
                "Use cores=1 without a timeout."
            ) from None
        with contextlib.suppress(ConnectionError):  # `_receive` says why the process ended
            self._connection.send_bytes(request)
        self._pending_count += 1

    def run(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> list[Any]:
        return list(self.call(function, *arguments, **options))

    def measure_memory(self) -> int:
        """Return the resident memory in bytes."""
        return psutil.Process(self._process.pid).memory_info().rss

    def capture_stack(self) -> list[str]:
        """Return the frames of the user's code that are running, innermost first."""
        self._process.send_signal(signal.SIGUSR1)
        time.sleep(0.2)
        return self._read_frames()

    def suspend(self) -> None:
        self._process.send_signal(signal.SIGSTOP)
        time.sleep(POLL_SECONDS)

    def resume(self) -> None:
        self._process.send_signal(signal.SIGCONT)

    def stop(self) -> None:
        """Kill the process and any that it started."""
        if self._process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                for child in psutil.Process(self._process.pid).children(recursive=True):
                    with contextlib.suppress(psutil.NoSuchProcess):
                        child.kill()
            self._process.kill()
        self._process.wait()
        self._resources.close()

    def _receive(self, on_poll: Callable[[], None]) -> tuple[str, Any]:
        with contextlib.suppress(EOFError, ConnectionError):
            while True:
                on_poll()
                if self._connection.poll(POLL_SECONDS):
                    return self._connection.recv()
                if self._process.poll() is not None:  # a child of it may hold the connection open
                    break
        status = self._process.wait()
        if status >= 0:
            raise WorkerCrash(f"the process exited with status {status}")
        name = signal.Signals(-status).name
        if -status in _EXTERNAL_CAUSES:
            raise WorkerFault(
                f"the process was killed by {name}, {_EXTERNAL_CAUSES[signal.Signals(-status)]}"
            )
        frames = [match for frame in self._read_frames() if (match := _FRAME.match(frame))]
        location = f" ({Path(frames[-1][1]).name}, line {frames[-1][2]})" if frames else ""
        raise WorkerCrash(f"the process crashed with {name}{location}")

    def _read_frames(self) -> list[str]:
        self._stack_file.seek(0)
        lines = self._stack_file.read().decode(errors="replace").splitlines()
        own = ("<frozen runpy>", *(str(PACKAGE_DIRECTORY / p) for p in ("simulation", "execution")))
        return [line for line in lines if _FRAME.match(line) and not any(p in line for p in own)]
