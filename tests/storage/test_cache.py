import copy
import errno
import os
import shutil
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from credcov import InputError, StudyResult, Unavailable
from credcov.api.simulation import build_study
from credcov.simulation.blocks import Block, Trait
from credcov.simulation.runner import ReplicateRunner
from credcov.storage.cache import BlockCache, CachePolicy
from credcov.storage.file_hashes import hash_file
from credcov.storage.lock import acquire_lock, check_ownership


def return_varying_outputs(data):
    if data[0] < -1:
        raise ValueError("too small")
    outputs = {"sign": "+" if data[0] > 0 else 0, "count": 1 if data[1] > 0 else 0.5}
    return outputs | ({"large": True} if data[0] > 1 else {})


STUDY = build_study(
    "s",
    {
        "truths": {"t": lambda rng, n: (rng.normal(size=n), 0.0)},
        "methods": {"m": return_varying_outputs},
        "n": 2,
        "replicates": 30,
    },
    {},
)
[CELL] = STUDY.cells


def store(cache, replicates):
    cache.add(CELL, list(ReplicateRunner(CELL).run(replicates)), {})


def read_rows(cache):
    return StudyResult(STUDY, cache).replicates().sort_index(axis="columns")


@given(st.lists(st.tuples(st.integers(0, 35), st.integers(1, 12)), max_size=5))
def test_overlapping_records_give_each_replicate_once(tmp_path_factory, spans):
    policy = CachePolicy(tmp_path_factory.mktemp("cache"), 1)
    whole = BlockCache(CachePolicy(tmp_path_factory.mktemp("cache"), 1))
    store(whole, range(30))
    for index, (start, length) in enumerate(spans):
        store(BlockCache(policy, str(index)), range(start, start + length))
    cache = BlockCache(policy)
    missing = cache.get_state(CELL).missing
    stored = {r for start, length in spans for r in range(start, start + length)}
    assert [r for gap in missing for r in gap] == sorted(set(range(30)) - stored)
    for gap in missing:
        store(cache, gap)
    assert_frame_equal(read_rows(cache), read_rows(whole))


@pytest.mark.parametrize("damage", ["truncation", "bit flip"])
def test_a_damaged_record_is_missing_and_the_others_remain(tmp_path, damage):
    cache = BlockCache(CachePolicy(tmp_path, 1))
    store(cache, range(10))
    store(cache, range(10, 30))
    [path] = tmp_path.rglob("*.blocks")
    content = path.read_bytes()
    path.write_bytes(content[:-9] + (b"" if damage == "truncation" else b"corrupted"))
    later = BlockCache(CachePolicy(tmp_path, 2), verifies_blocks=True)
    assert later.get_state(CELL).missing == [range(10, 30)]


def test_forcing_and_retrying_apply_to_earlier_runs_only(tmp_path):
    store(first := BlockCache(CachePolicy(tmp_path, 1)), range(30))
    failed = read_rows(first).query("status == 'error'")["replicate"].tolist()
    for options, expected in (({"retry_failed": True}, failed), ({"force": True}, range(30))):
        policy = CachePolicy(tmp_path, 2 + len(expected), **options)
        missing = (cache := BlockCache(policy)).get_state(CELL).missing
        assert [r for gap in missing for r in gap] == list(expected) != []
        for gap in missing:
            store(cache, gap)
        assert not BlockCache(policy).get_state(CELL).missing


def test_a_stale_directory_listing_hides_nothing(tmp_path, monkeypatch):
    policy = CachePolicy(tmp_path, 1)
    store(BlockCache(policy, "job"), range(10))
    monkeypatch.setattr("pathlib.Path.glob", lambda *_: iter(()))
    retried = BlockCache(policy, "job")
    assert retried.get_state(CELL).missing == [range(10, 30)]
    store(retried, range(10, 30))
    assert BlockCache(policy).get_state(CELL).missing == [range(30)]
    assert not BlockCache(policy, receipt=retried.get_receipt()).get_state(CELL).missing


def test_a_file_that_appears_late_is_awaited(tmp_path):
    policy = CachePolicy(tmp_path / "here", 1)
    store(remote := BlockCache(copy.replace(policy, output=tmp_path / "there")), range(30))
    receipt = remote.get_receipt()
    threading.Timer(0.2, shutil.move, (tmp_path / "there", tmp_path / "here")).start()
    assert not BlockCache(policy, receipt=receipt).get_state(CELL).missing


def test_one_run_at_a_time_and_without_flock_the_newest_publishes(tmp_path, monkeypatch):
    def fail_to_lock(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    with acquire_lock(tmp_path, 1):
        with pytest.raises(InputError, match="another run is using"):
            acquire_lock(tmp_path, 2)
        check_ownership(tmp_path, 1)
        monkeypatch.setattr("fcntl.flock", fail_to_lock)
        with acquire_lock(tmp_path, 3), pytest.raises(Unavailable, match="a newer run"):
            check_ownership(tmp_path, 1)


@pytest.mark.parametrize("traits", [set(), {Trait.UNREPEATABLE_TRUTH}])
def test_a_reused_fit_keeps_its_inputs_and_needs_a_repeatable_truth(tmp_path, traits):
    (prior := tmp_path / "prior.txt").write_text("1")
    block = Block(range(1), common={"fit": np.array([b"fit"], dtype=object)}, traits=traits)
    BlockCache(CachePolicy(tmp_path, 1)).add(CELL, [block], {prior: hash_file(prior)})
    rescored, cache = copy.replace(CELL, levels=(0.5,)), BlockCache(CachePolicy(tmp_path, 2))
    assert cache.read_fits(rescored, range(1)) == ({} if traits else {0: (b"fit", None)})
    cache.add(rescored, [Block(range(30))], {})
    assert not BlockCache(CachePolicy(tmp_path, 3)).get_state(rescored).missing
    prior.write_text("22")
    assert BlockCache(CachePolicy(tmp_path, 4)).get_state(rescored).missing == [range(30)]
