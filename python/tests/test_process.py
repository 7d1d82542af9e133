# SPDX-License-Identifier: Apache-2.0
"""The plan cache, threads and forks."""

import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import shardmath
from reference import assert_same, numbered, sliced
from shardmath import Layout
from shardmath._native import plan_counts


def halves(shape):
    return Layout.from_hlo("{devices=[1,2]<=[2]}", shape)


def round_trip(shape):
    layout, array = halves(shape), numbered(shape)
    assert_same(shardmath.gather(layout, shardmath.scatter(layout, array, threads=2)), array)


def test_equal_layouts_share_a_plan_and_other_strides_do_not():
    array = numbered((17, 19))
    made, _ = plan_counts()
    for source in [array, array, np.asfortranarray(array), array]:
        assert_same(shardmath.scatter(halves((17, 19)), source), sliced(halves((17, 19)), array))
    assert plan_counts()[0] == made + 2


def test_the_cache_is_bounded_in_plans_and_in_shards():
    for rows in range(200):
        round_trip((rows, 3))
    assert plan_counts()[1] == 128
    for size in (70_000, 70_001):
        shardmath.scatter(Layout.from_hlo("{devices=[70000]<=[70000]}", (size,)), numbered((size,)))
    assert plan_counts()[1] == 1


def test_many_threads_call_at_once():
    shapes = [(1024, 2048) if i % 100 == 0 else (i % 150, 5) for i in range(900)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(round_trip, shapes))


def test_other_threads_run_during_a_copy():
    layout = halves((2048, 2048))
    out = np.zeros(layout.shape, np.float32)
    shards = shardmath.scatter(layout, out)
    shardmath.gather(layout, shards, out=out)
    may_run, has_run = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: may_run.wait() and has_run.set())
    interval = sys.getswitchinterval()
    # The interpreter then never takes the GIL from this thread.
    sys.setswitchinterval(1000)
    try:
        other.start()
        may_run.set()
        for _ in range(1000):
            if not has_run.is_set():
                shardmath.gather(layout, shards, out=out)
        assert has_run.is_set()
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_copies_on_threads():
    round_trip((1024, 2048))
    child = multiprocessing.get_context("fork").Process(target=round_trip, args=[(1024, 2048)])
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
