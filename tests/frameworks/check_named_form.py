# SPDX-License-Identifier: Apache-2.0
"""XLA's named form and its reductions, beside what jaxlib converts them to."""

import math
from collections.abc import Iterable
from random import Random
from typing import Any

import jax
import numpy as np
from jax._src.lib import xla_client
from jax.sharding import NamedSharding, PartitionSpec, UnreducedKind

import cases
import native_checks
import shardmath
from cases import require_equal, require_refusal

HloSharding = xla_client.HloSharding
Part = tuple[int, int, int, str]  # an axis, a pre-size, a size, and their text

FIXED = [
    "{mesh[], replicated}",
    "{single_device[device_id=3]}",
    "{maximal_mesh[device_id=3]}",
    "{mesh['a'=1], [{'a'}]}",
    "{mesh['a'=1,'b'=1], [{'a'}], manual={'b'}}",
    "{mesh['a'=1,'b'=1], [{}], unreduced=min{'b'}}",
    "{mesh['a'=2,'b'=2], manual}",
    "{mesh['a'=2,'b'=2], unreduced=max}",
    "{mesh['a'=2,'b'=2], [], unreduced={'a'}}",
    "{{mesh['a'=2], [{'a'}]}, {replicated}, {mesh['a'=2], [{}], unreduced=min{'a'}}}",
]


