# SPDX-License-Identifier: Apache-2.0
"""The layout and the shards of a PyTorch/XLA tensor."""

from typing import Any

import torch_xla
import torch_xla.runtime

from .._error import Error
from .._native import Layout
from .addressable import devices_to_read

_runtime = torch_xla._XLAC


def _computed(tensor: Any) -> Any:
    """The plain tensor, with its data on the devices. Other pending work stays pending."""
    tensor = getattr(tensor, "global_tensor", tensor)
    _runtime._xla_sync_multi([tensor], devices=[], wait=True, sync_xla_data=True)
    return tensor


def _device_id(name: str) -> int:
    """3, for "TPU:3"."""
    return int(name.rpartition(":")[2])


def _whole_on(device: int, tensor: Any) -> Layout:
    return Layout.from_boxes(tensor.shape, [(device, [0] * tensor.ndim, tensor.shape)])


def _layout_of_computed(tensor: Any) -> Layout:
    if not torch_xla.runtime.is_spmd():
        (name,) = _runtime._xla_real_devices([str(tensor.device)])
        return _whole_on(_device_id(name), tensor)
    # The runtime gives its OpSharding only as HLO text. It replicates a tensor that has none.
    text = _runtime._get_xla_sharding_spec(tensor)
    if text in ("", "{unknown}"):
        text = "{replicated}"
    if "manual" in text or "unreduced" in text:
        raise Error(
            f"the sharding is {text}, so the devices do not hold parts of one tensor's values; "
            "pass the result of disable_manual_sharding, or of the reduction",
            "unsupported",
        )
    device_count = torch_xla.runtime.global_runtime_device_count()
    return Layout.from_hlo(text, tensor.shape, device_count, allow_short_grid=True)


def layout_of(tensor: Any) -> Layout:
    return _layout_of_computed(_computed(tensor))


def fetch(tensor: Any) -> tuple[Layout, list[Any]]:
    """This process's shards, as CPU tensors."""
    tensor = _computed(tensor)
    layout = _layout_of_computed(tensor)
    if all(shard.extent == layout.shape for shard in layout.shards):
        # This reads one replica, where _get_local_shards would read them all.
        return _whole_on(0, tensor), [tensor.detach().to("cpu")]
    local_devices = {_device_id(name) for name in _runtime._xla_get_runtime_devices()}
    devices = devices_to_read(layout, local_devices, 'call .to("cpu") in every process')
    local = {_device_id(name): data for data, name in _runtime._get_local_shards([tensor])[0]}
    return layout.on_devices(devices), [local[device] for device in devices]
