"""Keeping results/report.html up to date with every study in an output directory."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from credcov.simulation.hashing import hash_values
from credcov.storage.cache import CACHE_DIRECTORY
from credcov.storage.files import write_text
from credcov.storage.fingerprints import hash_own_packages
from credcov.storage.manifest import (
    Manifest,
    get_results_directory,
    get_stamp,
    read_all_manifests,
    read_out_of_date_reason,
)
lazy from credcov.report.page import render_page

# The second is the title of the page in format version 1.
_SIGNATURES = (b'<meta name="generator" content="credcov">', b"<title>Coverage report</title>")


def write_page(output: Path, first_studies: Sequence[str]) -> Path:
    """Write the page, with `first_studies` before those of other study files. Return its path."""
    page = output / "results" / "report.html"
    if page.exists() and not _is_own_page(page):
        page = page.with_name("credcov-report.html")
    positions = {name: index for index, name in enumerate(first_studies)}
    manifests = [manifest for manifest in read_all_manifests(output) if _is_shown(manifest, output)]
    manifests.sort(key=lambda manifest: positions.get(manifest.study, len(positions)))
    sections = [_build_section(manifest, output) for manifest in manifests]
    content_hash = hash_values(
        sections,
        [manifest.report.files for manifest in manifests],
        hash_own_packages(("report",), ()),
    )
    hash_file = output / CACHE_DIRECTORY / "page"
    if not hash_file.exists() or hash_file.read_text() != hash_values(
        content_hash, get_stamp(page)
    ):
        write_text(page, render_page(sections, output))
        write_text(hash_file, hash_values(content_hash, get_stamp(page)))
    return page


def _is_own_page(page: Path) -> bool:
    with page.open("rb") as file:
        head = file.read(1000)
    return any(signature in head for signature in _SIGNATURES)


def _is_shown(manifest: Manifest, output: Path) -> bool:
    return bool(manifest.section) and (output / get_results_directory(manifest.study)).exists()


def _build_section(manifest: Manifest, output: Path) -> dict[str, Any]:
    reason = read_out_of_date_reason(output / get_results_directory(manifest.study))
    if not (reason or manifest.report.key):
        reason = "The data files are current, but the tables and figures have not been redrawn."
    notice = {"out_of_date": f"These results are out of date. {reason}"} if reason else {}
    return manifest.section | notice | {"errors": manifest.report_errors, "notes": manifest.notes}
