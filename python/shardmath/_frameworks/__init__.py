# SPDX-License-Identifier: Apache-2.0
"""Reads the frameworks' own sharded objects. No framework is imported until one is passed."""

from typing import Any, Literal

from .._arrays import is_instance
from .._native import Layout, gather


def _is_xla_tensor(value: Any) -> bool:
    # XLAShardedTensor is a DTensor too, so this is asked first.
    return is_instance(value, "torch_xla.distributed.spmd", "XLAShardedTensor") or (
        is_instance(value, "torch", "Tensor")
        and not _is_dtensor(value)
        and not _is_sharded_tensor(value)
        and value.device.type == "xla"
    )


def _is_dtensor(value: object) -> bool:
    return is_instance(value, "torch.distributed.tensor", "DTensor")


def _is_sharded_tensor(value: object) -> bool:
    return is_instance(value, "torch.distributed._shard.sharded_tensor", "ShardedTensorBase")


def _describe(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__qualname__}"


def layout_of(
    x: Any,
    /,
    *,
    strided_cut: Literal["nested", "flat", "fsdp"] | None = None,
    mesh_order: Literal["as_listed", "ascending_rank"] | None = None,
) -> Layout:
    """Which device holds which part of `x`. It lists the shards of every process.

    | `x`                | A shard's `device` | The order of the shards       |
    |--------------------|--------------------|-------------------------------|
    | PyTorch/XLA tensor | the device's id    | ascending, as `local_shards`  |
    | jax.Array          | the device's id    | as `addressable_shards`       |
    | DTensor            | the global rank    | ascending                     |
    | ShardedTensor      | the global rank    | that of `metadata()`          |

    A lazy PyTorch/XLA tensor is computed first, since the compiler chooses its sharding.

    A DTensor does not record which of PyTorch's rules cut it. They differ in two cases:

    - A _StridedShard cuts unevenly. Pass `strided_cut="fsdp"` after fully_shard, or "nested" after
      distribute_tensor ("flat" up to PyTorch 2.9).
    - The mesh's ranks do not ascend. Pass `mesh_order="ascending_rank"` after distribute_tensor,
      or "as_listed" if each rank cut out its own part, as with `src_data_rank=None`.

    Without the keyword, torch's version, the mesh and the local shapes decide. If they leave two
    answers, every rank gets an Error that names the keyword.

    The call does not communicate, with one exception: where only the local shapes can decide an
    uneven _StridedShard, the mesh's ranks exchange them, so all of them must make the call.
    Passing `strided_cut` prevents that. A rank whose own shards do not fit the layout gets an
    Error. The ranks' global shapes are not compared, so give `from_local` the shape of an uneven
    tensor.

    Partial and unreduced values are refused with Error, and other types with TypeError.
    """
    if _is_dtensor(x) and not _is_xla_tensor(x):
        from . import dtensor

        return dtensor.layout_of(x, strided_cut, mesh_order)
    if strided_cut is not None or mesh_order is not None:
        raise TypeError(f"strided_cut and mesh_order are for a DTensor, not a {_describe(x)}")
    if _is_xla_tensor(x):
        from . import xla_tensor

        return xla_tensor.layout_of(x)
    if is_instance(x, "jax", "Array"):
        from . import jax_array

        return jax_array.layout_of(x)
    if _is_sharded_tensor(x):
        from . import sharded_tensor

        return sharded_tensor.layout_of(x)
    raise TypeError(
        "layout_of takes a PyTorch/XLA tensor, a jax.Array, a DTensor or a ShardedTensor, "
        f"not a {_describe(x)}"
    )


def to_host(x: Any, /, *, out: Any = None, dtype: Any = None, threads: int | None = None) -> Any:
    """All of a PyTorch/XLA tensor as a CPU tensor, or of a jax.Array as a NumPy array.

    It fetches the shards and joins them on the host, with no collective on the devices and no
    word to other processes. A lazy tensor is computed first. The result is writable, shares no
    memory with `x`, and has no gradient. `out`, `dtype` and `threads` are those of `gather`.

    It raises Error if only another process holds some part, or if the values are unreduced.
    """
    if _is_xla_tensor(x):
        from . import xla_tensor

        layout, shards = xla_tensor.fetch(x)
    elif is_instance(x, "jax", "Array"):
        from . import jax_array

        layout, shards = jax_array.fetch(x)
    elif _is_dtensor(x) or _is_sharded_tensor(x):
        raise TypeError(
            f"the shards of a {type(x).__name__} are in other processes, which to_host does not "
            "reach; move_tensors can bring them to one rank"
        )
    else:
        raise TypeError(f"to_host takes a PyTorch/XLA tensor or a jax.Array, not a {_describe(x)}")
    return gather(layout, shards, out=out, dtype=dtype, threads=threads)
