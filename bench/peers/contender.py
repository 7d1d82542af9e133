# SPDX-License-Identifier: Apache-2.0
"""One way to do a job, and the buffers that all ways share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import native_peers as native

Array = Any  # of NumPy, PyTorch or JAX

OURS = "shardmath"
MEMCPY = "memcpy"


@dataclass(frozen=True)
class Contender:
    peer: str
    form: str  # a peer may enter in several forms, of which its fastest counts
    # Does the job that many times. A peer that cannot write to given buffers returns its own.
    run: Callable[[int], list[Array] | None]


def repeated(work: Callable[[], list[Array] | None]) -> Callable[[int], list[Array] | None]:
    def run(calls: int) -> list[Array] | None:
        for _ in range(calls - 1):
            work()
        return work()

    return run


class Buffers:
    """NumPy views of a job's memory: a matrix of floats on the host, and its shards."""

    def __init__(self, job: native.Job) -> None:
        self.gathers = job.gathers
        self.is_column_major = job.is_column_major
        self.blocks = job.blocks
        self.host: Array = job.host
        # Each shard as it is stored: padded, and transposed if it is column-major.
        self.stored: list[Array] = [job.buffer(i) for i in range(len(self.blocks))]
        self.targets = [self.host] if self.gathers else self.stored
        self.is_padded = sum(buffer.size for buffer in self.stored) != self.host.size
        row_tiles = len({block.first_row for block in self.blocks})
        self.tiles = (row_tiles, len(self.blocks) // row_tiles)

    def data_of(self, stored: list[Array]) -> list[Array]:
        """Each shard's real data, indexed as on the host."""
        return [
            (buffer.T if self.is_column_major else buffer)[: block.rows, : block.columns]
            for buffer, block in zip(stored, self.blocks, strict=True)
        ]

    def parts_of(self, host: Array) -> list[Array]:
        return [
            host[b.first_row : b.first_row + b.rows, b.first_column : b.first_column + b.columns]
            for b in self.blocks
        ]

    def copies(self) -> list[tuple[Array, Array]]:
        """A (target, source) for each shard."""
        parts, data = self.parts_of(self.host), self.data_of(self.stored)
        return list(zip(*((parts, data) if self.gathers else (data, parts)), strict=True))

    def in_bands(self, shards: list[Array]) -> list[list[Array]]:
        """Grouped into those that hold the same rows."""
        width = self.tiles[1]
        return [shards[first : first + width] for first in range(0, len(shards), width)]
