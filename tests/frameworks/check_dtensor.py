# SPDX-License-Identifier: Apache-2.0
"""DTensor on eight gloo ranks, made in each of the ways that users make one."""

import functools
import inspect
import logging
import math
from dataclasses import dataclass
from random import Random
from typing import Any, Literal

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import (
    DTensor,
    Partial,
    Placement,
    Replicate,
    Shard,
    distribute_tensor,
)
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.distributed.tensor.placement_types import _StridedShard

import cases
import native_checks
import shardmath
from cases import MismatchError, Shape, require_equal, require_refusal
from ranks import run_on_ranks
from tensors import gather, random_bits, require_same_bits, scatter

Cut = Literal["nested", "flat", "fsdp"]
Order = Literal["as_listed", "ascending_rank"]

WORLD_SIZE = 8
IS_OLD = torch.__version__.startswith("2.9.")
DISTRIBUTE_CUT: Cut = "flat" if IS_OLD else "nested"


@dataclass(frozen=True)
class Case:
    shape: Shape
    mesh_shape: Shape
    placements: tuple[Placement, ...]
    ranks: Shape = tuple(range(WORLD_SIZE))
    dtype: torch.dtype = torch.float32


def strided(dim: int, split_factor: int) -> Placement:
    return _StridedShard(dim, split_factor=split_factor)


FIXED = [
    Case((16, 8), (2, 4), (Shard(0), Shard(1))),
    Case((10,), (2, 2, 2), (Shard(0), Shard(0), Replicate())),  # nested ceil: 3, 2, 3, 2
    Case((2, 3), (2, 4), (Shard(0), Shard(0))),  # empty shards in the middle
    Case((16, 3), (2, 4), (strided(0, 4), Shard(0))),  # FSDP over tensor parallelism
    Case((10, 3), (2, 2, 2), (strided(0, 2), Shard(0), Replicate())),  # the same, uneven
    Case((5,), (2, 2, 2), (strided(0, 2), Shard(0), Replicate())),
    Case((3, 29), (2, 4), (strided(1, 3), Replicate())),  # three pieces in each shard
    Case((9, 7), (4, 2), (Shard(1), Shard(0)), ranks=(7, 6, 5, 4, 3, 2, 1, 0)),
]


def draw(random: Random) -> Case:
    shape = tuple(random.randint(1, 40) for _ in range(random.randint(1, 3)))
    mesh_shape = random.choice([(8,), (2, 4), (4, 2), (2, 2, 2), (1, 8)])
    placements = []
    for _ in mesh_shape:
        dim = random.randrange(len(shape))
        choices = [Replicate(), Shard(dim), strided(dim, random.randint(2, 5))]
        placements.append(random.choices(choices, weights=[1, 2, 2])[0])
    ranks = random.choice([tuple(range(WORLD_SIZE)), (3, 1, 2, 0, 4, 5, 7, 6)])
    dtype = random.choice([torch.uint8, torch.bfloat16, torch.float32, torch.int64])
    return Case(shape, mesh_shape, tuple(placements), ranks, dtype)


@functools.cache
def mesh_of(mesh_shape: Shape, ranks: Shape) -> DeviceMesh:
    return DeviceMesh("cpu", torch.tensor(ranks).reshape(mesh_shape))


def printed_layout(tensor: Any, text: str, **rules: Any) -> shardmath.Layout:
    """With the placements that the C++ library reads in this text."""
    mesh = tensor.device_mesh
    ranks = mesh.mesh.flatten().tolist()
    shape, printed_ranks, is_assumed = native_checks.device_mesh(repr(tensor))
    require_equal("the mesh's shape", shape, list(mesh.shape))
    if ranks == sorted(ranks) or not is_assumed:
        require_equal("the mesh's ranks", printed_ranks, ranks)
    placements = native_checks.dtensor_placements(text)
    return shardmath.Layout.from_dtensor(tensor.shape, mesh.shape, ranks, placements, **rules)


def locals_of(tensor: Any) -> list[torch.Tensor]:
    every_local: list[Any] = [None] * WORLD_SIZE
    dist.all_gather_object(every_local, tensor.to_local().detach().contiguous().clone())
    return every_local


def unless_ambiguous(tensor: Any, **rules: Any) -> list[shardmath.Layout]:
    try:
        return [printed_layout(tensor, repr(tensor), **rules)]
    except shardmath.Error as error:
        if "ambiguous" not in str(error):
            raise
    return []


def live_layout(tensor: Any, rules: dict[str, Any]) -> shardmath.Layout:
    """Gives layout_of only the keywords that it asks for. All ranks must be asked the same."""
    asked = {}
    try:
        layout = shardmath.layout_of(tensor)
    except shardmath.Error as error:
        asked = {name: rule for name, rule in rules.items() if f'{name}="{rule}"' in str(error)}
        if not asked:
            raise
        layout = shardmath.layout_of(tensor, **asked)
    outcomes: list[Any] = [None] * WORLD_SIZE
    dist.all_gather_object(outcomes, (asked, hash(layout)))
    require_equal("each rank's keywords and layout", outcomes, outcomes[:1] * WORLD_SIZE)
    return layout


