// A device backend on host memory, which records its transfers, finishes them out of order, and
// fails where it is told to.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "shardmath/device/callbacks.hpp"
#include "shardmath/testing/choices.hpp"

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

struct FakeTransfer {
  DeviceRequest request;
  bool is_write = false;
  ConstBytes host;  // to compare addresses: the memory may be gone
  // How many transfers had finished before it did. None while it is in flight.
  std::optional<std::size_t> finished_after;
  bool is_last = false;  // of a write
};

// An asynchronous transfer moves its bytes only during some later wait, and until then a read's
// destination holds junk. The callbacks may be called from any threads; the rest between runs.
class FakeDevice {
 public:
  // One buffer for each shard, or for each file, borrowed.
  explicit FakeDevice(Span<Bytes> shards, FakeDeviceOptions options = {})
      : shards_(shards.begin(), shards.end()),
        options_(std::move(options)),
        choices_(options_.seed) {}

  // Valid while the device lives.
  DeviceReader reader() { return copy_now_; }
  DeviceWriter writer() { return copy_now_; }
  DeviceReader asynchronous_reader() { return {start_, wait_}; }
  DeviceWriter asynchronous_writer() { return {start_, wait_}; }

  // In the order they started, the failing one included.
  const std::vector<FakeTransfer>& transfers() const { return transfers_; }
  // Started, and not yet waited for.
  std::size_t in_flight() const { return unwaited_.size(); }
  std::size_t most_in_flight() const { return most_in_flight_; }

 private:
  static constexpr int kJunk = 0xdb;

  struct Callback {
    Result<void> operator()(const ReadRequest& request) const {
      return (device->*method)({request, false, request.destination, {}});
    }
    Result<void> operator()(const WriteRequest& request) const {
      return (device->*method)({request, true, request.source, {}, request.is_last});
    }

    FakeDevice* device;
    Result<void> (FakeDevice::*method)(const FakeTransfer&);
  };

  static Error refuse(const char* reason) {
    return detail::fail(ErrorCode::kDevice, "the fake device refused ", reason);
  }

  std::size_t buffer_of(const DeviceRequest& r) const {
    if (options_.holds_files) return static_cast<std::size_t>(r.file);
    if (options_.first_buffers.empty()) return r.shard;
    return r.tensor < options_.first_buffers.size() ? options_.first_buffers[r.tensor] + r.shard
                                                    : shards_.size();
  }

  Result<void> check(const FakeTransfer& transfer) const {
    const DeviceRequest& r = transfer.request;
    if (buffer_of(r) >= shards_.size()) return refuse("a shard that it does not have");
    if (transfer.is_last) {
      if (r.row_bytes == 0 && transfer.host.size() == 0) return {};
      return refuse("a last write that has bytes");
    }
    const std::int64_t block_bytes = transfer.is_write ? 1 : options_.read_block_bytes;
    if (r.byte_offset % block_bytes != 0 || r.row_bytes % block_bytes != 0) {
      return refuse("a read that is not of whole blocks");
    }
    const std::int64_t buffer_bytes =
        detail::round_up(detail::to_int64(shards_[buffer_of(r)].size()), block_bytes);
    if (r.rows < 1 || r.row_bytes < 1 ||
        detail::smaller(r.host_pitch_bytes, r.shard_pitch_bytes) < r.row_bytes ||
        (r.rows - 1) * r.host_pitch_bytes + r.row_bytes != detail::to_int64(transfer.host.size())) {
      return refuse("rows that are empty, overlap, or do not match the host memory");
    }
    if (r.byte_offset < 0 ||
        r.byte_offset + (r.rows - 1) * r.shard_pitch_bytes + r.row_bytes > buffer_bytes) {
      return refuse("a range outside the buffer");
    }
    if (options_.kind != RequestKind::kPitched && r.rows > 1) return refuse("a pitched copy");
    if (options_.kind == RequestKind::kWholeBuffer && r.row_bytes < buffer_bytes) {
      return refuse("a part of a buffer");
    }
    return {};
  }