def draw_parts(random: Random, sizes: list[int]) -> list[Part]:
    parts = []
    for axis, size in enumerate(sizes):
        major = random.choice([n for n in range(1, size + 1) if size % n == 0])
        if major in (1, size):
            parts.append((axis, 1, size, f"'a{axis}'"))
        else:
            parts.append((axis, 1, major, f"'a{axis}':(1){major}"))
            parts.append((axis, major, size // major, f"'a{axis}':({major}){size // major}"))
    random.shuffle(parts)
    return parts


def listed(parts: Iterable[Part]) -> list[str]:
    """Less the second of two sub-axes that would have to be written as one."""
    kept: list[Part] = []
    for part in parts:
        if not kept or (kept[-1][0], kept[-1][1] * kept[-1][2]) != part[:2]:
            kept.append(part)
    return [part[3] for part in kept]


def draw_device_ids(random: Random, count: int) -> str:
    rows = random.choice([n for n in range(1, count + 1) if count % n == 0])
    order = random.sample(range(count), count)
    if order == sorted(order):  # XLA aborts on such a list
        return ""
    ids = ",".join(map(str, order))
    return random.choice(
        ["", f", device_ids=({ids})", f", device_ids=([{rows},{count // rows}]T(1,0))"]
    )


def draw(random: Random) -> str:
    sizes = [random.choice([1, 2, 3, 4, 6, 8]) for _ in range(random.randint(1, 3))]
    sizes[0] *= 2 if math.prod(sizes) == 1 else 1
    rank = random.randint(0, 3)
    lists = ["replicated", "unreduced", "manual"]
    by_role: dict[object, list[Part]] = {role: [] for role in [*range(rank), *lists, None]}
    for part in draw_parts(random, sizes):
        by_role[random.choice([*by_role, *range(rank)])].append(part)

    axes = ",".join(f"'a{axis}'={size}" for axis, size in enumerate(sizes))
    dims = [listed(by_role[dim]) + random.choice([[], ["?"]]) for dim in range(rank)]
    text = f"mesh[{axes}]{draw_device_ids(random, math.prod(sizes))}, "
    text += "[" + ", ".join("{" + ", ".join(dim) + "}" for dim in dims) + "]"
    for role in lists:
        if by_role[role]:
            reduction = random.choice(["", "max", "min"]) if role == "unreduced" else ""
            text += f", {role}={reduction}{{{', '.join(listed(sorted(by_role[role])))}}}"
    return f"{{{text}}}"


def bytes_of(sharding: Any) -> bytes:
    return bytes(sharding.to_proto().SerializeToString())


def sharding_of(message: bytes) -> Any:
    proto = xla_client.OpSharding()
    proto.ParseFromString(message)
    return HloSharding.from_proto(proto)


def check(text: str) -> None:
    named = HloSharding.from_string(text)
    theirs = native_checks.rewritten_op_sharding(bytes_of(named.v3_to_v2_sharding()))
    ours = {
        "our text": native_checks.op_sharding_of_text(text),
        "XLA's text": native_checks.op_sharding_of_text(str(named)),
        "XLA's bytes": native_checks.rewritten_op_sharding(bytes_of(named)),
    }
    for source, message in ours.items():
        require_equal(f"from {source}", sharding_of(message), sharding_of(theirs))


def check_reduction(kind: Any) -> None:
    mesh = jax.make_mesh((2, 2), ("x", "y"))
    for dims, axes in [(("x",), {"y"}), ((None,), {"x", "y"}), ((None,), {"x"})]:
        sharding = NamedSharding(mesh, PartitionSpec(*dims, unreduced=axes, unreduced_kind=kind))
        theirs = sharding._to_xla_hlo_sharding(1)
        for message in [
            native_checks.rewritten_op_sharding(bytes_of(theirs)),
            native_checks.op_sharding_of_text(theirs.to_string(True)),
            native_checks.op_sharding_of_named(repr(sharding), 1),
        ]:
            require_equal(repr(sharding), sharding_of(message), theirs)
            if kind != UnreducedKind.sum:  # which is the default, so we write no metadata
                require_equal(repr(sharding), message, bytes_of(theirs))


def check_unreduced_array() -> None:
    mesh = jax.make_mesh((2,), ("x",))
    left = jax.device_put(np.ones((4, 6)), NamedSharding(mesh, PartitionSpec(None, "x")))
    right = jax.device_put(np.ones((6, 4)), NamedSharding(mesh, PartitionSpec("x", None)))
    with jax.set_mesh(mesh):
        terms = jax.numpy.dot(left, right, out_sharding=PartitionSpec(None, None, unreduced={"x"}))
    require_refusal(lambda: shardmath.layout_of(terms), "unreduced over the mesh axes ['x']")
    require_refusal(lambda: shardmath.to_host(terms), "unreduced over the mesh axes ['x']")


def check_compiled_program(devices: cases.Shape) -> None:
    """A plain jit's result, whose sharding is in the named form and counts positions."""
    mesh = jax.sharding.Mesh(np.array(jax.devices())[list(devices)].reshape(2, 2), ("x", "y"))
    array = jax.device_put(np.ones((4, 6)), NamedSharding(mesh, PartitionSpec("y", "x")))
    compiled = jax.jit(lambda x: x * 2).lower(array).compile()
    executable = compiled.runtime_executable()
    message = executable.hlo_modules()[0].spmd_output_sharding.SerializeToString()
    require_equal("the first field's number", message[0] >> 3, 14)
    layout = shardmath.Layout.from_op_sharding(message, array.shape, 4)
    assigned = layout.with_device_assignment([device.id for device in executable.local_devices()])
    require_equal(
        "each device's offset",
        {shard.device: shard.offset for shard in assigned.shards},
        {s.device.id: tuple(p.start for p in s.index) for s in compiled(array).addressable_shards},
    )


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 6)
    name = f"jaxlib {jax.__version__}"
    cases.run_cases(f"{name}, named form", check, FIXED, draw, 2000)
    check_unreduced_array()
    kinds = list(UnreducedKind)
    orders: list[cases.Shape] = [(3, 1, 2, 0)]
    cases.run_cases(f"{name}, reductions", check_reduction, kinds, lambda _: kinds[0], 0)
    cases.run_cases(
        f"{name}, device assignments",
        check_compiled_program,
        orders,
        lambda random: tuple(random.sample(range(6), 4)),
        10,
    )
