# SPDX-License-Identifier: Apache-2.0
"""Our embedding layouts beside the plans that TorchRec's helpers and its planner make."""

import logging
from dataclasses import dataclass
from random import Random
from typing import Any

import torch
import torchrec
from torchrec.distributed import sharding_plan as helpers
from torchrec.distributed.embeddingbag import EmbeddingBagCollectionSharder
from torchrec.distributed.planner import EmbeddingShardingPlanner, ParameterConstraints, Topology
from torchrec.distributed.types import ParameterSharding

import cases
import native_checks
import shardmath
from cases import Shape, require_equal


def tables_of(shapes: list[Shape], device: str = "meta") -> torchrec.EmbeddingBagCollection:
    """Table i is named "t<i>", and so is its one feature."""
    configs = [
        torchrec.EmbeddingBagConfig(rows, columns, f"t{i}", feature_names=[f"t{i}"])
        for i, (rows, columns) in enumerate(shapes)
    ]
    return torchrec.EmbeddingBagCollection(configs, device=torch.device(device))


@dataclass(frozen=True)
class Case:
    shape: Shape
    kind: str  # one of EmbeddingSharding's factories
    arguments: tuple[Any, ...]
    local_size: int = 4
    world_size: int = 8
    device_type: str = "cuda"  # only named in the plan

    def layout(self, ranks: list[int] | None = None) -> shardmath.Layout:
        text = f"{self.kind}({', '.join(map(str, self.arguments))})"
        return native_checks.embedding_layout(
            text, self.shape, ranks or [], self.device_type, self.local_size
        )


def require_same_plan(layout: shardmath.Layout, plan: ParameterSharding) -> None:
    require_equal("ranks", [shard.device for shard in layout.shards], plan.ranks)
    if plan.sharding_spec is None:  # data-parallel
        require_equal("extents", {shard.extent for shard in layout.shards}, {layout.shape})
        return
    require_equal(
        "offsets and extents",
        [(list(shard.offset), list(shard.extent)) for shard in layout.shards],
        [(shard.shard_offsets, shard.shard_sizes) for shard in plan.sharding_spec.shards],
    )


def require_same_placements(layout: shardmath.Layout, plan: ParameterSharding) -> None:
    if plan.sharding_spec is not None:
        theirs = [str(shard.placement) for shard in plan.sharding_spec.shards]
        require_equal("placements", native_checks.placements(layout), theirs)


# Each of our kinds as a call of TorchRec's helpers.
SPELLINGS = {
    "table_wise": "table_wise(rank={0})",
    "data_parallel": "data_parallel()",
    "row_wise": "row_wise()",
    "row_wise_sizes": "row_wise(({0}, 'cuda'))",
    "row_wise_buckets": "row_wise(num_buckets={1})",
    "column_wise": "column_wise(ranks={0})",
    "column_wise_sizes": "column_wise(size_per_rank={0})",
    "table_row_wise": "table_row_wise(host_index={0})",
    "grid": "grid_shard(host_indexes={0})",
}

HELPER_CASES = [
    Case((10, 16), "row_wise", (4,), world_size=4),
    Case((5, 16), "row_wise", (4,), world_size=4),
    Case((12, 8), "row_wise_sizes", ([10, 5, 0, 3],)),
    Case((60, 8), "row_wise_buckets", (8, 12)),
    Case((7, 16), "column_wise", ([7, 6, 5, 4, 3, 2, 1, 0],)),  # four ranks are dropped
    Case((7, 12), "column_wise", ([0, 1],)),  # 6 is no multiple of 4: one shard
    Case((9, 320), "grid", ([1, 0], 4)),
]


def draw_sizes(random: Random, total: int, count: int) -> list[int]:
    """They cover the total, perhaps with a surplus and with zeros."""
    ends = [
        *sorted(random.randint(0, total) for _ in range(count - 1)),
        total + random.randint(0, 2),
    ]
    return [end - start for start, end in zip([0, *ends], ends, strict=False)]


def draw_for_helper(random: Random) -> Case:
    local_size, host_count = random.randint(1, 4), random.randint(1, 3)
    world_size = local_size * host_count
    rows, columns = random.choice([20, 10**7]), 4 * random.randint(1, 100)
    rows = random.randint(1, rows)
    kind = random.choice(list(SPELLINGS))
    arguments: tuple[Any, ...] = (world_size,)
    match kind:
        case "table_wise":
            arguments = (random.randrange(world_size),)
        case "row_wise_sizes" | "column_wise_sizes":
            total = rows if kind == "row_wise_sizes" else columns
            arguments = (draw_sizes(random, total, world_size),)
        case "row_wise_buckets":
            arguments = (world_size, random.randint(world_size, 40))
            rows *= arguments[1]
        case "column_wise":
            arguments = (random.choices(range(world_size), k=random.randint(1, 8)),)
            columns = random.randint(1, 48) * len(arguments[0])
        case "table_row_wise":
            arguments = (random.randrange(host_count), local_size)
        case "grid":
            arguments = (random.choices(range(host_count), k=random.randint(1, 3)), local_size)
            columns = random.choice([128, 132, 160]) * len(arguments[0])
    device_type = random.choice(["cpu", "cuda", "mtia", "xpu", "hpu", "xla"])
    return Case((rows, columns), kind, arguments, local_size, world_size, device_type)


