// SPDX-License-Identifier: Apache-2.0
// A region is the part of a device's buffer that holds a box, as it lies in staging. It has the
// buffer's digits with the long gaps squeezed out, so to the lowering it is one more buffer.
//
//   device    ..aaaa....bbbb....cccc..       a box of three rows
//   staging   aaaabbbbcccc                   three runs; or, if the gaps are short, one:
//             aaaa....bbbb....cccc
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/device/setup.hpp"
#include "shardmath/detail/lowering/footprint.hpp"
#include "shardmath/detail/lowering/lower.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

struct RegionRules {
  // A gap is crossed if it is no longer than the second, or no longer than the first while the run
  // stays at least half data.
  std::int64_t max_gap_bytes = 0;
  std::int64_t free_gap_bytes = 0;
  std::int64_t alignment_bytes = 1;  // of each request in staging
  std::int64_t block_bytes = 1;      // requests are rounded outwards to this
  bool has_spare = false;            // whether it includes the spare dim's padding
  bool is_whole_buffer = false;
};

// Visits disjoint boxes that make up `box`, each of which is a range of one digit in every dim,
// with all of the digits below. The region of such a box holds nothing else.
inline void for_each_exact_box(const Addressing& buffer, Box box, FunctionRef<void(BoxView)> visit,
                               std::size_t dim = 0) {
  if (dim == box.rank()) return visit(box);
  const Span<Digit> digits = buffer.digits_of(dim);
  for (const std::int64_t end = box.end(dim); box.offset[dim] < end;
       box.offset[dim] = box.end(dim)) {
    const std::int64_t first = box.offset[dim];
    std::int64_t place = 1;
    const Digit* digit = digits.begin();
    for (; digit != &digits.back() && first % (place * digit->count) == 0 &&
           place * digit->count <= end - first;
         ++digit) {
      place *= digit->count;
    }
    box.extent[dim] =
        place * smaller((end - first) / place, digit->count - first / place % digit->count);
    for_each_exact_box(buffer, box, visit, dim + 1);
  }
}

class Region {
 public:
  // `density` is the part of the box that is needed.
  SHARDMATH_DETAIL_NOINLINE Region(const Addressing& buffer, BoxView box, const RegionRules& rules,
                                   double density = 1)
      : buffer_(buffer),
        per_byte_(units_per_byte(buffer.slot)),
        block_(rules.block_bytes * per_byte_) {
    if (rules.is_whole_buffer) {
      is_whole_ = true;
      run_ = size_ = buffer.size_bytes * per_byte_;
      return;
    }
    device_offset_ = buffer.origin;
    for (std::size_t dim = 0; dim < buffer.rank; ++dim)
      add_axes(dim, box.offset[dim], box.extent[dim]);
    add_axes(buffer.rank, 0, rules.has_spare ? buffer.capacity(buffer.rank) : 1);
    merge_axes(rules, density);
  }

  // In staging, wherever the buffer starts in its file.
  std::int64_t size_bytes() const { return ceil_div(size_, per_byte_); }

  // Puts the region at `base_bytes`, and returns its runs: from staging to the device, in units.
  // They keep their place within a block, and their loops are valid while `loops` is.
  SHARDMATH_DETAIL_NOINLINE Nest place(std::int64_t base_bytes, std::int64_t file_offset_bytes,
                                       Addressing& staged, Vector<Loop>& loops) const {
    staged = buffer_;
    loops.clear();
    // One run may start before a flat range does. What lies there is neither staged nor requested.
    SHARDMATH_DETAIL_DEBUG_ASSERT(device_offset_ >= 0 || is_one_run());
    const std::int64_t phase = (device_offset_ + file_offset_bytes * per_byte_) & (block_ - 1);
    const std::int64_t start =
        base_bytes * per_byte_ + (device_offset_ < 0 ? device_offset_ : phase);
    staged.origin = is_whole_ ? buffer_.origin + start : start;
    if (is_whole_) return {start, 0, run_, {}};
    for (std::size_t i = 0; i < staged.digit_starts[staged.rank + 1]; ++i)
      staged.digits[i].stride = 0;
    for (std::size_t i = 0; i < axis_count_; ++i) {
      const Axis& axis = axes_[i];
      const std::int64_t stride = buffer_.digits[axis.digit].stride;
      const std::int64_t step = i < merged_count_ ? magnitude(stride) : axis.staged_step;
      const std::int64_t staged_stride = staged.digits[axis.digit].stride =
          stride < 0 ? -step : step;
      const std::int64_t lowest = stride < 0 ? axis.first + axis.count - 1 : axis.first;
      staged.origin = advanced(staged.origin, -lowest, staged_stride);
      if (i >= merged_count_) loops.push_back({axis.count, step, magnitude(stride)});
    }
    return {start, device_offset_, run_, loops};
  }

