"""Pickling a study's functions for a worker process, which may be unable to import them."""

import contextlib
import io
import sys
import threading
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from credcov.storage.locations import is_library_file

_MAX_DEPTH = 6  # of nested containers
_registry_lock = threading.Lock()  # cloudpickle keeps one registry for all threads


def pickle_for_worker(value: Any) -> bytes:
    """Like `cloudpickle.dumps`, but a module that was loaded by its path is sent by value."""
    buffer = io.BytesIO()
    with _registry_lock, contextlib.ExitStack() as registrations:

        class Pickler(cloudpickle.Pickler):
            def reducer_override(self, item: Any) -> Any:
                module = (
                    sys.modules.get(item.__module__)
                    if isinstance(item, FunctionType | type)
                    else None
                )
                is_registered = (
                    module and module.__name__ in cloudpickle.list_registry_pickle_by_value()
                )
                if module and not is_registered and not _is_importable(module):
                    cloudpickle.register_pickle_by_value(module)
                    registrations.callback(cloudpickle.unregister_pickle_by_value, module)
                return super().reducer_override(item)

        Pickler(buffer).dump(value)
    return buffer.getvalue()


def collect_module_constants() -> dict[str, dict[str, Any]]:
    """Return the plain data in the user's modules, which a notebook may have reassigned."""
    return {
        name: {k: v for k, v in vars(module).items() if not k.startswith("__") and _is_data(v)}
        for name, module in sys.modules.copy().items()
        if name.partition(".")[0] not in ("credcov", "__main__", "__mp_main__")
        and isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str)
        and "site-packages" not in file
        and not is_library_file(Path(file))
    }


def _is_data(value: Any, depth: int = 0) -> bool:
    if type(value) in (list, tuple, dict):
        items = value.items() if isinstance(value, dict) else value
        return depth < _MAX_DEPTH and all(_is_data(item, depth + 1) for item in items)
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return not value.dtype.hasobject
    return value is None or type(value) in (bool, int, float, str)


def _is_importable(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None)
    if not file or is_library_file(Path(file)) or module.__name__.startswith("credcov."):
        return True
    stem = Path(file).parent if Path(file).stem == "__init__" else Path(file).with_suffix("")
    return any(Path(entry, *module.__name__.split(".")).absolute() == stem for entry in sys.path)
