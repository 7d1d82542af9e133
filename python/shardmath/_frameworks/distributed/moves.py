# SPDX-License-Identifier: Apache-2.0
"""Pairs each target with its sources, and settles their dtypes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

from ..._error import Error
from ..._native import Layout, all_to_all, concatenate  # type: ignore[attr-defined]
from .held import Held, shards_on
from .ranks import Facts, about


@dataclass(frozen=True)
class Side:
    layout: Layout
    dtype: torch.dtype
    tensors: list[torch.Tensor]

    def native(self) -> tuple[Layout, torch.dtype, list[torch.Tensor]]:
        return self.layout, self.dtype, self.tensors


@dataclass(frozen=True)
class Move:
    name: str
    source: Side
    target: Side

    @property
    def size_bytes(self) -> int:
        return int(math.prod(self.source.layout.shape) * self.source.dtype.itemsize)


def parts_by_target(
    sources: Mapping[str, Held], targets: Mapping[str, Held], fuse: Mapping[str, Sequence[str]]
) -> dict[str, list[Held]]:
    """A name that is left over on either side is refused, since it is likely misspelt."""
    for name, parts in fuse.items():
        if name not in targets:
            raise Error(f"fuse names {name!r}, which is not a target")
        if isinstance(parts, str) or not isinstance(parts, Sequence) or not parts:
            raise Error(f"fuse must give {name!r} a list of sources' names, not {parts!r}")
    names = {name: fuse.get(name, [name]) for name in targets}
    for name, parts in names.items():
        for part in parts:
            if part not in sources:
                raise Error(f"target {name!r} has no source {part!r}")
    if unused := set(sources).difference(*names.values()):
        raise Error(f"source {min(unused)!r} has no target")
    return {name: [sources[part] for part in parts] for name, parts in names.items()}


def make_move(
    name: str, parts: list[Held], target: Held, dtype: torch.dtype | None, facts: Facts, rank: int
) -> Move:
    with about(f"tensor {name!r}"):
        source = _joined(parts, target.layout, facts)
        wanted = dtype or source.dtype
        if target.dtype(facts) not in (None, wanted):
            raise Error(
                f"the target is of {target.dtype(facts)}, but would get {wanted}; "
                f"to convert, pass dtype={target.dtype(facts)}"
            )
        tensors = target.tensors
        if tensors is None:
            shards = shards_on(rank, target.layout)
            tensors = [all_to_all.empty_tensor(shard.buffer_shape, wanted) for shard in shards]
        return Move(name, source, Side(target.layout, wanted, tensors))


def _joined(parts: list[Held], target: Layout, facts: Facts) -> Side:
    dtypes = [part.dtype(facts) for part in parts]
    if None in dtypes:
        raise Error(f"no rank holds a shard of {parts[dtypes.index(None)].label}", "gap")
    if len(set(dtypes)) > 1:
        raise Error(f"its parts must have one dtype, not {dtypes}")
    layout = parts[0].layout
    if len(parts) > 1:
        # The parts can only be joined along the dim in which they are shorter than the target.
        extents = enumerate(zip(layout.shape, target.shape, strict=False))
        dim = next((dim for dim, (part, whole) in extents if part != whole), 0)
        layout = concatenate([part.layout for part in parts], dim)
    return Side(layout, dtypes[0], [tensor for part in parts for tensor in part.tensors or []])