def compare(tensor: Any, host: torch.Tensor, cut: Cut, order: Order) -> None:
    rules: dict[str, Any] = {"strided_cut": cut, "mesh_order": order}
    theirs = locals_of(tensor)
    layouts = [
        shardmath.layout_of(tensor, **rules),
        live_layout(tensor, rules),
        printed_layout(tensor, repr(tensor), **rules),
        printed_layout(tensor, str(tensor._spec), **rules),
        *unless_ambiguous(tensor),
        *unless_ambiguous(tensor, local_shapes=dict(enumerate(local.shape for local in theirs))),
    ]
    rank = dist.get_rank()
    for layout in layouts:
        require_same_bits("the local tensor", scatter(layout, host)[rank], theirs[rank])
        require_same_bits("gather of the local tensors", gather(layout, theirs), host)


def check_local_split(case: Case) -> None:
    host = random_bits(case.shape, case.dtype)
    mesh = mesh_of(case.mesh_shape, case.ranks)
    tensor = distribute_tensor(host, mesh, case.placements, src_data_rank=None)
    compare(tensor, host, DISTRIBUTE_CUT, "as_listed")


REVERSED = tuple(reversed(range(WORLD_SIZE)))
ORDERS = [tuple(range(WORLD_SIZE)), REVERSED, (0, 7, 1, 6, 5, 2, 3, 4), (3, 1, 2, 0, 4, 5, 7, 6)]
PLAIN = [
    Case((8,), (8,), (Shard(0),), REVERSED),
    Case((15,), (8,), (Shard(0),), REVERSED),  # PyTorch loses a row
    Case((4, 4), (2, 4), (Replicate(), Shard(1)), ORDERS[3]),
    Case((8,), (4, 2), (Shard(0), Shard(0)), ORDERS[2]),  # the columns' orders differ
    Case((4, 4), (4, 2), (Shard(0), Replicate()), ORDERS[3]),  # PyTorch loses rows
]


def draw_plain(random: Random) -> Case:
    """No strided shards, and most sizes even."""
    shape = tuple(
        random.choice([8, 16, random.randint(8, 30)]) for _ in range(random.randint(1, 2))
    )
    mesh_shape = random.choice([(8,), (2, 4), (4, 2), (2, 2, 2)])
    choices = [Replicate(), *map(Shard, range(len(shape)))]
    placements = tuple(random.choice(choices) for _ in mesh_shape)
    return Case(shape, mesh_shape, placements, random.choice(ORDERS))


def counting(shape: Shape) -> torch.Tensor:
    """From 1, so that padding shows."""
    return torch.arange(1.0, math.prod(shape) + 1).reshape(shape)


def check_default_arguments(case: Case) -> None:
    host, mesh = counting(case.shape), mesh_of(case.mesh_shape, case.ranks)
    placements = native_checks.dtensor_placements(repr(case.placements))
    try:
        shardmath.Layout.from_dtensor(
            case.shape, case.mesh_shape, case.ranks, placements, mesh_order="ascending_rank"
        )
    except ValueError as error:
        # In other cases, ranks may post collectives of different sizes.
        if case in PLAIN or all(extent % WORLD_SIZE == 0 for extent in case.shape):
            tensor = distribute_tensor(host.clone(), mesh, case.placements)
            held = torch.cat([local.flatten() for local in locals_of(tensor)])
            if torch.isin(host, held).all():
                raise MismatchError("refused, but PyTorch lost no data") from error
        return
    tensor = distribute_tensor(host.clone(), mesh, case.placements)
    compare(tensor, host, DISTRIBUTE_CUT, "ascending_rank")


def check_redistribute(case: Case) -> None:
    """From copies each rank cuts out its own part. From shards, ranks exchange them."""
    host, mesh = counting(case.shape), mesh_of(case.mesh_shape, case.ranks)
    starts = [Replicate(), Shard(-1)] if case.ranks == ORDERS[0] else [Replicate()]
    for start in starts:
        before = distribute_tensor(host.clone(), mesh, [start] * mesh.ndim)
        after = before.redistribute(mesh, case.placements)
        compare(after, host, DISTRIBUTE_CUT, "as_listed")


def check_cut_order(rows: int) -> None:
    """PyTorch has no public call yet that cuts out of mesh order, but prints such specs."""
    from torch.distributed.tensor._dtensor_spec import DTensorSpec, ShardOrderEntry
    from torch.distributed.tensor._redistribute import redistribute_local_tensor

    host, mesh = counting((rows,)), mesh_of((2, 2, 2), ORDERS[0])
    copies = distribute_tensor(host, mesh, [Replicate()] * 3)
    order = (ShardOrderEntry(0, tuple(Random(rows).sample(range(3), 3))),)
    spec = DTensorSpec(mesh, (Shard(0),) * 3, copies._spec.tensor_meta, shard_order=order)
    theirs = redistribute_local_tensor(host, copies._spec, spec)
    layouts = {text: printed_layout(copies, text) for text in [str(spec), repr(spec)]}
    layouts["layout_of"] = shardmath.layout_of(DTensor(theirs, spec, requires_grad=False))
    for text, layout in layouts.items():
        require_same_bits(text, scatter(layout, host)[dist.get_rank()], theirs)


