# SPDX-License-Identifier: Apache-2.0
"""Row-wise Adagrad's state, beside TorchRec's metadata and its training, on four gloo ranks."""

import logging
import os
from dataclasses import dataclass
from random import Random
from typing import Any

import torch
import torch.distributed as dist
import torchrec
from torchrec.distributed import sharding_plan as helpers
from torchrec.distributed.embeddingbag import EmbeddingBagCollectionSharder
from torchrec.distributed.types import ShardedTensor, ShardingEnv, ShardingType
from torchrec.optim.apply_optimizer_in_backward import apply_optimizer_in_backward
from torchrec.optim.rowwise_adagrad import RowWiseAdagrad

import cases
import native_checks
import shardmath
from cases import MismatchError, Shape, require_equal, require_refusal
from check_torchrec_plans import tables_of
from ranks import run_on_ranks
from tensors import require_same_bits

WORLD_SIZE = 4
LOCAL_SIZE = 2  # so there are two hosts
LEARNING_RATE = 0.1


class AnySharder(EmbeddingBagCollectionSharder):  # type: ignore[misc]
    """TorchRec offers some of its sharding types only for accelerators, but they run on the CPU."""

    def sharding_types(self, compute_device_type: str) -> list[str]:
        return list(super().sharding_types("cuda"))


@dataclass(frozen=True)
class Table:
    shape: Shape
    call: str  # of one of TorchRec's helpers
    sharding_type: str | None = None  # for the one type that has no helper

    def layout(self) -> shardmath.Layout:
        return native_checks.embedding_layout(
            self.call, self.shape, (), "cpu", LOCAL_SIZE, WORLD_SIZE
        )


class Model:
    """One sharded table, whose backward pass takes a step of row-wise Adagrad."""

    def __init__(self, table: Table) -> None:
        tables, sharder = tables_of([table.shape]), AnySharder()
        apply_optimizer_in_backward(RowWiseAdagrad, tables.parameters(), {"lr": LEARNING_RATE})
        by_name = {"t0": eval(table.call, vars(helpers))}
        plan = helpers.construct_module_sharding_plan(
            tables, by_name, sharder, LOCAL_SIZE, WORLD_SIZE, "cpu"
        )
        plan["t0"].sharding_type = table.sharding_type or plan["t0"].sharding_type
        self.sharding_type = plan["t0"].sharding_type
        if self.sharding_type != "data_parallel":
            plan["t0"].compute_kernel = "fused"
        environment = ShardingEnv.from_process_group(dist.group.WORLD)
        self.module = sharder.shard(tables, plan, environment, torch.device("cpu"))
        self.layout = table.layout()
        self.state_layout = self.layout.row_state()

    def sharded_state(self) -> Any:
        """None on a rank that has no part of the table."""
        state = self.module.fused_optimizer.state_dict()["state"]
        return state.get("embedding_bags.t0.weight", {}).get("t0.momentum1")

    def sharded_weights(self) -> ShardedTensor:
        return self.module.state_dict()["embedding_bags.t0.weight"]

    def weights(self) -> list[torch.Tensor]:
        return local_tensors(self.sharded_weights())

    def state(self) -> list[torch.Tensor]:
        return local_tensors(self.sharded_state())

    def held(self) -> dict[str, tuple[shardmath.Layout, list[torch.Tensor]]]:
        return {
            "weights": (self.layout, self.weights()),
            "state": (self.state_layout, self.state()),
        }

    def train(self, step: int) -> None:
        """No row is looked up twice, so no sum depends on the order of the ranks."""
        rows, columns = self.layout.shape
        generator = torch.Generator().manual_seed(cases.SEED + step)
        batch_size = rows // WORLD_SIZE
        first = dist.get_rank() * batch_size
        ids = torch.randperm(rows, generator=generator)[first : first + batch_size]
        targets = torch.randn(rows, columns, generator=generator)[ids]
        features = torchrec.KeyedJaggedTensor(["t0"], ids, lengths=torch.ones_like(ids))
        (self.module(features).wait()["t0"] - targets).square().sum().backward()


def local_tensors(sharded: ShardedTensor | None) -> list[torch.Tensor]:
    """The module's own storage."""
    return [] if sharded is None else [shard.tensor.detach() for shard in sharded.local_shards()]


def whole(layout: shardmath.Layout, local: list[torch.Tensor]) -> torch.Tensor:
    """Joined by slicing and an all-reduce, with none of our copies."""
    result = torch.zeros(layout.shape)
    mine = [shard for shard in layout.shards if shard.device == dist.get_rank()]
    for shard, tensor in zip(mine, local, strict=True):
        box = tuple(slice(at, at + n) for at, n in zip(shard.offset, shard.extent, strict=True))
        result[box] = tensor
    dist.all_reduce(result)
    return result


def draw_table(random: Random, rows: int, widths: list[int]) -> Table:
    """Any sharding that cuts the columns into these widths."""
    shape, count = (rows, sum(widths)), len(widths)
    tables = [Table(shape, f"column_wise(size_per_rank={widths})")]
    if count == 1:
        calls = [
            f"table_wise(rank={random.randrange(WORLD_SIZE)})",
            "row_wise()",
            f"table_row_wise(host_index={random.randrange(2)})",
        ]
        tables += [Table(shape, call) for call in calls]
    if len(set(widths)) == 1:
        anywhere = random.choices(range(WORLD_SIZE), k=count)
        on_one_host = random.choices(random.choice([[0, 1], [2, 3]]), k=count)
        tables.append(Table(shape, f"column_wise(ranks={anywhere})"))
        tables.append(Table(shape, f"column_wise(ranks={on_one_host})", "table_column_wise"))
    if widths == [128, 128]:
        tables += [Table(shape, f"grid_shard(host_indexes={hosts})") for hosts in ([0, 1], [1, 0])]
    return random.choice(tables)


