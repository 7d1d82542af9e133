# SPDX-License-Identifier: Apache-2.0
"""The groups of benchmarks. Each is one command, which is run and replaced as a whole."""

from dataclasses import dataclass

BENCHMARKS = "build/bench/"


@dataclass(frozen=True)
class Group:
    command: str
    runs_by_default: bool = True
    prints_table: bool = False

    def target(self) -> str | None:
        """What CMake has to build first. The other commands build for themselves."""
        programs = [word for word in self.command.split() if word.startswith(BENCHMARKS)]
        return programs[0].rpartition("/")[2] if programs else None

    def is_google_benchmark(self) -> bool:
        return (self.target() or "").endswith("_bench")


def copy_bench(pattern: str) -> str:
    return f"{BENCHMARKS}copy_bench --benchmark_filter='{pattern}'"


def peers(pattern: str) -> str:
    return f"bench/peers/run --filter '{pattern}'"


GROUPS = {
    "copy": Group(copy_bench("^(256|4)MiB/")),
    "tiled": Group(copy_bench("^tiled/")),
    "cached": Group(f"{BENCHMARKS}cached_bench"),
    "fresh": Group(copy_bench("^fresh/(grid|kv_heads)/")),
    "paged": Group(f"{BENCHMARKS}paged_bench --benchmark_filter='^paged/'"),
    "drawn": Group(f"{BENCHMARKS}drawn_shapes"),
    "peers": Group(peers("^256MiB/")),
    "tiled_peers": Group(peers("^tiled/")),
    "fresh_peers": Group(peers("^fresh.*/(grid|kv_heads)/gather")),
    "small_peers": Group(peers("^(small|layout)/")),
    "inference": Group("bench/inference/run"),
    "python": Group("bench/python/run gather"),
    "python_rows": Group("bench/python/run rows"),
    "weight_sync": Group("bench/python/run weight_sync"),
    "kv_cache": Group(".ci/frameworks kv_cache"),
    "compile_cost": Group("bench/compile_cost/measure c++ 3", prints_table=True),
    "reshard": Group(f"{BENCHMARKS}reshard_bench --benchmark_filter='^(rows|columns|tp|one_rank)'"),
    "device": Group(
        f"{BENCHMARKS}device_bench --benchmark_filter='^(blocking|async_gather/4G).*/(grid|cw64)'"
    ),
    "routing": Group(f"{BENCHMARKS}routing_bench"),
    "rows": Group(f"{BENCHMARKS}rows_bench"),
    "sweep": Group(copy_bench("^(sweep|packed)/"), runs_by_default=False),
    "threads": Group(copy_bench("^two_threads/")),
    "mpi": Group(f"mpirun -n 1 {BENCHMARKS}mpi/mpi_pack_bench", runs_by_default=False),
}
