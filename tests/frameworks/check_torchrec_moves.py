# SPDX-License-Identifier: Apache-2.0
"""Moves the weights of a sharded TorchRec module into one with another plan, on four gloo ranks."""

from dataclasses import dataclass
from random import Random
from typing import Any

import torch
import torch.distributed as dist
import torchrec
from torch.distributed.device_mesh import init_device_mesh
from torchrec.distributed import sharding_plan as helpers
from torchrec.distributed.embeddingbag import EmbeddingBagCollectionSharder
from torchrec.distributed.types import ShardingEnv

import cases
import shardmath
from cases import Shape, require_equal, require_refusal
from check_torchrec_plans import tables_of
from ranks import run_on_ranks
from tensors import require_same_bits

WORLD_SIZE = 4
ROW_WISE = ()


@dataclass(frozen=True)
class Table:
    shape: Shape
    old_ranks: Shape  # of the column shards, or ROW_WISE
    new_ranks: Shape


@dataclass(frozen=True)
class Case:
    tables: tuple[Table, ...]
    max_buffer_bytes: int = 1 << 30


FIXED = [
    Case((Table((4, 16), (0, 1), (1, 0)), Table((4, 16), (0,), (1,)))),
    Case((Table((50, 24), (0, 1), (2, 0, 1)),)),  # the widths change
    Case((Table((9, 32), (3, 3, 1, 3), (2, 2)), Table((70, 8), (0, 1), (0, 1)))),
    Case((Table((101, 32), ROW_WISE, (3, 2, 1, 0)),), max_buffer_bytes=500),  # in several rounds
]


def draw(random: Random) -> Case:
    def ranks() -> Shape:
        return tuple(random.choices(range(WORLD_SIZE), k=random.randint(0, 4)))

    tables = tuple(
        Table((random.randint(1, 300), 48 * random.randint(1, 3)), ranks(), ranks())
        for _ in range(random.randint(1, 4))
    )
    return Case(tables, random.choice([4096, 1 << 30]))


def layout_of(shape: Shape, ranks: Shape) -> shardmath.Layout:
    text = f"column_wise({list(ranks)})" if ranks else f"row_wise({WORLD_SIZE})"
    return shardmath.Layout.from_embedding(text, shape)


def shard_module(
    shapes: list[Shape], ranks_by_table: list[Shape], as_dtensors: bool = False
) -> torch.nn.Module:
    tables, sharder = tables_of(shapes), EmbeddingBagCollectionSharder()
    by_name = {
        f"t{i}": helpers.column_wise(list(ranks), compute_kernel="fused")
        if ranks
        else helpers.row_wise(compute_kernel="fused")
        for i, ranks in enumerate(ranks_by_table)
    }
    plan = helpers.construct_module_sharding_plan(tables, by_name, sharder, device_type="cpu")
    environment = ShardingEnv.from_process_group(dist.group.WORLD)
    if as_dtensors:
        environment.output_dtensor = True
        environment.device_mesh = init_device_mesh("cpu", (WORLD_SIZE,))
    return sharder.shard(tables, plan, environment, torch.device("cpu"))


def local_shards(module: torch.nn.Module, table_count: int) -> list[tuple[int, Any]]:
    """This rank's shards of each table in turn. Their tensors are the module's own storage."""
    state = module.state_dict()
    return [
        (table, shard)
        for table in range(table_count)
        for shard in state[f"embedding_bags.t{table}.weight"].local_shards()
    ]


def part_of(weights: torch.Tensor, shard: Any) -> torch.Tensor:
    (row, column), (rows, columns) = shard.metadata.shard_offsets, shard.metadata.shard_sizes
    return weights[row : row + rows, column : column + columns]


def check_layouts(module: torch.nn.Module, planned: list[shardmath.Layout]) -> None:
    live = [shardmath.layout_of(weights) for weights in module.state_dict().values()]
    require_equal("layout_of each table", live, planned)


def check_dtensor_state() -> None:
    """Its placements say Shard(1), whichever ranks the plan gave the columns to."""
    module = shard_module([(4, 32)], [(3, 1, 2, 0)], as_dtensors=True)
    (weights,) = module.state_dict().values()
    require_refusal(lambda: shardmath.layout_of(weights), "wraps a list of local shards")


def check_lookups(module: torch.nn.Module, weights: list[torch.Tensor]) -> None:
    """Bags of one id each, so that a lookup gives a row as it is."""
    names = [f"t{i}" for i in range(len(weights))]
    ids = [torch.randint(len(table), (8,)) for table in weights]
    values = torch.cat(ids)
    features = torchrec.KeyedJaggedTensor(names, values, lengths=torch.ones_like(values))
    found = module(features).wait()
    for name, table, rows in zip(names, weights, ids, strict=True):
        require_same_bits(f"rows looked up in {name}", found[name], table[rows])


def check(case: Case) -> None:
    shapes = [table.shape for table in case.tables]
    old = shard_module(shapes, [table.old_ranks for table in case.tables])
    new = shard_module(shapes, [table.new_ranks for table in case.tables])
    old_shards, new_shards = local_shards(old, len(shapes)), local_shards(new, len(shapes))
    torch.manual_seed(cases.SEED)
    weights = [torch.randn(shape) for shape in shapes]
    for table, shard in old_shards:
        shard.tensor.copy_(part_of(weights[table], shard))

    check_layouts(old, [layout_of(table.shape, table.old_ranks) for table in case.tables])
    check_layouts(new, [layout_of(table.shape, table.new_ranks) for table in case.tables])
    shardmath.move_tensors(
        old.state_dict(), new.state_dict(), max_buffer_bytes=case.max_buffer_bytes
    )

    for table, shard in new_shards:
        require_same_bits(
            f"table {table}, {shard.metadata}", shard.tensor, part_of(weights[table], shard)
        )
    check_lookups(new, weights)


def check_on_rank() -> None:
    torch.set_grad_enabled(False)
    check_dtensor_state()
    cases.run_cases("TorchRec all-to-all", check, FIXED, draw, 20, quiet=dist.get_rank() != 0)


if __name__ == "__main__":
    run_on_ranks(WORLD_SIZE, check_on_rank)
