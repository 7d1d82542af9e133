# SPDX-License-Identifier: Apache-2.0
"""The layout and the shards of a jax.Array."""

from typing import Any

import jax
import numpy as np

from .._error import Error
from .._native import Layout
from .addressable import devices_to_read


def _check_has_values(array: Any) -> None:
    if isinstance(array, jax.core.Tracer):
        raise TypeError("a traced array has no shards yet; pass the result of the jitted function")
    unreduced = getattr(getattr(array.sharding, "spec", None), "unreduced", ())
    axes = sorted(str(axis) for axis in unreduced if array.sharding.mesh.shape[axis] > 1)
    if axes:
        raise Error(
            f"the array is unreduced over the mesh axes {axes}, so its shards are terms and not "
            "values; reshard it to a PartitionSpec without `unreduced` first",
            "unsupported",
        )


def layout_of(array: Any) -> Layout:
    _check_has_values(array)
    indices = array.sharding.devices_indices_map(array.shape)
    boxes = []
    for device, index in indices.items():
        spans = [range(size)[part] for size, part in zip(array.shape, index, strict=True)]
        boxes.append((device.id, [span.start for span in spans], [len(span) for span in spans]))
    ranks = [device.process_index for device in indices]
    return Layout.from_boxes(array.shape, boxes).with_ranks(ranks)


def fetch(array: Any) -> tuple[Layout, list[Any]]:
    """One replica of each part, as NumPy arrays. Those of CPU devices are not copied."""
    layout = layout_of(array)
    if jax.dtypes.issubdtype(array.dtype, jax.dtypes.extended):
        raise TypeError(f"{array.dtype} has no form on the host; pass jax.random.key_data of keys")
    local = {shard.device.id: shard.data for shard in array.addressable_shards}
    remedy = "use jax.experimental.multihost_utils.process_allgather"
    devices = devices_to_read(layout, local, remedy)
    for device in devices:
        local[device].copy_to_host_async()
    return layout.on_devices(devices), [np.asarray(local[device]) for device in devices]
