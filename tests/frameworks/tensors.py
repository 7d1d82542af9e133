# SPDX-License-Identifier: Apache-2.0
"""Gather and scatter into PyTorch tensors of noise, and ways to make and compare them."""

import math
from collections.abc import Sequence

import torch

import shardmath
from cases import SEED, require_equal


def random_bits(shape: Sequence[int], dtype: torch.dtype, salt: int = 0) -> torch.Tensor:
    """Any bit pattern, NaNs included. The same in every process."""
    generator = torch.Generator().manual_seed(SEED + salt)
    size_bytes = math.prod(shape) * dtype.itemsize
    raw = torch.randint(256, (size_bytes + 8,), dtype=torch.uint8, generator=generator)
    return raw.view(dtype)[: math.prod(shape)].clone().reshape(tuple(shape))


def gather(layout: shardmath.Layout, shards: Sequence[torch.Tensor]) -> torch.Tensor:
    # Noise, so that a byte which is not written shows.
    host = random_bits(layout.shape, shards[0].dtype, salt=999)
    shardmath.gather(layout, shards, out=host)
    return host


def scatter(layout: shardmath.Layout, host: torch.Tensor) -> list[torch.Tensor]:
    shards = [random_bits(shard.buffer_shape, host.dtype, salt=999) for shard in layout.shards]
    shardmath.scatter(layout, host, out=shards)
    return shards


def require_same_bits(what: str, ours: torch.Tensor, theirs: torch.Tensor) -> None:
    require_equal(what, (ours.shape, ours.dtype), (theirs.shape, theirs.dtype))
    integer = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[ours.dtype.itemsize]
    wrong = (ours.view(integer) != theirs.view(integer)).nonzero()
    require_equal(f"{what}: the first indices that differ", wrong[:4].tolist(), [])
