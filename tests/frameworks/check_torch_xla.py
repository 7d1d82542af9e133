# SPDX-License-Identifier: Apache-2.0
"""PyTorch/XLA in SPMD mode, on CPU_NUM_DEVICES=8 devices."""

from dataclasses import dataclass
from random import Random

import shardmath_backend as backend
import torch
import torch_xla
import torch_xla.distributed.spmd as xs
import torch_xla.runtime as xr

import cases
from cases import Shape, require_equal
from tensors import gather, random_bits, require_same_bits, scatter

DEVICE_COUNT = 8
DTYPES = [torch.uint8, torch.bfloat16, torch.float32, torch.int32, torch.int64]
runtime = torch_xla._XLAC


def layout_of(tensor: torch.Tensor) -> backend.Layout:
    return backend.hlo_layout(runtime._get_xla_sharding_spec(tensor), tensor.shape, DEVICE_COUNT)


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


def check_boxes(layout: backend.Layout, tensor: torch.Tensor) -> None:
    reported = runtime._get_local_shard_replica_and_indices([tensor])[0]
    for shard, (replica, index) in zip(layout.shards, reported, strict=True):
        slices = [slice(0, size) for size in layout.shape] if index is Ellipsis else index
        box = tuple(s.start for s in slices), tuple(s.stop - s.start for s in slices)
        require_equal(f"device {shard.device}'s box", (shard.offset, shard.extent), box)
        require_equal(f"device {shard.device}'s replica", shard.replica, replica)


def check(case: Case) -> None:
    host = random_bits(case.shape, case.dtype)
    if host.is_floating_point():
        # .to("cpu") adds zero on the device, which is sure to keep only normal numbers.
        host = torch.where(host.isfinite() & (host.abs() > 1e-30), host, 1)
    mesh = xs.Mesh(list(case.devices), case.mesh_shape)
    spec = tuple(axes[0] if len(axes) == 1 else axes or None for axes in case.spec)
    tensor = host.to("xla")
    xs.mark_sharding(tensor, mesh, spec)

    layout = layout_of(tensor)
    theirs = local_shards(tensor)
    check_boxes(layout, tensor)
    require_same_bits("gather beside .to('cpu')", gather(layout, theirs), tensor.to("cpu"))

    ours = scatter(layout, host)
    for device, (shard, their_shard) in enumerate(zip(ours, theirs, strict=True)):
        require_same_bits(f"device {device}'s padded shard", shard, their_shard)
    sharding = mesh.get_op_sharding(spec)
    rebuilt = runtime._global_tensor_from_cpu_shards(ours, sharding, case.shape)
    require_same_bits("a tensor from our shards", rebuilt.to("cpu"), host)

    text = runtime._get_xla_sharding_spec(tensor)
    inferred = backend.cpu_shards_layout(
        text, [shard.shape for shard in ours], shards_are_all_data=True
    )
    shapeless = runtime._global_tensor_from_cpu_shards(ours, sharding)
    require_equal("the inferred shape", inferred.shape, tuple(shapeless.shape))

    # A result's sharding is the compiler's choice, and its padding is whatever the program left.
    result = tensor + 1
    torch_xla.sync(wait=True)
    assembled = gather(layout_of(result), local_shards(result))
    require_same_bits("gather of a computed result", assembled, result.to("cpu"))


if __name__ == "__main__":
    xr.use_spmd()
    cases.run_cases(f"PyTorch/XLA {torch_xla.__version__}", check, FIXED, draw, 40)
