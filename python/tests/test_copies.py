# SPDX-License-Identifier: Apache-2.0
import math

import numpy as np
import pytest

import shardmath
from reference import LAYOUTS, assert_same, numbered, restrided, sliced
from shardmath import Layout

GRID, PADDED = LAYOUTS["grid"], LAYOUTS["padded"]
ARRAY = numbered((12, 8))
each_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


def drawn_layout(shape, random):
    grid = [*random.integers(1, 4, len(shape)), random.integers(1, 3)]
    count = math.prod(grid)
    text = f"{{devices=[{','.join(map(str, grid))}]<=[{count}] last_tile_dim_replicate}}"
    return Layout.from_hlo(text, shape, count).on_devices(random.permutation(count))


@each_layout
@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "int32", "float64", "complex128"])
def test_scatter_and_gather(layout, dtype):
    array = numbered((12, 8), dtype)
    assert_same(shardmath.scatter(layout, array), sliced(layout, array))
    assert_same(shardmath.gather(layout, sliced(layout, array)), array)
    assert_same(shardmath.gather(layout, sliced(layout, array, padded=False)), array)


@each_layout
@pytest.mark.parametrize("target", LAYOUTS.values(), ids=LAYOUTS)
def test_reshard_and_its_transfers(layout, target):
    sources, expected = sliced(layout, ARRAY), sliced(target, ARRAY)
    assert_same(shardmath.reshard(layout, target, sources), expected)
    targets = [np.zeros_like(shard) for shard in expected]
    for t in shardmath.transfers(layout, target):
        targets[t.target_shard][t.target_slices] = sources[t.source_shard][t.source_slices]
    assert_same(targets, expected)


def test_transfers_to_and_from_the_whole_tensor():
    layout = Layout.from_hlo("{devices=[2]<=[2]}", (5,))
    gathered = [(t.source_shard, t.target_slices) for t in shardmath.transfers(layout)]
    scattered = [(t.target_shard, t.source_slices) for t in shardmath.transfers(None, layout)]
    assert gathered == scattered == [(0, (slice(0, 3),)), (1, (slice(3, 5),))]


@pytest.mark.parametrize("seed", range(200))
def test_drawn_strides_on_both_sides(seed):
    random = np.random.default_rng(seed)
    array = numbered(random.integers(0, 7, random.integers(1, 4)).tolist(), np.int16)
    source, target = drawn_layout(array.shape, random), drawn_layout(array.shape, random)
    shards = [restrided(shard, random) for shard in sliced(source, array, padded=seed % 2)]
    expected = sliced(target, array, padded=seed % 3)

    def blank(like):
        return restrided(np.full_like(like, -1), random)

    host = blank(array)
    assert shardmath.gather(source, shards, out=host) is host
    assert_same(host, array)
    assert_same(shardmath.scatter(target, host, out=list(map(blank, expected))), expected)
    assert_same(shardmath.reshard(source, target, shards, out=list(map(blank, expected))), expected)


def test_scalars_broadcasts_and_unaligned_arrays():
    scalar = Layout.from_hlo("{replicated}", (), 2)
    assert_same(shardmath.gather(scalar, shardmath.scatter(scalar, np.int8(7))), np.array(7, "i1"))
    repeated = np.broadcast_to(ARRAY[0], ARRAY.shape)
    assert_same(shardmath.scatter(GRID, repeated), sliced(GRID, repeated))
    field = np.zeros(ARRAY.shape, "u1,f4")["f1"]
    assert_same(shardmath.gather(GRID, sliced(GRID, ARRAY), out=field), ARRAY)


@pytest.mark.parametrize("threads", [None, 1, 3])
def test_large_results_own_aligned_pages(threads):
    array = numbered((1501, 1499))
    layout = Layout.from_hlo("{devices=[1,2]<=[2]}", array.shape)
    shards = shardmath.scatter(layout, array, threads=threads)
    assert_same(shards, sliced(layout, array))
    result = shardmath.gather(layout, shards, threads=threads)
    assert_same(result, array)
    assert result.ctypes.data % 4096 == 0
    assert result.flags.writeable


@pytest.mark.parametrize(("source", "target"), [("f4", "f2"), ("f2", "f8"), ("i8", "u1")])
def test_converts(source, target):
    array = (numbered((12, 8)) * 13.37).astype(source)
    shards, expected = sliced(GRID, array), array.astype(target)
    assert_same(shardmath.gather(GRID, shards, dtype=target), expected)
    assert_same(shardmath.scatter(PADDED, array, dtype=target), sliced(PADDED, expected))
    assert_same(shardmath.reshard(GRID, PADDED, shards, dtype=target), sliced(PADDED, expected))


