# SPDX-License-Identifier: Apache-2.0
"""The peers that write to the caller's buffers. Views are made beforehand and are not timed."""

from collections.abc import Iterator

import tensorstore as ts
import torch

from contender import Array, Buffers, Contender, repeated

Copies = list[tuple[Array, Array]]
LONGEST_WIDE_ELEMENT_BYTES = 256


def with_runs_as_elements(buffers: Buffers) -> Copies:
    """Each short row as one opaque element, which spares the peer its inner loop. Else none."""
    run_bytes = 4 * buffers.blocks[0].columns
    if buffers.is_column_major or not 4 < run_bytes <= LONGEST_WIDE_ELEMENT_BYTES:
        return []
    return [
        (t.view(f"V{4 * t.shape[1]}"), s.view(f"V{4 * s.shape[1]}")) for t, s in buffers.copies()
    ]


def by_numpy(buffers: Buffers) -> Iterator[Contender]:
    def contender(form: str, copies: Copies) -> Contender:
        def work() -> None:
            for target, source in copies:
                target[...] = source

        return Contender("NumPy", form, repeated(work))

    yield contender("slices", buffers.copies())
    if wide := with_runs_as_elements(buffers):
        yield contender("runs as elements", wide)


def by_torch_copy(buffers: Buffers) -> Iterator[Contender]:
    def contender(form: str, dtype: torch.dtype) -> Contender:
        copies = [
            (torch.from_numpy(target).view(dtype), torch.from_numpy(source).view(dtype))
            for target, source in buffers.copies()
        ]

        def work() -> None:
            for target, source in copies:
                target.copy_(source)

        return Contender("copy_", form, repeated(work))

    yield contender("slices", torch.float32)
    if buffers.blocks[0].columns == 4 and not buffers.is_padded:
        yield contender("runs as elements", torch.complex128)


def by_torch_cat(buffers: Buffers) -> Iterator[Contender]:
    """Gathers only: on the CPU, the operators that split into given tensors are loops of copy_."""
    if not buffers.gathers:
        return
    host = torch.from_numpy(buffers.host)
    shards = [torch.from_numpy(data) for data in buffers.data_of(buffers.stored)]
    if buffers.tiles[1] == 1:
        calls = [(shards, 0, host)]
    else:
        bands = buffers.in_bands(shards)
        targets = host.split([len(band[0]) for band in bands])
        calls = [(band, 1, target) for band, target in zip(bands, targets, strict=True)]

    def work() -> None:
        for tensors, dim, target in calls:
            torch.cat(tensors, dim, out=target)

    yield Contender("torch.cat", "out=", repeated(work))


def by_tensorstore(buffers: Buffers) -> Iterator[Contender]:
    context = ts.Context({"data_copy_concurrency": {"limit": 1}})
    copies = [
        (ts.array(target, context=context, copy=False, write=True), source)
        for target, source in buffers.copies()
    ]

    def work() -> None:
        for future in [target.write(source) for target, source in copies]:
            future.result()

    yield Contender("TensorStore", "array driver", repeated(work))
