# SPDX-License-Identifier: Apache-2.0
"""move_tensors on four gloo ranks, with FSDP2, TorchRec and ranks that disagree or fail."""

import importlib.util
import io
import logging
import os
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, parallelize_module
from tqdm import tqdm  # type: ignore[import-untyped, unused-ignore]

import cases
import shardmath
from cases import MismatchError, require_equal
from ranks import run_on_ranks
from shardmath import Layout
from tensors import random_bits, require_same_bits

WORLD_SIZE = 4
HAS_TORCHREC = importlib.util.find_spec("torchrec") is not None
PAGE = Path(__file__).parents[2] / "docs" / "python-distributed.md"

if HAS_TORCHREC:
    from torchrec.distributed import DistributedModelParallel
    from torchrec.distributed import sharding_plan as helpers
    from torchrec.distributed.embeddingbag import EmbeddingBagCollectionSharder
    from torchrec.distributed.types import ShardingPlan
    from torchrec.optim.apply_optimizer_in_backward import apply_optimizer_in_backward
    from torchrec.optim.rowwise_adagrad import RowWiseAdagrad

    import check_torchrec_state as torchrec_cases
    from check_torchrec_plans import tables_of


def say(text: str) -> None:
    if dist.get_rank() == 0:
        print(text)


def run_example(heading: str, **names: Any) -> dict[str, Any]:
    """Runs the code under a heading of the docs, and gives its variables."""
    section = PAGE.read_text().split(f"## {heading}\n")[1]
    exec(section.split("```python\n")[1].split("```")[0], names)
    return names


def require_refusal(pattern: str, *arguments: Any, **options: Any) -> None:
    """Every rank gets the same error, and the group can still be used."""
    try:
        shardmath.move_tensors(*arguments, **options)
        message = "no error"
    except shardmath.Error as error:
        message = str(error)
    messages = [""] * dist.get_world_size(options.get("group"))
    dist.all_gather_object(messages, message, group=options.get("group"))
    require_equal("the ranks' errors", set(messages), {message})
    if not re.search(pattern, message):
        raise MismatchError(f"expected an error with {pattern!r}, but got {message!r}")


def cut(dim: int, shape: tuple[int, ...] = (8, 8), ranks: Any = range(WORLD_SIZE)) -> Layout:
    return Layout.from_dtensor(shape, [len(ranks)], ranks, [("shard", dim)], mesh_order="as_listed")


