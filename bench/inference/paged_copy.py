# SPDX-License-Identifier: Apache-2.0
"""A request of 2,000 tokens between pools in memory, with_pages included."""

import argparse
import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from cases import require_equal
from deployments import BLOCK_TOKENS, each_request, shared_heads
from figures import OURS, median_seconds, print_figure, print_speedups, timed
from huge_pages import advised_memory
from paged_cache import ELEMENT, Cache, each_pool, moved_by_numpy, plan_move

TOKENS = 2000
TURNS = 5


def in_blocks(cache: Cache, pool: Any) -> Any:
    """A view of [page, block, token, head, words]. Indexing is faster with wider elements."""
    blocks = (cache.page_count, -1, BLOCK_TOKENS, cache.heads, cache.model.head_size)
    return cache.by_token(pool).reshape(blocks, copy=False).view(np.int64)


def by_indexing(
    source: Cache, sources: Any, target: Cache, targets: Any, adopt: Callable[[Any], Any]
) -> Callable[[], None]:
    """Indexes whole blocks of tokens, through views that are made in advance."""
    pairs = [
        (
            adopt(in_blocks(source, sources[tensor, from_rank])[:, :, :, from_heads]),
            adopt(in_blocks(target, targets[tensor, to_rank])[:, :, :, to_heads]),
        )
        for tensor in range(source.model.tensors)
        for to_rank in range(target.deployment.ranks)
        for from_rank, from_heads, to_heads in shared_heads(source, target, to_rank)
    ]

    def blocks_of(cache: Cache) -> tuple[Any, Any]:
        per_page = cache.deployment.page_tokens // BLOCK_TOKENS
        position, block = np.divmod(np.arange(TOKENS // BLOCK_TOKENS), per_page)
        return adopt(cache.table[position].astype(np.int64)), adopt(block)

    def move() -> None:
        from_blocks, to_blocks = blocks_of(source), blocks_of(target)
        for from_pool, to_pool in pairs:
            to_pool[to_blocks] = from_pool[from_blocks]

    return move


def placed(pools: Any, offset_bytes: int) -> Any:
    memory = advised_memory(offset_bytes + pools.nbytes)
    copy = np.frombuffer(memory, ELEMENT, offset=offset_bytes).reshape(pools.shape)
    copy[...] = pools
    return copy


def measure(name: str, source: Cache, target: Cache, offset_bytes: int) -> None:
    random = np.random.default_rng(1)
    sources, before = placed(source.random_pools(random), offset_bytes), target.random_pools(random)
    expected = moved_by_numpy(source, sources, target, before)
    targets = placed(before, offset_bytes)
    plan, from_pools, to_pools = plan_move(source, target), each_pool(sources), each_pool(targets)

    def with_pages() -> Any:
        return plan.with_pages(source.table, target.table, TOKENS)

    jobs = {
        OURS: lambda: with_pages().run(from_pools, to_pools),
        "numpy": by_indexing(source, sources, target, targets, np.asarray),
        "torch": by_indexing(source, sources, target, targets, torch.from_numpy),
    }
    for contender, job in jobs.items():
        targets[...] = before
        job()
        require_equal(f"{name}: {contender} is right", np.array_equal(targets, expected), True)

    model = source.model
    size_bytes = model.tensors * TOKENS * model.heads * model.head_size * ELEMENT.itemsize
    trials = {contender: timed(job) for contender, job in jobs.items()}
    trials["memcpy"] = timed(
        lambda: ctypes.memmove(targets.ctypes.data, sources.ctypes.data, size_bytes)
    )
    seconds = median_seconds({**trials, "with_pages": timed(with_pages)}, TURNS)
    print_figure(name, "with_pages_percent", 100 * seconds.pop("with_pages") / seconds[OURS])
    print_speedups(name, seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--offset-bytes", type=int, default=0, help="of each pool, past a page")
    parser.add_argument("--filter", default="", help="a part of the names to run")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for case, from_cache, to_cache in each_request(TOKENS):
        if arguments.filter in case:
            measure(f"paged_copy/{case}", from_cache, to_cache, arguments.offset_bytes)
