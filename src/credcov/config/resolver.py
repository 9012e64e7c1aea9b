"""Resolving a truth, method or other entry of a study to a `FunctionSpec`."""

import copy
import functools
import os
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from credcov.config.location import ConfigPath
from credcov.config.schema import FunctionKeys, convert_whole_floats
from credcov.config.settings import Role, Signature, is_plain_data, serialise_settings
from credcov.core.errors import Unavailable
from credcov.core.plugin import get_options
from credcov.core.protocols import FileSetting, Function, FunctionSetting
from credcov.simulation.functions import (
    Fingerprint,
    FunctionSource,
    FunctionSpec,
    get_function_name,
    get_parameters,
    load_arguments,
)
from credcov.simulation.hashing import hash_values
from credcov.storage.modules import FunctionReference
lazy from credcov.storage.fingerprints import (
    compute_code_fingerprint,
    compute_file_fingerprint,
    hash_fingerprint,
)

type Kinds = Mapping[Role, Mapping[str, str]]  # role: kind: reference


def _unwrap_partial(function: Any) -> tuple[Any, dict[str, Any]]:
    """The keywords of a partial are settings, so it gets the streams of the same entry in YAML."""
    if isinstance(function, functools.partial) and not function.args:
        return function.func, function.keywords
    return function, {}