@dataclass(frozen=True)
class Layer:
    rows: int
    mesh_shape: Shape  # (dp, tp), or (replicate, dp, tp)
    by_columns: bool = True


LAYERS = [Layer(7, (4, 2)), Layer(50257, (4, 2)), Layer(13, (2, 2, 2)), Layer(9, (2, 4), False)]


def draw_layer(random: Random) -> Layer:
    mesh_shape = random.choice([(4, 2), (2, 4), (2, 2, 2), (8, 1)])
    return Layer(random.randint(1, 60), mesh_shape, random.random() < 0.8)


@functools.cache
def named_mesh_of(mesh_shape: Shape) -> DeviceMesh:
    names = ("replicate", "dp", "tp")[-len(mesh_shape) :]
    return init_device_mesh("cpu", mesh_shape, mesh_dim_names=names)


def check_fully_shard(layer: Layer) -> None:
    host, mesh = counting((layer.rows, 4)), named_mesh_of(layer.mesh_shape)
    module = torch.nn.Linear(4, layer.rows, bias=False)
    module.weight = torch.nn.Parameter(host.clone())
    style = ColwiseParallel() if layer.by_columns else RowwiseParallel()
    parallelize_module(module, mesh["tp"], style)
    fully_shard(module, mesh=mesh[mesh.mesh_dim_names[:-1]])
    compare(module.weight, host, "fsdp", "as_listed")
    if layer in LAYERS:  # their local shapes settle the rule
        told = shardmath.layout_of(module.weight, strided_cut="fsdp")
        require_equal("the layout with no keyword", shardmath.layout_of(module.weight), told)


MISSPELLED: dict[str, Any] = {"strided_cut": "fsdp2"}


def check_questions_and_refusals() -> None:
    host, mesh = counting((8, 4)), mesh_of((8,), ORDERS[0])
    partial = DTensor.from_local(host, mesh, [Partial()])
    require_refusal(lambda: shardmath.layout_of(partial), "is partial over mesh dim 0")
    rows = distribute_tensor(host, mesh, [Shard(0)])
    require_refusal(lambda: shardmath.to_host(rows), "other processes", TypeError)
    require_refusal(lambda: shardmath.layout_of(host), "not a torch.Tensor", TypeError)
    require_refusal(lambda: shardmath.layout_of(rows, **MISSPELLED), "must be one of")
    misfit = DTensor.from_local(host, mesh, [Shard(0)], shape=host.shape, stride=host.stride())
    require_refusal(lambda: shardmath.layout_of(misfit), "but has one of shape (8, 4)")
    backwards = distribute_tensor(host, mesh_of((8,), REVERSED), [Shard(0)])
    require_refusal(lambda: shardmath.layout_of(backwards), 'mesh_order="ascending_rank"')


def check_one_rank_alone() -> None:
    """These calls must not wait for the other ranks, and ranks outside a mesh can make them."""
    host = counting((7, 3))
    uneven = distribute_tensor(host, mesh_of((2, 4), ORDERS[0]), [Shard(0), Shard(0)])
    on_two = distribute_tensor(host, mesh_of((2,), (2, 5)), [Shard(0)])
    if dist.get_rank() == 3:
        extents = [shard.extent[0] for shard in shardmath.layout_of(uneven).shards]
        require_equal("nested extents", extents, [1, 1, 1, 1, 1, 1, 1, 0])
    boxes = [(shard.device, shard.extent) for shard in shardmath.layout_of(on_two).shards]
    require_equal("a mesh of two ranks", boxes, [(2, (4, 3)), (5, (3, 3))])


def check_preserved_order() -> None:
    host = counting((15, 2))
    mesh = DeviceMesh("cpu", torch.tensor(REVERSED), preserve_rank_order=True)
    tensor = distribute_tensor(host, mesh, [Shard(0)])
    require_same_bits("gather", gather(shardmath.layout_of(tensor), locals_of(tensor)), host)


def check_on_rank() -> None:
    def run(way: str, *arguments: Any) -> None:
        name = f"DTensor {torch.__version__}, {way}"
        cases.run_cases(name, *arguments, quiet=dist.get_rank() != 0)

    check_questions_and_refusals()
    check_one_rank_alone()
    if "preserve_rank_order" in inspect.signature(DeviceMesh).parameters:
        check_preserved_order()
    run("fully_shard", check_fully_shard, LAYERS, draw_layer, 40)
    run("default arguments", check_default_arguments, PLAIN, draw_plain, 60)
    run("redistribute", check_redistribute, PLAIN, draw_plain, 30)
    run("src_data_rank=None", check_local_split, FIXED, draw, 100)
    if not IS_OLD:
        run("cut orders", check_cut_order, [5], lambda random: random.randint(1, 60), 20)


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # redistribute warns of slow collectives on every rank
    run_on_ranks(WORLD_SIZE, check_on_rank)
