// SPDX-License-Identifier: Apache-2.0
// A device backend on host memory, which records its transfers, finishes them out of order, and
// fails where it is told to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/device/callbacks.hpp"
#include "shardmath/values/span.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

struct FakeDeviceOptions {
  // Any other kind of request is refused.
  RequestKind kind = RequestKind::kByteRange;
  // Chooses the order in which asynchronous transfers finish.
  std::uint64_t seed = 0;
  // The transfer that fails, counted from 0 in the order they start. It moves nothing.
  std::optional<std::size_t> failing_transfer;
  // An asynchronous failure is otherwise learnt only by waiting.
  bool fails_at_start = false;
  // For a batch: where each tensor's buffers start among the device's.
  std::vector<std::size_t> first_buffers = {};
  // The buffers are files, and DeviceRequest::file is a position in their list.
  bool holds_files = false;
  // Reads must be of whole blocks, and the last may reach past the end.
  std::int64_t read_block_bytes = 1;
};

// One request that the device took.
struct FakeTransfer {
  DeviceRequest request;
  bool is_write = false;
  ConstBytes host;  // to compare addresses: the memory may be gone
  // How many transfers had finished before it did. None while it is in flight.
  std::optional<std::size_t> finished_after;
  bool is_last = false;  // of a write
};

// It refuses as kDevice what a real backend could not serve, such as a range outside its buffer or
// a ticket that is in use. An asynchronous transfer moves its bytes only during some later wait,
// and until then a read's destination holds junk.
//
// The callbacks may be called from any threads, and the rest between runs. It can be neither copied
// nor moved.
class FakeDevice {
 public:
  // Borrows one buffer for each shard, or for each file.
  explicit FakeDevice(Span<Bytes> shards, FakeDeviceOptions options = {});
  FakeDevice(const FakeDevice&) = delete;
  FakeDevice& operator=(const FakeDevice&) = delete;

  // These are valid while the device lives.
  DeviceReader reader();
  DeviceWriter writer();
  DeviceReader asynchronous_reader();
  DeviceWriter asynchronous_writer();

  // In the order they started, the failing one included.
  const std::vector<FakeTransfer>& transfers() const;
  // How many were started and not yet waited for: now, and at the most.
  std::size_t in_flight() const;
  std::size_t most_in_flight() const;

 private:
  class State;

  ::shardmath::detail::Shared<State> state_;
};

}  // namespace testing
SHARDMATH_NAMESPACE_END
