# SPDX-License-Identifier: Apache-2.0
"""The peers for tiles and conversions. Views, plans and temporaries are made beforehand."""

import ctypes
import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import native_peers as native
import numpy as np
import torch

from contender import Array, Contender, repeated
from tiled_buffers import TYPES, TiledBuffers

Step = Callable[[], object]
# Given a target and a source, prepares the copy.
Copier = Callable[[Array, Array], Step]
Int64 = ctypes.c_int64


@cache
def library(name: str) -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(Path(native.__file__).with_name(f"lib{name}.so")))
    loaded.plan.restype = ctypes.c_void_p
    return loaded


def by_xla(target: Array, source: Array) -> Step:
    """The target is dense. With half of the source's size, it gets packed elements."""
    source = source.squeeze()
    xla, sizes = library("xla_transpose"), Int64 * source.ndim
    packs = ctypes.c_bool(2 * target.size == source.size)
    plan = xla.plan(
        Int64(source.itemsize),
        Int64(source.ndim),
        sizes(*source.shape),
        sizes(*source.strides),
        packs,
    )
    if not plan:
        raise RuntimeError(f"TransposePlan refuses the shape {source.shape}")
    pointers = [
        ctypes.c_void_p(address) for address in (plan, source.ctypes.data, target.ctypes.data)
    ]
    return lambda: (xla.run(*pointers), source, target)


def by_torch(target: Array, source: Array) -> Step:
    def tensor(array: Array) -> Array:
        if array.dtype != TYPES[16]:
            return torch.from_numpy(array)
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)

    return partial(tensor(target.reshape(source.shape)).copy_, tensor(source))


def by_numpy(target: Array, source: Array) -> Step:
    return partial(np.copyto, target.reshape(source.shape), source, casting="unsafe")


def touched(count: int, dtype: object) -> Array:
    return np.ones(count, dtype)


def unpack(target: Array, source: Array) -> None:
    np.bitwise_and(source, 15, out=target[0::2])
    np.right_shift(source, 4, out=target[1::2])


def pack(target: Array, source: Array) -> None:
    np.multiply(source[1::2], 16, out=target)
    np.bitwise_or(target, source[0::2], out=target)


def upload_steps(buffers: TiledBuffers, tile: Copier, convert: Copier | None) -> Iterator[Step]:
    """Without `convert`, `tile` has to convert too."""
    host = buffers.host
    if buffers.workload.host_bits == 4:
        host = touched(2 * host.size, np.uint8)
        yield partial(unpack, host, buffers.host)
    elif buffers.converts and convert:
        host = touched(host.size, TYPES[16])
        yield convert(host, buffers.host)
    for shard, block in zip(buffers.shards, buffers.blocks, strict=True):
        yield tile(shard, buffers.in_tile_order(host, block))


def download_steps(buffers: TiledBuffers, untile: Copier, place: Copier) -> Iterator[Step]:
    """These peers cannot leave a tile's padding out, so a shard passes through a dense array."""
    count = math.prod(buffers.padded_shape)
    dense = touched(count, buffers.shards[0].dtype).reshape(buffers.padded_shape)
    unpacked = touched(count if buffers.is_packed else 0, np.uint8)
    packs_host = buffers.workload.host_bits == 4
    host = touched(2 * buffers.host.size, np.uint8) if packs_host else buffers.host
    for shard, block in zip(buffers.shards, buffers.blocks, strict=True):
        if buffers.is_packed:
            yield partial(unpack, unpacked, shard)
        yield untile(dense, buffers.in_row_order(unpacked if buffers.is_packed else shard))
        yield place(buffers.part_of(host, block), dense[: block.rows, : block.columns])
    if packs_host:
        yield partial(pack, buffers.host, host)


def dense_steps(buffers: TiledBuffers, convert: Copier) -> Iterator[Step]:
    for shard, block in zip(buffers.shards, buffers.blocks, strict=True):
        data = shard.reshape(buffers.padded_shape)[: block.rows, : block.columns]
        part = buffers.part_of(buffers.host, block)
        yield convert(part, data) if buffers.gathers else convert(data, part)


class OneDnnSide(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("element_bits", Int64),
        ("padded_dims", Int64 * 2),
        ("strides", Int64 * 2),
        ("block_count", Int64),
        ("block_dims", Int64 * 4),
        ("block_sizes", Int64 * 4),
    )


def onednn_steps(buffers: TiledBuffers) -> Iterator[Step]:
    """One pass, in either direction. Without AVX-512 it moves bf16 one element at a time."""
    has_avx512 = "avx512bw" in Path("/proc/cpuinfo").read_text()
    if buffers.is_packed or (buffers.workload.shard_bits == 16 and not has_avx512):
        return
    onednn = library("onednn_reorder")
    inner = [digit for digit in buffers.digits[2:] if digit.count > 1]
    dims, sizes = tuple(d.dim for d in inner), tuple(d.count for d in inner)
    strides = (buffers.digits[1].count * math.prod(sizes), math.prod(sizes))
    for shard, block in zip(buffers.shards, buffers.blocks, strict=True):
        part, padded = buffers.part_of(buffers.host, block), tuple(buffers.padded_shape)
        sides = [
            OneDnnSide(
                part.ctypes.data, 8 * part.itemsize, part.shape, (buffers.workload.columns, 1)
            ),
            OneDnnSide(
                shard.ctypes.data, 8 * shard.itemsize, padded, strides, len(inner), dims, sizes
            ),
        ]
        source, target = reversed(sides) if buffers.gathers else sides
        plan = onednn.plan(*map(Int64, part.shape), ctypes.byref(source), ctypes.byref(target))
        if not plan:
            return
        yield partial(onednn.run, ctypes.c_void_p(plan))


def tiled_contenders(buffers: TiledBuffers) -> Iterator[Contender]:
    forms = [("oneDNN", "reorder", onednn_steps(buffers))]
    steps_of = download_steps if buffers.gathers else upload_steps
    if not buffers.workload.tiles:
        forms.append(("copy_", "slices", dense_steps(buffers, by_torch)))
        forms.append(("ml_dtypes", "slices", dense_steps(buffers, by_numpy)))
    elif buffers.converts:
        forms.append(("XLA+torch", "two passes", steps_of(buffers, by_xla, by_torch)))
        forms.append(("XLA+ml_dtypes", "two passes", steps_of(buffers, by_xla, by_numpy)))
    else:
        is_alone = not buffers.gathers and buffers.workload.host_bits != 4
        name = "XLA" if is_alone else "XLA+NumPy"
        forms.append((name, "TransposePlan", steps_of(buffers, by_xla, by_numpy)))
    if buffers.workload.tiles and not buffers.is_packed:
        by_views = (
            download_steps(buffers, by_torch, by_torch)
            if buffers.gathers
            else upload_steps(buffers, by_torch, None)
        )
        forms.append(("copy_", "strided views", by_views))

    def run(steps: list[Step]) -> None:
        for step in steps:
            step()

    for peer, form, planned in forms:
        if steps := list(planned):
            yield Contender(peer, form, repeated(partial(run, steps)))
