# SPDX-License-Identifier: Apache-2.0
"""Gathers into a new tensor, beside PyTorch and NumPy as they come. A peer's figure is that of its
faster form, and its views are made beforehand."""

import math
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

import shardmath
from figures import OURS, median_seconds, print_figure, print_speedups, timed

Job = Callable[[], Any]
# Each form takes turns for this long, after the one that is checked.
FORM_SECONDS = 0.6


@dataclass(frozen=True)
class Workload:
    shape: tuple[int, ...]
    tiles: tuple[int, ...]
    dtype: Any = torch.float32
    has_column_major_shards: bool = False


# Those of bench/workloads.hpp.
STANDARD = {
    "rows": Workload((8192, 8192), (8, 1)),
    "grid": Workload((8192, 8192), (2, 4)),
    "uneven": Workload((8191, 8189), (2, 4)),
    "kv_heads": Workload((32, 4096, 8, 128), (1, 1, 8, 1), torch.bfloat16),
    "cw64": Workload((524288, 128), (1, 8)),
    "cw_ragged": Workload((1000003, 67), (1, 8)),
    "cw16": Workload((2097152, 32), (1, 8)),
    "interleave": Workload((8388608, 8), (1, 8)),
    "transposed": Workload((8192, 8192), (2, 4), has_column_major_shards=True),
}
SMALL = {
    "rows": Workload((64, 64), (8, 1)),
    "columns": Workload((64, 64), (1, 8)),
    "grid": Workload((64, 64), (2, 4)),
}


def bits_of(array: Any) -> Any:
    """As a NumPy array of integers, since NumPy has no bf16."""
    if isinstance(array, torch.Tensor):
        return array.view({2: torch.int16, 4: torch.int32}[array.itemsize]).numpy()
    return array


class Case:
    def __init__(self, workload: Workload) -> None:
        self.tiles = workload.tiles
        text = f"{{devices={list(self.tiles)}<=[{math.prod(self.tiles)}]}}"
        self.layout = shardmath.Layout.from_hlo(text, workload.shape)
        self.expected = torch.rand(workload.shape).to(workload.dtype)
        self.boxes = [shard.slices for shard in self.layout.shards]
        self.buffers, self.unpadded = [], []
        for shard in self.layout.shards:
            buffer = torch.zeros(shard.buffer_shape, dtype=workload.dtype)
            if workload.has_column_major_shards:
                buffer = buffer.T.contiguous().T
            self.buffers.append(buffer)
            self.unpadded.append(buffer[tuple(map(slice, shard.extent))])
            self.unpadded[-1].copy_(self.expected[shard.slices])

    def by_joining(self, join: Callable[..., Any], parts: list[Any]) -> Job:
        cut = [dim for dim, count in enumerate(self.tiles) if count > 1]
        if len(cut) == 1:
            dim = cut[0]
            return lambda: join(parts, dim)
        bands = self.in_bands(parts)
        return lambda: join([join(band, 1) for band in bands], 0)

    def in_bands(self, parts: list[Any]) -> list[list[Any]]:
        return [parts[i : i + self.tiles[1]] for i in range(0, len(parts), self.tiles[1])]

    def torch_forms(self) -> list[Job]:
        def band_by_band() -> Any:
            host = torch.empty_like(self.expected)
            for band, rows in zip(self.in_bands(self.unpadded), host.chunk(2), strict=True):
                torch.cat(band, 1, out=rows)
            return host

        joined = self.by_joining(torch.cat, self.unpadded)
        return [joined, band_by_band] if self.tiles == (2, 4) else [joined]

    def numpy_forms(self) -> list[Job]:
        parts = list(map(bits_of, self.unpadded))

        def by_slices() -> Any:
            host = np.empty(self.expected.shape, parts[0].dtype)
            for box, part in zip(self.boxes, parts, strict=True):
                host[box] = part
            return host

        return [self.by_joining(np.concatenate, parts), by_slices]

    def check(self, job: Job) -> None:
        if not np.array_equal(bits_of(job()), bits_of(self.expected)):
            sys.exit(f"a gather of {self.layout!r} is wrong")

    def least_seconds(self, forms: list[Job]) -> float:
        """Turns come in a row, since a virtual machine gives pages that were just freed faster."""
        seconds = []
        for job in forms:
            self.check(job)
            end = time.perf_counter() + FORM_SECONDS
            while time.perf_counter() < end:
                seconds.append(timed(job)())
        return min(seconds)


def measure_standard(name: str) -> None:
    case = Case(STANDARD[name])
    numpy_seconds = case.least_seconds(case.numpy_forms())

    def measure(cores: str, threads: int | None) -> None:
        def ours() -> Any:
            return shardmath.gather(case.layout, case.buffers, threads=threads)

        torch.set_num_threads(threads or len(os.sched_getaffinity(0)))
        seconds = {
            OURS: case.least_seconds([ours]),
            "torch_cat": case.least_seconds(case.torch_forms()),
            "numpy": numpy_seconds,
        }
        print_speedups(f"python/{cores}/{name}", seconds)

    measure("one_core", 1)
    measure("all_cores", None)


def measure_small(name: str) -> None:
    case = Case(SMALL[name])
    layout, shards = case.layout, case.buffers
    jobs = {
        OURS: lambda: shardmath.gather(layout, shards),
        "torch_cat": case.by_joining(torch.cat, shards),
    }
    for job in jobs.values():
        case.check(job)
    seconds = median_seconds({peer: timed(job, calls=1000) for peer, job in jobs.items()}, 51)
    print_figure(f"python/small/{name}", "microseconds", seconds[OURS] * 1e6)
    print_figure(f"python/small/{name}", "vs_torch_cat", seconds["torch_cat"] / seconds[OURS])


if __name__ == "__main__":
    for chosen in sys.argv[1:] or ["small", *STANDARD]:
        if chosen == "small":
            for cut_name in SMALL:
                measure_small(cut_name)
        else:
            measure_standard(chosen)
