"""Writing result files aside, and moving those that changed into the output directory."""

import filecmp
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from credcov.storage.cache import CACHE_DIRECTORY
from credcov.storage.files import remove_partial_files, write_atomically
from credcov.storage.manifest import Manifest, Publication, get_stamp

STAGING_DIRECTORY = Path(CACHE_DIRECTORY, "staging")


@contextmanager
def create_staging_directory(output: Path) -> Iterator[Path]:
    """Yield a temporary directory whose layout mirrors that of `output`."""
    (output / STAGING_DIRECTORY).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output / STAGING_DIRECTORY) as directory:
        yield Path(directory)


def install_files(staging: Path, output: Path, manifest: Manifest, step: Publication) -> None:
    """Replace the files of `step` with those under `staging`. The caller then sets its key."""
    names = [path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file()]
    obsolete = step.files.keys() - names
    # Claimed first, so that the next run cleans up if this one is killed half-way.
    step.key, step.files = "", step.files | {name: [] for name in names}
    manifest.write(output)
    for directory in {(output / name).parent for name in step.files}:
        remove_partial_files(directory)
    for name in obsolete:
        (output / name).unlink(missing_ok=True)
    for name in names:
        target = output / name
        if not (target.exists() and filecmp.cmp(staging / name, target, shallow=False)):
            with write_atomically(target) as partial:
                shutil.move(staging / name, partial)
    step.files = {name: get_stamp(output / name) for name in sorted(names)}
