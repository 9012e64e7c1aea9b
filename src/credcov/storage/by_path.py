"""A package whose submodules are arbitrary files, named by their encoded paths.

A file such as ``my.model.py`` or ``random.py`` cannot be imported under its own name. This name
can be imported in any process, so its functions can be pickled for `multiprocessing`.
"""

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path

__path__: list[str] = []
_PREFIX = f"{__name__}."


def get_module_name(path: Path) -> str:
    return _PREFIX + os.fsencode(path).hex()


def is_path_module(name: str) -> bool:
    return name.startswith(_PREFIX)


class _PathFinder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not is_path_module(name):
            return None
        location = os.fsdecode(bytes.fromhex(name.removeprefix(_PREFIX)))
        return importlib.util.spec_from_file_location(name, location)


sys.meta_path.append(_PathFinder())
