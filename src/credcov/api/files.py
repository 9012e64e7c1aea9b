"""Running the studies of a YAML file."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

lazy import pandas as pd

from credcov.config.study_file import StudyFiles
from credcov.core.environment import parse_core_count
from credcov.core.errors import InputError
from credcov.execution.local import LocalExecutor
from credcov.execution.process import COMPUTE_VARIABLES
from credcov.execution.run import BAD_INPUT_STATUS, Run, RunRequest
from credcov.storage.locations import BUILT_IN_STUDY_FILE
from credcov.studies.registry import load_built_in_kinds
lazy from credcov.storage.reading import load


def run(
    study_file: str | os.PathLike[str] | None = None,
    *,
    cores: int | None = None,
    directory: str | os.PathLike[str] = ".",
    only: str | Sequence[str] | None = None,
    **config: Any,
) -> pd.DataFrame:
    """Run the studies of a YAML file, as ``credcov run`` does. Only what is missing is computed.

    Parameters
    ----------
    study_file : path, optional
        By default, the built-in studies.
    cores : int, optional
        By default, all of them.
    directory : path, default "."
        Where the file's `output` starts from.
    only : str or sequence of str, optional
        The study or studies to run.
    **config
        Top-level settings to override: `seed`, `output` or `device`. With ``retry_failed=True``,
        failed replicates are computed again.

    Returns
    -------
    pandas.DataFrame
        The summaries, as `load` gives them.

    Raises
    ------
    InputError
        If the file's keys are wrong.
    RuntimeError
        If the run ends with an error, as when every replicate of a cell fails.

    Examples
    --------
    >>> run("study.yaml", cores=2, seed=1)  # doctest: +SKIP
    """
    if only is not None:
        config["only"] = only if isinstance(only, str) else list(only)
    if "output" in config:
        config["output"] = os.fspath(config["output"])
    path = Path(study_file or BUILT_IN_STUDY_FILE)
    files = StudyFiles([path], config, Path(directory))
    # A new process sees edits to modules that this one has already imported.
    command = [sys.executable, "-P", "-m", "credcov", "run", str(path.absolute())]
    command += [f"--cores={parse_core_count(cores)}", f"--directory={os.fspath(directory)}"]
    command += [
        "--config",
        *(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in config.items()),
    ]
    errors = []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr or ():
            sys.stderr.write(line)  # a notebook shows only what passes through Python
            if line.startswith("Error: "):
                errors.append(line.removeprefix("Error: ").strip())
    if process.returncode:
        error_type = InputError if process.returncode == BAD_INPUT_STATUS else RuntimeError
        raise error_type("\n".join(errors) or "the run failed; see the messages above")
    return load(files.output, files.selected_names)


def run_locally(files: StudyFiles, core_count: int, force: bool = False) -> int:
    """Run the selected studies from this process, and return the exit status."""
    return LocalExecutor(core_count).execute(Run(_build_request(files, force)))


def read_run_request(paths: Sequence[Path], overrides: Mapping[str, Any]) -> RunRequest:
    """Return what Snakemake's --configfile and --config options ask for."""
    if "file" in overrides:
        paths = [*paths, Path(overrides["file"])]
    return _build_request(StudyFiles(paths or [BUILT_IN_STUDY_FILE], overrides))


def _build_request(files: StudyFiles, force: bool = False) -> RunRequest:
    os.environ.update(COMPUTE_VARIABLES)  # checking a function imports it here too
    return files.build_request(load_built_in_kinds(), force)
