# SPDX-License-Identifier: Apache-2.0
"""Paged KV caches of two deployments, and NumPy's way to move a request between them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import native_checks

ELEMENT = np.dtype("uint16")  # the bits of a bf16


@dataclass(frozen=True)
class Model:
    tensors: int = 64  # K and V of each layer
    heads: int = 8
    head_size: int = 128


@dataclass(frozen=True)
class Deployment:
    ranks: int
    page_tokens: int
    is_head_major: bool

    def __str__(self) -> str:
        return f"TP{self.ranks}/{self.page_tokens}/{'HND' if self.is_head_major else 'NHD'}"


class Cache:
    """The geometry of one deployment's pools, and the shuffled pages that one request holds."""

    def __init__(self, model: Model, deployment: Deployment, tokens: int, random: Any) -> None:
        self.model, self.deployment, self.tokens = model, deployment, tokens
        self.heads = max(1, model.heads // deployment.ranks)  # on each rank
        used_pages = math.ceil(tokens / deployment.page_tokens)
        self.page_count = used_pages * 5 // 4 + 1
        self.table = random.permutation(self.page_count)[:used_pages].astype(np.int32)
        page = (deployment.page_tokens, self.heads)
        page = page[::-1] if deployment.is_head_major else page
        self.pool_shape = (self.page_count, *page, model.head_size)

    def first_head(self, rank: int) -> int:
        return rank * self.model.heads // self.deployment.ranks

    def random_pools(self, random: Any) -> Any:
        """Indexed by tensor and rank. Ranks that share a head have equal pools."""
        distinct = min(self.deployment.ranks, self.model.heads)
        shape = (self.model.tensors, distinct, *self.pool_shape)
        pools = random.integers(2**16, size=shape, dtype=ELEMENT)
        return np.repeat(pools, self.deployment.ranks // distinct, axis=1)

    def by_token(self, pool: Any) -> Any:
        """A view of [page, token, head, head size]."""
        return pool.swapaxes(1, 2) if self.deployment.is_head_major else pool

    def slots(self) -> tuple[Any, Any]:
        """Each token's page, and its place in it."""
        position, place = np.divmod(np.arange(self.tokens), self.deployment.page_tokens)
        return self.table[position], place

    def describe(self, first_rank: int, most_tokens: int) -> native_checks.Pools:
        return native_checks.Pools(
            (most_tokens, self.model.heads, self.model.head_size),
            first_rank,
            self.deployment.ranks,
            self.deployment.page_tokens,
            self.page_count,
            self.deployment.is_head_major,
        )


def plan_move(source: Cache, target: Cache, target_rank: int | None = None) -> native_checks.Batch:
    """For any request of these deployments. The target's ranks are numbered after the source's."""
    most_tokens, first = 2**17, source.deployment.ranks
    return native_checks.plan_pools(
        source.describe(0, most_tokens),
        target.describe(first, most_tokens),
        ELEMENT.itemsize,
        source.model.tensors,
        None if target_rank is None else first + target_rank,
    )


def each_pool(pools: Any) -> list[Any]:
    return [pool for tensor in pools for pool in tensor]


def addresses_of(pools: Any) -> Any:
    return np.array([[pool.ctypes.data for pool in tensor] for tensor in pools], np.uint64)


def moved_by_numpy(source: Cache, source_pools: Any, target: Cache, target_pools: Any) -> Any:
    """What the target's pools must become, by way of the whole tensor."""
    result = target_pools.copy()
    whole = np.empty((source.tokens, source.model.heads, source.model.head_size), ELEMENT)
    source_slots, target_slots = source.slots(), target.slots()
    for sources, targets in zip(source_pools, result, strict=True):
        for rank, pool in enumerate(sources):
            first = source.first_head(rank)
            whole[:, first : first + source.heads] = source.by_token(pool)[source_slots]
        for rank, pool in enumerate(targets):
            first = target.first_head(rank)
            target.by_token(pool)[target_slots] = whole[:, first : first + target.heads]
    return result
