// SPDX-License-Identifier: Apache-2.0
// The checks of a grid's dims, an iota and a list of device ids.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/support/checks.hpp"
#include "shardmath/detail/support/sort.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Bounds a list of tile dims or iota dims: 62 dims of size 2 already make 2^62 devices.
inline constexpr std::size_t kMaxGridDims = 64;

// Once it has passed, element_count(dims) is safe. `what` names them in the message.
SHARDMATH_DETAIL_NOINLINE inline Result<void> check_grid_dims(DimsView dims, const char* what) {
  if (dims.size() > kMaxGridDims) {
    return fail(ErrorCode::kLimitExceeded, dims.size(), " ", what, " are more than the limit of ",
                kMaxGridDims);
  }
  std::int64_t size = 1;
  for (const std::int64_t extent : dims) {
    if (extent <= 0) return invalid(what, " ", dims, " must be positive");
    size = checked_multiply(size, extent);
  }
  if (size != kOverflow) return {};
  return fail(ErrorCode::kLimitExceeded, what, " ", dims, " make more than 2^62 devices");
}

// An empty `permutation` means no transpose.
SHARDMATH_DETAIL_NOINLINE inline Result<void> check_iota(DimsView reshape_dims,
                                                         DimsView permutation) {
  SHARDMATH_TRY(check_grid_dims(reshape_dims, "iota dims"));
  if (!permutation.empty() && permutation.size() != reshape_dims.size()) {
    return invalid("a transpose of ", permutation.size(), " dims does not fit iota dims ",
                   reshape_dims);
  }
  std::uint64_t seen = 0;
  for (const std::int64_t dim : permutation) {
    if (dim < 0 || dim >= to_int64(permutation.size()) || (seen >> dim & 1U) != 0) {
      return invalid("the transpose ", permutation, " must name each of the iota dims ",
                     reshape_dims, " once, counting from 0");
    }
    seen |= std::uint64_t{1} << dim;
  }
  return {};
}

// The positions in `devices`, by ascending id. Takes linear time where the ids are 0..n-1.
SHARDMATH_DETAIL_NOINLINE inline Vector<std::uint32_t> positions_by_device(
    Span<std::int64_t> devices) {
  constexpr std::uint32_t kFree = UINT32_MAX;
  Vector<std::uint32_t> positions(devices.size(), kFree);
  for (std::uint32_t position = 0; position < devices.size(); ++position) {
    const std::int64_t id = devices[position];
    if (id < 0 || id >= to_int64(devices.size()) || positions[to_size(id)] != kFree) {
      for (std::uint32_t i = 0; i < positions.size(); ++i) positions[i] = i;
      sort_by(positions.data(), positions.size(),
              [&](std::uint32_t a, std::uint32_t b) { return devices[a] < devices[b]; });
      break;
    }
    positions[to_size(id)] = position;
  }
  return positions;
}

SHARDMATH_DETAIL_NOINLINE inline Result<void> check_device_ids(Span<std::int64_t> devices) {
  SHARDMATH_TRY(check_shard_count(to_int64(devices.size())));
  std::int64_t previous = -1;
  for (const std::uint32_t position : positions_by_device(devices)) {
    const std::int64_t id = devices[position];
    if (id < 0) return invalid("device id ", id, " is negative");
    if (id == previous) return invalid("device ", id, " is listed twice");
    previous = id;
  }
  return {};
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
