"""Noticing the files that users' functions read, through Python's audit events."""

import contextlib
import importlib.util
import os
import shlex
import sys
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from credcov.storage.file_hashes import MISSING, hash_file
from credcov.storage.locations import PACKAGE_DIRECTORY, is_library_file

_SYSTEM_DIRECTORIES = (
    *("/bin", "/dev", "/etc", "/lib", "/proc", "/sys", "/var/cache"),
    *("/usr/bin", "/usr/lib", "/usr/share"),
)
_WRITE_FLAGS = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_CREAT
_EVENTS = frozenset(
    {"open", "import", "ctypes.dlopen", "sqlite3.connect", "os.listdir", "os.scandir"}
    | {"subprocess.Popen", "os.system", "os.rename"}
)


@dataclass
class _Input:
    hash: str
    is_argument: bool  # only named on a command line, so it may be the command's output
    readers: set[Path | str] = field(default_factory=set)  # source files and cell keys


class InputTracker:
    """Records each file with the hash that it had when first read, and the code that read it.

    A module may keep what it has read, so a file is an input of every later cell whose
    fingerprint has a source file that was on the stack at the time.
    """

    def __init__(self) -> None:
        self._reader: str | None = None
        self._directory = Path()
        self._inputs: dict[Path, _Input] = {}
        self._unconfirmed: set[Path] = set()
        self._outputs: set[Path] = set()
        self._is_installed = self._is_handling = False

    def start(self, reader: str, directory: Path) -> None:
        """Attribute reads to `reader`, whose working directory is `directory`."""
        if not self._is_installed:  # an audit hook cannot be removed, so only workers get one
            sys.addaudithook(self._handle_event)
            self._is_installed = True
        self._reader, self._directory = reader, directory

    @contextlib.contextmanager
    def suspend(self) -> Iterator[None]:
        """Ignore the reads within the block, which are credcov's own."""
        was_handling, self._is_handling = self._is_handling, True
        try:
            yield
        finally:
            self._is_handling = was_handling

    def collect(
        self, source_files: Collection[Path], includes_reader: bool = True
    ) -> dict[Path, str]:
        """Return the hashes of the other files read by `source_files` or the current reader."""
        was_handling, self._is_handling = self._is_handling, True
        for path in self._unconfirmed & self._inputs.keys():
            entry = self._inputs[path]
            if entry.is_argument and hash_file(path) != entry.hash:
                self._add_output(path)
            elif not path.exists() and (entry.is_argument or entry.hash != MISSING):
                del self._inputs[path]  # a temporary file, or a word that names no file
        self._unconfirmed.clear()
        self._outputs = set(filter(Path.exists, self._outputs))
        self._is_handling = was_handling
        readers = {*source_files, self._reader if includes_reader else None}
        return {
            path: entry.hash
            for path, entry in self._inputs.items()
            if path not in source_files and not readers.isdisjoint(entry.readers)
        }

    def _handle_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or self._is_handling:
            return
        self._is_handling = True
        try:
            with contextlib.suppress(OSError, ValueError):  # the audited call reports its own
                self._dispatch_event(event, arguments)
        finally:
            self._is_handling = False

    def _dispatch_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        match event, arguments:
            case ("open", (name, _, flags)) if flags & _WRITE_FLAGS:
                for path in self._resolve([name]):
                    self._add_output(path)
            case ("os.rename", (_, name, *_)):
                for path in self._resolve([name]):
                    self._add_output(path)
            case ("import", (_, name, *_)):  # the name of an extension module's file
                self._add_inputs([name])
            case ("subprocess.Popen", (_, words, directory, _)):
                texts = [os.fsdecode(word) for word in words]
                self._add_command([*texts, *texts[-1].split()], directory)
            case ("os.system", (command,)):
                self._add_command(shlex.split(os.fsdecode(command)), None)
            case ("os.listdir" | "os.scandir", (name,)):
                if "importlib" not in sys._getframe(2).f_code.co_filename:
                    self._add_inputs([name or "."])
            case (_, (name, *_)):
                self._add_inputs([name])

    def _add_command(self, words: list[str], directory: Any) -> None:
        paths = [Path(os.fsdecode(directory or "."), word) for word in words if len(word) < 256]
        self._add_inputs([path for path in paths if not path.is_dir()], is_argument=True)

    def _add_inputs(self, names: Iterable[Any], is_argument: bool = False) -> None:
        for path in self._resolve(names):
            entry = self._inputs.get(path)
            if entry and entry.is_argument and not is_argument:
                entry.is_argument = hash_file(path) != entry.hash  # true of a command's output
            if path in self._outputs or (entry and self._reader in entry.readers):
                continue
            entry = self._inputs.setdefault(path, _Input(hash_file(path), is_argument))
            self._unconfirmed.add(path)
            entry.readers.add(self._reader or "")
            frame: Any = sys._getframe()
            while frame := frame.f_back:
                if not is_library_file(source := Path(frame.f_code.co_filename)):
                    entry.readers.add(source)

    def _add_output(self, path: Path) -> None:
        self._outputs.add(path)
        self._inputs.pop(path, None)

    def _resolve(self, names: Iterable[Any]) -> Iterable[Path]:
        """Yield the absolute paths among `names`, without those of libraries and the system."""
        for name in names:
            if not isinstance(name, str | bytes | os.PathLike):
                continue
            text = os.fsdecode(name)
            if "site-packages" in text or text.startswith("<"):  # the commonest, so tested first
                continue
            if "__pycache__" in text:
                text = importlib.util.source_from_cache(text)
            if self._is_tracked(path := Path(text).absolute()):
                yield path

    def _is_tracked(self, path: Path) -> bool:
        normalised = Path(os.path.normpath(path))  # Numba opens source files by relative paths
        if is_library_file(normalised) or normalised.is_relative_to(PACKAGE_DIRECTORY):
            return False
        if path.is_relative_to(self._directory):
            parts = path.relative_to(self._directory).parts
            return not {".credcov", ".snakemake", ".venv"}.intersection(parts)
        # Libraries keep their caches and settings in hidden directories.
        is_hidden = any(part.startswith(".") and part != ".." for part in path.parts)
        excluded = [*_SYSTEM_DIRECTORIES, sys.prefix, *_get_cache_directories()]
        return not (is_hidden or any(map(path.is_relative_to, excluded)))


def _get_cache_directories() -> list[str]:
    names = ("XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "MPLCONFIGDIR")
    return [os.environ[name] for name in names if os.environ.get(name)]


input_tracker = InputTracker()
