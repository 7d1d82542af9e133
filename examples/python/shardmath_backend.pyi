"""The extension that backend/ builds. Bad input raises ValueError with shardmath's message."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import TypeAlias

# A row-major NumPy, PyTorch or JAX array on the CPU. It is never copied.
_Array: TypeAlias = object
_Integers: TypeAlias = Sequence[int]

class Shard:
    device: int
    replica: int
    placement: str
    offset: tuple[int, ...]
    extent: tuple[int, ...]
    buffer_shape: tuple[int, ...]

class Layout:
    shape: tuple[int, ...]
    shards: list[Shard]
    def with_device_assignment(self, devices: _Integers, /) -> Layout: ...

def hlo_layout(text: str, shape: _Integers, device_count: int, /) -> Layout: ...
def op_sharding_layout(message: bytes, shape: _Integers, device_count: int, /) -> Layout: ...
def named_layout(text: str, shape: _Integers, /) -> Layout: ...
def shardy_layout(text: str, shape: _Integers, /) -> Layout: ...
def cpu_shards_layout(hlo_text: str, shard_shapes: Sequence[_Integers], /) -> Layout: ...
def op_sharding_of_text(hlo_text: str, /) -> bytes: ...
def op_sharding_of_named(text: str, rank: int, /) -> bytes: ...
def rewritten_op_sharding(message: bytes, /) -> bytes: ...
def device_mesh(text: str, /) -> tuple[list[int], list[int]]:
    """The shape and the ranks."""

class StridedCut(Enum):
    NESTED = 0
    FLAT = 1
    FSDP = 2

class MeshOrder(Enum):
    AS_LISTED = 0
    ASCENDING_RANK = 1

class DTensorSharding:
    def __init__(self, mesh_shape: _Integers, ranks: _Integers, placements: str, /) -> None: ...
    def layout(self, shape: _Integers, cut: StridedCut, order: MeshOrder, /) -> Layout: ...
    def fitted_layout(self, shape: _Integers, shapes_by_rank: Sequence[_Integers], /) -> Layout: ...

def shard_metadata_layout(text: str, shape: _Integers, /) -> Layout: ...
def embedding_layout(
    text: str,
    shape: _Integers,
    ranks: _Integers = (),
    device_type: str = "cpu",
    local_size: int = 0,
    world_size: int = 0,
) -> Layout: ...
def quantized_layout(table: Layout, bits: int, /) -> Layout: ...
def route_rows(text: str, rows: int, ids: _Array, ranks: _Array, local_rows: _Array) -> None: ...
def gather(layout: Layout, shards: Sequence[_Array], host: _Array) -> None: ...
def scatter(layout: Layout, host: _Array, shards: Sequence[_Array]) -> None: ...

class WireOrder(Enum):
    ROW_MAJOR = 0
    TORCHREC = 1

class AllToAll:
    """One rank's part. A move is a table's old layout, its new one, and an element's bytes."""

    send_bytes: int
    receive_bytes: int
    def __init__(
        self,
        moves: Sequence[tuple[Layout, Layout, int]],
        rank: int,
        world_size: int,
        max_buffer_bytes: int,
        wire_order: WireOrder = ...,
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
