# SPDX-License-Identifier: Apache-2.0
"""The layout of a ShardedTensor, which is also what TorchRec's state dicts hold."""

from typing import Any

import torch.distributed as dist

from .._error import Error
from .._native import Layout


def _rank_of(shard: Any, bare_rank: int | None = None) -> int:
    """`bare_rank` is that of a placement which names only a device, such as "cpu"."""
    rank: int | None = None if shard.placement is None else shard.placement.rank()
    if rank is None:
        rank = bare_rank
    if rank is None:
        raise Error(
            f"the shard at {shard.shard_offsets} is placed on {shard.placement}, which names no "
            "rank; describe the tensor with Layout.from_boxes",
            "unsupported",
        )
    return rank


def _check_local_shards(tensor: Any, shards: list[Any]) -> None:
    """Some of TorchRec's plans write rank 0 into the placement of every shard on a CPU."""
    rank = dist.get_rank()
    listed = [(s.shard_offsets, s.shard_sizes) for s in shards if _rank_of(s) == rank]
    held = [(s.metadata.shard_offsets, list(s.tensor.shape)) for s in tensor.local_shards()]
    # PyTorch keeps no local tensor for some empty shards.
    if [box for box in listed if all(box[1])] != [box for box in held if all(box[1])]:
        raise Error(
            f"the metadata gives rank {rank} the offsets and sizes {listed}, but its local shards "
            f"have {held}; describe the tensor with Layout.from_boxes",
            "buffer_mismatch",
        )


def layout_of(tensor: Any) -> Layout:
    metadata = tensor.metadata()
    shape, shards = tuple(metadata.size), metadata.shards_metadata
    # For inference, TorchRec keeps every shard in one process, and names only their devices.
    is_local = len(tensor.local_shards()) == len(shards) and all(
        shard.placement is None or shard.placement.rank() is None for shard in shards
    )
    own_rank = dist.get_rank() if dist.is_initialized() else 0
    if dist.is_initialized() and not is_local:
        _check_local_shards(tensor, shards)
    boxes = []
    for shard in shards:
        offset = shard.shard_offsets
        if not all(shard.shard_sizes):  # ChunkShardingSpec can put an empty shard past the end
            offset = [min(start, size) for start, size in zip(offset, shape, strict=True)]
        boxes.append((_rank_of(shard, own_rank if is_local else None), offset, shard.shard_sizes))
    return Layout.from_boxes(shape, boxes)
