// SPDX-License-Identifier: Apache-2.0
// Defines FakeDevice: what it refuses, and when a transfer moves its bytes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "shardmath/detail/testing/support.hpp"
#include "shardmath/testing/choices.hpp"
#include "shardmath/testing/fake_device.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

class FakeDevice::State {
 public:
  State(Span<Bytes> shards, FakeDeviceOptions options)
      : shards_(shards.begin(), shards.end()),
        options_(std::move(options)),
        choices_(options_.seed) {}

 private:
  friend class FakeDevice;

  static constexpr int kJunk = 0xdb;

  struct Callback {
    Result<void> operator()(const ReadRequest& request) const {
      return (device->*method)({request, false, request.destination, {}});
    }
    Result<void> operator()(const WriteRequest& request) const {
      return (device->*method)({request, true, request.source, {}, request.is_last});
    }

    State* device;
    Result<void> (State::*method)(const FakeTransfer&);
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
  const Callback copy_now_{this, &State::copy_now};
  const Callback start_{this, &State::start};
  const Callback wait_{this, &State::wait};

  std::mutex mutex_;
  Choices choices_;
  std::vector<FakeTransfer> transfers_;
  std::vector<std::size_t> unfinished_;
  std::vector<std::size_t> unwaited_;
  std::size_t finished_count_ = 0;
  std::size_t most_in_flight_ = 0;
};

SHARDMATH_DETAIL_KIT_API FakeDevice::FakeDevice(Span<Bytes> shards, FakeDeviceOptions options)
    : state_(detail::Shared<State>::make(shards, std::move(options))) {}

SHARDMATH_DETAIL_KIT_API DeviceReader FakeDevice::reader() { return state_->copy_now_; }
SHARDMATH_DETAIL_KIT_API DeviceWriter FakeDevice::writer() { return state_->copy_now_; }

SHARDMATH_DETAIL_KIT_API DeviceReader FakeDevice::asynchronous_reader() {
  return {state_->start_, state_->wait_};
}

SHARDMATH_DETAIL_KIT_API DeviceWriter FakeDevice::asynchronous_writer() {
  return {state_->start_, state_->wait_};
}

SHARDMATH_DETAIL_KIT_API const std::vector<FakeTransfer>& FakeDevice::transfers() const {
  return state_->transfers_;
}

SHARDMATH_DETAIL_KIT_API std::size_t FakeDevice::in_flight() const {
  return state_->unwaited_.size();
}

SHARDMATH_DETAIL_KIT_API std::size_t FakeDevice::most_in_flight() const {
  return state_->most_in_flight_;
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