def check_helper(case: Case) -> None:
    spelling = SPELLINGS[case.kind].format(*case.arguments)
    plan = helpers.construct_module_sharding_plan(
        tables_of([case.shape]),
        {"t0": eval(spelling, vars(helpers))},
        EmbeddingBagCollectionSharder(),
        case.local_size,
        case.world_size,
        case.device_type,
    )["t0"]
    require_same_plan(case.layout(), plan)
    if case.kind != "row_wise_sizes":  # whose placements are the caller's own
        require_same_placements(case.layout(), plan)
    sizes = {"local_size": case.local_size, "world_size": case.world_size}
    require_same_plan(
        native_checks.embedding_layout(spelling, case.shape, (), "cpu", **sizes), plan
    )
    if plan.sharding_spec is not None:
        printed = native_checks.shard_metadata_layout(repr(plan), case.shape)
        require_same_plan(printed, plan)
        require_same_placements(printed, plan)


def draw_with_devices(random: Random) -> str:
    """A call for a table of 12 rows and 64 columns."""
    types = random.choices(["cpu", "cuda", "mtia", "meta"], k=random.choice([1, 2, 4]))
    ranks = random.choices(range(8), k=len(types))
    heights, widths = draw_sizes(random, 12, len(types)), draw_sizes(random, 64, len(types))
    return random.choice(
        [
            f"table_wise({ranks[0]}, {types[0]!r})",
            f"table_wise(device={types[0]!r}, rank={ranks[0]}, compute_kernel='quant')",
            f"row_wise(({heights}, {types[0]!r}))",
            f"row_wise(sizes_placement=({heights}, {types}))",
            f"column_wise(ranks={ranks}, device_types={types})",
            f"column_wise(size_per_rank={widths}, device_types={types})",
        ]
    )


def check_devices(call: str) -> None:
    shape = (12, 64)
    plan = helpers.construct_module_sharding_plan(
        tables_of([shape]),
        {"t0": eval(call, vars(helpers))},
        EmbeddingBagCollectionSharder(),
        local_size=4,
        world_size=8,
        device_type="cuda",
    )["t0"]
    for layout in [
        native_checks.embedding_layout(call, shape, device_type="cuda", local_size=4),
        native_checks.shard_metadata_layout(repr(plan), shape),
    ]:
        require_same_plan(layout, plan)
        require_same_placements(layout, plan)


def draw_by_memory(random: Random) -> Case:
    memory = [random.choice([1, 3, 48, 80 << 30]) for _ in range(random.randint(1, 8))]
    bucket_count = random.choice([0, random.randint(len(memory), 100)])
    rows = random.randint(1, 1000) * max(bucket_count, 1)
    return Case((rows, 8), "row_wise_memory", (memory, bucket_count))


def check_by_memory(case: Case) -> None:
    memory, bucket_count = case.arguments
    sizes, offsets = helpers.calculate_shard_sizes_and_offsets(
        torch.empty(case.shape, device="meta"),
        world_size=len(memory),
        local_world_size=len(memory),
        sharding_type="row_wise",
        device_memory_sizes=memory,
        num_buckets=bucket_count or None,
    )
    shards = case.layout().shards
    require_equal("offsets", [list(shard.offset) for shard in shards], offsets)
    require_equal("extents", [list(shard.extent) for shard in shards], sizes)


# The planner's name for each kind that it is asked for.
PLANNED = {
    "table_wise": "table_wise",
    "row_wise": "row_wise",
    "column_wise_blocks": "column_wise",
    "table_row_wise": "table_row_wise",
    "table_column_wise": "table_column_wise",
    "grid": "grid_shard",
}


def draw_for_planner(random: Random) -> Case:
    local_size, host_count = random.randint(2, 4), random.randint(2, 3)
    width, block_count = 4 * random.randint(1, 40), random.randint(1, 6)
    kind = random.choice(list(PLANNED))
    arguments = {
        "table_wise": (0,),
        "row_wise": (local_size * host_count,),
        "column_wise_blocks": (1, random.randint(1, width)),
        "table_row_wise": (0, local_size),
        "table_column_wise": (0, local_size, random.randint(1, width)),
        "grid": ([0] * block_count, local_size, width),
    }[kind]
    shape = (random.randint(1, 5000), width * block_count)
    return Case(shape, kind, arguments, local_size, local_size * host_count)


def check_planner(case: Case) -> None:
    """The planner picks the ranks by cost, so they are given to us; the boxes are ours to find."""
    cuts_columns = "column" in case.kind or case.kind == "grid"
    constraints = ParameterConstraints(
        sharding_types=[PLANNED[case.kind]],
        compute_kernels=["fused"],
        min_partition=case.arguments[-1] if cuts_columns else None,
    )
    topology = Topology(case.world_size, case.device_type, local_world_size=case.local_size)
    planner = EmbeddingShardingPlanner(topology, constraints={"t0": constraints}, stats=[])
    plan = planner.plan(tables_of([case.shape]), [EmbeddingBagCollectionSharder()]).plan[""]["t0"]
    require_same_plan(case.layout(plan.ranks), plan)
    require_same_placements(case.layout(plan.ranks), plan)


if __name__ == "__main__":
    logging.getLogger("torchrec").setLevel(logging.ERROR)  # the planner warns on every call
    cases.run_cases("TorchRec plan helpers", check_helper, HELPER_CASES, draw_for_helper, 500)
    on_cuda = ["table_wise(5, device='cuda')"]
    cases.run_cases("TorchRec's named devices", check_devices, on_cuda, draw_with_devices, 300)
    rounded_down = Case((49, 8), "row_wise_memory", ([1, 48], 0))
    cases.run_cases("TorchRec rows by memory", check_by_memory, [rounded_down], draw_by_memory, 500)
    wide_blocks = Case((100, 320), "column_wise_blocks", (1, 128))
    cases.run_cases("TorchRec planner", check_planner, [wide_blocks], draw_for_planner, 60)
