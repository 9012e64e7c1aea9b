"""Reading study files and the files that they include."""

import time
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from credcov.config.builder import StudyBuilder
from credcov.config.location import ConfigPath
from credcov.config.resolver import Kinds, Resolver
from credcov.config.schema import FileKeys, OverrideKeys, RunKeys, StudyKeys, check_study_name
from credcov.config.yaml_file import read_yaml
from credcov.core.errors import InputError
from credcov.execution.run import Definition, RunRequest
from credcov.simulation.hashing import hash_values
from credcov.simulation.study import Study
from credcov.storage.cache import CachePolicy
from credcov.storage.modules import enter_directory


class _Section(NamedTuple):
    keys: StudyKeys
    location: ConfigPath
    file: Path
    include_depth: int


class StudyFiles:
    """The files' keys, checked. Building a study goes on to import and check its functions."""

    def __init__(
        self,
        paths: Sequence[Path],
        overrides: Mapping[str, Any] = frozendict(),
        directory: Path = Path(),
    ) -> None:
        self._run_time = time.time_ns()  # before any file is hashed
        self._sections: dict[str, _Section] = {}
        self._read_files: set[Path] = set()
        settings: dict[str, Any] = {}
        for path in paths:
            settings |= self._read_file(path, 0)
        OverrideKeys.parse(dict(overrides), ConfigPath("--config"))
        self.settings = OverrideKeys.model_validate(settings | dict(overrides))
        self.output = (directory / Path(self.settings.output).expanduser()).resolve()
        location = ConfigPath(str(paths[-1]))
        if not self._sections:
            raise location.join("studies").create_error("there is no study to run")
        for name in self.settings.only or []:
            if name not in self._sections:
                raise location.join("only").create_unknown_error("study", name, self._sections)

    @property
    def names(self) -> list[str]:
        return list(self._sections)

    @property
    def selected_names(self) -> list[str]:
        return [name for name in self.names if name in (self.settings.only or self.names)]

    def build_study(self, name: str, kinds: Kinds) -> Study:
        keys, location, file, _ = self._sections[name]
        with enter_directory(file.parent):  # as in the jobs: modules may read files on import
            resolver = Resolver(kinds, file.parent, self.output)
            return StudyBuilder(keys, self.settings, resolver, location).build(name, file)

    def build_studies(self, kinds: Kinds) -> list[Study]:
        return [self.build_study(name, kinds) for name in self.selected_names]

    def build_request(self, kinds: Kinds, force: bool = False) -> RunRequest:
        settings = self.settings
        # A file's own studies come before those that it includes.
        sections = sorted(self._sections.items(), key=lambda item: item[1].include_depth)
        definitions = {
            name: Definition(s.file, self._hash_definition(s.keys)) for name, s in sections
        }
        policy = CachePolicy(self.output, self._run_time, force, settings.retry_failed)
        studies = self.build_studies(kinds)
        return RunRequest(studies, definitions, policy, settings.job_seconds, _defines_study)

    def _hash_definition(self, keys: StudyKeys) -> str:
        """Return the hash of the settings that a study's data files depend on."""
        written = keys.model_dump(exclude_unset=True, exclude={"report"})
        return hash_values(written, self.settings.seed, self.settings.device)

    def _read_file(self, path: Path, include_depth: int) -> dict[str, Any]:
        """Add a file's studies after those that it includes, and return its run settings."""
        file = path.parent.resolve() / path.name
        if file.resolve() in self._read_files:
            return {}
        self._read_files.add(file.resolve())
        location = ConfigPath(str(path))
        keys = FileKeys.parse(read_yaml(path), location)
        for included in keys.include:
            if not (path.parent / included).is_file():
                raise location.join("include").create_error(
                    f"there is no file {path.parent / included}"
                )
            self._read_file(path.parent / included, include_depth + 1)
        for name, content in keys.studies.items():
            section_location = location.join("studies", name)
            check_study_name(name, section_location)
            for other, section in self._sections.items():
                if other.casefold() == name.casefold():  # one directory, on some file systems
                    problem = f"{section.location.source} already has a study {other!r}"
                    raise section_location.create_error(problem)
            study_keys = StudyKeys.parse(content, section_location)
            self._sections[name] = _Section(study_keys, section_location, file, include_depth)
        return keys.model_dump(include=set(RunKeys.model_fields), exclude_unset=True)


def _defines_study(file: Path, name: str) -> bool:
    names = _read_study_names(file) if file.is_file() else []
    return names is None or name in names


@cache
def _read_study_names(file: Path) -> list[str] | None:
    """Return the studies that `file` itself defines, or None if it cannot be read now."""
    try:
        return list(FileKeys.parse(read_yaml(file), ConfigPath(str(file))).studies)
    except InputError:
        return None
