# SPDX-License-Identifier: Apache-2.0
"""Time and peak memory to bring a KV cache, sharded by head, from PyTorch/XLA to the host."""

import argparse
import ctypes
import multiprocessing
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch
import torch_xla
import torch_xla.distributed.spmd as xs
import torch_xla.runtime as xr

import shardmath
from check_torch_xla import DEVICE_COUNT, local_shards
from huge_pages import advised_memory
from tensors import require_same_bits

Fetch = Callable[[torch.Tensor], list[torch.Tensor]]
Join = Callable[[torch.Tensor, list[torch.Tensor]], torch.Tensor]


def by_cat(_cache: torch.Tensor, shards: list[torch.Tensor]) -> torch.Tensor:
    return torch.cat(shards, dim=2)


def by_advised_cat(cache: torch.Tensor, shards: list[torch.Tensor]) -> torch.Tensor:
    host = torch.frombuffer(advised_memory(cache.nbytes), dtype=cache.dtype).view(cache.shape)
    return torch.cat(shards, dim=2, out=host)


def by_shardmath(cache: torch.Tensor, shards: list[torch.Tensor]) -> torch.Tensor:
    return shardmath.gather(shardmath.layout_of(cache), shards, threads=1)


ALL_GATHER, TO_HOST = '`.to("cpu")`', "`shardmath.to_host`"
OURS = "fetch the shards, shardmath"
CAT, ADVISED_CAT = "fetch the shards, `torch.cat`", "fetch the shards, `torch.cat` into huge pages"
METHODS: dict[str, tuple[Fetch, Join]] = {
    ALL_GATHER: (lambda cache: [cache.to("cpu")], lambda _cache, whole: whole[0]),
    TO_HOST: (lambda cache: [shardmath.to_host(cache)], lambda _cache, whole: whole[0]),
    CAT: (local_shards, by_cat),
    ADVISED_CAT: (local_shards, by_advised_cat),
    OURS: (local_shards, by_shardmath),
}


@dataclass(frozen=True)
class Cost:
    first_seconds: float
    later_seconds: float
    join_seconds: float  # the part of the later calls after the fetch, allocation included
    peak_mib: float  # above the least that the process held between calls


def memory_mib(field: str) -> float:
    found = re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(found[0]) / 1024


def measure(method: str, shape: tuple[int, ...], later_calls: int) -> Cost:
    fetch, join = METHODS[method]
    if method not in (ALL_GATHER, TO_HOST):  # those two have all the cores, as they come
        torch.set_num_threads(1)  # for torch.cat, as for shardmath; XLA keeps its own threads
    xr.use_spmd()
    values = torch.empty(shape, dtype=torch.bfloat16).uniform_(1, 1000)
    cache = values.to("xla")
    xs.mark_sharding(cache, xs.Mesh(range(DEVICE_COUNT), (DEVICE_COUNT,)), (None, None, 0, None))
    torch_xla.sync(wait=True)

    seconds, join_seconds, resting_mib, peak_mib = [], [], [], []
    for _ in range(1 + later_calls):
        ctypes.CDLL(None).malloc_trim(0)  # or a call could hide its memory in pages already freed
        resting_mib.append(memory_mib("VmRSS"))
        Path("/proc/self/clear_refs").write_text("5")  # resets this process's peak, VmHWM
        start = time.perf_counter()
        shards = fetch(cache)
        fetched = time.perf_counter()
        host = join(cache, shards)
        join_seconds.append(time.perf_counter() - fetched)
        del shards
        seconds.append(time.perf_counter() - start)
        peak_mib.append(memory_mib("VmHWM"))
        for layer, (ours, theirs) in enumerate(zip(host, values, strict=True)):
            require_same_bits(f"layer {layer}", ours, theirs)
        del host, ours
    later, joining = statistics.median(seconds[1:]), statistics.median(join_seconds[1:])
    return Cost(seconds[0], later, joining, max(peak_mib) - min(resting_mib))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=4096, help="16 tokens are 1 MiB")
    parser.add_argument("--no-all-gather", action="store_true", help="skip the slowest method")
    arguments = parser.parse_args()
    shape = (32, arguments.tokens, 8, 128)

    print(f"KV cache: bf16 {shape}, {arguments.tokens / 16:g} MiB, on {DEVICE_COUNT} devices")
    print("| Method | First call, s | Later calls, s | After the fetch, s | Peak memory, MiB |")
    print("|---|--:|--:|--:|--:|")
    costs = {}
    for name in METHODS:
        if name == ALL_GATHER and arguments.no_all_gather:
            continue
        # A process each, so that no method finds another's compiled program or freed memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            cost = costs[name] = process.submit(measure, name, shape, later_calls=3).result()
        join = "" if name in (ALL_GATHER, TO_HOST) else f"{cost.join_seconds:.3f}"
        times = f"{cost.first_seconds:.2f} | {cost.later_seconds:.2f} | {join}"
        print(f"| {name} | {times} | {cost.peak_mib:.0f} |")
    for figure, peer in [("vs_torch_cat", CAT), ("vs_torch_cat_huge_pages", ADVISED_CAT)]:
        ratio = costs[peer].join_seconds / costs[OURS].join_seconds
        print(f"kv_cache/after_fetch\t{figure}\t{ratio:.3g}")
    if ALL_GATHER in costs:
        ours, theirs = costs[TO_HOST], costs[ALL_GATHER]
        print(f"kv_cache/to_host\tvs_to_cpu\t{theirs.later_seconds / ours.later_seconds:.3g}")
        print(f"kv_cache/to_host\tmemory_vs_to_cpu\t{theirs.peak_mib / ours.peak_mib:.3g}")


if __name__ == "__main__":
    main()
