# SPDX-License-Identifier: Apache-2.0
"""Arrays that are not fully addressable, in two JAX processes that meet on loopback."""

import multiprocessing
import socket
from concurrent.futures import ProcessPoolExecutor

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import shardmath
from cases import require_equal, require_refusal

PROCESS_COUNT = 2


def check_arrays() -> None:
    mesh = Mesh(np.array(jax.devices()).reshape(PROCESS_COUNT, 2), ("across", "within"))
    host = np.arange(24, dtype=np.float32).reshape(4, 6)

    def cut_by(*axes: str) -> jax.Array:
        sharding = NamedSharding(mesh, PartitionSpec(*axes))
        return jax.make_array_from_callback(host.shape, sharding, lambda index: host[index])

    spread = cut_by("across", "within")
    require_equal(
        "each shard's device, rank and offset",
        [(shard.device, shard.rank, shard.offset) for shard in shardmath.layout_of(spread).shards],
        [
            (device.id, device.process_index, (2 * row, 3 * column))
            for (row, column), device in np.ndenumerate(mesh.devices)
        ],
    )
    require_refusal(lambda: shardmath.to_host(spread), "not fully addressable")
    for array in (cut_by("within"), cut_by()):
        require_equal("to_host of local replicas", shardmath.to_host(array).tolist(), host.tolist())


def check_in_process(process: int, address: str) -> None:
    jax.config.update("jax_num_cpu_devices", 2)
    jax.config.update("jax_cpu_collectives_implementation", None)  # to_host must need none
    jax.distributed.initialize(
        address,
        PROCESS_COUNT,
        process,
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,
        initialization_timeout=120,
    )
    try:
        check_arrays()
    finally:  # or the other process would wait for this one
        jax.distributed.shutdown()


def free_address() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


if __name__ == "__main__":
    with ProcessPoolExecutor(PROCESS_COUNT, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(check_in_process, range(PROCESS_COUNT), [free_address()] * PROCESS_COUNT))
    print(f"JAX {jax.__version__}: {PROCESS_COUNT} processes agree")
