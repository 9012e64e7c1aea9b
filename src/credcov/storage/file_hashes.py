"""Hashes of files that change when their effect on a result can."""

import ast
import hashlib
from functools import cache
from pathlib import Path

from credcov.simulation.hashing import hash_values

MISSING = ""  # the hash of a file that does not exist
_GENERATED_NAMES = ("results", "figures", "__pycache__")
_CLOCK_SKEW_NANOSECONDS = 600 * 10**9  # between a cluster's nodes and its file server


def hash_file(path: Path) -> str:
    """Return the hash of a file's content, or of the names in a directory."""
    try:
        status = path.stat()
        return _hash_content(path, status.st_ino, status.st_size, status.st_ctime_ns)
    except FileNotFoundError, NotADirectoryError, PermissionError:
        return MISSING


def has_changed(path: Path, expected_hash: str, since: int) -> bool:
    """Return whether a file differs from its hash at the time `since`, in nanoseconds."""
    if path.exists() and path.stat().st_ctime_ns < since - _CLOCK_SKEW_NANOSECONDS:
        return False
    return hash_file(path) != expected_hash


@cache
def _hash_content(path: Path, *status: int) -> str:
    if path.is_dir():
        names = [entry.name for entry in path.iterdir() if entry.name not in _GENERATED_NAMES]
        return hash_values(sorted(name for name in names if not name.startswith(".")))
    if not path.is_file():  # reading a pipe would consume it
        return MISSING
    if path.suffix == ".py" and (tree := parse_source(path.read_bytes())):
        return hash_values(ast.dump(tree, annotate_fields=False))
    if path.name == "RECORD" and path.parent.suffix == ".dist-info":
        # The installer adds the other lines, which differ between equal installations.
        lines = [line for line in path.read_text().splitlines() if ",sha256=" in line]
        return hash_values(
            sorted(x for x in lines if not x.startswith("../") and ".dist-info/" not in x)
        )
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@cache
def parse_source(source: bytes) -> ast.Module | None:
    """Return the syntax tree without docstrings, or None if `source` is not valid Python."""
    try:
        tree = ast.parse(source)
    except SyntaxError, ValueError:
        return None
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_docstring(statement)]
        for name in ("body", "orelse", "finalbody", "handlers", "cases"):
            pending += children if isinstance(children := getattr(node, name, None), list) else []
    return tree


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
