// SPDX-License-Identifier: Apache-2.0
// Arithmetic on indices and boxes that only the library needs.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/values/box.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

constexpr bool has_too_many_dims(DimsView dims) {
  return !dims.empty() && dims.back() == kTooManyDims;
}

// Steps `index` to the next one in row-major order. After the last, wraps and returns false.
template <std::size_t Capacity>
SHARDMATH_HOST_DEVICE constexpr bool advance_index(BasicDims<Capacity>& index, DimsView shape) {
  for (std::size_t dim = index.size(); dim-- > 0;) {
    if (++index[dim] < shape[dim]) return true;
    index[dim] = 0;
  }
  return false;
}

// The offset of `index`, in the unit of the strides.
SHARDMATH_HOST_DEVICE constexpr std::int64_t dot(DimsView index, DimsView strides) {
  std::int64_t offset = 0;
  for (std::size_t dim = 0; dim < index.size(); ++dim) offset += index[dim] * strides[dim];
  return offset;
}

// The origin of a tensor of any rank up to kMaxRank, as a view that never dangles.
inline DimsView zeros(std::size_t rank) { return DimsView(kOrigin, rank); }

inline BoxView whole_box(DimsView shape) { return {zeros(shape.size()), shape}; }

// Grows `bounds` until it holds `box` too.
constexpr void enclose(Box& bounds, BoxView box) {
  for (std::size_t dim = 0; dim < box.rank(); ++dim) {
    const std::int64_t end = larger(bounds.end(dim), box.end(dim));
    bounds.offset[dim] = smaller(bounds.offset[dim], box.offset[dim]);
    bounds.extent[dim] = end - bounds.offset[dim];
  }
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
