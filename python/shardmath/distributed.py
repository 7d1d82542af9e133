# SPDX-License-Identifier: Apache-2.0
"""Moves sharded tensors to other layouts over a torch.distributed group."""

from collections.abc import Mapping, Sequence
from typing import Any


def move_tensors(
    sources: Mapping[str, Any],
    targets: Mapping[str, Any],
    *,
    fuse: Mapping[str, Sequence[str]] | None = None,
    dtype: Any = None,
    source_optimizer: Any = None,
    target_optimizer: Any = None,
    group: Any = None,
    max_buffer_bytes: int = 32 << 20,
    progress: Any = None,
    threads: int | None = None,
) -> dict[str, list[Any]]:
    """Fills each target from the source of its name. Every rank of the group makes this call.

    A source or a target is one of these, on the CPU. Targets of these kinds are written in place.

    - A DTensor or a ShardedTensor.
    - A plain tensor, which every rank holds whole.
    - `(layout, tensors)`, with a tensor for each shard of this rank, in the layout's order. One
      tensor needs no list. A layout's ranks are global ranks, whatever the group.

    A target may also be only a Layout, and is then allocated. The result has each target's tensors
    on this rank, in its layout's order.

    Args:
        fuse: For a target that joins several sources, their names in order.
        dtype: The torch.dtype to convert to, for all targets or as a dictionary for some. Without
            it, a target must have its source's dtype.
        source_optimizer, target_optimizer: TorchRec's fused optimizers. The state that they keep
            for the tables moves too, in place, and is never converted.
        group: One that can send tensors on the CPU. By default, all ranks.
        max_buffer_bytes: The most that a rank sends, and receives, in one round.
        progress: A function, called after each round with that round's equal share of the sources'
            whole size in bytes, as tqdm's `update` is. A tqdm bar itself also gets its total.
        threads: For the copies on this rank. By default, torch.get_num_threads().

    Raises:
        Error: The same on all ranks, if they disagree, if the move is refused, or if anything fails
            on one of them. Nothing has then been written, unless it was `progress` that failed.
    """
    from ._frameworks.distributed.run import run  # only this call needs torch

    return run(
        sources,
        targets,
        fuse={} if fuse is None else fuse,
        dtype=dtype,
        optimizers=(source_optimizer, target_optimizer),
        group=group,
        max_buffer_bytes=max_buffer_bytes,
        progress=progress,
        threads=threads,
    )
