# SPDX-License-Identifier: Apache-2.0
"""PyTorch/XLA in SPMD mode, on CPU_NUM_DEVICES=8 devices."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from random import Random
from unittest import mock

import torch
import torch_xla
import torch_xla.distributed.spmd as xs
import torch_xla.runtime as xr

import cases
import native_checks
import shardmath
from cases import Shape, require_equal, require_refusal
from tensors import gather, random_bits, require_same_bits, scatter

DEVICE_COUNT = 8
DTYPES = [torch.uint8, torch.bfloat16, torch.float32, torch.int32, torch.int64]
runtime = torch_xla._XLAC


def local_shards(tensor: torch.Tensor) -> list[torch.Tensor]:
    """The padded shards, copied to the host, in ascending device id."""
    return [data for data, _device in runtime._get_local_shards([tensor])[0]]


@dataclass(frozen=True)
class Case:
    shape: Shape
    mesh_shape: Shape
    spec: tuple[Shape, ...]
    dtype: torch.dtype = torch.float32
    devices: Shape = tuple(range(DEVICE_COUNT))


FIXED = [
    Case((16, 16), (2, 4), ((0,), (1,))),
    Case((127, 125), (2, 4), ((0,), (1,))),
    Case((5, 7), (8,), ((0,), ())),  # three shards are all padding
    Case((9, 7), (2, 2, 2), ((0,), (1,)), devices=(3, 1, 2, 0, 4, 5, 7, 6)),  # partly replicated
    Case((6, 4), (2, 4), ((), ())),  # replicated
    Case((2, 64, 8, 128), (8,), ((), (), (0,), ()), torch.bfloat16),
    Case((1003, 67), (8,), ((), (0,))),
]


def draw(random: Random) -> Case:
    shape = tuple(random.randint(1, 24) for _ in range(random.randint(1, 4)))
    mesh_shape = cases.draw_mesh_shape(random, DEVICE_COUNT)
    spec = cases.draw_spec(random, len(mesh_shape), len(shape))
    devices = cases.draw_device_order(random, DEVICE_COUNT)
    return Case(shape, mesh_shape, spec, random.choice(DTYPES), devices)


def check_boxes(layout: shardmath.Layout, tensor: torch.Tensor) -> None:
    reported = runtime._get_local_shard_replica_and_indices([tensor])[0]
    for shard in layout.shards:
        replica, index = reported[shard.device]
        slices = [slice(0, size) for size in layout.shape] if index is Ellipsis else index
        box = tuple(s.start for s in slices), tuple(s.stop - s.start for s in slices)
        require_equal(f"device {shard.device}'s box", (shard.offset, shard.extent), box)
        require_equal(f"device {shard.device}'s replica", shard.replica, replica)


def check_sharding_util(tensor: torch.Tensor, host: torch.Tensor, devices: list[int]) -> None:
    """examples/torch_xla/sharding_util.hpp, as a host that has only these devices."""
    message = native_checks.op_sharding_of_text(runtime._get_xla_sharding_spec(tensor))
    every_shard = local_shards(tensor)
    theirs = [every_shard[device] for device in devices]
    require_equal(
        "the shard shape", native_checks.shard_shape(message, host.shape), theirs[0].shape
    )
    local = native_checks.local_layout(message, host.shape, devices)
    require_equal("the local devices", [shard.device for shard in local.shards], devices)
    check_boxes(local, tensor)

    ours = []

    def allocate(shape: Shape) -> torch.Tensor:
        ours.append(random_bits(shape, host.dtype, salt=999))
        return ours[-1]

    native_checks.shard_tensor(local, host, True, allocate)
    native_checks.shard_tensor(local, host, False, allocate)
    reported = runtime._get_local_shard_replica_and_indices([tensor])[0]
    indices = [reported[device][1] for device in devices]
    indices = [index if index is Ellipsis else tuple(index) for index in indices]
    unpadded = [host[index].contiguous() for index in indices]
    for shard, their_shard in zip(ours, theirs + unpadded, strict=True):
        require_same_bits("a local shard", shard, their_shard)

    is_held = torch.zeros(host.shape, dtype=torch.bool)
    for index in indices:
        is_held[index] = True
    back = random_bits(host.shape, host.dtype, salt=999)
    fallbacks = []
    native_checks.local_to_host(
        local, theirs, back, lambda: fallbacks.append(back.copy_(tensor.to("cpu")))
    )
    require_equal("the fallbacks", len(fallbacks), 0 if is_held.all() else 1)
    require_same_bits("the tensor on one host", back, host)


def check_short_grid() -> None:
    """A [2,4] grid on a tensor of rank 3, which only PyTorch/XLA's own code takes."""
    host = torch.arange(8 * 8 * 3, dtype=torch.float32).reshape(8, 8, 3)
    sharding = xs.Mesh([3, 1, 2, 0, 4, 5, 7, 6], (2, 4)).get_op_sharding((0, 1))
    tensor = host.to("xla")
    runtime._xla_mark_sharding(tensor, sharding)
    message = native_checks.op_sharding_of_text(runtime._get_xla_sharding_spec(tensor))
    ours = scatter(native_checks.local_layout(message, host.shape, range(DEVICE_COUNT)), host)
    for shard, their_shard in zip(ours, local_shards(tensor), strict=True):
        require_same_bits("a shard of a short grid", shard, their_shard)
    require_same_bits("to_host of a short grid", shardmath.to_host(tensor), host)


