# SPDX-License-Identifier: Apache-2.0
"""WireOrder::kTorchRec beside the buffers of TorchRec 1.2, the release that reshards that way."""

import logging
import warnings
from dataclasses import dataclass
from random import Random
from typing import Any
from unittest import mock

import torch
import torch.distributed as dist
from torchrec.distributed import sharding_plan as helpers
from torchrec.distributed.embeddingbag import EmbeddingBagCollectionSharder
from torchrec.distributed.sharding.dynamic_sharding import shards_all_to_all
from torchrec.distributed.types import ShardingEnv

import cases
import native_checks
from cases import Shape, require_equal
from check_torchrec_moves import WORLD_SIZE, Table, layout_of, local_shards
from check_torchrec_plans import tables_of
from ranks import run_on_ranks
from tensors import require_same_bits


@dataclass(frozen=True)
class Case:
    tables: tuple[Table, ...]


FIXED = [Case((Table((4, 16), (0, 1), (1, 0)), Table((4, 16), (0,), (1,))))]


def draw(random: Random) -> Case:
    """TorchRec needs tables of one height, with at most one shard of each on a rank."""
    rows, tables = random.randint(1, 50), []
    for _ in range(random.randint(1, 4)):
        count = random.randint(1, WORLD_SIZE)
        old, new = (tuple(random.sample(range(WORLD_SIZE), count)) for _ in range(2))
        tables.append(Table((rows, 4 * count * random.randint(1, 5)), old, new))
    return Case(tuple(tables))


def plan_of(tables: Any, ranks_by_table: list[Shape]) -> Any:
    by_name = {f"t{i}": helpers.column_wise(list(ranks)) for i, ranks in enumerate(ranks_by_table)}
    sharder = EmbeddingBagCollectionSharder()
    return helpers.construct_module_sharding_plan(tables, by_name, sharder, device_type="cpu")


def check(case: Case) -> None:
    tables, sharder = tables_of([t.shape for t in case.tables]), EmbeddingBagCollectionSharder()
    environment, cpu = ShardingEnv.from_process_group(dist.group.WORLD), torch.device("cpu")
    old_plan = plan_of(tables, [table.old_ranks for table in case.tables])
    new_plan = plan_of(tables, [table.new_ranks for table in case.tables])
    module = sharder.shard(tables, old_plan, environment, cpu)
    sources = [s.tensor.normal_().clone() for _, s in local_shards(module, len(case.tables))]

    # The first step of sharder.reshard, whose later ones need CUDA.
    with mock.patch.object(dist, "all_to_all_single", wraps=dist.all_to_all_single) as call:
        arrivals, received = shards_all_to_all(
            module, module.state_dict(), cpu, new_plan, environment, module.extend_shard_name
        )
    theirs = call.call_args.kwargs
    parts = received.split([width for _, width in arrivals])
    by_table = {name: part.T for (name, _), part in zip(arrivals, parts, strict=True)}
    their_targets = [by_table[name] for name in sorted(by_table)]

    moves = [
        (layout_of(t.shape, t.old_ranks), layout_of(t.shape, t.new_ranks), 4) for t in case.tables
    ]
    plan = native_checks.TorchRecAllToAll(moves, dist.get_rank(), WORLD_SIZE)
    send = torch.empty(plan.send_bytes // 4)
    targets = [torch.empty(target.shape) for target in their_targets]

    def exchange(send_counts: list[int], receive_counts: list[int]) -> None:
        require_equal("send splits", send_counts, theirs["input_split_sizes"])
        require_equal("receive splits", receive_counts, theirs["output_split_sizes"])

    plan.run(sources, targets, send, theirs["output"], exchange)
    require_same_bits("the send buffer", send, theirs["input"].flatten())
    for ours, their_target in zip(targets, their_targets, strict=True):
        require_same_bits("a shard from TorchRec's receive buffer", ours, their_target)


def check_on_rank() -> None:
    torch.set_grad_enabled(False)
    cases.run_cases("TorchRec wire order", check, FIXED, draw, 20, quiet=dist.get_rank() != 0)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="torchrec")  # about its own calls to PyTorch
    logging.getLogger("torchrec").setLevel(logging.ERROR)
    run_on_ranks(WORLD_SIZE, check_on_rank)
