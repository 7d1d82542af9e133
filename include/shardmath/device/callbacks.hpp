// SPDX-License-Identifier: Apache-2.0
// What a backend supplies so that a plan can reach shards that are not in host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "shardmath/detail/base/null_callable.hpp"
#include "shardmath/detail/base/shared.hpp"
#include "shardmath/layout/placement.hpp"
#include "shardmath/options/executor.hpp"
#include "shardmath/values/bytes.hpp"
#include "shardmath/values/function_ref.hpp"
#include "shardmath/values/result.hpp"

SHARDMATH_NAMESPACE_BEGIN

// Which bytes of which shard's buffer one copy moves. Never none, except in a last write.
struct DeviceRequest {
  std::size_t shard = 0;  // its position in Layout::shards()
  std::int64_t byte_offset = 0;
  std::int64_t device = 0;
  Placement placement;
  // Below DeviceOptions::max_in_flight, and shared with no other request of an asynchronous
  // backend that is in flight in the same direction: an index into the backend's events.
  std::size_t ticket = 0;

  // One row, unless the backend asked for RequestKind::kPitched. No pitch is below row_bytes.
  std::int64_t rows = 1;
  std::int64_t row_bytes = 0;
  std::int64_t shard_pitch_bytes = 0;
  std::int64_t host_pitch_bytes = 0;

  std::size_t tensor = 0;  // in a BatchPlan
  // Where DeviceOptions gives places, the buffer's file. byte_offset then counts from its start.
  std::int64_t file = 0;
};

// In both, the host memory reaches from the start of the first row to the end of the last.
struct ReadRequest : DeviceRequest {
  Bytes destination;
};
struct WriteRequest : DeviceRequest {
  ConstBytes source;
  bool is_last = false;  // see DeviceOptions::mark_last_writes
};

namespace detail {
struct CallbacksAccess;
}  // namespace detail

// A backend's callbacks for one direction. It borrows those that are variables, and keeps those
// that are temporaries. Use it as DeviceReader or DeviceWriter.
template <class Request>
class DeviceCallbacks {
  template <class Callable>
  using IfCallback =
      std::enable_if_t<std::is_invocable_r_v<Result<void>, Callable&, const Request&>>;

 public:
  // Blocking: `copy` returns when the bytes have arrived.
  template <class Copy, class = IfCallback<Copy>>
  DeviceCallbacks(Copy&& copy)  // NOLINT(bugprone-forwarding-reference-overload): not invocable
      : start_(std::in_place, std::forward<Copy>(copy)) {}

  // Asynchronous: copies may finish in any order. Each request whose `start` succeeded is given to
  // `wait` once, oldest first, which returns when that copy has ended, well or badly.
  template <class Start, class Wait, class = IfCallback<Start>, class = IfCallback<Wait>>
  DeviceCallbacks(Start&& start, Wait&& wait)
      : start_(std::in_place, std::forward<Start>(start)),
        wait_(Callback(std::in_place, std::forward<Wait>(wait))) {}

  // These three let one backend wrap another.
  bool is_asynchronous() const { return wait_.has_value(); }
  Result<void> start(const Request& request) const { return start_.call(request); }
  Result<void> wait(const Request& request) const {
    return wait_ ? wait_->call(request) : Result<void>();
  }

 private:
  friend struct detail::CallbacksAccess;

  // A callable that is borrowed if it was given as a variable, and kept if it was a temporary.
  struct Callback {
    template <class Callable>
    Callback(std::in_place_t /*unused*/, Callable&& callable)
        : is_null(detail::is_null_callable(callable)),
          call(keep(std::forward<Callable>(callable))) {}

    template <class Callable>
    Callable& keep(Callable&& callable) {
      if constexpr (std::is_lvalue_reference_v<Callable>) {
        return callable;
      } else {
        auto made = detail::Shared<Callable>::make(std::forward<Callable>(callable));
        kept = made;
        return *made;
      }
    }

    bool is_null;
    detail::Kept<const void> kept;
    FunctionRef<Result<void>(const Request&)> call;
  };

  Callback start_;
  std::optional<Callback> wait_;
};

