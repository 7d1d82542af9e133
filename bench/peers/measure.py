# SPDX-License-Identifier: Apache-2.0
"""Times shardmath and its peers on the same buffers, checks each output, and prints the figures."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version

import jax
import native_peers as native
import numpy as np
import torch
from jax._src.lib import xla_client
from jax._src.op_shardings import op_sharding_to_indices

import array_peers
import xla_peers
from contender import MEMCPY, OURS, Array, Buffers, Contender, repeated
from figure_lines import print_figures
from tiled_buffers import TiledBuffers
from tiled_peers import tiled_contenders
from timing import Check, Record, race, race_to_fresh_pages

KIB = 1024
MIB = 1024 * KIB
COPY_SUITES = {"256MiB": 256 * MIB, "4MiB": 4 * MIB, "256KiB": 256 * KIB}
TILED_SUITES = {"tiled": 256 * MIB, "4MiB_tiled": 4 * MIB}
FRESH_SUITES = {"fresh": False, "fresh_advised": True}  # whether the peers get the advice
DIRECTIONS = {"gather": True, "scatter": False}
SMALL_TILES = [(8, 1), (1, 8)]
LARGE_SHARDINGS = {
    "tiled": "{devices=[256,256]<=[65536]}",
    "replicated": "{devices=[128,128,4]<=[4,16384]T(1,0) last_tile_dim_replicate}",
}


def writing_peers(job: native.Job, buffers: Buffers) -> Iterator[Contender]:
    """Those that write to given buffers."""
    yield Contender("row_loop", "memcpy for each row", job.by_row_loop())
    yield from array_peers.by_torch_cat(buffers)
    yield from array_peers.by_torch_copy(buffers)
    yield from array_peers.by_numpy(buffers)
    yield from array_peers.by_tensorstore(buffers)
    yield Contender("Eigen", "tensor slices", job.by_eigen())
    yield Contender("MPI", "MPI_Unpack" if job.gathers else "MPI_Pack", job.by_mpi())


def allocating_peers(buffers: Buffers) -> Iterator[Contender]:
    yield from xla_peers.by_jax(buffers)
    yield from xla_peers.by_xla_transpose(buffers)
    yield from xla_peers.by_xla_program(buffers)


def by_memcpy(job: native.Job | native.TiledJob, size_bytes: int) -> Contender:
    work = native.by_memcpy(job.source_memory[:size_bytes], job.target_memory[:size_bytes])
    return Contender(MEMCPY, "one call", work)


def checker(job: native.Job, buffers: Buffers) -> Check:
    job.by_shardmath()(1)
    job.verify()  # against the plain loop; all outputs are then compared with this one
    expected = [target.view(np.uint32).copy() for target in buffers.targets]

    def check(contender: Contender, output: list[Array] | None) -> None:
        pairs = zip(output or buffers.targets, expected, strict=True)
        if contender.peer != MEMCPY and not all(
            np.array_equal(np.asarray(got).view(np.uint32), wanted) for got, wanted in pairs
        ):
            sys.exit(f"{contender.peer} ({contender.form}) gave a wrong result")

    return check


def race_copies(job: native.Job, buffers: Buffers, contenders: list[Contender]) -> list[Record]:
    check = checker(job, buffers)
    np.ones(2 * buffers.host.size, np.float32)  # leaves touched pages for the peers that allocate
    return race(contenders, clear=partial(job.target_memory.fill, 0), check=check)


def measure_copy(name: str, workload: native.Workload, gathers: bool, peers: str) -> None:
    job = native.Job(workload, gathers)
    buffers = Buffers(job)
    contenders = [Contender(OURS, "run", job.by_shardmath()), by_memcpy(job, buffers.host.nbytes)]
    others = [*writing_peers(job, buffers), *allocating_peers(buffers)]
    contenders += [other for other in others if re.search(peers, other.peer)]
    print_figures(name, buffers.host.nbytes, race_copies(job, buffers, contenders))


def measure_fresh(
    name: str, workload: native.Workload, gathers: bool, peers: str, *, advises_peers: bool
) -> None:
    """NumPy always gets huge pages, since it asks for them for the arrays that it allocates."""
    job = native.Job(workload, gathers)
    buffers = Buffers(job)

    def after(prepare: Callable[[], None], contender: Contender) -> Contender:
        def run(calls: int) -> list[Array] | None:
            prepare()
            return contender.run(calls)

        return Contender(contender.peer, contender.form, run)

    advise = partial(native.advise_huge_pages, job.target_memory)
    others = [other for other in writing_peers(job, buffers) if re.search(peers, other.peer)]
    contenders = [after(job.prepare_pages, Contender(OURS, "run", job.by_shardmath()))]
    for other in [by_memcpy(job, buffers.host.nbytes), *others]:
        contenders.append(after(advise, other) if advises_peers or other.peer == "NumPy" else other)
    map_afresh = partial(native.map_afresh, job.target_memory)
    records = race_to_fresh_pages(contenders, map_afresh, checker(job, buffers))
    print_figures(name, buffers.host.nbytes, records)
    map_afresh()  # or the advice would stay on the heap


def measure_tiled(name: str, workload: native.TiledWorkload, gathers: bool, peers: str) -> None:
    job = native.TiledJob(workload, gathers)
    if workload.shard_bits >= 16:
        # Only normal numbers: peers differ on NaNs and subnormals.
        halves = job.source_memory.view(np.uint16)
        halves &= 0xBFFF
        halves |= 0x2000
    others = tiled_contenders(TiledBuffers(job, workload))
    contenders = [Contender(OURS, "run", job.by_shardmath()), by_memcpy(job, workload.host_bytes)]
    contenders += [other for other in others if re.search(peers, other.peer)]

    def check(contender: Contender, _output: list[Array] | None) -> None:
        if contender.peer != MEMCPY and not job.is_right():
            sys.exit(f"{contender.peer} ({contender.form}) gave a wrong result")

    records = race(contenders, clear=partial(job.target_memory.fill, 0), check=check)
    print_figures(name, workload.host_bytes, records)


def measure_small(name: str, tiles: tuple[int, int], *, from_text: bool) -> None:
    job = native.Job(native.Workload(name, (64, 64), tiles), True)
    buffers = Buffers(job)
    text = f"{{devices=[{tiles[0]},{tiles[1]}]<=[8]}}"
    contenders = [
        Contender(
            OURS, name, job.by_shardmath_from_text(text) if from_text else job.by_shardmath()
        ),
        by_memcpy(job, buffers.host.nbytes),
        *array_peers.by_torch_cat(buffers),
    ]
    print_figures(name, 0, race_copies(job, buffers, contenders))


def measure_layout(name: str, text: str) -> None:
    shape, device_count = (65536, 65536), 65536

    def by_jax() -> list[Array]:
        sharding = xla_client.HloSharding.from_string(text)
        return [op_sharding_to_indices(sharding, shape, device_count)]

    theirs = [[r.start, c.start, r.stop - r.start, c.stop - c.start] for r, c in by_jax()[0]]
    if native.boxes_of(text, shape, device_count) != theirs:
        sys.exit(f"shardmath and JAX lay out {text} differently")
    contenders = [
        Contender(OURS, "parse and lay out", native.by_make_layout(text, shape, device_count)),
        Contender("JAX", "op_sharding_to_indices", repeated(by_jax)),
    ]
    print_figures(name, 0, race(contenders, clear=lambda: None, check=lambda *_: None))


def measurements(peers: str) -> Iterator[tuple[str, Callable[..., None]]]:
    """Each takes its name."""
    for direction, gathers in DIRECTIONS.items():
        for suite, size_bytes in COPY_SUITES.items():
            for workload in native.workloads(size_bytes):
                measure = partial(measure_copy, workload=workload, gathers=gathers, peers=peers)
                yield f"{suite}/{workload.name}/{direction}", measure
        for suite, size_bytes in TILED_SUITES.items():
            for tiled in native.tiled_workloads(size_bytes):
                measure = partial(measure_tiled, workload=tiled, gathers=gathers, peers=peers)
                yield f"{suite}/{tiled.name}/{direction}", measure
        for suite, advises_peers in FRESH_SUITES.items():
            for workload in native.workloads(256 * MIB):
                measure = partial(measure_fresh, workload=workload, gathers=gathers, peers=peers)
                yield (
                    f"{suite}/{workload.name}/{direction}",
                    partial(measure, advises_peers=advises_peers),
                )
    for tiles in SMALL_TILES:
        for form, from_text in (("run", False), ("from_text", True)):
            measure = partial(measure_small, tiles=tiles, from_text=from_text)
            yield f"small/{tiles[0]}x{tiles[1]}/{form}", measure
    for name, text in LARGE_SHARDINGS.items():
        yield f"layout/{name}", partial(measure_layout, text=text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/peers/run", description=__doc__)
    suites = ", ".join([*COPY_SUITES, *TILED_SUITES, *FRESH_SUITES, "small", "layout"])
    parser.add_argument(
        "--filter",
        type=re.compile,
        default="",
        metavar="REGEX",
        help=f"on SUITE/WORKLOAD/DIRECTION; the suites are {suites}",
    )
    parser.add_argument(
        "--peers", default="", metavar="REGEX", help="on the names of the copies' peers"
    )
    arguments = parser.parse_args()

    # Helper threads that a peer starts anyway then share the one core.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    jax.config.update("jax_num_cpu_devices", 8)
    jax.config.update("jax_cpu_enable_async_dispatch", False)

    chosen = [item for item in measurements(arguments.peers) if arguments.filter.search(item[0])]
    if not chosen:
        sys.exit(f"no measurement's name matches {arguments.filter.pattern!r}")
    packages = ("torch", "numpy", "ml_dtypes", "tensorstore", "jax")
    print("# versions:", ", ".join(f"{package} {version(package)}" for package in packages))
    for name, measure in chosen:
        measure(name)


if __name__ == "__main__":
    main()