def check_to_host() -> None:
    host, mesh = torch.arange(70.0).reshape(10, 7) / 3, xs.Mesh(range(DEVICE_COUNT), (4, 2))
    wrapped = xs.mark_sharding(host.to("xla"), mesh, (0, 1))
    tensor = wrapped.global_tensor
    require_equal("the wrapper's layout", shardmath.layout_of(wrapped), shardmath.layout_of(tensor))
    weight = torch.nn.Parameter(host.to("xla"))
    xs.mark_sharding(weight, mesh, (1, None))
    for name, (given, expected) in {
        "an XLAShardedTensor": (wrapped, host),
        "a parameter": (weight, host),
        "a tensor with no sharding": (host.to("xla"), host),
        "a view": (tensor.T[1:], host.T[1:]),
        "a mask": (tensor > 5, host > 5),
        "a scalar": (tensor.max(), host.max()),
    }.items():
        require_same_bits(name, shardmath.to_host(given), expected)

    out = torch.zeros(7, 10).T
    require_equal("to_host gives `out`", shardmath.to_host(tensor, out=out) is out, True)
    require_same_bits("to_host into a strided tensor", out, host)
    require_same_bits("as bf16", shardmath.to_host(tensor, dtype=torch.bfloat16), host.bfloat16())
    tensor[2].fill_(-1)
    host[2].fill_(-1)
    require_same_bits("after a write through a view", shardmath.to_host(tensor), host)

    even = xs.mark_sharding(torch.ones(8, 4).to("xla"), mesh, (0, 1)).global_tensor
    manual = xs.enable_manual_sharding(even, (0, 1), mesh=mesh)
    require_refusal(lambda: shardmath.to_host(manual), "disable_manual_sharding")

    tensor = xs.mark_sharding(host.to("xla"), mesh, (0, 1))
    # CPU devices are all in one process, so the runtime's list of local ones is cut short.
    first_host = runtime._xla_get_runtime_devices()[:4]
    with mock.patch.object(runtime, "_xla_get_runtime_devices", return_value=first_host):
        require_refusal(lambda: shardmath.to_host(tensor), "not fully addressable")
        by_columns = xs.mark_sharding(host.to("xla"), mesh, (None, 1))
        require_same_bits("from local replicas", shardmath.to_host(by_columns), host)


def check_without_spmd() -> None:
    host = torch.arange(6.0).reshape(2, 3)
    tensor = host.to("xla:3") + 1
    require_equal("devices", [shard.device for shard in shardmath.layout_of(tensor).shards], [3])
    require_same_bits("to_host without SPMD", shardmath.to_host(tensor), host + 1)


def check(case: Case) -> None:
    host = random_bits(case.shape, case.dtype)
    if host.is_floating_point():
        # .to("cpu") adds zero on the device, which is sure to keep only normal numbers.
        host = torch.where(host.isfinite() & (host.abs() > 1e-30), host, 1)
    mesh = xs.Mesh(list(case.devices), case.mesh_shape)
    spec = tuple(axes[0] if len(axes) == 1 else axes or None for axes in case.spec)
    tensor = host.to("xla")
    xs.mark_sharding(tensor, mesh, spec)

    layout = shardmath.layout_of(tensor)
    theirs = local_shards(tensor)
    check_boxes(layout, tensor)
    require_same_bits("gather beside .to('cpu')", gather(layout, theirs), tensor.to("cpu"))
    require_same_bits("to_host", shardmath.to_host(tensor), host)

    ours = scatter(layout, host)
    for device, (shard, their_shard) in enumerate(zip(ours, theirs, strict=True)):
        require_same_bits(f"device {device}'s padded shard", shard, their_shard)
    sharding = mesh.get_op_sharding(spec)
    rebuilt = runtime._global_tensor_from_cpu_shards(ours, sharding, case.shape)
    require_same_bits("a tensor from our shards", rebuilt.to("cpu"), host)

    text = runtime._get_xla_sharding_spec(tensor)
    if all(shard.extent == shard.buffer_shape for shard in layout.shards):
        require_equal("the layout's HLO sharding", native_checks.hlo_text_of_layout(layout), text)
    random = Random(repr(case))
    for count in (1, 4, DEVICE_COUNT):
        check_sharding_util(tensor, host, random.sample(range(DEVICE_COUNT), count))

    inferred = native_checks.cpu_shards_layout(
        text, [shard.shape for shard in ours], shards_are_all_data=True
    )
    shapeless = runtime._global_tensor_from_cpu_shards(ours, sharding)
    require_equal("the inferred shape", inferred.shape, tuple(shapeless.shape))

    # A result's sharding is the compiler's choice, and its padding is whatever the program left.
    result = tensor + 1
    require_same_bits("to_host of a pending result", shardmath.to_host(result), result.to("cpu"))
    assembled = gather(shardmath.layout_of(result), local_shards(result))
    require_same_bits("gather of a computed result", assembled, result.to("cpu"))


if __name__ == "__main__":
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        process.submit(check_without_spmd).result()
    xr.use_spmd()
    check_short_grid()
    check_to_host()
    cases.run_cases(f"PyTorch/XLA {torch_xla.__version__}", check, FIXED, draw, 40)