using DeviceReader = DeviceCallbacks<ReadRequest>;
using DeviceWriter = DeviceCallbacks<WriteRequest>;

// What one call of a backend can copy.
enum class RequestKind {
  kByteRange,    // any one range of a buffer
  kPitched,      // also evenly spaced rows, as cudaMemcpy2D does
  kWholeBuffer,  // only all of a buffer
};

// "byte_range", "pitched" or "whole_buffer".
const char* to_string(RequestKind kind);

// Where one side of a run lies, and how it is reached.
enum class Reach { kMemory, kBlocking, kAsynchronous };

// "memory", "blocking" or "asynchronous".
const char* to_string(Reach reach);

// Where a buffer starts, in a file that it may share with others.
struct FilePlace {
  std::int64_t file = 0;  // a number of the caller's, such as a file descriptor
  std::int64_t offset_bytes = 0;
};

// In bytes of the target's elements, with the padding that is written through callbacks and the
// replicas that are checked through them.
struct Progress {
  std::int64_t done_bytes = 0;
  std::int64_t total_bytes = 0;
};

// With an executor, blocking callbacks are called from several of its threads at once.
// Asynchronous ones are only ever called from the thread that called run().
struct DeviceOptions : RunOptions {
  // What one call of the reader, and one of the writer, can copy.
  RequestKind reads = RequestKind::kByteRange;
  RequestKind writes = RequestKind::kByteRange;

  // Staging must hold one element, one outermost tile or page of a target on a device, or with
  // kWholeBuffer a whole buffer. Packed tiles that end inside a byte go together until they fill
  // it. If it is too small, the error gives the size of the first step that does not fit, or of the
  // largest whole buffer.
  std::int64_t max_staging_bytes = std::int64_t{16} << 20;
  // Memory of the caller's, pinned perhaps, to stage in instead. Its size is then the cap. It
  // serves one run at a time.
  Bytes staging;
  // A power of two that divides the host address of every request. It is at most 2^24. Runs that
  // are not aligned are staged.
  std::int64_t alignment_bytes = 1;
  // Never hands the backend the host buffer itself, so that it sees only staging.
  bool stage_everything = false;

  // The size at which a request repays its fixed cost. Staged requests aim for it. 0 means 128 KiB
  // for a blocking backend, and 256 KiB for an asynchronous one.
  //
  // A run that is contiguous on both sides goes straight to or from the host buffer if it is this
  // long, or is all that its shard moves. Such a request has at most 64 MiB, unless it must be a
  // whole buffer. Pitched rows of 1 KiB or more skip staging too.
  std::int64_t request_bytes = 0;
  // Two ranges this close may be read as one. At 0, no byte is read that the plan does not need. Up
  // to the default, a gap of over 4 KiB is crossed only while a read is at least half data. With
  // kPitched, no gap of over 256 bytes is crossed.
  std::int64_t max_gap_bytes = std::int64_t{64} << 10;
  // For an asynchronous backend, in each direction.
  std::size_t max_in_flight = 64;

  // A blocking read of the shards being written. With it, a write that would have to include
  // bytes or bits that are not the plan's reads them first, and puts them back unchanged.
  std::function<Result<void>(const ReadRequest&)> read_back;
  // Called as the work advances, never from two threads at once. Returning false cancels the run.
  std::function<bool(const Progress&)> progress;

  // Once all else is written, each target that is the plan's to write gets one more write, of no
  // bytes and with is_last set. So do empty ones, which otherwise get none. When you write several
  // windows, set it only for the last.
  bool mark_last_writes = false;

  // None, or one for each buffer of that side. With targets in memory and no executor, the sources
  // are then read in the order of their files and offsets. Reads step back only within a source
  // that has tiles, pages or unusual strides, or of which several boxes lie side by side. Targets
  // that overlap in a file are refused.
  std::vector<FilePlace> source_places = {};
  std::vector<FilePlace> target_places = {};
  // A power of two that divides the byte_offset and the size of every read of a source, as direct
  // I/O needs. So a read may reach past either end of its buffer, and past the end of the file. It
  // goes only with RequestKind::kByteRange.
  std::int64_t read_block_bytes = 1;
};

SHARDMATH_NAMESPACE_END
