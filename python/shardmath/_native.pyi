# SPDX-License-Identifier: Apache-2.0
"""The extension that python/native builds. Bad input raises shardmath.Error."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, final

# A NumPy, PyTorch or JAX array on the CPU, with any strides. It is never copied.
_Array: TypeAlias = Any
# A list or a tuple, in the order of Layout.shards. None stands for a shard that is not needed.
_Shards: TypeAlias = Sequence[_Array | None]
_Integers: TypeAlias = Sequence[int]
_Dims: TypeAlias = tuple[int, ...]
_Slices: TypeAlias = tuple[slice, ...]

@final
class Piece:
    """One box of a shard: `buffer[piece.buffer_slices]` is `tensor[piece.slices]`."""

    @property
    def offset(self) -> _Dims: ...
    @property
    def extent(self) -> _Dims: ...
    @property
    def buffer_offset(self) -> _Dims: ...
    @property
    def slices(self) -> _Slices: ...
    @property
    def buffer_slices(self) -> _Slices: ...

@final
class Shard:
    """One buffer. For a shard of several pieces, offset and extent give the box around them."""

    @property
    def device(self) -> int: ...
    @property
    def replica(self) -> int: ...
    @property
    def rank(self) -> int:
        """The process that holds it. Where the notation names none, this is the device."""
    @property
    def offset(self) -> _Dims: ...
    @property
    def extent(self) -> _Dims: ...
    @property
    def buffer_shape(self) -> _Dims:
        """The shape of its array with padding."""
    @property
    def data_shape(self) -> _Dims:
        """The shape of its array without padding."""
    @property
    def pieces(self) -> tuple[Piece, ...]: ...
    @property
    def slices(self) -> _Slices:
        """Its part of the tensor. Refuses a shard of several pieces."""

@final
class Layout:
    """Which buffer, on which device, holds which part of a tensor. It is immutable."""

    @staticmethod
    def from_hlo(
        text: str,
        shape: _Integers,
        device_count: int | None = None,
        *,
        local_devices: _Integers | None = None,
        allow_short_grid: bool = False,
    ) -> Layout:
        """From XLA's text, such as "{devices=[2,4]<=[8]}". "{replicated}" needs the count."""
    @staticmethod
    def from_op_sharding(
        message: bytes,
        shape: _Integers,
        device_count: int | None = None,
        *,
        local_devices: _Integers | None = None,
        allow_short_grid: bool = False,
    ) -> Layout:
        """The same from a serialized OpSharding."""
    @staticmethod
    def from_boxes(
        shape: _Integers,
        boxes: Sequence[tuple[int, _Integers, _Integers]],
        *,
        allow_gaps: bool = False,
    ) -> Layout:
        """One shard for each (device, offset, extent). Equal boxes are replicas."""
    @staticmethod
    def from_dtensor(
        shape: _Integers,
        mesh_shape: _Integers,
        mesh_ranks: _Integers,
        placements: Sequence[tuple[str] | tuple[str, int] | tuple[str, int, int]],
        *,
        strided_cut: Literal["nested", "flat", "fsdp"] | None = None,
        mesh_order: Literal["as_listed", "ascending_rank"] | None = None,
        local_shapes: Mapping[int, _Integers] | None = None,
    ) -> Layout:
        """One shard for each rank of the mesh, in ascending rank.

        A placement is ("shard", dim), ("shard", dim, cut_order), ("strided_shard", dim,
        split_factor), ("replicate",) or ("partial",). Where PyTorch's rules differ, the keywords
        must settle which one applies.
        """
    @staticmethod
    def from_fused(shape: _Integers, world_size: int, parts: _Integers, *, dim: int = 0) -> Layout:
        """`dim` joins parts of these lengths, and each rank holds an equal share of every part."""
    @staticmethod
    def from_qkv(
        shape: _Integers,
        world_size: int,
        query_heads: int,
        kv_heads: int,
        head_size: int,
        *,
        dim: int = 0,
        grouped: bool = False,
    ) -> Layout:
        """Fused Q, K and V, whose KV heads may repeat. `grouped` is Megatron's order."""
    @staticmethod
    def from_embedding(
        text: str,
        shape: _Integers,
        *,
        ranks: _Integers = (),
        world_size: int = 0,
        local_size: int = 0,
    ) -> Layout:
        """From a TorchRec sharding, such as "row_wise(4)" or "column_wise(ranks=[3, 1])"."""
    @property
    def shape(self) -> _Dims: ...
    @property
    def shards(self) -> tuple[Shard, ...]:
        """Each use builds the tuple anew, so keep it outside a loop."""
    def quantized(
        self,
        bits: int,
        *,
        scale_bias_bytes: int = 4,
        alignment_bytes: int = 1,
        compare_scales: bool = True,
    ) -> Layout:
        """The layout of a row-wise quantized table's bytes, as TorchRec stores them."""
    def row_state(self) -> Layout:
        """The layout of a table's row-wise optimizer state."""
    def on_devices(self, devices: _Integers) -> Layout:
        """Only these devices' shards, in this order."""
    def with_device_assignment(self, devices: _Integers) -> Layout:
        """Each shard's device d becomes devices[d]."""
    def with_ranks(self, ranks: _Integers) -> Layout:
        """Gives each shard its process rank, in the order of `shards`."""
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    def _repr_svg_(self) -> str: ...

