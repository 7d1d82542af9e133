// SPDX-License-Identifier: Apache-2.0
// A PJRT plugin whose eight devices keep arrays in tiles. It uploads and downloads, and runs no
// programs. Start reading at tiled_array.hpp.

#include "buffers.hpp"
#include "devices.hpp"
#include "entries.hpp"
#include "errors.hpp"
#include "events.hpp"

namespace tiled {
namespace {

PJRT_Api make_api() {
  PJRT_Api api{};
  api.struct_size = PJRT_Api_STRUCT_SIZE;
  api.pjrt_api_version = {PJRT_Api_Version_STRUCT_SIZE, nullptr, PJRT_API_MAJOR, PJRT_API_MINOR};
  implement(api.PJRT_Plugin_Initialize, [](auto&) {});
  implement(api.PJRT_Plugin_Attributes, [](auto& args) { args.num_attributes = 0; });
  add_errors(api);
  add_events(api);
  add_client(api);
  add_devices(api);
  add_memories(api);
  add_buffers(api);
  return api;
}

}  // namespace
}  // namespace tiled

extern "C" __attribute__((visibility("default"))) const PJRT_Api* GetPjrtApi() {
  static const PJRT_Api api = tiled::make_api();
  return &api;
}
