// SPDX-License-Identifier: Apache-2.0
// The calls that a step makes, kept as nests until they are made.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "shardmath/detail/lowering/nest.hpp"
#include "shardmath/detail/support/sort.hpp"
#include "shardmath/detail/support/text.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

inline constexpr std::size_t kStaging = SIZE_MAX;

// The two buffers of a request, by their numbers in its tensor.
struct RequestBuffers {
  std::size_t device;
  std::size_t memory = kStaging;
};

// One call of a backend, in bytes. The rows' source stride is that in memory.
struct Call {
  RequestBuffers buffers;
  std::int64_t memory_offset;
  std::int64_t device_offset;  // negative if a read of whole blocks starts before its buffer
  std::int64_t row_bytes;
  Loop rows;
};

// Whether a nest's first loop can be the rows of a pitched request.
inline bool can_pitch(const Nest& runs) {
  return !runs.loops.empty() &&
         smaller(runs.loops[0].source_stride, runs.loops[0].target_stride) >= runs.run_elements;
}

// Each nest is in bytes. Its source is memory and its target the device, whichever way they go.
class RequestList {
 public:
  std::size_t size() const { return entries_.size(); }

  void reserve(std::size_t count) { entries_.reserve(count); }

  void add(RequestBuffers buffers, const Nest& runs) {
    entries_.push_back({buffers, runs.source_offset, runs.target_offset, runs.run_elements,
                        loops_.size(), runs.loops.size()});
    loops_.append(runs.loops);
  }

  // For the requests of one buffer. Nests that interleave there are taken apart into their runs.
  void put_in_device_order() {
    if (size() < 2) return;
    Vector<Entry> runs;
    for (const Entry& entry : entries_) {
      for_each_run(nest_of(entry), [&](std::int64_t memory_offset, std::int64_t device_offset) {
        runs.push_back({entry.buffers, memory_offset, device_offset, entry.size_bytes, 0, 0});
      });
    }
    sort_by(runs.data(), runs.size(),
            [](const Entry& a, const Entry& b) { return a.device_offset < b.device_offset; });
    entries_ = runs;
  }

  SHARDMATH_DETAIL_NOINLINE void for_each_call(bool may_pitch,
                                               FunctionRef<void(const Call&)> visit) const {
    for (const Entry& entry : entries_) {
      const Nest runs = nest_of(entry);
      const bool is_pitched = may_pitch && can_pitch(runs);
      const Loop rows = is_pitched ? runs.loops[0] : Loop{1, entry.size_bytes, entry.size_bytes};
      for_each_run(is_pitched ? runs.without_inner_loop() : runs,
                   [&](std::int64_t memory_offset, std::int64_t device_offset) {
                     visit({entry.buffers, memory_offset, device_offset, entry.size_bytes, rows});
                   });
    }
  }

  // A line for each nest, as in "8 of buffer 1 at 16, staged at 0, 2 x (8,32)".
  SHARDMATH_DETAIL_COLD std::string text() const {
    std::string lines;
    for (const Entry& entry : entries_) {
      lines += concat(
          entry.size_bytes, " of buffer ", entry.buffers.device, " at ", entry.device_offset,
          entry.buffers.memory == kStaging ? ", staged at " : ", direct at ", entry.memory_offset);
      for (const Loop& loop : nest_of(entry).loops) {
        lines += concat(", ", loop.count, " x (", loop.source_stride, ",", loop.target_stride, ")");
      }
      lines += '\n';
    }
    return lines;
  }

 private:
  struct Entry {
    RequestBuffers buffers;
    std::int64_t memory_offset;
    std::int64_t device_offset;
    std::int64_t size_bytes;
    std::size_t first_loop;
    std::size_t loop_count;
  };

  Nest nest_of(const Entry& entry) const {
    return {entry.memory_offset,
            entry.device_offset,
            entry.size_bytes,
            {loops_.data() + entry.first_loop, entry.loop_count}};
  }

  Vector<Entry> entries_;
  Vector<Loop> loops_;
};

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
