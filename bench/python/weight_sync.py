# SPDX-License-Identifier: Apache-2.0
"""A model under FSDP2 in f32 to fused tensor parallelism in bf16, on four gloo ranks."""

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import shardmath
from cases import require_equal
from figures import OURS, Trial, median_seconds, print_speedups, timed
from ranks import run_on_ranks
from shardmath import Layout

WORLD_SIZE = 4
LAYERS, WIDTH, INNER = 4, 1024, 2816
QUERY_HEADS, KV_HEADS, HEAD_SIZE = 16, 4, 64
TURNS = 7

# The rows and columns of each trained weight of a layer.
SHAPES = {
    "q": (QUERY_HEADS * HEAD_SIZE, WIDTH),
    "k": (KV_HEADS * HEAD_SIZE, WIDTH),
    "v": (KV_HEADS * HEAD_SIZE, WIDTH),
    "o": (WIDTH, QUERY_HEADS * HEAD_SIZE),
    "gate": (INNER, WIDTH),
    "up": (INNER, WIDTH),
    "down": (WIDTH, INNER),
}
# The parts of each served weight, and the dim that tensor parallelism cuts.
SERVED = {
    "qkv": (["q", "k", "v"], 0),
    "o": (["o"], 1),
    "gate_up": (["gate", "up"], 0),
    "down": (["down"], 1),
}


def trained_weights() -> dict[str, Any]:
    torch.manual_seed(1)
    mesh, model = init_device_mesh("cpu", (WORLD_SIZE,)), torch.nn.Sequential()
    for _ in range(LAYERS):
        layer = torch.nn.Module()
        for name, (rows, columns) in SHAPES.items():
            layer.add_module(name, torch.nn.Linear(columns, rows, bias=False))
        model.append(fully_shard(layer, mesh=mesh))
    return dict(model.state_dict())


def on_all_ranks(job: Callable[[], object]) -> Trial:
    """From when all have started until the last has finished."""
    until_all_finish = timed(lambda: (job(), dist.barrier()))

    def trial() -> float:
        dist.barrier()
        return until_all_finish()

    return trial


def measure() -> None:
    weights, rank = trained_weights(), dist.get_rank()
    fuse, dims, targets, served = {}, {}, {}, {}
    for layer in range(LAYERS):
        for short_name, (parts, dim) in SERVED.items():
            name = f"{layer}.{short_name}.weight"
            fuse[name], dims[name] = [f"{layer}.{part}.weight" for part in parts], dim
            lengths, shape = [SHAPES[part][dim] for part in parts], list(SHAPES[parts[0]])
            shape[dim] = sum(lengths)
            layout = Layout.from_fused(shape, WORLD_SIZE, lengths, dim=dim)
            shape[dim] //= WORLD_SIZE
            served[name] = torch.zeros(shape, dtype=torch.bfloat16)
            targets[name] = (layout, served[name])

    def by_slicing(before_gather: Callable[[Any], Any]) -> None:
        for name, parts in fuse.items():
            dim, start = dims[name], 0
            for part in parts:
                share = before_gather(weights[part]).full_tensor().chunk(WORLD_SIZE, dim)[rank]
                served[name].narrow(dim, start, share.size(dim)).copy_(share)
                start += share.size(dim)

    jobs: dict[str, Callable[[], object]] = {
        "full_tensor": lambda: by_slicing(lambda weight: weight),
        "full_tensor_in_bf16": lambda: by_slicing(lambda weight: weight.bfloat16()),
        OURS: lambda: shardmath.move_tensors(weights, targets, fuse=fuse, dtype=torch.bfloat16),
    }
    jobs["full_tensor"]()
    expected = {name: tensor.clone() for name, tensor in served.items()}
    for contender, job in jobs.items():
        for tensor in served.values():
            tensor.fill_(torch.nan)
        job()
        wrong = [name for name in served if not torch.equal(served[name], expected[name])]
        require_equal(f"the weights that {contender} got wrong", wrong, [])

    seconds = median_seconds({name: on_all_ranks(job) for name, job in jobs.items()}, TURNS)
    if rank == 0:
        print_speedups("weight_sync/fsdp2_to_fused_tp", seconds)


if __name__ == "__main__":
    run_on_ranks(WORLD_SIZE, measure)
