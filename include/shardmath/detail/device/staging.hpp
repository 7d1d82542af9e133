// SPDX-License-Identifier: Apache-2.0
// Lays regions out in staging. That gives the requests, and the same copies with staging in place
// of the devices' buffers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/device/regions.hpp"
#include "shardmath/detail/device/requests.hpp"
#include "shardmath/detail/device/setup.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

// One side of some copies. It borrows the list.
class StagedSide {
 public:
  // The regions lie from `first_byte` of the staging on, and each request on `alignment_bytes`.
  SHARDMATH_DETAIL_NOINLINE StagedSide(const CopyList& list, Access side, const RegionRules& rules,
                                       RegionFinder::DescribeBuffer describe,
                                       std::int64_t alignment_bytes, std::int64_t first_byte)
      : list_(list),
        side_(side),
        found_(RegionFinder::find(list, side, rules, describe)),
        end_byte_(found_.has_given_up ? kHugeBytes : first_byte) {
    places_.reserve(found_.regions.size());
    alignment_bytes = larger(alignment_bytes, rules.block_bytes);
    for (const Region& region : found_.regions) {
      const std::int64_t block = rules.block_bytes;
      const std::int64_t file_offset = block > 1 ? describe(region.buffer).file_offset_bytes : 0;
      const int shift = region.per_byte > 1 ? 3 : 0;
      const std::int64_t low = (file_offset + (region.range.begin >> shift)) & -block;
      const std::int64_t high =
          aligned(file_offset + ((region.range.end + region.per_byte - 1) >> shift), block);
      Place place{0, low - file_offset, high - low, aligned(high - low, alignment_bytes)};
      const std::int64_t size_bytes = repeated_bytes(region, place.pitch_bytes);
      place.staging_offset = next_start(size_bytes, alignment_bytes, !rules.is_whole_buffer);
      end_byte_ = smaller(place.staging_offset + size_bytes, kHugeBytes);
      places_.push_back(place);
    }
  }

  // kHugeBytes if the search gave up.
  std::int64_t end_byte() const { return end_byte_; }

  bool is_half_data() const {
    std::int64_t data_bytes = 0;
    std::int64_t all_bytes = 0;
    for (const Region& region : found_.regions) {
      const auto add = [&](std::int64_t& total, std::int64_t size) {
        total = saturating_add(total, repeated_bytes(region, ceil_div(size, region.per_byte)));
      };
      add(data_bytes, region.data);
      add(all_bytes, region.range.size());
    }
    return all_bytes - data_bytes <= data_bytes;
  }

  // For a side of targets. Null if writing the regions changes no other bit.
  const Region* find_unowned() const {
    for (const Region& region : found_.regions) {
      if (!region.is_owned()) return &region;
    }
    return nullptr;
  }

  // Whether some region takes a request for each of its rows, which are short.
  bool has_short_rows() const {
    for (const Region& region : found_.regions) {
      if (region.loop_count > 0 && region.range.size() / region.per_byte < kFreeGapBytes)
        return true;
    }
    return false;
  }

  // Adds the requests, and returns the copies. In those, this side's only buffer is the staging.
  SHARDMATH_DETAIL_NOINLINE CopyList stage(RequestList& requests) const {
    SHARDMATH_DETAIL_DEBUG_ASSERT(end_byte_ < kHugeBytes);
    CopyList staged = list_.blank();
    staged.copies.reserve(list_.copies.size());
    staged.loops.reserve(list_.loops.size());
    for (const Copy& copy : list_.copies) {
      if (end_of(copy, side_).element_stride == 0) staged.add(copy, list_.nest_of(copy));
    }
    for (std::size_t i = 0; i < places_.size(); ++i) {
      const Region& region = found_.regions[i];
      const Place& place = places_[i];
      Loop loops[kMaxLoops];
      std::int64_t stride = place.pitch_bytes;
      for (std::size_t level = 0; level < region.loop_count; ++level) {
        const Axis& axis = found_.loops_of(region)[level];
        loops[level] = {axis.count, stride, axis.stride / region.per_byte};
        stride *= axis.count;
      }
      const Nest runs{
          place.staging_offset, place.device_offset, place.size_bytes, {loops, region.loop_count}};
      requests.add({region.buffer}, runs);
      for (std::size_t trace = region.first_trace; trace < region.end_trace; ++trace) {
        add_copy(found_.traces[trace], region, runs, staged);
      }
    }
    return staged;
  }

