# SPDX-License-Identifier: Apache-2.0
"""JAX on 12 CPU devices, of which a mesh may use any."""

import math
import sys
from dataclasses import dataclass
from random import Random
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import cases
import native_checks
import shardmath
from cases import Shape, require_equal, require_refusal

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


def layouts_of(array: jax.Array) -> dict[str, shardmath.Layout]:
    """From each notation that JAX writes. All of them name a device by its place in the mesh."""
    sharding, shape = array.sharding, array.shape
    hlo = sharding._to_xla_hlo_sharding(array.ndim)
    message = hlo.to_proto().SerializeToString()
    lowered = jax.jit(lambda _: None, keep_unused=True).lower(array)
    return {
        "NamedSharding": native_checks.named_layout(
            repr(sharding), shape, range(sharding.num_devices)
        ),
        "HLO text": shardmath.Layout.from_hlo(str(hlo), shape, sharding.num_devices),
        "OpSharding": shardmath.Layout.from_op_sharding(message, shape, sharding.num_devices),
        "Shardy in a module": native_checks.shardy_layout(lowered.as_text(debug_info=True), shape),
        "Shardy in HLO": native_checks.shardy_layout(lowered.as_text("hlo"), shape),
        "an HLO module": shardmath.Layout.from_hlo(
            lowered.as_text("hlo"), shape, sharding.num_devices
        ),
    }


def check_device_order(array: jax.Array, device_ids: list[int]) -> None:
    """The printed sharding gives real devices only with their ids, unless nothing is cut."""
    text = repr(array.sharding)
    layout = native_checks.named_layout(text, array.shape, device_ids)
    require_equal(
        "each device's offset",
        {shard.device: shard.offset for shard in layout.shards},
        {s.device.id: tuple(p.start or 0 for p in s.index) for s in array.addressable_shards},
    )
    needs_ids = False
    try:
        native_checks.named_layout(text, array.shape)
    except ValueError as error:
        needs_ids = "with_device_ids" in str(error)
    require_equal("whether it needs ids", needs_ids, not array.is_fully_replicated)


def require_same_array(what: str, ours: Any, theirs: Any) -> None:
    require_equal(
        what, (type(ours), ours.shape, ours.dtype), (np.ndarray, theirs.shape, theirs.dtype)
    )
    require_equal(what, ours.tobytes(), theirs.tobytes())


def check_live(array: jax.Array, host: Any) -> None:
    ours, theirs = shardmath.layout_of(array).shards, array.addressable_shards
    require_equal(
        "layout_of: each shard's device, offset and extent",
        [(s.device, s.offset, s.extent) for s in ours],
        [(s.device.id, tuple(part.start or 0 for part in s.index), s.data.shape) for s in theirs],
    )
    if array.size:  # empty boxes are not replicas of each other
        require_equal("replicas", [s.replica for s in ours], [s.replica_id for s in theirs])
    require_same_array("to_host", shardmath.to_host(array), host)
    out = random_bits(host.shape[::-1], host.dtype, salt=1).T
    require_equal("to_host gives `out`", shardmath.to_host(array, out=out) is out, True)
    require_same_array("to_host into a strided array", out, host)


def check_other_arrays() -> None:
    host = np.linspace(-3, 3, 24, dtype=np.float32).reshape(4, 6)
    single = jax.device_put(host, jax.devices()[5])
    check_live(single, host)
    shardmath.to_host(single).fill(0)
    require_same_array("the array, after a write to its copy", np.asarray(single), host)

    mesh = Mesh(np.array(jax.devices()[:4]).reshape(2, 2), ("x", "y"))
    array = jax.device_put(host, NamedSharding(mesh, PartitionSpec("y", "x")))
    check_live(jax.jit(lambda x: x.T * 2)(array), host.T * 2)
    check_live(array > 0, host > 0)
    for name in ("int4", "float8_e4m3fn"):
        check_live(array.astype(name), np.asarray(array.astype(name)))
    narrow = shardmath.to_host(array, dtype=jax.numpy.bfloat16)
    require_same_array("to_host as bf16", narrow, host.astype(jax.numpy.bfloat16))

    require_refusal(lambda: jax.jit(shardmath.to_host)(array), "traced", TypeError)
    require_refusal(lambda: shardmath.to_host(jax.random.key(0)), "key_data", TypeError)
    require_refusal(lambda: shardmath.to_host(array, out=np.empty((6, 4), np.float32)), "shape")
    require_equal("whether torch was imported", "torch" in sys.modules, False)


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
    check_live(array, host)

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
        shardmath.gather(layout, [shard.data for shard in theirs], out=gathered)
        require_equal(f"{notation}: gather", gathered.tobytes(), np.asarray(array).tobytes())

        ours = [random_bits(shard.buffer_shape, case.dtype, salt=1) for shard in layout.shards]
        shardmath.scatter(layout, host, out=ours)
        placed = jax.device_put(ours, devices)
        rebuilt = jax.make_array_from_single_device_arrays(case.shape, sharding, placed)
        require_equal(f"{notation}: scatter", np.asarray(rebuilt).tobytes(), host.tobytes())
        for buffer, their_shard in zip(ours, theirs, strict=True):  # np.asarray reads one replica
            expected = np.asarray(their_shard.data).tobytes()
            require_equal(f"{notation}: shard on {their_shard.device}", buffer.tobytes(), expected)


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", DEVICE_COUNT)
    check_other_arrays()
    cases.run_cases(f"JAX {jax.__version__}", check, FIXED, draw, 200)
