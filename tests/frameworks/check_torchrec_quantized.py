# SPDX-License-Identifier: Apache-2.0
"""Our quantized shards beside the storage of a sharded TorchRec module's lookup kernels."""

from dataclasses import dataclass
from random import Random
from typing import Any

import torch
from torchrec.distributed import sharding_plan as helpers
from torchrec.distributed.global_settings import set_propogate_device
from torchrec.distributed.quant_embeddingbag import QuantEmbeddingBagCollectionSharder
from torchrec.distributed.types import ShardingEnv
from torchrec.inference.modules import quantize_embeddings
from torchrec.quant.embedding_modules import quant_prep_enable_quant_state_dict_split_scale_bias

import cases
import shardmath
from cases import require_equal
from check_torchrec_plans import tables_of
from tensors import gather, require_same_bits, scatter

WORLD_SIZE = 4
DTYPES = {8: torch.qint8, 4: torch.quint4x2, 2: torch.quint2x4}


@dataclass(frozen=True)
class Case:
    rows: int
    columns: int
    bits: int
    ranks: tuple[int, ...] = ()  # of the column shards; row-wise if there are none


FIXED = [
    Case(10, 16, 4, (0, 1)),
    Case(7, 128, 8, (3, 2, 1, 0)),
    Case(3, 64, 2, (1, 0, 1, 2)),
    Case(10, 16, 4),
]


def draw(random: Random) -> Case:
    bits = random.choice(list(DTYPES))
    ranks = tuple(random.choices(range(WORLD_SIZE), k=random.randint(0, 6)))
    # FBGEMM needs an even number of bytes in each row of each shard.
    columns = (8 if bits == 2 else 4) * random.randint(1, 12) * max(len(ranks), 1)
    return Case(random.randint(1, 200), columns, bits, ranks)


def check_layout_of(codes: Any) -> None:
    """For inference, one process holds every shard, and the columns count bytes."""
    require_equal(
        "layout_of the codes",
        sorted((s.offset, s.extent) for s in shardmath.layout_of(codes).shards),
        sorted((tuple(s.metadata.shard_offsets), s.tensor.shape) for s in codes.local_shards()),
    )


def their_shards(case: Case, weights: torch.Tensor) -> dict[tuple[int, ...], torch.Tensor]:
    """Each shard's raw rows, by its offset in the table."""
    model = torch.nn.Sequential(tables_of([(case.rows, case.columns)], "cpu"))
    model[0].embedding_bags["t0"].weight.data = weights
    quant_prep_enable_quant_state_dict_split_scale_bias(model[0])
    tables = quantize_embeddings(model, DTYPES[case.bits], inplace=True)[0]
    sharder = QuantEmbeddingBagCollectionSharder()
    helper = helpers.column_wise(ranks=list(case.ranks)) if case.ranks else helpers.row_wise()
    plan = helpers.construct_module_sharding_plan(
        tables, {"t0": helper}, sharder, WORLD_SIZE, WORLD_SIZE, "cpu"
    )
    plan["t0"].compute_kernel = "quant"
    sharded = sharder.shard(
        tables, plan, ShardingEnv.from_local(WORLD_SIZE, 0), torch.device("cpu")
    )
    sharded.load_state_dict(tables.state_dict())

    if len(plan["t0"].ranks) > 1:  # the state of one shard is a plain tensor
        check_layout_of(sharded.state_dict()["embedding_bags.t0.weight"])

    shards = {}
    for kernel, config in sharded.tbes_configs().items():
        storage = kernel.split_embedding_weights(split_scale_shifts=False)
        for table, (rows, _) in zip(config.embedding_tables, storage, strict=True):
            shards[tuple(table.local_metadata.shard_offsets)] = rows
    return shards


def check(case: Case) -> None:
    generator = torch.Generator().manual_seed(cases.SEED)
    weights = torch.randn(case.rows, case.columns, generator=generator)
    host = torch.ops.fbgemm.FloatOrHalfToFusedNBitRowwiseQuantizedSBHalf(weights, case.bits)
    text = f"column_wise({list(case.ranks)})" if case.ranks else f"row_wise({WORLD_SIZE})"
    table = shardmath.Layout.from_embedding(text, weights.shape)
    layout = table.quantized(case.bits)

    by_offset = their_shards(case, weights)
    theirs = [by_offset[shard.offset] for shard in table.shards]
    for shard, ours, their_rows in zip(table.shards, scatter(layout, host), theirs, strict=True):
        require_same_bits(f"the shard at {shard.offset}", ours, their_rows)
    require_same_bits("gather beside the quantizer's output", gather(layout, theirs), host)


if __name__ == "__main__":
    set_propogate_device(True)  # or the kernels are put on CUDA, whatever device is asked for
    cases.run_cases("TorchRec quantized shards", check, FIXED, draw, 60)
