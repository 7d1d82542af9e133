# SPDX-License-Identifier: Apache-2.0
"""Our row routing beside FBGEMM's bucketize operator, given what TorchRec gives it."""

from dataclasses import dataclass
from itertools import accumulate
from random import Random

import torch
from torchrec.distributed.sharding.rw_sharding import _get_bucketize_row_pos

import cases
import shardmath
from native_checks import RowIds, RowRouter
from tensors import random_bits


@dataclass(frozen=True)
class Case:
    rows: int
    world_size: int
    bucket_count: int = 0
    sizes: tuple[int, ...] = ()  # of each rank's rows, if they are given

    def text(self) -> str:
        if self.sizes:
            return f"row_wise_sizes({list(self.sizes)})"
        if self.bucket_count:
            return f"row_wise_buckets({self.world_size}, {self.bucket_count})"
        return f"row_wise({self.world_size})"


FIXED = [
    Case(10, 4),  # id 10 is past the table but within the last block
    Case(5, 4),
    Case(100, 7),  # id -1 goes to rank 1, but as an int32 to rank 3
    Case(48, 4, bucket_count=8),
    Case(42, 4, bucket_count=7),
    Case(12, 2, bucket_count=3),
    Case(40, 8, bucket_count=10),
    Case(12, 4, sizes=(0, 10, 0, 2)),
    Case(2**40 + 1, 7),
]


def draw(random: Random) -> Case:
    world_size = random.randint(1, 16)
    scale = random.choice([3, 100, 2**34])
    match random.randrange(3):
        case 0:
            return Case(random.randint(1, scale), world_size)
        case 1:
            count = random.randint(1, 5) * world_size + random.choice([0, random.randrange(16)])
            return Case(count * random.randint(1, scale), world_size, bucket_count=count)
    sizes = [1 + random.randrange(scale), *(random.randrange(scale) for _ in range(world_size - 1))]
    random.shuffle(sizes)
    return Case(sum(sizes), world_size, sizes=tuple(sizes))


def bucketize(case: Case, ids: torch.Tensor, kind: RowIds) -> tuple[torch.Tensor, torch.Tensor]:
    """Each id's rank and local row. Unbounded ids have the hash size 0."""
    block_size = -(-case.rows // (case.bucket_count or case.world_size))
    boundaries = None
    if case.sizes and kind != RowIds.UNBOUNDED:
        boundaries = [torch.tensor([0, *accumulate(case.sizes)])]
    elif case.bucket_count % case.world_size:
        boundaries = _get_bucketize_row_pos(case.world_size, [case.bucket_count], [block_size])
    counts, local_rows, _, _, positions = torch.ops.fbgemm.block_bucketize_sparse_features(
        lengths=ids.new_tensor([len(ids)]),
        indices=ids,
        bucketize_pos=False,
        sequence=True,
        block_sizes=ids.new_tensor([0 if kind == RowIds.UNBOUNDED else block_size]),
        my_size=case.world_size,
        total_num_blocks=ids.new_tensor([case.bucket_count]) if case.bucket_count else None,
        block_bucketize_pos=boundaries and [boundaries[0].to(ids.dtype)],
    )
    return torch.repeat_interleave(counts)[positions], local_rows[positions]


def check(case: Case) -> None:
    layout = shardmath.Layout.from_embedding(case.text(), (case.rows, 4))
    edges = torch.tensor([*(shard.offset[0] for shard in layout.shards), case.rows])
    near_edges = (edges[:, None] + torch.arange(-20, 21)).flatten()
    any_ids = random_bits([500], torch.int64)
    ids = torch.cat([near_edges, any_ids % case.rows, any_ids % (3 * case.rows), any_ids])
    for kind in RowIds:
        compare(case, ids, kind)
        if case.rows < 2**31:
            compare(case, ids.to(torch.int32), kind)


def compare(case: Case, ids: torch.Tensor, kind: RowIds) -> None:
    ranks, local_rows = bucketize(case, ids, kind)
    if kind == RowIds.BOUNDED:
        is_row = (ids >= 0) & (ids < case.rows)
        ranks, local_rows = ranks.where(is_row, -1), local_rows.where(is_row, -1)
    require_routes(RowRouter.of_text(case.text(), case.rows, kind), ids, ranks, local_rows)
    if kind == RowIds.UNBOUNDED and not case.sizes:
        require_routes(RowRouter.of_text(case.text(), 0, kind), ids, ranks, local_rows)

    # A layout does not show that sizes which look even were given one by one.
    if case.sizes and kind == RowIds.WRAPPED and looks_even(case):
        return
    last = case.world_size - 1
    table = shardmath.Layout.from_embedding(case.text(), (case.rows, 4), ranks=range(last, -1, -1))
    reversed_ranks = torch.where(ranks < 0, ranks, last - ranks)
    router = RowRouter.of_layout(table, kind, case.bucket_count)
    require_routes(router, ids, reversed_ranks, local_rows)


def looks_even(case: Case) -> bool:
    even = shardmath.Layout.from_embedding(f"row_wise({case.world_size})", (case.rows, 4))
    return case.sizes == tuple(shard.extent[0] for shard in even.shards)


def require_routes(
    router: RowRouter, ids: torch.Tensor, their_ranks: torch.Tensor, their_rows: torch.Tensor
) -> None:
    ranks, local_rows = torch.empty_like(ids), torch.empty_like(ids)
    router.route(ids, ranks, local_rows)
    ours = torch.stack([ids, ranks, local_rows], dim=1)
    theirs = torch.stack([ids, their_ranks, their_rows], dim=1)
    differ = (ours != theirs).any(dim=1)
    cases.require_equal("(id, rank, local row)", ours[differ].tolist(), theirs[differ].tolist())


if __name__ == "__main__":
    cases.run_cases("FBGEMM row routing", check, FIXED, draw, 500)
