# SPDX-License-Identifier: Apache-2.0
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest

import shardmath
from shardmath import Layout


def boxes(layout):
    return [(shard.device, shard.offset, shard.extent) for shard in layout.shards]


def rows_of(shard):
    return [row for piece in shard.pieces for row in range(1000)[piece.slices[0]]]


def test_hlo_text_gives_padded_shards():
    layout = Layout.from_hlo("{devices=[2,1]1,0}", (5, 4))
    assert layout.shape == (5, 4)
    assert boxes(layout) == [(0, (3, 0), (2, 4)), (1, (0, 0), (3, 4))]
    shard = layout.shards[0]
    assert (shard.buffer_shape, shard.data_shape) == ((3, 4), (2, 4))
    assert shard.slices == np.s_[3:5, 0:4]


def test_xla_options():
    replicated = Layout.from_op_sharding(b"", (3,), 2)
    assert [shard.replica for shard in replicated.shards] == [0, 1]
    local = Layout.from_hlo("{devices=[4]<=[4]}", (8, 3), local_devices=[3], allow_short_grid=True)
    assert boxes(local) == [(3, (6, 0), (2, 3))]


def test_devices_and_ranks():
    layout = Layout.from_hlo("{devices=[2]<=[2]}", (4,))
    assert boxes(layout.on_devices([1])) == [(1, (2,), (2,))]
    assert [shard.device for shard in layout.with_device_assignment([7, 5]).shards] == [7, 5]
    assert [(s.device, s.rank) for s in layout.with_ranks([3, 3]).shards] == [(0, 3), (1, 3)]


def test_dtensor_placements():
    plain = Layout.from_dtensor((5,), (2, 2), range(4), [("replicate",), ("shard", 0)])
    assert [rows_of(shard) for shard in plain.shards] == [[0, 1, 2], [3, 4]] * 2
    strided = Layout.from_dtensor((8,), (2,), [0, 1], [("strided_shard", 0, 2)])
    assert [rows_of(shard) for shard in strided.shards] == [[0, 1, 4, 5], [2, 3, 6, 7]]
    ordered = Layout.from_dtensor((4,), (2, 2), range(4), [("shard", 0, 1), ("shard", 0, 0)])
    assert [rows_of(shard) for shard in ordered.shards] == [[0], [2], [1], [3]]
    with pytest.raises(shardmath.Error, match="is none of"):
        Layout.from_dtensor((8,), (2,), [0, 1], [("shard",)])


def test_dtensor_asks_where_rules_differ():
    arguments = ((4,), (2,), [1, 0], [("shard", 0)])
    with pytest.raises(shardmath.Error, match="set mesh_order"):
        Layout.from_dtensor(*arguments)
    listed = Layout.from_dtensor(*arguments, mesh_order="as_listed")
    assert [rows_of(shard) for shard in listed.shards] == [[2, 3], [0, 1]]
    with pytest.raises(shardmath.Error) as caught:
        Layout.from_dtensor(*arguments, local_shapes={0: (1,), 1: (3,)})
    assert caught.value.code == "buffer_mismatch"
    with pytest.raises(shardmath.Error, match=r"mesh_order is 'up'.*'ascending_rank'"):
        Layout.from_dtensor(*arguments, mesh_order="up")


def test_fused_weights():
    fused = Layout.from_fused((6, 2), 2, [4, 2])
    assert [rows_of(shard) for shard in fused.shards] == [[0, 1, 4], [2, 3, 5]]
    with pytest.raises(shardmath.Error, match="use its pieces"):
        _ = fused.shards[0].slices
    qkv = Layout.from_qkv((4,), 2, query_heads=2, kv_heads=1, head_size=1)
    assert [rows_of(shard) for shard in qkv.shards] == [[0, 2, 3], [1, 2, 3]]
    grouped = Layout.from_qkv((4,), 2, query_heads=2, kv_heads=1, head_size=1, grouped=True)
    assert [rows_of(shard) for shard in grouped.shards] == [[0, 1], [2, 3]]


def test_embedding_tables():
    table = Layout.from_embedding("row_wise()", (10, 64), world_size=4)
    assert [shard.extent[0] for shard in table.shards] == [3, 3, 3, 1]
    assert table.quantized(4).shape == (10, 36)
    assert table.quantized(4, alignment_bytes=16).shards[0].buffer_shape == (3, 48)
    assert table.row_state().shape == (10,)


def test_equal_layouts_hash_alike():
    one = Layout.from_hlo("{devices=[2]<=[2]}", (4,))
    other = Layout.from_boxes((4,), [(0, (0,), (2,)), (1, (2,), (2,))])
    assert len({one, other, one.on_devices([0])}) == 2
    assert one != "a layout"


def test_a_piece_outlives_its_layout():
    piece = Layout.from_fused((6, 2), 2, [4, 2]).shards[1].pieces[-1]
    others = [Layout.from_fused((60, 20), 2, [40, 20]) for _ in range(10)]
    assert piece.slices[0].stop == 6 != others[0].shape[0]


def test_prints_a_table_and_draws_a_picture():
    layout = Layout.from_hlo("{devices=[2,1]<=[2]}", (5, 4))
    assert "[3,5)x[0,4)" in str(layout).splitlines()[2]
    assert repr(layout.shards[1]) == "Shard(device=1, offset=(3, 0), extent=(2, 4))"
    assert ElementTree.fromstring(layout._repr_svg_()).tag.endswith("svg")


def test_errors_carry_the_librarys_code_and_message():
    with pytest.raises(ValueError, match=r"\[2,4\)") as caught:
        Layout.from_boxes((4,), [(0, (0,), (2,))])
    assert pickle.loads(pickle.dumps(caught.value)).code == "gap"
    with pytest.raises(shardmath.Error, match="position 1") as caught:
        Layout.from_hlo("{é", (4,))
    assert caught.value.code == "parse"
