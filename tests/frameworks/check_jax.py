# SPDX-License-Identifier: Apache-2.0
"""JAX on 12 CPU devices, of which a mesh may use any."""

import math
from dataclasses import dataclass
from random import Random
from typing import Any

import jax
import numpy as np
import shardmath_backend as backend
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import cases
from cases import Shape, require_equal

DEVICE_COUNT = 12
DTYPES = ["uint8", "bfloat16", "float32", "complex64"]


@dataclass(frozen=True)
class Case:
    shape: Shape
    mesh_shape: Shape
    spec: tuple[Shape, ...]
    dtype: str = "float32"
    devices: Shape = tuple(range(8))


FIXED = [
    Case((16, 16), (2, 4), ((0,), (1,))),
    Case((16, 3), (2, 4), ((1, 0), ())),
    Case((4, 6), (2, 2), ((0,), ()), devices=(3, 1, 2, 0)),  # replicas go by mesh order, not by id
    Case((6, 4), (2, 4), ((), ())),
    Case((), (8,), ()),
    Case((0, 8), (2, 4), ((), (1,))),
    Case((2, 64, 8, 128), (8,), ((), (), (0,), ()), "bfloat16"),
]


def draw(random: Random) -> Case:
    device_count = random.choice([2, 4, 6, 8, 12])
    mesh_shape = cases.draw_mesh_shape(random, device_count)
    spec = cases.draw_spec(random, len(mesh_shape), random.randint(1, 4))
    # JAX's arrays must divide evenly.
    shape = tuple(random.randint(1, 7) * math.prod(mesh_shape[a] for a in axes) for axes in spec)
    devices = cases.draw_device_order(random, DEVICE_COUNT)[:device_count]
    return Case(shape, mesh_shape, spec, random.choice(DTYPES), devices)


def random_bits(shape: Shape, dtype: str, salt: int = 0) -> Any:
    raw = np.random.default_rng(cases.SEED + salt).bytes(
        math.prod(shape) * np.dtype(dtype).itemsize
    )
    return np.frombuffer(bytearray(raw), dtype).reshape(shape)


def as_integers(array: Any) -> Any:
    """The same memory. NumPy cannot lend out an array of bfloat16."""
    return array.view(f"u{array.itemsize}")


def layouts_of(array: jax.Array) -> dict[str, backend.Layout]:
    """From each notation that JAX writes. All of them name a device by its place in the mesh."""
    sharding, shape = array.sharding, array.shape
    hlo = sharding._to_xla_hlo_sharding(array.ndim)
    message = hlo.to_proto().SerializeToString()
    lowered = jax.jit(lambda _: None, keep_unused=True).lower(array)
    return {
        "NamedSharding": backend.named_layout(repr(sharding), shape, range(sharding.num_devices)),
        "HLO text": backend.hlo_layout(str(hlo), shape, sharding.num_devices),
        "OpSharding": backend.op_sharding_layout(message, shape, sharding.num_devices),
        "Shardy in a module": backend.shardy_layout(lowered.as_text(debug_info=True), shape),
        "Shardy in HLO": backend.shardy_layout(lowered.as_text("hlo"), shape),
        "an HLO module": backend.hlo_layout(lowered.as_text("hlo"), shape, sharding.num_devices),
    }


def check_device_order(array: jax.Array, device_ids: list[int]) -> None:
    """The printed sharding gives real devices only with their ids, unless nothing is cut."""
    text = repr(array.sharding)
    layout = backend.named_layout(text, array.shape, device_ids)
    require_equal(
        "each device's offset",
        {shard.device: shard.offset for shard in layout.shards},
        {s.device.id: tuple(p.start or 0 for p in s.index) for s in array.addressable_shards},
    )
    needs_ids = False
    try:
        backend.named_layout(text, array.shape)
    except ValueError as error:
        needs_ids = "with_device_ids" in str(error)
    require_equal("whether it needs ids", needs_ids, not array.is_fully_replicated)


def check(case: Case) -> None:
    devices = [jax.devices()[device] for device in case.devices]
    mesh = Mesh(np.array(devices).reshape(case.mesh_shape), tuple("xyz"[: len(case.mesh_shape)]))
    spec = PartitionSpec(*(tuple("xyz"[axis] for axis in axes) or None for axes in case.spec))
    sharding = NamedSharding(mesh, spec)
    host = random_bits(case.shape, case.dtype)
    array = jax.device_put(host, sharding)
    by_device = {shard.device: shard for shard in array.addressable_shards}
    theirs = [by_device[device] for device in devices]
    check_device_order(array, [device.id for device in devices])

    for notation, layout in layouts_of(array).items():
        assigned = layout.with_device_assignment([device.id for device in mesh.devices.flat])
        for shard in assigned.shards:
            their_shard = by_device[jax.devices()[shard.device]]
            offset = tuple(part.start or 0 for part in their_shard.index)
            require_equal(
                f"{notation}: offset, extent and replica of shard {shard.device}",
                (shard.offset, shard.extent, shard.replica),
                (offset, their_shard.data.shape, their_shard.replica_id),
            )

        gathered = random_bits(case.shape, case.dtype, salt=1)
        backend.gather(layout, [shard.data for shard in theirs], as_integers(gathered))
        require_equal(f"{notation}: gather", gathered.tobytes(), np.asarray(array).tobytes())

        ours = [random_bits(shard.buffer_shape, case.dtype, salt=1) for shard in layout.shards]
        backend.scatter(layout, as_integers(host), [as_integers(shard) for shard in ours])
        placed = jax.device_put(ours, devices)
        rebuilt = jax.make_array_from_single_device_arrays(case.shape, sharding, placed)
        require_equal(f"{notation}: scatter", np.asarray(rebuilt).tobytes(), host.tobytes())
        for buffer, their_shard in zip(ours, theirs, strict=True):  # np.asarray reads one replica
            expected = np.asarray(their_shard.data).tobytes()
            require_equal(f"{notation}: shard on {their_shard.device}", buffer.tobytes(), expected)


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", DEVICE_COUNT)
    cases.run_cases(f"JAX {jax.__version__}", check, FIXED, draw, 200)
