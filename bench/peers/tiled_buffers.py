# SPDX-License-Identifier: Apache-2.0
"""NumPy views of a tiled job's memory, and its tiles as the strides that peers take."""

import math
from dataclasses import dataclass

import ml_dtypes
import native_peers as native
import numpy as np

from contender import Array

TYPES = {4: np.uint8, 8: np.uint8, 16: ml_dtypes.bfloat16, 32: np.float32}


@dataclass(frozen=True)
class Digit:
    """A loop over the rows, dim 0, or the columns, dim 1."""

    dim: int
    count: int
    step: int


def digits_of(shape: list[int], tiles: list[list[int]]) -> list[Digit]:
    """In the order of a shard's memory."""
    digits = [Digit(dim, size, 1) for dim, size in enumerate(shape)]
    for tile in tiles:
        pairs = list(zip(digits[-2:], tile, strict=True))
        digits[-2:] = [Digit(d.dim, -(-d.count // size), d.step * size) for d, size in pairs]
        digits += [Digit(d.dim, size, d.step) for d, size in pairs]
    return digits


class TiledBuffers:
    def __init__(self, job: native.TiledJob, workload: native.TiledWorkload) -> None:
        self.gathers, self.workload, self.blocks = job.gathers, workload, job.blocks
        self.converts = workload.converts
        self.is_packed = workload.shard_bits == 4
        self.host: Array = job.host.view(TYPES[workload.host_bits])  # flat, with rows to spare
        self.shards: list[Array] = [
            job.buffer(i).view(TYPES[workload.shard_bits]) for i in range(len(self.blocks))
        ]
        self.digits = digits_of([self.blocks[0].rows, self.blocks[0].columns], workload.tiles)
        self.padded_shape = [
            math.prod(digit.count for digit in self.digits if digit.dim == dim) for dim in (0, 1)
        ]

    def part_of(self, host: Array, block: native.Block) -> Array:
        rows, columns = self.workload.rows, self.workload.columns
        matrix = host[: rows * columns].reshape(rows, columns)
        return matrix[block.first_row :, block.first_column :][: block.rows, : block.columns]

    def in_tile_order(self, host: Array, block: native.Block) -> Array:
        """Whole tiles, so that it reaches past the block into what will be padding."""
        steps = (self.workload.columns, 1)
        start = block.first_row * steps[0] + block.first_column
        strides = [d.step * steps[d.dim] * host.itemsize for d in self.digits]
        counts = [digit.count for digit in self.digits]
        return np.ndarray(counts, host.dtype, host.view(np.uint8), start * host.itemsize, strides)

    def in_row_order(self, shard: Array) -> Array:
        order = sorted(enumerate(self.digits), key=lambda item: (item[1].dim, -item[1].step))
        tiled = shard.reshape([digit.count for digit in self.digits])
        return tiled.transpose([axis for axis, _ in order])
