// SPDX-License-Identifier: Apache-2.0
// Calls a backend: makes requests, tracks those in flight, and keeps the first failure.
//
// Nothing here allocates once something has failed, so a run drains even when memory has run out.
// No destructor calls a backend, so a thread that is cancelled or exits in a callback just unwinds.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <string>
#include <type_traits>
#include <utility>

#include "shardmath/detail/device/requests.hpp"
#include "shardmath/detail/device/setup.hpp"
#include "shardmath/detail/support/guarded_call.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

// What was being done when a run failed.
struct Attempt {
  ErrorCode code;  // for an exception
  const Side* side = nullptr;
  DeviceRequest request = {};
  bool is_write = false;
};

// Keeps the first failure that any thread meets. It is put into words only at the end.
class FirstFailure {
 public:
  bool has_failed() const { return has_failed_.load(std::memory_order_relaxed); }

  // Whether the call succeeded.
  SHARDMATH_DETAIL_NOINLINE bool attempt(const Attempt& what, FunctionRef<Result<void>()> call) {
    Outcome outcome = call_guarded(call);
    if (outcome.ok()) return true;
    if (!has_failed_.exchange(true)) {
      outcome_ = std::move(outcome);
      what_ = what;
    }
    return false;
  }

  // Once the threads have ended.
  Result<void> take_result(bool names_tensors) {
    if (!has_failed()) return {};
    Outcome worded = call_guarded([&] { return Result<void>(describe(names_tensors)); });
    if (worded.exception == nullptr) return std::move(worded.result);
    if (outcome_.exception == nullptr) return std::move(outcome_.result);
    return Error(what_.code, "no memory");  // short enough to take none
  }

 private:
  SHARDMATH_DETAIL_COLD Error describe(bool names_tensors) const {
    Error error = outcome_.to_error(what_.code);
    if (what_.side == nullptr) return error;
    const DeviceRequest& r = what_.request;
    const std::int64_t size_bytes = (r.rows - 1) * r.shard_pitch_bytes + r.row_bytes;
    return fail(error.code(), names_tensors ? concat("tensor ", r.tensor, ": ") : "",
                what_.is_write ? "writing " : "reading ",
                r.rows == 1 ? "" : concat(r.rows, " rows of ", r.row_bytes, " bytes in "),
                "bytes [", r.byte_offset, ",", r.byte_offset + size_bytes, ") of ",
                what_.side->name(r.shard), ": ", error.message());
  }

  std::atomic<bool> has_failed_{false};
  Outcome outcome_;
  Attempt what_{ErrorCode::kDevice};
};

// After any failure it starts nothing more.
template <class Request>
class Channel {
 public:
  // The callbacks may be null if nothing is started. `lent` counts the requests that may still
  // touch their memory.
  Channel(const DeviceCallbacks<Request>* callbacks, std::size_t max_in_flight,
          FirstFailure& failure, std::int64_t& lent)
      : callbacks_(callbacks), max_in_flight_(max_in_flight), failure_(failure), lent_(lent) {}

  // `memory` is what the call's offset counts from.
  void start(const Call& call, const Side& side, std::size_t tensor, FilePlace place,
             std::byte* memory, [[maybe_unused]] bool is_last = false) {
    if (started_count_ - waited_count_ == max_in_flight_) wait_until(waited_count_ + 1);
    if (failure_.has_failed()) return;
    Flight flight{{}, &side};
    Request& request = flight.request;
    request.shard = call.buffers.device;
    request.device = side.layout().shards()[request.shard].device;
    request.placement = side.layout().shards()[request.shard].placement;
    request.byte_offset = place.offset_bytes + call.device_offset;
    request.rows = call.rows.count;
    request.row_bytes = call.row_bytes;
    request.host_pitch_bytes = call.rows.source_stride;
    request.shard_pitch_bytes = call.rows.target_stride;
    request.tensor = tensor;
    request.file = place.file;
    const Bytes bytes(memory + call.memory_offset,
                      (call.rows.count - 1) * call.rows.source_stride + call.row_bytes);
    if constexpr (kIsWrite) {
      request.source = bytes;
      request.is_last = is_last;
    } else {
      request.destination = bytes;
    }
    const auto start = [&] { return callbacks_->start(request); };
    if (!callbacks_->is_asynchronous()) {
      attempt(flight, start);
      return;
    }
    request.ticket = ticket_of(started_count_);
    if (request.ticket == in_flight_.size()) in_flight_.push_back(flight);
    in_flight_[request.ticket] = flight;
    ++lent_;
    if (attempt(flight, start)) {
      ++started_count_;
    } else {
      --lent_;
    }
  }

  // A blocking request is over when it has been started, and is not counted.
  std::uint64_t started_count() const { return started_count_; }

  // Until the first `count` that were started have ended.
  void wait_until(std::uint64_t count) {
    while (waited_count_ < count) {
      const Flight& flight = in_flight_[ticket_of(waited_count_++)];
      attempt(flight, [&] { return callbacks_->wait(flight.request); });
      --lent_;
    }
  }

  void drain() { wait_until(started_count_); }

 private:
  static constexpr bool kIsWrite = std::is_same_v<Request, WriteRequest>;

  struct Flight {
    Request request;
    const Side* side;
  };

  std::size_t ticket_of(std::uint64_t number) const {
    return static_cast<std::size_t>(number % max_in_flight_);
  }

  bool attempt(const Flight& flight, FunctionRef<Result<void>()> call) {
    // Named, because nvcc garbles this list when it is an argument.
    const DeviceRequest& request = flight.request;
    const Attempt what{ErrorCode::kDevice, flight.side, request, kIsWrite};
    return failure_.attempt(what, call);
  }

  const DeviceCallbacks<Request>* callbacks_;
  std::size_t max_in_flight_;
  FirstFailure& failure_;
  std::int64_t& lent_;
  Vector<Flight> in_flight_;  // by ticket
  std::uint64_t started_count_ = 0;
  std::uint64_t waited_count_ = 0;
};

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
