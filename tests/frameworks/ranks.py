# SPDX-License-Identifier: Apache-2.0
"""Runs a function on local ranks, which meet through a file and talk over gloo on loopback."""

import os
import tempfile
from collections.abc import Callable
from datetime import timedelta

import torch
import torch.distributed as dist
import torch.multiprocessing


def run_rank(rank: int, world_size: int, folder: str, work: Callable[[], None]) -> None:
    torch.set_num_threads(1)
    os.environ.update(GLOO_SOCKET_IFNAME="lo", LOCAL_WORLD_SIZE=str(world_size))
    store = dist.FileStore(f"{folder}/store", world_size)
    timeout = timedelta(minutes=10)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=world_size, timeout=timeout)
    work()
    dist.barrier()
    dist.destroy_process_group()


def run_on_ranks(world_size: int, work: Callable[[], None]) -> None:
    """Raises if any rank does. Ranks are forked, so they share the imports and the seed."""
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.start_processes(
            run_rank, (world_size, folder, work), nprocs=world_size, start_method="fork"
        )
