# SPDX-License-Identifier: Apache-2.0
"""The extension that native/ builds: what the live checks need beyond the package."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, TypeAlias

from shardmath import Layout

# A row-major NumPy, PyTorch or JAX array on the CPU. It is never copied.
_Array: TypeAlias = object
_Integers: TypeAlias = Sequence[int]

def named_layout(text: str, shape: _Integers, device_ids: _Integers = ()) -> Layout: ...
def shardy_layout(text: str, shape: _Integers, /) -> Layout: ...
def cpu_shards_layout(
    hlo_text: str, shard_shapes: Sequence[_Integers], shards_are_all_data: bool = False
) -> Layout: ...
def op_sharding_of_text(hlo_text: str, /) -> bytes: ...
def op_sharding_of_named(text: str, rank: int, /) -> bytes: ...
def rewritten_op_sharding(message: bytes, /) -> bytes: ...
def device_mesh(text: str, /) -> tuple[list[int], list[int], bool]:
    """The shape, the ranks, and whether those are only assumed."""

def dtensor_placements(text: str, /) -> list[Any]:
    """In the form that Layout.from_dtensor takes."""

class RowIds(Enum):
    BOUNDED = 0
    WRAPPED = 1
    UNBOUNDED = 2

class RowRouter:
    @staticmethod
    def of_text(text: str, rows: int, ids: RowIds, /) -> RowRouter: ...
    @staticmethod
    def of_layout(table: Layout, ids: RowIds, bucket_count: int, /) -> RowRouter: ...
    def route(self, ids: _Array, ranks: _Array, local_rows: _Array) -> None: ...

def shard_metadata_layout(text: str, shape: _Integers, /) -> Layout: ...
def embedding_layout(
    text: str,
    shape: _Integers,
    ranks: _Integers = (),
    device_type: str = "cpu",
    local_size: int = 0,
    world_size: int = 0,
) -> Layout: ...
def placements(layout: Layout, /) -> list[str]:
    """Each shard's, such as "rank:1/cuda:0"."""

def shard_shape(message: bytes, shape: _Integers, /) -> tuple[int, ...]: ...
def local_layout(message: bytes, shape: _Integers, devices: _Integers, /) -> Layout: ...
def shard_tensor(
    local: Layout, host: _Array, padded: bool, allocate: Callable[[tuple[int, ...]], _Array]
) -> None: ...
def local_to_host(
    local: Layout, shards: Sequence[_Array], host: _Array, fall_back: Callable[[], object]
) -> None: ...
def hlo_text_of_layout(layout: Layout, /) -> str: ...

class TorchRecAllToAll:
    """One rank's part. A move is a table's old layout, its new one, and an element's bytes."""

    send_bytes: int
    def __init__(
        self, moves: Sequence[tuple[Layout, Layout, int]], rank: int, world_size: int
    ) -> None: ...
    def run(
        self,
        sources: Sequence[_Array],
        targets: Sequence[_Array],
        send: _Array,
        receive: _Array,
        exchange: Callable[[list[int], list[int]], object],
    ) -> None:
        """Calls `exchange` with the counts to send to each rank and to receive from each."""

class Pools:
    """One deployment's KV cache of [tokens, heads, head size], cut by head and paged by token."""

    def __init__(
        self,
        shape: _Integers,
        first_rank: int,
        rank_count: int,
        page_tokens: int,
        page_count: int,
        is_head_major: bool,
    ) -> None: ...

class Descriptors:
    def strided(self) -> Any:
        """An int64 row for each: its tensor; the source's shard, offset and stride; the target's
        shard, offset and stride; the size of a run; and the count of runs."""
    def flat_size(self, max_size_bytes: int = ...) -> int: ...
    def flatten(
        self, source_bases: _Array, target_bases: _Array, rows: _Array, max_size_bytes: int = ...
    ) -> int:
        """Fills three uint64 rows: source addresses, target addresses and sizes."""

class Batch:
    """Its lists of pools and of bases hold one for each rank, tensor after tensor."""

    def with_pages(self, source_table: _Array, target_table: _Array, tokens: int) -> Batch:
        """The tables are int32."""
    def run(self, sources: Sequence[_Array], targets: Sequence[_Array]) -> None: ...
    def descriptors(self) -> Descriptors: ...

def plan_pools(
    source: Pools, target: Pools, element_bytes: int, tensor_count: int, rank: int | None = None
) -> Batch:
    """With `rank`, only what that target rank receives."""
