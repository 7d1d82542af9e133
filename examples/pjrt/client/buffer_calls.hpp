// SPDX-License-Identifier: Apache-2.0
// PJRT's calls on a whole buffer. Those that copy move the host's form.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <shardmath/values.hpp>
#include <thread>
#include <vector>

#include "client.hpp"

namespace pjrt {

inline bool is_ready(const Client& client, PJRT_Buffer* buffer) {
  PJRT_ARGS(PJRT_Buffer_ReadyEvent, ready);
  ready.buffer = buffer;
  client.call(&PJRT_Api::PJRT_Buffer_ReadyEvent, ready);
  const Owned<PJRT_Event> event = client.own(ready.event);
  PJRT_ARGS(PJRT_Event_IsReady, args);
  args.event = event.get();
  client.call(&PJRT_Api::PJRT_Event_IsReady, args);
  return args.is_ready;
}

// A buffer's event is not its last write's, and may come later. Await would have no deadline.
inline bool becomes_ready(const Client& client, PJRT_Buffer* buffer) {
  for (int attempt = 0; attempt < 1000; ++attempt) {
    if (is_ready(client, buffer)) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

inline std::int64_t size_on_device(const Client& client, PJRT_Buffer* buffer) {
  PJRT_ARGS(PJRT_Buffer_OnDeviceSizeInBytes, args);
  args.buffer = buffer;
  client.call(&PJRT_Api::PJRT_Buffer_OnDeviceSizeInBytes, args);
  return static_cast<std::int64_t>(args.on_device_size_in_bytes);
}

inline std::vector<std::uint8_t> to_host(const Client& client, PJRT_Buffer* buffer) {
  PJRT_ARGS(PJRT_Buffer_ToHostBuffer, args);
  args.src = buffer;
  client.call(&PJRT_Api::PJRT_Buffer_ToHostBuffer, args);  // with no `dst`, asks for the size
  std::vector<std::uint8_t> host(args.dst_size);
  if (host.empty()) return host;
  args.dst = host.data();
  client.call(&PJRT_Api::PJRT_Buffer_ToHostBuffer, args);
  client.await(args.event);
  return host;
}

inline Owned<PJRT_Buffer> from_host(const Client& client, const void* data, PJRT_Buffer_Type type,
                                    shardmath::DimsView dims, std::int64_t device_id) {
  PJRT_ARGS(PJRT_Client_BufferFromHostBuffer, args);
  args.client = client.get();
  args.data = data;
  args.type = type;
  args.dims = dims.data();
  args.num_dims = dims.size();
  args.host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableOnlyDuringCall;
  args.memory = client.memory_of(device_id);
  client.call(&PJRT_Api::PJRT_Client_BufferFromHostBuffer, args);
  Owned<PJRT_Buffer> buffer = client.own(args.buffer);
  client.await(args.done_with_host_buffer);
  return buffer;
}

}  // namespace pjrt
