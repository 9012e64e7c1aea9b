"""The manual's examples run, page by page in an empty directory, and its links have targets.

A fence marked `file=NAME` is saved under that name. `python` and `sh` fences run, unless marked
`slow` because they take long, install something or need data from elsewhere. A `text` fence
directly after one is what it must print.
"""

import contextlib
import inspect
import io
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*/*.md"))]
FENCE = re.compile(
    r"^```(\w*) ?(.*)\n((?:.*\n)*?)```$(?:\n+```text(?: output)?\n((?:.*\n)*?)```$)?", re.MULTILINE
)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(str(ROOT / "docs/generate.py"))


@pytest.mark.slow
@every_page
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, mark, code, expected in FENCE.findall(page.read_text()):
        if mark.startswith("file="):
            Path(mark.removeprefix("file=")).write_text(code)
        elif language in ("python", "sh") and mark != "slow":
            if language == "sh":
                printed = subprocess.check_output(["sh", "-ec", code], text=True)
            else:
                with contextlib.redirect_stdout(io.StringIO()) as output:
                    exec(compile(code, page.name, "exec"), names)
                printed = output.getvalue()
            if expected:
                assert printed.split() == expected.split(), printed


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {*anchors, *(f"{anchor}-1" for anchor in anchors if anchors.count(anchor) > 1)}


@every_page
def test_links_lead_to_files_and_headings(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", page.read_text()))
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in list_anchors(target)), (name, anchor)


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)}" not in readme] == []


def test_the_tutorial_shows_the_example_as_it_is():
    shown = [code for _, _, code, _ in FENCE.findall((ROOT / "docs/guide/tutorial.md").read_text())]
    files = "".join(path.read_text() for path in ROOT.glob("examples/binomial/*.*"))
    assert sum(code in files for code in shown) == 3


@pytest.mark.slow
def test_every_public_name_has_a_full_docstring(generator):
    for name, item in generator["list_public_objects"]().items():
        sections = ["Examples"]
        if inspect.isfunction(item):
            sections.append("Parameters")
            sections += ["Returns"] if "-> None" not in inspect.getsource(item) else []
        assert [s for s in sections if f"{s}\n---" not in inspect.getdoc(item)] == [], name


@pytest.mark.slow
def test_the_generated_pages_are_current(generator):
    for path, text in generator["build_pages"]().items():
        assert path.read_text() == text, "run `python docs/generate.py`"
