# SPDX-License-Identifier: Apache-2.0
"""with_pages and the flat descriptors of one target rank, beside a NumPy broadcast.

Both write into arrays that already exist.
"""

from typing import Any

import numpy as np

from cases import require_equal
from deployments import BLOCK_TOKENS, each_request, shared_heads
from figures import OURS, median_seconds, print_figure, print_speedups, timed
from paged_cache import ELEMENT, Cache, plan_move

RANK = 1
TURNS = 15
ENTRIES_IN_A_TURN = 2_000_000  # a shorter list is made several times


def made_up_bases(cache: Cache, start: int) -> Any:
    pools = np.arange(cache.model.tensors * cache.deployment.ranks, dtype=np.uint64)
    return (start + pools * 2**32).reshape(cache.model.tensors, -1)


def run_offsets(cache: Cache, heads: slice) -> Any:
    """A run is a block of one head's tokens, or one token's heads."""
    head_bytes = cache.model.head_size * ELEMENT.itemsize
    page_tokens = cache.deployment.page_tokens
    pages = cache.table.astype(np.uint64)[:, None] * (page_tokens * cache.heads * head_bytes)
    if cache.deployment.is_head_major:
        in_page = np.arange(0, page_tokens, BLOCK_TOKENS, dtype=np.uint64) * head_bytes
        blocks = (pages + in_page).ravel()[: cache.tokens // BLOCK_TOKENS]
        rows = np.arange(heads.start, heads.stop, dtype=np.uint64) * (page_tokens * head_bytes)
        return (rows[:, None] + blocks).ravel()
    in_page = (np.arange(page_tokens, dtype=np.uint64) * cache.heads + heads.start) * head_bytes
    return (pages + in_page).ravel()[: cache.tokens]


def canonical(rows: Any) -> Any:
    """In the target's order, with neighbours merged: the order is free, and so is merging."""
    sources, targets, sizes = rows[:, np.argsort(rows[1], kind="stable")]
    follows = (sources[1:] == (sources + sizes)[:-1]) & (targets[1:] == (targets + sizes)[:-1])
    starts = np.flatnonzero(np.concatenate([[True], ~follows]))
    return np.stack([sources[starts], targets[starts], np.add.reduceat(sizes, starts)])


def measure(name: str, source: Cache, target: Cache) -> None:
    from_bases, to_bases = made_up_bases(source, 2**44), made_up_bases(target, 2**45)
    plan, reads = plan_move(source, target, RANK), shared_heads(source, target, RANK)
    heads = reads[0][1]
    rows_in_a_run = BLOCK_TOKENS if source.deployment.is_head_major else heads.stop - heads.start
    run_bytes = rows_in_a_run * source.model.head_size * ELEMENT.itemsize
    shape = (3, len(reads), source.model.tensors, len(run_offsets(source, heads)))
    grid = np.zeros(shape, np.uint64)
    rows = grid.reshape(3, -1)

    def by_numpy() -> None:
        for i, (rank, from_heads, to_heads) in enumerate(reads):
            np.add(from_bases[:, rank, None], run_offsets(source, from_heads), out=grid[0, i])
            np.add(to_bases[:, RANK, None], run_offsets(target, to_heads), out=grid[1, i])
        grid[2].fill(run_bytes)

    def by_shardmath() -> int:
        request = plan.with_pages(source.table, target.table, source.tokens)
        return request.descriptors().flatten(from_bases, to_bases, rows)

    count = by_shardmath()
    ours = canonical(rows[:, :count])
    rows.fill(0)
    by_numpy()
    require_equal(f"{name}: the lists agree", np.array_equal(ours, canonical(rows)), True)

    calls = 1 + ENTRIES_IN_A_TURN // count
    trials = {OURS: timed(by_shardmath, calls), "numpy": timed(by_numpy, calls)}
    print_figure(name, "entries", count)
    print_speedups(name, median_seconds(trials, TURNS))


if __name__ == "__main__":
    for tokens in (2000, 32000):
        for case, from_cache, to_cache in each_request(tokens):
            measure(f"flat_descriptors/{case}", from_cache, to_cache)