@pytest.mark.parametrize("absent", [(0, 1), (2, 3)])
def test_either_replica_may_be_none(absent):
    layout = LAYOUTS["replicas"]
    shards = [None if i in absent else shard for i, shard in enumerate(sliced(layout, ARRAY))]
    assert_same(shardmath.gather(layout, shards), ARRAY)


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_concatenate_and_stack_take_the_shards_as_they_are(dim):
    layouts = [GRID, GRID.with_device_assignment(range(8, 16))]
    shards = sliced(GRID, ARRAY) + [np.asfortranarray(shard) for shard in sliced(GRID, -ARRAY)]
    for ours, numpys in [(shardmath.concatenate, np.concatenate), (shardmath.stack, np.stack)]:
        assert_same(shardmath.gather(ours(layouts, dim), shards), numpys([ARRAY, -ARRAY], dim))


def with_last(shard):
    return [*sliced(GRID, ARRAY)[:-1], shard]


@pytest.mark.parametrize(
    ("shards", "message"),
    [
        (sliced(GRID, ARRAY)[1:], "shards has 7 arrays, but the layout has 8 shards"),
        (with_last(np.zeros((2, 6), "f4")), r"shards\[7\] has shape \(2, 6\).*\(6, 2\)"),
        (with_last(np.zeros(12, "f4")), r"shards\[7\] has shape \(12,\)"),
        (with_last(np.zeros((6, 2), "i4")), r"shards\[7\] holds int32.*float32"),
        (with_last(np.zeros((6, 2), np.dtype("f4").newbyteorder())), "f4 is not supported"),
        (with_last(np.zeros((6, 2), object)), "object is not supported"),
        (with_last(np.zeros((6, 2), "i2,i2")), "void32 is not supported"),
        (with_last(np.ma.zeros((6, 2), "f4")), "mask"),
        (with_last(np.zeros((1,) * 17, "f4")), "17 dims"),
        (with_last(None), r"\[6,12\)x\[6,8\)"),
        ([None] * 8, "no array"),
    ],
)
def test_refuses_wrong_shards_and_writes_nothing(shards, message):
    out = np.zeros_like(ARRAY)
    with pytest.raises(shardmath.Error, match=message):
        shardmath.gather(GRID, shards, out=out)
    assert not out.any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": np.zeros((8, 12), "f4")}, r"out has shape \(8, 12\)"),
        ({"out": np.zeros((12, 8), "f2")}, "out holds float16.*dtype="),
        ({"out": np.zeros((12, 8), "f4"), "dtype": "f2"}, "out holds float32"),
        ({"out": np.frombuffer(bytes(384), "f4").reshape(12, 8)}, "out is read-only"),
        ({"out": np.lib.stride_tricks.as_strided(ARRAY.copy(), strides=(0, 4))}, "stride"),
        ({"dtype": "int32"}, "f32.*s32"),
        ({"dtype": "complex64"}, "no conversion from float32 to complex64"),
        ({"dtype": "float33"}, "float33 is not supported"),
        ({"threads": 0}, "threads is 0"),
    ],
)
def test_refuses_wrong_options(options, message):
    with pytest.raises(shardmath.Error, match=message):
        shardmath.gather(GRID, sliced(GRID, ARRAY), **options)


def test_refuses_a_mix_of_padded_and_unpadded_shards():
    shards = sliced(PADDED, ARRAY)[:8] + sliced(PADDED, ARRAY, padded=False)[8:]
    with pytest.raises(shardmath.Error, match="all must be padded"):
        shardmath.gather(PADDED, shards)


def test_refuses_to_write_over_its_source():
    array = ARRAY.copy()
    with pytest.raises(shardmath.Error):
        shardmath.gather(GRID, [array[shard.slices] for shard in GRID.shards[::-1]], out=array)
    assert_same(array, ARRAY)


def test_refuses_what_is_not_an_array():
    with pytest.raises(TypeError, match=r"shards\[7\] must be .* array, not list"):
        shardmath.gather(GRID, with_last([[0.0] * 2] * 6))
    with pytest.raises(TypeError, match="shards must be a list"):
        shardmath.gather(GRID, ARRAY)
