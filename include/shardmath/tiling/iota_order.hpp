// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/values/dims.hpp"

SHARDMATH_NAMESPACE_BEGIN

// XLA's compact device order, `<=[reshape_dims]T(permutation)`: lay 0..n-1 out row-major in the
// reshape dims, transpose so that new axis i is old axis permutation[i], and flatten. The list is
// never expanded. The default capacity fits kMaxShards devices in axes of size 2.
template <std::size_t Capacity = 22>
class IotaOrder {
 public:
  // Unchecked: the dims are positive and `permutation` names each of them once.
  SHARDMATH_HOST_DEVICE constexpr IotaOrder(DimsView reshape_dims, DimsView permutation) {
    SHARDMATH_ASSERT(permutation.size() <= Capacity);
    for (const std::int64_t axis : permutation) {
      const std::size_t next_axis = detail::to_size(axis) + 1;
      extents_.push_back(reshape_dims[detail::to_size(axis)]);
      device_strides_.push_back(
          element_count(reshape_dims.subspan(next_axis, reshape_dims.size() - next_axis)));
    }
  }

  SHARDMATH_HOST_DEVICE constexpr std::int64_t size() const { return element_count(extents_); }

  // For 0 <= position < size().
  SHARDMATH_HOST_DEVICE constexpr std::int64_t device_at(std::int64_t position) const {
    std::int64_t device = 0;
    for (std::size_t axis = extents_.size(); axis-- > 0;) {
      device += position % extents_[axis] * device_strides_[axis];
      position /= extents_[axis];
    }
    return device;
  }

  // For 0 <= device < size().
  SHARDMATH_HOST_DEVICE constexpr std::int64_t position_of(std::int64_t device) const {
    std::int64_t position = 0;
    for (std::size_t axis = 0; axis < extents_.size(); ++axis) {
      position = position * extents_[axis] + device / device_strides_[axis] % extents_[axis];
    }
    return position;
  }

 private:
  BasicDims<Capacity> extents_;         // of the transposed axes
  BasicDims<Capacity> device_strides_;  // how far one step along each moves the device id
};

SHARDMATH_NAMESPACE_END
