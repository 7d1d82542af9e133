// SPDX-License-Identifier: Apache-2.0
// The calls that a step makes, kept as nests until they are made.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/device/setup.hpp"
#include "shardmath/detail/lowering/nest.hpp"
#include "shardmath/detail/support/sort.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

inline constexpr std::size_t kStaging = SIZE_MAX;

// How runs of one buffer become requests: each is cut off at the limit, and rounded outwards.
struct Route {
  std::size_t buffer;             // on the device, in its tensor
  std::size_t memory = kStaging;  // or the buffer in memory that they go straight to or from
  FilePlace place = {};
  std::int64_t per_byte = 1;
  std::int64_t limit = kMaxBytes;  // in units
  std::int64_t block_bytes = 1;
  bool is_pitched = false;
};

// In bytes.
struct Call {
  const Route& route;
  std::int64_t memory_offset;
  std::int64_t device_offset;  // in the file, if there is one
  std::int64_t row_bytes;
  Loop rows;  // from memory to the device
};

// Whether a nest's first loop can be the rows of a pitched request.
inline bool can_pitch(const Nest& runs, std::int64_t per_byte) {
  if (runs.loops.empty()) return false;
  const Loop& rows = runs.loops[0];
  return smaller(rows.source_stride, rows.target_stride) >= runs.run_elements &&
         (rows.source_stride | rows.target_stride) % per_byte == 0;
}

class RequestList {
 public:
  std::size_t size() const { return entries_.size(); }
  void clear() {
    entries_.clear();
    loops_.clear();
  }

  // `runs` go from memory to the device, in units.
  void add(const Route& route, const Nest& runs) {
    entries_.push_back({route, runs.source_offset, runs.target_offset, runs.run_elements,
                        loops_.size(), runs.loops.size()});
    loops_.append(runs.loops);
  }

  // Makes the entries from `first` on single runs, in the order of their offsets.
  void sort_from(std::size_t first) {
    Vector<Entry> singles;
    for (const Entry& entry : Span<Entry>(entries_).subspan(first, size() - first)) {
      for_each_run(nest_of(entry), [&](std::int64_t memory_offset, std::int64_t device_offset) {
        singles.push_back({entry.route, memory_offset, device_offset, entry.size, 0, 0});
      });
    }
    sort_by(singles.data(), singles.size(),
            [](const Entry& a, const Entry& b) { return a.device_offset < b.device_offset; });
    entries_.resize(first);
    entries_.append(singles);
  }

  SHARDMATH_DETAIL_NOINLINE void for_each_call(std::size_t first, std::size_t end,
                                               FunctionRef<void(const Call&)> visit) const {
    for (const Entry& entry : Span<Entry>(entries_).subspan(first, end - first)) {
      const Route& route = entry.route;
      const std::int64_t per_byte = route.per_byte;
      const Nest runs = nest_of(entry);
      const Nest last = runs.run_at(runs.run_count() - 1);
      const bool is_pitched = route.is_pitched && can_pitch(runs, per_byte) &&
                              runs.target_offset >= 0 &&
                              last.target_offset + entry.size <= route.limit;
      const std::int64_t file_offset = route.place.offset_bytes;
      for_each_run(is_pitched ? runs.without_inner_loop() : runs, [&](std::int64_t memory,
                                                                      std::int64_t device) {
        const std::int64_t begin = larger<std::int64_t>(device, 0);
        const std::int64_t stop = smaller(device + entry.size, route.limit);
        if (stop <= begin) return;
        const std::int64_t low = (file_offset + begin / per_byte) & -route.block_bytes;
        const std::int64_t size =
            round_up(file_offset + ceil_div(stop, per_byte), route.block_bytes) - low;
        const Loop rows = is_pitched
                              ? Loop{runs.loops[0].count, runs.loops[0].source_stride / per_byte,
                                     runs.loops[0].target_stride / per_byte}
                              : Loop{1, size, size};
        visit({route, (memory - device) / per_byte + low - file_offset, low, size, rows});
      });
    }
  }

 private:
  struct Entry {
    Route route;
    std::int64_t memory_offset;
    std::int64_t device_offset;
    std::int64_t size;
    std::size_t first_loop;
    std::size_t loop_count;
  };

  Nest nest_of(const Entry& entry) const {
    return {entry.memory_offset,
            entry.device_offset,
            entry.size,
            {loops_.data() + entry.first_loop, entry.loop_count}};
  }

  Vector<Entry> entries_;
  Vector<Loop> loops_;
};

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
