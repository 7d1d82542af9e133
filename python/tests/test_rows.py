# SPDX-License-Identifier: Apache-2.0
import numpy as np
import pytest

import shardmath
from reference import LAYOUTS, assert_same, numbered, restrided, sliced

GRID = LAYOUTS["grid"]
TABLE = numbered((12, 8))
IDS = [11, 0, 5, 5, 3]


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("ids", [IDS, [], range(3), np.array(IDS, "i4"), np.array(IDS)[::-2]])
def test_gathers_and_scatters_rows(layout, ids):
    random = np.random.default_rng(0)
    shards = [restrided(shard, random) for shard in sliced(layout, TABLE)]
    assert_same(shardmath.gather_rows(layout, ids, shards), TABLE[list(ids)])

    rows, expected = -numbered((len(ids), 8)), TABLE.copy()
    for row_id, row in zip(ids, rows, strict=True):
        expected[row_id] = row
    shardmath.scatter_rows(layout, ids, rows, shards)
    assert_same(shards, sliced(layout, expected))


def test_many_rows_into_out_on_threads():
    ids = np.random.default_rng(0).integers(0, 12, 100_000)
    out = np.empty((len(ids), 8), np.float32)
    assert shardmath.gather_rows(GRID, ids, sliced(GRID, TABLE), out=out, threads=3) is out
    assert_same(out, TABLE[ids])


@pytest.mark.parametrize(
    ("ids", "rows", "message"),
    [
        ([0, 12], np.zeros((2, 8), "f4"), "12"),
        ([0, -1], np.zeros((2, 8), "f4"), "-1"),
        (np.zeros(2), np.zeros((2, 8), "f4"), "int32 or int64, not float64"),
        (np.zeros((2, 1), "i4"), np.zeros((2, 8), "f4"), r"shape \(2, 1\)"),
        ([0, 1], np.zeros((3, 8), "f4"), r"rows has shape \(3, 8\)"),
        ([0, 1], np.zeros((2, 8), "i4"), "rows holds int32"),
        ([0, 1], np.zeros((8, 2), "f4").T, "must be contiguous"),
    ],
)
def test_refuses_and_writes_nothing(ids, rows, message):
    shards = sliced(GRID, TABLE)
    with pytest.raises(shardmath.Error, match=message):
        shardmath.scatter_rows(GRID, ids, rows, shards)
    assert_same(shards, sliced(GRID, TABLE))


def test_refuses_ids_that_are_not_integers():
    with pytest.raises(TypeError, match="integers"):
        shardmath.gather_rows(GRID, [0.5], sliced(GRID, TABLE))


def test_a_mask_is_not_taken_for_ids():
    table = shardmath.Layout.from_embedding("row_wise(2)", (2, 1))
    shards = shardmath.scatter(table, np.ones((2, 1)))
    for mask in ([True, False], [np.True_, np.False_]):
        with pytest.raises(TypeError, match="no bools"):
            shardmath.gather_rows(table, mask, shards)


def test_a_needed_shard_may_not_be_none():
    copies = shardmath.Layout.from_hlo("{replicated}", (2, 1), 2)
    with pytest.raises(shardmath.Error, match=r"shard 0 \(device 0\) is None"):
        shardmath.gather_rows(copies, [0], [None, np.ones((2, 1))])
    with pytest.raises(shardmath.Error, match=r"shard 1 \(device 1\) is None"):
        shardmath.reshard(copies, copies, [np.ones((2, 1)), None])


def test_slices_cannot_compare_the_scales_of_quantized_columns():
    table = shardmath.Layout.from_embedding("column_wise(ranks=[0,1])", (2, 8))
    with pytest.raises(shardmath.Error, match="compare_scales=False"):
        shardmath.transfers(table.quantized(8), None)
    assert len(shardmath.transfers(table.quantized(8, compare_scales=False), None)) == 3
