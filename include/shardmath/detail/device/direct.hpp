// SPDX-License-Identifier: Apache-2.0
// Copies that go straight between a device and a buffer in memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/device/requests.hpp"
#include "shardmath/detail/device/setup.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

// Large enough for memcpy to bypass the cache, and small enough for progress to be seen.
inline constexpr std::int64_t kMaxDirectRequestBytes = std::int64_t{64} << 20;
inline constexpr std::int64_t kMinDirectPitchedRowBytes = 1024;

// A move of bytes as a series of requests. Its nest goes from memory to the device, whichever way
// the bytes go.
class DirectCopy {
 public:
  DirectCopy(const Setup& setup, const Nest& runs)
      : setup_(setup),
        kind_(setup.writes() ? setup.options.writes : setup.options.reads),
        runs_(runs),
        is_pitched_(kind_ == RequestKind::kPitched && can_pitch(runs) &&
                    runs.run_elements <= kMaxDirectRequestBytes &&
                    runs.run_elements >=
                        smaller(kMinDirectPitchedRowBytes, setup.request_bytes())) {}

  // Whether the backend can make its requests, and each is long enough to repay a call. A short one
  // will do if it is all that its buffer moves.
  bool is_worthwhile(std::int64_t buffer_bytes, bool is_alone_in_buffer) const {
    const bool is_long =
        runs_.run_elements * (is_pitched_ ? runs_.loops[0].count : 1) >= setup_.request_bytes() ||
        (is_alone_in_buffer && outer().loops.empty());
    const bool is_whole = runs_.run_elements == buffer_bytes && runs_.loops.empty();
    return (kind_ == RequestKind::kWholeBuffer ? is_whole : is_long) && is_aligned();
  }

  std::int64_t request_count() const { return piece_count() * outer().run_count(); }

  // Returns its bytes.
  std::int64_t add_request(std::int64_t number, RequestBuffers buffers,
                           RequestList& requests) const {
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
    requests.add(buffers, runs);
    return runs.run_elements * runs.run_count();
  }

 private:
  bool is_aligned() const {
    std::int64_t in_memory = setup_.address_bits | runs_.source_offset;
    std::int64_t on_device = setup_.file_offset_bits | runs_.target_offset | runs_.run_elements;
    for (const Loop& loop : runs_.loops) {
      in_memory |= loop.source_stride;
      on_device |= loop.target_stride;
    }
    return in_memory % setup_.options.alignment_bytes == 0 &&
           (setup_.writes() || on_device % setup_.options.read_block_bytes == 0);
  }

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