  // Whether each run starts on a byte, and ends on one or else at `last_end`.
  bool is_whole_bytes(std::int64_t last_end) const {
    std::int64_t bits = device_offset_;
    for (std::size_t i = merged_count_; i < axis_count_; ++i) bits |= step_of(axes_[i]);
    if (merged_count_ < axis_count_ || device_offset_ + run_ != last_end) bits |= run_;
    return bits % per_byte_ == 0;
  }

  bool is_one_run() const { return merged_count_ == axis_count_; }
  std::int64_t run_bytes() const { return run_ / per_byte_; }

 private:
  // The values that one digit takes in the region, if more than one.
  struct Axis {
    std::int64_t first;
    std::int64_t count;
    std::int64_t staged_step;
    std::size_t digit;
  };

  std::int64_t step_of(const Axis& axis) const {
    return magnitude(buffer_.digits[axis.digit].stride);
  }

  // The highest digit that changes keeps its range, and those below it take all their values.
  void add_axes(std::size_t dim, std::int64_t first, std::int64_t count) {
    const Span<Digit> digits = buffer_.digits_of(dim);
    std::int64_t last = first + count - 1;
    for (const Digit& digit : digits) {
      const bool is_top = &digit == &digits.back();
      const bool is_within = is_top || first / digit.count == last / digit.count;
      Axis axis{0, digit.count, 0, to_size(&digit - buffer_.digits)};
      if (is_within) axis = {is_top ? first : first % digit.count, last - first + 1, 0, axis.digit};
      device_offset_ +=
          (digit.stride < 0 ? axis.first + axis.count - 1 : axis.first) * digit.stride;
      if (axis.count > 1 && digit.stride != 0) {
        std::size_t place = axis_count_++;
        for (; place > 0 && step_of(axes_[place - 1]) > step_of(axis); --place) {
          axes_[place] = axes_[place - 1];
        }
        axes_[place] = axis;
      }
      first /= digit.count;
      last /= digit.count;
    }
  }

  void merge_axes(const RegionRules& rules, double density) {
    const std::int64_t alignment = larger(rules.alignment_bytes * per_byte_, block_);
    std::int64_t phases = 0;
    run_ = buffer_.slot.size();
    double needed = static_cast<double>(run_) * density;
    for (; merged_count_ < axis_count_; ++merged_count_) {
      const Axis& axis = axes_[merged_count_];
      const std::int64_t gap = step_of(axis) - run_;
      const std::int64_t merged = run_ + (axis.count - 1) * step_of(axis);
      needed *= static_cast<double>(axis.count);
      const bool is_cheap =
          gap <= rules.free_gap_bytes * per_byte_ ||
          (gap <= rules.max_gap_bytes * per_byte_ && static_cast<double>(merged) <= 2 * needed);
      phases = 0;
      for (std::size_t i = merged_count_; i < axis_count_; ++i)
        phases |= step_of(axes_[i]) % block_;
      // Runs that start at different places in their blocks cannot all be aligned beyond a block.
      const bool must_merge =
          (rules.block_bytes > 1 && gap < block_) || (phases != 0 && alignment > block_);
      if (!is_cheap && !must_merge) break;
      run_ = merged;
      phases = 0;
    }
    // Room for the blocks that the two ends of a run lie in, wherever it starts.
    const bool is_aligned = rules.block_bytes == 1 && (device_offset_ % block_ | phases) == 0;
    const std::int64_t huge = kHugeBytes * per_byte_;
    size_ = round_up(smaller(run_, huge) + (is_aligned ? 0 : block_ - 1), block_);
    for (std::size_t i = merged_count_; i < axis_count_; ++i) {
      Axis& axis = axes_[i];
      axis.staged_step = round_up(size_, alignment) + step_of(axis) % block_;
      const std::int64_t size =
          checked_add(checked_multiply(axis.count - 1, axis.staged_step), size_);
      size_ = size == kOverflow ? huge : smaller(round_up(size, block_), huge);
    }
  }

  const Addressing& buffer_;
  std::int64_t per_byte_;
  std::int64_t block_;  // in units
  bool is_whole_ = false;
  std::int64_t device_offset_ = 0;  // of its lowest element
  std::int64_t run_ = 0;
  std::int64_t size_ = 0;
  std::size_t axis_count_ = 0;
  std::size_t merged_count_ = 0;  // the first axes, which lie within a run
  Axis axes_[kMaxDigits];         // from the shortest stride up
};

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
