"""Where credcov's own files are, and which other files belong to installed libraries."""

import sysconfig
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A wheel carries the workflow, configurations and templates inside the package.
_BUNDLED = PACKAGE_DIRECTORY / "bundled"
BUNDLE_DIRECTORY = _BUNDLED if _BUNDLED.is_dir() else PACKAGE_DIRECTORY.parents[1]
BUILT_IN_STUDY_FILE = BUNDLE_DIRECTORY / "config" / "config.yaml"
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


def is_library_file(path: Path) -> bool:
    """Return whether `path` belongs to Python or to an installed distribution."""
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_installed or path.is_relative_to(_STANDARD_LIBRARY)
