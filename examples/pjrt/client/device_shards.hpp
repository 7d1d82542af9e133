// SPDX-License-Identifier: Apache-2.0
// One PJRT buffer for each shard of a layout, and the callbacks through which a plan reaches them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <shardmath/device.hpp>
#include <string>
#include <vector>

#include "client.hpp"

namespace pjrt {

namespace sm = shardmath;

// A new buffer is not ready until its last write, and an empty shard would otherwise get none.
inline sm::DeviceOptions device_options() {
  sm::DeviceOptions options;
  options.mark_last_writes = true;
  return options;
}

// The callbacks move raw bytes, so a plan's ShardFormats must describe the device's form. The
// buffers are not padded.
class DeviceShards {
 public:
  DeviceShards(const Client& client, const sm::Layout& layout, PJRT_Buffer_Type type)
      : client_(client) {
    for (const sm::Shard& shard : layout.shards()) add_buffer(shard, type);
  }

  PJRT_Buffer* buffer(std::size_t shard) const { return buffers_[shard].get(); }

  sm::DeviceReader reader(const sm::DeviceOptions& options) const {
    return with_events<sm::ReadRequest>(options);
  }
  // Good for one run, after which the buffers take no more writes.
  sm::DeviceWriter writer(const sm::DeviceOptions& options) const {
    return with_events<sm::WriteRequest>(options);
  }

 private:
  static sm::Error pitched_request_error(const sm::DeviceRequest& request) {
    return {sm::ErrorCode::kUnsupported,
            "PJRT copies one range at a time, not " + std::to_string(request.rows) +
                " rows: do not set DeviceOptions::reads or writes to RequestKind::kPitched"};
  }

  // A reader and a writer each get a table of their own: a reshard has both in flight at once,
  // and each direction counts its tickets from 0.
  template <class Request>
  sm::DeviceCallbacks<Request> with_events(const sm::DeviceOptions& options) const {
    const auto events = std::make_shared<std::vector<PJRT_Event*>>(options.max_in_flight);
    return {[this, events](const Request& request) -> sm::Result<void> {
              if (request.rows > 1) return pitched_request_error(request);
              events->at(request.ticket) = start(request);
              return {};
            },
            [this, events](const Request& request) -> sm::Result<void> {
              client_.await(events->at(request.ticket));
              return {};
            }};
  }

  PJRT_Event* start(const sm::ReadRequest& request) const {
    PJRT_ARGS(PJRT_Buffer_CopyRawToHost, args);
    args.buffer = buffer(request.shard);
    args.dst = request.destination.data();
    args.offset = request.byte_offset;
    args.transfer_size = request.row_bytes;
    client_.call(&PJRT_Api::PJRT_Buffer_CopyRawToHost, args);
    return args.event;
  }

  PJRT_Event* start(const sm::WriteRequest& request) const {
    PJRT_ARGS(PJRT_AsyncHostToDeviceTransferManager_TransferData, args);
    args.transfer_manager = managers_[request.shard].get();
    args.data = request.source.data();
    args.offset = request.byte_offset;
    args.transfer_size = request.row_bytes;
    args.is_last_transfer = request.is_last;
    client_.call(&PJRT_Api::PJRT_AsyncHostToDeviceTransferManager_TransferData, args);
    return args.done_with_h2d_transfer;
  }

  // A transfer manager serves one memory, so each shard has its own.
  void add_buffer(const sm::Shard& shard, PJRT_Buffer_Type type) {
    const sm::DimsView dims = shard.data_shape();
    PJRT_ShapeSpec shape{PJRT_ShapeSpec_STRUCT_SIZE, nullptr, dims.data(), dims.size(), type};
    PJRT_ARGS(PJRT_Client_CreateBuffersForAsyncHostToDevice, create);
    create.client = client_.get();
    create.shape_specs = &shape;
    create.num_shape_specs = 1;
    create.memory = client_.memory_of(shard.device);
    client_.call(&PJRT_Api::PJRT_Client_CreateBuffersForAsyncHostToDevice, create);
    managers_.push_back(client_.own(create.transfer_manager));

    PJRT_ARGS(PJRT_AsyncHostToDeviceTransferManager_RetrieveBuffer, retrieve);
    retrieve.transfer_manager = create.transfer_manager;
    client_.call(&PJRT_Api::PJRT_AsyncHostToDeviceTransferManager_RetrieveBuffer, retrieve);
    buffers_.push_back(client_.own(retrieve.buffer_out));
  }

  const Client& client_;
  std::vector<Owned<PJRT_Buffer>> buffers_;
  std::vector<Owned<PJRT_AsyncHostToDeviceTransferManager>> managers_;
};

}  // namespace pjrt