  Result<void> outcome(std::size_t number) const {
    if (number != options_.failing_transfer) return {};
    return detail::fail(ErrorCode::kDevice, "injected failure of transfer ", number);
  }

  // Only a read's is written to.
  static std::byte* host_row(const FakeTransfer& transfer, std::int64_t row) {
    return const_cast<std::byte*>(transfer.host.data()) + row * transfer.request.host_pitch_bytes;
  }

  void move_bytes(const FakeTransfer& transfer) const {
    const DeviceRequest& r = transfer.request;
    const Bytes buffer = shards_[buffer_of(r)];
    for (std::int64_t row = 0; row < r.rows && !transfer.is_last; ++row) {
      const std::size_t offset = detail::to_size(r.byte_offset + row * r.shard_pitch_bytes);
      const std::size_t size = detail::to_size(r.row_bytes);
      std::byte* const host = host_row(transfer, row);
      if (transfer.is_write) {
        std::memcpy(buffer.data() + offset, host, size);
      } else {
        std::memset(host, kJunk, size);
        std::memcpy(host, buffer.data() + offset, detail::smaller(size, buffer.size() - offset));
      }
    }
  }

  Result<void> copy_now(const FakeTransfer& transfer) {
    SHARDMATH_TRY(check(transfer));
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      transfers_.push_back(transfer);
      transfers_.back().finished_after = finished_count_++;
      SHARDMATH_TRY(outcome(transfers_.size() - 1));
    }
    move_bytes(transfer);
    return {};
  }

  std::vector<std::size_t>::iterator find_unwaited(const FakeTransfer& transfer) {
    return std::find_if(unwaited_.begin(), unwaited_.end(), [&](std::size_t number) {
      return transfers_[number].is_write == transfer.is_write &&
             transfers_[number].request.ticket == transfer.request.ticket;
    });
  }

  Result<void> start(const FakeTransfer& transfer) {
    SHARDMATH_TRY(check(transfer));
    const std::lock_guard<std::mutex> lock(mutex_);
    if (find_unwaited(transfer) != unwaited_.end()) return refuse("a ticket that is in use");
    const std::size_t number = transfers_.size();
    transfers_.push_back(transfer);
    if (options_.fails_at_start && number == options_.failing_transfer) {
      transfers_.back().finished_after = finished_count_++;
      return outcome(number);
    }
    for (std::int64_t row = 0; !transfer.is_write && row < transfer.request.rows; ++row) {
      std::memset(host_row(transfer, row), kJunk, detail::to_size(transfer.request.row_bytes));
    }
    unfinished_.push_back(number);
    unwaited_.push_back(number);
    most_in_flight_ = detail::larger(most_in_flight_, unwaited_.size());
    return {};
  }

  Result<void> wait(const FakeTransfer& transfer) {
    const std::lock_guard<std::mutex> lock(mutex_);
    const auto found = find_unwaited(transfer);
    if (found == unwaited_.end()) return refuse("to wait for a transfer that is not in flight");
    const std::size_t number = *found;
    unwaited_.erase(found);
    while (!transfers_[number].finished_after) {
      std::swap(unfinished_[choices_.index(unfinished_.size())], unfinished_.back());
      const std::size_t next = unfinished_.back();
      unfinished_.pop_back();
      if (next != options_.failing_transfer) move_bytes(transfers_[next]);
      transfers_[next].finished_after = finished_count_++;
    }
    return outcome(number);
  }

  const std::vector<Bytes> shards_;
  const FakeDeviceOptions options_;
  const Callback copy_now_{this, &FakeDevice::copy_now};
  const Callback start_{this, &FakeDevice::start};
  const Callback wait_{this, &FakeDevice::wait};

  std::mutex mutex_;
  Choices choices_;
  std::vector<FakeTransfer> transfers_;
  std::vector<std::size_t> unfinished_;
  std::vector<std::size_t> unwaited_;
  std::size_t finished_count_ = 0;
  std::size_t most_in_flight_ = 0;
};

}  // namespace testing
SHARDMATH_NAMESPACE_END
