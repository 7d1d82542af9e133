# SPDX-License-Identifier: Apache-2.0
"""Random rows of a large f32 table in four shards, on one thread, beside PyTorch's index_select and
index_copy_. The contender torch_routed has worked out beforehand which shard holds each id."""

import sys
from collections.abc import Callable
from typing import Any

import torch

import shardmath
from figures import OURS, median_seconds, print_speedups, timed

ROW_COUNT, ID_COUNT, SHARD_COUNT = 2_000_000, 200_000, 4
TURNS = 7

Jobs = dict[str, Callable[[], object]]
# For each shard: its ids' positions in the list, and their rows in the shard.
Routes = list[tuple[Any, Any]]


def by_torch_on_rows(shards: list[Any], ids: Any, rows: Any) -> tuple[Jobs, Jobs]:
    def route() -> Routes:
        owners, local_rows = ids // len(shards[0]), ids % len(shards[0])
        positions = [(owners == i).nonzero().flatten() for i in range(SHARD_COUNT)]
        return [(mine, local_rows.index_select(0, mine)) for mine in positions]

    def gather(routes: Routes) -> None:
        for shard, (positions, local_rows) in zip(shards, routes, strict=True):
            rows.index_copy_(0, positions, shard.index_select(0, local_rows))

    def scatter(routes: Routes) -> None:
        for shard, (positions, local_rows) in zip(shards, routes, strict=True):
            shard.index_copy_(0, local_rows, rows.index_select(0, positions))

    routed = route()
    return (
        {"torch": lambda: gather(route()), "torch_routed": lambda: gather(routed)},
        {"torch": lambda: scatter(route()), "torch_routed": lambda: scatter(routed)},
    )


def by_torch_on_columns(shards: list[Any], ids: Any, rows: Any) -> tuple[Jobs, Jobs]:
    pairs = list(zip(shards, rows.chunk(SHARD_COUNT, 1), strict=True))
    return (
        {"torch": lambda: [torch.index_select(shard, 0, ids, out=part) for shard, part in pairs]},
        {"torch": lambda: [shard.index_copy_(0, ids, part) for shard, part in pairs]},
    )


def measure(table: Any, dim: int) -> None:
    name = f"python/rows/{table.stride(0) * table.itemsize}B_by_{('rows', 'columns')[dim]}"
    grid = [1, SHARD_COUNT] if dim else [SHARD_COUNT, 1]
    layout = shardmath.Layout.from_hlo(f"{{devices={grid}<=[{SHARD_COUNT}]}}", table.shape)
    shards = [part.clone().contiguous() for part in table.chunk(SHARD_COUNT, dim)]
    ids = torch.randint(ROW_COUNT, (ID_COUNT,))
    expected = table[ids]
    rows = torch.empty_like(expected)

    gathers, scatters = (by_torch_on_columns if dim else by_torch_on_rows)(shards, ids, rows)
    gathers[OURS] = lambda: shardmath.gather_rows(layout, ids, shards, out=rows, threads=1)
    scatters[OURS] = lambda: shardmath.scatter_rows(layout, ids, rows, shards, threads=1)

    for contender in gathers:
        rows.zero_()
        gathers[contender]()
        is_right = torch.equal(rows, expected)
        for shard in shards:
            shard.zero_()
        scatters[contender]()
        rows.zero_()
        gathers["torch"]()
        if not (is_right and torch.equal(rows, expected)):
            sys.exit(f"{name}: {contender} is wrong")

    for direction, jobs in [("gather", gathers), ("scatter", scatters)]:
        trials = {contender: timed(job) for contender, job in jobs.items()}
        print_speedups(f"{name}/{direction}", median_seconds(trials, TURNS))


if __name__ == "__main__":
    torch.manual_seed(1)
    torch.set_num_threads(1)
    for columns in (17, 128):
        whole = torch.rand(ROW_COUNT, columns)
        measure(whole, dim=0)
        measure(whole, dim=1)
