import itertools
import textwrap

import pytest

from credcov.config.study_file import StudyFiles
from credcov.studies.registry import load_built_in_kinds

SOURCE = """
from typing import Annotated
from annotated_types import Gt, Le
from credcov import Interval

def draw_normal(rng, n: Annotated[int, Le(10**6)], sd: Annotated[float, Gt(0)] = 1.0):
    return rng.normal(0, sd, n), 0.0, {"sd": sd}

def fit_first(data, rng, width=1):
    return Interval(data[0] - width, data[0] + width, noise=rng.random())
"""
STUDY = """\
studies:
  s:
    truths:
      normal: {function: "mine.py:draw_normal", sd: 2}
    methods:
      fit_first: {function: "mine.py:fit_first"}
    n: [10]
    replicates: 20
"""


@pytest.fixture
def build_study(tmp_path):
    """Return a function that builds STUDY after replacements, each time in a new directory."""
    indices = itertools.count()

    def build(*replacements, code="", encode=str.encode):
        directory = tmp_path / str(next(indices))
        directory.mkdir()
        text = STUDY
        for old, new in itertools.batched(replacements, 2, strict=True):
            assert old in text
            text = text.replace(old, new)
        (directory / "study.yaml").write_bytes(encode(text))
        (directory / "mine.py").write_text(SOURCE + textwrap.dedent(code))
        return StudyFiles([directory / "study.yaml"], directory=directory).build_studies(
            load_built_in_kinds()
        )[0]

    return build
