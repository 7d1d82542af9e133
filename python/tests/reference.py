# SPDX-License-Identifier: Apache-2.0
"""Layouts to test with, and what plain NumPy slicing makes of them."""

import math

import numpy as np

from shardmath import Layout

LAYOUTS = {
    "grid": Layout.from_hlo("{devices=[2,4]<=[8]}", (12, 8)),
    "padded": Layout.from_hlo("{devices=[5,3]<=[15]}", (12, 8)),
    "replicas": Layout.from_hlo("{devices=[1,2,2]3,1,2,0 last_tile_dim_replicate}", (12, 8)),
    "boxes": Layout.from_boxes((12, 8), [(4, (5, 0), (7, 8)), (2, (0, 0), (5, 8))]),
    "fused": Layout.from_fused((12, 8), 2, [8, 4]),
    "qkv": Layout.from_qkv((12, 8), 4, query_heads=4, kv_heads=1, head_size=2),
    "columns": Layout.from_embedding("column_wise(ranks=[1, 0])", (12, 8)),
}


def numbered(shape, dtype=np.float32):
    return np.arange(1, math.prod(shape) + 1).reshape(shape).astype(dtype)


def sliced(layout, array, padded=True):
    shards = []
    for shard in layout.shards:
        buffer = np.zeros(shard.buffer_shape if padded else shard.data_shape, array.dtype)
        for piece in shard.pieces:
            buffer[piece.buffer_slices] = array[piece.slices]
        shards.append(buffer)
    return shards


def assert_same(actual, expected):
    if isinstance(expected, list):
        for one, other in zip(actual, expected, strict=True):
            assert_same(one, other)
    else:
        assert type(actual) is np.ndarray
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert actual.tobytes() == expected.tobytes()


def restrided(array, random):
    """An equal array, with its dims in a drawn order, and a drawn step along each."""
    order = random.permutation(array.ndim)
    steps = random.choice([-2, -1, 1, 3], array.ndim)
    room = np.zeros([array.shape[dim] * abs(steps[dim]) for dim in order], array.dtype)
    view = room.transpose(np.argsort(order))[(*(slice(None, None, step) for step in steps), ...)]
    view[...] = array
    return view
