# SPDX-License-Identifier: Apache-2.0
"""The requests that the benchmarks move: bf16, 32 layers of K and V, and 8 heads of 128."""

from collections.abc import Iterator

import numpy as np

from paged_cache import Cache, Deployment, Model

BLOCK_TOKENS = 16  # divides every page, and every request


def each_request(tokens: int) -> Iterator[tuple[str, Cache, Cache]]:
    random = np.random.default_rng(0)
    for sides in [((4, 16), (2, 32)), ((2, 32), (8, 16))]:
        for is_head_major in (False, True):
            source, target = (
                Cache(Model(), Deployment(*side, is_head_major), tokens, random) for side in sides
            )
            order = "HND" if is_head_major else "NHD"
            yield f"tp{sides[0][0]}_to_tp{sides[1][0]}/{order}/{tokens}", source, target


def shared_heads(source: Cache, target: Cache, target_rank: int) -> list[tuple[int, slice, slice]]:
    """Each source rank that the target rank reads, with the heads on either side."""
    found = []
    for rank in range(source.deployment.ranks):
        from_head, to_head = source.first_head(rank), target.first_head(target_rank)
        first = max(from_head, to_head)
        end = min(from_head + source.heads, to_head + target.heads)
        if first < end:
            heads = (slice(first - start, end - start) for start in (from_head, to_head))
            found.append((rank, next(heads), next(heads)))
    return found
