# SPDX-License-Identifier: Apache-2.0
"""Chooses the devices of this process from which a tensor is read."""

from collections.abc import Collection

from .._error import Error
from .._native import Layout


def devices_to_read(layout: Layout, local_devices: Collection[int], remedy: str) -> list[int]:
    """One local device for each distinct box. Raises if some data is only on other devices."""
    holders: dict[object, int] = {}
    for shard in layout.shards:
        if shard.device in local_devices:
            holders.setdefault((shard.offset, shard.extent), shard.device)
    for shard in layout.shards:
        if all(shard.extent) and (shard.offset, shard.extent) not in holders:
            raise Error(
                f"the tensor is not fully addressable: the part at {shard.offset} of extent "
                f"{shard.extent} is on device {shard.device}, and this process has only devices "
                f"{sorted(local_devices)}; {remedy}",
                "gap",
            )
    return list(holders.values())