class Resolver:
    """Makes the functions of one study.

    Parameters
    ----------
    directory
        Where relative paths start.
    output
        The output directory, or None for a study in memory, which needs no fingerprints.
    """

    def __init__(self, kinds: Kinds, directory: Path, output: Path | None) -> None:
        self._kinds, self._directory, self._output = kinds, directory, output
        self.estimand: Any = None
        self._signatures: dict[tuple[Role, int], Signature] = {}
        self._references: dict[str, FunctionReference] = {}

    def resolve(
        self,
        role: Role,
        keys: FunctionKeys,
        location: ConfigPath,
        grid: Mapping[str, Any] = frozendict(),
        searched: Mapping[str, Any] = frozendict(),
    ) -> FunctionSpec:
        function_key, keywords = _unwrap_partial(keys.function)
        written = {**keywords, **(keys.model_extra or {}), **grid, **searched}
        kind, source = self._find_source(role, keys.kind, function_key, location)
        function = self._load_function(source, location.join("function"))
        signature = self._get_signature(role, function, location)
        signature.check_names(written, list(type(keys).model_fields), location)
        if self.estimand is None and signature.requires("estimand"):
            raise location.create_error("this needs the study to have an `estimand`")
        arguments = {
            name: self._convert_setting(signature, name, value, location.join(name))
            for name, value in sorted(written.items())
        }
        self._run_check(function, signature.defaults | load_arguments(arguments), location)
        functions = {k: v for k, v in arguments.items() if isinstance(v, FunctionSource)}
        paths = [self._find_file(name, location.join("depends_on")) for name in keys.depends_on]
        paths += [v for k, v in arguments.items() if v and signature.has_annotation(k, FileSetting)]
        identity = serialise_settings([kind, convert_whole_floats(written) | functions])
        fingerprint, key = self._compute_key([source, *functions.values()], paths, arguments)
        return FunctionSpec(
            kind=kind,
            source=source,
            identity=identity,
            key=hash_values(identity, key, self._output and serialise_settings(signature.defaults)),
            arguments=frozendict(arguments),
            defaults=frozendict({k: v for k, v in signature.defaults.items() if is_plain_data(v)}),
            grid=frozendict({k: str(v) if isinstance(v, str) else v for k, v in grid.items()}),
            options=copy.replace(get_options(function), check=None),
            takes_level="level" in signature.parameters,
            is_built_in=keys.kind is not None,
            fingerprint=fingerprint,
        )

    def load_signature(self, role: Role, keys: FunctionKeys, location: ConfigPath) -> Signature:
        """Return the signature of an entry's function, without checking its settings."""
        _, source = self._find_source(role, keys.kind, _unwrap_partial(keys.function)[0], location)
        return self._get_signature(
            role, self._load_function(source, location.join("function")), location
        )

    def select_gpu_variant(self, spec: FunctionSpec, location: ConfigPath) -> FunctionSpec:
        """Return the GPU variant of `spec`, if it has one. Only a GPU host will import it."""
        if spec.options.gpu is None:
            return spec
        source = self._parse_reference(spec.options.gpu, location)
        fingerprint, key = self._compute_key([source], [], {})
        return copy.replace(
            spec,
            source=source,
            key=hash_values(spec.key, key),
            fingerprint=spec.fingerprint | fingerprint,
        )

    def check_sample_size(self, truth: FunctionSpec, n: int, location: ConfigPath) -> None:
        """A truth states the sample sizes that it can draw by annotating `n`."""
        self._get_signature("truth", truth.source.load(), location).validate("n", n, location)

    def _find_source(
        self, role: Role, kind: str | None, function: Any, location: ConfigPath
    ) -> tuple[str, FunctionSource]:
        if (function is None) == (kind is None):
            raise location.create_error("give either `kind` or `function`")
        if kind is None:
            source = self._parse_source(function, location.join("function"))
            is_reference = isinstance(source, FunctionReference)
            return (source.name if is_reference else get_function_name(function)), source  # type: ignore[attr-defined]
        if kind not in self._kinds[role]:
            raise location.join("kind").create_unknown_error(
                f"kind of {role}", kind, self._kinds[role]
            )
        return kind, self._parse_reference(self._kinds[role][kind], location)

    def _parse_source(self, value: Any, location: ConfigPath) -> FunctionSource:
        return FunctionSource(value) if callable(value) else self._parse_reference(value, location)

    def _parse_reference(self, text: Any, location: ConfigPath) -> FunctionReference:
        module, _, name = str(text).rpartition(":")
        if not (isinstance(text, str) and module and name.isidentifier()):
            raise location.create_error(
                f'write "file.py:name" or "package.module:name", not {text!r}'
            )
        if text not in self._references:
            if module.endswith(".py"):
                self._find_file(module, location)
            self._references[text] = FunctionReference(text, self._directory)
        return self._references[text]

    def _find_file(self, name: Any, location: ConfigPath) -> Path:
        if not (isinstance(name, str | os.PathLike) and (self._directory / name).is_file()):
            raise location.create_error(f"there is no file {self._directory / str(name)}")
        return self._directory / name

    def _load_function(self, source: FunctionSource, location: ConfigPath) -> Function:
        try:
            function = source.load()
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            if isinstance(error, AttributeError) and frames[-1].name == "load":
                names = [name for name, value in vars(error.obj).items() if callable(value)]
                raise location.create_unknown_error("function", error.name, names) from None
            modules = [frame for frame in frames if frame.name == "<module>"]
            where = f" ({modules[0].filename}, line {modules[0].lineno})" if modules else ""
            problem = f"cannot import {source}: {type(error).__name__}: {error}{where}"
            if isinstance(error, ModuleNotFoundError):
                problem += f". Install its package in credcov's environment, {sys.prefix}"
            raise location.create_error(problem) from None
        if not callable(function):
            raise location.create_error(f"{source} is not a function")
        return function

    def _get_signature(self, role: Role, function: Function, location: ConfigPath) -> Signature:
        if (role, id(function)) not in self._signatures:
            try:
                signature = Signature(role, function, get_options(function).vectorized)
            except ValueError:
                problem = f"{function!r} has no signature; wrap it in a function of your own"
                raise location.create_error(problem) from None
            self._signatures[role, id(function)] = signature
        return self._signatures[role, id(function)]

    def _convert_setting(
        self, signature: Signature, name: str, value: Any, location: ConfigPath
    ) -> Any:
        if value is not None and signature.has_annotation(name, FunctionSetting):
            source = self._parse_source(value, location)
            self._load_function(source, location)
            return source
        if value is not None and signature.has_annotation(name, FileSetting):
            return self._find_file(value, location)
        return signature.validate(name, value, location)

    def _run_check(
        self, function: Function, settings: dict[str, Any], location: ConfigPath
    ) -> None:
        if check := get_options(function).check:
            parameters = get_parameters(check)
            takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
            named = {k: v for k, v in settings.items() if takes_any or k in parameters}
            try:
                check(**named | ({"estimand": self.estimand} if "estimand" in parameters else {}))
            except (ValueError, Unavailable) as error:
                raise location.create_error(str(error)) from None

    def _compute_key(
        self, sources: list[FunctionSource], paths: list[Path], arguments: dict[str, Any]
    ) -> tuple[Fingerprint, str]:
        """Return the fingerprint of `sources` and `paths`, and a hash of them and `arguments`."""
        if self._output is None:  # no two entries of a study in memory share results
            return Fingerprint(), os.urandom(16).hex()
        references = [source for source in sources if isinstance(source, FunctionReference)]
        fingerprint = compute_file_fingerprint(paths)
        for reference in references:
            fingerprint |= compute_code_fingerprint(reference)
        # Equal code in two directories may read different files.
        is_local = any(reference.root for reference in references)
        directory = os.path.relpath(self._directory, self._output) if is_local else None
        names = [reference.reference for reference in references]
        key = hash_values(
            names, directory, serialise_settings(arguments), hash_fingerprint(fingerprint)
        )
        return fingerprint, key
