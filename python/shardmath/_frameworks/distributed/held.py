# SPDX-License-Identifier: Apache-2.0
"""Turns each kind of source or target into a layout and the tensors that this rank holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.distributed._shard.sharded_tensor import ShardedTensor
from torch.distributed.tensor import DTensor

from ..._error import Error
from ..._native import Layout, Shard
from .. import dtensor, layout_of
from .ranks import Facts, Ranks, about


@dataclass(frozen=True)
class Held:
    label: str  # such as "source 'norm.weight'"
    layout: Layout
    # One for each of this rank's shards, or None for a target that is yet to be allocated.
    tensors: list[torch.Tensor] | None

    def tell(self, facts: Facts) -> None:
        facts.required[f"the shape of {self.label}"] = self.layout.shape
        facts.required[f"the layout of {self.label}"] = (
            f"one of {len(self.layout.shards)} shards with the hash {hash(self.layout) % 2**64:x}"
        )
        if self.tensors:
            facts.known[f"the dtype of {self.label}"] = self.tensors[0].dtype

    def dtype(self, facts: Facts) -> torch.dtype | None:
        """Once the ranks have agreed. None if no rank holds a tensor."""
        return facts.known.get(f"the dtype of {self.label}")


def shards_on(rank: int, layout: Layout) -> list[Shard]:
    return [shard for shard in layout.shards if shard.rank == rank]


def hold_all(role: str, values: Mapping[str, Any], ranks: Ranks) -> dict[str, Held]:
    """Sorted by name, so that every rank has one order. The role is "source" or "target"."""
    if not isinstance(values, Mapping) or not all(isinstance(name, str) for name in values):
        raise Error(f"the {role}s must be a dictionary whose keys are strings")
    return {name: hold(role, name, values[name], ranks) for name in sorted(values)}


def hold(role: str, name: str, value: Any, ranks: Ranks) -> Held:
    label = f"{role} {name!r}"
    with about(label):
        if isinstance(value, Layout) and role == "target":
            _check_ranks(value, ranks)
            return Held(label, value, None)
        layout, local = _with_layout(value, ranks)
        _check_ranks(layout, ranks)
        shards = shards_on(ranks.mine, layout)
        tensors = _local_tensors(local, shards)
        _check_tensors(tensors, shards)
        return Held(label, layout, [tensor.detach() for tensor in tensors])


def _with_layout(value: Any, ranks: Ranks) -> tuple[Layout, Any]:
    if isinstance(value, DTensor):
        _check_unambiguous(value)
    if isinstance(value, DTensor | ShardedTensor):
        return layout_of(value), value
    if isinstance(value, torch.Tensor):
        return Layout.from_dtensor(
            value.shape, [len(ranks.all)], ranks.all, [("replicate",)]
        ), value
    if isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], Layout):
        return value[0], value[1]
    raise Error(
        "expected a DTensor, a ShardedTensor, a tensor or (layout, this rank's tensors), "
        f"not a {type(value).__name__}"
    )


def _check_unambiguous(tensor: DTensor) -> None:
    """Otherwise layout_of may ask the mesh's other ranks, and wait for one that has failed."""
    try:
        dtensor.check_unambiguous(tensor)
    except Error as error:
        advice = "The keyword is one of layout_of: give (layout_of(tensor, ...), tensor)"
        raise Error(f"{error}. {advice}", error.code) from None


def _check_ranks(layout: Layout, ranks: Ranks) -> None:
    if outside := {shard.rank for shard in layout.shards}.difference(ranks.all):
        raise Error(
            f"a shard is on rank {min(outside)}, but the group has the ranks {ranks.all}. "
            "A layout's ranks are global ones; Layout.with_ranks sets them"
        )


def _local_tensors(local: Any, shards: Sequence[Shard]) -> list[Any]:
    if isinstance(local, ShardedTensor):
        return _in_order(local, shards)
    if isinstance(local, DTensor):
        if not shards:  # outside its mesh, it has an empty stand-in
            return []
        with torch.no_grad():
            tensor = local.to_local()
        # After redistribute(), the bytes may still be on their way.
        return [tensor.wait() if hasattr(tensor, "wait") else tensor]
    return list(local) if isinstance(local, list | tuple) else [local]


def _in_order(sharded: ShardedTensor, shards: Sequence[Shard]) -> list[torch.Tensor]:
    """Its local shards may be in another order than the layout's, and empty ones may be missing."""
    by_box = {
        (tuple(local.metadata.shard_offsets), tuple(local.metadata.shard_sizes)): local.tensor
        for local in sharded.local_shards()
        if local.tensor.numel()
    }
    wanted = [(shard.offset, shard.extent) for shard in shards if all(shard.extent)]
    if sorted(by_box) != sorted(wanted):
        raise Error(
            f"the local shards have the offsets and extents {list(by_box)}, "
            f"but the layout has {wanted}",
            "buffer_mismatch",
        )
    return [
        by_box[shard.offset, shard.extent]
        if all(shard.extent)
        else torch.empty(shard.extent, dtype=sharded.dtype, device="cpu")
        for shard in shards
    ]


def _check_tensors(tensors: Sequence[Any], shards: Sequence[Shard]) -> None:
    if len(tensors) != len(shards):
        raise Error(
            f"{len(tensors)} tensors were given for this rank's {len(shards)} shards",
            "buffer_mismatch",
        )
    for tensor in tensors:
        if not isinstance(tensor, torch.Tensor):
            raise Error(f"expected a torch.Tensor for a shard, not a {type(tensor).__name__}")
        if tensor.device.type != "cpu":
            raise Error(
                f"a shard is on {tensor.device}, but only tensors on the CPU can be moved",
                "unsupported",
            )
        if tensor.dtype != tensors[0].dtype:
            raise Error(f"the shards have both the dtypes {tensors[0].dtype} and {tensor.dtype}")
