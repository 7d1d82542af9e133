# SPDX-License-Identifier: Apache-2.0
"""The layout of a DTensor, by whichever of PyTorch's rules the facts leave.

Each choice rests on facts that every rank shares, so all of them take the same path.
"""

from dataclasses import dataclass
from typing import Any, Literal

import torch
import torch.distributed as dist
from torch.distributed.tensor import Partial, Replicate, Shard
from torch.distributed.tensor.placement_types import _StridedShard

from .._error import Error
from .._native import Layout

_Cut = Literal["nested", "flat", "fsdp"]
_Order = Literal["as_listed", "ascending_rank"]
_Shapes = dict[int, tuple[int, ...]]  # of the local tensors, by rank

_ORDER_ADVICE = (
    'pass mesh_order="ascending_rank" after distribute_tensor, or mesh_order="as_listed" if each '
    "rank cut out its own part, as with src_data_rank=None"
)


@dataclass(frozen=True)
class _Candidate:
    strided_cut: _Cut
    mesh_order: _Order
    layout: Layout

    def shapes(self) -> _Shapes:
        return {shard.device: tuple(shard.buffer_shape) for shard in self.layout.shards}


def _describe(tensor: Any) -> str:
    ranks = tensor.device_mesh.mesh.tolist()
    return f"the DTensor of shape {tuple(tensor.shape)}, {tensor.placements} on the mesh {ranks}"


def _placement(tensor: Any, mesh_dim: int) -> tuple[Any, ...]:
    placement = tensor.placements[mesh_dim]
    if isinstance(placement, _StridedShard):  # a subclass of Shard in some versions
        return ("strided_shard", placement.dim, int(placement.split_factor))
    if type(placement) is Shard:
        return ("shard", placement.dim)
    if isinstance(placement, Replicate) or tensor.device_mesh.size(mesh_dim) == 1:
        return ("replicate",)
    if isinstance(placement, Partial):
        raise Error(
            f"{_describe(tensor)} is partial over mesh dim {mesh_dim}, so its local tensors are "
            "terms and not values; redistribute it to Shard or Replicate first",
            "unsupported",
        )
    raise Error(f"{_describe(tensor)} has the unknown placement {placement!r}", "unsupported")


def _placements(tensor: Any) -> list[tuple[Any, ...]]:
    """A spec can say that the mesh dims which cut one tensor dim do so out of mesh order."""
    placements = [_placement(tensor, mesh_dim) for mesh_dim in range(tensor.device_mesh.ndim)]
    for entry in getattr(tensor._spec, "shard_order", None) or ():
        if list(entry.mesh_dims) == sorted(entry.mesh_dims):
            continue
        for turn, mesh_dim in enumerate(entry.mesh_dims):
            if placements[mesh_dim][0] != "shard":
                raise Error(
                    f"{_describe(tensor)} has a strided cut out of mesh order", "unsupported"
                )
            placements[mesh_dim] += (turn,)
    return placements


def _cuts_of_this_version() -> list[_Cut]:
    """That of fully_shard, and that of distribute_tensor, which changed after 2.9."""
    version = tuple(int(part) for part in torch.__version__.split(".")[:2])
    if version <= (2, 9):
        return ["fsdp", "flat"]
    return ["fsdp", "nested"] if version >= (2, 14) else ["fsdp", "nested", "flat"]


def _candidates(
    tensor: Any, strided_cut: _Cut | None, mesh_order: _Order | None
) -> list[_Candidate]:
    """The layout by each rule that may have cut the tensor."""
    placements, mesh = _placements(tensor), tensor.device_mesh.mesh
    ranks = mesh.flatten().tolist()

    is_strided = any(placement[0] == "strided_shard" for placement in placements)
    cuts: list[_Cut] = _cuts_of_this_version() if is_strided else ["nested"]
    orders: list[_Order] = ["as_listed"]
    if ranks != sorted(ranks) and not getattr(tensor.device_mesh, "_preserve_rank_order", False):
        orders.append("ascending_rank")

    found, refusals = [], []
    for cut in cuts if strided_cut is None else [strided_cut]:
        for order in orders if mesh_order is None else [mesh_order]:
            try:
                layout = Layout.from_dtensor(
                    tensor.shape, mesh.shape, ranks, placements, strided_cut=cut, mesh_order=order
                )
            except Error as error:
                if error.code == "limit_exceeded":  # such a rule may still be the true one
                    raise
                refusals.append(error)
            else:
                found.append(_Candidate(cut, order, layout))
    if not found:
        raise refusals[0]
    return found


def _exchange_shapes(mesh: Any, own: _Shapes) -> _Shapes:
    """A collective along each mesh dim in turn, after which every rank knows all the shapes."""
    known = own
    for mesh_dim in range(mesh.ndim):
        parts: list[Any] = [None] * mesh.size(mesh_dim)
        dist.all_gather_object(parts, known, group=mesh.get_group(mesh_dim))
        known = {rank: shape for part in parts for rank, shape in part.items()}
    return known


def _fitting(tensor: Any, candidates: list[_Candidate], known: _Shapes) -> list[_Candidate]:
    fitting = [each for each in candidates if known.items() <= each.shapes().items()]
    if fitting:
        return fitting
    expected = candidates[0].shapes()
    rank = min(rank for rank, shape in known.items() if shape != expected[rank])
    raise Error(
        f"{_describe(tensor)} should have a local tensor of shape {expected[rank]} on rank {rank}, "
        f"but has one of shape {known[rank]}; if PyTorch did not cut it, describe it with "
        "Layout.from_boxes",
        "buffer_mismatch",
    )


def _the_one_layout(tensor: Any, candidates: list[_Candidate]) -> Layout:
    advice = []
    pairs = [(a, b) for a in candidates for b in candidates if a.layout != b.layout]
    if not pairs:
        return candidates[0].layout
    if any(a.strided_cut == b.strided_cut for a, b in pairs):
        advice.append(f"the ranks do not ascend, so {_ORDER_ADVICE}")
    if not advice or any(a.mesh_order == b.mesh_order for a, b in pairs):
        others = " or ".join(f'strided_cut="{cut}"' for cut in _cuts_of_this_version()[1:])
        advice.append(
            'the strided cut is uneven, so pass strided_cut="fsdp" after fully_shard, '
            f"or {others} after distribute_tensor"
        )
    raise Error(f"{_describe(tensor)} is ambiguous: {'; and '.join(advice)}", "invalid_argument")


def check_unambiguous(tensor: Any) -> None:
    """Raises unless every rule gives the same layout. Then layout_of asks no other rank."""
    _the_one_layout(tensor, _candidates(tensor, None, None))


def layout_of(tensor: Any, strided_cut: _Cut | None, mesh_order: _Order | None) -> Layout:
    local, mesh = tensor._local_tensor, tensor.device_mesh
    if hasattr(local, "local_offsets"):
        raise Error(
            f"{_describe(tensor)} wraps a list of local shards, whose places only their own ranks "
            "know; use TorchRec's ShardedTensor state, or Layout.from_embedding",
            "unsupported",
        )
    candidates = _candidates(tensor, strided_cut, mesh_order)
    if mesh.get_coordinate() is not None:  # a rank outside the mesh has no local tensor
        known = {mesh.get_rank(): tuple(local.shape)}
        if any(other.shapes() != candidates[0].shapes() for other in candidates[1:]):
            known = _exchange_shapes(mesh, known)
        candidates = _fitting(tensor, candidates, known)
    return _the_one_layout(tensor, candidates)
