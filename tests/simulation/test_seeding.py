"""The random streams of format version 1 are frozen."""

import hashlib
import pickle
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from credcov.api.simulation import build_study
from credcov.simulation.seeding import Streams, preserve_global_state

IDENTITY = (2023, '["zipf", {"exponent": 2}]', 100)


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (0, (1546681703841235210, 1155835383, 840909256)),
        (1, (5004622063709633988, 993091234, 2629338968)),
        (70000, (4150899155592777744, 1719102989, 1151456563)),
        (2**32 - 100, (3076195239269699211, 702114587, 1658212679)),
    ],
)
def test_the_streams_are_those_of_the_first_release(index, expected):
    streams = Streams(*IDENTITY)
    with preserve_global_state():
        streams.seed_global_generators(index)
        own = streams.create_generator(index).integers(2**63)
        assert (own, np.random.randint(2**31), random.getrandbits(32)) == expected


def test_the_identities_are_those_of_the_first_release():
    def fit(data, rng):
        return rng.random()

    keys = {
        "truths": {"any label": {"kind": "zipf", "exponent": 2.0}},
        "methods": {"any label": fit},
        "estimand": {"kind": "probability", "at_least": 2},
    }
    [cell] = build_study("s", keys | {"n": 100, "replicates": 1}, {}).cells
    assert (cell.seed, cell.truth.identity, cell.n) == IDENTITY
    method_streams = Streams(*IDENTITY, cell.method.identity)
    assert method_streams.create_generator(5).integers(2**63) == 1847446711274031016


@given(st.text(), st.integers(0, 2**32 - 1))
def test_a_generator_equals_numpys_own_from_the_same_entropy(identity, index):
    words = np.frombuffer(hashlib.sha256(repr((identity,)).encode()).digest()[:16], "<u4")
    expected = np.random.default_rng(np.random.SeedSequence(np.append(words, np.uint32(index))))
    actual = Streams(identity).create_generator(index)
    assert actual.bit_generator.state == expected.bit_generator.state
    for _ in range(2):
        assert actual.spawn(2)[1].random() == expected.spawn(2)[1].random()
    assert pickle.loads(pickle.dumps(actual)).spawn(1)[0].random() == expected.spawn(1)[0].random()
