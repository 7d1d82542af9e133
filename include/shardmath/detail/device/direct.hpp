// SPDX-License-Identifier: Apache-2.0
// Copies that go straight between a device and a buffer in memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/device/work.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

// Large enough for memcpy to bypass the cache, and small enough for progress to be seen.
inline constexpr std::int64_t kMaxDirectRequestBytes = std::int64_t{64} << 20;
inline constexpr std::int64_t kMinDirectPitchedRowBytes = 1024;

// A move from memory to a device, whichever way the bytes go, as a series of requests.
class DirectCopy {
 public:
  DirectCopy(const Work& work, const Nest& runs)
      : setup_(work.setup),
        kind_(work.targets_lead ? setup_.options.writes : setup_.options.reads),
        runs_(runs),
        is_pitched_(kind_ == RequestKind::kPitched && can_pitch(runs, 1) &&
                    runs.run_elements <= kMaxDirectRequestBytes &&
                    runs.run_elements >=
                        smaller(kMinDirectPitchedRowBytes, setup_.request_bytes())) {}

  // Whether the backend can make its requests, and they are not too many. One request is not too
  // many for all that a buffer moves, however little that is.
  bool is_worthwhile(std::int64_t buffer_bytes, bool is_alone_in_buffer) const {
    std::uint64_t bits = setup_.address_bits | static_cast<std::uint64_t>(runs_.source_offset);
    for (const Loop& loop : runs_.loops) bits |= static_cast<std::uint64_t>(loop.source_stride);
    if (bits % static_cast<std::uint64_t>(setup_.options.alignment_bytes) != 0) return false;
    if (kind_ == RequestKind::kWholeBuffer) {
      return runs_.run_elements == buffer_bytes && runs_.loops.empty();
    }
    return runs_.run_elements * (is_pitched_ ? runs_.loops[0].count : 1) >=
               setup_.request_bytes() ||
           (is_alone_in_buffer && outer().loops.empty());
  }

  bool is_in_blocks(std::int64_t block_bytes) const {
    std::int64_t bits = runs_.target_offset | runs_.run_elements;
    for (const Loop& loop : runs_.loops) bits |= loop.target_stride;
    return bits % block_bytes == 0;
  }

  std::int64_t request_count() const { return piece_count() * outer().run_count(); }

  // Returns its bytes.
  std::int64_t add_request(std::int64_t number, Route route, RequestList& requests) const {
    Loop piece = cut_loop();
    const std::int64_t first = number % piece_count() * piece_length();
    piece.count = smaller(piece_length(), piece.count - first);
    Nest runs = outer().run_at(number / piece_count());
    runs.source_offset += first * piece.source_stride;
    runs.target_offset += first * piece.target_stride;
    if (is_pitched_) {
      runs.loops = {&piece, 1};
    } else {
      runs.run_elements = piece.count;
    }
    route.is_pitched = is_pitched_;
    requests.add(route, runs);
    return runs.run_elements * runs.run_count();
  }

 private:
  // A request takes a piece of the rows if it is pitched, and otherwise of one run's bytes.
  Loop cut_loop() const { return is_pitched_ ? runs_.loops[0] : Loop{runs_.run_elements, 1, 1}; }
  std::int64_t piece_length() const {
    if (kind_ == RequestKind::kWholeBuffer) return runs_.run_elements;
    return kMaxDirectRequestBytes / (is_pitched_ ? runs_.run_elements : 1);
  }
  std::int64_t piece_count() const { return ceil_div(cut_loop().count, piece_length()); }
  Nest outer() const { return is_pitched_ ? runs_.without_inner_loop() : runs_; }

  const Setup& setup_;
  RequestKind kind_;
  Nest runs_;
  bool is_pitched_;
};

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
