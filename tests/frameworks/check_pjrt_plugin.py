# SPDX-License-Identifier: Apache-2.0
"""Loads the plugin of examples/pjrt/ into JAX, and compares its devices' memory with NumPy's tiles.

SHARDMATH_PJRT_BUILD lists the folders that hold a build of the plugin, between colons.
"""

import ctypes
import math
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from cases import (
    SEED,
    MismatchError,
    Shape,
    draw_device_order,
    draw_mesh_shape,
    draw_spec,
    require_equal,
    run_cases,
)

DEVICE_COUNT = 8
TILES_BY_BITS = {
    32: [(8, 128)],
    16: [(8, 128), (2, 1)],
    8: [(32, 128), (4, 1)],
    4: [(8, 128), (8, 1)],
}
NARROWED = {"float64": "float32", "int64": "int32", "uint64": "uint32"}
TYPES = [
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (4, 8, 16, 32, 64)),
    *("bool", "float8_e4m3fn", "float8_e5m2", "bfloat16", "float16", "float32", "float64"),
]

Make = Callable[[Shape], Any]
# Each gives an array of the shape, as a view of one that `make` fills.
VIEWS: dict[str, Callable[[Make, Shape], Any]] = {
    "dense": lambda make, shape: make(shape),
    "transposed": lambda make, shape: make(shape[::-1]).T,
    "stepped": lambda make, shape: make((*shape, 3))[..., 1],
    "reversed": lambda make, shape: np.flip(make(shape)),
    "broadcast": lambda make, shape: np.broadcast_to(make(shape[1:]), shape),
}


@dataclass(frozen=True)
class Case:
    dtype: str
    shape: Shape
    view: str = "dense"
    spec: tuple[Shape, ...] = ((0,), (1,))
    mesh_shape: Shape = (2, 4)
    device_order: Shape = tuple(range(DEVICE_COUNT))


def sharding_of(case: Case) -> Any:
    devices = np.array(jax.devices("tiled"))[list(case.device_order)].reshape(case.mesh_shape)
    mesh = Mesh(devices, tuple(str(axis) for axis in range(devices.ndim)))
    return NamedSharding(mesh, PartitionSpec(*(tuple(map(str, a)) or None for a in case.spec)))


def random_array(dtype: str, shape: Shape) -> Any:
    generator = np.random.default_rng(SEED)
    if "float" in dtype:
        return np.asarray(generator.normal(0, 30, shape)).astype(dtype)
    limit = 2 if dtype == "bool" else 2**63
    values = np.asarray(generator.integers(0, limit, shape))
    return values.astype(NARROWED.get(dtype, dtype)).astype(dtype)


def tile(array: Any, rows: int, columns: int) -> Any:
    """Pads the last two dims with zeros, and splits them into tiles that are each contiguous."""
    *outer, height, width = np.atleast_2d(array).shape
    down, across = math.ceil(height / rows), math.ceil(width / columns)
    padded = np.zeros((*outer, down * rows, across * columns), array.dtype)
    padded[..., :height, :width] = array
    return padded.reshape(*outer, down, rows, across, columns).swapaxes(-3, -2)


def tiled_bytes(array: Any) -> bytes:
    bits = 4 if array.dtype.name.endswith("int4") else 8 * array.itemsize
    slots = np.array(array, order="C").view(f"u{array.itemsize}")
    for rows, columns in TILES_BY_BITS[bits]:
        slots = tile(slots, rows, columns)
    slots = slots.ravel()
    return bytes((slots[0::2] & 15) | (slots[1::2] << 4) if bits == 4 else slots.tobytes())


def require_tiled(buffer: Any, values: Any) -> None:
    expected = tiled_bytes(values)
    # Not on_device_size_in_bytes(), which JAX works out for a dense layout without asking.
    memory = ctypes.string_at(buffer.unsafe_buffer_pointer(), len(expected))
    require_equal(f"the memory of {buffer.device}", memory, expected)


