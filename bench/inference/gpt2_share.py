# SPDX-License-Identifier: Apache-2.0
"""One rank's share of GPT-2, from a cached file into new bf16 parameters, planning included."""

import ctypes
import math
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file

from cases import require_equal
from checkpoints import GPT2, VOCABULARY_MULTIPLE, download, load_share
from figures import OURS, Trial, median_seconds, print_speedups
from huge_pages import advised_memory
from tensors import require_same_bits

TURNS = 7
Allocate = Callable[[list[int]], torch.Tensor]


def as_torch_does(_checkpoint: Path) -> Allocate:
    return lambda shape: torch.empty(shape, dtype=torch.bfloat16)


def from_huge_pages(checkpoint: Path) -> Allocate:
    rest = torch.frombuffer(
        advised_memory(checkpoint.stat().st_size // 64 * 64), dtype=torch.bfloat16
    )

    def allocate(shape: list[int]) -> torch.Tensor:
        nonlocal rest
        parameter, rest = rest[: math.prod(shape)], rest[math.prod(shape) :]
        return parameter.view(shape)

    return allocate


def load_parameter(name: str, stored: Any, rank: int, ranks: int, allocate: Allocate) -> Any:
    shape = stored.get_shape()
    if name == "wte.weight":
        count = math.ceil(shape[0] / (ranks * VOCABULARY_MULTIPLE)) * VOCABULARY_MULTIPLE
        rows = stored[rank * count : min((rank + 1) * count, shape[0])]
        parameter = allocate([count, shape[1]])
        parameter[: len(rows)].copy_(rows)
        parameter[len(rows) :].zero_()
        return parameter
    if "c_attn" in name or "c_fc" in name:
        parts = 3 if "c_attn" in name else 1
        count = shape[-1] // parts // ranks
        parameter = allocate([parts * count, *shape[:-1]])
        for part in range(parts):
            first = (part * ranks + rank) * count
            parameter[part * count : (part + 1) * count].copy_(
                stored[..., first : first + count].t()
            )
        return parameter
    if "c_proj.weight" in name:
        count = shape[0] // ranks
        return allocate([shape[1], count]).copy_(stored[rank * count : (rank + 1) * count].t())
    return allocate(shape).copy_(stored[:])


def by_slices(checkpoint: Path, rank: int, ranks: int, allocate: Allocate) -> dict[str, Any]:
    with safe_open(checkpoint, "pt") as file:
        names = [name for name in file.keys() if not name.endswith(".attn.bias")]  # noqa: SIM118
        return {n: load_parameter(n, file.get_slice(n), rank, ranks, allocate) for n in names}


def measure(checkpoint: Path, rank: int, ranks: int) -> None:
    def peer(allocator: Callable[[Path], Allocate]) -> Trial:
        def trial() -> float:
            ctypes.CDLL(None).malloc_trim(0)  # a model is loaded once, into untouched memory
            start = time.perf_counter()
            share = by_slices(checkpoint, rank, ranks, allocator(checkpoint))
            seconds = time.perf_counter() - start
            del share
            return seconds

        return trial

    for options, allocator in [([], as_torch_does), (["--pread"], from_huge_pages)]:
        theirs = by_slices(checkpoint, rank, ranks, allocator(checkpoint))
        with tempfile.NamedTemporaryFile() as saved:
            load_share(checkpoint, rank, ranks, *options, "--save", saved.name)
            ours = load_file(saved.name)
            require_equal("the names", sorted(ours), sorted(theirs))
            for name in ours:
                require_same_bits(name, ours[name], theirs[name])
    del ours, theirs

    trials = {
        OURS: lambda: load_share(checkpoint, rank, ranks),
        "safetensors": peer(as_torch_does),
        "safetensors_huge_pages": peer(from_huge_pages),
        "shardmath_pread": lambda: load_share(checkpoint, rank, ranks, "--pread"),
    }
    print_speedups(f"gpt2_share/rank_{rank}_of_{ranks}", median_seconds(trials, TURNS))


if __name__ == "__main__":
    torch.set_num_threads(1)
    gpt2 = download(GPT2)
    measure(gpt2, 1, 2)
    measure(gpt2, 3, 4)
