// SPDX-License-Identifier: Apache-2.0
// PyTorch/XLA's rules for annotating a tensor, and its minibatch mode.
#pragma once

#include <cstdint>
#include <optional>

#include "shardmath/detail/layout/grid_layout.hpp"
#include "shardmath/detail/notations/xla/device_checks.hpp"
#include "shardmath/xla/torch_xla.hpp"

SHARDMATH_NAMESPACE_BEGIN

SHARDMATH_DETAIL_API Sharding default_sharding(bool auto_sharding) {
  return auto_sharding ? Sharding::unknown() : Sharding::replicated();
}

SHARDMATH_DETAIL_API Result<void> check_replacement(const std::optional<Sharding>& current,
                                                    const Sharding& replacement,
                                                    const ReplaceOptions& options) {
  if (!current || options.force || current->kind() == ShardingKind::kReplicated ||
      current->kind() == ShardingKind::kUnknown ||
      to_op_sharding(*current) == to_op_sharding(replacement)) {
    return {};
  }
  return detail::invalid("the sharding ", to_string(*current), " may be replaced by ",
                         to_string(replacement), " only by force");
}

SHARDMATH_DETAIL_API Result<Minibatch> make_minibatch(const IntegerList& local_shape,
                                                      const IntegerList& local_devices,
                                                      std::int64_t device_count) {
  const DimsView shape = local_shape;
  const Span<std::int64_t> devices = local_devices;
  SHARDMATH_TRY(detail::check_shape(shape, "the local shape"));
  SHARDMATH_TRY(detail::check_device_ids(devices));
  if (shape.empty()) return detail::invalid("a minibatch needs a dim 0, but has rank 0");
  for (const std::int64_t device : devices) {
    if (device < device_count) continue;
    return detail::invalid("local device ", device, " is not below the device count ",
                           device_count);
  }
  const std::int64_t local_count = detail::to_int64(devices.size());
  if (local_count == 0 || shape[0] % local_count != 0) {
    return detail::invalid("the ", shape[0], " rows of a minibatch do not divide among ",
                           local_count, " local devices");
  }
  Dims global_shape = shape;
  global_shape[0] = detail::checked_multiply(shape[0] / local_count, device_count);
  if (!detail::check_shape(global_shape).ok()) {
    return detail::fail(ErrorCode::kLimitExceeded, "a minibatch ", shape, " on ", local_count,
                        " of ", device_count, " devices makes more than 2^62 elements");
  }

  Dims tiles = Dims::filled(shape.size(), 1);
  tiles[0] = local_count;
  std::int64_t block = -1;
  const auto next_slot = [&] {
    ++block;
    return detail::GridSlot{devices[detail::to_size(block)], block, 0, 0};
  };
  return Minibatch{global_shape,
                   detail::make_grid_layout(shape, tiles, 1, ShardValues::kReplicas, next_slot)};
}

SHARDMATH_NAMESPACE_END
