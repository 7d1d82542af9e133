# SPDX-License-Identifier: Apache-2.0
"""JAX and XLA. They keep a copy of the source, made beforehand, and allocate their own results."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from contender import Array, Buffers, Contender, repeated


def off_cache_line(array: Array) -> Array:
    """A copy at an address that JAX must copy from. Aligned rows it would only borrow."""
    memory = np.empty(array.nbytes + 64, np.uint8)
    start = (16 - memory.ctypes.data) % 64
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def by_jax(buffers: Buffers) -> Iterator[Contender]:
    """What JAX itself does between a sharded array and the host. Its arrays divide evenly."""
    if buffers.is_padded or buffers.is_column_major:
        return
    devices = jax.devices()[: len(buffers.blocks)]
    mesh = Mesh(np.reshape(devices, buffers.tiles), ("x", "y"))
    sharding = NamedSharding(mesh, PartitionSpec("x", "y"))

    if buffers.gathers:
        shards = jax.block_until_ready(jax.device_put(buffers.stored, devices))

        def assemble() -> list[Array]:
            # A new array each time, since an array remembers its host value.
            array = jax.make_array_from_single_device_arrays(buffers.host.shape, sharding, shards)
            return [np.asarray(array)]

        yield Contender("JAX", "np.asarray", repeated(assemble))
        return

    host = off_cache_line(buffers.host)

    def put() -> list[Array]:
        array = jax.device_put(host, sharding).block_until_ready()
        return [shard.data for shard in array.addressable_shards]

    yield Contender("JAX", "device_put", repeated(put))


def by_xla_program(buffers: Buffers) -> Iterator[Contender]:
    def gather(stored: list[Array]) -> list[Array]:
        return [jnp.block(buffers.in_bands(buffers.data_of(stored)))]

    def scatter(host: Array) -> list[Array]:
        parts = [part.T if buffers.is_column_major else part for part in buffers.parts_of(host)]
        return [
            jnp.pad(part, [(0, padding) for padding in np.subtract(buffer.shape, part.shape)])
            for part, buffer in zip(parts, buffers.stored, strict=True)
        ]

    source = jax.block_until_ready(
        jax.device_put(buffers.stored if buffers.gathers else buffers.host)
    )
    program = jax.jit(gather if buffers.gathers else scatter).lower(source).compile()
    yield Contender(
        "XLA", "compiled slices", repeated(lambda: jax.block_until_ready(program(source)))
    )


def by_xla_transpose(buffers: Buffers) -> Iterator[Contender]:
    """The runtime's transpose, which device_put applies to a strided array.

    It works between two arrays, so this peer alone may have all its shards in one allocation.
    """
    if buffers.is_padded or buffers.tiles[1] == 1:
        return
    row_tiles, column_tiles = buffers.tiles
    block = buffers.blocks[0]
    host_axes = (row_tiles, block.rows, column_tiles, block.columns)
    to_shards = (0, 2, 3, 1) if buffers.is_column_major else (0, 2, 1, 3)
    if buffers.gathers:
        stack = np.stack(buffers.stored).reshape([host_axes[axis] for axis in to_shards])
        source = stack.transpose(np.argsort(to_shards))
    else:
        source = buffers.host.reshape(host_axes).transpose(to_shards)
    result_shape = (-1, *buffers.targets[0].shape)

    def work() -> list[Array]:
        result = jax.device_put(source).block_until_ready()
        return list(np.asarray(result).reshape(result_shape))

    yield Contender("XLA", "transpose", repeated(work))