def check(case: Case) -> None:
    host = VIEWS[case.view](lambda shape: random_array(case.dtype, shape), case.shape)
    stored = np.asarray(host).astype(NARROWED.get(case.dtype, case.dtype))
    array = jax.device_put(host, sharding_of(case))

    require_equal("shards", len(array.addressable_shards), DEVICE_COUNT)
    for shard in array.addressable_shards:
        require_tiled(shard.data, stored[shard.index])
    back = np.asarray(array)
    require_equal("the shape and type", (back.shape, back.dtype), (host.shape, host.dtype))
    require_equal("the download", back.tobytes(), stored.astype(case.dtype).tobytes())


def fixed_cases() -> list[Case]:
    return [
        *(Case(dtype, (70, 1000), view) for dtype in TYPES for view in VIEWS),
        *(Case(dtype, shape) for dtype in TYPES for shape in [(0, 8), (6, 0), (2, 4)]),
        *(Case(dtype, (), spec=()) for dtype in TYPES),
        *(Case(dtype, (1048,), spec=((0, 1),)) for dtype in TYPES),
    ]


def draw_case(random: Random) -> Case:
    mesh_shape = draw_mesh_shape(random, DEVICE_COUNT)
    largest = (3, 3, 40, 300)[random.randint(0, 4) :]
    spec = draw_spec(random, len(mesh_shape), len(largest))
    shape = tuple(
        (0 if random.random() < 0.03 else random.randint(1, most))
        * math.prod(mesh_shape[axis] for axis in axes)
        for most, axes in zip(largest, spec, strict=True)
    )
    order = draw_device_order(random, DEVICE_COUNT)
    return Case(random.choice(TYPES), shape, random.choice(list(VIEWS)), spec, mesh_shape, order)


def check_copy_between_devices() -> None:
    host = random_array("bfloat16", (9, 130))
    first, *_, last = jax.devices("tiled")
    copy = jax.device_put(jax.device_put(host, first), last)
    require_equal("the copy's device", copy.device, last)
    require_tiled(copy, host)


def require_refusal(cause: str, action: Callable[[], object]) -> None:
    try:
        action()
    except jax.errors.JaxRuntimeError as error:
        if cause not in str(error):
            raise
    else:
        raise MismatchError(f"the plugin did not refuse with '{cause}'")


def check_narrowing() -> None:
    """The ends of each 32-bit range come back the same, and what lies past them is refused."""
    largest_float = float(np.finfo(np.float32).max)
    cases: list[tuple[str, list[float], list[float]]] = [
        ("int64", [-(2**31), 2**31 - 1], [-(2**31) - 1, 2**31, 2**40]),
        ("uint64", [0, 2**32 - 1], [2**32, 2**64 - 1]),
        ("float64", [-largest_float, largest_float, math.inf], [1e39, -1e300]),
    ]
    for dtype, fitting, too_large in cases:
        back = np.asarray(jax.device_put(np.array(fitting, dtype)))
        require_equal(f"the ends of {dtype}", back.tolist(), fitting)
        for value in too_large:
            host = np.zeros((3, 4), dtype)
            host[1, 3] = value
            require_refusal("element 5 of this", partial(jax.device_put, host[:, 1:]))
            jax.device_put(host[:, ::2]).block_until_ready()  # a view that steps over it


def check_build(build: str) -> None:
    plugin = Path(build, "tiled_pjrt_plugin.so").resolve()
    os.environ["PJRT_NAMES_AND_LIBRARY_PATHS"] = f"tiled:{plugin}"
    jax.config.update("jax_platforms", "tiled")
    jax.config.update("jax_enable_x64", True)

    run_cases(f"{build} in JAX {jax.__version__}", check, fixed_cases(), draw_case, 200)
    check_copy_between_devices()
    check_narrowing()
    require_refusal("support the element type", lambda: jax.device_put(np.ones(3, np.complex64)))
    require_refusal("support compiling", lambda: jax.device_put(np.ones(3, np.float32)) + 1)


def main() -> None:
    builds = os.environ["SHARDMATH_PJRT_BUILD"].split(":")
    if len(builds) == 1:
        check_build(builds[0])
        return
    # JAX loads its plugins once, so each build needs a process.
    for build in builds:
        environment = {**os.environ, "SHARDMATH_PJRT_BUILD": build}
        subprocess.run([sys.executable, __file__], env=environment, check=True)


if __name__ == "__main__":
    main()