def draw_pair(random: Random) -> tuple[Table, Table]:
    equal = [4 * random.randint(1, 16)] * random.randint(2, WORLD_SIZE)
    unequal = [4 * random.randint(1, 16) for _ in range(random.randint(2, WORLD_SIZE))]
    widths = random.choice([equal[:1], equal[:1], equal, unequal, [128, 128]])
    rows = random.randint(2 * WORLD_SIZE, 100)
    return draw_table(random, rows, widths), draw_table(random, rows, widths)


EVERY_TYPE = [
    Table((9, 16), "data_parallel()"),
    Table((9, 16), "table_wise(rank=2)"),
    Table((9, 16), "row_wise()"),  # the last shard is empty
    # Never trained here: TorchRec's own lookups reach the wrong rows if the buckets fall unevenly.
    Table((18, 16), "row_wise(num_buckets=6)"),
    Table((9, 16), "table_row_wise(host_index=1)"),
    Table((9, 48), "column_wise(ranks=[3, 0, 3])"),
    Table((9, 48), "column_wise(ranks=[3, 2, 3])", "table_column_wise"),
    Table((9, 256), "grid_shard(host_indexes=[1, 0])"),
]
checked_types: set[str] = set()


def boxes_of(layout: shardmath.Layout) -> list[tuple[int, Shape, Shape]]:
    return [(shard.device, shard.offset, shard.extent) for shard in layout.shards]


def check_metadata(table: Table) -> None:
    model = Model(table)
    checked_types.add(model.sharding_type)
    layout = model.state_layout
    placed = zip(layout.shards, native_checks.placements(layout), strict=True)
    ours = [(list(shard.offset), list(shard.extent), placement) for shard, placement in placed]
    if model.sharding_type == "data_parallel":  # a plain parameter, whose state has no metadata
        (weight,) = model.module.parameters()
        state = RowWiseAdagrad([weight]).state[weight]["sum"]
        replicas = [([0], [state.numel()], f"rank:{rank}/cpu") for rank in range(WORLD_SIZE)]
        require_equal("replicas", ours, replicas)
        return
    mine = [shard.extent for shard in layout.shards if shard.device == dist.get_rank()]
    require_equal("local shapes", mine, [tuple(tensor.shape) for tensor in model.state()])
    if not mine:
        return
    metadata = model.sharded_state().metadata()
    require_equal("shape", layout.shape, tuple(metadata.size))
    theirs = [(s.shard_offsets, s.shard_sizes, str(s.placement)) for s in metadata.shards_metadata]
    require_equal("offsets, extents and placements", ours, theirs)
    for live, described in [
        (model.sharded_state(), layout),
        (model.sharded_weights(), model.layout),
    ]:
        require_equal("layout_of", boxes_of(shardmath.layout_of(live)), boxes_of(described))


MOVES = [
    (Table((21, 16), "row_wise()"), Table((21, 16), "table_wise(rank=1)")),
    (Table((21, 16), "table_row_wise(host_index=1)"), Table((21, 16), "row_wise()")),
    (Table((21, 48), "column_wise(ranks=[0, 1, 0])"), Table((21, 48), "column_wise([3, 3, 1])")),
    (Table((21, 256), "column_wise(ranks=[3, 0])"), Table((21, 256), "grid_shard([1, 0])")),
    (Table((21, 256), "grid_shard([0, 1])"), Table((21, 256), "column_wise(ranks=[2, 2])")),
]


def check_training(tables: tuple[Table, Table]) -> None:
    """A model that has moved takes the same next step as the one that stayed."""
    old, new, stateless = Model(tables[0]), Model(tables[1]), Model(tables[1])
    old.train(step=0)
    old.train(step=1)
    shardmath.move_tensors(old.held(), new.held())
    shardmath.move_tensors(
        {"weights": old.held()["weights"]}, {"weights": stateless.held()["weights"]}
    )

    for model in (old, new, stateless):
        model.train(step=2)
    expected = whole(old.layout, old.weights())
    require_same_bits("weights", whole(new.layout, new.weights()), expected)
    require_same_bits(
        "state", whole(new.state_layout, new.state()), whole(old.state_layout, old.state())
    )
    if torch.allclose(whole(stateless.layout, stateless.weights()), expected):
        raise MismatchError("the step does not depend on the state, so it shows nothing")


OTHER_BLOCKS = [
    (
        Table((9, 128), "column_wise(size_per_rank=[32, 96])"),
        Table((9, 128), "column_wise([0, 1])"),
    ),
    (Table((9, 128), "column_wise([0, 1])"), Table((9, 128), "row_wise()")),
]


def check_refusal(tables: tuple[Table, Table]) -> None:
    old, new = (Model(table).held() for table in tables)
    require_refusal(lambda: shardmath.move_tensors(old, new), "column blocks")


def check_on_rank() -> None:
    os.environ["LOCAL_WORLD_SIZE"] = str(LOCAL_SIZE)
    quiet = dist.get_rank() != 0

    def draw(random: Random) -> Table:
        return draw_pair(random)[0]

    cases.run_cases("TorchRec's row state", check_metadata, EVERY_TYPE, draw, 40, quiet=quiet)
    require_equal("sharding types", checked_types, {kind.value for kind in ShardingType})
    cases.run_cases("TorchRec training", check_training, MOVES, draw_pair, 20, quiet=quiet)
    for tables in OTHER_BLOCKS:
        check_refusal(tables)


if __name__ == "__main__":
    logging.getLogger("torchrec").setLevel(logging.ERROR)  # it warns for each module on a host
    run_on_ranks(WORLD_SIZE, check_on_rank)
