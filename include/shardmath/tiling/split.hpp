// SPDX-License-Identifier: Apache-2.0
// The rules that cut one dim into parts. Each offers the same five functions:
//
//   size()           the length of the dim
//   part_count()
//   part(i)          for 0 <= i < part_count(); an empty part keeps its slot
//   padded_extent()  the longest part's extent: what a system that pads allocates for each
//   locate(index)    for 0 <= index < size()
//
// Nothing here is checked: sizes are in [0, 2^62] and counts are positive.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "shardmath/values/dims.hpp"

SHARDMATH_NAMESPACE_BEGIN

// The indices offset <= i < offset + extent.
struct Interval {
  std::int64_t offset = 0;
  std::int64_t extent = 0;

  SHARDMATH_HOST_DEVICE friend constexpr bool operator==(Interval a, Interval b) {
    return a.offset == b.offset && a.extent == b.extent;
  }
  SHARDMATH_HOST_DEVICE friend constexpr bool operator!=(Interval a, Interval b) {
    return !(a == b);
  }
};

struct PartLocation {
  std::int64_t part = 0;
  std::int64_t local_index = 0;
};

// XLA and TorchRec: parts of ceil(size / count) until the dim runs out. 10 over 4 is 3,3,3,1, and
// 5 over 4 is 2,2,1,0. Empty parts lie at offset `size`.
class CeilSplit {
 public:
  constexpr CeilSplit() = default;
  SHARDMATH_HOST_DEVICE constexpr CeilSplit(std::int64_t size, std::int64_t part_count)
      : size_(size), part_count_(part_count), block_(detail::ceil_div(size, part_count)) {}

  SHARDMATH_HOST_DEVICE constexpr std::int64_t size() const { return size_; }
  SHARDMATH_HOST_DEVICE constexpr std::int64_t part_count() const { return part_count_; }
  SHARDMATH_HOST_DEVICE constexpr std::int64_t padded_extent() const { return block_; }
  SHARDMATH_HOST_DEVICE constexpr Interval part(std::int64_t i) const {
    const std::int64_t offset = detail::smaller(i * block_, size_);
    return {offset, detail::smaller(block_, size_ - offset)};
  }
  SHARDMATH_HOST_DEVICE constexpr PartLocation locate(std::int64_t index) const {
    return {index / block_, index % block_};
  }

 private:
  std::int64_t size_ = 0;
  std::int64_t part_count_ = 1;
  std::int64_t block_ = 0;
};

// NumPy's array_split: the first size % count parts are one longer. 10 over 4 is 3,3,2,2.
class BalancedSplit {
 public:
  constexpr BalancedSplit() = default;
  SHARDMATH_HOST_DEVICE constexpr BalancedSplit(std::int64_t size, std::int64_t part_count)
      : part_count_(part_count), short_extent_(size / part_count), long_count_(size % part_count) {}

  SHARDMATH_HOST_DEVICE constexpr std::int64_t size() const {
    return part_count_ * short_extent_ + long_count_;
  }
  SHARDMATH_HOST_DEVICE constexpr std::int64_t part_count() const { return part_count_; }
  SHARDMATH_HOST_DEVICE constexpr std::int64_t padded_extent() const { return part(0).extent; }
  SHARDMATH_HOST_DEVICE constexpr Interval part(std::int64_t i) const {
    return {i * short_extent_ + detail::smaller(i, long_count_),
            short_extent_ + (i < long_count_ ? 1 : 0)};
  }
  SHARDMATH_HOST_DEVICE constexpr PartLocation locate(std::int64_t index) const {
    const std::int64_t long_extent = short_extent_ + 1;
    const std::int64_t past_long = index - long_count_ * long_extent;
    if (past_long < 0) return {index / long_extent, index % long_extent};
    return {long_count_ + past_long / short_extent_, past_long % short_extent_};
  }

 private:
  std::int64_t part_count_ = 1;
  std::int64_t short_extent_ = 0;
  std::int64_t long_count_ = 0;
};

// DTensor: each level cuts what the one before left, by the ceil rule. 10 over {2, 2} is 3,2,3,2.
// Parts are numbered row-major over the levels; an empty one lies where its neighbours meet.
class NestedCeilSplit {
 public:
  constexpr NestedCeilSplit() = default;
  SHARDMATH_HOST_DEVICE constexpr NestedCeilSplit(std::int64_t size, DimsView parts_per_level)
      : size_(size), parts_per_level_(parts_per_level) {
    SHARDMATH_ASSERT(parts_per_level.size() <= kMaxRank);
  }

  SHARDMATH_HOST_DEVICE constexpr std::int64_t size() const { return size_; }
  SHARDMATH_HOST_DEVICE constexpr std::int64_t part_count() const {
    return element_count(parts_per_level_);
  }
  SHARDMATH_HOST_DEVICE constexpr std::int64_t padded_extent() const { return part(0).extent; }
  SHARDMATH_HOST_DEVICE constexpr Interval part(std::int64_t i) const {
    Interval held{0, size_};
    std::int64_t parts_below = part_count();
    for (const std::int64_t parts : parts_per_level_) {
      parts_below /= parts;
      const Interval inner = CeilSplit(held.extent, parts).part(i / parts_below % parts);
      held = {held.offset + inner.offset, inner.extent};
    }
    return held;
  }
  SHARDMATH_HOST_DEVICE constexpr PartLocation locate(std::int64_t index) const {
    PartLocation location{0, index};
    std::int64_t extent = size_;
    for (const std::int64_t parts : parts_per_level_) {
      const CeilSplit level(extent, parts);
      const PartLocation inner = level.locate(location.local_index);
      location = {location.part * parts + inner.part, inner.local_index};
      extent = level.part(inner.part).extent;
    }
    return location;
  }

 private:
  std::int64_t size_ = 0;
  Dims parts_per_level_;
};

// Parts of given extents, zero allowed. It borrows the list, and each call walks it.
class ExplicitSplit {
 public:
  constexpr ExplicitSplit() = default;
  SHARDMATH_HOST_DEVICE constexpr explicit ExplicitSplit(Span<std::int64_t> extents)
      : extents_(extents) {}
  // A braced list would be gone by the next statement.
  ExplicitSplit(std::initializer_list<std::int64_t>) = delete;

  SHARDMATH_HOST_DEVICE constexpr std::int64_t size() const { return offset_of(extents_.size()); }
  SHARDMATH_HOST_DEVICE constexpr std::int64_t part_count() const {
    return detail::to_int64(extents_.size());
  }
  SHARDMATH_HOST_DEVICE constexpr std::int64_t padded_extent() const {
    std::int64_t longest = 0;
    for (const std::int64_t extent : extents_) longest = detail::larger(longest, extent);
    return longest;
  }
  SHARDMATH_HOST_DEVICE constexpr Interval part(std::int64_t i) const {
    return {offset_of(detail::to_size(i)), extents_[detail::to_size(i)]};
  }
  SHARDMATH_HOST_DEVICE constexpr PartLocation locate(std::int64_t index) const {
    std::size_t i = 0;
    for (; index >= extents_[i]; ++i) index -= extents_[i];
    return {detail::to_int64(i), index};
  }

 private:
  SHARDMATH_HOST_DEVICE constexpr std::int64_t offset_of(std::size_t part_index) const {
    std::int64_t offset = 0;
    for (std::size_t i = 0; i < part_index; ++i) offset += extents_[i];
    return offset;
  }

  Span<std::int64_t> extents_;
};

SHARDMATH_NAMESPACE_END