def concatenate(layouts: Sequence[Layout], dim: int = 0) -> Layout:
    """Several tensors as one. The shards are the first layout's, then the second's, and so on."""

def stack(layouts: Sequence[Layout], dim: int = 0) -> Layout:
    """The same along a new dim, which each shard gains with an extent of 1."""

def gather(
    layout: Layout,
    shards: _Shards,
    *,
    out: _Array | None = None,
    dtype: Any = None,
    threads: int | None = None,
) -> _Array:
    """The whole tensor: `out`, or a new array of the shards' library.

    The shards all have their buffer_shape, or all their data_shape. `dtype` converts in the same
    pass. `threads` is the most to use, by default one for each of the process's cores.
    """

def scatter(
    layout: Layout,
    array: _Array,
    *,
    out: _Shards | None = None,
    dtype: Any = None,
    threads: int | None = None,
) -> list[_Array]:
    """One array for each shard: `out`, or new ones of their buffer_shape. Padding is zero."""

def reshard(
    source: Layout,
    target: Layout,
    shards: _Shards,
    *,
    out: _Shards | None = None,
    dtype: Any = None,
    threads: int | None = None,
) -> list[_Array]:
    """What a gather and then a scatter give, without the whole tensor in between."""

def gather_rows(
    layout: Layout,
    ids: _Array | _Integers,
    shards: _Shards,
    *,
    out: _Array | None = None,
    threads: int | None = None,
) -> _Array:
    """`tensor[ids]`, for a vector of int32 or int64 with none negative. `out` is contiguous."""

def scatter_rows(
    layout: Layout,
    ids: _Array | _Integers,
    rows: _Array,
    shards: _Shards,
    *,
    threads: int | None = None,
) -> None:
    """`tensor[ids] = rows`, in every replica. Of equal ids the last wins. `rows` is contiguous."""

@final
class Transfer:
    """`targets[target_shard][target_slices] = sources[source_shard][source_slices]`"""

    @property
    def source_shard(self) -> int: ...
    @property
    def target_shard(self) -> int: ...
    @property
    def source_slices(self) -> _Slices: ...
    @property
    def target_slices(self) -> _Slices: ...

def transfers(source: Layout | None, target: Layout | None = None) -> list[Transfer]:
    """The copies of a reshard, without padding. None is the whole tensor, as a list of one."""

def plan_counts() -> tuple[int, int]:
    """For tests: how many plans gather, scatter and reshard have made, and how many are kept."""
