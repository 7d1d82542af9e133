# SPDX-License-Identifier: Apache-2.0
"""Moves a request between two deployments through NIXL, with shardmath's descriptors.

Every rank is an agent of this process, and each target rank reads its part from the source ranks.
"""

import logging
import os
import sys
import time
from dataclasses import dataclass
from importlib.metadata import version
from random import Random
from typing import Any

import numpy as np
from nixl_cu13._api import nixl_agent, nixl_agent_config

import native_checks
from cases import SEED, MismatchError, require_equal, run_cases
from paged_cache import (
    Cache,
    Deployment,
    Model,
    addresses_of,
    each_pool,
    moved_by_numpy,
    plan_move,
)

TIMEOUT_SECONDS = 300
FLAT_LIMIT_BYTES = 3000  # cuts the longer runs, and not evenly


@dataclass(frozen=True)
class Case:
    source: Deployment
    target: Deployment
    tokens: int = 203
    model: Model = Model(tensors=4)  # noqa: RUF009 (it is frozen)


FIXED = [
    Case(Deployment(*source, source_order), Deployment(*target, target_order))
    for source, target in [((4, 16), (2, 32)), ((2, 32), (8, 16))]
    for source_order in (False, True)
    for target_order in (False, True)
]


def draw(random: Random) -> Case:
    source, target = (
        Deployment(
            random.choice([1, 2, 4, 8]), random.choice([1, 6, 16, 32]), random.random() < 0.5
        )
        for _ in range(2)
    )
    model = Model(random.randint(1, 4), random.choice([1, 2, 8]), random.choice([8, 128]))
    return Case(source, target, random.randint(1, 100), model)


class Ranks:
    """One agent for each rank of a deployment, with its pools registered."""

    def __init__(self, role: str, pools: Any) -> None:
        config = nixl_agent_config(enable_prog_thread=False, enable_listen_thread=False)
        self.agents = [nixl_agent(f"{role} {rank}", config) for rank in range(pools.shape[1])]
        self.bases = addresses_of(pools)
        self.pool_bytes = pools[0, 0].nbytes
        for agent, bases in zip(self.agents, self.bases.T.tolist(), strict=True):
            agent.register_memory([(base, self.pool_bytes, 0, "") for base in bases], "DRAM")


def finish(reader: Any, owner: Any, transfer: Any) -> None:
    state, deadline = reader.transfer(transfer), time.monotonic() + TIMEOUT_SECONDS
    while state == "PROC" and time.monotonic() < deadline:
        owner.get_new_notifs()  # lets it make progress, as it has no thread for that
        state = reader.check_xfer_state(transfer)
    if state != "DONE":
        raise MismatchError(f"{reader.name}'s read from {owner.name} ended as {state}")
    reader.release_xfer_handle(transfer)


def read_strided(
    descriptors: native_checks.Descriptors, source: Ranks, target: Ranks, rank: int
) -> None:
    reader, rows = target.agents[rank], descriptors.strided()
    require_equal("the target ranks", set(rows[:, 4].tolist()), {rank})
    for shard in np.unique(rows[:, 1]):
        owner = source.agents[shard]
        columns = rows[rows[:, 1] == shard].astype(np.uint64).T
        tensor, _, from_offset, from_stride, _, to_offset, to_stride, size, count = columns
        device = np.zeros_like(size)
        remote = [source.bases[tensor, shard] + from_offset, size, device, from_stride, count]
        local = [target.bases[tensor, rank] + to_offset, size, device, to_stride, count]
        remote_list = reader.prep_xfer_dlist(owner.name, np.stack(remote, 1), "DRAM")
        local_list = reader.prep_xfer_dlist("", np.stack(local, 1), "DRAM")
        runs = np.arange(count.sum(), dtype=np.int32)  # NIXL numbers the runs, not the rows
        finish(reader, owner, reader.make_prepped_xfer("READ", local_list, runs, remote_list, runs))
        reader.release_dlist_handle(local_list)
        reader.release_dlist_handle(remote_list)


def read_flat(
    descriptors: native_checks.Descriptors, source: Ranks, target: Ranks, rank: int
) -> None:
    reader = target.agents[rank]
    rows = np.empty((3, descriptors.flat_size(FLAT_LIMIT_BYTES)), np.uint64)
    descriptors.flatten(source.bases, target.bases, rows, FLAT_LIMIT_BYTES)
    require_equal("entries over the limit", np.count_nonzero(rows[2] > FLAT_LIMIT_BYTES), 0)
    # The pools lie tensor after tensor, so an address tells whose it is.
    shards = (rows[0] - source.bases[0, 0]) // source.pool_bytes % len(source.agents)
    for shard in np.unique(shards):
        owner = source.agents[shard]
        from_address, to_address, size = rows[:, shards == shard]
        remote, local = (
            reader.get_xfer_descs(np.stack([address, size, np.zeros_like(size)], 1), "DRAM")
            for address in (from_address, to_address)
        )
        finish(reader, owner, reader.initialize_xfer("READ", local, remote, owner.name))


def check(case: Case) -> None:
    random = np.random.default_rng(SEED)
    source = Cache(case.model, case.source, case.tokens, random)
    target = Cache(case.model, case.target, case.tokens, random)
    source_pools, before = source.random_pools(random), target.random_pools(random)
    expected = moved_by_numpy(source, source_pools, target, before)
    target_pools = before.copy()

    def compare(way: str) -> None:
        wrong = np.argwhere(target_pools != expected)
        require_equal(f"{way}: the first indices that differ", wrong[:4].tolist(), [])
        target_pools[...] = before

    request = plan_move(source, target).with_pages(source.table, target.table, case.tokens)
    request.run(each_pool(source_pools), each_pool(target_pools))
    compare("run")

    owners, readers = Ranks("source", source_pools), Ranks("target", target_pools)
    for reader in readers.agents:
        for owner in owners.agents:
            reader.add_remote_agent(owner.get_agent_metadata())
    for read in (read_strided, read_flat):
        for rank in range(case.target.ranks):
            plan = plan_move(source, target, rank)
            request = plan.with_pages(source.table, target.table, case.tokens)
            read(request.descriptors(), owners, readers, rank)
        compare(read.__name__)


if __name__ == "__main__":
    os.environ.update(UCX_TLS="self,sm,tcp", UCX_NET_DEVICES="lo")
    logging.getLogger("nixl").setLevel(logging.WARNING)
    run_cases(f"NIXL {version('nixl-cu13')}", check, FIXED, draw, random_count=12)
    # Once any agent has been made, the libnl in NIXL 1.5.1's wheel crashes in its exit handler.
    sys.stdout.flush()
    os._exit(0)