 private:
  // Of a region's first request.
  struct Place {
    std::int64_t staging_offset;
    std::int64_t device_offset;
    std::int64_t size_bytes;
    std::int64_t pitch_bytes;  // to the next in staging
  };

  // As round_up, with no division.
  static std::int64_t aligned(std::int64_t bytes, std::int64_t power_of_two) {
    return (bytes + power_of_two - 1) & -power_of_two;
  }

  std::int64_t repeated_bytes(const Region& region, std::int64_t bytes) const {
    for (const Axis& axis : found_.loops_of(region)) {
      bytes = saturating_multiply(bytes, axis.count, kHugeBytes);
    }
    return smaller(bytes, kHugeBytes);
  }

  // Large regions lie an odd number of lines apart, or they would all fall on the same cache sets.
  // Whole buffers do not, so that a cap that is just large enough will do.
  std::int64_t next_start(std::int64_t size_bytes, std::int64_t alignment_bytes,
                          bool may_stagger) const {
    const bool is_staggered =
        may_stagger && !places_.empty() && alignment_bytes <= kLineBytes && size_bytes >= 16 << 10;
    return aligned(end_byte_ + (is_staggered ? 9 * kLineBytes : 0),
                   larger(alignment_bytes, size_bytes >= 4 * kLineBytes ? kLineBytes : 1));
  }

  // The trace keeps its place within each request, and follows the requests' loops in staging.
  void add_copy(const Trace& trace, const Region& region, const Nest& requests,
                CopyList& staged) const {
    Copy copy = list_.copies[trace.copy];
    const bool is_target = side_ == Access::kWrite;
    CopyEnd& end = is_target ? copy.target : copy.source;
    end.buffer = 0;
    const std::int64_t per_byte = end.is_packed ? 8 : 1;
    const int to_own_units = region.per_byte > per_byte ? 3 : 0;
    const std::size_t inner_count = trace.axis_count - region.loop_count;
    [[maybe_unused]] std::int64_t last = trace.begin + trace.run;

    Loop loops[kMaxLoops];
    for (std::size_t i = 0; i < trace.axis_count; ++i) {
      const Axis& axis = found_.axes[trace.first_axis + i];
      const std::int64_t stride = i < inner_count
                                      ? axis.stride >> to_own_units
                                      : requests.loops[i - inner_count].source_stride * per_byte;
      loops[i] = is_target ? Loop{axis.count, axis.other_stride, stride}
                           : Loop{axis.count, stride, axis.other_stride};
      if (i < inner_count) last += (axis.count - 1) * axis.stride;
    }
    SHARDMATH_DETAIL_DEBUG_ASSERT(trace.begin >= requests.target_offset * region.per_byte);
    SHARDMATH_DETAIL_DEBUG_ASSERT(last <= (requests.target_offset + requests.run_elements) *
                                              region.per_byte);

    const std::int64_t offset = (trace.begin >> to_own_units) +
                                (requests.source_offset - requests.target_offset) * per_byte;
    const Nest nest{is_target ? trace.other_offset : offset,
                    is_target ? offset : trace.other_offset,
                    copy.run_elements,
                    {loops, trace.axis_count}};
    visit_fused(nest, copy.source.element_stride, copy.target.element_stride,
                [&](const Nest& fused) {
                  staged.add(copy, fused);
                  return true;
                });
  }

  const CopyList& list_;
  Access side_;
  Regions found_;
  Vector<Place> places_;  // by region
  std::int64_t end_byte_;
};

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
