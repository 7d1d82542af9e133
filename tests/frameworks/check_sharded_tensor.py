# SPDX-License-Identifier: Apache-2.0
"""layout_of on PyTorch's ShardedTensor, on four gloo ranks. check_torchrec_state has TorchRec's."""

from dataclasses import dataclass
from itertools import pairwise
from random import Random
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed._shard import sharded_tensor
from torch.distributed._shard.sharding_spec import (
    ChunkShardingSpec,
    EnumerableShardingSpec,
    ShardMetadata,
)

import cases
import shardmath
from cases import Shape, require_equal, require_refusal
from ranks import run_on_ranks
from tensors import gather, random_bits, require_same_bits

WORLD_SIZE = 4


def compare(tensor: Any, host: torch.Tensor) -> None:
    """Fills each local shard by its own metadata, and joins them all by our layout."""
    for shard in tensor.local_shards():
        box = zip(shard.metadata.shard_offsets, shard.metadata.shard_sizes, strict=True)
        shard.tensor.copy_(host[tuple(slice(start, start + size) for start, size in box)])
    layout = shardmath.layout_of(tensor)
    by_rank: list[Any] = [None] * WORLD_SIZE
    dist.all_gather_object(by_rank, [shard.tensor for shard in tensor.local_shards()])
    shards = [by_rank[shard.rank].pop(0) for shard in layout.shards]
    require_equal("the local shards that are left over", by_rank, [[]] * WORLD_SIZE)
    require_same_bits("gather of the local shards", gather(layout, shards), host)


@dataclass(frozen=True)
class Chunks:
    shape: Shape
    dim: int
    ranks: Shape


CHUNKS = [Chunks((5, 3), 0, (0, 1, 2, 3)), Chunks((4, 9), 1, (3, 1, 3))]  # the first ends at 6


def draw_chunks(random: Random) -> Chunks:
    shape = tuple(random.randint(1, 12) for _ in range(random.randint(1, 3)))
    ranks = tuple(random.choices(range(WORLD_SIZE), k=random.randint(1, 6)))
    return Chunks(shape, random.randrange(len(shape)), ranks)


def check_chunks(case: Chunks) -> None:
    spec = ChunkShardingSpec(case.dim, [f"rank:{rank}/cpu" for rank in case.ranks])
    compare(sharded_tensor.empty(spec, case.shape), random_bits(case.shape, torch.float32))


def check_bricks(seed: int) -> None:
    """Bands of rows, each cut into columns of its own, in any order and on any ranks."""
    random, shape = Random(seed), (9, 11)

    def spans(size: int) -> list[tuple[int, int]]:
        return list(pairwise([0, *sorted(random.sample(range(1, size), 2)), size]))

    shards = [
        ShardMetadata([top, left], [bottom - top, right - left], f"rank:{random.randrange(4)}/cpu")
        for top, bottom in spans(shape[0])
        for left, right in spans(shape[1])
    ]
    random.shuffle(shards)
    tensor = sharded_tensor.empty(EnumerableShardingSpec(shards), shape, dtype=torch.bfloat16)
    compare(tensor, random_bits(shape, torch.bfloat16))


def check_subgroup() -> None:
    """Placements name global ranks, not those of the group."""
    group = dist.new_group([1, 3])
    if dist.get_rank() in (1, 3):
        spec = ChunkShardingSpec(0, ["rank:3/cpu", "rank:1/cpu"])
        layout = shardmath.layout_of(sharded_tensor.empty(spec, (4, 2), process_group=group))
        require_equal("ranks", [shard.rank for shard in layout.shards], [3, 1])


def check_refusals() -> None:
    spec = ChunkShardingSpec(0, [f"rank:{rank}/cpu" for rank in range(WORLD_SIZE)])
    tensor = sharded_tensor.empty(spec, (8, 2))
    require_refusal(lambda: shardmath.to_host(tensor), "other processes", TypeError)
    require_refusal(lambda: shardmath.layout_of(tensor, strided_cut="fsdp"), "DTensor", TypeError)
    tensor.local_shards().clear()
    require_refusal(lambda: shardmath.layout_of(tensor), "but its local shards have []")


def check_on_rank() -> None:
    name, quiet = f"ShardedTensor {torch.__version__}", dist.get_rank() != 0
    check_subgroup()
    check_refusals()
    cases.run_cases(f"{name}, chunks", check_chunks, CHUNKS, draw_chunks, 60, quiet=quiet)
    cases.run_cases(
        f"{name}, bricks", check_bricks, [], lambda random: random.getrandbits(32), 30, quiet=quiet
    )


if __name__ == "__main__":
    run_on_ranks(WORLD_SIZE, check_on_rank)
