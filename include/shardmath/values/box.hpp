// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "shardmath/values/dims.hpp"

SHARDMATH_NAMESPACE_BEGIN

// The elements with offset[d] <= index[d] < offset[d] + extent[d] in every dim d, borrowed.
struct BoxView {
  DimsView offset;
  DimsView extent;

  SHARDMATH_HOST_DEVICE constexpr std::size_t rank() const { return extent.size(); }
  SHARDMATH_HOST_DEVICE constexpr std::int64_t end(std::size_t dim) const {
    return offset[dim] + extent[dim];
  }
  SHARDMATH_HOST_DEVICE constexpr bool empty() const {
    for (const std::int64_t length : extent) {
      if (length == 0) return true;
    }
    return false;
  }
};

// A box held by value.
template <std::size_t Capacity>
struct BasicBox {
 private:
  template <class A, class B>
  static constexpr bool kAreOtherIntegers =
      detail::kIsIntegerRange<A>&& detail::kIsIntegerRange<B> &&
      !(std::is_convertible_v<const A&, DimsView> && std::is_convertible_v<const B&, DimsView>);

 public:
  BasicDims<Capacity> offset;
  BasicDims<Capacity> extent;

  constexpr BasicBox() = default;
  SHARDMATH_HOST_DEVICE constexpr BasicBox(DimsView box_offset, DimsView box_extent)
      : offset(box_offset), extent(box_extent) {}
  // From two ranges of any integer types.
  template <class Offset, class Extent, class = std::enable_if_t<kAreOtherIntegers<Offset, Extent>>>
  constexpr BasicBox(const Offset& box_offset, const Extent& box_extent)
      : offset(box_offset), extent(box_extent) {}
  SHARDMATH_HOST_DEVICE constexpr BasicBox(BoxView view) : BasicBox(view.offset, view.extent) {}
  SHARDMATH_HOST_DEVICE constexpr operator BoxView() const { return {offset, extent}; }

  SHARDMATH_HOST_DEVICE constexpr std::size_t rank() const { return extent.size(); }
  SHARDMATH_HOST_DEVICE constexpr std::int64_t end(std::size_t dim) const {
    return offset[dim] + extent[dim];
  }
  SHARDMATH_HOST_DEVICE constexpr bool empty() const { return BoxView{offset, extent}.empty(); }
};

using Box = BasicBox<kMaxRank>;

SHARDMATH_HOST_DEVICE constexpr bool operator==(BoxView a, BoxView b) {
  return a.offset == b.offset && a.extent == b.extent;
}
SHARDMATH_HOST_DEVICE constexpr bool operator!=(BoxView a, BoxView b) { return !(a == b); }

// Whether two boxes of one rank share an element. An empty box overlaps nothing.
SHARDMATH_HOST_DEVICE constexpr bool overlaps(BoxView a, BoxView b) {
  for (std::size_t dim = 0; dim < a.rank(); ++dim) {
    if (detail::larger(a.offset[dim], b.offset[dim]) >= detail::smaller(a.end(dim), b.end(dim))) {
      return false;
    }
  }
  return true;
}

// The elements that two boxes of one rank share; empty if there are none.
SHARDMATH_HOST_DEVICE constexpr Box intersect(BoxView a, BoxView b) {
  Box shared;
  for (std::size_t dim = 0; dim < a.rank(); ++dim) {
    const std::int64_t begin = detail::larger(a.offset[dim], b.offset[dim]);
    const std::int64_t end = detail::smaller(a.end(dim), b.end(dim));
    shared.offset.push_back(begin);
    shared.extent.push_back(detail::larger(begin, end) - begin);
  }
  return shared;
}

SHARDMATH_NAMESPACE_END