@dataclass(frozen=True)
class Block:
    """A transformer block, the ranks that train it, and those that serve it."""

    query_heads: int = 8
    kv_heads: int = 2
    head_size: int = 4
    width: int = 10
    inner: int = 12
    trainers: tuple[Any, ...] = (0, 1, 2, 3)  # in rows for HSDP
    servers: tuple[int, ...] = (0, 1, 2, 3)
    dtype: torch.dtype | None = None
    is_in_place: bool = False
    max_buffer_bytes: int = 1 << 20

    def sharded(self, mesh: DeviceMesh) -> torch.nn.Module:
        queries, keys = self.query_heads * self.head_size, self.kv_heads * self.head_size
        rows = {"q": queries, "k": keys, "v": keys, "gate": self.inner, "up": self.inner}
        torch.manual_seed(cases.SEED)
        model = torch.nn.Module()
        for name, count in rows.items():
            model.add_module(name, torch.nn.Linear(self.width, count, bias=False))
        model.down = torch.nn.Linear(self.inner, self.width, bias=False)
        model.norm = torch.nn.RMSNorm(self.width)
        torch.nn.init.normal_(model.norm.weight)
        fully_shard(model, mesh=mesh)
        return model

    def sliced(self, weights: dict[str, DTensor]) -> dict[str, torch.Tensor]:
        """What this rank serves, by full_tensor() and slicing."""
        full = {name.split(".")[0]: weight.full_tensor() for name, weight in weights.items()}
        if dist.get_rank() not in self.servers:
            return {}
        count, index = len(self.servers), self.servers.index(dist.get_rank())

        def share(name: str, parts: int = count, dim: int = 0) -> torch.Tensor:
            return full[name].chunk(parts, dim)[index * parts // count]

        kv_parts = min(count, self.kv_heads)
        shares = {
            "qkv.weight": torch.cat([share("q"), share("k", kv_parts), share("v", kv_parts)]),
            "gate_up.weight": torch.cat([share("gate"), share("up")]),
            "down.weight": share("down", dim=1),
            "norm.weight": full["norm"],
        }
        return {name: share.to(self.dtype or torch.float32) for name, share in shares.items()}

    def served_layouts(self) -> dict[str, Layout]:
        count, ranks = len(self.servers), list(self.servers)
        qkv_shape = ((self.query_heads + 2 * self.kv_heads) * self.head_size, self.width)
        qkv = Layout.from_qkv(qkv_shape, count, self.query_heads, self.kv_heads, self.head_size)
        gate_up = Layout.from_fused((2 * self.inner, self.width), count, [self.inner] * 2)
        return {
            "qkv.weight": qkv.with_ranks(ranks),
            "gate_up.weight": gate_up.with_ranks(ranks),
            "down.weight": cut(1, (self.width, self.inner), ranks),
            "norm.weight": Layout.from_dtensor([self.width], [count], ranks, [("replicate",)]),
        }


FUSE = {
    "qkv.weight": ["q.weight", "k.weight", "v.weight"],
    "gate_up.weight": ["gate.weight", "up.weight"],
}
BLOCKS = [
    Block(),
    Block(dtype=torch.bfloat16, is_in_place=True, max_buffer_bytes=64),
    Block(kv_heads=1, head_size=1, width=2),  # some ranks' shards are empty
    Block(trainers=((0, 1), (2, 3)), servers=(3, 0), dtype=torch.float64),
    Block(trainers=(1, 3), servers=(3, 1)),  # in a group of these two
    Block(trainers=(1, 2, 3), servers=(2,), is_in_place=True),
]


def draw_block(random: Random) -> Block:
    trainers = sorted(random.sample(range(WORLD_SIZE), random.randint(2, WORLD_SIZE)))
    server_count = random.choice([n for n in (1, 2, 4) if n <= len(trainers)])
    return Block(
        query_heads=4 * random.randint(1, 3),
        kv_heads=random.choice([1, 2, 4]),
        head_size=random.randint(1, 8),
        width=random.randint(1, 40),
        inner=4 * random.randint(1, 10),
        trainers=tuple(trainers),
        servers=tuple(random.sample(trainers, server_count)),
        dtype=random.choice([None, torch.bfloat16, torch.float16]),
        is_in_place=random.random() < 0.5,
        max_buffer_bytes=random.choice([500, 1 << 20]),
    )


def check_block(block: Block) -> None:
    axes = ("replicate", "shard") if isinstance(block.trainers[0], tuple) else ("shard",)
    mesh = DeviceMesh("cpu", block.trainers, mesh_dim_names=axes)
    if mesh.get_coordinate() is None:
        return
    weights = block.sharded(mesh).state_dict()
    expected = block.sliced(weights)
    targets: dict[str, Any] = block.served_layouts()
    # Column-major, and full of noise.
    given = {name: random_bits(t.shape[::-1], t.dtype).t() for name, t in expected.items()}
    if block.is_in_place:
        targets = {name: (layout, given.get(name, [])) for name, layout in targets.items()}

    moved = shardmath.move_tensors(
        weights,
        targets,
        fuse=FUSE,
        dtype=block.dtype,
        group=mesh.get_group() if mesh.ndim == 1 else None,
        max_buffer_bytes=block.max_buffer_bytes,
    )

    counts = {name: len(tensors) for name, tensors in moved.items()}
    require_equal("local tensors", counts, dict.fromkeys(targets, 1 if expected else 0))
    for name, tensor in expected.items():
        require_same_bits(name, moved[name][0], tensor)
        if block.is_in_place:
            require_same_bits(f"{name}, in place", given[name], tensor)


def check_fsdp_example(mesh: DeviceMesh) -> None:
    block = Block(8, 2, 16, width=128, inner=256, dtype=torch.bfloat16)
    model = block.sharded(mesh)
    moved = run_example("FSDP2 to tensor parallelism", model=model)["moved"]
    for name, tensor in block.sliced(model.state_dict()).items():
        require_same_bits(name, moved[name][0], tensor)


def check_kinds_of_tensor(mesh: DeviceMesh) -> None:
    """Parameters, plain tensors, fusing along columns, and dictionaries in different orders."""
    left, right = random_bits((7, 3), torch.float32), random_bits((7, 6), torch.float32, salt=1)
    steps = torch.arange(9)
    sources = {
        "left": torch.nn.Parameter(distribute_tensor(left, mesh, [Shard(0)])),
        "right": distribute_tensor(right, mesh, [Replicate()]),
        "steps": steps,
    }
    both = torch.nn.Parameter(distribute_tensor(torch.zeros(7, 9), mesh, [Shard(1)]))
    targets = {"both": both, "steps": torch.zeros(9, dtype=torch.int32)}
    if dist.get_rank() % 2:
        sources, targets = dict(reversed(sources.items())), dict(reversed(targets.items()))
    fuse = {"both": ["left", "right"]}
    shardmath.move_tensors(sources, targets, fuse=fuse, dtype={"steps": torch.int32})
    require_same_bits("both", both.detach().full_tensor(), torch.cat([left, right], dim=1))
    require_same_bits("steps", targets["steps"], steps.int())


def check_fsdp_over_tp() -> None:
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    for rows in (8, 10):
        torch.manual_seed(cases.SEED)
        model = torch.nn.Linear(4, rows, bias=False)
        whole, target = model.weight.detach().clone(), torch.zeros(rows, 4)
        fully_shard(parallelize_module(model, mesh["tp"], ColwiseParallel()), mesh=mesh["dp"])
        shardmath.move_tensors({"w": model.weight}, {"w": target})
        require_same_bits(f"{rows} rows", target, whole)


def check_ambiguous_dtensor() -> None:
    """On a mesh whose ranks descend, PyTorch has two ways to cut it."""
    whole, targets = random_bits((8, 4), torch.float32), {"w": torch.zeros(8, 4)}
    mesh = DeviceMesh("cpu", [3, 2, 1, 0])
    source = distribute_tensor(whole, mesh, [Shard(0)], src_data_rank=None)
    require_refusal("'w'.*mesh_order.*layout_of", {"w": source}, targets)
    layout = shardmath.layout_of(source, mesh_order="as_listed")
    shardmath.move_tensors({"w": (layout, source)}, targets)
    require_same_bits("w", targets["w"], whole)


def check_rounds_and_progress(mesh: DeviceMesh) -> None:
    whole = random_bits((64, 64), torch.float32)
    sources = {"w": distribute_tensor(whole, mesh, [Shard(0)])}
    targets = {"w": distribute_tensor(torch.zeros(64, 64), mesh, [Shard(1)])}
    sizes: list[int] = []
    transport = dist.all_to_all_single

    def watched(receive: torch.Tensor, send: torch.Tensor, *rest: Any, **options: Any) -> None:
        sizes.append(max(receive.nbytes, send.nbytes))
        transport(receive, send, *rest, **options)

    steps: list[int] = []
    dist.all_to_all_single = watched
    shardmath.move_tensors(sources, targets, max_buffer_bytes=1000, progress=steps.append)
    dist.all_to_all_single = transport
    require_same_bits("w", targets["w"].full_tensor(), whole)
    require_equal("the rounds are bounded", max(sizes) <= 1000 and len(sizes) >= 4, True)
    require_equal("progress", (len(steps), sum(steps)), (len(sizes), whole.nbytes))

    with tqdm(file=io.StringIO()) as bar:
        progress = bar if dist.get_rank() == 0 else None
        shardmath.move_tensors(sources, targets, max_buffer_bytes=1000, progress=progress)
        if progress is not None:
            require_equal("the bar", (bar.n, bar.total), (whole.nbytes, whole.nbytes))

    for failing_step in (0, len(sizes) - 1):
        count = iter(range(len(sizes)))

        def fail(_: int, count: Any = count, at: int = failing_step) -> None:
            if next(count) == at and dist.get_rank() == 2:
                raise OSError("the log is full")

        pattern = "on rank 2.*progress.*the log is full"
        require_refusal(pattern, sources, targets, max_buffer_bytes=1000, progress=fail)


def check_faults_of_one_rank(mesh: DeviceMesh) -> None:
    """Rank 2 alone changes a call that is right. No target may be written."""
    rows, columns = torch.ones(2, 8), torch.zeros(8, 2)
    other_columns = torch.zeros(8, 2)
    partial = DTensor.from_local(torch.ones(8, 8), mesh, [Partial()])
    wrong_local = DTensor.from_local(
        torch.ones(5, 8), mesh, [Shard(0)], shape=(8, 8), stride=(8, 1)
    )

    def source(value: Any) -> Callable[[dict[str, Any]], None]:
        return lambda call: call["sources"].update(w=value)

    def target(value: Any) -> Callable[[dict[str, Any]], None]:
        return lambda call: call["targets"].update(w=value)

    def options(**values: Any) -> Callable[[dict[str, Any]], None]:
        return lambda call: call.update(values)

    def rename(call: dict[str, Any]) -> None:
        for side in ("sources", "targets"):
            call[side]["x"] = call[side].pop("w")

    faults = [
        ("disagree.*'w'.*rank 2", rename),
        ("disagree.*shape of source 'w'.*rank 2", source((cut(0, (8, 9)), torch.ones(2, 9)))),
        ("disagree.*dtype of source 'w'.*rank 2", source((cut(0), rows.int()))),
        ("disagree.*dtype of target 'w'.*rank 2", target((cut(1), columns.half()))),
        ("disagree.*layout of source 'w'.*rank 2", source((cut(1), torch.ones(8, 2)))),
        ("on rank 2.*source 'w'.*partial", source(partial)),
        ("disagree.*layout of target 'w'.*rank 2", target((cut(1, ranks=[1, 0, 2, 3]), columns))),
        ("disagree.*dtype.*'a'", options(dtype=torch.float16)),
        ("disagree.*max_buffer_bytes", options(max_buffer_bytes=64)),
        ("on rank 2.*source 'w'", source(wrong_local)),  # layout_of raises
        ("on rank 2.*source 'w'.*str", source("a tensor")),
        ("on rank 2.*source 'w'.*Layout", source(cut(0))),
        ("on rank 2.*source 'w'.*meta.*CPU", source((cut(0), rows.to("meta")))),
        ("on rank 2.*source 'w'.*2 tensors.*1 shard", source((cut(0), [rows, rows]))),
        ("on rank 2.*'w'.*shape", source((cut(0), torch.ones(8, 2)))),
        ("on rank 2.*'w'.*shape", target((cut(1), torch.zeros(8, 3)))),
        ("on rank 2.*'w'.*overlap", target((cut(1), torch.zeros(1, 2).expand(8, 2)))),
        ("on rank 2(?=.*'w')(?=.*'a').*shares bytes", target((cut(1), other_columns))),
        ("on rank 2.*progress", options(progress=3)),
        ("on rank 2.*threads", options(threads=0)),
        ("on rank 2.*sources", options(sources=[rows])),
        ("on rank 2.*'nothing'", options(fuse={"w": ["w", "nothing"]})),
    ]
    for pattern, spoil in faults:
        call = {
            "sources": {"a": (cut(0), rows), "w": (cut(0), rows)},
            "targets": {"a": (cut(1), other_columns), "w": (cut(1), columns)},
        }
        if dist.get_rank() == 2:
            spoil(call)
        require_refusal(pattern, **call)
        require_equal("written", bool(columns.any() or other_columns.any()), False)
    require_refusal("'w'.*partial", {"w": partial}, {"w": cut(1)})


def check_faults_of_all_ranks() -> None:
    rows = (cut(0), torch.ones(2, 8))
    require_refusal("source 'b' has no target", {"a": rows, "b": rows}, {"a": cut(1)})
    require_refusal("target 'b' has no source", {"a": rows}, {"a": cut(1), "b": cut(1)})
    require_refusal("'w'.*shape", {"w": rows}, {"w": cut(1, (8, 12))})
    require_refusal("'w'.*dtype=", {"w": rows}, {"w": (cut(1), torch.ones(8, 2).half())})
    require_refusal("'w'.*no conversion", {"w": rows}, {"w": cut(1)}, dtype=torch.int32)
    require_refusal("dtype.*'x'", {"w": rows}, {"w": cut(1)}, dtype={"x": torch.float16})
    require_refusal("max_buffer_bytes", {"w": rows}, {"w": cut(1)}, max_buffer_bytes=0)
    mixed = {"a": rows, "b": (cut(0), torch.ones(2, 8).int())}
    require_refusal("'ab'.*dtype", mixed, {"ab": cut(1, (16, 8))}, fuse={"ab": ["a", "b"]})
    require_equal("nothing to move", shardmath.move_tensors({}, {}), {})

    def quantized(**options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        old = Layout.from_embedding("column_wise([0, 1, 2, 3])", (4, 64)).quantized(8, **options)
        new = Layout.from_embedding("row_wise(4)", (4, 64)).quantized(8, **options)
        shard = torch.ones(old.shards[dist.get_rank()].buffer_shape, dtype=torch.uint8)
        return {"table": (old, shard)}, {"table": new}

    require_refusal("'table'.*cannot compare the scales", *quantized())
    (row,) = shardmath.move_tensors(*quantized(compare_scales=False))["table"]
    require_same_bits("a quantized row", row, torch.ones(1, 68, dtype=torch.uint8))

    group = dist.new_group([1, 3])
    if dist.get_rank() in (1, 3):
        halves = {"w": (cut(0, ranks=[1, 3]), torch.ones(4, 8))}
        targets = {"w": cut(1, ranks=[0, 1])}
        require_refusal("target 'w'.*rank 0.*with_ranks", halves, targets, group=group)
        targets = {"w": cut(1, ranks=[1, 3] if dist.get_rank() == 1 else [3, 1])}
        require_refusal("layout of target 'w'.*rank 1.*rank 3", halves, targets, group=group)


def move_model(old: Any, new: Any) -> dict[str, Any]:
    return {
        "sources": old.module.state_dict(),
        "targets": new.module.state_dict(),
        "source_optimizer": old.module.fused_optimizer,
        "target_optimizer": new.module.fused_optimizer,
    }


def check_tables(tables: tuple[Any, Any]) -> None:
    """A model that the docs' code has moved takes the same next step as the one that stayed."""
    old, new = (torchrec_cases.Model(table) for table in tables)
    old.train(step=0)
    run_example("TorchRec tables to a new plan", old=old.module, new=new.module)
    whole = torchrec_cases.whole
    for _ in range(2):
        state = whole(old.state_layout, old.state())
        require_equal("there is a state to move", bool(state.any()), True)
        require_same_bits("state", whole(new.state_layout, new.state()), state)
        weights = whole(old.layout, old.weights())
        require_same_bits("weights", whole(new.layout, new.weights()), weights)
        old.train(step=1)
        new.train(step=1)


def model_parallel(plan: dict[str, Any]) -> Any:
    """Three tables, of which the last has a state for each element and the second has none."""
    tables, sharder = tables_of([(21, 16), (9, 8), (30, 32)]), EmbeddingBagCollectionSharder()
    optimizers = (RowWiseAdagrad, torch.optim.SGD, torch.optim.Adagrad)
    for optimizer, weight in zip(optimizers, tables.parameters(), strict=True):
        apply_optimizer_in_backward(optimizer, [weight], {"lr": 0.1})
    by_table = helpers.construct_module_sharding_plan(tables, plan, sharder, device_type="cpu")
    return DistributedModelParallel(
        torch.nn.ModuleDict({"sparse": tables}),
        device=torch.device("cpu"),
        plan=ShardingPlan({"sparse": by_table}),
        sharders=[sharder],
    )


def local_parts(model: Any) -> Iterator[tuple[str, torch.Tensor, torch.Tensor]]:
    """Each local shard of a table or a state, and its part of noise that its name decides."""
    sharded = dict(model.state_dict())
    for state in model.fused_optimizer.state_dict()["state"].values():
        sharded.update(state)
    for name, tensor in sharded.items():
        noise = random_bits(tensor.size(), tensor.dtype, salt=zlib.crc32(name.encode()))
        for shard in tensor.local_shards():
            box = zip(shard.metadata.shard_offsets, shard.metadata.shard_sizes, strict=True)
            yield name, shard.tensor.detach(), noise[tuple(slice(at, at + n) for at, n in box)]


def check_model_parallel() -> None:
    def on(*ranks: int) -> Any:
        return helpers.column_wise(list(ranks), compute_kernel="fused")

    by_rows = helpers.row_wise(compute_kernel="fused")
    old = model_parallel({"t0": on(1), "t1": by_rows, "t2": on(3, 0)})
    new = model_parallel({"t0": by_rows, "t1": on(2, 2), "t2": on(0, 1, 2, 3)})
    for _, tensor, noise in local_parts(old):
        tensor.copy_(noise)
    run_example("TorchRec tables to a new plan", old=old, new=new)
    for name, tensor, noise in local_parts(new):
        require_same_bits(name, tensor, noise)
    states = {name for name, _, _ in local_parts(new) if "momentum" in name}
    require_equal("states", states, {"t0.momentum1", "t2.momentum1"})


def check_refused_tables() -> None:
    for tables in torchrec_cases.OTHER_BLOCKS:
        old, new = (torchrec_cases.Model(table) for table in tables)
        require_refusal("t0.momentum1.*column blocks", **move_model(old, new))
    call = move_model(old, old)
    require_refusal("target_optimizer", **{**call, "target_optimizer": None})
    renamed = {side: {"x": call[side].popitem()[1]} for side in ("sources", "targets")}
    require_refusal("source_optimizer has no state", **{**call, **renamed})


def check_on_rank() -> None:
    quiet = dist.get_rank() != 0
    mesh = init_device_mesh("cpu", (WORLD_SIZE,))
    cases.run_cases("FSDP2 to fused weights", check_block, BLOCKS, draw_block, 12, quiet=quiet)
    check_fsdp_example(mesh)
    check_kinds_of_tensor(mesh)
    check_fsdp_over_tp()
    check_ambiguous_dtensor()
    check_rounds_and_progress(mesh)
    check_faults_of_one_rank(mesh)
    check_faults_of_all_ranks()
    say("The example, the rounds and the progress are right, and each fault reaches every rank")
    if not HAS_TORCHREC:
        say("Skipped: TorchRec's tables and their example, since torchrec is not installed")
        return
    check_model_parallel()
    os.environ["LOCAL_WORLD_SIZE"] = str(torchrec_cases.LOCAL_SIZE)
    fixed, draw = torchrec_cases.MOVES, torchrec_cases.draw_pair
    cases.run_cases("TorchRec to a new plan", check_tables, fixed, draw, 8, quiet=quiet)
    check_refused_tables()
    say("TorchRec: a model of several tables moves, and other column blocks are refused")


if __name__ == "__main__":
    logging.getLogger("torchrec").setLevel(logging.ERROR)  # it warns for each module on a host
    run_on_ranks(WORLD_SIZE, check_on_rank)
